"""A sheet's merged cells. A workbook stores the value of a merged range only in its first cell."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

from kerassurv._core.labels import clean, is_placeholder

_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class MergedRange(NamedTuple):
    """Inclusive indices on the sheet, from 0."""

    first_row: int
    first_column: int
    last_row: int
    last_column: int

    def format_address(self) -> str:
        first = f"{_format_column(self.first_column)}{self.first_row + 1}"
        return f"{first}:{_format_column(self.last_column)}{self.last_row + 1}"


def read_ods_ranges(archive: ZipFile, sheet: str) -> list[MergedRange]:
    """Return the merged ranges of an ODS sheet, which calamine does not read."""
    content = archive.read("content.xml")
    if b"-spanned=" not in content:
        return []
    tables = ElementTree.fromstring(content).iter(f"{_ODS_TABLE}table")
    return [merged for table in tables if table.get(f"{_ODS_TABLE}name") == sheet for merged in _iter_ods_ranges(table)]


def iter_covered_rows(ranges: list[MergedRange], row_indices: list[int]) -> Iterator[tuple[MergedRange, int]]:
    """Yield each range with each of the sorted `row_indices` that it spans below its first row."""
    for merged in ranges:
        start, stop = bisect_right(row_indices, merged.first_row), bisect_left(row_indices, merged.last_row + 1)
        yield from ((merged, row_index) for row_index in row_indices[start:stop])


def find_last_header_row(ranges: list[MergedRange], header_row: int) -> int:
    """Return the last row of a header whose names are merged over several rows."""
    spanning = (merged for merged in ranges if merged.first_row <= header_row <= merged.last_row)
    return max((merged.last_row for merged in spanning), default=header_row)


def check_single_column(merged: MergedRange, value: str, used_columns: set[int]) -> None:
    """Raise if a value is merged across several of the table's columns, since it could belong to any of them."""
    is_across = any(merged.first_column < column <= merged.last_column for column in used_columns)
    if is_across and not is_placeholder(clean(value)):
        raise ValueError(
            f"cells {merged.format_address()} are merged across columns and hold {value[:60]!r}. Unmerge them and give "
            "each column its own value; or, if that row is a heading or a note, remove it."
        )


def _iter_ods_ranges(table: ElementTree.Element) -> Iterator[MergedRange]:
    def get_count(element: ElementTree.Element, name: str) -> int:
        return int(element.get(f"{_ODS_TABLE}number-{name}", 1))

    row_index = 0
    for row in table.iter(f"{_ODS_TABLE}table-row"):
        column_index = 0
        for cell in row:
            height, width = get_count(cell, "rows-spanned"), get_count(cell, "columns-spanned")
            if height > 1 or width > 1:
                yield MergedRange(row_index, column_index, row_index + height - 1, column_index + width - 1)
            column_index += get_count(cell, "columns-repeated")
        row_index += get_count(row, "rows-repeated")


def _format_column(index: int) -> str:
    prefix, letter = divmod(index, 26)
    return (_format_column(prefix - 1) if prefix else "") + chr(ord("A") + letter)
