"""Early stopping, for each member by itself."""

import numpy as np

from kerassurv._borrowing.folds import Folds

# Members that only imitate a prior would otherwise go on improving by nothing that matters.
_LEAST_IMPROVEMENT = 5e-5


class BestEpochs:
    """Each member's weights from its best epoch so far by some loss, until its patience runs out."""

    def __init__(self, weights: list[np.ndarray], patience: int) -> None:
        members = len(weights[0])
        self.weights = [each.copy() for each in weights]
        self.loss = np.full(members, np.inf)
        self._patience = patience
        self._waited = np.zeros(members)

    @property
    def waiting(self) -> np.ndarray:
        """Whether each member still looks for a better epoch."""
        return self._waited < self._patience

    def update(self, loss: np.ndarray, weights: list[np.ndarray]) -> None:
        """Any improvement is kept, but only a clear one renews a member's patience."""
        improved = self.waiting & (loss < self.loss)
        clearly_improved = improved & (self.loss - loss > _LEAST_IMPROVEMENT * np.abs(loss))
        self._waited = np.where(clearly_improved, 0, self._waited + 1)
        self.loss[improved] = loss[improved]
        for best, latest in zip(self.weights, weights, strict=True):
            best[improved] = latest[improved]


class EarlyStopping:
    """Two choices of epoch for each member.

    A member keeps the weights of its best epoch on its own held-out rows. Scoring those weights on the same rows
    would flatter it, so it is scored at the epoch that the other folds of its repeat chose.

    Attributes:
        kept: The best epochs by each member's own held-out loss.
        scored: The best epochs by the summed loss of the other folds.
    """

    def __init__(self, weights: list[np.ndarray], folds: Folds, patience: int) -> None:
        self.kept = BestEpochs(weights, patience)
        self.scored = BestEpochs(weights, patience)
        self._folds = folds

    def update(self, held_out_losses: np.ndarray, weights: list[np.ndarray]) -> None:
        """Take in an epoch's losses `(etas, folds)`, and the weights that gave them."""
        folds_per_repeat = len(self._folds) // self._folds.repeats
        own = held_out_losses.astype(np.float64).reshape(-1, folds_per_repeat)
        others = own.sum(axis=1, keepdims=True) - own
        self.kept.update(own.ravel(), weights)
        self.scored.update(others.ravel(), weights)

    def running_etas(self) -> np.ndarray:
        """Whether each eta has a member that is still waiting for either choice."""
        waiting = self.kept.waiting | self.scored.waiting
        return waiting.reshape(-1, len(self._folds)).any(axis=1)

    def all_found_an_epoch(self) -> bool:
        """False if some member's held-out loss was never finite."""
        return not np.isinf(self.kept.loss).any()
