"""The times that a metric is asked about: checking them, and lining them up with the outcomes and the curves."""

import numpy as np

from kerassurv._core.curves import Curves
from kerassurv._core.instants import are_instants
from kerassurv._core.roundoff import FLOAT32_SLACK, snap
from kerassurv._core.types import Times


def read_times(times: Times) -> np.ndarray:
    """One time or a list of them, as an array `(T,)`."""
    times = np.atleast_1d(np.asarray(times, np.float64))
    usable = np.isfinite(times) & (times >= 0)
    if times.ndim != 1 or not len(times) or not usable.all():
        raise ValueError(f"`times` must be one or more finite times, none negative. Received: {times}")
    return times


def read_time(time: Times) -> float:
    """The one horizon of a metric that takes no more."""
    times = read_times(time)
    if len(times) > 1:
        raise ValueError(f"`time` must be one horizon. Received: {times}")
    return float(times[0])


def shaped_as(values: np.ndarray, times: Times) -> float | np.ndarray:
    """One value per time: a number if one time was asked for, and otherwise the array."""
    return float(values[0]) if np.ndim(times) == 0 else values


def onto_observed(times: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Move each time onto the sorted `observed` time that it equals but for round-off, if there is one.

    The wide tolerance of float32 would also join times that really differ, so it needs a sign of float32.
    """
    loosely = snap(times, observed, FLOAT32_SLACK)
    if np.array_equal(loosely, times):
        return times
    through_float32 = _shows_float32(times) | _shows_float32(loosely)
    return np.where(through_float32, loosely, snap(times, observed))


def onto_curves(times: np.ndarray, curves: Curves) -> np.ndarray:
    """Where to read the curves so that they include the events of each time itself.

    The events of a heap lie in an instant, a very narrow interval, and all of its risk has arrived only at its end.
    That includes the instant that starts at time 0.
    """
    if curves.origin.only_own_times:
        return times
    if curves.interpolation == "step":
        times = snap(times, curves.edges)
    instants = are_instants(curves.edges)
    if not instants.any():
        return times
    ends = curves.edges[1:][instants]
    times = snap(times, ends, FLOAT32_SLACK)
    return np.maximum(times, ends[0]) if instants[0] else times


def _shows_float32(times: np.ndarray) -> np.ndarray:
    """True of 0.30000001192..., which is what float32 makes of 0.3, and false of both 0.3 and 365."""
    with np.errstate(over="ignore"):
        narrow = times.astype(np.float32)
    as_typed = narrow.astype(str).astype(np.float64)
    return (narrow == times) & (as_typed != times)
