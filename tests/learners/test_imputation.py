"""Missing values in the linear model: multiple imputation, and indicators that the data cannot determine."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import kerassurv as ks
from kerassurv._learners.linear.imputation import pool_estimates
from tests.learners.test_cox import get_estimates, make_cox


def simulate_confounded_cohort(rng, row_count, is_categorical=False):
    """`treated` has no effect, and `severity` has a log hazard ratio of 1 for each unit."""
    severity = rng.integers(-1, 2, row_count) if is_categorical else rng.normal(size=row_count)
    treated = (rng.random(row_count) < expit(1.5 * severity)).astype(int)
    time, censoring_time = rng.exponential(np.exp(-severity)), rng.uniform(0, 3, row_count)
    X = pd.DataFrame({"treated": treated, "severity": severity})
    if is_categorical:
        X["severity"] = X["severity"].map({-1: "low", 0: "middle", 1: "high"})
    return X, ks.outcomes(np.minimum(time, censoring_time), time < censoring_time)


@pytest.mark.parametrize("is_categorical", [False, True])
@pytest.mark.parametrize("depends_on_outcome", [False, True])
def test_fit_missing_confounder_recovers_complete_data_estimate(rng, is_categorical, depends_on_outcome):
    X, y = simulate_confounded_cohort(rng, 4_000, is_categorical)
    probability = np.where(y["event"] == 1, 0.15, 0.6) if depends_on_outcome else 0.35
    incomplete = X.assign(severity=X["severity"].mask(rng.random(len(X)) < probability))
    complete, imputed = (make_cox().fit(table, y).coefficients_ for table in (X, incomplete))
    assert len(imputed) == len(complete)
    assert abs(imputed["coefficient"][0] - complete["coefficient"][0]) < 1.5 * imputed["se"][0]
    if not is_categorical:
        assert imputed["coefficient"][1] == pytest.approx(complete["coefficient"][1], abs=0.05)
    assert complete["se"][0] < imputed["se"][0] < 1.3 * complete["se"][0]
    with_indicator = make_cox(missing_strategy="indicator").fit(incomplete, y).coefficients_
    assert with_indicator["coefficient"][0] > 3 * with_indicator["se"][0]


def test_fit_imputed_row_order_changes_nothing(rng):
    X, y = simulate_confounded_cohort(rng, 200)
    X.loc[:49, "severity"] = np.nan
    order = rng.permutation(200)
    shuffled = make_cox().fit(X.iloc[order], y.iloc[order])
    assert_allclose(get_estimates(shuffled), get_estimates(make_cox().fit(X, y)), atol=1e-4)


def test_fit_imputed_start_stop_rows_equal_unsplit_rows(rng):
    X, y = simulate_confounded_cohort(rng, 1_500)
    X.loc[:499, "severity"] = np.nan
    halves = pd.concat([y.assign(entry=0, time=y["time"] / 2, event=0), y.assign(entry=y["time"] / 2)])
    split = get_estimates(make_cox().fit(pd.concat([X, X]), halves.assign(subject=halves.index)))
    whole = get_estimates(make_cox().fit(X, y))
    assert (np.abs(split - whole)[:, 0] < whole[:, 1] / 2).all()
    assert_allclose(split[:, 1], whole[:, 1], rtol=0.15)


@pytest.mark.parametrize("strategy", ["impute", "indicator"])
@pytest.mark.parametrize("family", ["cloglog", "logit"])
@pytest.mark.parametrize("pattern", ["together", "censored only"])
def test_fit_awkward_missingness_is_near_complete_data(strategy, family, pattern):
    X, y = ks.datasets.load("gbsg")
    X = X[["age", "nodes", "hormon"]].astype(float)
    complete = get_estimates(make_cox(family=family).fit(X, y))
    if pattern == "together":
        X.loc[X.index[::25], ["age", "nodes"]] = np.nan
    else:
        X.loc[X.index[y["event"] == 0][::60], "age"] = np.nan
    actual = get_estimates(make_cox(family=family, missing_strategy=strategy).fit(X, y))
    assert np.isfinite(actual).all()
    assert (np.abs(actual[:3, 0] - complete[:, 0]) < complete[:, 1] / 2).all()


def test_fit_imputed_with_prior_moves_toward_prior(rng):
    X, y = simulate_confounded_cohort(rng, 150)
    prior = ks.Curves.from_hazards([0, 3], 3 * np.exp(X["severity"].to_numpy())[:, None, None])
    X.loc[:29, "severity"] = np.nan
    alone, borrowing = (get_estimates(make_cox(eta=1_000).fit(X, y, each)) for each in (None, prior))
    assert_allclose(borrowing[:, 1], alone[:, 1], rtol=0.15)
    assert abs(borrowing[1, 0] - 1) < 0.15


def test_pool_estimates_follows_rubins_rules():
    mean, covariance = pool_estimates(np.array([[1.0, 0], [2, 0], [6, 0]]), np.diag([0.5, 2]))
    assert_allclose(mean, [3, 0])
    assert_allclose(covariance, np.diag([0.5 + (1 + 1 / 3) * 7, 2]))


@pytest.mark.parametrize("design", ["current status", "two periods"])
def test_fit_imputed_coarse_times_recover_complete_data_estimate(rng, design):
    X, _ = simulate_confounded_cohort(rng, 2_500)
    time = rng.exponential(np.exp(-X["severity"]))
    if design == "current status":
        visit = rng.choice([0.5, 1, 2], len(X))
        y, net = ks.outcomes(visit, time < visit, last_free=0 * visit), make_cox()
    else:
        y, net = ks.outcomes(np.minimum(np.ceil(time), 2), time < 2), make_cox(family="logit")
    complete = get_estimates(net.fit(X, y))
    imputed = get_estimates(net.fit(X.assign(severity=X["severity"].mask(rng.random(len(X)) < 0.4)), y))
    assert (np.abs(imputed - complete)[:, 0] < 1.5 * imputed[:, 1]).all()


@pytest.mark.parametrize("has_groups", [False, True])
def test_fit_imputed_frequencies_equal_expanded_table(rng, has_groups):
    X, y = simulate_confounded_cohort(rng, 3_000, is_categorical=True)
    table = X.assign(severity=X["severity"].mask(rng.random(len(X)) < 0.3), time=np.ceil(y["time"]), event=y["event"])
    table["centre"] = rng.integers(0, 60, len(X)) * has_groups

    def fit(rows, weight=None):
        net = make_cox(weight_type="frequency")
        groups = rows["centre"] if has_groups else None
        return get_estimates(net.fit(rows[X.columns], rows[["time", "event"]], sample_weight=weight, groups=groups))

    cells = table.value_counts(dropna=False).reset_index()
    actual, expected = fit(cells, cells["count"]), fit(table)
    assert (np.abs(actual - expected)[:, 0] < expected[:, 1] / 2).all()
    assert_allclose(actual[:, 1], expected[:, 1], rtol=0.15)
