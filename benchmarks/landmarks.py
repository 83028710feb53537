"""Forecasts from landmarks beside a landmark Cox model, on the same rows and folds; and the time to make the rows."""

import time

import numpy as np
import pandas as pd
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv
from SurvSet.data import SurvLoader

import kerassurv as ks

# Each cohort's landmarks and horizon, in its own unit. They were set from its follow-up, before any model was run.
COHORTS = {
    "pbcseq": (np.arange(0, 2556, 365), 730),
    "csl": (np.arange(5), 2),
    "aids": ([0, 2, 6, 12], 6),
    "epileptic": ([0, 180, 365, 730], 365),
    "FRTCS": ([0, 365, 730, 1095], 730),
    "heart": ([0, 30, 90, 180], 180),
    "heartvalve": (np.arange(5), 3),
    "oldmort": ([60, 65, 70, 75], 5),
    "Rossi": ([0, 13, 26, 39], 13),
}
RIDGE = 1.0


def start_stop(name):
    """pbcseq's outcome is a transplant or death. The others are from SurvSet (Drysdale 2022)."""
    if name == "pbcseq":
        X, y = ks.datasets.load(name)
        return X, ks.outcomes(y["time"], y["event"] > 0, y["entry"], subject=y["subject"])
    table = SurvLoader().load_dataset(ds_name=name)["df"]
    table = table[table["time2"] > table["time"]].reset_index(drop=True)
    X = table.filter(regex="^num_").astype(float).join(table.filter(regex="^fac_").astype(str).astype("category"))
    return X, ks.outcomes(table["time2"], table["event"], table["time"], subject=table["pid"])


def cox_terms(X):
    """What an analyst would give it: logs of skewed results, and a quadratic in the landmark."""
    terms = pd.get_dummies(X, drop_first=True).astype(float)
    skewed = terms.columns[(terms.skew() > 1) & (terms.min() > 0)]
    terms[skewed] = np.log(terms[skewed])
    return terms.assign(landmark_squared=(X["landmark"] - X["landmark"].mean()) ** 2)


def landmark_cox(X, y, fold, horizon):
    """Out-of-fold curves of one ridge Cox model on the stacked rows (van Houwelingen 2007)."""
    terms = cox_terms(X)
    times = np.linspace(0, horizon, 101)[1:]
    survival = np.empty((len(X), len(times)))
    for held_out in (fold == each for each in fold.unique()):
        known = terms[~held_out]
        scaled = ((terms.fillna(known.median()) - known.mean()) / known.std().replace(0, 1)).to_numpy()
        outcomes = Surv.from_arrays(y["event"][~held_out], y["time"][~held_out])
        cox = CoxPHSurvivalAnalysis(alpha=RIDGE, ties="efron").fit(scaled[~held_out], outcomes)
        at_knots = np.pad(cox.predict_survival_function(scaled[held_out], True), ((0, 0), (1, 0)), constant_values=1)
        survival[held_out] = at_knots[:, np.searchsorted(cox.unique_times_, times, "right")]
    return ks.Curves.from_survival(times, survival)


def comparison(name, folds):
    at, horizon = COHORTS[name]
    X, y = ks.landmarks(*start_stop(name), at, horizon)
    study = ks.validate(ks.SurvivalNet(verbose=0), X, y, times=[horizon], folds=folds)
    curves = {"ours": study.curves, "Cox": landmark_cox(X, y, study.fold, horizon)}
    scores = ks.evaluate(y, curves, [horizon]).set_index(["metric", "model"])
    brier = 100 * scores.loc["integrated_brier_score", ["estimate", "se"]]
    return {
        "cohort": name,
        "subjects": y["subject"].nunique(),
        "rows": len(y),
        "IBS x 100": brier.loc["ours", "estimate"],
        "Cox's": brier.loc["Cox", "estimate"],
        "difference": brier.loc["ours - Cox", "estimate"],
        "its se": brier.loc["ours - Cox", "se"],
        "AUC": scores.loc[("auc", "ours"), "estimate"],
        "Cox's AUC": scores.loc[("auc", "Cox"), "estimate"],
    }


def speed(rows):
    """Twenty monthly rows a subject, in shuffled order, with ten columns of which a fifth are gaps."""
    rng = np.random.default_rng(0)
    subject, month = np.divmod(rng.permutation(rows), 20)
    X = pd.DataFrame(np.where(rng.random((rows, 10)) < 0.2, np.nan, rng.normal(size=(rows, 10)))).add_prefix("x")
    y = ks.outcomes(month + 1, (month == 19) & (rng.random(rows) < 0.5), month, subject=subject)
    for at, history in (([0, 3, 6, 9, 12], False), ("visits", False), ("visits", True)):
        start = time.perf_counter(), time.process_time()
        made = len(ks.landmarks(X, y, at, 6, history=history)[0])
        seconds = {"seconds": time.perf_counter() - start[0], "processor seconds": time.process_time() - start[1]}
        yield {"rows": rows, "at": str(at), "history": history, "rows made": made, **seconds}


def run(options):
    names = ["csl", "heart"] if options.quick else COHORTS
    scores = [comparison(name, folds=3 if options.quick else 5) for name in names]
    yield "Landmarks: the defaults beside a landmark Cox model, out of fold", pd.DataFrame(scores)
    yield "Landmarks: making the rows", pd.DataFrame(speed(100_000 if options.quick else 1_000_000))
