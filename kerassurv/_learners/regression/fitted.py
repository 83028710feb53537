"""What a fit of the Bayesian regression leaves."""

from dataclasses import dataclass

import numpy as np

from kerassurv._core.baseline_error import BaselineError
from kerassurv._learners.regression.periods import Periods
from kerassurv._learners.regression.recipe import Terms
from kerassurv.layers.terms import LARGEST_EFFECT


@dataclass(frozen=True)
class Fitted:
    """A regression for each cause.

    Attributes:
        terms, periods: What the coefficients multiply.
        offset: The log of the hazard increments that it corrects, `(K, q)`.
        mean: The coefficients, in the order of `posterior`, `(q, coefficients)`.
        covariance: `(q, coefficients, coefficients)`.
        baseline_error: What that covariance misses. A fold's regression has none.
    """

    terms: Terms
    periods: Periods
    offset: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray
    baseline_error: BaselineError | None = None

    @property
    def log_baseline(self) -> np.ndarray:
        """`(K, q)`."""
        basis = self.periods.basis
        return self.offset + (basis @ self.mean[:, : basis.shape[1]].T)[self.periods.of]

    @property
    def effects(self) -> np.ndarray:
        """`(terms, q)`."""
        return self.mean.T[self.periods.basis.shape[1] : self.mean.shape[1] - self.terms.recipe["trends"]]

    @property
    def changes(self) -> np.ndarray:
        """`(trends, q)`."""
        return self.mean.T[self.mean.shape[1] - self.terms.recipe["trends"] :]

    @property
    def trend(self) -> np.ndarray:
        """`(K,)`."""
        return self.periods.trend[self.periods.of]

    def increments(self, inputs: np.ndarray) -> np.ndarray:
        """`(rows, K, q)`."""
        terms = self.terms.of(inputs)
        changes = terms[:, : len(self.changes)] @ self.changes
        effects = (terms @ self.effects)[:, None] + self.trend[:, None] * changes[:, None]
        return np.exp(self.log_baseline + np.clip(effects, -LARGEST_EFFECT, LARGEST_EFFECT))
