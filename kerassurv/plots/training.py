"""Plots of how a fit went."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from kerassurv._core.types import FittedNet
from kerassurv.plots import canvas

# It is not imported, since plots load without TensorFlow.
type KerasHistory = Any


def history(fitted: FittedNet | KerasHistory, ax: Axes | None = None) -> Axes:
    """The training and held-out loss by epoch, with the best epoch marked.

    Args:
        fitted: A fitted `SurvivalNet`, which is drawn at its `eta_`; or the `History` that Keras's `fit` returns.
        ax: The axis to draw on. By default it is that of a new figure.

    Example:
        >>> from types import SimpleNamespace as History
        >>> log = History(epoch=[0, 1, 2], history={"loss": [3.0, 2.0, 1.0], "val_loss": [3.0, 2.5, 2.8]})
        >>> best = ks.plots.history(log).lines[-1]
        >>> best.get_label(), best.get_xydata()
        ('Best epoch', array([[2. , 2.5]]))
    """
    log = _losses_by_epoch(fitted)
    ax = canvas.axis(ax, "Epoch", "Loss per row")
    ax.plot(log["epoch"], log["loss"], color=canvas.BLUE, label="Training")
    if "val_loss" in log:
        best = log.loc[log["val_loss"].idxmin()]
        ax.plot(log["epoch"], log["val_loss"], color=canvas.VERMILION, label="Held out")
        ax.plot(best["epoch"], best["val_loss"], "o", color=canvas.VERMILION, label="Best epoch")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
    return ax


def eta_path(net: FittedNet, ax: Axes | None = None) -> Axes:
    """The cross-validated score at each eta, against the priors alone. Bars are one paired standard error.

    Args:
        net: A `SurvivalNet` that was fitted with a prior, on two or more folds.
        ax: The axis to draw on. By default it is that of a new figure.

    Example:
        >>> X, y, truth = ks.datasets.frailty(100)
        >>> net = ks.SurvivalNet(eta=[0, 1, 10], epochs=2, repeats=1).fit(X, y, prior=truth)
        >>> [label.get_text() for label in ks.plots.eta_path(net).get_xticklabels()]
        ['0\\n(local alone)', '1', '10']
    """
    table = net.borrowing_
    if table is None:
        raise ValueError("This model has no borrowing_ table: it needs a prior, and two or more folds.")
    metric = table["metric"].iloc[0].replace("_", " ").replace("brier", "Brier")
    ax = canvas.axis(ax, "Weight of the prior, eta", f"Cross-validated {metric}")
    _draw_etas(ax, table[table["eta"].notna()])
    _draw_other_models(ax, table[table["eta"].isna()])
    # The lines and bars leave no corner free.
    ax.legend(frameon=False, markerscale=0.7, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax


def _losses_by_epoch(fitted: FittedNet | KerasHistory) -> pd.DataFrame:
    if hasattr(fitted, "history_"):
        return fitted.history_[fitted.history_["eta"] == fitted.eta_]
    return pd.DataFrame(fitted.history).assign(epoch=np.add(fitted.epoch, 1))


def _draw_etas(ax: Axes, path: pd.DataFrame) -> None:
    places = np.arange(len(path))
    ax.errorbar(places, path["score"], path["gain_se"], fmt="o-", color=canvas.BLUE, markersize=4, elinewidth=0.8)
    kept = path["share"].to_numpy() > 0
    ax.scatter(
        places[kept],
        path["score"][kept],
        s=60 + 300 * path["share"][kept],
        color=canvas.BLUE,
        alpha=0.25,
        linewidths=0,
        label="Share of the model",
    )
    ax.set_xticks(places, [f"{eta:g}" if eta else "0\n(local alone)" for eta in path["eta"]])


def _draw_other_models(ax: Axes, models: pd.DataFrame) -> None:
    for number, (name, score) in enumerate(zip(models["model"], models["score"], strict=True), 1):
        label = canvas.text(name[:1].upper() + name[1:])
        ax.axhline(score, color=canvas.colour(number), linestyle="--", linewidth=1.2, label=label)
