"""Reading a table's columns as numbers or as levels, without ever confusing the two."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from kerassurv._core.labels import MISSING, clean
from kerassurv._core.messages import listing, rows_where
from kerassurv._core.numbers import Parsed, parse_numbers
from kerassurv._core.problems import Option, Problem, Refusal, refuse
from kerassurv._intake.level_rules import TextRule, infer_column_rule
from kerassurv._intake.notes import as_codes
from kerassurv._intake.text_codes import classify_numerals

# A column with more different numbers than this is a measurement, unless it has far more different words.
_MOST_NUMBERS_AS_LABELS = 10
_FAR_MORE = 4
# The steps of a scale that are not plain numbers: 3a, 1b2, 2+, 4-9.
_GRADE = re.compile(r"\d{1,2} ?([a-e]\d?|\+|- ?\d{1,2})")
_MOST_CODES_OFFERED = 5
# More are numbers in another dress, such as 8.6 mg.
_MOST_WORDS_AS_LABELS = 20


def read_levels(column: pd.Series, rule: TextRule | None = None) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the column's distinct normalized levels, or -1 where it is missing.

    `rule` defaults to the column's own.
    """
    rule = rule or read_text_rule(column)
    _refuse_collections(column)
    positions, distinct = pd.factorize(column)
    merged, levels = pd.factorize(np.array([rule.get_level(value) for value in distinct], object))
    return np.append(merged, -1)[positions], list(levels)


def read_text_rule(column: pd.Series) -> TextRule:
    _refuse_collections(column)
    return infer_column_rule(column)


def to_categorical(column: pd.Series) -> pd.Series:
    """Return a file's column as a categorical whose levels are those of its text: "NA" is missing, for example."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    positions, levels = read_levels(column)
    first_rows = np.unique(positions, return_index=True)[1][-len(levels) :] if levels else []
    categories = pd.Index(column.iloc[first_rows])
    return pd.Series(pd.Categorical.from_codes(positions, categories), column.index, name=column.name)


def read_numbers(column: pd.Series) -> np.ndarray:
    """float64 with NaN for gaps and placeholders. Any other text is refused, with the rows at fault.

    A column that was read as its file's value labels gives the codes behind them.
    """
    _refuse_dates(column)
    _refuse_collections(column)
    parsed = parse_numbers(column)
    if parsed.words.any() and (codes := as_codes(column)) is not column:
        placeholders = np.isnan(parsed.values) & ~parsed.words
        parsed = parse_numbers(codes.mask(placeholders))
    refuse(_problems(column, parsed))
    return parsed.values


def is_nominal(column: pd.Series) -> bool:
    """Whether a column holds labels. A pandas category does; text does if it is words, or codes in digits.

    Placeholders such as "unknown" count for neither side. Where this is False and there are strays, `read_numbers`
    names them.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    return holds_words(column) or (_is_text(column) and classify_numerals(*_count_values(column)) == "codes")


def holds_words(column: pd.Series) -> bool:
    """Whether a column's values are labels that cannot be read as numbers."""
    return _is_text(column) and are_labels(*_count_values(column))


def note_ambiguous_numerals(column: pd.Series) -> Iterator[Problem]:
    """For a column that is not nominal."""
    if _is_text(column) and classify_numerals(*_count_values(column)) == "ambiguous":
        name = str(column.name)
        message = f"Column {name!r} holds digits as text ({listing(column.dropna().unique(), 3)}), read as numbers."
        remedy = ("If they are codes, ", Option("nominal", (name,)), ". If not, convert the column to numbers.")
        yield Problem(message, remedy, name, blocks=False)


