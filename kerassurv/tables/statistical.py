"""SPSS, Stata and SAS files, with their value labels and the missing codes that they declare."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyreadstat

from kerassurv._core import limits
from kerassurv._core.labels import MISSING, clean, is_placeholder
from kerassurv._core.problems import Option, Problem, Refusal
from kerassurv._core.value_labels import VALUE_LABELS, Labels
from kerassurv._intake.notes import Notes
from kerassurv.tables.durations import format_duration
from kerassurv.tables.temporal_formats import convert_temporal

_READERS: dict[str, Any] = {
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".por": pyreadstat.read_por,
    ".dta": pyreadstat.read_dta,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}
ENDINGS = tuple(_READERS)
ERRORS = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError)


def read_frame(file: IO[bytes], ending: str, path: Path, text: Collection[str], encoding: str | None) -> pd.DataFrame:
    """The file's table. pyreadstat makes gaps of declared missing codes, and of `.a` to `.z`."""
    try:
        table, about = _parse(file, ending, encoding)
        labels = _catalog_labels(path, about, encoding) if ending == ".sas7bdat" else about.variable_value_labels
    except UnicodeError:
        remedy = (Option("encoding", ("cp1252",)), " if it is Windows-1252, as it often is.")
        raise Refusal(Problem("its text is not in the encoding that the file implies.", remedy)) from None

    columns = {}
    notes = Notes()
    for name, column in table.items():
        column = _tidy(column)
        display_format = about.original_variable_types.get(name)
        own_labels = _usable_labels(column, labels.get(name, {}))
        if own_labels:
            notes[name] = own_labels
            column = _labelled(column, own_labels)
        if column.dtype.kind in "iuf":
            column = convert_temporal(column, display_format, ending)
        if clean(name) in text and column.dtype.kind in "iuf":
            column = _as_text(column, display_format)
        elif clean(name) in text and column.dtype.kind == "m":
            column = column.astype(object).map(format_duration, na_action="ignore")
        columns[name] = column
    table = pd.DataFrame(columns)
    if notes:
        table.attrs[VALUE_LABELS] = notes
    return table


def _parse(file: IO[bytes], ending: str, encoding: str | None) -> tuple[pd.DataFrame, pyreadstat.metadata_container]:
    reader = _READERS[ending]
    options = {"encoding": encoding} if encoding and ending != ".por" else {}
    _, about = reader(file, metadataonly=True, **options)
    limits.check((about.number_rows or 0) * about.number_columns, limits.TABLE_CELLS, "cells")
    file.seek(0)
    return reader(file, disable_datetime_conversion=True, **options)


def _catalog_labels(path: Path, about: pyreadstat.metadata_container, encoding: str | None) -> dict[str, Labels]:
    """SAS keeps value labels in a catalog: the one with the file's own name, or else its folder's "formats"."""
    stem = re.sub(r"\.(sas7bdat(\.\w+)?|zip)$", "", path.name.lower())
    beside = {each.name.lower(): each for each in path.parent.glob("*.[sS][aA][sS]7[bB][cC][aA][tT]")}
    catalog = beside.get(f"{stem}.sas7bcat") or beside.get("formats.sas7bcat")
    if catalog is None:
        return {}
    try:
        _, formats = pyreadstat.read_sas7bcat(catalog, encoding=encoding)
    except ERRORS as error:
        raise ValueError(f"the catalog beside it, {catalog.name}, cannot be read ({error}). Move it away.") from None
    defined = {_format_name(form): labels for form, labels in formats.value_labels.items()}
    return {name: defined.get(_format_name(form), {}) for name, form in about.variable_to_label.items()}


def _format_name(form: str) -> str:
    """A SAS format without its width: SEXFMT for "sexfmt8."."""
    return form.upper().rstrip("0123456789.")


def _tidy(column: pd.Series) -> pd.Series:
    """pyreadstat's columns of objects as numbers, or as text with real gaps."""
    if column.dtype.kind != "O":
        return column
    known = column.dropna()
    first = known.iloc[0] if len(known) else np.nan
    if isinstance(first, str):
        stripped = column.str.strip()
        return stripped.mask(stripped.str.lower().isin(MISSING))
    return column.astype(np.float64) if isinstance(first, int | float) else column


def _usable_labels(column: pd.Series, labels: Labels) -> Labels:
    """The labels of codes that the column can hold, each different from the others."""
    if not labels:
        return {}
    # The labels of `.a` to `.z` have letters as their codes.
    is_text = column.dtype.kind == "O"
    usable = {_plain(code): label.strip() for code, label in labels.items() if isinstance(code, str) == is_text}
    usable = {code: label for code, label in usable.items() if label and pd.notna(code)}
    uses = Counter(map(clean, usable.values()))
    return {
        code: label if uses[clean(label)] == 1 or is_placeholder(clean(label)) else f"{label} ({code})"
        for code, label in usable.items()
    }


def _plain(code: float | str) -> int | float | str:
    if isinstance(code, str):
        return code.strip()
    return int(code) if float(code).is_integer() else code


def _labelled(column: pd.Series, labels: Labels) -> pd.Series:
    """A category if every value has a label. Else the values as they are, less those labelled "unknown" or the like."""
    placeholders = [code for code, label in labels.items() if is_placeholder(clean(label))]
    if len(placeholders) < len(labels) and column.dropna().isin(list(labels)).all():
        levels = list(dict.fromkeys(labels.values()))
        return column.map(labels).astype(pd.CategoricalDtype(levels)).cat.remove_unused_categories()
    return column if column.dtype.kind == "O" else column.mask(column.isin(placeholders))


def _as_text(column: pd.Series, number_format: str | None) -> pd.Series:
    # N5 in SPSS, Z5 in SAS and %05.0f in Stata show leading zeros.
    padding = re.fullmatch(r"(?:[NZ]|%0)(\d{1,2})(?:\.0?f?)?", number_format or "")
    width = int(padding[1]) if padding else 0
    return column.astype(object).map(lambda value: clean(value).zfill(width), na_action="ignore")
