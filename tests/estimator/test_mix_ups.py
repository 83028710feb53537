"""Inputs that would give a plausible but wrong result, or leak a subject, unless they were caught."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score

import kerassurv as ks
from kerassurv.cli import main


def small(**options):
    return ks.SurvivalNet(**{"hidden": (), "folds": 2, "repeats": 1, "epochs": 20, "intervals": 8} | options)


def labelled(y, first, second, **options):
    return ks.outcomes(y["time"], y["event"].map({0: "well", 1: first, 2: second}), censored="well", **options)


def test_causes_numbered_another_way_are_refused():
    X, y, _ = ks.datasets.competing_risks(300)
    net = small().fit(X, labelled(y, "relapse", "death"))
    curves, no_deaths = net.predict(X), (y["event"] != 2).to_numpy()
    swapped = labelled(y, "cancer", "death")
    for use in (
        lambda: ks.evaluate(labelled(y[no_deaths], "relapse", "death"), curves[no_deaths]),
        lambda: ks.metrics.concordance(labelled(y, "relapse", "death", causes=["relapse", "death"]), curves, 1),
        lambda: small().fit(X, swapped, prior=net),
        lambda: ks.make_targets(swapped, net.edges_, curves),
    ):
        with pytest.raises(ValueError, match="causes are 'death', 'relapse', in that order"):
            use()
    as_advised = labelled(y[no_deaths], "relapse", "death", causes=net.causes_)
    by_hand = ks.Curves(curves[no_deaths].log_probs[..., [0, 2, 1]], curves.edges)
    assert ks.metrics.concordance(as_advised, curves[no_deaths], 2) == ks.metrics.concordance(y[no_deaths], by_hand, 1)
    assert ks.metrics.concordance(swapped, curves) == ks.metrics.concordance(y, curves)


def test_a_rare_cause_is_noted():
    X, y, _ = ks.datasets.nonlinear(100)
    status = y["event"].map({0: "alive", 1: "dead"}).mask(y.index == 3, "Moved")
    with pytest.warns(UserWarning, match="'moved' has only 1 event"):
        small().fit(X, ks.outcomes(y["time"], status, censored="alive"))


def test_the_advice_on_censoring_picks_no_label():
    with pytest.raises(ValueError, match="censored=LABEL"):
        ks.outcomes([1, 2], ["deceased", "living"])


def test_a_table_sorted_after_its_outcomes_were_taken_is_refused(gbsg, rotterdam_net):
    X, y = gbsg
    by_age = X.sort_values("age")
    for use in (
        lambda: small().fit(by_age, y),
        lambda: small().fit(X, y, sample_weight=by_age["age"]),
        lambda: small().fit(X, y, groups=by_age["nodes"]),
        lambda: ks.metrics.concordance(y, rotterdam_net.predict(by_age)),
        lambda: ks.priors.as_curves(ks.priors.RiskScore(X["nodes"]), by_age, y.loc[by_age.index]),
        lambda: ks.outcomes(y["time"].sort_values(), y["event"]),
    ):
        with pytest.raises(ValueError, match="same labels in another order"):
            use()


def test_arrays_pair_up_by_position(gbsg, rotterdam_net):
    X, y = gbsg
    by_age = X.sort_values("age")
    same = y.loc[by_age.index]
    curves, expected = rotterdam_net.predict(by_age), ks.metrics.concordance(y, rotterdam_net.predict(X))
    for outcomes in (ks.outcomes(*same.to_numpy().T), ks.outcomes(same["time"], same["event"].to_numpy())):
        assert ks.metrics.concordance(outcomes, curves, sample_weight=np.ones(len(y))) == pytest.approx(expected)
    assert ks.metrics.concordance(same, rotterdam_net.predict(by_age.to_numpy())) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("copy", "what"),
    [
        (lambda y: (y["time"] / 365.25).round(2), "follow-up time"),
        (lambda y: y["event"], "event"),
        (lambda y: y["event"] == 0, "event"),
        (lambda y: y["event"].map({0: "alive", 1: "dead"}), "event"),
    ],
)
def test_a_copy_of_the_outcome_is_no_feature(gbsg, copy, what):
    X, y = gbsg
    with pytest.raises(ValueError, match=f"'copy' of `X` is the {what} itself"):
        small().fit(X.assign(copy=copy(y)), y)


def test_cross_validation_works_on_the_scale_of_age(gbsg):
    X, y = gbsg
    by_age = ks.outcomes(X["age"] + y["time"] / 36_525, y["event"], entry=X["age"])
    assert np.isfinite(cross_val_score(small(), X, by_age, cv=2)).all()


def test_the_score_with_delayed_entry_is_the_log_likelihood():
    y = ks.outcomes([1, 2, 2, 2], [1, 0, 1, 0], entry=[0, 0, 1, 1])
    X = pd.DataFrame({"constant": np.ones(4)})
    net = small(folds=1, epochs=300, learning_rate=0.02).fit(X, y)
    assert net.score(X, y) == pytest.approx(np.log(1 / 2 * 1 / 2 * 1 / 3 * 2 / 3 * 2 / 3) / 4, abs=1e-3)


def test_a_blank_column_is_named(gbsg, rotterdam_net):
    with pytest.warns(UserWarning, match="'nodes' is blank in every row"):
        rotterdam_net.predict(gbsg[0].assign(nodes=np.nan))


def test_a_wrong_unit_is_refused_with_few_events(rng):
    X = pd.DataFrame({"x": rng.normal(size=200)})
    months = ks.outcomes(np.append([2, 4, 50], rng.uniform(60, 120, 197)), np.arange(200) < 3)
    years = ks.priors.CoxEquation({"x": 0.0}, centre=0, baseline_survival={5: 0.93})
    with pytest.raises(ValueError, match="different units"):
        small().fit(X, months, prior=years)


def test_a_prior_that_cannot_read_the_table_says_why(gbsg):
    X, y = gbsg
    cox = CoxPHFitter().fit(X.join(y), "time", "event", formula="age + nodes")
    with pytest.raises(ValueError, match="CoxPHFitter.*If it uses 'age', fill"):
        ks.priors.as_curves(cox, X.assign(age=X["age"].mask(X.index < 3)))
    with pytest.raises(ValueError, match="CoxPHFitter.*nodes"):
        ks.priors.as_curves(cox, X.drop(columns="nodes"))
    with pytest.raises(ValueError, match="Compare it with one, as in size == "):
        ks.priors.as_curves(ks.priors.RiskScore({"size": 1.0}), X, y)


def test_evaluate_converts_the_time_column_to_the_models_unit(gbsg, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = gbsg
    table = X.assign(status=y["event"])
    table.assign(days=y["time"]).to_csv("train.csv", index=False)
    table.assign(days=y["time"], fu_weeks=y["time"] / 7, fu=y["time"] * 24).to_csv("test.csv", index=False)
    assert main(["fit", "train.csv", "--time", "days", "--event", "status", "--epochs", "5", "--out", "m.keras"]) == 0
    found = []
    for flags in ([], ["--time", "fu_weeks"], ["--time", "fu", "--time-unit", "hours"]):
        assert main(["evaluate", "m.keras", "test.csv", "--times", "1000.5", "--out", "scores.csv", *flags]) == 0
        found.append(pd.read_csv("scores.csv")["estimate"])
    assert_allclose(found[1:], [found[0]] * 2, rtol=1e-6)
