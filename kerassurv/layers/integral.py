"""The integral of a Neural Frailty Machine, which serves both the grid and the exact likelihood.

Given a frailty w, the hazard is w * exp(log_hazard(t)). With H(t) the integral of exp(log_hazard) up to t, and G
the family's transform, survival is exp(-G(H(t))) (Wu et al., 2023).
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from kerassurv._core.grid import locate
from kerassurv._core.interpolation import sum_before
from kerassurv._core.messages import check_choice, check_count
from kerassurv._core.types import Tensor
from kerassurv.layers import transforms
from kerassurv.layers.base import Shape, Start, StartingValues, register
from kerassurv.layers.heads import Head
from kerassurv.layers.links import log_event

_SMALLEST_THETA = 1e-6
LARGEST_LOG_THETA = 5.0
# These keep the integral, and its square in the gradients, inside float32.
_LOWEST_LOG_HAZARD = -40.0
_HIGHEST_LOG_HAZARD = 15.0
# A mild frailty. Box-Cox and the positive stable family have none at 1, the others at 0.
START_THETA = {"gamma": 0.5, "inverse_gaussian": 0.5, "box_cox": 0.7, "igg": 0.5, "positive_stable": 0.8}


@register
class FrailtyIntegral(Head):
    """Integrates your own log-hazard, and applies a frailty transform whose theta is learned.

    The integral is by Gauss-Legendre quadrature in each interval. Time is rescaled so that the edges are
    equally spaced on [0, 1], and `positions` says where on that scale the log-hazard is wanted. It is relative
    to `baseline`, a fixed rate in each interval, which is one event per horizon unless it is set.

    Args:
        edges: The K + 1 times that bound the intervals, from `ks.time_grid`.
        frailty: One of `FRAILTIES`.
        nodes: The number of quadrature nodes in each interval.
        theta: The starting value of the family's parameter. None starts with a mild frailty.
        alpha: The fixed index of the `"igg"` family.
        members: The size of the member axis, if there is one.

    Input shape:
        On the grid: the log-hazard at `positions()`, `(batch, [members,] K * nodes)`.

        For the exact likelihood: `[log_hazard, times]`, with the log-hazard at each row's `positions(times)`
        appended on the last axis. `times` is as in `FrailtyHead`.

    Output shape:
        On the grid: log-probabilities `(batch, [members,] K, 2)`, for `KLHazardLoss`.

        With times: `(batch, [members,] 2)`, for `FrailtyLoss`. These are the marginal log-hazard at the row's
        time, and the marginal cumulative hazard from its entry to that time.

    Example:
        A log-hazard of 0 gives H(t) = t / 4 here, and a gamma frailty of variance 1 makes survival 1 / (1 + H):

        >>> integral = ks.layers.FrailtyIntegral(edges=[0, 1, 4], frailty="gamma", theta=1.0)
        >>> log_hazard = 0 * integral.positions()
        >>> ks.Curves(integral(log_hazard), integral.edges).survival([1, 4]).round(3)
        array([[0.8, 0.5]])
    """

    def __init__(
        self,
        edges: ArrayLike,
        frailty: str = "gamma",
        nodes: int = 3,
        theta: float | None = None,
        alpha: float = 0.5,
        members: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(edges, members, **kwargs)
        check_choice("frailty", frailty, transforms.FRAILTIES)
        check_count("nodes", nodes)
        if theta is None:
            theta = START_THETA[frailty]
        largest_theta = 1 if frailty == "positive_stable" else np.inf
        if not 0 < theta <= largest_theta:
            raise ValueError(f"`theta` must be above 0, and at most 1 if positive stable. Received: {theta!r}")
        if not 0 < alpha < 1:
            raise ValueError(f"`alpha` must be between 0 and 1. Received: {alpha!r}")

        self.frailty = frailty
        self.nodes = int(nodes)
        self.start_theta = theta
        self.alpha = alpha

        # NumPy's rule is for [-1, 1]. Ours is for the fraction of an interval, [0, 1].
        points, weights = np.polynomial.legendre.leggauss(nodes)
        self._node_fractions = ((points + 1) / 2).astype(self.dtype)
        self._node_shares = (weights / 2).astype(self.dtype)

    def get_config(self) -> dict:
        options = {
            "frailty": self.frailty,
            "nodes": self.nodes,
            "theta": self.start_theta,
            "alpha": self.alpha,
        }
        return super().get_config() | options

    def build(self, input_shape: Shape | None = None) -> None:
        # `free_theta` is unconstrained: the logit of a positive stable theta, and the log of any other.
        if self.frailty == "positive_stable":
            free_theta = np.log(self.start_theta / max(1 - self.start_theta, _SMALLEST_THETA))
        else:
            free_theta = np.log(self.start_theta)
        initializer = keras.initializers.Constant(free_theta)
        self.free_theta = self.add_weight((*self.member_axis, 1), initializer, name="free_theta")

        shape = (*self.member_axis, self.intervals, 1)
        share_of_horizon = np.diff(self.edges) / self.edges[-1]
        self.baseline = self.add_weight(shape, "zeros", name="baseline", trainable=False)
        self.baseline.assign(np.broadcast_to(np.log(share_of_horizon)[:, None], shape))

    def starting_values(self, start: Start) -> StartingValues:
        return [(self.baseline, self.baseline_for(start.increments))]

    @property
    def theta(self) -> Tensor:
        """The family's parameter, `([members,] 1)`. For gamma and inverse Gaussian, it is the frailty's variance."""
        if self.frailty == "positive_stable":
            return ops.maximum(ops.sigmoid(self.free_theta), _SMALLEST_THETA)
        return ops.exp(ops.minimum(self.free_theta, LARGEST_LOG_THETA)) + _SMALLEST_THETA

    def baseline_for(self, increments: np.ndarray) -> np.ndarray:
        """The `baseline` that gives these marginal hazard increments, `(..., K, 1)`, at the starting theta."""
        return frailty_baseline(increments, self.frailty, self.start_theta, self.alpha)

    def positions(self, times: Tensor | None = None) -> Tensor:
        """Where the log-hazard is wanted, on the scale that spaces the edges equally on [0, 1].

        Without `times`, these are the grid's nodes, `(1, K * nodes)`. With them, they are each row's own extra
        ones, `(batch, 2 * nodes + 1)`: the nodes of the part of an interval before its time, the same for its
        entry, and the time itself.
        """
        if times is None:
            left_edges = np.arange(self.intervals, dtype=self.dtype)[:, None]
            grid = left_edges + self._node_fractions
            return ops.convert_to_tensor(grid.reshape(1, -1) / self.intervals)

        interval, fraction = self._locate(times)
        left_edge = ops.cast(interval, self.dtype)
        nodes = left_edge[..., None] + fraction[..., None] * self._node_fractions
        nodes = ops.reshape(nodes, (-1, 2 * self.nodes))
        time = (left_edge + fraction)[:, :1]
        return ops.concatenate([nodes, time], axis=-1) / self.intervals

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        if has_times(input_shape):
            if self.has_steps(input_shape[0]):
                raise ValueError("A sequence model is trained on the grid: give the head no times, or exact=False.")
            return (input_shape[0][0], *self.member_axis, 2)
        return (*self.leading_axes(input_shape), self.intervals, 2)

    def call(self, inputs: Tensor | Sequence[Tensor]) -> Tensor:
        log_hazard, times = split_times(inputs)
        if times is None and self.has_steps(log_hazard.shape):
            return self.at_each_step(self.call, log_hazard)
        grid_nodes = self.intervals * self.nodes
        own_nodes = 0 if times is None else 2 * self.nodes + 1
        wanted = (*self.member_axis, grid_nodes + own_nodes)
        if tuple(log_hazard.shape[1:]) != wanted:
            raise ValueError(f"Expected a log-hazard of shape (batch, *{wanted}). Received: {log_hazard.shape}")

        log_hazard = ops.cast(log_hazard, self.dtype)
        by_interval = self._integrate(log_hazard[..., :grid_nodes], self.baseline)
        if times is None:
            return self._log_probs(by_interval)
        return self._likelihood_terms(by_interval, log_hazard[..., grid_nodes:], times)

    def _log_probs(self, by_interval: Tensor) -> Tensor:
        """From the growth of H in each interval: the probability of no event there is exp(-the growth of G(H))."""
        marginal = self._growth(sum_before(ops, by_interval), by_interval)
        stay = -marginal
        event = log_event(ops.log(ops.maximum(marginal, 1e-30)))
        return ops.stack([stay, event], axis=-1)

    def _likelihood_terms(self, by_interval: Tensor, own_log_hazard: Tensor, times: Tensor) -> Tensor:
        """log G'(H(time)) + log_hazard(time), and G(H(time)) - G(H(entry))."""
        # Until they are taken apart, the time and the entry lie side by side on an axis of two.
        interval, fraction = self._locate(times)
        if self.member_axis:
            interval = interval[:, None]
            fraction = fraction[:, None]
        is_own = ops.one_hot(interval, self.intervals, dtype=self.dtype)
        baseline = ops.sum(is_own * ops.swapaxes(self.baseline, -1, -2), axis=-1)

        # H is the sum over the earlier intervals, plus the integral over the part of the last that has passed.
        earlier = ops.sum(is_own * sum_before(ops, by_interval)[..., None, :], axis=-1)
        mean_rate = self._integrate(own_log_hazard[..., :-1], baseline[..., None])
        total = earlier + fraction * mean_rate
        # G' of the positive stable family is infinite at 0, so time 0 counts as a moment later.
        at_exit = ops.maximum(total[..., :1], 1e-6 * by_interval[..., :1])
        at_entry = total[..., 1:]

        # The layer's rates are per interval, and the likelihood's are per unit of time.
        log_widths = np.log(np.diff(self.edges)).astype(self.dtype)
        log_rate = ops.minimum(own_log_hazard[..., -1:] + baseline[..., :1], _HIGHEST_LOG_HAZARD)
        log_rate = log_rate - ops.take(log_widths, interval[..., :1])

        marginal_log_rate = log_rate + transforms.log_slope(ops, self.frailty, self.theta, self.alpha, at_exit)
        marginal_total = self._growth(at_entry, ops.relu(at_exit - at_entry))
        return ops.concatenate([marginal_log_rate, marginal_total], axis=-1)

    def _integrate(self, log_hazard: Tensor, baseline: Tensor) -> Tensor:
        """The mean of exp(log_hazard + baseline) over each run of nodes: `(..., runs * nodes)` to `(..., runs)`."""
        runs = log_hazard.shape[-1] // self.nodes
        by_run = ops.reshape(log_hazard, (-1, *self.member_axis, runs, self.nodes))
        rates = ops.exp(ops.clip(by_run + baseline, _LOWEST_LOG_HAZARD, _HIGHEST_LOG_HAZARD))
        return ops.sum(rates * self._node_shares, axis=-1)

    def _growth(self, start: Tensor, step: Tensor) -> Tensor:
        return transforms.growth(ops, self.frailty, self.theta, self.alpha, start, step)

    def _locate(self, times: Tensor) -> tuple[Tensor, Tensor]:
        """The intervals and fractions of (time, entry), each `(batch, 2)`."""
        if len(times.shape) != 2:
            times = times[:, None]
        times = ops.cast(times, self.dtype)
        if times.shape[-1] not in (1, 2):
            raise ValueError(f"`times` must hold a time, or a time and an entry, per row. Received: {times.shape}")
        if times.shape[-1] == 1:
            times = ops.concatenate([times, ops.zeros_like(times)], axis=-1)
        edges = ops.convert_to_tensor(self.edges.astype(self.dtype))
        return locate(ops, edges, times)


def frailty_baseline(increments: np.ndarray, frailty: str, theta: float, alpha: float) -> np.ndarray:
    """The log of H's growth in each interval that gives these marginal hazard increments, both `(..., K, 1)`."""
    # A table of log G against log H inverts every family's G alike.
    log_totals = np.linspace(_LOWEST_LOG_HAZARD, _HIGHEST_LOG_HAZARD, 2201)
    marginals = transforms.growth(np, frailty, theta, alpha, np.zeros(1), np.exp(log_totals))

    wanted = np.cumsum(increments, axis=-2)
    total = np.exp(np.interp(np.log(wanted), np.log(marginals), log_totals))
    by_interval = np.diff(total, axis=-2, prepend=0)
    return np.log(np.maximum(by_interval, 1e-12))


def has_times(input_shape: Shape) -> bool:
    """Whether these are the shapes of `[values, times]`, rather than the shape of one tensor."""
    return isinstance(input_shape[0], list | tuple)


def split_times(inputs: Tensor | Sequence[Tensor]) -> tuple[Tensor, Tensor | None]:
    """The values and the times of `[values, times]`; or one tensor, and None."""
    if isinstance(inputs, list | tuple):
        values, times = inputs
        return values, times
    return inputs, None
