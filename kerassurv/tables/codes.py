"""The codes that a study uses for a gap, such as -99 or "refused"."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from kerassurv._core.labels import clean
from kerassurv._core.messages import listing
from kerassurv._core.numbers import parse_numbers
from kerassurv._core.problems import Problem, Refusal
from kerassurv._core.value_labels import Labels, value_labels


@dataclass(frozen=True)
class MissingCodes:
    """Cleaned codes for every column, and for single columns by their cleaned names."""

    everywhere: set[str] = field(default_factory=set)
    by_column: dict[str, set[str]] = field(default_factory=dict)

    def texts(self, name: str, spared: bool = False) -> set[str]:
        own = self.by_column.get(clean(name), set())
        return own if spared else own | self.everywhere


def blank_codes(
    table: pd.DataFrame, missing: Iterable[object], keep: Iterable[str] = (), allow_absent: bool = False
) -> pd.DataFrame:
    """A table with gaps in place of the codes. Text stays text, and categories stay categories.

    Args:
        table: It is not changed.
        missing: Each entry is `CODE` for every column, or `"COLUMN=CODE"` for one. Numbers are compared by value,
            and text without regard to case or outer spaces. A labelled value is found by its code or its label.
        keep: Columns, such as ids, that only a `"COLUMN=CODE"` entry may touch.
        allow_absent: Whether to pass over an entry for a column that the table lacks, rather than refuse it.
    """
    codes = read_codes(missing, table.columns, allow_absent)
    if not codes.everywhere and not codes.by_column:
        return table
    spared = {clean(name) for name in as_list(keep)}
    every_code = sorted(codes.everywhere.union(*codes.by_column.values()))
    numbers = {code: parse_numbers([code]).values[0] for code in every_code if any(map(str.isdigit, code))}

    columns = {}
    for place, (name, column) in enumerate(table.items()):
        texts = codes.texts(name, spared=clean(name) in spared)
        values = np.array([numbers[code] for code in texts if code in numbers])
        columns[place] = _blanked(column, texts, values, value_labels(table, name)).array
    result = pd.DataFrame(columns, index=table.index)
    result.columns = table.columns
    result.attrs = table.attrs
    return result


def read_codes(missing: Iterable[object], names: Iterable[str], allow_absent: bool = False) -> MissingCodes:
    """Sort the entries into codes for every column and codes for one of the named columns."""
    names = list(names)
    present = set(map(clean, names))
    codes = MissingCodes()
    for entry in map(clean, as_list(missing)):
        # Both a name and a code may hold "=", as in "age>=65=9" and "dose=<=0".
        signs = [place for place, character in enumerate(entry) if character == "="]
        splits = [(entry[:place].strip(), entry[place + 1 :].strip()) for place in signs]
        known = [(name, code) for name, code in splits if name in present]
        if known:
            name, code = known[-1]
            codes.by_column.setdefault(name, set()).add(code)
        elif not splits or not any(map(str.isalnum, splits[0][0])):
            codes.everywhere.add(entry)
        elif not allow_absent:
            lacks = f"The missing code {entry!r} is for column {splits[0][0]!r}, which the table lacks."
            raise Refusal(Problem(f"{lacks} The table has {listing(names, 30)}."))
    return codes


def as_list(entries: object) -> list:
    """Several entries, or one given on its own, as a list."""
    if entries is None:
        return []
    return list(entries) if isinstance(entries, Iterable) and not isinstance(entries, str) else [entries]


def _blanked(column: pd.Series, texts: set[str], numbers: np.ndarray, labels: Labels) -> pd.Series:
    if not texts or column.dtype.kind == "b":
        return column
    named = {
        code: label
        for code, label in labels.items()
        if clean(code) in texts or clean(label) in texts or code in numbers.tolist()
    }
    if column.dtype.kind in "iuf":
        spelled_out = [float(text) for text in texts & {"inf", "-inf"}]
        labelled = [code for code in named if not isinstance(code, str)]
        is_code = _equal(column.to_numpy(np.float64, na_value=np.nan), np.array([*numbers, *spelled_out, *labelled]))
    else:
        positions, distinct = pd.factorize(column.astype(str) if column.dtype == object else column)
        texts = texts | set(map(clean, named.values()))
        # A date at midnight is matched by its day alone.
        found = np.array([clean(value).removesuffix(" 00:00:00") in texts for value in distinct], bool)
        if len(numbers):
            found |= _equal(parse_numbers(distinct).values, numbers)
        is_code = np.append(found, False)[positions]
    if not is_code.any():
        return column
    column = column.mask(is_code)
    return column.cat.remove_unused_categories() if isinstance(column.dtype, pd.CategoricalDtype) else column


def _equal(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    # A file of 32-bit floats holds 99.9 as 99.90000153.
    fractions = codes[np.isfinite(codes) & (codes != np.round(codes))]
    return np.isin(values, [*codes, *fractions.astype(np.float32).astype(np.float64)])
