"""The borrowing scenarios. Regret is our IBS x 100 minus the best of three simple alternatives."""

import copy
from functools import cached_property

import numpy as np
import pandas as pd

import kerassurv as ks
from benchmarks import cohorts

PAPER_ETAS = list(range(11))


def shifted(model):
    def predict(X):
        curves = model.predict(X)
        odds = np.exp(curves.log_probs[..., 1:] - curves.log_probs[..., :1] + 1.0)
        return ks.Curves.from_hazards(curves.edges, np.log1p(odds))

    return predict


def fitted(X, y):
    return ks.SurvivalNet(verbose=0).fit(X, y)


class Scenarios:
    """Each scenario gives the cohort to draw from, the local size, and the prior. A prior is fitted when asked for."""

    def __init__(self, folder, seed):
        self._folder = folder
        self._seed = seed

    def same(self):
        return *self._local_support, self._full.predict

    def shifted(self):
        return *self._local_support, shifted(self._full)

    def wrong(self):
        centre = self._support["external"][0].mean()
        # Mirrored values are impossible ones, which the model would refuse.
        gullible = copy.copy(self._full).set_params(trusted="all")
        return *self._local_support, lambda X: gullible.predict(2 * centre - X)

    def partial(self):
        X, y = self._support["external"]
        return *self._local_support, fitted(X.iloc[:, 7:], y).predict

    def gbsg(self):
        return *ks.datasets.load("gbsg"), 150, fitted(*ks.datasets.load("rotterdam")).predict

    def pbc3(self):
        return *cohorts.pbc3(), 150, fitted(*cohorts.mayo_pbc()).predict

    def nwts(self):
        return *cohorts.wilms_trial(4), 300, fitted(*cohorts.wilms_trial(3)).predict

    @cached_property
    def _support(self):
        X, y = cohorts.paper_set("SUPPORT", self._folder)
        external = np.random.default_rng(self._seed).permutation(len(X)) < 6_000
        return {"external": (X[external], y[external]), "local": (X[~external], y[~external])}

    @property
    def _local_support(self):
        return *self._support["local"], 440

    @cached_property
    def _full(self):
        return fitted(*self._support["external"])


SCENARIOS = {
    "same": ("Same population", Scenarios.same),
    "shifted": ("Shifted", Scenarios.shifted),
    "wrong": ("Wrong", Scenarios.wrong),
    "partial": ("Partial", Scenarios.partial),
    "gbsg": ("Rotterdam to GBSG", Scenarios.gbsg),
    "pbc3": ("Mayo Clinic to PBC3", Scenarios.pbc3),
    "nwts": ("NWTS-3 to NWTS-4", Scenarios.nwts),
}


def draws(X, y, size, count, seed):
    """Local rows, test rows, and a function that scores survival on the test rows."""
    for draw in range(count):
        local = np.random.default_rng([seed, draw]).permutation(len(X)) < size
        times = np.linspace(0, np.quantile(y["time"][~local], 0.95), 100)

        def score(survival, test=y[~local], times=times):
            return 100 * ks.metrics.integrated_brier_score(test, ks.Curves.from_survival(times, survival), times)

        yield local, times, score


def run(options):
    chosen = options.scenario or list(SCENARIOS)
    if unknown := [key for key in chosen if key not in SCENARIOS]:
        raise SystemExit(f"No such scenario: {', '.join(unknown)}. They are {', '.join(SCENARIOS)}.")
    scenarios = Scenarios(options.data, seed=0)
    rows = []
    for name, prepare in (SCENARIOS[key] for key in chosen):
        X, y, size, prior = prepare(scenarios)
        scores = []
        for local, times, score in draws(X, y, size, 2 if options.quick else 30, seed=0):
            fits = {
                "Local alone": fitted(X[local], y[local]).predict,
                "Prior alone": prior,
                "Paper's method": ks.SurvivalNet(eta=PAPER_ETAS, verbose=0).fit(X[local], y[local], prior).predict,
                "kerassurv": ks.SurvivalNet(verbose=0).fit(X[local], y[local], prior).predict,
            }
            curves = {label: predict(X[~local]).survival(times, extrapolate=True) for label, predict in fits.items()}
            curves["Mean of both"] = (curves["Local alone"] + curves["Prior alone"]) / 2
            scores.append({label: score(survival) for label, survival in curves.items()})
        scores = pd.DataFrame(scores)[["Local alone", "Prior alone", "Mean of both", "Paper's method", "kerassurv"]]
        regret = scores["kerassurv"] - scores[scores.iloc[:, :3].mean().idxmin()]
        rows.append({"Scenario": name, **scores.mean(), "Regret": regret.mean(), "SE": regret.sem()})
    yield "Borrowing: IBS x 100", pd.DataFrame(rows)
