"""All that safe borrowing needs of a model. Anything that meets `Learner` gets its recalibration and choice of eta."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from kerassurv._borrowing.counts import Gridded
from kerassurv._borrowing.folds import Folds
from kerassurv._core.curves import Curves


@dataclass(frozen=True)
class Task:
    """Train one member for each eta and fold, on `(observed + eta * expected) / (1 + eta)`.

    Attributes:
        edges: The grid's `K + 1` edges.
        continuous: The mask of the intervals that have the piecewise-exponential likelihood, `(K,)`.
        folds: The rows that each member trains on, and those that it must predict.
        baselines: Each fold's own hazard increments, to start from, `(folds, K, q)`.
        etas: The prior's weights, rising. Without a prior there is one, 0.
        expected: The counts that the prior expects, `(folds or 1, rows, K, q + 1)`; None without a prior.
        priors: Each prior as it was given, on the grid, for a learner that weighs them itself.
        merged: The channels that the prior does not tell apart, as in `KLHazardLoss`.
        noise: For each eta, the share of its targets that is noisy. It needs only that share of a regulariser.
        seed: The seed of everything random in training.
        input_scales: From a fold's number to how much each input matters there, if another learner has said.
    """

    edges: np.ndarray
    continuous: np.ndarray
    folds: Folds
    baselines: np.ndarray
    etas: np.ndarray
    expected: np.ndarray | None
    priors: list[Gridded]
    merged: tuple[int, ...]
    noise: np.ndarray
    seed: int
    input_scales: Callable[[int], np.ndarray] | None = None

    @property
    def whole_baseline(self) -> np.ndarray:
        """The hazard increments of the cohort as a whole, `(K, q)`."""
        return self.baselines.mean(0)


class Members[Model](Protocol):
    """What training leaves."""

    @property
    def held_out(self) -> list[list[Curves]]:
        """For each eta, and in it for each fold, the curves of that fold's held-out rows."""

    @property
    def history(self) -> pd.DataFrame:
        """The losses of each eta in each epoch."""

    def ensemble(self, shares: np.ndarray) -> Model:
        """The model whose curves are the mean of the members', with each eta weighted by its share."""


class Learner[Model](Protocol):
    """A kind of model, already bound to a cohort's rows and to the grid."""

    @property
    def features(self) -> np.ndarray:
        """Numbers on a common scale, `(rows, features)`, for which a prior may be given the effects that it lacks."""

    @property
    def inputs(self) -> np.ndarray:
        """Numbers `(rows, inputs)` that tell rows apart, whatever their order or the columns' units."""

    def train(self, task: Task) -> Members[Model]: ...


class Advisers[Model](Members[Model], Protocol):
    """Members that can tell another learner where to look."""

    def input_scales(self, fold: int) -> np.ndarray:
        """A multiple for each of the learner's `inputs`. No row that the fold holds out has a say in it."""

    def prepare(self, held_out: bool) -> None:
        """Do now some of the work that would be done when it is asked for, with that of `held_out` if wanted."""


class SecondLearner[Model](Protocol):
    """A learner whose `train` does next to nothing until its members are asked for something."""

    def train(self, task: Task) -> Advisers[Model]: ...
