"""One cause's posterior, by Laplace's approximation, with the prior variances learned by MacKay's updates.

A row's log relative risk in a period is

    basis[period] @ baseline + constant[row] @ effects + trend[period] * changing[row] @ changes

and the coefficients are in that order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kerassurv._core.regression import Slope, newton
from kerassurv._learners.regression.periods import Exposure

_ROUNDS = 5
# The scales of a group's sets have a Student t distribution: a few columns can matter much, and the rest hardly at all.
_DEGREES = 5.0
# A group's first variance counts as this many coefficients, so that a small cohort cannot rule the group out.
_WORTH_OF_THE_START = 1.0


class Group(NamedTuple):
    """Coefficients that share a variance, which starts as `variance`.

    Attributes:
        places: Which they are.
        variance: Of one of them.
        sets: For each, the number of a set with a scale of its own. None: there are no sets.
        learned: Whether the data may change the variance.
        shape: Each one's variance, relative to the group's.
        mean: What they are pulled toward.
    """

    places: np.ndarray
    variance: float
    sets: np.ndarray | None = None
    learned: bool = True
    shape: np.ndarray | float = 1.0
    mean: float = 0.0


class Posterior(NamedTuple):
    """`variances` are the groups', as learned. `evidence` is the log marginal likelihood, but for a constant."""

    mean: np.ndarray
    covariance: np.ndarray
    variances: dict[str, float]
    evidence: float


@dataclass(frozen=True)
class Likelihood:
    """Poisson counts of events. `constant` and `changing` are float32 terms, `(rows, terms)`."""

    exposure: Exposure
    constant: np.ndarray
    changing: np.ndarray

    @cached_property
    def _basis(self) -> np.ndarray:
        return self.exposure.periods.basis

    def predictor(self, coefficients: np.ndarray) -> np.ndarray:
        """`(rows, periods)`."""
        functions = self._basis.shape[1]
        effects, changes = np.split(coefficients[functions:].astype(np.float32), [self.constant.shape[1]])
        over_time = np.outer(self.changing @ changes, self.exposure.periods.trend)
        return self._basis @ coefficients[:functions] + (self.constant @ effects)[:, None] + over_time

    def relative_risk(self, coefficients: np.ndarray) -> np.ndarray:
        return np.exp(np.clip(self.predictor(coefficients), -20, 20))

    def slope(self, coefficients: np.ndarray) -> Slope:
        trend = self.exposure.periods.trend
        relative_risk = self.relative_risk(coefficients)
        expected = self.exposure.expected(relative_risk)
        residuals = self.exposure.events(relative_risk) - expected
        gradient = [
            residuals.sum(0) @ self._basis,
            residuals.sum(1).astype(np.float32) @ self.constant,
            (residuals @ trend).astype(np.float32) @ self.changing,
        ]

        narrow = expected.astype(np.float32)
        total, with_trend, with_square = (expected @ trend[:, None] ** [0, 1, 2]).astype(np.float32).T[..., None]
        rooted = self.constant * np.sqrt(total)
        baseline_effects = self._basis.T @ (narrow.T @ self.constant)
        baseline_changes = self._basis.T * trend @ (narrow.T @ self.changing)
        effects_changes = self.constant.T @ (self.changing * with_trend)
        information = [
            [self._basis.T * expected.sum(0) @ self._basis, baseline_effects, baseline_changes],
            [baseline_effects.T, rooted.T @ rooted, effects_changes],
            [baseline_changes.T, effects_changes.T, self.changing.T @ (self.changing * with_square)],
        ]
        return Slope(np.concatenate(gradient), np.block(information))


def find_posterior(likelihood: Likelihood, groups: dict[str, Group], thinning: float = 1.0) -> Posterior:
    """The covariance is that of `thinning` times as much evidence."""
    size = sum(len(group.places) for group in groups.values())
    centre = np.zeros(size)
    precision = np.zeros(size)
    for group in groups.values():
        centre[group.places] = group.mean
        precision[group.places] = 1 / (group.variance * group.shape)
    variances = {name: group.variance for name, group in groups.items()}

    def slope_at(departure: np.ndarray) -> Slope:
        return likelihood.slope(centre + departure)

    # It starts without effects, which is safe even if a prior is far off.
    departure = -centre
    for _ in range(_ROUNDS):
        departure, covariance, _ = newton(slope_at, likelihood.predictor, departure, precision, steps=1)
        determined = np.clip(1 - precision * covariance.diagonal(), 0, 1)
        for name, group in groups.items():
            if group.learned and len(group.places):
                own = group.places
                variances[name], precision[own] = _updated(
                    group, variances[name], precision[own], departure[own], determined[own]
                )

    departure, covariance, _ = newton(slope_at, likelihood.predictor, departure, precision, tolerance=0.2, steps=10)
    relative_risk = likelihood.relative_risk(centre + departure)
    fit = likelihood.exposure.log_likelihood(relative_risk)
    occam_factor = (np.log(precision).sum() + np.linalg.slogdet(covariance)[1]) / 2
    evidence = fit - precision @ departure**2 / 2 + occam_factor
    worth = thinning * likelihood.exposure.share_of_information(relative_risk)
    if worth != 1:
        covariance = np.linalg.inv(worth * slope_at(departure).information + np.diag(precision))
    return Posterior(centre + departure, covariance, variances, float(evidence))


def _updated(
    group: Group, variance: float, precision: np.ndarray, values: np.ndarray, determined: np.ndarray
) -> tuple[float, np.ndarray]:
    """A group's variance and its coefficients' precisions. `determined` is how far the data decide each coefficient."""
    # A large effect already has a low precision, so it hardly widens the scale for the others.
    squares = variance * precision @ values**2
    variance = (squares + _WORTH_OF_THE_START * group.variance) / (determined.sum() + _WORTH_OF_THE_START)
    if group.sets is None:
        return variance, 1 / (variance * group.shape)
    by_set = np.bincount(group.sets, values**2 / group.shape) + _DEGREES * variance
    by_set = by_set / (np.bincount(group.sets, determined) + _DEGREES)
    return variance, 1 / (by_set[group.sets] * group.shape)


def mixture(
    weights: Sequence[float], means: Sequence[np.ndarray], covariances: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance of a mixture of normal distributions. Any leading axes are kept."""
    mean = np.tensordot(weights, means, 1)
    apart = np.subtract(means, mean)
    return mean, np.tensordot(weights, covariances + apart[..., None] * apart[..., None, :], 1)
