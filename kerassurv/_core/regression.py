"""The one Newton solver, for penalised regressions whose mean is a function of a linear predictor."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

_MOST_ROWS = 10_000
# Newton's method overshoots on an exponential, so no predictor may change by more than this in a step.
_LONGEST_STEP = 2.0
_ROUND_OFF = 1e-11
_LEAST_PIVOT = 1e-14


class Slope(NamedTuple):
    """A log-likelihood's gradient and information at some coefficients, without the penalty.

    If the `log_likelihood` itself is given, a step that makes the fit worse is halved.
    """

    gradient: np.ndarray
    information: np.ndarray
    log_likelihood: float = np.nan


class Solution(NamedTuple):
    coefficients: np.ndarray
    covariance: np.ndarray
    converged: bool


def newton(
    slope_at: Callable[[np.ndarray], Slope],
    predictor: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
    precision: np.ndarray | float = 0.0,
    steps: int = 50,
    tolerance: float = 1e-3,
) -> Solution:
    """Maximise a log-likelihood minus `sum(precision * b ** 2) / 2`.

    Args:
        slope_at: The gradient and information at given coefficients.
        predictor: The linear predictors that given coefficients make. It measures the length of a step.
        start: The coefficients to start from.
        precision: The penalty on each coefficient.
        steps: The most steps to take.
        tolerance: Stop once no predictor changes by this much.
    """
    penalty = np.broadcast_to(precision, start.shape)
    coefficients = start
    best = -np.inf
    step = last_gradient = np.zeros_like(start)
    has_overshot = False
    for _ in range(steps):
        gradient, information, log_likelihood = slope_at(coefficients)
        value = log_likelihood - penalty @ coefficients**2 / 2
        overshot = value < best - _ROUND_OFF * abs(best)
        if overshot:
            has_overshot = True
            coefficients = coefficients - step
            step = step / 2
        else:
            best = value
            gradient = gradient - penalty * coefficients
            information = information + np.diag(penalty)
            damping = _understatement(information, step, last_gradient - gradient) if has_overshot else 1.0
            covariance = _inverse(information)
            step = covariance @ gradient / damping
            last_gradient = gradient
        length = np.abs(predictor(step)).max(initial=0)
        step = step * _LONGEST_STEP / max(length, _LONGEST_STEP)
        coefficients = coefficients + step
        if length < tolerance and not overshot:
            return Solution(coefficients, covariance, converged=True)
    return Solution(coefficients, covariance, converged=False)


def fit_poisson(
    design: np.ndarray,
    events: np.ndarray,
    expected: np.ndarray,
    precision: np.ndarray | float,
    start: np.ndarray | None = None,
) -> Solution:
    """Fit `events ~ Poisson(expected * exp(design @ b))`, with a normal penalty on `b`."""

    def slope_at(coefficients: np.ndarray) -> Slope:
        mean = expected * np.exp(np.minimum(design @ coefficients, 50))
        return Slope(design.T @ (events - mean), (design.T * mean) @ design)

    start = np.zeros(design.shape[1]) if start is None else start
    return newton(slope_at, design.__matmul__, start, precision)


def sample_rows(weight: np.ndarray) -> np.ndarray:
    """Rows with weight, evenly thinned to as many as a few coefficients can use."""
    rows = np.flatnonzero(weight)
    return rows[:: 1 + (len(rows) - 1) // _MOST_ROWS]


def _understatement(information: np.ndarray, step: np.ndarray, fall_in_gradient: np.ndarray) -> float:
    """How much more curved the last step was than `information` says. Expected information can be far too low."""
    return max(float(step @ fall_in_gradient / (step @ information @ step + 1e-300)), 1.0)


def _inverse(information: np.ndarray) -> np.ndarray:
    """A direction that neither the data nor a penalty determines is left where it is."""
    root, failed = lapack.dpotrf(information, lower=True)
    if failed or root.diagonal().min() ** 2 < _LEAST_PIVOT * information.diagonal().max():
        return np.linalg.pinv(information, hermitian=True)
    # Cholesky's method is several times faster, and gives the lower triangle.
    lower = lapack.dpotri(root, lower=True, overwrite_c=True)[0]
    return lower + lower.T - np.diag(lower.diagonal())
