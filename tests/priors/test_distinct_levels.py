"""An equation keeps apart the levels that it, or a categorical column, tells apart."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks

BASELINE = {1: np.exp(-0.1)}


def compute_scores(equation, values):
    return np.log(-np.log1p(-equation.risk(pd.DataFrame({"g": values}))[:, 0]) / 0.1)


@pytest.mark.parametrize(("value", "expected"), [("AA", 0), ("Aa", 1), ("aa", 2)])
def test_equation_levels_differing_by_case_are_distinct_in_one_row(value, expected):
    equation = ks.priors.CoxEquation({"g == 'Aa'": 1, "g == 'aa'": 2}, centre=0, baseline_survival=BASELINE)
    assert_allclose(compute_scores(equation, [value]), [expected], atol=1e-6)


def test_equation_categorical_levels_are_not_merged():
    equation = ks.priors.CoxEquation({"g == 'aa'": 1}, centre=0, baseline_survival=BASELINE)
    assert_allclose(compute_scores(equation, pd.Categorical(["AA", "Aa", "aa"])), [0, 0, 1], atol=1e-6)
    with pytest.raises(ValueError, match="looks for 'aa' in column 'g', which has 'AA'"):
        compute_scores(equation, pd.Categorical(["AA", "Aa"]))


def test_equation_na_level_is_not_missing():
    terms = {"not missing(g) and g == 'NA'": 1, "missing(g)": 2}
    equation = ks.priors.CoxEquation(terms, centre=0, baseline_survival=BASELINE)
    assert_allclose(compute_scores(equation, ["EU", "NA", None]), [0, 1, 2], atol=1e-6)


def test_equation_codes_in_digits_can_be_numbers():
    equation = ks.priors.CoxEquation({"g": 0.5}, centre=0, baseline_survival=BASELINE)
    assert_allclose(compute_scores(equation, ["1", "2"] * 5), [0.5, 1] * 5, atol=1e-6)


def test_by_group_levels_differing_by_case_get_their_own_equation():
    equations = {
        level: ks.priors.CoxEquation({"1": score}, centre=0, baseline_survival=BASELINE)
        for level, score in {"AA": 0, "Aa": 1, "aa": 2}.items()
    }
    assert_allclose(compute_scores(ks.priors.ByGroup("g", equations), ["aa", "AA"]), [2, 0], atol=1e-6)
