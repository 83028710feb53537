"""Running a fitted `TableModel` on blocks of rows."""

from collections.abc import Callable, Hashable
from functools import partial
from itertools import batched
from weakref import WeakKeyDictionary, proxy

import numpy as np
import tensorflow as tf

from kerassurv._core.curve_input import OneCause
from kerassurv._core.threads import in_threads
from kerassurv._intake.blocks import Blocks
from kerassurv._learners.packed.session import Session, Twins
from kerassurv.layers import TableModel
from kerassurv.layers.uncertainty import Stretch

# From a model and some rows of each input to those rows of each output.
type Compute = Callable[..., tuple[tf.Tensor, ...]]
# The same for one model, in NumPy arrays.
type Graph = Callable[[list[np.ndarray]], list[np.ndarray]]

_CHUNK_CELLS = 1 << 20
# Compiling takes a few tenths of a second; it pays off from about this many chunks.
_CHUNKS_WORTH_COMPILING = 32
_traced: WeakKeyDictionary[TableModel, dict[tuple[Hashable, bool], Graph]] = WeakKeyDictionary()


def log_probs(model: TableModel, blocks: Blocks) -> np.ndarray | OneCause:
    """The ensemble's log-probabilities, as `Curves` takes them."""

    def compute(model: TableModel, numbers: tf.Tensor, codes: tf.Tensor) -> tuple[tf.Tensor]:
        return (_channels(model.from_blocks(numbers, codes, complete)),)

    complete = blocks.complete
    (found,) = _run(model, ("log_probs", complete), compute, list(blocks), _cells_per_row(model))
    return _for_curves(found)


def with_errors(
    model: TableModel, blocks: Blocks, stretch: Stretch, cause: int | None
) -> tuple[np.ndarray | OneCause, np.ndarray]:
    """`log_probs`, and the standard errors of `TableModel.with_errors` for one cause, `(rows, T)`."""

    def compute(model: TableModel, *inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        numbers, codes, *ends = inputs
        found, errors = model.with_errors(numbers, codes, Stretch(*ends), [cause])
        return _channels(found), errors[..., 0]

    assert model.uncertainty is not None
    cells_per_row = max(_cells_per_row(model), stretch.end.shape[1] * model.uncertainty.rank)
    ends = [each for each in stretch if each is not None]
    found, errors = _run(model, ("errors", cause, len(ends)), compute, [*blocks, *ends], cells_per_row)
    return _for_curves(found), errors


def _cells_per_row(model: TableModel) -> int:
    network = model.network
    return max(network.members * network.head.intervals * network.head.causes, network.width, 64)


def _channels(log_probs: tf.Tensor) -> tf.Tensor:
    """With one cause, the probability of no event says it all."""
    return log_probs[..., 0] if log_probs.shape[-1] == 2 else log_probs


def _for_curves(channels: np.ndarray) -> np.ndarray | OneCause:
    return OneCause(channels) if channels.ndim == 2 else channels


def _run(
    model: TableModel, name: Hashable, compute: Compute, inputs: list[np.ndarray], cells_per_row: int
) -> list[np.ndarray]:
    """`compute(model, *inputs)` as a graph, traced once. That is several times faster than eager, even without XLA."""
    chunk_rows = max(_CHUNK_CELLS // cells_per_row, 16)
    compiled = len(inputs[0]) > _CHUNKS_WORTH_COMPILING * chunk_rows
    graphs = _traced.setdefault(model, {})
    key = ((name, inputs[0].dtype), compiled)
    if key not in graphs:
        # A strong reference from the cache's value would keep its key alive.
        weak = proxy(model)
        # Only the blocks have a fixed width, so one graph serves any number of times.
        widths = [inputs[0].shape[1], inputs[1].shape[1], None, 1]
        specs = [tf.TensorSpec((None, width), each.dtype) for width, each in zip(widths, inputs, strict=False)]
        graphs[key] = (_Compiled if compiled else _uncompiled)(partial(compute, weak), specs)
    graph = graphs[key]
    if isinstance(graph, _Compiled):
        graph.take_up_weights()
    return _run_in_chunks(graph, inputs, chunk_rows)


def _uncompiled(compute: Compute, specs: list[tf.TensorSpec]) -> Graph:
    function = tf.function(lambda *inputs: compute(*inputs), autograph=False).get_concrete_function(*specs)
    return lambda inputs: [np.asarray(found) for found in function(*map(tf.constant, inputs))]


class _Compiled:
    """A `Graph` in a session of its own, so that the compiled code goes when the model does."""

    def __init__(self, compute: Compute, specs: list[tf.TensorSpec]) -> None:
        def flattened(*inputs: tf.Tensor) -> list[tf.Tensor]:
            # XLA vectorises the last steps better along one long axis.
            return [part for found in compute(*inputs) for part in (tf.reshape(found, [-1]), tf.shape(found))]

        function = tf.function(flattened, jit_compile=True, autograph=False).get_concrete_function(*specs)
        self._session = Session(specs)
        self._weights = Twins(self._session, function.variables)
        self._outputs = self._weights.call(function)

    def take_up_weights(self) -> None:
        """The session has copies of the model's weights, which the user may have changed."""
        self._weights.copy_in()

    def __call__(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        results = self._session.run(self._outputs, inputs)
        return [values.reshape(shape) for values, shape in batched(results, 2, strict=True)]


def _run_in_chunks(graph: Graph, inputs: list[np.ndarray], size: int) -> list[np.ndarray]:
    rows = len(inputs[0])

    def chunk(first: int) -> list[np.ndarray]:
        return graph([each[first : first + size] for each in inputs])

    first_chunk = chunk(0)
    results = [np.empty((rows, *found.shape[1:]), np.float32) for found in first_chunk]
    for result, found in zip(results, first_chunk, strict=True):
        result[:size] = found

    def run(start: int) -> None:
        # The last chunk overlaps the one before, so that a compiled function sees one size only.
        first = min(start, rows - size)
        for result, found in zip(results, chunk(first), strict=True):
            result[start : start + size] = found[start - first :]

    # One thread copies rows in and out while the other computes.
    in_threads(run, range(size, rows, size), most=2)
    return results
