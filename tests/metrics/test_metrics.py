from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv import metrics
from kerassurv.metrics import counting
from kerassurv.metrics.dominance import dominated
from tests.checks import random_curves, random_outcomes, run_python

REFERENCE = Path(__file__).parents[1] / "reference"
COHORTS, VALUES = (pd.read_csv(REFERENCE / name) for name in ("cohorts.csv", "values.csv"))
AT_HORIZON = ["auc", "brier_score", "ipa", "observed_to_expected", "calibration_slope"]


def reference_cohort(name):
    """The outcomes, and the predictions that `reference/metrics.R` scores."""
    cohort = COHORTS[COHORTS["name"] == name]
    rates = np.stack([0.15 * np.exp(0.6 * cohort["x"]), np.full(len(cohort), 0.1)], 1)
    return (
        cohort,
        ks.outcomes(cohort["time"], cohort["event"]),
        ks.Curves.from_hazards([0, 15], 15 * rates[:, None]),
    )


@pytest.mark.parametrize("row", VALUES.itertuples(), ids=lambda row: f"{row.name}-{row.metric}-{row.time}")
def test_values_match_r(row):
    cohort, y, curves = reference_cohort(row.name)
    if row.metric in AT_HORIZON:
        found = getattr(metrics, row.metric)(y, curves, row.time, cause=1)
    else:
        y = y.assign(entry=cohort["entry"]) if row.metric.endswith("entry") else y
        weight = cohort["weight"] if row.metric.endswith("weighted") else None
        method = "ipcw" if row.metric.endswith("ipcw") else "antolini"
        found = metrics.concordance(y, curves, None, weight, method, None if np.isnan(row.time) else row.time)
    assert found == pytest.approx(row.value, abs=1e-6)


def test_standard_errors_match_r():
    _, y, curves = reference_cohort("untied")
    table = ks.evaluate(y, curves, [2, 4, 7], cause=1)
    both = table.merge(VALUES[VALUES["name"] == "untied"], on=["metric", "time"]).query(
        "metric in ['auc', 'brier_score']"
    )
    assert len(both) == 6
    # R divides by n - 1, and leaves out a term of order 1 / n in the censoring part.
    assert_allclose(both["se_x"], both["se_y"], rtol=0.01)


@pytest.mark.parametrize("tied", [False, True])
def test_standard_errors_are_the_infinitesimal_jackknife(rng, tied):
    y, curves, weight = random_outcomes(rng, 40, 2, tied), random_curves(rng, 40, 2), rng.uniform(0.5, 2, 40)
    models = {"a": curves, "b": random_curves(rng, 40, 2)}

    def table(weight):
        return ks.evaluate(y, models, [4], cause=2, sample_weight=weight)

    found = table(weight)
    slopes = np.array([(table(weight + 1e-6 * step)["estimate"] - found["estimate"]) / 1e-6 for step in np.eye(40)])
    assert_allclose(found["se"], np.sqrt(weight**2 @ slopes**2), rtol=1e-3)
    assert ((found["lower"] < found["estimate"]) & (found["estimate"] < found["upper"])).all()
    by_model = found.groupby("model")["estimate"].apply(np.array)
    assert_allclose(by_model["a - b"], by_model["a"] - by_model["b"])


def brute_force(y, curves, cause, weight, ipcw):
    time, event, entry = y["time"].to_numpy(), y["event"].to_numpy(), np.asarray(y.get("entry", 0.0))
    uncensored = np.ones(len(time))
    for moment in np.unique(time[event == 0]) if ipcw else ():
        lost = weight[(time == moment) & (event == 0)].sum()
        uncensored[time > moment] *= 1 - lost / (lost + weight[time > moment].sum())
    case, risks = event > 0 if cause is None else event == cause, curves.risk(time, cause)
    concordant = comparable = 0
    for i in np.flatnonzero(case):
        later = ((time > time[i]) | ((time == time[i]) & (event == 0))) & (entry < time[i])
        competed = (time <= time[i]) & (event > 0) & ~case
        pair = weight[i] * weight / uncensored[i] * (later / uncensored[i] + competed / uncensored)
        gap = np.round(risks[i, i] - risks[:, i], 12)
        concordant, comparable = concordant + pair @ (np.sign(gap) + 1) / 2, comparable + pair.sum()
    return concordant / comparable


