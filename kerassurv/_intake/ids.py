"""Values that a network looks up in a table, as an `Embedding` does.

An input's `ids` say how many there are for each column along its last axis, with 0 for a column of plain numbers. A
single number stands for every column.
"""

from collections.abc import Sequence

import numpy as np

from kerassurv._core.messages import listing
from kerassurv._core.types import Tensor


def unknown_ids(values: Tensor, ids: Sequence[int]) -> Tensor:
    """Which of these float64 values, in NumPy or in a graph, should be an id and are none. NaN is not among them."""
    counts = np.array(ids, np.float64)
    return ((values < 0) | (values >= counts) | (values % 1 > 0)) & (counts > 0)


def id_ranges(ids: Sequence[int]) -> str:
    """For example "from 0 to 3 in column 0, from 0 to 9 in column 2"."""
    if len(ids) == 1:
        return f"from 0 to {ids[0] - 1:,}"
    by_count = {count: np.flatnonzero(np.equal(ids, count)) for count in ids if count}
    return ", ".join(f"from 0 to {count - 1:,} in column {listing(columns)}" for count, columns in by_count.items())


def with_first_ids(values: np.ndarray, ids: Sequence[int]) -> np.ndarray:
    """Made-up values, with an id wherever one is wanted. It is not 0, which often marks padding."""
    counts = np.array(ids)
    return np.where(counts > 0, np.minimum(counts - 1, 1), values)
