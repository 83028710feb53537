"""The discrete-time heads: two structures, each with three links.

A head turns features into log-probabilities `(batch, [members,] K, q + 1)`. For each of K intervals, given
survival to its start, channel 0 is no event and the others are the q causes. A head without members also takes a
sequence, `(batch, steps, features)`, gives a forecast at each step, and passes the sequence's mask on to the loss.
"""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from kerassurv._core import limits
from kerassurv._core.grid import read_edges
from kerassurv._core.messages import check_choice, check_count
from kerassurv._core.types import Tensor
from kerassurv.layers.base import NetworkPart, Shape, Start, StartingValues, add_kernel, project, register
from kerassurv.layers.links import LINKS, link_log_probs, link_to_logit, logit_to_link, predictor_for

# A new head's cumulative hazard at the horizon, which about half of all subjects survive. A baseline of zeros
# would be a hazard of one half in every interval, and take many epochs to unlearn.
_FIRST_CUMULATIVE_HAZARD = 0.7


@register
class MarginalSoftmax(keras.Layer):
    """Turns your own logits into log-probabilities, with a softmax in each interval.

    "No event" has a fixed logit of zero; a softmax over the causes alone would force the hazard to 1.

    Args:
        causes: The number of competing causes.

    Input shape:
        `(batch, ..., K * causes)`: the first interval's logits, then the second's, and so on.

    Output shape:
        `(batch, ..., K, causes + 1)`.

    Example:
        Two intervals and two causes, at odds of 1 and 2, then 3 and 6, against no event:

        >>> logits = np.log([[1.0, 2.0, 3.0, 6.0]])
        >>> np.exp(ks.layers.MarginalSoftmax(causes=2)(logits)).round(2)
        array([[[0.25, 0.25, 0.5 ],
                [0.1 , 0.3 , 0.6 ]]], dtype=float32)
    """

    def __init__(self, causes: int, **kwargs: Any) -> None:
        kwargs.setdefault("dtype", "float32")
        super().__init__(**kwargs)
        check_count("causes", causes)
        self.causes = int(causes)
        self.supports_masking = True

    def get_config(self) -> dict:
        return super().get_config() | {"causes": self.causes}

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        intervals, left_over = divmod(input_shape[-1], self.causes)
        if left_over:
            raise ValueError(f"The last axis must hold {self.causes} logits per interval. Received shape {input_shape}")
        return (*input_shape[:-1], intervals, self.causes + 1)

    def call(self, logits: Tensor) -> Tensor:
        output_shape = self.compute_output_shape(tuple(logits.shape))
        logits = ops.cast(logits, self.variable_dtype)
        by_interval = ops.reshape(logits, (-1, *ops.shape(logits)[1:-1], output_shape[-2], self.causes))
        return link_log_probs(by_interval, "logit")


class Head(NetworkPart):
    """What all heads share: the edges, an optional member axis, and float32 under mixed precision.

    Attributes:
        edges: The K + 1 times that bound the intervals.
        intervals: K.
        member_axis: `(members,)`, or `()` without members, to be unpacked into a shape.
    """

    def __init__(self, edges: ArrayLike, members: int | None, **kwargs: Any) -> None:
        kwargs.setdefault("dtype", "float32")
        super().__init__(**kwargs)
        if self.compute_dtype != self.variable_dtype:
            self.dtype_policy = self.variable_dtype

        self.edges = read_edges(edges)
        self.intervals = len(self.edges) - 1
        limits.check(self.intervals, limits.INTERVALS, "intervals")

        if members is not None:
            check_count("members", members)
        self.members = members
        self.member_axis: tuple[int, ...] = () if members is None else (members,)
        self.supports_masking = members is None

    def get_config(self) -> dict:
        return super().get_config() | {"edges": self.edges.tolist(), "members": self.members}

    def check_features(self, shape: Shape) -> None:
        inner_axes = tuple(shape[1:-1])
        if len(shape) < 2 or not (inner_axes in ((), self.member_axis) or self.has_steps(shape)):
            raise ValueError(
                f"{type(self).__name__} takes (batch, features) or (batch, steps, features); or (batch, members, "
                f"features) if `members` is set. Flatten or pool the backbone's output first. Received {tuple(shape)}"
            )

    def has_steps(self, shape: Shape) -> bool:
        return self.members is None and len(shape) == 3

    def leading_axes(self, shape: Shape) -> Shape:
        """The output's axes before the intervals, for an input of this shape."""
        return tuple(shape[:2]) if self.has_steps(shape) else (shape[0], *self.member_axis)

    def at_each_step(self, of_rows: Callable[[Tensor], Tensor], sequences: Tensor) -> Tensor:
        """From `(batch, steps, inputs)` to log-probabilities, with each step as a row of its own."""
        log_probs = of_rows(ops.reshape(sequences, (-1, sequences.shape[-1])))
        return ops.reshape(log_probs, (-1, ops.shape(sequences)[1], *log_probs.shape[1:]))


