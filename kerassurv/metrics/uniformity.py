"""D-calibration: if the curves are right, predicted survival at each row's own event time is uniform on 0 to 1."""

from typing import NamedTuple

import numpy as np
from scipy import special

from kerassurv._core.curves import Curves
from kerassurv._core.grid import locate
from kerassurv._core.instants import are_instants
from kerassurv._core.messages import check_count
from kerassurv._core.restarted import Restarted
from kerassurv._core.types import Column, Outcomes
from kerassurv.metrics.caveats import require_own_baseline, require_shape, warn_if_apparent
from kerassurv.metrics.cohort import Cohort
from kerassurv.metrics.times import onto_curves

_LEAST_SURVIVAL = 1e-300


class DCalibration(NamedTuple):
    """Pearson's statistic, its p-value (small means miscalibrated), and the share of rows in each bin."""

    statistic: float
    p_value: float
    shares: np.ndarray


def d_calibration(
    y: Outcomes, curves: Curves, sample_weight: Column | None = None, bins: int = 10, *, weight_type: str | None = None
) -> DCalibration:
    """Test whether predicted survival at each row's own event time is uniform (Haider et al. 2020).

    A censored row is spread evenly over the values that its event could still take, which makes the test
    conservative. Any cause counts as the event, and delayed entry and interval censoring are allowed for. With
    sampling weights, or several rows per subject, the statistic is divided by the design effect (Rao and Scott 1981).
    Curves that took their baseline from these outcomes are refused.

    Args:
        y: The outcomes, from `ks.outcomes`.
        curves: One curve for each row of `y`.
        sample_weight: One weight per row, of the type `weight_type`.
        bins: How many equal parts 0 to 1 is cut into.
        weight_type: `"frequency"` or `"sampling"`, as in `ks.evaluate`.

    Returns:
        A named tuple of `statistic`, `p_value` and `shares`, `(bins,)`.

    Example:
        >>> _, y, truth = ks.datasets.frailty(1_000)
        >>> too_gloomy = ks.Curves.from_survival(truth.edges, truth.survival(truth.edges) ** 2)
        >>> [ks.metrics.d_calibration(y, curves).p_value < 0.05 for curves in (truth, too_gloomy)]
        [False, True]
    """
    check_count("bins", bins, least=2)
    cohort = Cohort(y, sample_weight, weight_type, restart=isinstance(curves, Restarted))
    curves = cohort.match(curves)
    require_shape(curves, "D-calibration")
    require_own_baseline(curves, [None], None)

    in_bins = _spread_over_bins(*_survival_ranges(cohort, curves), bins)
    counts = cohort.weight @ in_bins
    pearson = np.sum((counts - counts.mean()) ** 2) / counts.mean()
    statistic = float(pearson / _design_effect(cohort, in_bins))
    warn_if_apparent(cohort.outcome, curves)
    return DCalibration(statistic, float(special.chdtrc(bins - 1, statistic)), counts / counts.sum())


def _survival_ranges(cohort: Cohort, curves: Curves) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest that each row's survival at its event can be, given that it survived to its entry.

    That is one value for an event, and anything lower for a censored row. An event in a heap takes the whole drop
    of its curve there, since the heap's events have no order; and one in a window takes the drop across that.
    """
    outcome = cohort.outcome
    end = cohort.reach(curves)
    seen = (outcome.event > 0) & (outcome.time <= end)
    entry = np.minimum(outcome.entry, end)
    entry = np.where(entry > 0, onto_curves(entry, curves), 0.0)
    after = onto_curves(np.minimum(outcome.time, end), curves)
    before = np.where(seen, np.maximum(_start_of_instant(after, curves.edges), entry), after)
    before = np.where(outcome.in_a_window, np.minimum(outcome.known_free, end), before)

    hazards = curves.cumulative_hazard(np.stack([entry, before, after], 1))
    highest, at_exit = np.maximum(np.exp(hazards[:, :1] - hazards[:, 1:]), _LEAST_SURVIVAL).T
    return np.where(seen, at_exit, 0.0), highest


def _start_of_instant(times: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For a time that ends an instant, its start; for any other, the time itself."""
    interval, fraction = locate(np, edges, times)
    ends_an_instant = are_instants(edges)[interval] & (fraction == 1)
    return np.where(ends_an_instant, edges[interval], times)


def _spread_over_bins(lowest: np.ndarray, highest: np.ndarray, bins: int) -> np.ndarray:
    """The part of each row that falls in each bin, `(rows, bins)`, if it is uniform over its range."""
    cuts = np.linspace(0, 1, bins + 1)[1:]
    width = np.maximum(highest - lowest, _LEAST_SURVIVAL)[:, None]
    part_below = np.clip((cuts - lowest[:, None]) / width, 0, 1)
    below_cut = np.where(highest[:, None] <= cuts, 1.0, part_below)
    return np.diff(below_cut, axis=1, prepend=0)


def _design_effect(cohort: Cohort, in_bins: np.ndarray) -> float:
    """How many times the counts' variance exceeds what independent rows would give. Four copies of each row give 4."""
    departures = in_bins - 1 / in_bins.shape[1]
    between_subjects = sum(map(cohort.variance, departures.T))
    between_rows = np.sum(cohort.weight @ departures**2)
    return between_subjects / between_rows if between_subjects > 0 else 1.0
