"""Copying rows, reordering them or changing a unit changes no honest result."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import kerassurv as ks
from tests.cohorts import clinic, rate_of

X, Y = clinic(160, seed=5)
NEW = clinic(50, seed=6)[0]
DAYS = np.array([200, 700, 1_500])
few = settings(max_examples=4, derandomize=True, deadline=None, database=None)


def results(X, y, new=NEW, unit=1.0, **arguments):
    """Risks, and the evidence on a prior that has half the true hazard."""
    rates = rate_of(X.assign(age=X["age"] * NEW["age"].sum() / new["age"].sum()))
    prior = ks.Curves.from_hazards([0, 3_000 * unit], 1_500 * rates[:, None, None])
    net = ks.SurvivalNet(hidden=(8,), epochs=10, repeats=1, intervals=8).fit(X, y, prior, **arguments)
    return net.predict(new).risk(DAYS * unit), net.borrowing_, net.prior_calibration_


@pytest.fixture(scope="module")
def plain():
    return results(X, Y)


def assert_same(found, expected):
    assert_allclose(found[0], expected[0], atol=1e-4)
    assert_allclose(found[1][["score", "se"]], expected[1][["score", "se"]], atol=1e-5)
    calibration = ["observed_to_expected", "calibration_slope", "calibration_slope_se"]
    assert_allclose(found[2][calibration], expected[2][calibration], rtol=1e-4)


@few
@given(st.integers(0, 10_000))
def test_fit_shuffled_rows_change_nothing(plain, seed):
    rows = np.random.default_rng(seed).permutation(len(X))
    assert_same(results(X.iloc[rows].reset_index(drop=True), Y.iloc[rows].reset_index(drop=True)), plain)


@few
@given(st.sampled_from([1 / 365.25, 1 / 7, 24]), st.sampled_from([12, 365.25]), st.floats(1e-3, 1e3))
def test_other_units(plain, time, age, weight):
    def converted(rows):
        return rows.assign(age=rows["age"] * age, weight=rows["weight"] * weight)

    assert_same(results(converted(X), Y.assign(time=Y["time"] * time), converted(NEW), time), plain)


def test_fit_duplicate_rows_count_but_add_no_evidence(plain):
    rows = np.repeat(np.arange(len(X)), 3)
    with pytest.warns(UserWarning, match="Every row counts"):
        _, _, calibration = results(X.iloc[rows].reset_index(drop=True), Y.iloc[rows].reset_index(drop=True))
    assert_allclose(calibration["observed"], 3 * plain[2]["observed"])
    assert_allclose(calibration["calibration_slope_se"], plain[2]["calibration_slope_se"], rtol=0.02)


def test_the_scale_of_the_weights(plain):
    assert_same(results(X, Y, sample_weight=np.full(len(X), 250.0)), plain)


def test_a_subjects_several_rows_are_no_more_evidence(plain, rng):
    rows = np.repeat(np.arange(len(X)), 4)
    visits = X.iloc[rows].reset_index(drop=True).assign(sbp=rng.normal(135, 18, len(rows)).round())
    y = ks.outcomes(*Y.iloc[rows].to_numpy().T, subject=rows)
    _, borrowing, calibration = results(visits, y)
    slope_se = calibration["calibration_slope_se"] / plain[2]["calibration_slope_se"]
    assert slope_se.item() == pytest.approx(1, abs=0.2)
    given = borrowing["model"] == "prior as given"
    assert (borrowing["se"][given] / plain[1]["se"][given]).item() == pytest.approx(1, abs=0.35)
    pd.testing.assert_frame_equal(results(visits, y.drop(columns="subject"), groups=rows)[1], borrowing)
