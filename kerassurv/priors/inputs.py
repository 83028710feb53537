"""An equation's inputs: a table's columns, each read once, as seen from some rows."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from kerassurv._core.messages import listing
from kerassurv._intake.columns import holds_words, read_levels, read_numbers, read_text_rule
from kerassurv._intake.frames import find_columns
from kerassurv._intake.level_rules import INFREQUENT, TextRule, infer_declared_rule


class Levels(NamedTuple):
    """A text column: each row's position among the sorted `names`, as a float with NaN for a gap.

    `rule` normalized the names.
    """

    positions: np.ndarray
    names: list[str]
    rule: TextRule

    def normalize(self, levels: Iterable[str]) -> list[str]:
        """Return an equation's `levels`, without repeats, as they would be spelled among `names`."""
        return list(dict.fromkeys(map(self.rule.normalize, levels)))

    def among(self, wanted: set[str]) -> np.ndarray:
        """Whether each row holds one of these levels."""
        wanted = set(self.normalize(wanted))
        return np.isin(self.positions, [position for position, name in enumerate(self.names) if name in wanted])

    def present(self) -> list[str]:
        positions = np.unique(self.positions[~np.isnan(self.positions)])
        return [self.names[int(position)] for position in positions]


class Columns:
    """Reads a table's columns as they are asked for, and so comes to know which are the equation's inputs.

    Attributes:
        as_numbers: The columns read as numbers so far, by the table's spelling of their names.
        as_levels: Those read as text.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self.as_numbers: dict[str, np.ndarray] = {}
        self.as_levels: dict[str, Levels] = {}
        self._gaps: dict[str, np.ndarray] = {}
        self._kept: dict[str, set[str]] = {}
        self._declared_rules: dict[str, TextRule] = {}

    def find(self, name: str, needed_by: str = "The prior") -> str:
        return name if name in self.table.columns else find_columns(self.table, [name], needed_by)[0]

    def numbers(self, name: str) -> np.ndarray:
        if name not in self.as_numbers:
            self.as_numbers[name] = _read_numbers(self.table[name])
        return self.as_numbers[name]

    def levels(self, name: str) -> Levels:
        if name not in self.as_levels:
            self.as_levels[name] = read_sorted_levels(self.table[name], self._declared_rules.get(name))
        return self.as_levels[name]

    def declare_levels(self, name: str, levels: Iterable[str]) -> None:
        """From here on, read this column so that an equation's `levels` are distinct, and none is a gap."""
        earlier = self.get_declared_rule(name)
        rule = earlier.combine(infer_declared_rule(levels))
        if rule != earlier:
            self._declared_rules[name] = rule
            self.as_levels.pop(name, None)
            self._gaps[name] = np.isnan(self.levels(name).positions)

    def get_declared_rule(self, name: str) -> TextRule:
        return self._declared_rules.get(name, TextRule())

    def pool_other_levels(self, name: str, kept: set[str]) -> None:
        """From here on, any other level of this column is `INFREQUENT`."""
        positions, names, rule = self.levels(name)
        pooled, ranks = np.unique([level if level in kept else INFREQUENT for level in names], return_inverse=True)
        positions = np.append(ranks, np.nan)[np.nan_to_num(positions, nan=-1).astype(np.int64)]
        self.as_levels[name] = Levels(positions, pooled.tolist(), rule)

    def keep_only(self, name: str, wanted: set[str]) -> None:
        """From here on, any other level of this column is a gap."""
        if self._kept.setdefault(name, wanted) != wanted:
            raise ValueError(f"The prior's groups must list the same `levels` of column {name!r}.")
        levels = self.levels(name)
        self._gaps[name] = ~levels.among(wanted)
        self.as_levels[name] = levels._replace(positions=np.where(self._gaps[name], np.nan, levels.positions))

    def gaps(self, name: str) -> np.ndarray:
        if name not in self._gaps:
            self._gaps[name] = _read_gaps(self.table[name])
        return self._gaps[name]


@dataclass(frozen=True)
class Inputs:
    """Some rows of a table.

    Attributes:
        columns: The whole table.
        rows: Positions in it. One may appear several times, with different donors.
        donors: For each of `rows`, the position of the row whose values fill its gaps. None leaves the gaps.
    """

    columns: Columns
    rows: np.ndarray
    donors: np.ndarray | None = None

    @classmethod
    def of(cls, table: pd.DataFrame) -> Inputs:
        return cls(Columns(table), np.arange(len(table)))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: np.ndarray) -> Inputs:
        return replace(self, rows=self.rows[chosen], donors=None if self.donors is None else self.donors[chosen])

    @property
    def as_given(self) -> bool:
        """Whether these are the user's own rows. Those are checked; rows made up from donors are not."""
        return self.donors is None

    @property
    def index(self) -> pd.Index:
        return self.columns.table.index[self.rows]

    def numbers(self, name: str) -> np.ndarray:
        return self._seen(self.columns.numbers(name))

    def levels(self, name: str) -> Levels:
        levels = self.columns.levels(name)
        return levels._replace(positions=self._seen(levels.positions))

    def missing(self, name: str) -> np.ndarray:
        """The rows' own gaps, filled or not."""
        return self.columns.gaps(name)[self.rows]

    def _seen(self, column: np.ndarray) -> np.ndarray:
        own = column[self.rows]
        return own if self.donors is None else np.where(np.isnan(own), column[self.donors], own)


def read_sorted_levels(column: pd.Series, declared: TextRule | None = None) -> Levels:
    """Sorting makes the positions the same in whatever order the rows come."""
    rule = read_text_rule(column).combine(declared or TextRule())
    positions, names = read_levels(column, rule)
    ranks = np.argsort(np.argsort(np.array(names, object)))
    return Levels(np.append(ranks, np.nan)[positions], sorted(names), rule)


def _read_numbers(column: pd.Series) -> np.ndarray:
    # A category of numbers, such as a grade, may well be compared as numbers.
    plain = column.astype(object) if column.dtype == "category" else column
    if holds_words(plain):
        levels = read_levels(column)[1]
        raise ValueError(
            f"column {column.name!r} holds labels ({listing(levels)}), not numbers. "
            f"Compare it with one, as in {column.name} == {levels[0]!r}."
        )
    return read_numbers(column)


def _read_gaps(column: pd.Series) -> np.ndarray:
    """A column of numbers has more ways to write a gap than one of labels, such as a lone dot."""
    if column.dtype == "category" and not read_text_rule(column).markers_are_missing:
        return read_levels(column)[0] < 0
    with suppress(ValueError):
        return np.isnan(_read_numbers(column))
    return read_levels(column)[0] < 0
