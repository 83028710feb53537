"""The linear model of the local rows alone: its penalty, its estimate and how sure that is, or why there is none."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from kerassurv._core.messages import warn
from kerassurv._core.outcome import Outcome
from kerassurv._core.problems import Problem, refuse, warn_of
from kerassurv._core.regression import Solution
from kerassurv._intake.encoding import Term
from kerassurv._learners.linear import diagnosis
from kerassurv._learners.linear.counts import Targets
from kerassurv._learners.linear.imputation import pool_estimates
from kerassurv._learners.linear.jackknife import Jackknife, compute_jackknife
from kerassurv._learners.linear.solver import GridSolver, LinearSolver, Penalty

# An interval's hazard is pulled toward its neighbours' with the weight of about one event.
SMOOTH_BASELINE = 1.0
# With interval censoring, maximum likelihood puts many baseline hazards at 0 or infinity, where the information is
# singular. The diagnosis and the covariance come from a fit that this precision, a standard deviation of about 3 for
# each log-hazard, keeps off that boundary.
_INTERVAL_CENSORED_BASELINE = 0.1
_EVENTS_PER_COEFFICIENT = 20
_MIN_AUTO_PENALTY = 1.0
_INITIAL_PENALTY = 30.0
_PENALTY_ROUNDS = 12
# Each step takes a runaway coefficient about 1 further, so these are enough to show one.
_STEPS_TO_RUN_AWAY = 25
# A penalty that holds a score back by less than this is not hiding separation.
_HELD_BACK = 0.3
_NEAR_ENOUGH = 1e-2
# Where no event fell, the log of the baseline ends about this far down. Starting there saves as many steps.
_EMPTY_INTERVAL = -14.0


@dataclass(frozen=True)
class Estimate:
    """`saturated` marks the baseline's parameters for the intervals in which everyone had an event."""

    parameters: np.ndarray
    covariance: np.ndarray
    penalty: Penalty
    saturated: np.ndarray
    jackknife: Jackknife | None

    @property
    def bounded_covariance(self) -> np.ndarray:
        """Those parameters could be higher without bound, but not lower. A variance of 1 says how much lower."""
        scale = np.where(self.saturated, np.maximum(self.covariance.diagonal(), 1) ** -0.5, 1)
        if self.jackknife is not None:
            # Risks take normal limits, so these carry Student's t, and the sandwich's bias, in their variance.
            freedom = self.jackknife.degrees_of_freedom
            scale = scale * stdtrit(freedom, 0.975) / ndtri(0.975) * np.sqrt(1 + 2 / freedom)
        return self.covariance * np.outer(scale, scale)


def estimate(solver: LinearSolver, wanted: float | str, terms: list[Term], counts: np.ndarray) -> Estimate:
    """`wanted` is the user's penalty, `terms` has each input's term, and `counts` are `cohort_counts`."""
    outcome = solver.outcome
    layout = solver.layout
    targets = Targets(outcome.weight)
    if _has_clusters(outcome) and outcome.represented_subject_count == 1:
        raise ValueError(
            "Every row has the same `subject` or `groups` value, and one cluster gives no standard error. "
            "If the rows are independent, leave that argument out."
        )
    collinear = diagnosis.collinearity(solver, terms, penalised=wanted != 0)
    _report(collinear)

    start = solver.centre.copy()
    if isinstance(wanted, str):
        penalty = Penalty(_auto_penalty(solver, targets), SMOOTH_BASELINE)
    elif outcome.interval_censored:
        penalty = Penalty(float(wanted), _INTERVAL_CENSORED_BASELINE)
    else:
        penalty = Penalty(float(wanted), 0.0)
        layout.baseline(start)[counts[:, 1:].T == 0] += _EMPTY_INTERVAL

    if penalty.coefficients:
        solution = solver.solve(targets, penalty, start)
        _report([] if collinear else _hidden_separation(solver, solution, targets, penalty, terms))
    else:
        solution = solver.solve(targets, penalty, start, steps=_STEPS_TO_RUN_AWAY)
        _report(diagnosis.separation(solution, solver, terms, penalised=False))
        if not solution.converged:
            solution = solver.solve(targets, penalty, solution.coefficients)
            _report(diagnosis.separation(solution, solver, terms, penalised=False))
    # On a flat likelihood, round-off can keep the last digits from settling.
    if not (solution.converged or solver.solve(targets, penalty, solution.coefficients, _NEAR_ENOUGH, 3).converged):
        if not penalty.coefficients and not layout.extra:
            raise ValueError(
                "Maximum likelihood does not converge. That is usually separation: with few events for so many "
                "columns, some mix of them puts the events in perfect order. Drop columns, or use a penalty above 0."
            )
        warn("The linear model did not converge, so its estimates are rough. Try a larger penalty, or another family.")

    saturated = np.zeros(layout.size, bool)
    layout.baseline(saturated)[:] = (counts[:, 1:].T > 0) & (counts[:, 0] <= 0)
    covariance = _compute_covariance(solver, solution, penalty)
    jackknife = None
    if _has_clusters(outcome):
        jackknife = compute_jackknife(solver, solution.coefficients, penalty, covariance)
    if outcome.interval_censored and not isinstance(wanted, str):
        inside = solution.coefficients
        solution = solver.solve(targets, penalty._replace(baseline=0.0), inside)
        # A hazard that fell to the boundary keeps its uncertainty, as a Poisson count of 0 does.
        scale = np.ones(layout.size)
        layout.baseline(scale)[:] = np.exp(np.maximum(layout.baseline(inside - solution.coefficients), 0) / 2)
        covariance = covariance * np.outer(scale, scale)
    return Estimate(solution.coefficients, covariance, penalty, saturated, jackknife)


