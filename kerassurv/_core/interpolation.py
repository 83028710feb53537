"""Reading curves between their edges. `xp` is NumPy for `Curves` and `keras.ops` inside graphs.

A model gives only p, the probability of no event in a whole interval. For the first fraction f of it, that
probability is (Kvamme and Borgan, 2019):

    constant_hazard     p^f
    constant_density    1 - f (1 - p)
    step                1

Past the last edge, where f is above 1, all three continue as p^f.

The functions share these arguments:

    stay       log p, `(rows, K)`.
    times      `(T,)` if all rows share them, or `(rows, T)`.
    skipped    The fraction of each interval that a row is known to have survived, `(rows, K)`.
"""

from typing import NamedTuple

import numpy as np

from kerassurv._core.grid import locate
from kerassurv._core.types import ArrayModule, Tensor

INTERPOLATIONS = ("constant_hazard", "constant_density", "step")

# Stands for log(0): its exponential is still a positive float64.
LOG_ZERO = -700.0
# Keeps a curve that just touches a target from missing it by rounding.
_SLACK = 1e-12
# Up to this many intervals x times, a matrix product is several times faster than a running sum.
_MOST_MATRIX_CELLS = 10_000


class _Path(NamedTuple):
    """The way from time 0 to each of some times."""

    interval: Tensor  # The interval that holds each time.
    across: Tensor  # Log survival across each whole interval, `(rows, K)`.
    within: Tensor  # Log survival from the start of each time's interval to the time, `(rows, T)`.


def part_stay(xp: ArrayModule, stay: Tensor, fraction: Tensor, interpolation: str) -> Tensor:
    """The log-probability of no event in the first `fraction` of an interval."""
    at_constant_hazard = stay * fraction
    if interpolation == "constant_hazard":
        return at_constant_hazard

    is_inside = fraction < 1
    if interpolation == "constant_density":
        # Past the interval's end, 1 - f (1 - p) could be negative and have no log.
        safe_fraction = xp.where(is_inside, fraction, xp.zeros_like(fraction))
        inside = xp.log1p(safe_fraction * xp.expm1(stay))
    else:
        inside = xp.zeros_like(at_constant_hazard)
    return xp.where(is_inside, inside, at_constant_hazard)


def log_survival(
    xp: ArrayModule, stay: Tensor, edges: Tensor, times: Tensor, interpolation: str, skipped: Tensor | None = None
) -> Tensor:
    """The log-probability of no event by each time, `(rows, T)`."""
    path = _path_to(xp, stay, edges, times, interpolation, skipped)
    return _sum_up_to(xp, path.across, path.interval) + path.within


def incidence(
    xp: ArrayModule,
    log_probs: Tensor,
    cause: int,
    edges: Tensor,
    times: Tensor,
    interpolation: str,
    skipped: Tensor | None = None,
) -> Tensor:
    """The probability of `cause` by each time, `(rows, T)`.

    Each interval adds (survival to its start) * (the cause's share of its events) * (the chance of any event).
    """
    path = _path_to(xp, log_probs[..., 0], edges, times, interpolation, skipped)
    # What an interval would add if an event in it were certain. The chance of one is -expm1(log survival).
    at_stake = xp.exp(sum_before(xp, path.across)) * cause_share(xp, log_probs, cause)
    from_earlier_intervals = _sum_up_to(xp, -at_stake * xp.expm1(path.across), path.interval)
    return from_earlier_intervals - pick(xp, at_stake, path.interval) * xp.expm1(path.within)


def hazard(xp: ArrayModule, stay: Tensor, edges: Tensor, times: Tensor, interpolation: str) -> Tensor:
    """Events per unit of time, `(rows, T)`. Steps have no rate, so they give the interval's mean."""
    interval, fraction = locate(xp, edges, times)
    own_stay = pick(xp, stay, interval)
    width = _width(xp, edges, interval)
    if interpolation != "constant_density":
        return -own_stay / width

    # The density, 1 - p per interval, falls on ever fewer survivors.
    log_survivors = part_stay(xp, own_stay, fraction, interpolation)
    survivors = xp.exp(xp.maximum(log_survivors, LOG_ZERO))
    per_interval = xp.where(fraction <= 1, -xp.expm1(own_stay) / survivors, -own_stay)
    return per_interval / width