def are_labels(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """`holds_words`, from a column's distinct values and how many rows have each."""
    parsed = parse_numbers(pd.Series(distinct, dtype=object))
    is_number = np.isfinite(parsed.values) | parsed.unclear
    if not is_number.any():
        return bool(parsed.words.any()) or len(set(map(clean, distinct)) - MISSING) > 1
    if not parsed.words.any():
        return False

    words = set(map(clean, distinct[parsed.words]))
    mostly_words = bool(counts[parsed.words].sum() > counts[is_number].sum())
    numbers = len(np.unique(parsed.values[np.isfinite(parsed.values)])) + int(parsed.unclear.sum())
    if numbers > _MOST_NUMBERS_AS_LABELS:
        return mostly_words and len(words) > _FAR_MORE * numbers
    if all(map(_GRADE.fullmatch, words)):
        # One rare "3a" may be a slip of the finger, but "3a" and "3b" are a scale.
        return mostly_words or len(words) > 1
    return mostly_words and len(words) >= numbers


def _is_text(column: pd.Series) -> bool:
    return column.dtype.kind not in "biufmMc"


def _count_values(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    _refuse_collections(column)
    counts = column.value_counts(sort=False)
    return counts.index.to_numpy(object), counts.to_numpy(np.int64)


def _problems(column: pd.Series, parsed: Parsed) -> list[Problem]:
    faults = (
        (parsed.words, _words_among_numbers),
        (parsed.unclear, _unclear_commas),
        (np.isinf(parsed.values), _infinities),
    )
    return [describe(column, at_fault) for at_fault, describe in faults if at_fault.any()]


def _words_among_numbers(column: pd.Series, at_fault: np.ndarray) -> Problem:
    name = str(column.name)
    words = _texts(column, at_fault)
    as_labels = ("If the values are labels, ", Option("nominal", (name,)), " when fitting.")
    if len(words) > _MOST_WORDS_AS_LABELS:
        as_labels = ("Write them as plain numbers, or ", Option("drop", (name,)), " when fitting.")
    as_gaps = ("If that means a gap, ", Option("missing", tuple(words)), ". ")
    rows = rows_where(at_fault, column.index)
    return Problem(
        f"Column {column.name!r} should hold numbers, but has {listing(words)} in {rows}.",
        ("Fix or blank those cells. ", *(as_gaps if len(words) <= _MOST_CODES_OFFERED else ()), *as_labels),
        name,
        np.flatnonzero(at_fault),
    )


def _unclear_commas(column: pd.Series, at_fault: np.ndarray) -> Problem:
    texts = _texts(column, at_fault)
    with_commas = [text for text in texts if "," in text]
    with_points = [text for text in texts if "," not in text]
    return Problem(
        f"Column {column.name!r} holds {listing(with_commas[:3] + with_points[:2])}, so it is unclear whether its "
        f"{'commas' if with_commas else 'points'} mark decimals or thousands.",
        ("Write the numbers without thousands separators, with a decimal point.",),
        str(column.name),
        np.flatnonzero(at_fault),
    )


def _infinities(column: pd.Series, at_fault: np.ndarray) -> Problem:
    return Problem(
        f"Column {column.name!r} is infinite in {rows_where(at_fault, column.index)}.",
        ("Cap it, or ", Option("missing", tuple(_texts(column, at_fault))), "."),
        str(column.name),
        np.flatnonzero(at_fault),
    )


def _texts(column: pd.Series, rows: np.ndarray) -> list[str]:
    """The different values in these rows, as the user wrote them."""
    return list(dict.fromkeys(str(value).strip() for value in column[rows].unique()))


def _refuse_dates(column: pd.Series) -> None:
    if column.dtype.kind in "mMc":
        raise _wrong_kind(column, str(column.dtype), "Turn it into a number, such as an age in years")


def _refuse_collections(column: pd.Series) -> None:
    if column.dtype == object and pd.api.types.infer_dtype(column).startswith("mixed"):
        unhashable = next((value for value in column if not pd.api.types.is_hashable(value)), None)
        if unhashable is not None:
            raise _wrong_kind(column, f"a {type(unhashable).__name__} in a cell", "Give each value its own column")


def _wrong_kind(column: pd.Series, kind: str, advice: str) -> Refusal:
    name = str(column.name)
    remedy = (f"{advice}, or ", Option("drop", (name,)), ".")
    return Refusal(Problem(f"Column {column.name!r} holds {kind}.", remedy, name, np.flatnonzero(column.notna())))
