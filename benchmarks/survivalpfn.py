"""The default `SurvivalNet` on the protocol of SurvivalPFN (Qi et al. 2026), beside that model's published figures."""

import numpy as np
import pandas as pd

import kerassurv as ks
from benchmarks import cohorts

# IBS x 100, from results/paper/benchmark_results.csv in GitHub's rgklab/SurvivalPFN, in order of size. These are its
# SurvSet cohorts, but for two. In FRTCS it takes start/stop rows for subjects, and hdfail's splits differ by more
# than their mean.
PUBLISHED = {
    "Bergamaschi": 19.400,
    "micro.censure": 13.342,
    "cgd": 15.238,
    "veteran": 5.840,
    "nki70": 17.157,
    "stagec": 20.590,
    "burn": 23.012,
    "Melanoma": 13.551,
    "hepatoCellular": 17.121,
    "cancer": 14.181,
    "mgus": 11.825,
    "e1684": 19.627,
    "ova": 16.452,
    "diabetes": 18.607,
    "zinc": 8.731,
    "Unemployment": 16.162,
    "whas500": 13.725,
    "cost": 16.345,
    "vlbw": 2.458,
    "dataOvarian1": 16.198,
    "colon": 18.725,
    "LeukSurv": 10.981,
    "actg": 5.575,
    "dataDIVAT2": 17.753,
    "scania": 16.670,
    "rott2": 16.058,
    "divorce": 20.683,
    "acath": 8.514,
    "dataDIVAT3": 6.570,
    "Framingham": 10.807,
    "Dialysis": 14.540,
}
# A change to the defaults is chosen without these, and then checked on them.
SET_ASIDE = list(PUBLISHED)[1::2]
SEEDS = 10
RESAMPLES = 4_000


def split(y, seed):
    """The labels of the training rows and of the test rows."""
    shuffled = y[y["time"] > 0].sample(frac=1, random_state=seed).index
    return np.split(shuffled.to_numpy(), [int(0.7 * len(shuffled))])


def score(peers, X, y, seed):
    train, test = split(y, seed)
    # The published model saw every column, even one that the checks would refuse.
    net = ks.SurvivalNet(trusted="all", verbose=0).fit(X.loc[train], y.loc[train])
    # As for the published model, the scorer gets the curves at the training times.
    times = np.union1d(0, y.loc[train, "time"])
    survival = net.predict(X.loc[test]).survival(times)
    outcomes = [y.loc[rows, column].to_numpy() for rows in (test, train) for column in ("time", "event")]
    return 100 * peers.call("survival_eval_ibs", survival, times, *outcomes)


def summary(ratios):
    """The median ratio, its 95% interval from resampling the cohorts, and the number of wins."""
    resampled = np.random.default_rng(0).choice(ratios, (RESAMPLES, len(ratios)))
    low, high = np.quantile(np.median(resampled, axis=1), [0.025, 0.975])
    return {"Count": len(ratios), "Median": ratios.median(), "Low": low, "High": high, "Wins": (ratios < 1).sum()}


def run(options):
    rows = []
    for name in list(PUBLISHED)[: 2 if options.quick else None]:
        X, y = cohorts.survset(name)
        ours = np.mean([score(options.peers, X, y, seed) for seed in range(2 if options.quick else SEEDS)])
        rows.append((name, (y["time"] > 0).sum(), X.shape[1], ours, PUBLISHED[name], ours / PUBLISHED[name]))
    table = pd.DataFrame(rows, columns=["Cohort", "Rows", "Columns", "kerassurv", "SurvivalPFN", "Ratio"])
    yield "SurvivalPFN's protocol: IBS x 100", table

    groups = {"All": table, "Set aside": table[table["Cohort"].isin(SET_ASIDE)]}
    summaries = [{"Cohorts": name} | summary(part["Ratio"]) for name, part in groups.items()]
    yield "Ratio to SurvivalPFN", pd.DataFrame(summaries)
