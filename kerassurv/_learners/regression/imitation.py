"""A prior in the regression's own terms. The saved model holds no prior, so this is how it reaches new rows."""

from typing import NamedTuple

import numpy as np

from kerassurv._borrowing.counts import INCREMENT_RANGE, Gridded
from kerassurv._learners.regression.groups import term_variances
from kerassurv._learners.regression.periods import Periods
from kerassurv.layers.terms import Recipe, term_count

# The variance of what the terms are allowed to miss of a prior's log-hazard.
_SLACK = 0.01


class Imitation(NamedTuple):
    """Coefficients of the terms, a column for each prior: `effects` are constant, and `changes` follow the trend."""

    effects: np.ndarray
    changes: np.ndarray

    @classmethod
    def of_nothing(cls, recipe: Recipe) -> Imitation:
        return cls(np.zeros((term_count(recipe), 0)), np.zeros((recipe["trends"], 0)))


def lines_of(priors: list[Gridded], cause: int, periods: Periods, weight: np.ndarray) -> list[np.ndarray]:
    """Each row's level and slope, `(2, rows)`, for each prior that speaks of the cause.

    `weight` is how much each interval matters.
    """
    trend = periods.trend[periods.of]
    return [_level_and_slope(prior, cause, trend, weight) for prior in priors if prior.covered[..., cause].any()]


def imitate(lines: list[np.ndarray], terms: np.ndarray, recipe: Recipe) -> Imitation:
    """By ridge regressions, in which no outcome takes part. The `lines` are for the same rows as `terms`."""
    if not lines:
        return Imitation.of_nothing(recipe)
    trends = recipe["trends"]
    levels, slopes = np.stack(lines, axis=-1)

    centred = terms - terms.mean(0)
    gram = (centred.T @ centred).astype(np.float64) + np.diag(_SLACK / term_variances(recipe))
    effects = np.linalg.solve(gram, centred.T @ levels)
    changes = np.linalg.solve(gram[:trends, :trends], centred[:, :trends].T @ slopes)
    return Imitation(effects, changes)


def _level_and_slope(prior: Gridded, cause: int, trend: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """`(2, rows)`: the line in the trend that best fits each row's log-hazard, relative to the other rows'."""
    logs = np.log(np.clip(prior.increments[..., cause], *INCREMENT_RANGE))
    weight = weight * prior.covered[..., cause].mean(0) + 1e-300
    weight = weight / weight.sum()
    line = np.stack([np.ones_like(trend), trend])
    # A prior that speaks for a short time has next to no slope.
    gram = (line * weight) @ line.T + np.diag([0, 0.02])
    return np.linalg.solve(gram, (line * weight) @ (logs - logs.mean(0)).T)
