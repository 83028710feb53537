"""One group's variables, behind compiled functions that all groups share."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.types.experimental import ConcreteFunction

from kerassurv._learners.packed.feed import Feed
from kerassurv._learners.packed.session import Twins


class Losses(NamedTuple):
    """Each member's loss in an epoch, summed over its rows, `(etas, folds)`. `held_out` is None if no row is."""

    train: np.ndarray
    held_out: np.ndarray | None


class Traced(NamedTuple):
    """An epoch's functions, which take a feed's arrays.

    Attributes:
        kept: The variables whose values a fit keeps, in the order of `network.weights`.
        train: Trains on a feed's batches.
        score: Scores its held-out rows, if there are any.
    """

    kept: list[tf.Variable]
    train: ConcreteFunction
    score: ConcreteFunction | None


class State:
    """One group's weights and optimiser.

    Attributes:
        variables: Its twins of the working network's variables.
        weights: Those that a fit keeps, as the last epoch left them.
    """

    def __init__(self, variables: Twins, traced: Traced) -> None:
        self.variables = variables
        self.weights: list[np.ndarray] = []

        trained = self.variables.call(traced.train)
        scored = [] if traced.score is None else self.variables.call(traced.score, after=trained)
        self._losses = [*trained, *scored]
        self._kept = self.variables.read(traced.kept, after=trained)

    def run(self, feed: Feed) -> Losses:
        """Train for an epoch, then score."""
        results = self.variables.session.run([*self._losses, *self._kept], feed)
        train, *held_out = results[: len(self._losses)]
        self.weights = results[len(self._losses) :]
        return Losses(train, held_out[0] if held_out else None)
