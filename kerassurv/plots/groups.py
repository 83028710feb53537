"""The plot of risk groups: predicted against observed curves, over a table of those at risk."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.typing import ColorType

from kerassurv._core.causes import Cause
from kerassurv._core.curves import Curves
from kerassurv._core.messages import check_count
from kerassurv._core.nonparametric import ProductLimit
from kerassurv._core.outcome import Outcome
from kerassurv._core.types import Column, Outcomes
from kerassurv.metrics.calibration import group_by_risk
from kerassurv.metrics.caveats import borrowed_baseline, warn, warn_if_apparent
from kerassurv.metrics.cohort import Cohort, count_subjects
from kerassurv.metrics.horizons import event_quartiles, published_horizons, reached
from kerassurv.plots import canvas

_RISK_COLOURS = LinearSegmentedColormap.from_list("risk", [canvas.BLUE, canvas.GREEN, canvas.VERMILION])
_GROUP_NAMES = {1: ["All"], 2: ["Low", "High"], 3: ["Low", "Middle", "High"]}

# The table's place, in points from the corner of the axes.
_NAMES_LEFT = -22
_TITLE_BELOW = -40
_FIRST_LINE_BELOW = -53
_LINE_HEIGHT = 12


def risk_groups(
    y: Outcomes,
    curves: Curves,
    time: float | None = None,
    groups: int = 3,
    cause: Cause = None,
    sample_weight: Column | None = None,
    ax: Axes | None = None,
    steps: int | None = None,
    *,
    weight_type: str | None = None,
) -> Axes:
    """Predicted against observed curves in groups of rising risk, over a table of the subjects at risk.

    It shows survival against Kaplan-Meier; or, given a cause, its incidence against Aalen-Johansen. Curves that
    answer only at published times, or took their baseline from these outcomes, are drawn only at those times.

    Args:
        y: The outcomes, from `ks.outcomes`.
        curves: One curve for each row of `y`.
        time: The horizon whose risk makes the groups. By default it is the upper quartile of the event times, or
            the last published time that the follow-up reaches.
        groups: How many groups to make.
        cause: The cause to draw, by number or label.
        sample_weight: One weight per row, of the type `weight_type`.
        ax: The axis to draw on. By default it is that of a new figure.
        steps: Draw the observed curves in this many equal steps, so that the figure shows nobody's own time.
        weight_type: `"frequency"` or `"sampling"`, as in `ks.evaluate`.

    Example:
        >>> _, y, truth = ks.datasets.frailty(300)
        >>> ax = ks.plots.risk_groups(y, truth, groups=2)
        >>> [text.get_text() for text in ax.texts[:3]]
        ['At risk', 'Low', '150']
    """
    cohort = Cohort.for_ranking(y, sample_weight, curves, weight_type)
    cohort.outcome.require_weight_type()
    cause = cohort.cause_number(cause, curves)
    curves = cohort.match(curves, cause)
    times = cohort.default_times(curves)
    if curves.origin.only_own_times:
        horizons = published_horizons(cohort, [curves])
    else:
        horizons = event_quartiles(cohort, times[-1])
    end = max(times[-1], horizons[-1])
    risk = cohort.risk(curves, horizons[-1] if time is None else time, cause)
    group = group_by_risk(risk, cohort.weight, groups)

    whole_curves = curves.origin.is_own(None, cause) and not curves.origin.only_own_times
    predicted_at = canvas.with_jumps(times, curves) if whole_curves else _own_times(curves, cause, end)
    style = "--" if whole_curves else "o"
    warn_if_apparent(cohort.outcome, curves)
    if not curves.origin.is_own(None, cause):
        warn(f"{borrowed_baseline(curves, cause)} Their predictions are drawn only at published times, if any.")

    ax = canvas.axis(
        ax, canvas.time_label(cohort.restarted), "Survival" if cause is None else canvas.risk_label(cause), percent="y"
    )
    ticks = np.array([tick for tick in MaxNLocator(6).tick_values(0, end) if 0 <= tick <= end])
    title = "At risk" if cohort.outcome.subject is None else "Subjects at risk"
    _write(ax, title, 0, (_NAMES_LEFT, _TITLE_BELOW), "black", "right", "bold")
    names = _group_names(group.max() + 1)
    for number, name in enumerate(names):
        rows = np.flatnonzero(group == number)
        colour = _RISK_COLOURS(number / max(len(names) - 1, 1))
        corners, observed = _observed_risk(cohort.outcome[rows], cause, end, steps)
        predicted = _mean_risk(curves, cohort.weight, rows, predicted_at, cause)
        ax.step(corners, _as_shown(observed, cause), where="post", color=colour, label=name)
        ax.plot(predicted_at, _as_shown(predicted, cause), style, color=colour, linewidth=1.2, clip_on=whole_curves)
        counts = [_at_risk(cohort.outcome[rows], tick) for tick in cohort.as_observed(ticks)]
        _write_table_line(ax, number, name, dict(zip(ticks, counts, strict=True)), colour)

    ax.set(xlim=(0, end), xticks=ticks, ylim=(0, 1.02 if cause is None else None))
    _add_legend(ax, whole_curves)
    return ax


def _own_times(curves: Curves, cause: int | None, end: float) -> np.ndarray:
    """The published times up to `end` at which the risks owe nothing to the outcomes."""
    return np.array([time for time in reached(curves, end) if curves.origin.is_own(time, cause)])


def _group_names(count: int) -> list[str]:
    return _GROUP_NAMES.get(count, [f"Group {number + 1}" for number in range(count)])


def _observed_risk(outcome: Outcome, cause: int | None, end: float, steps: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The times of the steps, from 0 to the first that is not before `end`, and the risk after each."""
    table = ProductLimit(outcome)
    risk = canvas.marginal_risk(table, cause)
    if steps is not None:
        check_count("steps", steps)
        grid = np.linspace(0, end, steps + 1)
        grid = grid[: np.searchsorted(grid, table.times[-1]) + 1]
        return grid, np.append(0, risk)[np.searchsorted(table.times, grid, "right")]
    shown = np.searchsorted(table.times, end) + 1
    return np.append(0, table.times[:shown]), np.append(0, risk[:shown])


