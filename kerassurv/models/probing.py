"""What a network does with the values of its inputs, as its TensorFlow graph or a trial shows."""

from collections.abc import Callable, Collection, Iterator, Sequence

import keras
import numpy as np
import tensorflow as tf

# A network, as a function of a tensor for each input.
type Call = Callable[[list[tf.Tensor]], object]

FOR_INDEPENDENT_ROWS = (
    "Is a layer called with training=True? Or are texts padded to the longest in their batch? Then give the "
    "TextVectorization an `output_sequence_length`, or mask the padding in every layer that sees it."
)
FOR_FREE_AXES = (
    "A layer may mishandle an axis of any length in a graph, as TimeDistributed does in Keras 3.16. Give that axis a "
    "fixed length, or leave the wrapper out: Dense and Embedding act on each step by themselves."
)
_TESTS_FOR_GAPS = ("IsNan", "IsFinite")
# After these, a test is no rule for gaps: a head of several causes has one inside its log-sum-exp.
_MIXING = ("MatMul", "BatchMatMul", "Einsum", "Conv", "DepthwiseConv")
_LOOKUP = "GatherV2"


def in_a_graph(call: Call, specs: Sequence[tf.TensorSpec]) -> list[tf.Tensor]:
    """The inputs of the traced network."""

    def traced(*tensors: tf.Tensor) -> None:
        call(list(tensors))

    return tf.function(traced, autograph=False).get_concrete_function(*specs).graph.inputs[: len(specs)]


def is_tested_for_gaps(source: tf.Tensor) -> bool:
    """Of an input `in_a_graph`. The output cannot tell, since on some processors a ReLU turns NaN into 0."""
    return any(user.type in _TESTS_FOR_GAPS for tensor in _unmixed(source) for user in tensor.consumers())


def table_sizes(source: tf.Tensor) -> Iterator[int]:
    """The length of each table in which the values of an input `in_a_graph` may be looked up."""
    for tensor in _unmixed(source):
        for user in tensor.consumers():
            if user.type == _LOOKUP and user.inputs[1] is tensor and user.inputs[0].shape.rank:
                axis = tf.get_static_value(user.inputs[2])
                if axis is not None and (size := user.inputs[0].shape[int(axis)]):
                    yield size


def embedding_sizes(model: keras.Model) -> set[int]:
    return {layer.input_dim for layer in model._flatten_layers() if isinstance(layer, keras.layers.Embedding)}


def runs(call: Call, arrays: Sequence[np.ndarray]) -> bool:
    """Whether the network takes these values. A GPU would answer an id out of range with zeros."""
    try:
        with tf.device("CPU"):
            call([tf.constant(each) for each in arrays])
    except tf.errors.InvalidArgumentError:
        return False
    return True


def ids_known(
    call: Call, row: Sequence[np.ndarray], place: int, shape: tuple[int | None, ...], sizes: Collection[int]
) -> list[int]:
    """How many ids each column of one input takes, or 0 if it is not looked up. One number if all are alike.

    That is tried, since a layer may cut a column out, or have a rule for an id that it does not know.

    Args:
        call: The network.
        row: One row of each input, which the network takes.
        place: Which input is meant.
        shape: That of its rows. The columns are along the last axis, if that has a fixed length.
        sizes: The lengths of the network's tables.
    """
    values = row[place]
    ids = np.zeros((shape and shape[-1]) or 1, np.int64)
    numbers = np.arange(len(ids))

    def takes(value: int, columns: np.ndarray) -> bool:
        changed = np.where(columns, value, values).astype(values.dtype)
        return runs(call, [*row[:place], changed, *row[place + 1 :]])

    for size in sorted(size for size in sizes if size <= _largest(values.dtype)):
        unknown = ids == 0
        if unknown.any() and not takes(size, unknown) and takes(size - 1, unknown):
            ids[[number for number in numbers[unknown] if not takes(size, numbers == number)]] = size
    return ids.tolist() if np.ptp(ids) else ids[:1].tolist()


def _largest(dtype: np.dtype) -> float:
    if dtype.kind in "iu":
        return np.iinfo(dtype).max
    return np.inf if dtype.kind == "f" else 0


def _unmixed(source: tf.Tensor) -> Iterator[tf.Tensor]:
    """The tensor and all that are worked out from it, up to the first product with a matrix or a kernel."""
    waiting = [source]
    seen = set()
    while waiting:
        tensor = waiting.pop()
        yield tensor
        for user in tensor.consumers():
            if user.name not in seen and not user.type.startswith(_MIXING):
                seen.add(user.name)
                waiting.extend(user.outputs)
