"""How sure a risk is: its variance on the scale log(-log(1 - risk)), which for one cause is the log cumulative hazard.

The risk is over a `Stretch` of time, and `cause` is from 1, or None for an event of any cause.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, NotRequired, TypedDict

import keras
import numpy as np
from keras import ops

from kerassurv._core.baseline import MIN_OBSERVED_INCREMENT
from kerassurv._core.baseline_error import BaselineError
from kerassurv._core.grid import elapsed
from kerassurv._core.interpolation import sum_before
from kerassurv._core.types import Tensor
from kerassurv.layers.base import add_fixed
from kerassurv.layers.links import LOG_LINK_CAP

_TINY = 1e-30
# The hazard increment past which the log link is a straight line.
_LOG_LINK_BEND = float(-np.log1p(-LOG_LINK_CAP))
# A cause's risk is 1 minus a sum, which float32 cannot tell from 1 beyond this.
_HIGHEST_RISK = 1 - 1e-6


class Stretch(NamedTuple):
    """In units of intervals: the risk is by `end`, `(batch, T)`, given no event by any `start`, `(batch, 1)`."""

    end: Tensor
    start: Tensor | None = None


class UncertaintyDesign(TypedDict):
    """A linear predictor for each cause and interval, whose coefficients have a normal distribution.

    Attributes:
        link: What it predicts: one of `LINKS`.
        basis: The baseline's functions of the intervals, `(K, functions)`; None if each interval has its own.
        terms: How many terms have an effect that is constant in time.
        trends: How many of the first have another, which is multiplied by `trend`.
        trend: Each interval's place in time, if there are any trends.
        joint: Whether the causes' coefficients covary. If not, each cause has a root of its own.
        baseline_error: What the covariance misses. Files of format 2 have none.
    """

    link: str
    basis: list[list[float]] | None
    terms: int
    trends: int
    trend: list[float]
    joint: bool
    baseline_error: NotRequired[BaselineError]


@dataclass(frozen=True)
class _BaselineErrorArrays:
    """A `BaselineError` as float32 arrays."""

    increments: np.ndarray
    variances: np.ndarray
    curvature: np.ndarray
    first_events: np.ndarray

    @classmethod
    def from_design(cls, design: UncertaintyDesign) -> _BaselineErrorArrays | None:
        if "baseline_error" not in design:
            return None
        stored = design["baseline_error"]
        values = stored["increments"], stored["variances"], stored["curvature"], stored["first_events"]
        return cls(*(np.array(each, np.float32) for each in values))

    def widen(self, variance: Tensor, stretch: Stretch, cause: int | None) -> Tensor:
        """Raise `variance`, `(batch, T)`, to the Nelson-Aalen estimator's, and add the error of interpolation."""
        increments, variances, curvature = (
            values.sum(1) if cause is None else values[:, cause - 1]
            for values in (self.increments, self.variances, self.curvature)
        )
        elapsed_by_end = elapsed(ops, stretch.end, len(increments))
        cumulative = ops.sum(elapsed_by_end * increments, axis=-1) + _TINY
        nelson_aalen = ops.sum(elapsed_by_end * variances, axis=-1) / cumulative / cumulative
        bias = ops.sum(elapsed_by_end * (1 - elapsed_by_end) * curvature, axis=-1) / cumulative
        if stretch.start is not None:
            # After a later start the model's smoothing is a fair assumption, and what came before is no error.
            nelson_aalen = ops.where(stretch.start > 0, 0.0, nelson_aalen)
        return ops.maximum(variance, nelson_aalen) + ops.square(bias)


