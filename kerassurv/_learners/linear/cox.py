"""The linear cloglog model of exact times, solved as Cox's model: one partial likelihood for each cause.

Its parameters are those of the model on the grid. An interval's baseline is the sum of the baseline hazard's steps in
it, so at the edges the curves are those of R's `survfit`.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from kerassurv._core.baseline import MIN_OBSERVED_INCREMENT
from kerassurv._core.outcome import Outcome
from kerassurv._core.partial_likelihood import PartialLikelihood, RiskSets, maximize_partial_likelihood
from kerassurv._core.regression import Solution
from kerassurv._core.targets import spans, total_counts
from kerassurv._learners.linear.counts import Targets, split_by_subject
from kerassurv._learners.linear.family import Layout
from kerassurv._learners.linear.solver import EXACT_TOLERANCE, MAX_STEPS, Penalty

# Gives a coefficient about which the data say nothing a huge variance, and not a pseudo-inverse's 0.
_MIN_PRECISION = 1e-8
# Bounds the memory of the rows' influences on the baseline.
_INFLUENCE_CHUNK_SIZE = 1 << 22


@dataclass(frozen=True)
class _CauseFit:
    """One cause's baseline on the grid.

    Attributes:
        likelihood: At the estimated coefficients.
        boundaries: The index among its event times at which each interval starts, and the last one ends.
        increments: The baseline hazard's increment in each interval.
        hazard_factor: The derivative of the log of `increments` by the sum of the hazard's steps in the interval.
        prior_variance: The part of that log's variance which no event accounts for.
    """

    likelihood: PartialLikelihood
    boundaries: np.ndarray
    increments: np.ndarray
    hazard_factor: np.ndarray
    prior_variance: np.ndarray

    @property
    def gradient(self) -> np.ndarray:
        """The derivative of the log of `increments` by the coefficients, `(K, inputs)`."""
        return self.hazard_factor[:, None] * _sum_between(self.likelihood.hazard_gradient, self.boundaries)


@dataclass(frozen=True)
class CoxSolver:
    """A `LinearSolver` that takes no prior. `min_precision` is each input's least penalty."""

    layout: Layout
    outcome: Outcome
    inputs: np.ndarray
    edges: np.ndarray
    centre: np.ndarray
    min_precision: np.ndarray

    def solve(
        self,
        targets: Targets,
        penalty: Penalty,
        start: np.ndarray,
        tolerance: float = EXACT_TOLERANCE,
        steps: int = MAX_STEPS,
    ) -> Solution:
        layout = self.layout
        parameters = np.empty(layout.size)
        covariance = np.zeros((layout.size, layout.size))
        converged = True
        for cause, own_start in enumerate(layout.coefficients(start)):
            risk_sets = self._build_risk_sets(targets, cause)
            solution = maximize_partial_likelihood(
                risk_sets, self._design, self._get_precision(penalty), own_start, steps, tolerance
            )
            converged &= solution.converged
            fit = self._fit_baseline(targets, solution.coefficients, penalty, cause)
            layout.baseline(parameters)[cause] = np.log(fit.increments)
            layout.coefficients(parameters)[cause] = solution.coefficients

            jacobian = np.vstack([fit.gradient, np.eye(layout.inputs)])
            of_events = fit.hazard_factor**2 * _sum_between(fit.likelihood.hazard_variance, fit.boundaries)
            of_baseline = np.pad(of_events + fit.prior_variance, (0, layout.inputs))
            own = layout.get_cause_slice(cause)
            covariance[own, own] = jacobian @ solution.covariance @ jacobian.T + np.diag(of_baseline)
        return Solution(parameters, covariance, converged)

    def robust_covariance(self, solution: Solution, targets: Targets, penalty: Penalty) -> np.ndarray:
        """The infinitesimal jackknife, with each subject's influences summed first, as in `coxph(cluster=)`."""
        layout = self.layout
        covariance = np.zeros((layout.size, layout.size))
        parts = []
        for cause, coefficients in enumerate(layout.coefficients(solution.coefficients)):
            fit = self._fit_baseline(targets, coefficients, penalty, cause)
            likelihood = PartialLikelihood(self._build_risk_sets(targets, cause), self._design, coefficients)
            effects = layout.coefficient_places(cause)
            transform = np.vstack([fit.gradient, np.eye(layout.inputs)]) @ solution.covariance[effects, effects]
            parts.append((fit, likelihood.compute_score_residuals(), transform))
            # The penalty counts as evidence of its own.
            own = layout.get_cause_slice(cause)
            covariance[own, own] = (transform * self._get_precision(penalty)) @ transform.T
            covariance[own, own] += np.diag(np.pad(fit.prior_variance, (0, layout.inputs)))

        copies = self.outcome.subject_copies
        for rows, starts in split_by_subject(self.outcome, _INFLUENCE_CHUNK_SIZE // layout.size):
            influence = np.hstack([residuals[rows] @ transform.T for _, residuals, transform in parts])
            for cause, (fit, _, _) in enumerate(parts):
                of_hazard = fit.likelihood.compute_hazard_influence(rows, fit.boundaries)
                influence[:, layout.baseline_places(cause, layout.intervals)] += fit.hazard_factor * of_hazard
            by_subject = np.add.reduceat(influence, starts) / np.sqrt(copies[rows[starts], None])
            covariance += by_subject.T @ by_subject
        return covariance

    @cached_property
    def _design(self) -> np.ndarray:
        return np.ascontiguousarray(self.inputs, np.float64)

    @cached_property
    def _spans(self) -> np.ndarray:
        return spans(self.outcome, self.edges, continuous=np.ones(self.layout.intervals))

    def _build_risk_sets(self, targets: Targets, cause: int, ties_all_causes: bool = False) -> RiskSets:
        return RiskSets(replace(self.outcome, weight=targets.weight), self._spans[:, 2] == cause + 1, ties_all_causes)

    def _get_precision(self, penalty: Penalty) -> np.ndarray:
        return np.maximum(self.min_precision, max(penalty.coefficients, _MIN_PRECISION))

    def _fit_baseline(self, targets: Targets, coefficients: np.ndarray, penalty: Penalty, cause: int) -> _CauseFit:
        """Each interval has its own events, and `penalty.baseline` pseudo-events at the shape of `centre`."""
        interval_count = self.layout.intervals
        risk_sets = self._build_risk_sets(targets, cause, ties_all_causes=self.layout.causes > 1)
        likelihood = PartialLikelihood(risk_sets, self._design, coefficients)
        interval = np.zeros(len(risk_sets.times), np.int64)
        interval[risk_sets.case_time] = self._spans[risk_sets.cases, 1]
        boundaries = np.searchsorted(interval, np.arange(interval_count + 1))
        events = _sum_between(risk_sets.event_weight, boundaries)
        hazard = _sum_between(likelihood.hazard, boundaries)

        mass = risk_sets.weight * likelihood.risk
        exposure = np.maximum(total_counts(self._spans, mass, interval_count, self.layout.causes)[:, 0], 0)
        exposure = np.divide(events, hazard, out=exposure, where=events > 0)
        smooth = np.exp(self.layout.baseline(self.centre)[cause])
        if penalty.baseline:
            smooth *= max(events.sum(), 1) / (exposure @ smooth)
            count = events + penalty.baseline
            increments = count / (exposure + penalty.baseline / smooth)
            return _CauseFit(likelihood, boundaries, increments, exposure / count, penalty.baseline / count**2)

        # An empty interval gets the variance of a Poisson count, so that a risk of 0 has an upper limit.
        increments = np.where(events > 0, hazard, np.minimum(smooth, MIN_OBSERVED_INCREMENT))
        prior_variance = (events == 0) / (increments * np.maximum(exposure, 1))
        return _CauseFit(likelihood, boundaries, increments, (events > 0) / increments, prior_variance)


def _sum_between(values: np.ndarray, boundaries: np.ndarray) -> np.ndarray:
    """Return the sums of `values[boundaries[k] : boundaries[k + 1]]`."""
    count = len(values)
    return csr_array((np.ones(count), np.arange(count), boundaries), (len(boundaries) - 1, count)) @ values
