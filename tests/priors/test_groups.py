"""Equations by two columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from kerassurv import priors
from tests.priors.shared import cox

FILE = """
time_unit = "years"
group_by = ["sex", "region"]
centre = 0
[coefficients]
x = 0.5
[groups.F]
centre = 1
coefficients = { x = 0.2 }
[groups.F.north]
baseline_survival = { 5 = 0.9 }
[groups.F.south]
baseline_survival = { 5 = 0.8 }
[groups.M.north]
baseline_survival = { 5 = 0.7 }
"""
ROWS = pd.DataFrame({"sex": ["m", "F", "F "], "region": ["North", "south", "north"], "x": [1.0, 2, 3]})


@pytest.fixture
def equation(tmp_path):
    (tmp_path / "groups.toml").write_text(FILE)
    return priors.load(tmp_path / "groups.toml")


def test_each_level_of_a_file_shares_its_entries_with_the_groups_under_it(equation):
    assert_allclose(equation.risk(ROWS)[:, 0], 1 - np.array([0.7, 0.8, 0.9]) ** np.exp([0.5, -0.6, -0.4]))


def test_a_combination_that_has_no_equation_is_refused(equation):
    with pytest.raises(ValueError, match=r"those columns hold \('m', 'south'\) in 1 row \(0\)"):
        equation.risk(ROWS.assign(region="south"))


def test_a_donor_that_would_make_such_a_combination_is_passed_over(equation):
    rows = pd.DataFrame({"sex": ["M"] + ["F"] * 20, "region": [None] + ["north", "south"] * 10, "x": 0.0})
    with pytest.warns(UserWarning, match="'region' have gaps"):
        assert_allclose(equation.risk(rows)[0], 0.3)


@pytest.mark.parametrize(
    ("column", "groups", "message"),
    [(["a", "b"], ["x"], "a level for each of"), (["a", "a"], [(1, 2)], "different names"), ("a", [1, "1"], "twice")],
)
def test_groups_that_do_not_fit_their_columns_are_refused(column, groups, message):
    with pytest.raises(ValueError, match=message):
        priors.ByGroup(column, {group: cox({"x": 1}) for group in groups})
