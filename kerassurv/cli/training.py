"""`kerassurv fit` and `tune`. TensorFlow loads only once the user's table has been read and checked."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import kerassurv as ks
from kerassurv._borrowing.scoring import needs_a_log_loss
from kerassurv._core.messages import listing
from kerassurv._core.problems import refuse
from kerassurv._core.types import FittedNet, PriorLike
from kerassurv.cli.cohort_file import check_outputs
from kerassurv.cli.counts import describe_events, describe_rows
from kerassurv.cli.saved_model import SavedModel, is_model
from kerassurv.cli.study import Study, prior_units, read_study, trusted_among
from kerassurv.cli.wording import print_causes, print_table, say
from kerassurv.priors.adapters import OnTable

_MODEL_FLAGS = (
    "family",
    "hidden",
    "penalty",
    "proportional",
    "intervals",
    "folds",
    "repeats",
    "epochs",
    "random_state",
    "eta",
    "weight_type",
    "missing_strategy",
    "min_frequency",
)
_COLUMNS_NAMED = 60


def fit(options: Namespace) -> None:
    study = _checked_study(options)
    data = arguments_of_fit(study, options)
    say("Training ...")
    net = ks.SurvivalNet(**given_settings(options), trusted=study.trusted).fit(**data)
    _finish(net, study, options.out)


def tune(options: Namespace) -> None:
    study = _checked_study(options)
    data = arguments_of_fit(study, options)
    settings = given_settings(options)
    start = ks.SurvivalNet(**settings, trusted=study.trusted)
    # What the user has set is not searched over.
    fixed = {name: [value] for name, value in settings.items()}
    trials = {} if options.trials is None else {"trials": options.trials}
    say("Searching ...")
    net, table = ks.tuning.search(**data, net=start, space=fixed, directory=options.directory, **trials)
    # Under a chief, a worker has no result.
    if table is not None:
        print_table(table.dropna(axis=1, how="all"))
        _finish(net, study, options.out)


def _checked_study(options: Namespace) -> Study:
    if options.out.suffix != ".keras":
        raise ValueError(f"--out must end in .keras. Received: {options.out}")
    check_outputs([options.out], [options.table, *(options.prior or ())])
    return sound_study(options)


def sound_study(options: Namespace) -> Study:
    """The study, refused if anything is wrong with it, and otherwise summed up."""
    study = read_study(options)
    refuse(study.problems)
    assert study.cohort is not None

    outcome = study.cohort.outcome
    follow_up = f"{outcome.time[outcome.weight > 0].max():g} {study.roles.unit or 'time units'}"
    say(f"Read {describe_rows(len(study.whole), outcome)}, followed up to {follow_up}.")
    say(f"Events: {describe_events(outcome, study.rows.event_labels)}.")
    return study


def given_settings(options: Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in _MODEL_FLAGS if getattr(options, name) is not None}


def arguments_of_fit(study: Study, options: Namespace) -> dict[str, Any]:
    # A prior sees the whole table, since it may need a column that the model is not to use.
    priors = [OnTable(_prior(path, study, options), study.rows.table) for path in options.prior or ()]
    return {"X": study.X, "y": study.rows.y, "prior": priors or None, "sample_weight": study.rows.weight}


def _prior(path: Path, study: Study, options: Namespace) -> PriorLike:
    if not is_model(path):
        return ks.priors.load(path, study.roles.unit)
    model = SavedModel.open(path)
    net = model.load(model.trusting(trusted_among(model.profile.columns, study.whole, options, [])))
    units = prior_units(model, study.roles.unit)
    return net if units is None else ks.priors.Converted(net, *units)


def _finish(net: FittedNet, study: Study, path: Path) -> None:
    study.roles.save_in(net.metadata_)
    net.save(path)
    _say_how_columns_were_used(study)
    if net.borrowing_ is not None or net.coefficients_ is not None:
        print_causes(net.causes_)
    if net.borrowing_ is not None:
        print_table(net.prior_calibration_)
        print_table(net.borrowing_.drop(columns=["metric", "eta"]))
    if net.coefficients_ is not None:
        print_table(ks.explain.coefficients(net))
    if net.cv_score_ is not None:
        score = "log loss" if study.cohort and needs_a_log_loss(study.cohort.outcome) else "integrated Brier score"
        print(f"Cross-validated {score}: {-net.cv_score_:.4f}")
    say(f"Saved {path}")


def _say_how_columns_were_used(study: Study) -> None:
    cohort = study.cohort
    assert cohort is not None
    numeric = cohort.profile.numeric
    with_gaps = [name for name, gaps in zip(numeric, cohort.scales.gaps, strict=True) if gaps]
    with_gaps += [column.name for column in cohort.nominal if column.gaps]
    uses = {"Used as numbers": numeric, "Used as labels": list(cohort.profile.levels), "With gaps": with_gaps}
    for title, names in uses.items():
        if names:
            say(f"{title}: {listing(names, _COLUMNS_NAMED)}")
