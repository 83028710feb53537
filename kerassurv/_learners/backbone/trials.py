"""What is learned of a backbone by running it on a few rows, before any training."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from kerassurv._intake.arrays import ArrayInput
from kerassurv._intake.parts import TEXT
from kerassurv._learners.backbone.inference import features_graph, naming_the_backbone, tensors_of
from kerassurv.layers.backbone_model import features_of
from kerassurv.models import probing

_ROWS = 4
# As a share of the largest feature. It allows for half precision.
_ROUND_OFF = 0.02


def with_ids(network: keras.Model, inputs: Sequence[ArrayInput], values: Sequence[np.ndarray]) -> list[ArrayInput]:
    """The inputs, each with the number of ids that it takes if it goes to an `Embedding`."""
    # A lookup of labels may take none that is made up.
    row = [own[:1] if each.dtype == TEXT else each.example() for each, own in zip(inputs, values, strict=True)]
    call = partial(features_of, network)
    sizes = probing.embedding_sizes(network)
    found = []
    for place, each in enumerate(inputs):
        ids = probing.ids_known(call, row, place, each.shape, sizes)
        found.append(replace(each, ids=ids[0] or None) if len(ids) == 1 else replace(each, ids_by_column=ids))
    return found


def require_independent_rows(network: keras.Model, inputs: Sequence[ArrayInput], values: Sequence[np.ndarray]) -> None:
    """A subject's risk must not turn on who else is predicted with them."""
    rows = np.arange(len(values[0]))[: 2 * _ROWS]
    some = rows[: len(rows) // 2]
    with naming_the_backbone():
        alone = features_of(network, tensors_of(inputs, values, some)).numpy()
        together = features_of(network, _with_a_long_text(network, tensors_of(inputs, values, rows))).numpy()
    if _differ(together[some], alone):
        raise ValueError(
            "The backbone's features for a row depend on the other rows in its batch, or on random numbers, and so "
            f"would its risk. {probing.FOR_INDEPENDENT_ROWS}"
        )


def require_any_length(network: keras.Model, inputs: Sequence[ArrayInput], values: Sequence[np.ndarray]) -> None:
    """Training and prediction run a graph that does not know a sequence's or a text's length. It must agree."""
    if not any(None in each.shape or each.dtype == TEXT for each in inputs):
        return
    rows = np.arange(len(values[0]))[:_ROWS]
    with naming_the_backbone():
        direct = features_of(network, tensors_of(inputs, values, rows)).numpy()
        graph = features_graph(network, inputs)
        one_by_one = np.concatenate([graph(*tensors_of(inputs, values, row)) for row in rows[:, None]])
    if _differ(one_by_one, direct):
        raise ValueError(f"The backbone gives other features in a graph than outside one. {probing.FOR_FREE_AXES}")


def require_equal_copy(
    copied: keras.Model, original: keras.Model, inputs: Sequence[ArrayInput], values: Sequence[np.ndarray]
) -> None:
    """Keras copies a layer from its config, so an argument that `get_config` omits returns to its default."""
    tensors = tensors_of(inputs, values, np.arange(len(values[0]))[:_ROWS])
    with naming_the_backbone():
        actual, expected = (features_of(network, tensors).numpy() for network in (copied, original))
    if _differ(actual, expected):
        raise ValueError(
            "`backbone` returns the same frozen layers each time, and Keras's copy of them gives other features. Make "
            "each layer's get_config return all its arguments, or build or load the whole network inside the function."
        )


def _differ(features: np.ndarray, reference: np.ndarray) -> bool:
    """A row that is not finite is refused later, by name."""
    largest = np.abs(reference[np.isfinite(reference)]).max(initial=0)
    with np.errstate(invalid="ignore"):
        return bool((np.abs(features - reference) > _ROUND_OFF * largest).any())


def _with_a_long_text(network: keras.Model, tensors: list[tf.Tensor]) -> list[tf.Tensor]:
    """The last row gets the words of all, in each input of texts where the network takes that."""
    for place, texts in enumerate(tensors):
        if texts.dtype == tf.string:
            joined = tf.strings.reduce_join(texts, axis=0, keepdims=True, separator=" ")
            longer = [*tensors[:place], tf.concat([texts[:-1], joined], axis=0), *tensors[place + 1 :]]
            tensors = longer if probing.runs(partial(features_of, network), longer) else tensors
    return tensors
