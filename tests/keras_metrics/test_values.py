"""The Keras metrics against the exact ones, which see every row's own time."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kerassurv as ks
from kerassurv._keras_metrics import histograms
from kerassurv.metrics import BrierScore, Concordance
from tests.checks import random_curves, random_outcomes, run_python

PERIODS = np.arange(7.0)


def scored(metric, y, curves, weight=None, batch=10_000, prior=None):
    targets = ks.make_targets(y, curves.edges, prior, causes=curves.causes)
    for first in range(0, len(y), batch):
        rows = slice(first, first + batch)
        metric.update_state(targets[rows], curves.log_probs[rows], None if weight is None else weight[rows])
    return float(metric.result())


def on_a_grid(y, curves):
    edges = ks.time_grid(y, 20)
    return ks.Curves.from_hazards(edges, curves.increments(np.minimum(edges, curves.horizon)))


def distinct_curves(rng, causes, cause):
    """Four curves that may cross, and that are more than a histogram's bin apart at every edge."""
    while True:
        curves = random_curves(rng, 4, causes, PERIODS)
        if np.diff(np.sort(np.log(curves.risk(PERIODS[1:], cause)), axis=0), axis=0).min() > 1 / 64:
            return curves


@settings(derandomize=True, deadline=None, database=None, max_examples=15)
@given(st.integers(0, 10_000), st.sampled_from([(1, None), (2, None), (2, 1), (3, 2)]), st.sampled_from([2, 3.5, 5]))
def test_with_times_on_the_edges_both_are_the_exact_metrics(seed, causes_and_cause, time):
    causes, cause = causes_and_cause
    rng = np.random.default_rng(seed)
    y = random_outcomes(rng, 150, causes, tied=True)
    curves = distinct_curves(rng, causes, cause)[rng.integers(0, 4, 150)]
    weight = rng.integers(0, 4, 150).astype(float)
    prior = random_curves(rng, 150, causes)

    found = scored(Concordance(PERIODS, cause, discrete=True), y, curves, weight, 64, prior)
    assert found == pytest.approx(ks.metrics.concordance(y, curves, cause, weight), abs=1e-6)
    found = scored(BrierScore(PERIODS, time, cause, discrete=True), y, curves, weight, 64, prior)
    assert found == pytest.approx(ks.metrics.brier_score(y, curves, time, cause, weight), abs=1e-6)


@pytest.mark.parametrize(("simulate", "cause"), [(ks.datasets.nonlinear, None), (ks.datasets.competing_risks, 2)])
def test_with_continuous_times_both_are_close(simulate, cause):
    _, y, truth = simulate(2_000, seed=5)
    curves = on_a_grid(y, truth)
    edges = curves.edges
    assert scored(Concordance(edges, cause), y, curves) == pytest.approx(
        ks.metrics.concordance(y, curves, cause), abs=0.002
    )
    for time, tolerance in [(edges[9], 2e-4), (0.8 * edges[9] + 0.2 * edges[10], 2e-3)]:
        exact = ks.metrics.brier_score(y, curves, time, cause)
        assert scored(BrierScore(edges, time, cause), y, curves) == pytest.approx(exact, abs=tolerance)


def test_batches_and_their_order_do_not_matter_and_states_add_up():
    _, y, truth = ks.datasets.nonlinear(300)
    curves = on_a_grid(y, truth)
    by_time = np.argsort(y["time"].to_numpy())
    for make in (lambda: Concordance(curves.edges), lambda: BrierScore(curves.edges, curves.edges[8])):
        whole = scored(make(), y, curves)
        first, second = make(), make()
        scored(first, y.iloc[by_time[:100]], curves[by_time[:100]], batch=33)
        scored(second, y.iloc[by_time[100:]], curves[by_time[100:]])
        for own, other in zip(first.variables, second.variables, strict=True):
            own.assign_add(other)
        assert float(first.result()) == pytest.approx(whole, abs=1e-5)
        first.reset_state()
        assert np.isnan(first.result())


