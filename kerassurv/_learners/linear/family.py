"""What the solver needs of a link or a frailty, and the order of a linear model's parameters."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from kerassurv._core.regression import Slope
from kerassurv._learners.linear.counts import Block, Targets

# Keeps the exponential of a score, times that of a baseline, inside float64.
_LARGEST_SCORE = 150.0
TINY = 1e-300


@dataclass(frozen=True)
class Layout:
    """Parameters are flat: each cause's baseline and then its coefficients, and last a frailty's `extra` one."""

    causes: int
    intervals: int
    inputs: int
    extra: int

    @property
    def size(self) -> int:
        return self.causes * (self.intervals + self.inputs) + self.extra

    def baseline(self, parameters: np.ndarray) -> np.ndarray:
        """A view, `(q, K)`."""
        return self._by_cause(parameters)[:, : self.intervals]

    def coefficients(self, parameters: np.ndarray) -> np.ndarray:
        """A view, `(q, inputs)`."""
        return self._by_cause(parameters)[:, self.intervals :]

    def baseline_places(self, cause: int, intervals: int) -> slice:
        """Where the first so many intervals of a cause (from 0) are."""
        start = cause * (self.intervals + self.inputs)
        return slice(start, start + intervals)

    def coefficient_places(self, cause: int) -> slice:
        start = self.baseline_places(cause, self.intervals).stop
        return slice(start, start + self.inputs)

    def get_cause_slice(self, cause: int) -> slice:
        """Return the indices of a cause's baseline and coefficients together."""
        return slice(self.baseline_places(cause, 0).start, self.coefficient_places(cause).stop)

    def relative_risks(self, parameters: np.ndarray, design: np.ndarray) -> np.ndarray:
        """`(q, rows, 1)`."""
        scores = self.coefficients(parameters) @ design.T
        return np.exp(np.clip(scores, -_LARGEST_SCORE, _LARGEST_SCORE))[..., None]

    def _by_cause(self, parameters: np.ndarray) -> np.ndarray:
        return parameters[: self.size - self.extra].reshape(self.causes, -1)


class Family(Protocol):
    """A model for each interval's probabilities, given a row's scores."""

    @property
    def layout(self) -> Layout: ...

    def start(self, increments: np.ndarray) -> np.ndarray:
        """The parameters that give every row these hazard increments, `(K, q)`."""

    def log_probs(self, parameters: np.ndarray, design: np.ndarray) -> np.ndarray:
        """`(q + 1, rows, K)`."""

    def add_slope(self, parameters: np.ndarray, block: Block, targets: Targets, total: Slope) -> float:
        """Add a block's gradient to `total`, and the upper triangle of its expected information at the least.

        Returns the block's log-likelihood.
        """

    def row_gradients(self, parameters: np.ndarray, block: Block, targets: Targets) -> np.ndarray:
        """`(rows, parameters)`, for a block that has every interval."""

    def weights(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        """Those of a `PackedNetwork` of one member, apart from the coefficients, by their paths in it."""
