"""Horizons: the times at which a risk is compared with what happened. Choosing them, and scoring at each."""

from collections.abc import Callable, Collection

import numpy as np

from kerassurv._core.curves import Curves
from kerassurv._core.types import Times
from kerassurv._core.weights import compute_weighted_quantiles
from kerassurv.metrics.caveats import published_times, warn_if_apparent
from kerassurv.metrics.cohort import Cohort, Estimate
from kerassurv.metrics.times import shaped_as

# A metric of the risks `(rows,)` by one time, for one cause.
Measure = Callable[[Cohort, np.ndarray, float, int | None], Estimate]


def at_each(measure: Measure, cohort: Cohort, curves: Curves, times: Times, cause: int | None) -> float | np.ndarray:
    """A measure of matched curves at each of `times`: a number for one time, and otherwise an array."""
    values = values_at(measure, cohort, curves, cohort.horizons(times), cause)
    warn_if_apparent(cohort.outcome, curves)
    return shaped_as(values, times)


def values_at(measure: Measure, cohort: Cohort, curves: Curves, times: np.ndarray, cause: int | None) -> np.ndarray:
    return np.array([measure(cohort, cohort.risk(curves, time, cause), time, cause).value for time in times])


def event_quartiles(cohort: Cohort, end: float) -> np.ndarray:
    """The quartiles of the event times up to `end`."""
    outcome = cohort.outcome
    events = outcome[(outcome.event > 0) & (outcome.time <= end)]
    if not len(events):
        return np.array([end])
    return np.unique(compute_weighted_quantiles(events.time, [0.25, 0.5, 0.75], events.weight))


def any_without_shape(models: Collection[Curves]) -> bool:
    """Whether some of these curves answer only at their published times."""
    return any(curves.origin.only_own_times for curves in models)


def published_horizons(cohort: Cohort, models: Collection[Curves]) -> np.ndarray:
    """The published times that the follow-up reaches, and at which every model answers."""
    shapeless = [curves for curves in models if curves.origin.only_own_times]
    end = min(map(cohort.reach, models))
    times = reached(shapeless[0], end)
    for curves in shapeless[1:]:
        times = times[np.isin(curves.origin.as_published(times), curves.origin.own_times)]
    if not len(times):
        published = " and at ".join(map(published_times, shapeless))
        raise ValueError(
            f"The curves give risks only at {published}, which leaves no time to score them at: follow-up runs to "
            f"{cohort.observed_times[-1]:g}. Check that all are in the same unit, or pass `y` to as_curves as well."
        )
    return times


def reached(curves: Curves, end: float) -> np.ndarray:
    """The curves' published times up to `end`. Follow-up that ends on day 1,825 reaches five years, on that day."""
    published = np.array(curves.origin.own_times, np.float64)
    last = curves.origin.as_published(np.array(end))
    return np.minimum(published[published <= max(float(last), end)], end)