class _LinkHead(Head):
    """link(hazard) = baseline + effects, where the effects are linear in the features."""

    def __init__(self, edges: ArrayLike, link: str, causes: int, members: int | None, **kwargs: Any) -> None:
        super().__init__(edges, members, **kwargs)
        check_choice("link", link, LINKS)
        check_count("causes", causes)
        limits.check(causes, limits.CAUSES, "causes")
        self.link = link
        self.causes = int(causes)

    def get_config(self) -> dict:
        return super().get_config() | {"link": self.link, "causes": self.causes}

    def time_functions(self) -> np.ndarray | None:
        """The functions of time that each effect is a sum of, `(functions, K)`; None if every interval is free."""
        return None

    def baseline_for(self, increments: np.ndarray) -> np.ndarray:
        """The value of `baseline` that gives these hazard increments, `(..., K, q)`, to a row of zeros."""
        return predictor_for(increments, self.link)

    def link_baseline(self) -> Tensor:
        """The baseline on the link's scale, `([members,] K, q)`."""
        return self.baseline

    def build(self, input_shape: Shape) -> None:
        self.check_features(input_shape)
        functions = self.time_functions()
        effects_per_cause = self.intervals if functions is None else len(functions)
        kernel_shape = (*self.member_axis, input_shape[-1], effects_per_cause * self.causes)
        self.kernel = add_kernel(self, "output_kernel", kernel_shape)

        increments = np.full((1, self.causes), _FIRST_CUMULATIVE_HAZARD / self.intervals / self.causes)
        initializer = keras.initializers.Constant(self.baseline_for(increments).flat[0])
        baseline_shape = (*self.member_axis, self.intervals, self.causes)
        self.baseline = self.add_weight(baseline_shape, initializer, name="baseline")

    def starting_values(self, start: Start) -> StartingValues:
        # With no effects yet, every row starts at exactly the given hazard.
        return [
            (self.kernel, np.zeros(start.shape_of(self.kernel))),
            (self.baseline, self.baseline_for(start.increments)),
        ]

    def decayed_weights(self) -> list[keras.Variable]:
        return [self.kernel]

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*self.leading_axes(input_shape), self.intervals, self.causes + 1)

    def call(self, features: Tensor) -> Tensor:
        if self.has_steps(features.shape):
            return self.at_each_step(self.call, features)
        features = ops.cast(features, self.variable_dtype)
        effects = project(features, self.kernel)
        functions = self.time_functions()
        if functions is not None:
            # One matrix takes each cause's coefficients of the functions to its effect in every interval.
            to_intervals = np.kron(functions, np.eye(self.causes))
            effects = ops.matmul(effects, to_intervals.astype(self.variable_dtype))
        effects = ops.reshape(effects, (-1, *self.member_axis, self.intervals, self.causes))
        return link_log_probs(effects + self.link_baseline(), self.link)


