"""A training table as the flags describe it, and all that is wrong with it. Nothing here loads TensorFlow."""

from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from kerassurv import priors
from kerassurv._borrowing.procedure import choose_edges
from kerassurv._borrowing.teacher import Teacher, overlap_problem
from kerassurv._core.causes import align_causes
from kerassurv._core.fingerprint import HashedRows
from kerassurv._core.labels import clean
from kerassurv._core.outcome import Outcome, read_outcome
from kerassurv._core.problems import Blank, Option, Problem, Refusal, collecting, prefixed, refuse
from kerassurv._intake.cohort import TrainingCohort, inspect_cohort
from kerassurv._intake.columns import to_categorical
from kerassurv._intake.frames import find_columns
from kerassurv._intake.options import DataOptions
from kerassurv._intake.trust import Trusted
from kerassurv.cli.cohort_file import read_table, with_duration_unit
from kerassurv.cli.follow_up import FollowUp, read_follow_up
from kerassurv.cli.roles import Roles
from kerassurv.cli.saved_model import SavedModel, is_model
from kerassurv.cli.skipping import not_skipped, protect_outcomes

_INTERVALS_FOR_A_CHECK = 20
_NAMES_OF_CENSORING = ("cnsr", "censored", "is_censored")


@dataclass(frozen=True)
class Study:
    """`whole` is the file's table, and `rows` what is left of it to train on. There is no `cohort` if it is refused."""

    roles: Roles
    whole: pd.DataFrame
    rows: FollowUp
    X: pd.DataFrame
    trusted: Trusted
    cohort: TrainingCohort | None
    problems: list[Problem]


def read_study(options: Namespace) -> Study:
    roles = Roles().with_flags(options)
    whole = read_table(options, roles, options.nominal)
    roles = with_duration_unit(whole, roles)
    problems: list[Problem] = []
    rows = _with_causes_of_priors(read_follow_up(whole, roles, options, problems), options.prior or [])
    roles = roles.with_event_labels(rows.event_labels)
    data_options = _get_data_options(options)
    is_feature = _are_features(whole, roles, options, problems)
    problems += _ask_what_is_censored(roles)
    nominal = _named(whole, options.nominal, "--nominal", problems)
    trusted = trusted_among(list(whole.columns[is_feature]), whole, options, problems)

    while True:
        X = rows.table.loc[:, is_feature].copy(deep=False)
        for index in np.flatnonzero(X.columns.isin(nominal)):
            X.isetitem(index, to_categorical(X.iloc[:, index]))
        cohort, found = inspect_cohort(
            X, rows.y, rows.weight, trusted=trusted, features_only=rows.y is None, options=data_options
        )
        found = protect_outcomes(found, rows.classify_rows())
        left = not_skipped(found, options)
        if len(left) == len(found):
            break
        rows = rows.without([problem for problem in found if problem not in left])
    problems += found

    for path in options.prior or ():
        with collecting(problems):
            _check_prior(path, rows.table, None if cohort is None else cohort.outcome, roles.unit, options)
    return Study(roles, whole, rows, X, trusted, cohort, problems)


def trusted_among(columns: list[str], table: pd.DataFrame, options: Namespace, problems: list[Problem]) -> Trusted:
    """What `--trust` says of these columns. It may name others of the table, for the sake of a prior."""
    if options.trusted == ["all"]:
        return "all"
    named = set(map(clean, _named(table, options.trusted, "--trust", problems)))
    return tuple(name for name in columns if clean(name) in named)


def prior_units(model: SavedModel, unit: str | None) -> tuple[str, str] | None:
    """The unit of a model that is a prior, and the cohort's; or None if that model does not know its own."""
    its_unit = model.roles.time_unit
    if its_unit and not unit:
        what = f"The prior {model.path} counts time in {its_unit}, and the cohort's unit is not known."
        raise Refusal(Problem(what, (Option("time_unit", (Blank("UNIT"),)), ", even if it is the same.")))
    return (its_unit, unit) if its_unit and unit else None


