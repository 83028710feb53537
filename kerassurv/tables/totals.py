"""Refusing a last row that sums up the others, and would pass for one more subject."""

import re

import numpy as np
import pandas as pd

from kerassurv._core.messages import listing

_TITLE = re.compile(r"((grand|sub) ?)?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)
_FEWEST_ROWS_SUMMED = 5


def refuse_totals(table: pd.DataFrame) -> None:
    last = table.iloc[-1]
    if _TITLE.fullmatch(str(last.name)) or _is_titled(table, last) or _holds_sums(table):
        raise ValueError(f"its last row ({listing(last.dropna())}) looks like totals, not a subject. Remove it.")


def _is_titled(table: pd.DataFrame, last: pd.Series) -> bool:
    """Whether the last row says "Total" or the like in a column where no other row does."""
    titles = [(place, cell) for place, cell in enumerate(last) if isinstance(cell, str) and _TITLE.fullmatch(cell)]
    return any(not (table.iloc[:-1, place] == title).any() for place, title in titles)


def _holds_sums(table: pd.DataFrame) -> bool:
    """Whether most of the last row's numbers are the sums of their columns."""
    is_sum = []
    for _, column in table.items():
        if column.dtype.kind not in "iuf":
            continue
        values = column.to_numpy(np.float64, na_value=np.nan)
        above = values[:-1][np.isfinite(values[:-1])]
        if np.isnan(values[-1]) or len(above) < _FEWEST_ROWS_SUMMED:
            continue
        with np.errstate(over="ignore", invalid="ignore"):
            total = above.sum()
            if total > max(above.max(), 0):
                is_sum.append(abs(total - values[-1]) <= 1e-4 * total)
    return len(is_sum) > 1 and sum(is_sum) > len(is_sum) / 2
