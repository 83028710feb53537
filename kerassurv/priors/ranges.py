"""The values for which an equation is meant, and holding a table to them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kerassurv._core.messages import rows_where
from kerassurv._core.problems import Problem, refuse, warn_of
from kerassurv.priors.entries import numbers, table_of
from kerassurv.priors.inputs import Inputs

DeclaredRanges = Mapping[str, Sequence[float]]

# A value that was stored in float32 may miss an end by this share of the range.
SLACK = 1e-6
_ROWS_IN_A_COHORT = 20
_NEARLY_ALL = 0.9


class Range(NamedTuple):
    """From `low` to `high`. A flag or a short scale also has a `step` between its values."""

    low: float
    high: float
    step: float | None = None

    def as_list(self) -> list[float]:
        return [int(end) if end.is_integer() and abs(end) < 1e15 else end for end in self if end is not None]

    def in_words(self) -> str:
        return f"{self.low:.12g} to {self.high:.12g}" + (f" in steps of {self.step:.12g}" if self.step else "")

    def beyond(self, values: np.ndarray) -> np.ndarray:
        slack = SLACK * (self.high - self.low)
        return (values < self.low - slack) | (values > self.high + slack)

    def between_steps(self, values: np.ndarray) -> np.ndarray:
        if self.step is None:
            return np.zeros(len(values), bool)
        steps = (np.clip(values, self.low, self.high) - self.low) / self.step
        return np.abs(steps - steps.round()) > SLACK


def read_ranges(declared: DeclaredRanges | None) -> dict[str, Range]:
    ranges = {}
    for name, given in table_of(declared, "ranges").items():
        what = f"the range of {name!r}"
        ends = numbers([end for end in given if end is not None] if isinstance(given, Range) else given, what).tolist()
        if len(ends) not in (2, 3) or ends[0] >= ends[1]:
            raise ValueError(f"In the prior, {what} must be [low, high] or [low, high, step]. Received: {given!r}")
        if len(ends) == 3 and not SLACK < ends[2] / (ends[1] - ends[0]) <= 1:
            raise ValueError(f"In the prior, {what} must have a step above 0 that fits into it. Received: {given!r}")
        ranges[name] = Range(*ends)
    return ranges


def check_ranges(inputs: Inputs, ranges: Mapping[str, Range]) -> None:
    """A few rows outside a range are an extrapolation. A whole cohort outside it is in another unit."""
    problems = list(_outside(inputs, ranges))
    refuse(problems)
    warn_of(problems)


def _outside(inputs: Inputs, ranges: Mapping[str, Range]) -> Iterator[Problem]:
    for given, allowed in ranges.items():
        name = inputs.columns.find(given)
        values = inputs.numbers(name)
        beyond = allowed.beyond(values)
        rows = beyond | allowed.between_steps(values)
        if not rows.any():
            continue
        where = rows_where(rows, inputs.index)
        what = f"The prior is for values of {name!r} from {allowed.in_words()}, but the column has others in {where}."
        known = np.count_nonzero(~np.isnan(values))
        if known >= _ROWS_IN_A_COHORT and beyond.sum() >= _NEARLY_ALL * known:
            yield Problem(what, ("Check its unit; or, if that is right, widen the prior's `ranges`.",), name)
        else:
            yield Problem(what, ("Their risks are extrapolated.",), name, blocks=False)
