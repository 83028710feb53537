"""Follow-up times, events, entries, weights and subjects: checked once, and then carried as one `Outcome`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from kerassurv._core.alignment import check_same_rows, numbered, row_labels
from kerassurv._core.event_codes import Label, read_events
from kerassurv._core.foreign import FROM_ARRAYS, to_pandas
from kerassurv._core.messages import listing, rows_where
from kerassurv._core.numbers import parse_numbers
from kerassurv._core.open_bounds import close_open_bounds
from kerassurv._core.problems import Option, Problem, Refusal, collecting, refuse
from kerassurv._core.roundoff import merge_round_off, snap
from kerassurv._core.start_stop import Succession
from kerassurv._core.subjects import has_varying_weights, read_subjects
from kerassurv._core.types import Column, Outcomes, Rows
from kerassurv._core.weights import count_repetitions, resolve_weight_type

# Below this share of the time, a row's follow-up is float64 round-off and not a short stay.
_NO_FOLLOW_UP = 1e-12


@dataclass(frozen=True)
class Outcome:
    """Checked outcomes, as arrays of one value per row.

    Attributes:
        time: When follow-up ended.
        event: 0 if censored, else the cause, from 1.
        entry: When follow-up began. It is all zeros without delayed entry.
        weight: Each row's weight, of the type `weight_type`. Rows of weight 0 take no part.
        labels: What causes 1 to q are called.
        subject: A number for each row's subject, or None if every row is its own.
        last_free: The start of the window that holds each row's event; its `time` if it is exact or censored.
            None if no row has a window.
        weight_type: `"frequency"` or `"sampling"`; None if the user gave unequal integers and no type.
        has_inferred_subjects: Whether `subject` only joins start/stop rows that came without IDs.
        has_row_frequencies: Whether frequencies count rows within a `subject`, even if they are constant along it.
    """

    time: np.ndarray
    event: np.ndarray
    entry: np.ndarray
    weight: np.ndarray
    labels: tuple[Label, ...]
    subject: np.ndarray | None = None
    last_free: np.ndarray | None = None
    weight_type: str | None = "sampling"
    has_inferred_subjects: bool = False
    has_row_frequencies: bool = False

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Rows) -> Outcome:
        subject = None if self.subject is None else self.subject[rows]
        last_free = None if self.last_free is None else self.last_free[rows]
        columns = self.time[rows], self.event[rows], self.entry[rows], self.weight[rows]
        flags = self.has_inferred_subjects, self._frequencies_count_rows
        return Outcome(*columns, self.labels, subject, last_free, self.weight_type, *flags)

    @property
    def causes(self) -> int:
        return len(self.labels)

    @property
    def delayed(self) -> bool:
        return bool(self.entry.any())

    @cached_property
    def succession(self) -> Succession:
        return Succession.of(self.subject_numbers, self.entry, self.time)

    @property
    def is_start_stop(self) -> bool:
        """Whether a subject's rows are stretches of one follow-up."""
        return self.subject is not None and self.delayed and self.succession.is_start_stop

    @property
    def interval_censored(self) -> bool:
        return self.last_free is not None

    @property
    def known_free(self) -> np.ndarray:
        """The last time at which each row is known to have had no event before."""
        return self.time if self.last_free is None else self.last_free

    @property
    def in_a_window(self) -> np.ndarray:
        """Which rows have an event that is known only to lie in `(last_free, time]`."""
        return (self.known_free < self.time) & (self.event > 0)

    @property
    def subject_numbers(self) -> np.ndarray:
        """`subject`, or the rows' own numbers if every row is its own."""
        return np.arange(len(self)) if self.subject is None else self.subject

    @property
    def subject_count(self) -> int:
        """How many subjects have a row with weight."""
        used = self.weight > 0
        return int(np.count_nonzero(used if self.subject is None else np.bincount(self.subject[used])))

    @property
    def subject_copies(self) -> np.ndarray:
        """For each row, how many independent subjects its subject stands for.

        A frequency that is constant along every subject's rows counts such subjects. One that varies counts rows
        within the subject, as the cells of one centre's table do.
        """
        if self.weight_type != "frequency" or self._frequencies_count_rows:
            return np.ones(len(self))
        return np.where(self.weight > 0, self.weight, 1.0)

    @property
    def _frequencies_count_rows(self) -> bool:
        if self.weight_type != "frequency" or self.subject is None:
            return False
        return self.has_row_frequencies or has_varying_weights(self.weight, self.subject)

    @property
    def represented_subject_count(self) -> float:
        """`subject_count`, with each subject counted as often as its frequency says."""
        used = self.weight > 0
        first_rows = np.unique(self.subject_numbers[used], return_index=True)[1]
        return float(self.subject_copies[used][first_rows].sum())

    @property
    def relative_weight(self) -> np.ndarray:
        """The weights, scaled so that those above 0 have a mean of 1."""
        return self.weight * (np.count_nonzero(self.weight) / self.weight.sum())

    @property
    def expanded_rows(self) -> np.ndarray:
        """The indices of the rows with weight, each repeated by its frequency if the weights are frequencies."""
        if self.weight_type != "frequency":
            return np.flatnonzero(self.weight)
        return np.repeat(np.arange(len(self)), count_repetitions(self.weight))

    def only(self, causes: Sequence[int]) -> Outcome:
        """The given causes, renumbered from 1; every other event counts as censoring."""
        codes = np.zeros(self.causes + 1, np.int64)
        codes[list(causes)] = np.arange(1, len(causes) + 1)
        event = codes[self.event]
        # An event of another cause censors its row somewhere in its window.
        time = np.where(event > 0, self.time, self.at_midpoints().time) if self.interval_censored else self.time
        last_free = None if self.last_free is None else np.where(event > 0, self.last_free, time)
        return replace(self, time=time, event=event, labels=numbered(len(causes)), last_free=last_free)

    def any_cause(self) -> Outcome:
        return replace(self, event=np.minimum(self.event, 1), labels=numbered(1))

    def scaled(self, factor: float) -> Outcome:
        """The same outcomes with every time multiplied by `factor`."""
        last_free = None if self.last_free is None else self.last_free * factor
        return replace(self, time=self.time * factor, entry=self.entry * factor, last_free=last_free)

    def from_entry(self) -> Outcome:
        """The same outcomes on a clock that starts at each row's entry."""
        last_free = None if self.last_free is None else self.last_free - self.entry
        time = self.time - self.entry
        time = merge_round_off(time) if last_free is None else time
        return replace(self, time=time, entry=np.zeros(len(self)), last_free=last_free)

    def at_midpoints(self) -> Outcome:
        """Each window's event at its middle. That is a rough guide, good for placing edges and not for estimates."""
        return self if self.last_free is None else replace(self, time=(self.last_free + self.time) / 2, last_free=None)

    def require_exact_times(self, wanted: str) -> None:
        if self.in_a_window.any():
            raise ValueError(
                f"{wanted} is not valid with interval censoring (`last_free`), since it needs each event's time. "
                "Use the estimator's score, ks.metrics.d_calibration, or Turnbull's estimate from ks.marginal_curves."
            )

    def require_weight_type(self) -> None:
        """Raise if `weight_type` is unknown. Call it wherever the result depends on the type."""
        if self.weight_type is None:
            message = (
                f"`sample_weight` holds unequal integers ({listing(np.unique(self.weight).astype(int), 5)}), which "
                "can be counts or sampling weights. The two give different standard errors."
            )
            remedy = (
                "If a row with weight 3 is three subjects, ",
                Option("weight_type", ("frequency",)),
                "; if it is one sampled subject who represents three, ",
                Option("weight_type", ("sampling",)),
                ".",
            )
            raise Refusal(Problem(message, remedy))

    def require_events(self) -> None:
        if not self.event[self.weight > 0].any():
            raise ValueError(
                f"Column 'event' holds no events: all {len(self):,} rows are censored or have weight 0. "
                "Check which code means censored."
            )


