"""What becomes of extreme values, missing values and clusters on the way to a model's inputs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kerassurv as ks
from kerassurv._intake.cohort import inspect_cohort
from kerassurv._intake.learn_encoding import learn_encoding
from kerassurv._intake.options import DataOptions
from tests.cohorts import clinic


def encode_table(X, linear=False):
    rng = np.random.default_rng(0)
    cohort, _ = inspect_cohort(X, ks.outcomes(rng.exponential(size=len(X)), np.ones(len(X))), trusted="all")
    return learn_encoding(cohort, 0, linear).encode(cohort.blocks)


@pytest.mark.parametrize("column_count", [2, 400])
def test_encode_distinct_training_values_stay_ordered(column_count, rng):
    X = pd.DataFrame(rng.normal(size=(150, column_count)))
    X[0] = np.concatenate([[-1e4, -100], np.linspace(-2, 2, 143), [30, 31, 1e3, 1e8, 1e9]])
    assert (np.diff(encode_table(X)[:, 0]) > 0).all()


def test_encode_linear_model_is_linear_in_raw_values(rng):
    values = rng.lognormal(0, 2, 500)
    encoded = encode_table(pd.DataFrame({"crp": values}), linear=True)[:, 0]
    assert_allclose(np.polyval(np.polyfit(values, encoded, 1), values), encoded, atol=1e-4)


@pytest.fixture(scope="module")
def incomplete_cohort():
    X, y = clinic(300)
    return X.assign(age=X["age"].mask(X.index < 30), stage=X["stage"].mask((X.index >= 20) & (X.index < 50))), y


@pytest.mark.parametrize(("strategy", "expected"), [("indicator", ["age", "stage"]), ("impute", []), ("drop", [])])
def test_learn_encoding_missing_strategy_decides_indicators(incomplete_cohort, strategy, expected):
    cohort, _ = inspect_cohort(*incomplete_cohort, options=DataOptions(missing_strategy=strategy))
    encoding = learn_encoding(cohort, 0, linear=True)
    assert [term.column for term in encoding.terms() if term.name.startswith("missing")] == expected
    assert np.isfinite(encoding.encode(cohort.blocks)).all()


def test_inspect_cohort_drop_equals_complete_cases(incomplete_cohort):
    X, y = incomplete_cohort
    cohort, (note,) = inspect_cohort(X, y, options=DataOptions(missing_strategy="drop"))
    assert_array_equal(cohort.outcome.weight, X.index >= 50)
    assert "50 rows" in note.what and "'age', 'stage'" in note.what and not note.blocks
    complete, _ = inspect_cohort(X[50:], y[50:])
    assert learn_encoding(cohort, 4, False).description == learn_encoding(complete, 4, False).description


def test_inspect_cohort_drop_without_events_is_an_error(incomplete_cohort):
    X, y = incomplete_cohort
    X = X.assign(sbp=X["sbp"].where(y["event"] == 0))
    cohort, (problem,) = inspect_cohort(X, y, trusted="all", options=DataOptions(missing_strategy="drop"))
    assert cohort is None and "no event is left" in problem.what and "'sbp'" in problem.what


@pytest.mark.parametrize(("centre_count", "centre_size"), [(2, 100), (11, 30), (60, 5), (100, 3)])
def test_learn_encoding_clusters_change_nothing(centre_count, centre_size):
    X, y = clinic(centre_count * centre_size)
    centre = X.index.to_numpy() // centre_size
    X = X.assign(kind=np.where(centre < 1, "referral", "district"), beds=np.where(centre < 1, 900.0, 250.0))
    grouped, plain = (inspect_cohort(X, y, groups=groups, trusted="all")[0] for groups in (centre, None))
    assert grouped.outcome.subject_count == centre_count
    assert grouped.profile.levels["kind"] == ["district", "referral"]
    assert learn_encoding(grouped, 4, False).description == learn_encoding(plain, 4, False).description


def test_inspect_cohort_groups_that_repeat_an_outcome_are_people():
    X, y = clinic(60)
    source = np.repeat(np.arange(60), 5)
    X = X.assign(note=np.where(X.index < 2, "private", "routine")).iloc[source].reset_index(drop=True)
    cohort, _ = inspect_cohort(X, y.iloc[source].reset_index(drop=True), groups=source)
    assert cohort.profile.levels["note"] == ["routine"]


@pytest.mark.parametrize(("min_frequency", "is_used"), [(3, False), (1, True)])
def test_learn_encoding_min_frequency_keeps_a_nearly_constant_column(min_frequency, is_used):
    X, y = clinic(100)
    X = X.assign(dose=np.where(X.index < 2, 40.0, 20.0))
    cohort, _ = inspect_cohort(X, y, trusted="all", options=DataOptions(min_frequency=min_frequency))
    assert (learn_encoding(cohort, 0, True).numeric[-1]["gain"] > 0) == is_used
