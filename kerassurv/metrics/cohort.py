"""The rows that a metric is taken on: their censoring weights, and what those add to its uncertainty.

G is the Kaplan-Meier estimate of the chance of being still uncensored. A row whose status at a horizon is known
stands in for those like it whose status is not, with weight 1 / G (Gerds and Schumacher 2006). G is indexed by
a `step`: the number of distinct follow-up times whose censorings have passed.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from kerassurv._core.alignment import check_same_causes, check_same_rows, is_one_per_row, numbered
from kerassurv._core.causes import Cause, align_causes, cause_labels, cause_number
from kerassurv._core.curves import Curves
from kerassurv._core.nonparametric import ProductLimit, sum_from
from kerassurv._core.outcome import Outcome, as_series, read_outcome
from kerassurv._core.restarted import Restarted
from kerassurv._core.roundoff import FLOAT32_SLACK
from kerassurv._core.subjects import compute_sandwich_variance
from kerassurv._core.types import Column, Outcomes, Times
from kerassurv._core.weights import compute_weighted_quantiles
from kerassurv.metrics.times import onto_curves, onto_observed, read_times

# An integral is taken over this many times.
INTEGRAL_TIMES = 100
# Past this quantile of follow-up, the censoring weights are unstable.
_LAST_STABLE_QUANTILE = 0.95
# Curves that end before even this share of the events are probably in another unit.
_LEAST_SHARE_REACHED = 0.02
# Curves that end before more than this share of the entries are on another clock.
_MOST_ENTERING_LATE = 0.1
_MOST_HORIZONS_IN_A_SERIES = 20

NO_FORECASTS = (
    "This metric judges forecasts, and start/stop rows are none: each row ends when the next is known. Score the "
    "rows from ks.landmarks. Only Antolini's concordance for any event, and D-calibration, take start/stop rows."
)


@dataclass(frozen=True)
class Estimate:
    """A value and its derivative by each row's weight, which gives its standard error and paired ones."""

    value: float
    influence: np.ndarray

    @classmethod
    def unknown(cls, rows: int) -> Estimate:
        return cls(np.nan, np.full(rows, np.nan))

    def __sub__(self, other: Estimate) -> Estimate:
        return Estimate(self.value - other.value, self.influence - other.influence)

    def __truediv__(self, other: Estimate) -> Estimate:
        if other.value == 0:
            return Estimate.unknown(len(self.influence))
        ratio = self.value / other.value
        return Estimate(ratio, (self.influence - ratio * other.influence) / other.value)


class Status(NamedTuple):
    """What is known of each row at one horizon.

    Attributes:
        case: Whether it has had the event.
        inverse: Its inverse censoring weight, 1 / G; or 0 if it was censored before the horizon.
        step: Where G was read for it.
    """

    case: np.ndarray
    inverse: np.ndarray
    step: np.ndarray


