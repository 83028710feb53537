"""The two forms of table that landmarks are made from, read into one: start/stop rows, and dated measurements."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kerassurv._core.alignment import row_labels
from kerassurv._core.foreign import to_pandas
from kerassurv._core.labels import clean
from kerassurv._core.messages import listing, rows_where, warn
from kerassurv._core.numbers import parse_numbers
from kerassurv._core.outcome import Outcome, read_outcome
from kerassurv._core.problems import refuse
from kerassurv._core.subjects import read_subjects
from kerassurv._core.types import Features, Outcomes
from kerassurv._intake.cohort import read_together
from kerassurv._intake.frames import as_table, find_columns, refuse_repeated_names
from kerassurv._visits.history import History


@dataclass(frozen=True)
class Records:
    """`names` has the id of each subject's number. The `outcome`, if there is one, has no overlapping rows."""

    history: History
    names: pd.Index
    outcome: Outcome | None

    @classmethod
    def of_rows(cls, X: Features, y: Outcomes) -> Records:
        """Each row's values were known at its entry."""
        table, outcome = read_together(X, y, None)
        refuse_repeated_names(table)
        ids = _ids_of(y)
        if ids is None and outcome.delayed:
            raise ValueError("`y` does not say which rows are one subject's. Pass subject= to ks.outcomes.")
        ids = pd.Series(table.index) if ids is None else ids
        subject = read_subjects(ids)
        outcome = _in_succession(replace(outcome, subject=subject), table.index)
        return cls(History(table, subject, outcome.entry), _names(ids, subject), outcome)

    @classmethod
    def of_measurements(cls, X: Features, y: Outcomes | None, subject: str, when: str) -> Records:
        table = as_table(X)
        refuse_repeated_names(table)
        if not len(table):
            raise ValueError("`X` has no rows.")
        subject, when = find_columns(table, [subject, when], "ks.landmarks")
        features = table.drop(columns=[subject, when])
        times = _read_times(table[when])
        own = read_subjects(table[subject])
        own_names = _names(table[subject], own)
        if y is None:
            return cls(History(features, own, times), own_names, None)

        outcome = read_outcome(y)
        ids = _ids_of(y)
        if ids is None and (row_labels(y) is None or isinstance(y.index, pd.RangeIndex)):
            raise ValueError("`y` does not say whose each outcome is. Pass subject= to ks.outcomes.")
        ids = pd.Series(y.index) if ids is None else ids
        numbers = read_subjects(ids)
        names = _names(ids, numbers)
        outcome = _in_succession(replace(outcome, subject=numbers), ids.index)

        matched = _match(own_names, names, subject)[own]
        known = matched >= 0
        return cls(History(features[known], matched[known], times[known]), names, outcome)

    def numbers_of(self, ids: pd.Index) -> np.ndarray:
        """Each id's subject number; negative if there is no such subject."""
        return _positions(ids, self.names)


def _ids_of(y: Outcomes) -> pd.Series | None:
    y = to_pandas(y)
    return y["subject"] if isinstance(y, pd.DataFrame) and "subject" in y else None


def _names(ids: pd.Series, numbers: np.ndarray) -> pd.Index:
    return pd.Index(ids.array.take(np.unique(numbers, return_index=True)[1]))


def _in_succession(outcome: Outcome, index: pd.Index) -> Outcome:
    if outcome.interval_censored:
        raise ValueError(
            "Landmarks cannot be made from interval-censored outcomes (`last_free`): inside an event's window, "
            "it is not known whether the subject was still at risk."
        )
    if len(outcome.succession.later) and not outcome.delayed:
        raise ValueError(
            "`y` has several rows for a subject, and no `entry`. Give start/stop rows; or one outcome for each "
            "subject, with the names of the measurements' columns as `subject` and `when`."
        )
    refuse(outcome.succession.overlaps(index))
    return outcome


def _read_times(column: pd.Series) -> np.ndarray:
    """A time below 0 is a measurement from before follow-up began."""
    if column.dtype.kind in "mMb":
        raise ValueError(
            f"Column {column.name!r} must hold numbers on the outcomes' clock, but holds {column.dtype}. "
            "From dates, take the time since the subject's start: (date - start).dt.days."
        )
    times = parse_numbers(column).values.astype(np.float64)
    if not np.isfinite(times).all():
        where = rows_where(~np.isfinite(times), column.index)
        raise ValueError(f"Column {column.name!r} is missing or not a number in {where}, so those cannot be placed.")
    return times


def _positions(ids: pd.Index, among: pd.Index) -> np.ndarray:
    """An id of 7 in one table is "7" in another."""
    if ids.dtype.kind in "iuf" and among.dtype.kind in "iuf":
        return among.get_indexer(ids)
    exact = among.astype(object).get_indexer(ids.astype(object))
    if (exact >= 0).all():
        return exact
    spelled = {clean(name): number for number, name in enumerate(among)}
    return np.where(exact >= 0, exact, [spelled.get(clean(name), -1) for name in ids])


def _match(measured: pd.Index, followed: pd.Index, column: str) -> np.ndarray:
    """For each measured subject, its number among those with an outcome."""
    numbers = _positions(measured, followed)
    if (numbers < 0).all():
        raise ValueError(
            f"No id in column {column!r} ({listing(measured)}) is among the outcomes' subjects ({listing(followed)})."
        )
    unmeasured = np.setdiff1d(np.arange(len(followed)), numbers)
    if len(unmeasured):
        warn(f"{len(unmeasured):,} subject(s) have no measurement, and are left out: {listing(followed[unmeasured])}.")
    return numbers
