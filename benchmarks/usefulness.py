"""Seconds for calibration, net benefit, subgroups, explanations and the report; beside peers where they have one."""

import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

import kerassurv as ks

HORIZON = 1.5
THRESHOLDS = np.arange(1, 100) / 100
# The peers are timed up to this many rows.
MOST_ROWS_FOR_PEERS = 100_000


def timed(work, repeats):
    """The least time, and the result."""
    results = []
    return min(timeit.repeat(lambda: results.append(work()), number=1, repeat=repeats)), results[-1]


def cox_terms(risk, spline):
    z = np.log(-np.log1p(-risk))
    if not spline:
        return pd.DataFrame({"z": z})
    first, middle, last = np.quantile(z, [0.1, 0.5, 0.9])
    cubes = np.maximum(z[:, None] - [first, middle, last], 0) ** 3
    return pd.DataFrame({"z": z, "bend": cubes @ [last - middle, first - last, middle - first] / (last - first) ** 3})


def cox_by_lifelines(y, risk, spline):
    terms = cox_terms(risk, spline)
    event = (y["event"] > 0) & (y["time"] <= HORIZON)
    fit = CoxPHFitter().fit(terms.assign(time=y["time"].clip(upper=HORIZON), event=event), "time", "event")
    if not spline:
        return fit.params_["z"]
    return np.abs(1 - fit.predict_survival_function(terms, [HORIZON]).to_numpy()[0] - risk).mean()


def slope_by_scikit_survival(y, risk):
    outcome = Surv.from_arrays((y["event"] > 0) & (y["time"] <= HORIZON), y["time"].clip(upper=HORIZON))
    return CoxPHSurvivalAnalysis(ties="efron").fit(cox_terms(risk, spline=False), outcome).coef_[0]


def benefit_by_scikit_survival(y, risk):
    event, time = y["event"].to_numpy() > 0, y["time"].to_numpy()
    benefits = np.zeros(len(THRESHOLDS))
    for place, threshold in enumerate(THRESHOLDS):
        treated = risk > threshold
        if treated.any():
            times, survival = kaplan_meier_estimator(event[treated], time[treated])
            observed = 1 - np.append(1, survival)[np.searchsorted(times, HORIZON, "right")]
            benefits[place] = treated.mean() * (observed - threshold) / (1 - threshold)
    return benefits


def beside_peers(rows):
    _, y, truth = ks.datasets.frailty(rows)
    risk = truth.risk(HORIZON)
    slope = partial(ks.metrics.cox_calibration_slope, y, truth, HORIZON)
    races = [
        ("Cox calibration slope", slope, "lifelines", partial(cox_by_lifelines, y, risk, spline=False)),
        ("Cox calibration slope", slope, "scikit-survival", partial(slope_by_scikit_survival, y, risk)),
        (
            "ICI",
            lambda: ks.metrics.calibration_error(y, truth, HORIZON)["ici"],
            "lifelines",
            partial(cox_by_lifelines, y, risk, spline=True),
        ),
        (
            "Net benefit, 99 thresholds",
            lambda: ks.metrics.net_benefit(y, truth, HORIZON)["model"].to_numpy(),
            "scikit-survival",
            partial(benefit_by_scikit_survival, y, risk),
        ),
    ]
    repeats = 5 if rows <= 1_000 else 1
    for work, ours, peer, theirs in races:
        seconds, found = timed(ours, repeats)
        peer_seconds, expected = timed(theirs, repeats) if rows <= MOST_ROWS_FOR_PEERS else (np.nan, np.nan)
        yield work, rows, seconds, peer, peer_seconds, peer_seconds / seconds, pd.Series(abs(found - expected)).max()


def alone(net, rows, folder):
    X, y, _ = ks.datasets.frailty(rows, seed=1)
    curves = net.predict(X)
    works = {
        "evaluate, 10 subgroups": lambda: ks.evaluate(y, curves, [HORIZON], by=np.arange(rows) % 10),
        "population_shift": lambda: ks.explain.population_shift(net, X),
        "contributions": lambda: ks.explain.contributions(net, X, HORIZON),
        "report.write": lambda: ks.report.write(Path(folder, "report.html"), net, X, y, [HORIZON]),
    }
    return {"rows": rows} | {name: timed(work, 1)[0] for name, work in works.items()}


def run(options):
    sizes = [500, 20_000] if options.quick else [500, 100_000, 1_000_000]
    columns = ["work", "rows", "kerassurv", "peer", "peer's seconds", "ratio", "largest difference"]
    races = [race for rows in sizes for race in beside_peers(rows)]
    yield "Calibration and net benefit, seconds", pd.DataFrame(races, columns=columns)

    X, y, _ = ks.datasets.frailty(500)
    net = ks.SurvivalNet(verbose=0).fit(X, y)
    with tempfile.TemporaryDirectory() as folder:
        table = pd.DataFrame([alone(net, rows, folder) for rows in sizes[:2]])
    yield "Subgroups, explanations and the report for a default network of 3 columns, seconds", table
