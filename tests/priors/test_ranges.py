"""The values that an equation says it is for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.priors.shared import cox

EQUATION = cox({"weight": 0.01, "ecog": 0.1}, centre=0.8, ranges={"weight": (40.1, 120), "ecog": (0, 4, 1)})


@pytest.mark.filterwarnings("error")
def test_the_ends_pass_even_in_float32():
    assert EQUATION.risk({"Weight": np.float32([40.1, 120]), "ecog": [0, 4]}).shape == (2, 1)


@pytest.mark.parametrize(("weight", "ecog", "named"), [(121, 1, "'weight' from 40.1 to 120"), (80, 1.5, "steps of 1")])
def test_a_row_outside_is_extrapolated_with_a_warning(weight, ecog, named):
    with pytest.warns(UserWarning, match=rf"{named}.*1 row \(1\)"):
        risks = EQUATION.risk({"weight": [80, weight], "ecog": [1, ecog]})
    assert_allclose(risks[1], 1 - 0.8 ** np.exp(0.01 * weight + 0.1 * ecog - 0.8))


def test_a_cohort_in_pounds_is_refused():
    with pytest.raises(ValueError, match="'weight'.*Check its unit"):
        EQUATION.risk({"weight": np.linspace(125, 220, 30), "ecog": np.ones(30)})


@pytest.mark.parametrize("given", [5, (1,), (2, 1), (0, 1, 0), (0, 1, 2), (0, "9"), (0, np.inf)])
def test_a_faulty_range_is_refused(given):
    with pytest.raises(ValueError, match="range of 'x'"):
        cox({"x": 1}, ranges={"x": given})


def test_a_star_makes_any_other_level_a_gap():
    terms = {"missing(site)": 1, "not missing(site) and site == '>50'": -1}
    equation = cox(terms, levels={"site": ["a", ">50", "*"]})
    with pytest.warns(UserWarning, match="'elsewhere' in 1 row.*counts as missing"):
        risks = equation.risk({"site": ["a", ">50", None, "elsewhere"]})
    assert_allclose(risks[:, 0], 1 - 0.8 ** np.exp([0, -1, 1, 1]))
    with pytest.raises(ValueError, match="which has '> 50'"):
        equation.risk({"site": ["a", "> 50"]})
