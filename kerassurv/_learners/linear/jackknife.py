"""Confidence limits from few clusters.

The sandwich estimate is then too small, above all for a column that is constant within clusters. The leave-one-cluster-
out jackknife with Student's t on clusters - 1 degrees of freedom keeps the coverage (MacKinnon, Nielsen and Webb 2023).
"""

from typing import NamedTuple

import numpy as np

from kerassurv._learners.linear.counts import Targets
from kerassurv._learners.linear.solver import LinearSolver, Penalty

# From this many clusters on, the correction is a few percent, and not worth a refit for each.
_MIN_CLUSTERS_FOR_SANDWICH = 50
# Each refit starts near its solution. The limit stops a coefficient that only one cluster keeps finite.
_REFIT_TOLERANCE = 1e-2
_MAX_REFIT_STEPS = 4


class Jackknife(NamedTuple):
    """`excess` is the jackknife's covariance of the parameters less the sandwich's."""

    excess: np.ndarray
    degrees_of_freedom: int


def compute_jackknife(
    solver: LinearSolver, parameters: np.ndarray, penalty: Penalty, sandwich: np.ndarray
) -> Jackknife | None:
    """Return None if there are enough clusters, or if frequencies make each stand for several."""
    outcome = solver.outcome
    if outcome.subject_count >= _MIN_CLUSTERS_FOR_SANDWICH or outcome.subject_copies.max() > 1:
        return None
    cluster = outcome.subject_numbers
    changes = []
    for left_out in np.unique(cluster[outcome.weight > 0]):
        targets = Targets(outcome.weight * (cluster != left_out))
        refit = solver.solve(targets, penalty, parameters, _REFIT_TOLERANCE, _MAX_REFIT_STEPS)
        changes.append(refit.coefficients - parameters)
    count = len(changes)
    return Jackknife((count - 1) / count * np.transpose(changes) @ changes - sandwich, count - 1)
