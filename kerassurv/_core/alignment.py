"""Refusing two inputs whose labels show that their rows, or their causes, do not line up."""

from collections.abc import Sequence

import pandas as pd

from kerassurv._core.foreign import FROM_ARRAYS, to_pandas
from kerassurv._core.messages import listing


def numbered(causes: int) -> tuple[int, ...]:
    return tuple(range(1, causes + 1))


def are_integers(labels: Sequence[object]) -> bool:
    return all(isinstance(label, int) for label in labels)


def check_same_causes(theirs: Sequence[object] | None, ours: Sequence[object], whose: str) -> None:
    """Refuse competing causes whose labels show that one number would mean two things.

    Outcomes coded 1, 2, ... match any labels, and curves whose causes are 1, 2, ... match any text labels.
    """
    theirs = tuple(theirs or ())
    ours = tuple(ours)
    are_comparable = ours != numbered(len(ours)) and (theirs != numbered(len(theirs)) or are_integers(ours))
    if are_comparable and len(theirs) > 1 and theirs[: len(ours)] != ours[: len(theirs)]:
        raise ValueError(
            f"{whose} causes are {listing(theirs, 10)}, in that order, but the outcomes have {listing(ours, 10)}. "
            f"Code the events 1, 2, ... in that order; or use the same labels, with causes={list(theirs)}."
        )


def row_labels(rows: object) -> pd.Index | None:
    """The index of a table, a column or `Curves`. Arrays have none, nor have outcomes made from arrays."""
    index = getattr(rows, "index", None)
    if not isinstance(index, pd.Index):
        return None
    only_a_count = getattr(rows, "attrs", {}).get(FROM_ARRAYS) and _is_reset(index)
    return None if only_a_count else index


def check_same_rows(one: object, other: object, what: str) -> None:
    """Refuse two indexes that name different rows. A reset index matches any but its own labels reordered."""
    first = row_labels(one)
    second = row_labels(other)
    if first is None or second is None or len(first) != len(second) or first.equals(second):
        return
    reordered = first.nlevels == second.nlevels and first.isin(second).all() and second.isin(first).all()
    if reordered or not (_is_reset(first) or _is_reset(second)):
        how = ", the same labels in another order" if reordered else ""
        raise ValueError(
            f"{what} have different indexes{how} ({listing(first)} against {listing(second)}), so their rows may "
            "not be the same subjects. Put them in the same order; or, if they do line up, reset both indexes."
        )


def is_one_per_row(times: object, table: object, rows: int) -> bool:
    """Whether these times are a Series that lines up with a table's rows. One that is out of order is refused."""
    times = to_pandas(times)
    if not isinstance(times, pd.Series) or len(times) != rows:
        return False
    # Quantiles and summaries of times are Series too, under labels that are no row's.
    labels = row_labels(table)
    if labels is None or not times.index.isin(labels).any():
        is_summary = times.index.dtype.kind == "f" or times.index.isin(["25%", "50%", "75%"]).all()
        if is_summary:
            return False
    check_same_rows(table, times, "The rows and their times")
    return True


def _is_reset(index: pd.Index) -> bool:
    return index.equals(pd.RangeIndex(len(index)))
