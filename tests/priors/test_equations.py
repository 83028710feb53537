"""Equations give the risks that their papers give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from kerassurv import priors
from tests.priors.shared import TABLE, cox


def test_the_kidney_failure_worked_example():
    terms = {
        "age / 10 - 7.036": -0.2201,
        "male - 0.5642": 0.2467,
        "egfr / 5 - 7.222": -0.5567,
        "ln(acr) - 5.137": 0.451,
    }
    ratios = {term: np.exp(value) for term, value in terms.items()}
    patient = {"age": [65], "male": [True], "egfr": [25], "acr": [300]}
    for given in ({"coefficients": terms}, {"hazard_ratios": ratios}):
        equation = priors.CoxEquation(**given, centre=0, baseline_survival={5: 0.9240, 0: 1, 2: 0.9750})
        assert equation.risk(patient).round(4).tolist() == [[0.1316, 0.3563]]


def test_a_huge_centre_does_not_underflow():
    assert_allclose(priors.CoxEquation({"x": 866}, centre=866, baseline_survival={1: 0.9}).risk(TABLE[:1]), 0.1)


@pytest.mark.parametrize(
    ("link", "inverse"), [("logit", expit), ("cloglog", lambda z: 1 - np.exp(-np.exp(z))), ("log", np.exp)]
)
def test_a_discrete_time_model(link, inverse, tmp_path):
    text = f'kind = "discrete"\nlink = "{link}"\ntime_unit = "weeks"\n'
    text += "baselines = { 1 = -3, 2 = -2 }\ncoefficients = { x = 0.1 }"
    (tmp_path / "prior.toml").write_text(text)
    curves = priors.as_curves(priors.load(tmp_path / "prior.toml", "days"), TABLE)
    hazards = inverse(0.1 * TABLE[["x"]].to_numpy() + [-3, -2])
    assert_allclose(curves.survival([7, 14]), np.cumprod(1 - hazards, 1))


def test_each_group_has_its_own_equation_and_columns():
    equations = {
        "I": cox({"x": 0.5}),
        "II": priors.Risks(risk={5: "p"}),
        "III": cox({"gap": 0.1}),
        "IV": cox({"no": 1}),
    }
    risks = priors.ByGroup("stage", equations).risk(TABLE.assign(p=0.3))
    assert_allclose(risks[:, 0], [1 - 0.8 ** np.exp(0.5), 0.3, 1 - 0.8 ** np.exp(0.5)])


def test_a_group_with_no_equation_is_refused():
    with pytest.raises(ValueError, match=r"equations for 'i', 'ii'.*holds 'iii' in 1 row \(2\)"):
        priors.ByGroup("stage", {"I": cox({"x": 1}), "II": cox({"x": 1})}).risk(TABLE)
