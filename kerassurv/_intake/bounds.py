"""How far a column's values can plausibly go. Training, prediction and exports hold values to these same bounds."""

from dataclasses import dataclass

import numpy as np

from kerassurv._core.types import ArrayModule, Tensor
from kerassurv._intake.summary import Summary

_NINES = [10**digits - 1 for digits in range(1, 10)]
_OTHER_CODES = [
    77,
    88,
    98,
    997,
    998,
    888,
    777,
    9997,
    9998,
    8888,
    7777,
    99998,
    88888,
    99.9,
    99.99,
    999.9,
    999.99,
    9999.9,
]
# What forms and statistics packages write for "unknown", "refused" or "does not apply".
CODES = np.union1d(np.outer([1, -1], [*_NINES, *_OTHER_CODES]), [-7, -8])
_CODES_AS_STORED = np.union1d(CODES, CODES.astype(np.float32))
# These are codes only in a column that is otherwise never negative. Log ratios are often cut off at them.
CODES_IF_UNSIGNED = np.array([-2.0, -1.0])

# A value is impossible if it is past an end of the range by this many times that end's distance from the median.
_STRETCH = 3.0
_COLUMNS_OF_A_WIDE_TABLE = 50
_ROWS_THAT_DOUBLE_THE_STRETCH = 30
_FEWEST_TO_RULE_OUT_A_SIGN = 30
_DEVIATIONS_BY_CHANCE = 3.7
_ROWS_THAT_DOUBLE_THE_DEVIATION = 10
# The normal quantile that one value in a million passes, over the 90th percentile.
_RAREST_OVER_Q90 = 4.75 / 1.28


@dataclass(frozen=True)
class Bounds:
    """One value per column; NaN where there is no bound.

    Attributes:
        low, high: Any value outside these is impossible.
        code_low, code_high: Any of `CODES` outside these is a code. They are never outside `low` and `high`.
        unsigned: Whether `CODES_IF_UNSIGNED` count too.
    """

    low: np.ndarray
    high: np.ndarray
    code_low: np.ndarray
    code_high: np.ndarray
    unsigned: np.ndarray

    @classmethod
    def of(cls, seen: Summary, columns: int) -> Bounds:
        """The bounds that follow from what was `seen`, in a table of so many numeric columns."""
        # In a table of thousands, some signed columns are all positive by chance.
        signs_tell = leniency(columns) < 2
        low, high = _possible(seen, columns, signs_tell)
        code_low, code_high = _free_of_codes(seen, columns, low, high)
        return cls(low, high, code_low, code_high, (seen.lowest >= 0) & signs_tell)

    def __getitem__(self, columns: int | np.ndarray) -> Bounds:
        return Bounds(**{name: values[columns] for name, values in vars(self).items()})

    def faults(self, xp: ArrayModule, values: Tensor) -> tuple[Tensor, Tensor]:
        """Which of the values `(rows, columns)` are codes, and which others are impossible.

        `xp` is NumPy for `check` and `keras.ops` inside an export.
        """
        codes = ((values < self.code_low) | (values > self.code_high)) & are_codes(values, self.unsigned, xp)
        impossible = (values < self.low) | (values > self.high)
        return codes, impossible & ~codes


def leniency(columns: int) -> float:
    """Among thousands of columns, some always hold an outlier that would be absurd in a table of ten."""
    return float(1 + np.log2(max(columns / _COLUMNS_OF_A_WIDE_TABLE, 1)))


def are_codes(values: Tensor, unsigned: bool | np.bool_ | np.ndarray, xp: ArrayModule = np) -> Tensor:
    """Which values could be codes, also after being stored in float32."""
    return _are_among(xp, values, _CODES_AS_STORED) | (_are_among(xp, values, CODES_IF_UNSIGNED) & unsigned)


def _are_among(xp: ArrayModule, values: Tensor, ordered: np.ndarray) -> Tensor:
    """Keras's own `isin` would hold values x codes."""
    place = xp.searchsorted(ordered[:-1], xp.reshape(values, (-1,)))
    return xp.reshape(xp.take(ordered, place), xp.shape(values)) == values


def _reaches(seen: Summary) -> tuple[np.ndarray, np.ndarray]:
    """How far the range reaches down and up from the median, and at least half of it each way."""
    half_range = (seen.highest - seen.lowest) / 2
    return np.maximum(seen.median - seen.lowest, half_range), np.maximum(seen.highest - seen.median, half_range)


