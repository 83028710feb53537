"""Standard errors, intervals and tests count subjects; and what must not matter, does not."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.stats.proportion import proportion_confint

import kerassurv as ks
from kerassurv import metrics
from tests.checks import random_curves, random_outcomes

quick = settings(derandomize=True, deadline=None, database=None, max_examples=15)
seeds = st.integers(0, 10_000)


def related_rows(rng, subjects, most_rows=5):
    """Exponential times that are alike within a subject, and the true curves: a rate of exp(x / 2)."""
    subject = np.repeat(np.arange(subjects), rng.integers(1, most_rows + 1, subjects))
    rate = np.exp(rng.normal(size=subjects)[subject] / 2)
    shares_its_luck = rng.random(len(subject)) < 0.85
    luck = np.where(shares_its_luck, rng.exponential(size=subjects)[subject], rng.exponential(size=len(subject)))
    return luck / rate, subject, ks.Curves.from_hazards([0, 50], 50 * rate[:, None, None])


def test_standard_errors_are_the_jackknife_over_subjects(rng):
    subject = rng.integers(0, 20, 70)
    y = random_outcomes(rng, 70, 2, tied=True).assign(subject=subject)
    models = {"a": random_curves(rng, 70, 2), "b": random_curves(rng, 70, 2)}
    weight = rng.uniform(0.5, 2, 20)

    def table(weight):
        return ks.evaluate(y, models, [4], cause=2, sample_weight=weight[subject])

    found = table(weight)
    slopes = np.array([(table(weight + 1e-6 * step)["estimate"] - found["estimate"]) / 1e-6 for step in np.eye(20)])
    assert_allclose(found["se"], np.sqrt(weight**2 @ slopes**2), rtol=1e-3)


def test_the_brier_scores_error_is_statsmodels_cluster_robust_one(rng):
    time, subject, curves = related_rows(rng, 80)
    table = ks.evaluate(ks.outcomes(time, np.ones(len(time)), subject=subject), curves, [1]).set_index("metric")
    losses = ((time <= 1) - curves.risk(1)) ** 2
    options = {"groups": subject, "use_correction": False}
    fitted = sm.OLS(losses, np.ones(len(time))).fit(cov_type="cluster", cov_kwds=options)
    assert_allclose(table.loc["brier_score", ["estimate", "se"]].astype(float), [*fitted.params, *fitted.bse])


def test_intervals_cover_and_the_test_keeps_its_size_only_when_subjects_are_named(rng):
    right = {"subjects": [], "rows": []}
    for _ in range(150):
        time, subject, truth = related_rows(rng, 150)
        for counted, ids in {"subjects": subject, "rows": None}.items():
            y = ks.outcomes(time, np.ones(len(time)), subject=ids)
            point = metrics.calibration_curve(y, truth, 1, groups=1).iloc[0]
            covered = point["lower"] < point["predicted"] < point["upper"]
            right[counted].append((covered, metrics.d_calibration(y, truth).p_value > 0.05))
    assert (np.mean(right["subjects"], 0) >= 0.91).all()
    assert (np.mean(right["rows"], 0) <= 0.85).all()


def test_a_group_with_no_events_gets_wilsons_interval_for_its_subjects():
    y = ks.outcomes(np.full(40, 9), np.zeros(40), subject=np.arange(40) // 4, censored=0, causes=[1])
    point = metrics.calibration_curve(y, ks.Curves.from_incidence([5], np.full(40, 0.1)), 5).iloc[0]
    assert_allclose(point[["lower", "upper"]], proportion_confint(0, 10, method="wilson"), atol=1e-4)


def test_one_subject_gives_no_standard_error(rng):
    table = ks.evaluate(random_outcomes(rng, 30).assign(subject="only"), random_curves(rng, 30), [3])
    assert table["estimate"].notna().all()
    assert table[["se", "lower", "upper"]].isna().all(axis=None)


def drawn(seed):
    rng = np.random.default_rng(seed)
    causes = 1 + seed % 2
    y = random_outcomes(rng, 240, causes, tied=seed % 3 == 0)
    y["subject"] = rng.integers(0, 200, 240) if seed % 5 < 2 else np.arange(240)
    interpolation = rng.choice(["constant_hazard", "constant_density", "step"])
    models = {name: random_curves(rng, 240, causes, interpolation=interpolation) for name in "ab"}
    return y, models, rng.uniform(1, 4, 240)[y["subject"]]


def results(y, models, weight, unit=1.0):
    """Every estimate, standard error and p-value, in one array."""
    tables = [ks.evaluate(y, models, times, sample_weight=weight) for times in (None, [3 * unit])]
    table = pd.concat(tables)[["estimate", "se", "lower", "upper"]]
    points = metrics.calibration_curve(y, models["a"], 3 * unit, 1, weight).drop(columns="rows")
    test = metrics.d_calibration(y, models["a"], weight)
    return np.concatenate([table.to_numpy().ravel(), points.to_numpy().ravel(), test[:2]])


def results_of_rows(y, models, weight, rows):
    return results(y.iloc[rows], {name: curves[rows] for name, curves in models.items()}, weight[rows])


@quick
@given(seeds, st.integers(2, 5))
def test_copying_every_subjects_rows_changes_nothing(seed, copies):
    cohort = drawn(seed)
    assert_allclose(results_of_rows(*cohort, np.tile(np.arange(240), copies)), results(*cohort), rtol=1e-7, atol=1e-10)


@quick
@given(seeds)
def test_reordering_the_rows_changes_nothing(seed):
    cohort = drawn(seed)
    order = np.random.default_rng(seed).permutation(240)
    assert_allclose(results_of_rows(*cohort, order), results(*cohort), rtol=1e-7, atol=1e-10)


@quick
@given(seeds, st.sampled_from([0.1, 1 / 365.25, 1 / 12, 30.4375, 86_400.0]))
def test_the_unit_of_time_changes_nothing(seed, unit):
    y, models, weight = drawn(seed)
    # Dividing rounds in another way than the multiplication of the curves' edges and of the horizon.
    converted = y.assign(time=y["time"] / (1 / unit))
    scaled = {name: curves.scaled(unit) for name, curves in models.items()}
    assert_allclose(results(converted, scaled, weight, unit), results(y, models, weight), rtol=1e-7, atol=1e-10)


def test_copies_without_a_subject_column_are_separate_subjects(rng):
    y, curves, rows = random_outcomes(rng, 100), random_curves(rng, 100), np.repeat(np.arange(100), 4)
    assert_allclose(ks.evaluate(y.iloc[rows], curves[rows])["se"], ks.evaluate(y, curves)["se"] / 2)
    assert metrics.d_calibration(y.iloc[rows], curves[rows])[0] == pytest.approx(
        4 * metrics.d_calibration(y, curves)[0]
    )


def test_unrelated_rows_of_a_subject_cost_d_calibration_no_power():
    _, y, truth = ks.datasets.frailty(4_000)
    wrong = ks.Curves.from_survival(truth.edges, truth.survival(truth.edges) ** 1.1)
    grouped = y.assign(subject=np.arange(4_000) // 5)
    assert metrics.d_calibration(grouped, wrong)[0] == pytest.approx(metrics.d_calibration(y, wrong)[0], rel=0.1)
