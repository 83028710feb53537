"""Checking the arrays that `Curves` are made from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kerassurv._core.instants import end_of_time_zero
from kerassurv._core.interpolation import LOG_ZERO
from kerassurv._core.messages import rows_where
from kerassurv._core.roundoff import FLOAT32_SLACK


class OneCause(NamedTuple):
    """Stands for `log_probs` at half their size: with one cause, channel 0, `(rows, K)`, implies the other."""

    stay: np.ndarray


def read_log_probs(log_probs: ArrayLike | OneCause, intervals: int) -> np.ndarray:
    """Finite channels `(rows, K, q + 1)` of at most 0; or `(rows, K, 1)` from `OneCause`."""
    whole = not isinstance(log_probs, OneCause)
    channels = log_probs.stay[..., None] if isinstance(log_probs, OneCause) else np.asarray(log_probs)
    if channels.ndim != 3 or channels.shape[1] != intervals or (whole and channels.shape[2] < 2):
        raise ValueError(
            f"With {intervals + 1} edges, `log_probs` must have shape (rows, {intervals}, causes + 1). "
            f"Its shape: {channels.shape}"
        )
    if channels.dtype not in (np.float32, np.float64):
        channels = channels.astype(np.float64)
    lowest = channels.min(initial=0)
    if np.isnan(lowest):
        raise ValueError(f"`log_probs` is NaN in {rows_where(np.isnan(channels).any((1, 2)))}.")
    if whole:
        _require_logarithms(channels)
    if np.isinf(lowest):
        channels = np.maximum(channels, LOG_ZERO)
    return np.minimum(channels, 0) if channels.max(initial=0) > 0 else channels


def read_survival(times: ArrayLike, values: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Edges from 0, and log survival at them, `(rows, K + 1)`."""
    edges, survival = _read_table(times, values, "survival probabilities", rank=2, start=1.0)
    _require_rising(-survival, "Survival rises", "Were these risks? Then use Curves.from_incidence.")
    return edges, log_of_survival(survival)


def read_incidence(times: ArrayLike, values: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Edges from 0, and the incidences at them, `(rows, K + 1, q)`."""
    edges, incidence = _read_table(times, values, "incidences", rank=3, start=0.0)
    _require_rising(incidence, "Incidence falls", "Was this survival? Then use Curves.from_survival.")
    over = (incidence.sum(-1) > 1 + FLOAT32_SLACK).any(1)
    if over.any():
        raise ValueError(f"The incidences of the causes add up to more than 1 in {rows_where(over)}.")
    return edges, incidence


def log_of_survival(survival: np.ndarray) -> np.ndarray:
    """Finite and never rising, whatever round-off did."""
    return np.log(np.maximum(np.minimum.accumulate(survival, 1), np.exp(LOG_ZERO)))


def _require_logarithms(channels: np.ndarray) -> None:
    sample = channels[:: max(len(channels) // 256, 1)]
    if not np.allclose(np.exp(np.minimum(sample, 1)).sum(-1), 1, atol=1e-2):
        raise ValueError(
            "`log_probs` must be log-probabilities that add up to 1 in each interval. "
            "For plain predictions use Curves.from_survival or Curves.from_incidence."
        )


def _read_table(
    times: ArrayLike, values: ArrayLike, what: str, rank: int, start: float
) -> tuple[np.ndarray, np.ndarray]:
    """Edges from 0 and the values at them, in time order. `start` is the value before anything has happened."""
    times = np.atleast_1d(np.asarray(times, np.float64))
    values = _with_rank(np.asarray(values, np.float64), len(times), rank)
    if times.ndim != 1 or values.ndim != rank or values.shape[1] != len(times):
        raise ValueError(f"The {what} need one column for each of {times.size} times. Their shape: {values.shape}")
    valid = (values >= -FLOAT32_SLACK) & (values <= 1 + FLOAT32_SLACK)
    bad = ~valid.reshape(len(values), -1).all(1)
    if bad.any():
        raise ValueError(f"The {what} are missing or outside 0 to 1 in {rows_where(bad)}. Are they percentages?")
    if not (times >= 0).all() or len(np.unique(times)) < len(times) or not times.any():
        raise ValueError(f"`times` must be distinct and not negative, and one must be above 0. Received: {times}")

    has_events_at_zero = (np.abs(values[:, times == 0] - start) > FLOAT32_SLACK).any()
    if has_events_at_zero:
        times = np.where(times == 0, end_of_time_zero(times), times)
    order = np.argsort(times)
    order = order[times[order] > 0]
    before = np.full_like(values[:, :1], start)
    return np.append(0.0, times[order]), np.concatenate([before, np.clip(values[:, order], 0, 1)], 1)


def _with_rank(values: np.ndarray, times: int, rank: int) -> np.ndarray:
    """A flat list is a column if there is one time, and otherwise one row. A missing last axis is one cause."""
    if values.ndim == 1:
        values = values[:, None] if times == 1 else values[None]
    return values[..., None] if values.ndim == 2 and rank == 3 else values


def _require_rising(values: np.ndarray, problem: str, advice: str) -> None:
    wrong = (np.diff(values, axis=1) < -FLOAT32_SLACK).reshape(len(values), -1).any(1)
    if wrong.any():
        raise ValueError(f"{problem} over time in {rows_where(wrong)}. {advice}")
