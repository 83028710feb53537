"""Counting concordant pairs exactly, without visiting most of them.

Each event is compared with many rows at its own time. Events close in time are taken as a block, and the
rows are sorted once per block. A row that is below an event's own curve at both ends of the block is below
it throughout, so a binary search settles most pairs. Only a window of rows that may cross it is evaluated.
"""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kerassurv._core.curves import Curves
from kerassurv._core.grid import locate
from kerassurv.metrics.dominance import dominated, running_sum
from kerassurv.metrics.pairs import Pairs, tally
from kerassurv.metrics.ranking import TIE
from kerassurv.metrics.risk_paths import RiskPaths, by_interval
from kerassurv.metrics.windows import Windows, find_windows

# About this many pairs are evaluated at once, so that the work stays in cache.
_CELLS = 1 << 17
_ROWS_WORTH_THREADS = 30_000
_THREADS = 2
_MOST_BLOCKS_WAITING = 3
# Sorting a row into a block costs as much as evaluating this many pairs.
_PAIRS_PER_ROW = 12
# So many rows and events show how wide a block's windows are.
_SAMPLE = 2_000


class _Totals(NamedTuple):
    """The partners' weight in the concordant pairs of each event and of each row, as in `Pairs`."""

    by_event: np.ndarray
    by_row: np.ndarray


def count_concordant(
    curves: Curves, cause: int | None, events: np.ndarray, times: np.ndarray, all_pairs: list[Pairs]
) -> None:
    """Add up, in each of `all_pairs`, the pairs in which the event's row has the higher risk. A tie counts a half.

    `events` are row numbers, in the order of the `times` at which their pairs are compared.
    """
    blocks = (block for block in _blocks(curves, cause, events, times, all_pairs) if len(block.rows))
    if len(curves) >= _ROWS_WORTH_THREADS:
        counted = _count_on_threads(blocks)
    else:
        counted = ((block, block.count()) for block in blocks)
    # Blocks share rows, so their totals are added here, always in the same order.
    for block, totals in counted:
        block.pairs.by_event[:, block.events] += totals.by_event
        block.pairs.by_row[:, block.first_row :] += totals.by_row


def _blocks(
    curves: Curves, cause: int | None, events: np.ndarray, times: np.ndarray, all_pairs: list[Pairs]
) -> Iterator[_Block]:
    interval, fraction = locate(np, curves.edges, times)
    bounds = np.searchsorted(interval, np.arange(interval[-1] + 2))
    for begin, end, paths in zip(bounds, bounds[1:], by_interval(curves, cause), strict=False):
        if begin == end:
            continue
        event_paths = paths[events[begin:end]]
        for pairs in all_pairs:
            yield from _Block(pairs, begin, paths, event_paths, fraction[begin:end]).split()


def _count_on_threads(blocks: Iterator[_Block]) -> Iterator[tuple[_Block, _Totals]]:
    """`Executor.map` would draw every block at once, and each holds all rows' paths."""
    waiting: deque[tuple[_Block, Future[_Totals]]] = deque()
    with ThreadPoolExecutor(_THREADS) as threads:
        for block in blocks:
            waiting.append((block, threads.submit(block.count)))
            if len(waiting) > _MOST_BLOCKS_WAITING:
                oldest, totals = waiting.popleft()
                yield oldest, totals.result()
        for block, totals in waiting:
            yield block, totals.result()


