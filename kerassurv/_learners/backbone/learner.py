"""A trainable backbone as a `Learner`. A frozen one needs none: its features are columns of a table."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import keras
import numpy as np
import pandas as pd

from kerassurv._borrowing.learner import Task
from kerassurv._borrowing.plan import Plan
from kerassurv._core import limits
from kerassurv._core.curves import Curves
from kerassurv._intake.cohort import TrainingCohort
from kerassurv._intake.encoding import Encoding
from kerassurv._learners.assembly import Network
from kerassurv._learners.backbone.binding import Backbone
from kerassurv._learners.backbone.feed import Feed
from kerassurv._learners.backbone.inference import naming_the_backbone
from kerassurv._learners.backbone.loop import Training
from kerassurv._learners.backbone.making import seeded
from kerassurv._learners.backbone.step import CompiledStep, Recipe
from kerassurv._learners.packed.settings import NetworkSettings
from kerassurv._learners.stored_optimizer import restore_optimizer

# The local rows alone, a blend, and nearly the prior alone. Each costs a whole network for every fold.
AUTO_ETAS = (0.0, 2.0, 32.0)
# A backbone's activations are far larger than a table's.
_LARGEST_AUTO_BATCH = 128
# Compiling takes a second or two, and saves about two milliseconds a step.
_STEPS_WORTH_COMPILING = 1_000


@dataclass(frozen=True)
class Tuned:
    """The members that a fit keeps: their `top`, and their values of each weight that the backbone trained."""

    top: Network
    backbone_weights: list[np.ndarray]


def affordable(plan: Plan) -> Plan:
    """With fewer etas and one repeat, where the user left those open. The safeguards stay as they were."""
    if plan.auto_eta:
        plan = replace(plan, eta=AUTO_ETAS, **plan.rules._asdict())
    return replace(plan, repeats=1) if plan.repeats == "auto" else plan


class BackboneLearner:
    """Trains a backbone, hidden layers and a head for each eta and fold."""

    def __init__(
        self,
        settings: NetworkSettings,
        cohort: TrainingCohort,
        encoding: Encoding,
        edges: np.ndarray,
        callbacks: Sequence[keras.callbacks.Callback],
        backbone: Backbone,
    ) -> None:
        self._settings = settings
        self._outcome = cohort.outcome
        self._callbacks = callbacks
        self._backbone = backbone
        self._columns = encoding.encode(cohort.blocks)
        self._design = settings.design(encoding, edges, cohort.outcome.causes)
        self._design["width"] += backbone.width
        self.features = self._columns[:, : encoding.width]
        self.inputs = np.hstack([backbone.rows.beside.numbers, self._columns])

    def train(self, task: Task) -> BackboneMembers:
        backbone = self._backbone
        each_has = sum(int(np.prod(backbone.network.weights[place].shape)) for place in backbone.trained)
        advice = "Freeze part of the backbone, or use fewer etas or folds."
        limits.check(len(task.etas) * len(task.folds) * each_has, limits.WEIGHTS, "weights in all members", advice)

        step = self._step(task)
        rng = np.random.default_rng(task.seed)
        first = [step.first_state(backbone.fresh(int(rng.integers(2**31))), each, rng) for each in task.baselines]
        feed = Feed(backbone, self._columns, self._outcome, task)
        try:
            with naming_the_backbone():
                trained = Training(step, feed, task, self._settings, first).run(self._callbacks, rng)
        except FloatingPointError:
            # If some rows had no features to begin with, this names them.
            backbone.features_by(backbone.fresh(0))
            raise

        folds = len(task.folds)
        curves = [Curves(each, task.edges, self._settings.interpolation) for each in trained.held_out]
        held_out = [curves[eta * folds : (eta + 1) * folds] for eta in range(len(task.etas))]
        of_backbone = trained.weights[: len(backbone.trained)]
        # Each has the member axis of the working network, which held one.
        of_top = [each[:, 0] for each in trained.weights[len(backbone.trained) :]]
        everyone = Tuned(Network(self._design, [], of_top), of_backbone)
        return BackboneMembers(everyone, folds, held_out, trained.history)

    def _step(self, task: Task) -> CompiledStep:
        backbone = self._backbone
        batch_size = self._batch_size(task)
        steps = self._settings.epochs * len(task.etas) * sum(ceil(len(rows) / batch_size) for rows in task.folds.train)
        recipe = Recipe(
            design=self._design,
            optimizer=self._optimizer_config(),
            merged=task.merged,
            continuous=task.continuous,
            has_windows=self._outcome.interval_censored,
            batch_size=batch_size,
            with_xla=steps >= _STEPS_WORTH_COMPILING,
        )
        # Training sees only how many edges there are; their values are in the spans and the baseline.
        key = json.dumps([self._design | {"edges": len(task.edges)}, *recipe[1:]], default=str)
        if key not in backbone.steps:
            with seeded(0):
                backbone.steps[key] = CompiledStep(backbone.network, backbone.trained, backbone.profile.inputs, recipe)
        return backbone.steps[key]

    def _batch_size(self, task: Task) -> int:
        size = self._settings.batch_size_for(len(task.folds.rows))
        largest = _LARGEST_AUTO_BATCH if self._settings.batch_size == "auto" else size
        return min(size, largest, len(self._outcome))

    def _optimizer_config(self) -> dict:
        """These members are not packed, so an optimiser may clip by norm."""
        optimizer = self._settings.optimizer
        if isinstance(optimizer, dict):
            optimizer = restore_optimizer(optimizer, keras.saving.get_custom_objects().values())
        if isinstance(optimizer, keras.optimizers.Optimizer):
            return keras.optimizers.serialize(optimizer)
        return self._settings.optimizer_config()


@dataclass(frozen=True)
class BackboneMembers:
    """The trained members. `everyone` has the weights of all, in order of eta, and no shares yet."""

    everyone: Tuned
    members_per_eta: int
    held_out: list[list[Curves]]
    history: pd.DataFrame

    def ensemble(self, shares: np.ndarray) -> Tuned:
        member_shares = np.repeat(shares, self.members_per_eta) / self.members_per_eta
        kept = member_shares > 0
        top = self.everyone.top
        assert isinstance(top.weights, list)
        network = Network(top.design, member_shares[kept].tolist(), [each[kept] for each in top.weights])
        return Tuned(network, [each[kept] for each in self.everyone.backbone_weights])
