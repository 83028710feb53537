"""From a file of any format to a DataFrame."""

import lzma
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from json import JSONDecodeError
from pathlib import Path
from xml.etree.ElementTree import ParseError

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from kerassurv._core.labels import clean
from kerassurv._core.messages import check_choice
from kerassurv._core.problems import prefixed
from kerassurv._core.types import PathLike
from kerassurv.tables import conversion, delimited, packing, parquet, statistical, workbooks
from kerassurv.tables.codes import as_list, blank_codes
from kerassurv.tables.layout import ROW_LABELS
from kerassurv.tables.totals import refuse_totals
from kerassurv.tables.units_row import check_no_units_row

__all__ = ["ROW_LABELS", "read"]

_UTF8 = "utf-8-sig"
# How the libraries say that a file is not what its ending promises.
_DAMAGE = (
    OSError,
    EOFError,
    KeyError,
    UnicodeError,
    JSONDecodeError,
    OverflowError,
    NotImplementedError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    ParseError,
    CalamineError,
    pa.ArrowException,
    *statistical.ERRORS,
)


def read(
    path: PathLike,
    text: Iterable[str] = (),
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str = _UTF8,
    missing: Iterable[str | float] = (),
) -> pd.DataFrame:
    """Read a table as people really save it, or say what is unclear about it.

    The separator is found, and so is the header under any title or comments. Empty rows and stray spaces are
    dropped. A column becomes numbers if every cell is a number, a gap or a placeholder such as "unknown".
    Codes with leading zeros stay text, as do the string variables of Parquet, SPSS, Stata and SAS. Cells formatted
    as durations or times become `timedelta64`.

    Args:
        path: The file. Its ending tells its format: a workbook, Parquet, SPSS, Stata or SAS, and otherwise
            delimited text. It may be compressed, as `.gz`, `.bz2`, `.xz`, `.zst` or a `.zip` of one file.
        text: Columns to keep as text, such as ids with leading zeros.
        decimal: `"."` or `","`; the other then separates thousands. Needed only if the file leaves it unclear.
        sheet: The sheet to read, if several are filled.
        encoding: The encoding of a text file, or of a statistical file that states none.
        missing: Codes that mean a gap. Each is `CODE` for every column, or `"COLUMN=CODE"` for one.

    Returns:
        The table. Its rows are numbered from 0, unless the file labels them in a first column with no name.
        Where they apply, `attrs["value_labels"]` gives each labelled column's `{code: label}`, and
        `attrs["sheet_errors"]` counts each column's error cells, which are read as gaps.

    Example:
        >>> with open("cohort.csv", "w") as file:
        ...     print("Ward 3", "id;age;days", "007;61,5;1 838", "008;unknown;-99", sep="\\n", file=file)
        >>> ks.tables.read("cohort.csv", text=["id"], missing=["days=-99"])
            id   age    days
        0  007  61.5  1838.0
        1  008   NaN     NaN
    """
    check_choice("decimal", decimal, (None, ".", ","))
    path = Path(path)
    as_text = set(map(clean, as_list(text)))
    codes = as_list(missing)
    with prefixed(f"Cannot read {path}: "), _naming_damage(), packing.opened(path) as (file, ending):
        if ending in parquet.ENDINGS:
            table = _numbered(parquet.read_frame(file))
        elif ending in statistical.ENDINGS:
            named_encoding = None if encoding == _UTF8 else encoding
            table = _numbered(statistical.read_frame(file, ending, path, as_text, named_encoding))
        elif ending in workbooks.ENDINGS:
            table = conversion.as_frame(workbooks.read_grid(file, sheet), as_text, decimal, codes)
        else:
            table = conversion.as_frame(delimited.read_grid(file, encoding), as_text, decimal, codes)
        refuse_totals(table)
        table = blank_codes(table, codes)
        check_no_units_row(table)
    # Messages count rows from 1, as people do. The table counts them from 0, as pandas does.
    return table if table.index.name == ROW_LABELS else table.set_axis(table.index - 1)


def _numbered(table: pd.DataFrame) -> pd.DataFrame:
    """A table that came with its own types, with trimmed names, rows counted from 1 and no empty rows."""
    table.columns = [str(name).strip() for name in table.columns]
    table.index = pd.RangeIndex(1, len(table) + 1)
    table = table.dropna(how="all")
    if not len(table):
        raise ValueError("it has a header but no rows.")
    return table


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        # The system's own errors, such as a file that is not there, name the file and stay as they are.
        if isinstance(error, MemoryError) or getattr(error, "filename", None):
            raise
        raise ValueError(f"it is damaged, or not in the format that its ending says ({error}).") from None
