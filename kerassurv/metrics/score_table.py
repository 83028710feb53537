"""The rows of `evaluate`'s table for one cohort and one cause: each model's metrics, and the paired differences."""

from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from kerassurv._core.curves import Curves
from kerassurv._core.types import Times
from kerassurv.metrics.calibration import cox_slope_at, ratio_at, slope_at
from kerassurv.metrics.cohort import INTEGRAL_TIMES, Cohort, Estimate
from kerassurv.metrics.comparable import concordances
from kerassurv.metrics.discrimination import auc_at
from kerassurv.metrics.horizons import Measure, any_without_shape, event_quartiles, published_horizons
from kerassurv.metrics.ranking import rankable
from kerassurv.metrics.scores import Loss, brier_at, integrate_loss, ipa_at, log_loss

_COLUMNS = ["model", "cause", "metric", "time", "estimate", "se", "lower", "upper"]
METRIC_NAMES = {
    "concordance": "Concordance (Antolini)",
    "concordance_ipcw": "Concordance (IPCW)",
    "integrated_brier_score": "Integrated Brier score",
    "integrated_nbll": "Integrated log loss",
    "auc": "AUC",
    "brier_score": "Brier score",
    "ipa": "Index of prediction accuracy",
    "observed_to_expected": "Observed to expected",
    "calibration_slope": "Calibration slope at the horizon",
    "cox_calibration_slope": "Cox calibration slope",
}
CONCORDANCES = {"antolini": "concordance", "ipcw": "concordance_ipcw"}
INTEGRALS: dict[str, Loss] = {"integrated_brier_score": np.square, "integrated_nbll": log_loss}
_AT_HORIZON: dict[str, Measure] = {
    "auc": auc_at,
    "brier_score": brier_at,
    "ipa": ipa_at,
    "observed_to_expected": ratio_at,
    "calibration_slope": slope_at,
    "cox_calibration_slope": cox_slope_at,
}
_CALIBRATION = {"observed_to_expected", "calibration_slope", "cox_calibration_slope"}
# Intervals for bounded metrics are built on a scale where they cannot leave their range.
_SHARES = {"concordance", "concordance_ipcw", "auc", "brier_score", "integrated_brier_score"}
_POSITIVE = {"integrated_nbll", "observed_to_expected"}
# Between cross-validated models, much of a difference is the product of one fold's noise, through the fit, and
# another's, through its outcomes. Each pair of folds gives that product twice, which up to doubles the variance.
_CROSS_VALIDATED_ERROR_FACTOR = np.sqrt(2)

# Why a metric cannot be given at a time; or nothing, if it can.
type Obstacle = Callable[[str, float], str]


class Plan(NamedTuple):
    """The times that all models are scored at: the horizons, those of the integrals, and where concordance stops."""

    horizons: np.ndarray
    span: np.ndarray
    until: float

    @classmethod
    def of(cls, cohort: Cohort, models: Collection[Curves], times: Times | None) -> Plan:
        if times is None and not any_without_shape(models):
            span = cohort.default_times(*models)
            return cls(event_quartiles(cohort, span[-1]), span, min(map(cohort.reach, models)))
        horizons = published_horizons(cohort, models) if times is None else cohort.horizons(times)
        span = np.linspace(0, cohort.as_observed(horizons).max(), INTEGRAL_TIMES)
        # The table shows the last time as it was asked for.
        span[-1] = horizons.max()
        return cls(horizons, span, horizons.max())


class _Result(NamedTuple):
    metric: str
    time: float
    estimate: Estimate


def score_table(
    cohort: Cohort,
    models: Mapping[str, Curves],
    cause: int | None,
    plan: Plan,
    z: float,
    obstacle: Obstacle = lambda metric, time: "",
) -> pd.DataFrame:
    """For curves that have been matched to the cohort. Intervals reach `z` standard errors to either side."""

    def row(model: str, result: _Result, bounded: bool, error_factor: float = 1.0) -> tuple[object, ...]:
        value = result.estimate.value
        error = error_factor * cohort.standard_error(result.estimate)
        lower, upper = _interval(value, z * error, result.metric if bounded else None)
        return model, cause or "any", result.metric, result.time, value, error, lower, upper

    results = {name: list(_measure(cohort, curves, cause, plan, obstacle)) for name, curves in models.items()}
    rows = [row(name, result, bounded=True) for name, of_model in results.items() for result in of_model]
    for first, second in combinations(results, 2):
        refitted = models[first].origin.out_of_fold or models[second].origin.out_of_fold
        for one, other in zip(results[first], results[second], strict=True):
            difference = one._replace(estimate=one.estimate - other.estimate)
            # Between cross-validated models, a difference in calibration is mostly the luck of fitting.
            refitted_factor = np.nan if one.metric in _CALIBRATION else _CROSS_VALIDATED_ERROR_FACTOR
            error_factor = refitted_factor if refitted else 1.0
            rows.append(row(difference_name(first, second), difference, bounded=False, error_factor=error_factor))
    return pd.DataFrame(rows, columns=_COLUMNS)


def difference_name(first: str, second: str) -> str:
    return f"{first} - {second}"


def _measure(cohort: Cohort, curves: Curves, cause: int | None, plan: Plan, obstacle: Obstacle) -> Iterator[_Result]:
    yield from _concordances(cohort, curves, cause, plan, obstacle)
    if not cohort.outcome.delayed:
        yield from _integrals(cohort, curves, cause, plan.span, obstacle)
        yield from _at_horizons(cohort, curves, cause, plan.horizons, obstacle)


def _concordances(
    cohort: Cohort, curves: Curves, cause: int | None, plan: Plan, obstacle: Obstacle
) -> Iterator[_Result]:
    limits = {"antolini": plan.until}
    if not cohort.outcome.delayed:
        limits["ipcw"] = plan.span[-1]
    wanted = {method: limit for method, limit in limits.items() if not obstacle(CONCORDANCES[method], limit)}
    found = concordances(cohort, rankable(cohort, curves, cause), cause, wanted) if wanted else {}
    for method, limit in limits.items():
        yield _Result(CONCORDANCES[method], limit, found.get(method, Estimate.unknown(len(cohort))))


def _integrals(
    cohort: Cohort, curves: Curves, cause: int | None, span: np.ndarray, obstacle: Obstacle
) -> Iterator[_Result]:
    for metric, loss in INTEGRALS.items():
        if curves.origin.only_own_times or obstacle(metric, span[-1]):
            yield _Result(metric, span[-1], Estimate.unknown(len(cohort)))
        else:
            yield _Result(metric, span[-1], integrate_loss(cohort, curves, span, cause, loss))


def _at_horizons(
    cohort: Cohort, curves: Curves, cause: int | None, horizons: np.ndarray, obstacle: Obstacle
) -> Iterator[_Result]:
    risks = cohort.risk(curves, horizons, cause).T
    for metric, measure in _AT_HORIZON.items():
        for time, risk in zip(horizons, risks, strict=True):
            withheld = metric in _CALIBRATION and not curves.origin.is_own(time, cause)
            if withheld or obstacle(metric, time):
                yield _Result(metric, time, Estimate.unknown(len(cohort)))
            else:
                yield _Result(metric, time, measure(cohort, risk, time, cause))


def _interval(value: float, margin: float, metric: str | None) -> np.ndarray:
    """By the delta method on the logit scale for a share, and on the log scale for a positive metric."""
    sides = np.array([-margin, margin])
    if metric in _SHARES and 0 < value < 1:
        return special.expit(special.logit(value) + sides / (value * (1 - value)))
    if metric in _POSITIVE and value > 0:
        return value * np.exp(sides / value)
    return value + sides
