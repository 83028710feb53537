"""Refusing an equation whose scores lie so far from its centre that an input's unit, or the centre, must be wrong."""

from typing import NamedTuple

import numpy as np

from kerassurv.priors.inputs import Columns
from kerassurv.priors.scaling import scaled_inputs, surely_scaled


class _Bounds(NamedTuple):
    """What is absurd: a score this far from the centre, together with a cumulative hazard this extreme."""

    above_centre: float
    highest_hazard: float
    below_centre: float
    lowest_hazard: float


# A few people can be much further from the centre than nine tenths of a cohort can.
_FOR_A_FEW_ROWS = _Bounds(above_centre=10, highest_hazard=1_000, below_centre=15, lowest_hazard=1e-9)
_FOR_A_COHORT = _Bounds(above_centre=3, highest_hazard=7, below_centre=10, lowest_hazard=1e-6)
_ROWS_IN_A_COHORT = 20
_NEARLY_ALL = 0.9

# With inputs that are known to be scaled, much less is evidence.
_LEAST_SHIFT = 0.25
_PLAIN_SHIFT = 1.5
_FLAT_SCORES = 0.15
_USUAL_HAZARDS = (0.02, 4.0)


def check_scores(scores: np.ndarray, centre: float, log_baseline: np.ndarray, columns: Columns) -> None:
    """Refuse scores that are not those for which the equation was made.

    Args:
        scores: `(rows,)`, with NaN where a gap leaves one unknown.
        centre: The score at which the baseline holds.
        log_baseline: The log of the cumulative hazard at that score, at each time at which it is above 0.
        columns: The inputs that made the scores.
    """
    # The bounds keep the squares in a standard deviation finite.
    shifts = np.clip(scores[~np.isnan(scores)] - centre, -1e100, 1e100)
    if not shifts.size or not log_baseline.size:
        return
    mean = f"its mean score is {shifts.mean() + centre:.4g}, and its `centre` is {centre:g}"
    extreme = _extreme_risk(shifts, log_baseline)
    if extreme is not None or _suggests_raw_units(shifts, centre, log_baseline[-1]):
        scaled = surely_scaled(columns)
        if scaled:
            raise scaled_inputs(scaled, mean)
    if extreme is not None:
        raise ValueError(
            f"The prior gives nearly every row a risk of about {extreme}: {mean}. Check that its inputs are in the "
            f"units of the paper ({_typical_values(columns)}), and that `centre`, or the baseline, is the paper's."
        )


def check_hazards(early: np.ndarray, last: np.ndarray, columns: Columns) -> None:
    """The same for an equation that has no centre, from each row's cumulative hazard early on and at the end."""
    known = ~np.isnan(last)
    if not known.any():
        return
    bounds = _FOR_A_COHORT if known.sum() >= _ROWS_IN_A_COHORT else _FOR_A_FEW_ROWS
    all_at_once = np.mean(early[known] > bounds.highest_hazard) >= _NEARLY_ALL
    if not all_at_once and np.mean(last[known] < bounds.lowest_hazard) < _NEARLY_ALL:
        return
    evidence = f"nearly every row a risk of about {int(all_at_once)}"
    if scaled := surely_scaled(columns):
        raise scaled_inputs(scaled, f"it gives {evidence}")
    raise ValueError(
        f"The prior gives {evidence}. Check that its inputs are in the units of the paper "
        f"({_typical_values(columns)}), and the signs of its coefficients, its intercept and its unit of time."
    )


def _extreme_risk(shifts: np.ndarray, log_baseline: np.ndarray) -> int | None:
    """0 or 1, if nearly every risk is absurdly close to that."""
    bounds = _FOR_A_COHORT if len(shifts) >= _ROWS_IN_A_COHORT else _FOR_A_FEW_ROWS
    low, middle, high = np.quantile(shifts, [1 - _NEARLY_ALL, 0.5, _NEARLY_ALL])
    # In a deadly disease every risk reaches 1 in the end, but not by the first published time.
    at_once = middle + log_baseline[0] > 0
    if at_once and middle > bounds.above_centre and low + log_baseline[-1] > np.log(bounds.highest_hazard):
        return 1
    if middle < -bounds.below_centre and high + log_baseline[-1] < np.log(bounds.lowest_hazard):
        return 0
    return None


def _suggests_raw_units(shifts: np.ndarray, centre: float, log_hazard: float) -> bool:
    """Scaling takes away the inputs' means, which a centre allows for, and most of their spread."""
    spread = shifts.std()
    if centre != 0:
        return bool(abs(shifts.mean()) > np.clip(2 * spread, _LEAST_SHIFT, _PLAIN_SHIFT))
    # With no centre, it is the baseline that allows for the means.
    lowest, highest = np.log(_USUAL_HAZARDS)
    return bool(spread < _FLAT_SCORES and not lowest < shifts.mean() + log_hazard < highest)


def _typical_values(columns: Columns) -> str:
    known = {name: values[~np.isnan(values)] for name, values in columns.as_numbers.items()}
    medians = [f"{name!r} is about {np.median(values):.4g}" for name, values in known.items() if values.size]
    return "here " + ", ".join(medians[:10]) if medians else "it has no numeric ones"
