"""Cox's partial likelihood with Efron's ties, for rows at risk on `(entry, time]`.

The d events at one time are d steps. At step j, from 0, each of them has j / d of its weight removed from the risk
set, and the step carries their mean weight. With sampling weights d counts rows, as in R's `coxph`. With frequency
weights it counts subjects, so that the result is the expanded table's.
"""

from functools import cached_property

import numpy as np
from scipy.sparse import csc_array

from kerassurv._core.outcome import Outcome
from kerassurv._core.regression import Slope, Solution, newton

# Larger ties are integrated by the midpoint rule, whose relative error is then about 1e-6.
_MAX_STEPS_PER_TIME = 1_000
# Keeps the square of a relative risk inside float64.
MAX_LOG_RISK = 150.0


class RiskSets:
    """The rows at risk at each event time. `is_case` marks the rows whose event counts; the others are censored.

    If `ties_all_causes`, a competing event at a case's time leaves the risk set during the steps too. `coxph` keeps it
    to their end, which would understate the absolute hazard where times are coarse.

    Attributes:
        times: The distinct event times.
        cases, case_time: The indices of the rows that leave in the steps, and the index in `times` of each.
        is_counted: Which of the `cases` have the event that counts.
        first, last: Each row is at risk at `times[first:last]`.
        event_weight: The total weight of the cases at each time.
        step_time, step_fraction, step_weight: For each step, its index in `times`, its j / d and its weight.
    """

    def __init__(self, outcome: Outcome, is_case: np.ndarray, ties_all_causes: bool = False) -> None:
        self.weight = outcome.weight
        self.cases = np.flatnonzero(is_case & (outcome.weight > 0))
        if ties_all_causes:
            ended = np.flatnonzero((outcome.event > 0) & (outcome.weight > 0))
            self.cases = ended[np.isin(outcome.time[ended], outcome.time[self.cases])]
        self.is_counted = is_case[self.cases]
        self.times, self.case_time = np.unique(outcome.time[self.cases], return_inverse=True)
        # A row without delayed entry is at risk at time 0 itself.
        self.first = np.searchsorted(self.times, outcome.entry, "right") * (outcome.entry > 0)
        self.last = np.searchsorted(self.times, outcome.time, "right")
        self.event_weight = np.bincount(self.case_time, self.weight[self.cases] * self.is_counted)

        frequency = self.weight[self.cases] if outcome.weight_type == "frequency" else None
        tie_count = np.maximum(np.bincount(self.case_time, frequency), 1)
        step_count = np.minimum(np.round(tie_count), _MAX_STEPS_PER_TIME).astype(np.int64)
        self.step_time = np.repeat(np.arange(len(self.times)), step_count)
        step_index = np.arange(len(self.step_time)) - (step_count.cumsum() - step_count)[self.step_time]
        self.step_fraction = (step_index + 0.5) / step_count[self.step_time] - 0.5 / tie_count[self.step_time]
        self.step_weight = (self.event_weight / step_count)[self.step_time]

    def sum_at_risk(self, mass: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the sum of `mass * values` over each time's risk set: `(rows, columns)` to `(times, columns)`."""
        signed = np.column_stack([-mass, mass]).ravel()
        changes = csc_array((signed, *self._boundaries), (len(self.times) + 1, len(mass))) @ values
        # From the last time backward, so that without delayed entry nothing is subtracted.
        return changes[:0:-1].cumsum(0)[::-1]

    def sum_cases(self, mass: np.ndarray, values: np.ndarray) -> np.ndarray:
        """As `sum_at_risk`, over each time's cases."""
        return csc_array((mass[self.cases], (self.case_time, self.cases)), (len(self.times), len(mass))) @ values

    def sum_steps(self, values: np.ndarray) -> np.ndarray:
        """Return the sum of `step_weight * values` over each time's steps."""
        return np.bincount(self.step_time, self.step_weight * values, len(self.times))

    def sum_while_at_risk(self, at_risk: np.ndarray, as_case: np.ndarray) -> np.ndarray:
        """Return each row's sum of `at_risk` over its times at risk, less `as_case` at the time of its event."""
        cumulative = np.concatenate([np.zeros((1, *at_risk.shape[1:])), at_risk.cumsum(0)])
        totals = cumulative[self.last] - cumulative[self.first]
        totals[self.cases] -= as_case[self.case_time]
        return totals

    @cached_property
    def _boundaries(self) -> tuple[np.ndarray, np.ndarray]:
        return np.column_stack([self.first, self.last]).ravel(), 2 * np.arange(len(self.first) + 1)


class PartialLikelihood:
    """The partial likelihood of a float64 `design`, `(rows, terms)`, at some `coefficients`.

    Attributes:
        risk: Each row's relative risk.
        hazard: The step of the cumulative baseline hazard at each event time.
        expected: Each row's expected number of events, before its weight.
    """

    def __init__(self, risk_sets: RiskSets, design: np.ndarray, coefficients: np.ndarray) -> None:
        self.risk_sets = risk_sets
        self._design = design
        self._log_risk = np.clip(design @ coefficients, -MAX_LOG_RISK, MAX_LOG_RISK)
        self.risk = np.exp(self._log_risk)
        self._mass = risk_sets.weight * self.risk
        ones = np.ones(len(design))
        tied = risk_sets.sum_cases(self._mass, ones)
        # The bound holds exactly, but round-off can break it after a row of extreme risk has been subtracted.
        at_risk = np.maximum(risk_sets.sum_at_risk(self._mass, ones), tied)
        self._step_total = at_risk[risk_sets.step_time] - risk_sets.step_fraction * tied[risk_sets.step_time]
        self.hazard = self._sum_moment(1, 0)
        self.expected = self.risk * risk_sets.sum_while_at_risk(self.hazard, self._sum_moment(1, 1))

    def compute_derivatives(self) -> Slope:
        """Return the gradient, the observed information and the log-likelihood."""
        risk_sets, design = self.risk_sets, self._design
        observed = np.zeros(len(design))
        observed[risk_sets.cases] = risk_sets.weight[risk_sets.cases] * risk_sets.is_counted
        expected = risk_sets.weight * self.expected
        at_risk, tied = self._moments
        information = (design.T * expected) @ design - at_risk.T @ self._weighted_means[0]
        if risk_sets.step_fraction.any():
            information += tied.T @ self._weighted_means[1]
        log_likelihood = observed @ self._log_risk - risk_sets.step_weight @ np.log(self._step_total)
        return Slope((observed - expected) @ design, information, float(log_likelihood))

    def compute_score_residuals(self) -> np.ndarray:
        """Return each row's part of the gradient, `(rows, terms)`, with its weight."""
        risk_sets = self.risk_sets
        cases = risk_sets.cases
        residuals = self.risk[:, None] * risk_sets.sum_while_at_risk(*self._weighted_means)
        residuals -= self.expected[:, None] * self._design
        means = self._combine_moments(1, 0) / risk_sets.event_weight[:, None]
        residuals[cases] += risk_sets.is_counted[:, None] * (self._design[cases] - means[risk_sets.case_time])
        return risk_sets.weight[:, None] * residuals

    @property
    def hazard_variance(self) -> np.ndarray:
        """The variance of each step of `hazard` at fixed coefficients."""
        return self._sum_moment(2, 0)

    @property
    def hazard_gradient(self) -> np.ndarray:
        """The derivative of `hazard` by the coefficients, `(times, terms)`."""
        return -self._weighted_means[0]

    def compute_hazard_influence(self, rows: np.ndarray, boundaries: np.ndarray) -> np.ndarray:
        """Return the influence of `rows` on the sums of `hazard` between `boundaries`, which index the event times."""
        risk_sets = self.risk_sets
        cumulative = np.append(0, self.hazard_variance.cumsum())
        clipped = np.clip(boundaries, risk_sets.first[rows, None], risk_sets.last[rows, None])
        influence = -self.risk[rows, None] * np.diff(cumulative[clipped])
        is_case = np.isin(rows, risk_sets.cases, kind="table")
        time_index = risk_sets.last[rows[is_case]] - 1
        is_counted = risk_sets.is_counted[np.searchsorted(risk_sets.cases, rows[is_case])]
        as_case = is_counted * (self.hazard / risk_sets.event_weight)[time_index]
        as_case += self.risk[rows[is_case]] * self._tied_hazard_variance[time_index]
        influence[is_case, np.searchsorted(boundaries, time_index, "right") - 1] += as_case
        return risk_sets.weight[rows, None] * influence

    @cached_property
    def _tied_hazard_variance(self) -> np.ndarray:
        return self._sum_moment(2, 1)

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The sums of mass times design over each time's risk set, and over its cases."""
        return self.risk_sets.sum_at_risk(self._mass, self._design), self.risk_sets.sum_cases(self._mass, self._design)

    @cached_property
    def _weighted_means(self) -> tuple[np.ndarray, np.ndarray]:
        """Each time's sum of its steps' hazards times their mean design; and the same times j / d."""
        return self._combine_moments(2, 0), self._combine_moments(2, 1)

    def _combine_moments(self, total_power: int, fraction_power: int) -> np.ndarray:
        at_risk, tied = self._moments
        of_at_risk, of_tied = (self._sum_moment(total_power, fraction_power + extra)[:, None] for extra in (0, 1))
        return of_at_risk * at_risk - of_tied * tied

    def _sum_moment(self, total_power: int, fraction_power: int) -> np.ndarray:
        """Return each time's weighted sum of `(j / d) ** fraction_power / risk set total ** total_power`."""
        return self.risk_sets.sum_steps(self.risk_sets.step_fraction**fraction_power / self._step_total**total_power)


def maximize_partial_likelihood(
    risk_sets: RiskSets,
    design: np.ndarray,
    precision: np.ndarray | float,
    start: np.ndarray,
    steps: int = 50,
    tolerance: float = 1e-3,
) -> Solution:
    """Maximise it under a ridge penalty. The columns of `design` should be standardised."""
    if not design.shape[1]:
        return Solution(start, np.zeros((0, 0)), converged=True)

    def compute_derivatives(coefficients: np.ndarray) -> Slope:
        return PartialLikelihood(risk_sets, design, coefficients).compute_derivatives()

    # A step is measured two standard deviations out, so that one extreme row cannot hold it back.
    return newton(compute_derivatives, lambda step: 2 * step, start, precision, steps, tolerance)
