"""Which pairs of rows concordance compares, how much each weighs, and each row's influence on the result.

Concordance is the weight of the concordant pairs over that of the comparable ones. Each method is one weighting of
the same pairs, so they are counted once for all methods: arrays of weights here are `(methods, rows)`.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from kerassurv._core.curves import Curves
from kerassurv._core.restarted import Restarted
from kerassurv.metrics.cohort import NO_FORECASTS, Cohort, Estimate
from kerassurv.metrics.counting import count_concordant
from kerassurv.metrics.pairs import Pairs
from kerassurv.metrics.times import onto_curves


class _Events(NamedTuple):
    """The events that are compared, in order of time. A weight is 0 past its method's limit, and has 1 / G in it."""

    rows: np.ndarray
    times: np.ndarray
    weight: np.ndarray


class _Kind(NamedTuple):
    """One kind of pair, and the powers of 1 / G in its weight: at the event's time, and at the other row's."""

    pairs: Pairs
    event_power: int
    row_power: int


def concordances(
    cohort: Cohort, curves: Curves, cause: int | None, limits: Mapping[str, float], influence: bool = True
) -> dict[str, Estimate]:
    """The concordance by each method, up to its time limit. Without `influence` it is quicker, and has no errors."""
    cohort.outcome.require_exact_times("Concordance")
    curves.check_times([*limits.values()])
    competing = (cohort.outcome.event > 0) & ~cohort.is_case(cause)
    if cohort.outcome.delayed and competing.any():
        raise ValueError(NO_FORECASTS)
    outcome = cohort.outcome
    elapsed = outcome.time if outcome.is_start_stop else outcome.time - outcome.entry
    counted = elapsed <= cohort.as_observed([*limits.values()])[:, None]
    by_method = dict(zip(limits, counted, strict=True))
    if not (cohort.restarted and "antolini" in limits) or competing.any():
        return _concordances(cohort, curves, cause, by_method, influence)

    # Pairs that count equally need no common start, so each event meets those at risk on the clock that it came with.
    assert isinstance(curves, Restarted)
    on_one_clock = Cohort(cohort.given, restart=False)
    whole = curves.source
    in_reach = by_method.pop("antolini") & (cohort.given.time <= on_one_clock.reach(whole))
    found = _concordances(on_one_clock, whole, cause, {"antolini": in_reach}, influence)
    return found | (_concordances(cohort, curves, cause, by_method, influence) if by_method else {})


def _concordances(
    cohort: Cohort, curves: Curves, cause: int | None, limits: Mapping[str, np.ndarray], influence: bool
) -> dict[str, Estimate]:
    """`limits` has, for each method, which rows end within its time limit."""
    outcome = cohort.outcome
    competing = (outcome.event > 0) & ~cohort.is_case(cause)
    inverse = np.stack([_inverse_censoring_weight(cohort, method) for method in limits])
    # In this order a row is followed by exactly the rows that outlast it: events come before censorings.
    order = np.lexsort((outcome.event == 0, outcome.time))
    events = _find_events(cohort, cause, order, inverse, np.stack([*limits.values()]))
    unknown = Estimate.unknown(len(cohort))
    if not len(events.rows):
        return dict.fromkeys(limits, unknown)

    kinds = [_outlasting(cohort, events, order, inverse, influence)]
    if competing.any():
        kinds.append(_already_ended(cohort, events, order[competing[order]], inverse, influence))
    if outcome.delayed:
        kinds.append(_not_yet_entered(cohort, events, influence))
    all_pairs = [kind.pairs for kind in kinds]
    cause_of_curves = cause if curves.causes > 1 else None
    count_concordant(curves, cause_of_curves, events.rows, onto_curves(events.times, curves), all_pairs)

    values, comparable = _concordant_share(cohort, events, all_pairs)
    if not influence:
        return {
            method: Estimate(value, unknown.influence) for method, value in zip(limits, values.tolist(), strict=True)
        }
    direct, over_g = _contributions(cohort, events, kinds, values, comparable)
    estimates = {}
    for number, method in enumerate(limits):
        by_row = direct[number] / cohort.weight
        if method == "ipcw":
            by_row += cohort.through_censoring(cohort.table.slot, over_g[number])
        estimates[method] = Estimate(values.item(number), by_row)
    return estimates


