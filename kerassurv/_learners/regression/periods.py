"""The regression's view of time and of the rows: a few periods, and each row's events and exposure in them."""

from dataclasses import dataclass

import numpy as np

from kerassurv._borrowing.counts import overcounting
from kerassurv._core.event_windows import windows
from kerassurv._core.exposure import compute_truncated_exponential_mean, find_continuous_intervals
from kerassurv._core.instants import are_instants
from kerassurv._core.outcome import Outcome
from kerassurv._core.targets import spans

_PERIODS = 10
_MOST_INSTANTS = 4
# More rows than this would cost time, and the network makes better use of them.
_MOST_ROWS = 10_000


@dataclass(frozen=True)
class Periods:
    """Runs of the grid's intervals. `of` is each interval's period, and `trend` is each period's place in time."""

    of: np.ndarray
    trend: np.ndarray

    @classmethod
    def on(cls, edges: np.ndarray, thin: np.ndarray) -> Periods:
        """The first few instants get a period each, since a heap of events says little about the times around it.

        A `thin` interval, with hardly anyone at risk, joins the period of the nearest that is not.
        """
        intervals = len(edges) - 1
        period = np.arange(intervals) * _PERIODS // intervals
        instants = np.flatnonzero(are_instants(edges))[:_MOST_INSTANTS]
        period[instants] = _PERIODS + np.arange(len(instants))
        if not thin.all():
            ample = np.flatnonzero(~thin)
            period[thin] = period[ample[np.abs(np.flatnonzero(thin)[:, None] - ample).argmin(1)]]
        period = np.unique(period, return_inverse=True)[1]
        # Effects change fastest early on. This has a mean of 0, and about the spread of a line from -1 to 1.
        position = 2.5 * (np.sqrt((np.arange(intervals) + 0.5) / intervals) - 2 / 3)
        return cls(period, np.bincount(period, position) / np.bincount(period))

    @property
    def members(self) -> np.ndarray:
        """`(K, periods)`: 1 where an interval is in a period."""
        return np.eye(len(self.trend))[self.of]

    @property
    def basis(self) -> np.ndarray:
        """The baseline's functions of the periods, `(periods, functions)`: a level, the trend, and one for each."""
        return np.column_stack([np.ones_like(self.trend), self.trend, np.eye(len(self.trend))])


