"""Rows, one for each subject and visit, as the padded sequences that a recurrent model takes."""

import numpy as np
from numpy.typing import ArrayLike

from kerassurv._core import limits
from kerassurv._core.alignment import check_same_rows
from kerassurv._core.messages import rows_where
from kerassurv._core.outcome import read_outcome
from kerassurv._core.types import Features, Outcomes


def sequences(X: Features, y: Outcomes) -> tuple[np.ndarray, np.ndarray]:
    """Each subject's rows as one sequence, padded with zeros at its end.

    Args:
        X: Numbers without gaps, `(rows, columns)`. A subject's rows are together and in order of time, as
            `ks.landmarks` returns them.
        y: Their outcomes, with `subject`. Each row's time counts from its own visit.

    Returns:
        The features, float32 `(subjects, steps, columns)`; and the mask, `(subjects, steps)`, which is True for a
        real step. `ks.make_targets` and `ks.models.predict` take the mask, and `features[mask]` is `X` again.

    Example:
        >>> y = ks.outcomes([9, 4, 2], [1, 1, 0], subject=["a", "a", "b"])
        >>> features, mask = ks.sequences([[1.0], [2.0], [3.0]], y)
        >>> features[..., 0].tolist(), mask.tolist()
        ([[1.0, 2.0], [3.0, 0.0]], [[True, True], [True, False]])
    """
    outcome = read_outcome(y)
    values = _read_numbers(X, len(outcome))
    check_same_rows(X, y, "`X` and `y`")
    if outcome.is_start_stop:
        raise ValueError('Start/stop rows are no forecasts. Make the rows with ks.landmarks(X, y, "visits", horizon).')

    subject = outcome.subject_numbers
    starts = np.flatnonzero(np.diff(subject, prepend=-1))
    if len(starts) > outcome.subject_count:
        raise ValueError("Each subject's rows must be together. Sort `X` and `y` by subject, and then by time.")
    if "landmark" in getattr(X, "columns", ()):
        backwards = (np.diff(X["landmark"], prepend=0) < 0) & (np.diff(subject, prepend=-1) == 0)
        if backwards.any():
            raise ValueError(f"The landmarks go back in time in {rows_where(backwards)}. Sort each subject's rows.")

    lengths = np.diff(starts, append=len(subject))
    limits.check(len(lengths) * lengths.max() * values.shape[1], limits.TABLE_CELLS, "cells in the padded sequences")
    mask = np.arange(lengths.max()) < lengths[:, None]
    return by_step(values, mask), mask


def read_mask(mask: ArrayLike) -> np.ndarray:
    mask = np.asarray(mask)
    if mask.ndim != 2 or mask.dtype != np.bool_:
        raise ValueError(f"`mask` must be True or False, (subjects, steps). Received {mask.dtype} {mask.shape}")
    return mask


def by_step(rows: np.ndarray, mask: ArrayLike) -> np.ndarray:
    """`(rows, ...)` to `(subjects, steps, ...)`, with zeros where the mask is False."""
    mask = read_mask(mask)
    if np.count_nonzero(mask) != len(rows):
        raise ValueError(f"`mask` marks {np.count_nonzero(mask):,} steps, but there are {len(rows):,} rows.")
    padded = np.zeros((*mask.shape, *rows.shape[1:]), rows.dtype)
    padded[mask] = rows
    return padded


def _read_numbers(X: Features, rows: int) -> np.ndarray:
    try:
        values = np.asarray(X, np.float32)
    except TypeError, ValueError:
        raise ValueError("`X` must hold only numbers. Encode its labels first, as with pd.get_dummies.") from None
    if values.ndim != 2 or len(values) != rows:
        raise ValueError(f"`X` must be ({rows:,}, columns), with a row for each of `y`. Its shape: {values.shape}")
    unusable = ~np.isfinite(values).all(1)
    if unusable.any():
        raise ValueError(f"`X` is missing or infinite in {rows_where(unusable)}. Fill those gaps first.")
    return values
