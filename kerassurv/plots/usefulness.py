"""Plots of whether a model would help a decision, and for whom it works."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from kerassurv._core.causes import Cause, cause_number
from kerassurv._core.curves import Curves
from kerassurv._core.messages import check_choice
from kerassurv._core.types import Column, Outcomes
from kerassurv.metrics.caveats import warn_if_apparent
from kerassurv.metrics.cohort import Cohort
from kerassurv.metrics.comparison import Models, match_all
from kerassurv.metrics.decisions import benefit_table, read_thresholds
from kerassurv.metrics.score_table import METRIC_NAMES, difference_name
from kerassurv.metrics.times import read_time
from kerassurv.plots import canvas

# Above this quantile of the risks, a threshold would treat a handful of rows.
_LAST_QUANTILE = 0.95
_MOST_MODELS_WITH_BANDS = 2
# The value that means no skill, or perfect calibration.
_NEUTRAL = {"concordance": 0.5, "concordance_ipcw": 0.5, "auc": 0.5, "ipa": 0.0} | dict.fromkeys(
    ["observed_to_expected", "calibration_slope", "cox_calibration_slope"], 1.0
)


def decision_curve(
    y: Outcomes,
    curves: Models,
    time: float,
    thresholds: ArrayLike | None = None,
    cause: Cause = None,
    sample_weight: Column | None = None,
    ax: Axes | None = None,
    *,
    weight_type: str | None = None,
) -> Axes:
    """`ks.metrics.net_benefit` by threshold, beside treating all and none. One or two models get 95% bands.

    Args:
        y: The outcomes, from `ks.outcomes`.
        curves: One curve for each row of `y`, or a dict of such curves by name.
        time: The horizon.
        thresholds: The risks above which one would treat. By default they run to the 95th percentile of the risks.
        cause: The cause to score, by number or label. If it is left out, any event counts.
        sample_weight: One weight per row, of the type `weight_type`.
        ax: The axis to draw on. By default it is that of a new figure.
        weight_type: `"frequency"` or `"sampling"`, as in `ks.evaluate`.

    Example:
        >>> y = ks.outcomes([1, 3, 6, 8], [1, 1, 0, 0])
        >>> curves = ks.Curves.from_incidence([5], [0.8, 0.6, 0.4, 0.2])
        >>> ax = ks.plots.decision_curve(y, curves, 5, [0.1, 0.5])
        >>> {line.get_label(): round(float(line.get_ydata()[-1]), 2) for line in ax.lines}  # at a threshold of 0.5
        {'Model': 0.5, 'Treat all': 0.0, 'Treat none': 0.0}
    """
    cohort = Cohort(y, sample_weight, weight_type, curves=curves)
    cause = cohort.cause_number(cause, curves)
    models = match_all(cohort, curves, cause, "Model")
    time = read_time(time)
    if thresholds is None:
        thresholds = usual_thresholds(cohort, models.values(), time, cause)
    level = 0.95 if len(models) <= _MOST_MODELS_WITH_BANDS else None
    table = benefit_table(cohort, models, time, np.unique(read_thresholds(thresholds)), cause, level)
    warn_if_apparent(cohort.outcome, models)
    return draw_benefits(table, list(models), ax)


def usual_thresholds(cohort: Cohort, models: Collection[Curves], time: float, cause: int | None) -> np.ndarray:
    """Up to 100 round thresholds, as far as some model still treats a twentieth of the rows."""
    last = max(cohort.quantile(cohort.risk(curves, time, cause), [_LAST_QUANTILE])[0] for curves in models)
    ticks = MaxNLocator(100, steps=[1, 2, 5, 10]).tick_values(0, max(last, 0.001))
    return np.array([round(tick, 12) for tick in ticks if 0 < tick < 1])


def draw_benefits(table: pd.DataFrame, names: list[str], ax: Axes | None) -> Axes:
    ax = canvas.axis(ax, "Threshold: treat above this risk", "Net benefit", percent="x")
    threshold = table["threshold"].to_numpy()
    marker = "o" if len(table) == 1 else ""
    for number, name in enumerate(names):
        colour = canvas.colour(number)
        style = canvas.dashes(number)
        ax.plot(
            threshold, table[name].to_numpy(), color=colour, linestyle=style, marker=marker, label=canvas.text(name)
        )
        if f"{name}_lower" in table and len(names) <= _MOST_MODELS_WITH_BANDS:
            ends = table[f"{name}_lower"], table[f"{name}_upper"]
            ax.fill_between(threshold, *ends, color=colour, alpha=0.15, linewidth=0)
    treat_all = table["treat_all"].to_numpy()
    ax.plot(threshold, treat_all, ":", color=canvas.GREY, marker=marker, linewidth=1.4, label="Treat all")
    ax.axhline(0, color="black", linewidth=0.8, label="Treat none")
    # Treating all falls without limit, and nothing below treating none is of interest.
    top = 1.15 * max(table.drop(columns="threshold").max().max(), 0.001)
    ax.set_ylim(-0.12 * top, top)
    ax.margins(x=0)
    ax.legend(frameon=False, loc="upper right")
    return ax


def subgroups(
    table: pd.DataFrame, metric: str = "auc", time: float | None = None, cause: object = None, ax: Axes | None = None
) -> Axes:
    """One metric in each subgroup, with its interval. A group that has no figure says so.

    Args:
        table: The result of `ks.evaluate(by=)`.
        metric: Which metric to draw.
        time: Which horizon. By default it is the last.
        cause: Which cause, by number or label. By default it is the first in the table.
        ax: The axis to draw on. By default it is that of a new figure.

    Example:
        >>> X, y, truth = ks.datasets.frailty(500)
        >>> table = ks.evaluate(y, truth, times=[1], by=np.where(X["x1"] > 0, "high", "low"))
        >>> [label.get_text() for label in ks.plots.subgroups(table).get_yticklabels()]
        ['high', 'low']
    """
    if "group" not in table:
        raise ValueError("`table` must be the result of ks.evaluate with `by=`.")
    rows = _one_figure_each(table, metric, time, cause)
    groups = pd.Index(rows["group"].unique(), dtype=object)
    names = list(rows["model"].unique())
    differences = {difference_name(first, second) for first in names for second in names}
    models = [name for name in names if name not in differences]

    label = f"{METRIC_NAMES[metric]} at time {rows['time'].iloc[0]:g}"
    ax = canvas.axis(ax, label, "", size=(6, 1.4 + len(groups) * (0.2 + 0.12 * len(models))))
    for number, name in enumerate(models):
        own = rows[rows["model"] == name]
        places = groups.get_indexer(own["group"]) + 0.6 * (number - (len(models) - 1) / 2) / len(models)
        ax.hlines(places, own["lower"], own["upper"], canvas.colour(number), linewidth=1)
        ax.plot(own["estimate"], places, "osD^"[number % 4], color=canvas.colour(number), label=canvas.text(name))
    for place in np.flatnonzero(~groups.isin(rows.dropna(subset="estimate")["group"])).tolist():
        ax.text(0.02, place, "no figure", transform=ax.get_yaxis_transform(), color=canvas.GREY, va="center")
    if metric in _NEUTRAL:
        ax.axvline(_NEUTRAL[metric], color=canvas.GREY, linestyle=":", linewidth=1)
    ax.set_yticks(range(len(groups)), list(map(canvas.short_text, groups)))
    ax.set_ylim(len(groups) - 0.5, -0.5)
    if len(models) > 1:
        ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax


def _one_figure_each(table: pd.DataFrame, metric: str, time: float | None, cause: object) -> pd.DataFrame:
    check_choice("metric", metric, list(table["metric"].unique()))
    rows = table[table["metric"] == metric]
    if isinstance(cause, str) and cause != "any":
        cause = cause_number(cause, table.attrs.get("causes", ()))
    for name, asked, default in (("cause", cause, rows["cause"].iloc[0]), ("time", time, rows["time"].max())):
        wanted = default if asked is None else asked
        check_choice(name, wanted, list(dict.fromkeys(rows[name])))
        rows = rows[rows[name] == wanted]
    return rows
