"""Filling a gap with the value that the row's other columns lead one to expect.

The encoded columns are taken as normal, with covariance `loadings @ loadings.T + diag(noise)`. A gap gets its
conditional mean, which is a ridge regression on whichever columns the row does have.
"""

from typing import TypedDict

import numpy as np

from kerassurv._core.backend import Backend
from kerassurv._core.types import Tensor

_MOST_FACTORS = 32
_MOST_LOADINGS = 40_000
_SUBJECTS_PER_FACTOR = 10
_LEAST_SHRINKAGE = 0.02
# Conjugate gradients are exact after as many steps as a row has gaps, and close well before that.
_STEPS = 8
_TINY = 1e-20


class Factors(TypedDict):
    """`loadings` is `(columns, factors)` and `noise` is `(columns,)`. Both are relative to each column's `spread`."""

    spread: list[float]
    loadings: list[list[float]]
    noise: list[float]


def learn_factors(values: np.ndarray, subjects: int) -> Factors | None:
    """From centred values `(rows, columns)` with 0 in the gaps. None if the table is too small to tell anything."""
    rows, columns = values.shape
    most = min(_MOST_FACTORS, columns, subjects // _SUBJECTS_PER_FACTOR, max(_MOST_LOADINGS // columns, 1))
    if columns < 2 or most < 1:
        return None
    spread = values.std(0)
    spread[spread < 1e-6] = 1.0
    standard = (values - values.mean(0)) / spread

    scores = _principal_scores(standard, most)
    # A factor that is mostly one or two rows would store those rows.
    scores = scores[:, np.sort(scores**2, axis=0)[-2:].sum(0) < 0.5]
    if not scores.shape[1]:
        return None
    shrinkage = max(scores.shape[1] / (scores.shape[1] + subjects), _LEAST_SHRINKAGE)
    loadings = standard.T @ scores * np.sqrt((1 - shrinkage) / rows)
    noise = 1 - (loadings**2).sum(1)
    return {
        "spread": [float(f"{each:.4g}") for each in spread],
        "loadings": loadings.round(3).tolist(),
        "noise": noise.round(4).tolist(),
    }


class GapFiller:
    """Solves for the gaps with matrix products alone, so that it runs in an export and compiles under XLA."""

    def __init__(self, factors: Factors) -> None:
        root_noise = np.sqrt(factors["noise"])
        self._scale = (root_noise * np.array(factors["spread"])).astype(np.float32)
        # By Woodbury's identity, the precision of `values / scale` is `I - shared @ shared.T`.
        whitened = np.array(factors["loadings"]) / root_noise[:, None]
        inner = np.linalg.inv(np.eye(whitened.shape[1]) + whitened.T @ whitened)
        self._shared = (whitened @ np.linalg.cholesky(inner)).astype(np.float32)

    def expected(self, backend: Backend, values: Tensor, unknown: Tensor) -> Tensor:
        """The conditional means where `unknown` is 1, and 0 elsewhere. `values` is 0 in those same cells."""
        xp = backend.xp

        def times_precision(vector: Tensor) -> Tensor:
            return unknown * (vector - xp.matmul(xp.matmul(vector, self._shared), self._shared.T))

        def dot(first: Tensor, second: Tensor) -> Tensor:
            return xp.sum(first * second, axis=1, keepdims=True)

        def step(_: int, state: tuple[Tensor, Tensor, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
            solution, residual, direction = state
            change = times_precision(direction)
            size = dot(residual, residual)
            length = size / (dot(direction, change) + _TINY)
            left = residual - length * change
            return solution + length * direction, left, left + dot(left, left) / (size + _TINY) * direction

        # The conditional mean is where the density's gradient in the unknown cells is 0.
        pull = -times_precision(values / self._scale)
        solution, _, _ = backend.fori_loop(0, _STEPS, step, (xp.zeros_like(pull), pull, pull))
        return solution * self._scale


def _principal_scores(standard: np.ndarray, count: int) -> np.ndarray:
    """The leading left singular vectors `(rows, count)`, from whichever Gram matrix is the smaller."""
    rows, columns = standard.shape
    if rows <= columns:
        return np.linalg.eigh(standard @ standard.T)[1][:, ::-1][:, :count]
    variances, directions = np.linalg.eigh(standard.T @ standard)
    leading = np.flatnonzero(variances > 1e-6 * rows)[::-1][:count]
    return standard @ directions[:, leading] / np.sqrt(variances[leading])