def pool_imputations(
    first: Estimate, solvers: Iterable[LinearSolver], terms: list[Term], subjects_per_draw: float
) -> Estimate:
    """Refit the `first` imputation's model to those of `solvers`, under its penalty, and pool by Rubin's rules."""
    estimates = [first.parameters]
    covariance_sum = first.covariance.copy()
    for solver in solvers:
        solution = solver.solve(Targets(solver.outcome.weight), first.penalty, first.parameters, _NEAR_ENOUGH)
        if not first.penalty.coefficients:
            _report(diagnosis.separation(solution, solver, terms, penalised=False))
        estimates.append(solution.coefficients)
        covariance_sum += _compute_covariance(solver, solution, first.penalty)
    parameters, covariance = pool_estimates(np.array(estimates), covariance_sum / len(estimates), subjects_per_draw)
    return replace(first, parameters=parameters, covariance=covariance)


def _compute_covariance(solver: LinearSolver, solution: Solution, penalty: Penalty) -> np.ndarray:
    targets = Targets(solver.outcome.weight)
    if isinstance(solver, GridSolver) and solver.outcome.interval_censored:
        solution = solver.with_observed_information(solution, targets, penalty)
    if _needs_a_sandwich(solver.outcome):
        return solver.robust_covariance(solution, targets, penalty)
    return solution.covariance


def _auto_penalty(solver: LinearSolver, targets: Targets) -> float:
    """With few events, the penalty of highest marginal likelihood, by MacKay's updates with one small effect added."""
    layout = solver.layout
    cases = solver.outcome[solver.outcome.event > 0]
    if cases.represented_subject_count >= _EVENTS_PER_COEFFICIENT * layout.causes * layout.inputs:
        return _MIN_AUTO_PENALTY
    penalty = _INITIAL_PENALTY
    parameters = solver.centre
    for _ in range(_PENALTY_ROUNDS):
        parameters, covariance, _ = solver.solve(targets, Penalty(penalty, SMOOTH_BASELINE), parameters, steps=1)
        effective_dof = (1 - penalty * layout.coefficients(covariance.diagonal())).sum()
        squares = (layout.coefficients(parameters) ** 2).sum()
        penalty = max((effective_dof + 1) / (squares + 1 / _INITIAL_PENALTY), _MIN_AUTO_PENALTY)
    return float(penalty)


def _hidden_separation(
    solver: LinearSolver, solution: Solution, targets: Targets, penalty: Penalty, terms: list[Term]
) -> list[Problem]:
    """Take the penalty away, if it seems to matter, and see what runs off. With too few events, much would."""
    layout = solver.layout
    outcome = solver.outcome
    pull = penalty.coefficients * layout.coefficients(solution.coefficients)
    variance = layout.coefficients(solution.covariance.diagonal())
    held_back = np.abs(pull) * variance / np.maximum(1 - penalty.coefficients * variance, 1e-9)
    if held_back.max(initial=0) < _HELD_BACK or np.count_nonzero(outcome.event) < 2 * variance.size:
        return []
    freed = solver.solve(
        targets, penalty._replace(coefficients=0.0), solution.coefficients, _NEAR_ENOUGH, _STEPS_TO_RUN_AWAY
    )
    return diagnosis.separation(freed, solver, terms, penalised=True)


def _needs_a_sandwich(outcome: Outcome) -> bool:
    weight = outcome.weight[outcome.weight > 0]
    has_sampling_weights = outcome.weight_type == "sampling" and not np.allclose(weight, weight[0])
    return _has_clusters(outcome) or has_sampling_weights


def _has_clusters(outcome: Outcome) -> bool:
    """Start/stop rows without IDs keep model-based errors, as in `coxph`: a subject has one event at the most."""
    return not outcome.has_inferred_subjects and outcome.subject_count < int(np.count_nonzero(outcome.weight))


def _report(problems: list[Problem]) -> None:
    refuse(problems)
    warn_of(problems)
