"""Whether the risks predicted for a horizon come true at the rate predicted."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from kerassurv._core.causes import Cause
from kerassurv._core.curves import Curves
from kerassurv._core.messages import check_count, warn
from kerassurv._core.regression import Slope, newton
from kerassurv._core.types import Column, Outcomes, Times
from kerassurv._core.weights import compute_weighted_quantiles
from kerassurv.metrics.caveats import require_own_baseline, warn_if_apparent
from kerassurv.metrics.cohort import Cohort, Estimate, count_rows, count_subjects
from kerassurv.metrics.comparison import Models, match_all, naming
from kerassurv.metrics.cox import WORST_CONDITION, fit_cox
from kerassurv.metrics.horizons import Measure, values_at
from kerassurv.metrics.ranking import TIE
from kerassurv.metrics.times import shaped_as

_SUBJECTS_PER_GROUP = 50
_FEWEST_GROUPS = 3
_MOST_GROUPS = 10
_Z_95 = 1.96
# Risks that differ by less than this on the cloglog scale differ only by round-off.
NO_SPREAD = 1e-9


def observed_to_expected(
    y: Outcomes, curves: Models, times: Times, cause: Cause = None, sample_weight: Column | None = None
) -> float | np.ndarray | pd.Series | pd.DataFrame:
    """The Kaplan-Meier or Aalen-Johansen risk over the mean predicted risk. Above 1, the risks are too low.

    Curves that took their baseline from these outcomes are refused, except at their published times.

    Args:
        y: The outcomes, from `ks.outcomes`.
        curves: One curve for each row of `y`, or a dict of such curves by name.
        times: One horizon, or a list of them.
        cause: The cause to score, by number or label. If it is left out, any event counts.
        sample_weight: One weight per row. Frequency and sampling weights give the same result.

    Returns:
        A number for one horizon, or an array `(times,)`. For a dict, a Series or DataFrame with a row per model.

    Example:
        >>> y = ks.outcomes([1, 3, 6, 8], [1, 1, 0, 0])
        >>> curves = ks.Curves.from_incidence([5], [0.4, 0.3, 0.2, 0.1])
        >>> round(ks.metrics.observed_to_expected(y, curves, 5), 3)  # 50% had the event, and 25% were expected to
        2.0
    """
    return _of_each_model(ratio_at, Cohort(y, sample_weight, curves=curves), curves, times, cause)


def calibration_slope(
    y: Outcomes, curves: Models, times: Times, cause: Cause = None, sample_weight: Column | None = None
) -> float | np.ndarray | pd.Series | pd.DataFrame:
    """The slope of the outcome on the predicted risk, both on the cloglog scale. Below 1, the risks are too extreme.

    The outcome is whether the event happened by the horizon, weighted for censoring, so the slope is 1 for any model
    whose risks at that horizon are right. Papers more often give `cox_calibration_slope`, which is another estimand.
    Risks of exactly 0 or 1 are infinite on that scale, so the fit excludes them.

    Curves that took their baseline from these outcomes are refused, except at their published times.

    Args:
        y: The outcomes, from `ks.outcomes`.
        curves: One curve for each row of `y`, or a dict of such curves by name.
        times: One horizon, or a list of them.
        cause: The cause to score, by number or label. If it is left out, any event counts.
        sample_weight: One weight per row. Frequency and sampling weights give the same result.

    Returns:
        A number for one horizon, or an array `(times,)`. For a dict, a Series or DataFrame with a row per model.
        It is NaN where the risks are constant, or separate the cases from the rest perfectly.

    Example:
        >>> _, y, truth = ks.datasets.nonlinear(5_000)
        >>> too_extreme = ks.Curves.from_survival([10], np.exp(-truth.cumulative_hazard(10) ** 2))
        >>> [round(ks.metrics.calibration_slope(y, curves, 10), 1) for curves in (truth, too_extreme)]
        [1.0, 0.5]
    """
    return _of_each_model(slope_at, Cohort(y, sample_weight, curves=curves), curves, times, cause)


def cox_calibration_slope(
    y: Outcomes,
    curves: Models,
    times: Times,
    cause: Cause = None,
    sample_weight: Column | None = None,
    *,
    weight_type: str | None = None,
) -> float | np.ndarray | pd.Series | pd.DataFrame:
    """The coefficient of `log(-log(1 - risk))` in a Cox model of the follow-up to the horizon.

    For a Cox equation, that term is the linear predictor plus a constant, so this is the slope that validation papers
    give. It averages over the whole follow-up, and is 1 for a right model only if the hazards are proportional;
    `calibration_slope` needs no such assumption. For one of several causes, the model is Fine and Gray's.
    Risks of exactly 0 or 1 make the term infinite, so the fit excludes them.

    Curves that took their baseline from these outcomes are refused, except at their published times.

    Args:
        y: The outcomes, from `ks.outcomes`.
        curves: One curve for each row of `y`, or a dict of such curves by name.
        times: One horizon, or a list of them.
        cause: The cause to score, by number or label. If it is left out, any event counts.
        sample_weight: One weight per row, of the type `weight_type`.
        weight_type: `"frequency"` or `"sampling"`, as in `ks.evaluate`. It decides only how tied
            events are counted, so unequal integers of no stated type are taken as frequencies.

    Returns:
        A number for one horizon, or an array `(times,)`. For a dict, a Series or DataFrame with a row per model.
        It is NaN where the risks are constant, or put the events in perfect order.

    Example:
        >>> X, y = ks.datasets.load("gbsg")
        >>> equation = ks.priors.load(ks.datasets.prior_file(), cohort_unit="days")
        >>> round(ks.metrics.cox_calibration_slope(y, ks.priors.as_curves(equation, X), 1825), 2)
        1.06
    """
    return _of_each_model(cox_slope_at, Cohort(y, sample_weight, weight_type, curves=curves), curves, times, cause)


def calibration_curve(
    y: Outcomes,
    curves: Curves,
    time: float,
    cause: Cause = None,
    sample_weight: Column | None = None,
    groups: int | None = None,
    *,
    weight_type: str | None = None,
) -> pd.DataFrame:
    """The mean predicted and the observed risk by `time`, in groups of rising risk.

    Curves that took their baseline from these outcomes are refused, except at their published times.

    Args:
        y: The outcomes, from `ks.outcomes`.
        curves: One curve for each row of `y`.
        time: The horizon.
        cause: The cause to score, by number or label. If it is left out, any event counts.
        sample_weight: One weight per row, of the type `weight_type`.
        groups: How many groups to make. By default there is one for every 50 subjects, from 3 to 10.
        weight_type: `"frequency"` or `"sampling"`, as in `ks.evaluate`.

    Returns:
        One row per group, with columns `rows`, `predicted`, `observed`, and the `lower` and `upper` ends of a 95%
        interval for `observed`. Those three are NaN for a group that was all censored before `time`.

    Example:
        >>> y = ks.outcomes([1, 3, 6, 8], [1, 1, 0, 0])
        >>> curves = ks.Curves.from_incidence([5], [0.8, 0.6, 0.4, 0.2])
        >>> ks.metrics.calibration_curve(y, curves, 5, groups=2).round(2)
           rows  predicted  observed  lower  upper
        0     2        0.3       0.0   0.00   0.66
        1     2        0.7       1.0   0.34   1.00
    """
    cohort = Cohort(y, sample_weight, weight_type, curves=curves)
    cause = cohort.cause_number(cause, curves)
    curves = cohort.match(curves, cause)
    points = calibration_points(cohort, curves, time, cause, groups)
    warn_if_apparent(cohort.outcome, curves)
    return points


def calibration_points(
    cohort: Cohort, curves: Curves, time: float, cause: int | None, groups: int | None
) -> pd.DataFrame:
    """`calibration_curve`, for curves that have been matched to the cohort."""
    require_own_baseline(curves, [time], cause)
    (time,) = cohort.as_observed(time)
    risk = cohort.risk(curves, time, cause)
    # This refuses a time that nobody reached. A single group may fall short of it.
    cohort.steps_at(time)
    if groups is None:
        groups = min(max(count_subjects(cohort.outcome) // _SUBJECTS_PER_GROUP, _FEWEST_GROUPS), _MOST_GROUPS)
    group = group_by_risk(risk, cohort.weight, groups)

    points = []
    for number in range(group.max() + 1):
        members = group == number
        part = Cohort(cohort.outcome[members])
        predicted = part.mean(risk[members]).value
        points.append((count_rows(part.outcome), predicted, *observed_with_interval(part, time, cause)))
    return pd.DataFrame(points, columns=["rows", "predicted", "observed", "lower", "upper"])


def group_by_risk(risk: np.ndarray, weight: np.ndarray, groups: int) -> np.ndarray:
    """Group numbers from 0, of about equal weight. Equal risks stay together, so there may be fewer groups."""
    check_count("groups", groups)
    levels = np.arange(1, groups + 1) / groups
    cuts = compute_weighted_quantiles(risk, levels, weight)
    return np.searchsorted(np.unique(cuts), risk)


def ratio_at(cohort: Cohort, risk: np.ndarray, time: float, cause: int | None) -> Estimate:
    return cohort.observed_risk(time, cause) / cohort.mean(risk)


def slope_at(cohort: Cohort, risk: np.ndarray, time: float, cause: int | None) -> Estimate:
    """The b that solves sum(w x (case - p)) = 0, where cloglog(p) = a + b cloglog(risk) and w is 1 / G."""
    case, inverse, step = cohort.status_at(time, cause)
    interior = find_interior_risks(cohort, risk, time, cause)
    inverse = inverse * interior
    weight = cohort.weight * inverse
    if not weight[case].any() or not weight[~case].any():
        return Estimate.unknown(len(cohort))
    predictor = cloglog(risk)
    design = np.stack([np.ones(len(risk)), interior * (predictor - predictor[interior].mean())], 1)

    def hazard_at(coefficients: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(design @ coefficients, 30))

    def equations_at(coefficients: np.ndarray) -> Slope:
        hazard = hazard_at(coefficients)
        residual = case + np.expm1(-hazard)
        curvature = hazard * np.exp(-hazard)
        return Slope(design.T @ (weight * residual), (design.T * (weight * curvature)) @ design)

    # A step is measured at two typical rows, so that one extreme risk cannot hold it back.
    spread = 2 * predictor[interior].std()
    typical = np.array([[1, -spread], [1, spread]])
    start = np.array([cloglog(np.average(case, weights=weight)), 0.0])
    solution = newton(equations_at, typical.__matmul__, start, steps=100, tolerance=1e-11)
    if not solution.converged or not np.linalg.cond(solution.covariance) < WORST_CONDITION:
        return Estimate.unknown(len(cohort))

    residual = case + np.expm1(-hazard_at(solution.coefficients))
    leverage = design @ solution.covariance[1]
    return cohort.weighted(solution.coefficients[1], inverse * residual * leverage, step)


def cox_slope_at(cohort: Cohort, risk: np.ndarray, time: float, cause: int | None) -> Estimate:
    interior = find_interior_risks(cohort, risk, time, cause)
    predictor = cloglog(risk)
    spread = predictor[interior].std() if interior.any() else 0.0
    if spread <= NO_SPREAD:
        return Estimate.unknown(len(cohort))
    fit = fit_cox(cohort, (predictor[None] - predictor[interior].mean()) / spread, time, cause, interior)
    if fit is None:
        return Estimate.unknown(len(cohort))
    return Estimate(float(fit.parameters[1] / spread), fit.influence[1] / spread)


def find_interior_risks(cohort: Cohort, risk: np.ndarray, time: float, cause: int | None) -> np.ndarray:
    """Return a mask of the risks strictly between 0 and 1, whose cloglog is finite.

    A regression that selects rows by its predictor stays unbiased, while any finite substitute for an infinite
    predictor would dominate it. Warns if an excluded row's outcome contradicts its risk, since the fit cannot show it.
    """
    case, inverse, _ = cohort.status_at(time, cause)
    is_zero, is_one = risk <= TIE, risk >= 1 - TIE
    interior = ~(is_zero | is_one)
    if interior.any() and ((is_zero & case) | (is_one & ~case & (inverse > 0))).any():
        warn(
            f"Some predicted risks at time {time:g} are exactly 0 or 1, and the outcome was the opposite. "
            "log(-log(1 - risk)) is infinite there, so the calibration slopes and the smooth calibration curve are "
            "fitted to the risks between 0 and 1. If the risks were rounded, pass them unrounded."
        )
    return interior


def cloglog(risk: np.ndarray) -> np.ndarray:
    return np.log(-np.log1p(-np.clip(risk, TIE, 1 - TIE)))


def _of_each_model(
    measure: Measure, cohort: Cohort, curves: Models, times: Times, cause: Cause
) -> float | np.ndarray | pd.Series | pd.DataFrame:
    cause = cohort.cause_number(cause, curves)
    models = match_all(cohort, curves, cause)
    horizons = cohort.horizons(times)
    values = {}
    for name, each in models.items():
        with naming(name, models):
            require_own_baseline(each, horizons, cause)
            values[name] = values_at(measure, cohort, each, horizons, cause)
    warn_if_apparent(cohort.outcome, models)
    if not isinstance(curves, Mapping):
        return shaped_as(values.popitem()[1], times)
    table = pd.DataFrame(values, pd.Index(horizons, name="time")).T.rename_axis("model")
    return table if np.ndim(times) else table.iloc[:, 0]


def observed_with_interval(group: Cohort, time: float, cause: int | None) -> tuple[float, float, float]:
    observed = group.risk_if_known(time, cause)
    if np.isnan(observed.value):
        return np.nan, np.nan, np.nan
    return observed.value, *_wilson(observed.value, _effective_size(group, observed))


def _effective_size(group: Cohort, observed: Estimate) -> float:
    """The number of independent, uncensored subjects that would give a share this standard error."""
    error = group.standard_error(observed)
    if error > 1e-9 and 0 < observed.value < 1:
        return observed.value * (1 - observed.value) / error**2
    # With no variance to go by, a subject's rows are taken to be perfectly correlated.
    return group.effective_size


def _wilson(share: float, size: float) -> tuple[float, float]:
    """Wilson's (1927) 95% interval for a share of `size` independent subjects."""
    pull = _Z_95**2 / size
    centre = share + pull / 2
    margin = np.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4)
    return max(centre - margin, 0.0) / (1 + pull), (centre + margin) / (1 + pull)
