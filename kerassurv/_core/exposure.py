"""Exact exposure: the piecewise-exponential likelihood of continuous times, in the form of the discrete-time one.

Both log-likelihoods are sums of counts times log terms, over intervals and channels.

| Interval | Channel 0: count, log term | A cause's channel: count, log term |
|---|---|---|
| Discrete | Intervals survived, log P(no event) | Events, log P(that cause) |
| Continuous | Exposure, minus the total hazard increment | Events, log of that cause's hazard increment |

A `continuous` mask, `(K,)`, is 1 for the second kind and 0 for the first. `xp` is NumPy or `keras.ops`.
"""

from collections.abc import Sequence

import numpy as np

from kerassurv._core.grid import locate
from kerassurv._core.instants import are_instants
from kerassurv._core.outcome import Outcome
from kerassurv._core.roundoff import FLOAT32_SLACK, snap
from kerassurv._core.types import ArrayModule, Tensor

# Keeps the log of a hazard increment, and its gradient, finite in float32.
_MIN_INCREMENT = 1e-20
# Below this increment, increment / P(event) is 1 in float32.
_MIN_INCREMENT_FOR_RATIO = 1e-7
# Below this rate, the series of the truncated exponential's mean is more exact than its formula.
_MAX_RATE_FOR_SERIES = 1e-2
# Keeps the exponential of a rate finite in float32.
_MAX_RATE = 60.0


def find_continuous_intervals(outcome: Outcome, edges: np.ndarray) -> np.ndarray:
    """Return the float32 mask of the intervals in which the times of events or entries are known more finely.

    If all of an interval's lie on its edges, the data say only who had an event by its end, which is what the discrete
    likelihood uses. An interval with none is discrete only if all the others are.
    """
    used = outcome.weight > 0
    ended = used & (outcome.event > 0)
    times = [outcome.time[ended]]
    if outcome.delayed:
        times.append(outcome.entry[used])
    if outcome.interval_censored:
        times.append(outcome.known_free[ended])
    interval, fraction = locate(np, edges, snap(np.concatenate(times), edges, FLOAT32_SLACK))
    is_continuous = np.bincount(interval[(fraction > 0) & (fraction < 1)], minlength=len(edges) - 1) > 0
    has_end_on_edge = np.bincount(interval[fraction == 1], minlength=len(edges) - 1) > 0
    is_continuous |= is_continuous.any() & ~has_end_on_edge
    return (is_continuous & ~are_instants(edges)).astype(np.float32)


def compute_exit_times(outcome: Outcome) -> np.ndarray:
    """Return the time at which each row's exposure ends if it had an event.

    Tied events were rounded up from somewhere after the previous recorded time. As in Efron's method, d of them are
    at risk for (d + 1) / 2d of that step on average. Without this, coarse times would understate the hazard.
    """
    # Censored rows count as ties too, so that whether a held-out row had an event changes no other row's exposure.
    used = np.flatnonzero(outcome.weight)
    frequency = outcome.weight[used] if outcome.weight_type == "frequency" else None
    times, time_index = np.unique(outcome.time[used], return_inverse=True)
    tie_count = np.maximum(np.bincount(time_index, frequency), 1)
    if tie_count.max(initial=1) == 1:
        return outcome.time
    recorded = np.union1d(times, outcome.entry[used])
    previous = recorded[np.maximum(np.searchsorted(recorded, times) - 1, 0)]
    exit_time = outcome.time.copy()
    exit_time[used] -= ((times - previous) * (tie_count - 1) / (2 * tie_count))[time_index]
    return exit_time


def compute_log_terms(xp: ArrayModule, log_probs: Sequence[Tensor], continuous: Tensor) -> list[Tensor]:
    """Convert a head's log-probabilities, one `(..., K)` tensor per channel, to the log terms."""
    log_no_event, *log_events = log_probs
    if len(log_events) == 1:
        log_increment = xp.log(xp.maximum(-log_no_event, _MIN_INCREMENT))
        return [log_no_event, xp.where(continuous > 0, log_increment, log_events[0])]
    increment = xp.maximum(-log_no_event, _MIN_INCREMENT_FOR_RATIO)
    log_ratio = continuous * xp.log(-increment / xp.expm1(-increment))
    return [log_no_event, *(log_event + log_ratio for log_event in log_events)]


def compute_truncated_exponential_mean(xp: ArrayModule, rate: Tensor) -> Tensor:
    """Return the mean of an exponential time at this `rate`, given that it is below 1."""
    bounded = xp.maximum(rate, _MAX_RATE_FOR_SERIES)
    exact = 1 / bounded - 1 / xp.expm1(xp.minimum(bounded, _MAX_RATE))
    return xp.where(rate < _MAX_RATE_FOR_SERIES, 0.5 - rate / 12, exact)


def compute_exposure(counts: np.ndarray, total_increment: np.ndarray, continuous: np.ndarray) -> np.ndarray:
    """Return the time at risk in `counts`, `(..., K, q + 1)`, in intervals.

    An event in a discrete interval adds the part that it is expected to survive at the hazard `total_increment`.
    """
    unrecorded = (1 - continuous) * compute_truncated_exponential_mean(np, np.asarray(total_increment, np.float64))
    return np.maximum(counts[..., 0] + counts[..., 1:].sum(-1) * unrecorded, 0)
