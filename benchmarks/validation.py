"""`ks.validate`: its time beside five fits, and how near its estimates are to the final model's scores on new rows."""

import time

import numpy as np
import pandas as pd

import kerassurv as ks

HORIZON = 5
NEW_ROWS = 20_000
METRICS = ["concordance", "auc", "brier_score", "observed_to_expected", "cox_calibration_slope"]


def cohort(rows, seed):
    """Six columns, of which four matter, with a hazard that is not linear in them."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 6)), columns=[f"x{number}" for number in range(6)])
    score = 0.6 * X["x0"] - 0.4 * X["x1"] + 0.4 * X["x2"] + 0.3 * (X["x3"].abs() - 0.8)
    event = rng.exponential(1 / (0.1 * np.exp(score)))
    censoring = np.minimum(rng.uniform(0, 20, rows), 10)
    return X, ks.outcomes(np.minimum(event, censoring), event <= censoring)


def prior(X):
    """It knows two of the four effects, and its risks are too high."""
    return ks.Curves.from_hazards([0, 10], 1.4 * np.exp(0.7 * X["x0"] - 0.4 * X["x1"]).to_numpy()[:, None, None])


def seconds(work):
    clocks = (time.perf_counter, time.process_time)
    starts = [clock() for clock in clocks]
    work()
    return [clock() - start for clock, start in zip(clocks, starts, strict=True)]


def speed(repeats):
    X, y = (each.sample(500, random_state=0) for each in ks.datasets.load("gbsg"))
    equation = ks.priors.load(ks.datasets.prior_file(), cohort_unit="days")

    def fit():
        ks.SurvivalNet().fit(X, y, prior=equation)

    def validate():
        ks.validate(ks.SurvivalNet(), X, y, prior=equation, times=[1825])

    fit()
    first = seconds(validate)
    turns = [(seconds(lambda: [fit() for _ in range(5)]), seconds(validate)) for _ in range(repeats)]
    fits, later = np.median(turns, axis=0)
    names = ["Five later fits", "validate, first call after a fit", "validate, a later call"]
    table = pd.DataFrame([fits, first, later], columns=["seconds", "processor seconds"])
    table.insert(0, "work", names)
    return table.assign(ratio=fits[0] / table["seconds"])


def one_study(settings, rows, seed, new):
    """The estimates, beside what the models that are fitted on the whole cohort score on new rows."""
    X, y = cohort(rows, seed)
    # The simulated values are known to be sound, and a chance outlier must not stop the run.
    model = ks.SurvivalNet(**settings, trusted="all")
    study = ks.validate(model, X, y, prior=prior, times=[HORIZON])
    final = {
        "borrowing": model.fit(X, y, prior=prior).predict(new[0]),
        "local alone": model.fit(X, y).predict(new[0]),
    }
    truth = ks.evaluate(new[1], final, [HORIZON]).rename(columns={"estimate": "truth"})
    return study.scores.merge(truth[["model", "metric", "truth"]]).assign(seed=seed)


def summary(results):
    results = results[results["metric"].isin(METRICS)]
    error = results["estimate"] - results["truth"]
    found = results.assign(
        error=error, squared=error**2, covered=100 * results["truth"].between(results["lower"], results["upper"])
    )
    table = found.groupby(["model", "metric"], sort=False)[["truth", "error", "squared", "se", "covered"]].mean()
    table["squared"] **= 0.5
    table.columns = ["on new rows", "mean error", "root mean squared error", "mean se", "covered, %"]
    return table.reset_index()


def run(options):
    yield "Five-fold validate on 500 rows with a prior", speed(1 if options.quick else 3)
    new = cohort(NEW_ROWS, seed=10**6)
    for name, settings, rows, draws in (("Default", {}, 300, 60), ("Linear", {"hidden": ()}, 300, 100)):
        draws = 3 if options.quick else draws
        results = pd.concat(one_study(settings, rows, seed, new) for seed in range(draws))
        yield f"{name} model: estimates against new rows, {draws} cohorts of {rows} rows", summary(results)
