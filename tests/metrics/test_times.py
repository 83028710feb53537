"""Round-off does not move a horizon past a tie, and heaped events are scored where they happened."""

import numpy as np
import pytest
from lifelines.utils import concordance_index
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv import metrics
from kerassurv._core.instants import edges_around
from tests.checks import random_curves, random_outcomes

NUMBERS = ["estimate", "se"]


def everything(y, curves, time):
    singles = [metrics.concordance(y, curves, until=time), metrics.integrated_brier_score(y, curves, [0, time])]
    singles += [metric(y, curves, time) for metric in (metrics.auc, metrics.brier_score, metrics.calibration_slope)]
    tables = [ks.evaluate(y, curves, [time])[NUMBERS], metrics.calibration_curve(y, curves, time)]
    return np.concatenate([singles, *(table.to_numpy().ravel() for table in tables)])


@pytest.mark.parametrize("interpolation", ["constant_hazard", "step"])
@pytest.mark.parametrize(
    ("held", "asked"),
    [
        (0.1 * 3, 0.3),
        (0.7, np.float32(0.7)),
        (float(np.float32(0.3)), 0.3),
        (0.9, 0.3 * 3),
    ],
)
@pytest.mark.parametrize("tie", [3, 6])
def test_a_horizon_that_is_an_observed_time_but_for_round_off_counts_as_it(rng, interpolation, held, asked, tie):
    y = random_outcomes(rng, 200, tied=True)
    curves = random_curves(rng, 200, edges=range(7), interpolation=interpolation)
    converted = y.assign(time=y["time"] / tie * held)
    assert float(asked) != held
    found = everything(converted, curves.scaled(held / tie), asked)
    assert_allclose(found, everything(y, curves, tie), rtol=1e-6)


def test_the_table_shows_the_horizon_as_it_was_asked(rng):
    y = random_outcomes(rng, 50, tied=True)
    assert (ks.evaluate(y.assign(time=y["time"] * 0.1), random_curves(rng, 50), [0.3])["time"] == 0.3).all()


def test_curves_that_end_at_the_last_time_but_for_round_off_reach_it():
    y = ks.outcomes([0.1, 0.1 * 3, 0.1 * 3], [1, 1, 0])
    assert metrics.concordance(y, ks.Curves.from_incidence([0.3], [0.9, 0.1, 0.5])) == pytest.approx(2 / 3)


def test_times_that_are_close_but_different_stay_apart():
    year = 31_536_000
    y = ks.outcomes([1e6, 9e6, year + 10, 4e7], [1, 1, 1, 0])
    curves = ks.Curves.from_incidence([year], np.full(4, 0.5))
    assert metrics.observed_to_expected(y, curves, year) == pytest.approx(1)


def heaped(rng, rows):
    """Proportional hazards with a heap at time 0, another at time 3, and a steady rate otherwise."""
    edges = np.union1d([0, 10], edges_around(np.array([0.0, 3.0]), np.array([1.0, 10.0])))
    ratio = np.exp(rng.normal(size=rows) / 2)
    truth = ks.Curves.from_hazards(edges, np.outer(ratio, [0.35, 0.2, 0.5, 0.5])[..., None])
    time = truth.quantile(rng.random((rows, 1)))[:, 0]
    time[time <= edges[1]] = 0
    time[(time > edges[2]) & (time <= 3)] = 3
    censoring = np.minimum(rng.exponential(20, rows), 10)
    return ks.outcomes(np.minimum(time, censoring), time <= censoring), truth, ratio


def test_events_in_instants_are_ranked_by_the_risk_of_the_instant(rng):
    y, truth, ratio = heaped(rng, 1_500)
    assert metrics.concordance(y, truth) == pytest.approx(concordance_index(y["time"], -ratio, y["event"]), abs=1e-12)


@pytest.mark.parametrize("edge_type", [np.float64, np.float32])
def test_true_curves_are_calibrated_at_and_around_heaps(rng, edge_type):
    y, truth, _ = heaped(rng, 8_000)
    y = y.assign(time=y["time"] / 10)
    truth = ks.Curves(truth.log_probs, (truth.edges / 10).astype(edge_type))
    times = [0, 0.29, 0.3, 0.8]
    assert_allclose(metrics.observed_to_expected(y, truth, times), 1, atol=0.04)
    assert_allclose(metrics.calibration_slope(y, truth, times), 1, atol=0.1)
    assert metrics.d_calibration(y, truth).p_value > 0.05
    too_gloomy = ks.Curves.from_hazards(truth.edges, 1.3 * truth.increments(truth.edges))
    assert metrics.d_calibration(y, too_gloomy).p_value < 1e-6
    table = ks.evaluate(y, truth)
    assert table["time"].min() == 0 and table[NUMBERS].notna().all(axis=None)
    by_hand = np.mean(((y["time"] == 0) - truth.risk(truth.edges[1])) ** 2)
    assert metrics.brier_score(y, truth, 0) == pytest.approx(by_hand)
