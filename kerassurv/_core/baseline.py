"""A cohort's own hazard on a grid, smoothed where events are few."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax

from kerassurv._core.exposure import find_continuous_intervals
from kerassurv._core.instants import are_instants
from kerassurv._core.outcome import Outcome
from kerassurv._core.roundoff import FLOAT32_SLACK, snap
from kerassurv._core.targets import cohort_counts

# How many events' worth of weight an interval gives to the rate in the intervals around it.
_NEIGHBOURS_WORTH = 20.0
_NEIGHBOURS_WORTH_IF_DISCRETE = 0.05
# Added to a count of events, so that no rate is 0.
_PSEUDO_EVENTS = 0.1
# The Weibull shapes that the hazard near an interval may have. The prior of their log has a standard deviation of 1/2.
_LOG_SHAPES = np.linspace(-2.5, 2.5, 41)
_LOG_SHAPE_PRECISION = 4.0
_NO_HAZARD = 1e-9
# The least increment where somebody was at risk. It marks the interval as observed.
MIN_OBSERVED_INCREMENT = 1e-6


def baseline_increments(outcome: Outcome, edges: np.ndarray, risk: np.ndarray | None = None) -> np.ndarray:
    """The growth of each cause's cumulative hazard in each interval, `(K, q)`; always above zero.

    Given each row's relative `risk`, this is the hazard at a relative risk of 1.
    """
    events, exposure = compute_events_and_exposure(outcome, edges, risk)
    # An instant says nothing about the times around it, nor they about it.
    ordinary = ~are_instants(edges)
    bounds = np.column_stack([edges[:-1], edges[1:]]) / edges[-1]
    nearby = _fit_local_weibull(events[ordinary], exposure[ordinary], bounds[ordinary])
    worth = _NEIGHBOURS_WORTH_IF_DISCRETE if _is_discrete(outcome, edges) else _NEIGHBOURS_WORTH

    increments = (events + _NEIGHBOURS_WORTH_IF_DISCRETE) / np.maximum(exposure, 1.0)
    increments[ordinary] = (events[ordinary] + worth) / (exposure[ordinary] + worth / nearby)
    increments = np.maximum(increments, MIN_OBSERVED_INCREMENT)
    increments[edges[1:] <= outcome.entry.min()] = _NO_HAZARD
    return increments


def compute_events_and_exposure(
    outcome: Outcome, edges: np.ndarray, risk: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Events `(K, q)` and exposure `(K, 1)`. In a discrete interval their ratio is -log(1 - d / n)."""
    continuous = find_continuous_intervals(outcome, edges)
    counts = cohort_counts(outcome, edges, outcome.weight, continuous)
    at_risk = counts if risk is None else cohort_counts(outcome, edges, outcome.weight * risk, continuous)
    ended = at_risk[:, 1:].sum(1, keepdims=True)
    survived = np.maximum(at_risk[:, :1], 0.05 * ended)
    odds = np.maximum(ended, 1e-300) / np.maximum(survived, 1e-300)
    is_exact = (continuous[:, None] > 0) | (ended <= 0)
    return counts[:, 1:], np.where(is_exact, np.maximum(at_risk[:, :1], 0), ended / np.log1p(odds))


def _fit_local_weibull(events: np.ndarray, exposure: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Return each interval's increment under a Weibull hazard that is fitted in a Gaussian window around it.

    `bounds` has each interval's start and end, `(K, 2)`. A locally constant hazard would do later on, but near time 0
    it can be wrong by orders of magnitude. The result is the posterior geometric mean over the shapes.
    """
    window = max(len(bounds) / 16, 0.5)

    def sum_nearby(values: np.ndarray) -> np.ndarray:
        return gaussian_filter1d(values, window, axis=-2)

    unit_increments = np.diff(bounds ** np.exp(_LOG_SHAPES)[:, None, None]) + 1e-200
    unit_expected = exposure * unit_increments
    overall_scale = (events.sum(0) + _PSEUDO_EVENTS) / (unit_expected.sum(1, keepdims=True) + 1e-200)
    near_events = sum_nearby(events)
    near_expected = sum_nearby(unit_expected)
    # The kernel sums to 1. As a weight in a likelihood, its peak should be 1.
    peak_factor = np.sqrt(2 * np.pi) * window
    log_likelihood = sum_nearby(events * np.log(unit_increments)) - near_events * np.log(near_expected + 1e-300)
    log_prior = -_LOG_SHAPE_PRECISION / 2 * _LOG_SHAPES[:, None, None] ** 2
    posterior = softmax(peak_factor * log_likelihood + log_prior, axis=0)
    scale = (near_events + _PSEUDO_EVENTS) / (near_expected + _PSEUDO_EVENTS / overall_scale)
    return np.exp((posterior * np.log(scale * unit_increments)).sum(0))


def _is_discrete(outcome: Outcome, edges: np.ndarray) -> bool:
    """Where all events fall on edges, one period says little about the next."""
    event_times = np.unique(outcome.time[outcome.event > 0])
    return len(event_times) <= len(edges) and bool(np.isin(snap(event_times, edges, FLOAT32_SLACK), edges).all())
