"""Numbers that are not what their column means: codes for a gap, impossible values, and another unit."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from kerassurv._core.messages import listing, rows_where
from kerassurv._core.problems import Option, Problem
from kerassurv._intake.bounds import Bounds

_MOST_VALUES_NAMED = 5


class NamedValues(NamedTuple):
    """One numeric column, with the labels of its rows."""

    name: str
    values: np.ndarray
    index: pd.Index


def beyond(values: np.ndarray, bounds: Bounds, number: int) -> tuple[np.ndarray, np.ndarray]:
    """Which of one column's values are codes, and which others are impossible."""
    own = bounds[number]
    # Looking a value up among the codes is slow, and few values are far enough out to need it.
    far = (values < np.fmax(own.low, own.code_low)) | (values > np.fmin(own.high, own.code_high))
    codes, impossible = np.zeros((2, len(values)), bool)
    codes[far], impossible[far] = own.faults(np, values[far])
    return codes, impossible


def code_problem(column: NamedValues, rows: np.ndarray, context: str) -> Problem:
    codes = as_typed(np.unique(column.values[rows]))
    what = (
        f"Column {column.name!r} holds {listing(codes)} in {rows_where(rows, column.index)}, "
        f"which looks like a code for a missing value. {context}"
    )
    gaps = Option("missing", tuple(codes))
    return Problem(what, ("If it is, ", gaps, ". ", *_if_right(column.name)), column.name, np.flatnonzero(rows))


def impossible_problem(column: NamedValues, rows: np.ndarray, others: str) -> Problem:
    values = as_typed(np.unique(column.values[rows])[: _MOST_VALUES_NAMED + 1])
    what = f"Column {column.name!r} holds {listing(values)} in {rows_where(rows, column.index)}, far from {others}."
    blank = (", or ", Option("missing", tuple(values))) if len(values) <= _MOST_VALUES_NAMED else ()
    remedy = ("Check for a slip or another unit. Correct those cells", *blank, ". ", *_if_right(column.name))
    return Problem(what, remedy, column.name, np.flatnonzero(rows))


def range_in_words(values: np.ndarray) -> str:
    return between((values.min(), values.max()))


def unit_problem(column: NamedValues, ratio: float, usual: tuple[float, float]) -> Problem:
    how = f"{ratio:.3g} times" if ratio > 1 else f"1/{1 / ratio:.3g} of"
    known = ~np.isnan(column.values)
    what = (
        f"Column {column.name!r} seems to be in another unit: its values ({range_in_words(column.values[known])}) "
        f"are about {how} the training values ({between(usual)})."
    )
    return Problem(what, ("Convert it. ", *_if_right(column.name)), column.name, np.flatnonzero(known))


def _if_right(name: str) -> tuple[str | Option, ...]:
    return "If the values are right, ", Option("trusted", (name,)), "."


def between(ends: tuple[float, float]) -> str:
    low, high = (f"{end:.12g}" if end == round(end) else f"{end:.6g}" for end in ends)
    return f"{low} to {high}"


def as_typed(values: np.ndarray) -> list[float]:
    """As a user would type them, also if they were stored as float32."""
    typed = [float(str(value)) for value in values]
    return [int(value) if value.is_integer() and abs(value) < 1e15 else value for value in typed]
