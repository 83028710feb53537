"""Values that may be unknown in some rows, and that know which gaps made them so."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

# For each column that leaves something unknown, a mask of the rows in which it does.
Gaps = dict[str, np.ndarray]


@dataclass(frozen=True)
class Values:
    """What an expression, or a whole equation, comes to in each row.

    Attributes:
        numbers: `(rows, ...)`, or one number for a constant. NaN is unknown in the rows of `gaps`, and elsewhere
            undefined, as the log of a negative number is.
        gaps: The gaps that must be filled before the value is known.
        columns: The columns that went into it.
    """

    numbers: np.ndarray
    gaps: Gaps = field(default_factory=dict)
    columns: frozenset[str] = frozenset()

    @classmethod
    def of_column(cls, name: str, numbers: np.ndarray) -> Values:
        unknown = np.isnan(numbers)
        return cls(numbers, {name: unknown} if unknown.any() else {}, frozenset([name]))

    @classmethod
    def made_from(cls, operands: Sequence[Values], numbers: np.ndarray) -> Values:
        """A result that is NaN wherever one of its operands is."""
        for operand in operands:
            is_nan = np.isnan(operand.numbers)
            if is_nan.any():
                numbers = np.where(is_nan, np.nan, numbers)
        gaps = join_gaps([operand.gaps for operand in operands])
        columns = frozenset().union(*(operand.columns for operand in operands))
        return cls(np.asarray(numbers, np.float64), gaps, columns)

    @property
    def unknown(self) -> np.ndarray:
        return reduce(np.logical_or, self.gaps.values(), np.array(False))

    @property
    def undefined(self) -> np.ndarray:
        return ~np.isfinite(self.numbers) & ~self.unknown

    def settled(self, rows: np.ndarray, number: float) -> Values:
        """These values, but `number` in the rows where no gap could change that."""
        gaps = {name: gap & ~rows for name, gap in self.gaps.items()}
        return Values(np.where(rows, number, self.numbers), gaps, self.columns)


def join_gaps(several: Sequence[Gaps]) -> Gaps:
    joined: Gaps = {}
    for gaps in several:
        for name, gap in gaps.items():
            joined[name] = joined[name] | gap if name in joined else gap
    return joined
