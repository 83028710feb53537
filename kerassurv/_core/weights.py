"""The two types of `sample_weight`.

A frequency weight of 3 means that the row occurs three times: see `Outcome.subject_copies` for subject IDs. A sampling
weight is an inverse probability of inclusion: only relative sizes matter, and standard errors are sandwich estimates.
"""

import numpy as np
from numpy.typing import ArrayLike

from kerassurv._core.messages import check_choice

WEIGHT_TYPES = ("frequency", "sampling")
# Bounds the memory of an expanded table. Beyond it, each repeated row keeps a weight above 1.
_MAX_EXPANDED_ROWS = 100_000
# Frequencies up to this are expanded in full even then, so that they pass any usual `min_frequency`.
_MAX_EXACT_FREQUENCY = 100
# A cumulative weight that equals a level must reach it despite round-off, which depends on the weights' scale.
_QUANTILE_TOLERANCE = 1e-10


def resolve_weight_type(weight: np.ndarray, weight_type: str | None) -> str | None:
    """Return the stated type, else the one that the values imply, or None for unequal integers, which fit both."""
    check_choice("weight_type", weight_type, (None, *WEIGHT_TYPES))
    if weight_type is not None:
        return weight_type
    positive = weight[weight > 0]
    is_ambiguous = positive.min() < positive.max() and np.array_equal(positive, np.round(positive))
    return None if is_ambiguous else "sampling"


def count_repetitions(frequency: np.ndarray) -> np.ndarray:
    """Return how many rows of the expanded table represent each row: its `frequency`, unless the total is too large."""
    subjects_per_row = max(frequency.sum() / _MAX_EXPANDED_ROWS, 1.0)
    # Beside millions of subjects, a level of a few hundred must not look rare.
    exact_up_to = np.clip(10 * _MAX_EXPANDED_ROWS // max(len(frequency), 1), 1, _MAX_EXACT_FREQUENCY)
    return np.ceil(np.maximum(frequency / subjects_per_row, np.minimum(frequency, exact_up_to))).astype(np.int64)


def compute_weighted_quantiles(values: np.ndarray, levels: ArrayLike, weight: np.ndarray) -> np.ndarray:
    """Return the inverse of the weighted distribution function of `values` at `levels`.

    Each result is one of `values`, so a weight of 2 equals two rows.
    """
    order = np.argsort(values)
    cumulative = np.cumsum(weight[order])
    return values[order[np.searchsorted(cumulative, np.multiply(levels, cumulative[-1] * (1 - _QUANTILE_TOLERANCE)))]]
