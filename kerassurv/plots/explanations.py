"""Plots of the tables that `ks.explain` returns."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from kerassurv._core.messages import check_count
from kerassurv._core.types import Features
from kerassurv._intake.frames import as_table
from kerassurv.plots import canvas

_MOST_SUBJECTS_DRAWN = 1_000
# A column that was constant on both sides has an infinite shift.
_LARGEST_SHIFT_DRAWN = 5


def importance(table: pd.DataFrame, top: int = 15, ax: Axes | None = None) -> Axes:
    """The most important columns as bars, with 95% intervals.

    Args:
        table: The result of `ks.explain.permutation_importance`.
        top: How many of its first rows to draw.
        ax: The axis to draw on. By default it is that of a new figure.

    Example:
        >>> table = pd.DataFrame({"column": ["age", "sex"], "importance": [0.03, 0.01], "se": [0.004, 0.002]})
        >>> [float(bar.get_width()) for bar in ks.plots.importance(table).patches]  # from the bottom up
        [0.01, 0.03]
    """
    shown = table.head(top)[::-1]
    height = 1.2 + 0.27 * len(shown)
    ax = canvas.axis(ax, "Rise in integrated Brier score when shuffled", "", size=(6, height))
    places = np.arange(len(shown))
    margins = 1.96 * shown["se"]
    ax.barh(places, shown["importance"], height=0.65, xerr=margins, color=canvas.SKY, error_kw={"elinewidth": 0.9})
    ax.set_yticks(places, list(map(canvas.short_text, shown["column"])))
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.axvline(0, color="black", linewidth=0.8)
    return ax


def partial_dependence(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The mean risk at each value of a column: a line for numbers, and bars for levels.

    Args:
        table: The result of `ks.explain.partial_dependence`.
        ax: The axis to draw on. By default it is that of a new figure.

    Example:
        >>> table = pd.DataFrame({"value": ["I", "II"], "risk": [0.1, 0.25]})
        >>> [float(bar.get_height()) for bar in ks.plots.partial_dependence(table).patches]
        [0.1, 0.25]
    """
    ax = canvas.axis(ax, canvas.text(table.columns.name or "Value"), "Mean predicted risk", percent="y")
    if table["value"].dtype.kind in "iuf":
        ax.plot(table["value"], table["risk"], "o-", color=canvas.BLUE, markersize=3)
    else:
        ax.bar(list(map(canvas.text, table["value"])), table["risk"], width=0.6, color=canvas.BLUE)
    ax.set_ylim(0, 1.15 * table["risk"].max())
    return ax


