"""The cells of a CSV or TSV file, with every line accounted for."""

import csv
import io
import re
from contextlib import suppress
from itertools import takewhile
from typing import IO, NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kerassurv._core.labels import clean, is_placeholder
from kerassurv._core.numbers import as_mask, is_numeral
from kerassurv._core.problems import Option, Problem, Refusal
from kerassurv.tables import layout
from kerassurv.tables.layout import Cells, Grid, Row

_SEPARATORS = ",;\t|"
# Under a wrong separator, the lines inside such a field would pass for rows.
_QUOTED_FIELD = re.compile(rf'(?<=[{_SEPARATORS}])"(?:[^"]|"")*+"(?=[{_SEPARATORS}\n]|$)')
_LINES_SEEN = layout.COMMENTS_SEEN + 10 * layout.ROWS_SEEN
# Added as a last row. Arrow closes an open quote at the end of the text, and this row is then missing.
_END = "end of file"
_LARGEST_BLOCK = 2**31 - 1


class _Opening(NamedTuple):
    """A file's first filled rows under one separator, and the number of lines up to the end of each."""

    separator: str
    rows: list[Row]
    ends: list[int]


def read_grid(file: IO[bytes], encoding: str) -> Grid:
    text = _decode(file, encoding)
    lines = text.split("\n", _LINES_SEEN)[:_LINES_SEEN]
    masked = _QUOTED_FIELD.sub(lambda field: field[0].replace("\n", " "), "\n".join(lines)).split("\n")
    separator = max(_SEPARATORS, key=lambda candidate: _regularity(_opening(masked, candidate)))
    _, rows, ends = _opening(lines, separator)
    if not rows and '"' in text:
        _refuse_quote(text, text.partition('"')[2])
    place = layout.header_place(rows)
    width = layout.usual_width(rows[place + 1 :] or rows[place:])
    _refuse_quotes_above(text, rows[: place + 1], separator, width)

    header_end = sum(len(line) + 1 for line in lines[: ends[place]])
    columns = _parse(text, header_end, separator, width)
    if '"' in text:
        _refuse_swallowed_rows(text, columns, separator)
    layout.refuse_data_as_header(rows, place)
    return Grid(rows[place], [Cells(column) for column in columns], separator)


def _decode(file: IO[bytes], encoding: str) -> str:
    try:
        with io.TextIOWrapper(file, encoding) as stream:
            return stream.read().removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}")
    except UnicodeError:
        what = f"it is not {encoding.removesuffix('-sig')} text."
    except LookupError:
        what = f"there is no text encoding named {encoding!r}."
    windows = (Option("encoding", ("cp1252",)), " if it is Windows-1252, as Excel's CSV often is, or ")
    unicode = (Option("encoding", ("utf-16",)), " if it is UTF-16, as Excel's Unicode text is.")
    raise Refusal(Problem(what, (*windows, *unicode, " Or save it as UTF-8.")))


def _opening(lines: list[str], separator: str) -> _Opening:
    opening = _Opening(separator, [], [])

    def add(part: list[str], lines_before: int) -> None:
        reader = csv.reader((line + "\n" for line in part), delimiter=separator, skipinitialspace=True)
        enough = len(opening.rows) + layout.ROWS_SEEN
        # With the wrong separator or an open quote, a field may be longer than the csv module takes.
        with suppress(csv.Error):
            for row in filter(layout.is_filled, reader):
                opening.rows.append(row)
                opening.ends.append(lines_before + reader.line_num)
                if len(opening.rows) == enough:
                    break

    # Each comment is cut up on its own, so that a quote in one cannot run on.
    comments = list(takewhile(lambda line: line.startswith("#") or not line.strip(), lines))
    for number, comment in enumerate(comments):
        add([comment], number)
    add(lines[len(comments) :], len(comments))
    return opening


def _regularity(opening: _Opening) -> tuple[bool, int, int]:
    """The right separator cuts most rows, and a row of names among them, into the same number of fields."""
    rows = opening.rows
    if not rows:
        return False, -1, 0
    width = layout.usual_width(rows)
    if width == 1:
        return False, 0, 0
    header = rows[layout.header_place(rows)]
    named = sum(any(map(str.isalpha, cell)) for cell in header) >= len(header) / 2
    return named, sum(len(row) == width for row in rows), width