class Uncertainty(keras.Layer):
    """The delta method. `root` is a square root of the covariance, `(q, baseline + terms + trends, rank)`."""

    def __init__(self, design: UncertaintyDesign, intervals: int, causes: int, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self._link = design["link"]
        self._joint = bool(design["joint"])
        self._basis = None if design["basis"] is None else np.array(design["basis"], np.float32)
        self._trend = np.array(design["trend"], np.float32)
        self._functions = intervals if self._basis is None else self._basis.shape[1]
        self._terms = design["terms"]
        self._trends = design["trends"]
        self._baseline_error = _BaselineErrorArrays.from_design(design)
        size = self._functions + self._terms + self._trends
        self.rank = size * (causes if self._joint else 1)
        self.root = add_fixed(self, "root", (causes, size, self.rank))
        self.built = True

    def variance(self, row_terms: Tensor, log_probs: Tensor, stretch: Stretch, cause: int | None) -> Tensor:
        """`(batch, T)`, for rows with these terms whose curves are `log_probs`, `(batch, K, q + 1)`."""
        assert self.root is not None
        gradients = _by_predictors(_by_log_increments(log_probs, stretch, cause), log_probs, self._link)
        spreads = [self._spread(row_terms, gradient, self.root[own]) for own, gradient in enumerate(gradients)]
        variance = sum(ops.sum(ops.square(each), axis=-1) for each in ([sum(spreads)] if self._joint else spreads))
        return variance if self._baseline_error is None else self._baseline_error.widen(variance, stretch, cause)

    @property
    def is_observed_from_zero(self) -> bool:
        """Whether training rows were at risk in the first interval. A file of format 2 does not say."""
        error = self._baseline_error
        return error is not None and bool(error.increments[0].max() > MIN_OBSERVED_INCREMENT / 2)

    def get_first_events_position(self, cause: int | None) -> float:
        """Return the position on the grid before which the cohort does not rule out a risk of 0."""
        if self._baseline_error is None:
            return 0.0
        positions = self._baseline_error.first_events
        return float(positions.min() if cause is None else positions[cause - 1])

    def _spread(self, row_terms: Tensor, gradient: Tensor, root: Tensor) -> Tensor:
        """The gradient by one cause's coefficients, times their root: `(batch, T, K)` to `(batch, T, rank)`."""
        first_change = self._functions + self._terms
        by_function = gradient if self._basis is None else ops.matmul(gradient, self._basis)
        spread = ops.matmul(by_function, root[: self._functions])
        of_effects = ops.matmul(row_terms, root[self._functions : first_change])
        spread += ops.sum(gradient, axis=-1, keepdims=True) * of_effects[:, None]
        if self._trends:
            of_changes = ops.matmul(row_terms[:, : self._trends], root[first_change:])
            spread += ops.matmul(gradient, self._trend[:, None]) * of_changes[:, None]
        return spread


def on_the_scale(log_probs: Tensor, stretch: Stretch, cause: int | None) -> Tensor:
    """log(-log(1 - risk)) of several curves for each row: `(batch, curves, K, q + 1)` to `(batch, curves, T)`."""
    passed = ops.swapaxes(_passed(stretch, log_probs.shape[-2], past_the_end=cause is None), 1, 2)
    if cause is None:
        return ops.log(_TINY - ops.matmul(log_probs[..., 0], passed))
    return ops.log(_cumulative_hazard(ops.matmul(_masses(log_probs, cause, stretch), passed)))


def _passed(stretch: Stretch, intervals: int, past_the_end: bool) -> Tensor:
    """How much of each interval lies in each stretch, `(batch, T, K)`. The last may count more than once."""
    most = np.append(np.ones(intervals - 1), 1e9 if past_the_end else 1).astype(np.float32)
    passed = ops.minimum(ops.relu(stretch.end[..., None] - np.arange(intervals, dtype=np.float32)), most)
    return passed if stretch.start is None else ops.relu(passed - elapsed(ops, stretch.start, intervals))


def _masses(log_probs: Tensor, cause: int, stretch: Stretch) -> Tensor:
    """The probability, from the stretch's start, of the cause in each interval, `(batch, curves, K)`."""
    return ops.exp(sum_before(ops, _at_risk(log_probs[..., 0], stretch)) + log_probs[..., cause])


def _at_risk(by_interval: Tensor, stretch: Stretch) -> Tensor:
    """The part of each interval's value that comes after the stretch's start."""
    if stretch.start is None:
        return by_interval
    return by_interval * (1 - elapsed(ops, stretch.start, by_interval.shape[-1]))


def _cumulative_hazard(risk: Tensor) -> Tensor:
    return _TINY - ops.log1p(-ops.minimum(risk, _HIGHEST_RISK))


def _shares(log_probs: Tensor) -> list[Tensor]:
    """Each cause's part of each interval's events, `(batch, 1, K)`."""
    if log_probs.shape[-1] == 2:
        return [1.0]
    return ops.unstack(ops.softmax(log_probs[:, None, :, 1:], axis=-1), axis=-1)


def _by_log_increments(log_probs: Tensor, stretch: Stretch, cause: int | None) -> list[Tensor]:
    """For each cause, the derivative of log(-log(1 - risk)) by the logs of its hazard increments, `(batch, T, K)`."""
    increment = _TINY - log_probs[:, None, :, 0]
    passed = _passed(stretch, log_probs.shape[1], past_the_end=cause is None)
    if cause is None:
        parts = passed * increment
        parts /= ops.sum(parts, axis=-1, keepdims=True) + _TINY
        return [parts * share for share in _shares(log_probs)]

    masses = passed * _masses(log_probs[:, None], cause, stretch)
    risk = ops.sum(masses, axis=-1, keepdims=True)
    scale = 1 / (_cumulative_hazard(risk) * (1 - ops.minimum(risk, _HIGHEST_RISK)))
    # A higher hazard of any cause leaves fewer to have this one: later in the interval, and in later intervals.
    crowding = 1 - increment / ops.expm1(ops.minimum(increment, 50.0))
    later = ops.matmul(masses, np.tri(masses.shape[-1], k=-1, dtype=np.float32))
    lost = masses * crowding + _at_risk(increment, stretch) * later
    gradients = [-scale * lost * share for share in _shares(log_probs)]
    gradients[cause - 1] += scale * masses
    return gradients


def _by_predictors(gradients: list[Tensor], log_probs: Tensor, link: str) -> list[Tensor]:
    """From derivatives by the log increments to derivatives by a link's predictors. For cloglog they are the same."""
    if link == "cloglog":
        return gradients
    increment = _TINY - log_probs[:, None, :, 0]
    slope = -ops.expm1(-increment) if link == "logit" else ops.expm1(ops.minimum(increment, _LOG_LINK_BEND))
    damping = (slope / increment - 1) * sum(gradients)
    return [gradient + damping * share for gradient, share in zip(gradients, _shares(log_probs), strict=True)]
