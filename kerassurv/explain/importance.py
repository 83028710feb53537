"""Permutation importance (Breiman 2001): how much worse the predictions get without what one column tells."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kerassurv._core.causes import Cause
from kerassurv._core.curves import Curves
from kerassurv._core.messages import check_count
from kerassurv._core.outcome import Outcome
from kerassurv._core.types import Column, Features, Outcomes, Times
from kerassurv._core.weights import count_repetitions
from kerassurv._intake.cohort import read_together
from kerassurv._intake.frames import find_columns
from kerassurv.explain.inspection import require_a_table
from kerassurv.explain.made_up_rows import Model, predictor, stacked_with, unchecked_predictor
from kerassurv.metrics.caveats import warn_if_apparent
from kerassurv.metrics.cohort import Cohort, Estimate
from kerassurv.metrics.horizons import published_horizons
from kerassurv.metrics.scores import score
from kerassurv.metrics.times import read_times


def permutation_importance(
    model: Model,
    X: Features,
    y: Outcomes,
    columns: Sequence[str] | None = None,
    times: Times | None = None,
    cause: Cause = None,
    sample_weight: Column | None = None,
    repeats: int = 5,
    max_rows: int = 2_000,
    random_state: int | np.random.Generator | None = 0,
    *,
    weight_type: str | None = None,
) -> pd.DataFrame:
    """How much the integrated Brier score rises when each column is shuffled among the subjects.

    Use rows that the model was not fitted on. Columns that carry the same information hide each other's importance.
    The model's checks of values apply to the real rows, and not to the shuffled ones.

    Args:
        model: A fitted `SurvivalNet`, or anything whose `predict`, or which itself, turns rows into `Curves`.
        X: The features, `(rows, columns)`.
        y: Their outcomes, from `ks.outcomes`.
        columns: The columns to shuffle, one at a time. By default it is all of them.
        times: The times to average the Brier score over. By default they run from 0 to the 95th percentile of
            follow-up; or they are the published times, for curves that answer at no other.
        cause: The cause to score, by number or label. If it is left out, any event counts.
        sample_weight: One weight per row, of the type `weight_type`.
        repeats: How many shuffles to average over.
        max_rows: The most rows to use. Whole subjects are drawn at random until there are this many.
        random_state: A seed for the draw and the shuffles.
        weight_type: `"frequency"` or `"sampling"`, as in `ks.evaluate`.

    Returns:
        A DataFrame with columns `column`, `importance` and `se`, the largest importance first. The standard error
        counts the subjects that were drawn.

    Example:
        >>> X, y, _ = ks.datasets.frailty(500)
        >>> def model(rows):
        ...     return ks.Curves.from_survival([5], 1 / (1 + 11 * np.exp(rows["x0"])))
        >>> ks.explain.permutation_importance(model, X, y)[["column", "importance"]].round(2)
          column  importance
        0     x0        0.03
        1     x1        0.00
        2     x2        0.00
    """
    require_a_table(model, "permutation_importance")
    check_count("repeats", repeats)
    check_count("max_rows", max_rows)
    table, outcome = read_together(X, y, sample_weight, weight_type)
    outcome.require_weight_type()
    if outcome.weight_type == "frequency":
        # Each of a row's subjects takes another donor's value.
        expanded = outcome.expanded_rows
        weight = outcome.weight[expanded] / count_repetitions(outcome.weight)[expanded]
        table, outcome = table.iloc[expanded], replace(outcome[expanded], weight=weight)
    names = table.columns if columns is None else find_columns(table, columns, "permutation_importance")
    rng = np.random.default_rng(random_state)
    rows = _draw_subjects(outcome, max_rows, rng)
    table = table.iloc[rows]

    curves = predictor(model, X)(table)
    cohort = Cohort(outcome[rows], curves=curves)
    cause = cohort.cause_number(cause, curves)
    curves = cohort.match(curves, cause)
    times = _default_times(cohort, curves) if times is None else np.unique(read_times(times))
    intact = score(cohort, curves, times, cause, np.square).mean
    warn_if_apparent(cohort.outcome, curves)

    predict = unchecked_predictor(model, X)
    donors = np.concatenate([_draw_donors(cohort.outcome, rng) for _ in range(repeats)])
    found = []
    for name in names:
        shuffled = predict(stacked_with(table, name, table[name].array.take(donors)))
        rise = _mean_rise(cohort, shuffled, times, cause, intact)
        found.append((name, rise.value, cohort.standard_error(rise)))
    result = pd.DataFrame(found, columns=["column", "importance", "se"])
    return result.sort_values("importance", ascending=False, ignore_index=True)


def _draw_subjects(outcome: Outcome, max_rows: int, rng: np.random.Generator) -> np.ndarray:
    """The rows, in order, of as many subjects as fit in `max_rows`; and of one, if none fits."""
    used = np.flatnonzero(outcome.weight)
    subject = pd.factorize(outcome.subject_numbers[used])[0]
    sizes = np.bincount(subject)
    order = rng.permutation(len(sizes))
    fitting = np.count_nonzero(np.cumsum(sizes[order]) <= max_rows)
    return used[np.isin(subject, order[: max(fitting, 1)])]


def _draw_donors(outcome: Outcome, rng: np.random.Generator) -> np.ndarray:
    """For each row, the row whose value it takes.

    A subject takes the values of one other subject, row by row, and starts again if that one has fewer. So what is
    constant within subjects stays so.
    """
    subject = pd.factorize(outcome.subject_numbers)[0]
    sizes = np.bincount(subject)
    by_subject = np.argsort(subject, kind="stable")
    starts = np.cumsum(sizes) - sizes
    place_in_subject = np.argsort(by_subject) - starts[subject]
    donor = rng.permutation(len(sizes))[subject]
    return by_subject[starts[donor] + place_in_subject % sizes[donor]]


def _default_times(cohort: Cohort, curves: Curves) -> np.ndarray:
    if curves.origin.only_own_times:
        return published_horizons(cohort, [curves])
    return cohort.default_times(curves)[::3]


def _mean_rise(cohort: Cohort, shuffled: Curves, times: np.ndarray, cause: int | None, intact: Estimate) -> Estimate:
    """The mean rise over the intact score, for curves that hold one shuffle of the cohort after another."""
    rises = []
    for start in range(0, len(shuffled), len(cohort)):
        curves = cohort.match(shuffled[start : start + len(cohort)], cause)
        rises.append(score(cohort, curves, times, cause, np.square).mean - intact)
    value = np.mean([rise.value for rise in rises])
    influence = np.mean([rise.influence for rise in rises], 0)
    return Estimate(float(value), influence)
