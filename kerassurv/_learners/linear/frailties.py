"""The likelihood of a linear frailty model on the grid.

A row's marginal cumulative hazard at the end of interval k is G(risk * H_k). So an interval's increment depends
only on log H at its two ends, on the score and on theta. Derivatives are taken by those, and then carried over
to the parameters, which are the logs of H's increments.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kerassurv._core.regression import Slope
from kerassurv._learners.linear.counts import Block, Targets
from kerassurv._learners.linear.family import Layout
from kerassurv.layers import transforms
from kerassurv.layers.integral import LARGEST_LOG_THETA, START_THETA, frailty_baseline

# The step in log theta of a central difference.
_NUDGE = 1e-4
_LEAST_INCREMENT = 1e-150


class _Cells(NamedTuple):
    """For each row and interval: the derivatives of the log-likelihood, and those of the model."""

    log_likelihood: float
    gradient: np.ndarray  # By the interval's increment.
    information: np.ndarray  # About that increment.
    by_end: np.ndarray  # Of the cumulative hazard at the interval's end, by log H there.
    by_score: np.ndarray  # Of the increment.
    by_theta: np.ndarray  # Of the increment, by log theta.

    def at_ends(self, values: np.ndarray) -> np.ndarray:
        """From derivatives by the increments to derivatives by log H: each end closes one and opens the next."""
        return -self.by_end * np.diff(values, append=0)


@dataclass(frozen=True)
class Frailty:
    """A `Family`. Its extra parameter is the log of theta over its starting value."""

    name: str
    alpha: float
    layout: Layout

    @property
    def learns_theta(self) -> bool:
        """A positive stable theta only rescales the coefficients and the baseline, so no data can tell it."""
        return self.name != "positive_stable"

    def start(self, increments: np.ndarray) -> np.ndarray:
        parameters = np.zeros(self.layout.size)
        self.layout.baseline(parameters)[:] = frailty_baseline(
            increments, self.name, START_THETA[self.name], self.alpha
        ).T
        return parameters

    def log_probs(self, parameters: np.ndarray, design: np.ndarray) -> np.ndarray:
        before, step = self._totals(parameters, design, self.layout.intervals)
        increments = self._increments(self._theta(parameters), before, step)
        return np.stack([-increments, np.log(-np.expm1(-increments))])

    def add_slope(self, parameters: np.ndarray, block: Block, targets: Targets, total: Slope) -> float:
        cells = self._cells(parameters, block, targets)
        design = block.design
        chain = self._chain(parameters, block.intervals)
        times = self.layout.baseline_places(0, block.intervals)
        effects = self.layout.coefficient_places(0)
        total.gradient[times] += cells.at_ends(cells.gradient).sum(0) @ chain
        total.gradient[effects] += (cells.gradient * cells.by_score).sum(1) @ design
        total.gradient[-1] += np.vdot(cells.gradient, cells.by_theta)

        with_score = cells.information * cells.by_score
        with_theta = cells.information * cells.by_theta
        total.information[times, times] += chain.T @ _information_about_ends(cells) @ chain
        total.information[times, effects] += chain.T @ (cells.at_ends(with_score).T @ design)
        total.information[times, -1] += cells.at_ends(with_theta).sum(0) @ chain
        total.information[effects, effects] += (design.T * (with_score * cells.by_score).sum(1)) @ design
        total.information[effects, -1] += (with_score * cells.by_theta).sum(1) @ design
        total.information[-1, -1] += np.vdot(with_theta, cells.by_theta)
        return cells.log_likelihood

    def row_gradients(self, parameters: np.ndarray, block: Block, targets: Targets) -> np.ndarray:
        cells = self._cells(parameters, block, targets)
        by_baseline = cells.at_ends(cells.gradient) @ self._chain(parameters, block.intervals)
        by_coefficients = (cells.gradient * cells.by_score).sum(1, keepdims=True) * block.design
        return np.column_stack([by_baseline, by_coefficients, (cells.gradient * cells.by_theta).sum(1)])

    def weights(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        weights = {"head.integral.baseline": self.layout.baseline(parameters).T[None]}
        if self.learns_theta:
            weights["head.integral.free_theta"] = np.full((1, 1), np.log(self._theta(parameters)))
        return weights

    def _theta(self, parameters: np.ndarray, nudge: float = 0.0) -> float:
        start = START_THETA[self.name]
        return np.exp(min(np.log(start) + parameters[-1] + nudge, LARGEST_LOG_THETA)) if self.learns_theta else start

    def _totals(self, parameters: np.ndarray, design: np.ndarray, intervals: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's H, times its relative risk, before each interval; and the growth of that across it."""
        step = np.exp(self.layout.baseline(parameters)[0, :intervals])
        risk = self.layout.relative_risks(parameters, design)[0]
        return risk * np.append(0, step[:-1].cumsum()), risk * step

    def _increments(self, theta: float, before: np.ndarray, step: np.ndarray) -> np.ndarray:
        return np.maximum(transforms.growth(np, self.name, theta, self.alpha, before, step), _LEAST_INCREMENT)

    def _chain(self, parameters: np.ndarray, intervals: int) -> np.ndarray:
        """The derivative of log H at each end by each baseline parameter."""
        step = np.exp(self.layout.baseline(parameters)[0, :intervals])
        return np.tril(step / step.cumsum()[:, None])

    def _cells(self, parameters: np.ndarray, block: Block, targets: Targets) -> _Cells:
        before, step = self._totals(parameters, block.design, block.intervals)
        theta = self._theta(parameters)
        increments = self._increments(theta, before, step)
        is_continuous = block.continuous > 0
        log_terms = np.stack([-increments, np.log(np.where(is_continuous, increments, -np.expm1(-increments)))])
        (survived, ended), log_likelihood = block.counts(targets, log_terms)
        event_slope = 1 / np.where(is_continuous, increments, np.expm1(np.minimum(increments, 500)))

        after = before + step
        log_slope = transforms.log_slope(np, self.name, theta, self.alpha, after)
        by_end = after * np.exp(np.minimum(log_slope, 50))
        lower, higher = (self._increments(self._theta(parameters, nudge), before, step) for nudge in (-_NUDGE, _NUDGE))
        return _Cells(
            log_likelihood=log_likelihood,
            gradient=ended * event_slope - survived,
            information=(survived + ended * ~is_continuous) * event_slope,
            by_end=by_end,
            by_score=np.diff(by_end, prepend=0),
            by_theta=(higher - lower) / (2 * _NUDGE),
        )


def _information_about_ends(cells: _Cells) -> np.ndarray:
    """About log H at the intervals' ends, `(K, K)`. Only neighbours share an interval."""
    closing = cells.information * cells.by_end
    opening = cells.information[:, 1:] * cells.by_end[:, :-1]
    diagonal = (closing * cells.by_end).sum(0) + np.append((opening * cells.by_end[:, :-1]).sum(0), 0)
    beside = -(opening * cells.by_end[:, 1:]).sum(0)
    return np.diag(diagonal) + np.diag(beside, 1) + np.diag(beside, -1)
