"""The regression of some of a cohort's rows: all of them, or those that a fold trains on."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag
from scipy.special import softmax

from kerassurv._borrowing.learner import Task
from kerassurv._intake.cohort import TrainingCohort
from kerassurv._intake.encoding import Encoding
from kerassurv._learners.privacy import thin_intervals
from kerassurv._learners.regression.fitted import Fitted
from kerassurv._learners.regression.groups import NOTHING, WITH_A_PRIOR, groups_of
from kerassurv._learners.regression.imitation import Imitation, imitate, lines_of
from kerassurv._learners.regression.periods import Exposure, Periods, Sample
from kerassurv._learners.regression.posterior import Likelihood, find_posterior, mixture
from kerassurv._learners.regression.recipe import Terms, choose_terms
from kerassurv._learners.regression.relevance import Relevance


class Setting:
    """What the regressions of all subsets share. `inputs` are the cohort's encoded rows."""

    def __init__(self, cohort: TrainingCohort, encoding: Encoding, inputs: np.ndarray, task: Task) -> None:
        self.outcome = cohort.outcome
        self.encoding = encoding
        self.inputs = inputs
        self.task = task
        self.whole = Sample.of(self.outcome, task.folds.rows)
        self.periods = Periods.on(task.edges, thin_intervals(self.whole.outcome, task.edges))
        self.terms = choose_terms(cohort, encoding, inputs, self.whole.rows)

    @cached_property
    def priors_by_cause(self) -> list[list[np.ndarray]]:
        """`lines_of` the priors, for the rows of `whole`."""
        priors = [prior[self.whole.rows] for prior in self.task.priors]
        baseline = self.task.whole_baseline
        # An interval matters as much as the events that fall in it.
        events = np.exp(-baseline.sum(1).cumsum())[:, None] * baseline
        return [lines_of(priors, cause, self.periods, events[:, cause]) for cause in range(baseline.shape[1])]


@dataclass(frozen=True)
class Subset:
    """A `sample` of rows, and their own `baseline` hazard increments, `(K, q)`. No other row's outcome is used."""

    setting: Setting
    sample: Sample
    baseline: np.ndarray
    _fits: dict[bool, Fitted] = field(default_factory=dict)

    def fit(self, borrows: bool) -> Fitted:
        if borrows not in self._fits:
            self._fits[borrows] = self._fit(borrows)
        return self._fits[borrows]

    def _fit(self, borrows: bool) -> Fitted:
        values = self._terms.of(self.setting.inputs[self.sample.rows])
        exposures = self._exposures
        priors = self._imitations() if borrows else [Imitation.of_nothing(self._terms.recipe)] * len(exposures)
        by_cause = [self._fit_cause(values, *each) for each in zip(exposures, priors, strict=True)]
        means, covariances = zip(*by_cause, strict=True)
        return Fitted(self._terms, self.setting.periods, np.log(self.baseline), np.stack(means), np.stack(covariances))

    @cached_property
    def relevance(self) -> Relevance:
        return Relevance.of(self.setting.terms, self.setting.inputs[self.sample.rows], self._exposures)

    @cached_property
    def _terms(self) -> Terms:
        terms = self.setting.terms
        return self.relevance.applied_to(terms) if terms.recipe["waves"] else terms

    @cached_property
    def _exposures(self) -> list[Exposure]:
        shared = (self.sample.outcome, self.setting.task.edges, self.setting.periods, self.baseline)
        return [Exposure(*shared, cause) for cause in range(self.baseline.shape[1])]

    def _fit_cause(self, values: np.ndarray, exposure: Exposure, prior: Imitation) -> tuple[np.ndarray, np.ndarray]:
        recipe = self._terms.recipe
        functions = self.setting.periods.basis.shape[1]
        # Each prior is one more term, and one more that follows the trend.
        likelihood = Likelihood(
            exposure, _with_priors(values, prior.effects), _with_priors(values[:, : recipe["trends"]], prior.changes)
        )
        priors = prior.effects.shape[1]
        beliefs = WITH_A_PRIOR if priors else [NOTHING]
        found = [
            find_posterior(likelihood, groups_of(recipe, functions, priors, belief), self.sample.thinning)
            for belief in beliefs
        ]
        odds = softmax([each.evidence for each in found])
        mean, covariance = mixture(odds, [each.mean for each in found], [each.covariance for each in found])
        if priors:
            # A prior's term is a sum of the others, so its slope can be folded into their coefficients.
            folded = block_diag(np.eye(functions), *(np.hstack([np.eye(len(each)), each]) for each in prior))
            mean, covariance = folded @ mean, folded @ covariance @ folded.T
        # What the components miss could have effects as large as theirs. It goes in with the baseline's level.
        covariance[0, 0] += self._terms.left_out * (odds @ [each.variances["linear"] for each in found])
        return mean, covariance

    def _imitations(self) -> list[Imitation]:
        """Over the whole cohort, since they take no outcome."""
        setting = self.setting
        values = self._terms.of(setting.inputs[setting.whole.rows])
        return [imitate(lines, values, self._terms.recipe) for lines in setting.priors_by_cause]


def _with_priors(values: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return np.hstack([values, values @ coefficients.astype(np.float32)])
