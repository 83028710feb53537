"""The way from a Keras model back to `Curves`."""

from collections.abc import Iterable
from weakref import WeakKeyDictionary

import keras
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kerassurv._core.curves import Curves
from kerassurv._core.failures import explaining
from kerassurv._core.messages import listing, rows_where
from kerassurv._core.sequences import read_mask
from kerassurv._core.types import Tensor
from kerassurv.layers.frailty import FrailtyHead
from kerassurv.layers.heads import Head
from kerassurv.layers.integral import FrailtyIntegral
from kerassurv.models.batches import get_strategy, iterate_features
from kerassurv.models.outputs import (
    ModelInputs,
    OutputName,
    find_head,
    has_graph,
    input_structure,
    made_by,
    nearest_ends,
    pick,
    source_of,
    survival_output,
)

_PREDICT_BATCH = 2048
# What `on_grid` has cut from each model. A new cut would be traced anew, in every call of `predict`.
_CUTS: WeakKeyDictionary[keras.Model, dict[OutputName | None, keras.Model]] = WeakKeyDictionary()


def predict(
    model: keras.Model,
    x: ModelInputs,
    interpolation: str = "constant_hazard",
    edges: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    output: OutputName | None = None,
) -> Curves:
    """A Keras model's prediction, as `Curves`.

    Args:
        model: A model that ends in a head, or in a `MarginalSoftmax`. It may have other outputs too.
        x: What `model.predict` takes. An exact frailty model takes its features alone, without the times. The
            padding rows of `ks.streaming.batches` get no curve.
        interpolation: How to read the curves between their edges, as in `Curves`.
        edges: The model's edges. They are needed only if it has no head to tell them.
        mask: For a sequence model, the steps to give a curve for, `(subjects, steps)`, as from `ks.sequences`.
        output: Which output is wanted, if several are about survival, as in `survival_output`.

    Returns:
        A curve for each row of `x`; or for each step that the mask marks, subject by subject.

    Example:
        >>> model = ks.models.proportional(ks.models.mlp(3, hidden=()), [0, 1, 2, 5])
        >>> curves = ks.models.predict(model, np.zeros((4, 3)))
        >>> curves.survival([1, 5]).shape
        (4, 2)
    """
    if edges is None:
        edges = find_head(model, output).edges
    log_probs = _log_probs(on_grid(model, output), x)
    if mask is not None:
        mask = read_mask(mask)
        if log_probs.shape[:-2] != mask.shape:
            raise ValueError(f"`mask` has shape {mask.shape}, but the model's output has {log_probs.shape}.")
        log_probs = log_probs[mask]
    elif log_probs.ndim == 4:
        raise ValueError(f"The output, {log_probs.shape}, has an axis of steps or members. Pass `mask`, or pool them.")
    return Curves(log_probs, edges, interpolation)


def on_grid(model: keras.Model, output: OutputName | None = None) -> keras.Model:
    """A model with the same weights that gives the survival output alone, as log-probabilities on the grid.

    That is `survival_output`'s model, less any input of observed times for an exact frailty head.

    Args:
        model, output: As in `survival_output`.

    Example:
        >>> exact = ks.models.nfm_pf(ks.models.mlp(3, hidden=()), [0, 1, 2, 5])
        >>> exact.output_shape, ks.models.on_grid(exact).output_shape
        ((None, 2), (None, 3, 2))
    """
    if not has_graph(model):
        return survival_output(model, output)
    if output in _CUTS.get(model, ()):
        return _CUTS[model][output]
    cut = _without_times(survival_output(model, output), _times_inputs(model))
    # A sequential model may gain layers later.
    if cut is not model and not isinstance(model, keras.Sequential):
        _CUTS.setdefault(model, {})[output] = cut
    return cut


def _times_inputs(model: keras.Model) -> list[keras.KerasTensor]:
    """The observed times of every exact frailty head among the outputs."""
    calls = [made_by(source_of(tensor)) for tensor in model.outputs]
    times = [given[1] for operation, given in calls if isinstance(operation, Head) and len(given) == 2]
    return [each for each in model.inputs if any(each is wanted for wanted in times)]


def _without_times(model: keras.Model, times: list[keras.KerasTensor]) -> keras.Model:
    """The same model of one output, on the grid, without those inputs."""
    log_probs = model.outputs[0]
    if _is_exact(log_probs):
        head, given = made_by(source_of(log_probs))
        if not isinstance(head, FrailtyHead) or not any(given[-1] is each for each in model.inputs):
            raise ValueError("Curves need a FrailtyHead whose `times` come straight from one of the model's inputs.")
        log_probs = head(given[0])
    elif not times:
        return model
    return keras.Model(_without(input_structure(model), times), log_probs, name=model.name)


def _is_exact(tensor: keras.KerasTensor) -> bool:
    """Whether an output comes from a head that was given times, and so lacks an axis of intervals."""
    operation, given = made_by(source_of(tensor))
    if isinstance(operation, Head):
        return len(given) == 2
    return len(tensor.shape) == 2 and any(
        isinstance(end, FrailtyHead | FrailtyIntegral) for end in nearest_ends(tensor)
    )


