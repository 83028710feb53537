"""A score with no baseline."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv import priors


def test_a_score_gets_the_scale_and_baseline_of_a_cox_model(gbsg):
    X, y = gbsg
    points = 40 - 3 * np.log1p(X["nodes"])
    model = CoxPHFitter().fit(y.assign(points=points), "time", "event")
    expected = model.predict_survival_function(points.to_frame("points"), [700, 1500]).T
    for score in (points, {"log1p(nodes)": 1}, lambda rows: -np.log1p(rows["nodes"])):
        curves = priors.as_curves(priors.RiskScore(score), X, y)
        assert_allclose(curves.survival([700, 1500]), expected, atol=0.02)
        assert not curves.origin.is_own(700, None)


def test_the_curves_cover_the_follow_up_of_held_out_rows(gbsg):
    X, y = gbsg
    assert priors.as_curves(priors.RiskScore("nodes"), X, y, y["time"] < 2000).horizon == y["time"].max()


def test_a_score_needs_outcomes_and_must_vary(gbsg):
    X, y = gbsg
    with pytest.raises(ValueError, match="no baseline.*pass `y`"):
        priors.as_curves(priors.RiskScore("nodes"), X)
    with pytest.raises(ValueError, match="the same in every row"):
        priors.as_curves(priors.RiskScore(np.full(len(X), 0.1)), X, y)


@pytest.mark.parametrize("design", ["exact", "interval censored", "risk set of one"])
def test_risk_score_short_follow_up_recovers_hazards(rng, design):
    x, entry = rng.integers(0, 2, 10_000), rng.uniform(30, 90, 10_000)
    duration = rng.exponential(1 / (0.5 * 3.0**x))
    if design == "risk set of one":
        entry[0], duration[0] = 1, 0.1
    bounds = np.ceil([4 * duration - 1, 4 * duration]) / 4 if design == "interval censored" else [duration] * 2
    last_free, time = entry + np.minimum(bounds, 1)
    y = ks.outcomes(time, duration < 1, entry, last_free=last_free)
    curves = priors.as_curves(priors.RiskScore("x"), pd.DataFrame({"x": x}), y)[[x.argmin(), x.argmax()]]
    assert_allclose(np.diff(curves.cumulative_hazard([32, 88]))[:, 0] / 56, [0.5, 1.5], rtol=0.06)


@pytest.mark.parametrize(
    "prior",
    [
        priors.RiskScore("x0"),
        priors.CoxEquation({"x0": 0.5}, centre=0, baseline_survival={3: 0.3}),
        priors.ForCauses(priors.RiskScore("x0"), 1),
    ],
)
def test_as_curves_weights_follow_their_type(rng, prior):
    X, y, _ = ks.datasets.frailty(200)
    weight = rng.integers(1, 5, 200)
    rows = np.repeat(np.arange(200), weight)

    def compute_risks(*arguments, **options):
        return priors.as_curves(prior, *arguments, **options).risk([0.1, 0.5, 2])

    expanded = compute_risks(X.iloc[rows], y.iloc[rows])
    for weight_type in ("frequency", None):
        assert_allclose(compute_risks(X, y, weight, weight_type=weight_type)[rows], expanded, atol=1e-6)
    assert_allclose(compute_risks(X, y, weight / 700), compute_risks(X, y, weight, weight_type="sampling"), atol=1e-6)
