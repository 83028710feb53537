"""Seconds beside lifelines and scikit-survival, where they do the same job. Each side has been called once before."""

import numpy as np
import pandas as pd
from lifelines import AalenJohansenFitter, CoxPHFitter, CoxTimeVaryingFitter, KaplanMeierFitter
from lifelines.calibration import survival_probability_calibration
from lifelines.utils import k_fold_cross_validation
from sksurv import metrics
from sksurv.util import Surv

import kerassurv as ks
from benchmarks.speed import cohort, timed

TIMES = np.linspace(0.2, 2, 10)


def cox(**options):
    return ks.SurvivalNet(hidden=(), family="cloglog", penalty=0, verbose=0, **options)


def scores(y, curves):
    pair = Surv.from_arrays(y["event"] > 0, y["time"])
    yield (
        "Integrated Brier score",
        "scikit-survival",
        lambda: ks.metrics.integrated_brier_score(y, curves, TIMES),
        lambda: metrics.integrated_brier_score(pair, pair, curves.survival(TIMES), TIMES),
    )
    yield (
        "AUC at ten times",
        "scikit-survival",
        lambda: ks.metrics.auc(y, curves, TIMES),
        lambda: metrics.cumulative_dynamic_auc(pair, pair, curves.risk(TIMES), TIMES),
    )
    yield (
        "Concordance",
        "scikit-survival",
        lambda: ks.metrics.concordance(y, curves),
        lambda: metrics.concordance_index_censored(y["event"] > 0, y["time"], curves.risk(1)),
    )


def marginals(X, y):
    yield (
        "Kaplan-Meier",
        "lifelines",
        lambda: ks.marginal_curves(y),
        lambda: KaplanMeierFitter().fit(y["time"], y["event"]),
    )
    two = ks.outcomes(y["time"], y["event"] * (1 + (X["x3"] > 0)))
    yield (
        "Aalen-Johansen",
        "lifelines",
        lambda: ks.marginal_curves(two),
        lambda: AalenJohansenFitter(calculate_variance=False).fit(two["time"], two["event"], 1),
    )


def models(X, y, curves):
    joined = X.join(y)
    fitted = CoxPHFitter().fit(joined, "time", "event")
    yield (
        "Calibration error at one time",
        "lifelines",
        lambda: ks.metrics.calibration_error(y, curves, 1),
        lambda: survival_probability_calibration(fitted, joined, 1),
    )
    yield (
        "Five-fold validation of a Cox model",
        "lifelines",
        lambda: ks.validate(cox(), X, y, times=[1]),
        lambda: k_fold_cross_validation(CoxPHFitter(), joined, "time", "event", scoring_method="concordance_index"),
    )

    # Each subject's follow-up in two stretches, between which one feature changes.
    half = y["time"] / 2
    first = X.assign(start=0.0, stop=half, event=0)
    second = X.assign(start=half, stop=y["time"], event=y["event"], x4=X["x4"] + X["x5"].abs())
    visits = pd.concat([first, second]).reset_index(names="id")
    stretches = ks.outcomes(visits["stop"], visits["event"], visits["start"], subject=visits["id"])
    yield (
        "Hazard ratios from start/stop rows",
        "lifelines",
        lambda: ks.explain.coefficients(cox(folds=1).fit(visits[X.columns], stretches)),
        lambda: CoxTimeVaryingFitter().fit(visits, id_col="id", event_col="event").summary,
    )


def works(rows):
    x, y, rate = cohort(rows, 10)
    X = pd.DataFrame(x).add_prefix("x")
    curves = ks.Curves.from_hazards([0, 4], 4 * rate[:, None, None])
    return [*scores(y, curves), *marginals(X, y), *models(X, y, curves)]


def run(options):
    for *_, ours, theirs in works(200):
        ours()
        theirs()
    found = [
        (name, peer, rows, timed(ours), timed(theirs))
        for rows in ((500,) if options.quick else (500, 10_000))
        for name, peer, ours, theirs in works(rows)
    ]
    table = pd.DataFrame(found, columns=["Work", "Peer", "Subjects", "kerassurv, s", "Peer's, s"])
    yield "Beside lifelines and scikit-survival", table.assign(Ratio=table["Peer's, s"] / table["kerassurv, s"])
