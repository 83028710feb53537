"""Gaps in an equation's inputs."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

from kerassurv import priors
from kerassurv.priors import donors
from tests.priors.shared import cox, exponential_outcomes, quick

pytestmark = pytest.mark.filterwarnings("ignore:The prior's inputs")

# The terms are huge, and nearly cancel.
CANCELLING = {"log(age)": -30, "log(age) ^ 2": 4.9, "log(chol)": 13.5, "log(age) * log(chol)": -3.1}
CANCELLING |= {"log(hdl)": -13.6, "log(age) * log(hdl)": 3.1}


def lipids(rng, rows):
    columns = {"age": rng.uniform(40, 79, rows), "chol": rng.normal(210, 30, rows), "hdl": rng.normal(55, 8, rows)}
    return pd.DataFrame(columns)


@pytest.mark.parametrize("column", ["age", "chol", "hdl"])
def test_terms_that_cancel_still_cancel(rng, column):
    equation = cox(CANCELLING, centre=-39.5, survival=0.96)
    X = lipids(rng, 600)
    X.loc[0] = 43, 190, 60
    # The inputs are independent, so the right risk is the mean over the whole column.
    everyone = X.loc[[0] * 600].assign(**{column: X[column].to_numpy()})
    X.loc[0, column] = np.nan
    with pytest.warns(UserWarning, match=rf"inputs '{column}' have gaps in 1 row \(0\)"):
        filled = equation.risk(X)
    assert filled[0, 0] == pytest.approx(equation.risk(everyone).mean(), rel=0.25)
    assert_allclose(filled[1:], equation.risk(X[1:]))


def test_a_gap_is_filled_from_the_rows_that_are_alike(rng):
    weight = rng.normal(80, 12, 3000)
    X = pd.DataFrame({"weight": weight, "waist": weight + rng.normal(10, 3, 3000)})
    X.loc[:1] = [[62, np.nan], [98, np.nan]]
    risks = cox({"weight": 0.01, "waist": 0.05}, centre=5.3).risk(X)[:2, 0]
    weights = np.array([62, 98])
    assert_allclose(risks, 1 - 0.8 ** np.exp(0.01 * weights + 0.05 * (weights + 10) - 5.3), rtol=0.06)


def test_it_is_the_risks_that_are_averaged_over_all_equally_near_donors():
    X = pd.DataFrame({"stage": [None] + ["early"] * 150 + ["late"] * 50})
    assert cox({"stage == 'late'": 3}).risk(X)[0, 0] == pytest.approx(0.75 * 0.2 + 0.25 * (1 - 0.8 ** np.exp(3)))
    model = priors.DiscreteModel({"stage == 'late'": 3}, link="logit", baselines={1: -2})
    assert model.risk(X)[0, 0] == pytest.approx(0.75 * expit(-2) + 0.25 * expit(1))


def test_donors_share_the_rows_text_inputs():
    X = pd.DataFrame({"site": ["a", "b"] * 30, "dose": [np.nan, np.nan] + [1, 2] * 29})
    risks = cox({"site == 'b'": 0.1, "dose": 0.5}).risk(X)
    assert_allclose(risks[:2], risks[2:4])


def test_missing_still_sees_the_gap():
    X = pd.DataFrame({"lab": [np.nan] + [2.0] * 5})
    assert cox({"lab": 0.3, "missing(lab)": 1}).risk(X)[0, 0] == pytest.approx(1 - 0.8 ** np.exp(1.6))


@pytest.mark.filterwarnings("error")
def test_a_gap_that_changes_nothing_needs_no_donors():
    equation = cox({"packs * smoker": 0.1, "0.5 if missing(lab) else lab": 1})
    assert_allclose(equation.risk({"packs": [None], "smoker": [0], "lab": [None]}), 1 - 0.8 ** np.exp(0.5))


def test_a_column_that_only_some_rows_can_have():
    X = pd.DataFrame({"smoker": [np.nan, 1] + [1] * 6 + [0] * 18, "packs": [np.nan] * 2 + [10] * 6 + [np.nan] * 18})
    risks = cox({"packs if smoker else 0": 0.1}).risk(X)[:, 0]
    assert risks[1] == pytest.approx(risks[2])
    assert risks[0] == pytest.approx(0.25 * risks[2] + 0.75 * risks[-1])


def test_no_row_need_be_complete():
    X = pd.DataFrame({"a": [1.0] * 6 + [np.nan] * 6, "b": [np.nan] * 6 + [2.0] * 6})
    assert_allclose(cox({"a * b": 0.5}).risk(X), 1 - 0.8**np.e)


def test_a_donor_that_does_not_suit_the_row_is_passed_over():
    X = pd.DataFrame({"high": [5.0] + [9] * 6, "low": [np.nan, 3, 3, 3, 3, 3, 7]})
    assert cox({"log(high - low)": 1}).risk(X)[0, 0] == pytest.approx(1 - 0.8**2)


@pytest.mark.parametrize("donors_there", [0, 4])
def test_too_few_donors_are_refused_by_column(donors_there):
    X = pd.DataFrame({"age": 60, "lab": [np.nan] + [1.0] * donors_there})
    with pytest.raises(ValueError, match=r"needs column 'lab', which is missing in 1 row \(0\)") as refusal:
        cox({"age": 0.01, "lab": 1}).risk(X)
    assert refusal.value.problems[0].column == "lab"


def test_groups_fill_from_their_own_rows_and_may_be_missing_themselves():
    equation = priors.ByGroup("sex", {"F": cox({"hb": 0.1}, 1), "M": cox({"hb": 0.1}, 1, survival=0.6)})
    X = pd.DataFrame({"sex": ["F", "M", None] + ["F", "M"] * 20, "hb": [np.nan, np.nan, 15] + [12, 15] * 20})
    risks = equation.risk(X)[:, 0]
    assert_allclose(risks[:3], risks[[3, 4, 4]])


def test_points_are_filled_too(rng):
    X = pd.DataFrame({"a": np.tile([1.0, 2, 3], 40), "b": np.tile([3.0, 2, 1], 40)})
    y = exponential_outcomes(rng, 120)
    points = priors.RiskScore({"a": 1, "b": 2, "a * b": -1})
    gappy = X.assign(b=X["b"].mask(X.index < 3))
    assert_allclose(priors.as_curves(points, gappy, y).risk(3), priors.as_curves(points, X, y).risk(3))


def test_a_large_table_has_a_bounded_pool_that_keeps_a_rare_column(rng, monkeypatch):
    monkeypatch.setattr(donors, "_LARGEST_POOL", 400)
    monkeypatch.setattr(donors, "_MOST_PAIRS", 0)
    X = pd.DataFrame({"a": rng.normal(size=5000), "rare": 1.0})
    X.loc[4500:, "a"] = np.nan
    X.loc[6:, "rare"] = np.nan
    equation = cox({"a": 0.2, "rare": 0.5})
    risks = equation.risk(X)[:, 0]
    assert_allclose(risks[:4500], 1 - 0.8 ** np.exp(0.2 * X["a"][:4500] + 0.5))
    assert_allclose(equation.risk(X[::-1])[::-1, 0], risks)


@quick(20)
@given(st.integers(0, 10**6), st.sampled_from([0.01, 38.67]))
def test_neither_the_order_of_the_rows_nor_an_inputs_unit_matters(seed, factor):
    rng = np.random.default_rng(seed)
    X = lipids(rng, 80).round(-1).assign(site=rng.choice(["a", "b", "c"], 80))
    X = X.mask(rng.random(X.shape) < 0.15)
    terms = {"age": 0.03, "hdl": -0.02, "site == 'b'": 0.5}
    risks = cox(terms | {"log(chol)": 1}, 6).risk(X)
    order = rng.permutation(80)
    other = cox(terms | {f"log(chol / {factor})": 1}, 6).risk(X.assign(chol=X["chol"] * factor).iloc[order])
    assert_allclose(other, risks[order])
