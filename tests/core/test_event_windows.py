import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.special import log_softmax
from sklearn.isotonic import IsotonicRegression

import kerassurv as ks
from tests.checks import random_curves, random_outcomes

EDGES = [0, 1, 2.5, 3, 6]


def in_windows(rng, rows, causes):
    time = rng.uniform(0.5, 6, rows)
    last_free = time * rng.random(rows) * (rng.random(rows) < 0.8)
    entry = last_free * rng.random(rows) * (rng.random(rows) < 0.5)
    return ks.outcomes(time, rng.integers(0, causes + 1, rows), entry, 0, range(1, causes + 1), last_free=last_free)


@pytest.mark.parametrize(("causes", "calm"), [(1, 2), (2, 2), (1, -5)])
def test_the_loss_and_its_gradient_are_those_of_the_likelihood(rng, causes, calm):
    y = in_windows(rng, 12, causes)
    logits = rng.normal(-1, 1, (12, 4, causes + 1)) + np.eye(causes + 1)[0] * calm

    def by_hand(flat):
        curves = ks.Curves(log_softmax(flat.reshape(logits.shape), -1), EDGES).given(y["entry"])
        alive, after = curves.survival(y["last_free"]), curves.after(y["last_free"])
        chances = [alive * after.risk(y["time"] - y["last_free"], cause + 1) for cause in range(causes)]
        return -np.log(np.choose(y["event"], [curves.survival(y["time"]), *chances])).sum()

    free = tf.Variable(logits, dtype=tf.float32)
    with tf.GradientTape() as tape:
        loss = ks.losses.KLHazardLoss(reduction="sum")(ks.make_targets(y, EDGES), tf.nn.log_softmax(free))
    assert float(loss) == pytest.approx(by_hand(logits), rel=1e-4)
    assert_allclose(np.ravel(tape.gradient(loss, free)), approx_fprime(logits.ravel(), by_hand, 1e-6), atol=2e-4)


def test_a_window_of_no_length_is_an_exact_time_and_a_censored_rows_is_ignored(rng):
    y = random_outcomes(rng, 30)
    same = ks.outcomes(y["time"], y["event"], last_free=y["time"].where(y["event"] > 0))
    assert np.array_equal(ks.make_targets(same, EDGES), ks.make_targets(y, EDGES))


def test_turnbulls_estimate_from_one_visit_each_is_the_isotonic_regression(rng):
    visit = rng.uniform(0, 3, 300)
    found = rng.exponential(size=300) < visit
    curves = ks.marginal_curves(ks.outcomes(visit, found, last_free=np.zeros(300)))
    assert_allclose(curves.risk(visit)[0], IsotonicRegression().fit_transform(visit, found), atol=5e-4)


def test_with_windows_that_hold_no_other_time_it_is_aalen_johansen(rng):
    y = random_outcomes(rng, 200, causes=2, tied=True, delayed=True)
    weight = rng.integers(1, 4, 200)
    found, wanted = (ks.marginal_curves(each, weight) for each in (y.assign(last_free=y["time"] - 0.2), y))
    assert_allclose(found.risk(range(7), 2), wanted.risk(range(7), 2), atol=1e-6)


def test_streamed_targets_are_the_same_even_in_a_batch_without_windows():
    outcome = {"time": [2.0, 5.0, 1.5, 4.0], "event": [1, 1, 1, 0], "last_free": [0.5, 3.0, 1.5, 0.0]}
    rows = tf.data.Dataset.from_tensor_slices((np.zeros((4, 1)), outcome))
    streamed = np.concatenate([targets for _, targets, _ in ks.streaming.batches(rows, EDGES, 2)])
    assert_allclose(streamed[:, ::2], ks.make_targets(pd.DataFrame(outcome), EDGES)[:, ::2])


def test_what_is_not_valid_is_refused(rng):
    y, curves = in_windows(rng, 40, 1).drop(columns="entry"), random_curves(rng, 40)
    at_a_time = (ks.evaluate, ks.metrics.auc, ks.metrics.brier_score, ks.metrics.net_benefit, ks.plots.calibration)
    for metric in (*at_a_time, ks.metrics.observed_to_expected, ks.metrics.calibration_error, ks.plots.risk_groups):
        with pytest.raises(ValueError, match="interval censoring"):
            metric(y, curves, 3)
    with pytest.raises(ValueError, match="interval censoring"):
        ks.metrics.concordance(y, curves)
    with pytest.raises(ValueError, match="last edge"):
        ks.make_targets(y, [0, 1, 3])
    for last_free, words in ((6, "after the row's time"), (1, "before the row's entry"), (np.nan, "missing")):
        with pytest.raises(ValueError, match=words):
            ks.outcomes([5], [1], [2], last_free=[last_free])


def test_d_calibration_spreads_an_event_over_its_window(rng):
    true = np.ceil(rng.exponential(size=3_000))
    y = ks.outcomes(np.minimum(true, 3), true <= 3, last_free=np.minimum(true, 3) - 1)
    right, wrong = (ks.Curves.from_hazards([0, 3], np.full((3_000, 1, 1), total)) for total in (3.0, 2.4))
    assert ks.metrics.d_calibration(y, wrong).p_value < 0.001 < 0.05 < ks.metrics.d_calibration(y, right).p_value
