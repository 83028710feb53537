"""The rows that an export is warmed up and proved on. Only made-up rows are ever written to a file."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from kerassurv._core.curves import Curves
from kerassurv._core.failures import explaining, gist
from kerassurv._intake.ids import with_first_ids
from kerassurv._serving.columns import Columns
from kerassurv._serving.inputs import Input, Rows
from kerassurv._serving.servable import Servable

# An array is filled with the first of these that the model can take. A half suits a log, a logit and a ratio.
_FILLS = (0.5, 0.0, 2.0, 100.0, -1.0, 10_000.0)
_SIZES_OF_A_FREE_AXIS = (32, 224, 8)
_MOST_CELLS_IN_A_ROW = 20_000_000
_VARIED_ROWS = 5
_FAR_OUT = 1e6
_MOST_EXAMPLE_ROWS = 16


@dataclass(frozen=True)
class Case:
    """Some rows, and what `predict` gives for them."""

    servable: Servable
    rows: Rows

    @cached_property
    def curves(self) -> Curves:
        return self.servable.predict(self.rows)


class Examples(NamedTuple):
    """`sample` is one made-up row, or None if the model takes none that was tried. `others` are for the proof alone."""

    sample: Case | None
    others: list[Case]


def find_examples(servable: Servable, example: object | None) -> Examples:
    given = None if example is None else _users_case(servable, example)
    others = [] if given is None else [given]
    failures = []
    for fill, shapes in product(_FILLS, _shapes(servable.arrays, given)):
        try:
            sample = _case(servable, _made_up(servable, fill, shapes, count=1))
        # The model is the user's, and may raise anything.
        except Exception as error:
            failures.append(gist(error))
        else:
            return Examples(sample, [*others, _varied_case(servable, fill, shapes)])
    if given is None:
        raise ValueError(
            f"An export is proved on some rows, and the model took none that was made up ({failures[0]}). "
            "Pass a few that it takes as `example`. They are not stored."
        )
    return Examples(None, others)


def typical_arrays(arrays: Sequence[Input]) -> Iterator[list[np.ndarray]]:
    """A made-up row of these inputs, in each size that is worth a try."""
    rng = np.random.default_rng(0)
    for shapes in _shapes(arrays, None):
        yield [_made_up_array(each, _FILLS[0], (1, *shape), rng) for each, shape in zip(arrays, shapes, strict=True)]


def far_out_rows(servable: Servable, sound: Rows) -> Rows:
    """Two rows whose arrays hold what no model expects. They may be invalid, but must not fail their request."""
    rows = {name: values[[0, 0]] for name, values in sound.items()}
    return rows | {each.name: _far_out(each, sound[each.name].shape[1:]) for each in servable.arrays}


def _case(servable: Servable, rows: Rows) -> Case:
    """Raises if a user's model cannot take the rows. A table's model can, and predicts while the server loads."""
    case = Case(servable, rows)
    if servable.arrays:
        _ = case.curves
    return case


def _users_case(servable: Servable, example: object) -> Case:
    rows = servable.read_example(example)
    counts = {len(values) for values in rows.values()}
    if len(counts) > 1 or 0 in counts:
        raise ValueError(
            f"`example` must have the same rows for every input, and at least one. It has {sorted(counts)}."
        )
    with explaining("The model gives no prediction for `example`"):
        return _case(servable, {name: values[:_MOST_EXAMPLE_ROWS] for name, values in rows.items()})


def _varied_case(servable: Servable, fill: float, shapes: list[tuple[int, ...]]) -> Case:
    """One typical row would not show inputs that are mixed up, or rows that affect each other."""
    rows = _made_up(servable, fill, shapes, _VARIED_ROWS)
    with suppress(Exception):
        return _case(servable, rows)
    # The model takes only some values, and the typical row is known to suit it.
    with explaining("The model must take any number of rows, and fails on two"):
        return _case(servable, {name: values[[0, 0]] for name, values in rows.items()})


def _shapes(arrays: Sequence[Input], given: Case | None) -> list[list[tuple[int, ...]]]:
    """The shapes of the arrays' rows, in each way of sizing their free axes that is worth a try."""
    if given is not None:
        return [[given.rows[each.name].shape[1:] for each in arrays]]
    found: list[list[tuple[int, ...]]] = []
    for free in _SIZES_OF_A_FREE_AXIS:
        shapes = [tuple(size or free for size in each.shape) for each in arrays]
        if not found or (shapes not in found and sum(map(math.prod, shapes)) <= _MOST_CELLS_IN_A_ROW):
            found.append(shapes)
    return found


def _made_up(servable: Servable, fill: float, shapes: list[tuple[int, ...]], count: int) -> Rows:
    """The first row is a typical one, and the others vary."""
    rng = np.random.default_rng(0)
    rows = {} if servable.columns is None else _made_up_columns(servable.columns, count, rng)
    for each, shape in zip(servable.arrays, shapes, strict=True):
        rows[each.name] = _made_up_array(each, each.typical or fill, (count, *shape), rng)
    return rows


def _made_up_array(each: Input, fill: float, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    if each.dtype == "string":
        word = "example" if fill == _FILLS[0] else f"{fill:g}"
        # Texts of one length would not show that the longest in a batch sways the others.
        return np.stack([np.full(shape[1:], " ".join([word] * (1 + 3 * row)), object) for row in range(shape[0])])
    values = fill * rng.uniform(0.5, 1.5, shape)
    if any(each.ids):
        values = np.where(np.greater(each.ids, 0), rng.integers(0, np.maximum(each.ids, 1), shape), values)
    values[:1] = with_first_ids(np.full(values[:1].shape, fill), each.ids)
    return (values if "float" in each.dtype else np.ceil(values)).astype(each.numpy_dtype)


def _far_out(each: Input, shape: tuple[int, ...]) -> np.ndarray:
    """Two rows."""
    dtype = tf.as_dtype(each.dtype)
    if dtype == tf.string:
        ends = np.array([b"no such label", b"\xff"], object)
    elif dtype == tf.bool:
        ends = np.array([False, True])
    else:
        ends = np.array([max(float(dtype.min), -_FAR_OUT), min(float(dtype.max), _FAR_OUT)]).astype(each.numpy_dtype)
    return np.stack([np.full(shape, end, ends.dtype) for end in ends])


def _made_up_columns(columns: Columns, count: int, rng: np.random.Generator) -> Rows:
    seen = columns.profile.summary
    numbers = rng.uniform(size=(count, len(columns.numeric))) * (seen.q95 - seen.q05) + seen.q05
    numbers[0] = seen.median
    # Two digits of the range are enough.
    decimals = np.where(seen.whole == 1, 0, 2 - np.floor(np.log10(seen.highest - seen.lowest)))
    numbers = np.clip(np.round(numbers * 10**decimals) / 10**decimals, seen.lowest, seen.highest)
    # A column that has no summary has no bounds either.
    means = [float(f"{column['centre']:.3g}") for column in columns.encoding.numeric]
    numbers = np.where(np.isnan(numbers), means, numbers)
    if count > 1 and len(columns.numeric) > 1:
        numbers[-1, 0] = np.nan

    rows = dict(zip(columns.profile.numeric, numbers.T, strict=True))
    for column in columns.encoding.nominal:
        levels = np.array(column["levels"] or ["unknown"], object)
        chosen = rng.integers(len(levels), size=count)
        chosen[0] = np.argmax(column["shares"]) if column["shares"] else 0
        rows[column["name"]] = levels[chosen]
    return rows
