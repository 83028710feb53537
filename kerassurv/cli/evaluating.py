"""`kerassurv evaluate`: the metrics of saved models and prior files on a table."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import kerassurv as ks
from kerassurv._core.labels import clean
from kerassurv._core.outcome import read_outcome
from kerassurv._core.problems import refuse
from kerassurv._core.types import PriorLike
from kerassurv._intake.copies import find_duplicates
from kerassurv.cli import results
from kerassurv.cli.cohort_file import columns, has_column, has_durations, with_duration_unit
from kerassurv.cli.follow_up import FollowUp, read_follow_up
from kerassurv.cli.new_rows import ModelFile, NewRows, is_unscorable, skipped_by_flag
from kerassurv.cli.prior_file import PriorFile
from kerassurv.cli.roles import Roles
from kerassurv.cli.skipping import protect_outcomes
from kerassurv.cli.wording import say
from kerassurv.metrics.caveats import UNNAMED, in_words
from kerassurv.metrics.cohort import Cohort
from kerassurv.priors.published import Anchored
from kerassurv.priors.units import DAYS_IN, unit_not_stated
from kerassurv.report.evidence import published_times
from kerassurv.report.sources import read_sources

_WITHOUT_THE_COLUMN = {"entry": "every row is followed from time 0", "last_free": "the events' times are exact"}


def evaluate(options: Namespace) -> None:
    results.check_flags(options, [options.table, *options.models])
    names = _names(options)
    new = NewRows.read(options, options.models)
    # Dates and durations are counted in the unit of the roles, which no model may have given.
    roles = replace(new.roles, time_unit=new.roles.time_unit or options.table_unit)
    if new.saved and has_durations(new.table, roles) and roles.unit is None:
        raise ValueError(f"Column {roles.time!r} holds durations. Give the unit of the model's times as --time-unit.")
    new = replace(new, roles=with_duration_unit(new.table, roles))
    rows = _scorable_rows(new, options)
    assert rows.y is not None
    subgroups = columns(rows.table, options.by, "--by")
    X = _without_outcomes(rows.table, new)

    table_unit, unit = _units(new, options.table_unit)
    outcome = read_outcome(rows.y, rows.weight, None if rows.weight is None else new.roles.weight_type)
    outcome.require_weight_type()
    if table_unit != unit:
        say(f"Converted {new.roles.time!r} from {table_unit} to the model's {unit}.")
        outcome = outcome.scaled(DAYS_IN[str(table_unit)] / DAYS_IN[str(unit)])
    models = {name: _load(model, new, table_unit, unit) for name, model in zip(names, new.models, strict=True)}
    _question_the_times(new, options.times, unit)

    curves = {source.name: source.curves for source in read_sources(models, X, outcome, options.times, unit)}
    times = options.times or published_times(Cohort(outcome), curves)
    scored = results.Scored(outcome, curves, times, ks.evaluate(outcome, curves, times, options.cause))
    _say_who_saw_these_rows(scored, dict(zip(names, new.models, strict=True)))
    if options.report:
        title = f"{', '.join(path.name for path in options.models)} on {options.table.name}"
        details = {"title": title, "time_unit": unit, "by": subgroups, "left_out": rows.left_out}
        results.write_report(options, models, X, outcome, options.times, **details)
    results.show(scored, subgroups, options)


def _names(options: Namespace) -> list[str]:
    """What the tables call each model: as little of its path as tells them apart."""
    paths = options.models
    if len(paths) == 1:
        return [UNNAMED]
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError("A model is given twice.")
    choices = ([path.stem for path in paths], [path.name for path in paths], list(map(str, paths)))
    return next(names for names in choices if len(set(names)) == len(paths))


def _scorable_rows(new: NewRows, options: Namespace) -> FollowUp:
    roles = new.roles
    if roles.weight and not options.weight and not has_column(new.table, roles.weight):
        say(f"The table has no column {roles.weight!r}, so its rows count equally.")
        roles = replace(roles, weight=None)
    if not options.id and not has_column(new.table, roles.id):
        roles = replace(roles, id=None)
    roles = _without_absent_clocks(roles, new.table, options)
    causes = max((model.record.causes for model in new.saved), key=len, default=None)
    # Another table may call its one event something else, if the flags say which rows are censored.
    known_causes = None if options.censored and causes and len(causes) == 1 else causes

    problems = list(new.problems)
    rows = read_follow_up(new.table, roles, options, problems, known_causes)
    while True:
        found = protect_outcomes(new.check(rows.table), rows.classify_rows(), is_unscorable)
        skipped = skipped_by_flag(found, options)
        refuse([*problems, *(problem for problem in found if problem not in skipped)])
        if not skipped:
            break
        for problem in skipped:
            say(f"Left out: {problem.what}")
        rows = rows.without(skipped)
    if len(rows.table) < len(new.table):
        say(f"Left out {len(new.table) - len(rows.table):,} rows and kept {len(rows.table):,}.")
    return rows if roles.id else _cluster_duplicates(rows, new)


def _without_absent_clocks(roles: Roles, table: pd.DataFrame, options: Namespace) -> Roles:
    """Another cohort may have no delayed entry, or exact times. Naming its follow-up anew says so."""
    for role, otherwise in _WITHOUT_THE_COLUMN.items():
        name = getattr(roles, role)
        if not name or getattr(options, role) or has_column(table, name):
            continue
        flag = f"--{role.replace('_', '-')}"
        if not (options.time or options.end):
            raise ValueError(
                f"The model was fitted with {flag} {name!r}, but the table has no such column. Name it with {flag}; "
                f"or, if {otherwise}, name the follow-up with --time, or with --start and --end."
            )
        say(f"The table has no column {name!r}, so {otherwise}.")
        cleared: dict[str, Any] = {role: None}
        roles = replace(roles, **cleared)
    return roles


def _cluster_duplicates(rows: FollowUp, new: NewRows) -> FollowUp:
    """As in training, duplicate rows form one cluster in the standard errors."""
    assert rows.y is not None
    if new.saved:
        trusted = new.saved[0].trusting(new.vouched)
        blocks = list(new.saved[0].profile.read(rows.table, trusted)[0] or ())
    else:
        features = _without_outcomes(rows.table, new)
        blocks = [np.column_stack([pd.factorize(column)[0] for _, column in features.items()]).astype(np.float64)]

    given = read_outcome(rows.y, rows.weight)
    if given.is_start_stop:
        return rows
    subject = find_duplicates(blocks, given).subject
    return rows if subject is None else replace(rows, y=rows.y.assign(subject=subject))


def _without_outcomes(table: pd.DataFrame, new: NewRows) -> pd.DataFrame:
    """The report may describe every column that it is given, and must not describe ids or dates."""
    read = {clean(name) for model in new.models for name in model.columns(table)}
    hidden = {clean(name) for role, name in new.roles.columns.items() if role != "entry"} - read
    return table.loc[:, [clean(name) not in hidden for name in table.columns]]


def _units(new: NewRows, given: str | None) -> tuple[str | None, str | None]:
    """The unit of the table's times, and that of the scores: the first saved model's, or else the table's."""
    fitted = next((model.roles for model in new.saved if model.time_unit), None)
    if has_durations(new.table, new.roles):
        return new.roles.unit, new.roles.unit
    if fitted is None:
        if given and len(new.saved) == len(new.models):
            raise ValueError("The model does not know its unit of time, so it cannot convert. Fit it with --time-unit.")
        return new.roles.unit, new.roles.unit
    column = new.roles.time
    renamed = clean(column) != clean(fitted.time)
    unit = given or (Roles(time=column).unit if renamed else None)
    return unit if column and unit else fitted.time_unit, fitted.time_unit


