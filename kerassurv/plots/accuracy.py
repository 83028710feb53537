"""Plots of how well one model, or each of several, predicts the outcomes."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from kerassurv._core.causes import Cause
from kerassurv._core.curves import Curves
from kerassurv._core.types import Column, Outcomes, Times
from kerassurv.metrics.calibration import calibration_points
from kerassurv.metrics.caveats import warn_if_apparent
from kerassurv.metrics.cohort import Cohort, normal_quantile
from kerassurv.metrics.comparison import match_all
from kerassurv.metrics.horizons import any_without_shape, published_horizons
from kerassurv.metrics.scores import score
from kerassurv.metrics.smooth_calibration import fit_curves
from kerassurv.metrics.times import read_time, read_times
from kerassurv.plots import canvas


def calibration(
    y: Outcomes,
    curves: Curves | Mapping[str, Curves],
    time: float,
    cause: Cause = None,
    sample_weight: Column | None = None,
    groups: int | None = None,
    ax: Axes | None = None,
    smooth: bool = True,
    *,
    weight_type: str | None = None,
) -> Axes:
    """Observed against predicted risk by `time`: a smooth curve, and groups of rising risk, with 95% intervals.

    They are `ks.metrics.smooth_calibration_curve` and `calibration_curve`. Of several smooth curves, the groups are
    drawn without intervals.

    Curves that took their baseline from these outcomes are refused, except at their published times.

    Args:
        y: The outcomes, from `ks.outcomes`.
        curves: One curve for each row of `y`, or a dict of such curves by name.
        time: The horizon.
        cause: The cause to score, by number or label. If it is left out, any event counts.
        sample_weight: One weight per row, of the type `weight_type`.
        groups: How many groups to make. By default there is one for every 50 subjects, from 3 to 10.
        ax: The axis to draw on. By default it is that of a new figure.
        smooth: If False, the groups are joined by lines and there is no smooth curve.
        weight_type: `"frequency"` or `"sampling"`, as in `ks.evaluate`.

    Example:
        >>> y = ks.outcomes([1, 3, 6, 8], [1, 1, 0, 0])
        >>> curves = ks.Curves.from_incidence([5], [0.8, 0.6, 0.4, 0.2])
        >>> ks.plots.calibration(y, curves, 5, groups=2).lines[0].get_xydata().round(2)
        array([[0.3, 0. ],
               [0.7, 1. ]])
    """
    cohort = Cohort(y, sample_weight, weight_type, curves=curves)
    cause = cohort.cause_number(cause, curves)
    models = match_all(cohort, curves, cause, "Model")
    time = read_time(time)
    fitted = fit_curves(cohort, models, time, cause) if smooth else {}
    lines = {name: curve.points(normal_quantile(0.95)).dropna(subset="observed") for name, curve in fitted.items()}
    tables = {name: calibration_points(cohort, each, time, cause, groups).dropna() for name, each in models.items()}
    warn_if_apparent(cohort.outcome, models)

    ax = canvas.axis(ax, f"Predicted risk by time {time:g}", "Observed risk", percent="xy", size=(4.6, 4.4))
    for number, (name, points) in enumerate(tables.items()):
        has_line = len(lines.get(name, ())) > 1
        _draw_groups(ax, points, number, None if has_line else name, intervals=not has_line or len(models) == 1)
        if has_line:
            _draw_smooth(ax, lines[name], number, name)
    highest = (
        pd.concat([*tables.values(), *lines.values()])[["predicted", "upper"]].fillna(0).to_numpy().max(initial=0.01)
    )
    top = min(highest * 1.08, 1.01)
    ax.plot([0, top], [0, top], ":", color=canvas.GREY, linewidth=1, label="Perfect", zorder=1)
    ax.set(xlim=(0, top), ylim=(0, top), aspect="equal")
    ax.legend(frameon=False, loc="upper left")
    return ax


def brier_score(
    y: Outcomes,
    curves: Curves | Mapping[str, Curves],
    times: Times | None = None,
    cause: Cause = None,
    sample_weight: Column | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The Brier score over time, beside that of giving everyone the observed risk.

    Args:
        y: The outcomes, from `ks.outcomes`.
        curves: One curve for each row of `y`, or a dict of such curves by name. Those that answer only at
            published times are drawn as points.
        times: The times to score at. By default they are those of `ks.metrics.integrated_brier_score`.
        cause: The cause to score, by number or label. If it is left out, any event counts.
        sample_weight: One weight per row. Frequency and sampling weights give the same result.
        ax: The axis to draw on. By default it is that of a new figure.

    Example:
        >>> y = ks.outcomes([1, 3, 6, 8], [1, 1, 0, 0])
        >>> curves = ks.Curves.from_incidence([5], [0.8, 0.6, 0.4, 0.2])
        >>> ax = ks.plots.brier_score(y, curves)
        >>> {line.get_label(): round(line.get_ydata().item(-1), 2) for line in ax.lines}  # at time 5
        {'Model': 0.1, 'Kaplan-Meier': 0.25}
    """
    cohort = Cohort(y, sample_weight, curves=curves)
    cause = cohort.cause_number(cause, curves)
    models = match_all(cohort, curves, cause, "Model")
    span = _default_span(cohort, models.values()) if times is None else np.sort(read_times(times))
    lines = {}
    for name, each in models.items():
        at_published = times is None and each.origin.only_own_times
        own_times = published_horizons(cohort, [each]) if at_published else span
        lines[name] = own_times, score(cohort, each, own_times, cause, np.square).by_time
    warn_if_apparent(cohort.outcome, models)

    ax = canvas.axis(ax, canvas.time_label(cohort.restarted), "Brier score")
    for number, (name, line) in enumerate(lines.items()):
        ax.plot(*line, canvas.line_or_points(models[name]), color=canvas.colour(number), label=canvas.text(name))
    label = "Kaplan-Meier" if cause is None else "Aalen-Johansen"
    ax.plot(span, _null_score(cohort, span, cause), "--", color=canvas.GREY, linewidth=1.2, label=label)
    if len(span) > 1 and not any_without_shape(models.values()):
        ax.set_xlim(span[0], span[-1])
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False)
    return ax