def _possible(seen: Summary, columns: int, signs_tell: bool) -> tuple[np.ndarray, np.ndarray]:
    """`Bounds.low` and `high`."""
    stretch = _STRETCH * (1 + _ROWS_THAT_DOUBLE_THE_STRETCH / seen.count) * leniency(columns)
    reach_down, reach_up = _reaches(seen)
    low = seen.lowest - stretch * reach_down
    if signs_tell:
        low = np.fmax(low, _floor(seen))
    high = np.fmax(seen.highest + stretch * reach_up, _ceiling_of_a_long_tail(seen, stretch))
    is_flag = seen.flag == 1
    return np.where(is_flag, seen.lowest, low), np.where(is_flag, seen.highest, high)


def _free_of_codes(seen: Summary, columns: int, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`Bounds.code_low` and `code_high`."""
    reach_down, reach_up = _reaches(seen)
    # An age of 99 can be real. Among measurements with decimals, a round 99 off the end hardly can.
    margin = np.where(seen.whole == 1, 0.75, 0.25) * leniency(columns)
    # Few rows understate a range, and a value that chance could give is no code unless it is repeated.
    by_chance = _DEVIATIONS_BY_CHANCE * _deviation(seen) * (1 + _ROWS_THAT_DOUBLE_THE_DEVIATION / seen.count)

    code_low = np.maximum(np.minimum(seen.lowest - margin * reach_down, seen.median - by_chance), low)
    code_low = np.where((seen.lowest >= 0) & (seen.whole == 0), np.maximum(code_low, -0.5), code_low)

    code_high = np.minimum(np.maximum(seen.highest + margin * reach_up, seen.median + by_chance), high)
    # A laboratory value's long tail reaches 99 now and then.
    long_tail = np.minimum(np.minimum(_log_normal_reach(seen), 2 * seen.highest), high)
    code_high = np.where(seen.whole == 0, np.maximum(code_high, long_tail), code_high)
    # A count with a thin tail reaches 9 now and then.
    open_count = (seen.whole == 1) & (seen.firm_high == 0)
    code_high = np.where(open_count, np.maximum(code_high, np.minimum(high, 9)), code_high)
    return code_low, code_high


def _ceiling_of_a_long_tail(seen: Summary, stretch: np.ndarray) -> np.ndarray:
    """Laboratory values and costs spread by factors, so their next record can be many times the last."""
    positive_tail = seen.q90 > 0
    factor = np.divide(seen.highest, seen.q90, out=np.full_like(seen.q90, np.nan), where=positive_tail)
    ceiling = seen.highest * np.exp(np.clip(np.log(factor) * stretch * 0.4, np.log(2), np.log(1e4)))
    # The last record may be low by chance, so the quantiles get their say too.
    ceiling = np.maximum(ceiling, np.minimum(_log_normal_reach(seen), 10 * seen.highest))
    # Where nearly all values are 0, the few others say little about the tail. A rare flag has none.
    is_rare_flag = (seen.whole == 1) & (seen.highest <= 2)
    sparse = ~positive_tail & (seen.lowest >= 0) & ~is_rare_flag
    return np.where(sparse, seen.highest * 10 * stretch, ceiling)


def _log_normal_reach(seen: Summary) -> np.ndarray:
    """The value that one in a million passes, in a log-normal distribution with these quantiles."""
    spread = np.divide(seen.q90, seen.median, out=np.ones_like(seen.q90), where=seen.median > 0)
    return seen.median * np.minimum(spread, 1e3) ** _RAREST_OVER_Q90


def _deviation(seen: Summary) -> np.ndarray:
    """The standard deviation of a normal distribution with these quantiles."""
    return (seen.q95 - seen.q05) / 3.29


def _floor(seen: Summary) -> np.ndarray:
    """0 for a count or an amount; above 0 for a measure that keeps well away from it, as blood pressure does."""
    normal_reach = seen.median - 5 * _deviation(seen)
    skewed = seen.median - seen.lowest < (seen.highest - seen.median) / 3
    piled_on_zero = (seen.lowest == 0) & (seen.firm_low == 1)
    never_negative = (seen.whole == 1) | piled_on_zero | (normal_reach > 0)

    short_scale = (seen.whole == 1) & (seen.lowest < 10)
    away_from_zero = np.where(short_scale, 0, np.maximum(np.minimum(seen.lowest / 3, normal_reach), 0))
    # A skewed measure is most likely an amount too, but noise may take it a little below 0.
    floor = np.select([never_negative, skewed], [away_from_zero, -seen.median / 2], np.nan)
    return np.where((seen.lowest >= 0) & (seen.count >= _FEWEST_TO_RULE_OUT_A_SIGN), floor, np.nan)
