"""The linear cloglog model against R's `coxph`. `python -m benchmarks.designs tests/reference` wrote the designs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv._core.outcome import read_outcome
from kerassurv._core.partial_likelihood import PartialLikelihood, RiskSets

REFERENCE = Path(__file__).parents[1] / "reference"
DESIGNS = pd.read_csv(REFERENCE / "designs.csv")
EXPECTED = pd.read_csv(REFERENCE / "designs_values.csv", index_col=["design", "cause", "column"])
TERMS = ["treated", "severity", "age"]


def make_cox(**settings):
    return ks.SurvivalNet(**{"hidden": (), "family": "cloglog", "penalty": 0, "folds": 1, "trusted": "all"} | settings)


def get_estimates(net):
    return net.coefficients_[["coefficient", "se"]].to_numpy()


def simulate_tied_cohort(rng, row_count=80):
    X = pd.DataFrame(rng.normal(size=(row_count, 2)), columns=["a", "b"])
    entry = rng.integers(0, 3, row_count)
    time = entry + np.ceil(rng.exponential(3 * np.exp(-0.5 * X["a"])))
    return X, ks.outcomes(time, rng.choice([0, 1, 1, 2], row_count), entry)


@pytest.mark.parametrize("design", DESIGNS["design"].unique())
def test_fit_random_design_equals_coxph(design):
    table = DESIGNS[DESIGNS["design"] == design]
    subject = table["subject"] if table["subject"].duplicated().any() else None
    y = ks.outcomes(table["time"], table["event"], table["entry"], censored=0, subject=subject)
    net = make_cox(weight_type="frequency" if table["frequency"].any() else "sampling", missing_strategy="drop")
    net.fit(table[[*TERMS, "grade"]], y, sample_weight=table["weight"], groups=table["cluster"])
    expected = EXPECTED.loc[design]
    actual = net.coefficients_.set_index(["cause", "column"]).loc[expected.index, ["coefficient", "se"]]
    assert_allclose((actual - expected).div(expected["se"], axis=0), 0, atol=0.02)


def test_predict_interval_tied_times_equals_survfit():
    cohort = pd.read_csv(REFERENCE / "linear_cohort.csv")
    expected = pd.read_csv(REFERENCE / "linear_survfit.csv")
    y = ks.outcomes(np.ceil(4 * cohort["time"]) / 4, cohort["event"], cohort["entry"])
    net = make_cox(intervals=[0, *expected["time"]]).fit(cohort[["age", "treated", "stage"]], y)
    row = pd.DataFrame({"age": [75], "treated": 1, "stage": "c"})
    times = expected["time"].tolist()
    assert_allclose(net.predict(row).cumulative_hazard(times)[0], expected["cumhaz"], rtol=1e-4)
    # The upper limit's factor on the cumulative hazard is exp(2 asinh(margin / 2)).
    factor = -np.log1p(-net.predict_interval(row, times)[1][0]) / expected["cumhaz"]
    assert_allclose(2 * np.sinh(np.log(factor) / 2) / 1.959964, expected["se"] / expected["cumhaz"], rtol=0.01)


def test_fit_start_stop_rows_without_ids_has_model_based_errors():
    heart = pd.read_csv(REFERENCE / "heart.csv")
    with pytest.warns(UserWarning, match="taken as one subject"):
        net = make_cox().fit(heart[["age", "transplant"]], ks.outcomes(heart["stop"], heart["event"], heart["start"]))
    expected = [[0.030742, 0.014496], [-0.004178, 0.312085]]  # coxph(Surv(start, stop, event) ~ age + transplant)
    assert_allclose(get_estimates(net), expected, atol=1e-5)


@settings(derandomize=True, deadline=None, database=None, max_examples=8)
@given(st.integers(0, 1_000), st.sampled_from(["cloglog", "logit"]), st.sampled_from([0, "auto"]))
def test_fit_frequency_weights_equal_expanded_table(seed, family, penalty):
    rng = np.random.default_rng(seed)
    X, y = simulate_tied_cohort(rng)
    counts = rng.integers(1, 5, len(X))
    rows = np.repeat(X.index, counts)
    model = {"family": family, "penalty": penalty, "intervals": np.linspace(0, y["time"].max(), 6)}
    weighted = make_cox(weight_type="frequency", **model).fit(X, y, sample_weight=counts)
    expanded = make_cox(**model).fit(X.loc[rows], y.loc[rows], groups=np.arange(len(rows)))
    assert_allclose(get_estimates(weighted), get_estimates(expanded), atol=2e-3)


def test_fit_sampling_weights_scale_changes_nothing(rng):
    X, y = simulate_tied_cohort(rng)
    weight = rng.integers(1, 5, len(X))
    with pytest.raises(ValueError, match="weight_type='frequency'"):
        make_cox().fit(X, y, sample_weight=weight)
    stated = make_cox(weight_type="sampling").fit(X, y, sample_weight=weight)
    assert_allclose(get_estimates(make_cox().fit(X, y, sample_weight=weight / 7)), get_estimates(stated), rtol=1e-6)


@pytest.mark.parametrize("ties_all_causes", [False, True])
def test_partial_likelihood_influences_equal_finite_differences(rng, ties_all_causes):
    X, y = simulate_tied_cohort(rng, 40)
    weight, coefficients = rng.uniform(0.5, 2, 40), np.array([0.4, -0.2])

    def build_likelihood(weight):
        outcome = read_outcome(y, weight)
        return PartialLikelihood(RiskSets(outcome, outcome.event == 1, ties_all_causes), X.to_numpy(), coefficients)

    likelihood = build_likelihood(weight)
    boundaries = np.array([0, 2, 2, len(likelihood.hazard)])

    def summarize(likelihood):
        by_interval = np.diff(np.append(0, likelihood.hazard.cumsum())[boundaries])
        return np.append(likelihood.compute_derivatives().gradient, by_interval)

    expected = [
        (summarize(build_likelihood(weight * (1 + 1e-6 * row))) - summarize(likelihood)) / 1e-6 for row in np.eye(40)
    ]
    actual = [likelihood.compute_score_residuals(), likelihood.compute_hazard_influence(np.arange(40), boundaries)]
    assert_allclose(np.hstack(actual), expected, atol=1e-5)


@pytest.mark.parametrize("family", ["cloglog", "logit", "gamma"])
def test_predict_after_risk_set_of_one_stays_below_one(rng, family):
    x = rng.normal(size=400)
    entry = rng.uniform(5, 6, 400)
    time = entry + rng.exponential(8 * np.exp(-0.7 * x))
    y = ks.outcomes(np.minimum(time, 10), time < 10, entry)
    x[0], y.loc[0] = 0, {"entry": 1, "time": 1.01, "event": 1}
    net = make_cox(family=family).fit({"x": x}, y)
    # Nelson-Aalen's step of 1 for that event gives this row a risk of 0.22, and its next two years add 0.05.
    assert net.predict({"x": [-2.0]}).risk(7)[0] < 0.5
    low, high = net.predict_interval({"x": [-2.0]}, 7, given=6)
    assert low[0] < -np.expm1(-np.exp(-1.4) / 8) < high[0] < 0.1


@pytest.mark.parametrize("family", ["cloglog", "logit"])
def test_fit_frequency_of_start_stop_subjects_equals_their_copies(rng, family):
    heart = pd.read_csv(REFERENCE / "heart.csv")
    counts = rng.integers(1, 4, 104)[heart["id"]]
    expanded = heart.loc[np.repeat(heart.index, counts)]
    expanded = expanded.assign(id=3 * expanded["id"] + expanded.groupby(level=0).cumcount()).reset_index()

    def fit(table, weight=None):
        y = ks.outcomes(table["stop"], table["event"], table["start"], subject=table["id"])
        net = make_cox(family=family, intervals=[0, 30, 100, 1800], weight_type="frequency")
        return get_estimates(net.fit(table[["age", "transplant"]], y, sample_weight=weight))

    assert_allclose(fit(heart, counts), fit(expanded), rtol=1e-4)


def test_fit_clusters_whose_members_meet_by_chance_are_not_start_stop_rows(rng):
    entry = rng.integers(30, 90, 150)
    y = ks.outcomes(entry + rng.integers(1, 5, 150), rng.random(150) < 0.5, entry)
    X = pd.DataFrame({"x": rng.normal(size=150)})
    net = make_cox().fit(X, y, groups=np.arange(150) // 2)
    assert_allclose(get_estimates(net)[:, 0], get_estimates(make_cox().fit(X, y))[:, 0])
    assert len(net.predict(X)) == 150


def test_fit_small_level_beside_millions_keeps_its_risk():
    cells = pd.DataFrame({"site": list("aabbcc"), "event": [1, 0] * 3, "count": [3e5, 297e5, 6e5, 294e5, 60, 140]})
    y = ks.outcomes(np.ones(6), cells["event"])
    net = make_cox(weight_type="frequency", intervals=[0, 1]).fit(cells[["site"]], y, sample_weight=cells["count"])
    assert_allclose(net.predict({"site": list("abc")}).risk(1), [0.01, 0.02, 0.3], rtol=1e-3)


def test_fit_equal_frequencies_add_no_clusters(rng):
    X, y = simulate_tied_cohort(rng)
    net = make_cox(weight_type="frequency").fit(X, y, sample_weight=np.full(80, 5), groups=np.arange(80) % 10)
    rows = np.repeat(X.index, 5)
    assert_allclose(
        get_estimates(net), get_estimates(make_cox().fit(X.loc[rows], y.loc[rows], groups=rows % 10)), rtol=1e-4
    )


def test_fit_one_cluster_raises(rng):
    with pytest.raises(ValueError, match="one cluster gives no standard error"):
        make_cox().fit(*simulate_tied_cohort(rng), groups=np.zeros(80))