def _load(model: ModelFile, new: NewRows, table_unit: str | None, unit: str | None) -> PriorLike:
    """The model, counting time in `unit`. One that does not know its own is taken to count as the table does."""
    if isinstance(model, PriorFile):
        if model.time_unit and not unit:
            raise unit_not_stated(model.prior.name, model.time_unit)
        return ks.priors.load(model.path, unit)
    net = model.load(model.trusting(new.vouched))
    own = model.time_unit or table_unit
    return net if own == unit else ks.priors.Converted(net, str(own), str(unit))


def _question_the_times(new: NewRows, times: list[float] | None, unit: str | None) -> None:
    """`--times 5` beside a five-year equation may mean years, in a cohort that counts days."""
    for model in new.models:
        prior = model.prior if isinstance(model, PriorFile) else None
        if times and isinstance(prior, Anchored) and prior.time_unit != unit and np.isin(times, prior.times).all():
            converted = times[-1] * DAYS_IN[str(prior.time_unit)] / DAYS_IN[str(unit)]
            say(f"--times is read in {unit}. For {times[-1]:g} {prior.time_unit}, give {converted:g}.")


def _say_who_saw_these_rows(scored: results.Scored, models: dict[str, ModelFile]) -> None:
    for name, model in models.items():
        who = "the model" if len(models) == 1 else str(model.path)
        if share := scored.scores.attrs["apparent"].get(name):
            print(f"Apparent scores: {who} was fitted on {in_words(share)} of these rows.\n")
        elif scored.curves[name].origin.memory is None:
            say(f"{model.path} cannot tell whether it was fitted on these rows. If it was, the scores are too good.")
