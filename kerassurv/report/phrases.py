"""Numbers and lists as the report writes them."""

from collections.abc import Iterable

import numpy as np

from kerassurv._core.subjects import FEWEST_TO_STORE
from kerassurv.report.parts import Cell

NOT_GIVEN = "\N{EN DASH}"
TOO_FEW = f"<{FEWEST_TO_STORE}"


def figure(value: float, digits: int = 3) -> str:
    if not np.isfinite(value):
        return NOT_GIVEN
    return f"{value:z.{digits}f}"


def measurement(value: float) -> str:
    """A value of unknown scale, to three digits or to its whole part."""
    if not np.isfinite(value):
        return NOT_GIVEN
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def percent(share: float) -> str:
    return f"{share:.1%}" if np.isfinite(share) else NOT_GIVEN


def round_percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def interval(lower: float, upper: float, digits: int = 3) -> str:
    return f"{figure(lower, digits)} to {figure(upper, digits)}" if np.isfinite(lower) else ""


def with_interval(value: float, lower: float, upper: float, digits: int = 3) -> Cell:
    return Cell(figure(value, digits), interval(lower, upper, digits))


def storable(count: float) -> float:
    """NaN for a count of one or two people."""
    return np.nan if 0 < count < FEWEST_TO_STORE else count


def people(count: float) -> str:
    return TOO_FEW if np.isnan(storable(count)) else f"{count:,.0f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_a_sentence(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last
