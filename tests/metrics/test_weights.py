"""Frequency weights equal the expanded table, and sampling weights are scale-free with sandwich standard errors."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv import metrics
from tests.checks import random_curves, random_outcomes

quick = settings(derandomize=True, deadline=None, database=None, max_examples=12)
seeds = st.integers(0, 10_000)

# Each takes outcomes, curves and the weight arguments.
TYPE_DEPENDENT = {
    "evaluate": lambda y, curves, **weights: ks.evaluate(y, curves, **weights),
    "calibration_curve": lambda y, curves, **weights: metrics.calibration_curve(y, curves, 2, **weights),
    "smooth_curve": lambda y, curves, **weights: metrics.smooth_calibration_curve(y, curves, 2, 1, **weights),
    "net_benefit": lambda y, curves, **weights: metrics.net_benefit(y, curves, 2, [0.2, 0.3], level=0.9, **weights),
    "d_calibration": lambda y, curves, **weights: pd.DataFrame([metrics.d_calibration(y, curves, **weights)[:2]]),
}


def draw_cohort(seed):
    rng = np.random.default_rng(seed)
    causes = 1 + seed % 2
    y = random_outcomes(rng, 150, causes, tied=seed % 3 == 0, delayed=seed % 7 == 1)
    if seed % 5 < 2 and "entry" not in y:
        y["subject"] = rng.integers(0, 100, 150)
    # With few distinct curves, events tie in time and in risk.
    curves = random_curves(rng, 150, causes)[rng.integers(0, 6 if seed % 4 == 0 else 150, 150)]
    return y, curves, rng.integers(0, 5, 150), rng.integers(0, 3, 150)


def compute_tables(y, curves, group, **weights):
    return [
        *(compute(y, curves, **weights) for compute in TYPE_DEPENDENT.values()),
        ks.evaluate(y, curves, [2], by=group, **weights),
        metrics.calibration_error(y, curves, 2, **weights).to_frame(),
        metrics.sample_size(y, 5, 2, **weights),
    ]


def assert_tables_equal(actual, expected):
    for actual_table, expected_table in zip(actual, expected, strict=True):
        pd.testing.assert_frame_equal(actual_table, expected_table, rtol=1e-6, atol=1e-9)


@quick
@given(seeds)
def test_metrics_frequency_weights_equal_expanded_table(seed):
    y, curves, weight, group = draw_cohort(seed)
    rows = np.repeat(np.arange(len(y)), weight)
    actual = compute_tables(y, curves, group, sample_weight=weight, weight_type="frequency")
    assert_tables_equal(actual, compute_tables(y.iloc[rows], curves[rows], group[rows]))


@quick
@given(seeds, st.sampled_from([1e-6, 0.1, 1 / 3, 1e4 / 7]))
def test_metrics_sampling_weights_are_scale_free(seed, scale):
    y, curves, weight, group = draw_cohort(seed)
    expected = compute_tables(y, curves, group, sample_weight=weight, weight_type="sampling")
    assert_tables_equal(compute_tables(y, curves, group, sample_weight=weight * scale), expected)


def test_evaluate_frequency_weights_with_unique_ids_equal_expanded_table():
    y, curves, weight, _ = draw_cohort(2)
    y, rows = y.assign(subject=y.index), np.repeat(np.arange(len(y)), weight)
    actual = ks.evaluate(y, curves, sample_weight=weight, weight_type="frequency")
    pd.testing.assert_frame_equal(actual, ks.evaluate(y.iloc[rows].drop(columns="subject"), curves[rows]))


def test_evaluate_frequency_constant_within_subjects_counts_subjects(rng):
    y, curves, _, _ = draw_cohort(10)
    weight = rng.integers(1, 4, 100)[y["subject"]]
    rows = np.repeat(np.arange(len(y)), weight)
    expanded = y.iloc[rows].assign(subject=lambda table: 3 * table["subject"] + table.groupby(level=0).cumcount())
    actual = ks.evaluate(y, curves, sample_weight=weight, weight_type="frequency")
    pd.testing.assert_frame_equal(actual, ks.evaluate(expanded, curves[rows]))


def test_permutation_importance_frequency_weights_equal_expanded_table(rng):
    X, y, _ = ks.datasets.frailty(100)
    weight = rng.integers(0, 4, 100)
    rows = np.repeat(np.arange(100), weight)

    def predict(table):
        return ks.Curves.from_survival([5], 1 / (1 + 11 * np.exp(table["x0"].to_numpy())))

    actual = ks.explain.permutation_importance(predict, X, y, sample_weight=weight, weight_type="frequency")
    pd.testing.assert_frame_equal(actual, ks.explain.permutation_importance(predict, X.iloc[rows], y.iloc[rows]))


@pytest.mark.parametrize("weight", [0.1, 7])
def test_metrics_equal_weights_match_unweighted(weight):
    y, curves, _, group = draw_cohort(2)
    actual = compute_tables(y, curves, group, sample_weight=np.full(len(y), weight))
    assert_tables_equal(actual, compute_tables(y, curves, group))


@pytest.mark.parametrize("name", TYPE_DEPENDENT)
def test_metrics_untyped_integer_weights_raise(name):
    y, curves, weight, _ = draw_cohort(2)
    with pytest.raises(ValueError, match="unequal integers.*weight_type"):
        TYPE_DEPENDENT[name](y, curves, sample_weight=weight)
    with pytest.raises(ValueError, match="`weight_type` must be one of"):
        TYPE_DEPENDENT[name](y, curves, sample_weight=weight, weight_type="counts")


@pytest.mark.parametrize(
    "name",
    [
        "auc",
        "brier_score",
        "calibration_error",
        "calibration_slope",
        "concordance",
        "cox_calibration_slope",
        "integrated_brier_score",
        "integrated_nbll",
        "ipa",
        "net_benefit",
        "observed_to_expected",
    ],
)
def test_point_estimate_untyped_integer_weights_equal_expanded_table(name):
    y, curves, weight, _ = draw_cohort(12)
    rows = np.repeat(np.arange(len(y)), weight)
    times = () if name.startswith(("concordance", "integrated")) else (3,)
    actual = getattr(metrics, name)(y, curves, *times, sample_weight=weight)
    assert_allclose(actual, getattr(metrics, name)(y.iloc[rows], curves[rows], *times), atol=1e-9)


@pytest.mark.parametrize("weight_type", ["frequency", "sampling"])
def test_evaluate_weighted_ties_equal_r(weight_type):
    cohort = pd.read_csv(Path(__file__).with_name("weights_cohort.csv"))
    expected = pd.read_csv(Path(__file__).with_name("weights_values.csv"), index_col=[0, 1]).loc[weight_type]
    options = {"sample_weight": cohort["weight"], "weight_type": weight_type}

    def compute_scores(risk):
        return ks.evaluate(cohort, ks.Curves.from_incidence([4], risk), [4], **options).set_index("metric")

    actual = compute_scores(cohort["risk"])[["estimate", "se"]]
    actual.loc["observed_risk"] = compute_scores(np.ones(len(cohort))).loc["observed_to_expected"]
    assert_allclose(actual.loc[expected.index].astype(float), expected, rtol=1e-6)


def test_cox_calibration_slope_very_large_counts_converge():
    y, curves, weight, _ = draw_cohort(12)
    slopes = [metrics.cox_calibration_slope(y, curves, 3, sample_weight=weight * factor) for factor in (500, 10**9)]
    assert slopes[1] == pytest.approx(slopes[0], abs=1e-4)


def test_evaluate_case_cohort_standard_errors_match_sampling_deviation(rng):
    tables, p_values = [], []
    for _ in range(150):
        rate = 0.01 * np.exp(0.8 * rng.normal(size=3_000))
        event_time, censoring_time = rng.exponential(1 / rate), rng.uniform(3, 12, 3_000)
        is_case = event_time < censoring_time
        sampled = is_case | (rng.random(3_000) < 0.1)
        y = ks.outcomes(np.minimum(event_time, censoring_time)[sampled], is_case[sampled])
        truth = ks.Curves.from_hazards([0, 12], 12 * rate[sampled, None, None])
        options = {"sample_weight": np.where(is_case, 1, 10)[sampled], "weight_type": "sampling"}
        tables.append(ks.evaluate(y, truth, [5], **options))
        p_values.append(metrics.d_calibration(y, truth, **options).p_value)
    by_metric = pd.concat(tables).groupby("metric")
    assert_allclose(by_metric["se"].mean(), by_metric["estimate"].std(), rtol=0.2)
    assert np.mean(np.less(p_values, 0.05)) <= 0.07