class Cohort:
    """Outcomes to score against. Rows of weight 0 are dropped, and `kept` selects the others.

    With delayed entry, each row's clock is restarted at its entry: in `outcome`, and in the curves that `match`
    returns. `given` keeps the clock that they came with. Start/stop rows are no forecasts, so theirs is left alone,
    as it is without `restart`; `outcome` is then still `delayed`. Event codes that lack a cause of `curves` are
    numbered as those causes are.
    """

    def __init__(
        self,
        y: Outcomes,
        sample_weight: Column | None = None,
        weight_type: str | None = None,
        *,
        restart: bool = True,
        curves: Curves | Mapping[str, Curves] | None = None,
    ) -> None:
        outcome = read_outcome(y, sample_weight, weight_type)
        for each in curves.values() if isinstance(curves, Mapping) else [curves]:
            if isinstance(each, Curves):
                outcome = align_causes(outcome, each.cause_labels or numbered(each.causes))
        self._y = y
        self._rows_given = len(outcome)
        self.kept = slice(None) if outcome.weight.all() else outcome.weight > 0
        self.given = outcome[self.kept]
        self.restarted = restart and self.given.delayed and not self.given.is_start_stop
        self.outcome = self.given.from_entry() if self.restarted else self.given
        self.weight = self.outcome.weight

    @classmethod
    def for_ranking(
        cls,
        y: Outcomes,
        sample_weight: Column | None,
        curves: Curves | Mapping[str, Curves],
        weight_type: str | None = None,
    ) -> Cohort:
        """Curves that answer only at published times cannot be restarted, but they can still put rows in order."""
        given = curves.values() if isinstance(curves, Mapping) else [curves]
        shapeless = any(isinstance(each, Curves) and each.origin.only_own_times for each in given)
        return cls(y, sample_weight, weight_type, restart=not shapeless, curves=curves)

    def part(self, rows: np.ndarray) -> Cohort:
        """Some of the rows, on the same clock."""
        return Cohort(self.given[rows], restart=self.restarted)

    def __len__(self) -> int:
        return len(self.outcome)

    # Curves for these rows

    def cause_labels(self, curves: Curves | Mapping[str, Curves]) -> tuple[object, ...]:
        """What the causes are called, by the outcomes or else by the curves."""
        given = curves.values() if isinstance(curves, Mapping) else [curves]
        theirs = [each.cause_labels or numbered(each.causes) for each in given if isinstance(each, Curves)]
        return cause_labels(self.outcome.labels, *theirs)

    def cause_number(self, cause: Cause, curves: Curves | Mapping[str, Curves]) -> int | None:
        return None if cause is None else cause_number(cause, self.cause_labels(curves))

    def match(self, curves: Curves, cause: int | None = None) -> Curves:
        """Check that the curves are for these rows, and drop the same ones."""
        if not isinstance(curves, Curves):
            raise ValueError(
                f"Metrics take Curves; wrap other predictions with Curves.from_survival. "
                f"Received: {type(curves).__name__}"
            )
        if len(curves) != self._rows_given:
            raise ValueError(f"`y` has {self._rows_given:,} rows, but there are curves for {len(curves):,}.")
        check_same_rows(self._y, curves, "`y` and the curves")
        if cause is not None:
            self.check_causes(curves)
            # The number may have come from another model's labels, and these curves may have fewer causes.
            cause_number(cause, numbered(curves.causes))
        return self._from_entry(curves[self.kept]) if self.restarted else curves[self.kept]

    def _from_entry(self, curves: Curves) -> Curves:
        """A row that enters near the end of its curve has its last hazard continued, as far as others' curves go."""
        entry = self.given.entry
        if isinstance(curves, Restarted):
            if not np.allclose(curves.start, entry, rtol=FLOAT32_SLACK, atol=0):
                raise ValueError("These curves were restarted at other times than the entries in `y`.")
            curves = curves.source
        if np.average(entry >= curves.horizon, weights=self.weight) > _MOST_ENTERING_LATE and not curves.extrapolate:
            raise ValueError(
                f"The curves end at {curves.horizon:g}, before many rows' entry. They must be on the clock of `time`; "
                "if they already count from each row's entry, score them with ks.outcomes(time - entry, event)."
            )
        return curves.after(np.minimum(entry, curves.horizon)).continued()

    def match_column(self, values: Column, role: str) -> pd.Series:
        """Check that there is one value for each of these rows, and drop the same ones."""
        column = as_series(values, role)
        if len(column) != self._rows_given:
            raise ValueError(f"`{role}` has {len(column):,} values, but there are {self._rows_given:,} rows.")
        check_same_rows(self._y, values, f"`y` and `{role}`")
        return column.iloc[self.kept]

    def check_causes(self, curves: Curves) -> None:
        """Check that the curves can be scored cause by cause."""
        check_same_causes(curves.cause_labels, self.outcome.labels, "The curves'")
        if curves.causes < self.outcome.causes:
            raise ValueError(
                f"`y` has {self.outcome.causes} causes, but the curves predict {curves.causes}. "
                "Give every cause's incidence to Curves.from_incidence, or leave `cause` out to score any event."
            )

    def risk(self, curves: Curves, times: Times, cause: int | None) -> np.ndarray:
        """As `curves.risk`, but sure to include the events of each time itself."""
        read_at = onto_curves(self.as_observed(times), curves)
        return curves.risk(read_at.reshape(np.shape(times)), cause)

    # Times

    @cached_property
    def observed_times(self) -> np.ndarray:
        return np.unique(self.outcome.time)

    def horizons(self, times: Times) -> np.ndarray:
        """The user's times, `(T,)`. Each is scored on every row, so one for each row would make rows x rows."""
        if self._rows_given > _MOST_HORIZONS_IN_A_SERIES and is_one_per_row(times, self._y, self._rows_given):
            raise ValueError(
                "`times` has one value for each row, but a metric needs horizons that all rows share. With `entry` "
                "in the outcomes, a horizon counts from each row's own entry."
            )
        return read_times(times)

    def as_observed(self, times: Times) -> np.ndarray:
        """The times as an array, with each that is an observed time but for round-off replaced by it."""
        return onto_observed(read_times(times), self.observed_times)

    def reach(self, curves: Curves) -> float:
        """How far both the follow-up and the curves go."""
        last = self.observed_times[-1]
        (horizon,) = self.as_observed(curves.horizon)
        if curves.extrapolate or horizon >= last:
            return last
        event_weight = self.weight * (self.outcome.event > 0)
        if event_weight @ (self.outcome.time <= horizon) < _LEAST_SHARE_REACHED * event_weight.sum():
            raise ValueError(
                f"The curves end at {horizon:g}, before nearly every event (follow-up runs to {last:g}). "
                "Check that both are in the same unit. If they are, give the times to score at."
            )
        return horizon

    def default_times(self, *curves: Curves) -> np.ndarray:
        """100 times from 0 to the 95th percentile of follow-up, or to where the first of the curves ends."""
        (stable,) = self.quantile(self.outcome.time, [_LAST_STABLE_QUANTILE])
        ends = [stable or self.observed_times[-1], *map(self.reach, curves)]
        return np.linspace(0, min(ends), INTEGRAL_TIMES)

    # Censoring weights

    @cached_property
    def table(self) -> ProductLimit:
        if self.outcome.delayed:
            raise ValueError(NO_FORECASTS)
        return ProductLimit(self.outcome)

    def is_case(self, cause: int | None) -> np.ndarray:
        return self.outcome.event > 0 if cause is None else self.outcome.event == cause

    def steps_at(self, times: Times) -> np.ndarray:
        """The step at which G is read for a row that is still at risk at each time."""
        table = self.table
        times = self.as_observed(times)
        if times.max() > table.times[-1]:
            raise ValueError(
                f"Nobody is observed at time {times.max():g}. The largest usable time is {table.times[-1]:g}."
            )
        steps = np.searchsorted(table.times, times, side="right")
        # If everyone left is censored at this very time, they are still known to have reached it.
        all_censored = (steps == len(table.times)) & (table.exits[-1, 0] > 0)
        return steps - all_censored

    def status_at(self, time: float, cause: int | None) -> Status:
        (time,) = self.as_observed(time)
        (current_step,) = self.steps_at(time)
        ended = (self.outcome.event > 0) & (self.outcome.time <= time)
        known = ended | (self.table.slot >= current_step)
        step = np.minimum(self.table.slot, current_step)
        return Status(ended & self.is_case(cause), known / self.table.uncensored(step), step)

    def through_censoring(self, step: np.ndarray, amount: np.ndarray) -> np.ndarray:
        """Each row's influence, by way of G, on a sum of `amount`s that are each divided by G at `step`.

        A censoring lowers G, and so raises every later amount. Being at risk without one does the opposite.
        """
        table = self.table
        later_amounts = sum_from(np.bincount(step, amount, len(table.times) + 1))[1:]
        remaining = table.censorable - table.exits[:, 0]
        anyone_remains = remaining > 1e-9 * table.at_risk
        jump = np.divide(later_amounts, remaining, out=np.zeros_like(later_amounts), where=anyone_remains)
        drift = np.append(0.0, np.cumsum(jump * table.censoring_hazard))
        censored = self.outcome.event == 0
        return censored * jump[table.slot] - drift[table.slot + censored]

    # Estimates

    def weighted(self, value: float, parts: np.ndarray, step: np.ndarray) -> Estimate:
        """The estimate whose influence would be `parts` if G, read at `step`, were known."""
        return Estimate(float(value), parts + self.through_censoring(step, self.weight * parts))

    def mean(self, values: np.ndarray) -> Estimate:
        mean = np.average(values, weights=self.weight)
        return Estimate(float(mean), (values - mean) / self.weight.sum())

    def observed_risk(self, time: float, cause: int | None, mask: np.ndarray | bool = True) -> Estimate:
        """Equal to Kaplan-Meier, or to Aalen-Johansen under competing risks.

        With `mask`, it is the risk in those rows, under the whole cohort's censoring weights.
        """
        case, inverse, step = self.status_at(time, cause)
        inverse = inverse * mask
        total = self.weight @ inverse
        if not total:
            return Estimate.unknown(len(self))
        risk = self.weight @ (case * inverse) / total
        return self.weighted(risk, inverse * (case - risk) / total, step)

    def risk_if_known(self, time: float, cause: int | None) -> Estimate:
        """`observed_risk` for a group, which may all have ended before `time`. Unknown if the last was censored."""
        last = self.table.times[-1]
        ends_in_censoring = self.table.exits[-1, 0] > 0
        if time > last and ends_in_censoring:
            return Estimate.unknown(len(self))
        return self.observed_risk(min(time, last), cause)

    def quantile(self, values: np.ndarray, levels: np.ndarray | list[float]) -> np.ndarray:
        """Weighted quantiles. Each is one of the values, so that a weight of 2 is exactly two rows."""
        return compute_weighted_quantiles(values, levels, self.weight)

    def variance(self, parts: np.ndarray) -> float:
        """The variance of the weighted sum of centred parts, one per row, when subjects are what is independent."""
        self.outcome.require_weight_type()
        return compute_sandwich_variance(parts, self.weight, self.outcome.subject, self.outcome.subject_copies)

    @property
    def effective_size(self) -> float:
        """Kish's effective sample size: the number of equally weighted subjects whose mean is as precise."""
        return float(self.weight.sum() ** 2 / self.variance(np.ones(len(self))))

    def standard_error(self, estimate: Estimate) -> float:
        """The infinitesimal jackknife over subjects. NaN if all the rows are one subject's."""
        subject = self.outcome.subject
        if subject is not None and subject.min() == subject.max():
            return np.nan
        return float(np.sqrt(self.variance(estimate.influence)))

    def covariance(self, influence: np.ndarray) -> np.ndarray:
        """Of several estimates, from their influences `(estimates, rows)`, by the variances of their sums."""
        of_sums = np.array(
            [[self.standard_error(Estimate(0.0, one + other)) ** 2 for other in influence] for one in influence]
        )
        own = np.diag(of_sums) / 4
        return (of_sums - own - own[:, None]) / 2


def count_rows(outcome: Outcome) -> int:
    """Return the number of rows with weight, each counted by its frequency if the weights are frequencies."""
    outcome.require_weight_type()
    return round(outcome.weight.sum()) if outcome.weight_type == "frequency" else int(np.count_nonzero(outcome.weight))


def count_subjects(outcome: Outcome) -> int:
    """Return the number of subjects with weight, each counted as often as its frequency says."""
    outcome.require_weight_type()
    return round(outcome.represented_subject_count)


def normal_quantile(level: float) -> float:
    """How many standard errors an interval with this coverage reaches to either side."""
    if not 0 < level < 1:
        raise ValueError(f"`level` must be between 0 and 1. Received: {level!r}")
    return float(special.ndtri(0.5 + level / 2))
