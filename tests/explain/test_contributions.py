from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv.explain import contributions
from kerassurv.explain.stand_ins import stand_ins

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(300, 4)), columns=list("abcd")).assign(arm=RNG.choice(["x", "y"], 300))


def risk_of(rows):
    score = rows["a"] * rows["b"] * (rows["arm"] == "x") + np.sin(rows["c"]) + 0.5 * rows["a"]
    return 1 / (1 + np.exp(1 - score.to_numpy()))


def model(rows):
    return ks.Curves.from_incidence([5], risk_of(rows))


def by_definition(subject, background):
    """The mean step over every order of the columns."""
    orders = list(permutations(background.columns))
    values = dict.fromkeys(background.columns, 0.0)
    for order in orders:
        rows = background.copy()
        for name in order:
            before = risk_of(rows).mean()
            rows[name] = subject[name]
            values[name] += (risk_of(rows).mean() - before) / len(orders)
    return pd.Series(values)


def test_exact_values_equal_the_definition():
    table = contributions(model, X[100:102], 5, background=X[:30])
    assert table.attrs["largest_se"] == 0
    assert list(table) == [*X.columns, "baseline"] and table.index.tolist() == [100, 101]
    assert_allclose(table["baseline"], risk_of(X[:30]).mean())
    assert_allclose(table.loc[101, X.columns], by_definition(X.loc[101], X[:30]), atol=1e-12)


@pytest.mark.parametrize(("rows", "background", "draws"), [(40, 20, 16), (40, 8, 24), (3, 300, 30), (40, 4, 42)])
def test_sampled_values_are_within_their_standard_errors(rows, background, draws):
    exact = contributions(model, X[:rows], 5, background=X[-background:])
    # More columns, so that sampling is the cheaper way.
    wide = X.assign(e=X["d"], f=X["d"], g=X["d"])
    sampled, se = contributions(model, wide[:rows], 5, background=wide[-background:], draws=draws, return_se=True)
    assert exact.attrs["largest_se"] == 0 < sampled.attrs["largest_se"] == se.max(axis=None)
    assert_allclose(sampled.sum(axis=1), risk_of(X[:rows]), atol=1e-12)
    assert_allclose(sampled[["d", "e", "f", "g"]], 0, atol=1e-12)
    used = ["a", "b", "c", "arm"]
    errors, se = (sampled - exact)[used].to_numpy(), se[used].to_numpy()
    assert np.mean(np.abs(errors) <= 1.96 * se + 1e-12) >= 0.9
    assert 0.4 < np.linalg.norm(errors) / np.linalg.norm(se) < 1.2


@settings(derandomize=True, deadline=None, database=None, max_examples=15)
@given(st.integers(1, 40), st.integers(1, 6), st.integers(1, 8))
def test_an_additive_model_gets_its_own_terms(columns, rows, background):
    rng = np.random.default_rng(columns)
    table, others = rng.uniform(size=(rows, columns)), rng.uniform(size=(background, columns))
    slopes = rng.uniform(size=columns) / columns
    found = contributions(lambda x: ks.Curves.from_incidence([5], x @ slopes), table, 5, background=others, draws=16)
    assert_allclose(found.drop(columns="baseline"), (table - others.mean(0)) * slopes, atol=1e-9)


def test_the_columns_not_named_act_as_one():
    table = contributions(model, X[:3], 5, background=X[:50], columns=["c"])
    assert list(table) == ["c", "(other columns)", "baseline"]
    for row in range(3):
        first = risk_of(X[:50].assign(c=X["c"][row])).mean() - risk_of(X[:50]).mean()
        last = risk_of(X[row : row + 1]) - risk_of(X.iloc[[row] * 50].assign(c=X["c"][:50].to_numpy())).mean()
        assert table["c"][row] == pytest.approx((first + last.item()) / 2)


def test_an_equation_is_explained_by_its_own_inputs(gbsg):
    rows = gbsg[0][:60]
    equation = ks.priors.load(ks.datasets.prior_file(), cohort_unit="days")
    table = contributions(equation, rows, 1825)
    assert table.attrs["largest_se"] == 0
    assert table.columns[table.any()].tolist() == ["size", "grade", "nodes", "baseline"]
    assert_allclose(table.sum(axis=1), ks.priors.as_curves(equation, rows).risk(1825))
    with pytest.raises(ValueError, match="background="):
        contributions(equation, rows[:1], 1825)


def test_too_much_work_is_refused_before_it_starts():
    wide = np.zeros((200, 2_000))
    with pytest.raises(ValueError, match="Too many predictions.*`columns`"):
        contributions(lambda x: ks.Curves.from_incidence([5], x[:, 0] + 0.5), wide, 5)


def test_a_net_explains_one_row_as_it_does_among_others(messy, messy_net, tmp_path):
    table = messy[0]
    alone = contributions(messy_net, table[3:4].assign(id=7), 5, cause=2)
    assert list(alone) == [*table.columns, "baseline"]
    assert_allclose(alone.sum(axis=1), messy_net.predict(table[3:4]).risk(5, 2), atol=1e-6)
    assert alone["baseline"].item() == pytest.approx(messy_net.predict(table).risk(5, 2).mean(), abs=0.02)
    assert alone.drop(columns="baseline").abs().max(axis=None) > 0.01
    messy_net.save(tmp_path / "net.keras")
    assert_allclose(contributions(ks.load(tmp_path / "net.keras"), table[2:4], 5, "2")[1:], alone, atol=1e-5)
    with pytest.raises(ValueError, match="needs column 'site'"):
        contributions(messy_net, table.drop(columns="site"), 5)


def test_stand_ins_are_like_the_cohort_and_are_nobody(messy, messy_net):
    table = messy[0]
    rows = stand_ins(messy_net)
    assert not ks.explain.population_shift(messy_net, rows)["moved"].any()
    assert rows["Age (years)"].std() == pytest.approx(table["Age (years)"].std(), rel=0.1)
    assert not rows["age (years)"].isin(table["age (years)"]).any()


@pytest.mark.parametrize("cause", [None, "relapse"])
def test_an_equation_for_one_of_several_causes_explains_its_own_risk(tmp_path, cause):
    equation = ks.priors.CoxEquation({"a": 0.5, "b": -0.2}, centre=0, baseline_survival={5: 0.8})
    fine_gray = ks.priors.ForCauses(equation, "relapse", incidence=True)
    ks.priors.save(fine_gray, tmp_path / "p.toml", time_unit="years", example={"a": 1, "b": 0})
    in_months = ks.priors.load(tmp_path / "p.toml", cohort_unit="months")
    parts = contributions(in_months, X[:30], 60, cause=cause)
    assert_allclose(parts.sum(axis=1), equation.risk(X[:30])[:, 0])
    dependence = ks.explain.partial_dependence(in_months, X, "a", 60, values=[1], cause=cause)
    assert_allclose(dependence["risk"], equation.risk(X.assign(a=1)).mean())
    with pytest.raises(ValueError, match="not of cause 'death'"):
        contributions(in_months, X[:30], 60, cause="death")
