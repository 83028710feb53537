"""A gap in a column that had none gets what the row's other values lead one to expect."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from kerassurv._intake.cohort import read_cohort
from kerassurv._intake.learn_encoding import learn_encoding
from tests.cohorts import clinic

ROWS = 3_000


def filled(X, new):
    """The numeric columns of `new` as a model of `X` sees them, in their own units."""
    cohort = read_cohort(X, clinic(len(X))[1])
    encoding = learn_encoding(cohort, bins=0, linear=True)
    inputs = encoding.encode(cohort.profile.read(new)[0])[:, : len(encoding.numeric)]
    return pd.DataFrame(inputs * cohort.scales.deviation + cohort.scales.mean, columns=cohort.profile.numeric)


@pytest.fixture
def table(rng):
    return pd.DataFrame(rng.normal(size=(ROWS, 5)) @ (np.eye(5) + 0.5 * rng.normal(size=(5, 5))), columns=[*"abcde"])


@pytest.mark.parametrize("gaps", [["a"], ["b", "e"], ["a", "b", "c", "d"]])
def test_gaps_get_their_regression_on_the_other_columns(table, gaps):
    others = table.drop(columns=gaps)
    expected = LinearRegression().fit(others, table[gaps]).predict(others[:50])
    found = filled(table, table[:50].assign(**dict.fromkeys(gaps, np.nan)))
    assert np.abs(found[gaps] - expected).to_numpy().mean() < 0.12 * expected.std()
    assert_allclose(found[others.columns], others[:50], atol=1e-4)


def test_a_label_fills_a_number(rng):
    sex = rng.choice(["f", "m"], ROWS)
    X = pd.DataFrame({"height": rng.normal(np.where(sex == "m", 178, 164), 6), "sex": sex})
    found = filled(X, pd.DataFrame({"height": np.nan, "sex": ["f", "m"]}))
    assert_allclose(found["height"], [164, 178], atol=0.6)


def test_a_wide_table_is_filled_from_its_main_directions(rng):
    signal = rng.normal(size=(330, 3)) @ rng.normal(size=(3, 800))
    X = pd.DataFrame(signal + 0.3 * rng.normal(size=signal.shape)).add_prefix("g")
    found = filled(X[:300], X[300:].assign(g0=np.nan))
    assert np.corrcoef(found["g0"], signal[300:, 0])[0, 1] > 0.95


def test_a_gap_that_training_saw_is_left_for_the_model_to_read(table):
    X = table.assign(a=table["a"].mask(table.index < 100))
    assert_allclose(filled(X, X[:20])["a"], X["a"].mean(), atol=1e-3)
