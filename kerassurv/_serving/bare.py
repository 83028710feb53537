"""A user's own Keras model as a `Servable`."""

from collections.abc import Mapping, Sequence

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from kerassurv import models
from kerassurv._core.curves import Curves
from kerassurv._core.grid import read_edges
from kerassurv._serving.inputs import Input, Rows, read_arrays
from kerassurv._serving.probing import describe_arrays
from kerassurv._serving.servable import Batch, Servable
from kerassurv.layers.blank_texts import allowing_blank_texts
from kerassurv.layers.heads import Head
from kerassurv.models.outputs import ModelInputs, OutputName, has_graph, input_names, nearest_ends


def servable_keras_model(
    model: keras.Model,
    interpolation: str,
    edges: ArrayLike | None,
    output: OutputName | None,
    example: ModelInputs | None,
) -> Servable:
    """`example` tells the inputs of a subclassed model, and gives a row to try ids in."""
    grid = models.find_head(model, output).edges if edges is None else read_edges(edges)
    model = _without_optimizer(models.on_grid(_with_inputs(model, example), output))
    # It predicts a few rows in a few shapes, and each shape would be traced anew.
    model.run_eagerly = True
    _check_output(model, len(grid) - 1)
    structure = models.input_structure(model)
    symbols = keras.tree.flatten(structure)
    names = input_names(model)
    plain = [Input(name, str(each.dtype), tuple(each.shape[1:])) for name, each in zip(names, symbols, strict=True)]

    def call(tensors: list[tf.Tensor]) -> tf.Tensor:
        return model(keras.tree.pack_sequence_as(structure, tensors), training=False)

    def log_probs(batch: Batch) -> tf.Tensor:
        return allowing_blank_texts(model, call, [batch.arrays[name] for name in names])

    def predict(rows: Rows) -> Curves:
        x = keras.tree.pack_sequence_as(structure, [tf.constant(rows[name]) for name in names])
        # Some layers misstate their symbolic shape, so only a real output tells whether it has steps.
        shape = model.predict_on_batch(x).shape
        every_step = np.ones(shape[:2], bool) if len(shape) == 4 else None
        return models.predict(model, x, interpolation, grid, every_step)

    def read_example(example: ModelInputs) -> Rows:
        return read_arrays(plain, _by_name(example, names))

    arrays = describe_arrays(plain, model, call, None if example is None else read_example(example))
    return Servable(model, grid, interpolation, log_probs, predict, read_example, arrays)


def _with_inputs(model: keras.Model, example: ModelInputs | None) -> keras.Model:
    if has_graph(model):
        return model
    if example is None:
        raise ValueError(
            "The model does not know its inputs. Pass some rows as `example`, or build it from keras.Input."
        )

    def symbol(rows: ArrayLike) -> keras.KerasTensor:
        tensor = tf.constant(np.asarray(rows))
        return keras.Input(tuple(tensor.shape[1:]), dtype="float32" if tensor.dtype.is_floating else tensor.dtype.name)

    if isinstance(example, Mapping):
        inputs = {name: symbol(rows) for name, rows in example.items()}
    elif isinstance(example, list | tuple) and all(hasattr(rows, "shape") for rows in example):
        inputs = list(map(symbol, example))  # type: ignore[assignment]
    else:
        inputs = symbol(example)
    return keras.Model(inputs, model(inputs))


def _without_optimizer(model: keras.Model) -> keras.Model:
    """An optimiser's state is of no use to a server, and large."""
    if isinstance(model, keras.Sequential):
        (first,) = model.inputs
        return keras.Sequential([keras.Input(first.shape[1:], dtype=first.dtype, name=first.name), *model.layers])
    return keras.Model(model.input, model.output, name=model.name)


def _check_output(model: keras.Model, intervals: int) -> None:
    shape = tuple(model.outputs[0].shape)
    if len(shape) not in (3, 4) or shape[-2] != intervals:
        raise ValueError(f"The model must give (batch, {intervals}, causes + 1). Its output: {shape}")
    if len(shape) == 4 and any(isinstance(end, Head) and end.member_axis for end in nearest_ends(model.outputs[0])):
        raise ValueError(f"The output, {shape}, has an axis of members. End the model in ks.layers.PoolMembers.")


def _by_name(example: ModelInputs, names: Sequence[str]) -> Mapping[str, ArrayLike]:
    if isinstance(example, Mapping):
        return example
    if len(names) == 1:
        return {names[0]: example}
    if not isinstance(example, list | tuple) or len(example) != len(names):
        raise ValueError(f"`example` must be a dict or a list, with an array for each of the inputs {list(names)}.")
    return dict(zip(names, example, strict=True))
