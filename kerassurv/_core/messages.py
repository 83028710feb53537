"""The wording that error messages share."""

import inspect
import warnings
from collections.abc import Collection, Iterable
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

_SHOWN = 5


def listing(values: Iterable[object], shown: int = _SHOWN) -> str:
    """The first few values, quoted where they are text."""
    first = list(islice(values, shown + 1))
    texts = [repr(str(value)[:60]) if isinstance(value, str) else str(value) for value in first[:shown]]
    return ", ".join(texts) + (", ..." if len(first) > shown else "")


def rows_where(mask: ArrayLike, index: pd.Index | None = None) -> str:
    """For example "2 rows (4, 17)", with the rows' labels if there is an index."""
    positions = np.flatnonzero(mask)
    first = positions[: _SHOWN + 1]
    noun = "row" if len(positions) == 1 else "rows"
    named = f"{index.name} " if index is not None and index.name else ""
    labels = first if index is None else index[first]
    return f"{len(positions):,} {noun} ({named}{listing(labels)})"


def warn(message: str | Warning, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called the library, however deep inside it we are."""
    level = 1
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("kerassurv."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not any(value == choice for choice in choices):
        raise ValueError(f"`{name}` must be one of {listing(choices, len(choices))}. Received: {value!r}")


def check_number(name: str, value: object, below: float = np.inf) -> None:
    if not isinstance(value, int | float | np.number) or not 0 <= value < below:
        raise ValueError(f"`{name}` must be a number from 0 to below {below}. Received: {value!r}")


def check_count(name: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"`{name}` must be a whole number, at least {least}. Received: {value!r}")
