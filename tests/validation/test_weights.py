"""`validate` with each type of weight, and with rows that the model drops."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv._core.outcome import read_outcome
from kerassurv._validation.splits import at_random


def build_model(**settings):
    return ks.SurvivalNet(**{"hidden": (), "family": "cloglog", "penalty": 0, "folds": 1, "verbose": 0} | settings)


def aggregate_cohort(log_hazard_ratio):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.integers(0, 3, 6_000), "male": rng.integers(0, 2, 6_000)})
    time = rng.exponential(4 * np.exp(-log_hazard_ratio * X["dose"]))
    table = X.assign(time=np.minimum(np.ceil(time), 4), event=(time < 4) * 1).value_counts().reset_index()
    return table[["dose", "male"]], table[["time", "event"]], table["count"]


@pytest.mark.parametrize("log_hazard_ratio", [0, 0.5])
def test_validate_aggregated_table_equals_expanded_table(log_hazard_ratio):
    X, y, count = aggregate_cohort(log_hazard_ratio)
    rows = np.repeat(np.arange(len(X)), count)
    actual = ks.validate(build_model(weight_type="frequency"), X, y, times=[3], sample_weight=count)
    expected = ks.validate(build_model(), X.iloc[rows], y.iloc[rows], times=[3])
    pd.testing.assert_frame_equal(actual.fits, expected.fits)
    for name in ("scores", "by_fold"):
        pd.testing.assert_frame_equal(getattr(actual, name), getattr(expected, name), rtol=5e-3, atol=1e-4)

    assert actual.curves.index.equals(X.index) and actual.fold.index.equals(X.index)
    assert_allclose(actual.curves.risk(3), pd.Series(expected.curves.risk(3)).groupby(rows).mean(), atol=1e-3)


def test_report_aggregated_validation_has_its_scores_and_counts(tmp_path):
    X, y, count = aggregate_cohort(0.5)
    prior = ks.priors.RiskScore("dose")
    study = ks.validate(build_model(weight_type="frequency", folds=2), X, y, prior, [3], 3, sample_weight=count)
    scores = ks.report.write(tmp_path / "page.html", study, X, y, by="male", folder=tmp_path)
    pd.testing.assert_frame_equal(scores, study.scores)
    subjects = pd.read_csv(tmp_path / "subgroups-male.csv").groupby("group")["subjects"].first()
    assert subjects.tolist() == count.groupby(X["male"]).sum().tolist()
    assert "6,000 rows" in (tmp_path / "page.html").read_text("utf-8")
    with pytest.raises(ValueError, match="the validation used 'frequency'"):
        ks.report.write(tmp_path / "page.html", study, X, y, weight_type="sampling")


@pytest.mark.parametrize("factor", [0.35, 1, 10**6])
def test_at_random_frequency_is_conserved(rng, factor):
    X, y, count = aggregate_cohort(0.5)
    outcome = read_outcome(y, count * factor, "frequency")
    total = np.zeros(len(X))
    for split in at_random(outcome, [X.to_numpy(float)], 5, rng):
        held_out = np.bincount(split.held_out, split.held_out_weight, len(X))
        assert_allclose(held_out + split.training.weight, outcome.weight)
        assert held_out.sum() == pytest.approx(outcome.weight.sum() / 5, rel=0.02)
        total += held_out
    assert_allclose(total, outcome.weight)


def test_validate_bootstrap_counts_stay_in_one_fold(rng):
    X, y, _ = ks.datasets.frailty(200)
    options = {"times": [1], "sample_weight": rng.poisson(1, 200)}
    study = ks.validate(build_model(weight_type="frequency"), X, y, **options)
    total = options["sample_weight"].sum()
    assert study.fits["subjects"].tolist() == pd.Series(options["sample_weight"]).groupby(study.fold).sum().tolist()
    assert (study.fits["training_subjects"] == total - study.fits["subjects"]).all()
    pd.testing.assert_frame_equal(study.scores, ks.evaluate(y, study.curves, **options, weight_type="frequency"))
    with pytest.raises(ValueError, match="weight_type"):
        ks.validate(build_model(), X, y, **options)


def test_validate_sampling_weights_are_scale_free(rng):
    X, y, _ = ks.datasets.frailty(200)
    weight = rng.integers(1, 9, 200)
    actual = ks.validate(build_model(), X, y, times=[1], sample_weight=weight / 700)
    expected = ks.validate(build_model(weight_type="sampling"), X, y, times=[1], sample_weight=weight)
    pd.testing.assert_frame_equal(actual.scores, expected.scores, rtol=1e-4)
    assert actual.fits["subjects"].sum() == 200


@pytest.mark.filterwarnings("ignore:.*missing")
def test_validate_drop_strategy_scores_complete_rows(tmp_path):
    X, y, _ = ks.datasets.frailty(200)
    X = X.assign(x1=X["x1"].mask(X.index < 30))
    study = ks.validate(build_model(missing_strategy="drop"), X, y, times=[1], folds=2)
    pd.testing.assert_frame_equal(study.scores, ks.evaluate(y[30:], study.curves[30:], [1]))
    ks.report.write(tmp_path / "page.html", study, X, y, folder=tmp_path)
    assert pd.read_csv(tmp_path / "rows.csv").to_numpy().tolist()[1] == ["Left out: A missing value", 30]
