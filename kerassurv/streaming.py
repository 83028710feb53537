"""Targets made inside a `tf.data` pipeline, for data that do not fit in memory or on one machine."""

from collections.abc import Mapping
from dataclasses import dataclass

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from kerassurv._core.curves import Curves
from kerassurv._core.grid import read_edges
from kerassurv._core.messages import check_count
from kerassurv._core.outcome import outcomes
from kerassurv._core.targets import make_targets
from kerassurv._core.types import Tensor, Times
from kerassurv.models.batches import PADDING_WEIGHT

_REQUIRED_FIELDS = {"time", "event"}
_OPTIONAL_FIELDS = {"entry", "last_free", "weight", "prior"}
_PREFETCHED_BATCHES = 2


def batches(
    rows: tf.data.Dataset,
    edges: ArrayLike | Mapping[str, ArrayLike],
    batch_size: int,
    causes: int | Mapping[str, int] = 1,
    prior_times: Times | Mapping[str, Times] | None = None,
) -> tf.data.Dataset:
    """Batches of `(features, targets, weights)` for `KLHazardLoss`, safe under every distribution strategy.

    The last batch is padded with repeated rows that have no counts, since Keras misweights a batch that replicas
    cannot share evenly. Their weight is -0.0, by which `ks.models.predict` tells them from real rows of weight 0 and
    leaves them out. Stock `model.predict` returns them too. Outcomes are checked as they stream past.

    For a multi-task model, give `edges` as a dict with a key for each survival output, and each row as
    `(features, {output: label})`. A survival output's label is an outcome, and other labels pass through. The
    targets and the weights are then dicts too, and an outcome's `weight` applies to its own output alone.

    Args:
        rows: Single rows `(features, outcome)`. An outcome is a dict with `time` and `event` (0 to `causes`),
            and maybe `entry`, `last_free`, `weight` and `prior`: the prior's incidences, `(times,)` or
            `(times, causes)`.
        edges: The head's edges.
        batch_size: Rows per step over all replicas; a multiple of their number.
        causes: The head's number of causes; or a dict of them, in which 1 may be left out.
        prior_times: The times of each row's `prior`; or a dict of them.

    Returns:
        A dataset whose targets are as `ks.make_targets` gives them, and whose weights are `(batch_size,)`.

    Example:
        >>> import tensorflow as tf
        >>> outcome = {"time": [0.5, 2.0, 3.0], "event": [1, 0, 1]}
        >>> rows = tf.data.Dataset.from_tensor_slices((np.zeros((3, 5)), outcome))
        >>> for features, targets, weights in ks.streaming.batches(rows, edges=[0, 1, 2, 3], batch_size=2):
        ...     print(features.shape, targets.shape, weights.numpy())
        (2, 5) (2, 2, 3, 2) [1. 1.]
        (2, 5) (2, 2, 3, 2) [ 1. -0.]
    """
    check_count("batch_size", batch_size)
    spec = rows.element_spec
    label_spec = spec[1] if isinstance(spec, tuple) and len(spec) == 2 else None
    if isinstance(edges, Mapping):
        tasks = _tasks_by_output(label_spec, edges, causes, prior_times)
    elif isinstance(causes, Mapping) or isinstance(prior_times, Mapping):
        raise ValueError("`causes` and `prior_times` can be dicts only if `edges` is one too.")
    else:
        task = _Task.read(label_spec, edges, causes, prior_times)

    def complete(features: Tensor, labels: dict[str, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        slots = tf.range(batch_size)
        real_rows = tf.shape(keras.tree.flatten(labels)[0])[0]
        features, labels = _gather((features, labels), slots % real_rows)
        is_real = tf.cast(slots < real_rows, tf.float32)
        if not isinstance(edges, Mapping):
            return features, task.targets(labels, is_real), _weights(labels, is_real)

        targets = {
            name: tasks[name].targets(label, is_real) if name in tasks else label for name, label in labels.items()
        }
        weights = {name: _weights(label if name in tasks else {}, is_real) for name, label in labels.items()}
        return features, targets, weights

    # Every worker reads all rows and keeps its part of each batch, so none depends on how files are split.
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    full_batches = rows.batch(batch_size).map(complete)
    return full_batches.prefetch(_PREFETCHED_BATCHES).with_options(options)


@dataclass(frozen=True)
class _Task:
    """How one survival output's targets are made."""

    fields: list[str]
    edges: np.ndarray
    causes: int
    prior_times: Times | None

    @classmethod
    def read(cls, spec: object, edges: ArrayLike, causes: int, prior_times: Times | None) -> _Task:
        fields = set(spec) if isinstance(spec, dict) else set()
        if not _REQUIRED_FIELDS <= fields <= _REQUIRED_FIELDS | _OPTIONAL_FIELDS:
            raise ValueError(
                "Each row must be (features, dict of time, event and maybe entry, last_free, weight, prior). "
                f"With a dict of `edges`, it is (features, {{output: such a dict}}). Received as an outcome: {spec}"
            )
        if ("prior" in fields) != (prior_times is not None):
            raise ValueError("A `prior` in the rows and `prior_times` go together.")
        return cls(sorted(fields), read_edges(edges), causes, prior_times)

    def targets(self, outcome: dict[str, Tensor], is_real: Tensor) -> Tensor:
        def of_columns(*columns: np.ndarray) -> np.ndarray:
            return _targets(dict(zip(self.fields, columns, strict=True)), self.edges, self.causes, self.prior_times)

        targets = tf.numpy_function(of_columns, [outcome[field] for field in self.fields], tf.float32, stateful=False)
        slabs = 3 if "last_free" in self.fields else 2
        targets = tf.ensure_shape(targets, (is_real.shape[0], slabs, len(self.edges) - 1, self.causes + 1))
        # Without counts, the filling is also nothing to a metric that Keras gives no weights.
        return targets * is_real[:, None, None, None]


def _tasks_by_output(
    spec: object,
    edges: Mapping[str, ArrayLike],
    causes: int | Mapping[str, int],
    prior_times: Times | Mapping[str, Times] | None,
) -> dict[str, _Task]:
    if not isinstance(spec, dict) or not set(edges) <= set(spec):
        raise ValueError(f"Each row must be (features, dict of labels), with a label for each of {list(edges)}: {spec}")
    causes = causes if isinstance(causes, Mapping) else dict.fromkeys(edges, causes)
    times = prior_times if isinstance(prior_times, Mapping) else dict.fromkeys(edges, prior_times)
    if unknown := {*causes, *times} - set(edges):
        raise ValueError(f"`causes` or `prior_times` names {sorted(unknown)}, but `edges` has only {list(edges)}.")
    return {name: _Task.read(spec[name], edges[name], causes.get(name, 1), times.get(name)) for name in edges}


def _weights(outcome: dict[str, Tensor], is_real: Tensor) -> Tensor:
    return tf.where(is_real > 0, tf.cast(outcome.get("weight", 1.0), tf.float32), PADDING_WEIGHT)


def _gather(batch: tuple, rows: Tensor) -> tuple:
    """The given rows of every tensor in a nested batch."""
    return keras.tree.map_structure(lambda tensor: tf.gather(tensor, rows), batch)


def _targets(outcome: dict[str, np.ndarray], edges: np.ndarray, causes: int, prior_times: Times | None) -> np.ndarray:
    # The causes are listed, since a batch may lack some of them.
    optional = {name: outcome.get(name) for name in ("entry", "last_free")}
    y = outcomes(outcome["time"], outcome["event"], censored=0, causes=range(1, causes + 1), **optional)
    prior = None if prior_times is None else Curves.from_incidence(prior_times, outcome["prior"])
    targets = make_targets(y, edges, prior, causes=causes)
    # A batch may also lack windows, and its shape must not change with that.
    lacks_windows = "last_free" in outcome and targets.shape[1] == 2
    return np.concatenate([targets, np.zeros_like(targets[:, :1])], 1) if lacks_windows else targets
