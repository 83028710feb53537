"""Net benefit (Vickers et al. 2008): what is gained by treating everyone whose risk is above a threshold.

At threshold p it is `P(risk > p) * (F - (1 - F) * p / (1 - p))`, where F is the Kaplan-Meier or Aalen-Johansen risk
among the rows above p.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kerassurv._core.causes import Cause
from kerassurv._core.curves import Curves
from kerassurv._core.messages import listing
from kerassurv._core.types import Column, Outcomes
from kerassurv.metrics.caveats import warn_if_apparent, warn_of_borrowed_baseline
from kerassurv.metrics.cohort import Cohort, Estimate, normal_quantile
from kerassurv.metrics.comparison import match_all
from kerassurv.metrics.ranking import TIE
from kerassurv.metrics.times import read_time

_EVERY_PERCENT = np.arange(1, 100) / 100


def net_benefit(
    y: Outcomes,
    curves: Curves | Mapping[str, Curves],
    time: float,
    thresholds: ArrayLike | None = None,
    cause: Cause = None,
    sample_weight: Column | None = None,
    level: float | None = None,
    *,
    weight_type: str | None = None,
) -> pd.DataFrame:
    """The true positives per subject, less the false ones weighted by the odds of the threshold.

    A threshold of 0.2 says that treating one subject who would have had the event is worth treating four who would
    not. A model is useful where its net benefit is above both that of treating all and that of treating none, 0.

    Args:
        y: The outcomes, from `ks.outcomes`.
        curves: One curve for each row of `y`, or a dict of such curves by name.
        time: The horizon.
        thresholds: The risks above which one would treat, from 0 to below 1. By default, 0.01, 0.02, ..., 0.99.
        cause: The cause to score, by number or label. If it is left out, any event counts.
        sample_weight: One weight per row, of the type `weight_type`.
        level: If it is given, intervals with this coverage are added. They count subjects.
        weight_type: `"frequency"` or `"sampling"`, as in `ks.evaluate`. Only the intervals depend on it.

    Returns:
        One row per threshold, with columns `threshold`, `model` and `treat_all`. For a dict, each model has a column
        under its own name. With `level`, a model's column is followed by the same name with `_lower` and `_upper`.
        A figure is NaN if the follow-up of those above the threshold ends in censoring before `time`.

    Example:
        >>> X, y = ks.datasets.load("gbsg")
        >>> equation = ks.priors.load(ks.datasets.prior_file(), cohort_unit="days")
        >>> ks.metrics.net_benefit(y, ks.priors.as_curves(equation, X), 1825, [0.23, 0.5]).round(2)
           threshold  model  treat_all
        0       0.23   0.36       0.36
        1       0.50   0.13       0.02
    """
    cohort = Cohort(y, sample_weight, weight_type, curves=curves)
    cause = cohort.cause_number(cause, curves)
    models = match_all(cohort, curves, cause)
    table = benefit_table(cohort, models, read_time(time), thresholds, cause, level)
    warn_if_apparent(cohort.outcome, models)
    return table


def benefit_table(
    cohort: Cohort,
    models: Mapping[str, Curves],
    time: float,
    thresholds: ArrayLike | None,
    cause: int | None,
    level: float | None,
) -> pd.DataFrame:
    """`net_benefit`, for curves that have been matched to the cohort."""
    thresholds = read_thresholds(_EVERY_PERCENT if thresholds is None else thresholds)
    z = None if level is None else normal_quantile(level)
    treat_all = _benefit(1.0, cohort.observed_risk(time, cause).value, thresholds)

    columns: list[tuple[str, ArrayLike]] = [("threshold", thresholds)]
    for name, curves in models.items():
        risk = cohort.risk(curves, time, cause)
        if z is None:
            columns.append((name, _values(cohort, risk, time, thresholds, cause)))
            continue
        estimates = _estimates(cohort, risk, time, thresholds, cause)
        value, error = np.transpose([(each.value, cohort.standard_error(each)) for each in estimates])
        columns += [(name, value), (f"{name}_lower", value - z * error), (f"{name}_upper", value + z * error)]
    columns.append(("treat_all", treat_all))

    names = pd.Index([name for name, _ in columns])
    if names.has_duplicates:
        raise ValueError(f"A model cannot be named {listing(names[names.duplicated()])}: the table has such a column.")
    warn_of_borrowed_baseline(models, time, cause, "net benefit")
    return pd.DataFrame(dict(columns))


def read_thresholds(thresholds: ArrayLike) -> np.ndarray:
    values = np.atleast_1d(np.asarray(thresholds, np.float64))
    if values.ndim != 1 or not len(values) or not ((values >= 0) & (values < 1)).all():
        raise ValueError(f"`thresholds` must be risks from 0 to below 1, such as 0.2 for 20%. Received: {values}")
    return values


def _benefit(treated: float, risk: float, threshold: np.ndarray | float) -> np.ndarray | float:
    """The net benefit of treating this share of the cohort, among whom this share would have the event."""
    return treated * (risk - threshold) / (1 - threshold)


def _is_above(risk: np.ndarray, threshold: float) -> np.ndarray:
    """A risk of 0.2 that has been through logs and back is not above 0.2."""
    return risk > threshold + TIE


def _values(cohort: Cohort, risk: np.ndarray, time: float, thresholds: np.ndarray, cause: int | None) -> np.ndarray:
    """The net benefits alone. The rows are sorted once, so that each threshold costs a few passes over its own rows."""
    (time,) = cohort.as_observed(time)
    outcome = cohort.outcome
    order = np.lexsort((outcome.event == 0, outcome.time))
    ended = (outcome.event > 0) & (outcome.time <= time)
    unfinished = (outcome.event == 0) & (outcome.time < time)
    rows = np.stack([risk, cohort.weight, ended, ended & cohort.is_case(cause), unfinished])[:, order]

    values = np.zeros(len(thresholds))
    for place in np.argsort(thresholds):
        rows = rows.compress(_is_above(rows[0], thresholds[place]), 1)
        if rows.size:
            treated = rows[1].sum() / cohort.weight.sum()
            values[place] = _benefit(treated, _incidence_in_order(*rows[1:]), thresholds[place])
    return values


def _incidence_in_order(weight: np.ndarray, ended: np.ndarray, case: np.ndarray, unfinished: np.ndarray) -> float:
    """Aalen-Johansen, one row at a time. With events before censorings, tied rows multiply out to the same result."""
    if unfinished[-1]:
        return np.nan
    hazard = weight / np.cumsum(weight[::-1])[::-1]
    survival = np.cumprod(1 - hazard * ended)
    cases = hazard * case
    return float(cases[0] + survival[:-1] @ cases[1:])


def _estimates(
    cohort: Cohort, risk: np.ndarray, time: float, thresholds: np.ndarray, cause: int | None
) -> Iterator[Estimate]:
    """The net benefits with their influences, which come through the share treated and through their risk."""
    (time,) = cohort.as_observed(time)
    for threshold in thresholds:
        above = _is_above(risk, threshold)
        if not above.any():
            yield Estimate(0.0, np.zeros(len(cohort)))
            continue
        treated = cohort.mean(above)
        observed = Cohort(cohort.outcome[above]).risk_if_known(time, cause)
        each_treated = _benefit(1.0, observed.value, threshold)
        influence = treated.influence * each_treated
        influence[above] += observed.influence * treated.value / (1 - threshold)
        yield Estimate(float(treated.value * each_treated), influence)
