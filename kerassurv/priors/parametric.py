"""Equations that give the risk at any time: accelerated failure times, and Royston and Parmar's splines."""

import copy
from abc import abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import gammainc, gammaincc, log_ndtr

from kerassurv._core import limits
from kerassurv._core.messages import check_choice, listing
from kerassurv._core.origin import PUBLISHED_TIME_TOLERANCE
from kerassurv.priors.entries import Entries, number, numbers, positive, table_of
from kerassurv.priors.equations import Equation, log_ratios
from kerassurv.priors.evaluation import Evaluator
from kerassurv.priors.inputs import Inputs
from kerassurv.priors.plausibility import check_hazards
from kerassurv.priors.predictor import Coefficients, DeclaredLevels, Definitions, LinearPredictor
from kerassurv.priors.published import Anchored
from kerassurv.priors.ranges import DeclaredRanges
from kerassurv.priors.syntax import parse
from kerassurv.priors.values import Values, join_gaps

# The curves' edges, as shares of the horizon: close together early on, where a power of time bends most.
_GRID = np.concatenate([np.geomspace(1e-4, 0.1, 36, endpoint=False), np.arange(6, 61) / 60])
_EARLY = 0.05
_HIGHEST_Z = 300.0
# Nearer to 0 than this, the generalised gamma is taken as its limit, the log-normal.
_LEAST_Q = 1e-3
# Nothing makes a fitted spline rise everywhere, but a fall in risk this large is a slip in typing it.
_LARGEST_FALL = 0.01

_ERRORS = {
    "weibull": "extreme_value",
    "exponential": "extreme_value",
    "lognormal": "normal",
    "loglogistic": "logistic",
    "gengamma": "log_gamma",
}
_ERRORS_BY_SCALE = {"hazard": "extreme_value", "odds": "logistic", "normal": "normal"}


class Parametric(Equation):
    """`risk(t) = P(W <= z(t))`, for a standard `error` W. Its `times` are a fine grid up to its `horizon`."""

    needs_shape = False
    error: str
    q = 0.0

    def __init__(self, horizon: float) -> None:
        self.horizon = positive(horizon, "`horizon`")
        self.times = self.horizon * _GRID
        if self.times[0] < np.finfo(np.float32).tiny:
            raise ValueError(f"`horizon` is too small to be a time. Received: {horizon!r}")

    @abstractmethod
    def standardised(self, inputs: Inputs) -> Values:
        """z, `(rows, times)`."""

    def answering_at(self, times: np.ndarray) -> Anchored:
        if not ((times > 0) & (times <= self.horizon * (1 + PUBLISHED_TIME_TOLERANCE))).all():
            raise ValueError(f"The prior's times are above 0, up to {self.horizon:g}. Received: {listing(times)}")
        model = copy.copy(self)
        model.times = np.union1d(self.times, times)
        return model

    def evaluate(self, inputs: Inputs) -> Values:
        with np.errstate(all="ignore"):
            z = self.standardised(inputs)
            hazards = self._cumulative_hazard(np.clip(z.numbers, -_HIGHEST_Z, _HIGHEST_Z))
        rising = np.maximum.accumulate(hazards, axis=1)
        if inputs.as_given:
            known = ~np.broadcast_to(z.unknown, len(inputs))
            _check_rises(hazards[known], rising[known])
            early = np.searchsorted(self.times, _EARLY * self.horizon)
            check_hazards(rising[:, early], rising[:, -1], inputs.columns)
        return Values(rising, z.gaps)

    def _cumulative_hazard(self, z: np.ndarray) -> np.ndarray:
        """Minus the log of P(W > z)."""
        if self.error == "extreme_value":
            return np.exp(z)
        if self.error == "logistic":
            return np.logaddexp(0, z)
        if self.error == "normal":
            return -log_ndtr(-z)
        # Prentice's form: exp(q W) / q^2 has a gamma distribution of shape 1 / q^2.
        shape = self.q**-2
        tail = gammaincc if self.q > 0 else gammainc
        return -np.log(np.maximum(tail(shape, shape * np.exp(self.q * z)), 1e-300))