def outcomes(
    time: Column,
    event: Column,
    entry: Column | None = None,
    censored: object = None,
    causes: Sequence[object] | None = None,
    subject: Column | None = None,
    last_free: Column | None = None,
) -> pd.DataFrame:
    """Check outcomes, and return them as the `y` that the rest of the library takes.

    Times that differ only by round-off are made equal.

    Args:
        time: When each row's follow-up ended, `(rows,)`. Durations (`timedelta64`) are converted to days.
        event: 0/1, True/False, 0 to q, or any codes or labels together with `censored`.
        entry: When each row came under observation, if that was after time 0.
        censored: The code or label that means censored, or a list of them.
        causes: The other codes or labels, in the order to number them. They are sorted if this is left out.
        subject: An id for each row, if a subject can have several. Folds then keep a subject's rows together,
            and standard errors count subjects. With `entry`, rows that follow each other are start/stop rows,
            and must not overlap.
        last_free: For events that are seen only at visits, the last time without the event. The event then fell
            in `(last_free, time]`; or exactly at `time`, if the two are equal. A row whose `time` is infinite, or
            is blank and censored, is censored at `last_free`. Any other censored row's is ignored.

    Returns:
        A DataFrame with columns `time`, `event` (0 if censored, else 1 to q), and `entry`, `subject` and
        `last_free` if they were given. Its `attrs["causes"]` lists the causes in order.

    Example:
        >>> ks.outcomes([5, 8, 3], ["relapse", "well", "death"], censored="well", subject=["a", "b", "b"])
           time  event subject
        0   5.0      2       a
        1   8.0      0       b
        2   3.0      1       b
    """
    given = {"time": time, "event": event, "entry": entry, "subject": subject, "last_free": last_free}
    given = {
        role: to_pandas(values) for role, values in given.items() if values is not None or role in ("time", "event")
    }
    columns = _as_columns(given)
    outcome = _read_columns(columns, censored, causes)
    if outcome.is_start_stop:
        refuse(outcome.succession.overlaps(columns["time"].index))

    table = {"time": outcome.time, "event": outcome.event}
    if entry is not None:
        table["entry"] = outcome.entry
    result = pd.DataFrame(table, index=columns["time"].index, copy=False)
    if subject is not None:
        result["subject"] = columns["subject"].array
    if last_free is not None:
        result["last_free"] = outcome.known_free
    result.attrs = {"causes": list(outcome.labels)}
    if row_labels(given["time"]) is None:
        result.attrs[FROM_ARRAYS] = True
    return result


