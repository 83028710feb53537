"""Choosing the edges of the time grid for a cohort."""

from dataclasses import replace

import numpy as np

from kerassurv._core import limits
from kerassurv._core.instants import are_instants, edges_around, find_heaps
from kerassurv._core.messages import check_count
from kerassurv._core.outcome import Outcome, read_outcome
from kerassurv._core.roundoff import FLOAT32_SLACK, snap
from kerassurv._core.subjects import FEWEST_TO_STORE, first_rows
from kerassurv._core.types import Outcomes

# Times are periods if they fill this much of an evenly spaced series.
_LEAST_FILLED = 0.75
# A stored first or last edge is rounded outward, in steps of this share of the mean follow-up.
_ROUNDING_STEP = 0.05
# Up to one interval in this many subdivides the start of follow-up.
_INTERVALS_PER_EARLY_EDGE = 6


def time_grid(y: Outcomes, intervals: int = 20) -> np.ndarray:
    """Edges from 0 to the longest follow-up, for at most `intervals` intervals.

    With that many distinct times or fewer, those times are the edges. Otherwise each interval holds an
    equal part of a half-and-half mix of events and elapsed time: quantiles alone would leave one long
    last interval, and equal spacing alone would miss a steep start. A time at which events are heaped, 0
    included, gets a very narrow interval of its own, so that its risk arrives neither early nor late.

    Args:
        y: The outcomes, from `ks.outcomes`.
        intervals: The most intervals to make.

    Returns:
        The rising edges, `(K + 1,)`.

    Example:
        >>> ks.time_grid(ks.outcomes([1, 2, 2, 7], [1, 0, 1, 1]))
        array([0., 1., 2., 7.])
    """
    given = _checked(read_outcome(y), intervals)
    outcome = _as_recorded(given)
    times = np.unique(outcome.time)
    heaps = _heaps(outcome, times, intervals)
    every_time = _with_instants(times, heaps, times)
    if len(every_time) <= intervals + 1:
        return every_time

    events = np.sort(_events_outside(given, heaps).time)
    # Each event is a step: the share of events rises while time stands still.
    knots = np.repeat(events, 2)
    shares = np.repeat(np.linspace(0, 1, len(events) + 1), 2)[1:-1]
    ends = (outcome.entry.min(), times[-1])
    step = 1.0 if np.array_equal(times, np.round(times)) else None
    return _balanced(knots, shares, ends, heaps, times, step, intervals)


def storable_grid(outcome: Outcome, intervals: int) -> np.ndarray:
    """As `time_grid`, for a model file: no edge is the time of one or two subjects.

    A change of the unit of time scales these edges, and changes nothing else.
    """
    given = _checked(outcome, intervals)
    outcome = _as_recorded(given)
    times, rows = np.unique(outcome.time, return_counts=True)
    _, subjects = np.unique(outcome.time[first_rows(outcome.time, outcome.subject)], return_counts=True)
    shared = subjects >= FEWEST_TO_STORE
    share_of_rows = rows[shared].sum() / len(outcome)
    heaps = _heaps(outcome, times, intervals)
    ends = _rounded_ends(outcome, last_is_shared=shared[-1])

    periods = _periods(times, intervals)
    if periods is not None or share_of_rows > 0.9:
        common = np.append(times[shared], ends[1]) if periods is None else periods
        every_time = _with_instants(common, heaps, times)
        if len(every_time) <= intervals + 1:
            return every_time

    events = _events_outside(given, heaps)
    knots = _group_means(events.time[first_rows(events.time, events.subject)])
    shares = (np.arange(len(knots)) + 0.5) / max(len(knots), 1)
    # Where most times are tied, an interval between two recorded times would hold nothing.
    step = _recording_step(times) if share_of_rows > 0.5 else None
    edges = _balanced(knots, shares, ends, heaps, times, step, intervals)
    early_edges = np.zeros(0) if given.interval_censored else _find_early_edges(knots, edges, step, intervals)
    if not len(early_edges):
        return edges
    edges = _balanced(knots, shares, ends, heaps, times, step, intervals - len(early_edges))
    return np.union1d(edges, snap(snap(early_edges, times, FLOAT32_SLACK), edges, FLOAT32_SLACK))


