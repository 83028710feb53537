"""The frailty paper's scorer, so that figures can be set beside its table.

It differs from `ks.metrics` in three ways: a tied event stays in the censoring distribution's risk set,
each time's score is divided by the sum of the weights, and the integral is by Simpson's rule.
"""

import numpy as np
from scipy.integrate import simpson


def paper_times(y):
    return np.linspace(y["time"].min(), y["time"].max(), 100)


def paper_scores(y, survival, times):
    """IBS and INBLL, times 100, of `survival`, `(rows, times)`."""
    time, event = y["time"].to_numpy(), y["event"].to_numpy() > 0
    distinct, slot = np.unique(time, return_inverse=True)
    at_risk = np.cumsum(np.bincount(slot)[::-1])[::-1]
    uncensored = np.append(1, np.cumprod(1 - np.bincount(slot, ~event) / at_risk))
    alive = time[:, None] > times
    current = np.maximum(uncensored[np.searchsorted(distinct, times, "right")], 1e-300)
    weight = np.where(alive, 1 / current, (event / uncensored[slot])[:, None])
    miss = np.abs(alive - survival)
    losses = miss**2, -np.log(np.clip(1 - miss, 1e-7, None))
    return [100 * simpson((weight * loss).sum(0) / weight.sum(0), x=times) / np.ptp(times) for loss in losses]
