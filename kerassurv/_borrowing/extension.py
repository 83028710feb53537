"""Adding to a prior the effects that it lacks, so that borrowing from it does not flatten them.

A published equation seldom knows every local column. Taken as it is, it teaches that the others have no effect.
The additions are a sparse regression on the encoded features, with the prior's log-hazard as its offset.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from kerassurv._borrowing.counts import INCREMENT_RANGE, Gridded, LocalCounts, trend
from kerassurv._borrowing.recalibration import calibration
from kerassurv._core.regression import Slope, newton

# The regression's work grows with the cube of this.
MOST_FEATURES = 256
# Coefficients have a Student t distribution, whose scale is learned: a few effects can be large, and the rest near 0.
_DEGREES = 3.0
_START_PRECISION = 100.0
_STEPS = 6
# A rare level is not scaled up further than this allows.
_LEAST_SPREAD = 0.2


def extend(prior: Gridded, features: np.ndarray, local: LocalCounts) -> Gridded:
    """The prior, revised for each cause by what happened to the local rows."""
    sample = features[local.rows].astype(np.float64)
    centre = sample.mean(0)
    spread = np.maximum(sample.std(0), _LEAST_SPREAD)
    design = np.column_stack([np.ones(len(sample)), (sample - centre) / spread])

    increments = prior.increments.copy()
    spoken = Gridded(prior.increments, prior.covered > 0)[local.rows]
    for cause in range(increments.shape[-1]):
        covered = prior.covered[..., cause]
        if not covered.any():
            continue
        found = calibration(prior[local.rows], local, cause)
        # A prior that knows nothing would get the credit for a purely local regression.
        if not found.ranks_clearly:
            continue
        # Each feature gets an effect that is constant in time, and one that follows the trend.
        shapes = covered.any(0) * np.stack([np.ones(covered.shape[1]), 2 * trend(covered)])
        events, expected = local.events_and_expected(spoken, cause)
        fitted = _fit(_Regression(design, shapes, events / found.overcounting, expected / found.overcounting))

        slopes = (fitted[1:] / spread[:, None]).astype(np.float32)
        effects = fitted[0] - centre @ slopes + features @ slopes
        increments[..., cause] *= np.exp(np.clip(effects @ shapes, -10, 10), dtype=np.float32)
    return Gridded(np.clip(increments, *INCREMENT_RANGE, out=increments), prior.covered)


@dataclass(frozen=True)
class _Regression:
    """`events ~ Poisson(expected * exp(design @ b @ shapes))`. Coefficients are `b`, flattened shape by shape."""

    design: np.ndarray
    shapes: np.ndarray
    events: np.ndarray
    expected: np.ndarray

    def as_table(self, flat: np.ndarray) -> np.ndarray:
        """`(columns, shapes)`."""
        return flat.reshape(len(self.shapes), -1).T

    def predictor(self, flat: np.ndarray) -> np.ndarray:
        return self.design @ self.as_table(flat) @ self.shapes

    def slope(self, flat: np.ndarray) -> Slope:
        mean = self.expected * np.exp(self.predictor(flat))
        gradient = self.shapes @ (self.events - mean).T @ self.design
        blocks = [[self._gram(mean @ (one * other)) for other in self.shapes] for one in self.shapes]
        return Slope(gradient.ravel(), np.block(blocks))

    def gain(self, flat: np.ndarray) -> float:
        """The log-likelihood over that of no change."""
        change = self.predictor(flat)
        return float((self.events * change - self.expected * np.expm1(change)).sum())

    def _gram(self, weight: np.ndarray) -> np.ndarray:
        return (self.design.T * weight) @ self.design


def _fit(regression: _Regression) -> np.ndarray:
    """The coefficients `(columns, shapes)`, times the probability that they are not all zero.

    The first column is the intercept. Each Newton step is followed by MacKay's update of the others' precisions.
    """
    shapes = len(regression.shapes)
    flat = np.zeros(regression.design.shape[1] * shapes)
    precision = np.full((regression.design.shape[1], shapes), _START_PRECISION)
    typical = np.full(shapes, _START_PRECISION)
    for _ in range(_STEPS):
        penalty = precision.copy()
        flat, covariance, _ = newton(regression.slope, regression.predictor, flat, penalty.T.ravel(), steps=1)
        determined = (1 - penalty * regression.as_table(covariance.diagonal()))[1:]
        squares = regression.as_table(flat)[1:] ** 2
        # A large effect already has a low precision, so it hardly widens the scale for the others.
        typical = np.clip(typical * determined.sum(0) / ((penalty[1:] * squares).sum(0) + 1e-12), 1, 1e6)
        precision[1:] = (determined + _DEGREES) / (squares + _DEGREES / typical)

    # Laplace's approximation of the log Bayes factor against the prior as it stands.
    fitted = regression.as_table(flat)
    penalised_gain = regression.gain(flat) - (penalty * fitted**2).sum() / 2
    occam_factor = (np.log(penalty).sum() + np.linalg.slogdet(covariance)[1]) / 2
    return fitted * expit(penalised_gain + occam_factor)