@dataclass(frozen=True)
class Sample:
    """Some `rows` of a cohort, and their `outcome`. They hold about one part in `thinning` of its evidence."""

    rows: np.ndarray
    outcome: Outcome
    thinning: float

    @classmethod
    def of(cls, outcome: Outcome, rows: np.ndarray) -> Sample:
        """Events carry the evidence, so a large cohort keeps them first, and its censored rows count for more."""
        if len(rows) <= _MOST_ROWS:
            return cls(rows, outcome[rows], 1.0)
        ended = rows[outcome.event[rows] > 0]
        censored = rows[outcome.event[rows] == 0]
        room_for_events = max(_MOST_ROWS // 2, _MOST_ROWS * len(ended) // len(rows))
        kept_ended = _evenly(ended, room_for_events)
        kept_censored = _evenly(censored, max(_MOST_ROWS - len(kept_ended), 1))

        thinning = max(len(ended), 1) / max(len(kept_ended), 1)
        kept = np.append(kept_ended, kept_censored)
        sample = outcome[kept]
        sample.weight[len(kept_ended) :] *= len(censored) / max(len(kept_censored), 1) / thinning
        return cls(kept, sample, thinning)


def _evenly(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


class Exposure:
    """What happened to some rows in each period, beside what a `baseline`, `(K, q)`, expects of one cause (from 0)."""

    def __init__(self, outcome: Outcome, edges: np.ndarray, periods: Periods, baseline: np.ndarray, cause: int) -> None:
        self.periods = periods
        continuous = find_continuous_intervals(outcome, edges)
        start, stop, code = spans(outcome, edges, continuous).T
        by_period = periods.members * baseline[:, cause, None]
        self._survived = _accumulated(stop, by_period) - _accumulated(start, by_period)
        events = np.zeros_like(self._survived)
        ended = np.flatnonzero(code)
        interval = stop[ended].astype(np.int64)
        events[ended, periods.of[interval]] = code[ended] == cause + 1
        self._exact = events

        # The events in discrete intervals, whose exposure there is unknown.
        is_discrete = continuous[interval] == 0
        self._ended, interval = ended[is_discrete], interval[is_discrete]
        self._last = self._ended, periods.of[interval]
        self._own = baseline[interval, cause]
        self._others = baseline[interval].sum(1) - self._own

        # For each row with a window: what the baseline expects there of this cause in each period, and of the others.
        opens, closes, window_code = windows(outcome, edges).T
        self._unplaced = np.flatnonzero(window_code)
        opens, closes = opens[self._unplaced], closes[self._unplaced]
        of_others = baseline.sum(1, keepdims=True) - baseline[:, cause, None]
        self._in_window = np.maximum(_accumulated(closes, by_period) - _accumulated(opens, by_period), 1e-30)
        self._others_in_window = _accumulated(closes, of_others) - _accumulated(opens, of_others)
        self._is_own = (window_code[self._unplaced] == cause + 1)[:, None]

        self._weight = outcome.weight[:, None]
        residuals = (self.events(np.ones_like(events)) - self.expected(np.ones_like(events))).sum(1)
        self._weight = self._weight / overcounting(
            residuals, outcome.weight, outcome.subject_numbers, outcome.subject_copies
        )

    def events(self, relative_risk: np.ndarray) -> np.ndarray:
        """`(rows, periods)`. One in a window is shared among the periods as the hazard there is."""
        events = self._weight * self._exact
        hazard = self._in_window * relative_risk[self._unplaced]
        events[self._unplaced] = self._weight[self._unplaced] * self._is_own * hazard / hazard.sum(1, keepdims=True)
        return events

    def share_of_information(self, relative_risk: np.ndarray) -> float:
        """What is left, with the events in windows, of the information that exact times would give."""
        if not len(self._unplaced):
            return 1.0
        expected = self.expected(relative_risk).sum(1)
        residuals = self.events(relative_risk).sum(1) - expected
        return min(float(residuals @ (residuals / self._weight[:, 0]) + 1) / (expected.sum() + 1), 1.0)

    def expected(self, relative_risk: np.ndarray) -> np.ndarray:
        """Events, `(rows, periods)`. An event's discrete interval counts for the part it is expected to survive."""
        exposure = self._survived.copy()
        total = self._others + self._own * relative_risk[self._last]
        exposure[self._last] += self._own * compute_truncated_exponential_mean(np, total)
        _, total = self._window_hazards(relative_risk)
        exposure[self._unplaced] += self._in_window * compute_truncated_exponential_mean(np, total)
        return self._weight * np.maximum(exposure, 0) * relative_risk

    def log_likelihood(self, relative_risk: np.ndarray) -> float:
        """Of which `events` minus `expected` is the gradient, but for a constant."""
        total = self._others + self._own * relative_risk[self._last]
        in_the_last = self._weight[self._ended, 0] @ np.log(-np.expm1(-total) / total)
        own, total = self._window_hazards(relative_risk)
        in_windows = self._weight[self._unplaced] * (self._is_own * np.log(own) + np.log(-np.expm1(-total) / total))
        of_events = self._weight * self._exact * np.log(relative_risk)
        return float(np.sum(of_events - self._weight * self._survived * relative_risk) + in_the_last + in_windows.sum())

    def _window_hazards(self, relative_risk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cumulative hazard across each window, of this cause and of all."""
        own = (self._in_window * relative_risk[self._unplaced]).sum(1, keepdims=True)
        return own, own + self._others_in_window


def _accumulated(position: np.ndarray, by_period: np.ndarray) -> np.ndarray:
    """Each period's total up to each position on the grid, from the intervals' parts of it, `(K, periods)`."""
    interval = np.minimum(position.astype(np.int64), len(by_period) - 1)
    before = by_period.cumsum(0) - by_period
    return before[interval] + (position - interval)[:, None] * by_period[interval]
