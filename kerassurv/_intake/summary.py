"""What numeric columns look like: their ranges and quantiles, in a form that gives nobody's value away."""

from dataclasses import dataclass, fields, replace
from math import isnan

import numpy as np

from kerassurv._core.subjects import FEWEST_TO_STORE

# With fewer values than this, a column has no summary and is not checked.
_FEWEST_VALUES = 10
_ROWS_FOR_SIZES = 2_000
# A count that was 0 or 1 by chance would have shown this many 2s.
_TWOS_EXPECTED_OF_A_COUNT = 5


@dataclass(frozen=True)
class Summary:
    """Each attribute has one value per column. All are NaN for a column that is constant or has too few values.

    Attributes:
        count: How many values there were.
        lowest, highest: The range.
        firm_low, firm_high: 1 if several values sit on that end, as on the end of a scale; else 0.
        q05, median, q90, q95: Quantiles.
        small, typical, large: The 5%, 50% and 95% quantiles of the size of the values that are not 0.
        whole: 1 if all are whole numbers.
        flag: 1 if the column is plainly a yes or no, coded 0/1 or 1/2.
    """

    count: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    firm_low: np.ndarray
    firm_high: np.ndarray
    q05: np.ndarray
    median: np.ndarray
    q90: np.ndarray
    q95: np.ndarray
    small: np.ndarray
    typical: np.ndarray
    large: np.ndarray
    whole: np.ndarray
    flag: np.ndarray

    @classmethod
    def of(cls, ordered: np.ndarray) -> Summary:
        """`ordered` is `(columns, rows)`, with each column's values sorted and its gaps last."""
        count = count_known(ordered)
        lowest = ordered[:, 0]
        highest = at(ordered, count - 1)
        whole = are_whole(ordered)
        small, typical, large = sizes(ordered[:, :: 1 + ordered.shape[1] // _ROWS_FOR_SIZES])
        found = {
            "count": count,
            "lowest": lowest,
            "highest": highest,
            "firm_low": at(ordered, np.minimum(FEWEST_TO_STORE, count) - 1) == lowest,
            "firm_high": at(ordered, count - FEWEST_TO_STORE) == highest,
            "q05": quantile(ordered, count, 0.05),
            "median": quantile(ordered, count, 0.5),
            "q90": quantile(ordered, count, 0.9),
            "q95": quantile(ordered, count, 0.95),
            "small": small,
            "typical": typical,
            "large": large,
            "whole": whole,
            "flag": _are_flags(ordered, count, whole & (highest == lowest + 1) & np.isin(lowest, (0, 1))),
        }
        usable = (count >= _FEWEST_VALUES) & (highest > lowest)
        return cls(**{name: np.where(usable, values, np.nan) for name, values in found.items()})

    @classmethod
    def unknown(cls, columns: int) -> Summary:
        return cls(*(np.full(columns, np.nan) for _ in fields(cls)))

    @classmethod
    def joined(cls, parts: list[Summary]) -> Summary:
        parts = [cls.unknown(0), *parts]
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @classmethod
    def from_plain(cls, plain: dict[str, list[float | None]]) -> Summary:
        return cls(**{name: np.array(values, np.float64) for name, values in plain.items()})

    def to_plain(self) -> dict[str, list[float | None]]:
        """JSON has no NaN."""
        return {name: [None if isnan(each) else each for each in row.tolist()] for name, row in vars(self).items()}

    def __getitem__(self, columns: np.ndarray | list[int]) -> Summary:
        return Summary(**{name: values[columns] for name, values in vars(self).items()})

    def storable(self) -> Summary:
        """With each end that is one or two subjects' moved out to a round number."""
        step = _round_step((self.highest - self.lowest) / 20)
        step = np.where(self.whole == 1, np.maximum(step, 2), step)
        below = (np.ceil(self.lowest / step) - 1) * step
        below = np.where(self.lowest >= 0, np.maximum(below, 0), below)
        above = (np.floor(self.highest / step) + 1) * step
        return replace(
            self,
            lowest=np.where(self.firm_low == 1, self.lowest, below),
            highest=np.where(self.firm_high == 1, self.highest, above),
        )


def count_known(ordered: np.ndarray) -> np.ndarray:
    count = np.full(len(ordered), ordered.shape[1])
    gappy = np.isnan(ordered[:, -1])
    count[gappy] = np.count_nonzero(~np.isnan(ordered[gappy]), axis=1)
    return count


def at(ordered: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Each column's value at its own place in the order."""
    return ordered[np.arange(len(ordered)), np.clip(places, 0, ordered.shape[1] - 1)]


def quantile(ordered: np.ndarray, count: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    """The mean of the few values around a quantile, so that it is no single one of them.

    Several shares, `(shares, 1)`, give `(shares, columns)`.
    """
    first = np.clip(np.round(share * count - FEWEST_TO_STORE / 2), 0, np.maximum(count - FEWEST_TO_STORE, 0))
    places = [np.minimum(first.astype(np.int64) + offset, count - 1) for offset in range(FEWEST_TO_STORE)]
    values = np.array([at(ordered, place) for place in places])
    # Taken from the first, so that the mean of equal values is exactly that value.
    return values[0] + (values - values[0]).mean(0)


def sizes(values: np.ndarray) -> list[np.ndarray]:
    """`small`, `typical` and `large` for values `(columns, rows)` in any order. A change of unit scales all three."""
    ordered = np.sort(np.where(values == 0, np.nan, np.abs(values)), axis=1)
    count = count_known(ordered)
    enough = count >= FEWEST_TO_STORE
    return [np.where(enough, quantile(ordered, count, share), np.nan) for share in (0.05, 0.5, 0.95)]


def are_whole(values: np.ndarray) -> np.ndarray:
    """Whether each of the columns `(columns, rows)` holds only whole numbers and gaps."""
    sample = values[:, :: 1 + values.shape[1] // 64]
    whole = ~(sample > np.floor(sample)).any(1)
    whole[whole] = ~(values[whole] > np.floor(values[whole])).any(1)
    return whole


def _are_flags(ordered: np.ndarray, count: np.ndarray, two_valued: np.ndarray) -> np.ndarray:
    lows = np.count_nonzero(ordered[two_valued] == ordered[two_valued, :1], axis=1)
    highs = count[two_valued] - lows
    flags = two_valued.copy()
    # A Poisson count has P(2) = P(1)^2 / (2 P(0)).
    flags[two_valued] = (highs**2 / (2 * lows) >= _TWOS_EXPECTED_OF_A_COUNT) & (lows >= FEWEST_TO_STORE)
    return flags


def _round_step(least: np.ndarray) -> np.ndarray:
    """The smallest of 1, 2 or 5 times a power of ten that is at least `least`."""
    power = 10 ** np.floor(np.log10(least))
    return power * np.select([least <= power, least <= 2 * power, least <= 5 * power], [1, 2, 5], 10)