def read_outcome(y: Outcomes, sample_weight: Column | None = None, weight_type: str | None = None) -> Outcome:
    """Check any accepted form of `y`: a DataFrame as `outcomes` returns it, or a structured array."""
    if not isinstance(y, Outcome):
        y = to_pandas(y)
        check_same_rows(y, sample_weight, "`y` and `sample_weight`")
        y = _read_frame(_as_frame(y))
    if sample_weight is None and weight_type is None:
        return y
    weight = y.weight if sample_weight is None else read_weights(sample_weight, len(y))
    return replace(y, weight=weight, weight_type=resolve_weight_type(weight, weight_type))


def as_series(values: Column, role: str) -> pd.Series:
    """One column with a name for messages: its own, or its role."""
    values = to_pandas(values)
    if np.ndim(values) != 1 or len(values) == 0:
        raise ValueError(f"`{role}` must be one column with at least one row. Its shape: {np.shape(values)}")
    series = pd.Series(values, copy=False)
    if isinstance(values, pd.Series):
        # A file's value labels are there.
        series.attrs = values.attrs
    return series if series.name is not None else series.rename(role)


def _as_frame(y: Outcomes) -> pd.DataFrame:
    if isinstance(y, np.ndarray) and len(y.dtype.names or ()) == 2 and y.dtype[0] == np.bool_:
        event, time = list(y.dtype.names or [])
        return pd.DataFrame({"time": y[time], "event": y[event]})
    if isinstance(y, pd.DataFrame) and {"time", "event"} <= set(y.columns):
        return y
    found = f"columns {listing(y.columns)}" if isinstance(y, pd.DataFrame) else type(y).__name__
    raise ValueError(
        "`y` must be a DataFrame with columns 'time' and 'event', as ks.outcomes(time, event) returns, "
        f"or a scikit-survival structured array. Received: {found}"
    )


def _read_frame(y: pd.DataFrame) -> Outcome:
    columns = _as_columns({role: y[role] for role in ("time", "event", "entry", "subject", "last_free") if role in y})
    labels = tuple(y.attrs.get("causes", ()))
    # A part of a table that `outcomes` has checked may well lack censored rows, or one of the causes.
    if labels and pd.api.types.is_integer_dtype(y["event"]) and y["event"].max() <= len(labels):
        return replace(_read_columns(columns, None, numbered(len(labels))), labels=labels)
    return _read_columns(columns, None, None)


def _as_columns(given: dict[str, Column]) -> dict[str, pd.Series]:
    columns = {role: as_series(values, role) for role, values in given.items()}
    if len({len(column) for column in columns.values()}) > 1:
        lengths = ", ".join(f"{role} has {len(column):,}" for role, column in columns.items())
        raise ValueError(f"Outcomes need one value per row, but {lengths}.")
    labelled = [role for role, values in given.items() if row_labels(values) is not None]
    for first, second in pairwise(labelled):
        check_same_rows(given[first], given[second], f"`{first}` and `{second}`")
    return columns


