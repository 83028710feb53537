"""The packed network as a `Learner`."""

from collections.abc import Sequence
from dataclasses import dataclass

import keras
import numpy as np
import pandas as pd

from kerassurv._borrowing.learner import Task
from kerassurv._core.curves import Curves
from kerassurv._intake.cohort import TrainingCohort
from kerassurv._intake.encoding import Encoding
from kerassurv._learners.assembly import Network
from kerassurv._learners.packed.job import Job
from kerassurv._learners.packed.loop import train
from kerassurv._learners.packed.settings import NetworkSettings
from kerassurv._learners.packed.table import TrainingTable


class PackedLearner:
    """Trains every fold and eta side by side, from one table that it encodes once."""

    def __init__(
        self,
        settings: NetworkSettings,
        cohort: TrainingCohort,
        encoding: Encoding,
        edges: np.ndarray,
        callbacks: Sequence[keras.callbacks.Callback],
    ) -> None:
        if keras.backend.backend() != "tensorflow":
            raise ValueError("SurvivalNet trains on Keras's TensorFlow backend. Set KERAS_BACKEND=tensorflow.")
        self.settings = settings
        self._callbacks = callbacks
        self._optimizer = settings.optimizer_config()

        outcome = cohort.outcome
        self._rows = int(np.count_nonzero(outcome.weight))
        self.encoding = encoding
        self.design = settings.design(self.encoding, edges, outcome.causes)
        self._table = TrainingTable.allocate(outcome, edges, self.encoding.inputs)
        self.encoding.encode(cohort.blocks, out=self._table.features)

    @property
    def features(self) -> np.ndarray:
        return self._table.features[:, : self.encoding.width]

    @property
    def inputs(self) -> np.ndarray:
        return self._table.features

    def train(self, task: Task) -> PackedMembers:
        settings = self.settings
        job = Job(
            design=self.design,
            table=self._table,
            expected=task.expected,
            merged=task.merged,
            folds=task.folds,
            baselines=task.baselines,
            etas=task.etas,
            # Dropout guards against the noise in outcomes. A prior's counts have none, and it only blurs them.
            dropout=settings.dropout * task.noise,
            optimizer=self._optimizer,
            epochs=settings.epochs,
            patience=settings.patience,
            batch_size=settings.batch_size_for(self._rows),
            averaging=settings.averaging,
            seed=task.seed,
            input_scales=self._input_scales(task),
        )
        trained = train(job, self._callbacks, settings.verbose)
        held_out = [
            [Curves(fold[:, eta], task.edges, settings.interpolation) for fold in trained.held_out]
            for eta in range(len(task.etas))
        ]
        return PackedMembers(self, trained.weights, len(task.folds), held_out, trained.history)

    def _input_scales(self, task: Task) -> np.ndarray | None:
        """Half of the members take the advice. The others keep an eye on what it overlooks."""
        if task.input_scales is None:
            return None
        by_fold = np.ones((len(task.folds), self.encoding.inputs))
        for fold in range(len(task.folds)):
            # Two at a time, since every second member has a quiet start.
            if fold // 2 % 2:
                by_fold[fold] = task.input_scales(fold)
        # The advice is from the local outcomes, and a member that leans on a prior needs the prior's columns too.
        return np.concatenate([by_fold ** (1 / (1 + eta)) for eta in task.etas], dtype=np.float32)


@dataclass(frozen=True)
class PackedMembers:
    """The trained members. `weights` are those of one `PackedNetwork` that holds them all, in order of eta."""

    learner: PackedLearner
    weights: list[np.ndarray]
    members_per_eta: int
    held_out: list[list[Curves]]
    history: pd.DataFrame

    def ensemble(self, shares: np.ndarray) -> Network:
        member_shares = np.repeat(shares, self.members_per_eta) / self.members_per_eta
        kept = member_shares > 0
        weights = [weight[kept] for weight in self.weights]
        return Network(self.learner.design, member_shares[kept].tolist(), weights)
