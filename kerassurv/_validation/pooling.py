"""Each fold's curves, on that fold's own grid, as one set of curves for the cohort."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kerassurv._core.curves import Curves
from kerassurv._core.gridding import storable_grid
from kerassurv._core.origin import Origin
from kerassurv._core.outcome import Outcome

# While the folds' edges together are this few, they are all kept, and no curve changes.
_MOST_EDGES = 500
_MOST_CELLS = 10_000_000
_INTERVALS_OTHERWISE = 50


def common_edges(parts: Sequence[Curves], outcome: Outcome, marks: np.ndarray) -> np.ndarray:
    """A grid for all the parts. At the times in `marks`, every curve keeps its risks exactly."""
    edges = np.unique(np.concatenate([part.edges for part in parts]))
    if len(edges) > min(_MOST_EDGES, _MOST_CELLS // len(outcome)):
        coarse = storable_grid(outcome[outcome.weight > 0], _INTERVALS_OTHERWISE)
        edges = np.append(coarse[coarse < edges[-1]], edges[-1])
    return np.union1d(edges, marks[marks < edges[-1]])


def pool(
    parts: Sequence[Curves], rows: Sequence[np.ndarray], edges: np.ndarray, outcome: Outcome, index: pd.Index | None
) -> Curves:
    """Each part goes to its `rows`. One that ends early continues its last hazard."""
    increments = np.empty((len(outcome), len(edges) - 1, outcome.causes))
    for part, own in zip(parts, rows, strict=True):
        increments[own] = part.increments(edges, extrapolate=True)
    options = {"interpolation": parts[0].interpolation, "index": index, "cause_labels": outcome.labels}
    return Curves.from_hazards(edges, increments, **options).with_origin(Origin(out_of_fold=True))


def average_by_row(curves: Curves, rows: np.ndarray, weight: np.ndarray, index: pd.Index | None) -> Curves:
    """Return one curve for each distinct value of the sorted `rows`, from the weighted mean of its curves' hazards."""
    starts = np.flatnonzero(np.diff(rows, prepend=-1))
    total = np.add.reduceat(weight, starts)[rows]
    # A row of weight 0 has one curve.
    fractions = np.divide(weight, total, out=np.ones(len(rows)), where=total > 0)
    increments = np.add.reduceat(curves.increments(curves.edges) * fractions[:, None, None], starts)
    options = {"interpolation": curves.interpolation, "index": index, "cause_labels": curves.cause_labels}
    return Curves.from_hazards(curves.edges, increments, **options).with_origin(curves.origin)
