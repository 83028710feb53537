"""Repeated rows become one subject; rows that are equal by chance do not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kerassurv as ks
from kerassurv._intake.cohort import inspect_cohort
from kerassurv._intake.options import DataOptions
from tests.cohorts import clinic


def outcome_of(X, y, **options):
    return inspect_cohort(X.reset_index(drop=True), y.reset_index(drop=True), **options)[0].outcome


def assert_same_groups(found, true):
    pairs = pd.DataFrame({"found": found, "true": true}).drop_duplicates()
    assert pairs["found"].is_unique and pairs["true"].is_unique


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10_000), st.integers(2, 6))
def test_inspect_cohort_duplicates_all_count_as_one_subject(seed, most):
    X, y = clinic(120, seed)
    rng = np.random.default_rng(seed)
    source = rng.permutation(np.repeat(np.arange(120), rng.integers(1, most + 1, 120)))
    outcome = outcome_of(X.iloc[source], y.iloc[source])
    assert_same_groups(outcome.subject, source)
    assert (outcome.weight == 1).all()


def test_a_join_with_a_table_of_visits_is_found_though_no_row_is_repeated(rng):
    X, y = clinic(150)
    source = np.repeat(np.arange(150), 4)
    outcome = outcome_of(X.iloc[source].assign(pulse=rng.normal(70, 9, 600)), y.iloc[source])
    assert_same_groups(outcome.subject, source)
    assert (outcome.weight == 1).all()


@pytest.mark.parametrize("rows", [100, 5_000])
def test_rows_that_are_equal_by_chance_are_left_alone(rng, rows):
    X = pd.DataFrame({"sex": rng.choice(["f", "m"], rows), "grade": rng.integers(1, 4, rows)})
    years = rng.geometric(0.08 * X["grade"])
    outcome = outcome_of(X, ks.outcomes(np.minimum(years, 6), years <= 6))
    assert outcome.subject_count == rows and (outcome.weight == 1).all()


def test_trusting_everything_keeps_the_copies_but_still_as_one_subject():
    X, y = clinic(100)
    source = np.repeat(np.arange(100), 2)
    outcome = outcome_of(X.iloc[source], y.iloc[source], trusted="all")
    assert outcome.subject_count == 100 and (outcome.weight == 1).all()


def test_inspect_cohort_weighted_duplicates_keep_their_weights():
    X, y = clinic(100)
    source = np.repeat(np.arange(100), 2)
    weight = np.tile([1.0, 3.0], 100)
    outcome = outcome_of(X.iloc[source], y.iloc[source], sample_weight=weight, options=DataOptions("sampling"))
    assert_same_groups(outcome.subject, source)
    assert outcome.weight.tolist() == [0.5, 1.5] * 100


def test_inspect_cohort_unequal_integer_weights_need_weight_type():
    cohort, (problem,) = inspect_cohort(*clinic(100), sample_weight=np.tile([1, 3], 50))
    assert cohort is None and [option.name for option in problem.options] == ["weight_type"] * 2


def test_groups_mean_the_same_as_subjects():
    X, y = clinic(100)
    pairs = np.arange(100) // 2
    in_y = outcome_of(X, ks.outcomes(y["time"], y["event"], subject=[f"p{pair}" for pair in pairs]))
    assert_same_groups(in_y.subject, pairs)
    assert_same_groups(outcome_of(X, y, groups=pairs).subject, pairs)


@pytest.mark.parametrize("noise", [0.01, 0.5])
def test_several_measurements_of_a_subject_are_one_subject(noise, rng):
    source = rng.permutation(np.repeat(np.arange(120), 3))
    measured = rng.normal(size=(120, 8))[source] + rng.normal(0, noise, (360, 8))
    y = ks.outcomes(rng.exponential(size=120)[source], source % 3 > 0)
    assert_same_groups(outcome_of(pd.DataFrame(measured), y).subject, source)


def test_subjects_who_share_a_month_in_a_sorted_file_stay_apart(rng):
    frailty = np.sort(rng.normal(size=600))
    X = pd.DataFrame(frailty[:, None] + rng.normal(0, 0.3, (600, 5)))
    y = ks.outcomes(np.ceil(rng.exponential(40 * np.exp(-0.7 * frailty))), rng.random(600) < 0.7)
    assert outcome_of(X, y).subject is None