@pytest.mark.parametrize("spread", [3, 1, 0.1, 1e-2, 1e-3, 1e-4])
@pytest.mark.parametrize("outliers", [0, 10])
def test_scores_are_ranked_however_close_they_are(rng, spread, outliers):
    is_case = rng.random(1_000) < 0.3
    scores = (-5.3 + spread * (rng.normal(size=1_000) + is_case)).astype(np.float32)
    scores[:outliers] += rng.normal(0, 3, outliers)
    weights = [each[:, None].astype(np.float32) for each in (is_case, ~is_case)]
    pairs, lead = histograms.count_pairs(histograms.histograms(scores[:, None], *weights))
    every_pair = np.sign(scores[is_case, None] - scores[~is_case])
    assert pairs == every_pair.size
    assert float(lead / pairs) == pytest.approx(every_pair.mean(), abs=0.002)


@pytest.mark.parametrize("apart", [4, 0.5, 1 / 16])
def test_two_groups_a_whole_turn_apart_are_not_confused(apart):
    # In a finer level, the higher group falls just below the lower one.
    scores = np.float32([[-3 + apart / 300], [-3 + apart]])
    sums = histograms.histograms(scores, np.float32([[10], [30]]), np.float32([[40], [20]]))
    assert tuple(map(float, histograms.count_pairs(sums))) == (40 * 60, 30 * 40 - 10 * 20)


def test_equal_predictions_score_a_half(rng):
    y = random_outcomes(rng, 50)
    curves = random_curves(rng, 1)[np.zeros(50, int)]
    assert scored(Concordance(curves.edges), y, curves) == 0.5


def test_heaped_times_are_ties_without_being_told(rng):
    z = rng.normal(size=1_500)
    time = rng.exponential(np.exp(-z))
    time = np.where(time < 0.25, 0, np.where((time > 0.6) & (time < 1), 1, time))
    y = ks.outcomes(np.minimum(time, 3), time < 3)
    edges = ks.time_grid(y, 20)
    curves = ks.Curves.from_hazards(edges, np.exp(z)[:, None, None] * np.full((len(edges) - 1, 1), 0.1))
    assert scored(Concordance(edges), y, curves) == pytest.approx(ks.metrics.concordance(y, curves), abs=0.002)
    for time in (1, edges[-1]):
        exact = ks.metrics.brier_score(y, curves, time)
        assert scored(BrierScore(edges, time), y, curves) == pytest.approx(exact, abs=1e-5)


def test_rows_that_enter_late_are_compared_only_once_they_have_entered(rng):
    z = rng.normal(size=6_000)
    time = rng.exponential(np.exp(-z))
    entry = rng.uniform(0, 1, 6_000)
    seen = time > entry
    y = ks.outcomes(np.minimum(time[seen], 3), time[seen] < 3, entry[seen])
    curves = on_a_grid(y, ks.Curves.from_hazards([0, 3], 3 * np.exp(z[seen, None, None])))
    exact = ks.metrics.concordance(y, curves)
    assert scored(Concordance(curves.edges), y, curves) == pytest.approx(exact, abs=0.002)
    assert abs(ks.metrics.concordance(ks.outcomes(y["time"], y["event"]), curves) - exact) > 0.005


def test_each_step_of_a_sequence_is_a_row_and_padding_is_none(rng):
    mask = np.arange(4) < rng.integers(1, 5, (40, 1))
    y = random_outcomes(rng, mask.sum(), tied=True)
    curves = random_curves(rng, mask.size, 1, PERIODS)
    targets = ks.make_targets(y, PERIODS, mask=mask)
    by_subject = rng.integers(1, 4, 40).astype(float)
    by_step = np.repeat(by_subject[:, None], 4, axis=1)
    real = curves[mask.ravel()]
    for weight in (by_subject, by_step):
        batch = (targets, curves.log_probs.reshape(40, 4, 6, 2), weight)
        exact = ks.metrics.concordance(y, real, sample_weight=by_step[mask])
        assert float(Concordance(PERIODS, discrete=True)(*batch)) == pytest.approx(exact, abs=1e-3)
        exact = ks.metrics.brier_score(y, real, 3, sample_weight=by_step[mask])
        assert float(BrierScore(PERIODS, 3)(*batch)) == pytest.approx(exact, abs=1e-6)


