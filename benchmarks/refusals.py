"""What the checks refuse in real cohorts. Unless a refusal names a real code, slip or leak, its rule is wrong."""

import numpy as np
import pandas as pd

import kerassurv as ks
from benchmarks import cohorts
from kerassurv._core.problems import Refusal

# The checks do not depend on the network, so a small one will do.
SMALL = {"hidden": (8,), "epochs": 1, "folds": 1, "intervals": 8, "verbose": 0}


def refusals(X, y, X_new):
    """Each refusal's stage, column and words. What training refuses is trusted, so that prediction is tried too."""
    net = ks.SurvivalNet(**SMALL)
    try:
        net.fit(X, y)
    except Refusal as refusal:
        yield from (("fit", problem.column, problem.what) for problem in refusal.problems)
        columns = {problem.column for problem in refusal.problems}
        net.set_params(trusted="all" if None in columns else columns).fit(X, y)
    try:
        assert np.isfinite(net.predict(X_new).log_probs).all()
    except Refusal as refusal:
        yield from (("predict", problem.column, problem.what) for problem in refusal.problems)


def studies(options):
    rotterdam = ks.datasets.load("rotterdam")
    gbsg = ks.datasets.load("gbsg")
    yield "rotterdam to gbsg", *rotterdam, gbsg[0]
    yield "gbsg to rotterdam", *gbsg, rotterdam[0]
    for name in cohorts.SMALL_SETS[:2] if options.quick else cohorts.survset_names():
        X, y = cohorts.survset(name)
        train = np.random.default_rng(0).permutation(len(X)) < 0.7 * len(X)
        yield name, X[train], y[train], X[~train]


def run(options):
    rows = []
    tried = 0
    for name, X, y, X_new in studies(options):
        tried += 1
        rows += [(name, *found) for found in refusals(X, y, X_new)]
    table = pd.DataFrame(rows, columns=["Cohort", "Stage", "Column", "Problem"])
    yield f"Refusals: {len(table)}, in {table['Cohort'].nunique()} of {tried} cohorts", table
