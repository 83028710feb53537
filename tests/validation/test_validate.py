import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_predict

import kerassurv as ks

TIMES = [365, 1000, 1825]
SMALL = {"hidden": (8,), "epochs": 4, "folds": 2, "repeats": 1, "intervals": 8}


def linear(**settings):
    return ks.SurvivalNet(**{"hidden": (), "folds": 2, "intervals": 10, **settings})


@pytest.fixture(scope="module")
def cohort(gbsg):
    X, y = (each.sample(240, random_state=1) for each in gbsg)
    return X, y, pd.Series(np.resize(["a", "b", "c"], 240), X.index, name="centre")


@pytest.fixture(scope="module")
def equation():
    return ks.priors.load(ks.datasets.prior_file(), cohort_unit="days")


@pytest.fixture(scope="module")
def by_centre(cohort, equation):
    X, y, centre = cohort
    return ks.validate(linear(), X, y, equation, [1825], by=centre)


def test_a_fold_is_predicted_as_by_a_fit_that_never_had_its_rows(cohort, equation, by_centre):
    X, y, centre = cohort
    held = (centre == "b").to_numpy()
    for name, prior in {"borrowing": equation, "local alone": None}.items():
        expected = linear().fit(X[~held], y[~held], prior=prior).predict(X[held]).risk(TIMES)
        # A prior moves one edge of the grid, which the local model shares.
        assert_allclose(by_centre.compared[name][held].risk(TIMES), expected, atol=1e-4 if prior else 0.04)
    assert by_centre.curves.index.equals(X.index)
    assert by_centre.fits[["fold", "training_subjects", "subjects"]].to_numpy().tolist()[1] == ["b", 160, 80]


@pytest.mark.parametrize("settings", [{}, {"interpolation": "constant_density"}])
def test_so_is_one_of_networks_with_competing_causes_and_gaps(messy, settings):
    X, y = messy
    held = np.arange(len(X)) % 2 == 0
    net = ks.SurvivalNet(**SMALL, **settings, trusted="all")
    study = ks.validate(net, X, y, by=held)
    assert not hasattr(net, "eta_")
    expected = net.fit(X[~held], y[~held]).predict(X[held])
    assert 0 < net.regression_share_ < 1
    for cause in (1, 2):
        assert_allclose(study.curves[held].risk([1, 2.5, 6], cause), expected.risk([1, 2.5, 6], cause), atol=1e-4)


def test_a_held_out_outcome_changes_none_of_its_folds_curves(cohort, equation, by_centre):
    X, y, centre = cohort
    held = (centre == "a").to_numpy()
    other = y.assign(time=y["time"].mask(held, y["time"] * 0.5 + 3), event=y["event"].mask(held, 1 - y["event"]))
    changed = ks.validate(linear(), X, other, equation, [1825], by=centre)
    for name, curves in by_centre.compared.items():
        assert_allclose(changed.compared[name][held].risk(TIMES), curves[held].risk(TIMES), atol=1e-6)
        assert np.abs(changed.compared[name][~held].risk(TIMES) - curves[~held].risk(TIMES)).max() > 0.005


def test_the_prior_as_given_is_the_published_risk_and_its_calibration_is_scored(cohort, equation, by_centre):
    X, y, _ = cohort
    published = ks.priors.load(ks.datasets.prior_file()).risk(X)[:, 0]
    assert_allclose(by_centre.compared["prior as given"].risk(5 * 365.25), published, atol=1e-6)
    assert by_centre.scores["estimate"].notna().all() and by_centre.scores["model"].nunique() == 4 + 6
    pd.testing.assert_frame_equal(by_centre.scores, ks.evaluate(y, by_centre.compared, [1825]))
    unsure = by_centre.scores[by_centre.scores["lower"].isna()]
    assert set(unsure["metric"]) == {"observed_to_expected", "calibration_slope", "cox_calibration_slope"}
    assert len(unsure) == 3 * 6 and unsure["model"].str.contains(" - ").all()


def test_recalibration_mends_a_prior_that_is_too_high_and_chosen_etas_still_get_a_local_model():
    X, y, truth = ks.datasets.competing_risks(500)
    priors = {"high": ks.Curves.from_hazards([0, 10], 3 * truth.increments([0, 10])), "true": truth}
    study = ks.validate(linear(eta=50), X, y, priors, [2], folds=2, cause=1)
    assert list(study.compared)[1:] == ["local alone", "prior recalibrated", "high as given", "true as given"]
    assert_allclose(study.compared["true as given"].risk(2, 1), truth.risk(2, 1), atol=1e-6)
    ratios = study.scores.query("metric == 'observed_to_expected'").set_index("model")["estimate"]
    assert ratios["high as given"] < 0.65 and ratios["borrowing"] < 0.8
    assert ratios[["local alone", "prior recalibrated"]].between(0.85, 1.15).all()


@pytest.mark.filterwarnings("ignore:An earlier row")
def test_validate_duplicate_rows_share_fold_and_cluster(cohort):
    X, y = (pd.concat([each, each[:150]], ignore_index=True) for each in cohort[:2])
    study = ks.validate(linear(), X, y, times=[1825], folds=3)
    assert (study.fold[:150].to_numpy() == study.fold[240:].to_numpy()).all()
    pd.testing.assert_frame_equal(study.scores, ks.evaluate(y.assign(subject=y.index % 240), study.curves, [1825]))


