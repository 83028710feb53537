"""The time grid: checking its edges, and locating a time among them."""

import numpy as np
from numpy.typing import ArrayLike

from kerassurv._core.messages import listing
from kerassurv._core.types import ArrayModule, Tensor


def read_edges(edges: ArrayLike) -> np.ndarray:
    """Check edges given by a user."""
    edges = np.array(edges, np.float64)
    if edges.ndim != 1 or len(edges) < 2 or edges[0] != 0 or not np.isfinite(edges).all():
        raise ValueError(
            "`edges` must be two or more finite times that start at 0, as ks.time_grid returns. "
            f"Received: {listing(edges.ravel())}"
        )
    if (np.diff(edges) <= 0).any():
        raise ValueError(f"`edges` must increase. Received: {listing(edges, 20)}")
    return edges


def locate(xp: ArrayModule, edges: Tensor, times: Tensor) -> tuple[Tensor, Tensor]:
    """The interval (left, right] that holds each time, and the fraction of it that has passed.

    Time 0 is in the first interval. A time past the last edge is in the last interval, with a fraction above 1.
    """
    found = xp.searchsorted(edges[1:], xp.reshape(times, (-1,)), side="left")
    interval = xp.reshape(xp.minimum(found, edges.shape[0] - 2), xp.shape(times))
    left = xp.take(edges, interval)
    right = xp.take(edges, interval + 1)
    return interval, (times - left) / (right - left)


def elapsed(xp: ArrayModule, position: Tensor, intervals: int) -> Tensor:
    """How much of each interval lies before `position` (interval + fraction): `(...)` to `(..., K)`."""
    return xp.clip(position[..., None] - np.arange(intervals, dtype=np.float32), 0.0, 1.0)
