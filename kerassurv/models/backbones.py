"""The papers' backbones: the networks that turn raw inputs into the features that a head takes."""

from collections.abc import Sequence

import keras

# Keras's 0.99 would leave the statistics far behind after a small cohort's few steps.
_BATCH_NORM_MOMENTUM = 0.9


def mlp(columns: int, hidden: Sequence[int] = (32, 32), dropout: float = 0.1, batch_norm: bool = True) -> keras.Model:
    """The papers' backbone for tables: each layer is dense, ReLU, batch normalisation, dropout.

    Args:
        columns: The number of numeric inputs.
        hidden: The width of each layer. With none, the inputs pass through, and a head on them is a linear model.
        dropout: The share of units to drop after each layer.
        batch_norm: Whether to normalise after each layer.

    Returns:
        A model from `(batch, columns)` to `(batch, hidden[-1])`.

    Example:
        >>> ks.models.mlp(10, hidden=(64, 16)).output_shape
        (None, 16)
    """
    inputs = keras.Input((columns,), name="features")
    values = inputs
    if len(hidden) == 0:
        values = keras.layers.Identity()(values)
    for units in hidden:
        values = keras.layers.Dense(units, "relu")(values)
        if batch_norm:
            values = keras.layers.BatchNormalization(momentum=_BATCH_NORM_MOMENTUM)(values)
        if dropout:
            values = keras.layers.Dropout(dropout)(values)
    return keras.Model(inputs, values, name="mlp")


def cnn(input_shape: Sequence[int] = (28, 28, 1)) -> keras.Model:
    """The backbone for images of Liu et al. (2022), table 1, up to its last layer, which is the head.

    The table names no activation, so this uses ReLU.

    Args:
        input_shape: An image's height, width and channels.

    Returns:
        A model from `(batch, *input_shape)` to `(batch, 16)`.

    Example:
        >>> ks.models.cnn((64, 64, 3)).output_shape
        (None, 16)
    """
    layers = [
        keras.Input(tuple(input_shape), name="image"),
        keras.layers.Conv2D(16, 5, activation="relu"),
        keras.layers.MaxPooling2D(2),
        keras.layers.Conv2D(16, 5, activation="relu"),
        keras.layers.GlobalAveragePooling2D(),
        keras.layers.Dense(16, "relu"),
    ]
    return keras.Sequential(layers, name="cnn")
