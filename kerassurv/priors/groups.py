"""A separate equation for each group of people."""

import copy
from collections.abc import Mapping, Sequence

import numpy as np

from kerassurv._core.messages import listing, rows_where
from kerassurv._intake.level_rules import normalize_declared
from kerassurv.priors.equations import Equation
from kerassurv.priors.inputs import Inputs, Levels
from kerassurv.priors.published import Anchored
from kerassurv.priors.values import Gaps, Values

# One level for each of the columns that make the groups.
type Group = tuple[str, ...]


class ByGroup(Equation):
    """A separate equation for each level of a column, or for each combination of levels of several.

    `.times` are the published times, and `.risk(X)` gives the risks at them, `(rows, times)`.

    Args:
        column: The name of the column that holds the group, or a list of names.
        equations: The equation for each level, or for each tuple of levels. All must be published at the same times.

    Example:
        >>> women = ks.priors.CoxEquation({"age": 0.05}, centre=3, baseline_survival={10: 0.95})
        >>> men = ks.priors.CoxEquation({"age": 0.04}, centre=2.4, baseline_survival={10: 0.89})
        >>> ks.priors.ByGroup("sex", {"F": women, "M": men}).risk({"sex": ["M", "F"], "age": [60, 60]}).round(2)
        array([[0.11],
               [0.05]])
        >>> by_two = ks.priors.ByGroup(["sex", "region"], {("F", "north"): women, ("M", "north"): men})
        >>> by_two.risk({"sex": ["F"], "region": ["north"], "age": [60]}).round(2)
        array([[0.05]])
    """

    def __init__[Level](self, column: str | Sequence[str], equations: Mapping[Level, Anchored]) -> None:
        self.columns = [column] if isinstance(column, str) else list(column)
        if not all(isinstance(name, str) for name in self.columns) or len(set(self.columns)) < len(self.columns):
            raise ValueError(f"The groups need the name of a column, or several different names. Received: {column!r}")
        by_column = zip(*map(self._group, equations), strict=True)
        groups: list[Group] = list(zip(*map(normalize_declared, by_column), strict=True))
        self.equations = dict(zip(groups, equations.values(), strict=True))
        if len(self.equations) < len(equations):
            raise ValueError(f"A group is given twice, among {listing(equations, 10)}.")

        members = list(self.equations.values())
        if len({tuple(member.times) for member in members}) != 1:
            raise ValueError("The groups need one equation each, all with the same baseline times or `horizon`.")
        units = sorted({member.time_unit for member in members if member.time_unit})
        if len(units) > 1:
            raise ValueError(f"The groups' equations must count time in one unit, but have {listing(units)}.")
        if len({member.scope for member in members}) > 1:
            raise ValueError("The groups' equations must all predict the same causes.")
        self.times = members[0].times
        self.needs_shape = members[0].needs_shape
        self.scope = members[0].scope
        self.time_unit = units[0] if units else None
        self.awaits_unit = any(member.awaits_unit for member in members)

    def answering_at(self, times: np.ndarray) -> Anchored:
        model = copy.copy(self)
        model.equations = {group: equation.answering_at(times) for group, equation in self.equations.items()}
        model.times = next(iter(model.equations.values())).times
        return model

    def flattened(self) -> ByGroup:
        """With groups within groups as one set of groups by several columns, if all are split by the same ones."""
        inner = {group: each.flattened() for group, each in self.equations.items() if isinstance(each, ByGroup)}
        splits = {tuple(each.columns) for each in inner.values()}
        if len(inner) < len(self.equations) or len(splits) > 1:
            return self
        equations = {
            (*outer, *group): equation for outer, each in inner.items() for group, equation in each.equations.items()
        }
        return ByGroup([*self.columns, *splits.pop()], equations)

    def evaluate(self, inputs: Inputs) -> Values:
        names = [inputs.columns.find(column) for column in self.columns]
        for name, levels in zip(names, zip(*self.equations, strict=True), strict=True):
            inputs.columns.declare_levels(name, levels)
        columns = [inputs.levels(name) for name in names]
        members = _rows_by_group(columns)
        # A donor's level may make a group that has no equation. That donor is left unused.
        if inputs.as_given:
            self._check_groups(members, inputs)

        hazards = np.full((len(inputs), len(self.times)), np.nan)
        gaps: Gaps = {name: np.isnan(column.positions) for name, column in zip(names, columns, strict=True)}
        for group in sorted(members.keys() & self.equations.keys()):
            rows = members[group]
            within = self.equations[group].evaluate(inputs[rows])
            hazards[rows] = within.numbers
            for column, gap in within.gaps.items():
                gaps.setdefault(column, np.zeros(len(inputs), bool))[rows] = gap
        return Values(hazards, gaps)

    def _group(self, levels: object) -> tuple[object, ...]:
        group = levels if isinstance(levels, tuple) else (levels,)
        if len(group) != len(self.columns):
            raise ValueError(f"Each group needs a level for each of {listing(self.columns)}. Received: {levels!r}")
        return group

    def _check_groups(self, members: Mapping[Group, np.ndarray], inputs: Inputs) -> None:
        strangers = [group for group in members if group not in self.equations]
        if not strangers:
            return
        rows = np.isin(np.arange(len(inputs)), np.concatenate([members[group] for group in strangers]))
        holds = "that column holds" if len(self.columns) == 1 else "those columns hold"
        raise ValueError(
            f"The prior has equations for {_in_words(list(self.equations))} in column {listing(self.columns)}, but "
            f"{holds} {_in_words(strangers)} in {rows_where(rows, inputs.index)}."
        )


def _rows_by_group(columns: Sequence[Levels]) -> dict[Group, np.ndarray]:
    """The positions of each group's rows. A row with a gap in one of the columns is in no group."""
    known = ~np.any([np.isnan(column.positions) for column in columns], axis=0)
    members: dict[Group, np.ndarray] = {(): np.flatnonzero(known)}
    for positions, names, _ in columns:
        members = {
            (*group, names[int(position)]): rows[positions[rows] == position]
            for group, rows in members.items()
            for position in np.unique(positions[rows])
        }
    return members


def _in_words(groups: Sequence[Group]) -> str:
    return listing(group[0] if len(group) == 1 else group for group in groups)
