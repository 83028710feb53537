"""What a backbone model knows of its arrays and of the table beside them, and reading rows against that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kerassurv._core.fingerprint import Fingerprint
from kerassurv._core.messages import listing
from kerassurv._core.problems import Problem, collecting
from kerassurv._core.types import Column, Features, Outcomes
from kerassurv._intake import arrays
from kerassurv._intake.array_leaks import check_array_leaks
from kerassurv._intake.arrays import ArrayInput, Extremes
from kerassurv._intake.blocks import Blocks
from kerassurv._intake.cohort import Beside, TrainingCohort, inspect_cohort
from kerassurv._intake.frames import as_table
from kerassurv._intake.options import DataOptions
from kerassurv._intake.parts import Parts, Slot, take_apart
from kerassurv._intake.people import select_people
from kerassurv._intake.profile import Profile
from kerassurv._intake.trust import Trust, Trusted


@dataclass(frozen=True)
class ArrayRows:
    """Checked rows: an array for each input of the backbone, what tells them apart, and the table, raw and read."""

    arrays: list[np.ndarray]
    beside: Beside
    table: pd.DataFrame
    blocks: Blocks

    def __len__(self) -> int:
        return len(self.table)


@dataclass(frozen=True)
class ArrayProfile:
    """The training rows, as far as a model file may describe them.

    Attributes:
        inputs: The backbone's.
        keyed: Whether the user gave the arrays keys. If not, a lone array may come under any.
        table: The columns beside them, of which there may be none. Its fingerprint covers the arrays too.
    """

    inputs: list[ArrayInput]
    keyed: bool
    table: Profile

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> ArrayProfile:
        inputs = [ArrayInput.from_plain(each) for each in plain["inputs"]]
        return cls(inputs, bool(plain["keyed"]), Profile.from_plain(plain["table"]))

    def to_plain(self) -> dict[str, Any]:
        inputs = [each.to_plain() for each in self.inputs]
        return {"inputs": inputs, "keyed": self.keyed, "table": self.table.to_plain()}

    @property
    def columns(self) -> list[str]:
        """The name of each array, and then of each column."""
        return [*(each.name for each in self.inputs), *self.table.columns]

    @property
    def fingerprint(self) -> Fingerprint | None:
        return self.table.fingerprint

    def forecast_problems(self) -> list[Problem]:
        return self.table.forecast_problems()

    def read(self, X: Features, trusted: Trusted = ()) -> tuple[ArrayRows | None, list[Problem]]:
        """New rows, and everything that is wrong with them. There are no rows if something is absent or unreadable."""
        trust = Trust.of(trusted, self.columns)
        problems: list[Problem] = []
        parts = None
        with collecting(problems):
            parts = take_apart(X, [each.slot for each in self.inputs], by_name=self.keyed)
        if parts is None:
            return None, problems

        values = []
        for entry, described in zip(parts.entries, self.inputs, strict=True):
            with collecting(problems, described.name):
                values.append(arrays.read_array(entry, described.slot, described.columns))
                extremes = Extremes.of(values[-1], described)
                problems += arrays.check_usable(described, extremes, parts.table.index)
                if described.name not in trust:
                    problems += arrays.check_scale(described, extremes, parts.table.index)

        blocks, in_the_table = self.table.read(parts.table, trust.joined(trust, self.table.columns), beside_arrays=True)
        problems += in_the_table
        if blocks is None or len(values) < len(self.inputs):
            return None, problems
        return ArrayRows(values, _beside(self.inputs, values), parts.table, blocks), problems


class GivenArrays(NamedTuple):
    """A cohort's `X`, taken apart, with the `values` of each of the `inputs`. Those have no bounds yet."""

    parts: Parts
    inputs: list[ArrayInput]
    values: list[np.ndarray]


class ArrayCohort(NamedTuple):
    """A checked cohort. That of its `table` has the outcomes."""

    table: TrainingCohort
    rows: ArrayRows
    profile: ArrayProfile


def read_inputs(X: Features, slots: Sequence[Slot]) -> GivenArrays:
    parts = take_apart(X, slots)
    if parts.unused:
        raise ValueError(
            f"`X` has {listing(parts.unused)}, which the backbone does not take. Give it a keras.Input of that name; "
            "or, if that is a table, pass it as a DataFrame."
        )
    given = GivenArrays(parts, [], [])
    for slot, key, entry in zip(slots, parts.keys, parts.entries, strict=True):
        values = arrays.read_array(entry, slot._replace(name=key or slot.name))
        columns = list(as_table(entry).columns) if isinstance(entry, pd.DataFrame) else None
        given.inputs.append(ArrayInput(key or slot.name, slot.shape, slot.dtype, _sizes(slot, values), columns))
        given.values.append(values)
    return given


def inspect_array_cohort(
    given: GivenArrays,
    y: Outcomes,
    sample_weight: Column | None,
    groups: Column | None,
    trusted: Trusted,
    options: DataOptions,
) -> tuple[ArrayCohort | None, list[Problem]]:
    """As `inspect_cohort`, for arrays and the table beside them."""
    parts, inputs, values = given
    table = parts.table
    trust = Trust.of(trusted, [*(each.name for each in inputs), *table.columns])
    beside = _beside(inputs, values)
    trusted = trust.joined(trust, list(table.columns))
    cohort, problems = inspect_cohort(table, y, sample_weight, groups, trusted, beside, options=options)

    used = np.ones(len(table), bool) if cohort is None else cohort.outcome.weight > 0
    extremes = list(map(Extremes.of, values, inputs, strict=True))
    for described, own, found in zip(inputs, values, extremes, strict=True):
        unusable = list(arrays.check_usable(described, found, table.index))
        problems += unusable
        if described.name in trust or unusable:
            continue
        problems += arrays.check_one_scale(described, found, used, table.index)
        if cohort is not None and not cohort.outcome.is_start_stop:
            problems += check_array_leaks(described, own, cohort.outcome)
    if cohort is None or any(problem.blocks for problem in problems):
        return None, problems

    people = select_people(cohort.people, used)
    bounded = [arrays.with_bounds(each, found, used, people) for each, found in zip(inputs, extremes, strict=True)]
    profile = ArrayProfile(bounded, parts.keys != [None], cohort.profile)
    return ArrayCohort(cohort, ArrayRows(values, beside, table, cohort.blocks), profile), problems


def _sizes(slot: Slot, values: np.ndarray) -> tuple[int, ...]:
    """A free axis is rounded up to a power of two, since it is as long as one subject's sequence."""
    sizes = zip(slot.shape, values.shape[1:], strict=True)
    return tuple(fixed or 1 << (size - 1).bit_length() for fixed, size in sizes)


def _beside(inputs: Sequence[ArrayInput], values: list[np.ndarray]) -> Beside:
    owners = [each.name for each in inputs for _ in range(arrays.IDENTITY_COLUMNS)]
    return Beside(owners, np.hstack([arrays.identity(each) for each in values]))
