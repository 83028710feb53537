"""Two facts about an xlsx sheet that calamine does not give: how far it reaches, and where it shows leading zeros.

The first must be known before calamine opens the sheet, since it sets aside memory for every cell spanned.
"""

import posixpath
import re
import string
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

_BLOCK_BYTES = 1 << 22
_LETTERS = string.ascii_uppercase.encode()
_DIGITS = string.digits.encode()
# The opening tag of a cell that has content. Its group is the cell's address, such as B12.
_FILLED_CELL = rb'<(?:\w+:)?c%s [^>]*?\br="([A-Z]+[0-9]+)"[^>]*(?<!/)>(?!</)'
# One piece of a number format: a digit, quoted text, an escaped character, or a mark that needs no escape.
_FORMAT_PIECE = re.compile(r'(0)|"([^"]*)"|\\(.)|([-/ ()])')


class Extent(NamedTuple):
    """A sheet's last filled row and column, counted from 1, and how many cells are filled."""

    rows: int
    columns: int
    filled: int


def sheet_parts(archive: ZipFile) -> dict[str, str]:
    """The file in the archive that holds each named sheet. It is empty for a workbook of another format."""
    targets = {each.get("Id"): each.get("Target", "") for each in _elements(archive, "xl/_rels/workbook.xml.rels", "*")}
    parts = {}
    for sheet in _elements(archive, "xl/workbook.xml", "{*}sheets/*"):
        relation = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        parts[sheet.get("name", "")] = posixpath.join("/xl", targets.get(relation, "")).lstrip("/")
    return {name: part for name, part in parts.items() if part in archive.namelist()}


def extent(archive: ZipFile, part: str) -> Extent:
    rows = columns = filled = 0
    for block in _blocks(archive, part):
        addresses = re.findall(_FILLED_CELL % b"", block)
        joined = b" ".join(addresses)
        row_numbers = set(joined.translate(None, _LETTERS).split())
        column_letters = set(joined.translate(None, _DIGITS).split())
        rows = max([rows, *map(int, row_numbers)])
        columns = max([columns, *map(_column_number, column_letters)])
        filled += len(addresses)
    return Extent(rows, columns, filled)


def padded_cells(archive: ZipFile, part: str) -> dict[tuple[int, int], str]:
    """The number format of each cell that shows leading zeros, by its row and column counted from 0."""
    styles = _padding_styles(archive)
    if not styles:
        return {}
    pattern = _FILLED_CELL % (rb'(?=[^>]* s="(%s)")' % b"|".join(styles))
    return {
        (int(address.lstrip(_LETTERS)) - 1, _column_number(address.rstrip(_DIGITS)) - 1): styles[style]
        for block in _blocks(archive, part)
        for style, address in re.findall(pattern, block)
    }


def padded(number: int, number_format: str) -> str:
    """A whole number as a format such as `00000`, `000-000` or `"P"0000` shows it."""
    pieces = _FORMAT_PIECE.findall(number_format)
    places = [place for place, (digit, *_) in enumerate(pieces) if digit]
    digits = str(number).zfill(len(places))
    shown = ["".join(piece) for piece in pieces]
    for place, digit in zip(reversed(places), reversed(digits), strict=False):
        shown[place] = digit
    # The first place also takes the digits that the format has no room for.
    shown[places[0]] = digits[: len(digits) - len(places) + 1]
    return "".join(shown)


def _padding_styles(archive: ZipFile) -> dict[bytes, str]:
    formats = {}
    for each in _elements(archive, "xl/styles.xml", "{*}numFmts/*"):
        for_positives = each.get("formatCode", "").partition(";")[0]
        zeros = sum(bool(digit) for digit, *_ in _FORMAT_PIECE.findall(for_positives))
        if zeros > 1 and not _FORMAT_PIECE.sub("", for_positives):
            formats[each.get("numFmtId")] = for_positives
    styles = [style.get("numFmtId") for style in _elements(archive, "xl/styles.xml", "{*}cellXfs/*")]
    return {b"%d" % number: formats[style] for number, style in enumerate(styles) if style in formats}


def _elements(archive: ZipFile, part: str, path: str) -> list[ElementTree.Element]:
    if part not in archive.namelist():
        return []
    return ElementTree.fromstring(archive.read(part)).findall(path)


def _blocks(archive: ZipFile, part: str) -> Iterator[bytes]:
    """The part's bytes, cut only where a row ends."""
    pending: list[bytes] = []
    with archive.open(part) as stream:
        for block in iter(partial(stream.read, _BLOCK_BYTES), b""):
            rows, row_end, rest = block.rpartition(b"row>")
            if row_end:
                yield b"".join([*pending, rows, row_end])
                pending = []
            pending.append(rest)
    yield b"".join(pending)


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
