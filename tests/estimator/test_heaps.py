"""Events at time 0, or heaped on one day, stay where they happened."""

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from numpy.testing import assert_allclose

import kerassurv as ks

RNG = np.random.default_rng(8)
ROWS = 900
X = pd.DataFrame({"noise": RNG.normal(size=ROWS)})
KIND = RNG.choice(["at once", "on renewal", "any time"], ROWS, p=[0.1, 0.25, 0.65])
DAY = np.select([KIND == "at once", KIND == "on renewal"], [0, 90], np.ceil(RNG.uniform(20, 1_500, ROWS)))
Y = ks.outcomes(np.minimum(DAY, 1_000), DAY <= 1_000)
ASKED = [0.5, 10, 89, 89.9, 90, 95]


@pytest.mark.parametrize(
    "model",
    [
        {"family": "logit"},
        {"family": "cloglog", "hidden": ()},
        {"family": "log", "interpolation": "constant_density"},
        {"family": "gamma"},
        {"family": "positive_stable"},
        {"family": "inverse_gaussian", "proportional": False},
    ],
    ids=str,
)
def test_the_mean_risk_is_kaplan_meiers_on_each_side_of_a_heap(model):
    net = ks.SurvivalNet(**{"hidden": (8,), "repeats": 1, "folds": 3, "epochs": 20} | model).fit(X, Y)
    expected = 1 - KaplanMeierFitter().fit(Y["time"], Y["event"]).predict(ASKED)
    assert_allclose(net.predict(X).risk(ASKED).mean(0), expected, atol=0.015)


def test_a_smooth_prior_does_not_smear_a_heap():
    prior = ks.Curves.from_hazards([0, 1_000], np.full((ROWS, 1, 1), 1.4))
    net = ks.SurvivalNet(hidden=(8,), repeats=1, folds=3, epochs=20).fit(X, Y, prior)
    expected = 1 - KaplanMeierFitter().fit(Y["time"], Y["event"]).predict(ASKED)
    assert_allclose(net.predict(X).risk(ASKED).mean(0), expected, atol=0.02)
