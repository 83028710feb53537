"""Landmarks (van Houwelingen 2007): everyone still at risk at a time, with what was known then and what came next."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kerassurv._core import limits
from kerassurv._core.alignment import numbered
from kerassurv._core.messages import listing
from kerassurv._core.outcome import Outcome, outcomes
from kerassurv._core.problems import refuse
from kerassurv._core.roundoff import TOLERANCE
from kerassurv._core.types import Features, Outcomes
from kerassurv._intake.frames import as_table, find_columns
from kerassurv._intake.trust import Trust, Trusted
from kerassurv._visits.sources import Records

LANDMARK = "landmark"

# Times for everyone, `"visits"`, or each subject's own time by id.
type At = ArrayLike | str | Mapping[object, float]


class _Marks(NamedTuple):
    """Pairs of a subject's number and a time."""

    subject: np.ndarray
    time: np.ndarray

    def where(self, kept: np.ndarray) -> _Marks:
        return _Marks(self.subject[kept], self.time[kept])

    @property
    def just_after(self) -> np.ndarray:
        """What happens at a landmark, but for round-off, has happened by then."""
        return self.time * (1 + TOLERANCE)


def landmarks(
    X: Features,
    y: Outcomes | None,
    at: At,
    horizon: float | None = None,
    *,
    subject: str | None = None,
    when: str | None = None,
    history: bool | Sequence[str] = False,
    trusted: Trusted = (),
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rows for forecasting: one for each subject and landmark at which the subject is at risk.

    A row holds each column's last value at or before the landmark, so nothing later can reach it. Its outcome is
    the subject's next event, counted from the landmark. A break in follow-up censors it, and so does the horizon.

    Args:
        X: Start/stop rows, whose values are known from each row's entry. Or, with `subject` and `when`, a table of
            measurements with any number of rows a subject. A gap means that the column was not measured then.
        y: From `ks.outcomes`, with `subject`: the start/stop rows' outcomes, or one for each measured subject. An
            event may be followed by more rows. None makes rows to predict for, from measurements alone.
        at: The landmarks: a list of times; `"visits"`, for the time of every row of `X`; or a dict from each
            subject to its own time, such as today. A Series from `groupby(id)` counts as such a dict.
        horizon: How far ahead to look. None follows each subject to the end.
        subject: The column of a table of measurements that names the subject.
        when: Its column of times, on the outcomes' clock. A time below 0 is from before follow-up began.
        history: Columns to summarise, or True for all. Each gains `<name>_age`, the time since it was
            measured; and, if it is a number, `<name>_change`, its change from the measurement before.
            Such numbers are checked as in `ks.check`, for codes and impossible values.
        trusted: Columns to pass that check, or `"all"`.

    Returns:
        The features, with the column `landmark`, and their outcomes, with `subject`. They are in order of subject and
        landmark. A subject has no row before its first measurement. Without `y`, the second table has only `subject`.

    Example:
        >>> y = ks.outcomes([4, 9, 3], [0, 1, 0], entry=[0, 4, 0], subject=["a", "a", "b"])
        >>> X_marks, y_marks = ks.landmarks({"dose": [1, 3, 2]}, y, at=[0, 5], horizon=6, history=True)
        >>> X_marks.join(y_marks)
           dose  dose_age  dose_change  landmark  time  event subject
        0     1       0.0          0.0       0.0   6.0      0       a
        1     3       1.0          2.0       5.0   4.0      1       a
        2     2       0.0          0.0       0.0   3.0      0       b
    """
    if horizon is not None and not (isinstance(horizon, int | float | np.number) and horizon > 0):
        raise ValueError(f"`horizon` must be a time above 0. Received: {horizon!r}")
    table = as_table(X)
    records = _read_records(X, y, subject, when)
    summarised = _columns_to_summarise(history, table)
    refuse(records.history.check(summarised, Trust.of(trusted, list(table.columns))))

    marks = _candidates(at, records, table.shape[1] + 2 * len(summarised))
    place = records.history.latest(marks.subject, marks.just_after)
    usable = place >= 0
    if records.outcome is not None:
        row = _row_in_force(records.outcome, marks)
        usable &= row >= 0
    if not usable.any():
        raise ValueError("Nobody is both measured and at risk at these landmarks. Is `at` in the outcomes' unit?")

    marks = marks.where(usable)
    features = _as_features([*records.history.columns(place[usable], marks.time, summarised), (LANDMARK, marks.time)])
    ids = pd.Series(records.names.take(marks.subject), name="subject")
    if records.outcome is None:
        return features, ids.to_frame()
    return features, _next_events(records.outcome, row[usable], marks, horizon or np.inf, ids)


def _read_records(X: Features, y: Outcomes | None, subject: str | None, when: str | None) -> Records:
    if subject is not None and when is not None:
        return Records.of_measurements(X, y, subject, when)
    if subject is not None or when is not None or y is None:
        raise ValueError("A table of measurements needs both `subject` and `when`: the names of two of its columns.")
    return Records.of_rows(X, y)


def _columns_to_summarise(history: bool | Sequence[str], table: pd.DataFrame) -> list[str]:
    if isinstance(history, bool | np.bool_):
        return list(table.columns) if history else []
    return find_columns(table, [history] if isinstance(history, str) else history, "`history`")


def _candidates(at: At, records: Records, columns: int) -> _Marks:
    """In order of subject and time. Some may be before a subject's first measurement, or in a break in follow-up."""
    history = records.history
    if isinstance(at, str):
        if at != "visits":
            raise ValueError(f'`at` must be times, "visits", or a dict of times by subject. Received: {at!r}')
        visits = _Marks(history.subject, history.time).where(history.time >= 0)
        return visits.where((np.diff(visits.subject, prepend=-1) != 0) | (np.diff(visits.time, prepend=-1) != 0))
    if isinstance(at, Mapping):
        return _own_times(pd.Index(list(at)), list(at.values()), records)
    if isinstance(at, pd.Series) and _is_by_subject(at, records):
        return _own_times(at.index, at, records)

    times = np.unique(_read_landmarks(at))
    ends = np.full(len(records.names), np.inf if records.outcome is None else 0.0)
    if records.outcome is not None:
        np.maximum.at(ends, records.outcome.subject_numbers, records.outcome.time)
    counts = np.searchsorted(times, ends)
    limits.check(int(counts.sum()) * (columns + 1), limits.TABLE_CELLS, "cells in the landmarks' rows", "Use fewer.")
    subject = np.repeat(np.arange(len(counts)), counts)
    return _Marks(subject, times[np.arange(len(subject)) - (np.cumsum(counts) - counts)[subject]])


def _is_by_subject(at: pd.Series, records: Records) -> bool:
    """As from `groupby(id)`. Whole numbers in an index with no name count rows, even if they are ids as well."""
    may_be_ids = at.index.name is not None or at.index.dtype.kind == "O"
    return may_be_ids and bool((records.numbers_of(at.index) >= 0).any())


def _own_times(ids: pd.Index, times: ArrayLike, records: Records) -> _Marks:
    marks = _Marks(records.numbers_of(ids), _read_landmarks(times))
    if (marks.subject < 0).any():
        raise ValueError(f"`at` names subjects that the table lacks: {listing(ids[marks.subject < 0])}.")
    return marks.where(np.lexsort((marks.time, marks.subject)))


def _read_landmarks(at: ArrayLike) -> np.ndarray:
    times = np.atleast_1d(at)
    are_numbers = times.ndim == 1 and len(times) and times.dtype.kind in "iuf"
    if not are_numbers or not (np.isfinite(times) & (times >= 0)).all():
        raise ValueError(f"`at` must be one or more finite times, none negative. Received: {listing(times)}")
    return times.astype(np.float64)


def _row_in_force(outcome: Outcome, marks: _Marks) -> np.ndarray:
    """The row in which each subject is at risk just after each landmark; negative if there is none."""
    order = outcome.succession.order
    subject = outcome.subject_numbers
    entries = (subject + 1j * outcome.entry)[order]
    place = np.searchsorted(entries, marks.subject + 1j * marks.just_after, side="right") - 1
    row = order[place]
    at_risk = (place >= 0) & (subject[row] == marks.subject) & (outcome.time[row] > marks.just_after)
    return np.where(at_risk, row, -1)


def _last_of_spell(outcome: Outcome) -> np.ndarray:
    """For each row, the first from there on that ends in an event, or that no row carries on from."""
    succession = outcome.succession
    is_last = np.ones(len(outcome), bool)
    is_last[succession.earlier[succession.gap == 0]] = False
    is_last |= outcome.event > 0
    places = np.flatnonzero(is_last[succession.order])
    last = np.empty(len(outcome), np.int64)
    last[succession.order] = succession.order[np.repeat(places, np.diff(places, prepend=-1))]
    return last


def _next_events(outcome: Outcome, row: np.ndarray, marks: _Marks, horizon: float, ids: pd.Series) -> pd.DataFrame:
    last = _last_of_spell(outcome)[row]
    end = outcome.time[last]
    in_sight = end <= (marks.time + horizon) * (1 + TOLERANCE)
    time = pd.Series(np.minimum(end - marks.time, horizon))
    result = outcomes(time, outcome.event[last] * in_sight, None, 0, numbered(outcome.causes), ids)
    result.attrs["causes"] = list(outcome.labels)
    return result


def _as_features(columns: list[tuple[str, pd.Series | np.ndarray]]) -> pd.DataFrame:
    names = pd.Index([name for name, _ in columns])
    if names.has_duplicates:
        raise ValueError(f"`X` already has a column {listing(names[names.duplicated()])}, which is added. Rename it.")
    return pd.DataFrame(dict(columns), copy=False)
