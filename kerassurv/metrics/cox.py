"""A Cox model of the outcomes up to a horizon, on a few terms, with each row's influence on it.

For one of several causes it is Fine and Gray's (1999) model of the subdistribution hazard: a row that had a competing
event at time s lingers in the risk set, with weight G(t) / G(s) at time t.

Ties are Efron's: d events at one time are d `turns`, and at turn j each has j / d of its weight left out of the risk
set. As in R's `coxph`, d counts rows under sampling weights; under frequency weights it counts the expanded table's.
Identical rows alone make no tie, and one subject's count once in d. So on untied times no weight changes d.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from kerassurv._core.nonparametric import sum_from
from kerassurv._core.regression import Slope, newton
from kerassurv._core.weights import count_repetitions
from kerassurv.metrics.cohort import Cohort
from kerassurv.metrics.pairs import tally

# An information matrix with a larger condition number than this does not determine the coefficients.
WORST_CONDITION = 1e12
_LARGEST_PREDICTOR = 100


class CoxFit(NamedTuple):
    """`parameters` are the log of the cumulative baseline hazard at the horizon, and then each term's coefficient.

    `influence` is their derivative by each row's weight, `(1 + terms, rows)`.
    """

    parameters: np.ndarray
    influence: np.ndarray


def fit_cox(
    cohort: Cohort, terms: np.ndarray, time: float, cause: int | None, mask: np.ndarray | bool = True
) -> CoxFit | None:
    """Fit the rows in `mask` on standardised `terms`, `(terms, rows)`. None with no event, or no finite maximum."""
    sets = _RiskSets(cohort, terms[0], time, cause, mask)
    if not len(sets.cases):
        return None
    # A step is measured two standard deviations out, so that one extreme row cannot hold it back.
    solution = newton(
        lambda coefficients: _Likelihood(sets, terms, coefficients).slope(),
        lambda step: 2 * step,
        np.zeros(len(terms)),
        steps=40,
        tolerance=1e-8,
    )
    if not solution.converged or not np.linalg.cond(solution.covariance) < WORST_CONDITION:
        return None
    # Where the terms separate the events from the rest, the information vanishes and the steps stop with it.
    if np.trace(solution.covariance) * cohort.weight[sets.cases].sum() > np.sqrt(WORST_CONDITION):
        return None

    likelihood = _Likelihood(sets, terms, solution.coefficients)
    on_baseline, on_gradient = np.split(likelihood.influence(), [1])
    on_coefficients = solution.covariance @ on_gradient
    baseline = likelihood.hazard.sum()
    on_baseline = on_baseline - (likelihood.means @ likelihood.hazard) @ on_coefficients
    parameters = np.append(np.log(baseline), solution.coefficients)
    return CoxFit(parameters, np.vstack([on_baseline / baseline, on_coefficients]))


class _RiskSets:
    """Who is at risk at each turn. Values are `(columns, rows)`, `(columns, event times)` or `(columns, turns)`.

    Attributes:
        cases, lingerers: The rows that had the event by the horizon, and those that had a competing one.
        passed: How many of the event times each row was followed through.
        time_of_turn, fraction, events: For each turn, its event time, its j / d, and its share of the events' weight.
    """

    def __init__(
        self, cohort: Cohort, first_term: np.ndarray, time: float, cause: int | None, mask: np.ndarray | bool
    ) -> None:
        self.cohort = cohort
        self.mask = mask
        status = cohort.status_at(time, cause)
        slot = cohort.table.slot
        self.cases = np.flatnonzero(status.case & mask)
        self.lingerers = np.flatnonzero(cohort.status_at(time, None).case & ~status.case) if cause else self.cases[:0]

        is_event_time = np.bincount(slot[self.cases], minlength=len(cohort.table.times)) > 0
        self.slots = np.flatnonzero(is_event_time)
        self.passed = np.cumsum(is_event_time)[slot]
        self.time_of_case = self.passed[self.cases] - 1
        self.uncensored = cohort.table.uncensored(self.slots)
        self.inverse = status.inverse[self.lingerers]

        tie_counts = self._count_tied_events(first_term)
        self.turns = count_repetitions(tie_counts)
        self.time_of_turn = np.repeat(np.arange(len(self.slots)), self.turns)
        place = np.arange(len(self.time_of_turn)) - (np.cumsum(self.turns) - self.turns)[self.time_of_turn]
        # This is j / d, unless d is so large that each turn is the midpoint of several.
        self.fraction = (place + 0.5) / self.turns[self.time_of_turn] - 0.5 / tie_counts[self.time_of_turn]
        events = np.bincount(self.time_of_case, cohort.weight[self.cases], len(self.slots))
        self.events = (events / self.turns)[self.time_of_turn]

    def _count_tied_events(self, first_term: np.ndarray) -> np.ndarray:
        """Return Efron's d at each event time."""
        events = self.cohort.outcome[self.cases]
        terms = first_term[self.cases]
        if events.subject is not None:
            keys = {"time": self.time_of_case, "subject": events.subject, "term": terms}
            counts = ~pd.DataFrame(keys).duplicated().to_numpy()
        else:
            counts = np.ones(len(events)) if events.weight_type == "sampling" else events.weight
        total = np.bincount(self.time_of_case, counts, len(self.slots)).round()
        reference_term = np.empty(len(self.slots))
        reference_term[self.time_of_case] = terms
        is_tied = np.bincount(self.time_of_case, terms != reference_term[self.time_of_case], len(self.slots)) > 0
        return np.where(is_tied, np.maximum(total, 1), 1)

    def totals(self, by_row: np.ndarray) -> np.ndarray:
        """The sum over each turn's risk set."""
        followed = tally(self.passed, by_row, len(self.slots) + 1)
        at_risk = sum_from(followed.T).T[:, 1:] + self.lingering_totals(by_row)
        tied = tally(self.time_of_case, by_row[:, self.cases], len(self.slots))
        return at_risk[:, self.time_of_turn] - self.fraction * tied[:, self.time_of_turn]

    def lingering_totals(self, by_row: np.ndarray) -> np.ndarray:
        """The lingerers' part of that sum, at each event time."""
        arrivals = tally(self.passed[self.lingerers], by_row[:, self.lingerers] * self.inverse, len(self.slots) + 1)
        return np.cumsum(arrivals, 1)[:, :-1] * self.uncensored

    def exposure(self, by_turn: np.ndarray) -> np.ndarray:
        """Each row's sum over the turns, weighted by its part in their risk sets. It is the transpose of `totals`."""
        by_time = self.by_time(by_turn)
        so_far = np.pad(np.cumsum(by_time, 1), ((0, 0), (1, 0)))
        exposure = so_far[:, self.passed]
        exposure[:, self.cases] -= self.by_time(by_turn * self.fraction)[:, self.time_of_case]
        exposure[:, self.lingerers] += self.lingering_exposure(by_time)
        return exposure

    def lingering_exposure(self, by_time: np.ndarray) -> np.ndarray:
        """The part of that sum that comes after each lingerer's own event."""
        from_then_on = np.pad(sum_from((by_time * self.uncensored).T).T, ((0, 0), (0, 1)))
        return from_then_on[:, self.passed[self.lingerers]] * self.inverse

    def by_time(self, by_turn: np.ndarray) -> np.ndarray:
        return tally(self.time_of_turn, by_turn, len(self.slots))


