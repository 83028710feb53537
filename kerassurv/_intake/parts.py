"""Taking a backbone model's `X` apart: the arrays that the backbone takes, and the table beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from kerassurv._core.alignment import check_same_rows, row_labels
from kerassurv._core.foreign import FROM_ARRAYS, to_pandas
from kerassurv._core.messages import listing
from kerassurv._core.types import Features
from kerassurv._intake.frames import as_table

TEXT = "string"
# The name of an input that has none from the user, as in the export of a bare Keras model.
UNNAMED = "features"

# An array, a tensor, a list, a Series or a DataFrame, as the user gave it.
type Entry = Any


class Slot(NamedTuple):
    """One input of a network.

    Attributes:
        name: Its key in a dict, or its column in a DataFrame.
        shape: The shape of one row. None stands for an axis of any size.
        dtype: Its type in Keras.
    """

    name: str
    shape: tuple[int | None, ...]
    dtype: str


@dataclass(frozen=True)
class Parts:
    """`X`, sorted out.

    Attributes:
        entries: What goes to each slot, in the slots' order.
        keys: The key of each in `X`; None if it was the whole of `X`.
        table: The columns that no slot takes. It has the rows' labels even if it has no column.
        unused: The keys of the arrays that no slot takes.
    """

    entries: list[Entry]
    keys: list[str | None]
    table: pd.DataFrame
    unused: list[str]


def take_apart(X: Features, slots: Sequence[Slot], by_name: bool = False) -> Parts:
    """Each slot takes the entry of its name. Unless `by_name`, a lone slot takes the only entry that can be meant."""
    X = _familiar(X)
    if not isinstance(X, Mapping | pd.DataFrame):
        if len(slots) > 1:
            raise ValueError(
                f"The network has the inputs {listing(slot.name for slot in slots)}, so `X` must be a dict with "
                f"those keys. Received: {type(X).__name__}"
            )
        return Parts([X], [None], _table_of({}, {slots[0].name: X}), [])

    given = _entries(X, keep_whole=[slot.name for slot in slots])
    keys = [slot.name if slot.name in given else None for slot in slots]
    if keys == [None] and not by_name:
        keys = [_only_candidate(given, slots[0])]
    if keys == [None] and isinstance(X, pd.DataFrame) and _takes_a_table(slots[0], given):
        return Parts([X], [None], _table_of({}, {slots[0].name: X}), [])
    if absent := [slot.name for slot, key in zip(slots, keys, strict=True) if key is None]:
        raise ValueError(f"The network needs the input {listing(absent)}, which `X` lacks. `X` has {listing(given)}.")

    rest = {key: entry for key, entry in given.items() if key not in keys}
    columns = {key: entry for key, entry in rest.items() if _is_a_column(entry)}
    unused = [key for key in rest if key not in columns]
    return Parts([given[str(key)] for key in keys], keys, _table_of(columns, given), unused)


def slots_in(X: Features) -> list[Slot]:
    """The inputs that a network for `X` would have, where no network says."""
    X = _familiar(X)
    arrays = {UNNAMED: X}
    if isinstance(X, Mapping | pd.DataFrame):
        given = _entries(X)
        arrays = {key: entry for key, entry in given.items() if not _is_a_column(entry)}
        arrays = arrays or ({UNNAMED: X.to_numpy()} if isinstance(X, pd.DataFrame) else given)
    first_rows = {key: np.asarray(_first(entry) if _rank(entry) else entry) for key, entry in sorted(arrays.items())}
    return [Slot(key, row.shape, TEXT if row.dtype.kind in "US" else "float32") for key, row in first_rows.items()]


def holds_arrays(X: Features) -> bool:
    """Whether `X` is no plain table: it is an array of another rank, or a dict with an array or a table in it."""
    if isinstance(X, Mapping):
        return any(hasattr(entry, "columns") or _rank(entry) > 1 for entry in X.values())
    return not hasattr(X, "columns") and _rank(X) not in (0, 2)


def table_in(X: Features) -> pd.DataFrame:
    """`X` as a table; or, if it holds arrays, the columns beside them, of which there may be none."""
    if not holds_arrays(X):
        return as_table(X)
    given = _entries(X) if isinstance(X, Mapping) else {"X": X}
    columns = {key: entry for key, entry in given.items() if entry is not X and _is_a_column(entry)}
    return _table_of(columns, given)


def _familiar(value: Entry) -> Entry:
    return value.toarray() if scipy.sparse.issparse(value) else to_pandas(value)


def _entries(X: Mapping | pd.DataFrame, keep_whole: Sequence[str] = ()) -> dict[str, Entry]:
    """By key. A DataFrame inside a dict gives its columns, unless its own key is wanted."""
    entries: dict[str, Entry] = {}
    for key, value in X.items():
        value = _familiar(value)
        spread = isinstance(value, pd.DataFrame) and key not in keep_whole
        for name, entry in value.items() if spread else [(key, value)]:
            if str(name) in entries:
                raise ValueError(f"More than one array or column of `X` is named {str(name)!r}. Rename all but one.")
            entries[str(name)] = entry
    return entries


def _only_candidate(given: dict[str, Entry], slot: Slot) -> str | None:
    candidates = [key for key, entry in given.items() if not _is_a_column(entry)]
    if not candidates and slot.dtype == TEXT:
        candidates = [key for key, entry in given.items() if isinstance(_first(entry), str | bytes)]
    return candidates[0] if len(candidates) == 1 else None


def _takes_a_table(slot: Slot, given: dict[str, Entry]) -> bool:
    return slot.dtype != TEXT and len(slot.shape) == 1 and all(map(_is_a_column, given.values()))


def _is_a_column(entry: Entry) -> bool:
    return _rank(entry) == 1


def _rank(entry: Entry) -> int:
    """A list or a Series whose cells are arrays has one more axis than they do."""
    if isinstance(entry, list | tuple):
        return 1 + _rank(_first(entry))
    rank = len(getattr(entry, "shape", ()))
    has_objects = rank == 1 and getattr(entry, "dtype", None) == np.dtype(object)
    return 1 + _rank(_first(entry)) if has_objects else rank


def _first(entry: Entry) -> object:
    return next(iter(entry), None)


def _table_of(columns: dict[str, Entry], given: dict[str, Entry]) -> pd.DataFrame:
    """The columns, under the rows' labels. Every entry that was `given` must be for the same rows."""
    counts = {key: _row_count(entry, key) for key, entry in given.items()}
    if len(set(counts.values())) != 1:
        found = ", ".join(f"{key!r} has {count:,}" for key, count in counts.items()) or "it is empty"
        raise ValueError(f"Everything in `X` must have the same number of rows, but {found}.")
    labelled = {key: entry for key, entry in given.items() if row_labels(entry) is not None}
    first = next(iter(labelled), None)
    for key, entry in labelled.items():
        check_same_rows(labelled[str(first)], entry, f"{first!r} and {key!r} in `X`")

    index = pd.RangeIndex(max(counts.values())) if first is None else labelled[first].index
    # By position, since the labels have been compared.
    values = {key: entry.array if isinstance(entry, pd.Series) else np.asarray(entry) for key, entry in columns.items()}
    table = pd.DataFrame(values, index=index)
    table.attrs = {FROM_ARRAYS: first is None}
    return table


def _row_count(entry: Entry, key: str) -> int:
    if not _rank(entry):
        raise ValueError(f"{key!r} must be an array with one entry for each row. Received: {type(entry).__name__}")
    return len(entry)