@register
class HazardHead(_LinkHead):
    """The non-proportional head, in which a feature's effect may change over time.

    In interval k, `link(hazard_k) = baseline_k + features @ kernel_k` (Liu et al., 2022). Each cause has
    its own baseline and kernel. Train it with `KLHazardLoss`.

    Args:
        edges: The K + 1 times that bound the intervals, from `ks.time_grid`.
        link: `"logit"`, `"cloglog"` or `"log"`.
        causes: The number of competing causes.
        time_basis: None leaves every interval's effects free, as in the paper. A count makes them one
            proportional effect plus that many hat functions over the intervals, which suits small cohorts.
        members: The size of the member axis, if there is one.

    Input shape:
        `(batch, [steps or members,] features)`.

    Output shape:
        Log-probabilities `(batch, [steps or members,] K, causes + 1)`.

    Example:
        >>> head = ks.layers.HazardHead(edges=[0, 1, 2, 5], causes=2)
        >>> log_probs = head(np.zeros((8, 4)))
        >>> tuple(log_probs.shape)
        (8, 3, 3)

        Before training, about half of the subjects survive to the last edge:

        >>> ks.Curves(log_probs, head.edges).survival(5)[:2].round(2)
        array([0.5, 0.5])
    """

    def __init__(
        self,
        edges: ArrayLike,
        link: str = "logit",
        causes: int = 1,
        time_basis: int | None = None,
        members: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(edges, link, causes, members, **kwargs)
        if time_basis is not None:
            check_count("time_basis", time_basis, least=2)
        self.time_basis = time_basis

    def get_config(self) -> dict:
        return super().get_config() | {"time_basis": self.time_basis}

    def time_functions(self) -> np.ndarray | None:
        if self.time_basis is None:
            return None
        # Each hat is 1 at its own peak and falls to 0 at its neighbours'. The peaks are equally spaced.
        count = min(self.time_basis, self.intervals)
        peaks = np.arange(count)[:, None]
        positions = np.linspace(0, count - 1, self.intervals)
        hats = np.maximum(1 - np.abs(positions - peaks), 0)
        constant = np.ones(self.intervals)
        return np.vstack([constant, hats])


@register
class ProportionalHazardHead(_LinkHead):
    """The proportional head, in which one score shifts the hazard of every interval alike.

    In interval k, `link(hazard_k) = link(sigmoid(baseline_k)) + features @ kernel` (Liu et al., 2022). The
    score has no bias, and each cause has its own. Train it with `KLHazardLoss`.

    Args:
        edges: The K + 1 times that bound the intervals, from `ks.time_grid`.
        link: `"logit"` makes the score a log odds ratio, `"cloglog"` a log hazard ratio as in Cox's model,
            and `"log"` a log risk ratio.
        causes: The number of competing causes.
        members: The size of the member axis, if there is one.

    Input shape:
        `(batch, [steps or members,] features)`.

    Output shape:
        Log-probabilities `(batch, [steps or members,] K, causes + 1)`.

    Example:
        A score of log(2) doubles the cumulative hazard at every time:

        >>> head = ks.layers.ProportionalHazardHead(edges=[0, 1, 2, 5], link="cloglog")
        >>> head.build((None, 1))
        >>> _ = head.kernel.assign([[np.log(2)]])
        >>> curves = ks.Curves(head(np.array([[0.0], [1.0]])), head.edges)
        >>> unexposed, exposed = curves.cumulative_hazard([1, 2, 5])
        >>> (exposed / unexposed).round(3)
        array([2., 2., 2.])
    """

    def __init__(
        self,
        edges: ArrayLike,
        link: str = "logit",
        causes: int = 1,
        members: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(edges, link, causes, members, **kwargs)

    def time_functions(self) -> np.ndarray:
        return np.ones((1, self.intervals))

    def baseline_for(self, increments: np.ndarray) -> np.ndarray:
        return link_to_logit(super().baseline_for(increments), self.link)

    def link_baseline(self) -> Tensor:
        return logit_to_link(self.baseline, self.link)
