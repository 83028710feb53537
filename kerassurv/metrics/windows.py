"""Sorting rows by risk over a stretch of time, so that only those near an event's own risk need a closer look."""

from typing import NamedTuple

import numpy as np

from kerassurv.metrics.dominance import running_sum
from kerassurv.metrics.ranking import TIE
from kerassurv.metrics.risk_paths import Line, RiskPaths


class Windows(NamedTuple):
    """The rows in order of risk, and three places in that order for each event.

    Attributes:
        order: The rows, from the lowest risk in the middle of the stretch to the highest.
        paths: Their paths, in that order.
        below_end: Rows before this place are below the event throughout.
        tied_end: From there to this place they are tied with it throughout.
        crossing_end: From there to this place, the window, they may be on either side. Later rows are above it.
    """

    order: np.ndarray
    paths: RiskPaths
    below_end: np.ndarray
    tied_end: np.ndarray
    crossing_end: np.ndarray

    @property
    def widths(self) -> np.ndarray:
        return self.crossing_end - self.tied_end


def find_windows(paths: RiskPaths, event_paths: RiskPaths, start: float, end: float) -> Windows:
    """The windows of some events among some rows, from one fraction of an interval to another."""
    order = np.argsort(paths.at((start + end) / 2))
    paths = paths[order]
    lower, upper = paths.between(start, end)
    event_lower, event_upper = event_paths.between(start, end)
    # Unlike the rows' own bounds, these rise along the order, so they can be searched.
    highest_so_far = Line(*(np.maximum.accumulate(side) for side in upper))
    lowest_from_here = Line(*(np.minimum.accumulate(side[::-1])[::-1] for side in lower))

    # A binary search is several times faster when what it looks for comes in order.
    rising = np.argsort(event_lower.late)
    below_end, crossing_end = np.empty((2, len(rising)), np.int64)
    below_end[rising] = np.minimum(
        np.searchsorted(highest_so_far.early, event_lower.early[rising] - TIE),
        np.searchsorted(highest_so_far.late, event_lower.late[rising] - TIE),
    )
    crossing_end[rising] = np.maximum(
        np.searchsorted(lowest_from_here.early, event_upper.early[rising] + TIE, "right"),
        np.searchsorted(lowest_from_here.late, event_upper.late[rising] + TIE, "right"),
    )

    # Many rows can share a value or a whole curve. A window that holds only such ties needs no evaluating.
    first = np.minimum(below_end, len(order) - 1)
    last = np.maximum(crossing_end - 1, 0)
    none_above = _never_above(highest_so_far.take(last), event_lower)
    none_below = _never_above(event_upper, lowest_from_here.take(first))
    tied = none_above & none_below
    tied |= _all_copies(paths, event_paths, first, last, ~tied)
    return Windows(order, paths, below_end, np.where(tied, crossing_end, below_end), crossing_end)


def _never_above(line: Line, other: Line) -> np.ndarray:
    return (line.early - other.early <= TIE) & (line.late - other.late <= TIE)


def _all_copies(
    paths: RiskPaths, event_paths: RiskPaths, first: np.ndarray, last: np.ndarray, in_doubt: np.ndarray
) -> np.ndarray:
    """Whether the rows from `first` to `last` all have an event's own path. It is looked into only if that may pay."""
    starts_with_a_copy = paths[first].equals(event_paths)
    if not (starts_with_a_copy & in_doubt & (last > first)).any():
        return np.zeros(len(first), bool)
    changes = running_sum(~paths[1:].equals(paths[:-1]))
    return starts_with_a_copy & (changes[first] == changes[last])
