"""A cohort's rows in blocks that stay in cache, and the log-likelihood of their counts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kerassurv._core.event_windows import cover_of, spread_events, windows
from kerassurv._core.outcome import Outcome
from kerassurv._core.targets import observed_counts, spans

_BLOCK_CELLS = 1 << 14
_FEWEST_BLOCK_ROWS = 256
# Past this many counts, they are worked out again at each step, which is slower but takes no memory.
_MOST_CELLS_KEPT = 1 << 25


class Targets(NamedTuple):
    """What to fit: each row's `weight`, and the `share` of its counts that is the prior's. See `Task` for the rest."""

    weight: np.ndarray
    share: float = 0.0
    expected: np.ndarray | None = None
    merged: tuple[int, ...] = ()


@dataclass(frozen=True)
class Block:
    """Some `rows`, with their `design`, `(rows, inputs)`. Only the intervals that `continuous` spans concern them."""

    rows: np.ndarray
    design: np.ndarray
    spans: np.ndarray
    continuous: np.ndarray
    causes: int
    keeps_counts: bool
    windows: np.ndarray | None

    @property
    def intervals(self) -> int:
        return len(self.continuous)

    def counts(self, targets: Targets, log_terms: np.ndarray) -> tuple[np.ndarray, float]:
        """The counts that weight the gradients of `log_terms`, both `(q + 1, rows, K)`, and the log-likelihood."""
        weight = targets.weight[self.rows, None]
        observed = weight * (self._kept if self.keeps_counts else self._observed())
        log_likelihood = 0.0
        if self.windows is not None:
            log_likelihood += (1 - targets.share) * self._add_windows(observed, weight, log_terms)
        counts = observed
        if targets.expected is not None:
            expected = weight * np.moveaxis(targets.expected[self.rows], -1, 0)
            surplus = targets.share * (observed - expected)
            counts = observed - surplus
            if targets.merged:
                log_likelihood += self._restore_split(counts, surplus, log_terms, list(targets.merged))

        return counts, log_likelihood + float(np.vdot(counts, log_terms))

    def _add_windows(self, observed: np.ndarray, weight: np.ndarray, log_terms: np.ndarray) -> float:
        """Spread the events that lie in windows. Returns what their log-likelihood has beyond their counts'."""
        assert self.windows is not None
        rows = np.flatnonzero(self.windows[:, 2])
        cover = cover_of(np, self.windows[rows].astype(np.float64), self.intervals, self.causes)
        spread = spread_events(np, np.unstack(cover, axis=-1), list(log_terms[:, rows]), self.continuous)
        counts = weight[rows] * np.stack(spread.counts)
        observed[:, rows] += counts
        return float(weight[rows, 0] @ spread.log_likelihood - np.vdot(counts, log_terms[:, rows]))

    def _restore_split(
        self, counts: np.ndarray, surplus: np.ndarray, log_terms: np.ndarray, merged: list[int]
    ) -> float:
        """Among channels that a prior does not tell apart, put back the observed split, as `count_loss` does.

        Returns what the log-likelihood has beyond the sum of the changed counts times `log_terms`.
        """
        together = np.logaddexp.reduce(log_terms[merged])
        total = surplus[merged].sum(0)
        spread = total * np.exp(log_terms[merged] - together)
        beyond = (spread * log_terms[merged]).sum(0) - total * together
        if merged[0] == 0:
            # The exact likelihood factorises by cause, so the causes that the prior omits keep their observed factors.
            expected = surplus[0] * np.exp(log_terms[merged[1:]])
            spread = np.where(self.continuous > 0, np.concatenate([surplus[:1], expected]), spread)
            beyond = np.where(self.continuous > 0, (expected * (log_terms[merged[1:]] - 1)).sum(0), beyond)
        counts[merged] += surplus[merged] - spread
        return float(beyond.sum())

    @cached_property
    def _kept(self) -> np.ndarray:
        return self._observed()

    def _observed(self) -> np.ndarray:
        counts = observed_counts(np, self.spans, self.intervals, self.causes)
        return np.ascontiguousarray(np.moveaxis(counts, -1, 0))


class Rows:
    """The rows with weight. `inputs` is `(rows, inputs)`; with a prior, every row has counts in every interval."""

    def __init__(
        self, outcome: Outcome, inputs: np.ndarray, edges: np.ndarray, continuous: np.ndarray, has_prior: bool
    ) -> None:
        self.outcome = outcome
        self.inputs = inputs
        self.intervals = len(edges) - 1
        self._continuous = continuous.astype(np.float64)
        self._spans = spans(outcome, edges, continuous)
        self._windows = windows(outcome, edges) if outcome.interval_censored else None
        self._last_reached = self._spans[:, 1]
        if self._windows is not None:
            self._last_reached = np.maximum(self._last_reached, self._windows[:, 1])
        self._used = np.flatnonzero(outcome.weight)
        self._block_rows = max(_BLOCK_CELLS // self.intervals, _FEWEST_BLOCK_ROWS)
        self._keeps_counts = len(self._used) * self.intervals * (outcome.causes + 1) <= _MOST_CELLS_KEPT

        # In order of time, a block can skip the intervals that none of its rows reaches.
        ordered = self._used[np.argsort(self._last_reached[self._used], kind="stable")]
        parts = np.split(ordered, range(self._block_rows, len(ordered), self._block_rows))
        self.blocks = [self._block(rows, every_interval=has_prior) for rows in parts]

    def by_subject(self) -> Iterator[tuple[Block, np.ndarray]]:
        """Blocks of whole subjects, each with the places at which its subjects start."""
        for rows, starts in split_by_subject(self.outcome, self._block_rows):
            yield self._block(rows, every_interval=True), starts

    def _block(self, rows: np.ndarray, every_interval: bool) -> Block:
        intervals = self.intervals if every_interval else min(int(self._last_reached[rows].max()) + 1, self.intervals)
        own_windows = None if self._windows is None else self._windows[rows]
        design = self.inputs[rows].astype(np.float64)
        continuous = self._continuous[:intervals]
        return Block(rows, design, self._spans[rows], continuous, self.outcome.causes, self._keeps_counts, own_windows)


def split_by_subject(outcome: Outcome, chunk_size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows with weight in chunks of whole subjects, each with the indices at which its subjects start."""
    subject = outcome.subject_numbers
    used = np.flatnonzero(outcome.weight)
    ordered = used[np.argsort(subject[used], kind="stable")]
    sorted_subjects = subject[ordered]
    cuts = np.unique(np.searchsorted(sorted_subjects, sorted_subjects[::chunk_size]))
    for rows in np.split(ordered, cuts[1:]):
        yield rows, np.flatnonzero(np.diff(subject[rows], prepend=-1))