def _read_columns(columns: dict[str, pd.Series], censored: object, causes: Sequence[object] | None) -> Outcome:
    problems: list[Problem] = []
    subject = None
    columns = _convert_durations(columns)
    # If the events cannot be read, no open bound is reported as a missing time.
    event = np.zeros(len(columns["time"]), np.int64)
    with collecting(problems, str(columns["event"].name)):
        event, labels = read_events(columns["event"], censored, causes)
    times = columns["time"]
    if "last_free" in columns:
        times, event = close_open_bounds(times, columns["last_free"], event)
    with collecting(problems, str(times.name)):
        time, entry = _read_follow_up(times, columns.get("entry"))
    with collecting(problems):
        subject = read_subjects(columns["subject"]) if "subject" in columns else None
    refuse(problems)

    if subject is not None and subject.max() + 1 == len(subject):
        subject = None
    outcome = Outcome(time, event, entry, np.ones(len(time)), tuple(labels), subject)
    return _with_windows(outcome, columns["last_free"]) if "last_free" in columns else outcome


def _convert_durations(columns: dict[str, pd.Series]) -> dict[str, pd.Series]:
    """Return the columns with `timedelta64` times as days."""
    times = {role: columns[role] for role in ("time", "entry", "last_free") if role in columns}
    durations = [role for role, column in times.items() if column.dtype.kind == "m"]
    if durations and len(durations) < len(times):
        others = [role for role in times if role not in durations]
        raise ValueError(
            f"`{durations[0]}` holds durations, but `{others[0]}` holds numbers, whose unit is not known. "
            "Give both as durations, or both as numbers in one unit."
        )
    return columns | {role: times[role] / pd.Timedelta(days=1) for role in durations}


def _with_windows(outcome: Outcome, column: pd.Series) -> Outcome:
    """A censored row's value is never read, so it may be blank."""
    ended = outcome.event > 0
    given = np.where(ended, read_amounts(column, among=ended), outcome.time)
    last_free = snap(merge_round_off(given), np.unique(np.append(outcome.time, outcome.entry)))
    faults = {"after the row's time": last_free > outcome.time, "before the row's entry": last_free < outcome.entry}
    refuse(_amount_problem(column, fault, rows) for fault, rows in faults.items() if rows.any())
    return replace(outcome, last_free=last_free) if (last_free < outcome.time).any() else outcome


def _read_follow_up(times: pd.Series, entries: pd.Series | None) -> tuple[np.ndarray, np.ndarray]:
    time = read_amounts(times)
    if entries is None:
        return merge_round_off(time), np.zeros(len(time))

    entry = read_amounts(entries)
    late = entry >= time * (1 - _NO_FOLLOW_UP)
    if late.any():
        what = f"Column {entries.name!r} must be before {times.name!r}, but is not in {rows_where(late, times.index)}."
        remedy = ("Such rows were never at risk: fix them, or ", Option("skip_incomplete"), ".")
        raise Refusal(Problem(what, remedy, str(entries.name), np.flatnonzero(late)))
    merged_time, merged_entry = np.split(merge_round_off(np.concatenate([time, entry])), 2)
    # A stay that was made very short on purpose keeps its length.
    at_risk = merged_entry < merged_time
    return np.where(at_risk, merged_time, time), np.where(at_risk, merged_entry, entry)


def read_amounts(column: pd.Series, among: np.ndarray | None = None) -> np.ndarray:
    """Finite numbers of at least 0, in every row or `among` some."""
    if column.dtype.kind in "mMb":
        raise ValueError(
            f"Column {column.name!r} must hold numbers, but holds {column.dtype}. "
            "From dates, take a duration: (end - start).dt.days."
        )
    values = parse_numbers(column).values
    faults = {"missing or not a number": np.isnan(values), "infinite": np.isinf(values), "negative": values < 0}
    faults = faults if among is None else {fault: rows & among for fault, rows in faults.items()}
    refuse(_amount_problem(column, fault, rows) for fault, rows in faults.items() if rows.any())
    return values


def _amount_problem(column: pd.Series, fault: str, rows: np.ndarray) -> Problem:
    written = column[rows].dropna().unique()
    holding = f", where it holds {listing(written, 3)}" if len(written) else ""
    what = f"Column {column.name!r} is {fault} in {rows_where(rows, column.index)}{holding}."
    return Problem(what, ("Fix it, or ", Option("skip_incomplete"), "."), str(column.name), np.flatnonzero(rows))


def read_weights(sample_weight: Column, rows: int) -> np.ndarray:
    column = as_series(sample_weight, "sample_weight")
    if len(column) != rows:
        raise ValueError(f"`sample_weight` has {len(column):,} values, but there are {rows:,} rows.")
    weight = read_amounts(column.astype(float) if column.dtype.kind == "b" else column)
    if not weight.any():
        raise ValueError(f"Column {column.name!r} is zero in every row.")
    return weight
