"""How well curves rank rows: time-dependent concordance and AUC."""

import numpy as np

from kerassurv._core.causes import Cause
from kerassurv._core.curves import Curves
from kerassurv._core.messages import check_choice
from kerassurv._core.types import Column, Outcomes, Times
from kerassurv.metrics.caveats import warn_if_apparent
from kerassurv.metrics.cohort import Cohort, Estimate
from kerassurv.metrics.comparable import concordances
from kerassurv.metrics.horizons import at_each
from kerassurv.metrics.ranking import rankable, ranks_of


def concordance(
    y: Outcomes,
    curves: Curves,
    cause: Cause = None,
    sample_weight: Column | None = None,
    method: str = "antolini",
    until: float | None = None,
) -> float:
    """The share of comparable pairs in which the row with the event had the higher risk at that time.

    An event is compared with every row followed for longer or censored at the same time, and with every
    row that had a competing event by then. Two events of the cause at one time are not compared. Tied
    risks count a half. With delayed entry, a row is compared only once it has entered; but with `"ipcw"`, or for one
    of several causes, rows are compared at equal times since their entries.

    Curves that give risks only at published times are ranked on those, interpolated linearly between them.

    Args:
        y: The outcomes, from `ks.outcomes`.
        curves: One curve for each row of `y`.
        cause: The cause to score, by number or label. If it is left out, any event counts.
        sample_weight: One weight per row. Frequency and sampling weights give the same result.
        method: `"antolini"` counts pairs equally (Antolini, Boracchi and Biganzoli 2005); `"ipcw"` weights them for
            censoring (eq. 23 of the KL paper).
        until: Leave out events that come later than this after entry. By default it is the curves' horizon.

    Example:
        >>> y = ks.outcomes([1, 3, 6, 8], [1, 1, 0, 0])
        >>> curves = ks.Curves.from_incidence([8], [0.6, 0.8, 0.4, 0.2])
        >>> ks.metrics.concordance(y, curves)  # of five pairs, only the two events are in the wrong order
        0.8
    """
    check_choice("method", method, ("antolini", "ipcw"))
    cohort = Cohort.for_ranking(y, sample_weight, curves)
    cause = cohort.cause_number(cause, curves)
    curves = cohort.match(curves, cause)
    limit = cohort.reach(curves) if until is None else until
    ranked = rankable(cohort, curves, cause)
    value = concordances(cohort, ranked, cause, {method: limit}, influence=False)[method].value
    if np.isnan(value):
        raise ValueError("No pair of rows can be compared: that needs an event while another row is at risk.")
    warn_if_apparent(cohort.outcome, curves)
    return value


def auc(
    y: Outcomes, curves: Curves, times: Times, cause: Cause = None, sample_weight: Column | None = None
) -> float | np.ndarray:
    """The chance that a case by each time had a higher risk than a row that was not, weighted for censoring.

    This is the cumulative/dynamic AUC of Blanche, Dartigues and Jacqmin-Gadda (2013). Rows with a competing event
    count as controls, and tied risks count a half.

    Args:
        y: The outcomes, from `ks.outcomes`.
        curves: One curve for each row of `y`.
        times: One horizon, or a list of them.
        cause: The cause to score, by number or label. If it is left out, any event counts.
        sample_weight: One weight per row. Frequency and sampling weights give the same result.

    Returns:
        A number for one horizon, or an array `(times,)`. It is NaN at a time with no cases or no controls.

    Example:
        >>> y = ks.outcomes([1, 3, 6, 8], [1, 1, 0, 0])
        >>> curves = ks.Curves.from_incidence([5], [0.8, 0.3, 0.4, 0.2])
        >>> ks.metrics.auc(y, curves, [2, 5])  # by time 5, one of four pairs is in the wrong order
        array([1.  , 0.75])
    """
    cohort = Cohort(y, sample_weight, curves=curves)
    cause = cohort.cause_number(cause, curves)
    return at_each(auc_at, cohort, cohort.match(curves, cause), times, cause)


def auc_at(cohort: Cohort, risk: np.ndarray, time: float, cause: int | None) -> Estimate:
    case, inverse, step = cohort.status_at(time, cause)
    rank = ranks_of(risk)
    weight = cohort.weight * inverse
    cases = np.bincount(rank, weight * case)
    controls = np.bincount(rank, weight * ~case)
    if not cases.any() or not controls.any():
        return Estimate.unknown(len(cohort))

    controls_below = _share_below(controls)
    cases_above = 1 - _share_below(cases)
    value = cases @ controls_below / cases.sum()
    # A row's influence is how much better than average its own pairs are.
    as_case = (controls_below - value) / cases.sum()
    as_control = (cases_above - value) / controls.sum()
    return cohort.weighted(value, inverse * np.where(case, as_case[rank], as_control[rank]), step)


def _share_below(weight_by_rank: np.ndarray) -> np.ndarray:
    """The share of the weight below each rank, with half of that at the rank itself."""
    return (np.cumsum(weight_by_rank) - weight_by_rank / 2) / weight_by_rank.sum()
