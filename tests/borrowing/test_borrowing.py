"""What `SurvivalNet` does with a prior. The full scenarios are in `benchmarks/borrowing.py`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv import priors

X, Y, TRUTH = ks.datasets.nonlinear(3300, seed=3)
LOCAL, TEST, TIMES = slice(300), slice(300, None), [3, 8, 15]


def scaled(curves, factor):
    return ks.Curves.from_hazards(curves.edges, curves.increments(curves.edges) * factor)


def fit(prior, **options):
    return ks.SurvivalNet(**options).fit(X[LOCAL], Y[LOCAL], prior)


def error(net):
    return np.abs(net.predict(X[TEST]).risk(TIMES) - TRUTH[TEST].risk(TIMES)).mean()


@pytest.fixture(scope="module")
def alone():
    return fit(None, repeats=2)


def test_a_good_prior_helps_and_the_table_shows_it(alone):
    net = fit(TRUTH[LOCAL])
    assert error(net) < 0.75 * error(alone) and net.eta_ >= 2
    table = net.borrowing_.set_index("model")
    assert {"local alone", "prior as given", "prior recalibrated", "eta = 2"} < set(table.index)
    assert table["share"].sum() == pytest.approx(1) and table["eta"][table["chosen"]].tolist() == [net.eta_]
    assert table.loc["local alone", "score"] == pytest.approx(-alone.cv_score_, abs=1e-4)
    given = ks.metrics.integrated_brier_score(Y[LOCAL], TRUTH[LOCAL])
    assert table.loc["prior as given", "score"] == pytest.approx(given, abs=5e-4)
    assert table.loc["eta = 2", "used_in_choice"] and not table.loc["prior as given", "used_in_choice"]


def test_a_shifted_prior_is_recalibrated(alone):
    prior = scaled(TRUTH[LOCAL], 3)
    net = fit(prior)
    assert error(net) < 0.8 * error(alone)
    found = net.prior_calibration_.iloc[0]
    assert found["observed_to_expected"] == pytest.approx(
        Y["event"][LOCAL].sum() / prior.cumulative_hazard(Y[["time"]][LOCAL]).sum(), rel=0.02
    )
    assert found["calibration_slope"] == pytest.approx(1, abs=2 * found["calibration_slope_se"])


def test_a_prior_that_lacks_a_column_does_not_flatten_it():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2400, 12))
    known = np.exp(x[:, :10].sum(1) * 0.25)
    rate = known * np.exp(0.8 * x[:, 10])
    time, local = rng.exponential(1 / rate), slice(400)
    y = ks.outcomes(np.minimum(time, 2), time < 2)[local]
    prior, errors = ks.Curves.from_hazards([0, 2], 2 * known[local, None, None]), {}
    for extend in (None, False):
        net = ks.SurvivalNet(family="logit", extend=extend).fit(x[local], y, prior)
        errors[extend] = np.abs(net.predict(x[400:]).survival(1) - np.exp(-rate[400:])).mean()
        assert ("prior extended" in set(net.borrowing_["model"])) == (extend is None)
    assert errors[None] < 0.85 * errors[False]


def test_a_useless_prior_does_no_harm_and_the_papers_method_drops_it(alone):
    useless = TRUTH[TEST][LOCAL]
    net = fit(useless)
    table = net.borrowing_.set_index("model")
    assert error(net) < 1.05 * error(alone) and net.eta_ == 0
    assert table.loc["prior extended", "score"] == pytest.approx(table.loc["prior recalibrated", "score"])
    paper = fit(useless, eta=[0, 2, 8, 32, 100, 1000])
    assert paper.eta_ == 0 and "prior recalibrated" not in set(paper.borrowing_["model"])
    assert_allclose(paper.predict(X).log_probs, alone.predict(X).log_probs, atol=0.02)


def test_a_list_is_weighted_by_what_the_data_support(alone):
    net = fit({"good": TRUTH[LOCAL], "useless": TRUTH[TEST][LOCAL]})
    assert_allclose(net.prior_calibration_["weight"], [1, 0], atol=0.25)
    assert error(net) < 0.8 * error(alone)


def test_nothing_is_borrowed_past_the_priors_last_time():
    early = ks.Curves.from_hazards([0, 4], 2.5 * TRUTH[LOCAL].increments([0, 4]))
    curves = fit(early, eta=1000, distil_over="horizon").predict(X[LOCAL])
    # The prior's hazard is 2.5 times the true one, which puts both of these risks 0.15 too high.
    assert curves.risk(4).mean() == pytest.approx(early.risk(4).mean(), abs=0.03)
    assert curves.given(4).risk(12).mean() == pytest.approx(TRUTH[LOCAL].given(4).risk(12).mean(), abs=0.03)


def test_a_prior_on_one_cause_leaves_the_other_to_the_data():
    X, y, truth = ks.datasets.competing_risks(2500)
    first = ks.Curves.from_hazards([0, 10], truth.increments([0, 10])[..., :1])
    for prior in (priors.ForCauses(first[:500], 1), priors.OverallSurvival(truth[:500])):
        curves = ks.SurvivalNet(eta=1000, recalibrate=True).fit(X[:500], y[:500], prior).predict(X[500:])
        for cause in (1, 2):
            assert np.abs(curves.risk(4, cause) - truth[500:].risk(4, cause)).mean() < 0.05
    with pytest.raises(ValueError, match="ForCauses"):
        ks.SurvivalNet().fit(X, y, first)


def test_a_saved_model_with_another_grid_and_fewer_columns(tmp_path):
    site = ks.SurvivalNet(intervals=7).fit(X[TEST][["x2", "x1"]], Y[TEST])
    site.save(tmp_path / "site.keras")
    from_curves = fit(site.predict(X[LOCAL])).predict(X).log_probs
    for path in (tmp_path / "site.keras", site.export(tmp_path / "site").parent):
        assert_allclose(fit(path).predict(X).log_probs, from_curves)


def test_borrowing_with_delayed_entry():
    entry = np.random.default_rng(0).uniform(0, 5, len(Y))
    rows = np.flatnonzero(Y["time"] > entry)[:300]
    y = ks.outcomes(Y["time"][rows], Y["event"][rows], entry[rows])
    net = ks.SurvivalNet().fit(X.iloc[rows], y, TRUTH[rows])
    without = ks.SurvivalNet(repeats=2).fit(X.iloc[rows], y)
    assert set(net.borrowing_["metric"]) == {"log_loss"}
    assert error(net) < min(0.05, 0.8 * error(without))
    local = net.borrowing_.set_index("model").loc["local alone", "score"]
    assert local == pytest.approx(-without.cv_score_, abs=1e-3)


def test_a_prior_that_does_not_match_is_refused(gbsg, rotterdam_net):
    X, y = gbsg
    shuffled = X.sample(frac=1, random_state=0)
    cases = [
        (X, y, rotterdam_net.predict(X[:100]), "curves for 100 rows"),
        (shuffled, y.loc[shuffled.index], rotterdam_net.predict(X), "another order"),
        (X[100:200], y[100:200], rotterdam_net.predict(X[200:300]), "different indexes"),
        (X, y, ks.datasets.prior_file(), "counts time in years.*cohort_unit=UNIT"),
        (X, y, priors.load(ks.datasets.prior_file(), "months"), "different units"),
        (X, y.assign(time=y["time"] / 30.4), rotterdam_net, "different units"),
        (X, y, np.zeros((686, 40)), "bare ndarray"),
        (X, y, lambda rows: rows["age"], "must predict Curves"),
    ]
    for features, outcomes, prior, message in cases:
        with pytest.raises(ValueError, match=message):
            ks.SurvivalNet().fit(features, outcomes, prior)


def test_a_large_cohort_shares_one_version_of_the_prior(monkeypatch, alone):
    monkeypatch.setattr("kerassurv._borrowing.folds.MOST_HELD_OUT", 30)
    monkeypatch.setattr("kerassurv._borrowing.lessons.MOST_HELD_OUT", 30)
    net = fit(scaled(TRUTH[LOCAL], 2), eta=1000, recalibrate=True, distil_over="horizon")
    assert error(net) < error(alone)
