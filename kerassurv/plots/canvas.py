"""What the plots share: their axes, colours and labels, and the points through which a curve is drawn."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.typing import LineStyleType

from kerassurv._core.curves import Curves
from kerassurv._core.instants import are_instants
from kerassurv._core.nonparametric import ProductLimit

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
SKY = "#56B4E9"
COLOURS = (BLUE, VERMILION, GREEN, "#CC79A7", "#E69F00", SKY, "#000000")
GREY = "#666666"
_DASHES: tuple[LineStyleType, ...] = ("-", (0, (5, 1.5)), "-.", (0, (2, 1)))
_LONGEST_TICK = 36

# A mean curve is taken over about this many rows at most.
MOST_ROWS_IN_A_MEAN = 20_000


def axis(ax: Axes | None, xlabel: str, ylabel: str, percent: str = "", size: tuple[float, float] = (6, 4)) -> Axes:
    """The given axis or a new one, labelled. `percent` names the directions, "x" or "y", that show shares."""
    if ax is None:
        _, ax = plt.subplots(figsize=size, layout="constrained")
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    for direction in percent:
        getattr(ax, f"{direction}axis").set_major_formatter(lambda value, _: f"{100 * value:.4g}%")
    return ax


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def dashes(number: int) -> LineStyleType:
    """So that models can be told apart in black and white."""
    return _DASHES[number % len(_DASHES)]


def text(label: object) -> str:
    """Matplotlib would read text between dollar signs as mathematics, and leave "_name" out of a legend."""
    escaped = str(label).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def short_text(label: object) -> str:
    """For a tick, where a long label would leave the plot no room."""
    whole = str(label)
    return text(whole if len(whole) <= _LONGEST_TICK else whole[: _LONGEST_TICK - 1] + "\N{HORIZONTAL ELLIPSIS}")


def risk_label(cause: int | None) -> str:
    return "Cumulative incidence" if cause is None else f"Cumulative incidence of cause {cause}"


def line_or_points(curves: Curves) -> str:
    """A Matplotlib format. A line between published times would show risks that nobody gave."""
    return "o" if curves.origin.only_own_times else "-"


def with_jumps(times: np.ndarray, curves: Curves) -> np.ndarray:
    """The times, and both edges of each instant among them, so that a heap of events is drawn as a jump."""
    instants = np.flatnonzero(are_instants(curves.edges))
    jumps = curves.edges[np.append(instants, instants + 1)]
    return np.union1d(times, jumps[jumps <= times.max()])


def marginal_risk(table: ProductLimit, cause: int | None) -> np.ndarray:
    """The Kaplan-Meier or Aalen-Johansen risk by each of the table's times. It is 0 for a cause that nobody had."""
    if cause is None:
        return 1 - table.survival
    incidence = table.incidence
    return incidence[:, cause - 1] if cause <= incidence.shape[1] else np.zeros(len(incidence))


def time_label(from_entry: bool) -> str:
    return "Time since entry" if from_entry else "Time"
