"""The smooth calibration curve, and its distance from the diagonal (Austin, Harrell and van Klaveren 2020).

The curve is a Cox model of the follow-up to the horizon, on a restricted cubic spline of `log(-log(1 - risk))`.
That is infinite at risks of exactly 0 and 1, so each of those two groups is compared with its own observed risk.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from kerassurv._core.causes import Cause
from kerassurv._core.curves import Curves
from kerassurv._core.types import Column, Outcomes
from kerassurv._core.weights import compute_weighted_quantiles
from kerassurv.metrics.calibration import NO_SPREAD, cloglog, find_interior_risks
from kerassurv.metrics.caveats import require_own_baseline, warn_if_apparent
from kerassurv.metrics.cohort import Cohort, normal_quantile
from kerassurv.metrics.comparison import match_all, naming
from kerassurv.metrics.cox import fit_cox
from kerassurv.metrics.times import read_time

_KNOTS = [0.1, 0.5, 0.9]
# Beyond these quantiles of the risks, the curve would rest on a handful of rows.
_DRAWN = [0.01, 0.99]
_POINTS = 100
_DRAWS = 1_000
_QUANTILES_TO_DRAW_AT = 200
_ERRORS = ["ici", "e50", "e90", "emax"]

# From predicted risks `(rows,)` to a row of ones and the standardised terms, `(1 + terms, rows)`.
type Basis = Callable[[np.ndarray], np.ndarray]


def smooth_calibration_curve(
    y: Outcomes,
    curves: Curves | Mapping[str, Curves],
    time: float,
    cause: Cause = None,
    sample_weight: Column | None = None,
    level: float = 0.95,
    *,
    weight_type: str | None = None,
) -> pd.DataFrame:
    """The observed risk by `time` as a smooth function of the predicted risk, with a pointwise band.

    Curves that took their baseline from these outcomes are refused, except at their published times.

    Args:
        y: The outcomes, from `ks.outcomes`.
        curves: One curve for each row of `y`, or a dict of such curves by name.
        time: The horizon.
        cause: The cause to score, by number or label. If it is left out, any event counts.
        sample_weight: One weight per row, of the type `weight_type`.
        level: The band's coverage. It counts subjects.
        weight_type: `"frequency"` or `"sampling"`, as in `ks.evaluate`.

    Returns:
        Columns `predicted`, `observed`, `lower` and `upper`, at 100 risks from the 1st to the 99th percentile of the
        predictions; and first `model`, if `curves` is a dict. The last three are NaN if no curve can be fitted.

    Example:
        >>> X, y = ks.datasets.load("gbsg")
        >>> equation = ks.priors.load(ks.datasets.prior_file(), cohort_unit="days")
        >>> ks.metrics.smooth_calibration_curve(y, ks.priors.as_curves(equation, X), 1825).iloc[[0, -1]].round(2)
            predicted  observed  lower  upper
        0        0.25      0.33   0.24   0.43
        99       0.87      0.95   0.87   0.99
    """
    z = normal_quantile(level)
    fitted = _fit_all(Cohort(y, sample_weight, weight_type, curves=curves), curves, time, cause)
    tables = {name: curve.points(z) for name, curve in fitted.items()}
    if not isinstance(curves, Mapping):
        return tables.popitem()[1]
    return pd.concat(tables, names=["model"]).reset_index("model").reset_index(drop=True)


def calibration_error(
    y: Outcomes,
    curves: Curves | Mapping[str, Curves],
    time: float,
    cause: Cause = None,
    sample_weight: Column | None = None,
    *,
    weight_type: str | None = None,
) -> pd.Series | pd.DataFrame:
    """How far the predicted risks by `time` are from the smooth calibration curve. 0 is perfect.

    Noise alone moves the curve off the diagonal, so even a right model has some error in a small cohort. Curves that
    took their baseline from these outcomes are refused, except at their published times.

    Args:
        y: The outcomes, from `ks.outcomes`.
        curves: One curve for each row of `y`, or a dict of such curves by name.
        time: The horizon.
        cause: The cause to score, by number or label. If it is left out, any event counts.
        sample_weight: One weight per row, of the type `weight_type`.
        weight_type: `"frequency"` or `"sampling"`, as in `ks.evaluate`. It decides only how tied
            events are counted, so unequal integers of no stated type are taken as frequencies.

    Returns:
        A Series of the rows' mean distance, `ici` (the integrated calibration index); its median, `e50`; its 90th
        percentile, `e90`; and its largest value, `emax`. For a dict, a DataFrame with one such row per model.
        They are NaN if no curve can be fitted, as when nobody had the event.

    Example:
        >>> X, y = ks.datasets.load("gbsg")
        >>> equation = ks.priors.load(ks.datasets.prior_file(), cohort_unit="days")
        >>> ks.metrics.calibration_error(y, ks.priors.as_curves(equation, X), 1825).round(2).to_dict()
        {'ici': 0.03, 'e50': 0.03, 'e90': 0.07, 'emax': 0.08}
    """
    fitted = _fit_all(Cohort(y, sample_weight, weight_type, curves=curves), curves, time, cause)
    errors = {name: curve.errors() for name, curve in fitted.items()}
    if not isinstance(curves, Mapping):
        return errors.popitem()[1]
    return pd.DataFrame(errors).T.rename_axis("model")


@dataclass(frozen=True)
class SmoothCurve:
    """A fitted calibration curve: `cloglog(observed) = parameters @ basis(predicted)`. NaN if it could not be fitted.

    Attributes:
        risk: The predicted risks of the cohort's rows.
        interior: A mask of the rows that the curve was fitted to.
        boundary_risk: For each other row, the observed risk among those with its prediction of 0 or 1.
        influence: The parameters' derivatives by each row's weight, `(parameters, rows)`.
    """

    cohort: Cohort
    risk: np.ndarray
    interior: np.ndarray
    boundary_risk: np.ndarray
    basis: Basis
    parameters: np.ndarray
    influence: np.ndarray

    @classmethod
    def fit(cls, cohort: Cohort, curves: Curves, time: float, cause: int | None) -> SmoothCurve:
        """For curves that have been matched to the cohort. Where the data cannot bear a spline, it is a line."""
        require_own_baseline(curves, [time], cause)
        risk = cohort.risk(curves, time, cause)
        interior = find_interior_risks(cohort, risk, time, cause)
        if not interior.any():
            # With at most two distinct predictions, the curve passes through their observed risks.
            interior = ~interior
        is_high = risk > 0.5
        at_one, at_zero = (cohort.observed_risk(time, cause, ~interior & side).value for side in (is_high, ~is_high))
        build = partial(cls, cohort, risk, interior, np.where(is_high, at_one, at_zero))

        bases = _bases(cloglog(risk[interior]), cohort.weight[interior])
        for basis in bases:
            fit = fit_cox(cohort, basis(risk)[1:], time, cause, interior)
            if fit is not None:
                return build(basis, *fit)
        overall = cohort.observed_risk(time, cause, interior)
        if bases or not 0 < overall.value < 1:
            return build(_constant, np.full(1, np.nan), np.full((1, len(cohort)), np.nan))
        # Everyone has the same prediction, so the curve is one point: the observed risk.
        rate_of_change = -1 / ((1 - overall.value) * np.log1p(-overall.value))
        return build(_constant, cloglog(np.array([overall.value])), rate_of_change * overall.influence[None])

    def points(self, z: float) -> pd.DataFrame:
        """The curve, with a band of `z` standard errors on the cloglog scale."""
        lowest, highest = self._compute_interior_quantiles(_DRAWN)
        predicted = np.unique(np.linspace(lowest, highest, _POINTS))
        terms = self.basis(predicted)
        centre = self.parameters @ terms
        variance = np.sum(terms * (self.cohort.covariance(self.influence) @ terms), 0)
        margin = z * np.sqrt(np.maximum(variance, 0))
        lower, upper = _as_risk(centre + np.outer([-1, 1], margin))
        return pd.DataFrame({"predicted": predicted, "observed": _as_risk(centre), "lower": lower, "upper": upper})

    def errors(self) -> pd.Series:
        if np.isnan(self.parameters).any():
            return pd.Series(np.nan, _ERRORS)
        observed = np.where(self.interior, _as_risk(self.parameters @ self.basis(self.risk)), self.boundary_risk)
        # A boundary group that was all censored before the horizon shows no error.
        distance = np.nan_to_num(np.abs(observed - self.risk))
        middle, high = self.cohort.quantile(distance, [0.5, 0.9])
        return pd.Series([self.cohort.mean(distance).value, middle, high, distance.max()], _ERRORS)

    def ici_by_chance(self, level: float = 0.95) -> float:
        """The ICI that a perfectly calibrated model stays below at this `level`, given the noise in the curve."""
        covariance = self.cohort.covariance(self.influence)
        if np.isnan(covariance).any():
            return np.nan
        risk = self._compute_interior_quantiles((np.arange(_QUANTILES_TO_DRAW_AT) + 0.5) / _QUANTILES_TO_DRAW_AT)
        rng = np.random.default_rng(0)
        noise = rng.multivariate_normal(np.zeros(len(covariance)), covariance, _DRAWS, check_valid="ignore")
        distance = np.abs(_as_risk(cloglog(risk) + noise @ self.basis(risk)) - risk)
        # A correct risk of 0 or 1 has no noise.
        return float(np.quantile(distance.mean(1), level)) * self.cohort.mean(self.interior).value

    def _compute_interior_quantiles(self, levels: np.ndarray | list[float]) -> np.ndarray:
        return compute_weighted_quantiles(self.risk[self.interior], levels, self.cohort.weight[self.interior])


def fit_curves(cohort: Cohort, models: Mapping[str, Curves], time: float, cause: int | None) -> dict[str, SmoothCurve]:
    """A curve for each model. A refusal names the model, if there are several."""
    fitted = {}
    for name, curves in models.items():
        with naming(name, models):
            fitted[name] = SmoothCurve.fit(cohort, curves, time, cause)
    return fitted


def _fit_all(
    cohort: Cohort, curves: Curves | Mapping[str, Curves], time: float, cause: Cause
) -> dict[str, SmoothCurve]:
    cause = cohort.cause_number(cause, curves)
    models = match_all(cohort, curves, cause)
    fitted = fit_curves(cohort, models, read_time(time), cause)
    warn_if_apparent(cohort.outcome, models)
    return fitted


def _bases(predictor: np.ndarray, weight: np.ndarray) -> list[Basis]:
    """The spline, if the predictor has three different knots; and then the line, if it varies at all."""
    if predictor.std() <= NO_SPREAD:
        return []
    knots = compute_weighted_quantiles(predictor, _KNOTS, weight)
    line = _standardised(lambda values: values[None], predictor, weight)
    if np.diff(knots).min() <= NO_SPREAD:
        return [line]
    return [_standardised(lambda values: np.stack([values, _bend(values, knots)]), predictor, weight), line]


def _bend(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The one non-linear term of a cubic spline on three knots that is straight beyond the outer two."""
    first, middle, last = knots
    past = np.maximum(values - knots[:, None], 0)
    return np.array([last - middle, first - last, middle - first]) @ (past * past * past)


def _standardised(terms_of: Callable[[np.ndarray], np.ndarray], predictor: np.ndarray, weight: np.ndarray) -> Basis:
    own = terms_of(predictor)
    centre = np.average(own, 1, weight, keepdims=True)
    spread = np.sqrt(np.average((own - centre) ** 2, 1, weight, keepdims=True))
    return lambda risk: np.vstack([_constant(risk), (terms_of(cloglog(risk)) - centre) / spread])


def _constant(risk: np.ndarray) -> np.ndarray:
    return np.ones((1, len(risk)))


def _as_risk(predictor: np.ndarray) -> np.ndarray:
    return -np.expm1(-np.exp(np.minimum(predictor, 30)))
