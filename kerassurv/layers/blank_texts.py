"""A batch whose texts are all blank has no token at all, and a recurrent layer fails on a sequence of no steps."""

from collections.abc import Callable, Sequence

import keras

from kerassurv._core.types import Tensor

_WITH_A_WORD = r"(?s).*[\pL\pN].*"


def allowing_blank_texts(
    model: keras.Model, call: Callable[[list[Tensor]], Tensor], arrays: Sequence[Tensor]
) -> Tensor:
    """`call(arrays)`. If the `model` would find no word in an input, a row with one is added for the time being."""
    if not any(isinstance(layer, keras.layers.TextVectorization) for layer in model._flatten_layers()):
        return call(list(arrays))
    import tensorflow as tf

    arrays = [tf.convert_to_tensor(each) for each in arrays]
    first_rows = [each[:1] for each in arrays]
    any_is_blank = tf.constant(False)
    for place, each in enumerate(arrays):
        if each.dtype == tf.string:
            is_blank = ~tf.reduce_any(tf.strings.regex_full_match(each, _WITH_A_WORD))
            first_rows[place] = tf.where(is_blank, "word", first_rows[place])
            any_is_blank |= is_blank

    added = tf.cast(any_is_blank, tf.int32)
    longer = [tf.concat([each, first[:added]], axis=0) for each, first in zip(arrays, first_rows, strict=True)]
    return call(longer)[: tf.shape(arrays[0])[0]]
