"""Plots of predicted curves alone."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes

from kerassurv._core.causes import Cause
from kerassurv._core.curves import Curves
from kerassurv._core.problems import Note
from kerassurv._core.types import Features, FittedNet
from kerassurv.plots import canvas

_MOST_CURVES = 200
_EVEN_TIMES = 200
_MOST_EDGES = 500

# The values `(rows, times)` to draw for some curves.
_Values = Callable[[Curves, np.ndarray], np.ndarray]


def survival(
    curves: Curves | FittedNet,
    labels: Sequence[object] | None = None,
    ax: Axes | None = None,
    *,
    X: Features | None = None,
    level: float = 0.95,
) -> Axes:
    """Each row's survival. More than seven rows are drawn faintly, 200 at most, under the mean of all.

    Args:
        curves: The predictions. Those that answer only at published times are drawn as points. Or a fitted
            `SurvivalNet`, to draw the rows of `X` with their intervals.
        labels: A name for each row. With them, every row gets a line of its own.
        ax: The axis to draw on. By default it is that of a new figure.
        X: With a `SurvivalNet`, up to seven rows.
        level: The confidence level of the intervals, at each time by itself.

    Example:
        >>> curves = ks.Curves.from_survival([1, 5], [[0.9, 0.6], [0.8, 0.3]])
        >>> ax = ks.plots.survival(curves, labels=["Treated", "Untreated"])
        >>> ax.lines[1].get_label(), ax.lines[1].get_xydata()[-1].round(2)
        ('Untreated', array([5. , 0.3]))
    """
    predicted = _predicted(curves, X)
    ax = _draw_rows(predicted, labels, Curves.survival, "Survival", ax)
    if X is not None:
        times = _times_to_draw(predicted)
        low, high = _interval(curves, X, times, level, None)
        _draw_bands(ax, times, 1 - high, 1 - low, level)
    ax.set_ylim(0, 1.02)
    return ax


def incidence(
    curves: Curves | FittedNet,
    cause: Cause = None,
    labels: Sequence[object] | None = None,
    ax: Axes | None = None,
    *,
    X: Features | None = None,
    level: float = 0.95,
) -> Axes:
    """Each row's risk of one cause. With several causes and none chosen, the rows' mean risk of each, stacked.

    Args:
        curves: The predictions. Those that answer only at published times are drawn as points, and not stacked.
            Or a fitted `SurvivalNet`, as in `survival`.
        cause: The number or the label of the cause to draw.
        labels: A name for each row; or for each cause, if all are drawn.
        ax: The axis to draw on. By default it is that of a new figure.
        X, level: As in `survival`.

    Example:
        >>> curves = ks.Curves.from_incidence([5], [[[0.2, 0.1]]])
        >>> ks.plots.incidence(curves, cause=2).lines[0].get_xydata()[-1].round(2)
        array([5. , 0.1])
    """
    predicted = _predicted(curves, X)
    number = predicted.cause_number(cause)
    if cause is None and predicted.causes > 1:
        if X is not None:
            raise ValueError("Intervals are drawn for one cause at a time. Pass `cause`.")
        ax = _draw_causes(predicted, labels, ax)
    else:
        what = canvas.risk_label(number) if number == cause else f"Cumulative incidence of {canvas.text(cause)}"
        ax = _draw_rows(predicted, labels, lambda part, times: part.risk(times, number), what, ax)
    if X is not None:
        times = _times_to_draw(predicted)
        _draw_bands(ax, times, *_interval(curves, X, times, level, number), level)
    ax.set_ylim(bottom=0)
    return ax


def _predicted(given: Curves | FittedNet, X: Features | None) -> Curves:
    if isinstance(given, Curves) != (X is None):
        raise ValueError("Pass either curves alone, or a fitted SurvivalNet with X=rows to draw their intervals too.")
    if isinstance(given, Curves):
        return given
    curves = given.predict(X)
    if len(curves) > len(canvas.COLOURS):
        raise ValueError(f"Intervals can be drawn for {len(canvas.COLOURS)} rows at most. `X` has {len(curves):,}.")
    return curves


def _interval(
    net: FittedNet, X: Features, times: np.ndarray, level: float, cause: int | None
) -> tuple[np.ndarray, np.ndarray]:
    # `predict` has already warned of these rows.
    with warnings.catch_warnings(action="ignore", category=Note):
        return net.predict_interval(X, times, level, cause)


def _draw_bands(ax: Axes, times: np.ndarray, low: np.ndarray, high: np.ndarray, level: float) -> None:
    for number, ends in enumerate(zip(low, high, strict=True)):
        ax.fill_between(times, *ends, color=canvas.colour(number), alpha=0.18, linewidth=0)
    ax.legend(frameon=False, title=f"With {100 * level:.4g}% intervals")


def _draw_rows(curves: Curves, labels: Sequence[object] | None, values: _Values, what: str, ax: Axes | None) -> Axes:
    if labels is not None and len(labels) != len(curves):
        raise ValueError(f"There are {len(labels)} labels for {len(curves):,} curves.")
    ax = canvas.axis(ax, "Time", what, percent="y")
    times = _times_to_draw(curves)
    style = canvas.line_or_points(curves)
    if labels is None and len(curves) > len(canvas.COLOURS):
        some = values(_thinned(curves, _MOST_CURVES), times)
        mean = values(_thinned(curves, canvas.MOST_ROWS_IN_A_MEAN), times).mean(0)
        ax.plot(times, some.T, style, color=canvas.BLUE, alpha=0.15, linewidth=0.7)
        ax.plot(times, mean, style, color="black", linewidth=2, label="Mean")
    else:
        rows = range(len(curves)) if curves.index is None else curves.index
        names = [f"Row {row}" for row in rows] if labels is None else labels
        for number, (name, line) in enumerate(zip(names, values(curves, times), strict=True)):
            ax.plot(times, line, style, color=canvas.colour(number), label=canvas.text(name))
    ax.set_xlim(0, _right_end(curves))
    ax.legend(frameon=False)
    return ax


def _draw_causes(curves: Curves, labels: Sequence[object] | None, ax: Axes | None) -> Axes:
    ax = canvas.axis(ax, "Time", "Cumulative incidence", percent="y")
    times = _times_to_draw(curves)
    causes = range(1, curves.causes + 1)
    sample = _thinned(curves, canvas.MOST_ROWS_IN_A_MEAN)
    means = [sample.risk(times, cause).mean(0) for cause in causes]
    names = [f"Cause {cause}" for cause in causes] if labels is None else list(map(canvas.text, labels))
    if curves.origin.only_own_times:
        for number, (name, mean) in enumerate(zip(names, means, strict=True)):
            ax.plot(times, mean, "o", color=canvas.colour(number), label=name)
    else:
        ax.stackplot(times, means, labels=names, colors=canvas.COLOURS, alpha=0.85)
    ax.set_xlim(0, _right_end(curves))
    ax.legend(frameon=False, loc="upper left", reverse=True)
    return ax


def _times_to_draw(curves: Curves) -> np.ndarray:
    if curves.origin.only_own_times:
        return np.array(curves.origin.own_times)
    edges = curves.edges[:: 1 + len(curves.edges) // _MOST_EDGES]
    times = np.union1d(np.linspace(0, curves.horizon, _EVEN_TIMES), edges)
    if curves.interpolation == "step":
        # Each step needs a point just before it, though not so close that the two count as one time.
        times = np.union1d(times, times * (1 - 1e-7))
    return canvas.with_jumps(times, curves)


def _right_end(curves: Curves) -> float:
    """A point at the horizon needs room beside it."""
    return curves.horizon * (1.05 if curves.origin.only_own_times else 1)


def _thinned(curves: Curves, most: int) -> Curves:
    return curves[:: 1 + (len(curves) - 1) // most]