def _mean_risk(
    curves: Curves, weight: np.ndarray, rows: np.ndarray, times: np.ndarray, cause: int | None
) -> np.ndarray:
    if not len(times):
        return times
    sample = rows[:: 1 + len(rows) // canvas.MOST_ROWS_IN_A_MEAN]
    return np.average(curves[sample].risk(times, cause), 0, weight[sample])


def _as_shown(risk: np.ndarray, cause: int | None) -> np.ndarray:
    return 1 - risk if cause is None else risk


def _at_risk(outcome: Outcome, time: float) -> int:
    """How many subjects are under observation at this time."""
    observed = (outcome.entry <= time) & (time <= outcome.time)
    return count_subjects(outcome[observed])


def _write_table_line(ax: Axes, number: int, name: str, at_risk: dict[float, int], colour: ColorType) -> None:
    below = _FIRST_LINE_BELOW - _LINE_HEIGHT * number
    _write(ax, name, 0, (_NAMES_LEFT, below), colour, "right")
    for time, count in at_risk.items():
        _write(ax, f"{count:,}", time, (0, below), colour, "center")


def _write(
    ax: Axes, text: str, time: float, offset: tuple[int, int], colour: ColorType, align: str, weight: str = "normal"
) -> None:
    """Write under the time axis, at an offset in points."""
    ax.annotate(
        text,
        xy=(time, 0),
        xycoords=("data", "axes fraction"),
        xytext=offset,
        textcoords="offset points",
        annotation_clip=False,
        color=colour,
        fontsize="small",
        fontweight=weight,
        ha=align,
        va="top",
    )


def _add_legend(ax: Axes, whole_curves: bool) -> None:
    observed = Line2D([], [], color=canvas.GREY, label="Observed")
    if whole_curves:
        predicted = Line2D([], [], color=canvas.GREY, linestyle="--", label="Predicted")
    else:
        predicted = Line2D([], [], color=canvas.GREY, linestyle="", marker="o", label="Predicted")
    ax.legend(handles=[observed, predicted], frameon=False)
