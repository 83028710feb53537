"""Predicted risks of exactly 0 or 1, in the metrics that take their logarithms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv import metrics
from tests.metrics.origins import warnings_of

SLOPES = [metrics.calibration_slope, metrics.cox_calibration_slope]
# The median cumulative hazard by time 1, at which many true risks round to 0, or to 1.
MEDIAN_HAZARDS = [0.012, 2.5]


def simulate_cohort(rng, median_hazard):
    rate = median_hazard * np.exp(rng.normal(size=30_000))
    event_time, censoring_time = rng.exponential(1 / rate), rng.uniform(0.5, 3, len(rate))
    return ks.outcomes(np.minimum(event_time, censoring_time), event_time < censoring_time), -np.expm1(-rate)


def build_curves(risk):
    return ks.Curves.from_incidence([1], risk)


@pytest.mark.parametrize("median_hazard", MEDIAN_HAZARDS)
@pytest.mark.parametrize("compute_slope", SLOPES)
def test_slope_rounded_true_risks_is_near_one(rng, compute_slope, median_hazard):
    y, risk = simulate_cohort(rng, median_hazard)
    slope, (warning,) = warnings_of(lambda: compute_slope(y, build_curves(risk.round(2)), 1))
    assert slope == pytest.approx(1, abs=0.1)
    assert "exactly 0 or 1" in str(warning.message)


@pytest.mark.filterwarnings("ignore:Some predicted risks", "ignore:.*integrated log loss")
def test_cox_calibration_slope_zero_risks_equals_fit_without_them(rng):
    y, risk = simulate_cohort(rng, 0.012)
    curves, positive = build_curves(risk.round(2)), risk.round(2) > 0
    actual, expected = (
        ks.evaluate(y[rows], curves[rows], [1]).set_index("metric").loc["cox_calibration_slope", ["estimate", "se"]]
        for rows in (slice(None), positive)
    )
    assert_allclose(actual.astype(float), expected.astype(float), rtol=1e-6)


@pytest.mark.parametrize("compute_slope", SLOPES)
def test_slope_correct_zero_risks_does_not_warn(rng, compute_slope):
    y, risk = simulate_cohort(rng, 0.3)
    is_immune = np.arange(len(y)) < 5_000
    y = y.assign(event=y["event"] * ~is_immune, time=np.where(is_immune, rng.uniform(0.5, 3, len(y)), y["time"]))
    slope, caught = warnings_of(lambda: compute_slope(y, build_curves(risk * ~is_immune), 1))
    assert slope == pytest.approx(1, abs=0.05) and not caught


@pytest.mark.parametrize("compute_slope", SLOPES)
def test_slope_only_boundary_risks_is_nan(rng, compute_slope):
    y, risk = simulate_cohort(rng, 0.7)
    assert np.isnan(compute_slope(y, build_curves(risk.round()), 1))


@pytest.mark.filterwarnings("ignore:Some predicted risks")
@pytest.mark.parametrize("median_hazard", MEDIAN_HAZARDS)
def test_smooth_calibration_rounded_true_risks_follows_diagonal(rng, median_hazard):
    y, risk = simulate_cohort(rng, median_hazard)
    curve = metrics.smooth_calibration_curve(y, build_curves(risk.round(2)), 1)
    assert_allclose(curve["observed"], curve["predicted"], atol=0.02)


@pytest.mark.filterwarnings("ignore:Some predicted risks")
@pytest.mark.parametrize("boundary", [0, 1])
def test_calibration_error_incorrect_boundary_risks_are_counted(rng, boundary):
    y, risk = simulate_cohort(rng, 0.5)
    predicted = np.where(np.arange(len(y)) < 6_000, boundary, risk)
    errors = metrics.calibration_error(y, build_curves(predicted), 1)
    assert errors["ici"] == pytest.approx(np.abs(predicted - risk).mean(), abs=0.01)


def test_integrated_nbll_events_at_zero_risk_warns(rng):
    y, risk = simulate_cohort(rng, 0.012)
    _, (warning,) = warnings_of(lambda: metrics.integrated_nbll(y, build_curves(risk.round(2))))
    assert "exactly 0" in str(warning.message)
    assert not warnings_of(lambda: metrics.integrated_nbll(y, build_curves(risk)))[1]
