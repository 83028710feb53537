"""How far the Keras metrics are from the exact `concordance` and `brier_score`, on real and simulated cohorts.

A real cohort's curves come from a linear model that was fitted to other rows; a simulated cohort's are the true ones.
Five random halves of each cohort are scored. The Keras metric gets batches of 256 rows.
"""

import keras
import numpy as np
import pandas as pd

import kerassurv as ks

INTERVALS = (5, 10, 20, 50)
BATCH = 256


def real(name):
    X, y = ks.datasets.load(name)
    train = np.random.default_rng(0).random(len(X)) < 0.5
    net = ks.SurvivalNet(hidden=(), trusted="all").fit(X[train], y[train])
    return y[~train], net.predict(X[~train])


def exponential(rows, rate=1.0, spread=1.0, predicted_spread=None, groups=False, periods=False):
    """Hazards of `rate * exp(spread * z)`. The predictions may be squeezed together, in the same order."""
    rng = np.random.default_rng(0)
    z = rng.integers(0, 2, rows) if groups else rng.normal(size=rows)
    time = rng.exponential(np.exp(-spread * z) / rate)
    censoring = rng.uniform(0, 3, rows)
    observed = np.minimum(time, censoring)
    y = ks.outcomes(np.ceil(observed * 4) / 4 if periods else observed, time <= censoring)
    hazard = rate * np.exp((spread if predicted_spread is None else predicted_spread) * z)
    return y, ks.Curves.from_hazards([0, 3], 3 * hazard[:, None, None])


def untrained(rows):
    X, y, _ = ks.datasets.nonlinear(rows)
    keras.utils.set_random_seed(0)
    head = ks.layers.HazardHead(ks.time_grid(y, 20))
    return y, ks.Curves(head(X.to_numpy("float32")), head.edges)


def cohorts():
    """Each cohort's name, outcomes and curves, and the options that both kinds of metric get."""
    for name in ("gbsg", "rotterdam"):
        yield name, *real(name), {}
    yield "Nonlinear", *ks.datasets.nonlinear(2_000)[1:], {}
    yield "Frailty", *ks.datasets.frailty(2_000)[1:], {}
    yield "Competing risks, cause 2", *ks.datasets.competing_risks(2_000)[1:], {"cause": 2}
    yield "An untrained head, whose curves cross", *untrained(800), {}
    yield "Small", *exponential(200), {}
    yield "Rare events", *exponential(10_000, rate=0.004), {}
    yield "Near-constant: log hazards spread by 0.001", *exponential(2_000, predicted_spread=1e-3), {}
    yield "Two groups", *exponential(2_000, groups=True), {}
    yield "Twelve periods, discrete=True", *exponential(2_000, periods=True), {"discrete": True}
    yield "Twelve periods, without it", *exponential(2_000, periods=True), {}


def in_batches(metric, targets, log_probs):
    for first in range(0, len(targets), BATCH):
        metric.update_state(targets[first : first + BATCH], log_probs[first : first + BATCH])
    return float(keras.ops.convert_to_numpy(metric.result()))


def distances(y, curves, intervals, options):
    """For the concordance, and for the Brier score on an edge and between two, near the median event time."""
    edges = ks.time_grid(y, intervals)
    on_grid = ks.Curves.from_hazards(edges, curves.increments(np.minimum(edges, curves.horizon)))
    batch = ks.make_targets(y, edges), on_grid.log_probs
    cause = options.get("cause")
    middle = np.searchsorted(edges, np.median(y["time"][y["event"] > 0])).clip(1, len(edges) - 2)

    exact = ks.metrics.concordance(y, on_grid, cause)
    found = {"concordance": in_batches(ks.metrics.Concordance(edges, **options), *batch) - exact}
    for name, time in [("Brier on an edge", edges[middle]), ("Brier between edges", edges[middle - 1 :][:2].mean())]:
        exact = ks.metrics.brier_score(y, on_grid, time, cause)
        found[name] = in_batches(ks.metrics.BrierScore(edges, time, **options), *batch) - exact
    return found


def run(options):
    found = []
    for name, y, curves, metric_options in cohorts():
        rng = np.random.default_rng(1)
        for _ in range(1 if options.quick else 5):
            half = rng.permutation(len(y)) < len(y) // 2
            size = {"cohort": name, "rows": half.sum(), "events": np.count_nonzero(y["event"][half])}
            for intervals in INTERVALS:
                if intervals >= 20 or "periods" not in name:
                    apart = distances(y[half], curves[half], intervals, metric_options)
                    found.append(size | {"intervals": intervals} | {key: abs(each) for key, each in apart.items()})

    table = pd.DataFrame(found).round(4)
    at_default = table[table.intervals == 20].drop(columns="intervals")
    yield "Largest distance, with 20 intervals", at_default.groupby("cohort", sort=False).max().reset_index()
    continuous = table[~table.cohort.str.contains("periods")].drop(columns=["cohort", "rows", "events"])
    yield "Largest distance over the cohorts with continuous times", continuous.groupby("intervals").max().reset_index()
