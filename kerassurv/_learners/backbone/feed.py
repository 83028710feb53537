"""A cohort's rows and lessons, a batch at a time."""

from collections.abc import Iterator
from math import ceil

import numpy as np
import tensorflow as tf

from kerassurv._borrowing.learner import Task
from kerassurv._core.event_windows import windows
from kerassurv._core.outcome import Outcome
from kerassurv._core.targets import spans
from kerassurv._learners.backbone.binding import Backbone
from kerassurv._learners.backbone.inference import chunks_of, tensors_of
from kerassurv._learners.backbone.step import Batch

_CELLS_IN_A_RUN = 1 << 23


class Feed:
    """`columns` is the encoded table beside the arrays."""

    def __init__(self, backbone: Backbone, columns: np.ndarray, outcome: Outcome, task: Task) -> None:
        self._inputs = backbone.profile.inputs
        self._arrays = backbone.rows.arrays
        self._columns = columns
        self._spans = spans(outcome, task.edges, task.continuous)
        self._windows = windows(outcome, task.edges)
        self._weight = outcome.relative_weight.astype(np.float32)
        # Without a prior eta is 0, and the counts count for nothing.
        nothing = np.broadcast_to(np.float32(0), (1, len(outcome), len(task.edges) - 1, outcome.causes + 1))
        self._expected = nothing if task.expected is None else task.expected

    def batch(self, rows: np.ndarray, fold: int) -> Batch:
        """With what the prior teaches this fold."""
        return Batch(
            arrays=tensors_of(self._inputs, self._arrays, rows),
            columns=tf.constant(self._columns[rows]),
            spans=tf.constant(self._spans[rows]),
            windows=tf.constant(self._windows[rows]),
            expected=tf.constant(self._expected[fold % len(self._expected)][rows]),
            weight=tf.constant(self._weight[rows]),
        )

    def runs(self, rows: np.ndarray, fold: int, batch_size: int) -> Iterator[tuple[Batch, tf.Tensor]]:
        """The rows in pieces that are worth a call, each with the number of batches that it makes."""
        cells = len(rows) * sum(each[:1].size for each in (*self._arrays, self._expected[0]))
        pieces = min(ceil(cells / _CELLS_IN_A_RUN), ceil(len(rows) / batch_size))
        for piece in np.array_split(rows, pieces):
            yield self.batch(piece, fold), tf.constant(ceil(len(piece) / batch_size))

    def chunks(self, rows: np.ndarray, fold: int) -> Iterator[Batch]:
        """The rows in the pieces that scoring can hold."""
        return (self.batch(each, fold) for each in chunks_of(self._arrays, rows))

    def total_weight(self, rows_by_fold: list[np.ndarray]) -> float:
        return float(sum(self._weight[rows].sum() for rows in rows_by_fold))