class _Likelihood:
    """The partial likelihood at some coefficients.

    Attributes:
        hazard: The step of the cumulative baseline hazard at each turn.
        means: The terms' mean over each turn's risk set, `(terms, turns)`.
    """

    def __init__(self, sets: _RiskSets, terms: np.ndarray, coefficients: np.ndarray) -> None:
        self.sets = sets
        self.terms = terms
        self.weight = sets.cohort.weight
        self.relative_risk = sets.mask * np.exp(np.clip(coefficients @ terms, -_LARGEST_PREDICTOR, _LARGEST_PREDICTOR))
        mass = self.weight * self.relative_risk
        self.moments = np.vstack([mass, mass * terms])
        totals = sets.totals(self.moments)
        self.at_risk = totals[0]
        self.means = totals[1:] / self.at_risk
        self.hazard = sets.events / self.at_risk

    def slope(self) -> Slope:
        sets = self.sets
        gradient = self.terms[:, sets.cases] @ self.weight[sets.cases] - self.means @ sets.events
        second_moments = (self.moments[1:] * sets.exposure(self.hazard[None])) @ self.terms.T
        return Slope(gradient, second_moments - (self.means * sets.events) @ self.means.T)

    def influence(self) -> np.ndarray:
        """The derivatives of the cumulative baseline hazard, and then of the gradient, by each row's weight."""
        sets = self.sets
        # A row of relative risk r and terms x adds r * (shift - x * hazard) to these, at each turn that it is at risk.
        shift = np.vstack([-self.hazard / self.at_risk, self.hazard * self.means])
        terms = np.pad(self.terms, ((1, 0), (0, 0)))
        influence = self.relative_risk * (sets.exposure(shift) - terms * sets.exposure(self.hazard[None]))

        per_event = sets.by_time(np.vstack([1 / self.at_risk, -self.means])) / sets.turns
        influence[:, sets.cases] += terms[:, sets.cases] + per_event[:, sets.time_of_case]
        if len(sets.lingerers):
            influence += self._through_censoring(sets.by_time(shift), sets.by_time(self.hazard[None]))
        return influence

    def _through_censoring(self, shift: np.ndarray, hazard: np.ndarray) -> np.ndarray:
        """What the lingerers add is divided by G at their own event, and multiplied by G at each later one."""
        sets = self.sets

        def added(moments: np.ndarray, shift: np.ndarray, hazard: np.ndarray) -> np.ndarray:
            return moments[0] * shift - np.pad(moments[1:], ((1, 0), (0, 0))) * hazard

        own = self.moments[:, sets.lingerers]
        by_lingerer = added(own, sets.lingering_exposure(shift), sets.lingering_exposure(hazard))
        by_time = added(sets.lingering_totals(self.moments), shift, hazard)
        steps = np.append(sets.cohort.table.slot[sets.lingerers], sets.slots)
        amounts = np.hstack([by_lingerer, -by_time])
        return np.stack([sets.cohort.through_censoring(steps, each) for each in amounts])
