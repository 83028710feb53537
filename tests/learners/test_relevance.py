"""Scaling the inputs by how much they matter."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kerassurv as ks
from kerassurv._borrowing.folds import Folds
from kerassurv._borrowing.learner import Task
from kerassurv._intake.cohort import read_cohort
from kerassurv._intake.learn_encoding import learn_encoding
from kerassurv._learners.regression import relevance
from kerassurv._learners.regression.learner import RegressionLearner
from tests.learners.test_regression import EDGES, error, outcomes_at, regress

ROWS = np.arange(800)
TRAIN, HELD_OUT = ROWS[:600], ROWS[600:]


def scales_of(cohort, bins=0):
    """Those of a fold that trains on the first 600 rows."""
    encoding = learn_encoding(cohort, bins, linear=False)
    folds = Folds([TRAIN], [HELD_OUT], HELD_OUT, TRAIN, repeats=1)
    baselines = np.full((1, len(EDGES) - 1, cohort.outcome.causes), 0.1)
    task = Task(EDGES, np.ones(len(EDGES) - 1), folds, baselines, np.zeros(1), None, [], (), np.ones(1), seed=0)
    return RegressionLearner(cohort, encoding, encoding.encode(cohort.blocks)).train(task).input_scales(0)


@pytest.fixture
def sparse(rng):
    """Of twelve columns, the first has a slope and the second a U."""
    x = rng.normal(size=(len(ROWS), 12))
    return read_cohort(x, outcomes_at(0.7 * x[:, 0] + 0.5 * (x[:, 1] ** 2 - 1), rng))


def test_a_slope_and_a_bend_stand_out_and_the_total_variance_stays(sparse):
    scales = scales_of(sparse)
    assert scales[:2].min() > 2 * scales[2:].max()
    assert scales.min() >= np.sqrt(0.2)
    assert np.mean(scales**2) == pytest.approx(1, abs=0.1)


def test_many_weak_effects_in_a_small_cohort_all_count_alike(rng):
    x = rng.normal(size=(len(ROWS), 60))
    assert_allclose(scales_of(read_cohort(x, outcomes_at(0.05 * x.sum(1) - 3.5, rng))), 1, atol=0.05)


def test_two_columns_that_matter_only_together_stand_out(rng):
    x = rng.normal(size=(len(ROWS), 8))
    scales = scales_of(read_cohort(x, outcomes_at(0.7 * x[:, 2] * x[:, 5], rng)))
    assert scales[[2, 5]].min() > 1.5 * np.delete(scales, [2, 5]).max()


def test_bins_go_with_their_column(sparse):
    scales = scales_of(sparse, bins=3)
    assert_array_equal(scales[12:], np.repeat(scales[:12], 3))


def test_held_out_outcomes_have_no_say(sparse):
    # Now they would point to the last column.
    time = sparse.outcome.time.copy()
    time[HELD_OUT] = 2 * pd.Series(sparse.blocks.numbers[HELD_OUT, -1]).rank(pct=True)
    assert_array_equal(scales_of(replace(sparse, outcome=replace(sparse.outcome, time=time))), scales_of(sparse))


def test_each_cause_counts_and_level_codes_are_left_alone(rng):
    X = pd.DataFrame(rng.normal(size=(len(ROWS), 6))).add_prefix("x")
    times = rng.exponential(np.exp(-X[["x0", "x3"]]))
    X["site"] = rng.choice(list("abcdefghijklmnopqrst"), len(X))
    y = ks.outcomes(np.minimum(times.min(1), 2), (1 + times.argmin(1)) * (times.min(1) < 2), censored=0)
    scales = scales_of(read_cohort(X, y))
    assert scales[[0, 3]].min() > 2 * scales[[1, 2, 4, 5]].max()
    assert scales[6] == 1


def test_the_regression_finds_an_interaction_among_many_idle_columns(rng, monkeypatch):
    x, new = rng.normal(size=(2, 1500, 25))

    def score(x):
        return 0.6 * x[:, 0] + 0.6 * x[:, 1] + 0.6 * x[:, 0] * x[:, 1]

    y = outcomes_at(score(x), rng)
    focused = error(regress(x, y)[1], new, score(new))
    monkeypatch.setattr(relevance, "_LEAST_KEPT", 1.0)
    assert focused < 0.7 * error(regress(x, y)[1], new, score(new))
