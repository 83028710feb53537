"""What a cohort's own events can say of its cumulative hazard at any time, however the model smooths it.

A model's covariance is for whole intervals or periods. It misses that few events have occurred by an early time, and
that the hazard is not constant inside an interval.
"""

from typing import TypedDict

import numpy as np

from kerassurv._core.baseline import baseline_increments, compute_events_and_exposure
from kerassurv._core.grid import locate
from kerassurv._core.instants import are_instants
from kerassurv._core.outcome import Outcome
from kerassurv._core.subjects import FEWEST_TO_STORE, first_rows

# With more events than this, one pseudo-event of smoothing changes a variance by under a tenth.
_MAX_EARLY_EVENTS = 10


class BaselineError(TypedDict):
    """The stored form. Each list is `(K, q)`.

    Attributes:
        increments: The cohort's smoothed hazard increments.
        variances: Their Nelson-Aalen variances.
        curvature: A fraction f into an interval, a constant hazard is off by about `f * (1 - f)` times this.
        first_events: For each cause, the position on the grid of its first events. Before it, the risk may be 0.
    """

    increments: list[list[float]]
    variances: list[list[float]]
    curvature: list[list[float]]
    first_events: list[float]


def estimate_baseline_error(outcome: Outcome, edges: np.ndarray, early_only: bool = False) -> BaselineError:
    """`early_only` suits a model with a parameter for each interval, whose own variance is right after a few events."""
    outcome = outcome[outcome.weight > 0]
    increments = baseline_increments(outcome, edges)
    events, exposure = compute_events_and_exposure(outcome, edges)
    # Rounded up, because the fraction could be one subject's exit time.
    variances = increments / np.maximum(np.ceil(exposure), 1)
    if early_only:
        variances[events.cumsum(0) - events >= _MAX_EARLY_EVENTS] = 0
    return {
        "increments": increments.tolist(),
        "variances": variances.tolist(),
        "curvature": (increments * _compute_log_hazard_slopes(increments, outcome, edges) / 2).tolist(),
        "first_events": [_locate_first_events(outcome, edges, cause + 1) for cause in range(outcome.causes)],
    }


def _compute_log_hazard_slopes(increments: np.ndarray, outcome: Outcome, edges: np.ndarray) -> np.ndarray:
    """Return the size of the log-hazard's change across each interval, up to 2, where all its risk is at one end."""
    slopes = np.zeros_like(increments)
    is_ordinary = ~are_instants(edges) & (edges[1:] > outcome.entry.min())
    if is_ordinary.sum() > 1:
        widths = np.diff(edges)[is_ordinary, None]
        middles = (edges[1:] + edges[:-1])[is_ordinary] / 2
        slopes[is_ordinary] = np.gradient(np.log(increments[is_ordinary] / widths), middles, axis=0) * widths
    return np.minimum(np.abs(slopes), 2)


def _locate_first_events(outcome: Outcome, edges: np.ndarray, cause: int) -> float:
    """Return the position of the mean time of a cause's first events, which is no one subject's time."""
    cases = outcome[outcome.event == cause]
    cases = cases[cases.expanded_rows]
    times = np.sort(cases.time[first_rows(cases.time, cases.subject)])
    if len(times) < FEWEST_TO_STORE:
        return float(len(edges) - 1)
    # Slightly early, so that a time at which several events were recorded counts as reached in float32.
    return float(np.add(*locate(np, edges, times[:FEWEST_TO_STORE].mean(keepdims=True)))[0] - 1e-3)
