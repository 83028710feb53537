"""The Brier score and the binomial log-likelihood, weighted for censoring (eq. 24-27 of the KL paper).

At time t, each is the mean over the rows of

    loss(|case by t - risk by t|) * (ended by t / G(just before its end) + still at risk / G(t)).
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from kerassurv._core.causes import Cause
from kerassurv._core.curves import Curves
from kerassurv._core.messages import warn
from kerassurv._core.types import Column, Outcomes, Times
from kerassurv.metrics.caveats import require_shape, warn_if_apparent
from kerassurv.metrics.cohort import Cohort, Estimate
from kerassurv.metrics.horizons import at_each
from kerassurv.metrics.times import onto_curves, read_times, shaped_as

# A loss is a function of the probability given to what did not happen.
Loss = Callable[[np.ndarray], np.ndarray]
# The risks `(rows, times)` of some of the rows.
RisksOf = Callable[[slice], np.ndarray]

_BLOCK_CELLS = 1 << 18
_LEAST_PROBABILITY = 1e-7
_MAX_CLIPPED_FRACTION = 0.01


class Score(NamedTuple):
    """A loss at each time `(times,)`, its mean over time for each row `(rows,)` and overall, and its maximum."""

    by_time: np.ndarray
    by_row: np.ndarray
    mean: Estimate
    max_loss: float


def brier_score(
    y: Outcomes, curves: Curves, times: Times, cause: Cause = None, sample_weight: Column | None = None
) -> float | np.ndarray:
    """The mean squared difference between the risk and what happened, weighted for censoring. Lower is better.

    Args:
        y: The outcomes, from `ks.outcomes`.
        curves: One curve for each row of `y`.
        times: One horizon, or a list of them.
        cause: The cause to score, by number or label. If it is left out, any event counts.
        sample_weight: One weight per row. Frequency and sampling weights give the same result.

    Returns:
        A number for one horizon, or an array `(times,)`.

    Example:
        >>> y = ks.outcomes([1, 3, 6, 8], [1, 1, 0, 0])
        >>> curves = ks.Curves.from_incidence([5], [0.8, 0.6, 0.4, 0.2])
        >>> round(ks.metrics.brier_score(y, curves, 5), 3)  # misses of 0.2, 0.4, 0.4 and 0.2
        0.1
    """
    cohort = Cohort(y, sample_weight, curves=curves)
    cause = cohort.cause_number(cause, curves)
    curves = cohort.match(curves, cause)
    by_time = score(cohort, curves, cohort.horizons(times), cause, np.square).by_time
    warn_if_apparent(cohort.outcome, curves)
    return shaped_as(by_time, times)


def integrated_brier_score(
    y: Outcomes,
    curves: Curves,
    times: Times | None = None,
    cause: Cause = None,
    sample_weight: Column | None = None,
) -> float:
    """The mean Brier score over `times`, by the trapezoid rule. Lower is better.

    Args:
        y: The outcomes, from `ks.outcomes`.
        curves: One curve for each row of `y`.
        times: Two or more times. By default they are 100 times from 0 to the 95th percentile of follow-up, or to
            the curves' horizon if that is sooner.
        cause: The cause to score, by number or label. If it is left out, any event counts.
        sample_weight: One weight per row. Frequency and sampling weights give the same result.

    Example:
        >>> y = ks.outcomes([1, 3, 6, 8], [1, 1, 0, 0])
        >>> curves = ks.Curves.from_incidence([5], [0.8, 0.6, 0.4, 0.2])
        >>> round(ks.metrics.integrated_brier_score(y, curves, [0, 5]), 3)  # halfway between 0 and 0.1
        0.05
    """
    return _integrated_with_caveats(Cohort(y, sample_weight, curves=curves), curves, times, cause, np.square)


def integrated_nbll(
    y: Outcomes,
    curves: Curves,
    times: Times | None = None,
    cause: Cause = None,
    sample_weight: Column | None = None,
) -> float:
    """The mean negative binomial log-likelihood over `times`. Lower is better. Probabilities stop at 1e-7.

    Args:
        y: The outcomes, from `ks.outcomes`.
        curves: One curve for each row of `y`.
        times: Two or more times, with the default of `integrated_brier_score`.
        cause: The cause to score, by number or label. If it is left out, any event counts.
        sample_weight: One weight per row. Frequency and sampling weights give the same result.

    Example:
        >>> y = ks.outcomes([1, 8], [1, 0])
        >>> coin = ks.Curves.from_survival([2, 5], [[0.5, 0.5], [0.5, 0.5]])
        >>> round(ks.metrics.integrated_nbll(y, coin, [2, 5]), 3)  # log(2)
        0.693
    """
    return _integrated_with_caveats(Cohort(y, sample_weight, curves=curves), curves, times, cause, log_loss)


def ipa(
    y: Outcomes, curves: Curves, times: Times, cause: Cause = None, sample_weight: Column | None = None
) -> float | np.ndarray:
    """The index of prediction accuracy: 1 is perfect, and 0 is no better than giving everyone the observed risk.

    It is one minus the Brier score over that of Kaplan-Meier or Aalen-Johansen (Kattan and Gerds 2018).

    Args:
        y: The outcomes, from `ks.outcomes`.
        curves: One curve for each row of `y`.
        times: One horizon, or a list of them.
        cause: The cause to score, by number or label. If it is left out, any event counts.
        sample_weight: One weight per row. Frequency and sampling weights give the same result.

    Returns:
        A number for one horizon, or an array `(times,)`.

    Example:
        >>> y = ks.outcomes([1, 3, 6, 8], [1, 1, 0, 0])
        >>> curves = ks.Curves.from_incidence([5], [0.8, 0.6, 0.4, 0.2])
        >>> round(ks.metrics.ipa(y, curves, 5), 3)  # 1 - 0.1 / 0.25
        0.6
    """
    cohort = Cohort(y, sample_weight, curves=curves)
    cause = cohort.cause_number(cause, curves)
    return at_each(ipa_at, cohort, cohort.match(curves, cause), times, cause)


def log_loss(miss: np.ndarray) -> np.ndarray:
    return -np.log(np.maximum(1 - miss, _LEAST_PROBABILITY))


def brier_at(cohort: Cohort, risk: np.ndarray, time: float, cause: int | None) -> Estimate:
    return score_risks(cohort, lambda rows: risk[rows, None], np.array([time]), cause, np.square).mean


def ipa_at(cohort: Cohort, risk: np.ndarray, time: float, cause: int | None) -> Estimate:
    same_for_all = np.full(len(risk), cohort.observed_risk(time, cause).value)
    null = brier_at(cohort, same_for_all, time, cause)
    return (null - brier_at(cohort, risk, time, cause)) / null


def integrated(cohort: Cohort, curves: Curves, times: Times | None, cause: int | None, loss: Loss) -> float:
    """The mean of a loss over time. It gives no warning of apparent scores; that is the caller's part."""
    curves = cohort.match(curves, cause)
    if times is None:
        require_shape(curves, "an integral over time")
    times = cohort.default_times(curves) if times is None else np.unique(read_times(times))
    if len(times) < 2:
        raise ValueError(f"An integral needs at least two different times. Received: {times}")
    return integrate_loss(cohort, curves, times, cause, loss).value


