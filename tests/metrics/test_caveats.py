"""Scores say what the curves' origin means for them."""

import numpy as np
import pandas as pd
import pytest
from lifelines.utils import concordance_index
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv import metrics
from kerassurv._core.origin import Origin
from tests.metrics.origins import only_at, remembering, warnings_of, with_local_baseline

X, Y, TRUTH = ks.datasets.frailty(1_000)
CALIBRATION = ["observed_to_expected", "calibration_slope", "cox_calibration_slope"]
AT_ONE_TIME = ["calibration_curve", "calibration_error", "smooth_calibration_curve", "net_benefit"]
AT_HORIZON = ["auc", "brier_score", "ipa", *CALIBRATION]
WHOLE_CURVE = ["concordance", "integrated_brier_score", "integrated_nbll", "d_calibration"]
NUMBERS = ["estimate", "se", "lower", "upper"]

# Apparent scores


@pytest.mark.parametrize("name", sorted(set(metrics.__all__) - {"ApparentScoreWarning", "sample_size"}))
def test_every_metric_warns_once_of_the_training_rows_and_never_of_others(name):
    times = () if name in WHOLE_CURVE else (1 if name in AT_ONE_TIME else [1, 2],)
    seen = remembering(TRUTH, X, X, Y)
    _, (warning,) = warnings_of(lambda: getattr(metrics, name)(Y, seen, *times))
    assert warning.category is metrics.ApparentScoreWarning
    assert warning.filename == __file__
    assert all(words in str(warning.message) for words in ("apparent", "all of these rows", "cross-validation"))
    unseen = remembering(TRUTH, X, X[:500], Y[:500])[500:]
    assert not warnings_of(lambda: getattr(metrics, name)(Y[500:], unseen, *times))[1]


def test_evaluate_records_each_models_share():
    models = {"all": remembering(TRUTH, X, X, Y), "half": remembering(TRUTH, X, X[:500], Y[:500]), "other": TRUTH}
    table, (warning,) = warnings_of(lambda: ks.evaluate(Y, models, [1]))
    assert table.attrs["apparent"] == {"all": 1, "half": pytest.approx(0.5, abs=0.15)}
    assert "'half' was fitted on about 40%" in str(warning.message)
    plain = ks.evaluate(Y, dict.fromkeys(models, TRUTH), [1])
    assert plain.attrs["apparent"] == {}
    pd.testing.assert_frame_equal(table, plain)


def test_training_rows_of_weight_zero_are_not_scored():
    curves = remembering(TRUTH, X, X[:500], Y[:500])
    assert not warnings_of(lambda: ks.evaluate(Y, curves, sample_weight=np.arange(1_000) >= 500))[1]


# A baseline from the scored outcomes


def test_a_local_baseline_leaves_calibration_only_at_published_times():
    times = [1, 1.995, 2.02]
    local = with_local_baseline(TRUTH, [2])
    table, (warning,) = warnings_of(lambda: ks.evaluate(Y, {"a": local, "b": TRUTH}, times))
    withheld = (table["model"] != "b") & table["metric"].isin(CALIBRATION) & (table["time"] != 1.995)
    assert table.loc[withheld, NUMBERS].isna().all(axis=None)
    pd.testing.assert_frame_equal(table[~withheld], ks.evaluate(Y, {"a": TRUTH, "b": TRUTH}, times)[~withheld])
    assert all(words in str(warning.message) for words in ("'a'", "baseline", "published time (2.0)", "Brier"))
    assert not warnings_of(lambda: ks.evaluate(Y, local, [2]))[1]


@pytest.mark.parametrize("name", [*CALIBRATION, *AT_ONE_TIME[:3]])
def test_calibration_is_refused_except_at_a_published_time(name):
    metric = getattr(metrics, name)
    with pytest.raises(ValueError, match=r"baseline.*published time \(2.0\)"):
        metric(Y, with_local_baseline(TRUTH, [2]), 1 if name in AT_ONE_TIME else [2, 1])
    with pytest.raises(ValueError, match="baseline from other rows"):
        metric(Y, with_local_baseline(TRUTH), 2)
    assert_allclose(metric(Y, with_local_baseline(TRUTH, [2]), 2), metric(Y, TRUTH, 2))


def test_d_calibration_needs_a_baseline_from_other_rows():
    first_half = np.arange(1_000) < 500
    curves = with_local_baseline(TRUTH, [2], lent=first_half)
    with pytest.raises(ValueError, match="baseline"):
        metrics.d_calibration(Y, curves)
    assert metrics.d_calibration(Y, curves, ~first_half).p_value == metrics.d_calibration(Y, TRUTH, ~first_half).p_value
    assert ks.evaluate(Y, curves, sample_weight=~first_half)["estimate"].notna().all()


def test_a_cause_that_the_equation_lacks_gets_no_calibration():
    _, y, truth = ks.datasets.competing_risks(300)
    table, (warning,) = warnings_of(lambda: ks.evaluate(y, with_local_baseline(truth, [5], own_causes=(1,)), [5]))
    assert table.loc[table["estimate"].isna(), "cause"].tolist() == [2, 2, 2]
    assert "cause 2" in str(warning.message) and "published" not in str(warning.message)


# Curves that answer only at published times


