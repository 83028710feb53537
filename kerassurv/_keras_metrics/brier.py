"""The Brier score at one time as a Keras metric.

Censoring weights are not known until the epoch ends, so the score is summed in the equal form that needs none:

    sum over intervals of P(an event in it, by the time) * (mean loss of its events)
        + P(no event by the time) * (mean loss of the rows still at risk then)

The probabilities are the life table's, in which a censored row counts for the part of an interval that it was seen.
"""

from typing import Any

import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from kerassurv._core.grid import elapsed, locate
from kerassurv._core.roundoff import snap
from kerassurv._core.types import Tensor
from kerassurv._keras_metrics.base import SAME_PLACE, Batch, GridMetric, register

# Survival below this is zero but for rounding.
_NOBODY_LEFT = 1e-6


@register
class BrierScore(GridMetric):
    """The mean squared difference between the risk by a time and what happened. Lower is better.

    This is `ks.metrics.brier_score` for `compile(metrics=...)`, with censoring allowed for over the whole epoch.
    Targets hold only the interval of an event, so it is an approximation, which is closest if `time` is one of the
    edges. It is NaN if the follow-up of every row ends before `time`.

    It refuses an exact frailty model, interval censoring and delayed entry.

    Args:
        edges: The head's edges.
        time: When the risk is judged: after 0, and no later than the last edge.
        cause: The number of the cause to score, from 1. If it is left out, any event counts.
        discrete: Whether every time is one of the edges. It matters only if `time` is not.
        name: Its key in the logs.

    Call arguments:
        y_true, y_pred, sample_weight: As for `Concordance`.

    Example:
        >>> y = ks.outcomes([1, 3, 6, 8], [1, 1, 0, 0])
        >>> curves = ks.Curves.from_incidence([5], [0.8, 0.6, 0.4, 0.2])
        >>> metric = ks.metrics.BrierScore(curves.edges, 5)
        >>> round(float(metric(ks.make_targets(y, curves.edges), curves.log_probs)), 3)  # misses of 0.2 and 0.4
        0.1
    """

    def __init__(
        self, edges: ArrayLike, time: float, cause: int | None = None, discrete: bool = False, name: str = "brier_score"
    ) -> None:
        super().__init__(edges, cause, discrete, name)
        # Keras's callbacks read this for mode="auto".
        self._direction = "down"
        self.time = self._read_time(time)
        interval, fraction = locate(np, self.edges, np.array(self.time))
        self._interval = int(interval)
        self._fraction = np.float32(fraction)
        self._position = float(interval + fraction)
        passed = elapsed(np, np.array(self._position), self.intervals)
        # The share of each interval's events that come by `time`.
        self._by_then = np.where(self._events_at_end, np.floor(passed), passed).astype(np.float32)

        self._exposed = self.add_variable((self.intervals,), "zeros", name="exposed")
        # Each of these three holds the weight of some rows, and then their total loss.
        self._ended = self.add_variable((2, self.intervals), "zeros", name="ended")
        self._still_at_risk = self.add_variable((2,), "zeros", name="still_at_risk")
        self._censored_then = self.add_variable((2,), "zeros", name="censored_then")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"time": self.time}

    def takes_delayed_entry(self, causes: int) -> bool:
        return False

    def add(self, batch: Batch) -> None:
        weight = batch.weight[:, None]
        risk = self.risk(batch.log_probs, self._fraction)[:, self._interval, None]
        self._exposed.assign_add(ops.sum(weight * (batch.survived + batch.ended), axis=0))
        self._ended.assign_add(_weight_and_loss(weight * batch.ended, ops.square(batch.case - risk)))

        ends_later = ops.sum(batch.ended * (1 - self._by_then), axis=1)
        is_censored = 1 - ops.sum(batch.ended, axis=1)
        past_the_time = ops.sum(batch.survived, axis=1) - self._position
        censored_later = is_censored * ops.cast(past_the_time > SAME_PLACE, "float32")
        censored_then = is_censored * ops.cast(ops.abs(past_the_time) <= SAME_PLACE, "float32")
        if_no_event = ops.square(risk[:, 0])
        self._still_at_risk.assign_add(_weight_and_loss(batch.weight * (ends_later + censored_later), if_no_event))
        self._censored_then.assign_add(_weight_and_loss(batch.weight * censored_then, if_no_event))

    def from_sums(self) -> Tensor:
        sums = (self._exposed, self._ended, self._still_at_risk, self._censored_then)
        exposed, ended, still_at_risk, censored_then = map(ops.convert_to_tensor, sums)
        events, their_loss = ops.unstack(ended)
        hazard = self._by_then * ops.divide_no_nan(events, exposed)
        survival = ops.cumprod(ops.concatenate([ops.ones(1, "float32"), 1 - hazard]))
        from_events = ops.sum(survival[:-1] * hazard * ops.divide_no_nan(their_loss, events))

        # As in `brier_score`, rows censored at the very time stand for the survivors only if there are no others.
        survivors = ops.where(still_at_risk[0] > 0, still_at_risk, censored_then)
        from_survivors = survival[-1] * ops.divide_no_nan(survivors[1], survivors[0])
        is_known = (survivors[0] > 0) | (survival[-1] < _NOBODY_LEFT)
        return ops.where(is_known, from_events + from_survivors, np.float32("nan"))

    def _read_time(self, time: float) -> float:
        given = np.asarray(time)
        if given.ndim == 0 and given.dtype.kind in "iuf":
            (snapped,) = snap(given.astype(np.float64)[None], self.edges)
            if 0 < snapped <= self.edges[-1]:
                return float(snapped)
        raise ValueError(
            f"`time` must be one number, after 0 and at most the last edge, {self.edges[-1]:g}. Received: {time!r}"
        )


def _weight_and_loss(weight: Tensor, loss: Tensor) -> Tensor:
    return ops.stack([ops.sum(weight, axis=0), ops.sum(weight * loss, axis=0)])
