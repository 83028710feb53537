"""One product-limit table, for Kaplan-Meier, Aalen-Johansen and the censoring distribution."""

import numpy as np

from kerassurv._core.curves import Curves
from kerassurv._core.outcome import Outcome, read_outcome
from kerassurv._core.turnbull import turnbull
from kerassurv._core.types import Column, Outcomes


class ProductLimit:
    """Weighted counts at each distinct time. Where an event ties a censoring, the event comes first.

    Attributes:
        times: The distinct follow-up times, `(T,)`.
        slot: Each row's place among them.
        exits: The weight censored (column 0) and of each cause at each time, `(T, q + 1)`.
        at_risk: The weight under observation just before each time.
    """

    def __init__(self, outcome: Outcome) -> None:
        outcome.require_exact_times("This metric or plot")
        self.times, self.slot = np.unique(outcome.time, return_inverse=True)
        size = len(self.times)
        channels = outcome.causes + 1
        cells = self.slot * channels + outcome.event
        self.exits = np.bincount(cells, outcome.weight, size * channels).reshape(size, channels)
        self.at_risk = sum_from(self.exits.sum(1))
        if outcome.delayed:
            first_slot = np.searchsorted(self.times, outcome.entry, side="right") * (outcome.entry > 0)
            not_yet_entered = sum_from(np.bincount(first_slot, outcome.weight, size + 1))[1:]
            self.at_risk -= not_yet_entered

    @property
    def hazards(self) -> np.ndarray:
        """`(T, q)`."""
        return _ratio(self.exits[:, 1:], self.at_risk[:, None])

    @property
    def survival(self) -> np.ndarray:
        return np.cumprod(np.maximum(1 - self.hazards.sum(1), 0))

    @property
    def incidence(self) -> np.ndarray:
        """Aalen-Johansen, `(T, q)`."""
        survival_before = np.append(1.0, self.survival[:-1])
        return np.cumsum(survival_before[:, None] * self.hazards, 0)

    @property
    def censorable(self) -> np.ndarray:
        """The weight that could be censored at each time: at risk, and without an event then."""
        return self.at_risk - self.exits[:, 1:].sum(1)

    @property
    def censoring_hazard(self) -> np.ndarray:
        return _ratio(self.exits[:, 0], self.censorable)

    def uncensored(self, passed: np.ndarray) -> np.ndarray:
        """The censoring distribution's survival, G, after the first `passed` distinct times."""
        after_each = np.cumprod(np.maximum(1 - self.censoring_hazard, 0))
        return np.append(1.0, after_each)[passed]


def marginal_curves(y: Outcomes, sample_weight: Column | None = None) -> Curves:
    """Kaplan-Meier, or Aalen-Johansen under competing risks, as `Curves` with one row of steps.

    With interval censoring it is Turnbull's estimate, whose steps are at the ends of the stretches that hold risk.

    Args:
        y: The outcomes, from `ks.outcomes`.
        sample_weight: One weight per row. Frequency and sampling weights give the same result.

    Example:
        >>> ks.marginal_curves(ks.outcomes([1, 2, 3, 4], [1, 0, 1, 0])).survival([1, 3])
        array([[0.75 , 0.375]])
    """
    outcome = read_outcome(y, sample_weight)
    if outcome.interval_censored:
        times, incidence = turnbull(outcome)
    else:
        table = ProductLimit(outcome)
        times, incidence = table.times, table.incidence
    return Curves.from_incidence(times, incidence[None], interpolation="step", cause_labels=outcome.labels)


def sum_from(values: np.ndarray) -> np.ndarray:
    """The sum of each value and all later ones."""
    return np.cumsum(values[::-1], 0)[::-1]


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.where(part > 0, part / np.maximum(whole, np.maximum(part, 1e-300)), 0.0)
