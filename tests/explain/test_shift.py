import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv._intake.cohort import read_cohort
from kerassurv._intake.profile import Profile
from kerassurv.explain import population_shift
from tests.cohorts import clinic

X, Y = clinic(600)


def fitted_on(X, y):
    """All that is needed of a model: its profile, as it comes back from a file."""
    plain = json.dumps(read_cohort(X, y, trusted="all").profile.to_plain(), allow_nan=False)
    return SimpleNamespace(model_=SimpleNamespace(profile=Profile.from_plain(json.loads(plain))))


NET = fitted_on(X, Y)


def test_the_training_rows_show_no_shift_however_often_they_are_copied():
    rows = np.repeat(np.arange(600), 3)
    once = population_shift(NET, X)
    assert_allclose(once["shift"], 0, atol=1e-9)
    assert_allclose(population_shift(NET, X.iloc[rows], rows)[["shift", "se"]], once[["shift", "se"]], atol=1e-9)


def test_the_shifts_are_standardised_differences_and_cohens_h():
    new, _ = clinic(300, seed=1)
    new = new.assign(age=new["age"] + 8, stage=new["stage"].replace("I", "II"), sbp=new["sbp"].mask(new.index < 30))
    table = population_shift(NET, new).set_index(["column", "term"])
    pooled = np.sqrt((X["age"].var(ddof=0) + new["age"].var(ddof=0)) / 2)
    assert table["shift"]["age", "mean"] == pytest.approx((new["age"].mean() - X["age"].mean()) / pooled)
    assert table["shift"]["stage", "is i"] == pytest.approx(-2 * np.arcsin(np.sqrt((X["stage"] == "I").mean())), 1e-4)
    assert table.loc[("sbp", "missing"), ["training", "new"]].tolist() == [0, 0.1]
    assert table.index[0] == ("stage", "is i")
    assert set(table.index[table["moved"]].get_level_values("column")) == {"age", "stage", "sbp"}


def test_small_samples_of_the_same_population_seldom_raise_an_alarm():
    alarms = [population_shift(NET, clinic(30, seed)[0])["moved"].any() for seed in range(1, 81)]
    assert np.mean(alarms) <= 0.075


def test_a_column_that_was_or_has_become_constant_is_compared():
    table = population_shift(NET, X[X["smoker"] == 1]).iloc[0]
    assert (table["column"], table["new"], table["moved"]) == ("smoker", 1, True)
    table = population_shift(fitted_on(X.assign(smoker=1.0), Y), X).iloc[0]
    assert (table["column"], table["training"], table["moved"]) == ("smoker", 1, True)


def test_nothing_stored_is_one_or_two_peoples():
    few = X[:50].assign(once=np.nan, stage=X["stage"][:50].mask(X.index[:50] < 2, "secret"))
    few.loc[7, ["once", "crp"]] = [123.456, np.nan]
    profile = fitted_on(few, Y[:50]).model_.profile
    population = profile.population
    assert np.isnan(population.mean[profile.numeric.index("once")])
    assert np.isnan(population.gaps[profile.numeric.index("crp")])
    assert np.isnan(population.shares[0][0]) and np.isnan(population.quantiles).all()


def test_a_model_of_format_1_is_compared_by_its_encoder():
    net = ks.load(Path(__file__).parents[1] / "frozen" / "linear.keras")
    encoded = net.model_.encoding.numeric[0]
    rows = ks.explain.stand_ins.stand_ins(net)
    rows[encoded["name"]] = encoded["centre"] + np.tile([0, 2], 100) / encoded["gain"]
    table = population_shift(net, rows).set_index(["column", "term"])
    assert table.loc[(encoded["name"], "mean"), ["shift", "moved"]].tolist() == [pytest.approx(1), True]


def test_what_is_no_population_is_refused():
    with pytest.raises(ValueError, match="at least 10 subjects"):
        population_shift(NET, X[:3])
    with pytest.raises(ValueError, match="needs column 'age'"):
        population_shift(NET, X.drop(columns="age"))
    with pytest.raises(ValueError, match="Only a fitted SurvivalNet"):
        population_shift(ks.priors.load(ks.datasets.prior_file()), X)