class AFTEquation(Parametric):
    """An accelerated-failure-time equation, `log(T) = intercept + score + scale * W`, as R's `survreg` prints one.

    A positive coefficient lengthens survival. `.risk(X, times)` gives the risks at any times, `(rows, times)`.

    Args:
        coefficients: A log time ratio for each expression.
        distribution: `"weibull"`, `"exponential"`, `"lognormal"`, `"loglogistic"` or `"gengamma"`.
        intercept: On the scale of log time.
        horizon: The last time for which the equation is to be trusted, such as its cohort's follow-up.
        scale: Sigma, as a number or an expression. An exponential has none.
        shape: For a Weibull or a log-logistic, 1 / sigma may be given instead.
        q: The generalised gamma's Q: 1 is the Weibull, and 0 the log-normal.
        time_ratios: The same as `coefficients` but as time ratios, instead or as well.
        define: Named expressions, each usable by later ones, by the terms and by `scale`.
        levels: The values that each text column may hold.
        ranges: `(low, high)` for each numeric column, or `(low, high, step)`. A value outside gets a warning.

    Example:
        Treatment doubles the median time, from 4 to 8:

        >>> equation = ks.priors.AFTEquation(
        ...     time_ratios={"treated": 2}, distribution="lognormal", intercept=np.log(4), scale=1, horizon=10
        ... )
        >>> equation.risk({"treated": [0, 1]}, times=[4, 8]).round(2)
        array([[0.5 , 0.76],
               [0.24, 0.5 ]])
    """

    def __init__(
        self,
        coefficients: Coefficients | None = None,
        *,
        distribution: str,
        intercept: float,
        horizon: float,
        scale: float | str | None = None,
        shape: float | None = None,
        q: float | None = None,
        time_ratios: Coefficients | None = None,
        define: Definitions | None = None,
        levels: DeclaredLevels | None = None,
        ranges: DeclaredRanges | None = None,
    ) -> None:
        super().__init__(horizon)
        check_choice("distribution", distribution, _ERRORS)
        if (q is None) == (distribution == "gengamma"):
            raise ValueError('`q` must be given for distribution="gengamma", and for no other.')
        self.distribution = distribution
        self.q = 0.0 if q is None else number(q, "`q`")
        if abs(self.q) > 1 / _LEAST_Q:
            raise ValueError(f"`q` is too far from 0 to be a fitted one. Received: {q!r}")
        is_log_normal = q is not None and abs(self.q) < _LEAST_Q
        self.error = "normal" if is_log_normal else _ERRORS[distribution]
        self.intercept = number(intercept, "`intercept`")
        self.scale = _read_scale(distribution, scale, shape)
        self.score = LinearPredictor(log_ratios(coefficients, time_ratios, "time_ratios"), define, levels, ranges)
        self.sigma = self.score.with_terms({str(self.scale): 1})

    def entries(self) -> Entries:
        return {
            "distribution": self.distribution,
            "intercept": self.intercept,
            "scale": None if self.distribution == "exponential" else self.scale,
            "q": self.q if self.distribution == "gengamma" else None,
            "horizon": self.horizon,
            **self.score.entries(),
        }

    def standardised(self, inputs: Inputs) -> Values:
        score = self.score.evaluate(inputs)
        sigma = self.sigma.evaluate(inputs)
        if inputs.as_given and (sigma.numbers <= 0).any():
            raise ValueError(f"The prior's `scale`, {self.scale!r}, must be above 0 in every row.")
        location = self.intercept + score.numbers
        spread = np.where(sigma.numbers > 0, sigma.numbers, np.nan)
        return Values((np.log(self.times) - location[:, None]) / spread[:, None], join_gaps([score.gaps, sigma.gaps]))


