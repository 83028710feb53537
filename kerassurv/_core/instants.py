"""Instants: intervals so narrow that they hold the events of one time, such as deaths on the day of admission.

Inside an interval, curves spread the risk evenly. A time with a large share of the events therefore gets an
interval of its own, which ends on it. Time 0 gets the one that starts on it.
"""

import numpy as np

from kerassurv._core.outcome import Outcome
from kerassurv._core.subjects import FEWEST_TO_STORE, first_rows

# An instant's width, as a share of the time at which it ends. float32 can still tell its two edges apart.
_WIDTH = 2e-5
# The width of the instant at time 0, as a share of the longest time.
_WIDTH_AT_ZERO = 1e-6

_FEWEST_IN_A_HEAP = 5
_LEAST_SHARE_OF_EVENTS = 0.02
# A heap has this many times the events of the times around it, or that many times their spacing before it.
_STANDS_OUT = 4
_NEIGHBOURS = 3
# Times that are this close, and each hold this share of the events, are one heap that the calendar has spread.
_MOST_SPREAD = 0.01
_LEAST_SHARE_IF_SPREAD = 0.04


def find_heaps(outcome: Outcome) -> np.ndarray:
    """The times at which events are heaped, the largest heap first."""
    ended = outcome[outcome.event > 0]
    event_times, counts = np.unique(ended.time[first_rows(ended.time, ended.subject)], return_counts=True)
    fewest = max(FEWEST_TO_STORE, _LEAST_SHARE_OF_EVENTS * counts.sum())
    if counts.max(initial=0) < fewest:
        return event_times[:0]

    times = np.unique(outcome.time)
    events = np.zeros(len(times), np.int64)
    events[np.searchsorted(times, event_times)] = counts
    large = events >= fewest
    window = np.ones(2 * _NEIGHBOURS + 1)
    window[_NEIGHBOURS] = 0
    inner = slice(_NEIGHBOURS, _NEIGHBOURS + len(times))
    neighbours = np.maximum(np.convolve(np.ones(len(times)), window)[inner], 1)
    around = np.convolve(np.where(_in_a_spread_heap(times, events), 0, events), window)[inner] / neighbours
    spacing = np.diff(times, prepend=0)
    isolated = spacing >= _STANDS_OUT * spacing[spacing > 0].min(initial=np.inf)
    # The margin is for chance: among many counts with a mean of 1, a few reach 5.
    towering = events >= _STANDS_OUT * (around + np.sqrt(around))
    stands_out = (events >= _FEWEST_IN_A_HEAP) & (towering | (isolated & (events >= around / 2)))

    heaps = np.flatnonzero(large & (stands_out | (times == 0)))
    return times[heaps[np.argsort(-events[heaps], kind="stable")]]


def _in_a_spread_heap(times: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Contracts of a year end on days 364, 365 and 366, each of which would hide that the others stand out."""
    is_large = events >= max(_FEWEST_IN_A_HEAP, _LEAST_SHARE_IF_SPREAD * events.sum())
    with_the_next = is_large[:-1] & is_large[1:] & (np.diff(times) <= _MOST_SPREAD * times[1:])
    return np.append(with_the_next, False) | np.append(False, with_the_next)


def edges_around(heaps: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The edges of the instants that hold these heaps. `times` are all the times that the grid must span."""
    later = heaps[heaps > 0]
    at_zero = [end_of_time_zero(times)] if (heaps == 0).any() else []
    return np.concatenate([at_zero, later * (1 - _WIDTH), later])


def end_of_time_zero(times: np.ndarray) -> float:
    """The end of the instant at time 0: a power of ten below every positive time."""
    at_most = min(_WIDTH_AT_ZERO * times.max(), times[times > 0].min() / 2)
    return float(10 ** np.floor(np.log10(at_most)))


def are_instants(edges: np.ndarray) -> np.ndarray:
    """Which of the intervals between these edges are instants, `(K,)`."""
    instants = np.diff(edges) <= 1.5 * _WIDTH * edges[1:]
    instants[0] = edges[1] <= 10 * _WIDTH_AT_ZERO * edges[-1]
    return instants
