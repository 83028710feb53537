"""The Bayesian regression by itself, behind the seam that the networks use."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv._borrowing import procedure
from kerassurv._borrowing.plan import Plan
from kerassurv._borrowing.teacher import Teacher
from kerassurv._core.outcome import read_outcome
from kerassurv._intake.cohort import read_cohort
from kerassurv._intake.learn_encoding import learn_encoding
from kerassurv._learners.regression import periods
from kerassurv._learners.regression.learner import RegressionLearner
from kerassurv._learners.regression.periods import Exposure, Periods, Sample
from kerassurv._learners.regression.posterior import Group, Likelihood, find_posterior

EDGES = np.linspace(0, 2, 21)


def regress(X, y, prior=None, folds=1, **options):
    """The fit, and a function from new rows to their log cumulative hazards at the horizon."""
    cohort = read_cohort(X, y, trusted="all", **options)
    encoding = learn_encoding(cohort, bins=0, linear=False)
    learner = RegressionLearner(cohort, encoding, encoding.encode(cohort.blocks))
    teacher = None if prior is None else Teacher(prior, X, cohort.outcome)
    fit = procedure.fit(learner, cohort.outcome, teacher, EDGES, Plan(EDGES, 1, folds, 1, None, None, None, None, 0))

    def predict(new):
        return np.log(fit.model.increments(encoding.encode(cohort.profile.read(new, "all")[0])).sum(1)[:, 0] / 2)

    return fit, predict


def outcomes_at(score, rng):
    time = rng.exponential(np.exp(-score))
    return ks.outcomes(np.minimum(time, 2), time < 2)


def error(predict, x, score):
    return np.sqrt(np.mean((predict(x) - score) ** 2))


@pytest.mark.parametrize("is_discrete", [True, False])
def test_posterior_flat_priors_equals_glm_on_periods(rng, is_discrete):
    x = rng.normal(size=(500, 2)).astype(np.float32)
    y = outcomes_at(x @ [0.5, -0.3], rng)
    y = y.assign(time=np.ceil(2 * y["time"]) / 2) if is_discrete else y
    edges = np.linspace(0, 2, 5)
    grid = Periods.on(edges, np.zeros(4, bool))
    likelihood = Likelihood(Exposure(read_outcome(y), edges, grid, np.full((4, 1), 0.3), 0), x, x[:, :1])
    ours = find_posterior(likelihood, {"all": Group(np.arange(9), 1e3, learned=False)})

    counts = ks.make_targets(y, edges)[:, 0]
    row, period = np.nonzero(counts.sum(-1))
    design = np.column_stack([x[row], x[row, 0] * grid.trend[period], np.eye(4)[period]])
    exposure = np.minimum(y["time"].to_numpy()[row], edges[period + 1]) - edges[period]
    family = sm.families.Binomial(sm.families.links.CLogLog()) if is_discrete else sm.families.Poisson()
    theirs = sm.GLM(counts[row, period, 1], design, family, offset=np.log(exposure)).fit()
    assert_allclose(ours.mean[-3:], theirs.params[:3], atol=1e-3)
    assert_allclose(np.sqrt(ours.covariance.diagonal()[-3:]), theirs.bse[:3], rtol=0.06)


def test_it_finds_a_curve_an_interaction_and_a_site_among_noise(rng):
    x = rng.normal(size=(4000, 6))
    site = rng.integers(0, 30, 4000)
    score = np.sin(1.5 * x[:, 0]) + 0.4 * x[:, 1] * x[:, 2] + 0.8 * (site % 2)
    X = pd.DataFrame(x).add_prefix("x").assign(site=pd.Categorical(site))
    _, predict = regress(X[:3000], outcomes_at(score[:3000], rng))
    assert error(predict, X[3000:], score[3000:]) < 0.4 * score.std()


def test_a_right_prior_helps_and_a_wrong_one_does_not_harm(rng):
    x = rng.normal(size=(1200, 10))
    score = x.sum(1) * 0.25
    y = outcomes_at(score[:200], rng)
    priors = [ks.Curves.from_hazards([0, 2], 2 * np.exp(each[:200, None, None])) for each in (score, score[::-1])]
    alone, right, wrong = (error(regress(x[:200], y, prior)[1], x[200:], score[200:]) for prior in (None, *priors))
    assert right < 0.6 * alone and wrong < 1.2 * alone


def test_held_out_scores_are_not_flattered_by_noise(rng):
    y = outcomes_at(np.zeros(150), rng)
    noise, nothing = (regress(X, y, folds=5)[0].held_out.mean for X in (rng.normal(size=(150, 100)), np.ones((150, 1))))
    assert noise > nothing - 0.002


def test_a_subjects_repeated_rows_are_no_more_evidence(rng):
    x = rng.normal(size=(300, 2))
    y = outcomes_at(x[:, 0], rng)
    once = regress(x, y)[0].model
    rows = np.repeat(np.arange(300), 4)
    often = regress(x[rows] + rng.normal(0, 1e-3, (1200, 2)), y.iloc[rows].reset_index(drop=True), groups=rows)[0].model
    first = once.periods.basis.shape[1]
    assert often.covariance[0, first, first] == pytest.approx(once.covariance[0, first, first], rel=0.1)


def test_a_large_cohort_is_thinned_without_bias_and_keeps_its_events(rng, monkeypatch):
    monkeypatch.setattr(periods, "_MOST_ROWS", 1000)
    x = rng.normal(size=(20_000, 1))
    score = 0.7 * x[:, 0] - 5
    y = outcomes_at(score, rng)
    sample = Sample.of(read_outcome(y), np.arange(20_000))
    assert len(sample.rows) == 1000 and sample.outcome.event.sum() == y["event"].sum()
    assert error(regress(x, y)[1], x, score) < 0.2


def test_a_wide_table_is_reduced_to_a_few_components(rng):
    factor = rng.normal(size=400)
    x = np.outer(factor, rng.normal(size=2000)) + rng.normal(size=(400, 2000))
    fit, predict = regress(x[:200], outcomes_at(factor[:200], rng))
    assert fit.model.mean.shape[1] < 120 and error(predict, x[200:], factor[200:]) < 0.4
