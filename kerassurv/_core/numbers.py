"""Text to numbers. Every number in a file, a column or an outcome is read here.

A numeral is a text that is a number under one decimal mark or the other. Reading takes three steps, because the
mark belongs to a whole file: `find_numerals`, `settle_decimal`, then `read_numerals`. `parse_numbers` does all
three for one column.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kerassurv._core.labels import PLACEHOLDER
from kerassurv._core.problems import Option, Problem, Refusal

OTHER_MARK = {".": ",", ",": "."}

_EXPONENT = "([eE][+-]?[0-9]+)?"
_FIRST_GROUP = "[+-]?[1-9][0-9]{0,2}"
# These separate thousands and never mark decimals.
_SPACERS = "[ \N{NO-BREAK SPACE}\N{THIN SPACE}\N{NARROW NO-BREAK SPACE}'\N{RIGHT SINGLE QUOTATION MARK}]"
_UNGROUPED = f"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+){_EXPONENT}"
_GROUPED = rf"{_FIRST_GROUP}((\.[0-9]{{3}})+(,[0-9]*)?|(,[0-9]{{3}})+(\.[0-9]*)?|({_SPACERS}[0-9]{{3}})+([.,][0-9]*)?)"
_NUMERAL = f"^({_UNGROUPED}|{_GROUPED})$"
# Accounts write a negative number as (0.5) or 0.5-.
_AS_IN_ACCOUNTS = r"^(?:\(([0-9.,][^()]*)\)|([0-9.,][^-]*)-)$"
_FULL_WIDTH = "^[0-9.,+\N{FULLWIDTH PLUS SIGN}-\N{FULLWIDTH DIGIT NINE}-]+$"

# A column of numbers may hold these, but they do not make a file's column numeric, since they may be labels.
_SPELLED_OUT = {
    "true": 1.0,
    "false": 0.0,
    "none": np.nan,
    **{sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")},
}

# The first cells of most columns show their decimal mark.
_FIRST_CELLS = 100
# With this many different values of each shape, 1.838 beside 403 is no coincidence.
_MANY_GROUPED = 10
_MANY_WHOLE = 3
_MOST_STEPS_OF_A_SCALE = 10


class Numerals(NamedTuple):
    """A column of text, sorted into numerals, gaps and words.

    Attributes:
        texts: The numerals, with no spaces between thousands. Every other cell is null.
        words: True where a cell is neither a numeral nor a gap nor a placeholder.
    """

    texts: pa.Array
    words: np.ndarray


class Parsed(NamedTuple):
    """A column as numbers, with one entry per row in each field.

    Attributes:
        values: float64, with NaN for gaps, placeholders and the cells of the two masks. It may hold infinities.
        words: True for text that is no number.
        unclear: True for numerals whose marks the column does not settle, such as "1,500" with no other clue.
    """

    values: np.ndarray
    words: np.ndarray
    unclear: np.ndarray


def parse_numbers(column: pd.Series | Iterable[object]) -> Parsed:
    """Read numbers, text or a mixture. A point marks decimals unless the column shows that commas do."""
    column = column if isinstance(column, pd.Series) else pd.Series(list(column), dtype=object)
    if column.dtype.kind in "biuf":
        values = column.to_numpy(np.float64, na_value=np.nan)
        return Parsed(values, words=np.zeros(len(values), bool), unclear=np.zeros(len(values), bool))
    positions, distinct = pd.factorize(column)
    # A gap has position -1, so it picks the NaN.
    parsed = _parse_objects(np.append(np.asarray(distinct, object), np.nan))
    return Parsed(*(each[positions] for each in parsed))


def is_numeral(text: str) -> bool:
    return re.match(_NUMERAL, text) is not None


def find_numerals(texts: pa.Array) -> Numerals:
    """Sort texts that have no outer spaces."""
    if _are_plain(texts[:_FIRST_CELLS]) and _are_plain(texts):
        return Numerals(texts, np.zeros(len(texts), bool))
    ordinary = pc.match_substring_regex(texts, f"^{_UNGROUPED}$")
    if pc.all(ordinary, min_count=0).as_py():
        return Numerals(texts, np.zeros(len(texts), bool))

    others = pc.if_else(ordinary, None, texts).dictionary_encode()
    distinct = _in_ascii(others.dictionary)
    if pc.any(ordinary).as_py():
        distinct = _with_minus_signs(distinct)
    numeral = pc.match_substring_regex(distinct, _NUMERAL)
    placeholder = pc.match_substring_regex(pc.utf8_lower(distinct), PLACEHOLDER)
    unspaced = pc.replace_substring_regex(pc.if_else(numeral, distinct, None), _SPACERS, "")
    word = pc.invert(pc.or_(numeral, placeholder))
    return Numerals(pc.if_else(ordinary, texts, unspaced.take(others.indices)), as_mask(word.take(others.indices)))


def read_numerals(numerals: pa.Array, decimal: str) -> np.ndarray:
    """float64, with NaN for nulls and for numerals that are no number under this decimal mark."""
    thousands = OTHER_MARK[decimal]
    most_decimal_marks = pc.max(pc.count_substring(numerals, decimal)).as_py() or 0
    if most_decimal_marks > 1 or pc.any(pc.match_substring(numerals, thousands)).as_py():
        whole_part = f"([+-]?[0-9]*|{_FIRST_GROUP}([{thousands}][0-9]{{3}})+)"
        fits = pc.match_substring_regex(numerals, f"^{whole_part}([{decimal}][0-9]*)?{_EXPONENT}$")
        numerals = pc.replace_substring(pc.if_else(fits, numerals, None), thousands, "")
    if decimal == ",":
        numerals = pc.replace_substring(numerals, ",", ".")
    return np.array(pc.cast(numerals, pa.float64()))


def settle_decimal(columns: Iterable[tuple[str, pa.Array]], commas_likely: bool = False) -> str:
    """The one decimal mark of these named columns of numerals, or a refusal that asks for it.

    Args:
        columns: Each column's name, and its `Numerals.texts`.
        commas_likely: Whether something else, such as semicolons between fields, hints at decimal commas.
    """
    clues = [_gather_clues(name, numerals) for name, numerals in columns]
    proven = {mark: example for column in reversed(clues) for mark, example in column.proven.items()}
    groups_proven = any(column.groups_proven for column in clues)

    def is_settled(column: _Clues, mark: str) -> bool:
        if mark in proven:
            return not column.surely_grouped
        if proven:
            return groups_proven or column.seems_grouped
        return mark == "." and not column.seems_grouped and not commas_likely

    unsettled = [
        example for column in clues for mark, example in column.doubtful.items() if not is_settled(column, mark)
    ]
    if len(proven) < 2 and not unsettled:
        return next(iter(proven), ".")
    examples = " and ".join([*unsettled[:1], *proven.values()])
    raise Refusal(
        Problem(
            f"it holds {examples}, so it is unclear which mark is for decimals and which for thousands.",
            (Option("decimal", (",",)), " if commas mark decimals, or ", Option("decimal", (".",)), " if points do."),
        )
    )


def as_mask(flags: pa.Array) -> np.ndarray:
    """Arrow's booleans as NumPy's, with False for null."""
    return np.array(flags.fill_null(False))


@dataclass
class _Clues:
    """What one column says about the decimal mark.

    Attributes:
        proven: An example for each mark that can only be decimal, as in 2.5 or 1.838,5.
        doubtful: An example for each mark that could be either, as in 1.838.
        groups_proven: Whether a mark can only separate thousands, as the point does in 1.838,5.
        seems_grouped: Whether the only marks are doubtful and stand beside whole numbers, as 1.838 beside 403.
        surely_grouped: Whether that is so of too many values for chance.
    """

    proven: dict[str, str] = field(default_factory=dict)
    doubtful: dict[str, str] = field(default_factory=dict)
    groups_proven: bool = False
    seems_grouped: bool = False
    surely_grouped: bool = False


def _gather_clues(name: str, numerals: pa.Array) -> _Clues:
    if len(numerals) > _FIRST_CELLS:
        early = _gather_clues(name, numerals[:_FIRST_CELLS])
        if early.proven and not early.doubtful:
            return early

    def example(found: pa.Array) -> str:
        return f"{found[0].as_py()!r} in column {name!r}"

    clues = _Clues()
    doubtful_values = 0
    for mark, other in OTHER_MARK.items():
        marked = numerals.filter(pc.match_substring(numerals, mark))
        if not len(marked):
            continue
        groups, rest = _split(marked, f"[{mark}][0-9]{{3}}[.,]")
        doubtful, decimals = _split(rest, f"^{_FIRST_GROUP}[{mark}][0-9]{{3}}$")
        if len(groups):
            clues.proven[other] = example(groups)
            clues.groups_proven = True
        if len(decimals):
            clues.proven[mark] = example(decimals)
        elif len(doubtful):
            clues.doubtful[mark] = example(doubtful)
            doubtful_values += len(doubtful.unique())

    if clues.doubtful and not clues.proven:
        whole, _ = _split(numerals, "^[+-]?[1-9][0-9]*$")
        clues.seems_grouped = len(whole) > 0
        clues.surely_grouped = len(whole.unique()) >= _MANY_WHOLE and doubtful_values >= _MANY_GROUPED
    return clues


def _are_plain(texts: pa.Array) -> bool:
    """Whether all are finite numbers as programs write them. Arrow tells that much faster than a pattern does."""
    try:
        return pc.all(pc.is_finite(pc.cast(texts, pa.float64())), min_count=0).as_py()
    except pa.ArrowInvalid:
        return False


def _in_ascii(texts: pa.Array) -> pa.Array:
    """The texts with a typeset minus, and the full-width digits of East Asian keyboards, made plain."""
    texts = pc.replace_substring(texts, "\N{MINUS SIGN}", "-")
    if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        return texts
    # Other texts are left alone, since this form would also turn 10² into 102.
    full_width = pc.match_substring_regex(texts, _FULL_WIDTH)
    return pc.if_else(full_width, pc.utf8_normalize(texts, "NFKC"), texts)


def _with_minus_signs(texts: pa.Array) -> pa.Array:
    """The different texts that stand beside plain numbers, with (0.5) and 0.5- as -0.5.

    A few whole ones, such as "2-" or "(1)", may be the steps of a scale or footnotes, and stay as they are.
    """
    signed = pc.replace_substring_regex(texts, _AS_IN_ACCOUNTS, r"-\1\2")
    is_negative = pc.and_(pc.not_equal(signed, texts), pc.match_substring_regex(signed, _NUMERAL))
    negatives = signed.filter(is_negative)
    has_marks = pc.any(pc.match_substring_regex(negatives, "[.,]")).as_py()
    return pc.if_else(is_negative, signed, texts) if has_marks or len(negatives) > _MOST_STEPS_OF_A_SCALE else texts


def _split(texts: pa.Array, pattern: str) -> tuple[pa.Array, pa.Array]:
    """The texts that match, and those that do not."""
    matches = pc.match_substring_regex(texts, pattern)
    return texts.filter(matches), texts.filter(pc.invert(matches))


def _parse_objects(objects: np.ndarray) -> Parsed:
    is_text = np.fromiter((isinstance(each, str) for each in objects), bool, len(objects))
    texts = objects.copy()
    texts[~is_text] = None
    values = np.full(len(objects), np.nan)
    for place in np.flatnonzero(~is_text):
        if isinstance(objects[place], Real):
            values[place] = objects[place]
        else:
            texts[place] = str(objects[place])

    trimmed = pc.utf8_trim_whitespace(pa.array(texts, pa.string()))
    numerals, words = find_numerals(trimmed)
    typed = _read_one_column(numerals)
    is_typed = as_mask(numerals.is_valid())
    values[is_typed] = typed[is_typed]

    if words.any():
        places = pc.index_in(pc.ascii_lower(trimmed), pa.array(list(_SPELLED_OUT)))
        spelled_out = as_mask(places.is_valid())
        values[spelled_out] = np.array(list(_SPELLED_OUT.values()))[np.array(places.drop_null())]
        words &= ~spelled_out
    return Parsed(values, words, unclear=is_typed & np.isnan(typed))


def _read_one_column(numerals: pa.Array) -> np.ndarray:
    """The numerals' values, with NaN where commas leave them unclear."""
    has_comma = pc.match_substring(numerals, ",")
    if not pc.any(has_comma).as_py():
        return read_numerals(numerals, ".")
    try:
        return read_numerals(numerals, settle_decimal([("", numerals)]))
    except Refusal:
        has_mark = pc.or_(has_comma, pc.match_substring(numerals, "."))
        return read_numerals(pc.if_else(has_mark, None, numerals), ".")
