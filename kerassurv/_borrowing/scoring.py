"""Scoring held-out predictions in a way that depends on no model's grid, family or eta."""

import numpy as np

from kerassurv._borrowing.folds import Folds
from kerassurv._core.causes import CauseNumber
from kerassurv._core.curves import Curves
from kerassurv._core.event_windows import window_counts, windows
from kerassurv._core.exposure import compute_log_terms, find_continuous_intervals
from kerassurv._core.gridding import storable_grid
from kerassurv._core.outcome import Outcome
from kerassurv._core.targets import log_probs_of, observed_counts, spans
from kerassurv.metrics.cohort import Cohort
from kerassurv.metrics.scores import score_risks

_BRIER_TIMES = 25
_LOG_LOSS_INTERVALS = 10
_LOWEST_LOG_PROBABILITY = -12


class Scorer:
    """The integrated Brier score, averaged over causes; or, if it `needs_a_log_loss`, that."""

    def __init__(self, outcome: Outcome, folds: Folds, horizon: float) -> None:
        self.folds = folds
        self.cohort = Cohort(outcome[folds.scored], restart=False)
        if needs_a_log_loss(self.cohort.outcome):
            self.name = "log_loss"
            self.times = _coarse_grid(outcome[outcome.weight > 0], horizon)
        else:
            self.name = "integrated_brier_score"
            self.times = np.linspace(0, min(self.cohort.default_times()[-1], horizon), _BRIER_TIMES)

    def pooled(self, by_fold: list[Curves]) -> np.ndarray:
        """Each scored row's predictions `(rows, times, q)`, averaged over the repeats that held it out.

        They are incidences for the Brier score. For the log loss they are cumulative hazards, since an incidence
        from time 0 can round to 1 before a row enters.
        """
        total = np.zeros((len(self.folds.scored), len(self.times), self.cohort.outcome.causes))
        for rows, curves in zip(self.folds.held_out, by_fold, strict=True):
            indices = np.searchsorted(self.folds.scored, rows)
            if self.name == "log_loss":
                total[indices, 1:] += curves.increments(self.times).cumsum(1)
            else:
                total[indices] += np.stack(
                    [curves.risk(self.times, CauseNumber(cause + 1)) for cause in range(curves.causes)], -1
                )
        return total / self.folds.repeats

    def losses(self, predictions: np.ndarray) -> np.ndarray:
        """One loss per scored row."""
        if self.name == "log_loss":
            return _log_losses(self.cohort.outcome, self.times, np.diff(predictions, axis=1))
        by_cause = [self._brier_scores(predictions, cause) for cause in range(1, predictions.shape[-1] + 1)]
        return np.mean(by_cause, 0)

    def mean_and_error(self, losses: np.ndarray) -> tuple[float, float]:
        mean = self.cohort.mean(losses)
        return mean.value, self.cohort.standard_error(mean)

    def _brier_scores(self, incidence: np.ndarray, cause: int) -> np.ndarray:
        risks = incidence[..., cause - 1]
        return score_risks(self.cohort, lambda rows: risks[rows], self.times, cause, np.square).by_row


def needs_a_log_loss(outcome: Outcome) -> bool:
    """With delayed entry or interval censoring, the Brier score cannot judge the whole curve."""
    return outcome.delayed or outcome.interval_censored


def log_loss_of(outcome: Outcome, curves: Curves) -> float:
    """`Scorer`'s log loss, for any rows."""
    edges = _coarse_grid(outcome, curves.horizon)
    losses = _log_losses(outcome, edges, curves.increments(edges))
    return float(np.average(losses, weights=outcome.weight))


def _coarse_grid(outcome: Outcome, horizon: float) -> np.ndarray:
    return np.unique(np.minimum(storable_grid(outcome, _LOG_LOSS_INTERVALS), horizon))


def _log_losses(outcome: Outcome, edges: np.ndarray, increments: np.ndarray) -> np.ndarray:
    """Each row's negative log-likelihood at these hazard `increments`, `(rows, K, q)`, with its true exposure."""
    # Without the bound, one event that a model thought impossible would decide the score.
    log_probs = log_probs_of(np.maximum(increments, np.exp(_LOWEST_LOG_PROBABILITY)))
    continuous = find_continuous_intervals(outcome, edges)
    counts = observed_counts(np, spans(outcome, edges, continuous), len(edges) - 1, increments.shape[-1])
    log_terms = np.stack(compute_log_terms(np, np.unstack(log_probs, axis=-1), continuous), -1)
    losses = -np.maximum((counts * log_terms).sum(-1), _LOWEST_LOG_PROBABILITY).sum(1)
    if not outcome.interval_censored:
        return losses
    _, in_windows = window_counts(windows(outcome, edges), log_probs, continuous)
    return losses - np.maximum(in_windows, _LOWEST_LOG_PROBABILITY)
