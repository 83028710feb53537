"""The frailty transforms. `xp` is NumPy or `keras.ops`.

A subject with frailty w and cumulative hazard w * x survives with probability exp(-w x). Averaged over the
frailties, that is exp(-G(x)), so G is minus the log of their Laplace transform (Wu et al., 2023).

The positive stable family has G(x) = x^theta. All others are

    G(x) = ((1 + scale x)^power - 1) / (power scale)

with the power and scale of `_power_and_scale`. Gamma is the limit at a power of 0, log(1 + theta x) / theta.
"""

from kerassurv._core.types import ArrayModule, Tensor

FRAILTIES = ("gamma", "inverse_gaussian", "box_cox", "igg", "positive_stable")

# Only a Box-Cox power above 1 can reach this, and survival is zero long before it does.
_LARGEST_EXPONENT = 25.0


def growth(xp: ArrayModule, family: str, theta: Tensor, alpha: float, start: Tensor, step: Tensor) -> Tensor:
    """G(start + step) - G(start), without subtracting two nearly equal numbers."""
    if family == "positive_stable":
        return _stable_growth(xp, theta, start, step)

    # With u = 1 + scale x, the growth is u_start^power * ((u_end / u_start)^power - 1) / (power scale).
    power, scale = _power_and_scale(family, theta, alpha)
    log_ratio = xp.log1p(scale * step / (1 + scale * start))
    if family == "gamma":
        return log_ratio / theta
    level = xp.exp(xp.minimum(power * xp.log1p(scale * start), _LARGEST_EXPONENT))
    relative_growth = xp.expm1(xp.minimum(power * log_ratio, _LARGEST_EXPONENT))
    return level * relative_growth / (power * scale)


def log_slope(xp: ArrayModule, family: str, theta: Tensor, alpha: float, total: Tensor) -> Tensor:
    """log G'(total). The marginal hazard is G' times the hazard at a frailty of 1."""
    if family == "positive_stable":
        return xp.log(theta) + (theta - 1) * xp.log(total)
    power, scale = _power_and_scale(family, theta, alpha)
    return (power - 1) * xp.log1p(scale * total)


def _stable_growth(xp: ArrayModule, theta: Tensor, start: Tensor, step: Tensor) -> Tensor:
    """end^theta - start^theta, as end^theta * (1 - (start / end)^theta)."""
    begun = start > 0
    # A division by 0 would spoil the gradient even where its result is not used.
    divisor = xp.where(begun, start, xp.ones_like(start))
    log_old_share = -theta * xp.log1p(step / divisor)
    level = xp.exp(theta * xp.log(start + step))
    new_share = xp.where(begun, -xp.expm1(log_old_share), xp.ones_like(log_old_share))
    return level * new_share


def _power_and_scale(family: str, theta: Tensor, alpha: float) -> tuple[Tensor, Tensor]:
    if family == "box_cox":
        return theta, 1.0
    power = {"gamma": 0.0, "inverse_gaussian": 0.5, "igg": alpha}[family]
    return power, theta / (1 - power)
