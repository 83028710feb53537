"""No score comes from rows that the model has seen, unless it says so."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, cross_val_score

import kerassurv as ks
from kerassurv._borrowing import procedure
from tests.cohorts import clinic, rate_of

X, Y = clinic(700, seed=7)


def small(**options):
    return ks.SurvivalNet(**{"hidden": (8,), "epochs": 10, "repeats": 1, "intervals": 8} | options)


@pytest.fixture(scope="module")
def last_year():
    return small().fit(X[:400], Y[:400])


def test_a_join_cannot_flatter_the_cross_validated_score(rng):
    noise = pd.DataFrame(rng.normal(size=(120, 15))).add_prefix("x")
    rows = np.repeat(np.arange(120), 6)
    joined = noise.iloc[rows].reset_index(drop=True).assign(pulse=rng.normal(70, 9, len(rows)))
    net = ks.SurvivalNet(repeats=1).fit(joined, Y.iloc[rows].reset_index(drop=True))
    no_features = ks.marginal_curves(Y[:120])[np.zeros(120, int)]
    assert -net.cv_score_ == pytest.approx(ks.metrics.integrated_brier_score(Y[:120], no_features), abs=0.015)


def test_subjects_reach_the_inner_folds_through_scikit_learn(monkeypatch):
    drawn = []

    def watched(outcome, *arguments):
        drawn.append((len(outcome), outcome.subject_count))
        return draw_folds(outcome, *arguments)

    draw_folds = procedure.draw_folds
    monkeypatch.setattr(procedure, "draw_folds", watched)
    cross_val_score(small(), X, ks.outcomes(Y["time"], Y["event"], subject=X.index // 5), cv=KFold(2))
    assert drawn == [(350, 70)] * 2


@pytest.mark.parametrize("form", [lambda net: net, lambda net: net.predict, lambda net: [net]])
def test_a_prior_that_saw_these_rows_is_refused_with_what_to_do(last_year, form):
    # A year on, everyone who was still well has been followed for longer.
    updated = Y.assign(time=Y["time"] + 365 * (Y["event"] == 0))[:480].sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match=r"fitted on most or all of these same rows.*new rows only"):
        small().fit(X.loc[updated.index], updated, form(last_year))


def test_a_saved_prior_still_knows_its_rows_and_passes_others(last_year, tmp_path):
    last_year.save(tmp_path / "old.keras")
    with pytest.raises(ValueError, match="same rows"):
        small().fit(X[:400], Y[:400], tmp_path / "old.keras")
    assert small().fit(X[400:], Y[400:], tmp_path / "old.keras").borrowing_ is not None


def test_a_score_on_the_training_rows_is_called_apparent(last_year, recwarn):
    last_year.score(X[400:], Y[400:])
    assert not recwarn.list
    with pytest.warns(ks.metrics.ApparentScoreWarning):
        last_year.score(X[:400], Y[:400])


def test_a_new_gap_gets_the_risk_of_people_who_share_the_other_values(rng):
    X, _ = clinic(3_000)
    X = X.assign(years_since_school=X["age"] - rng.normal(20, 3, 3_000))
    time = rng.exponential(1 / rate_of(X))
    net = ks.SurvivalNet(repeats=1).fit(X, ks.outcomes(np.minimum(time, 2_000), time < 2_000))
    old = X[X["age"] > 75]
    truth = -np.expm1(-900 * rate_of(old))
    assert net.predict(old.assign(age=np.nan)[:19]).risk(900).mean() == pytest.approx(truth[:19].mean(), abs=0.04)
    assert truth.mean() > -np.expm1(-900 * rate_of(old.assign(age=62))).mean() + 0.15


def test_trust_can_be_given_after_the_fit(last_year):
    rows = X[400:405].assign(age=[60, 61, 62, 63, 400])
    assert last_year.check(rows)[["column", "rows"]].to_numpy().tolist() == [["age", 1]]
    with pytest.raises(ValueError, match=r"'age' holds 400.*trusted=\['age'\]"):
        last_year.predict(rows)
    try:
        assert len(last_year.set_params(trusted=["age"]).predict(rows)) == 5
    finally:
        last_year.set_params(trusted=())
