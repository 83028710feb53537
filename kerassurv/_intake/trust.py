"""The columns that the user vouches for."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kerassurv._intake.frames import find_columns

# "all", a column's name, or several. A number stands for the column of an array at that position.
type Trusted = str | Iterable[str | int] | None


@dataclass(frozen=True)
class Trust:
    names: frozenset[str]
    everything: bool

    @classmethod
    def of(cls, trusted: Trusted, columns: list[str]) -> Trust:
        """A name that is no column is an error, or a slip in it would leave the check on without a word."""
        if isinstance(trusted, str):
            if trusted == "all":
                return cls(frozenset(), everything=True)
            trusted = [trusted]
        if not isinstance(trusted, Iterable | None):
            raise ValueError(f'`trusted` must be a list of column names, or "all". Received: {trusted!r}')
        names = [_name(each, columns) for each in (() if trusted is None else trusted)]
        found = find_columns(pd.DataFrame(columns=columns), names, "`trusted`") if names else []
        return cls(frozenset(found), everything=False)

    def __contains__(self, name: str) -> bool:
        return self.everything or name in self.names

    def joined(self, other: Trust, columns: list[str]) -> Trusted:
        """What either vouches for among these columns, as the `trusted` of a model that has them."""
        if self.everything or other.everything:
            return "all"
        return tuple(name for name in columns if name in self or name in other)

    def checked(self, names: list[str]) -> np.ndarray:
        """A change that `ks.landmarks` worked out is as sound as its column, and a fall of 1 in it is no code."""
        changes = {f"{name}_change" for name in names} if "landmark" in names else set()
        return np.array([name not in self and name not in changes for name in names], bool)


def _name(column: str | int, columns: list[str]) -> str:
    is_position = isinstance(column, int | np.integer) and str(column) not in columns and 0 <= column < len(columns)
    return columns[int(column)] if is_position else str(column)
