"""Made-up rows that stand in for a model's training subjects, of whom it holds only a summary."""

import numpy as np
import pandas as pd

from kerassurv._intake.gap_filling import Factors
from kerassurv._intake.population import QUANTILES, Population
from kerassurv._intake.summary import Summary
from kerassurv.explain.inspection import population_of
from kerassurv.explain.made_up_rows import Model

_ROWS = 10 * len(QUANTILES)


def stand_ins(net: Model) -> pd.DataFrame:
    """200 rows, the same every time, with the training quantiles, level shares and gaps.

    The numeric columns are put in the order of normal draws with their training correlations (a Gaussian copula).
    """
    profile = net.model_.profile
    population = population_of(net)
    rng = np.random.default_rng(0)
    draws = _correlated_draws(net.model_.encoding.description["fill"], len(profile.numeric), rng)
    numbers = np.take_along_axis(_sorted_numbers(population, profile.summary), draws.argsort(1).argsort(1), 1)
    numbers[rng.random(numbers.shape) < population.gaps[:, None]] = np.nan

    columns = dict(zip(profile.numeric, numbers, strict=True))
    for (name, levels), shares in zip(profile.levels.items(), population.shares, strict=True):
        so_far = np.nancumsum(shares)
        codes = np.searchsorted(so_far, so_far[-1] * (rng.permutation(_ROWS) + 0.5) / _ROWS)
        columns[name] = np.array([None, *levels], object)[codes]
    return pd.DataFrame(columns)[profile.columns]


def _sorted_numbers(population: Population, summary: Summary) -> np.ndarray:
    """`(columns, rows)`. A column whose quantiles are not known is at its mean."""
    mean = population.mean[:, None]
    values = mean + population.deviation[:, None] * population.quantiles
    values = np.clip(values, summary.lowest[:, None], summary.highest[:, None])
    values = np.where(summary.whole[:, None] == 1, values.round(), values)
    return np.where(np.isnan(values), mean, values).repeat(_ROWS // len(QUANTILES), 1)


def _correlated_draws(factors: Factors | None, columns: int, rng: np.random.Generator) -> np.ndarray:
    """`(columns, rows)`. The factors are the encoder's, whose first columns are the numeric ones."""
    own = rng.normal(size=(columns, _ROWS))
    if factors is None:
        return own
    loadings = np.array(factors["loadings"])[:columns]
    shared = loadings @ rng.normal(size=(loadings.shape[1], _ROWS))
    return shared + np.sqrt(factors["noise"])[:columns, None] * own
