"""Writing prior files."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import kerassurv as ks
from kerassurv import priors
from kerassurv._core.labels import MISSING, clean
from kerassurv.priors.syntax import spelled
from tests.priors.shared import cox, every_form, people, quick

X = people(60).assign(p=np.linspace(0.1, 0.6, 60))
Y = ks.outcomes(np.linspace(0.1, 5, 60), ["well", "relapse", "overall"] * 20, censored="well")
EQUATION = cox({"age": 0.02}, centre=1)
POINTS = priors.RiskScore({"old": 2, "sex == 'M'": 1}, define={"old": "age > 60"}, levels={"sex": ["F", "M"]})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ours.toml"


@pytest.mark.parametrize("name", every_form())
def test_an_equation_comes_back_the_same_and_its_example_guards_it(name, path):
    equation = every_form()[name]
    priors.save(equation, path, time_unit="years")
    assert_array_equal(priors.load(path).risk(X), equation.risk(X))

    text = path.read_text("utf-8")
    priors.save(priors.load(path), path)
    assert path.read_text("utf-8").replace('name = "ours"\n', "") == text
    (example,) = tomllib.loads(text)["examples"]
    path.write_text(text.replace(f"risk = {example['risk']}", f"risk = {example['risk'] + 0.01:.4f}"), "utf-8")
    with pytest.raises(ValueError, match="should give a risk"):
        priors.load(path)


@pytest.mark.parametrize(
    "prior",
    [
        priors.OverallSurvival(POINTS),
        priors.OverallSurvival(priors.Risks(survival={2.5: "p"})),
        priors.ForCauses(priors.RiskScore("age"), 2),
        priors.ForCauses(priors.Risks(risk={3: "p"}), "Relapse", incidence=True),
        priors.ForCauses(EQUATION, "overall"),
        priors.ForCauses(priors.ByGroup("smoker", dict.fromkeys((0, 1), every_form()["two columns"])), 1),
    ],
)
def test_scores_risks_causes_and_nested_groups_come_back_the_same(prior, path):
    priors.save(prior, path, time_unit="years")
    loaded = priors.load(path, "years")
    assert_array_equal(priors.as_curves(loaded, X, Y).log_probs, priors.as_curves(prior, X, Y).log_probs)


def test_a_converted_prior_is_saved_in_the_unit_it_was_published_in(gbsg, path):
    original = priors.load(ks.datasets.prior_file(), "days")
    priors.save(original, path, source="STRATOS")
    file = tomllib.loads(path.read_text())
    assert (file["name"], file["source"], file["time_unit"]) == ("Rotterdam equation", "STRATOS", "years")
    assert file["examples"][0]["risk"] == 0.4719
    assert_allclose(*(priors.as_curves(each, *gbsg).risk(400) for each in (priors.load(path, "days"), original)))


def test_an_example_of_ones_own(path):
    priors.save(EQUATION, path, time_unit="years", example=pd.Series({"age": np.int64(50)}))
    assert priors.load(path).examples == [{"time": 5, "risk": 0.2, "row": {"age": 50}}]
    with pytest.warns(UserWarning, match="no worked example"):
        priors.save(cox({"log(x - 1000)": 1}), path, time_unit="years")


@quick(150)
@given(st.text(min_size=1, max_size=8), st.text(max_size=8).filter(lambda text: clean(text) not in {*MISSING, "*"}))
def test_any_name_and_level_survive(tmp_path_factory, name, level):
    path = tmp_path_factory.getbasetemp() / "named.toml"
    equation = cox({f"{spelled(name)} == {level!r}": np.log(2)}, levels={name: [level, "another level"]})
    priors.save(equation, path, time_unit="days", name=name)
    assert_allclose(priors.load(path).risk({name: [level, "another level"]})[:, 0], [0.36, 0.2])


@pytest.mark.parametrize(
    ("prior", "options", "message"),
    [
        (EQUATION, {"time_unit": None}, "must state its unit"),
        (priors.Converted(EQUATION, "months", "days"), {}, "counts time in months"),
        (priors.Risks(risk={2: [0.1, 0.2]}), {}, "your own rows"),
        (priors.RiskScore(lambda X: X["age"]), {}, "a function"),
        (ks.Curves.from_survival([1], [[0.5]]), {}, "not a Curves"),
        (priors.OverallSurvival(priors.ForCauses(EQUATION, 1)), {}, "says twice"),
        (EQUATION, {"example": {"weight": 1}}, "needs column 'age'"),
        (cox({f"x{n:0900}": 0 for n in range(600)}), {}, "ours.toml was not written.*Too many bytes"),
    ],
)
def test_what_no_file_can_hold_is_refused_and_the_old_file_stays(prior, options, message, path):
    path.write_text("old")
    with pytest.raises(ValueError, match=message):
        priors.save(prior, path, **{"time_unit": "years"} | options)
    assert [(each.name, each.read_text()) for each in path.parent.iterdir()] == [("ours.toml", "old")]
