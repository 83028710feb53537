"""Finding the table among a file's cells: its header, its row labels and its named columns."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kerassurv._core.labels import clean, is_placeholder
from kerassurv._core.messages import listing
from kerassurv._core.numbers import is_numeral

# The index's name when a file labels its rows in a column with no name, as R and pandas do.
ROW_LABELS = "row label"
# The header is looked for in this many rows, after up to this many lines of comment.
ROWS_SEEN = 100
COMMENTS_SEEN = 10_000
_ROWS_COMPARED = 10

Row = list[str]


@dataclass(frozen=True)
class Cells:
    """One column's cells.

    Attributes:
        texts: Every cell as text.
        stored: In a workbook, True where the cell is a true number, whose text has a decimal point whatever the
            author's language.
        shown: In a workbook, how the cells in these rows are displayed, if with leading zeros.
        has_durations: In a workbook, whether any cell is formatted as a duration or a time.
    """

    texts: pa.Array
    stored: np.ndarray | None = None
    shown: Mapping[int, str] = field(default_factory=dict)
    has_durations: bool = False


class Grid(NamedTuple):
    """A header, which may lack the first name, over columns of cells. A workbook has no separator."""

    header: Row
    columns: list[Cells]
    separator: str | None = None


def is_filled(row: Row) -> bool:
    return any(map(str.strip, row))


def is_comment(row: Row) -> bool:
    return row[0].lstrip().startswith("#")


def usual_width(rows: list[Row]) -> int:
    """The commonest number of fields, and the larger on a tie. Comments count only if there is nothing else."""
    counted = [row for row in rows if not is_comment(row)] or rows
    widths = Counter(map(len, counted))
    return max(widths, key=lambda width: (widths[width], width))


def header_place(rows: list[Row]) -> int:
    """Which of a file's first filled rows is the header. What comes before it is a title or comments."""
    if not rows:
        raise ValueError("it is empty.")
    comments = next((place for place, row in enumerate(rows) if not is_comment(row)), len(rows))
    if comments == len(rows):
        return _first_full_row(rows)
    place = comments + _first_full_row(rows[comments:])
    if comments and place == comments:
        return _header_among_comments(rows, comments)
    return place


def refuse_data_as_header(rows: list[Row], place: int) -> None:
    """Refuse a header that is really the first subject, who would otherwise be lost."""
    header = [cell.strip() for cell in rows[place]]
    votes = _votes(header, rows[place + 1 :])
    only_numbers = all(is_numeral(cell) for cell in header if cell)
    like_the_rest = votes.numbers > 0 and not votes.names and (place > 0 or votes.repeats > 0)
    if only_numbers or like_the_rest:
        row = "first full row" if place else "first row"
        raise ValueError(f"its {row} ({listing(header)}) is not a header. Add a row with a name for every column.")


def named_columns(grid: Grid) -> tuple[list[tuple[str, Cells]], pd.Index]:
    """The columns with their names and without stray spaces or empty rows, and the index for their rows."""
    columns = [replace(cells, texts=pc.utf8_trim_whitespace(cells.texts)) for cells in grid.columns]
    filled = [pc.not_equal(cells.texts, "") for cells in columns]
    filled_rows = reduce(pc.or_, filled)
    if not pc.any(filled_rows).as_py():
        raise ValueError("it has a header but no rows.")
    if not pc.all(filled_rows).as_py():
        # Only text files get here: a workbook's empty rows are gone before its columns are made.
        columns = [Cells(cells.texts.filter(filled_rows)) for cells in columns]
    if len(columns) > 1 and not any(cells.texts[0].as_py().strip("-") for cells in columns):
        raise ValueError("the row under its header holds only dashes, so it looks like a rule or units. Remove it.")

    used = [pc.any(flags).as_py() for flags in filled]
    names = _one_name_each([name.strip() for name in grid.header], columns, used)
    named = [(name, cells) for name, cells, holds in zip(names, columns, used, strict=False) if name or holds]
    index = pd.RangeIndex(1, len(columns[0].texts) + 1)
    if not named[0][0]:
        _, labels = named.pop(0)
        index = pd.Index(as_displayed(labels).to_pandas(), name=ROW_LABELS)
    if not all(name for name, _ in named) or index.has_duplicates:
        raise ValueError(f"a column with values has no name in the header ({listing(names, 30)}).")
    return named, index


def as_displayed(cells: Cells) -> pa.Array:
    """The texts, with the leading zeros that a workbook shows but does not store."""
    if not cells.shown:
        return cells.texts
    return pa.array([cells.shown.get(row, text) for row, text in enumerate(cells.texts.to_pylist())], pa.string())


class _Votes(NamedTuple):
    """How many of a row's cells are words above numbers, numbers, and words that come again below."""

    names: int
    numbers: int
    repeats: int


def _votes(row: Row, below: list[Row]) -> _Votes:
    names = numbers = repeats = 0
    compared = below[:_ROWS_COMPARED]
    # Under a header that is one name short, the rows start with their labels.
    if compared and usual_width(compared) == len(row) + 1 and any(each[-1].strip() for each in compared):
        compared = [each[1:] for each in compared]
    for place, cell in enumerate(row):
        if not _values([cell]):
            continue
        under = _values(each[place] for each in compared if place < len(each))
        if is_numeral(cell.strip()):
            numbers += 1
        elif cell.strip() in under:
            repeats += 1
        elif sum(map(is_numeral, under)) > len(under) / 2:
            names += 1
    return _Votes(names, numbers, repeats)


def _values(cells: Iterable[str]) -> list[str]:
    return [cell.strip() for cell in cells if not is_placeholder(clean(cell))]


def _first_full_row(rows: list[Row]) -> int:
    """The first row that is about as full as the table is wide."""
    width = usual_width(rows)
    columns = zip(*(row for row in rows if len(row) == width), strict=True)
    used = sum(any(map(str.strip, column)) for column in columns)
    counts = [_count_filled(row) for row in rows]
    least = min(max(used - 1, 2), max(counts))
    return next(place for place, count in enumerate(counts) if count >= least)


def _count_filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def _header_among_comments(rows: list[Row], comments: int) -> int:
    """The row after the comments, unless that is a subject: then the header itself starts with #."""
    first = rows[comments]
    votes = _votes(first, rows[comments + 1 :])
    is_subject = votes.numbers + votes.repeats > 0 or (comments == 1 and not votes.names)
    if votes.names > votes.numbers + votes.repeats or not is_subject:
        return comments
    full = [place for place in range(comments) if _count_filled(rows[place]) >= _count_filled(first)]
    full = [place for place in full if len(rows[place]) <= len(first)]
    wordy = [place for place in full if not any(is_numeral(cell.strip("# ")) for cell in rows[place])]
    return wordy[-1] if wordy else next(iter(full), comments)


def _one_name_each(header: Row, columns: list[Cells], used: list[bool]) -> Row:
    if len(header) == len(columns) - 1:
        # Either the rows start with labels, as R writes them, or every row ends in a separator.
        if used[-1]:
            return ["", *header]
        _refuse_if_shifted(header, columns[0])
    if any(header[len(columns) :]) or any(used[len(header) :]):
        raise ValueError(
            f"its header has {len(header)} names ({listing(header)}), but its rows have {len(columns)} fields."
        )
    return header


def _refuse_if_shifted(header: Row, first: Cells) -> None:
    if first.texts[:3].to_pylist() == ["1", "2", "3"] and "id" not in header[0].lower():
        raise ValueError(
            "its header is one name short and its last column is empty, so it is unclear whether the first "
            "column holds row numbers. Name that column, or remove the separator that ends each row."
        )
