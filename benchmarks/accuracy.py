"""The default `SurvivalNet` beside the peers, on the frailty paper's protocol and on small, messy cohorts."""

import time

import numpy as np
import pandas as pd

import kerassurv as ks
from benchmarks import cohorts
from benchmarks.scoring import paper_scores, paper_times

PEERS = {
    "pycox": "pycox",
    "Cox": "cox",
    "Forest": "forest",
    "SurvivalBoost": "survival_boost",
    "Ridge Cox": "ridge_cox",
}


def survival(model, peers, X, y, train, test, times):
    if model == "kerassurv":
        return ks.SurvivalNet(verbose=0).fit(X[train], y[train]).predict(X[test]).survival(times, extrapolate=True)
    x, new = cohorts.as_matrices(X[train], X[test])
    return peers.call(PEERS[model], x, y["time"][train].to_numpy(), y["event"][train].to_numpy(), new, times)


def cross_validate(model, peers, X, y, repeat, times=None):
    """The mean IBS and INBLL over one repeat's folds, and the seconds per fold."""
    start, scores = time.perf_counter(), []
    for train, test in cohorts.splits(len(X), repeat):
        at = paper_times(y[test]) if times is None else times
        scores.append(paper_scores(y[test], survival(model, peers, X, y, train, test, at), at))
    return *np.mean(scores, 0), (time.perf_counter() - start) / 5


def run(options):
    rows = []
    for name in cohorts.PAPER_SETS[: 1 if options.quick else None]:
        X, y = cohorts.paper_set(name, options.data)
        repeats = {"kerassurv": 10, "Cox": 10, "pycox": 10, "Forest": 1} | (
            {"SurvivalBoost": 1} if name == "METABRIC" else {}
        )
        for model, count in repeats.items():
            found = np.array(
                [cross_validate(model, options.peers, X, y, repeat) for repeat in range(1 if options.quick else count)]
            )
            spread = found[:, 0].std(ddof=1) if len(found) > 1 else np.nan
            rows.append((name, model, len(found), found[:, 0].mean(), spread, found[0, 0], *found[:, 1:].mean(0)))
    columns = [
        "Data",
        "Model",
        "Repeats",
        "IBS",
        "SD of repeats",
        "IBS, repeat 0",
        "INBLL",
        "Seconds per fold",
    ]
    yield "Accuracy on the frailty paper's protocol, x 100", pd.DataFrame(rows, columns=columns)

    rows = []
    for name in cohorts.SMALL_SETS[: 2 if options.quick else None]:
        X, y = cohorts.survset(name)
        times, repeats = np.linspace(0, y["time"].quantile(0.9), 100), range(1 if options.quick else 3)
        found = pd.DataFrame(
            {
                model: [cross_validate(model, options.peers, X, y, repeat, times)[0] for repeat in repeats]
                for model in ("kerassurv", "Ridge Cox", "Forest")
            }
        )
        ratios = found["kerassurv"] / found[found.iloc[:, 1:].mean().idxmin()]
        size = {"Data": name, "Rows": len(X), "Columns": X.shape[1]}
        rows.append(size | dict(found.mean()) | {"Ratio to the better": ratios.mean(), "SD of repeats": ratios.std()})
    yield "Accuracy on small cohorts: IBS x 100", pd.DataFrame(rows)
