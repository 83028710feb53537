"""How far a published equation is from its model: as it reports, and on rows that neither has seen."""

import warnings

import pandas as pd

import kerassurv as ks
from kerassurv.priors.distance import Distance

# Each cohort's unit, the times to publish, and the cause.
COHORTS = {
    "gbsg": ("days", [365, 1825], None),
    "rotterdam": ("days", [365, 1825], None),
    "flchain": ("days", [365, 1825, 3650], None),
    "mgus2": ("months", [60, 120], 1),
}
MODELS = {"linear cloglog": {"hidden": (), "family": "cloglog"}, "default": {}}


def compare(cohort, model):
    X, y = ks.datasets.load(cohort)
    unit, times, cause = COHORTS[cohort]
    ours = X.index.isin(X.sample(frac=0.75, random_state=0).index)
    net = ks.SurvivalNet(**MODELS[model]).fit(X[ours], y[ours])
    equation = net.to_equation(X[ours], times, unit, cause)
    new = Distance.between(equation.risk(X[~ours]), net.predict(X[~ours]).risk(times, cause))
    return {
        "cohort": cohort,
        "model": model,
        "terms": len(equation.score.terms),
        "mean, reported": equation.distance.mean,
        "mean, new rows": new.mean,
        "p95, reported": equation.distance.p95,
        "p95, new rows": new.p95,
    }


def run(options):
    # Some new rows are outside a range.
    with warnings.catch_warnings(action="ignore"):
        rows = [compare(cohort, model) for cohort in COHORTS for model in MODELS]
    yield "Difference in risk between an equation and its model", pd.DataFrame(rows)
