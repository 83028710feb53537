"""Checking the numbers and tables that someone typed in from a paper."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kerassurv._core import limits
from kerassurv._core.messages import listing

# A prior file's table: names, and values that TOML can hold.
type Entries = dict[str, Any]

_LARGEST = 1e300


def number(value: object, what: str) -> float:
    if isinstance(value, np.integer | np.floating):
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, int | float) or not -_LARGEST < value < _LARGEST:
        raise ValueError(f"{what} must be a finite number. Received: {value!r}")
    return float(value)


def positive(value: object, what: str) -> float:
    if number(value, what) <= 0:
        raise ValueError(f"{what} must be above 0. Received: {value!r}")
    return number(value, what)


def numbers(values: object, what: str) -> np.ndarray:
    if not isinstance(values, list | tuple | np.ndarray):
        raise ValueError(f"{what} must be a list of numbers. Received: {values!r}")
    return np.array([number(value, f"Each of {what}") for value in values])


def rounded(value: float, digits: int) -> float:
    """To so many significant digits."""
    return float(f"{value:.{digits}g}")


def keyed_by_time[Entry](times: np.ndarray, entries: list[Entry]) -> dict[str, Entry]:
    """As a file holds them: its keys are text."""
    return {repr(time).removesuffix(".0"): entry for time, entry in zip(times.tolist(), entries, strict=True)}


def table_of[Entry](entries: Mapping[str, Entry] | None, name: str) -> Mapping[str, Entry]:
    """A table that may be left out."""
    if entries is None:
        return {}
    if not isinstance(entries, Mapping):
        raise ValueError(f"`{name}` must be a table of names and values. Received: {entries!r}")
    return entries


def by_time[Entry](entries: Mapping[float, Entry], name: str) -> tuple[np.ndarray, list[Entry]]:
    """A table's times in rising order, and its entries in that order."""
    if not isinstance(entries, Mapping) or not entries:
        raise ValueError(f"`{name}` must be a table of times and values, such as {{5: 0.8}}. Received: {entries!r}")
    limits.check(len(entries), limits.PRIOR_TERMS, f"times in `{name}`")
    timed = {number(time, f"A time in `{name}`"): entry for time, entry in entries.items()}
    times = sorted(timed)
    if times[0] <= 0:
        raise ValueError(f"The times in `{name}` must be above 0. Received: {listing(entries)}")
    return np.array(times), [timed[time] for time in times]


def numbers_by_time(entries: Mapping[float, float], name: str) -> tuple[np.ndarray, np.ndarray]:
    times, values = by_time(entries, name)
    checked = [number(value, f"`{name}` at {time:g}") for time, value in zip(times, values, strict=True)]
    return times, np.array(checked)
