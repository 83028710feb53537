"""`kerassurv landmarks`: a table of visits as rows for forecasting, which the other commands take like any other."""

import shlex
from argparse import Namespace
from dataclasses import replace

import numpy as np
import pandas as pd

import kerassurv as ks
from kerassurv._core.messages import listing, rows_where
from kerassurv._core.problems import Option, Problem, Refusal, refuse
from kerassurv._visits.landmarking import LANDMARK
from kerassurv.cli.cohort_file import (
    check_outputs,
    column,
    columns,
    convert_durations,
    has_column,
    read_table,
    with_duration_unit,
)
from kerassurv.cli.follow_up import FollowUp, read_follow_up
from kerassurv.cli.roles import Roles
from kerassurv.cli.wording import say
from kerassurv.priors.units import DAYS_IN
from kerassurv.tables.writing import check_ending


def landmarks(options: Namespace) -> None:
    check_ending(options.out)
    check_outputs([options.out], list(filter(None, [options.table, options.measurements])))
    if options.measurements and not options.when:
        raise ValueError("--measurements needs --when, the column that says when each was taken.")
    at = _read_at(options.at)
    roles = Roles().with_flags(options)
    table = read_table(options, roles, [])
    roles = with_duration_unit(table, roles)
    rows = _follow_up(table, roles, options)
    ids = column(rows.table, options.id, "--id")
    y = None if rows.y is None else rows.y.assign(subject=ids)

    trusted = "all" if options.trusted == ["all"] else options.trusted
    settings = {"at": at, "horizon": options.horizon, "history": options.history, "trusted": trusted}
    if options.when:
        visits = _measurements(rows.table, roles, options)
        y = y if y is None or roles.entry else _one_for_each_subject(y)
        X_marks, y_marks = ks.landmarks(visits, y, subject=str(ids.name), when=options.when, **settings)
    else:
        if not roles.entry and ids.duplicated().any():
            raise ValueError("A subject has several rows. Add --entry for start/stop rows, or --when for visits.")
        X_marks, y_marks = ks.landmarks(_features(rows.table, roles, options), y, **settings)
    if options.measurements:
        X_marks = _with_baseline(X_marks, y_marks["subject"], _features(rows.table, roles, options).set_axis(ids))
    _write(X_marks, y_marks, roles, options)


def _read_at(words: list[str]) -> list[float] | str:
    if words == ["visits"]:
        return "visits"
    try:
        return list(map(float, words))
    except ValueError:
        raise ValueError(f"--at takes times, or the word visits. Received: {' '.join(words)}") from None


def _follow_up(table: pd.DataFrame, roles: Roles, options: Namespace) -> FollowUp:
    """Measurements with no outcome give rows to predict for."""
    if options.when and not (roles.event or roles.time or roles.end):
        return FollowUp(table, None, None)
    problems: list[Problem] = []
    rows = read_follow_up(table, roles, options, problems)
    refuse(problems)
    return rows


def _features(table: pd.DataFrame, roles: Roles, options: Namespace) -> pd.DataFrame:
    """A weight is carried along like a feature."""
    unwanted = [*replace(roles, weight=None).columns.values(), *options.drop]
    return table.drop(columns=list(columns(table, [name for name in unwanted if has_column(table, name)], "--drop")))


def _measurements(cohort: pd.DataFrame, roles: Roles, options: Namespace) -> pd.DataFrame:
    """The features, with the id, and with the time on the outcomes' clock."""
    table = cohort
    if options.measurements:
        table = read_table(Namespace(**vars(options) | {"table": options.measurements}), roles, [])
    for name in options.drop:
        column(table if has_column(table, name) else cohort, name, "--drop")
    own_ids = column(cohort, options.id, "--id")
    ids = column(table, options.id, "--id")
    when = column(table, options.when, "--when")
    if roles.start:
        starts = column(cohort, roles.start, "--start").groupby(own_ids).first()
        known = ids.isin(starts.index)
        table, ids, when = table[known], ids[known], when[known]
        (days,) = ks.tables.days_between(ids.map(starts).rename(roles.start), when, date_format=options.date_format)
        when = (days / DAYS_IN[roles.unit or "days"]).rename(when.name)
    else:
        when = convert_durations(when, roles)
    return _features(table, roles, options).assign(**{str(own_ids.name): ids, str(when.name): when})


def _one_for_each_subject(y: pd.DataFrame) -> pd.DataFrame:
    """A table of visits may repeat the subject's outcome on every row."""
    distinct = y.drop_duplicates()
    disagreeing = distinct["subject"].duplicated()
    if disagreeing.any():
        where = rows_where(disagreeing, distinct.index)
        raise ValueError(f"A subject has a second, different outcome in {where}. For start/stop rows, add --entry.")
    return distinct


def _with_baseline(X_marks: pd.DataFrame, subject: pd.Series, baseline: pd.DataFrame) -> pd.DataFrame:
    """The cohort's own columns, unless they are among the measurements too. They are known from the start."""
    own = baseline.loc[:, ~baseline.columns.isin(X_marks.columns)]
    by_subject = own.groupby(level=0, observed=True)
    changing = own.columns[by_subject.nunique().max() > 1]
    if len(changing):
        what = f"Column {listing(changing)} changes within a subject, so it is no value from the start of follow-up."
        remedy = ("Move it to the file of --measurements, or ", Option("drop", tuple(changing)), ".")
        raise Refusal(Problem(what, remedy))
    return pd.concat([by_subject.first().reindex(subject).reset_index(drop=True), X_marks], axis=1)


def _write(X_marks: pd.DataFrame, y_marks: pd.DataFrame, roles: Roles, options: Namespace) -> None:
    parts = [y_marks["subject"].rename(options.id), X_marks]
    flags = ["--id", options.id]
    if "event" in y_marks:
        # The time column keeps a name that tells its unit.
        time = roles.time or str(roles.unit)
        causes = y_marks.attrs["causes"]
        labels = np.array([0 if roles.censored is None else roles.censored[0], *causes], object)
        events = labels[y_marks["event"]].astype(str)
        parts += [y_marks["time"].rename(time), pd.Series(events, name=roles.event or "event")]
        flags += ["--time", time, "--event", roles.event or "event"]
        if roles.censored is not None:
            flags += ["--censored", str(labels[0])]
        if roles.weight:
            flags += ["--weight", roles.weight]
        if roles.weight_type:
            flags += ["--weight-type", roles.weight_type]
        if roles.time_unit:
            flags += ["--time-unit", roles.time_unit]
    ks.tables.write(pd.concat(parts, axis=1), options.out)
    counts = f"{y_marks['subject'].nunique():,} subjects at {X_marks[LANDMARK].nunique():,} landmarks"
    say(f"Wrote {len(X_marks):,} rows to {options.out}, for {counts}.")
    if "event" in y_marks:
        say(f"To fit or validate on them, use: {shlex.join(flags)}")
