"""A Keras model that ends in one of our heads, as a prior for arrays."""

import keras
import tensorflow as tf

from kerassurv import models
from kerassurv._core.curves import Curves
from kerassurv._core.problems import prefixed
from kerassurv._core.types import Features
from kerassurv._intake.arrays import read_array
from kerassurv._intake.parts import TEXT, take_apart
from kerassurv._learners.backbone.making import nested_as, slots_of


def curves_from(model: keras.Model, X: Features) -> Curves:
    """It takes its own inputs from `X`, by their names."""
    with prefixed("The prior is a Keras model. "):
        model = models.on_grid(model)
        slots = slots_of(model, X)
        arrays = list(map(read_array, take_apart(X, slots).entries, slots, strict=True))
        values = [tf.constant(each) if slot.dtype == TEXT else each for slot, each in zip(slots, arrays, strict=True)]
        return models.predict(model, nested_as(model, slots, values))
