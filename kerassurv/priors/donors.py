"""Finding, for a row with gaps, the rows most like it that have what it lacks.

Nothing here is random, and nothing depends on the order of the rows: donors that are equally near are all taken.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from kerassurv._core.fingerprint import hash_rows
from kerassurv.priors.inputs import Columns
from kerassurv.priors.values import Gaps

FEWEST_DONORS = 5
# The more rows there are to fill, the smaller the pool in which their donors are sought.
_MOST_DISTANCES = 100_000_000
_SMALLEST_POOL = 400
_LARGEST_POOL = 4_000
_MOST_PAIRS = 2_000_000
_DISTANCES_AT_ONCE = 500_000

# Distances are sums of squared differences in normal scores. Another level counts as two standard deviations.
_OTHER_LEVEL = 4.0
_CANNOT_GIVE = 1e9
_EQUALLY_NEAR = 1e-9


class Pairs(NamedTuple):
    """Some rows to fill, and their donors. Pair i is row `takers[slot[i]]` with the donor `donors[i]`."""

    takers: np.ndarray
    slot: np.ndarray
    donors: np.ndarray


def find_donors(columns: Columns, gaps: Gaps, takers: np.ndarray) -> Iterator[Pairs]:
    """The donors of the rows `takers`, a block of those rows at a time."""
    numbers = [columns.as_numbers[name] for name in sorted(columns.as_numbers)]
    levels = [columns.as_levels[name].positions for name in sorted(columns.as_levels)]
    needs = np.column_stack(list(gaps.values()))
    has = ~np.column_stack([columns.gaps(name) for name in gaps])

    size = int(np.clip(_MOST_DISTANCES // len(takers), _SMALLEST_POOL, _LARGEST_POOL))
    pool = _draw_pool(np.column_stack(numbers + levels), has, size)
    ruler = _Ruler(numbers, levels, has, pool)
    nearest = max(FEWEST_DONORS, round(np.sqrt(len(pool))))
    most = max(nearest, _MOST_PAIRS // len(takers))

    step = max(_DISTANCES_AT_ONCE // max(len(pool), 1), 1)
    for start in range(0, len(takers), step):
        block = takers[start : start + step]
        slot, place = _nearest(ruler.distances(block, needs[block]), nearest, most)
        yield Pairs(block, slot, pool[place])


def _draw_pool(inputs: np.ndarray, has: np.ndarray, size: int) -> np.ndarray:
    """A fair sample of the rows that have something to give, with enough of those that have a rare column."""
    # An order that follows from the rows' values alone, and has nothing to do with their size.
    order = np.argsort(hash_rows(inputs))
    has = has[order]
    chosen = np.zeros(len(order), bool)
    chosen[_evenly(np.flatnonzero(has.any(1)), size)] = True
    for holders in (has.all(1), *has.T):
        if np.count_nonzero(chosen & holders) < size // 10:
            chosen[_evenly(np.flatnonzero(holders), size // 10)] = True
    return order[chosen]


def _evenly(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


class _Ruler:
    """Measures how far each row of the pool is from a row, on the inputs that this row has."""

    def __init__(self, numbers: list[np.ndarray], levels: list[np.ndarray], has: np.ndarray, pool: np.ndarray) -> None:
        self._numbers = numbers
        self._levels = levels
        self._pool = pool
        self._sorted = [np.sort(column[pool][~np.isnan(column[pool])]) for column in numbers]
        scores, known = self._normal_scores(pool)
        # Where a donor has a gap, its score has a mean of 0 and a mean square of 1.
        squares = np.where(known, scores**2, 1.0)
        self._pool_terms = np.hstack([-2 * scores, squares, _CANNOT_GIVE * ~has[pool]]).T

    def distances(self, rows: np.ndarray, needs: np.ndarray) -> np.ndarray:
        """`(rows, pool)`, each row less a constant: (a - b)^2 without its a^2 is one matrix product."""
        scores, known = self._normal_scores(rows)
        distances = np.hstack([scores, known, needs]) @ self._pool_terms
        for column in self._levels:
            own = column[rows, None]
            distances += _OTHER_LEVEL * ((own != column[self._pool]) & ~np.isnan(own))
        return distances

    def _normal_scores(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Ranks in the pool, as normal quantiles, so that no unit or outlier matters; and which are known."""
        scores = np.zeros((len(rows), len(self._numbers)))
        known = np.zeros(scores.shape, bool)
        for position, (column, ordered) in enumerate(zip(self._numbers, self._sorted, strict=True)):
            values = column[rows]
            rank = (np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right") + 1) / 2
            scores[:, position] = ndtri(rank / (len(ordered) + 1))
            known[:, position] = ~np.isnan(values)
        return scores * known, known


def _nearest(distances: np.ndarray, count: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The row and column of each row's `count` nearest, and of those that tie with them, thinned to `most`."""
    reach = np.full((len(distances), 1), _CANNOT_GIVE / 2)
    if distances.shape[1] > count:
        furthest = np.partition(distances, count - 1, axis=1)[:, count - 1 : count]
        reach = np.minimum(reach, furthest + _EQUALLY_NEAR)
    slot, place = np.nonzero(distances <= reach)

    found = np.bincount(slot, minlength=len(distances))
    rank = np.arange(len(slot)) - (np.cumsum(found) - found)[slot]
    kept = rank * most % found[slot] < most
    return slot[kept], place[kept]
