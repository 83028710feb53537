"""What the Keras metrics share: reading a batch of targets, and refusing what the targets cannot answer."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from kerassurv._core import interpolation as between
from kerassurv._core import limits
from kerassurv._core.grid import elapsed, read_edges
from kerassurv._core.instants import are_instants
from kerassurv._core.messages import check_count
from kerassurv._core.types import Tensor

register = keras.saving.register_keras_serializable("kerassurv")

# Targets are float32, so two places on the grid that are closer than this share of an interval are the same.
SAME_PLACE = 5e-4
_USE_THE_CALLBACK = "Use ks.callbacks.ValidationMetrics, or the functions of ks.metrics on ks.models.predict's curves."


class Batch(NamedTuple):
    """A batch's rows, with each step of a sequence as a row. Padding has no counts.

    Attributes:
        log_probs: The head's output, `(rows, K, q + 1)`.
        survived: How much of each interval a row was seen to survive, `(rows, K)`. It has none of its event's.
        ended: 1 in the interval of a row's event, `(rows, K)`.
        case: The same, for the cause that is scored.
        weight: `(rows,)`.
    """

    log_probs: Tensor
    survived: Tensor
    ended: Tensor
    case: Tensor
    weight: Tensor

    def entered_late(self) -> Tensor:
        """Which rows have counts that do not run unbroken from time 0, `(rows,)`."""
        counts = self.survived + self.ended
        unbroken = elapsed(ops, ops.sum(counts, axis=1), counts.shape[1])
        return ops.any((ops.abs(counts - unbroken) > SAME_PLACE) | (self.survived < -SAME_PLACE), axis=1)


class GridMetric(keras.metrics.Metric, ABC):
    """A score of a head's output against `ks.make_targets`'s, over a whole epoch.

    All state is sums over rows. So neither the batches nor their order matter, and replicas add up.
    """

    def __init__(self, edges: ArrayLike, cause: int | None, discrete: bool, name: str) -> None:
        super().__init__(name=name, dtype="float32")
        self.edges = read_edges(edges)
        self.intervals = len(self.edges) - 1
        limits.check(self.intervals, limits.INTERVALS, "intervals")
        if cause is not None:
            check_count("cause", cause)
        self.cause = None if cause is None else int(cause)
        self.discrete = bool(discrete)
        # In these intervals every event falls on the last edge. In the others, events are taken as evenly spread.
        self._events_at_end = are_instants(self.edges) | self.discrete
        self._late_rows = self.add_variable((), "zeros", name="late_rows")
        self._rows_of_nan = self.add_variable((), "zeros", name="rows_of_nan")

    def get_config(self) -> dict[str, Any]:
        return {"edges": self.edges.tolist(), "cause": self.cause, "discrete": self.discrete, "name": self.name}

    @abstractmethod
    def add(self, batch: Batch) -> None:
        """Add a batch to the sums."""

    @abstractmethod
    def from_sums(self) -> Tensor:
        """The score of all the batches so far."""

    @abstractmethod
    def takes_delayed_entry(self, causes: int) -> bool:
        """Whether the sums are right for rows that enter late, from a head of so many causes."""

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> None:
        batch = self._read(y_true, y_pred, sample_weight)
        counted = ops.cast(batch.weight > 0, "float32")
        if not self.takes_delayed_entry(causes=batch.log_probs.shape[-1] - 1):
            self._late_rows.assign_add(ops.sum(counted * ops.cast(batch.entered_late(), "float32")))

        is_nan = ops.isnan(batch.log_probs)
        self._rows_of_nan.assign_add(ops.sum(counted * ops.cast(ops.any(is_nan, axis=(1, 2)), "float32")))
        readable = ops.where(is_nan, 0.0, ops.clip(batch.log_probs, between.LOG_ZERO, 0.0))
        self.add(batch._replace(log_probs=readable))

    def result(self) -> Tensor:
        late_rows = ops.convert_to_tensor(self._late_rows)
        if _known_to_be_positive(late_rows):
            of_cause = "" if self.cause is None else f" of cause {self.cause}"
            raise ValueError(
                f"{type(self).__name__}{of_cause} cannot score rows with delayed entry, since it would count time from "
                f"each row's entry, and the targets do not hold that. {_USE_THE_CALLBACK}"
            )
        return ops.where(late_rows + self._rows_of_nan > 0, np.float32("nan"), self.from_sums())

    def log_survival(self, log_probs: Tensor, fraction: np.ndarray | np.float32) -> Tensor:
        """When this fraction of each interval has passed, at a constant hazard: `(rows, K)`."""
        stay = log_probs[..., 0]
        return between.sum_before(ops, stay) + stay * fraction

    def risk(self, log_probs: Tensor, fraction: np.ndarray | np.float32) -> Tensor:
        """Of the cause that is scored, likewise. This is `between.incidence` for float32 and every interval."""
        if self.cause is None or log_probs.shape[-1] == 2:
            return -ops.expm1(self.log_survival(log_probs, fraction))
        stay = log_probs[..., 0]
        at_stake = ops.exp(between.sum_before(ops, stay)) * between.cause_share(ops, log_probs, self.cause)
        return -between.sum_before(ops, at_stake * ops.expm1(stay)) - at_stake * ops.expm1(stay * fraction)

    def is_any_event(self, causes: int) -> bool:
        return self.cause is None or causes == 1

    def _read(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None) -> Batch:
        y_true = ops.cast(ops.convert_to_tensor(y_true), "float32")
        y_pred = ops.cast(ops.convert_to_tensor(y_pred), "float32")
        self._check_shapes(tuple(y_true.shape), tuple(y_pred.shape))
        of_rows = (-1, *y_pred.shape[-2:])
        # The second slab is the prior's, and has no part in a score.
        observed = ops.reshape(y_true[..., 0, :, :], of_rows)
        survived, *events = ops.unstack(observed, axis=-1)
        ended = sum(events)
        case = ended if self.cause is None else events[self.cause - 1]

        weight = ops.ones_like(y_pred[..., 0, 0])
        if sample_weight is not None:
            given = ops.cast(ops.convert_to_tensor(sample_weight), "float32")
            # One weight may stand for all of a sequence's steps.
            by_subject = ops.reshape(given, (ops.shape(weight)[0], -1)) if len(given.shape) else given
            weight = ops.reshape(weight, (ops.shape(weight)[0], -1)) * by_subject
        return Batch(ops.reshape(y_pred, of_rows), survived, ended, case, ops.reshape(weight, (-1,)))

    def _check_shapes(self, targets: tuple, output: tuple) -> None:
        metric = type(self).__name__
        received = f"Received targets {targets} and the output {output}."
        if len(targets) <= 2:
            raise ValueError(
                f"{metric} needs a head's output on the grid, and targets from ks.make_targets. An exact frailty "
                f"model gives no curves while it trains. {_USE_THE_CALLBACK} {received}"
            )
        if len(targets) == len(output) == 4:
            raise ValueError(f"{metric} scores one curve a row, not an axis of members. Pool them first. {received}")
        fits = len(targets) == len(output) + 1 and targets[-2:] == output[-2:] and output[-2] == self.intervals
        if not fits or len(output) not in (3, 4) or targets[-3] not in (2, 3):
            raise ValueError(
                f"{metric} has {self.intervals} intervals. Give it, the head and ks.make_targets the same edges; and "
                f"in a multi-task model, give it to the survival output alone. {received}"
            )
        if targets[-3] == 3:
            raise ValueError(f"{metric} needs exact times, but the targets have `last_free`. Monitor val_loss.")
        if self.cause is not None and self.cause >= output[-1]:
            raise ValueError(f"{metric} has cause={self.cause}, but the head predicts {output[-1] - 1} cause(s).")


def _known_to_be_positive(value: Tensor) -> bool:
    """A compiled step cannot raise on its data. Keras asks for the result again outside it, at the epoch's end."""
    try:
        return bool(ops.convert_to_numpy(value) > 0)
    except TypeError, NotImplementedError:
        return False
