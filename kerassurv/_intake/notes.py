"""What a file says about its columns besides their values. It travels in the table's `attrs`."""

from collections.abc import Iterator

import pandas as pd

from kerassurv._core.problems import Problem
from kerassurv._core.value_labels import value_labels

# Column name -> how many of its gaps were errors such as #DIV/0!.
SHEET_ERRORS = "sheet_errors"


class Notes(dict):
    """Notes by column name, shared among a table's copies and so never to be changed in place.

    pandas deep-copies `attrs` each time that a column is taken, which for a wide table would take quadratic time.
    """

    def __deepcopy__(self, memo: dict) -> Notes:
        return self


def note_sheet_errors(table: pd.DataFrame) -> Iterator[Problem]:
    for name, count in table.attrs.get(SHEET_ERRORS, {}).items():
        if name in table.columns:
            what = f"Column {name!r} has {count:,} error(s) in the sheet, such as #DIV/0!, which are read as gaps."
            yield Problem(what, ("Mend the formulas if those values are known.",), name, blocks=False)


def as_codes(column: pd.Series) -> pd.Series:
    """The codes that the file stored for a column that was read as their labels. Any other column is unchanged."""
    codes = {label: code for code, label in value_labels(column, column.name).items()}
    if not codes or not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    return column.astype(object).map(lambda label: codes.get(label, label))
