"""Smooth calibration, the Cox slope, net benefit and sample sizes, against R and published values."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv import metrics
from kerassurv.metrics.cohort import Cohort
from kerassurv.metrics.smooth_calibration import SmoothCurve
from tests.metrics.origins import warnings_of, with_local_baseline

COHORTS = pd.read_csv(Path(__file__).with_name("usefulness_cohorts.csv"))
R = pd.read_csv(Path(__file__).with_name("usefulness_values.csv"), index_col="name")
THRESHOLDS = [0.2, 0.4, 0.6]


def scored(name):
    rows = COHORTS[COHORTS["name"] == name]
    risk = rows["risk"].to_numpy()[:, None, None]
    curves = ks.Curves.from_incidence([6], np.concatenate([risk, (1 - risk) / 2][: rows["event"].max()], 2))
    subject = None if name == "weighted" else rows["subject"]
    return ks.outcomes(rows["time"], rows["event"], subject=subject), curves, rows["weight"]


def every_figure(y, curves, cause=1, weight=None):
    return [
        metrics.cox_calibration_slope(y, curves, 6, cause, weight),
        *metrics.calibration_error(y, curves, 6, cause, weight),
        *metrics.net_benefit(y, curves, 6, THRESHOLDS, cause, weight)["model"],
    ]


def test_the_rotterdam_equation_has_the_stratos_values(gbsg):
    """The prior file has the published three digits, which move a risk by up to 0.001."""
    X, y = gbsg
    curves = ks.priors.as_curves(ks.priors.load(ks.datasets.prior_file(), cohort_unit="days"), X)
    errors = metrics.calibration_error(y, curves, 1825)
    assert errors.to_dict() == pytest.approx({"ici": 0.0302, "e50": 0.0263, "e90": 0.0747, "emax": 0.0754}, abs=5e-4)
    benefit = metrics.net_benefit(y, curves, 1825, [0.23])
    assert list(benefit) == ["threshold", "model", "treat_all"]
    assert benefit["model"].item() == pytest.approx(0.3615, abs=5e-5)
    assert metrics.cox_calibration_slope(y, curves, 1825) == pytest.approx(1.056, abs=1e-3)
    assert metrics.calibration_slope(y, curves, 1825) == pytest.approx(0.938, abs=1e-3)


@pytest.mark.parametrize("name", R.index)
def test_the_figures_equal_r(name):
    y, curves, weight = scored(name)
    assert_allclose(every_figure(y, curves, 1, weight), R.loc[name].drop("slope_se"), atol=1e-7)
    slope = (
        ks.evaluate(y, curves, [6], 1, weight, weight_type="frequency").set_index("metric").loc["cox_calibration_slope"]
    )
    # R takes Fine and Gray's censoring weights as known.
    assert slope["se"] == pytest.approx(R.loc[name, "slope_se"], abs=5e-4 if "competing" in name else 1e-7)


@settings(derandomize=True, deadline=None, database=None, max_examples=12)
@given(st.sampled_from(list(R.index)), st.integers(0, 1_000))
def test_a_weight_is_that_many_rows_in_any_order(name, seed):
    y, curves, _ = scored(name)
    y = y if name == "subjects" else y[["time", "event"]]
    rng = np.random.default_rng(seed)
    weight = rng.integers(0, 4, len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), weight))
    assert_allclose(every_figure(y, curves, 1, weight), every_figure(y.iloc[rows], curves[rows]), atol=1e-7)


def test_copying_each_subjects_rows_changes_no_band():
    y, curves, _ = scored("competing")
    rows = np.repeat(np.arange(len(y)), 3)
    for table in (
        lambda y, curves: metrics.smooth_calibration_curve(y, curves, 6, 1),
        lambda y, curves: metrics.net_benefit(y, curves, 6, THRESHOLDS, 1, level=0.9),
    ):
        assert_allclose(table(y.iloc[rows], curves[rows]), table(y, curves), atol=1e-7)


def test_the_bands_are_as_wide_as_the_jackknifes():
    y, curves, _ = scored("competing tied")
    fitted = SmoothCurve.fit(Cohort(y), curves, 6, 1)
    band = metrics.net_benefit(y, curves, 6, [0.4], 1, level=0.95)
    slopes = []
    for row in range(len(y)):
        weight = 1 + 1e-5 * (np.arange(len(y)) == row)
        slopes.append(
            (metrics.net_benefit(y, curves, 6, [0.4], 1, weight)["model"].item() - band["model"].item()) / 1e-5
        )
        if row % 10 == 0:
            # A nudge could move a knot, so the basis is held.
            terms = fitted.basis(fitted.risk)[1:]
            nudged = metrics.cox.fit_cox(Cohort(y, weight), terms, 6, 1).parameters
            assert_allclose((nudged - fitted.parameters) / 1e-5, fitted.influence[:, row], atol=1e-4)
    assert (band["model_upper"] - band["model"]).item() == pytest.approx(1.96 * np.linalg.norm(slopes), rel=1e-3)


def test_the_band_holds_the_truth_and_the_curve_finds_a_wrong_model():
    _, y, truth = ks.datasets.competing_risks(4_000)
    risk = truth.risk(5, 1)
    halved = ks.Curves.from_incidence([5], np.stack([risk / 2, truth.risk(5, 2)], 1)[:, None])
    models = {"true": truth, "halved": halved}
    right, wrong = (rows for _, rows in metrics.smooth_calibration_curve(y, models, 5, 1).groupby("model", sort=False))
    assert right["predicted"].between(right["lower"], right["upper"]).mean() > 0.8
    assert (wrong["lower"] > wrong["predicted"]).all()
    errors = metrics.calibration_error(y, models, 5, 1)
    assert errors.loc["halved", "ici"] == pytest.approx(risk.mean() / 2, abs=0.015)
    assert errors.loc["true", "ici"] < SmoothCurve.fit(Cohort(y), truth, 5, 1).ici_by_chance() < 0.03


def test_several_models_get_what_each_gets_alone():
    y, curves, _ = scored("untied")
    models = {"a": curves, "b": ks.Curves.from_incidence([6], curves.risk(6) ** 2)}
    benefits = metrics.net_benefit(y, models, 6, THRESHOLDS)
    slopes = metrics.cox_calibration_slope(y, models, [3, 6])
    for name, each in models.items():
        assert_allclose(benefits[name], metrics.net_benefit(y, each, 6, THRESHOLDS)["model"])
        assert_allclose(slopes.loc[name], metrics.cox_calibration_slope(y, each, [3, 6]))
        assert_allclose(metrics.calibration_error(y, models, 6).loc[name], metrics.calibration_error(y, each, 6))
    assert metrics.cox_calibration_slope(y, models, 6).to_dict() == slopes[6].to_dict()


def test_a_cause_goes_by_its_label_or_its_number():
    y, curves, _ = scored("competing")
    named = ks.outcomes(
        y["time"], np.array(["alive", "relapse", "death"])[y["event"]], None, "alive", ["relapse", "death"]
    )
    assert every_figure(named, curves, "relapse") == every_figure(y, curves, 1)
    for metric in (metrics.auc, metrics.brier_score, metrics.ipa, metrics.observed_to_expected):
        assert metric(named, curves, 6, "Death") == metric(y, curves, 6, 2)
    assert metrics.concordance(named, curves, cause="death") == metrics.concordance(y, curves, cause=2)
    with pytest.raises(ValueError, match="'relapse', 'death'"):
        metrics.net_benefit(named, curves, 6, cause="stroke")


def test_net_benefit_by_hand():
    y = ks.outcomes([1, 2, 6, 7, 8], [1, 1, 0, 0, 0])
    table = metrics.net_benefit(y, ks.Curves.from_incidence([5], [0.9, 0.2, 0.5, 0.1, 0.1]), 5, [0.95, 0.2, 0])
    # A risk of exactly 0.2 is not above 0.2.
    assert_allclose(table["model"], [0, 1 / 5 - 1 / 5 / 4, 2 / 5])
    assert_allclose(table["treat_all"], [2 / 5 - 3 / 5 * 19, 2 / 5 - 3 / 5 / 4, 2 / 5])


def test_what_cannot_be_estimated_is_nan_or_refused():
    y, curves, _ = scored("untied")
    same = ks.Curves.from_incidence([6], np.full(len(y), 0.3))
    assert_allclose(metrics.calibration_error(y, same, 6), abs(ks.marginal_curves(y).risk(6)[0] - 0.3))
    assert np.isnan(metrics.cox_calibration_slope(y, same, 6))
    assert metrics.calibration_error(y, curves, 1e-6).isna().all()
    lost = ks.outcomes([1, 2, 8], [1, 0, 0]), ks.Curves.from_incidence([5], [0.9, 0.8, 0.1])
    assert metrics.net_benefit(*lost, 5, [0.5])["model"].isna().all()
    with pytest.raises(ValueError, match="0.2 for 20%"):
        metrics.net_benefit(y, curves, 6, [10, 20])
    _, (warning,) = warnings_of(lambda: metrics.net_benefit(y, with_local_baseline(curves), 6))
    assert "net benefit gains" in str(warning.message)


def test_sample_size_equals_pmsampsize():
    """Its example: 30 parameters, a Cox-Snell R-squared of 0.051, a rate of 0.065, and a mean follow-up of 2.07."""
    y = ks.outcomes(np.full(10_000, 2.07), np.arange(10_000) < 1_346)
    highest = 1 - np.exp(2 * (1_346 * np.log(0.1346) - 1_346) / 10_000)
    needed = metrics.sample_size(y, 30, 2, r_squared=0.051 / highest)
    assert needed["subjects"][["shrinkage", "optimism"]].tolist() == [5_143, 1_039]
    rate = 0.1346 / 2.07
    lowest_rate = rate - 1.96 * np.sqrt(rate / (needed["subjects"]["overall_risk"] * 2.07))
    assert np.exp(-2 * lowest_rate) - np.exp(-2 * rate) == pytest.approx(0.05, abs=5e-4)