def _find_early_edges(knots: np.ndarray, edges: np.ndarray, step: float | None, intervals: int) -> np.ndarray:
    """Return edges that halve the first interval's events again and again, down to a few.

    Near time 0 a hazard can change by orders of magnitude, so one constant rate would not do for the first interval.
    """
    first_edge = edges[1:][~are_instants(edges)][0]
    knot_count = np.searchsorted(knots, first_edge)
    edge_count = min(int(np.log2(max(knot_count / 2, 1))), intervals // _INTERVALS_PER_EARLY_EDGE)
    if not edge_count:
        return np.zeros(0)
    early_edges = knots[np.geomspace(2, knot_count, edge_count, endpoint=False).round().astype(np.int64) - 1]
    early_edges = early_edges if step is None else np.round(early_edges / step) * step
    return np.unique(early_edges[(early_edges > 0) & (early_edges < first_edge)])


def _checked(outcome: Outcome, intervals: int) -> Outcome:
    check_count("intervals", intervals)
    limits.check(intervals, limits.INTERVALS, "intervals")
    outcome.require_events()
    if not outcome.time.any():
        raise ValueError("Column 'time' is 0 in every row, so there is no follow-up to model.")
    return outcome


def _as_recorded(outcome: Outcome) -> Outcome:
    """Each window as two censored rows, one for each end. Events that are found at one visit are no heap."""
    if not outcome.interval_censored:
        return outcome
    opened = np.flatnonzero(outcome.in_a_window & (outcome.known_free > outcome.entry))
    rows = np.append(np.arange(len(outcome)), opened)
    time = np.append(outcome.time, outcome.known_free[opened])
    event = np.where(outcome.in_a_window, 0, outcome.event)[rows]
    return replace(outcome[rows], time=time, event=event, subject=outcome.subject_numbers[rows], last_free=None)


def _events_outside(outcome: Outcome, heaps: np.ndarray) -> Outcome:
    outcome = outcome.at_midpoints()
    return outcome[(outcome.event > 0) & ~np.isin(outcome.time, heaps)]


def _heaps(outcome: Outcome, times: np.ndarray, intervals: int) -> np.ndarray:
    """As many heaps as leave room for the rest of the grid. Periods have an interval each already."""
    heaps = find_heaps(outcome)
    if _periods(times, intervals) is not None:
        heaps = heaps[heaps == 0]
    return heaps[: intervals // 3]


def _with_instants(edges: np.ndarray, heaps: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.unique([0.0, *edges, *edges_around(heaps, times)])


def _recording_step(times: np.ndarray) -> float | None:
    """The step of which all the sorted distinct times are multiples, such as a day, if two are one step apart."""
    gaps = np.diff(times, prepend=0)
    most_steps = times[-1] / gaps[gaps > 0].min()
    if most_steps > 0.1 / FLOAT32_SLACK:
        return None
    step = times[-1] / np.round(most_steps)
    return float(step) if np.allclose(times / step, np.round(times / step), rtol=0, atol=1e-3) else None


def _periods(times: np.ndarray, intervals: int) -> np.ndarray | None:
    """The ends of the periods, if time is counted in no more than `intervals` of them."""
    step = _recording_step(times)
    if step is None:
        return None
    count = round(times[-1] / step)
    if count > intervals or np.count_nonzero(times) < _LEAST_FILLED * count:
        return None
    return snap(step * np.arange(1, count + 1), times, 1e-3)


def _rounded_ends(outcome: Outcome, last_is_shared: bool) -> tuple[float, float]:
    """A time at or before the first entry, and one at or after the last exit."""
    step = _ROUNDING_STEP * (outcome.time - outcome.entry).mean()
    first = outcome.entry.min()
    last = outcome.time.max()
    if outcome[outcome.entry == first].subject_count < FEWEST_TO_STORE:
        first = np.floor(first / step) * step
    return first, last if last_is_shared else (np.floor(last / step) + 1) * step


def _group_means(times: np.ndarray) -> np.ndarray:
    """The means of the sorted times, taken in groups that are too large to give anyone's away."""
    groups = len(times) // FEWEST_TO_STORE
    if not groups:
        return times[:0]
    group = np.arange(len(times)) * groups // len(times)
    return np.bincount(group, np.sort(times)) / np.bincount(group)


def _balanced(
    knots: np.ndarray,
    shares: np.ndarray,
    ends: tuple[float, float],
    heaps: np.ndarray,
    times: np.ndarray,
    step: float | None,
    intervals: int,
) -> np.ndarray:
    """Edges that share out events and elapsed time equally, around the heaps' instants.

    `shares` is the share of the events that has happened by each of the `knots`. Inner edges are multiples of `step`.
    """
    first, last = ends
    knots = np.concatenate([[first], knots, [last]])
    elapsed = (knots - first) / (last - first)
    mix = (np.concatenate([[0], shares, [1]]) + elapsed) / 2
    # Before the first entry nobody is at risk, so that stretch is one interval.
    start = [first] if first > 0 and intervals > 1 else []
    parts = max(intervals - len(start) - len(edges_around(heaps, times)), 1)
    inner = np.interp(np.arange(1, parts) / parts, mix, knots)
    if step is not None:
        inner = np.round(inner / step) * step
    inner = snap(inner, times, FLOAT32_SLACK)
    inner = inner[(inner > first) & (inner < last)]
    return _with_instants(np.concatenate([start, inner, [last]]), heaps, times)
