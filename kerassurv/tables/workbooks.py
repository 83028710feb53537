"""The cells of a spreadsheet."""

import datetime
import zipfile
from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import IO

import numpy as np
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum

from kerassurv._core import limits
from kerassurv._core.messages import listing
from kerassurv._core.problems import Blank, Option, Problem, Refusal
from kerassurv.tables import layout, merged_cells, packing, xlsx
from kerassurv.tables.layout import Cells, Grid
from kerassurv.tables.merged_cells import MergedRange

ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")
# Up to here it does not matter how empty a sheet is.
_ALWAYS_READ_CELLS = 1_000_000
# Every kind of error cell is written so, and read as a gap.
_ERROR = "#VALUE!"
# Under a format such as h:mm, calamine returns a duration of a day or more as a date counted from Excel's epoch.
_MAX_DURATION_YEAR = 1903
# Excel counts a 29 February 1900, so calamine returns this date for both 59 and 60 days.
_AMBIGUOUS_DATE = datetime.date(1900, 2, 28)


def read_grid(file: IO[bytes], sheet: str | None) -> Grid:
    content = BytesIO(file.read())
    archive = _archive(content)
    parts = xlsx.sheet_parts(archive)
    for name, part in parts.items():
        if sheet in (None, name):
            _check_extent(name, xlsx.extent(archive, part))

    content.seek(0)
    is_ods = "content.xml" in archive.namelist()
    chosen = _choose_sheet(CalamineWorkbook.from_filelike(content), sheet, load_merged_cells=not is_ods)
    limits.check(chosen.height * chosen.width, limits.SHEET_CELLS, f"cells spanned by sheet {chosen.name!r}")
    all_rows: Iterator[list] = chosen.iter_rows(preserve_errors=True)
    rows = {number: row for number, row in enumerate(all_rows) if any(map(_has_value, row))}

    formats = xlsx.padded_cells(archive, parts[chosen.name]) if chosen.name in parts else {}
    # calamine starts at the sheet's first row, but at its first filled column.
    _, first_column = chosen.start or (0, 0)
    if is_ods:
        ranges = merged_cells.read_ods_ranges(archive, chosen.name)
    else:
        ranges = [MergedRange(*first, *last) for first, last in chosen.merged_cell_ranges]
    ranges = [
        each for each in ranges if each.first_row in rows and 0 <= each.first_column - first_column < chosen.width
    ]
    # Empty rows stay out: a subject whose cells are all merged over two rows is one subject.
    for merged, row_index in merged_cells.iter_covered_rows(ranges, list(rows)):
        column_index = merged.first_column - first_column
        rows[row_index][column_index] = rows[merged.first_row][column_index]
        if number_format := formats.get((merged.first_row, merged.first_column)):
            formats[row_index, merged.first_column] = number_format

    opening = _opening(list(rows.values()))
    place = layout.header_place(opening)
    layout.refuse_data_as_header(opening, place)
    last_header_row = merged_cells.find_last_header_row(ranges, list(rows)[place])
    header_row = max(number for number in rows if number <= last_header_row)
    numbers = [number for number in rows if number > header_row]
    if not numbers:
        raise ValueError("it has a header but no rows.")
    _check_merges_across_columns(ranges, rows, header_row, first_column)

    formatted_columns = {column for _, column in formats}
    columns = []
    for column, values in enumerate(zip(*(rows[number] for number in numbers), strict=True), first_column):
        own_formats = [formats.get((number, column)) for number in numbers] if column in formatted_columns else []
        columns.append(_cells(values, own_formats))
    return Grid(list(map(_text, rows[header_row])), columns)


def _check_merges_across_columns(
    ranges: list[MergedRange], rows: dict[int, list], header_row: int, first_column: int
) -> None:
    """A title may be merged across columns, and so may any cell across columns that hold nothing else."""
    across = [each for each in ranges if each.last_column > each.first_column and each.last_row >= header_row]
    if not across:
        return
    columns = zip(*(row for index, row in rows.items() if index >= header_row), strict=True)
    used_columns = {index for index, cells in enumerate(columns, first_column) if any(map(_has_value, cells))}
    for merged in across:
        value = _text(rows[merged.first_row][merged.first_column - first_column])
        merged_cells.check_single_column(merged, value, used_columns)


