"""A table as two arrays, one of numbers and one of level codes. Everything after the intake works on these."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from kerassurv._core.messages import rows_where
from kerassurv._core.problems import Option, Problem, collecting
from kerassurv._intake.columns import read_numbers
from kerassurv._intake.levels import Labels


class Blocks(NamedTuple):
    """`numbers` is `(rows, numeric)`, with NaN for a gap. `codes` is `(rows, nominal)`, from 1, with 0 for a gap.

    A level that has no effect of its own has `UNSEEN_CODE`, which is negative.
    """

    numbers: np.ndarray
    codes: np.ndarray

    @property
    def complete(self) -> bool:
        """Whether no cell is a gap."""
        return bool(self.codes.all()) and not np.isnan(self.numbers.min(initial=0))


def read_number_block(table: pd.DataFrame, names: list[str], problems: list[Problem]) -> np.ndarray:
    """The named columns as floats. Cells that are no finite number are added to `problems`, and left as gaps."""
    table = table if names == list(table.columns) else table[names]
    dtypes = set(table.dtypes)
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        # A table of float32 is not copied. It is widened later, a chunk at a time.
        numbers = table.to_numpy(np.float32 if dtypes == {np.dtype("float32")} else np.float64)
        if not np.isinf(numbers).any():
            return numbers
    return np.stack([_readable_numbers(table[name], problems) for name in names]).T


def stack_codes(codes: list[np.ndarray], rows: int) -> np.ndarray:
    return np.stack(codes, axis=1) if codes else np.zeros((rows, 0), np.float32)


def check_empty_rows(
    numbers: np.ndarray, labels: list[Labels], index: pd.Index, rows: np.ndarray | None = None
) -> Iterator[Problem]:
    """Rows in which every feature is a gap. With one column, a gap is all that a missing value can look like."""
    if numbers.shape[1] + len(labels) < 2:
        return
    empty = np.ones(len(index), bool) if rows is None else rows.copy()
    for each in labels:
        empty &= each.positions < 0
    if numbers.shape[1]:
        empty &= np.isnan(numbers[:, 0])
        empty[empty] = np.isnan(numbers[empty]).all(1)
    if empty.any():
        what = f"Every feature is missing in {rows_where(empty, index)}, so nothing is known of the subject."
        yield Problem(what, ("Fill them in, or ", Option("skip_incomplete"), "."), None, np.flatnonzero(empty))


def _readable_numbers(column: pd.Series, problems: list[Problem]) -> np.ndarray:
    """The column's numbers without the cells at fault, so that the rest of it can be checked in the same run."""
    while True:
        found: list[Problem] = []
        with collecting(found, str(column.name)):
            return read_numbers(column)
        problems += found
        if not all(len(problem.rows) for problem in found):
            return np.full(len(column), np.nan)
        at_fault = np.isin(np.arange(len(column)), np.concatenate([problem.rows for problem in found]))
        column = column.astype(object).mask(at_fault)
