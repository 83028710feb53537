"""How many subjects it takes to develop a model: the three criteria of Riley et al. (2019) for time-to-event data."""

from math import ceil

import numpy as np
import pandas as pd

from kerassurv._core.causes import Cause
from kerassurv._core.messages import check_count
from kerassurv._core.types import Column, Outcomes
from kerassurv.metrics.cohort import Cohort, normal_quantile
from kerassurv.metrics.times import read_time

_SHRINKAGE = 0.9
_OPTIMISM = 0.05
_MARGIN = 0.05


def sample_size(
    y: Outcomes,
    parameters: int,
    time: float,
    r_squared: float = 0.15,
    cause: Cause = None,
    sample_weight: Column | None = None,
    *,
    weight_type: str | None = None,
) -> pd.DataFrame:
    """The subjects needed to develop a regression model, with no prior, in a cohort with this event rate and follow-up.

    The criteria are that the coefficients need shrinking by 10% at most; that the apparent R-squared is too high by
    0.05 at most; and that the overall risk by `time` is known to within 0.05. The largest of the three is the answer.

    Args:
        y: The outcomes, from `ks.outcomes`.
        parameters: How many coefficients are candidates. A column of k levels has k - 1.
        time: The horizon.
        r_squared: The Nagelkerke R-squared that the model is expected to reach on new rows.
        cause: The cause to model, by number or label. The others then count as censoring.
        sample_weight: One weight per row, of the type `weight_type`.
        weight_type: `"frequency"` or `"sampling"`, as in `ks.evaluate`. It matters only with subject IDs.

    Returns:
        The `subjects` needed, and the `events` expected among them, for the criteria `shrinkage`, `optimism` and
        `overall_risk`.

    Example:
        >>> X, y = ks.datasets.load("gbsg")
        >>> ks.metrics.sample_size(y, parameters=9, time=1825)
                      subjects  events
        criterion
        shrinkage          632     276
        optimism           208      91
        overall_risk       473     207
    """
    check_count("parameters", parameters)
    if not 0 < r_squared < _SHRINKAGE:
        raise ValueError(f"`r_squared` must be above 0 and below {_SHRINKAGE}. Received: {r_squared!r}")
    cohort = Cohort(y, sample_weight, weight_type)
    cause = cohort.cause_number(cause, {})
    events_each, rate = _events_per_subject_and_time(cohort, cause)

    # The Cox-Snell R-squared cannot pass this, which follows from the likelihood of one constant hazard for all.
    highest = -np.expm1(2 * events_each * (np.log(events_each) - 1))
    cox_snell = r_squared * highest
    needed = {
        "shrinkage": _for_shrinkage(parameters, cox_snell, _SHRINKAGE),
        "optimism": _for_shrinkage(parameters, cox_snell, r_squared / (r_squared + _OPTIMISM)),
        "overall_risk": _events_for_margin(rate * read_time(time)) / events_each,
    }
    subjects = pd.Series({criterion: max(ceil(count), 1) for criterion, count in needed.items()})
    events = np.ceil(subjects * events_each).astype(int)
    return pd.DataFrame({"subjects": subjects, "events": events}).rename_axis("criterion")


def _events_per_subject_and_time(cohort: Cohort, cause: int | None) -> tuple[float, float]:
    outcome = cohort.outcome.at_midpoints()
    case = cohort.is_case(cause)
    time_at_risk = cohort.weight @ (outcome.time - outcome.entry)
    if not case.any() or not time_at_risk:
        raise ValueError("A sample size needs an event rate, but these outcomes have no such event, or no follow-up.")
    subject = pd.factorize(outcome.subject_numbers)[0]
    subject_weight = np.bincount(subject, cohort.weight) / np.bincount(subject)
    if outcome.subject is not None:
        outcome.require_weight_type()
        if outcome.weight_type == "frequency":
            subject_weight = np.bincount(subject, outcome.subject_copies) / np.bincount(subject)
    share_with_event = np.average(np.bincount(subject, case) > 0, weights=subject_weight)
    return float(share_with_event), float(cohort.weight @ case / time_at_risk)


def _for_shrinkage(parameters: int, cox_snell: float, shrinkage: float) -> float:
    return float(parameters / ((shrinkage - 1) * np.log1p(-cox_snell / shrinkage)))


def _events_for_margin(hazard: float) -> float:
    """At a constant rate, E events give this cumulative hazard a standard error of `hazard / sqrt(E)`."""
    survival = np.exp(-hazard)
    # Survival is convex in the hazard, so the wider side of the risk's interval is the lower one.
    allowed = hazard + np.log(survival + _MARGIN)
    return float((normal_quantile(0.95) * hazard / allowed) ** 2)
