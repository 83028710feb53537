"""One pass over the numeric training columns, in which each is sorted once, checked, and described."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from kerassurv._core.problems import Option, Problem
from kerassurv._core.subjects import FEWEST_TO_STORE, first_rows
from kerassurv._core.threads import in_threads
from kerassurv._intake.odd_values import NamedValues
from kerassurv._intake.summary import Summary, at, count_known, quantile
from kerassurv._intake.training_values import check_training_values, id_problem, look_like_ids, suspects

_CELLS_AT_ONCE = 1 << 21
_COLUMNS_FETCHED = 6
# Each holds a copy of its columns.
_MOST_THREADS = 4
_ROWS_TRANSPOSED = 4_096
# For the mean and SD, a value counts as no further out than this many times the span of the middle 96%.
_FENCE = 3.0
PERCENTILES = np.linspace(0.01, 0.99, 61)


@dataclass(frozen=True)
class Scales:
    """What an encoder needs to know of each numeric column. None of it is one or two subjects' value.

    Attributes:
        mean, deviation: Of the values, with the most extreme pulled in so that they cannot flatten the rest.
            Both are 0 for a column that must be ignored.
        gaps: How many subjects had no value.
        two_valued: Whether the column takes no more than two values.
        rare: Whether too few subjects differ from the rest to say how it goes with other columns.
        percentiles: `(columns, 61)`, evenly spaced from the 1st to the 99th.
    """

    mean: np.ndarray
    deviation: np.ndarray
    gaps: np.ndarray
    two_valued: np.ndarray
    rare: np.ndarray
    percentiles: np.ndarray

    @classmethod
    def joined(cls, parts: list[Scales]) -> Scales:
        parts = parts or [_describe(np.zeros((0, 1)), np.zeros(0), np.zeros(0, bool))]
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0])})


class _Surveyed(NamedTuple):
    summary: Summary
    scales: Scales
    problems: list[Problem]


@dataclass(frozen=True)
class NumericColumns:
    """The numeric part of a training table: `numbers` is `(rows, columns)`, of which `rows` are in use.

    A `min_frequency` below the default also keeps the columns in which that few subjects differ from the rest.
    """

    names: list[str]
    numbers: np.ndarray
    index: pd.Index
    rows: np.ndarray
    subjects: np.ndarray | None
    min_frequency: int = FEWEST_TO_STORE

    def survey(self, checked: np.ndarray, problems: list[Problem]) -> tuple[Summary, Scales]:
        """Describe every column, and add what is wrong with the `checked` ones to `problems`."""
        step = max(_CELLS_AT_ONCE // len(self.rows), 1)
        # One column of a table that is stored by rows costs as much to fetch as several do.
        width = step if self.numbers.flags.f_contiguous else max(step, _COLUMNS_FETCHED)

        def survey_from(first: int) -> list[_Surveyed]:
            fetched = _transposed(self.numbers[:, first : first + width], self.rows)
            starts = range(0, len(fetched), step)
            return [self._survey(first + start, fetched[start : start + step], checked) for start in starts]

        parts = list(chain(*in_threads(survey_from, range(0, len(self.names), width), _MOST_THREADS)))
        problems += [problem for part in parts for problem in part.problems]
        return Summary.joined([part.summary for part in parts]), Scales.joined([part.scales for part in parts])

    def _survey(self, first: int, columns: np.ndarray, checked: np.ndarray) -> _Surveyed:
        """Of a copy of the rows in use, `(columns, rows)`, from the `first` column on."""
        part = first + np.arange(len(columns))
        ordered, gaps, unusual = self._sorted(columns)
        is_rare = unusual < min(self.min_frequency, FEWEST_TO_STORE)
        private = _are_private(ordered, is_rare & (unusual > 0))
        problems = [_privacy_note(self.names[number]) for number in part[private]]
        ordered[private] = np.nan

        summary = Summary.of(ordered)
        problems += self._check(part, ordered, summary, checked[part])
        return _Surveyed(summary.storable(), _describe(ordered, gaps, is_rare), problems)

    def _sorted(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Some columns `(columns, rows)` in float64, each sorted, without any subject's repeats of a value.

        With them come the number of subjects that have a gap, and that have a value other than the median.
        """
        if self.subjects is None:
            values.sort(axis=1)
            values = values.astype(np.float64, copy=False)
            count = count_known(values)
            usual = np.count_nonzero(values == at(values, count // 2)[:, None], axis=1)
            return values, values.shape[1] - count, count - usual

        values = values.astype(np.float64, copy=False)
        gaps = np.zeros(len(values), np.int64)
        unusual = np.zeros(len(values), np.int64)
        for number, column in enumerate(values):
            gaps[number] = len(pd.unique(self.subjects[np.isnan(column)]))
            column[~first_rows(column, self.subjects)] = np.nan
            known = ~np.isnan(column)
            median = np.quantile(column[known], 0.5, method="higher") if known.any() else np.nan
            unusual[number] = len(pd.unique(self.subjects[known & (column != median)]))
        return np.sort(values, axis=1), gaps, unusual

    def _check(self, part: np.ndarray, ordered: np.ndarray, summary: Summary, checked: np.ndarray) -> Iterator[Problem]:
        names = [self.names[number] for number in part]
        checked = checked.copy()
        for place in look_like_ids(names, ordered, summary):
            if checked[place]:
                yield id_problem(names[place], ordered[place])
                checked[place] = False
        for place in np.flatnonzero(checked & suspects(ordered, summary, len(self.names))).tolist():
            values = np.full(len(self.numbers), np.nan)
            values[self.rows] = self.numbers[self.rows, part[place]]
            known = ordered[place, : int(summary.count[place])]
            yield from check_training_values(NamedValues(names[place], values, self.index), known, len(self.names))


def _transposed(numbers: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`numbers[rows].T` as a copy, made in pieces that stay in cache."""
    columns = np.empty((numbers.shape[1], len(rows)), numbers.dtype)
    every_row = np.array_equal(rows, np.arange(len(numbers)))
    for start in range(0, len(rows), _ROWS_TRANSPOSED):
        piece = slice(start, start + _ROWS_TRANSPOSED)
        columns[:, piece] = numbers[piece if every_row else rows[piece]].T
    return columns


def _are_private(ordered: np.ndarray, private: np.ndarray) -> np.ndarray:
    """Those of the `private` columns whose mean and SD would give away a value. A rare 1 among 0s is no secret."""
    lowest = ordered[:, 0]
    highest = at(ordered, count_known(ordered) - 1)
    is_flag = (lowest == 0) & (highest == 1) & private
    is_flag[is_flag] = ~(ordered[is_flag] > np.floor(ordered[is_flag])).any(1)
    return private & ~is_flag


def _privacy_note(name: str) -> Problem:
    what = (
        f"Column {name!r} differs in fewer than {FEWEST_TO_STORE} subjects, so the model ignores its values: "
        "it could learn nothing from them, and its file would give them away."
    )
    return Problem(what, (Option("drop", (name,)), ". To use it, pass min_frequency=1."), name, blocks=False)


def _describe(ordered: np.ndarray, gaps: np.ndarray, is_rare: np.ndarray) -> Scales:
    count = count_known(ordered)
    lowest = ordered[:, 0]
    highest = at(ordered, count - 1)
    varies = highest > lowest

    trimmed = np.maximum(count // 50, 1)
    inner_low = at(ordered, trimmed)
    inner_high = at(ordered, count - 1 - trimmed)
    span = np.where(inner_high > inner_low, inner_high - inner_low, np.inf)
    pulled_in = np.clip(ordered, (inner_low - _FENCE * span)[:, None], (inner_high + _FENCE * span)[:, None])
    mean, deviation = _mean_and_deviation(pulled_in, count)

    middle = ordered[:, :: 1 + ordered.shape[1] // 2_000]
    two_valued = np.count_nonzero((middle > lowest[:, None]) & (middle < highest[:, None]), axis=1) == 0
    return Scales(
        mean=np.where(varies, mean, 0.0),
        deviation=np.where(varies, deviation, 0.0),
        gaps=np.where(count > 0, gaps, 0),
        two_valued=two_valued,
        rare=is_rare,
        percentiles=quantile(ordered, count, PERCENTILES[:, None]).T,
    )


def _mean_and_deviation(values: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the first `count` values of each column. `values` is overwritten."""
    gaps = np.isnan(values) if (count < values.shape[1]).any() else np.zeros(0, np.int64)
    values[gaps] = 0
    mean = values.sum(1) / np.maximum(count, 1)
    values -= mean[:, None]
    values[gaps] = 0
    return mean, np.sqrt(np.vecdot(values, values) / np.maximum(count, 1))
