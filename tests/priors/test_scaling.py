"""Inputs that were scaled, or are in another unit, and equations that lack their centre."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

import kerassurv as ks
from kerassurv import priors
from tests.priors.shared import cox, exponential_outcomes

SCALERS = {
    "standard": lambda X: StandardScaler().fit_transform(X),
    "by hand": lambda X: (X - X.mean()) / X.std(),
    "float32": lambda X: StandardScaler().fit_transform(X.astype(np.float32)),
    "min-max": lambda X: MinMaxScaler().fit_transform(X),
    "max-abs": lambda X: MaxAbsScaler().fit_transform(X),
    "robust": lambda X: RobustScaler().fit_transform(X),
}
IN_RAW_UNITS = {
    "a centre": cox({"bmi": 0.04, "pulse": 0.01}, centre=1.8),
    "a negative centre": cox({"bmi": -0.03}, centre=-0.8),
    "a threshold": cox({"bmi >= 30": 0.5}),
    "a shift": cox({"z": 0.2}, define={"z": "bmi / 5 - 5.4"}),
    "a cap": cox({"min(bmi, 40)": 0.02}),
    "knots": cox({"rcs(bmi, 20, 27, 35)": 0.1}),
    "a baseline at zero": cox({"bmi": 0.1}, survival=0.99),
    "intercepts": priors.DiscreteModel({"bmi": 0.1}, link="logit", baselines={1: -6, 2: -6}),
}


@pytest.fixture
def X(rng):
    return pd.DataFrame(
        {"bmi": rng.normal(27, 4, 200), "pulse": rng.normal(72, 10, 200), "flag": np.arange(200) % 3 < 1}
    )


def scaled(X, how):
    return pd.DataFrame(np.asarray(SCALERS[how](X.astype(float))), columns=X.columns)


@pytest.mark.parametrize("how", SCALERS)
@pytest.mark.parametrize("sign", IN_RAW_UNITS)
def test_scaled_inputs_are_refused_by_name(X, how, sign):
    IN_RAW_UNITS[sign].risk(X)
    with pytest.raises(ValueError, match="Column 'bmi'.* has been scaled"):
        IN_RAW_UNITS[sign].risk(scaled(X, how))


@pytest.mark.parametrize("term", ["log(bmi)", "sqrt(bmi)", "flag == 1", "not flag"])
def test_points_for_raw_values_are_refused_too(X, rng, term):
    with pytest.raises(ValueError, match="has been scaled"):
        priors.as_curves(priors.RiskScore({term: 1}), scaled(X, "standard"), exponential_outcomes(rng, 200))


@pytest.mark.parametrize("how", SCALERS)
def test_an_equation_for_scaled_inputs_passes(X, how):
    Z = scaled(X, how).assign(flag=X["flag"])
    terms = {"clip(bmi, -10, 10)": 0.6, "pulse ^ 2 - 1": 0.1, "pulse > 1": 0.3, "flag": 2}
    expected = 0.6 * Z["bmi"] + 0.1 * (Z["pulse"] ** 2 - 1) + 0.3 * (Z["pulse"] > 1) + 2 * Z["flag"]
    for centre in (0, round(expected.mean(), 1)):
        assert_allclose(cox(terms, centre).risk(Z)[:, 0], 1 - 0.8 ** np.exp(expected - centre), rtol=1e-5)


def test_a_proportion_is_not_a_scaled_column(X):
    cox({"share": 0.5, "bmi": 0.1}, centre=1).risk(X.assign(share=np.linspace(0, 1, 200)))


@pytest.mark.parametrize("rows", [1, 200])
@pytest.mark.parametrize(
    ("terms", "centre", "factor", "risk"),
    [({"bmi": 0.05}, 1.3, 100, 1), ({"bmi": -0.05}, -1.3, 100, 0), ({"log(bmi)": 7}, 0, 1, 1), ({"bmi": -1}, 0, 1, 0)],
)
def test_an_absurd_score_is_refused(X, rows, terms, centre, factor, risk):
    with pytest.raises(ValueError, match=f"risk of about {risk}.*units.*'bmi' is about.*`centre`"):
        cox(terms, centre).risk(X[:rows] * factor)


def test_a_small_centre_that_was_forgotten_shows_in_a_cohort(X):
    with pytest.raises(ValueError, match="`centre` is 0"):
        cox({"pulse": 0.06}, survival=0.6).risk(X)


def test_a_discrete_model_in_another_unit(X):
    with pytest.raises(ValueError, match="risk of about 1"):
        IN_RAW_UNITS["intercepts"].risk(X * 10)


def test_truly_low_and_high_risks_pass(rng):
    kidney = cox({"egfr / 5 - 7.222": -0.5567, "ln(acr) - 5.137": 0.451}, survival=0.924)
    healthy = {"egfr": rng.normal(100, 12, 500), "acr": rng.lognormal(2, 0.5, 500)}
    failing = {"egfr": rng.uniform(6, 15, 500), "acr": rng.lognormal(7, 0.7, 500)}
    assert kidney.risk(healthy).mean() < 1e-4
    assert kidney.risk(failing).mean() > 0.9
    assert kidney.risk({"egfr": [135], "acr": [1]}) < 1e-6
    assert kidney.risk({"egfr": [3], "acr": [20_000]}) > 0.9999

    # With the baseline at a score of zero, and follow-up until nearly everyone has died.
    deadly = priors.CoxEquation({"age": 0.07}, centre=0, baseline_survival={1: 0.998, 20: 0.6})
    assert deadly.risk({"age": rng.uniform(50, 80, 100)})[:, 1].min() > 0.9999


def test_a_column_that_is_vouched_for_is_taken_as_it_is(X):
    table = scaled(X, "standard")
    equation = cox({"bmi": 0.3}, centre=1.8, survival=0.9)
    with pytest.raises(ValueError, match=r"trusted=\['bmi'\]"):
        priors.as_curves(equation, table, trusted=["pulse"])
    risks = priors.as_curves(equation, table, trusted=["bmi"]).risk(equation.times[-1])
    assert_allclose(risks, 1 - 0.9 ** np.exp(0.3 * table["bmi"] - 1.8))
    with pytest.raises(ValueError, match="scaled"):
        priors.as_curves(equation, table)


def test_the_estimators_trust_reaches_a_prior_inside_a_function(X, rng):
    table = scaled(X, "standard")
    y = ks.outcomes(rng.exponential(5, len(X)), np.ones(len(X)))
    equation = priors.CoxEquation({"bmi": 0.1}, centre=0.5, baseline_survival={5: 0.3})
    net = ks.SurvivalNet(hidden=(), folds=2, eta=1)
    for prior in (equation, lambda rows: priors.as_curves(equation, rows, y)):
        with pytest.raises(ValueError, match="scaled"):
            net.set_params(trusted=()).fit(table, y, prior=prior)
        assert net.set_params(trusted=["bmi"]).fit(table, y, prior=prior).eta_ == 1