def _inverse_censoring_weight(cohort: Cohort, method: str) -> np.ndarray:
    """1 / G just before each row's time; or 1, for the method that counts pairs equally."""
    return 1 / cohort.table.uncensored(cohort.table.slot) if method == "ipcw" else np.ones(len(cohort))


def _find_events(
    cohort: Cohort, cause: int | None, order: np.ndarray, inverse: np.ndarray, within_limit: np.ndarray
) -> _Events:
    time = cohort.outcome.time
    counted = cohort.is_case(cause) & within_limit.any(0)
    rows = order[counted[order]]
    return _Events(rows, time[rows], cohort.weight[rows] * inverse[:, rows] * within_limit[:, rows])


def _outlasting(cohort: Cohort, events: _Events, order: np.ndarray, inverse: np.ndarray, by_row: bool) -> _Kind:
    """Each event against the rows followed for longer, or censored at its time. Both had to stay uncensored to then."""
    times = cohort.outcome.time[order]
    censored = cohort.outcome.event[order] == 0
    ended_by_then = np.searchsorted(times[~censored], events.times, "right")
    censored_before = np.searchsorted(times[censored], events.times, "left")
    event_weight = events.weight * inverse[:, events.rows]
    pairs = Pairs(order, ended_by_then + censored_before, event_weight, cohort.weight[None, order], by_row)
    return _Kind(pairs, event_power=2, row_power=0)


def _already_ended(cohort: Cohort, events: _Events, competing: np.ndarray, inverse: np.ndarray, by_row: bool) -> _Kind:
    """Each event against the rows that had a competing event by then, and so can never have this one."""
    latest_first = competing[::-1]
    start = np.searchsorted(-cohort.outcome.time[latest_first], -events.times)
    row_weight = cohort.weight[latest_first] * inverse[:, latest_first]
    return _Kind(Pairs(latest_first, start, events.weight, row_weight, by_row), event_power=1, row_power=1)


def _not_yet_entered(cohort: Cohort, events: _Events, by_row: bool) -> _Kind:
    """Rows that entered after an event were counted as outlasting it. A negative weight takes them off again."""
    entry = cohort.outcome.entry
    late = np.argsort(entry)[np.count_nonzero(entry == 0) :]
    start = np.searchsorted(entry[late], events.times)
    return _Kind(Pairs(late, start, events.weight, -cohort.weight[None, late], by_row), event_power=2, row_power=0)


def _concordant_share(cohort: Cohort, events: _Events, all_pairs: list[Pairs]) -> tuple[np.ndarray, np.ndarray]:
    """Each method's concordance, and the weight of its comparable pairs. Both are NaN if there are none."""
    concordant = np.sum([np.vecdot(pairs.event_weight, pairs.by_event) for pairs in all_pairs], 0)
    comparable = np.sum([np.vecdot(pairs.event_weight, pairs.all_by_event()) for pairs in all_pairs], 0)
    # Pairs that were added and taken off again leave this much behind.
    round_off = 1e-12 * cohort.weight.sum() * cohort.weight[events.rows].min()
    comparable = np.where(comparable > round_off, comparable, np.nan)
    return concordant / comparable, comparable


def _contributions(
    cohort: Cohort, events: _Events, kinds: list[_Kind], values: np.ndarray, comparable: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The derivatives of each method's concordance by the log of each row's weight, and by the log of its 1 / G."""
    values = values[:, None]
    comparable = comparable[:, None]
    direct, over_g = np.zeros((2, len(values), len(cohort)))
    for pairs, event_power, row_power in kinds:
        as_event = pairs.event_weight * (pairs.by_event - values * pairs.all_by_event()) / comparable
        as_row = pairs.row_weight * (pairs.by_row - values * pairs.all_by_row()) / comparable
        direct[:, events.rows] += as_event
        direct[:, pairs.rows] += as_row
        over_g[:, events.rows] += event_power * as_event
        over_g[:, pairs.rows] += row_power * as_row
    return direct, over_g
