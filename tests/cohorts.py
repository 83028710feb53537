"""A made-up hospital cohort with the kinds of column that real ones have, and its true risks."""

import numpy as np
import pandas as pd

import kerassurv as ks

MEDIAN_DAYS = 900


def rate_of(X):
    score = 0.04 * (X["age"] - 62) + 0.5 * X["smoker"] + 0.3 * np.log(X["crp"] / 5)
    return (np.exp(score) * np.log(2) / MEDIAN_DAYS).to_numpy()


def clinic(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.normal(62, 11, rows).clip(18, 97).round(),
            "weight": (76 * rng.lognormal(0, 0.18, rows)).round(1),
            "sbp": rng.normal(135, 18, rows).round(),
            "crp": (5 * rng.lognormal(0, 1.1, rows)).round(2) + 0.01,
            "admissions": rng.poisson(1.5, rows).astype(float),
            "smoker": (rng.random(rows) < 0.3).astype(float),
            "ecog": rng.choice(5, rows, p=[0.3, 0.3, 0.2, 0.15, 0.05]).astype(float),
            "base_excess": rng.normal(0, 3, rows).round(1),
            "stage": rng.choice(["I", "II", "III"], rows),
        }
    )
    time = np.ceil(rng.exponential(1 / rate_of(X)))
    closed = np.ceil(rng.uniform(200, 2500, rows))
    return X, ks.outcomes(np.minimum(time, closed), time <= closed)


def with_cells(X, column, value, rows=(7,)):
    changed = X.copy()
    changed.loc[list(rows), column] = value
    return changed