def test_validate_subject_in_two_groups_trains_neither_fit(cohort):
    X, y, _ = cohort
    y = y.assign(subject=np.arange(240) // 2)
    weight = np.where(np.arange(240) < 10, 0, 3)
    study = ks.validate(linear(), X, y, times=[1825], folds=3, sample_weight=weight)
    assert (study.fold.groupby(y["subject"]).nunique() == 1).all()
    assert study.fits["subjects"].sum() == 115 and np.isfinite(study.curves.risk(1825)).all()
    pd.testing.assert_frame_equal(study.scores, ks.evaluate(y, study.curves, [1825], sample_weight=weight))

    # The subject of rows 120 and 121 is in both periods, and so trains neither fit.
    periods = ks.validate(linear(), X, y, by=np.arange(240) > 120)
    assert periods.fits["training_subjects"].tolist() == [59, 60]


def test_the_checks_run_once_on_the_whole_cohort(cohort):
    X, y, centre = cohort
    X = X.assign(dose=np.random.default_rng(0).uniform(1, 2, 240) ** np.where(centre == "c", 7, 1))
    held = (centre == "c").to_numpy()
    with pytest.raises(ValueError, match="dose"):
        linear().fit(X[~held], y[~held]).predict(X[held])
    assert np.isfinite(ks.validate(linear(), X, y, by=centre).curves.risk(1825)).all()
    with pytest.raises(ValueError, match="years"):
        ks.validate(linear(), X.assign(years=y["time"] / 365), y)


def test_with_delayed_entry_the_scores_count_from_each_entry(cohort, equation, tmp_path):
    X, y, centre = cohort
    y = y.assign(entry=y["time"] * np.random.default_rng(0).uniform(0, 0.3, 240))
    study = ks.validate(linear(), X, y, equation, [1000], by=centre)
    ks.report.write(tmp_path / "page.html", study, X, y, folder=tmp_path)
    from_entry = ks.outcomes(y["time"] - y["entry"], y["event"])
    by_hand = ks.metrics.auc(from_entry, study.curves.after(y["entry"]).continued(), 1000)
    assert study.scores.query("metric == 'auc'")["estimate"].iloc[0] == pytest.approx(by_hand)
    assert "borrowing changed the integrated Brier score" in (tmp_path / "page.html").read_text("utf-8")


def test_a_fit_that_ends_before_the_horizon_says_so(cohort):
    X, y, _ = cohort
    period = np.where((y["time"] > 1500) | (np.arange(240) % 2 == 0), "early", "late")
    with pytest.warns(UserWarning, match="Without fold 'early', the model ends before time 1825"):
        ks.validate(linear(), X, y, times=[1825], by=period)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"folds": 1}, "at least 2"),
        ({"folds": 201}, "Too many folds"),
        ({"by": np.zeros(240)}, "only one value"),
        ({"by": np.arange(240)}, "Too many groups"),
        ({"by": "centre"}, "centre"),
        ({"by": [1, 2]}, "2 values"),
        ({"times": [9000]}, "9000"),
        ({"cause": "relapse"}, "relapse"),
        ({"model": "net"}, "must be a SurvivalNet"),
    ],
)
def test_bad_arguments_are_refused_before_any_training(cohort, arguments, message, monkeypatch):
    monkeypatch.delattr("kerassurv._validation.nested.run_fold")
    with pytest.raises(ValueError, match=message):
        ks.validate(**{"model": linear(), "X": cohort[0], "y": cohort[1], **arguments})


def test_the_report_refuses_other_rows_and_has_the_studys_figures(cohort, by_centre, tmp_path):
    X, y, _ = cohort
    with pytest.raises(ValueError, match="same order"):
        ks.report.write(tmp_path / "page.html", by_centre, X[::-1], y[::-1])
    ks.report.write(tmp_path / "page.html", by_centre, X, y, folder=tmp_path)
    assert_allclose(pd.read_csv(tmp_path / "variation.csv")["mean"], by_centre.variation["mean"])
    page = (tmp_path / "page.html").read_text("utf-8")
    gain = by_centre.scores.set_index(["model", "metric"]).loc["borrowing - local alone", "integrated_brier_score"]
    assert gain["lower"] < 0 < gain["upper"]
    assert "within noise" in page and f"integrated Brier score by {gain['estimate']:.4f}" in page
    assert "held out of its fits" in page and "Apparent" not in page


def test_cross_val_predict_points_to_validate(cohort):
    with pytest.raises(ValueError, match="ks.validate"):
        cross_val_predict(linear(trusted="all"), *cohort[:2], cv=2)


def test_leaving_one_out_is_refused_since_its_pooled_auc_is_too_low(gbsg):
    X, y = gbsg
    with pytest.raises(ValueError, match="100 folds are too many.* at most 1"):
        ks.validate(ks.SurvivalNet(hidden=()), X[:100], y[:100], folds=100)
