"""Age as the time scale, where a time of 5 is no five-year risk."""

import numpy as np
import pandas as pd
import pytest

import kerassurv as ks
from kerassurv.cli import main

RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.normal(size=200)})
AGE = RNG.uniform(50, 80, 200)
Y = ks.outcomes(AGE + RNG.exponential(5 * np.exp(-X["x"] / 2)), RNG.random(200) < 0.8, entry=AGE)


@pytest.fixture(scope="module")
def net():
    return ks.SurvivalNet(hidden=(), family="cloglog", folds=1).fit(X, Y)


@pytest.mark.parametrize(
    "ask",
    [
        lambda net, time: net.predict_interval(X, time),
        lambda net, time: net.to_equation(X, [time], "years"),
        lambda net, time: ks.explain.contributions(net, X[:1], time),
        lambda net, time: ks.explain.partial_dependence(net, X, "x", time),
    ],
)
def test_a_time_before_anyone_was_at_risk_is_refused(net, ask):
    ask(net, 55)
    with pytest.raises(ValueError, match="knows no risk by time 5"):
        ask(net, 5)


def test_the_command_line_gives_no_table_of_zeros(net, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    net.save("m.keras")
    X.assign(age=AGE).to_csv("new.csv", index=False)
    for flags, status, words in [
        ("", 1, "knows no risk"),
        ("--entry age", 1, "Every row enters after"),
        ("--entry age --from-entry", 0, "count from there"),
    ]:
        assert main(f"predict m.keras new.csv --times 5 {flags}".split()) == status
        assert words in capsys.readouterr().err


def test_a_prior_that_ends_before_anyone_enters_is_refused():
    equation = ks.priors.CoxEquation({"x": 0.5}, centre=0, baseline_survival={5: 0.4})
    with pytest.raises(ValueError, match="before any row's entry"):
        ks.SurvivalNet(hidden=()).fit(X, Y, prior=equation)