@pytest.mark.parametrize("seed", range(144))
def test_concordance_equals_a_brute_force_count(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    if seed % 4:
        # Small inputs then take the paths that large ones do.
        monkeypatch.setattr(counting, "_CELLS", [4, 64][seed % 2])
        monkeypatch.setattr(counting, "_PAIRS_PER_ROW", [0.2, 1, 12][seed // 4 % 3])
        monkeypatch.setattr(counting, "_ROWS_WORTH_THREADS", 0)
    rows, causes = int(rng.integers(20, 300)), int(rng.integers(1, 4))
    delayed = rng.random() < 0.25
    cause, ipcw = None if delayed else [None, 1, causes][rng.integers(3)], not delayed and rng.random() < 0.5
    y = random_outcomes(rng, rows, causes, rng.random() < 0.5, delayed)
    interpolation, edges = ["constant_hazard", "constant_density", "step"][seed % 3], [0, 1, 2.5, rng.choice([3, 6])]
    curves = random_curves(rng, rows, causes, edges, interpolation=interpolation, extrapolate=True)
    curves = curves[rng.integers(0, rng.choice([3, rows]), rows)]
    curves = curves.given(rng.uniform(0, 2, rows)) if rng.random() < 0.2 else curves
    weight = rng.uniform(0.5, 2, rows) if rng.random() < 0.5 else np.ones(rows)
    found = metrics.concordance(y, curves, cause, weight, "ipcw" if ipcw else "antolini")
    assert found == pytest.approx(brute_force(y, curves, cause, weight, ipcw), abs=1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_sorted_blocks_give_the_same_table_as_comparing_every_pair(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    y, weight = random_outcomes(rng, 300, 2, tied=seed % 2), rng.uniform(0.5, 2, 300) if seed % 3 else None
    curves = random_curves(rng, 300, 2)[rng.integers(0, [5, 300][seed // 6], 300)]
    monkeypatch.setattr(counting, "_CELLS", 10**9)
    expected = ks.evaluate(y, curves, sample_weight=weight)
    monkeypatch.setattr(counting, "_CELLS", 16)
    monkeypatch.setattr(counting, "_PAIRS_PER_ROW", 1)
    pd.testing.assert_frame_equal(ks.evaluate(y, curves, sample_weight=weight), expected, rtol=1e-9)
    for method, row in zip(["antolini", "ipcw"], expected[:2].itertuples(), strict=True):
        assert metrics.concordance(y, curves, 1, weight, method, row.time) == pytest.approx(row.estimate, abs=1e-12)


@pytest.mark.parametrize("points", [0, 1, 2, 16, 17, 200])
def test_dominated_equals_a_direct_sum(rng, points):
    (x, y), corners = rng.integers(-20, 20, (2, points)), rng.integers(-25, 25, (2, 50))
    weight = rng.normal(size=(2, points))
    inside = (x[:, None] < corners[0]) & (y[:, None] < corners[1])
    assert_allclose(dominated(x, y, weight, *corners), weight @ inside, atol=1e-12)


def test_values_tied_as_typed_stay_tied(rng):
    y, survival = random_outcomes(rng, 400, tied=True), np.sort(rng.integers(1, 10, (400, 6)))[:, ::-1] / 10
    curves = ks.Curves.from_survival(range(1, 7), survival)
    assert metrics.concordance(y, curves) == pytest.approx(brute_force(y, curves, None, np.ones(400), False), abs=1e-12)
    assert metrics.concordance(y, curves[np.zeros(400, int)]) == 0.5
    assert metrics.auc(y, curves[np.zeros(400, int)], 3) == pytest.approx(0.5)


def test_the_brier_score_on_tied_times():
    half = ks.Curves.from_survival([1.5, 3], np.full((4, 2), 0.5))
    assert metrics.brier_score(ks.outcomes([1, 1, 2, 3], [1, 0, 1, 0]), half, [1.5]) == pytest.approx([0.25])


def test_the_last_horizon():
    y = ks.outcomes([1, 2, 3, 5, 5], [1, 0, 1, 0, 0])
    curves = ks.Curves.from_survival([9], [[0.1], [0.5], [0.3], [0.6], [0.8]])
    for metric in AT_HORIZON[:4]:
        assert getattr(metrics, metric)(y, curves, 5) == pytest.approx(getattr(metrics, metric)(y, curves, 5 - 1e-9))
        with pytest.raises(ValueError, match="largest usable time is 5"):
            getattr(metrics, metric)(y, curves, 6)


def test_the_integrals_without_censoring(rng):
    time, curves, times = rng.uniform(0, 6, 50), random_curves(rng, 50), np.array([0, 0.5, 2, 5])
    y, right = (
        ks.outcomes(time, np.ones(50)),
        np.where(time[:, None] > times, curves.survival(times), curves.risk(times)),
    )
    assert metrics.integrated_brier_score(y, curves, times) == pytest.approx(
        np.trapezoid(((1 - right) ** 2).mean(0), times) / 5
    )
    assert metrics.integrated_nbll(y, curves, times) == pytest.approx(np.trapezoid(-np.log(right).mean(0), times) / 5)


def test_time_zero_is_taken_everywhere():
    y, curves = (
        ks.outcomes([0, 0, 1, 2], [1, 0, 1, 0]),
        ks.Curves.from_survival([2], [[0.2], [0.6], [0.5], [0.7]]),
    )
    assert metrics.concordance(y, curves) == (3 * 0.5 + 1) / 4
    assert np.isfinite(ks.evaluate(y, curves).query("metric in ['brier_score', 'integrated_nbll']")["estimate"]).all()
    assert metrics.d_calibration(y, curves).shares.sum() == pytest.approx(1)


def test_calibration_tells_true_curves_from_distorted_ones():
    _, y, truth = ks.datasets.nonlinear(20_000)
    extreme = ks.Curves.from_survival([10], np.exp(-(truth.cumulative_hazard(10) ** 2)))
    assert metrics.calibration_slope(y, truth, 10) == pytest.approx(1, abs=0.05)
    assert metrics.calibration_slope(y, extreme, 10) == pytest.approx(0.5, abs=0.03)
    assert metrics.observed_to_expected(y, truth, 10) == pytest.approx(1, abs=0.03)
    points = metrics.calibration_curve(y, truth, 10)
    assert len(points) == 10 and points["predicted"].between(points["lower"], points["upper"]).sum() >= 8
    lowest = truth.risk(10) <= np.quantile(truth.risk(10), 0.1)
    assert points["observed"][0] == pytest.approx(ks.marginal_curves(y[lowest]).risk(10)[0])
    assert metrics.d_calibration(y, truth).p_value > 0.05 > 1e-6 > metrics.d_calibration(y, extreme).p_value


def test_d_calibration_allows_for_delayed_entry(rng):
    time, entry = rng.exponential(size=(2, 8000))
    y = ks.outcomes(time[time > entry], np.ones((time > entry).sum()), entry[time > entry])
    curves = ks.Curves.from_hazards([0, 20], np.full((len(y), 1, 1), 20.0))
    assert metrics.d_calibration(y, curves).p_value > 0.01 > metrics.d_calibration(y[["time", "event"]], curves).p_value


def test_what_cannot_be_scored_is_refused(rng):
    y, curves = random_outcomes(rng, 30, delayed=True), random_curves(rng, 30)
    in_twos = np.arange(30) % 2
    start_stop = ks.outcomes(in_twos + 1, in_twos * (np.arange(30) % 3 > 0), in_twos, subject=np.arange(30) // 2)
    with pytest.raises(ValueError, match="ks.landmarks"):
        metrics.integrated_brier_score(start_stop, curves)
    with pytest.warns(UserWarning, match="Start/stop rows"):
        assert ks.evaluate(start_stop, curves)["metric"].tolist() == ["concordance"]
    with pytest.raises(ValueError, match="same unit"):
        metrics.concordance(ks.outcomes(y["time"] * 365, y["event"]), curves)
    with pytest.raises(ValueError, match="curves for 29"):
        metrics.concordance(y, curves[1:])
    with pytest.raises(ValueError, match="No pair"):
        metrics.concordance(ks.outcomes([1, 2], [0, 1]), curves[:2])


def test_metrics_priors_and_plots_load_without_tensorflow():
    names = "ks.evaluate, ks.priors, ks.plots, ks.explain, ks.make_targets, ks.datasets, ks.tables"
    code = f"import sys, kerassurv as ks; {names}; print({{'tensorflow', 'keras'}} & set(sys.modules))"
    assert run_python("-c", code).stdout.strip() == "set()"


@pytest.mark.parametrize("risks", [[0.9, 0.8, 0.3, 0.1], [0.4] * 4], ids=["separating", "constant"])
def test_a_slope_that_the_risks_do_not_determine_is_nan(risks):
    y = ks.outcomes([1, 2, 6, 7], [1, 1, 0, 0])
    assert np.isnan(metrics.calibration_slope(y, ks.Curves.from_incidence([5], risks), [0.5, 5])).all()
