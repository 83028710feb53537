"""Putting rows in order of risk."""

import numpy as np

from kerassurv._core.curves import Curves
from kerassurv._core.instants import end_of_time_zero
from kerassurv.metrics.cohort import Cohort

# Risks closer than this are tied: values that were equal as typed differ by rounding once in logs.
TIE = 1e-12


def ranks_of(risk: np.ndarray) -> np.ndarray:
    """Ranks from 0 with no gaps. Tied risks share one."""
    order = np.argsort(risk)
    rises = np.diff(risk[order], prepend=risk[order[0]]) > TIE
    rank = np.empty(len(risk), np.int64)
    rank[order] = np.cumsum(rises)
    return rank


def rankable(cohort: Cohort, curves: Curves, cause: int | None) -> Curves:
    """Curves that put the rows in order at every time, as concordance needs.

    Most curves do so themselves. Those that answer only at published times are interpolated linearly between them,
    and held constant before the first and after the last. Where the published times agree on an order, it is kept.
    """
    if not curves.origin.only_own_times:
        return curves
    published = np.array(curves.origin.own_times)
    risks = curves.risk(published, cause)
    # The first risks arrive in the instant at time 0, so that even the earliest event sees their order.
    all_times = np.append(cohort.observed_times, published)
    times = [end_of_time_zero(all_times), *published, 2 * all_times.max()]
    padded = np.pad(risks, ((0, 0), (1, 1)), mode="edge")
    return Curves.from_incidence(times, padded, interpolation="constant_density", extrapolate=True)
