"""Accelerated-failure-time and Royston-Parmar equations, against R's survreg and lifelines."""

import json
from pathlib import Path

import lifelines
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import kerassurv as ks
from kerassurv import priors
from tests.checks import assert_valid_curves
from tests.priors.shared import every_form, people

SURVREG = json.loads((Path(__file__).parents[1] / "reference" / "aft.json").read_text())
TIMES = SURVREG.pop("times")
TERMS = ["age", "log(nodes)", "hormon", "size == '>50'"]
WEIBULL = {"coefficients": {"x": 0.5}, "distribution": "weibull", "intercept": 2, "scale": 0.8, "horizon": 10}
SPLINE = {"coefficients": {"x": 0.5}, "baseline": [-2, 1.3, 0.03], "knots": [0.1, 2, 10], "horizon": 10}


@pytest.fixture(scope="module")
def table(gbsg):
    X, y = gbsg
    return X[["nodes", "hormon"]].assign(years=y["time"] / 365.25, event=y["event"])


@pytest.mark.parametrize("name", SURVREG)
def test_risks_equal_survregs(gbsg, name):
    fit = SURVREG[name]
    intercept, *coefficients = fit["coefficients"]
    scale = fit["scale"][0] if len(fit["scale"]) == 1 else "{1} if meno else {0}".format(*fit["scale"])
    equation = priors.AFTEquation(
        dict(zip(TERMS, coefficients, strict=True)),
        distribution=name.replace("scale by meno", "weibull"),
        intercept=intercept,
        scale=scale,
        horizon=2500,
    )
    assert_allclose(equation.risk(gbsg[0][:6], TIMES), fit["risks"], rtol=1e-9)
    assert_allclose(priors.as_curves(equation, gbsg[0][:6]).risk(TIMES), fit["risks"], atol=2e-4)


def test_time_ratios_and_a_shape_as_lifelines_prints_them(table):
    fit = lifelines.WeibullAFTFitter().fit(table, "years", "event")
    ratios = np.exp(fit.params_["lambda_"].drop("Intercept")).to_dict()
    equation = priors.AFTEquation(
        time_ratios=ratios,
        distribution="weibull",
        intercept=fit.params_["lambda_", "Intercept"],
        shape=np.exp(fit.params_["rho_", "Intercept"]),
        horizon=7,
    )
    assert_allclose(
        1 - equation.risk(table, [5, 0.3]), fit.predict_survival_function(table, [5, 0.3]).T.loc[:, [5, 0.3]]
    )


@pytest.mark.parametrize("q", [-1.4, -0.2, 0.3, 1, 2])
def test_the_generalised_gamma_is_stacys_distribution(q):
    equation = priors.AFTEquation(**WEIBULL | {"distribution": "gengamma", "q": q})
    stacy = stats.gengamma(q**-2, q / 0.8, scale=np.exp(2.5 + 2 * 0.8 * np.log(abs(q)) / q))
    assert_allclose(equation.risk({"x": [1]}, [0.5, 4, 10])[0], stacy.cdf([0.5, 4, 10]), atol=1e-12)


def test_the_generalised_gamma_at_0_is_the_log_normal():
    equation = priors.AFTEquation(**WEIBULL | {"distribution": "gengamma", "q": 0})
    assert_allclose(equation.risk({"x": [1]}, [4])[0], stats.lognorm(0.8, scale=np.exp(2.5)).cdf([4]))


@pytest.mark.filterwarnings("ignore:The Hessian was not invertible")
def test_a_spline_baseline_equals_lifelines(table):
    knots = [0.2, 1.2, 2.5, 6]
    fit = lifelines.CoxPHFitter(baseline_estimation_method="spline", knots=knots).fit(table, "years", "event")
    fitted = fit._model.params_
    baseline = [fitted["beta_", "Intercept"], *(fitted[f"phi{n}_", "Intercept"] for n in (1, 2, 3))]
    coefficients = fitted["beta_"].drop("Intercept").to_dict()
    times = [0.1, 1, 2, 5, 7]
    expected = fit.predict_survival_function(table, times).T
    for given in ({"knots": knots}, {"log_knots": np.log(knots)}):
        equation = priors.RoystonParmar(coefficients, baseline=baseline, horizon=7, **given)
        assert_allclose(1 - equation.risk(table, times), expected, atol=1e-9)


