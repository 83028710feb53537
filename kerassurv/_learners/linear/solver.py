"""Fisher scoring for a linear model: its estimate and its covariance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from kerassurv._core.outcome import Outcome
from kerassurv._core.regression import Slope, Solution, newton
from kerassurv._learners.linear import windows
from kerassurv._learners.linear.counts import Rows, Targets
from kerassurv._learners.linear.family import Family, Layout

# Without this, an interval in which nothing happened, or everyone had an event, has no finite baseline.
_FREE_BASELINE = 1e-7
# A normal prior on log theta, with a standard deviation of 3. Without a frailty, it would run to minus infinity.
_THETA_PRECISION = 1 / 9
EXACT_TOLERANCE = 1e-5
MAX_STEPS = 100
# With windows a tolerance is on the gradient, in standard errors, and a fold must get clear of its held-out rows.
_TOLERANCES_WITH_WINDOWS = (1e-3, 0.2)
# Parameters times rows.
_MOST_WORK_FOR_DIFFERENCES = 1_000_000


class Penalty(NamedTuple):
    """The precision of each coefficient, and of each interval's departure from the shape of the cohort's hazard."""

    coefficients: float
    baseline: float


class LinearSolver(Protocol):
    """Maximises a penalised likelihood of some rows. `centre` is the model without effects."""

    @property
    def layout(self) -> Layout: ...

    @property
    def outcome(self) -> Outcome: ...

    @property
    def inputs(self) -> np.ndarray: ...

    @property
    def centre(self) -> np.ndarray: ...

    @property
    def min_precision(self) -> np.ndarray:
        """Each input's least penalty, whatever the user asked for."""

    def solve(
        self, targets: Targets, penalty: Penalty, start: np.ndarray, tolerance: float = ..., steps: int = ...
    ) -> Solution: ...

    def robust_covariance(self, solution: Solution, targets: Targets, penalty: Penalty) -> np.ndarray: ...


@dataclass(frozen=True)
class GridSolver:
    """A `LinearSolver` of the networks' own likelihood. The penalty pulls toward `centre`."""

    family: Family
    rows: Rows
    centre: np.ndarray
    min_precision: np.ndarray

    @property
    def layout(self) -> Layout:
        return self.family.layout

    @property
    def outcome(self) -> Outcome:
        return self.rows.outcome

    @property
    def inputs(self) -> np.ndarray:
        return self.rows.inputs

    def solve(
        self,
        targets: Targets,
        penalty: Penalty,
        start: np.ndarray,
        tolerance: float = EXACT_TOLERANCE,
        steps: int = MAX_STEPS,
    ) -> Solution:
        slope_at = self._penalised(targets, penalty)
        if self.rows.outcome.interval_censored and steps > 1:
            return windows.maximise(slope_at, start, steps, np.clip(tolerance, *_TOLERANCES_WITH_WINDOWS))
        return newton(slope_at, self._changes, start, steps=steps, tolerance=tolerance)

    def with_observed_information(self, solution: Solution, targets: Targets, penalty: Penalty) -> Solution:
        """With the covariance that allows for not knowing where in their windows the events fell."""
        parameters = solution.coefficients
        if len(parameters) * len(targets.weight) <= _MOST_WORK_FOR_DIFFERENCES:
            information = windows.observed_information(self._penalised(targets, penalty), parameters)
        else:
            # With many rows, the spread of their gradients is the same thing, and takes one pass.
            information = self._spread_of_gradients(parameters, targets, penalty, by_subject=False)
        return solution._replace(covariance=windows.inverse(information))

    def _penalised(self, targets: Targets, penalty: Penalty) -> Callable[[np.ndarray], Slope]:
        precision = self._precision(penalty)

        def slope_at(parameters: np.ndarray) -> Slope:
            gradient, information, log_likelihood = self.slope(parameters, targets)
            distance = parameters - self.centre
            pull = precision @ distance
            return Slope(gradient - pull, information + precision, log_likelihood - distance @ pull / 2)

        return slope_at

    def slope(self, parameters: np.ndarray, targets: Targets) -> Slope:
        size = len(parameters)
        total = Slope(np.zeros(size), np.zeros((size, size)))
        log_likelihood = sum(self.family.add_slope(parameters, block, targets, total) for block in self.rows.blocks)
        return Slope(total.gradient, np.triu(total.information) + np.triu(total.information, 1).T, log_likelihood)

    def robust_covariance(self, solution: Solution, targets: Targets, penalty: Penalty) -> np.ndarray:
        """The sandwich: each subject's gradients are summed first. The penalty counts as evidence of its own."""
        spread = self._spread_of_gradients(solution.coefficients, targets, penalty, by_subject=True)
        return solution.covariance @ spread @ solution.covariance

    def _spread_of_gradients(
        self, parameters: np.ndarray, targets: Targets, penalty: Penalty, by_subject: bool
    ) -> np.ndarray:
        spread = self._precision(penalty)
        copies = self.outcome.subject_copies
        for block, starts in self.rows.by_subject():
            gradients = self.family.row_gradients(parameters, block, targets)
            parts = (
                np.add.reduceat(gradients, starts) / np.sqrt(copies[block.rows[starts], None])
                if by_subject
                else gradients / targets.weight[block.rows, None] ** 0.5
            )
            spread += parts.T @ parts
        return spread

    def _precision(self, penalty: Penalty) -> np.ndarray:
        layout = self.family.layout
        diagonal = np.full(layout.size, _THETA_PRECISION)
        layout.baseline(diagonal)[:] = _FREE_BASELINE + penalty.baseline
        layout.coefficients(diagonal)[:] = np.maximum(self.min_precision, penalty.coefficients)
        precision = np.diag(diagonal)
        for cause in range(layout.causes):
            # The baseline's level is left free.
            times = layout.baseline_places(cause, layout.intervals)
            precision[times, times] -= penalty.baseline / layout.intervals
        return precision

    def _changes(self, step: np.ndarray) -> np.ndarray:
        """A step's own parts, and its effect on some rows' scores."""
        return np.append(step, self.family.layout.coefficients(step) @ self._some_inputs.T)

    @cached_property
    def _some_inputs(self) -> np.ndarray:
        return np.concatenate([block.design[:: len(self.rows.blocks)] for block in self.rows.blocks])