def integrate_loss(cohort: Cohort, curves: Curves, times: np.ndarray, cause: int | None, loss: Loss) -> Estimate:
    """Return the mean loss over `times`. Warns if the floor on probabilities decides part of a log loss."""
    result = score(cohort, curves, times, cause, loss)
    max_loss = log_loss(np.ones(1)).item()
    if result.max_loss >= max_loss:
        clipped = score(cohort, curves, times, cause, lambda miss: max_loss * (log_loss(miss) >= max_loss)).mean
        if clipped.value > _MAX_CLIPPED_FRACTION * result.mean.value:
            warn(
                f"{clipped.value / result.mean.value:.0%} of the integrated log loss comes from outcomes whose "
                f"predicted probability is exactly 0 or below {_LEAST_PROBABILITY:g}, and is counted as "
                f"{_LEAST_PROBABILITY:g}. If the risks were rounded, pass them unrounded, or use the Brier score."
            )
    return result.mean


def score(cohort: Cohort, curves: Curves, times: np.ndarray, cause: int | None, loss: Loss) -> Score:
    """The score of curves that have been matched to the cohort."""
    read_at = onto_curves(cohort.as_observed(times), curves)
    return score_risks(cohort, lambda rows: curves[rows].risk(read_at, cause), times, cause, loss)