@pytest.mark.parametrize(("scale", "name"), [("hazard", "weibull"), ("odds", "loglogistic"), ("normal", "lognormal")])
def test_without_knots_each_scale_is_one_of_survregs_distributions(gbsg, scale, name):
    intercept, *slopes = -np.array(SURVREG[name]["coefficients"]) / SURVREG[name]["scale"]
    baseline = [intercept, 1 / SURVREG[name]["scale"][0]]
    equation = priors.RoystonParmar(dict(zip(TERMS, slopes, strict=True)), baseline=baseline, scale=scale, horizon=2500)
    assert_allclose(equation.risk(gbsg[0][:6], TIMES), SURVREG[name]["risks"], rtol=1e-9)


def test_an_effect_that_varies_with_time_gives_its_group_another_baseline():
    varying = priors.RoystonParmar(**SPLINE, time_varying={"x": [-0.2, 0.01]})
    own_baseline = priors.RoystonParmar(**SPLINE | {"baseline": [-2, 1.1, 0.04]})
    assert_allclose(varying.risk({"x": [1]}), own_baseline.risk({"x": [1]}))
    assert_allclose(varying.risk({"x": [0]}), priors.RoystonParmar(**SPLINE).risk({"x": [0]}))


def test_a_baseline_may_be_an_expression_of_time():
    equation = priors.RoystonParmar({"x": 1}, baseline="log(0.1 * t)", time_varying={"x": "t / 10"}, horizon=10)
    assert_allclose(equation.risk({"x": [0, 1]}, [5])[:, 0], 1 - np.exp([-0.5, -0.5 * np.exp(1.5)]))


@pytest.mark.parametrize("name", every_form())
def test_every_form_fills_gaps_and_gives_valid_curves(name):
    X = people()
    y = ks.outcomes(np.linspace(0.1, 5, len(X)), np.arange(len(X)) % 2)
    whole = priors.as_curves(every_form()[name], X, y)
    with pytest.warns(UserWarning, match="have gaps in 1 row"):
        filled = priors.as_curves(every_form()[name], X.assign(age=X["age"][1:], sex=X["sex"][1:]), y)
    assert_valid_curves(filled)
    assert_allclose(filled.risk(5)[1:], whole.risk(5)[1:])
    assert whole.risk(5).min() < filled.risk(5)[0] < whole.risk(5).max()


@pytest.mark.parametrize(
    ("form", "change", "message"),
    [
        (WEIBULL, {"distribution": "gompertz"}, "`distribution` must be one of"),
        (WEIBULL, {"scale": None}, "`scale` must be a finite number"),
        (WEIBULL, {"scale": 0}, "`scale` must be above 0"),
        (WEIBULL, {"scale": "x - 1"}, "above 0 in every row"),
        (WEIBULL, {"shape": 2}, "Give only `scale`"),
        (WEIBULL, {"q": 1}, "`q` must be given"),
        (WEIBULL, {"distribution": "exponential"}, "it is a Weibull"),
        (WEIBULL, {"intercept": -20}, "risk of about 1"),
        (WEIBULL, {"coefficients": {"x + 50": 1}}, "risk of about 0"),
        (WEIBULL, {"horizon": 4}, "up to 4"),
        (SPLINE, {"baseline": [-2, 1.3]}, "needs 3 number"),
        (SPLINE, {"baseline": [-2, 1.3, 0.5]}, "falls with time"),
        (SPLINE, {"baseline": "log(t - 1)"}, "not finite"),
        (SPLINE, {"knots": [-2.3, 0.7, 2.3]}, "as a time, must be above 0"),
        (SPLINE, {"knots": [2, 0.1, 10]}, "must rise"),
        (SPLINE, {"log_knots": [0, 1, 2]}, "either"),
        (SPLINE, {"scale": "odds", "hazard_ratios": {"z": 2}}, "no `hazard_ratios`"),
    ],
)
def test_a_slip_is_refused_by_name(form, change, message):
    kind = priors.AFTEquation if form is WEIBULL else priors.RoystonParmar
    with pytest.raises(ValueError, match=message):
        kind(**form | change).risk(pd.DataFrame({"x": np.arange(30) % 3}), [5])
