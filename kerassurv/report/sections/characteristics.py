"""The table of the cohort's columns and their gaps. No figure or label in it is one or two people's."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from kerassurv._core.outcome import Outcome
from kerassurv._core.subjects import FEWEST_TO_STORE, first_rows
from kerassurv._intake.columns import is_nominal, read_levels, read_numbers
from kerassurv.metrics.cohort import count_subjects
from kerassurv.report import phrases
from kerassurv.report.evidence import Evidence
from kerassurv.report.parts import Part, Table

_MOST_COLUMNS_SHOWN = 60
_MOST_LEVELS_SHOWN = 12
_MOST_NUMBERS_AS_LEVELS = 5
_FEWEST_FOR_QUARTILES = 12
_OTHER = "(other)"


class _Line(NamedTuple):
    """A level's or a gap's count, or a number's quartiles."""

    column: str
    level: str
    subjects: float = np.nan
    share: float = np.nan
    q1: float = np.nan
    median: float = np.nan
    q3: float = np.nan
    missing: float = np.nan


def characteristics(evidence: Evidence) -> Iterator[Part]:
    outcome = evidence.cohort.outcome
    table = evidence.table.loc[:, ~evidence.table.columns.duplicated()]
    lines = []
    for name in evidence.columns:
        # A column that no model could read, such as one of dates, is not described.
        with suppress(ValueError):
            lines += _describe(table[name], outcome)
    if not lines:
        return

    data = pd.DataFrame(lines)
    described = data["column"].unique()
    shown = set(described[:_MOST_COLUMNS_SHOWN])
    firsts = ~data["column"].duplicated()
    rows = [
        [line.column, line.level, _summary(line), _count(line.missing, count_subjects(outcome)) if first else ""]
        for line, first in zip(lines, firsts, strict=True)
        if line.column in shown
    ]
    reading = "A measurement has its median and quartiles, and a level its number of subjects."
    if evidence.has_sampling_weights:
        reading += " These describe the sample, without its sampling weights."
    if len(described) > len(shown):
        reading += f" These are the first {len(shown)} of {len(described):,} columns."
    header = ["Column", "Level", "Median (quartiles), or n (%)", "Missing"]
    yield Table("cohort", "The columns and their gaps", reading, header, rows, data, labels=2)


def _describe(column: pd.Series, outcome: Outcome) -> list[_Line]:
    name = str(column.name)
    if is_nominal(column) or column.dtype.kind == "b":
        positions, _ = read_levels(column)
    else:
        column = pd.Series(read_numbers(column))
        positions, _ = pd.factorize(column)
        if positions.max() >= _MOST_NUMBERS_AS_LEVELS:
            q1, median, q3 = _quartiles(column.to_numpy(), outcome)
            return [_Line(name, "", q1=q1, median=median, q3=q3, missing=_count_gaps(positions, outcome))]

    missing = _count_gaps(positions, outcome)
    counts = [(level, phrases.storable(count)) for level, count in _level_counts(column, positions, outcome)]
    return [
        _Line(name, level, count, count / count_subjects(outcome), missing=missing)
        for level, count in counts or [("", 0)]
    ]


def _count_gaps(positions: np.ndarray, outcome: Outcome) -> float:
    return phrases.storable(count_subjects(outcome[positions < 0]))


def _quartiles(values: np.ndarray, outcome: Outcome) -> list[float]:
    """Each is the mean of a few neighbouring values, so that it is no single subject's."""
    known = np.flatnonzero(~np.isnan(values))
    order = known[np.argsort(values[known])]
    cumulative = np.cumsum(_count_subjects_per_row(values, outcome)[order])
    if cumulative[-1] < _FEWEST_FOR_QUARTILES:
        return [np.nan] * 3
    first_ranks = np.round(np.array([0.25, 0.5, 0.75]) * cumulative[-1] - FEWEST_TO_STORE / 2)
    ranks = first_ranks[:, None] + np.arange(FEWEST_TO_STORE)
    return values[order[np.searchsorted(cumulative, ranks, "right")]].mean(1).tolist()


def _count_subjects_per_row(values: np.ndarray, outcome: Outcome) -> np.ndarray:
    """Return how many subjects each row adds to the count of its value."""
    return first_rows(values, outcome.subject) * outcome.subject_copies


def _level_counts(column: pd.Series, positions: np.ndarray, outcome: Outcome) -> list[tuple[str, int]]:
    """The commonest levels in order, under the spelling in their first rows; and then the rest as one."""
    counts = np.bincount(positions + 1, _count_subjects_per_row(positions, outcome)).round().astype(int)[1:]
    commonest = [each for each in np.argsort(-counts)[:_MOST_LEVELS_SHOWN] if counts[each] >= FEWEST_TO_STORE]
    spelled = column.iloc[[np.argmax(positions == each) for each in commonest]].set_axis(commonest)
    in_order = (spelled.astype(str) if spelled.dtype == object else spelled).sort_values()
    found = [(f"{level:g}" if isinstance(level, float) else str(level), counts[at]) for at, level in in_order.items()]
    others = count_subjects(outcome[(positions >= 0) & ~np.isin(positions, commonest)])
    return [*found, (_OTHER, others)] if others else found


def _summary(line: _Line) -> str:
    if line.level:
        return phrases.TOO_FEW if np.isnan(line.subjects) else f"{line.subjects:,.0f} ({line.share:.0%})"
    if np.isnan(line.median):
        return phrases.NOT_GIVEN
    median, lower, upper = map(phrases.measurement, (line.median, line.q1, line.q3))
    return f"{median} ({lower} to {upper})"


def _count(count: float, subjects: int) -> str:
    return f"{count:,.0f} ({count / subjects:.1%})" if count > 0 else phrases.people(count)
