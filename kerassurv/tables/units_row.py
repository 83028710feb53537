"""Rejecting a row of units or descriptions below the header, which would be read as one more subject."""

import re

import pandas as pd

from kerassurv._core.labels import clean, is_placeholder
from kerassurv._core.messages import listing
from kerassurv._core.numbers import is_numeral

_ROWS_COMPARED = 100
_DATE = re.compile(r"\d{1,4}[-/. ]?(\d{1,2}|[a-z]{3})[-/. ]?\d{2,4}\b.*")
# A result beyond a detection limit is a subject's value.
_DETECTION_LIMIT = re.compile(r"[<>≤≥]=? ?[\d.,]+")


def check_no_units_row(table: pd.DataFrame) -> None:
    """Raise if the first row has text above numbers or dates, and no number or date in any such column."""
    head = table.iloc[:_ROWS_COMPARED]
    is_typed = [dtype.kind in "iufmM" for dtype in head.dtypes]
    if head.iloc[0, is_typed].notna().any():
        return
    first_cells = []
    for _, column in head.items():
        first, *others = ("" if pd.isna(cell) else clean(cell) for cell in column)
        known = [cell for cell in others if not is_placeholder(cell)]
        if first not in known and sum(map(_is_quantity, known)) > len(known) / 2:
            first_cells.append(first)
        elif _is_quantity(first):
            return
    has_text = not all(map(is_placeholder, first_cells))
    # Beside an ID or a label, a single word may be one subject's invalid value.
    is_whole_row = len(first_cells) > 1 or sum(not is_placeholder(clean(cell)) for cell in head.iloc[0].dropna()) == 1
    if has_text and is_whole_row and not any(map(_is_quantity, first_cells)):
        raise ValueError(
            f"the row under its header ({listing(head.iloc[0].dropna())}) has no number, so it looks like units or "
            "descriptions, not a subject. Remove it."
        )


def _is_quantity(text: str) -> bool:
    return is_numeral(text) or bool(_DATE.fullmatch(text) or _DETECTION_LIMIT.fullmatch(text))
