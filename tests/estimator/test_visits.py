"""Start/stop rows, landmarks and interval censoring, through the estimator. The references are from visits.R."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import kerassurv as ks

REFERENCE = Path(__file__).parents[1] / "reference"
VALUES = pd.read_csv(REFERENCE / "visits_values.csv", index_col=["case", "term"]).sort_index()
WINDOWS = pd.read_csv(REFERENCE / "windows.csv")
AT_VISITS = ks.outcomes(WINDOWS["time"], WINDOWS["event"], last_free=WINDOWS["last_free"])
MIXED = ks.outcomes(
    WINDOWS["exact_time"].fillna(WINDOWS["time"]),
    WINDOWS["event"],
    last_free=WINDOWS["exact_time"].fillna(WINDOWS["last_free"]),
)
FEATURES = WINDOWS[["a", "b"]]


def cox(**settings):
    return ks.SurvivalNet(**{"hidden": (), "family": "cloglog", "penalty": 0, "folds": 1} | settings)


def assert_as_in_r(net, case, within):
    """Within so many of R's standard errors."""
    ours = net.coefficients_.set_index("column")
    theirs = VALUES.loc[case].loc[ours.index]
    assert_allclose((ours["coefficient"] - theirs["coefficient"]) / theirs["se"], 0, atol=within)
    assert_allclose(ours["se"], theirs["se"], rtol=0.12)


def pbcseq():
    X, y = ks.datasets.load("pbcseq")
    X = X[["age", "edema", "bili", "albumin", "protime"]].assign(bili=np.log(X["bili"]))
    return X, ks.outcomes(y["time"], y["event"] == 2, y["entry"], subject=y["subject"])


def true_curves(rows, until):
    times = np.linspace(0, until, 33)[1:]
    return ks.Curves.from_survival(times, np.exp(-np.outer(np.exp(rows @ [0.7, -0.5]), (times / 3) ** 1.5)))


@pytest.fixture(scope="module")
def changing():
    return cox().fit(*pbcseq())


def test_hazard_ratios_on_heart_are_those_of_coxph():
    heart = pd.read_csv(REFERENCE / "heart.csv")
    y = ks.outcomes(heart["stop"], heart["event"], heart["start"], subject=heart["id"])
    assert_as_in_r(cox().fit(heart[["age", "year", "surgery", "transplant"]], y), "heart", 0.02)


def test_hazard_ratios_on_pbcseq_are_as_close_to_coxph_as_those_of_its_first_visits(changing):
    X, y = pbcseq()
    ends = y.groupby("subject").last()
    baseline = cox().fit(X.groupby(y["subject"]).first(), ks.outcomes(ends["time"], ends["event"]))
    assert_as_in_r(baseline, "baseline", 0.02)
    assert_as_in_r(changing, "pbcseq", 0.02)


def test_a_model_of_changing_features_gives_no_forecast_even_after_saving(changing, tmp_path):
    X, y = pbcseq()
    changing.save(tmp_path / "model.keras")
    net = ks.load(tmp_path / "model.keras")
    for forecast in (
        lambda: net.predict(X),
        lambda: net.predict_interval(X, 365),
        lambda: net.export(tmp_path / "served"),
        lambda: net.to_equation(X, [365], "days"),
        lambda: ks.validate(cox(), X, y),
    ):
        with pytest.raises(ValueError, match="ks.landmarks"):
            forecast()
    with pytest.warns(ks.metrics.ApparentScoreWarning):
        assert -1 < net.score(X, y) < 0


def test_score_discrete_start_stop_rows_equals_log_likelihood():
    y = ks.outcomes([1, 2, 2, 2, 1], [0, 1, 0, 0, 1], [0, 1, 0, 0, 0], subject=[1, 1, 2, 3, 4])
    net = cox(intervals=[0, 1, 2]).fit(np.ones((5, 1)), y)
    with pytest.warns(ks.metrics.ApparentScoreWarning):
        score = net.score(np.ones((5, 1)), y)
    assert score == pytest.approx(np.log(1 / 4 * (3 / 4) ** 3 * 1 / 3 * (2 / 3) ** 2) / 5, abs=1e-3)


def test_a_path_multiplies_out_each_rows_hazard(changing):
    rows = pbcseq()[0].iloc[[2, 0, 5]].reset_index(drop=True)
    each = changing.predict_path(rows, [0, 0, 0], subject=list("abc")).cumulative_hazard([100, 777, 2000])
    both = changing.predict_path(rows, [777, 0, 100], subject=["z", "z", "late"])
    assert both.index.tolist() == ["z", "late"]
    wanted = [each[1, 1] + each[0, 2] - each[0, 1], each[2, 2] - each[2, 0]]
    assert_allclose(both.cumulative_hazard(2000), wanted)
    with pytest.raises(ValueError, match="two rows with one entry"):
        changing.predict_path(rows, [0, 5, 5])


def test_a_network_learns_the_hazard_given_todays_values(rng):
    """Visits come at irregular times, and at each the hazard is drawn anew: 0.05, or 0.4."""
    subject = np.repeat(np.arange(500), 6)
    lengths = rng.uniform(0.2, 1.8, (500, 6))
    start = (lengths.cumsum(1) - lengths).ravel()
    ill = rng.random(3_000) < 0.3
    wait = rng.exponential(1 / np.where(ill, 0.4, 0.05))
    event = pd.Series(wait < lengths.ravel())
    kept = (event.groupby(subject).cumsum() == event).to_numpy()
    y = ks.outcomes(
        (start + np.minimum(wait, lengths.ravel()))[kept], event[kept].array, start[kept], subject=subject[kept]
    )
    net = ks.SurvivalNet(intervals=12, folds=3, repeats=1).fit({"ill": ill[kept]}, y)
    curves = net.predict_path({"ill": [False, False, True]}, [0, 0, 2], subject=[1, 2, 2])
    assert_allclose(curves.cumulative_hazard(4), [0.2, 0.9], rtol=0.25)