def score_risks(cohort: Cohort, risks: RisksOf, times: np.ndarray, cause: int | None, loss: Loss) -> Score:
    """The score of any risks at `times`. They are asked for a block of rows at a time, so memory stays flat."""
    table = cohort.table
    weight = cohort.weight
    steps = cohort.steps_at(times)
    shares = _trapezoid_shares(times)
    # An event is weighted by G just before it, and a row that is still at risk by G at the time.
    inverse_at_end = 1 / table.uncensored(table.slot)
    inverse_at_time = 1 / table.uncensored(steps)

    ended_by_row, at_risk_by_row = np.empty((2, len(cohort)))
    ended_by_time, at_risk_by_time = np.zeros((2, len(times)))
    max_loss = 0.0
    for rows, ended, at_risk in _losses_by_block(cohort, risks, times, cause, loss):
        max_loss = max(max_loss, ended.max(), at_risk.max())
        ended_by_row[rows] = inverse_at_end[rows] * (ended @ shares)
        at_risk_by_row[rows] = at_risk @ (shares * inverse_at_time)
        ended_by_time += (weight[rows] * inverse_at_end[rows]) @ ended
        at_risk_by_time += inverse_at_time * (weight[rows] @ at_risk)

    by_time = (ended_by_time + at_risk_by_time) / weight.sum()
    by_row = ended_by_row + at_risk_by_row
    mean = cohort.mean(by_row)
    amounts = np.concatenate([weight * ended_by_row, shares * at_risk_by_time]) / weight.sum()
    through_censoring = cohort.through_censoring(np.concatenate([table.slot, steps]), amounts)
    return Score(by_time, by_row, Estimate(mean.value, mean.influence + through_censoring), max_loss)


def _integrated_with_caveats(cohort: Cohort, curves: Curves, times: Times | None, cause: Cause, loss: Loss) -> float:
    cause = cohort.cause_number(cause, curves)
    value = integrated(cohort, curves, times, cause, loss)
    warn_if_apparent(cohort.outcome, cohort.match(curves, cause))
    return value


def _losses_by_block(
    cohort: Cohort, risks: RisksOf, times: np.ndarray, cause: int | None, loss: Loss
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Some rows, their losses `(rows, times)` where they have ended, and their losses where they are at risk."""
    times = cohort.as_observed(times)
    steps = cohort.steps_at(times)
    event_time = np.where(cohort.outcome.event > 0, cohort.outcome.time, np.inf)
    is_case = cohort.is_case(cause)
    block = max(_BLOCK_CELLS // len(times), 1)
    for start in range(0, len(cohort), block):
        rows = slice(start, start + block)
        ended = event_time[rows, None] <= times
        at_risk = (cohort.table.slot[rows, None] >= steps) & ~ended
        happened = ended & is_case[rows, None]
        losses = loss(np.abs(happened - risks(rows)))
        while_at_risk = losses * at_risk
        losses *= ended
        yield rows, losses, while_at_risk


def _trapezoid_shares(times: np.ndarray) -> np.ndarray:
    """Each time's weight in a mean by the trapezoid rule."""
    if not np.ptp(times):
        return np.full(len(times), 1 / len(times))
    widths = np.convolve(np.abs(np.diff(times)), [1, 1])
    return widths / widths.sum()