def test_what_cannot_be_known_is_nan(rng):
    curves = random_curves(rng, 3)
    assert np.isnan(scored(Concordance(curves.edges), ks.outcomes([0.5, 0.7, 2], [0, 0, 1]), curves))
    assert np.isnan(scored(BrierScore(curves.edges, 3), ks.outcomes([1, 2, 2], [1, 0, 0]), curves))

    targets = ks.make_targets(ks.outcomes([1, 2, 6], [1, 1, 0]), curves.edges)
    diverged = np.where([[[True]], [[False]], [[False]]], np.nan, curves.log_probs)
    for metric in (Concordance(curves.edges), BrierScore(curves.edges, 3)):
        assert np.isfinite(metric(targets, curves.log_probs))
        assert np.isnan(metric(targets, diverged))


def test_what_the_targets_cannot_answer_is_refused(rng):
    curves = random_curves(rng, 30, causes=2)
    edges = curves.edges
    late = random_outcomes(rng, 30, causes=2, delayed=True)
    for metric in (BrierScore(edges, 3), Concordance(edges, cause=1)):
        with pytest.raises(ValueError, match="delayed entry.*ValidationMetrics"):
            scored(metric, late, curves)

    y = random_outcomes(rng, 30, causes=2)
    with pytest.raises(ValueError, match="same edges"):
        scored(Concordance(edges[:-1]), y, curves)
    with pytest.raises(ValueError, match="predicts 2 cause"):
        scored(Concordance(edges, cause=3), y, curves)
    with pytest.raises(ValueError, match="exact times"):
        scored(Concordance(edges), ks.outcomes(y["time"], y["event"] > 0, last_free=y["time"] / 2), curves)
    with pytest.raises(ValueError, match="members"):
        Concordance(edges)(ks.make_targets(y, edges), np.stack([curves.log_probs] * 2, axis=1))
    for time in (0, 6.1, np.nan, [1, 2], "3"):
        with pytest.raises(ValueError, match="last edge, 6"):
            BrierScore(edges, time)
    with pytest.raises(ValueError, match="cause"):
        Concordance(edges, cause=0)


def test_the_other_metrics_still_load_without_keras():
    code = (
        "import sys, kerassurv.metrics as m; from kerassurv.metrics import *; import kerassurv as ks;"
        "m.concordance(ks.outcomes([1, 2], [1, 0]), ks.Curves.from_incidence([2], [0.6, 0.2]));"
        "print('Concordance' in dir(m), hasattr(m, 'other'), {'tensorflow', 'keras'} & set(sys.modules))"
    )
    assert run_python("-c", code).stdout.strip() == "True False set()"


@pytest.mark.parametrize("intervals", [10, 20])
def test_concordance_follow_up_shorter_than_interval_is_close(rng, intervals):
    relative_risk, entry = 3.0 ** rng.integers(0, 2, 10_000), rng.uniform(30, 90, 10_000)
    duration = rng.exponential(1 / (0.1 * relative_risk))
    y = ks.outcomes(entry + np.minimum(duration, 1), duration < 1, entry)
    edges = ks.time_grid(y, intervals)
    curves = ks.Curves.from_hazards(edges, 0.001 * relative_risk[:, None, None] * np.diff(edges)[:, None])
    assert scored(Concordance(edges), y, curves) == pytest.approx(ks.metrics.concordance(y, curves), abs=0.005)