def _archive(content: BytesIO) -> zipfile.ZipFile:
    """The workbook's parts, if they are within the limits. The old xls format is no archive, and has none."""
    if not zipfile.is_zipfile(content):
        return zipfile.ZipFile(BytesIO(), "w")
    archive = zipfile.ZipFile(content)
    packing.check_unpacked(sum(part.file_size for part in archive.infolist()), len(content.getvalue()))
    return archive


def _check_extent(name: str, extent: xlsx.Extent) -> None:
    spanned = extent.rows * extent.columns
    advice = f"It reaches row {extent.rows:,} and column {extent.columns:,}. Delete any stray cells beyond the table."
    limits.check(spanned, limits.SHEET_CELLS, f"cells spanned by sheet {name!r}", advice)
    if spanned > _ALWAYS_READ_CELLS:
        what = f"cells spanned for each filled cell of sheet {name!r}"
        limits.check(spanned // extent.filled, limits.SHEET_CELLS_PER_FILLED_CELL, what, advice)


def _choose_sheet(book: CalamineWorkbook, wanted: str | None, load_merged_cells: bool) -> CalamineSheet:
    names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    sheets = (
        book.get_sheet_by_name(name, load_merged_cells=load_merged_cells) for name in names if wanted in (None, name)
    )
    filled = (each for each in sheets if each.height)
    first = next(filled, None)
    if first is not None and next(filled, None) is None:
        return first
    if first is None and wanted is None:
        raise ValueError("it is empty.")
    fault = "" if wanted is None else f"it has no filled sheet named {wanted!r}; "
    remedy = (Option("sheet", (Blank("NAME"),)), " to say which holds the table.")
    raise Refusal(Problem(f"{fault}its sheets are {listing(names, 20)}.", remedy))


def _opening(rows: list[list]) -> list[layout.Row]:
    """The first rows as text: the comments, and enough after them to find the header."""
    comments = 0
    while comments < min(len(rows), layout.COMMENTS_SEEN) and layout.is_comment([_text(rows[comments][0])]):
        comments += 1
    return [list(map(_text, row)) for row in rows[: comments + layout.ROWS_SEEN]]


def _cells(values: Sequence[object], number_formats: list[str | None]) -> Cells:
    has_durations = not {datetime.time, datetime.timedelta}.isdisjoint(map(type, values))
    if has_durations and all(value.year <= _MAX_DURATION_YEAR for value in values if isinstance(value, datetime.date)):
        values = [_restore_duration(value) if isinstance(value, datetime.date) else value for value in values]
    texts = list(map(_text, values))
    # calamine returns an ODS duration of a day or more as its ISO 8601 text.
    has_durations = has_durations or next(filter(None, texts), "").startswith("PT")
    stored = np.array([type(value) in (int, float) for value in values])
    shown = {
        row: xlsx.padded(int(texts[row]), number_format)
        for row, number_format in enumerate(number_formats)
        if number_format and stored[row] and texts[row].isdigit()
    }
    return Cells(pa.array(texts, pa.string()), stored, shown, has_durations)


def _restore_duration(value: datetime.date) -> datetime.timedelta:
    moment = value if isinstance(value, datetime.datetime) else datetime.datetime.combine(value, datetime.time())
    if moment.date() == _AMBIGUOUS_DATE:
        raise ValueError("a duration of 59 or 60 days has a format that shows only the time of day. Use [h]:mm.")
    return moment - datetime.datetime(1899, 12, 31 if moment.date() < _AMBIGUOUS_DATE else 30)


def _has_value(value: object) -> bool:
    return bool(value.strip()) if isinstance(value, str) else not isinstance(value, CellError)


def _text(value: object) -> str:
    if isinstance(value, float):
        return str(int(value) if value.is_integer() else value)
    return _ERROR if isinstance(value, CellError) else str(value)