def _get_data_options(options: Namespace) -> DataOptions:
    given = {name: getattr(options, name) for name in ("weight_type", "missing_strategy", "min_frequency")}
    # "auto" never drops a row, and the checks are the same under both strategies that it can choose.
    return DataOptions(**{name: value for name, value in given.items() if value not in (None, "auto")})


def _with_causes_of_priors(rows: FollowUp, paths: list[Path]) -> FollowUp:
    """A cohort whose event codes are some of a prior model's keeps that model's causes."""
    models = [path for path in paths if is_model(path)]
    if rows.y is None or not models:
        return rows
    # `_check_prior` reports a model that cannot be opened.
    with collecting([]):
        outcome = align_causes(read_outcome(rows.y), SavedModel.open(models[0]).record.causes)
        y = rows.y.assign(event=outcome.event)
        y.attrs["causes"] = list(outcome.labels)
        return replace(rows, y=y)
    return rows


def _ask_what_is_censored(roles: Roles) -> list[Problem]:
    """In CDISC's CNSR a 1 means censored, but some public cohorts give such a name to the event."""
    if roles.censored is not None or clean(roles.event) not in _NAMES_OF_CENSORING:
        return []
    what = f"Column {roles.event!r} is named for censoring, so it is unclear whether its 1 means an event."
    remedy = (Option("censored", (1,)), " if 1 means censored, or ", Option("censored", (0,)), " if 0 does.")
    return [Problem(what, remedy, roles.event)]


def _are_features(table: pd.DataFrame, roles: Roles, options: Namespace, problems: list[Problem]) -> np.ndarray:
    """A mask over the columns, since two of them may have one name."""
    with_a_role = _named(table, list(roles.columns.values()), "The outcome", [])
    chosen = _named(table, options.columns, "--columns", problems)
    for name in (name for name in chosen if name in with_a_role):
        problems.append(
            Problem(f"Column {name!r} is the outcome, weight or id, so it cannot be a feature too.", (), name)
        )
    left_out = [*with_a_role, *_named(table, options.drop, "--drop", problems)]
    if held_out := getattr(options, "by", None):
        # A centre that the fit has never seen tells it nothing.
        left_out += [name for name in _named(table, [held_out], "--by", problems) if name not in chosen]
    wanted = table.columns.isin(chosen) if chosen else np.ones(table.shape[1], bool)
    return wanted & ~table.columns.isin(left_out)


def _named(table: pd.DataFrame, names: list[str], flag: str, problems: list[Problem]) -> list[str]:
    """The table's own spelling of each name that it has. The others are added to `problems`."""
    distinct = pd.DataFrame(columns=table.columns.unique())
    found: list[str] = []
    for name in dict.fromkeys(names):
        with collecting(problems):
            found += find_columns(distinct, [name], flag)
    return found


def _check_prior(
    path: Path, table: pd.DataFrame, outcome: Outcome | None, unit: str | None, options: Namespace
) -> None:
    """A prior sees the whole table, since it may need a column that the model is not to use."""
    if is_model(path):
        _check_model_as_prior(SavedModel.open(path), table, outcome, unit, options)
        return
    prior = priors.load(path, unit)
    if outcome is None:
        prior.bind(table)
        return
    teacher = Teacher(prior, table, outcome)
    if options.trusted != ["all"]:
        teacher.refuse_overlap()
    teacher.assess(choose_edges(_INTERVALS_FOR_A_CHECK, outcome, teacher))


def _check_model_as_prior(
    model: SavedModel, table: pd.DataFrame, outcome: Outcome | None, unit: str | None, options: Namespace
) -> None:
    units = prior_units(model, unit)
    trusted = model.trusting(trusted_among(model.profile.columns, table, options, []))
    with prefixed(f"For the prior {model.path}: "):
        blocks, problems = model.profile.read(table, trusted)
        refuse(problems)
    if blocks is None or outcome is None or model.profile.fingerprint is None or options.trusted == ["all"]:
        return
    if units is not None:
        outcome = outcome.scaled(priors.adapters.DAYS_IN[units[1]] / priors.adapters.DAYS_IN[units[0]])
    share = HashedRows.of(model.profile.fingerprint, *blocks).share_seen(outcome)
    if share:
        raise Refusal(overlap_problem(str(model.path), share))
