"""Telling whether another library's model was fitted on the local rows, from the follow-up times that it keeps.

Two cohorts share many times by chance when both count in days. The control for that is the same local times moved
by a few recording steps: they are as dense and lie on the same lattice, but are nobody's own.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import chi2, chi2_contingency
from scipy.stats.contingency import expected_freq

from kerassurv._core.outcome import Outcome
from kerassurv._core.roundoff import FLOAT32_SLACK, snap
from kerassurv._core.subjects import count_by
from kerassurv._core.types import Rows

_STANDARD_ERRORS = 3.5
_LEAST_SHARE = 0.1
_MOST_TIMES_LOOKED_UP = 2_000
_NEAR_SHIFTS = np.array([-3, -2, -1, 1, 2, 3])
# Enough steps to span a year of days, so that weekly, monthly and yearly visits all show.
_FAR_SHIFTS = np.arange(1, 401)
# A time matches within this share of a step, which allows for days that were turned into years and rounded.
_TOLERANCE = 1 / 8
# Counts are compared where both cohorts should have this many, and agree too well below this p-value.
_LEAST_EXPECTED = 2
_TOO_WELL = 1e-6
# A few small counts are often exactly equal, which the chi-square distribution does not allow for.
_FEWEST_COUNTS = 12


@dataclass(frozen=True)
class StoredTimes:
    """A model's training times, as a `Memory`.

    Attributes:
        times: The distinct times, rising.
        counts: How many training rows had each, if the model kept that.
    """

    times: np.ndarray
    counts: np.ndarray | None = None

    @classmethod
    def of_rows(cls, times: ArrayLike) -> StoredTimes:
        values = np.asarray(times, np.float64)
        return cls(*np.unique(values[np.isfinite(values)], return_counts=True))

    @classmethod
    def of_distinct(cls, times: ArrayLike) -> StoredTimes:
        return cls(cls.of_rows(times).times)

    def __getitem__(self, rows: Rows) -> StoredTimes:
        return self

    def share_seen(self, outcome: Outcome) -> float:
        """The share of these rows that the model was fitted on; 0 unless it is plainly a tenth or more."""
        outcome = outcome[outcome.weight > 0]
        if len(self.times) < 2 or not len(outcome):
            return 0.0
        times, slot = np.unique(snap(outcome.time, self.times, FLOAT32_SLACK), return_inverse=True)
        # A time that several subjects share may be a scheduled visit, which another cohort would have too.
        lone = times[count_by(slot, outcome.subject, len(times)) == 1]
        share = max(self._share_matched(lone, times), self._share_by_counts(times, np.bincount(slot)))
        return min(share, 1.0) if share >= _LEAST_SHARE else 0.0

    def _share_matched(self, lone: np.ndarray, all_times: np.ndarray) -> float:
        """The share of the `lone` times that are stored ones beyond chance."""
        step = _recording_step(np.union1d(all_times, self.times))
        lone = lone[:: 1 + len(lone) // _MOST_TIMES_LOOKED_UP]
        # Near the ends, the control would fall off the stored times. Past them, a row is surely new.
        margin = _NEAR_SHIFTS.max() * step
        inside = lone[(lone >= self.times[0] + margin) & (lone <= self.times[-1] - margin)]
        outside = np.count_nonzero((lone < self.times[0]) | (lone > self.times[-1]))

        matched = self._holds(inside, step)
        by_chance = self._holds(inside + step * _NEAR_SHIFTS[:, None], step).mean(0)
        excess = matched - by_chance
        if excess.sum() <= _STANDARD_ERRORS * np.sqrt(excess @ excess):
            return 0.0
        # Where times favour a coarser lattice, such as whole months among days, some longer shift matches as well.
        shifts = step * _FAR_SHIFTS[:, None]
        echoes = (self._holds(inside + shifts, step).sum(1) + self._holds(inside - shifts, step).sum(1)) / 2
        if matched.sum() - echoes.max() < excess.sum() / 2:
            return 0.0
        return float(excess.sum() / (np.sum(1 - by_chance) + outside))

    def _share_by_counts(self, times: np.ndarray, counts: np.ndarray) -> float:
        """The share seen, if the two cohorts' counts at each time agree too well to be independent.

        This serves where times are so coarse that none is anyone's own. With m rows in common, Pearson's
        chi-square for the two-row table is about `1 - 2 m / (n1 + n2)` times its degrees of freedom.
        """
        if self.counts is None:
            return 0.0
        either = np.union1d(times, self.times)
        ours = np.bincount(np.searchsorted(either, times), counts, len(either))
        theirs = np.bincount(np.searchsorted(either, self.times), self.counts, len(either))
        table = _well_filled(np.stack([ours, theirs]))
        if table.shape[1] < _FEWEST_COUNTS or table[0].sum() < _LEAST_SHARE * ours.sum():
            return 0.0

        statistic, _, freedom, _ = chi2_contingency(table, correction=False)
        if chi2.cdf(statistic, freedom) > _TOO_WELL:
            return 0.0
        in_common = (1 - statistic / freedom) * table.sum() / 2
        return float(in_common / table[0].sum())

    def _holds(self, times: np.ndarray, step: float) -> np.ndarray:
        """Whether there is a stored time at each of these."""
        slack = _TOLERANCE * step
        return np.searchsorted(self.times, times + slack, "right") > np.searchsorted(self.times, times - slack)


def _well_filled(table: np.ndarray) -> np.ndarray:
    """The columns in which both cohorts should have a few rows. Leaving some out changes what the rest should have."""
    while table.size:
        enough = expected_freq(table).min(0) >= _LEAST_EXPECTED
        if enough.all():
            break
        table = table[:, enough]
    return table


def _recording_step(times: np.ndarray) -> float:
    """A small gap between the distinct times. It is not the smallest, which may be that of a stray half day."""
    gaps = np.diff(times)
    real = gaps[gaps > FLOAT32_SLACK * times[1:]]
    return float(np.quantile(real if real.size else gaps, 0.1, method="lower"))
