"""The likelihood of the three links, as `kerassurv.layers.links` defines them.

With p the probability of any event, s each cause's share of it, and n the count at risk, the expected
information about the causes' predictors in one interval is

    n * (p * diag(s) + (w - p) * s s'),    w = p'^2 / (p (1 - p)).

It is what R's `glm` uses, so the standard errors agree with it. In a continuous interval the counts are Poisson: p is
the hazard increment, n the exposure, and w = p'^2 / p.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from kerassurv._core.regression import Slope
from kerassurv._learners.linear.counts import Block, Targets
from kerassurv._learners.linear.family import TINY, Layout
from kerassurv.layers.links import LOG_LINK_CAP, link_to_logit, predictor_for

# The head stores its baseline as a logit, which is finite up to here.
_HIGHEST_BASELINE = {"logit": 80.0, "cloglog": 6.0, "log": -1e-7}


class _Cells(NamedTuple):
    """For each row and interval. `rate` is minus the derivative of the log-probability of no event.

    `any_event` is the probability of an event in a discrete interval, and the hazard increment in a continuous one.
    """

    log_terms: np.ndarray
    is_discrete: np.ndarray
    any_event: np.ndarray
    rate: np.ndarray
    shares: np.ndarray | None

    @property
    def event_slope(self) -> np.ndarray:
        """The derivative of the log of `any_event`."""
        return self.rate * (1 / self.any_event - self.is_discrete)


@dataclass(frozen=True)
class Link:
    """A `Family`."""

    name: str
    layout: Layout

    def start(self, increments: np.ndarray) -> np.ndarray:
        parameters = np.zeros(self.layout.size)
        self.layout.baseline(parameters)[:] = predictor_for(increments, self.name).T
        return parameters

    def log_probs(self, parameters: np.ndarray, design: np.ndarray) -> np.ndarray:
        return self._cells(parameters, design, continuous=np.zeros(self.layout.intervals)).log_terms

    def add_slope(self, parameters: np.ndarray, block: Block, targets: Targets, total: Slope) -> float:
        layout = self.layout
        design = block.design
        cells = self._cells(parameters, design, block.continuous)
        counts, log_likelihood = block.counts(targets, cells.log_terms)
        event_slope = cells.event_slope
        for cause, gradient in enumerate(_gradients(cells, counts, event_slope)):
            total.gradient[layout.baseline_places(cause, block.intervals)] += gradient.sum(0)
            total.gradient[layout.coefficient_places(cause)] += gradient.sum(1) @ design

        at_risk = counts[0] + cells.is_discrete * counts[1:].sum(0)
        of_any_event = at_risk * cells.rate * event_slope
        for pair in combinations_with_replacement(range(layout.causes), 2):
            weight = _information(cells, at_risk, of_any_event, *pair)
            times, other_times = (layout.baseline_places(cause, block.intervals) for cause in pair)
            effects, other_effects = map(layout.coefficient_places, pair)
            across = weight.T @ design
            total.information[times, other_times] += np.diag(weight.sum(0))
            total.information[times, other_effects] += across
            total.information[effects, other_times] += across.T
            total.information[effects, other_effects] += (design.T * weight.sum(1)) @ design
        return log_likelihood

    def row_gradients(self, parameters: np.ndarray, block: Block, targets: Targets) -> np.ndarray:
        cells = self._cells(parameters, block.design, block.continuous)
        counts, _ = block.counts(targets, cells.log_terms)
        parts = []
        for gradient in _gradients(cells, counts, cells.event_slope):
            parts += [gradient, gradient.sum(1, keepdims=True) * block.design]
        return np.hstack(parts)

    def weights(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        baseline = np.minimum(self.layout.baseline(parameters), _HIGHEST_BASELINE[self.name])
        return {"head.baseline": link_to_logit(baseline.T[None], self.name)}

    def _cells(self, parameters: np.ndarray, design: np.ndarray, continuous: np.ndarray) -> _Cells:
        baseline = np.exp(self.layout.baseline(parameters)[:, None, : len(continuous)])
        linked = self.layout.relative_risks(parameters, design) * baseline
        one_cause = len(linked) == 1
        total = linked[0] if one_cause else linked.sum(0)
        shares = None if one_cause else linked / total

        log_terms = np.empty((len(linked) + 1, *total.shape))
        log_terms[0], any_event, rate = _LINKS[self.name](total)
        any_event = np.where(continuous > 0, -log_terms[0], any_event)
        np.log(any_event if shares is None else any_event * shares + TINY, out=log_terms[1:])
        return _Cells(log_terms, 1 - continuous, any_event, rate, shares)


def _gradients(cells: _Cells, counts: np.ndarray, event_slope: np.ndarray) -> np.ndarray:
    """Of the log-likelihood, by each cause's predictor, `(q, rows, K)`."""
    if cells.shares is None:
        return counts[1:] * event_slope - counts[0] * cells.rate
    events = counts[1:].sum(0)
    return counts[1:] + cells.shares * (events * (event_slope - 1) - counts[0] * cells.rate)


def _information(cells: _Cells, at_risk: np.ndarray, of_any_event: np.ndarray, one: int, other: int) -> np.ndarray:
    """Between the predictors of two causes, `(rows, K)`."""
    if cells.shares is None:
        return of_any_event
    events = at_risk * cells.any_event
    return cells.shares[one] * (events * (one == other) + (of_any_event - events) * cells.shares[other])


# From the exponential of a predictor: the log-probability of no event, the probability of one, and `_Cells.rate`.
type _Linked = tuple[np.ndarray, np.ndarray, np.ndarray]


def _logit(odds: np.ndarray) -> _Linked:
    any_event = odds / (1 + odds)
    return -np.log1p(odds), any_event, any_event


def _cloglog(increment: np.ndarray) -> _Linked:
    stay = -increment
    return stay, -np.expm1(stay), increment


def _log(hazard: np.ndarray) -> _Linked:
    capped = np.minimum(hazard, LOG_LINK_CAP)
    rate = capped / (1 - capped)
    stay = np.log1p(-capped) - rate * np.log(hazard / capped)
    return stay, -np.expm1(stay), rate


_LINKS = {"logit": _logit, "cloglog": _cloglog, "log": _log}
