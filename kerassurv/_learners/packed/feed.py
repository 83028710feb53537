"""A job's data as the arrays that a compiled epoch takes, in shapes that other jobs are likely to share."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from kerassurv._borrowing.folds import Folds
from kerassurv._core.buffers import aligned_empty
from kerassurv._core.types import Tensor
from kerassurv._learners.packed.job import Job
from kerassurv._learners.packed.slots import fill_slots

HELD_OUT_BATCH = 512
# Beyond this size, padding would cost more memory and time than compiling again does.
_LARGEST_ROUNDED = 50_000


class Feed(NamedTuple):
    """The inputs of one epoch, for one group of etas: NumPy arrays, or their tensors inside the traced functions.

    Attributes:
        table: The values of the `TrainingTable`.
        expected: The counts that the prior expects, `(folds or 1, rows, K, q + 1)`; empty without a prior.
        windows: The table's windows of interval-censored events, `(rows, 3)`; empty if there are none.
        continuous: The table's mask of continuous intervals, `(K,)`.
        etas: The group's etas.
        dropout: The dropout rate for each of them.
        input_scales: What each member of the group multiplies its inputs by, `(members, inputs)`; or empty.
        averaging_rate: How far each step moves the running mean towards the latest weights.
        steps: How many of the `batches` to train on. The rest only round up the shape.
        held_out: The slots of the held-out rows, `(chunks, rows, folds)`.
        batches: The slots of the training rows, `(at least steps, batch, folds)`.
    """

    table: Tensor
    expected: Tensor
    windows: Tensor
    continuous: Tensor
    etas: Tensor
    dropout: Tensor
    input_scales: Tensor
    averaging_rate: Tensor
    steps: Tensor
    held_out: Tensor
    batches: Tensor


def make_feed(job: Job, group_size: int) -> Feed:
    """What all groups and epochs share. What differs between them has only its shape, and `Groups` fills it."""
    batch_size = rows_per_batch(job)
    steps = ceil(_longest(job.folds.train) / batch_size)
    averaged_steps = max(job.averaging * steps, 1)
    per_eta = np.zeros(group_size, np.float32)
    per_input = np.zeros((group_size * len(job.folds), job.table.features.shape[1]), np.float32)
    nothing = np.zeros(0, np.float32)
    return Feed(
        table=_padded(job.table.values, axis=0),
        expected=nothing if job.expected is None else _padded(job.expected, axis=1),
        windows=nothing if job.table.windows is None else _padded(job.table.windows, axis=0),
        continuous=job.table.continuous,
        etas=per_eta,
        dropout=per_eta,
        input_scales=nothing if job.input_scales is None else per_input,
        averaging_rate=np.float32(1 / averaged_steps),
        steps=np.int32(steps),
        held_out=_held_out_slots(job.folds),
        batches=np.zeros((_rounded_up(steps), batch_size, len(job.folds)), np.int32),
    )


def rows_per_batch(job: Job) -> int:
    """The job's batch size, unless a smaller batch holds a whole fold."""
    return min(job.batch_size, _rounded_up(_longest(job.folds.train)))


def _held_out_slots(folds: Folds) -> np.ndarray:
    if not folds.held_out:
        return np.zeros((0, 1, len(folds)), np.int32)
    rows = _rounded_up(_longest(folds.held_out))
    chunks = ceil(rows / HELD_OUT_BATCH)
    return np.ascontiguousarray(fill_slots(folds.held_out, chunks, ceil(rows / chunks)))


def _padded(values: np.ndarray, axis: int) -> np.ndarray:
    """The values in float32, with zeros that round up their number of rows. No slot names those."""
    rows = values.shape[axis]
    if _rounded_up(rows) == rows:
        return values.astype(np.float32, copy=False)
    padded = aligned_empty(*values.shape[:axis], _rounded_up(rows), *values.shape[axis + 1 :])
    own, spare = np.split(padded, [rows], axis)
    own[:] = values
    spare[:] = 0
    return padded


def _rounded_up(size: int) -> int:
    """Small sizes grow to the next of 1, 2, 3, 4, 6, 8, 12, 16, 24..., so that similar cohorts share compiled code."""
    if size > _LARGEST_ROUNDED:
        return size
    next_power_of_two = 1 << (size - 1).bit_length()
    step = max(next_power_of_two // 4, 1)
    return ceil(size / step) * step


def _longest(rows_by_fold: Sequence[np.ndarray]) -> int:
    return max(len(rows) for rows in rows_by_fold)
