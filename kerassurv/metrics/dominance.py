"""Weighted counts of the points below and to the left of many corners at once."""

import numpy as np


def running_sum(values: np.ndarray) -> np.ndarray:
    """The sums of the first 0, 1, ... n values along the last axis."""
    shape = (*values.shape[:-1], values.shape[-1] + 1)
    sums = np.zeros(shape, np.result_type(values, np.int64))
    np.cumsum(values, axis=-1, out=sums[..., 1:])
    return sums


def dominated(x: np.ndarray, y: np.ndarray, weight: np.ndarray, under_x: np.ndarray, under_y: np.ndarray) -> np.ndarray:
    """For each corner, the weight of the points with `x < under_x` and `y < under_y`.

    `weight` is `(weightings, points)`, and the result `(weightings, corners)`. This is a wavelet matrix (Claude,
    Navarro and Ordóñez 2015). The points, in order of `x`, are split by one bit of their rank in `y` after another,
    from the highest. Each corner follows the range of its points whose rank agrees with its own limit so far.
    """
    total = np.zeros((len(weight), len(under_x)))
    if not weight.size:
        return total
    by_x = np.argsort(x, kind="stable")
    weight = weight[:, by_x]
    distinct, rank = np.unique(y[by_x], return_inverse=True)
    limit = np.searchsorted(distinct, under_y)
    # Where each corner's range starts and stops, `(2, corners)`.
    ends = np.stack([np.zeros_like(limit), np.searchsorted(x[by_x], under_x)])

    for bit in reversed(range(len(distinct).bit_length())):
        # Points with a 0 in this bit move to the front, and keep their order.
        is_zero = rank & (1 << bit) == 0
        zeros_first = np.append(np.flatnonzero(is_zero), np.flatnonzero(~is_zero))
        rank = rank[zeros_first]
        weight = weight.take(zeros_first, 1)
        zeros_before = running_sum(is_zero)
        zeros = zeros_before[-1]
        ends_among_zeros = zeros_before[ends]
        ends_among_ones = zeros + ends - ends_among_zeros

        # Where the limit has a 1, the range's zeros are all below it, and its ones are still in doubt.
        limit_is_one = limit & (1 << bit) > 0
        sums = running_sum(weight[:, :zeros])
        total += limit_is_one * (sums.take(ends_among_zeros[1], 1) - sums.take(ends_among_zeros[0], 1))
        ends = ends_among_zeros + limit_is_one * (ends_among_ones - ends_among_zeros)
    return total
