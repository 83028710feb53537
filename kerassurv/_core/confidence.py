"""From a standard error to an interval. `xp` is NumPy for `predict_interval` and `keras.ops` inside an export."""

import numpy as np
from scipy.special import ndtri

from kerassurv._core.types import ArrayModule, Tensor

_HIGHEST_RISK = 1 - 1e-16


def normal_deviations(level: float) -> float:
    """How many standard errors each side of an estimate hold this share of a normal distribution."""
    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise ValueError(f"The confidence level must be between 0 and 1, such as 0.95. Received: {level!r}")
    return float(ndtri(0.5 + level / 2))


def risk_bounds(xp: ArrayModule, risk: Tensor, margin: Tensor, is_early: Tensor) -> tuple[Tensor, Tensor]:
    """The interval around a risk, given so many standard errors of log(-log(1 - risk)) as its `margin`.

    The margin becomes 2 asinh(margin / 2), which makes this the score interval of a Poisson count. A small one hardly
    changes. But where no event has been seen the plain interval runs to 1, and this one to about four events' worth.
    Where a time `is_early`, before the cohort's first events, the lower limit is 0.
    """
    factor = xp.exp(2 * xp.arcsinh(margin / 2))
    log_survival = xp.log1p(-xp.minimum(risk, _HIGHEST_RISK))
    low = xp.where(is_early, xp.zeros_like(risk), -xp.expm1(log_survival / factor))
    high = -xp.expm1(log_survival * factor)
    return xp.minimum(low, risk), xp.maximum(high, risk)
