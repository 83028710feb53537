"""What a model knows of its columns, and the checks of new rows against that."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from kerassurv._core.fingerprint import Fingerprint
from kerassurv._core.messages import listing
from kerassurv._core.problems import Option, Problem, collecting
from kerassurv._core.types import Features
from kerassurv._intake.blocks import Blocks, check_empty_rows, read_number_block, stack_codes
from kerassurv._intake.bounds import Bounds
from kerassurv._intake.frames import as_table, find_columns
from kerassurv._intake.level_rules import FORMAT_2_RULE, LevelRule
from kerassurv._intake.levels import Labels, check_new_levels
from kerassurv._intake.new_values import check_new_values
from kerassurv._intake.notes import note_sheet_errors
from kerassurv._intake.population import Population
from kerassurv._intake.summary import Summary
from kerassurv._intake.trust import Trust, Trusted

_ROWS_TO_CALL_BLANK = 20


@dataclass(frozen=True)
class Profile:
    """The training table, as far as a model file may describe it.

    Attributes:
        columns: Every column's name, in the training table's order.
        named: Whether the user gave those names. An array's columns are found by position.
        numeric: The numeric columns' names, in the order of `Blocks.numbers`.
        summary: What they held.
        levels: The levels of each nominal column, in the order of `Blocks.codes`.
        level_rules: How each nominal column's texts become codes.
        fingerprint: Tells whether rows were training rows. Files of format 1 have none.
        population: What the training subjects were like. Files of format 1 have none.
        changing: The columns that changed along a subject's start/stop rows.
    """

    columns: list[str]
    named: bool
    numeric: list[str]
    summary: Summary
    levels: dict[str, list[str]]
    level_rules: dict[str, LevelRule]
    fingerprint: Fingerprint | None
    population: Population | None = None
    changing: list[str] = field(default_factory=list)

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Profile:
        numeric = list(plain["numeric"])
        summary = Summary.from_plain(plain["summary"]) if plain["summary"] else Summary.unknown(len(numeric))
        fingerprint = Fingerprint.from_plain(plain["fingerprint"]) if plain["fingerprint"] else None
        population = Population.from_plain(plain["population"]) if plain.get("population") else None
        levels = dict(plain["levels"])
        rules = plain.get("level_rules") or dict.fromkeys(levels, FORMAT_2_RULE)
        changing = list(plain.get("changing", ()))
        columns = list(plain["columns"])
        return cls(columns, bool(plain["named"]), numeric, summary, levels, rules, fingerprint, population, changing)

    def to_plain(self) -> dict[str, Any]:
        return {
            "columns": self.columns,
            "named": self.named,
            "numeric": self.numeric,
            "summary": self.summary.to_plain(),
            "levels": self.levels,
            "level_rules": self.level_rules,
            "fingerprint": None if self.fingerprint is None else self.fingerprint.to_plain(),
            "population": None if self.population is None else self.population.to_plain(),
            "changing": self.changing,
        }

    def forecast_problems(self) -> list[Problem]:
        """A curve from one row would be that of a subject whose values never change, which can be far off."""
        if not self.changing:
            return []
        what = (
            f"This model was fitted on start/stop rows along which {listing(self.changing)} changed. It knows the "
            "hazard given today's values, but not how those will change, so one row gives no forecast."
        )
        remedy = (
            "To forecast, ",
            Option("landmarks"),
            " and fit on those. For the curve along values that you supply, call `predict_path` in Python.",
        )
        return [Problem(what, remedy)]

    @cached_property
    def bounds(self) -> Bounds:
        return Bounds.of(self.summary, len(self.numeric))

    @np.errstate(invalid="ignore")
    def read(
        self, X: Features, trusted: Trusted = (), beside_arrays: bool = False
    ) -> tuple[Blocks | None, list[Problem]]:
        """New rows as blocks, and everything that is wrong with them. There are no blocks if a column is absent.

        If they are `beside_arrays`, a row with no value here is not empty.
        """
        trust = Trust.of(trusted, self.columns)
        problems: list[Problem] = []
        table = self._own_columns(X, problems)
        own = set(table.columns)
        present = np.array([name in own for name in self.numeric], bool)
        names = [name for name in self.numeric if name in own]

        numbers = read_number_block(table, names, problems)
        labels = [Labels.of(table[name], self.level_rules[name]) for name in self.levels if name in table.columns]
        unread = {problem.column for problem in problems}
        summary = self.summary if present.all() else self.summary[present]
        bounds = self.bounds if present.all() else Bounds.of(summary, len(self.numeric))
        problems += check_new_values(names, numbers, table.index, summary, bounds, trust.checked(names))
        for each in labels:
            problems += check_new_levels(each, self.levels[each.name], self.level_rules[each.name], each.name in trust)
        if table.shape[1] < len(self.columns):
            return None, problems

        if not trust.everything and not unread and not beside_arrays:
            problems += check_empty_rows(numbers, labels, table.index)
        problems += note_sheet_errors(table)
        problems += _note_blank_columns(names, numbers, unread)
        codes = [each.codes(self.levels[each.name], self.level_rules[each.name]) for each in labels]
        return Blocks(numbers, stack_codes(codes, len(table))), problems

    def _own_columns(self, X: Features, problems: list[Problem]) -> pd.DataFrame:
        """Those of the model's columns that `X` has, under the model's names for them."""
        table = as_table(X)
        if list(table.columns) == self.columns:
            return table
        by_name = has_names(X) and (self.named or set(self.columns) <= set(table.columns))
        if not by_name:
            if table.shape[1] != len(self.columns):
                raise ValueError(f"`X` has {table.shape[1]} columns, but the model was fitted on {len(self.columns)}.")
            return table.set_axis(self.columns, axis=1)

        with collecting(problems):
            return table[find_columns(table, self.columns, "The model")].set_axis(self.columns, axis=1)
        # The columns that are there can still be checked.
        once = table.loc[:, ~table.columns.duplicated(keep=False)]
        return once[[name for name in self.columns if name in once.columns]]


def has_names(X: Features) -> bool:
    return hasattr(X, "columns") or isinstance(X, dict)


def _note_blank_columns(names: list[str], numbers: np.ndarray, unread: set[str | None]) -> Iterator[Problem]:
    if len(numbers) < _ROWS_TO_CALL_BLANK:
        return
    for number in np.flatnonzero(np.isnan(numbers[0])):
        if names[number] not in unread and np.isnan(numbers[:, number]).all():
            what = f"Column {listing([names[number]])} is blank in every row, so it tells the model nothing."
            yield Problem(what, (), names[number], blocks=False)
