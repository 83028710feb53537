"""The likelihood of each row's outcome at other values of its inputs, which weights the imputations."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from kerassurv._core.event_windows import window_counts, windows
from kerassurv._core.exposure import compute_log_terms
from kerassurv._core.outcome import Outcome
from kerassurv._core.partial_likelihood import MAX_LOG_RISK, PartialLikelihood, RiskSets, maximize_partial_likelihood
from kerassurv._core.targets import observed_counts, spans
from kerassurv._learners.linear.counts import Targets
from kerassurv._learners.linear.solver import GridSolver, Penalty

# Enough to keep collinear or separating inputs, and empty intervals, finite.
_PENALTY = Penalty(coefficients=0.1, baseline=1.0)
# Each refit starts from the last, and after a Newton step this short the rest is far below a standard error.
_TOLERANCE = 0.2
# Bounds the memory of the rows' counts on the grid.
_CHUNK_ROWS = 2_048


class OutcomeModel(Protocol):
    def refit(self, design: np.ndarray, weight: np.ndarray) -> None:
        """Fit the model to the present imputations, `(rows, inputs)`, under these row weights."""

    def compute_log_likelihood(self, rows: np.ndarray, design: np.ndarray) -> np.ndarray:
        """Return that of each of the `rows` if its inputs were those of `design`, up to a constant for each row."""


class CoxOutcomeModel:
    """An `OutcomeModel` for continuous times. It needs no grid, so it is several times faster."""

    def __init__(self, outcome: Outcome, input_count: int) -> None:
        self._outcome = outcome
        self._events = outcome.event[:, None] == np.arange(1, outcome.causes + 1)
        self._coefficients = np.zeros((input_count, outcome.causes))
        self._baseline_exposure = np.zeros(self._events.shape)

    def refit(self, design: np.ndarray, weight: np.ndarray) -> None:
        for cause, is_case in enumerate(self._events.T):
            risk_sets = RiskSets(replace(self._outcome, weight=weight), is_case)
            start = self._coefficients[:, cause]
            solution = maximize_partial_likelihood(
                risk_sets, design, _PENALTY.coefficients, start, tolerance=_TOLERANCE
            )
            likelihood = PartialLikelihood(risk_sets, design, solution.coefficients)
            self._coefficients[:, cause] = solution.coefficients
            self._baseline_exposure[:, cause] = likelihood.expected / likelihood.risk

    def compute_log_likelihood(self, rows: np.ndarray, design: np.ndarray) -> np.ndarray:
        log_risk = np.minimum(design @ self._coefficients, MAX_LOG_RISK)
        return (self._events[rows] * log_risk - self._baseline_exposure[rows] * np.exp(log_risk)).sum(1)


class GridOutcomeModel:
    """An `OutcomeModel` of any family, for discrete and interval-censored times too."""

    def __init__(
        self,
        outcome: Outcome,
        edges: np.ndarray,
        continuous: np.ndarray,
        build_solver: Callable[[np.ndarray], GridSolver],
    ) -> None:
        self._spans = spans(outcome, edges, continuous)
        self._windows = windows(outcome, edges) if outcome.interval_censored else None
        self._continuous = continuous
        self._build_solver = build_solver
        self._parameters: np.ndarray | None = None

    def refit(self, design: np.ndarray, weight: np.ndarray) -> None:
        solver = self._build_solver(design)
        start = solver.centre if self._parameters is None else self._parameters
        self._parameters = solver.solve(Targets(weight), _PENALTY, start, _TOLERANCE).coefficients
        self._family = solver.family

    def compute_log_likelihood(self, rows: np.ndarray, design: np.ndarray) -> np.ndarray:
        chunks = (slice(start, start + _CHUNK_ROWS) for start in range(0, len(rows), _CHUNK_ROWS))
        return np.concatenate([self._compute_chunk(rows[chunk], design[chunk]) for chunk in chunks])

    def _compute_chunk(self, rows: np.ndarray, design: np.ndarray) -> np.ndarray:
        assert self._parameters is not None
        layout = self._family.layout
        log_probs = self._family.log_probs(self._parameters, design)
        log_terms = np.stack(compute_log_terms(np, list(log_probs), self._continuous), -1)
        total = (observed_counts(np, self._spans[rows], layout.intervals, layout.causes) * log_terms).sum((1, 2))
        if self._windows is not None and (censored := np.flatnonzero(self._windows[rows, 2])).size:
            own_log_probs = np.moveaxis(log_probs[:, censored], 0, -1)
            total[censored] += window_counts(self._windows[rows[censored]], own_log_probs, self._continuous)[1]
        return total
