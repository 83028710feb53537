"""Layers that hold several independent networks, the members, side by side.

Activations are `(batch, members, width)`, and the member is the first axis of every weight.
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from kerassurv._core.interpolation import sum_before
from kerassurv._core.messages import check_count
from kerassurv._core.types import Tensor
from kerassurv.layers.base import NetworkPart, Shape, Start, StartingValues, add_kernel, project, register

_VARIANCE_EPSILON = 1e-5
# A row's dropout noise wraps round up to this many times across the units, which makes them nearly independent.
_MOST_WRAPS = 4096
# The range of Keras's "random_uniform" initialiser.
_EMBEDDING_LIMIT = 0.05
# Keeps the log of a probability finite in float32.
_TINY = 1e-37
_MOST_INTERVALS_BY_PRODUCT = 100


@register
class PackedDense(NetworkPart):
    """A dense layer for each member: `(batch, [members,] width)` to `(batch, members, units)`.

    Args:
        units: The width of each member's output.
        members: The size of the member axis. Inputs without that axis are shared by all members.
        activation: The name of a Keras activation.

    Example:
        >>> tuple(ks.layers.PackedDense(units=16, members=5)(np.zeros((8, 3))).shape)
        (8, 5, 16)
    """

    def __init__(self, units: int, members: int, activation: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_count("units", units)
        check_count("members", members)
        self.units = int(units)
        self.members = int(members)
        self.activation = keras.activations.get(activation)

    def build(self, input_shape: Shape) -> None:
        self.kernel = add_kernel(self, "kernel", (self.members, input_shape[-1], self.units))
        self.bias = self.add_weight((self.members, self.units), "zeros", name="bias")

    def starting_values(self, start: Start) -> StartingValues:
        return [(self.kernel, start.random_kernel(self.kernel))]

    def decayed_weights(self) -> list[keras.Variable]:
        return [self.kernel]

    def call(self, inputs: Tensor) -> Tensor:
        return self.activation(project(inputs, self.kernel) + self.bias)


@register
class PackedBatchNorm(NetworkPart):
    """Batch normalisation of `(batch, members, width)`, with each member's own statistics.

    Args:
        momentum: The share of the moving statistics that each training batch leaves in place.

    Example:
        >>> two_members = np.array([[[0.0], [100.0]], [[2.0], [300.0]]])
        >>> ks.layers.PackedBatchNorm()(two_members, training=True).numpy()[..., 0].round(2)
        array([[-1., -1.],
               [ 1.,  1.]], dtype=float32)
    """

    def __init__(self, momentum: float = 0.9, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum = momentum

    def build(self, input_shape: Shape) -> None:
        shape = input_shape[1:]
        self.gain = self.add_weight(shape, "ones", name="gain", autocast=False)
        self.bias = self.add_weight(shape, "zeros", name="bias", autocast=False)
        self.mean = self.add_weight(shape, "zeros", name="mean", trainable=False, autocast=False)
        self.variance = self.add_weight(shape, "ones", name="variance", trainable=False, autocast=False)

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        # Members and units share one axis, because XLA is slow on a short last one.
        gain = ops.reshape(self.gain, (-1,))
        bias = ops.reshape(self.bias, (-1,))
        mean = ops.reshape(self.mean, (-1,))
        variance = ops.reshape(self.variance, (-1,))
        inputs = ops.reshape(ops.cast(inputs, self.variable_dtype), (-1, gain.shape[0]))

        if training and self.trainable:
            mean = ops.mean(inputs, axis=0)
            variance = ops.mean(ops.square(inputs - mean), axis=0)
            self._move_towards(self.mean, mean)
            self._move_towards(self.variance, variance)

        outputs = (inputs - mean) * (ops.rsqrt(variance + _VARIANCE_EPSILON) * gain) + bias
        outputs = ops.reshape(outputs, (-1, *self.gain.shape))
        return ops.cast(outputs, self.compute_dtype)

    def _move_towards(self, moving: keras.Variable, latest: Tensor) -> None:
        moving.assign(self.momentum * moving + (1 - self.momentum) * ops.reshape(latest, moving.shape))


@register
class PackedDropout(NetworkPart):
    """Dropout on `(batch, members, width)` that draws few random numbers, its main cost on a CPU.

    All members share their noise, so each trains as it would alone. A call may give each member its own
    `rates`, `(members,)`.

    Args:
        rate: The share of units to drop. At 0 the layer does nothing, whatever `rates` a call gives.
        seed: The seed of the noise.

    Example:
        >>> dropped = ks.layers.PackedDropout(0.5, seed=0)(np.ones((8, 2, 16)), training=True)
        >>> np.unique(dropped)
        array([0., 2.], dtype=float32)
    """

    def __init__(self, rate: float, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not 0 <= rate < 1:
            raise ValueError(f"The dropout rate must be at least 0 and below 1. Received: {rate!r}")
        self.rate = rate
        self.seed_generator = keras.random.SeedGenerator(seed)

    def reseed(self, seed: int) -> None:
        """Start the noise again, as a new layer with this seed would."""
        self.seed_generator.state.assign([seed, 0])

    def call(self, inputs: Tensor, training: bool = False, rates: Tensor | None = None) -> Tensor:
        if not training or not self.rate:
            return inputs
        rates = np.float32(self.rate) if rates is None else rates[:, None]
        noise = self._uniform_noise(rows=ops.shape(inputs)[0], width=inputs.shape[-1])
        scale = ops.where(noise[:, None] >= rates, 1 / (1 - rates), 0.0)
        return inputs * ops.cast(scale, inputs.dtype)

    def _uniform_noise(self, rows: Tensor, width: int) -> Tensor:
        """`(rows, width)` values from only `2 * rows + width` draws.

        Each is the fractional part of its row's `offset + slope * position`: uniform for each unit, and close
        to independent between units.
        """
        draws = keras.random.uniform((2 * rows + width,), seed=self.seed_generator, dtype="float32")
        offset = draws[:rows, None]
        slope = draws[rows : 2 * rows, None]
        position = draws[2 * rows :]
        line = offset + _MOST_WRAPS * slope * position
        return line - ops.floor(line)


@register
class PackedEmbedding(NetworkPart):
    """Each member's vectors for level codes: `(batch, members, columns)` to `(batch, members, columns * width)`.

    Code 0 means missing. A negative code is an unseen level, whose vector is zero. Vectors start near zero, so a level
    that a member never saw has next to no effect.

    Args:
        levels: Each column's number of levels, not counting missing.
        width: The length of a vector.
        members: The size of the member axis.

    Example:
        >>> embedding = ks.layers.PackedEmbedding(levels=[20, 50], width=4, members=3)
        >>> tuple(embedding(np.ones((8, 3, 2))).shape)
        (8, 3, 8)
    """

    def __init__(self, levels: Sequence[int], width: int, members: int, **kwargs: Any) -> None:
        # Half precision cannot hold a large code.
        kwargs.setdefault("autocast", False)
        super().__init__(**kwargs)
        self.levels = tuple(levels)
        self.width = width
        self.members = members

    def build(self, input_shape: Shape) -> None:
        codes = sum(self.levels) + len(self.levels)
        self.table = self.add_weight((self.members, codes, self.width), "random_uniform", name="embedding_kernel")

    def starting_values(self, start: Start) -> StartingValues:
        vectors = start.rng.uniform(-_EMBEDDING_LIMIT, _EMBEDDING_LIMIT, start.shape_of(self.table))
        return [(self.table, vectors)]

    def decayed_weights(self) -> list[keras.Variable]:
        return [self.table]

    def call(self, codes: Tensor) -> Tensor:
        # One lookup serves all: the flattened table runs member by member, and column by column within each.
        codes_per_column = np.array(self.levels) + 1
        column_starts = np.cumsum(codes_per_column) - codes_per_column
        member_starts = np.arange(self.members)[:, None] * codes_per_column.sum()
        starts = (member_starts + column_starts).astype(np.int32)

        flat_table = ops.reshape(self.table, (-1, self.width))
        codes = ops.cast(codes, "int32")
        vectors = ops.take(flat_table, ops.maximum(codes, 0) + starts, axis=0)
        vectors *= ops.cast(codes >= 0, vectors.dtype)[..., None]
        return ops.reshape(vectors, (-1, self.members, len(self.levels) * self.width))


@register
class PoolMembers(keras.Layer):
    """The weighted mean of the members' curves: `(batch, members, K, q + 1)` to `(batch, K, q + 1)`.

    Each interval weights the members by their survival to its start, which makes survival and every
    incidence at the edges exactly the mean of theirs.

    Args:
        shares: Each member's weight.

    Example:
        >>> members = ks.Curves.from_survival([1, 2], [[0.9, 0.8], [0.5, 0.2]])
        >>> pooled = ks.layers.PoolMembers([0.5, 0.5])(members.log_probs[None])
        >>> ks.Curves(pooled, members.edges).survival([1, 2]).round(3)
        array([[0.7, 0.5]])
    """

    def __init__(self, shares: Sequence[float], **kwargs: Any) -> None:
        kwargs.setdefault("dtype", "float32")
        super().__init__(**kwargs)
        self.shares = tuple(shares)

    def call(self, log_probs: Tensor) -> Tensor:
        if len(self.shares) == 1:
            return log_probs[:, 0]
        channels = [ops.swapaxes(channel, 0, 1) for channel in ops.unstack(log_probs, axis=-1)]
        alive = self._survivors(stay=channels[0])
        total = ops.sum(alive, axis=0)
        no_event, *events = [ops.sum(alive * ops.exp(self._flat(channel)), axis=0) / total for channel in channels]

        # Near 1, the probability of no event keeps its digits only as 1 minus the rest.
        any_event = ops.minimum(sum(events), 0.5)
        stay = ops.where(any_event < 0.5, ops.log1p(-any_event), ops.log(no_event + _TINY))
        log_events = [ops.log(event + _TINY) for event in events]
        return ops.reshape(ops.stack([stay, *log_events], axis=-1), (-1, *log_probs.shape[2:]))

    def _survivors(self, stay: Tensor) -> Tensor:
        """Each member's part of those who reach each interval, relative to the largest, `(members, batch * K)`."""
        log_alive = self._flat(_sum_before(stay)) + np.log(self.shares, dtype=np.float32)[:, None]
        return ops.exp(log_alive - ops.max(log_alive, axis=0))

    def _flat(self, values: Tensor) -> Tensor:
        """`(members, batch, K)` with one long last axis, over which XLA sums several times faster."""
        return ops.reshape(values, (len(self.shares), -1))


def _sum_before(values: Tensor) -> Tensor:
    """Over few intervals, a matrix product is several times faster than a running sum."""
    intervals = values.shape[-1]
    if intervals > _MOST_INTERVALS_BY_PRODUCT:
        return sum_before(ops, values)
    return ops.matmul(values, np.triu(np.ones((intervals, intervals), np.float32), 1))
