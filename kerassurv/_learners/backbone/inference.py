"""Running a backbone, or a fitted `BackboneModel`, on arrays, a few rows at a time."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from weakref import WeakKeyDictionary, proxy

import keras
import numpy as np
import tensorflow as tf

from kerassurv._core.failures import explaining
from kerassurv._core.messages import rows_where
from kerassurv._intake.array_profile import ArrayRows
from kerassurv._intake.arrays import ArrayInput
from kerassurv._intake.blocks import Blocks
from kerassurv.layers import BackboneModel
from kerassurv.layers.backbone_model import features_of

type Graph = Callable[..., tf.Tensor]

# A convolution's activations are tens of times the size of its input.
_CHUNK_CELLS = 1 << 19
_CHUNK_ROWS = (8, 512)
_traced: WeakKeyDictionary[BackboneModel, Graph] = WeakKeyDictionary()


def features(backbone: keras.Model, inputs: Sequence[ArrayInput], arrays: Sequence[np.ndarray]) -> np.ndarray:
    """`(rows, width)`."""
    graph = features_graph(backbone, inputs)
    with naming_the_backbone():
        return np.concatenate([graph(*tensors_of(inputs, arrays, rows)) for rows in chunks_of(arrays)])


def features_graph(backbone: keras.Model, inputs: Sequence[ArrayInput]) -> Graph:
    return traced(lambda *tensors: features_of(backbone, tensors), *specs_of(inputs))


def log_probs(model: BackboneModel, rows: ArrayRows, some: np.ndarray | None = None) -> np.ndarray:
    """The ensemble's, for all the rows or for `some` of them."""
    some = np.arange(len(rows)) if some is None else some
    found = _run(model, rows.arrays, rows.blocks, some)
    if (unsound := ~np.isfinite(found).all((1, 2))).any():
        where = rows_where(unsound, rows.table.index[some])
        raise ValueError(f"The backbone's features are NaN or infinite in {where}, so there is no prediction for them.")
    return found


def on_a_made_up_row(model: BackboneModel) -> np.ndarray:
    """Its log-probabilities, to compare two copies of a model by."""
    table = model.profile.table
    blocks = Blocks(np.full((1, len(table.numeric)), np.nan), np.zeros((1, len(table.levels)), np.float32))
    return _run(model, [_uneven(each) for each in model.profile.inputs], blocks, np.arange(1))


def naming_the_backbone() -> AbstractContextManager[None]:
    """Around a run of it. A layer may refuse a value, as a lookup with no index for unknown labels does."""
    return explaining("The backbone fails on some of these rows", tf.errors.InvalidArgumentError)


def traced(function: Callable, *specs: object) -> Graph:
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def specs_of(inputs: Sequence[ArrayInput]) -> list[tf.TensorSpec]:
    return [tf.TensorSpec((None, *each.shape), each.dtype) for each in inputs]


def tensors_of(inputs: Sequence[ArrayInput], arrays: Sequence[np.ndarray], rows: np.ndarray) -> list[tf.Tensor]:
    """Only these rows are read and converted, so an array may be of bytes, or mapped from a file."""
    return [tf.constant(each.batch(values[rows])) for each, values in zip(inputs, arrays, strict=True)]


def chunks_of(arrays: Sequence[np.ndarray], rows: np.ndarray | None = None) -> list[np.ndarray]:
    """The row numbers, as many at a time as a prediction can hold."""
    rows = np.arange(len(arrays[0])) if rows is None else rows
    size = int(np.clip(_CHUNK_CELLS // sum(each[:1].size for each in arrays), *_CHUNK_ROWS))
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _run(model: BackboneModel, arrays: Sequence[np.ndarray], blocks: Blocks, some: np.ndarray) -> np.ndarray:
    inputs = model.profile.inputs
    if model not in _traced:
        # A strong reference from the cache's value would keep its key alive.
        weak = proxy(model)
        of_numbers = tf.TensorSpec((None, blocks.numbers.shape[1]), tf.float64)
        of_codes = tf.TensorSpec((None, blocks.codes.shape[1]), tf.float32)
        _traced[model] = traced(lambda *parts: weak.from_blocks(*parts), specs_of(inputs), of_numbers, of_codes)

    def chunk(rows: np.ndarray) -> np.ndarray:
        numbers = tf.constant(blocks.numbers[rows], tf.float64)
        return _traced[model](tensors_of(inputs, arrays, rows), numbers, tf.constant(blocks.codes[rows], tf.float32))

    with naming_the_backbone():
        return np.concatenate([chunk(rows) for rows in chunks_of(arrays, some)])


def _uneven(described: ArrayInput) -> np.ndarray:
    """A row of equal values could hide a layer that was opened with other settings."""
    example = described.example()
    if example.dtype.kind != "f" or described.takes_whole_numbers or described.ids_by_column:
        return example
    return example * np.random.default_rng(0).uniform(0, 2, example.shape)
