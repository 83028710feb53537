import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter

import kerassurv as ks
from kerassurv import explain


def test_coefficients_are_a_cox_models_in_the_users_units(rotterdam_net):
    X, y = ks.datasets.load("rotterdam")
    table = explain.coefficients(ks.SurvivalNet(family="cloglog", hidden=()).fit(X, y))
    cox = CoxPHFitter().fit(pd.get_dummies(X).drop(columns="size_<=20").join(y), "time", "event")
    assert table["term"].tolist()[-2:] == ["20-50 vs <=20", ">50 vs <=20"]
    assert (np.abs(table["coefficient"] - cox.params_.to_numpy()) < 0.2 * cox.standard_errors_.to_numpy()).all()
    with pytest.raises(ValueError, match="linear proportional"):
        explain.coefficients(rotterdam_net)


def test_coefficients_of_an_embedded_column_equal_its_predictions(rng):
    sites = pd.DataFrame({"site": pd.Categorical(np.arange(1200) % 250)})
    y = ks.outcomes(rng.random(1200), np.ones(1200))
    with pytest.warns(UserWarning, match="trained in epochs.*too many levels in 'site'"):
        net = ks.SurvivalNet(family="cloglog", hidden=(), folds=1, epochs=5).fit(sites, y)
    with pytest.warns(UserWarning, match="no standard errors"):
        first = explain.coefficients(net).iloc[0]
    hazards = net.predict({"site": first["term"].split(" vs ")}).cumulative_hazard(0.5)
    assert first["ratio"] == pytest.approx(hazards[0] / hazards[1], rel=1e-4) and abs(first["coefficient"]) > 1e-3
