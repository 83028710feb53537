"""A fitted model's inputs as an equation can name them. No number here is one or two people's."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from kerassurv._core.subjects import FEWEST_TO_STORE
from kerassurv._intake.encoding import NominalColumn, NumericColumn, compared_levels
from kerassurv._intake.level_rules import INFREQUENT, UNSEEN_CODE, get_text_rule
from kerassurv._intake.summary import Summary
from kerassurv.priors.entries import rounded
from kerassurv.priors.ranges import Range
from kerassurv.priors.syntax import spelled

# A column of whole numbers that spans no more than this is a flag or a scale.
_LONGEST_SCALE = 10
# Harrell's quantiles for five knots.
_KNOT_SHARES = (0.05, 0.275, 0.5, 0.725, 0.95)
# The parts of a rounding unit by which a number is moved off somebody's value, in the order tried.
_ASIDE = (0.5, 0.2, 0.25, 0.125, 0.0625)


class Term(NamedTuple):
    """An expression of one column, and what `ks.explain.coefficients` calls its effect."""

    text: str
    column: str
    name: str


class ModelInput(ABC):
    """One of a model's columns.

    Attributes:
        name: The column's.
        learned_gaps: Whether the model gives a gap an effect of its own. If not, it fills one in.
        usual: The value of the reference person, for whom the baseline holds.
        values: The user's rows. A gap that has no effect of its own is replaced by `usual`.
    """

    name: str
    learned_gaps: bool
    usual: float | str | None
    values: np.ndarray

    @abstractmethod
    def main_terms(self) -> list[Term]:
        """All that a linear model makes of it."""

    @abstractmethod
    def probes(self) -> list[float | str | None]:
        """For each main term, a value at which that term differs from the reference person's."""

    @abstractmethod
    def drawn(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """Any values that the equation allows, usual or not."""

    @abstractmethod
    def made_up(self, share: float) -> float | str | None:
        """A value for a worked example, about that far up the column."""

    def curved_terms(self) -> list[str]:
        return []

    @abstractmethod
    def factors(self) -> list[str]:
        """The expressions that may be multiplied by another column's."""


class NumericInput(ModelInput):
    """`clip` bounds the standardised values, as in a model of format 1 or 2. `seen` summarises its training values.

    Attributes:
        range: The training values' range, with its ends moved out to round numbers; None if that is not known.
        text: The expression for the value that the model uses.
    """

    def __init__(self, column: NumericColumn, values: np.ndarray, seen: Summary, clip: float | None) -> None:
        self.name = column["name"]
        self.learned_gaps = column["gaps"]
        self._known = np.sort(values[~np.isnan(values)].astype(np.float64))
        self._varies = bool(column["gain"])
        self._deviation = 1 / column["gain"] if self._varies else 1.0
        self._mean = _to_unit(column["centre"], _power_below(self._deviation / 1_000))
        # A model of format 1 kept no summary.
        if np.isnan(seen.lowest[0]) and self._known.size:
            seen = Summary.of(self._known[None]).storable()
        self._whole = bool(seen.whole[0] == 1)
        self.range = _range_of(seen) if self._varies else None
        self.text = self._expression(clip)
        self.usual = self.made_up(0.5)
        self.values = np.where(np.isnan(values) & (not self.learned_gaps), self.usual, values.astype(np.float64))

    def main_terms(self) -> list[Term]:
        slope = [Term(self.text, self.name, "per unit")] if self._varies else []
        gap = [Term(f"missing({spelled(self.name)})", self.name, "missing vs mean")] if self.learned_gaps else []
        return slope + gap

    def probes(self) -> list[float | str | None]:
        slope = [self.made_up(0.5) + self._deviation] if self._varies else []
        return [*slope, *[np.nan] * self.learned_gaps]

    def drawn(self, rng: np.random.Generator, size: int) -> np.ndarray:
        if self.range is None:
            values = rng.normal(self._mean, self._deviation, size)
        elif self.range.step is None:
            values = rng.uniform(self.range.low, self.range.high, size)
        else:
            values = rng.integers(int(self.range.low), int(self.range.high) + 1, size).astype(np.float64)
        return np.where(self.learned_gaps & (rng.random(size) < 0.2), np.nan, values)

    def made_up(self, share: float) -> float:
        """A quantile as a round number, moved aside if that is what one or two rows hold."""
        if self.range is None or len(self._known) < FEWEST_TO_STORE:
            return _to_unit(self._mean, _power_below(self._deviation / 10))
        low, high, step = self.range
        lower, wanted, upper = np.quantile(np.clip(self._known, low, high), [0.25, share, 0.75])
        unit = step or max(_power_below(max(upper - lower, (high - low) / 50) / 5), float(self._whole))
        value = float(np.clip(_to_unit(wanted, unit), low, high))
        if step is not None:
            return value
        inward = unit if value < high else -unit
        choices = [value, *(rounded(value + inward * part, 15) for part in _ASIDE)]
        return next((each for each in choices if not self._is_rare(each)), choices[-1])

    def curved_terms(self) -> list[str]:
        if self.range is None:
            return []
        low, high, step = self.range
        knots = sorted({self.made_up(share) for share in _KNOT_SHARES})
        if step is not None and len(knots) < 3:
            knots = [low, low + step, high] if high - low > step else []
        listed = ", ".join(map(_in_text, knots))
        return [f"rcs({self.text}, {listed}, term={term})" for term in range(1, len(knots) - 1)]

    def factors(self) -> list[str]:
        if not self._varies:
            return []
        # Measured from the reference person, so that the main terms remain that person's effects.
        usual = self.made_up(0.5)
        text = f"({self.text})" if self.learned_gaps else self.text
        return [f"({text} {'-' if usual > 0 else '+'} {_in_text(abs(usual))})" if usual else text]

    def _is_rare(self, value: float) -> bool:
        holders = np.searchsorted(self._known, value, "right") - np.searchsorted(self._known, value)
        return bool(0 < holders < FEWEST_TO_STORE)

    def _expression(self, clip: float | None) -> str:
        """The column as the model sees it: bounded, where the bound is within its range, and the mean in a gap."""
        text = spelled(self.name)
        if clip is not None and self.range is not None:
            unit = _power_below(clip * self._deviation / 20)
            low, high = (_to_unit(self._mean + side * clip * self._deviation, unit) for side in (-1, 1))
            text = f"max({text}, {_in_text(low)})" if low > self.range.low else text
            text = f"min({text}, {_in_text(high)})" if high < self.range.high else text
        return f"{_in_text(self._mean)} if missing({spelled(self.name)}) else {text}" if self.learned_gaps else text


class NominalInput(ModelInput):
    """`codes` are as in `Blocks`. `has_other_levels` says whether the rows hold a level that the model lacks.

    Attributes:
        levels: Those that the model has an effect for, by code. The last may stand for all the others.
        aliases: The code of each rare ordered level.
        others_are_gaps: Whether any other level is a gap, as in a model of format 1 or 2.
    """

    def __init__(self, column: NominalColumn, codes: np.ndarray, has_other_levels: bool) -> None:
        if (codes == UNSEEN_CODE).any():
            # The model predicts for this name as for any unseen level.
            column = column | {"levels": [*column["levels"], INFREQUENT], "shares": [*column["shares"], 0.0]}
            codes = np.where(codes == UNSEEN_CODE, len(column["levels"]), codes)
        rule = column["rule"]
        self.name = column["name"]
        self.learned_gaps = column["gaps"]
        self.others_are_gaps = has_other_levels and not rule["other_code"]
        self.levels = list(map(get_text_rule(rule).normalize, column["levels"]))
        self.aliases = rule["aliases"]
        self._by_code = np.array([None, *self.levels], object)
        self._compared = list(compared_levels(column))
        self._commonest_first = [self.levels[place] for place in np.argsort(np.negative(column["shares"]), stable=True)]
        self.usual = self.made_up(0.5)
        self.values = self._by_code[codes.astype(np.int64)]
        if not self.learned_gaps:
            self.values[codes == 0] = self.usual

    def main_terms(self) -> list[Term]:
        return [Term(self._test(code), self.name, name) for name, code, _ in self._compared]

    def probes(self) -> list[float | str | None]:
        return [self._by_code[code] for _, code, _ in self._compared]

    def drawn(self, rng: np.random.Generator, size: int) -> np.ndarray:
        return rng.choice(np.array([self.usual, *self.probes()], object), size)

    def made_up(self, share: float) -> str | None:
        """The commonest level for the median, and the next for any other share."""
        levels = self._commonest_first[:2]
        return None if not levels else levels[0 if share == 0.5 else -1]

    def factors(self) -> list[str]:
        common = [self.levels.index(level) + 1 for level in self._commonest_first[1:4]]
        common += [0] if self.learned_gaps and self.levels else []
        return [f"({self._test(code)})" for code in common]

    def _test(self, code: int) -> str:
        column = spelled(self.name)
        if not code:
            return f"missing({column})"
        levels = (self._by_code[code], *(level for level, own in self.aliases.items() if own == code))
        test = f"{column} == {levels[0]!r}" if len(levels) == 1 else f"{column} in {levels!r}"
        return f"not missing({column}) and {test}" if self.learned_gaps else test


def _range_of(seen: Summary) -> Range | None:
    low, high = (rounded(end[0], 14) for end in (seen.lowest, seen.highest))
    if not low < high:
        return None
    return Range(low, high, 1.0 if seen.whole[0] == 1 and high - low <= _LONGEST_SCALE else None)


def _power_below(size: float) -> float:
    return float(10 ** np.floor(np.log10(size)))


def _to_unit(value: float, unit: float) -> float:
    """Adding 0 turns -0.0 into 0.0."""
    return rounded(round(value / unit) * unit, 15) + 0.0


def _in_text(value: float) -> str:
    return f"{value:.15g}"
