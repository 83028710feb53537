"""Every row's risk across one interval, in the form in which rows are quickest to compare."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kerassurv._core.curves import Curves
from kerassurv._core.grid import locate
from kerassurv._core.interpolation import cause_share, part_stay
from kerassurv._core.types import Rows

# How much of an interval has passed: one number, or an array that broadcasts against the rows.
Fraction = float | np.ndarray


class Line(NamedTuple):
    """A line for each row across a stretch of time, as its values at the two ends."""

    early: np.ndarray
    late: np.ndarray

    def take(self, rows: np.ndarray) -> Line:
        return Line(self.early[rows], self.late[rows])


@dataclass(frozen=True)
class RiskPaths:
    """Each row's risk, or a rising function of it, as an interval passes.

    With s the log-probability of no event in the interval so far, a path is `level + reach * (1 - exp(s))`. Where
    any event counts, the cumulative hazard `level - s` gives the same order with less work, and there is no `reach`.

    Attributes:
        interpolation: How s grows inside the interval.
        level: The path's value at the start of the interval.
        stay: s at its end.
        reach: The probability of reaching the interval, times the cause's share of its events.
        survived: The part of `stay` that the row is known to have survived, if any row is. Paths then have a kink.
    """

    interpolation: str
    level: np.ndarray
    stay: np.ndarray
    reach: np.ndarray | None
    survived: np.ndarray | None

    def __getitem__(self, rows: Rows) -> RiskPaths:
        return self.map(lambda values: values[rows])

    def map(self, pick: Callable[[np.ndarray], np.ndarray]) -> RiskPaths:
        """The paths of the rows that `pick` takes from an array of one value per row."""
        reach = None if self.reach is None else pick(self.reach)
        survived = None if self.survived is None else pick(self.survived)
        return RiskPaths(self.interpolation, pick(self.level), pick(self.stay), reach, survived)

    def equals(self, other: RiskPaths) -> np.ndarray:
        """Which rows have the very same path in both."""
        same = (self.level == other.level) & (self.stay == other.stay)
        if self.reach is not None:
            same &= self.reach == other.reach
        if self.survived is not None:
            same &= self.survived == other.survived
        return same

    def log_stay(self, fraction: Fraction) -> np.ndarray:
        """s: the log-probability of no event from the start of the interval to this fraction of it."""
        log_stay = part_stay(np, self.stay, fraction, self.interpolation)
        return log_stay if self.survived is None else np.minimum(log_stay - self.survived, 0)

    def at(self, fraction: Fraction) -> np.ndarray:
        log_stay = self.log_stay(fraction)
        if self.reach is None:
            return self.level - log_stay
        return self.level - self.reach * np.expm1(log_stay)

    def between(self, start: float, end: float) -> tuple[Line, Line]:
        """A line below each path and a line above it, from one fraction to another."""
        early = self.at(start)
        late = self.at(end)
        chord = Line(early, late)
        if self._straight_until(end):
            return chord, chord
        if self.survived is not None or self.interpolation != "constant_hazard":
            # All that is known of these paths is that they never fall.
            return Line(early, early), Line(late, late)
        # A concave path is never further above its chord than twice as far as in the middle.
        bend = np.maximum(2 * self.at((start + end) / 2) - early - late, 0)
        return chord, Line(early + bend, late + bend)

    def _straight_until(self, end: float) -> bool:
        """Whether all paths are lines on one scale of time, and so cross at most once."""
        if self.survived is not None:
            return False
        return self.reach is None or (self.interpolation != "constant_hazard" and end <= 1)


def by_interval(curves: Curves, cause: int | None) -> Iterator[RiskPaths]:
    """The paths of one of several causes, or of any event, across each interval in turn."""
    as_hazard = cause is None and curves.interpolation != "constant_density"
    level = np.zeros(len(curves))
    log_survival = np.zeros(len(curves))
    # Each row is known to have survived to this position, which counts intervals and fractions of one.
    known_position = np.zeros(1) if curves.since is None else np.add(*locate(np, curves.edges, curves.since))

    for interval in range(len(curves.edges) - 1):
        stay = curves.stay(interval)
        reach = None if as_hazard else np.exp(log_survival) * _share_of_events(curves, cause, interval)
        skipped = np.clip(known_position - interval, 0, 1)
        survived = part_stay(np, stay, skipped, curves.interpolation) if skipped.any() else None
        paths = RiskPaths(curves.interpolation, level, stay, reach, survived)
        yield paths
        level = paths.at(1.0)
        if not as_hazard:
            log_survival = log_survival + paths.log_stay(1.0)


def _share_of_events(curves: Curves, cause: int | None, interval: int) -> np.ndarray | float:
    if cause is None:
        return 1.0
    return cause_share(np, curves.log_probs[:, interval].astype(np.float64), cause)
