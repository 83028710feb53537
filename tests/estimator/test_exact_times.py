"""Continuous times against known truths: short follow-up after delayed entry, early times and interval censoring."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv._borrowing.scoring import log_loss_of
from kerassurv._core.outcome import read_outcome

ROWS = pd.DataFrame({"x": [0, 1]})
RATES = np.array([0.5, 1.5])


def simulate_short_follow_up(rng, row_count, cause_count=1):
    """One year of follow-up on the age scale, so that a row is at risk for less than one interval."""
    entry, x = rng.uniform(30, 90, row_count), rng.integers(0, 2, row_count)
    time = entry + rng.exponential(1 / RATES[x])
    cause = 1 + (rng.random(row_count) < 0.25) * (cause_count - 1)
    return pd.DataFrame({"x": x}), ks.outcomes(np.minimum(time, entry + 1), cause * (time < entry + 1), entry)


def compute_mean_one_year_risk(curves, cause=None):
    return np.mean([curves.given(age).risk(age + 1, cause) for age in range(35, 85)], 0)


def build_true_curves(X, shares=(1.0,), factor=1.0):
    increments = factor * RATES[X["x"]][:, None, None] * np.ones((92, 1)) * shares
    return ks.Curves.from_hazards(np.arange(93), increments)


@pytest.mark.parametrize(
    "settings",
    [{"hidden": (), "family": family, "folds": 1} for family in ("cloglog", "gamma")]
    + [{"repeats": 1}, {"family": "cloglog", "repeats": 1, "folds": 2}],
    ids=str,
)
def test_predict_short_follow_up_matches_true_risk(rng, settings):
    net = ks.SurvivalNet(**settings).fit(*simulate_short_follow_up(rng, 8_000))
    assert_allclose(compute_mean_one_year_risk(net.predict(ROWS)), -np.expm1(-RATES), atol=0.025)


@pytest.mark.parametrize("settings", [{"hidden": (), "family": "cloglog"}, {"repeats": 1, "eta": [0, 8]}], ids=str)
def test_fit_short_follow_up_with_true_prior_is_calibrated(rng, settings):
    X, y = simulate_short_follow_up(rng, 4_000, cause_count=2)
    net = ks.SurvivalNet(folds=2, **settings).fit(X, y, build_true_curves(X, [0.75, 0.25]))
    assert_allclose(net.prior_calibration_["observed_to_expected"], 1, atol=0.08)
    assert_allclose(net.prior_calibration_["calibration_slope"], 1, atol=0.15)
    assert_allclose(compute_mean_one_year_risk(net.predict(ROWS), 1), -0.75 * np.expm1(-RATES), atol=0.03)


def test_score_short_follow_up_is_best_at_true_hazard(rng):
    X, y = simulate_short_follow_up(rng, 20_000)
    losses = [log_loss_of(read_outcome(y), build_true_curves(X, factor=factor)) for factor in (0.9, 1, 1.1)]
    assert np.argmin(losses) == 1


def test_predict_coarse_ties_matches_kaplan_meier(rng):
    time = np.ceil(rng.exponential(4, 20_000))
    y = ks.outcomes(np.minimum(time, 12), time <= 12)
    net = ks.SurvivalNet(hidden=(), penalty=0, folds=1, intervals=[0, 3, 6, 12]).fit(np.ones((20_000, 1)), y)
    assert_allclose(
        net.predict(np.ones((1, 1))).survival([3, 6, 12]), ks.marginal_curves(y).survival([3, 6, 12]), atol=0.005
    )


@pytest.mark.parametrize(
    "settings", [{"repeats": 1}, {"hidden": ()}, {"hidden": (), "family": "cloglog", "penalty": 0}], ids=str
)
@pytest.mark.parametrize(("shape", "times"), [(4, [0.05, 0.5, 1.2]), (0.4, [1e-5, 1e-3, 0.05])])
def test_predict_interval_early_times_covers_truth(rng, settings, shape, times):
    x = rng.normal(size=(1_700, 2))
    risk = np.exp(0.7 * x[:, 0])
    time, censoring_time = 5 * rng.exponential(1 / risk) ** (1 / shape), rng.uniform(1, 10, 1_700)
    y = ks.outcomes(np.minimum(time, censoring_time), time < censoring_time)
    net = ks.SurvivalNet(**settings).fit(x[200:], y[200:])
    low, high = net.predict_interval(x[:200], times)
    truth = -np.expm1(-np.outer(risk[:200], (np.array(times) / 5) ** shape))
    assert (((low <= truth) & (truth <= high)).mean(0) >= 0.9).all()
    assert (high.mean(0) < 2 * truth.mean(0) + 0.01).all()


def test_fit_interval_censored_standard_errors_match_spread():
    z_scores = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=100)
        time = 6 * rng.exponential(np.exp(-0.6 * x)) ** (1 / 1.3)
        visits = np.column_stack([np.zeros(100), rng.uniform(1, 4, (100, 5)).cumsum(1)])
        passed = (visits < time[:, None]).sum(1)
        left, right = (visits[np.arange(100), index] for index in (passed - 1, np.minimum(passed, 5)))
        net = ks.SurvivalNet(hidden=(), family="cloglog", penalty=0, folds=1)
        row = net.fit({"x": x}, ks.outcomes(right, passed <= 5, last_free=left)).coefficients_.iloc[0]
        assert 0.08 < row["se"] < 0.22
        z_scores.append((row["coefficient"] - 0.6) / row["se"])
    assert np.std(z_scores) == pytest.approx(1, abs=0.25)


def test_fit_aggregated_table_scores_as_expanded_table(rng):
    X = pd.DataFrame({"x": rng.integers(0, 2, 3_000)})
    time = np.ceil(rng.exponential(4 / RATES[X["x"]]))
    y = ks.outcomes(np.minimum(time, 6), time <= 6)
    cells = X.join(y).value_counts().reset_index()
    prior = ks.priors.CoxEquation({"x": np.log(3)}, centre=0, baseline_survival={6: np.exp(-0.75)})
    settings = {"hidden": (8,), "repeats": 1, "folds": 3, "eta": [0, 2]}
    expanded = ks.SurvivalNet(**settings).fit(X, y, prior)
    weighted = ks.SurvivalNet(weight_type="frequency", **settings)
    weighted.fit(cells[["x"]], cells[["time", "event"]], prior, cells["count"])
    assert weighted.cv_score_ == pytest.approx(expanded.cv_score_, abs=5e-4)
    assert_allclose(weighted.predict_interval(ROWS, 3), expanded.predict_interval(ROWS, 3), atol=0.005)


def test_predict_interval_before_first_event_without_delayed_entry_is_accepted(rng):
    X = pd.DataFrame({"x": rng.normal(size=300)})
    y = ks.outcomes(5 + rng.exponential(np.exp(-X["x"])), np.ones(300))
    net = ks.SurvivalNet(hidden=(), family="cloglog", penalty=0, folds=1).fit(X, y)
    low, high = net.predict_interval({"x": [-2.0]}, 0.01)
    assert low[0] == 0 < high[0] < 0.02
    assert len(ks.explain.partial_dependence(net, X, "x", 0.01))


def test_predict_interval_interval_censored_zero_hazard_keeps_upper_limit(rng):
    """No event is found at the first visit, so maximum likelihood puts a hazard of 0 before it."""
    x = rng.normal(size=200)
    found_at = np.ceil(1 + rng.exponential(np.exp(-0.5 * x)))
    net = ks.SurvivalNet(hidden=(), family="cloglog", penalty=0, folds=1, intervals=np.arange(found_at.max() + 1))
    net.fit({"x": x}, ks.outcomes(found_at, np.ones(200), last_free=found_at - 1))
    _, high = net.predict_interval({"x": [0.0]}, 1)
    # The rule of three gives 3 / 200 for no event among 200.
    assert 0.005 < high[0] < 0.1
