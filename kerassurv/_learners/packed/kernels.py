"""Ways of writing a step that XLA compiles or runs faster on a CPU. None changes its value."""

from collections.abc import Callable

import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

# LLVM unrolls a last axis up to this long, and then takes ten times as long over the loop around it.
_LONGEST_UNROLLED = 32


def sum_by_product(values: tf.Tensor) -> tf.Tensor:
    """The sum over the last axis. XLA's own is slow for so short an axis, and took a fifth of a step."""
    *others, last = values.shape
    return tf.reshape(tf.reshape(values, (-1, last)) @ tf.ones((last, 1)), others)


def in_one_loop(activations: tf.Tensor) -> tf.Tensor:
    """The same `(batch, members, width)`, worked out along one axis if the layer is narrow.

    That pays for a dense layer that feeds the next one directly. After normalisation or dropout it is slower.
    """
    if activations.shape[-1] > _LONGEST_UNROLLED:
        return activations
    # The next layer's product takes them member by member.
    by_member = tf.transpose(activations, (1, 0, 2))
    return tf.transpose(_stored_flat(by_member), (1, 0, 2))


@tf.custom_gradient
def _stored_flat(values: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    # Without the barrier, XLA would cancel the two reshapes.
    (flat,) = xla.optimization_barrier(tf.reshape(values, [-1]))
    return tf.reshape(flat, values.shape), lambda gradient: gradient
