"""Interval censoring: an event that is known only to lie in a window, `(last_free, time]`.

Such a row counts as censored at the window's start, and the window adds log P(its cause in the window | no event
before it). The gradient of that term is the gradient of some soft counts times the log-probabilities, with the counts
held fixed. They spread the event over the window in proportion to the model's own probabilities, so the one loss
serves. Within an interval the hazard is taken as constant.

`xp` is NumPy, or `keras.ops` inside a graph. A `cover` is `(..., K, q + 1)`: in the channel of a row's cause, the
part of each interval that its window takes up. It is all zeros for a row without a window.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kerassurv._core.exposure import compute_log_terms, compute_truncated_exponential_mean
from kerassurv._core.grid import elapsed, locate
from kerassurv._core.interpolation import sum_before
from kerassurv._core.outcome import Outcome
from kerassurv._core.roundoff import snap
from kerassurv._core.types import ArrayModule, Tensor

# These keep every step finite in float32.
_LEAST_HAZARD = 1e-20
_IMPOSSIBLE = -1e9
# float32 can still tell the two ends of a window this narrow apart, on any grid.
_NARROWEST = 1e-3


class Spread(NamedTuple):
    """The soft `counts` of the windows, one `(..., K)` tensor per channel, and their `log_likelihood`, `(...)`."""

    counts: list[Tensor]
    log_likelihood: Tensor


def windows(outcome: Outcome, edges: np.ndarray) -> np.ndarray:
    """Each row's window as `(start, stop, cause)`, in units of intervals. It is zeros for a row without one."""
    found = np.zeros((len(outcome), 3), np.float32)
    if not outcome.interval_censored:
        return found
    ends = snap(outcome.time, edges)
    rows = outcome.in_a_window & (ends <= edges[-1])
    start = np.add(*locate(np, edges, snap(outcome.known_free[rows], edges)))
    stop = np.add(*locate(np, edges, ends[rows]))
    found[rows] = np.stack([np.maximum(np.minimum(start, stop - _NARROWEST), 0), stop, outcome.event[rows]], 1)
    return found


def require_windows_on_grid(outcome: Outcome, edges: np.ndarray) -> None:
    """Censoring a window that the grid cuts through would drop events, and keep their survivors."""
    if not outcome.interval_censored:
        return
    cut = outcome.in_a_window & (outcome.known_free < edges[-1]) & (snap(outcome.time, edges) > edges[-1])
    if cut.any():
        raise ValueError(
            f"The last edge, {edges[-1]:g}, falls between `last_free` and `time` in {np.count_nonzero(cut):,} row(s). "
            f"Let the edges run to {outcome.time[cut].max():g} or beyond."
        )


def cover_of(xp: ArrayModule, windows: Tensor, intervals: int, causes: int) -> Tensor:
    """Expand `(..., 3)` windows to a cover."""
    inside = elapsed(xp, windows[..., 1], intervals) - elapsed(xp, windows[..., 0], intervals)
    nothing = xp.zeros_like(inside)
    by_cause = [xp.where(windows[..., 2:] == code, inside, nothing) for code in range(1, causes + 1)]
    return xp.stack([nothing, *by_cause], axis=-1)


def spread_events(
    xp: ArrayModule, cover: Sequence[Tensor], log_terms: Sequence[Tensor], continuous: Tensor = 0.0
) -> Spread:
    """`cover` and `log_terms` hold one `(..., K)` tensor per channel. See `exposure` for the `continuous` mask."""
    stay, *events = log_terms
    inside = sum(cover[1:])
    whole = xp.maximum(-stay, _LEAST_HAZARD)
    part = xp.maximum(inside * whole, _LEAST_HAZARD)

    # The log-probability of the event in each interval's part of the window.
    own = sum(xp.sign(covered) * log_prob for covered, log_prob in zip(cover[1:], events, strict=True))
    any_event_term = continuous * whole - (1 - continuous) * xp.expm1(-whole)
    in_the_part = own + xp.log(-xp.expm1(-part) / any_event_term) + sum_before(xp, inside * stay)
    logs = xp.where(inside > 0, in_the_part, _IMPOSSIBLE)

    highest = xp.max(logs, axis=-1, keepdims=True)
    odds = xp.exp(logs - highest)
    total = xp.sum(odds, axis=-1, keepdims=True)
    has_window = xp.sign(xp.max(inside, axis=-1, keepdims=True))
    here = has_window * odds / total
    later = has_window - xp.cumsum(here, axis=-1)

    exposure = inside * (later + here * compute_truncated_exponential_mean(xp, part))
    # In a discrete interval, the event's own log term already stands for some exposure.
    survived = exposure - (1 - continuous) * here * compute_truncated_exponential_mean(xp, whole)
    counts = [survived, *(here * xp.sign(covered) for covered in cover[1:])]
    return Spread(counts, (has_window * (highest + xp.log(total)))[..., 0])


def window_counts(windows: np.ndarray, log_probs: np.ndarray, continuous: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`spread_events` for arrays `(rows or 1, K, q + 1)`: counts `(rows, K, q + 1)`, and each log-likelihood."""
    _, intervals, channels = log_probs.shape
    cover = cover_of(np, windows.astype(np.float64), intervals, channels - 1)
    log_terms = compute_log_terms(np, np.unstack(log_probs.astype(np.float64), axis=-1), continuous)
    spread = spread_events(np, np.unstack(cover, axis=-1), log_terms, continuous)
    return np.stack(spread.counts, -1), spread.log_likelihood
