"""Random study designs: the linear model against R's `coxph`, and it and the default model against the truth.

It needs `Rscript` with the package `survival`. `python -m benchmarks.designs DIRECTORY` writes the tests' sample.
"""

import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

import kerassurv as ks
from benchmarks import design_simulator as simulator
from benchmarks.design_simulator import FACTORS, LOG_HAZARD_RATIOS, TERMS

NEW_ROW_COUNT = 100
# The default model takes seconds to fit, so it gets one design in this many.
DESIGNS_PER_NETWORK = 4
FROZEN_DESIGN_COUNT = 20


def simulate_designs(count, seed, **fixed):
    """Yield the index, design, table and generator of each."""
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        design = simulator.draw_design(rng, **fixed)
        yield index, design, simulator.simulate_table(design, rng), rng


def build_model(design, **settings):
    """The checks of values are off: `refusals` measures those."""
    return ks.SurvivalNet(weight_type=design.weight_type, trusted="all", verbose=0, **settings)


def fit_linear(design, table, **settings):
    return build_model(design, hidden=(), family="cloglog", penalty=0, folds=1, **settings).fit(
        **simulator.get_fit_arguments(design, table)
    )


def get_coefficients(net):
    table = ks.explain.coefficients(net)
    return table[table["column"].isin(TERMS)].set_index(["cause", "column"])


def is_comparable_with_r(design, table):
    """An infrequent level of one or two subjects gets no effect of its own, which no R formula says."""
    complete = table.dropna()
    infrequent_count = complete.loc[~complete["grade"].isin(list("abc")), "subject"].nunique()
    return design.censoring == "right" and infrequent_count not in (1, 2)


def describe_for_r(index, design, table):
    is_robust = simulator.is_clustered(design) or design.weights == "sampling"
    return table.assign(design=index, robust=is_robust, frequency=design.weights == "frequency")


def run_r(tables, directory):
    """Write `designs.csv` and R's `designs_values.csv` in `directory`, and return the latter."""
    paths = [Path(directory, name) for name in ("designs.csv", "designs_values.csv")]
    pd.concat(tables).astype({"robust": int, "frequency": int}).to_csv(paths[0], index=False)
    subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), *paths], check=True)
    return pd.read_csv(paths[1]).set_index(["design", "cause", "column"])


def measure_risk_coverage(net, design, rng):
    """Yield a record for each kind of time."""
    X = simulator.draw_features(design, NEW_ROW_COUNT, rng)
    curves = net.predict(X)
    for name, periods in design.get_prediction_periods().items():
        measures = []
        for start, end in periods:
            low, high = net.predict_interval(X, end, given=start or None, extrapolate=True)
            risk = (curves.given(start) if start else curves).risk(end, extrapolate=True)
            truth = design.compute_true_risk(X, start, end)
            measures.append([(low <= truth) & (truth <= high), high - low, (risk - truth) ** 2])
        covered, width, squared_error = np.mean(measures, (0, 2))
        yield asdict(design) | {"times": name, "covered": covered, "width": width, "squared_error": squared_error}


def summarize_by_factor(records, summarize, factors=tuple(FACTORS)):
    records = pd.DataFrame(records)
    rows = [{"Factor": "all", "Level": ""} | summarize(records)]
    for factor in factors:
        rows += [{"Factor": factor, "Level": str(level)} | summarize(part) for level, part in records.groupby(factor)]
    return pd.DataFrame(rows)


def summarize_coverage(records):
    covered = 100 * records["covered"]
    summary = {"Count": len(records), "Coverage, %": covered.mean(), "SE": covered.sem()}
    if "width" in records:
        summary["Width / RMSE"] = records["width"].mean() / np.sqrt(records["squared_error"].mean())
    if "treated_z" in records:
        summary["Bias of `treated`, in SEs"] = records["treated_z"].mean()
    return summary


def compare_with_r(estimates, tables):
    with tempfile.TemporaryDirectory() as directory:
        expected = run_r(tables, directory)
    actual = pd.concat(estimates, names=["design"]).loc[expected.index]
    differences = (actual[["coefficient", "se"]] - expected).abs().div(expected["se"], axis=0)
    largest = differences.max()
    row = {"Designs": len(tables), "Coefficient": largest["coefficient"], "Standard error": largest["se"]}
    return pd.DataFrame([row | {"Worst design": differences.max(axis=1).idxmax()[0]}])


def run(options):
    ratios, risks, rejections, estimates, tables = [], {"linear": [], "default": []}, [], {}, []
    for index, design, table, rng in simulate_designs(20 if options.quick else 600, seed=1):
        try:
            nets = {"linear": fit_linear(design, table)}
            if is_comparable_with_r(design, table):
                complete = nets["linear"] if design.missing == "none" else None
                estimates[index] = get_coefficients(complete or fit_linear(design, table, missing_strategy="drop"))
                tables.append(describe_for_r(index, design, table))
            if index % DESIGNS_PER_NETWORK == 0 and design.entry != "start/stop":
                nets["default"] = build_model(design).fit(**simulator.get_fit_arguments(design, table))
        except ValueError as error:
            rejections.append({"Design": index, "Rows": design.rows, "Error": str(error)[:100]})
            continue
        fitted = get_coefficients(nets["linear"])
        z_scores = (fitted["coefficient"] - LOG_HAZARD_RATIOS[: design.causes].ravel()) / fitted["se"]
        ratios.append(asdict(design) | {"covered": (z_scores.abs() < 1.96).mean(), "treated_z": z_scores.iloc[0]})
        for name, net in nets.items():
            risks[name] += [] if design.entry == "start/stop" else measure_risk_coverage(net, design, rng)

    yield "The largest difference from coxph, in standard errors", compare_with_r(estimates, tables)
    yield "95% intervals for hazard ratios", summarize_by_factor(ratios, summarize_coverage)
    for name, records in risks.items():
        table = summarize_by_factor(records, summarize_coverage, ("times", *FACTORS))
        yield f"95% intervals for one subject's risk: the {name} model", table
    yield "Designs that were rejected", pd.DataFrame(rejections, columns=["Design", "Rows", "Error"])


def freeze_sample(directory):
    """Write small right-censored designs and R's values for them."""
    sample = list(simulate_designs(FROZEN_DESIGN_COUNT, seed=2, rows=100, censoring="right", follow_up="many events"))
    rounded = {"severity": 2, "age": 2, "weight": 3, "entry": 7, "time": 7}
    tables = [describe_for_r(index, design, table) for index, design, table, _ in sample]
    run_r([table.round(rounded).drop(columns="last_free") for table in tables], directory)


if __name__ == "__main__":
    freeze_sample(sys.argv[1])