class RoystonParmar(Parametric):
    """A flexible parametric equation: `log(H(t)) = s(log(t)) + score`, where s is a restricted cubic spline.

    The spline's terms are Royston and Parmar's (2002), neither scaled nor orthogonalised, as in R's `flexsurv`.
    `.risk(X, times)` gives the risks at any times, `(rows, times)`.

    Args:
        coefficients: A number for each expression.
        baseline: The spline's coefficients: the intercept, that of `log(t)`, and one for each inner knot. With two
            and no knots, this is a Weibull equation in its proportional-hazards form. Or any expression of `t`.
        horizon: The last time for which the equation is to be trusted, such as its cohort's follow-up.
        knots: All the knots as times, the two boundary knots included.
        log_knots: Or their logarithms.
        scale: What the equation gives: the log cumulative `"hazard"`, the log `"odds"` of an event, or its
            `"normal"` deviate.
        time_varying: For each expression whose effect changes with time, what is added to its coefficient: as
            `baseline`, but without the intercept.
        hazard_ratios: The same as `coefficients` but as hazard ratios, instead or as well.
        define: Named expressions, each usable by later ones and by the terms.
        levels: The values that each text column may hold.
        ranges: `(low, high)` for each numeric column, or `(low, high, step)`. A value outside gets a warning.

    Example:
        >>> equation = ks.priors.RoystonParmar(
        ...     hazard_ratios={"smoker": 2}, baseline=[-2.3, 1.5, 0.05], knots=[0.2, 2, 7], horizon=7
        ... )
        >>> equation.risk({"smoker": [0, 1]}, times=[5]).round(2)
        array([[0.48],
               [0.73]])
    """

    def __init__(
        self,
        coefficients: Coefficients | None = None,
        *,
        baseline: Sequence[float] | str,
        horizon: float,
        knots: Sequence[float] | None = None,
        log_knots: Sequence[float] | None = None,
        scale: str = "hazard",
        time_varying: Mapping[str, Sequence[float] | str] | None = None,
        hazard_ratios: Coefficients | None = None,
        define: Definitions | None = None,
        levels: DeclaredLevels | None = None,
        ranges: DeclaredRanges | None = None,
    ) -> None:
        super().__init__(horizon)
        check_choice("scale", scale, _ERRORS_BY_SCALE)
        if hazard_ratios is not None and scale != "hazard":
            raise ValueError(f"On the {scale!r} scale there are no `hazard_ratios`. Give `coefficients`.")
        self.scale = scale
        self.error = _ERRORS_BY_SCALE[scale]
        self.log_knots = _read_knots(knots, log_knots)
        self.score = LinearPredictor(log_ratios(coefficients, hazard_ratios, "hazard_ratios"), define, levels, ranges)

        varying = table_of(time_varying, "time_varying")
        limits.check(len(varying), limits.PRIOR_DEFINITIONS, "time-varying effects in the prior")
        terms = max(len(self.log_knots), 2)
        self.baseline = _read_function_of_time(baseline, terms, "`baseline`")
        self.time_varying = {
            text: _read_function_of_time(effect, terms - 1, f"`time_varying` of {text!r}")
            for text, effect in varying.items()
        }
        self.varying = {text: self.score.with_terms({text: 1}) for text in varying}
        for function in (self.baseline, *self.time_varying.values()):
            self.over_time(function)

    def entries(self) -> Entries:
        return {
            "scale": self.scale,
            "baseline": self.baseline,
            "log_knots": self.log_knots.tolist(),
            "horizon": self.horizon,
            **self.score.entries(),
            "time_varying": self.time_varying,
        }

    def over_time(self, function: list[float] | str) -> np.ndarray:
        """The baseline, or a time-varying effect, at the `times`."""
        if isinstance(function, str):
            values = Evaluator(Inputs.of(pd.DataFrame({"t": self.times}))).evaluate(parse(function)).numbers
        else:
            with np.errstate(all="ignore"):
                values = _spline_basis(np.log(self.times), self.log_knots)[:, -len(function) :] @ function
        if not np.isfinite(values).all():
            raise ValueError(f"The prior's function of time, {function!r}, is not finite up to its `horizon`.")
        return np.broadcast_to(values, self.times.shape)

    def standardised(self, inputs: Inputs) -> Values:
        score = self.score.evaluate(inputs)
        z = score.numbers[:, None] + self.over_time(self.baseline)
        gaps = score.gaps
        for text, predictor in self.varying.items():
            values = predictor.evaluate(inputs)
            z += np.outer(values.numbers, self.over_time(self.time_varying[text]))
            gaps = join_gaps([gaps, values.gaps])
        return Values(z, gaps)


def _spline_basis(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """1, x, and for each inner knot k: (x - k)+^3 - l (x - first)+^3 - (1 - l) (x - last)+^3."""
    line = np.column_stack([np.ones_like(x), x])
    if len(knots) < 3:
        return line
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    share = (knots[-1] - knots[1:-1]) / (knots[-1] - knots[0])
    return np.hstack([line, cubes[:, 1:-1] - share * cubes[:, :1] - (1 - share) * cubes[:, -1:]])


def _check_rises(hazards: np.ndarray, rising: np.ndarray) -> None:
    if np.isnan(hazards).any():
        raise ValueError("The prior's numbers are too large to give a risk.")
    falls = np.max(np.exp(-hazards) - np.exp(-rising), axis=1) > _LARGEST_FALL
    if falls.sum() > len(falls) / 2:
        raise ValueError(
            "The prior's risk falls with time. Check the signs in its `baseline`, whether its knots are times or "
            "their logarithms, and that the paper's spline terms were not orthogonalised."
        )


def _read_scale(distribution: str, scale: float | str | None, shape: float | None) -> float | str:
    if distribution == "exponential":
        if scale not in (None, 1) or shape not in (None, 1):
            raise ValueError("An exponential has no `scale` or `shape`. With one, it is a Weibull.")
        return 1.0
    if shape is not None and (scale is not None or distribution not in ("weibull", "loglogistic")):
        raise ValueError("`shape` is 1 / `scale` of a Weibull or a log-logistic. Give only `scale`.")
    if shape is not None:
        return positive(1 / positive(shape, "`shape`"), "1 / `shape`")
    return scale if isinstance(scale, str) else positive(scale, "`scale`")


def _read_knots(knots: Sequence[float] | None, log_knots: Sequence[float] | None) -> np.ndarray:
    if knots is None:
        logs = numbers(() if log_knots is None else log_knots, "`log_knots`")
    elif log_knots is None:
        logs = np.log([positive(knot, "Each of `knots`, as a time,") for knot in numbers(knots, "`knots`")])
    else:
        raise ValueError("Give either `knots` or `log_knots`.")
    limits.check(len(logs), limits.SPLINE_KNOTS, "knots in the prior")
    if len(logs) == 1 or (np.diff(logs) <= 0).any():
        raise ValueError("The knots must rise, and include the two boundary knots.")
    return logs


def _read_function_of_time(given: Sequence[float] | str, terms: int, what: str) -> list[float] | str:
    if isinstance(given, str):
        return given
    values = numbers(given, what).tolist()
    if len(values) != terms:
        raise ValueError(f"With these knots (boundary knots count), {what} needs {terms} number(s). Received: {given}")
    return values
