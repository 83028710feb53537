"""What the training loop takes, and what it gives back."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kerassurv._borrowing.folds import Folds
from kerassurv._learners.packed.table import TrainingTable
from kerassurv.layers.network import Design


@dataclass(frozen=True)
class Job:
    """One member for each eta and fold: member `m` has eta `m // len(folds)` and fold `m % len(folds)`.

    Attributes:
        design: The network of each member.
        table: The rows of all folds.
        expected: The counts that the prior expects, `(folds or 1, rows, K, q + 1)`; None without a prior.
        merged: The channels that the prior does not tell apart, as in `KLHazardLoss`.
        folds: The rows that each member trains on and is scored on.
        baselines: The hazard increments at which each fold's members start, `(folds, K, q)`.
        etas: The prior's weights, `(etas,)`.
        dropout: The dropout rate for each eta.
        input_scales: What each member multiplies its inputs by, `(members, inputs)`; None for nothing. Level codes
            must have 1. The weights that training gives back take the inputs as they are.
        optimizer: A serialised Keras optimiser.
        epochs: The most epochs to train for.
        patience: How many epochs a member waits for its held-out loss to improve; None never stops early.
        batch_size: The most rows in a step, for each member.
        averaging: About how many epochs the running mean of the weights spans; 0 keeps the latest weights.
        seed: The seed of the first weights, the dropout and the order of the rows.
    """

    design: Design
    table: TrainingTable
    expected: np.ndarray | None
    merged: tuple[int, ...]
    folds: Folds
    baselines: np.ndarray
    etas: np.ndarray
    dropout: np.ndarray
    optimizer: dict
    epochs: int
    patience: int | None
    batch_size: int
    averaging: float
    seed: int
    input_scales: np.ndarray | None = None

    @property
    def members(self) -> int:
        return len(self.etas) * len(self.folds)


@dataclass(frozen=True)
class Trained:
    """The members of a `Job`, after training.

    Attributes:
        weights: The weights of a `PackedNetwork` that holds them all.
        held_out: For each fold, the log-probabilities of its held-out rows, `(rows, etas, K, q + 1)`.
        history: A row for each epoch and eta that trained in it: `epoch`, `eta`, `loss` and maybe `val_loss`.
    """

    weights: list[np.ndarray]
    held_out: list[np.ndarray]
    history: pd.DataFrame
