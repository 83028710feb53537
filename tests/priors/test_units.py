"""A prior file's unit of time, and the cohort's."""

import pytest
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv import priors
from kerassurv._core.problems import Blank, Option, Refusal
from kerassurv.priors.adapters import OnTable

PATH = ks.datasets.prior_file()
WRAPPERS = {
    "alone": lambda prior, X: prior,
    "for causes": lambda prior, X: priors.ForCauses(prior, 1),
    "overall": lambda prior, X: priors.OverallSurvival(prior),
    "on a table": lambda prior, X: OnTable(priors.ForCauses(prior, 1), X),
    "by group": lambda prior, X: priors.ByGroup("meno", {0: prior, 1: prior}),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_the_cohorts_unit_is_asked_for(gbsg, wrapper):
    X, y = gbsg
    prior = WRAPPERS[wrapper](priors.load(PATH), X)
    in_days = priors.as_curves(priors.Converted(prior, "years", "days"), X, y)
    assert_allclose(in_days.risk(1826.25), priors.load(PATH).risk(X)[:, 0])

    with pytest.raises(Refusal, match="counts time in years.*cohort_unit=UNIT.*hours, days, weeks") as refusal:
        priors.as_curves(prior, X, y)
    assert refusal.value.problems[0].options == [Option("time_unit", (Blank("UNIT"),))]
    with pytest.raises(ValueError, match="counts time in years, but.*'months'"):
        priors.Converted(prior, "months", "days")


def test_the_files_own_unit_can_be_stated_and_needs_no_stating_without_outcomes(gbsg):
    X, y = gbsg
    stated = priors.as_curves(priors.load(PATH, "years"), X, y.assign(time=y["time"] / 365.25))
    assert_allclose(stated.risk(5), priors.as_curves(priors.load(PATH), X).risk(5))


def test_a_prior_is_not_converted_twice_from_the_same_unit():
    in_days = priors.load(PATH, "days")
    priors.Converted(in_days, "days", "weeks")
    with pytest.raises(ValueError, match="already converted.*in days"):
        priors.Converted(in_days, "years", "days")


def test_a_score_needs_no_unit(gbsg, tmp_path):
    (tmp_path / "score.toml").write_text('kind = "score"\ntime_unit = "years"\nscore = { nodes = 1 }')
    assert priors.as_curves(priors.load(tmp_path / "score.toml"), *gbsg).horizon == gbsg[1]["time"].max()
