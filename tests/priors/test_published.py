"""Published risks keep their values, and take only their shape from the cohort."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv import priors
from kerassurv._core.gridding import storable_grid
from kerassurv._core.outcome import read_outcome
from kerassurv._core.targets import on_grid
from kerassurv.priors.adapters import DAYS_IN
from tests.checks import random_outcomes
from tests.priors.shared import TABLE, cox, exponential_outcomes, quick


def test_the_shape_is_local_and_the_anchor_is_published(gbsg):
    X, y = gbsg
    curves = priors.as_curves(priors.load(ks.datasets.prior_file(), "days"), X, y)
    assert_allclose(curves.risk(5 * 365.25), priors.load(ks.datasets.prior_file()).risk(X)[:, 0])
    assert curves.horizon == 5 * 365.25
    assert curves.risk(365).mean() == pytest.approx(ks.marginal_curves(y).risk(365)[0], abs=0.015)
    assert curves.origin.is_own(1825, None) and curves.origin.is_own(1825, 1)
    assert not curves.origin.is_own(365, None)


def test_without_outcomes_an_equation_answers_at_its_published_times_only():
    curves = priors.as_curves(priors.Converted(cox({"x": 0.1}), "years", "days"), TABLE)
    assert_allclose(curves.risk(1825), 1 - 0.8 ** np.exp(0.1 * TABLE["x"]))
    assert curves.edges.tolist() == [0, 1826.25]
    for ask in (lambda: curves.risk(365), curves.median):
        with pytest.raises(ValueError, match="pass `y`"):
            ask()


def test_a_dense_baseline_takes_nothing_from_the_outcomes(rng):
    baseline = {time: np.exp(-0.02 * time**2) for time in range(1, 11)}
    equation = priors.CoxEquation({"x": 0.1}, centre=0.4, baseline_survival=baseline)
    for y in (None, exponential_outcomes(rng, 3)):
        curves = priors.as_curves(equation, TABLE, y)
        assert_allclose(curves.survival(3), np.exp(-0.18) ** np.exp(0.1 * TABLE["x"] - 0.4))
        assert curves.origin.is_own(2.5, None)
        assert (curves.risk(2.5) < curves.risk(3)).all()


@pytest.mark.parametrize("heap", [365, 5 * 365.25])
@pytest.mark.parametrize("unit", ["days", "years"])
def test_events_at_time_zero_and_in_a_heap_stay_where_they_happened(rng, unit, heap):
    # With this follow-up, the instant at time 0 is wider on a grid in years than on one in days.
    time = np.concatenate([np.zeros(100), np.full(200, heap), rng.uniform(30, 5000, 700).round()])
    y = ks.outcomes(time, np.ones(1000, int))
    published = {5 * 365.25 / DAYS_IN[unit]: np.full(1000, np.mean(time <= 5 * 365.25))}
    curves = priors.as_curves(priors.Converted(priors.Risks(risk=published), unit, "days"), np.zeros((1000, 1)), y)
    times = [1, heap - 1, heap]
    assert_allclose(curves.risk(times)[0], [np.mean(time <= each) for each in times], atol=0.01)

    increments, covered = on_grid(curves, storable_grid(read_outcome(y), 20))
    assert covered[0, 0] == 1
    assert -np.expm1(-increments[0, 0, 0]) == pytest.approx(0.1, abs=0.01)


def test_risks_at_two_times():
    X, y, truth = ks.datasets.frailty(3000, theta=0.01)
    prior = priors.Risks(survival={1: "one", 0.5: truth.survival(0.5)})
    curves = priors.as_curves(prior, X.assign(one=truth.survival(1)), y)
    assert_allclose(curves.survival([0.5, 1]), truth.survival([0.5, 1]), atol=1e-4)
    assert np.abs(curves.survival(0.2) - truth.survival(0.2)).mean() < 0.01
    with pytest.warns(UserWarning, match="missing in 1 row"):
        assert_allclose(priors.Risks(risk={1: [0.2, np.nan, 0.4]}).risk(TABLE)[:, 0], [0.2, 0.3, 0.4])
    with pytest.raises(ValueError, match="Was this survival"):
        priors.as_curves(priors.Risks(risk={0.5: truth.survival(0.5), 1: truth.survival(1)}), X, y)


FORMS = {
    "equation": cox({"x": 0.5}),
    "score": priors.RiskScore("x"),
    "overall": priors.OverallSurvival(cox({"x": 0.5})),
    "one cause": priors.ForCauses(cox({"x": 0.5}), 2, incidence=True),
}


def cohort(seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"x": rng.normal(size=90)}), random_outcomes(rng, 90, causes=2), rng


@quick(20)
@given(st.integers(0, 10**6), st.sampled_from(sorted(FORMS)), st.sampled_from(sorted(DAYS_IN)))
def test_neither_the_order_of_the_rows_nor_the_unit_of_time_matters(seed, form, unit):
    X, y, rng = cohort(seed)
    order = rng.permutation(90)
    factor = 365.25 / DAYS_IN[unit]
    times = np.array([0.5, 2, 4.5])
    expected = priors.as_curves(FORMS[form], X, y).risk(times, 1)
    other_y = y.assign(time=y["time"] * factor).iloc[order]
    other = priors.as_curves(priors.Converted(FORMS[form], "years", unit), X.iloc[order], other_y)
    assert_allclose(other.risk(times * factor, 1), expected[order], rtol=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_only_rows_with_weight_lend_their_outcomes(form):
    X, y, _ = cohort(1)
    weight = np.arange(90) % 3
    changed = y.copy()
    changed.loc[weight == 0, ["time", "event"]] = 1.0, 1
    before, after = (priors.as_curves(FORMS[form], X, each, weight) for each in (y, changed))
    assert_allclose(after.risk([0.9, 1, 4], 1), before.risk([0.9, 1, 4], 1))
    assert before.origin.lent.tolist() == (weight > 0).tolist()
