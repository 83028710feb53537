"""The outcome columns of a table, and the rows that have no usable outcome."""

from argparse import Namespace
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from kerassurv import tables
from kerassurv._core.event_codes import Label
from kerassurv._core.open_bounds import is_open_bound
from kerassurv._core.outcome import outcomes, read_weights
from kerassurv._core.problems import Problem, collecting, refuse
from kerassurv._core.value_labels import Labels
from kerassurv.cli.cohort_file import column, convert_durations
from kerassurv.cli.event_column import EventColumn, normalize_values
from kerassurv.cli.roles import Roles
from kerassurv.cli.skipping import not_skipped, protect_outcomes
from kerassurv.priors.adapters import DAYS_IN

_TIME_ROLES = ("time", "entry", "last_free")


@dataclass(frozen=True)
class FollowUp:
    """The rows of a table that have a usable outcome, with those outcomes. `y` is None if they cannot be read.

    `left_out` counts the other rows by reason, in words that name no row and no value. `event_labels` has the value
    label of each event code, if the column was read by its codes.
    """

    table: pd.DataFrame
    y: pd.DataFrame | None
    weight: pd.Series | None
    left_out: Counter[str] = field(default_factory=Counter)
    event_labels: Labels = field(default_factory=dict)

    def classify_rows(self) -> pd.Series | None:
        """Return each row's cause, or "" if it is censored; or None if the outcomes cannot be read."""
        if self.y is None:
            return None
        return pd.Series(np.array(["", *self.y.attrs["causes"]], object)[self.y["event"]])

    def without(self, problems: Sequence[Problem]) -> FollowUp:
        """Less the rows that these problems are about."""
        kept = np.ones(len(self.table), bool)
        reasons: Counter[str] = Counter()
        for problem in problems:
            reason = f"No usable value of {problem.column}" if problem.column else "No usable values"
            reasons[reason] += int(kept[problem.rows].sum())
            kept[problem.rows] = False
        if not kept.any():
            refuse(replace(problem, remedy=("No row would be left.",)) for problem in problems)
        return self.only(kept, reasons)

    def only(self, kept: np.ndarray, reasons: Mapping[str, int]) -> FollowUp:
        y = None if self.y is None else self.y[kept]
        weight = None if self.weight is None else self.weight[kept]
        return FollowUp(self.table[kept], y, weight, self.left_out + Counter(reasons), self.event_labels)


def read_follow_up(
    table: pd.DataFrame, roles: Roles, options: Namespace, problems: list[Problem], causes: list[Label] | None = None
) -> FollowUp:
    """What is wrong is added to `problems`. Rows at fault are set aside, so that the rest can still be checked."""
    rows = FollowUp(table, None, None)
    is_guessed = False
    while True:
        found: list[Problem] = []
        event = None
        with collecting(found):
            columns = _find_columns(rows.table, roles)
            if "event" in columns:
                event = EventColumn.read(columns["event"], roles, is_guessed or options.censored is not None)
            columns |= _read_times(columns, roles, options.date_format)
            if event is None:
                event, columns["last_free"] = _read_bounds(columns)
            return replace(_read(rows.table, columns, event, causes), left_out=rows.left_out)
        questions = [problem for problem in found if any(each.name == "censored" for each in problem.options)]
        if is_guessed:
            found = [problem for problem in found if problem not in questions]
        elif event is not None and not questions:
            found = protect_outcomes(found, event.classify_rows())
        problems += not_skipped(found, options)
        of_rows = [problem for problem in found if len(problem.rows)]
        if questions and event is not None and roles.censored is None:
            # The command will be refused in any case. Any guess lets it look for leaks in the same run.
            roles = replace(roles, censored=[str(normalize_values(event.values).value_counts().index[0])])
            is_guessed = True
        elif not of_rows:
            return rows
        rows = rows.without(of_rows)


def _find_columns(table: pd.DataFrame, roles: Roles) -> dict[str, pd.Series]:
    has_follow_up = bool(roles.time) != bool(roles.start or roles.end) and (roles.time or (roles.start and roles.end))
    if not has_follow_up or not (roles.event or roles.last_free):
        raise ValueError("Name the outcome: --event, and either --time or both --start and --end.")
    problems: list[Problem] = []
    columns = {}
    for role, name in roles.columns.items():
        with collecting(problems):
            columns[role] = column(table, name, f"--{role.replace('_', '-')}")
    refuse(problems)
    return columns


def _read_times(columns: dict[str, pd.Series], roles: Roles, date_format: str | None) -> dict[str, pd.Series]:
    """Return the time, and any entry and lower bound, with dates and durations as numbers in the cohort's unit."""
    if "time" in columns:
        return {role: convert_durations(columns[role], roles) for role in _TIME_ROLES if role in columns}
    given = columns | {"time": columns["end"]}
    later = {role: given[role] for role in _TIME_ROLES if role in given}
    # Either bound of an interval may be blank. `ks.outcomes` names the rows where it may not.
    is_interval = "last_free" in later
    days = tables.days_between(columns["start"], *later.values(), date_format=date_format, allow_gaps=is_interval)
    return {role: each / DAYS_IN[roles.unit or "days"] for role, each in zip(later, days, strict=True)}


def _read_bounds(columns: dict[str, pd.Series]) -> tuple[EventColumn, pd.Series]:
    """Return the event and the lower bound that an interval's two bounds imply, as R's "interval2" reads them.

    A blank or infinite upper bound is right-censoring, and a blank lower bound is left-censoring.
    """
    lower, has_event = columns["last_free"], ~is_open_bound(columns["time"])
    lower = lower.mask(has_event & lower.isna(), columns.get("entry", 0))
    return EventColumn(pd.Series(has_event.astype(int), lower.index, name="event"), [0], {}, is_stated=True), lower


def _read(
    table: pd.DataFrame, columns: dict[str, pd.Series], event: EventColumn, causes: list[Label] | None
) -> FollowUp:
    problems: list[Problem] = []
    with collecting(problems):
        event.check_labels(causes)
    causes = causes or event.get_labelled_causes()
    subject = _read_ids(columns["id"]) if "id" in columns else None
    weight = None
    with collecting(problems):
        entry, last_free = columns.get("entry"), columns.get("last_free")
        y = outcomes(columns["time"], event.values, entry, event.censored, causes, subject, last_free)
    if "weight" in columns:
        with collecting(problems):
            weight = pd.Series(read_weights(columns["weight"], len(table)), table.index)
    refuse(problems)
    return FollowUp(table, y, weight, event_labels=event.labels)


def _read_ids(ids: pd.Series) -> pd.Series:
    """If no ID is repeated, a blank one is no fault: its row is one more subject."""
    trimmed = ids.astype("string").str.strip().replace("", None)
    return pd.Series(np.arange(len(ids)), ids.index, name=ids.name) if trimmed.dropna().is_unique else trimmed
