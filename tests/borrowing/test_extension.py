"""The effects added to a prior, against the simulated truth and against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv._borrowing.counts import Gridded, LocalCounts
from kerassurv._borrowing.extension import extend
from kerassurv._core.outcome import read_outcome
from kerassurv._core.targets import observed_counts, spans

EDGES = np.linspace(0, 2, 21)


def extended(rng, x, known, missing, covered=1.0, copies=1, weight=1.0):
    """The change in each row's log-hazards, `(rows, K, q)`, and the outcomes. Log rates are `(rows, q)`."""
    times = rng.exponential(2 / np.exp(known + missing))
    y = ks.outcomes(np.minimum(times.min(1), 2), (times.min(1) < 2) * (times.argmin(1) + 1))
    continuous = np.ones(20)
    counts = observed_counts(np, spans(read_outcome(y), EDGES, continuous), 20, known.shape[1])
    subjects = np.tile(np.arange(len(x)), copies)
    x, known, counts, weights = x[subjects], known[subjects], counts[subjects] * weight, np.full(len(subjects), weight)
    increments = np.exp(known)[:, None] * np.diff(EDGES)[:, None] / 2
    prior = Gridded(increments, np.broadcast_to(covered, (1, *increments.shape[1:])))
    local = LocalCounts(np.arange(len(x)), counts, weights, subjects, continuous)
    return np.log(extend(prior, x, local).increments / increments), y


def test_on_a_large_cohort_it_is_a_poisson_regression(rng):
    x = rng.normal(size=(8000, 3))
    change, y = extended(rng, x, 0.5 * x[:, :1], 0.6 * x[:, 1:2] - 0.3 * x[:, 2:])
    offset = np.log(y["time"] / 2) + 0.5 * x[:, 0]
    regression = sm.GLM(y["event"], sm.add_constant(x), sm.families.Poisson(), offset=offset).fit()
    early = np.linalg.lstsq(sm.add_constant(x), change[:, 7, 0])[0]
    assert_allclose(early, regression.params, atol=0.025)


@pytest.mark.parametrize(("effect", "most"), [(0.7, 0.5), (0, 0.2)])
def test_among_many_columns_it_has_a_fraction_of_a_plain_regressions_error(rng, effect, most):
    ours, plain = [], []
    for x in rng.normal(size=(20, 400, 30)):
        change, y = extended(rng, x, 0.7 * x[:, :1], effect * x[:, 1:2])
        offset = np.log(y["time"] / 2) + 0.7 * x[:, 0]
        fitted = sm.GLM(y["event"], sm.add_constant(x), sm.families.Poisson(), offset=offset).fit().params
        ours.append(np.std(change[:, 7, 0] - effect * x[:, 1]))
        plain.append(np.std(x @ fitted[1:] - effect * x[:, 1]))
    assert np.mean(ours) < most * np.mean(plain)


@pytest.mark.parametrize("more", [{"copies": 5}, {"weight": 4.0}])
def test_a_subjects_copies_or_weight_are_no_more_evidence(rng, more):
    x = rng.normal(size=(150, 10))
    once, often = (extended(np.random.default_rng(1), x, x[:, :1], 0.5 * x[:, 1:2], **each)[0] for each in ({}, more))
    assert once.std() > 0.2
    assert_allclose(often[:150], once, atol=1e-5)


def test_it_changes_only_the_causes_and_intervals_that_the_prior_speaks_for(rng):
    x, covered = rng.normal(size=(1500, 2)), np.outer(np.arange(20) < 12, [1.0, 0.0])
    change = extended(rng, x, 0.6 * x[:, [0, 0]], 0.6 * x[:, [1, 1]], covered)[0]
    assert_allclose(change[:, covered == 0], 0, atol=1e-6)
    assert np.polyfit(x[:, 1], change[:, 5, 0], 1)[0] == pytest.approx(0.6, abs=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_outliers_copies_and_constants_leave_it_finite(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(60, 2))
    odd = np.column_stack([x, x[:, 1], np.zeros(60), np.arange(60) == 0, 1e6 * rng.standard_cauchy(60)])
    assert np.isfinite(extended(rng, odd, 1.5 * x[:, :1], 2 * x[:, 1:])[0]).all()