def _without(inputs: ModelInputs, unwanted: list[keras.KerasTensor]) -> ModelInputs:
    def is_kept(part: ModelInputs) -> bool:
        return not any(part is each for each in unwanted)

    if isinstance(inputs, dict):
        return {name: each for name, each in inputs.items() if is_kept(each)}
    kept = [each for each in inputs if is_kept(each)]
    return kept[0] if len(kept) == 1 else kept


def _log_probs(model: keras.Model, x: ModelInputs) -> np.ndarray:
    x = _with_arrays(x)
    arrays = keras.tree.flatten(x)
    if not all(hasattr(part, "shape") for part in arrays):
        is_batched = isinstance(x, Iterable) and not keras.tree.is_nested(x)
        return _predict_batches(model, x) if is_batched else pick(model, model.predict(x, verbose=0))

    counts = [len(array) if array.shape else 0 for array in arrays]
    if len(set(counts)) != 1 or not counts[0]:
        raise ValueError(f"Every input in `x` must have the same rows, and at least one. Their rows: {counts}")
    _refuse_unhandled_gaps(model, x, [_rows_with_gaps(array) for array in arrays])

    # Stock `predict` spends tens of milliseconds setting up an iterator, in every epoch of a callback.
    outputs = []
    for first in range(0, counts[0], _PREDICT_BATCH):
        batch = [array[first : first + _PREDICT_BATCH] for array in arrays]
        with explaining(f"The model fails on `x`, of shape {listing(tuple(each.shape) for each in arrays)}"):
            predicted = _predict_batch(model, keras.tree.pack_sequence_as(x, batch))
        outputs.append(pick(model, predicted))
    return np.concatenate(outputs)


def _predict_batches(model: keras.Model, batches: Iterable) -> np.ndarray:
    """Predict every row of a dataset or another iterable of batches, except its padding rows."""
    outputs, missing_masks = [], []
    for features, is_padding in iterate_features(batches, model):
        x = _with_arrays(features)
        with explaining(f"The model fails on batch {len(outputs)} of `x`"):
            predicted = _predict_batch(model, x)
        rows = slice(None) if is_padding is None else ~is_padding
        outputs.append(pick(model, predicted)[rows])
        arrays = keras.tree.flatten(x)
        # Sparse, ragged and absent inputs are not checked.
        if all(hasattr(array, "__len__") for array in arrays):
            missing_masks.append([_rows_with_gaps(array)[rows] for array in arrays])
    if not outputs:
        raise ValueError("`x` yields no batch. A generator or an iterator can be read only once.")
    if len(missing_masks) == len(outputs):
        _refuse_unhandled_gaps(model, x, [np.concatenate(masks) for masks in zip(*missing_masks, strict=True)])

    if outputs[0].ndim == 4:
        # Each batch of sequences may be padded to its own length.
        step_count = max(output.shape[1] for output in outputs)
        widths = [[(0, 0), (0, step_count - output.shape[1]), (0, 0), (0, 0)] for output in outputs]
        outputs = [np.pad(output, width, constant_values=np.nan) for output, width in zip(outputs, widths, strict=True)]
    return np.concatenate(outputs)


def _predict_batch(model: keras.Model, x: ModelInputs) -> ModelInputs:
    if get_strategy(model) is None:
        return model.predict_on_batch(x)
    # `predict_on_batch` would run the whole batch on every replica, and concatenate their outputs.
    tensors = keras.tree.map_structure(lambda array: None if array is None else keras.ops.convert_to_tensor(array), x)
    return keras.tree.map_structure(keras.ops.convert_to_numpy, model.predict_step((tensors,)))


def _with_arrays(x: ModelInputs) -> ModelInputs:
    """With an array for each table and each list of plain values. Tensors and datasets stay as they are."""
    if isinstance(x, dict):
        return {name: _with_arrays(each) for name, each in x.items()}
    if isinstance(x, list | tuple) and not all(map(np.isscalar, keras.tree.flatten(x))):
        return (list if isinstance(x, list) else tuple)(map(_with_arrays, x))
    if keras.ops.is_tensor(x) or not (isinstance(x, list | tuple) or hasattr(x, "shape")):
        return x
    values = np.asarray(x)
    if values.dtype == object and not any(isinstance(cell, str | bytes) for cell in values.flat):
        return np.where(pd.isna(values), np.nan, values).astype(np.float64)
    return values


def _refuse_unhandled_gaps(model: keras.Model, x: ModelInputs, gaps: list[np.ndarray]) -> None:
    """`gaps` marks the rows with NaN in each input. `x` gives only the inputs' structure, shapes and dtypes."""
    if keras.backend.backend() != "tensorflow" or not np.any(gaps):
        return
    import tensorflow as tf

    from kerassurv.models import probing

    specs = [tf.TensorSpec.from_tensor(tf.convert_to_tensor(array[:1])) for array in keras.tree.flatten(x)]
    sources = probing.in_a_graph(lambda each: model(keras.tree.pack_sequence_as(x, each), training=False), specs)
    for rows, source in zip(gaps, sources, strict=True):
        if rows.any() and not probing.is_tested_for_gaps(source):
            raise ValueError(f"`x` is NaN in {rows_where(rows)}, and this model has no rule for gaps. Fill them.")


def _rows_with_gaps(array: Tensor) -> np.ndarray:
    if "float" not in str(array.dtype):
        return np.zeros(len(array), bool)
    return np.isnan(array).reshape(len(array), -1).any(1)
