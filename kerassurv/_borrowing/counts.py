"""A prior and a cohort on one grid, as the regressions that compare them take them."""

from dataclasses import dataclass

import numpy as np

from kerassurv._core.baseline import baseline_increments
from kerassurv._core.curves import Curves
from kerassurv._core.event_windows import window_counts, windows
from kerassurv._core.exposure import compute_exposure, find_continuous_intervals
from kerassurv._core.outcome import Outcome
from kerassurv._core.regression import sample_rows
from kerassurv._core.targets import log_probs_of, observed_counts, on_grid, spans

INCREMENT_RANGE = (1e-7, 20.0)


@dataclass(frozen=True)
class Gridded:
    """A prior's hazard increments `(rows, K, q)`, and how much of each interval it speaks for, `(1 or rows, K, q)`."""

    increments: np.ndarray
    covered: np.ndarray

    @classmethod
    def of(cls, curves: Curves, edges: np.ndarray, merged: tuple[int, ...]) -> Gridded:
        """It is silent on a cause that it does not tell apart from no event."""
        increments, covered = on_grid(curves, edges)
        if len(covered) > 1:
            # Rows that it has left take the others' mean, which keeps them out of the way of any regression.
            mean = (increments * covered[..., None]).sum(0) / np.maximum(covered.sum(0), 1e-300)[:, None]
            increments = np.where(covered[..., None] > 0, increments, mean)
        speaks = [0 not in merged or cause not in merged for cause in range(1, curves.causes + 1)]
        return cls(increments, covered[..., None] * speaks)

    def __getitem__(self, rows: np.ndarray | slice) -> Gridded:
        return Gridded(self.increments[rows], self.covered if len(self.covered) == 1 else self.covered[rows])

    def completed(self, baseline: np.ndarray) -> np.ndarray:
        """The increments, with a `baseline`, `(K, q)`, wherever the prior says nothing."""
        return self.covered * self.increments + (1 - self.covered) * baseline


@dataclass(frozen=True)
class LocalCounts:
    """What happened to some `rows` of the cohort: weighted `counts`, `(rows, K, q + 1)`, with each row's own.

    Events in `windows` are not among those counts. `under` adds them, using the `baseline` where a prior is silent.
    """

    rows: np.ndarray
    counts: np.ndarray
    weight: np.ndarray
    subject: np.ndarray
    continuous: np.ndarray
    subject_copies: np.ndarray | float = 1.0
    windows: np.ndarray | None = None
    baseline: np.ndarray | None = None

    @classmethod
    def of(cls, outcome: Outcome, edges: np.ndarray) -> LocalCounts:
        rows = sample_rows(outcome.weight)
        sample = outcome[rows]
        continuous = find_continuous_intervals(sample, edges)
        counts = observed_counts(np, spans(sample, edges, continuous), len(edges) - 1, outcome.causes)
        unplaced = (windows(sample, edges), baseline_increments(sample, edges)) if sample.interval_censored else ()
        weighted = counts * sample.weight[:, None, None]
        return cls(rows, weighted, sample.weight, sample.subject_numbers, continuous, sample.subject_copies, *unplaced)

    def under(self, prior: Gridded) -> np.ndarray:
        """All the counts, with each window's event spread as this prior, for these rows alone, would have it."""
        if self.windows is None or self.baseline is None:
            return self.counts
        spread, _ = window_counts(self.windows, log_probs_of(prior.completed(self.baseline)), self.continuous)
        return self.counts + spread * self.weight[:, None, None]

    def events_and_expected(self, prior: Gridded, cause: int) -> tuple[np.ndarray, np.ndarray]:
        """Of one cause (from 0), while the prior speaks; each `(rows, K)`. `prior` is for these rows alone."""
        increments = np.clip(prior.increments, *INCREMENT_RANGE)
        counts = self.under(prior) * prior.covered[..., cause, None]
        exposure = compute_exposure(counts, increments.sum(-1), self.continuous)
        return counts[..., cause + 1], exposure * increments[..., cause]

    def overcounting(self, prior: Gridded, cause: int) -> float:
        """How far uneven weights and a subject's several rows overstate the evidence."""
        events, expected = self.events_and_expected(prior, cause)
        return overcounting((events - expected).sum(1), self.weight, self.subject, self.subject_copies)


def overcounting(residuals: np.ndarray, weight: np.ndarray, subject: np.ndarray, copies: np.ndarray | float) -> float:
    """The sandwich estimate of the variance of observed minus expected events, over the naive one.

    `residuals` are each row's, times its `weight`. `copies` is `Outcome.subject_copies`.
    """
    by_subject = np.bincount(subject, residuals / np.sqrt(copies))
    naive = residuals @ (residuals / weight)
    return max(float(by_subject @ by_subject / (naive + 1e-300)), 1.0)


def trend(covered: np.ndarray) -> np.ndarray:
    """From -1/2 to 1/2 over the intervals up to the last in which a prior speaks. `covered` is `(1 or rows, K)`."""
    count = 1 + np.flatnonzero(covered.any(0)).max(initial=0)
    return np.minimum((np.arange(covered.shape[1]) + 0.5) / count, 1) - 0.5