def test_evaluate_scores_an_equation_at_the_published_times_that_follow_up_reaches():
    published = only_at([1, 3, 10], TRUTH.risk([1, 3, 10], extrapolate=True))
    table, caught = warnings_of(lambda: ks.evaluate(Y, {"published": published, "whole": TRUTH}))
    ours, whole, gaps = (rows.reset_index(drop=True) for _, rows in table.groupby("model", sort=False))
    integral = ours["metric"].str.startswith("integrated")
    assert not caught
    assert ours.query("metric == 'auc'")["time"].tolist() == [1, 3]
    assert ours.loc[integral, NUMBERS].isna().all(axis=None) and gaps.loc[integral, NUMBERS].isna().all(axis=None)
    assert whole[NUMBERS].notna().all(axis=None)
    assert_allclose(ours.loc[~integral, NUMBERS], whole.loc[~integral, NUMBERS], equal_nan=False)
    assert_allclose(gaps.loc[~integral, NUMBERS], 0, atol=1e-8)


def test_follow_up_to_day_1825_reaches_five_years():
    y = Y.assign(time=Y["time"] * 365)
    table = ks.evaluate(y, only_at([1826.25], TRUTH.risk(5))).set_index("metric")
    assert (table["time"] == 1825).all()
    assert table["estimate"]["observed_to_expected"] == pytest.approx(metrics.observed_to_expected(Y, TRUTH, 5))


def test_one_published_time_gives_harrells_concordance():
    time = Y["time"].round(1)
    risk = TRUTH.risk(5).round(2)
    assert ((time == 0) & (Y["event"] == 1)).any()
    found = metrics.concordance(Y.assign(time=time), only_at([5], risk))
    assert found == pytest.approx(concordance_index(time, -risk, Y["event"]), abs=1e-12)


def test_concordance_crossing_published_risks_interpolates_linearly():
    risks = np.stack([TRUTH.risk(1) / 2, 1 - TRUTH.risk(1) / 3], 1)
    time, event = Y["time"].to_numpy(), Y["event"].to_numpy()
    concordant = comparable = 0
    for case in np.flatnonzero((event == 1) & (time <= 3)):
        fraction = np.clip((time[case] - 1) / 2, 0, 1)
        risk = risks @ [1 - fraction, fraction]
        others = risk[time > time[case]]
        concordant += np.sum(others < risk[case])
        comparable += len(others)
    assert metrics.concordance(Y, only_at([1, 3], risks)) == pytest.approx(concordant / comparable)


@pytest.mark.filterwarnings("ignore:The prior")
@pytest.mark.parametrize("form", ["equation", "risks"])
def test_concordance_prior_with_missing_inputs_matches_complete_data(form):
    def compute_concordances(table):
        prior = ks.priors.CoxEquation({"x0": 0.7, "x1": 0.3}, centre=0, baseline_survival={1: 0.6, 2: 0.4, 3: 0.2})
        if form == "risks":
            risks = np.where(table[["x0"]].isna(), np.nan, prior.risk(X))
            prior = ks.priors.Risks(dict(zip([1, 2, 3], risks.T, strict=True)))
        scores = ks.evaluate(Y, ks.priors.as_curves(prior, table), [2]).set_index("metric")
        return scores.loc[["concordance", "concordance_ipcw"], "estimate"]

    incomplete = X.assign(x0=X["x0"].mask(X.index < 20))
    assert_allclose(compute_concordances(incomplete), compute_concordances(X), atol=0.01)


def test_published_risks_of_competing_causes_and_with_delayed_entry():
    _, y, truth = ks.datasets.competing_risks(300)
    published = only_at([5], np.stack([truth.risk([5], cause) for cause in (1, 2)], -1))
    ours, whole = (ks.evaluate(y, curves, [5]).query("metric in @AT_HORIZON") for curves in (published, truth))
    pd.testing.assert_frame_equal(ours, whole)
    late = y.assign(entry=y["time"] / 2)
    with pytest.warns(UserWarning, match="delayed entry"):
        assert ks.evaluate(late, published)["estimate"].item() == pytest.approx(
            metrics.concordance(late, truth, until=5)
        )


def test_what_published_risks_cannot_give_is_refused():
    published = only_at([2], TRUTH.risk(2))
    for call in (
        lambda: ks.evaluate(Y, published, [1]),
        lambda: ks.evaluate(Y, only_at([10], TRUTH.risk(2))),
        lambda: ks.evaluate(Y, {"a": published, "b": only_at([3], TRUTH.risk(3))}),
        lambda: metrics.auc(Y, published, 1),
        lambda: metrics.integrated_brier_score(Y, published),
        lambda: metrics.d_calibration(Y, published),
    ):
        with pytest.raises(ValueError, match="risks only at"):
            call()


def test_evaluate_cross_validated_difference_error_matches_its_deviation(rng):
    """The worst case: heavily shrunk risks of 20 uninformative groups, fitted on the other folds, against the truth."""
    group, fold = np.arange(400) % 20, np.arange(400) // 80
    is_training = (group[:, None] == group) & (fold[:, None] != fold)
    constant = ks.Curves.from_incidence([1], np.full(400, 0.5))
    differences = []
    for _ in range(200):
        is_case = rng.random(400) < 0.5
        fitted = ks.Curves.from_incidence([1], 0.45 + is_training @ is_case.astype(int) / 160)
        models = {"a": fitted.with_origin(Origin(out_of_fold=True)), "b": constant}
        table = ks.evaluate(ks.outcomes(np.where(is_case, 0.5, 2), is_case), models, [1])
        differences.append(table.query("model == 'a - b' and metric == 'brier_score'"))
    differences = pd.concat(differences)
    assert differences["se"].mean() == pytest.approx(differences["estimate"].std(), rel=0.15)
