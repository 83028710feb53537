"""Any learner gets safe borrowing. This one is a hazard for each of two groups, in a few lines of NumPy."""

import numpy as np
import pandas as pd
import pytest

import kerassurv as ks
from kerassurv._borrowing import procedure
from kerassurv._borrowing.plan import Plan
from kerassurv._borrowing.teacher import Teacher
from kerassurv._core.outcome import read_outcome
from tests.checks import run_python

EDGES = np.linspace(0, 2, 11)
RATES = np.array([0.3, 1.2])


class TwoGroups:
    def __init__(self, group, y):
        self.group = group
        self.features = self.inputs = group[:, None] - 0.5
        self.observed = ks.make_targets(y, EDGES)[:, 0]
        self.history = pd.DataFrame()

    def train(self, task):
        self.hazards = np.array([[self.hazards_of(task, eta, fold) for fold in range(5)] for eta in task.etas])
        self.held_out = [
            [curves_of(own[self.group[rows]]) for own, rows in zip(by_fold, task.folds.held_out, strict=True)]
            for by_fold in self.hazards
        ]
        return self

    def hazards_of(self, task, eta, fold):
        rows = task.folds.train[fold]
        counts = self.observed[rows] + eta * task.expected[fold % len(task.expected)][rows]
        totals = np.array([counts[self.group[rows] == group].sum(0) for group in (0, 1)]) + 0.01
        return -np.log(totals[..., 0] / totals.sum(-1))

    def ensemble(self, shares):
        return np.tensordot(shares, self.hazards.mean(1), 1)


def curves_of(increments):
    return ks.Curves.from_hazards(EDGES, increments[..., None])


def error_with_prior(rates, seed):
    rng = np.random.default_rng(seed)
    group = np.arange(120) % 2
    time = rng.exponential(1 / RATES[group])
    y = ks.outcomes(np.minimum(time, 2), time < 2)
    outcome = read_outcome(y)
    teacher = Teacher(curves_of(np.outer(rates[group], np.diff(EDGES))), group[:, None], outcome)
    plan = Plan(EDGES, "auto", 5, 1, None, None, None, None, seed)
    learner = TwoGroups(group, y)
    fit = procedure.fit(learner, outcome, teacher, EDGES, plan)
    truth = RATES[:, None] * np.diff(EDGES)
    return np.abs(fit.model - truth).mean(), np.abs(learner.hazards[0].mean(0) - truth).mean()


@pytest.mark.parametrize(("rates", "at_most"), [(RATES, 0.6), (3 * RATES, 0.6), (RATES[::-1], 1.05)])
def test_a_right_or_shifted_prior_helps_it_and_a_wrong_one_does_not_harm_it(rates, at_most):
    borrowing, alone = np.mean([error_with_prior(rates, seed) for seed in range(4)], axis=0)
    assert borrowing < at_most * alone


def test_borrowing_needs_no_tensorflow():
    code = "import sys, tests.borrowing.test_seam as t; t.error_with_prior(t.RATES, 0); print('keras' in sys.modules)"
    assert run_python("-c", code).stdout.strip() == "False"
