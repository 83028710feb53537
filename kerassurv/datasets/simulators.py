"""Simulated cohorts, each with its true curves. The order of the random draws is fixed: a seed names a cohort."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, exprel

from kerassurv._core.curves import Curves
from kerassurv._core.messages import check_choice
from kerassurv._core.outcome import outcomes

# The KL paper's schemes: the effects of z1 to z10, each period's intercept, and the effects that are left unseen.
_EFFECTS = np.array([-2.0, 1, -2, -3, 1, -4, 1, -3, -4, 1])
_INTERCEPTS = np.array([-6.0, -6, -6, -4.5, -4.5, -4.5, -3, -3, -1.5, -1.5])
_UNSEEN_EFFECTS = np.array([1.0, -2, 2, -1])
_UNSEEN_SCALE = {4: 1, 5: 10}
_PRIOR_COLUMNS = {2: [1, 2, 3, 4, 6, 7, 8, 9], 3: [1, 2, 6, 7]}


class Simulation(NamedTuple):
    """A simulated cohort. It unpacks as `X, y, truth`.

    Attributes:
        X: The features, `(rows, columns)`.
        y: The outcomes, as `ks.outcomes` returns them.
        truth: Each row's true curve. It is exact at its edges.

    Example:
        >>> X, y, truth = ks.datasets.competing_risks(100)
        >>> X.shape, truth.causes
        ((100, 3), 2)
    """

    X: pd.DataFrame
    y: pd.DataFrame
    truth: Curves


def scheme(number: int, rows: int = 300, external: bool = False, seed: int = 0) -> Simulation:
    """Schemes 1-5 of the KL paper: ten periods with a logistic hazard in ten covariates.

    Local cohorts are the same in every scheme. An external cohort has the columns that its prior may use:
    all (1); all but z5 and z10 (2); z1, z2, z6 and z7 (3); or all, with four more effects left unseen (4),
    or those ten times as large (5). The paper does not say how those four covariates are distributed;
    here they are standard normal.

    Args:
        number: The scheme, from 1 to 5.
        rows: How many subjects to draw.
        external: Whether to draw the cohort that the prior is fitted on, and not the local one.
        seed: The seed of the draws.

    Example:
        >>> list(ks.datasets.scheme(3, external=True).X)
        ['z1', 'z2', 'z6', 'z7']
    """
    check_choice("number", number, range(1, 6))
    rng = np.random.default_rng(seed)
    lags = np.abs(np.subtract.outer(np.arange(5), np.arange(5)))
    continuous = rng.multivariate_normal(np.zeros(5), 0.5**lags, rows)
    binary = rng.integers(0, 2, (rows, 5))
    z = np.hstack([continuous, binary])
    score = z @ _EFFECTS
    if external and number in _UNSEEN_SCALE:
        score = score + rng.normal(size=(rows, 4)) @ _UNSEEN_EFFECTS * _UNSEEN_SCALE[number]

    no_event = expit(-(_INTERCEPTS + score[:, None]))
    survival = np.cumprod(no_event, 1)
    periods_survived = (survival > rng.random((rows, 1))).sum(1)
    censoring = np.minimum(np.ceil(rng.uniform(1, 11, rows)), 10)

    X = _table(z, "z", first=1)
    if external and number in _PRIOR_COLUMNS:
        X = X[[f"z{column}" for column in _PRIOR_COLUMNS[number]]]
    y = _censor(periods_survived + 1.0, censoring)
    return Simulation(X, y, Curves.from_survival(np.arange(1, 11), survival))


def nonlinear(rows: int = 10_000, seed: int = 0) -> Simulation:
    """Eq. 20-21 of the KL paper: the hazard is 0.02 exp(a(x) + b(x) t), and follow-up ends at 30.

    Args:
        rows: How many subjects to draw. Each has three features, uniform from -1 to 1.
        seed: The seed of the draws.

    Example:
        >>> _, y, truth = ks.datasets.nonlinear()
        >>> round(ks.metrics.observed_to_expected(y, truth, 10), 1)
        1.0
    """
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (3, rows))
    x0, x1, x2 = x
    quadratic = x0**2 + x2**2 + x0 * x1 + 2 * x1 * x2
    a = np.sign(x2) + 0.44 * x0 + 0.66 * x1 + 0.88 * x2 + 2 / 3 * quadratic
    b = np.maximum(np.abs(0.2 * (x0 + x1) + 0.5 * x0 * x1), 1e-12)
    rate = 0.02 * np.exp(a)

    # The cumulative hazard is rate * (exp(b t) - 1) / b. The event comes when it reaches a standard exponential.
    event_time = np.log1p(rng.exponential(size=rows) * b / rate) / b
    censoring = np.minimum(rng.exponential(30, rows), 30)
    edges = np.linspace(0, 30, 121)
    cumulative_hazard = rate[:, None] * edges * exprel(b[:, None] * edges)
    return Simulation(_table(x.T), _censor(event_time, censoring), _truth(edges, cumulative_hazard))


def digit_times(digits: ArrayLike, seed: int = 0) -> Simulation:
    """Eq. 22 of the KL paper: exponential times that shorten with each image's digit, censored at 365.

    Args:
        digits: The digit, 0 to 9, that each image shows, `(rows,)`.
        seed: The seed of the draws.

    Example:
        >>> ks.datasets.digit_times([0, 3]).truth.risk(365).round(2)
        array([0.17, 0.67])
    """
    digit = np.asarray(digits, np.int64)
    mean_time = 365 * np.exp(-0.6 * digit) / np.log(1.2)
    event_time = np.random.default_rng(seed).exponential(mean_time)
    y = _censor(event_time, np.full(len(digit), 365.0))
    edges = np.array([0.0, 365.0])
    return Simulation(pd.DataFrame({"digit": digit}), y, _truth(edges, edges / mean_time[:, None]))


def frailty(
    rows: int = 2_000, theta: float = 1.0, coefficients: Sequence[float] = (1.0, -0.5, 0.5), seed: int = 0
) -> Simulation:
    """Gamma frailty on a Weibull hazard: at a frailty of 1, H(t | x) = t^1.5 exp(x . coefficients). It ends at 5.

    Args:
        rows: How many subjects to draw.
        theta: The variance of the frailty, whose mean is 1.
        coefficients: The log hazard ratio of each feature. The features are standard normal.
        seed: The seed of the draws.

    Example:
        >>> ks.datasets.frailty(2, coefficients=[0.0]).truth.survival(5).round(3)  # 1 / (1 + 5 ** 1.5)
        array([0.082, 0.082])
    """
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, len(coefficients)))
    hazard_ratio = np.exp(x @ np.asarray(coefficients))
    threshold = rng.exponential(size=rows)
    frailties = rng.gamma(1 / theta, theta, rows)
    event_time = (threshold / (frailties * hazard_ratio)) ** (1 / 1.5)
    censoring = np.minimum(rng.exponential(8, rows), 5)

    # Averaging survival over a gamma frailty turns H into log(1 + theta H) / theta.
    edges = 5 * np.linspace(0, 1, 101) ** 2
    cumulative_hazard = np.log1p(theta * hazard_ratio[:, None] * edges**1.5) / theta
    return Simulation(_table(x), _censor(event_time, censoring), _truth(edges, cumulative_hazard))


def competing_risks(rows: int = 2_000, seed: int = 0) -> Simulation:
    """Two causes with constant hazards 0.1 exp(x0 - 0.5 x1) and 0.15 exp(0.7 x2 + 0.3 x1), to time 10.

    Args:
        rows: How many subjects to draw. Each has three standard normal features.
        seed: The seed of the draws.

    Example:
        >>> ks.datasets.competing_risks(1_000).y["event"].value_counts().sort_index().tolist()  # 0, 1, 2
        [248, 299, 453]
    """
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    effects = np.array([[1, 0], [-0.5, 0.3], [0, 0.7]])
    rates = np.array([0.1, 0.15]) * np.exp(x @ effects)
    time_of_each_cause = rng.exponential(1 / rates)
    censoring = np.minimum(rng.exponential(15, rows), 10)
    y = _censor(time_of_each_cause.min(1), censoring, cause=time_of_each_cause.argmin(1) + 1)
    return Simulation(_table(x), y, Curves.from_hazards([0, 10], 10 * rates[:, None]))


def _table(values: np.ndarray, prefix: str = "x", first: int = 0) -> pd.DataFrame:
    names = [f"{prefix}{first + number}" for number in range(values.shape[1])]
    return pd.DataFrame(values, columns=names)


def _censor(event_time: np.ndarray, censoring: np.ndarray, cause: int | np.ndarray = 1) -> pd.DataFrame:
    observed = event_time <= censoring
    return outcomes(np.minimum(event_time, censoring), cause * observed, censored=0)


def _truth(edges: np.ndarray, cumulative_hazard: np.ndarray) -> Curves:
    return Curves.from_hazards(edges, np.diff(cumulative_hazard)[..., None])
