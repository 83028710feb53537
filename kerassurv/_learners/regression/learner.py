"""The Bayesian regression as a `Learner`."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from kerassurv._borrowing.learner import Task
from kerassurv._core.baseline_error import estimate_baseline_error
from kerassurv._core.curves import Curves
from kerassurv._intake.cohort import TrainingCohort
from kerassurv._intake.encoding import Encoding
from kerassurv._learners.regression.fitted import Fitted
from kerassurv._learners.regression.periods import Sample
from kerassurv._learners.regression.posterior import mixture
from kerassurv._learners.regression.subset import Setting, Subset


class RegressionLearner:
    """`inputs` are the cohort's encoded rows, which it shares with the other learner."""

    def __init__(self, cohort: TrainingCohort, encoding: Encoding, inputs: np.ndarray) -> None:
        self.cohort = cohort
        self.encoding = encoding
        self.inputs = inputs
        self.features = inputs[:, : encoding.width]

    def train(self, task: Task) -> RegressionMembers:
        return RegressionMembers(Setting(self.cohort, self.encoding, self.inputs, task))


class RegressionMembers:
    """Each regression is fitted when it is first asked for.

    It learns for itself how far to trust the priors, so all etas above 0 share one. Only the first repeat's folds
    are fitted, since another draw would give nearly the same.
    """

    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._task = setting.task
        self._whole = Subset(setting, setting.whole, setting.task.whole_baseline)
        self.history = pd.DataFrame()

    @cached_property
    def held_out(self) -> list[list[Curves]]:
        borrowing = (self._task.etas > 0).tolist()
        by_choice = {borrows: self._held_out(borrows) for borrows in set(borrowing)}
        return [by_choice[borrows] for borrows in borrowing]

    def ensemble(self, shares: np.ndarray) -> Fitted:
        """The normal distribution with the mean and covariance of the mixture."""
        borrowing = self._task.etas > 0
        choices = np.unique(borrowing[shares > 0]).tolist()
        weights = [shares[borrowing == borrows].sum() for borrows in choices]
        parts = [self._whole.fit(borrows) for borrows in choices]
        mean, covariance = mixture(weights, [part.mean for part in parts], [part.covariance for part in parts])
        baseline_error = estimate_baseline_error(self._setting.outcome, self._task.edges)
        return replace(parts[0], mean=mean, covariance=covariance, baseline_error=baseline_error)

    def prepare(self, held_out: bool) -> None:
        self._whole.fit(borrows=bool(self._task.etas[0] > 0))
        if held_out and self._task.folds.held_out:
            _ = self.held_out

    def input_scales(self, fold: int) -> np.ndarray:
        """How much each input matters, by this fold's training rows alone."""
        encoding = self._setting.encoding
        if self._setting.terms.recipe["components"]:
            return np.ones(encoding.inputs, np.float32)
        return self._folds[fold].relevance.input_scales(encoding)

    @cached_property
    def _folds(self) -> list[Subset]:
        outcome = self._setting.outcome
        pairs = zip(self._task.folds.train, self._task.baselines, strict=True)
        return [Subset(self._setting, Sample.of(outcome, rows), baseline) for rows, baseline in pairs]

    def _held_out(self, borrows: bool) -> list[Curves]:
        task = self._task
        folds = task.folds
        inputs = self._setting.inputs
        increments = np.empty((len(folds.scored), *task.whole_baseline.shape), np.float32)
        for fold in range(len(folds) // folds.repeats):
            rows = folds.held_out[fold]
            increments[np.searchsorted(folds.scored, rows)] = self._folds[fold].fit(borrows).increments(inputs[rows])
        curves = Curves.from_hazards(task.edges, increments)
        return [curves[np.searchsorted(folds.scored, rows)] for rows in folds.held_out]
