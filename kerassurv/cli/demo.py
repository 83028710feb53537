"""The main job on real data: a small German cohort borrows from a Dutch model."""

from argparse import Namespace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import kerassurv as ks
from kerassurv._core.curves import Curves
from kerassurv.cli.wording import say

_LOCAL_ROWS = 150


def demo(options: Namespace) -> None:
    say("Training on 2,982 Rotterdam patients ...")
    external = ks.SurvivalNet().fit(*ks.datasets.load("rotterdam"))
    X, y = ks.datasets.load("gbsg")
    local = np.random.default_rng(0).permutation(len(X)) < _LOCAL_ROWS
    say(f"Training on {_LOCAL_ROWS} GBSG patients, alone and with the Rotterdam model as the prior ...")
    alone = ks.SurvivalNet().fit(X[local], y[local])
    net = ks.SurvivalNet().fit(X[local], y[local], prior=external)

    models = {"Local alone": alone, "Prior alone": external, "Borrowing": net}
    curves = {name: model.predict(X[~local]) for name, model in models.items()}
    _print_scores(y[~local], curves, until=net.edges_[-1])
    options.out.mkdir(parents=True, exist_ok=True)
    _draw(y[~local], curves, options.out / "borrowing.png")
    print(f"Plot:       {options.out / 'borrowing.png'}")
    print(f"SavedModel: {net.export(options.out / 'breast', times=[365, 730, 1825])}")


def _print_scores(y: pd.DataFrame, curves: dict[str, Curves], until: float) -> None:
    scores = {
        name: {
            "C": ks.metrics.concordance(y, each, until=until),
            "IBS": ks.metrics.integrated_brier_score(y, each),
            "INBLL": ks.metrics.integrated_nbll(y, each),
        }
        for name, each in curves.items()
    }
    print(f"\nOn the other {len(y)} GBSG patients (higher C is better; lower IBS and INBLL are):\n")
    print(pd.DataFrame(scores).T.to_string(float_format="{:.4f}".format), end="\n\n")


def _draw(y: pd.DataFrame, curves: dict[str, Curves], path: Path) -> None:
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.4), layout="constrained")
    ks.plots.brier_score(y, curves, ax=left)
    left.set(title="Prediction error on new patients", xlabel="Days")
    ks.plots.risk_groups(y, curves["Borrowing"], ax=right)
    right.set(title="The borrowing model's risk groups", xlabel="Days")
    figure.savefig(path, dpi=110)
