"""The two losses. Each gives one value per row or step, summed over members if there is a member axis."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from kerassurv._core.event_windows import spread_events
from kerassurv._core.exposure import compute_log_terms
from kerassurv._core.types import Tensor

register = keras.saving.register_keras_serializable("kerassurv")

# A negative count (see `observed_counts`) would reward a hazard of 1 without bound. The reward stops here.
_NEGATIVE_COUNT_FLOOR = -5.0


def count_loss(
    observed: Sequence[Tensor],
    expected: Sequence[Tensor],
    log_probs: Sequence[Tensor],
    eta: Tensor,
    merged: Sequence[int] = (),
    cover: Sequence[Tensor] = (),
    sum_intervals: Callable[[Tensor], Tensor] = lambda values: ops.sum(values, axis=-1),
    continuous: Tensor | None = None,
) -> Tensor:
    """`-sum((observed + eta * expected) / (1 + eta) * log_probs)` over intervals and channels.

    This is eq. 9, 11, 18 and 19 of Liu et al. (2022), written for soft counts. The first three arguments each
    hold one `(..., K)` tensor per channel, because a last axis of two would not vectorise. The result is `(...)`.
    `cover` holds the windows of interval-censored events in the same way, if there are any. In the intervals that
    the mask `continuous` marks, the likelihood is the piecewise-exponential one of `_core/exposure.py`.
    """
    prior_share = eta / (1 + eta)
    if continuous is not None:
        log_probs = compute_log_terms(ops, log_probs, continuous)
    beyond_counts = in_a_window = None
    if cover:
        in_a_window = sum(cover) > 0
        fixed = [ops.stop_gradient(channel) for channel in log_probs]
        spread = spread_events(ops, cover, fixed, 0.0 if continuous is None else continuous)
        observed = [seen + counts for seen, counts in zip(observed, spread.counts, strict=True)]
        # The counts give the likelihood's gradient. This constant makes the loss its value too.
        of_counts = sum(ops.sum(counts * each, axis=-1) for counts, each in zip(spread.counts, fixed, strict=True))
        beyond_counts = ops.sum((1 - prior_share) * (spread.log_likelihood - of_counts)[..., None], axis=-1)
    counts = [seen + prior_share * (prior - seen) for seen, prior in zip(observed, expected, strict=True)]

    stay, *events = log_probs
    if continuous is None:
        # A window's own counts come from a probability, so they need no bound.
        unbounded = counts[0] < 0 if in_a_window is None else (counts[0] < 0) & ~in_a_window
        stay = ops.where(unbounded, ops.maximum(stay, _NEGATIVE_COUNT_FLOOR), stay)
    bounded = [stay, *events]
    log_likelihood = sum(count * log_prob for count, log_prob in zip(counts, bounded, strict=True))

    if merged:
        # Among channels that the prior cannot tell apart, swap its split for the observed one.
        together = ops.logsumexp(ops.stack([log_probs[channel] for channel in merged]), axis=0)
        log_split = {channel: bounded[channel] - together for channel in merged}
        if continuous is not None and 0 in merged:
            # The exact likelihood factorises by cause, so the causes that the prior omits keep their observed factors.
            exact = {channel: log_probs[channel] for channel in merged if channel}
            exact[0] = -sum(ops.exp(log_increment) for log_increment in exact.values())
            log_split = {channel: ops.where(continuous > 0, exact[channel], log_split[channel]) for channel in merged}
        swap = sum((observed[channel] - expected[channel]) * log_split[channel] for channel in merged)
        log_likelihood += prior_share * swap
    total = sum_intervals(log_likelihood)
    return -total if beyond_counts is None else -total - beyond_counts


@register
class KLHazardLoss(keras.losses.Loss):
    """The negative log-likelihood plus `eta` times the KL divergence from a prior, over `1 + eta`.

    Up to a constant, that is the negative log-likelihood of a weighted mean of two sets of counts: those that
    were observed, and those that the prior expects (Liu et al., 2022, eq. 9, 11, 18 and 19).

    Args:
        eta: The prior's weight: 0 ignores it. With a member axis, one value or one per member.
        merged: Channels (0 for no event, or causes) that the prior does not tell apart. Only their sum
            is borrowed: `(1, 2)` for a prior on overall survival, `(0, 2)` for one on cause 1 alone.

    Call arguments:
        y_true: Targets from `ks.make_targets`, `(batch, [steps,] 2 or 3, K, q + 1)`.
        y_pred: The output of any head, `(batch, [steps or members,] K, q + 1)`. A step that is padding has no loss.

    Example:
        One subject has an event in the only interval. The model gave that 0.2, and the prior 0.5:

        >>> model = ks.Curves.from_survival([1], [[0.8]])
        >>> prior = ks.Curves.from_survival([1], [[0.5]])
        >>> targets = ks.make_targets(ks.outcomes([1], [1]), model.edges, prior)
        >>> round(float(ks.losses.KLHazardLoss()(targets, model.log_probs)), 3)  # -log(0.2)
        1.609
        >>> round(float(ks.losses.KLHazardLoss(eta=1)(targets, model.log_probs)), 3)  # -0.75 log(0.2) - 0.25 log(0.8)
        1.263
    """

    def __init__(self, eta: ArrayLike = 0.0, merged: Sequence[int] = (), **kwargs: Any) -> None:
        kwargs.setdefault("dtype", "float32")
        kwargs.setdefault("name", "kl_hazard_loss")
        super().__init__(**kwargs)
        etas = np.asarray(eta, np.float64)
        allowed = np.isfinite(etas) & (etas >= 0)
        if etas.ndim > 1 or not allowed.all():
            raise ValueError(f"`eta` must be a finite number, at least 0, or a list of them. Received: {eta!r}")
        self.eta = etas.tolist()
        self.merged = tuple(merged)

    def get_config(self) -> dict:
        return super().get_config() | {"eta": self.eta, "merged": list(self.merged)}

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        has_members = len(y_pred.shape) == 4 and len(y_true.shape) == 4
        self._check_shapes(y_true, y_pred, has_members)
        slabs = [slab[:, None] if has_members else slab for slab in ops.unstack(y_true, axis=len(y_true.shape) - 3)]
        observed, expected, *cover = (ops.unstack(slab, axis=-1) for slab in slabs)
        log_probs = ops.unstack(y_pred, axis=-1)
        eta = ops.convert_to_tensor(np.asarray(self.eta, self.dtype)[..., None])
        losses = count_loss(observed, expected, log_probs, eta, self.merged, *cover)
        return ops.sum(losses, axis=1) if has_members else losses

    def _check_shapes(self, y_true: Tensor, y_pred: Tensor, has_members: bool) -> None:
        ranks_match = (len(y_true.shape), len(y_pred.shape)) in ((4, 3), (4, 4), (5, 4))
        if not ranks_match or y_true.shape[-3] not in (2, 3) or tuple(y_true.shape[-2:]) != tuple(y_pred.shape[-2:]):
            raise ValueError(
                f"The model's output {y_pred.shape} and the targets {y_true.shape} do not match. Make the "
                "targets with ks.make_targets(y, edges), on the same edges and causes as the model's head."
            )
        members = y_pred.shape[1] if has_members else None
        if np.ndim(self.eta) and len(self.eta) != members:
            raise ValueError(f"{len(self.eta)} etas need that many members. The model's output: {y_pred.shape}")


@register
class FrailtyLoss(keras.losses.Loss):
    """The exact negative log-likelihood of a `FrailtyHead` that was given the observed times.

    A row's loss is `cumulative_hazard - event * log_hazard`, both with the frailty averaged out (Wu et al., 2023).

    Call arguments:
        y_true: The event indicator, `(batch,)`: 1 for an event, 0 if censored.
        y_pred: The output of `head([features, times])`, `(batch, [members,] 2)`: the log-hazard at each row's
            time, and its cumulative hazard.

    Example:
        >>> output = np.array([[-1.0, 0.5], [-1.0, 0.5]])
        >>> ks.losses.FrailtyLoss(reduction=None)(np.array([1, 0]), output).numpy()
        array([1.5, 0.5], dtype=float32)
    """

    def __init__(self, **kwargs: Any) -> None:
        kwargs.setdefault("dtype", "float32")
        kwargs.setdefault("name", "frailty_loss")
        super().__init__(**kwargs)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        is_indicator = tuple(y_true.shape[1:]) in ((), (1,))
        if not is_indicator or y_pred.shape[-1] != 2 or len(y_pred.shape) > 3:
            raise ValueError(
                "FrailtyLoss takes the event indicator, (batch,), and the output of head([features, times]). "
                f"For a head on the grid, use KLHazardLoss. Received {y_true.shape} and {y_pred.shape}"
            )
        if len(y_pred.shape) == 3:
            # The loss is linear in both terms, so the members can be summed first.
            y_pred = ops.sum(y_pred, axis=1)

        event = ops.reshape(y_true, (-1,))
        log_hazard = y_pred[:, 0]
        cumulative_hazard = y_pred[:, 1]
        return cumulative_hazard - event * log_hazard