def _parse(text: str, start: int, separator: str, width: int) -> list[pa.Array]:
    """The columns of the rows from `start` on."""
    ragged = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f' \t"{separator}'):
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(number) for number in range(width)]
    content = f"{text[start:]}\n{separator.join([_END] * width)}\n".encode()
    # A row must fit in one block, and after an open quote the whole rest of the file is one row.
    block_size = min(len(content), _LARGEST_BLOCK)
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=block_size),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        _refuse_ragged(text, start, ragged[0], width)
    columns = [column.combine_chunks() for column in table.columns]
    last_cell = columns[-1][-1].as_py()
    if last_cell != _END:
        _refuse_quote(text, last_cell.rpartition("\n" + _END)[0])
    return [column[:-1] for column in columns]


def _refuse_ragged(text: str, start: int, row: pyarrow.csv.InvalidRow, width: int) -> NoReturn:
    first_line, runs_on, _ = row.text.partition("\n")
    place = f"{text}\n".find(f"\n{first_line}\n", start - 1)
    line = text.count("\n", 0, place + 1) + 1
    if runs_on:
        raise ValueError(
            f"line {line} opens a quote that runs into the next line, and its row then has {row.actual_columns} "
            f"fields where the others have {width}: {first_line[:80]!r}. Close or remove the quote, or fix the row."
        )
    hint = " Check its quotes." if '"' in first_line else ""
    raise ValueError(
        f"line {line} has {row.actual_columns} fields where the others have {width}: {first_line[:80]!r}. "
        f"Fix or remove it.{hint}"
    )


def _refuse_quotes_above(text: str, rows: list[Row], separator: str, width: int) -> None:
    """Refuse a quote in the title or the header that takes in rows of the table."""
    for row in rows:
        if layout.is_comment(row):
            continue
        for cell in row:
            later_lines = cell.split("\n")[1:]
            if any(line.count(separator) >= max(width - 1, 1) and any(map(str.isdigit, line)) for line in later_lines):
                _refuse_quote(text, cell)


def _refuse_swallowed_rows(text: str, columns: list[pa.Array], separator: str) -> None:
    """Refuse two stray quotes that pair up, and so make one cell of the rows between them."""
    for place, column in enumerate(columns):
        several_lines = pc.match_substring(column, "\n")
        if not pc.any(several_lines).as_py():
            continue
        enough_fields = pc.greater_equal(pc.count_substring(column, separator), len(columns) - 1)
        for row in np.flatnonzero(as_mask(pc.and_(several_lines, enough_fields))):
            cells = [each[row].as_py() for each in columns]
            if _holds_rows(cells, place, separator):
                _refuse_quote(text, cells[place])


def _holds_rows(cells: Row, place: int, separator: str) -> bool:
    """Whether the lines of one cell, with the fields around it, are rows of the table rather than prose."""
    width = len(cells)
    blanks = [""] * width
    joined = separator.join([*blanks[:place], cells[place], *blanks[place + 1 :]])
    first, *later = (line.split(separator) for line in joined.split("\n"))
    later = [fields for fields in later if fields != [""]]
    whole = [fields for fields in later if len(fields) == width]
    if len(first) < width or not whole or len(whole) < len(later) / 2:
        return False
    # Prose may have the right number of commas by chance, but it has words where the rows have numbers.
    numeric = [column for column, cell in enumerate(cells) if is_numeral(cell.strip())]
    found = [clean(fields[column]) for fields in (first, *whole) for column in numeric]
    found = [cell for cell in found if not is_placeholder(cell)]
    return not found or any(map(is_numeral, found))


def _refuse_quote(text: str, cell: str) -> NoReturn:
    start = cell[:1000].partition('"')[0].rstrip("\n")
    places = [text.find(f'"{start[:length]}') for length in (len(start), start.find("\n") + 1, 0)]
    line = text.count("\n", 0, next(place for place in places if place >= 0)) + 1
    first_line = cell.partition("\n")[0]
    raise ValueError(
        f"line {line} opens a quote that it does not close, before {first_line[:60]!r}, so the lines after it "
        "would be read as one cell. Close or remove the quote."
    )
