"""Batches of one fixed shape from folds of any size, and the only place that knows how padding is marked.

A batch is made of slots, each of which names a row of the training table. Compiled code needs every batch full, so
the slots left over repeat some of the fold's rows as padding. Such a slot holds `~row`, which is negative: the row's
features keep the batch statistics sensible, and its loss counts for nothing.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf


def fill_slots(rows_by_fold: Sequence[np.ndarray], steps: int, batch_size: int) -> np.ndarray:
    """Each fold's rows in the given order, then padding: `(steps, batch_size, folds)`."""
    slots = np.empty((len(rows_by_fold), steps * batch_size), np.int32)
    for fold_slots, rows in zip(slots, rows_by_fold, strict=True):
        spare = len(fold_slots) - len(rows)
        repeated = np.resize(rows[:spare], spare)
        fold_slots[: len(rows)] = rows
        fold_slots[len(rows) :] = ~repeated
    return slots.T.reshape(steps, batch_size, len(rows_by_fold))


def rows_in(slots: tf.Tensor) -> tf.Tensor:
    """The row that each slot names, padding or not."""
    # ~slot is -1 - slot, and exactly one of the two is not negative.
    return tf.maximum(slots, -1 - slots)


def zero_padding(slots: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """A value for each slot, with 0 for those that are padding."""
    return tf.where(slots >= 0, values, 0.0)
