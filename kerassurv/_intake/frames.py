"""Any table as a DataFrame, and its columns by name."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import ArrayLike

from kerassurv._core.foreign import to_pandas
from kerassurv._core.labels import clean
from kerassurv._core.messages import listing
from kerassurv._core.problems import Problem, Refusal, refuse
from kerassurv._core.types import Features


def as_table(X: Features) -> pd.DataFrame:
    """A DataFrame with text names, which may repeat. The columns of an array are named x0, x1, ..."""
    X = X.toarray() if scipy.sparse.issparse(X) else to_pandas(X)
    if isinstance(X, dict):
        X = _from_dict(X)
    elif not isinstance(X, pd.DataFrame) and hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame):
        if np.ndim(X) != 2:
            raise ValueError(f"`X` must be a DataFrame or an array (rows, columns). Its shape: {np.shape(X)}")
        X = _from_array(X)
    if not all(isinstance(name, str) for name in X.columns):
        X = X.rename(columns=str)
    return X


def refuse_repeated_names(table: pd.DataFrame) -> None:
    """Refuse a table in which two columns have one name."""
    refuse(map(_repeated, _repeated_names(table)))


def find_columns(table: pd.DataFrame, names: Iterable[str], needed_by: str) -> list[str]:
    """The table's own spelling of each name: the exact one, or the only one alike but for case and spaces."""
    names = list(names)
    present = set(table.columns)
    alike: dict[str, list[str]] = {}
    if not present.issuperset(names):
        for column in present.difference(names):
            alike.setdefault(clean(column), []).append(column)
    matches = {name: [name] if name in present else alike.get(clean(name), []) for name in names}

    absent = [name for name, columns in matches.items() if len(columns) != 1]
    if absent:
        lacks = f"{needed_by} needs column {listing(absent, 10)}, which the table lacks."
        has = listing(table.columns, 30) or "no columns"
        raise Refusal(Problem(f"{lacks} The table has {has}.", column=absent[0]))
    found = [matches[name][0] for name in names]
    refuse(_repeated(name) for name in _repeated_names(table) if name in found)
    return found


def _from_array(values: ArrayLike) -> pd.DataFrame:
    """An array of numbers is not copied."""
    table = pd.DataFrame(values, copy=False)
    table.columns = [f"x{name}" for name in table.columns]
    return table.infer_objects() if any(map(pd.api.types.is_object_dtype, set(table.dtypes))) else table


def _from_dict(columns: dict) -> pd.DataFrame:
    if columns and all(map(pd.api.types.is_scalar, columns.values())):
        return pd.DataFrame([columns])
    converted = {name: to_pandas(values) for name, values in columns.items()}
    # A converted column goes in by position: its index is only a count, and must not be aligned with the others'.
    return pd.DataFrame({name: each if each is columns[name] else each.array for name, each in converted.items()})


def _repeated_names(table: pd.DataFrame) -> list[str]:
    if table.columns.is_unique:
        return []
    return list(table.columns[table.columns.duplicated()].unique())


def _repeated(name: str) -> Problem:
    return Problem(f"More than one column is named {name!r}.", ("Rename or remove all but one.",), name)
