"""The inputs that an export takes, and the checks of those that are arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from kerassurv._intake.ids import id_ranges, unknown_ids

# The signatures' own inputs, which no input's key may be.
RESERVED = ("times", "since", "confidence_level")

# Some rows of every input, by its name. Each array starts with the rows, and texts are objects.
type Rows = dict[str, np.ndarray]


@dataclass(frozen=True)
class Input:
    """One input of the model.

    Attributes:
        name: Its name in the model, which for a table is the column's.
        dtype: Its type in a request.
        shape: The shape of one row, with None for an axis of any length.
        takes_gaps: Whether the model has a rule for NaN in it.
        ids: If the model looks its values up, as an embedding does, how many there are: see `_intake.ids`.
        levels: The labels that it knows, if it is a column of labels.
        columns: The names along its last axis, if it was fitted on a DataFrame.
        rules: From its values to more of their faults: the rows that have each, and what to say of them.
        typical: What to fill a made-up row with, if the model knows.
    """

    name: str
    dtype: str
    shape: tuple[int | None, ...] = ()
    takes_gaps: bool = False
    ids: Sequence[int] = (0,)
    levels: list[str] | None = None
    columns: list[str] | None = None
    rules: Callable[[tf.Tensor], list[tuple[tf.Tensor, str]]] | None = None
    typical: float | None = None

    @property
    def numpy_dtype(self) -> type:
        return tf.as_dtype(self.dtype).as_numpy_dtype


def request_keys(inputs: Sequence[Input]) -> dict[str, str]:
    """Each input's name in a request: its own, unless a signature has taken that."""
    names = {each.name for each in inputs}
    if len(names) < len(inputs):
        raise ValueError("Two of the model's inputs have the same name, so a request could not tell them apart.")
    keys = {each.name: each.name for each in inputs}
    for name in names.intersection(RESERVED):
        while keys[name] in names:
            keys[name] += "_"
    return keys


def read_arrays(inputs: Sequence[Input], example: Mapping[str, ArrayLike]) -> Rows:
    """The user's example of each array. One row may come without its axis of rows."""
    rows = {}
    for each in inputs:
        if each.name not in example:
            raise ValueError(f"`example` lacks the input {each.name!r}. It has {list(example)}.")
        try:
            values: np.ndarray = np.asarray(example[each.name], each.numpy_dtype)
        except (TypeError, ValueError) as error:
            raise ValueError(f"`example` must hold {each.dtype} for the input {each.name!r} ({error}).") from None
        values = values[None] if values.ndim == len(each.shape) else values
        if not values.size or not tf.TensorShape((None, *each.shape)).is_compatible_with(values.shape):
            raise ValueError(f"`example` must be {(None, *each.shape)} for {each.name!r}. Its shape: {values.shape}")
        rows[each.name] = values
    return rows


def check_array(each: Input, values: tf.Tensor, problem: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The values, with 0 for any that could stop the whole batch; and `problem`, `(batch,)`, with this input's."""
    for rows, words in () if each.rules is None else each.rules(values):
        problem = flag(problem, rows, f"Input {each.name!r} {words}.")
    faults = []
    if any(each.ids):
        unknown = unknown_ids(tf.cast(values, tf.float64), each.ids)
        faults.append((unknown, f"holds an id that is not {id_ranges(each.ids)}"))
    if values.dtype.is_floating:
        faults.append((tf.math.is_inf(values), "is infinite"))
        if not each.takes_gaps:
            faults.append((tf.math.is_nan(values), "is NaN, and the model has no rule for gaps"))
    for cells, words in faults:
        problem = flag(problem, cells, f"Input {each.name!r} {words}.")
        values = tf.where(cells, tf.zeros((), values.dtype), values)
    return values, problem


def flag(problem: tf.Tensor, cells: tf.Tensor, words: str | tf.Tensor) -> tf.Tensor:
    """Each row's problem, `(batch,)`, replaced by `words` if any of its `cells`, `(batch, ...)`, is true."""
    rows = tf.reduce_any(cells, list(range(1, cells.shape.rank))) if cells.shape.rank > 1 else cells
    return tf.where(rows, words, problem)
