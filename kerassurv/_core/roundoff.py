"""Times that are equal but for round-off.

Follow-up worked out as a difference of ages gives 0.19999999999999 in one row and 0.20000000000001 in the next.
Left alone, that splits a tie, and puts half of its events on the wrong side of a horizon of 0.2.
"""

import numpy as np

# The relative tolerance of R's `survival::aeqSurv`.
TOLERANCE = 1.5e-8
# A time or an edge that has been through float32 is off by up to this share of itself.
FLOAT32_SLACK = 1e-6

# Arithmetic in float32 leaves far more. It shows as tight clusters of values, with wide spaces between them.
_WIDEST_CLUSTER = 1e-3
_SPACE_OVER_GAP = 50
_FEWEST_TIGHT_GAPS = 3


def merge_round_off(times: np.ndarray) -> np.ndarray:
    """The same times, with each cluster of nearly equal ones replaced by its roundest value."""
    distinct = np.unique(times)
    if len(distinct) < 2:
        return times
    joined = _joined_to_next(distinct)
    if not joined.any():
        return times
    lows, highs = _cluster_ends(distinct, joined)
    merged = lows.copy()
    several = highs > lows
    merged[several] = _roundest(lows[several], highs[several])
    if np.count_nonzero(several) > 1_000:
        return merged[np.searchsorted(highs, times)]
    # Among many continuous times a few collide by chance, and only those need to be looked up.
    cluster = np.minimum(np.searchsorted(highs[several], times), np.count_nonzero(several) - 1)
    inside = (times >= lows[several][cluster]) & (times <= highs[several][cluster])
    return np.where(inside, merged[several][cluster], times)


def snap(times: np.ndarray, known: np.ndarray, tolerance: float = TOLERANCE) -> np.ndarray:
    """Move each time onto the nearest of the sorted `known` times, if that is within a relative tolerance."""
    first_not_below = np.searchsorted(known * (1 + tolerance), times)
    candidate = known[np.minimum(first_not_below, len(known) - 1)]
    following = known[np.minimum(first_not_below + 1, len(known) - 1)]
    nearest = np.where(np.abs(following - times) < np.abs(candidate - times), following, candidate)
    return np.where(np.abs(nearest - times) <= tolerance * nearest, nearest, times)


def _joined_to_next(distinct: np.ndarray) -> np.ndarray:
    """For each gap between the sorted distinct times, whether it is only round-off."""
    gaps = np.diff(distinct)
    scale = np.maximum(distinct[1:], np.median(distinct))
    joined = gaps <= TOLERANCE * scale

    tight = gaps <= _largest_tight_gap(gaps, _WIDEST_CLUSTER * np.median(distinct))
    if not tight.any():
        return joined
    lows, highs = _cluster_ends(distinct, tight)
    clusters_are_tight = (highs - lows).max() <= _WIDEST_CLUSTER * np.median(distinct)
    return joined | tight if clusters_are_tight else joined


def _largest_tight_gap(gaps: np.ndarray, at_most: float) -> float:
    """The gap after which all others are many times wider; 0 if there is none, as with continuous times."""
    ordered = np.sort(gaps)
    before_a_leap = (ordered[1:] >= _SPACE_OVER_GAP * ordered[:-1]) & (ordered[:-1] <= at_most)
    before_a_leap[: _FEWEST_TIGHT_GAPS - 1] = False
    return float(ordered[:-1][before_a_leap].max(initial=0))


def _cluster_ends(distinct: np.ndarray, joined: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return distinct[np.append(True, ~joined)], distinct[np.append(~joined, True)]


def _roundest(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """The number with the fewest digits in each range, or just outside it."""
    middles = (lows + highs) / 2
    roundest = middles.copy()
    for decimals in range(15, -1, -1):
        rounded = np.round(middles, decimals)
        close = np.abs(rounded - middles) <= highs - lows
        roundest[close] = rounded[close]
    return roundest
