"""Telling a model's own rows from another cohort's by their times."""

import numpy as np
import pytest

import kerassurv as ks
from kerassurv._core.outcome import read_outcome
from kerassurv.priors.stored_times import StoredTimes


def days(rng, rows):
    return np.ceil(rng.exponential(900, rows))


def partly_in_months(rng, rows):
    return np.where(rng.random(rows) < 0.6, np.round(30.4375 * rng.integers(1, 200, rows)), rng.integers(1, 6000, rows))


RECORDINGS = {
    "continuous": lambda rng, rows: rng.exponential(3, rows),
    "days": days,
    "days as rounded years": lambda rng, rows: (days(rng, rows) / 365.25).round(3),
    "days, with a stray half": lambda rng, rows: np.append(days(rng, rows - 1), 0.5),
    "days, cut at two years": lambda rng, rows: np.minimum(days(rng, rows), 730),
    "months": lambda rng, rows: np.ceil(days(rng, rows) / 30),
    "partly in months": partly_in_months,
    "scheduled visits": lambda rng, rows: rng.choice(np.round(1.25 ** np.arange(8, 36)), rows),
}


def share_seen(stored, local, weight=None, memory=StoredTimes.of_rows):
    return memory(stored).share_seen(read_outcome(ks.outcomes(local, np.ones(len(local), int)), weight))


@pytest.mark.parametrize("recording", RECORDINGS)
def test_another_cohort_is_never_taken_for_its_own(rng, recording):
    for stored, local in [(30, 30), (400, 100), (400, 400), (3000, 200), (200, 3000)] * 2:
        assert share_seen(RECORDINGS[recording](rng, stored), RECORDINGS[recording](rng, local)) == 0


@pytest.mark.parametrize("recording", RECORDINGS)
def test_a_cohort_that_has_grown_a_little_is_known(rng, recording):
    times = RECORDINGS[recording](rng, 660)
    assert share_seen(times[:600], times) == pytest.approx(600 / 660, abs=0.1)


@pytest.mark.parametrize("recording", ["continuous", "days", "days as rounded years"])
def test_the_share_is_estimated_from_distinct_times_alone(rng, recording):
    times = RECORDINGS[recording](rng, 800)
    assert share_seen(times[:600], times[400:], memory=StoredTimes.of_distinct) == pytest.approx(0.5, abs=0.12)


def test_a_few_rows_in_common_and_rows_without_weight_do_not_count(rng):
    times = rng.exponential(3, 1500)
    assert share_seen(times[:550], times[500:]) == 0
    assert share_seen(times[:500], times, np.arange(1500) >= 500) == 0


def test_a_few_equal_counts_are_chance():
    assert share_seen(np.repeat([1, 2, 3], 5), np.repeat([1, 2, 3], 5)) == 0


def test_cohorts_recorded_in_different_ways_are_strangers(rng):
    months = rng.integers(1, 40, 3000)
    exact = np.append(rng.uniform(0, 40, 1000), 12)
    assert share_seen(months, exact) == share_seen(exact, months) == 0


def test_the_shipped_cohorts_are_strangers(gbsg):
    cohorts = gbsg[1]["time"], ks.datasets.load("rotterdam")[1]["time"]
    assert share_seen(*cohorts) == share_seen(*cohorts[::-1]) == 0
