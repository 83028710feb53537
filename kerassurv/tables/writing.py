"""Writing a table that a spreadsheet can open safely."""

import sys
from pathlib import Path
from typing import TextIO

import pandas as pd

from kerassurv._core.files import replacing
from kerassurv._core.types import PathLike

ENDINGS = (".csv", ".tsv", ".parquet")
# The start of a text that a spreadsheet would run, unless the text is just a signed number.
_FORMULA = r"^(?=\s*[=+\-@]|[\t\r])(?![+-]?\d+(\.\d+)?$)"


def write(table: pd.DataFrame, path: PathLike | None) -> None:
    """Write a table atomically, without its index.

    In CSV and TSV, text that a spreadsheet would run as a formula gets a leading apostrophe.

    Args:
        table: What to write.
        path: A file that ends in `.csv`, `.tsv` or `.parquet`; or None, for CSV on standard output.

    Example:
        >>> ks.tables.write(pd.DataFrame({"id": ["007", "=1+1"], "risk": [0.25, 0.5]}), None)
        id,risk
        007,0.25
        '=1+1,0.5
    """
    if path is None:
        _write_text(table, sys.stdout, ",")
        return
    ending = check_ending(path)
    with replacing(path) as draft:
        if ending == ".parquet":
            table.to_parquet(draft, index=False)
        else:
            _write_text(table, draft, "\t" if ending == ".tsv" else ",")


def check_ending(path: PathLike) -> str:
    """The ending of a file that `write` can write."""
    ending = Path(path).suffix.lower()
    if ending not in ENDINGS:
        raise ValueError(f"A table's file name must end in {', '.join(ENDINGS)}. Received: {path}")
    return ending


def _write_text(table: pd.DataFrame, target: Path | TextIO, separator: str) -> None:
    safe = table.copy(deep=False)
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biuf":
            safe.isetitem(place, _defused(table.iloc[:, place]))
    header = list(_defused(pd.Series(table.columns)))
    safe.to_csv(target, sep=separator, index=False, header=header, lineterminator="\n")


def _defused(column: pd.Series) -> pd.Series:
    texts = column.astype(str).astype(object)
    return texts.str.replace(_FORMULA, "'", regex=True).mask(column.isna())
