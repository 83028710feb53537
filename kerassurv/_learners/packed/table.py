"""The table that the members train from, and the only place that knows the order of its columns."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from kerassurv._core.buffers import aligned_empty
from kerassurv._core.event_windows import windows
from kerassurv._core.exposure import find_continuous_intervals
from kerassurv._core.outcome import Outcome
from kerassurv._core.targets import spans

_SPAN_COLUMNS = 3
_WEIGHT_COLUMNS = 1
_OUTCOME_COLUMNS = _SPAN_COLUMNS + _WEIGHT_COLUMNS


@dataclass(frozen=True)
class TrainingTable:
    """Each row's features, span and weight, side by side so that one memory access fetches them all.

    `features`, `spans` and `weight` are views of `values`: writing to one fills the table. Few cohorts have
    interval-censored events, so their `windows`, `(rows, 3)`, are kept apart. `continuous` is the mask of the
    intervals in which the spans hold exact exposures.
    """

    values: np.ndarray
    continuous: np.ndarray
    windows: np.ndarray | None = None

    @classmethod
    def allocate(cls, outcome: Outcome, edges: np.ndarray, inputs: int) -> TrainingTable:
        """A table of these outcomes that TensorFlow can read in place. The caller must fill its `features`."""
        unplaced = windows(outcome, edges) if outcome.interval_censored else None
        continuous = find_continuous_intervals(outcome, edges)
        table = cls(aligned_empty(len(outcome), inputs + _OUTCOME_COLUMNS), continuous, unplaced)
        table.spans[:] = spans(outcome, edges, continuous)
        table.weight[:] = outcome.relative_weight
        return table

    @property
    def features(self) -> np.ndarray:
        """The network's inputs, `(rows, inputs)`."""
        return self.values[:, :-_OUTCOME_COLUMNS]

    @property
    def spans(self) -> np.ndarray:
        """Each row's start, stop and cause, in units of intervals, `(rows, 3)`."""
        return self.values[:, -_OUTCOME_COLUMNS:-_WEIGHT_COLUMNS]

    @property
    def weight(self) -> np.ndarray:
        """Each row's weight in the loss, `(rows,)`."""
        return self.values[:, -_WEIGHT_COLUMNS]

    @staticmethod
    def split(gathered: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Rows gathered from `values`, `(..., columns)`, as features `(..., inputs)`, spans `(..., 3)` and weights."""
        inputs = gathered.shape[-1] - _OUTCOME_COLUMNS
        features, row_spans, weight = tf.split(gathered, (inputs, _SPAN_COLUMNS, _WEIGHT_COLUMNS), axis=-1)
        return features, row_spans, weight[..., 0]
