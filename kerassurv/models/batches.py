"""Reading the features of a dataset's batches, with or without padding rows and a distribution strategy."""

from collections.abc import Iterable, Iterator
from typing import Any

import keras
import numpy as np

from kerassurv.models.outputs import ModelInputs

# It equals 0 in every loss and metric. Its sign tells a padding row from a real row of weight 0, and unlike an
# attribute of the dataset it survives `cache`, `take` and `map`.
PADDING_WEIGHT = -0.0


def iterate_features(batches: Iterable, model: keras.Model) -> Iterator[tuple[ModelInputs, np.ndarray | None]]:
    """Yield each batch's features, and the mask of its padding rows if it has targets and weights."""
    strategy = get_strategy(model)
    for batch in batches:
        if strategy is not None and _is_distributed(batches):
            batch = keras.tree.map_structure(lambda by_replica: strategy.gather(by_replica, axis=0), batch)
        features, targets, weights = keras.utils.unpack_x_y_sample_weight(batch)
        yield features, None if targets is None or weights is None else _find_padding_rows(targets, weights)


def get_strategy(model: keras.Model) -> Any:
    """Return the `tf.distribute.Strategy` that Keras would run `model` under, or None if there is one replica."""
    strategy = getattr(model, "distribute_strategy", None)
    return strategy if strategy is not None and strategy.num_replicas_in_sync > 1 else None


def _is_distributed(batches: Iterable) -> bool:
    # Imported here so that the other backends do not load it.
    import tensorflow as tf

    return isinstance(batches, tf.distribute.DistributedDataset)


def _find_padding_rows(targets: ModelInputs, weights: ModelInputs) -> np.ndarray | None:
    """A padding row has `PADDING_WEIGHT` for every output, and no counts in a survival output's targets."""
    weight_arrays = [np.asarray(each) for each in keras.tree.flatten(weights)]
    if any(each.ndim != 1 for each in weight_arrays):
        return None
    has_padding_weight = np.all([(each == 0) & np.signbit(each) for each in weight_arrays], axis=0)
    if not has_padding_weight.any():
        return None
    target_rows = [np.reshape(each, (len(has_padding_weight), -1)) for each in keras.tree.flatten(targets)]
    return has_padding_weight & np.any([~each.any(axis=1) for each in target_rows], axis=0)
