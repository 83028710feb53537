"""What the layers have in common: their registration with Keras, the member axis, and how they start training."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from kerassurv._core import limits
from kerassurv._core.backend import Backend
from kerassurv._core.types import Tensor

register = keras.saving.register_keras_serializable("kerassurv")
KERAS = Backend(ops, ops.cast, ops.cond, ops.fori_loop)

# The static shape of a tensor. Its first size, the batch, is None until there are data.
type Shape = tuple
# Weights, each with the value that it should take.
type StartingValues = list[tuple[keras.Variable, np.ndarray]]


class Start(NamedTuple):
    """What a layer may use to choose the first weights of some members.

    Attributes:
        increments: The hazard at which each member starts, as the growth of each cause's cumulative hazard in
            each interval, `(members, K, q)`. These may be fewer members than the layer holds.
        rng: The source of every random draw, so that a fit does not depend on Keras's global seed.
    """

    increments: np.ndarray
    rng: np.random.Generator

    def shape_of(self, weight: keras.Variable) -> tuple[int, ...]:
        """The shape of a weight, for these members alone."""
        return (len(self.increments), *weight.shape[1:])

    def random_kernel(self, kernel: keras.Variable) -> np.ndarray:
        """A draw from the distribution that `add_kernel` uses."""
        shape = self.shape_of(kernel)
        return self.rng.uniform(-1, 1, shape) * _glorot_limit(shape)


class NetworkPart(keras.Layer):
    """A layer that can be part of a `PackedNetwork`, and so tells the training loop how to treat its weights.

    Stock `fit` asks neither question: there, the initialisers and the optimiser decide.
    """

    def starting_values(self, start: Start) -> StartingValues:
        """The weights that each fit sets anew. All others start as they were built, so must not be random."""
        return []

    def decayed_weights(self) -> list[keras.Variable]:
        """The weights that weight decay pulls towards zero."""
        return []


def add_kernel(layer: keras.Layer, name: str, shape: Sequence[int]) -> keras.Variable:
    """Give a layer a random kernel, `([members,] inputs, outputs)`."""
    limit = _glorot_limit(shape)
    initializer = keras.initializers.RandomUniform(-limit, limit)
    return layer.add_weight(shape, initializer, name=name)


def add_fixed(layer: keras.Layer, name: str, shape: Sequence[int]) -> keras.Variable | None:
    """Give a layer a weight that is worked out elsewhere and never trained; or none, if it would be empty."""
    limits.check(math.prod(shape), limits.WEIGHTS, f"weights in {name!r}")
    return layer.add_weight(shape, "zeros", name=name, trainable=False) if all(shape) else None


def _glorot_limit(shape: Sequence[int]) -> float:
    """sqrt(6 / (inputs + outputs)) (Glorot and Bengio, 2010). Keras's own would count the members among both."""
    inputs, outputs = shape[-2:]
    return float(np.sqrt(6 / (inputs + outputs)))


def project(inputs: Tensor, kernel: Tensor) -> Tensor:
    """Apply each member's kernel to its own inputs, or to inputs that all members share.

    Args:
        inputs: `(batch, [members,] width)`.
        kernel: `([members,] width, units)`.

    Returns:
        `(batch, [members,] units)`, with a member axis if the kernel has one.
    """
    if len(kernel.shape) == 2:
        return ops.matmul(inputs, kernel)

    # Outside XLA, as in a server, TensorFlow's einsum is slower than these products.
    members, width, _ = kernel.shape
    if members == 1:
        rows = ops.reshape(inputs, (-1, width))
        return ops.matmul(rows, ops.squeeze(kernel, 0))[:, None]

    shared = len(inputs.shape) == 2
    members_first = inputs[None] if shared else ops.swapaxes(inputs, 0, 1)
    return ops.swapaxes(ops.matmul(members_first, kernel), 0, 1)
