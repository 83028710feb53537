"""Numbers that someone has already worked out for each row: a column's name, or the values themselves."""

import warnings

import numpy as np
import pandas as pd

from kerassurv._core.alignment import check_same_rows
from kerassurv._core.messages import rows_where
from kerassurv._core.types import Column
from kerassurv._intake.columns import read_numbers
from kerassurv._intake.frames import find_columns


def read_per_row(sources: list[str | Column], table: pd.DataFrame) -> np.ndarray:
    """`(rows, sources)`. With no inputs to go by, a row that was left blank gets the mean of the others."""
    values = np.column_stack([_read_one(source, table) for source in sources])
    blank = np.isnan(values).any(1)
    if blank.all():
        raise ValueError("The prior is missing in every row.")
    if blank.any():
        where = rows_where(blank, table.index)
        warnings.warn(f"The prior is missing in {where}; those take the cohort's mean.", stacklevel=2)
        values[blank] = values[~blank].mean(0)
    return values


def _read_one(source: str | Column, table: pd.DataFrame) -> np.ndarray:
    if isinstance(source, str):
        source = table[find_columns(table, [source], "The prior")[0]]
    if np.shape(source) != (len(table),):
        raise ValueError(f"The prior needs one value for each of {len(table):,} rows. Its shape: {np.shape(source)}")
    check_same_rows(source, table, "The prior and the cohort")
    return read_numbers(pd.Series(source))
