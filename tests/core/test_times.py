"""Round-off, heaps, and grids that hold nobody's time."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import kerassurv as ks
from kerassurv._core.gridding import storable_grid
from kerassurv._core.instants import find_heaps
from kerassurv._core.outcome import read_outcome
from kerassurv._core.roundoff import merge_round_off
from tests.cohorts import clinic

quick = settings(max_examples=30, derandomize=True, deadline=None, database=None)


@quick
@given(st.integers(0, 10_000), st.sampled_from([0.1, 1 / 12, 0.25, 7 / 365.25]), st.sampled_from(["f4", "f8"]))
def test_a_difference_of_ages_ties_as_the_true_times_do(seed, step, dtype):
    rng = np.random.default_rng(seed)
    periods = rng.integers(1, 30, 300)
    start = rng.uniform(20, 90, 300).astype(dtype)
    merged = merge_round_off(((start + periods * step).astype(dtype) - start).astype(float))
    assert_array_equal(np.unique(merged, return_inverse=True)[1], np.unique(periods, return_inverse=True)[1])
    assert_allclose(merged, periods * step, atol=2e-5)


@quick
@given(st.integers(0, 10_000), st.sampled_from([5, 100, 3_000]), st.floats(1e-6, 1e9))
def test_continuous_times_stay_as_they_are(seed, rows, scale):
    times = np.random.default_rng(seed).exponential(scale, rows)
    assert_allclose(merge_round_off(times), times, rtol=1e-7, atol=1e-7 * scale)


def test_kaplan_meier_counts_a_tie_whole():
    y = ks.outcomes([0.3, 0.1 + 0.2, 50.3 - 50, 1], [1, 1, 1, 0])
    assert ks.marginal_curves(y).risk(0.3)[0] == pytest.approx(0.75)


def test_heaps_are_found_and_chance_ties_are_not(rng):
    days = np.ceil(rng.exponential(400, 2_000))
    assert not len(find_heaps(read_outcome(ks.outcomes(days, np.ones(2_000)))))
    days[:150] = 30
    days[150:250] = 0
    assert find_heaps(read_outcome(ks.outcomes(days, np.ones(2_000)))).tolist() == [30, 0]


@quick
@given(st.integers(0, 10_000), st.sampled_from([8, 12, 40, 300]), st.sampled_from([1 / 365.25, 1 / 7, 24]))
def test_a_stored_grid_has_nobodys_time_and_follows_the_unit(seed, rows, factor):
    rng = np.random.default_rng(seed)
    y = ks.outcomes(rng.uniform(5, 900, rows), np.arange(rows) % 3 > 0)
    edges = storable_grid(read_outcome(y), 40)
    assert edges[-1] > y["time"].max()
    assert not np.isclose(edges[:, None], y["time"].to_numpy(), rtol=1e-7).any()
    assert_allclose(storable_grid(read_outcome(y.assign(time=y["time"] * factor)), 40), edges * factor)


def test_one_subjects_many_rows_do_not_make_a_time_public():
    time = clinic(12)[1]["time"].to_numpy() + 0.37
    y = ks.outcomes(np.repeat(time, 5), np.ones(60), subject=np.repeat(np.arange(12), 5))
    assert not np.isin(storable_grid(read_outcome(y), 40), time).any()


@pytest.mark.parametrize("unit", [1, 365.25])
def test_a_heap_that_the_calendar_spreads_over_three_days_is_found(unit, rng):
    days = np.where(rng.random(800) < 0.3, rng.choice([364, 365, 366], 800), rng.integers(1, 2_000, 800))
    heaps = find_heaps(read_outcome(ks.outcomes(days / unit, days < 1_800)))
    assert_allclose(np.sort(heaps) * unit, [364, 365, 366])
