"""What the packed networks and a backbone do alike with a gradient: the optimiser's step, and the running mean."""

from collections.abc import Iterable

import keras
import tensorflow as tf


def build_optimizer(config: dict, network: keras.Layer, decayed: Iterable[keras.Variable]) -> keras.Optimizer:
    """From its serialised form, for all the network's trainable weights. Weight decay acts on the `decayed` alone."""
    optimizer = keras.optimizers.deserialize(config)
    chosen = {id(weight) for weight in decayed}
    optimizer.exclude_from_weight_decay([weight for weight in network.trainable_weights if id(weight) not in chosen])
    optimizer.build(network.trainable_weights)
    return optimizer


def update_averages(
    averages: Iterable[tuple[keras.Variable, tf.Variable]], optimizer: keras.Optimizer, settled_rate: tf.Tensor
) -> None:
    """Move each weight's running mean towards it. A statistic, as of batch normalisation, is a mean already."""
    # At first the mean moves faster, so that it soon forgets the random start.
    steps_taken = tf.maximum(tf.cast(optimizer.iterations, tf.float32), 1.0)
    rate = tf.maximum(settled_rate, 2 / (steps_taken + 1))
    for weight, average in averages:
        if weight.trainable:
            average.assign_add(tf.cast(rate, average.dtype) * (weight.value - average))
        else:
            average.assign(weight.value)
