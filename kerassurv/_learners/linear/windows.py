"""Solving a linear model when some events are known only to lie in windows.

The information of the soft counts is what exact times would have given. It overstates what the windows tell, so
Fisher scoring with it would creep, and its standard errors would be too small. It still sets a good scale.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from kerassurv._core.regression import Slope, Solution

_STEPS_PER_NEWTON_STEP = 20
_MEMORY = 50
# The gradient is in standard errors, so below this the rest of the way is of no account.
_CONVERGED = 1e-2
_NUDGE = 1e-5
_LEAST_CURVATURE = 1e-9


def maximise(slope_at: Callable[[np.ndarray], Slope], start: np.ndarray, steps: int, tolerance: float) -> Solution:
    """By L-BFGS, in coordinates in which the information at the start is the identity."""
    # No first step may be long in a direction about which nothing is known yet.
    root = _inverse_root(slope_at(start).information + np.eye(len(start)))

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        slope = slope_at(start + root @ point)
        return -slope.log_likelihood, -slope.gradient @ root

    options = {"maxiter": _STEPS_PER_NEWTON_STEP * steps, "maxcor": _MEMORY, "gtol": tolerance / 10, "ftol": 1e-14}
    with np.errstate(all="ignore"):
        found = minimize(loss, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=options)
    parameters = start + root @ found.x
    return Solution(parameters, inverse(slope_at(parameters).information), np.abs(found.jac).max() < _CONVERGED)


def observed_information(slope_at: Callable[[np.ndarray], Slope], parameters: np.ndarray) -> np.ndarray:
    """The fall of the gradient along each parameter."""
    here = slope_at(parameters).gradient
    falls = np.stack([here - slope_at(parameters + _NUDGE * unit).gradient for unit in np.eye(len(parameters))])
    return (falls + falls.T) / (2 * _NUDGE)


def inverse(information: np.ndarray) -> np.ndarray:
    root = _inverse_root(information)
    return root @ root.T


def _inverse_root(information: np.ndarray) -> np.ndarray:
    """By way of the correlations, since an interval that holds no risk has next to no information."""
    scale = np.maximum(np.abs(information.diagonal()), _LEAST_CURVATURE) ** -0.5
    curvatures, directions = np.linalg.eigh(information * np.outer(scale, scale))
    return scale[:, None] * directions / np.sqrt(np.maximum(np.abs(curvatures), _LEAST_CURVATURE))