class _Block:
    """Consecutive events inside one interval, and the rows from the first that any of them is paired with.

    Args:
        pairs: The pairs that these are a part of.
        first_event: The number of the first of these events among those of `pairs`.
        paths: The path of every row of the cohort across the interval.
        event_paths: The paths of these events' own rows.
        fraction: How far into the interval each event is.
    """

    def __init__(
        self, pairs: Pairs, first_event: int, paths: RiskPaths, event_paths: RiskPaths, fraction: np.ndarray
    ) -> None:
        self.pairs = pairs
        self.paths = paths
        self.event_paths = event_paths
        self.fraction = fraction
        self.events = slice(first_event, first_event + len(fraction))
        self.first_row = pairs.start[self.events].min()
        self.rows = pairs.rows[self.first_row :]
        self.start = pairs.start[self.events] - self.first_row
        self.row_weight = pairs.row_weight[:, self.first_row :]
        # The events' weights serve only the rows' totals, so there are none if those are not wanted.
        self.event_weight = pairs.event_weight[: len(pairs.by_row), self.events]
        self.event_risk = event_paths.at(fraction)

    def split(self) -> Iterator[_Block]:
        """This block, in as many stretches of time as are cheapest to count."""
        fraction = self.fraction
        parts = self._cheapest_parts()
        if parts < 2:
            yield self
            return
        boundaries = np.linspace(fraction[0], fraction[-1], parts + 1)[1:-1]
        cuts = np.unique([0, *np.searchsorted(fraction, boundaries, "right"), len(fraction)])
        for part in map(slice, cuts, cuts[1:], strict=False):
            first_event = self.events.start + part.start
            yield _Block(self.pairs, first_event, self.paths, self.event_paths[part], fraction[part])

    def count(self) -> _Totals:
        if len(self.start) * len(self.rows) <= _CELLS // 4:
            return self._count_every_pair()
        windows = self._windows(self.rows, self.event_paths)
        row_weight = self.row_weight.take(windows.order, 1)
        settled = self._count_settled(windows, row_weight)
        crossing = self._count_crossing(windows, row_weight)
        by_row = np.empty_like(settled.by_row)
        by_row[:, windows.order] = settled.by_row + crossing.by_row
        return _Totals(settled.by_event + crossing.by_event, by_row)

    def _cheapest_parts(self) -> int:
        """k parts sort the rows k times, and make the windows k times narrower. The sum is least at a square root."""
        events = len(self.fraction)
        large = min(events, len(self.rows)) > _PAIRS_PER_ROW and events * len(self.rows) > 32 * _CELLS
        if not large or self.fraction[0] == self.fraction[-1]:
            return 1
        some_rows = self.rows[_sample_of(len(self.rows))]
        windows = self._windows(some_rows, self.event_paths[_sample_of(events)])
        share_evaluated = np.mean(windows.widths) / len(some_rows)
        return round(np.sqrt(share_evaluated * events / _PAIRS_PER_ROW))

    def _windows(self, rows: np.ndarray, event_paths: RiskPaths) -> Windows:
        return find_windows(self.paths[rows], event_paths, self.fraction[0], self.fraction[-1])

    def _count_every_pair(self) -> _Totals:
        scores = self._double_scores(slice(None), self.paths[self.rows], np.arange(len(self.rows))) / 2
        return _Totals(self.row_weight @ scores.T, self.event_weight @ scores)

    def _count_settled(self, windows: Windows, row_weight: np.ndarray) -> _Totals:
        """The pairs that the order settles. Rows are in the windows' order, here and in the result."""
        order = windows.order
        # An event with ties is counted twice at half weight: once without the tied rows, and once with them.
        has_ties = windows.tied_end > windows.below_end
        events = np.append(np.arange(len(has_ties)), np.flatnonzero(has_ties))
        stop = np.append(windows.below_end, windows.tied_end[has_ties])
        share = np.where(has_ties, 0.5, 1.0)[events]
        start = self.start[events]
        event_weight = self.event_weight[:, events] * share

        by_event = running_sum(row_weight)[:, stop]
        stopped_by_row = np.cumsum(tally(stop, event_weight, len(order)), 1)
        by_row = event_weight.sum(1, keepdims=True) - stopped_by_row
        # Rows that leave during the block are not paired with all of its events, so some pairs come off again.
        leaving = np.flatnonzero(order < start.max())
        by_event -= dominated(order[leaving], leaving, row_weight[:, leaving], start, stop)
        by_row[:, leaving] -= dominated(-start, -stop, event_weight, -order[leaving], -leaving)
        return _Totals(tally(events, by_event * share, len(has_ties)), by_row)

    def _count_crossing(self, windows: Windows, row_weight: np.ndarray) -> _Totals:
        """The pairs that need evaluating. Rows are in the windows' order, here and in the result."""
        by_event = np.zeros((len(row_weight), len(self.start)))
        by_row = np.zeros((len(self.event_weight), len(self.rows)))
        position = windows.order.astype(np.int32)
        rows_weigh_alike = not np.ptp(row_weight, axis=1).any()
        for events, width in _groups_of_one_width(windows.widths):
            first, scores = self._score_windows(windows, position, events, width)
            if rows_weigh_alike:
                by_event[:, events] = row_weight[:, :1] * scores.sum(1, np.int32) / 2
            else:
                by_event[:, events] = np.vecdot(sliding_window_view(row_weight, width, 1)[:, first], scores / 2)
            for total, event_weight in zip(by_row, self.event_weight, strict=True):
                places = first[:, None] + np.arange(width)
                amounts = scores * (event_weight[events, None] / 2)
                np.add.at(total, places.ravel(), amounts.ravel())
        return _Totals(by_event, by_row)

    def _score_windows(
        self, windows: Windows, position: np.ndarray, events: np.ndarray, width: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Where each event's run of `width` sorted rows starts, and the double scores in it, `(events, width)`."""
        # Rows past a window are above the event and add nothing. A run that would pass the last row moves back.
        window_start = windows.tied_end[events]
        first = np.minimum(window_start, len(position) - width)

        def runs_of(values: np.ndarray) -> np.ndarray:
            return sliding_window_view(values, width)[first]

        scores = self._double_scores(events, windows.paths.map(runs_of), runs_of(position))
        # The rows that it takes in by moving back are already settled.
        moved_by = window_start - first
        moved = np.flatnonzero(moved_by)
        scores[moved] *= np.arange(width) >= moved_by[moved, None]
        return first, scores

    def _double_scores(self, events: slice | np.ndarray, paths: RiskPaths, position: np.ndarray) -> np.ndarray:
        """`(events, rows)`, in one byte each: 2 for a concordant pair, 1 for a tied one, and otherwise 0."""
        own = self.event_risk[events, None]
        others = paths.at(self.fraction[events, None])
        below = others < own - TIE
        not_above = others <= own + TIE
        paired = position >= self.start[events, None].astype(position.dtype)
        return (below.view(np.int8) + not_above.view(np.int8)) * paired.view(np.int8)


def _sample_of(size: int) -> slice:
    return slice(None, None, max(size // _SAMPLE, 1))


def _groups_of_one_width(widths: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    """The events that have a window, widest first, in groups that fit in cache; and each group's greatest width."""
    waiting = np.argsort(-widths)[: np.count_nonzero(widths)]
    while len(waiting):
        width = widths[waiting[0]]
        group, waiting = np.split(waiting, [max(_CELLS // width, 1)])
        yield group, width
