"""From named columns of cells to a DataFrame of numbers and text."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kerassurv._core.labels import MISSING, clean
from kerassurv._core.messages import listing, rows_where
from kerassurv._core.numbers import OTHER_MARK, Numerals, as_mask, find_numerals, read_numerals, settle_decimal
from kerassurv._core.problems import Option, Problem, Refusal
from kerassurv._intake.columns import are_labels
from kerassurv._intake.notes import SHEET_ERRORS, Notes
from kerassurv.tables import layout
from kerassurv.tables.codes import MissingCodes, read_codes
from kerassurv.tables.durations import parse_durations

_ERRORS = pa.array(["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!"])
_GAPS = pa.array(sorted(MISSING))
# Some programs write a lone point or dash for a gap among numbers.
_LONE_MARKS = pa.array([".", "-"])
_LEADING_ZERO = "^0[0-9]"


@dataclass(frozen=True)
class _Column:
    """A column on its way from text to numbers.

    Attributes:
        name: Its name in the header.
        texts: Its cells, with null for gaps.
        stored: True where a workbook holds a true fraction, whose point says nothing of the author's decimal mark.
        numerals: Its numerals, or None if it has none or is to stay as it is.
        is_numeric: Whether it is numbers, perhaps with stray words among them.
        has_durations: Whether a workbook formats any of its cells as a duration or a time.
    """

    name: str
    texts: pa.Array
    stored: np.ndarray | None = None
    numerals: Numerals | None = None
    is_numeric: bool = False
    has_durations: bool = False

    @property
    def typed(self) -> pa.Array:
        """The numerals that a person or a program wrote as text."""
        assert self.numerals is not None
        return self.numerals.texts if self.stored is None else pc.if_else(self.stored, None, self.numerals.texts)


def as_frame(grid: layout.Grid, text: Collection[str], decimal: str | None, missing: list[object]) -> pd.DataFrame:
    """The table in a grid. `text` holds the cleaned names of the columns to keep as text."""
    named, index = layout.named_columns(grid)
    names = [name for name, _ in named]
    codes = read_codes(missing, names)
    errors: Counter[str] = Counter()
    columns = []
    for name, cells in named:
        keep_text = clean(name) in text
        texts = layout.as_displayed(cells) if keep_text else cells.texts
        is_error = pc.is_in(texts, _ERRORS)
        if is_error.true_count:
            errors[name] += is_error.true_count
            texts = pc.if_else(is_error, "", texts)
        if keep_text:
            columns.append(_Column(name, texts))
        elif cells.has_durations:
            columns.append(_Column(name, _without_gaps(texts, codes.texts(name)), has_durations=True))
        else:
            columns.append(_sort_cells(name, texts, cells.stored, codes))

    if decimal is None:
        numeric = [(column.name, column.typed) for column in columns if column.is_numeric]
        decimal = settle_decimal(numeric, commas_likely=grid.separator == ";")
    table = pd.DataFrame(dict(enumerate(_values(column, decimal, index) for column in columns)))
    table.columns = names
    table.index = index
    if errors:
        table.attrs[SHEET_ERRORS] = Notes(errors)
    return table


def _sort_cells(name: str, texts: pa.Array, stored: np.ndarray | None, codes: MissingCodes) -> _Column:
    texts = _without_gaps(texts, codes.texts(name))
    numerals = find_numerals(texts)
    if numerals.texts.null_count == len(texts):
        # Placeholders with no number beside them may be levels, so only a column of plain gaps becomes numbers.
        is_blank = pc.all(pc.is_in(texts.drop_null(), _LONE_MARKS), min_count=0).as_py()
        return _Column(name, texts, numerals=numerals, is_numeric=True) if is_blank else _Column(name, texts)
    if _are_text_codes(numerals.texts, is_text_typed=stored is not None and not stored.any()):
        return _Column(name, texts)
    if stored is not None:
        stored = stored & as_mask(pc.match_substring(texts, "."))
    return _Column(name, texts, stored, numerals, is_numeric=not numerals.words.any() or not _are_labels(texts))


def _are_text_codes(numerals: pa.Array, is_text_typed: bool) -> bool:
    """Whether conversion to numbers would lose part of a code: the zeros of "007", or "428.0" beside "428".

    The second is evidence only in a workbook's text cells. In a CSV file, measurements are written both ways.
    """
    padded = numerals.filter(pc.starts_with(numerals, "0"))
    has_leading_zeros = pc.any(pc.match_substring_regex(padded, _LEADING_ZERO)).as_py()
    if not (has_leading_zeros or is_text_typed) or pc.any(pc.match_substring(numerals, ",")).as_py():
        return False
    values = read_numerals(numerals.drop_null().unique(), ".")
    return has_leading_zeros or len(np.unique(values, equal_nan=False)) < len(values)


def _without_gaps(texts: pa.Array, codes: Collection[str]) -> pa.Array:
    # A space after the separator hides a field's quotes from the parser.
    if pc.any(pc.starts_with(texts, '"')).as_py():
        texts = pc.replace_substring_regex(texts, '^"(.*)"$', r"\1")
    is_gap = pc.is_in(pc.ascii_lower(texts), _GAPS)
    if codes:
        cleaned = pc.utf8_normalize(pc.utf8_lower(texts), "NFC")
        is_gap = pc.or_(is_gap, pc.is_in(cleaned, pa.array(list(codes), pa.string())))
    return pc.if_else(is_gap, None, texts) if is_gap.true_count else texts


def _are_labels(texts: pa.Array) -> bool:
    distinct, counts = texts.drop_null().value_counts().flatten()
    return are_labels(np.array(distinct, object), np.array(counts))


def _values(column: _Column, decimal: str, index: pd.Index) -> np.ndarray | pd.Series:
    if column.has_durations:
        return parse_durations(column.texts.to_pandas())
    if column.numerals is None:
        return column.texts.to_pandas()
    values = read_numerals(column.typed, decimal)
    if column.stored is not None:
        values[column.stored] = read_numerals(column.texts.filter(column.stored), ".")

    misfits = as_mask(column.numerals.texts.is_valid()) & np.isnan(values)
    has_groups = as_mask(pc.match_substring(column.typed, OTHER_MARK[decimal])) & ~misfits
    if misfits.any():
        if column.is_numeric and has_groups.any():
            _refuse_misfits(column, misfits, decimal, index)
        # These may be lists such as "1,2", or numbers under the other mark. Whoever uses the column decides.
        return column.texts.to_pandas()
    if not column.numerals.words.any():
        return values.astype(np.int64) if _are_integers(values, column.texts, decimal) else values
    # The column stays text, and will be read later without the file's decimal mark, so it must not depend on that.
    respelled = ~np.isnan(values) if column.is_numeric else has_groups
    respelled &= as_mask(pc.or_(pc.match_substring(column.typed, ","), has_groups))
    return pc.if_else(respelled, pc.cast(pa.array(values), pa.string()), column.texts).to_pandas()


def _are_integers(values: np.ndarray, texts: pa.Array, decimal: str) -> bool:
    """Whether all are whole numbers that were written as such, with no gap among them."""
    if not all(((part == np.floor(part)) & (np.abs(part) < 2**53)).all() for part in (values[:100], values)):
        return False
    return not pc.any(pc.match_substring(texts, decimal)).as_py()


def _refuse_misfits(column: _Column, misfits: np.ndarray, decimal: str, index: pd.Index) -> None:
    texts = listing(column.texts.filter(misfits).unique()[:6].to_pylist())
    place = f"column {column.name!r}, {rows_where(misfits, index)}"
    remedy = ("Fix those cells, or ", Option("decimal", (OTHER_MARK[decimal],)), ".")
    what = f"with {decimal!r} as its decimal mark, {texts} is not a number ({place})."
    raise Refusal(Problem(what, remedy, column.name, np.flatnonzero(misfits)))
