"""`evaluate`: every metric in one table, with confidence intervals and paired differences."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from kerassurv._core.causes import Cause, CauseNumber
from kerassurv._core.curves import Curves
from kerassurv._core.types import Column, Outcomes, Times
from kerassurv.metrics.caveats import borrowed_baseline, warn, warn_if_apparent, where_calibrated, whose_curves
from kerassurv.metrics.cohort import Cohort, normal_quantile
from kerassurv.metrics.comparison import match_all
from kerassurv.metrics.score_table import Plan, score_table
from kerassurv.metrics.subgroups import read_groups, subgroup_table


def evaluate(
    y: Outcomes,
    curves: Curves | Mapping[str, Curves],
    times: Times | None = None,
    cause: Cause = None,
    sample_weight: Column | None = None,
    level: float = 0.95,
    by: Column | None = None,
    *,
    weight_type: str | None = None,
) -> pd.DataFrame:
    """Every metric in one table, with standard errors, intervals and paired differences.

    Intervals come from each metric's influence function, the estimated censoring distribution included, and they
    count subjects. They treat the curves as fixed, so score rows that the model was not fitted on. With delayed
    entry, every time counts from each row's entry. Of start/stop rows, only the concordance is reported.

    Curves that took their baseline from these outcomes get NaN for calibration, except at their published times.
    Curves that answer only at published times get NaN for the integrals.

    Args:
        y: The outcomes, from `ks.outcomes`.
        curves: One curve for each row of `y`; or a dict of such curves by name, which adds a model "a - b" for
            each paired difference.
        times: The horizons. By default they are the quartiles of the event times, or the published times of curves
            that answer at no other. Concordance and the integrals run from 0 to the last horizon; by default, as far
            as in the functions of `ks.metrics`.
        cause: One cause, by number or label. By default each that some model predicts is scored in turn.
        sample_weight: One weight per row, of the type `weight_type`.
        level: The intervals' coverage.
        by: Each row's subgroup, `(rows,)`. Every group is then scored on its own, at the same times. A figure is NaN
            where fewer than 10 of the group's subjects had the event by its time, or too few are known not to have.
        weight_type: `"frequency"` (counts of identical rows) or `"sampling"` (inverse probabilities of inclusion).
            If None, fractional weights are sampling weights, and unequal integers are an error.

    Returns:
        A DataFrame with columns `model`, `cause`, `metric`, `time`, `estimate`, `se`, `lower` and `upper`. Its
        `attrs["apparent"]` maps each model that was fitted on some of these rows to their share. With `by`, there
        are also `group`, its number of `subjects` and of those with `events`, and a `note` on why a figure is left out.

    Example:
        >>> _, y, truth = ks.datasets.frailty(500)
        >>> table = ks.evaluate(y, truth, times=[1]).set_index("metric")
        >>> table.loc[["auc", "observed_to_expected"], ["estimate", "lower", "upper"]].round(2)
                              estimate  lower  upper
        metric
        auc                       0.76   0.72   0.80
        observed_to_expected      1.07   0.99   1.16
        >>> table = ks.evaluate(y, truth, times=[1], by=np.where(np.arange(500) < 12, "rare", "usual"))
        >>> table.query("metric == 'auc'")[["group", "subjects", "estimate", "note"]].round(2)
            group  subjects  estimate                                             note
        4    rare        12       NaN  Fewer than 10 subjects had the event by time 1.
        14  usual       488      0.77
    """
    z = normal_quantile(level)
    cohort = Cohort.for_ranking(y, sample_weight, curves, weight_type)
    cohort.outcome.require_weight_type()
    cohort.outcome.require_events()
    cohort.outcome.require_exact_times("This table of metrics")
    cause = cohort.cause_number(cause, curves)
    models = match_all(cohort, curves, cause)
    plan = Plan.of(cohort, models.values(), times)
    causes = causes_to_score(cohort, models.values(), cause)

    if by is None:
        table = pd.concat([score_table(cohort, models, each, plan, z) for each in causes], ignore_index=True)
    else:
        table = subgroup_table(cohort, read_groups(by, cohort), models, causes, plan, z)
        # So that a plot of this table can take a cause's label.
        table.attrs["causes"] = list(cohort.cause_labels(models))
    table.attrs["apparent"] = warn_if_apparent(cohort.outcome, models)
    if cohort.outcome.delayed:
        warn(only_concordance(cohort))
    else:
        _warn_of_borrowed_baselines(models, causes, plan.horizons)
    return table


def only_concordance(cohort: Cohort) -> str:
    """Why, for a cohort whose clock could not be restarted."""
    if cohort.outcome.is_start_stop:
        return "Start/stop rows are no forecasts, so only the concordance is given. For the rest, score landmarks."
    return "With delayed entry, risks that are published for fixed times allow only the concordance."


def causes_to_score(cohort: Cohort, models: Collection[Curves], cause: int | None) -> list[int | None]:
    count = min(curves.causes for curves in models)
    predicted = [each for each in range(1, count + 1) if not all(each in one.origin.unpredicted for one in models)]
    if cause is not None and cause not in predicted:
        raise ValueError(f"The prior says nothing of cause {cohort.outcome.labels[cause - 1]!r}. Score another cause.")
    if cause is not None or count == 1 or cohort.outcome.delayed:
        return [cause]
    for curves in models:
        cohort.check_causes(curves)
    return [CauseNumber(each) for each in predicted]


def _warn_of_borrowed_baselines(models: Mapping[str, Curves], causes: list[int | None], horizons: np.ndarray) -> None:
    reasons = []
    for name, curves in models.items():
        whose = whose_curves(name, models)
        for cause in causes:
            if not all(curves.origin.is_own(time, cause) for time in horizons):
                reasons.append(f"{borrowed_baseline(curves, cause, whose)} {where_calibrated(curves, cause)}")
    if reasons:
        warn(
            f"Some figures for observed_to_expected and the calibration slopes are left out. {' '.join(reasons)} "
            "The Brier scores, IPA and log-likelihood are given, but they gain from that baseline."
        )
