"""Antolini's concordance as a Keras metric."""

import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from kerassurv._core.interpolation import sum_before
from kerassurv._core.types import Tensor
from kerassurv._keras_metrics import histograms
from kerassurv._keras_metrics.base import Batch, GridMetric, register

# Pairs that were added and taken off again leave this share of themselves behind.
_ROUND_OFF = 1e-5


@register
class Concordance(GridMetric):
    """The share of comparable pairs in which the row with the event had the higher risk. Higher is better.

    This is `ks.metrics.concordance` for `compile(metrics=...)`, over all the pairs of an epoch, whichever batches
    their rows were in. Targets hold only the interval of an event, so it is an approximation: risks are compared in
    the middle of that interval, and two events in it count as a tied pair. It is NaN until there is a pair.

    It refuses an exact frailty model, interval censoring, and delayed entry when one of several causes is scored.

    Args:
        edges: The head's edges.
        cause: The number of the cause to score, from 1. If it is left out, any event counts.
        discrete: Whether every time is one of the edges, as with whole years on a yearly grid. Two events in one
            interval are then at the same time, and are not compared.
        name: Its key in the logs.

    Call arguments:
        y_true: Targets from `ks.make_targets`, `(batch, [steps,] 2, K, q + 1)`. A prior in them is ignored.
        y_pred: The output of a head, `(batch, [steps,] K, q + 1)`.
        sample_weight: One weight per row. Keras passes it only to `weighted_metrics`.

    Example:
        >>> y = ks.outcomes([1, 3, 8, 8], [1, 1, 0, 0])
        >>> curves = ks.Curves.from_incidence([2, 8], [[0.3, 0.6], [0.4, 0.8], [0.2, 0.4], [0.1, 0.2]])
        >>> metric = ks.metrics.Concordance(curves.edges)
        >>> round(float(metric(ks.make_targets(y, curves.edges), curves.log_probs)), 2)  # four pairs of five
        0.8
    """

    def __init__(
        self, edges: ArrayLike, cause: int | None = None, discrete: bool = False, name: str = "concordance"
    ) -> None:
        super().__init__(edges, cause, discrete, name)
        # Keras's callbacks read this for mode="auto".
        self._direction = "up"
        self._histograms = self.add_variable(histograms.shape(self.intervals), "zeros", name="histograms")
        # In each interval: the sum of the cases' weights, and of their squares.
        self._case_weights = self.add_variable((2, self.intervals), "zeros", name="case_weights")
        # In each interval: the weighted sum of the exposure of the rows without an event there, and of its square.
        self._exposures = self.add_variable((2, self.intervals), "zeros", name="exposures")

    def takes_delayed_entry(self, causes: int) -> bool:
        return self.is_any_event(causes)

    def add(self, batch: Batch) -> None:
        as_case = batch.weight[:, None] * batch.case
        as_control = batch.weight[:, None] * self._chance_of_comparison(batch)
        self._histograms.assign_add(histograms.histograms(self._scores(batch.log_probs), as_case, as_control))
        self._case_weights.assign_add(ops.sum(ops.stack([as_case, ops.square(as_case)]), axis=1))
        exposure = (1 - batch.ended) * batch.survived
        moments = batch.weight[:, None] * ops.stack([exposure, ops.square(exposure)])
        self._exposures.assign_add(ops.sum(moments, axis=1))

    def from_sums(self) -> Tensor:
        pairs, lead = histograms.count_pairs(ops.convert_to_tensor(self._histograms))
        total, squares = ops.unstack(ops.convert_to_tensor(self._case_weights))
        # Two cases in one interval are a tied pair, unless their events are at the same time.
        tied = ops.where(self._events_at_end, 0.0, self._estimate_case_exposure() * (ops.square(total) - squares))
        pairs += ops.sum(tied)
        return ops.where(pairs > _ROUND_OFF * ops.sum(squares), 0.5 + 0.5 * lead / pairs, np.float32("nan"))

    def _estimate_case_exposure(self) -> Tensor:
        """Return the mean fraction of each interval for which its cases were at risk, `(K,)`.

        Targets do not hold it. A row that could be observed for a fraction L has its event there with a probability
        proportional to L, and after L / 2 on average. The rows without an event give the distribution of L.
        """
        first_moment, second_moment = ops.unstack(ops.convert_to_tensor(self._exposures))
        return ops.where(first_moment > 0, ops.divide_no_nan(second_moment, first_moment), 1.0) / 2

    def _scores(self, log_probs: Tensor) -> Tensor:
        """What orders the rows as their risks do when each interval's events happen, `(rows, K)`."""
        fraction = np.where(self._events_at_end, 1.0, 0.5).astype(np.float32)
        if self.is_any_event(causes=log_probs.shape[-1] - 1):
            # The cumulative hazard keeps its digits where the risk is nearly 1.
            rising = -self.log_survival(log_probs, fraction)
        else:
            rising = self.risk(log_probs, fraction)
        return ops.log(ops.maximum(rising, np.exp(histograms.LOWEST, dtype=np.float32)))

    def _chance_of_comparison(self, batch: Batch) -> Tensor:
        """The chance that a row is compared with an event in each interval, `(rows, K)`; 0 where it is a case."""
        if_spread = (1 - batch.ended) * batch.survived
        if_at_end = (1 - batch.ended) * _reached_end(batch)
        # After a competing event a row can never be a case, so it is compared with every one.
        competing = batch.ended - batch.case
        return ops.where(self._events_at_end, if_at_end, if_spread) + competing + sum_before(ops, competing)


def _reached_end(batch: Batch) -> Tensor:
    """1 where a row was under observation at an interval's end, `(rows, K)`."""
    counts = batch.survived + batch.ended
    following = ops.concatenate([counts[:, 1:], ops.zeros_like(counts[:, :1])], axis=1)
    return ops.where((counts > 0) & (following > 0), 1.0, batch.survived)
