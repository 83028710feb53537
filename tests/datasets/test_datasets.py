import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv import datasets


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("rotterdam", [1269, 1713]),
        ("gbsg", [387, 299]),
        ("flchain", [5705, 2169]),
        ("mgus2", [409, 115, 860]),
        ("pbcseq", [1776, 29, 140]),
    ],
)
def test_the_shipped_cohorts_have_their_published_event_counts(name, counts):
    X, y = datasets.load(name)
    assert np.bincount(y["event"]).tolist() == counts and "chapter" not in X


def test_rotterdam_and_gbsg_are_coded_alike():
    first, second = (datasets.load(name)[0] for name in ("rotterdam", "gbsg"))
    assert first.dtypes.to_dict() == second.dtypes.to_dict()
    assert all(set(first[name]) == set(second[name]) for name in ("meno", "size", "grade", "hormon"))


@pytest.mark.parametrize(
    "simulate",
    [
        lambda rows: datasets.scheme(1, rows),
        lambda rows: datasets.scheme(5, rows, external=True),
        datasets.nonlinear,
        datasets.frailty,
        datasets.competing_risks,
        lambda rows: datasets.digit_times(np.arange(rows) % 10),
    ],
)
def test_simulated_outcomes_follow_their_true_curves(simulate):
    _, y, truth = simulate(30_000)
    times = truth.horizon * np.array([0.2, 0.5, 0.8])
    high = truth.risk(times[1], 1) > np.median(truth.risk(times[1], 1))
    for rows in (high, ~high):
        for cause in range(1, truth.causes + 1):
            assert_allclose(
                ks.marginal_curves(y[rows]).risk(times, cause)[0],
                truth[rows].risk(times, cause).mean(0),
                atol=0.015,
            )


def test_the_schemes_have_the_papers_coefficients():
    X, y, _ = datasets.scheme(1, 30_000)
    fitted = sm.Logit((y["time"] == 1) & (y["event"] == 1), sm.add_constant(X)).fit(disp=0)
    assert (np.abs(fitted.params - [-6, -2, 1, -2, -3, 1, -4, 1, -3, -4, 1]) < 4 * fitted.bse).all()
    assert list(datasets.scheme(3, external=True).X) == ["z1", "z2", "z6", "z7"]


def test_the_cnn_has_the_layer_sizes_of_table_1():
    model = ks.models.non_proportional(ks.models.cnn(), np.arange(21))
    assert model.count_params() == (25 + 1) * 16 + (25 * 16 + 1) * 16 + 17 * 16 + 17 * 20
