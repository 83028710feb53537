"""Counting the pairs in which one score is above another, from sums of a fixed size, however close the scores are.

One histogram would put nearly equal scores into one bin, as ties. So there are several levels, each with bins eight
times as narrow as the last. The first spans every score. The others have no more bins than it has, so they wrap
around: they place a score as a clock's minute hand does, given the hour. The pairs that one level leaves tied are
put in order by the next, wherever scores from other turns have not been mixed in with them.
"""

import numpy as np
from keras import ops

from kerassurv._core.types import Tensor

_LEVELS = 6
_BINS = 256
_ZOOM = 8
# The scores' range. The last level's bins are 4e-6 wide, which is close to what float32 can tell apart.
LOWEST = -24.0
_HIGHEST = 8.0
_FINEST_BINS = _BINS * _ZOOM ** (_LEVELS - 1)
# A level is asked about ties only where they are at least this share of the pairs that it holds.
_LEAST_PURITY = 0.95


def shape(groups: int) -> tuple[int, ...]:
    """That of the histograms for this many groups of pairs. The last axis holds the cases, then the controls."""
    return (_LEVELS, groups, _BINS, 2)


def histograms(scores: Tensor, as_case: Tensor, as_control: Tensor) -> Tensor:
    """From each row's score and its two weights in each group, all `(rows, groups)`."""
    groups = scores.shape[1]
    per_unit = _FINEST_BINS / (_HIGHEST - LOWEST)
    finest = ops.cast(ops.floor(ops.clip(scores, LOWEST, _HIGHEST) * per_unit), "int32") - int(LOWEST * per_unit)
    finest = ops.minimum(finest, _FINEST_BINS - 1)
    widths = _ZOOM ** np.arange(_LEVELS, dtype=np.int32)[::-1]
    bins = ops.mod(ops.floor_divide(finest[:, None], widths[:, None]), _BINS)

    first_bins = _BINS * np.arange(_LEVELS * groups, dtype=np.int32).reshape(_LEVELS, groups)
    weights = ops.tile(ops.stack([as_case, as_control], axis=-1)[:, None], (1, _LEVELS, 1, 1))
    places = ops.reshape(bins + first_bins, (-1,))
    sums = ops.segment_sum(ops.reshape(weights, (-1, 2)), places, num_segments=_LEVELS * groups * _BINS)
    return ops.reshape(sums, shape(groups))


def count_pairs(sums: Tensor) -> tuple[Tensor, Tensor]:
    """The weight of all pairs of a case and a control in one group; and that of those in order, less the reversed."""
    groups = sums.shape[1]
    cases, controls = (ops.unstack(each) for each in ops.unstack(sums, axis=-1))
    pairs = ops.sum(ops.sum(cases[0], axis=-1) * ops.sum(controls[0], axis=-1))
    lead = ops.sum(_lead(cases[0], controls[0]))
    tied = cases[0] * controls[0]

    for level_cases, level_controls in zip(cases[1:], controls[1:], strict=True):
        # A cell is a run of this level's bins. It holds one bin of the level before from each turn.
        cell_cases = ops.reshape(level_cases, (groups, -1, _ZOOM))
        cell_controls = ops.reshape(level_controls, (groups, -1, _ZOOM))
        tied_in_cell = ops.sum(ops.reshape(tied, (groups, _ZOOM, -1)), axis=1)
        purity = ops.divide_no_nan(tied_in_cell, ops.sum(cell_cases, axis=-1) * ops.sum(cell_controls, axis=-1))
        share = ops.where(purity >= _LEAST_PURITY, purity, 0.0)
        lead += ops.sum(share * _lead(cell_cases, cell_controls))
        tied = ops.reshape(share[..., None] * cell_cases * cell_controls, (groups, _BINS))
    return pairs, lead


def _lead(cases: Tensor, controls: Tensor) -> Tensor:
    """Along the last axis, the pairs whose case is in the higher bin, less those whose control is."""
    up_to = ops.cumsum(controls, axis=-1)
    below = up_to - controls
    above = up_to[..., -1:] - up_to
    return ops.sum(cases * (below - above), axis=-1)
