"""Event times and frailties as TensorFlow Probability distributions."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from keras import ops

from kerassurv import models
from kerassurv._core import interpolation as between
from kerassurv._core.curves import Curves
from kerassurv._core.outcome import read_outcome
from kerassurv._core.types import Features, Outcomes, Tensor
from kerassurv.layers import FrailtyHead

tfd = tfp.distributions

# A fitted `SurvivalNet`, or a Keras model with a head.
type FittedModel = Any


def distribution(curves: Curves) -> EventTime:
    """Each row's time to its first event of any cause, as a TensorFlow Probability distribution.

    Past the horizon the last interval's hazard continues, so that the density integrates to 1. The data say
    nothing there: treat a sample above `curves.horizon` as censored at it.

    Args:
        curves: Any model's prediction.

    Returns:
        A distribution in float64, with batch shape `(rows,)`.

    Example:
        >>> curves = ks.Curves.from_survival([1, 2], [[0.5, 0.25], [0.9, 0.5]])
        >>> event_time = ks.distribution(curves)
        >>> event_time.quantile(0.5).numpy().round(3)
        array([1., 2.])
        >>> tuple(event_time.sample(10, seed=0).shape)
        (10, 2)
    """
    return EventTime(curves)


class EventTime(tfp.distributions.Distribution):
    """What `distribution` returns. Every method works in logs, so none underflows in the tail."""

    def __init__(self, curves: Curves, name: str = "EventTime") -> None:
        if not isinstance(curves, Curves):
            raise ValueError(f"Expected Curves. Received: {type(curves).__name__}")
        self._interpolation = curves.interpolation
        self._edges = tf.constant(curves.edges)
        # Every interval has some hazard, so that the event comes in the end.
        self._stay = tf.constant(np.minimum(curves.stay(), -1e-300))

        # The time that each row is known to have survived, as after `curves.given`.
        since = np.zeros(len(curves)) if curves.since is None else curves.since
        self._since = tf.constant(since[:, None])
        self._log_start = self._log_survival_from_zero(self._since)
        super().__init__(
            dtype=tf.float64,
            reparameterization_type=tfd.NOT_REPARAMETERIZED,
            validate_args=False,
            allow_nan_stats=True,
            parameters={"curves": curves},
            name=name,
        )

    @classmethod
    def _parameter_properties(cls, dtype: tf.DType, num_classes: int | None = None) -> dict:
        return {}

    def __getitem__(self, rows: int | slice | np.ndarray) -> EventTime:
        return EventTime(self.parameters["curves"][rows])

    def _batch_shape(self) -> tf.TensorShape:
        return self._stay.shape[:1]

    def _batch_shape_tensor(self) -> Tensor:
        return tf.shape(self._stay)[:1]

    def _event_shape(self) -> tf.TensorShape:
        return tf.TensorShape([])

    def _event_shape_tensor(self) -> Tensor:
        return tf.zeros([0], tf.int32)

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return self._rows_first(self._log_survival, x)

    def _survival_function(self, x: Tensor) -> Tensor:
        return tf.exp(self._log_survival_function(x))

    def _cdf(self, x: Tensor) -> Tensor:
        return -tf.math.expm1(self._log_survival_function(x))

    def _log_cdf(self, x: Tensor) -> Tensor:
        return tfp.math.log1mexp(self._log_survival_function(x))

    def _log_prob(self, x: Tensor) -> Tensor:
        if self._interpolation == "step":
            raise ValueError("Curves made of steps have no density. Make them with another interpolation.")
        return self._rows_first(self._log_density, x)

    def _quantile(self, p: Tensor) -> Tensor:
        return self._rows_first(self._time_at_risk_of, p)

    def _sample_n(self, n: Tensor, seed: int | Tensor | None = None) -> Tensor:
        uniform = tfd.Uniform(tf.zeros(self.batch_shape, tf.float64), 1)
        return self._quantile(uniform.sample(n, seed=seed))

    def _rows_first(self, function: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
        """Apply one of the functions below, which take `(rows, T)`. TFP puts the rows last, and broadcasts."""
        values = values + tf.zeros(self.batch_shape, tf.float64)
        rows_last = tf.reshape(values, (-1, self.batch_shape[0]))
        results = function(tf.transpose(rows_last))
        return tf.reshape(tf.transpose(results), tf.shape(values))

    def _log_survival_from_zero(self, times: Tensor) -> Tensor:
        return between.log_survival(ops, self._stay, self._edges, times, self._interpolation)

    def _log_survival(self, times: Tensor) -> Tensor:
        """log(S(time) / S(since))."""
        return self._log_survival_from_zero(tf.maximum(times, self._since)) - self._log_start

    def _log_density(self, times: Tensor) -> Tensor:
        """log(hazard * survival)."""
        rate = between.hazard(ops, self._stay, self._edges, times, self._interpolation)
        log_density = tf.math.log(rate) + self._log_survival(times)
        impossible = tf.constant(-np.inf, tf.float64)
        return tf.where(times < self._since, impossible, log_density)

    def _time_at_risk_of(self, p: Tensor) -> Tensor:
        """The time at which S(time) / S(since) falls to 1 - p."""
        target = tf.math.log1p(-p) + self._log_start
        times = between.invert(ops, self._stay, self._edges, target, self._interpolation)
        return tf.maximum(times, self._since)


def frailty(model: FittedModel) -> tfp.distributions.Distribution:
    """The distribution of the frailty over subjects, which has mean 1 and variance theta.

    Args:
        model: A `SurvivalNet` or a Keras model with a proportional frailty head, of the gamma or the inverse
            Gaussian family. A fully neural model can absorb any frailty, so it identifies none.

    Returns:
        A scalar `Gamma` or `InverseGaussian`.

    Example:
        >>> model = ks.models.nfm_pf(ks.models.mlp(3, hidden=()), [0, 1, 2], "gamma", theta=0.25)
        >>> round(float(ks.distributions.frailty(model).stddev()), 3)
        0.5
    """
    head = _proportional_frailty_head(model)
    theta = _theta(model, head)
    family = head.integral.frailty
    if family == "gamma":
        return tfd.Gamma(1 / theta, rate=1 / theta)
    if family == "inverse_gaussian" or (family == "igg" and head.integral.alpha == 0.5):
        return tfd.InverseGaussian(np.float64(1), concentration=1 / theta)
    raise ValueError(f"TensorFlow Probability has the gamma and inverse Gaussian families, but not this {family!r}.")


def posterior_frailty(model: FittedModel, X: Features, y: Outcomes) -> tfp.distributions.Gamma:
    """Each row's frailty given its outcome: an early event raises it, and long survival lowers it.

    By Bayes's rule, a gamma frailty becomes Gamma(1 / theta + event, rate = 1 / theta + H(time)), where H is the
    row's cumulative hazard at a frailty of 1.

    Args:
        model: A `SurvivalNet` or a Keras model with a proportional gamma frailty head.
        X: The rows' features, as the model takes them.
        y: Their outcomes, with one cause.

    Returns:
        A `Gamma` with batch shape `(rows,)`.

    Example:
        Two subjects are alike and are followed until H is 1, but only the first has an event:

        >>> model = ks.models.nfm_pf(ks.models.mlp(3, hidden=()), [0, 1, 2], "gamma", theta=1.0)
        >>> y = ks.outcomes([2, 2], [1, 0])
        >>> ks.distributions.posterior_frailty(model, np.zeros((2, 3)), y).mean().numpy().round(3)
        array([1. , 0.5])
    """
    head = _proportional_frailty_head(model)
    theta = _theta(model, head)
    if head.integral.frailty != "gamma":
        raise ValueError(f"The posterior has a closed form for the gamma family only, not {head.integral.frailty!r}.")
    outcome = read_outcome(y)
    outcome.require_exact_times("The posterior frailty")
    curves = model.predict(X) if _is_survival_net(model) else models.predict(model, X)
    if len(curves) != len(outcome) or outcome.causes > 1:
        raise ValueError(f"`y` must hold one cause, for each of the {len(curves):,} rows.")

    # The curves hold the marginal log(1 + theta H) / theta, from which 1 / theta + H follows.
    marginal = curves.cumulative_hazard(outcome.time[:, None])[:, 0]
    rate = np.exp(theta * marginal) / theta
    return tfd.Gamma(1 / theta + outcome.event, rate=rate)


def _is_survival_net(model: FittedModel) -> bool:
    return hasattr(model, "model_")


def _proportional_frailty_head(model: FittedModel) -> FrailtyHead:
    head = models.find_head(model.model_ if _is_survival_net(model) else model)
    if not isinstance(head, FrailtyHead) or not head.proportional:
        raise ValueError("Only a proportional frailty model identifies a frailty distribution.")
    return head


def _theta(model: FittedModel, head: FrailtyHead) -> np.float64:
    """The mean over members. A `SurvivalNet` weights them by their shares."""
    if _is_survival_net(model):
        return np.float64(model.theta_)
    return np.float64(np.mean(head.integral.theta))