def _draw_groups(ax: Axes, points: pd.DataFrame, number: int, name: str | None, intervals: bool) -> None:
    """With a name, they are joined and stand in the legend."""
    margins = np.abs(points[["lower", "upper"]].to_numpy().T - points["observed"].to_numpy())
    ax.errorbar(
        points["predicted"],
        points["observed"],
        yerr=margins if intervals else None,
        fmt="o" if name is None else "o-",
        label=None if name is None else canvas.text(name),
        color=canvas.colour(number),
        markersize=4 if intervals else 3,
        linewidth=1.2,
        elinewidth=0.8,
    )


def _draw_smooth(ax: Axes, line: pd.DataFrame, number: int, name: str) -> None:
    colour = canvas.colour(number)
    ax.plot(line["predicted"], line["observed"], color=colour, linestyle=canvas.dashes(number), label=canvas.text(name))
    ax.fill_between(line["predicted"], line["lower"], line["upper"], color=colour, alpha=0.15, linewidth=0)


def _default_span(cohort: Cohort, models: Collection[Curves]) -> np.ndarray:
    """The times of the lines. Curves that are drawn as points cut them short only if there are no others."""
    drawn_as_lines = [curves for curves in models if not curves.origin.only_own_times]
    return cohort.default_times(*(drawn_as_lines or models))


def _null_score(cohort: Cohort, times: np.ndarray, cause: int | None) -> np.ndarray:
    """Giving everyone the observed risk p has a Brier score of p (1 - p)."""
    steps = np.searchsorted(cohort.table.times, cohort.as_observed(times), "right")
    risk = np.append(0, canvas.marginal_risk(cohort.table, cause))[steps]
    return risk * (1 - risk)
