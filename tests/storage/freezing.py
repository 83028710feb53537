"""Writes models, an export and an equation in today's format, with their answers. Run it once, at its release.

Each file's rows and outcomes are stored beside it, so that no later change to a simulator can reach them.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import kerassurv as ks
from kerassurv._format.config import FORMAT_VERSION
from tests import backbones

FROZEN = Path(__file__).parents[1] / "frozen"
TIMES = [0.3, 1.0, 1.9]
SHOWN = 6
SMALL = {"hidden": (6,), "intervals": 6, "folds": 3, "repeats": 1, "epochs": 8, "learning_rate": 0.02, "verbose": 0}
TABLES = ("history_", "borrowing_", "prior_calibration_", "coefficients_")


def rows_of(folder, name):
    """The features and outcomes that a file was fitted on."""
    table = pd.read_csv(folder / "cohort.csv")
    X = table[["age", "marker", "stage", "site"]]
    y = ks.outcomes(table["time"], table["cause"] if name == "competing_with_prior" else table["cause"] > 0)
    if name.endswith("backbone"):
        return {"image": np.load(folder / "images.npy"), "table": X}, y
    if name == "wide":
        return pd.DataFrame(np.load(folder / "wide.npy")).add_prefix("gene"), y
    return (X.drop(columns="site") if name in ("linear", "equation") else X), y


def answers(net, X, y):
    """All that a user can get from a model, as plain values."""
    curves = net.predict(X)
    causes = range(1, curves.causes + 1)
    found = {
        "risk": [curves.risk(TIMES, cause)[:SHOWN].tolist() for cause in causes],
        "values": [net.eta_, net.cv_score_, net.regression_share_, *net.edges_],
        "parameters": {name: str(net.get_params()[name]) for name in ("family", "hidden", "folds", "bins")},
        "tables": {name: table.to_dict("list") for name in TABLES if (table := getattr(net, name)) is not None},
        "knows_its_rows": _is_apparent(y[:100], curves[:100]),
    }
    if isinstance(X, pd.DataFrame):
        found["intervals"] = [np.array(net.predict_interval(X[:SHOWN], TIMES, cause=each)).tolist() for each in causes]
        found["refuses"] = net.check(X.assign(**{X.columns[0]: 1e6}))["column"].tolist()
    return found


def _is_apparent(y, curves):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        ks.metrics.concordance(y, curves)
    return any("apparent" in str(each.message) for each in said)


def _write_cohort(folder, rows=150):
    rng = np.random.default_rng(0)
    z = rng.normal(size=rows)
    time = rng.exponential(np.exp(-z))
    table = {
        "age": (60 + 8 * z).round(1),
        "marker": np.where(rng.random(rows) < 0.1, np.nan, rng.gamma(4, size=rows).round(2)),
        "stage": rng.choice(["low", "high", None], rows, p=[0.5, 0.4, 0.1]),
        "site": [f"site {letter}" for letter in np.resize(list("abcdefghijklmnopqr"), rows)],
        "time": np.minimum(time, 2).round(4),
        "cause": (time < 2) * rng.integers(1, 3, rows),
    }
    pd.DataFrame(table).to_csv(folder / "cohort.csv", index=False)
    np.save(folder / "images.npy", np.clip(rng.normal(128 + 35 * z, 15, (1, 6, 6, rows)).T, 0, 255).astype("uint8"))
    np.save(folder / "wide.npy", rng.normal(0.3 * z, 1, (260, rows)).T.astype("float16"))


def _prior(X):
    rate = np.exp((X["age"].to_numpy() - 60) / 8)
    return ks.Curves.from_hazards([0, 2], np.tile(rate[:, None, None], 2))


def _models():
    """Each file's name, its estimator and its prior."""
    yield "competing_with_prior", ks.SurvivalNet(**SMALL, bins=3), _prior
    yield "wide", ks.SurvivalNet(**SMALL), None
    yield "proportional_frailty", ks.SurvivalNet(**SMALL, family="gamma", batch_norm=True), None
    yield "neural_frailty", ks.SurvivalNet(**SMALL, family="igg", proportional=False), None
    yield "linear", ks.SurvivalNet(hidden=(), family="cloglog", intervals=6), None
    yield "trained_backbone", ks.SurvivalNet(**SMALL, backbone=backbones.cnn), None
    yield "frozen_backbone", ks.SurvivalNet(**SMALL, backbone=backbones.brightness), None


def compute_prior_risks(prior, directory):
    X, _ = rows_of(directory, "equation")
    return prior.risk(X.dropna()[:SHOWN], times=TIMES).tolist()


def compute_path_risks(net):
    return net.predict_path({"marker": [2.0, 6.0, 3.0]}, entry=[0, 0.5, 0], subject=[1, 1, 2]).risk(TIMES).tolist()


def freeze_priors_and_paths(directory):
    """Write each parametric and grouped kind of prior file, and a model of start/stop rows."""
    terms = {"age - 60": 0.08, "log(marker)": -0.2}

    def build_cox_equation(survival):
        return ks.priors.CoxEquation(terms, centre=0, baseline_survival=dict(zip(TIMES, survival, strict=True)))

    priors = {
        "aft": ks.priors.AFTEquation(terms, distribution="loglogistic", intercept=0.3, scale=0.8, horizon=2),
        "royston_parmar": ks.priors.RoystonParmar(terms, baseline=[-0.3, 1.2, 0.05], knots=[0.1, 0.8, 2], horizon=2),
        "grouped": ks.priors.ByGroup(
            "stage", {"low": build_cox_equation([0.9, 0.7, 0.5]), "high": build_cox_equation([0.8, 0.5, 0.3])}
        ),
    }
    expected = {}
    for name, prior in priors.items():
        ks.priors.save(prior, directory / f"{name}.toml", time_unit="years")
        expected[name] = compute_prior_risks(prior, directory)

    X, y = rows_of(directory, "linear")
    halves = pd.concat([y.assign(entry=0, time=y["time"] / 2, event=0), y.assign(entry=y["time"] / 2)])
    marker = np.append(X["marker"], X["marker"] + (X["age"] - 60) / 8)
    net = ks.SurvivalNet(**SMALL).fit({"marker": marker}, halves.assign(subject=halves.index).reset_index(drop=True))
    net.save(directory / "start_stop.keras")
    expected["start_stop"] = compute_path_risks(net)
    (directory / "priors_and_paths.json").write_text(json.dumps(expected), "utf-8")


def main():
    folder = FROZEN / f"format_{FORMAT_VERSION}"
    # It fails if the folder is there: a released format's files are never written again.
    folder.mkdir()
    _write_cohort(folder)
    expected = {}
    nets = {}
    for name, net, prior in _models():
        X, y = rows_of(folder, name)
        nets[name] = net.fit(X, y, prior)
        net.save(folder / f"{name}.keras")
        expected[name] = answers(net, X, y)

    nets["linear"].export(folder / "export", TIMES)
    X, _ = rows_of(folder, "equation")
    equation = nets["linear"].to_equation(X, TIMES, "years")
    ks.priors.save(equation, folder / "equation.toml")
    expected["equation"] = equation.risk(X[:SHOWN]).tolist()
    (folder / "answers.json").write_text(json.dumps(expected), "utf-8")
    freeze_priors_and_paths(folder)


if __name__ == "__main__":
    main()