def invert(xp: ArrayModule, stay: Tensor, edges: Tensor, target: Tensor, interpolation: str) -> Tensor:
    """The first time at which log survival falls to `target`, `(rows, T)`, with the last hazard continued."""
    at_start = sum_before(xp, stay)
    starts_above_target = at_start[:, None, 1:] > target[..., None] + _SLACK
    interval = xp.count_nonzero(starts_above_target, axis=-1)

    # The bound keeps an interval without hazard from dividing by zero.
    own_stay = xp.minimum(pick(xp, stay, interval), -1e-300)
    needed = xp.minimum(target - pick(xp, at_start, interval), 0.0)
    is_reached = needed >= own_stay - _SLACK
    inside = xp.minimum(_fraction_for(xp, own_stay, needed, interpolation), 1.0)
    past_last_edge = needed / own_stay
    fraction = xp.where(is_reached, inside, past_last_edge)
    return xp.take(edges, interval) + fraction * _width(xp, edges, interval)


def cause_share(xp: ArrayModule, log_probs: Tensor, cause: int) -> Tensor:
    """A cause's part of each interval's events, `(rows, K)`; or simply 1 if it is the only cause."""
    # Cause by cause, because a sum over so short an axis would not vectorise.
    all_over_own = 1
    for other in range(1, log_probs.shape[-1]):
        if other != cause:
            log_ratio = log_probs[..., other] - log_probs[..., cause]
            all_over_own = all_over_own + xp.exp(xp.minimum(log_ratio, -LOG_ZERO))
    return 1 / all_over_own


def pick(xp: ArrayModule, values: Tensor, interval: Tensor) -> Tensor:
    """Each row's values `(rows, K)` in the given intervals, `(T,)` or `(rows, T)`."""
    if len(interval.shape) == 1:
        return xp.take(values, interval, axis=1)
    return xp.take_along_axis(values, interval, axis=1)


def sum_before(xp: ArrayModule, values: Tensor) -> Tensor:
    """The sum over all earlier intervals, along the last axis."""
    nothing = xp.zeros_like(values[..., :1])
    running = xp.cumsum(values, axis=-1)
    return xp.concatenate([nothing, running[..., :-1]], axis=-1)


def _sum_up_to(xp: ArrayModule, values: Tensor, interval: Tensor) -> Tensor:
    """Each row's sum over the intervals before the given ones."""
    intervals = values.shape[1]
    times_are_shared = len(interval.shape) == 1
    if times_are_shared and intervals * interval.shape[0] <= _MOST_MATRIX_CELLS:
        is_earlier = np.arange(intervals, dtype=np.int32)[:, None] < interval
        return xp.matmul(values, xp.where(is_earlier, np.ones(1), np.zeros(1)))
    return pick(xp, sum_before(xp, values), interval)


def _path_to(
    xp: ArrayModule, stay: Tensor, edges: Tensor, times: Tensor, interpolation: str, skipped: Tensor | None
) -> _Path:
    interval, fraction = locate(xp, edges, times)
    within = part_stay(xp, pick(xp, stay, interval), fraction, interpolation)
    if skipped is None:
        return _Path(interval, stay, within)

    # What a row is known to have survived carries no risk.
    survived = part_stay(xp, stay, skipped, interpolation)
    within = xp.minimum(within - pick(xp, survived, interval), 0.0)
    return _Path(interval, stay - survived, within)


def _fraction_for(xp: ArrayModule, stay: Tensor, needed: Tensor, interpolation: str) -> Tensor:
    """The inverse of `part_stay`: the fraction of an interval over which log survival falls by `needed`."""
    if interpolation == "step":
        return xp.sign(-needed)
    if interpolation == "constant_density":
        return xp.expm1(needed) / xp.expm1(stay)
    return needed / stay


def _width(xp: ArrayModule, edges: Tensor, interval: Tensor) -> Tensor:
    return xp.take(edges[1:] - edges[:-1], interval)
