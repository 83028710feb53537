"""How often 95% intervals hold the truth: each subject's risk, and a linear model's hazard ratios."""

import numpy as np
import pandas as pd

import kerassurv as ks

EDGES = 5 * np.linspace(0, 1, 101) ** 1.5
TIMES = [0.5, 1.5, 3.0, 4.5]
NEW_ROWS = 300
EFFECTS = ["Linear", "Non-linear", "Interacting", "Time-varying", "Noise columns", "Two causes"]
SIZES = [150, 500, 5_000]
PRIORS = ["Right", "Partial", "Wrong"]
SCENARIOS = [
    *((effects, rows, "None") for rows in SIZES for effects in EFFECTS),
    *(("Linear", rows, prior) for rows in SIZES[:2] for prior in PRIORS),
    *(("Non-linear", rows, prior) for rows in SIZES for prior in PRIORS),
]
LOG_HAZARD_RATIOS = np.array([0.6, -0.4, 0.3, 0.0, 0.25, 0.5])


def features(effects, rows, rng):
    """Four correlated normal columns, a skewed one and a binary one; and 30 more that do nothing, if asked for."""
    normal = rng.multivariate_normal(np.zeros(4), 0.3 + 0.7 * np.eye(4), rows)
    noise = rng.normal(size=(rows, 30 if effects == "Noise columns" else 0))
    return np.column_stack([normal, rng.gamma(4, 0.5, rows) - 2, rng.random(rows) < 0.4, noise])


def true_curves(effects, x):
    a, b, c, d, skewed, binary = x.T[:6, :, None]
    middles = (EDGES[1:] + EDGES[:-1]) / 2
    linear = x[:, :6] @ LOG_HAZARD_RATIOS[:, None]
    scores = {
        "Non-linear": [
            0.6 * a + 0.6 * np.abs(b) + 0.6 * np.sin(1.5 * c) + 0.4 * np.tanh(2 * skewed) + 0.5 * binary - 0.4
        ],
        "Interacting": [0.4 * a + 0.5 * a * b - 0.3 * c + 0.7 * binary * d],
        "Time-varying": [1.2 * a * np.exp(-middles / 1.5) - 0.4 * b + binary * (0.8 - 0.4 * middles)],
        "Two causes": [linear - 0.4, 0.5 * d - 0.3 * a + 0.2 * b**2 - 0.9],
    }.get(effects, [linear])
    baseline = np.diff((EDGES / 4) ** 1.2)
    return ks.Curves.from_hazards(EDGES, np.stack([baseline * np.exp(score) for score in scores], -1))


def prior_for(kind, effects, x):
    """The truth; the truth as if two of its columns were always 0; or the truth for the wrong columns."""
    if kind == "None":
        return None
    seen = {"Right": x, "Partial": x * [1, 0, 1, 1, 1, 0], "Wrong": x[:, [3, 2, 1, 0, 4, 5]] * [1, 1, 1, 1, -1, -1]}
    return true_curves(effects, seen[kind])


def draw_outcomes(truth, rng):
    """About four in ten are censored, some at random and the rest at the horizon."""
    event_time = truth.quantile(rng.random((len(truth), 1)))[:, 0]
    censoring = np.minimum(rng.exponential(12, len(truth)), truth.horizon)
    time = np.minimum(event_time, censoring)
    first_share = truth.hazard(time[:, None], 1)[:, 0] / truth.hazard(time[:, None])[:, 0]
    cause = 1 + (rng.random(len(truth)) > first_share)
    return ks.outcomes(time, cause * (event_time <= censoring), censored=0)


def cohort(effects, rows, prior, seed):
    """The arguments of `fit`, then new rows and their true curves."""
    rng = np.random.default_rng([seed, rows, EFFECTS.index(effects)])
    x = features(effects, rows, rng)
    y = draw_outcomes(true_curves(effects, x), rng)
    new = features(effects, NEW_ROWS, rng)
    return (x, y, prior_for(prior, effects, x)), new, true_curves(effects, new)


def risk_coverage(effects, rows, prior, cohorts, **settings):
    """Over the new rows, the times, the causes and the cohorts."""
    found = []
    for seed in range(cohorts):
        data, new, truth = cohort(effects, rows, prior, seed)
        net = ks.SurvivalNet(verbose=0, trusted="all", **settings).fit(*data)
        curves = net.predict(new)
        for cause in range(1, truth.causes + 1):
            low, high = net.predict_interval(new, TIMES, cause=cause)
            true = truth.risk(TIMES, cause)
            squared_error = (curves.risk(TIMES, cause) - true) ** 2
            found.append((((low <= true) & (true <= high)).mean(), (high - low).mean(), squared_error.mean()))
    covered, width, squared_error = np.mean(found, 0)
    error = np.sqrt(squared_error)
    by_cohort = np.reshape(found, (cohorts, -1, 3))[..., 0].mean(1)
    scenario = {"Effects": effects, "Rows": rows, "Prior": prior}
    coverage = {"Coverage, %": 100 * covered, "SE": 100 * pd.Series(by_cohort).sem()}
    return scenario | coverage | {"Width": width, "RMSE": error, "Width / RMSE": width / error}


def ratio_coverage(rows, design, cohorts):
    """Over six hazard ratios and the cohorts."""
    covered = []
    for seed in range(cohorts):
        (x, y, _), _, _ = cohort("Linear", rows, "None", seed)
        rng = np.random.default_rng(seed)
        weight = rng.gamma(2, 1, rows) if design == "Uneven weights" else None
        if design == "Delayed entry":
            entry = rng.uniform(0, 1.5, rows)
            x, y = x[y["time"] > entry], y.assign(entry=entry)[y["time"] > entry]
        if design == "Each subject twice":
            # The second row repeats the first's outcome, and its features but for a trace.
            x = np.vstack([x, x + rng.normal(0, 0.01, x.shape) * [1, 1, 1, 1, 1, 0]])
            y = ks.outcomes(np.tile(y["time"], 2), np.tile(y["event"], 2), subject=np.tile(np.arange(rows), 2))
        net = ks.SurvivalNet(hidden=(), family="cloglog", penalty=0, folds=1, trusted="all")
        table = ks.explain.coefficients(net.fit(x, y, sample_weight=weight))
        covered.append(pd.Series(np.exp(LOG_HAZARD_RATIOS)).between(table["lower"], table["upper"]).mean())
    return {"Cohort": design, "Rows": rows, "Coverage, %": 100 * np.mean(covered), "SE": 100 * pd.Series(covered).sem()}


def run(options):
    cohorts = 2 if options.quick else 20
    scenarios = [each for each in SCENARIOS if each[1] == 500 or not options.quick]
    rows = [risk_coverage(*scenario, cohorts) for scenario in scenarios]
    yield f"95% intervals for one subject's risk: the default model, {cohorts} cohorts each", pd.DataFrame(rows)

    others = {
        'family="cloglog", proportional=True': {"family": "cloglog", "proportional": True},
        'family="gamma"': {"family": "gamma"},
        'family="cloglog", hidden=()': {"family": "cloglog", "hidden": ()},
    }
    rows = [{"Model": name} | risk_coverage("Linear", 500, "None", cohorts, **each) for name, each in others.items()]
    yield "The same for other models", pd.DataFrame(rows)

    designs = [(rows, "Plain") for rows in SIZES]
    designs += [(500, name) for name in ("Delayed entry", "Uneven weights", "Each subject twice")]
    rows = [ratio_coverage(*design, 10 * cohorts) for design in designs]
    yield f"95% intervals for hazard ratios with penalty=0, {10 * cohorts} cohorts each", pd.DataFrame(rows)
