"""How often the 95% intervals of `ks.evaluate` hold the true value, which is taken from a huge cohort."""

import numpy as np
import pandas as pd

import kerassurv as ks

SETTINGS = {
    "One cause": (ks.datasets.frailty, 1.5, None, False),
    "Tied times": (ks.datasets.nonlinear, 10, None, True),
    "Cause 1 of 2": (ks.datasets.competing_risks, 5, 1, False),
}


def table(simulate, horizon, cause, tied, rows, seed):
    """The true model and a noisy one, on a new cohort."""
    _, y, truth = simulate(rows, seed=seed)
    edges = np.linspace(0, horizon, 11)
    increments = truth.increments(edges)
    noise = np.random.default_rng([seed, 1]).lognormal(0, 0.7, (rows, 1, 1))
    models = {
        "true": ks.Curves.from_hazards(edges, increments),
        "noisy": ks.Curves.from_hazards(edges, increments * noise),
    }
    return ks.evaluate(y.assign(time=np.ceil(y["time"])) if tied else y, models, [horizon], cause)


def run(options):
    draws, huge = (100, 50_000) if options.quick else (1_000, 400_000)
    found = []
    for name, setting in SETTINGS.items():
        truth = table(*setting, huge, seed=draws)
        tables = (table(*setting, 500, seed) for seed in range(draws))
        covered = np.mean([truth["estimate"].between(each["lower"], each["upper"]) for each in tables], 0)
        found.append(truth.assign(column=name + ": " + truth["model"], covered=100 * covered))
    result = pd.concat(found).pivot_table("covered", "metric", "column", sort=False)
    yield f"Coverage of 95% intervals, % of {draws:,} cohorts of 500 rows", result.reset_index()
