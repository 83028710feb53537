"""The exact linear model beside lifelines' Cox model, and `predict_interval` beside `predict`. Imports are left out."""

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter

import kerassurv as ks
from benchmarks.speed import cohort, in_new_process, timed

TIMES = [0.5, 1, 2]


def table(rows):
    x, y, _ = cohort(rows, 20)
    return pd.DataFrame(x).add_prefix("x"), y


def our_first_fit(rows, folds):
    X, y = table(rows)
    net = ks.SurvivalNet(hidden=(), family="cloglog", penalty=0, folds=folds)
    coefficients = ks.explain.coefficients
    return timed(lambda: coefficients(net.fit(X, y)))


def their_first_fit(rows):
    joined = pd.concat(table(rows), axis=1)
    return timed(lambda: CoxPHFitter().fit(joined, "time", "event").summary)


def predictions(settings, rows):
    """Seconds for the risks and for their intervals: in a first call, and in a later one."""
    net = ks.SurvivalNet(verbose=0, trusted="all", **settings).fit(*table(2_000))
    X = table(rows)[0]
    works = [lambda: net.predict(X).risk(TIMES), lambda: net.predict_interval(X, TIMES)]
    return [[timed(work) for work in works] for _ in range(2)]


def run(options):
    rounds = range(1 if options.quick else 3)
    found = []
    for rows in (2_000, 20_000 if options.quick else 200_000):
        theirs = np.median([in_new_process(their_first_fit, rows) for _ in rounds])
        for folds in (5, 1):
            ours = np.median([in_new_process(our_first_fit, rows, folds) for _ in rounds])
            found.append((rows, folds, ours, theirs, theirs / ours))
    columns = ["Rows", "Folds", "kerassurv, s", "lifelines, s", "Ratio"]
    yield "Hazard ratios with intervals, 20 columns, first fit in a process", pd.DataFrame(found, columns=columns)

    rows = 10_000 if options.quick else 100_000
    found = []
    for name, settings in {"Default": {}, "hidden=()": {"hidden": ()}}.items():
        seconds = np.median([in_new_process(predictions, settings, rows) for _ in rounds], axis=0)
        for call, (risks, intervals) in zip(("First", "Later"), seconds, strict=True):
            found.append((name, call, risks, intervals, risks / intervals))
    columns = ["Model", "Call", "predict, s", "predict_interval, s", "Ratio"]
    yield f"Three times for {rows:,} rows", pd.DataFrame(found, columns=columns)
