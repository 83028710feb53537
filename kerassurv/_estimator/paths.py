"""A model that learned from changing features knows the hazard given today's values, and no more than that."""

import numpy as np
import pandas as pd

from kerassurv._core.alignment import check_same_rows
from kerassurv._core.curves import Curves
from kerassurv._core.messages import rows_where
from kerassurv._core.outcome import as_series, read_amounts
from kerassurv._core.subjects import read_subjects
from kerassurv._core.types import Column

# With more changes than this, a curve is exact on the model's own edges only.
_MOST_CHANGES = 500
_BLOCK_CELLS = 1 << 20


def along_paths(by_row: Curves, entry: Column, subject: Column | None) -> Curves:
    """One curve for each subject, which has each of its rows' hazards from that row's `entry` to the next one's."""
    start = read_amounts(_one_per_row(entry, "entry", by_row))
    by_row.check_times(start)
    ids = pd.Series(np.zeros(len(start))) if subject is None else _one_per_row(subject, "subject", by_row)
    number = read_subjects(ids)
    order = np.lexsort((start, number))
    is_first = np.diff(number[order], prepend=-1) != 0
    _refuse_two_at_once(order[~is_first & (np.diff(start[order], prepend=0) == 0)], ids.index)

    begins = np.where(is_first, 0.0, start[order])
    ends = np.where(np.append(is_first[1:], True), by_row.horizon, np.roll(begins, -1))
    changes = np.unique(begins)
    edges = np.union1d(by_row.edges, changes[changes < by_row.horizon] if len(changes) <= _MOST_CHANGES else [])

    increments = np.zeros((number.max() + 1, len(edges) - 1, by_row.causes))
    step = max(_BLOCK_CELLS // len(edges), 1)
    for block in (slice(first, first + step) for first in range(0, len(order), step)):
        in_force = np.diff(np.clip(edges, begins[block, None], ends[block, None])) / np.diff(edges)
        np.add.at(increments, number[order[block]], by_row[order[block]].increments(edges) * in_force[..., None])

    index = None if subject is None else pd.Index(ids.iloc[order[is_first]])
    options = {"interpolation": by_row.interpolation, "index": index, "cause_labels": by_row.cause_labels}
    return Curves.from_hazards(edges, increments, **options).given(start[order][is_first])


def _one_per_row(values: Column, role: str, curves: Curves) -> pd.Series:
    column = as_series(values, role)
    if len(column) != len(curves):
        raise ValueError(f"`{role}` has {len(column):,} values, but `X` has {len(curves):,} rows.")
    check_same_rows(curves, values, f"`X` and `{role}`")
    return column


def _refuse_two_at_once(rows: np.ndarray, index: pd.Index) -> None:
    if len(rows):
        where = rows_where(np.bincount(rows, minlength=len(index)), index)
        raise ValueError(
            f"A path has two rows with one entry, in {where}. If they are different paths, pass `subject`."
        )
