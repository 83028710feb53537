"""The interval of a row with an unseen level, whose effect is a new draw from its column's effects.

With L levels of shares w and effects e on the scale log(-log(1 - risk)), the prediction uses w @ e. If the effects are
a normal sample with standard deviation s, a new one differs from that by s sqrt(1 + w @ w) times Student's t with
L - 1 degrees of freedom. `xp` is NumPy for `predict_interval` and `keras.ops` inside an export.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from kerassurv._core.types import ArrayModule, Tensor
from kerassurv._intake.level_rules import UNSEEN_CODE

# A graph has no quantile function of Student's t, so log(t / z) is interpolated between these normal quantiles z.
_STEP = 0.05
_NORMAL_QUANTILES = np.arange(170) * _STEP
# Takes any risk's interval to (0, 1).
_MAX_HALF_WIDTH = 50.0
_RISK_RANGE = (1e-300, 1 - 1e-16)


@dataclass(frozen=True)
class UnseenEffects:
    """For each nominal column: the `degrees_of_freedom`, and `scales`, `(nominal, 1 + q)`, for any cause and each."""

    degrees_of_freedom: np.ndarray
    scales: np.ndarray

    def compute_half_width(self, xp: ArrayModule, codes: Tensor, z: Tensor, cause: int | None) -> Tensor:
        """Return `(batch, 1)` for `codes`, `(batch, nominal)`, and the level's normal quantile `z`, `(batch, 1)`."""
        distinct, index = np.unique(np.maximum(self.degrees_of_freedom, 1), return_inverse=True)
        grid = np.maximum(_NORMAL_QUANTILES, 1e-3)[:, None]
        log_ratios = np.log(-stdtrit(distinct, ndtr(-grid)) / grid)
        weights = xp.maximum(1 - xp.abs(z - _NORMAL_QUANTILES) / _STEP, 0)
        quantiles = xp.take(z * xp.exp(xp.matmul(weights, log_ratios)), index, axis=1)
        # One level says nothing of how levels differ.
        unbounded = np.where(self.degrees_of_freedom < 1, _MAX_HALF_WIDTH, 0.0)
        widths = quantiles * self.scales[:, cause or 0] + unbounded
        widths = xp.where(xp.equal(codes, np.float32(UNSEEN_CODE)), widths, xp.zeros_like(widths))
        return xp.minimum(xp.sqrt(xp.sum(widths * widths, axis=1, keepdims=True)), _MAX_HALF_WIDTH)


def estimate_scale(risks: np.ndarray, shares: np.ndarray) -> float:
    """Return the scale of a new level's effect, from each level's `risks` at several times, `(levels, T)`."""
    informative = ((risks > _RISK_RANGE[0]) & (risks < 1 - 1e-6)).all(0)
    risks = risks[:, informative] if informative.any() else risks
    variances = _to_log_hazard(np, risks).var(0, ddof=1)
    return float(np.sqrt(np.median(variances) * (1 + shares @ shares)))


def widen_bounds(xp: ArrayModule, risk: Tensor, low: Tensor, high: Tensor, half_width: Tensor) -> tuple[Tensor, Tensor]:
    """Add `half_width` in quadrature to each side of the interval around `risk`. Where it is 0, nothing changes."""
    centre = _to_log_hazard(xp, risk)

    def widen(bound: Tensor, sign: float) -> Tensor:
        distance = xp.sqrt(xp.square(_to_log_hazard(xp, bound) - centre) + xp.square(half_width))
        widened = -xp.expm1(-xp.exp(xp.minimum(centre + sign * distance, _MAX_HALF_WIDTH)))
        return xp.where(xp.logical_and(half_width > 0, risk > 0), widened, bound)

    return widen(low, -1.0), widen(high, 1.0)


def _to_log_hazard(xp: ArrayModule, risk: Tensor) -> Tensor:
    low, high = np.array(_RISK_RANGE)[:, None]
    return xp.log(-xp.log1p(-xp.minimum(xp.maximum(risk, low), high)))
