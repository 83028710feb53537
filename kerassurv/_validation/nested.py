"""`validate`: the checks, once; a whole fit for each fold; and the scores of the pooled predictions."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kerassurv._borrowing.procedure import choose_edges
from kerassurv._borrowing.teacher import Teacher
from kerassurv._core.alignment import row_labels
from kerassurv._core.causes import Cause, cause_number
from kerassurv._core.curves import Curves
from kerassurv._core.messages import listing, warn
from kerassurv._core.outcome import Outcome
from kerassurv._core.problems import prefixed, refuse
from kerassurv._core.types import Column, Features, Outcomes, PriorLike, Times
from kerassurv._estimator import fitting
from kerassurv._estimator.files import load_net
from kerassurv._estimator.survival_net import SurvivalNet
from kerassurv._intake.cohort import read_together
from kerassurv._intake.frames import find_columns
from kerassurv._learners.packed.progress import bar_over
from kerassurv._validation import pooling
from kerassurv._validation.one_fold import FoldResult, run_fold
from kerassurv._validation.splits import Split, at_random, by_group
from kerassurv._validation.study import OutOfFold, Protocol, Validation
from kerassurv.metrics import evaluate
from kerassurv.metrics.cohort import Cohort, count_subjects, normal_quantile
from kerassurv.metrics.times import read_times

# A prior with more edges than this is smooth enough to be read at the fold's.
_MOST_EDGES_OF_A_PRIOR = 100


def validate(
    model: SurvivalNet,
    X: Features,
    y: Outcomes,
    prior: PriorLike | None = None,
    times: Times | None = None,
    folds: int = 5,
    by: str | Column | None = None,
    *,
    sample_weight: Column | None = None,
    cause: Cause = None,
    level: float = 0.95,
) -> Validation:
    """How well the model would predict new subjects, by nested cross-validation of the whole fit.

    Each fold is predicted by a fit that never saw its subjects, and that chose its own encoding, time grid,
    recalibration and eta. The checks of `ks.check` run once, on the whole cohort. With a prior, four things are
    compared: "borrowing", "local alone", "prior recalibrated" and "prior as given".

    Args:
        model: A `SurvivalNet`. Only its arguments are used, and it is left as it is. Its `random_state` draws the
            folds, and its `verbose` governs the progress bar.
        X: The features, `(rows, columns)`; or a backbone's arrays, as in `SurvivalNet.fit`.
        y: The outcomes, from `ks.outcomes`. A subject's rows, and duplicate rows, stay in one fold.
        prior: As in `SurvivalNet.fit`.
        times: The horizons, as in `ks.evaluate`.
        folds: How many folds to draw. It is ignored with `by`.
        by: Each row's centre or period, `(rows,)`, or the name of a column of `X`. Each is held out in turn.
        sample_weight: One weight per row, of the model's `weight_type`. A frequency is divided among the folds if
            other rows have the same features and there are no subject IDs, as in an aggregated table.
        cause: One cause to score, by number or label. By default each is scored in turn.
        level: The intervals' coverage.

    Returns:
        A `Validation`. Its `curves` are out-of-fold, in the order of `X`, and work in every metric and plot. Its
        `scores` are as from `ks.evaluate`. With `by`, its `variation` says how much they differ between groups.

    Example:
        >>> X, y = ks.datasets.load("gbsg")
        >>> equation = ks.priors.load(ks.datasets.prior_file(), cohort_unit="days")
        >>> study = ks.validate(ks.SurvivalNet(hidden=()), X, y, prior=equation, times=[1825], folds=3)
        >>> list(study.compared)
        ['borrowing', 'local alone', 'prior recalibrated', 'prior as given']
        >>> study.curves.risk([365, 1825]).shape
        (686, 2)
    """
    settings = _settings_of(model)
    plan, _ = fitting.check_parameters(settings)
    data = fitting.Data(X, y, fitting.open_paths(prior, load_net), sample_weight)
    checked = fitting.read_data(settings, data)
    cohort, teacher, backbone = checked.cohort, checked.teacher, checked.backbone
    refuse(cohort.profile.forecast_problems())
    cohort.outcome.require_exact_times("Scoring by `validate`")
    if teacher is not None:
        teacher.assess(choose_edges(plan.intervals, cohort.outcome, teacher))

    tabular = X if backbone is None else backbone.rows.table
    table, given = read_together(tabular, y, sample_weight)
    outcome = replace(cohort.outcome, weight=given.weight * (cohort.outcome.weight > 0))
    horizons = _check_scoring(outcome, times, cause, level)
    groups = None if by is None else _read_by(by, table, y)
    if groups is None:
        blocks = [*cohort.blocks] if checked.beside is None else [checked.beside.numbers, *cohort.blocks]
        splits = at_random(outcome, blocks, folds, plan.generator())
    else:
        splits = by_group(groups, outcome)

    marks = _marks(horizons, teacher)
    results = _run_folds(settings, table, checked, splits, marks)
    _warn_of_short_folds(splits, results, horizons)
    index = row_labels(tabular)
    by_name = None if groups is None else str(groups.name)
    scored = _pool_folds(splits, results, outcome, marks, index, by_name or "fold")
    compared, fold = _reduce_to_rows(scored, index)

    priors = [] if teacher is None else [source.name for source in teacher.sources]
    return Validation(
        compared=compared,
        scores=evaluate(scored.outcome, scored.compared, times, cause, level=level),
        fold=fold,
        fits=_describe_fits(splits, results, outcome),
        outcome=outcome,
        incomplete=replace(outcome, weight=given.weight - outcome.weight),
        out_of_fold=scored,
        protocol=Protocol(settings, checked.columns, priors, by_name, times, cause, level),
    )


def _settings_of(model: object) -> dict[str, Any]:
    if not isinstance(model, SurvivalNet):
        raise ValueError(
            f"`model` must be a SurvivalNet, such as ks.SurvivalNet(). Received: {type(model).__name__}. A prior needs "
            "no cross-validation: score it with ks.evaluate. For a pipeline, use scikit-learn's cross_val_score."
        )
    return model.get_params(deep=False)


def _check_scoring(outcome: Outcome, times: Times | None, cause: Cause, level: float) -> np.ndarray:
    """The horizons. What the scores would refuse is refused before anything is trained."""
    normal_quantile(level)
    # Only its refusal is wanted here; scoring gives any warning.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        cause_number(cause, outcome.labels)
    if times is None:
        return np.zeros(0)
    horizons = read_times(times)
    if not outcome.is_start_stop:
        Cohort(outcome).steps_at(horizons)
    return horizons


def _read_by(by: str | Column, table: pd.DataFrame, y: Outcomes) -> pd.Series:
    if isinstance(by, str):
        return table[find_columns(table, [by], "`by`")[0]]
    named = getattr(by, "name", None) is not None
    column = Cohort(y).match_column(by, "by")
    return column if named else column.rename("group")


def _marks(horizons: np.ndarray, teacher: Teacher | None) -> np.ndarray:
    """The times at which no change of grid may alter a risk: the horizons, and those that a prior states."""
    marks = [horizons]
    for source in () if teacher is None else teacher.sources:
        curves = source.whole
        stated = curves.edges if curves.origin.lent is None else np.array(curves.origin.own_times)
        if len(stated) <= _MOST_EDGES_OF_A_PRIOR:
            marks.append(stated)
    return np.unique(np.concatenate(marks))


def _run_folds(
    settings: dict[str, Any], table: pd.DataFrame, whole: fitting.Checked, splits: list[Split], marks: np.ndarray
) -> list[FoldResult]:
    quiet = settings | {"verbose": 0}
    results = []
    bar = bar_over(len(splits), "Validating", "fold", settings["verbose"])
    with bar, warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        for split in splits:
            with prefixed(f"In the fit without fold {split.name}: "):
                results.append(run_fold(quiet, table, whole, split, marks))
            bar.update()
    # Most warnings come from every fold alike.
    for each in {str(each.message): each for each in caught}.values():
        warn(each.message, each.category)
    return results


def _warn_of_short_folds(splits: list[Split], results: list[FoldResult], horizons: np.ndarray) -> None:
    last = horizons.max(initial=0)
    short = [split.name for split, result in zip(splits, results, strict=True) if result.horizon < last]
    if short:
        warn(
            f"Without fold {listing(short)}, the model ends before time {last:g}, so that fold's risks continue "
            "the last hazard. Ask at an earlier time."
        )


def _pool_folds(
    splits: list[Split],
    results: list[FoldResult],
    outcome: Outcome,
    marks: np.ndarray,
    index: pd.Index | None,
    fold_label: str,
) -> OutOfFold:
    rows = np.concatenate([split.held_out for split in splits])
    order = np.argsort(rows, kind="stable")
    positions = np.split(np.argsort(order), np.cumsum([len(split.held_out) for split in splits])[:-1])
    weight = np.concatenate([split.held_out_weight for split in splits])
    scored = replace(outcome[rows[order]], weight=weight[order])
    index = index if len(scored) == len(outcome) else None

    names = np.empty(len(rows), object)
    for split, own in zip(splits, positions, strict=True):
        names[own] = split.name
    parts = {name: [result.curves[name] for result in results] for name in results[0].curves}
    edges = pooling.common_edges(next(iter(parts.values())), outcome, marks)
    compared = {name: pooling.pool(own, positions, edges, scored, index) for name, own in parts.items()}
    return OutOfFold(rows[order], pd.Series(names, index, name=fold_label).infer_objects(), scored, compared)


def _reduce_to_rows(scored: OutOfFold, index: pd.Index | None) -> tuple[dict[str, Curves], pd.Series]:
    """Return each model's curves, and the fold that held out the most weight, for each row of `X`."""
    rows, weight = scored.rows, scored.outcome.weight
    if len(rows) == rows[-1] + 1:
        return scored.compared, scored.fold
    compared = {name: pooling.average_by_row(curves, rows, weight, index) for name, curves in scored.compared.items()}
    fold = scored.fold.iloc[pd.Series(weight).groupby(rows).idxmax()].reset_index(drop=True)
    return compared, fold if index is None else fold.set_axis(index)


def _describe_fits(splits: list[Split], results: list[FoldResult], outcome: Outcome) -> pd.DataFrame:
    rows = []
    for split, result in zip(splits, results, strict=True):
        held_out = replace(outcome[split.held_out], weight=split.held_out_weight)
        rows.append((split.name, *_subjects_and_events(split.training), *_subjects_and_events(held_out), result.eta))
    return pd.DataFrame(rows, columns=["fold", "training_subjects", "training_events", "subjects", "events", "eta"])


def _subjects_and_events(outcome: Outcome) -> tuple[int, int]:
    return count_subjects(outcome), count_subjects(outcome[outcome.event > 0])
