"""How much a score differs between centres, beyond chance: a random-effects meta-analysis of each metric."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

_KEYS = ["model", "cause", "metric", "time"]
_FIGURES = ["groups", "lowest", "highest", "mean", "lower", "upper", "i_squared", "new_lower", "new_upper"]


class _Scale(NamedTuple):
    """One on which a metric is near normal. `slope` is the derivative of `to`."""

    to: Callable[[np.ndarray], np.ndarray]
    back: Callable[[np.ndarray], np.ndarray]
    slope: Callable[[np.ndarray], np.ndarray]


_PLAIN = _Scale(np.positive, np.positive, np.ones_like)
_LOGIT = _Scale(special.logit, special.expit, lambda share: 1 / (share * (1 - share)))
_SCALES = {
    "concordance": _LOGIT,
    "auc": _LOGIT,
    "brier_score": _LOGIT,
    "observed_to_expected": _Scale(np.log, np.exp, np.reciprocal),
    "cox_calibration_slope": _PLAIN,
}
_NO_VARIANCE = 1e-20


def variation_table(by_fold: pd.DataFrame, models: Collection[str], level: float) -> pd.DataFrame:
    """From the table of `evaluate(by=)`. Whatever is not among the `models` is a paired difference."""
    rows = []
    for keys, scores in by_fold[by_fold["metric"].isin(_SCALES)].groupby(_KEYS, sort=False):
        model, _, metric, _ = keys
        scale = _SCALES[metric] if model in models else _PLAIN
        figures = _summarise(scores["estimate"].to_numpy(float), scores["se"].to_numpy(float), scale, level)
        rows.append(dict(zip(_KEYS, keys, strict=True)) | figures)
    return pd.DataFrame(rows, columns=[*_KEYS, *_FIGURES])


def _summarise(estimates: np.ndarray, errors: np.ndarray, scale: _Scale, level: float) -> dict[str, float]:
    """DerSimonian and Laird's variance between groups, with Hartung and Knapp's interval for the mean."""
    with np.errstate(all="ignore"):
        values = scale.to(estimates)
        variances = (errors * scale.slope(estimates)) ** 2
    # Two models that rank a group's rows alike differ by round-off, with an error of round-off.
    usable = np.isfinite(values) & np.isfinite(variances) & (variances > _NO_VARIANCE)
    groups = int(usable.sum())
    if groups < 2:
        return {"groups": groups}
    values = values[usable]
    variances = variances[usable]

    precision = 1 / variances
    spread = precision @ (values - np.average(values, weights=precision)) ** 2
    excess = max(spread - (groups - 1), 0)
    between = excess / (precision.sum() - precision @ precision / precision.sum())

    weights = 1 / (variances + between)
    mean = np.average(values, weights=weights)
    # Groups that happen to agree closely are no reason for a narrower interval.
    variance = max(weights @ (values - mean) ** 2 / (groups - 1), 1) / weights.sum()
    ends = np.array([1 - level, 1 + level]) / 2
    lower, upper = scale.back(mean + stats.t.ppf(ends, groups - 1) * np.sqrt(variance))
    # With two groups this has no degrees of freedom, and is NaN.
    new_lower, new_upper = scale.back(mean + stats.t.ppf(ends, groups - 2) * np.sqrt(variance + between))
    return {
        "groups": groups,
        "lowest": estimates[usable].min(),
        "highest": estimates[usable].max(),
        "mean": float(scale.back(mean)),
        "lower": lower,
        "upper": upper,
        "i_squared": excess / spread if excess else 0.0,
        "new_lower": new_lower,
        "new_upper": new_upper,
    }
