"""The Neural Frailty Machine (Wu et al., 2023): a small network for the log-hazard, on top of its integral."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from kerassurv._core.messages import check_count
from kerassurv._core.types import Tensor
from kerassurv.layers.base import Shape, Start, StartingValues, add_kernel, project, register
from kerassurv.layers.heads import Head
from kerassurv.layers.integral import FrailtyIntegral, has_times, split_times

_FIRST_TIME_SLOPE = 3.0


@register
class FrailtyHead(Head):
    """A Neural Frailty Machine on any backbone.

    A frailty is a subject's unobserved factor w on the hazard. The frail fail first, so a hazard ratio that is
    constant for each subject fades over time in the cohort. The hazard is `w * exp(h(t) + m(x))` in the
    proportional scheme (PF), and `w * exp(nu(t, x))` in the fully neural one (FN).

    Args:
        edges: The K + 1 times that bound the intervals, from `ks.time_grid`.
        frailty: The distribution of w, one of `FRAILTIES`.
        proportional: True for PF, a network of time plus a linear score of the features. False for FN, one
            network of both.
        units: The width of that network's hidden layer.
        activation: Its activation.
        nodes, theta, alpha, members: As in `FrailtyIntegral`.

    Input shape:
        On the grid: features `(batch, [steps or members,] features)`.

        For the exact likelihood in continuous time: `[features, times]`. `times` is `(batch,)` or `(batch, 1)`,
        or `(batch, 2)` with each row's time and entry.

    Output shape:
        On the grid: log-probabilities `(batch, [steps or members,] K, 2)`, for `KLHazardLoss`.

        With times: `(batch, [members,] 2)`, for `FrailtyLoss`.

    Example:
        >>> head = ks.layers.FrailtyHead(edges=[0, 1, 2, 5], frailty="gamma")
        >>> features = np.zeros((8, 4))
        >>> tuple(head(features).shape)
        (8, 3, 2)
        >>> tuple(head([features, np.full(8, 1.5)]).shape)
        (8, 2)
        >>> head.integral.theta.numpy().round(2)
        array([0.5], dtype=float32)
    """

    causes = 1

    def __init__(
        self,
        edges: ArrayLike,
        frailty: str = "gamma",
        proportional: bool = True,
        units: int = 32,
        activation: str = "silu",
        nodes: int = 3,
        theta: float | None = None,
        alpha: float = 0.5,
        members: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(edges, members, **kwargs)
        check_count("units", units)
        self.proportional = bool(proportional)
        self.units = int(units)
        self.activation = activation
        self._activate = keras.activations.get(activation)
        self.integral = FrailtyIntegral(edges, frailty, nodes, theta, alpha, members, dtype=self.dtype, name="integral")

    def get_config(self) -> dict:
        options = {
            "proportional": self.proportional,
            "units": self.units,
            "activation": self.activation,
        }
        # The head's own name and dtype replace the integral's.
        return self.integral.get_config() | super().get_config() | options

    def build(self, input_shape: Shape) -> None:
        features_shape = input_shape[0] if has_times(input_shape) else input_shape
        self.check_features(features_shape)
        width = features_shape[-1]
        if self.proportional:
            self.kernel = add_kernel(self, "output_kernel", (*self.member_axis, width, 1))
        else:
            self.kernel = add_kernel(self, "kernel", (*self.member_axis, width, self.units))
        self._build_time_network()
        self.integral.build()

    def _build_time_network(self) -> None:
        shape = (*self.member_axis, 1, self.units)
        self.time_slope = self.add_weight(shape, "zeros", name="time_slope")
        self.time_bias = self.add_weight(shape, "zeros", name="time_bias")
        self.readout = self.add_weight(shape, "zeros", name="readout")
        self.bias = self.add_weight((*self.member_axis, 1), "zeros", name="bias")

        # Each unit bends at its own time, so that together they cover the follow-up from the start.
        slopes = np.resize([_FIRST_TIME_SLOPE, -_FIRST_TIME_SLOPE], self.units)
        bends = np.linspace(0, 1, self.units)
        self.time_slope.assign(np.broadcast_to(slopes, shape))
        self.time_bias.assign(np.broadcast_to(-slopes * bends, shape))

    def starting_values(self, start: Start) -> StartingValues:
        # Every row starts at the given hazard. PF needs a score of zero for that; in FN, the zero readout does it.
        kernel = np.zeros(start.shape_of(self.kernel)) if self.proportional else start.random_kernel(self.kernel)
        return [(self.kernel, kernel), *self.integral.starting_values(start)]

    def decayed_weights(self) -> list[keras.Variable]:
        return [self.kernel]

    def baseline_for(self, increments: np.ndarray) -> np.ndarray:
        """The integral's `baseline` that gives these marginal hazard increments, `(..., K, 1)`."""
        return self.integral.baseline_for(increments)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return self.integral.compute_output_shape(input_shape)

    def call(self, inputs: Tensor | Sequence[Tensor]) -> Tensor:
        features, times = split_times(inputs)
        if times is None and self.has_steps(features.shape):
            return self.at_each_step(self.call, features)
        projected = project(ops.cast(features, self.dtype), self.kernel)
        on_grid = self.log_hazard(projected, self.integral.positions())
        if times is None:
            return self.integral(on_grid)

        at_own_times = self.log_hazard(projected, self.integral.positions(times))
        log_hazard = ops.concatenate([on_grid, at_own_times], axis=-1)
        return self.integral([log_hazard, times])

    def log_hazard(self, projected: Tensor, positions: Tensor) -> Tensor:
        """h(t) + m(x), or nu(t, x), `(batch, [members,] P)`.

        Args:
            projected: The features times the kernel, which is the same at every position.
            positions: From the integral's `positions`, `(batch or 1, P)`.
        """
        if self.member_axis:
            positions = positions[:, None]
        time_inputs = positions[..., None] * self.time_slope + self.time_bias
        if self.proportional:
            return self._read_out(time_inputs) + projected
        return self._read_out(time_inputs + projected[..., None, :])

    def _read_out(self, unit_inputs: Tensor) -> Tensor:
        return ops.sum(self._activate(unit_inputs) * self.readout, axis=-1) + self.bias