def contributions(
    table: pd.DataFrame | pd.Series,
    X: Features | None = None,
    se: pd.DataFrame | pd.Series | None = None,
    top: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """For one subject, the steps from the baseline to their risk. For several, each column's contributions as dots.

    Args:
        table: The result of `ks.explain.contributions`, or some of its rows.
        X: Rows that include those subjects, by index. One subject's values are then written beside the columns' names,
            and several subjects' dots are coloured from blue for a low number to red for a high one.
        se: The standard errors, to draw a 95% interval on each of one subject's steps.
        top: How many columns to draw. The rest are added together.
        ax: The axis to draw on. By default it is that of a new figure.

    Example:
        >>> table = pd.DataFrame({"age": [0.05], "smoker": [-0.1], "baseline": [0.25]})
        >>> ax = ks.plots.contributions(table, pd.DataFrame({"age": [70], "smoker": [0]}))
        >>> [label.get_text() for label in ax.get_yticklabels()]
        ['smoker = 0', 'age = 70']
    """
    check_count("top", top)
    table = _as_rows(table)
    if "baseline" not in table or table.empty:
        raise ValueError("`table` must hold one or more rows of the result of ks.explain.contributions.")
    table = table.iloc[:: 1 + (len(table) - 1) // _MOST_SUBJECTS_DRAWN]
    values = pd.DataFrame() if X is None else _rows_of(as_table(X), table.index, "X")
    parts = table.drop(columns="baseline")
    largest = parts.abs().mean().nlargest(top).index
    shown = parts[largest]
    if parts.shape[1] > top:
        shown = shown.assign(**{f"{parts.shape[1] - top:,} more": parts.drop(columns=largest).sum(axis=1)})

    label = "Predicted risk" if len(table) == 1 else "Contribution to the risk"
    ax = canvas.axis(ax, label, "", percent="x", size=(6, 1.4 + 0.32 * shown.shape[1]))
    if len(table) == 1:
        errors = None if se is None else _rows_of(_as_rows(se), table.index, "se").iloc[0].reindex(shown.columns)
        _draw_steps(ax, shown.iloc[0], table["baseline"].iloc[0], errors)
        names = [f"{name} = {_value(values[name].iloc[0])}" if name in values else name for name in shown]
    else:
        _draw_dots(ax, shown, values)
        names = list(shown)
    ax.set_yticks(range(len(names)), list(map(canvas.short_text, names)))
    ax.set_ylim(len(names) - 0.4, -0.6)
    return ax


def population_shift(table: pd.DataFrame, top: int = 15, ax: Axes | None = None) -> Axes:
    """Each column's largest shift, with a 95% interval. Those that count as `moved` are filled.

    Args:
        table: The result of `ks.explain.population_shift`.
        top: How many columns to draw.
        ax: The axis to draw on. By default it is that of a new figure.

    Example:
        >>> table = pd.DataFrame({"column": ["age"], "term": ["mean"], "shift": [0.5], "se": [0.1], "moved": [True]})
        >>> ks.plots.population_shift(table).collections[-1].get_offsets().tolist()
        [[0.5, 0.0]]
    """
    check_count("top", top)
    known = table.dropna(subset="shift")
    shown = known.sort_values("moved", ascending=False, kind="stable").drop_duplicates("column").head(top)
    shift = shown["shift"].clip(-_LARGEST_SHIFT_DRAWN, _LARGEST_SHIFT_DRAWN)
    places = np.arange(len(shown))
    ax = canvas.axis(ax, "Shift, in standard deviations", "", size=(6, 1.2 + 0.27 * len(shown)))
    ax.axvline(0, color="black", linewidth=0.8)
    ax.hlines(places, shift - 1.96 * shown["se"], shift + 1.96 * shown["se"], canvas.BLUE, linewidth=0.9)
    fill = [canvas.BLUE if moved else "white" for moved in shown["moved"]]
    ax.scatter(shift, places, facecolors=fill, edgecolors=canvas.BLUE, zorder=3)
    names = (shown["column"] + " " + shown["term"]).mask(shown["term"] == "mean", shown["column"])
    ax.set_yticks(places, list(map(canvas.short_text, names)))
    ax.set_ylim(len(shown) - 0.4, -0.6)
    return ax


def _as_rows(table: pd.DataFrame | pd.Series) -> pd.DataFrame:
    return table.to_frame().T if isinstance(table, pd.Series) else table


def _rows_of(table: pd.DataFrame, index: pd.Index, role: str) -> pd.DataFrame:
    if table.index.equals(index):
        return table
    table = table[table.index.isin(index)]
    if not table.index.is_unique or not index.isin(table.index).all():
        raise ValueError(f"`{role}` must have each of the table's rows once, under the same index.")
    return table.loc[index]


def _value(value: object) -> str:
    if pd.isna(value):
        return "missing"
    return f"{value:.4g}" if isinstance(value, float | np.floating) else str(value)


def _draw_steps(ax: Axes, steps: pd.Series, baseline: float, errors: pd.Series | None) -> None:
    ends = baseline + steps.cumsum()
    colours = [canvas.VERMILION if step > 0 else canvas.BLUE for step in steps]
    margins = None if errors is None else 1.96 * errors.fillna(0)
    places = np.arange(len(steps))
    bars = ax.barh(places, steps, 0.6, ends - steps, color=colours, xerr=margins, error_kw={"elinewidth": 0.9})
    clear = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    ax.bar_label(bars, [f"{100 * step:+.1f}" for step in steps], padding=4, fontsize="small", bbox=clear)
    ax.axvline(baseline, color=canvas.GREY, linestyle=":", linewidth=1.2, label=f"Baseline, {baseline:.1%}")
    ax.axvline(ends.iloc[-1], color="black", linewidth=1, label=f"This subject, {ends.iloc[-1]:.1%}")
    ax.use_sticky_edges = False
    ax.margins(x=0.15)
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))


def _draw_dots(ax: Axes, parts: pd.DataFrame, values: pd.DataFrame) -> None:
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(parts))
    palette = colormaps["coolwarm"].with_extremes(bad=canvas.GREY)
    for place, (name, column) in enumerate(parts.items()):
        is_number = name in values and values[name].dtype.kind in "biuf"
        rank = values[name].astype(float).rank(pct=True) if is_number else np.full(len(parts), np.nan)
        ax.scatter(column, place + jitter, s=9, c=palette(np.asarray(rank)), linewidths=0)
    ax.axvline(0, color="black", linewidth=0.8)
    if not values.empty:
        kinds = {"Low value": to_hex(palette(0.1)), "High value": to_hex(palette(0.9)), "Label or gap": canvas.GREY}
        handles = [Line2D([], [], linestyle="", marker="o", color=colour, label=kind) for kind, colour in kinds.items()]
        ax.legend(handles=handles, frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