def test_a_linear_model_of_windows_agrees_with_survreg():
    assert_as_in_r(cox().fit(FEATURES, MIXED), "weibull", 0.15)


def test_standard_errors_allow_for_not_knowing_when_in_the_window(rng):
    """With one visit for all, the model is a binomial regression, however finely the grid cuts the window."""
    x = rng.normal(size=(500, 1))
    found = rng.exponential(np.exp(-1 - x[:, 0])) < 1
    net = cox(intervals=np.linspace(0, 1, 9), penalty="auto").fit(
        x, ks.outcomes(np.ones(500), found, last_free=0 * found)
    )
    binomial = sm.GLM(1.0 * found, sm.add_constant(x), sm.families.Binomial(sm.families.links.CLogLog())).fit()
    assert_allclose(net.coefficients_[["coefficient", "se"]], [[binomial.params[1], binomial.bse[1]]], rtol=0.05)


def test_with_no_features_it_reaches_turnbulls_estimate():
    turnbull = ks.marginal_curves(AT_VISITS)
    # R stops its rounds early.
    assert_allclose(turnbull.survival(range(1, 6))[0], VALUES.loc["turnbull", "coefficient"], atol=3e-3)
    net = cox().fit(np.ones((len(WINDOWS), 1)), AT_VISITS)
    assert_allclose(net.predict(np.ones((1, 1))).risk(turnbull.edges), turnbull.risk(turnbull.edges), atol=5e-4)


@pytest.mark.parametrize(
    "settings",
    [{"hidden": (), "family": family} for family in ("logit", "log", "gamma", "positive_stable")] + [{"repeats": 1}],
    ids=str,
)
def test_every_kind_of_model_finds_the_risk_between_visits(settings):
    net = ks.SurvivalNet(intervals=12, folds=3, **settings).fit(FEATURES, MIXED)
    truth = true_curves(FEATURES, 4).risk([1.25, 3])
    # Taking each visit for the event's time would make the earlier risk about 0.08 too low.
    assert_allclose((net.predict(FEATURES).risk([1.25, 3]) - truth).mean(0), 0, atol=0.035)
    low, high = net.predict_interval(FEATURES, [1.25, 3])
    assert ((low < truth) & (truth < high)).mean() > 0.8


def test_a_right_prior_is_seen_to_be_right_and_helps():
    X, y = FEATURES[:150], AT_VISITS[:150]
    alone, borrowing = (cox(folds=3, penalty="auto").fit(X, y, prior) for prior in (None, true_curves(X, 2.2)))
    assert borrowing.prior_calibration_["observed_to_expected"].item() == pytest.approx(1, abs=0.15)
    truth = true_curves(FEATURES, 4).risk([0.5, 1, 2])
    errors = [np.abs(net.predict(FEATURES).risk([0.5, 1, 2]) - truth).mean() for net in (borrowing, alone)]
    assert errors[0] < errors[1]


def test_an_interval_given_survival_is_that_of_the_hazard_after_it(rng):
    """With no features, each interval's risk is a binomial share of those who reached it."""
    time, event = rng.integers(1, 3, 400), rng.choice([0, 1, 2], 400)
    net = cox().fit(np.ones((400, 1)), ks.outcomes(time, event))
    for cause, cases in ((None, event > 0), (2, event == 2)):
        share = cases[time == 2].mean()
        error = np.sqrt(share * (1 - share) / (time == 2).sum())
        low, high = net.predict_interval(np.ones((2, 1)), pd.Series([2, 1]), cause=cause, given=[1, 1])
        assert_allclose([low[0], high[0]], [share - 1.96 * error, share + 1.96 * error], atol=0.006)
        assert high[1] == 0


def test_priors_causes_intervals_validation_and_export_work_on_landmarks(tmp_path):
    X, y = ks.datasets.load("pbcseq")
    X, y = ks.landmarks(X[["age", "bili", "albumin"]], y, [0, 365, 730], 730, history=["bili"])
    ours = y["subject"] % 2 == 0
    linear = ks.SurvivalNet(hidden=(), intervals=6, folds=3)
    theirs = ks.SurvivalNet(**linear.get_params()).fit(X[~ours], y[~ours])
    study = ks.validate(linear, X[ours], y[ours], theirs, [730], folds=2)
    assert (study.fold.groupby(y["subject"]).nunique() <= 1).all()
    by_landmark = ks.evaluate(y[ours], study.curves, [730], cause=2, by=X["landmark"][ours]).query("metric == 'auc'")
    assert by_landmark["group"].tolist() == [0, 365, 730] and by_landmark["estimate"].min() > 0.75

    low, high = theirs.predict_interval(X, 730, cause=2)
    risk = ks.load(theirs.export(tmp_path / "served")).predict(X).risk(730, 2)
    assert ((low <= risk) & (risk <= high)).all()
    with pytest.raises(ValueError, match="same rows"):
        linear.fit(X, y, prior=theirs)
