"""Odd numbers in new rows, found by holding them to what training saw."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from kerassurv._core.problems import Problem
from kerassurv._intake.bounds import Bounds, are_codes
from kerassurv._intake.odd_values import (
    NamedValues,
    between,
    beyond,
    code_problem,
    impossible_problem,
    range_in_words,
    unit_problem,
)
from kerassurv._intake.summary import Summary, are_whole, sizes
from kerassurv._intake.training_values import check_training_values

_ROWS_FOR_UNITS = 2_000
_FEWEST_ROWS_FOR_UNITS = 5
# Pounds are 2.2 times kilograms. Populations seldom differ so much in a measure that is tight within each.
_LEAST_UNIT_RATIO = 1.8
_PLAIN_UNIT_RATIO = 10.0
_FEWEST_ROWS_FOR_A_PLAIN_RATIO = 20
_FEWEST_ROWS_FOR_A_CUT = 30
_LONGEST_SCALE = 12
_FEWEST_IN_A_HEAP = 3
# A change of unit leaves the skew of the logs as it was. The two sides of a cut differ in it by more than this.
_SKEW_ACROSS_A_CUT = 1.8


def check_new_values(
    names: list[str], numbers: np.ndarray, index: pd.Index, seen: Summary, bounds: Bounds, checked: np.ndarray
) -> Iterator[Problem]:
    """Hold new rows `(rows, columns)` to what training saw, in the columns that are `checked`."""
    if not numbers.size or not checked.any():
        return
    sample = numbers[:: 1 + len(numbers) // _ROWS_FOR_UNITS].T.astype(np.float64)
    ratios = np.where(checked, _unit_ratios(sample, seen), np.nan)
    # This one pass is all that sound rows cost.
    lowest, highest = _extremes(numbers)
    outside = (lowest < bounds.code_low) | (highest > bounds.code_high)
    outside |= (lowest < seen.lowest) & are_codes(lowest, bounds.unsigned)
    outside |= (highest > seen.highest) & are_codes(highest, bounds.unsigned)

    for number in np.flatnonzero((checked & outside) | ~np.isnan(ratios)).tolist():
        # Each pass down a column of a table that is stored by rows would read the whole table.
        column = NamedValues(names[number], np.ascontiguousarray(numbers[:, number]), index)
        usual = (seen.lowest[number], seen.highest[number])
        if _is_other_side_of_a_cut(sample[number], seen[[number]]):
            known = np.sort(column.values[~np.isnan(column.values)].astype(np.float64))
            yield _extrapolation_note(column.name, known, usual)
            yield from check_training_values(column, known, len(names))
        elif not np.isnan(ratios[number]):
            yield unit_problem(column, ratios[number], usual)
        else:
            codes, impossible = beyond(column.values, bounds, number)
            codes |= _heaped_codes(column.values, seen[[number]], bounds.unsigned[number])
            if codes.any():
                yield code_problem(column, codes, f"The training values ran from {between(usual)}.")
            if impossible.any():
                yield impossible_problem(column, impossible, f"the training values, which ran from {between(usual)}")


def _heaped_codes(values: np.ndarray, seen: Summary, unsigned: np.bool_) -> np.ndarray:
    """Which rows share a code just past the training range. One age of 99 can be real, but not one row in ten."""
    unseen = (values < seen.lowest[0]) | (values > seen.highest[0])
    distinct, counts = np.unique(values[unseen], return_counts=True)
    is_code = are_codes(distinct, unsigned)
    # About one new row in as many as training had falls past its range.
    by_chance = max(len(values) / seen.count[0], counts[~is_code].max(initial=0))
    # A column that is set to one value asks "what if".
    is_heap = (counts >= _FEWEST_IN_A_HEAP + 3 * by_chance) & (counts < len(values))
    return np.isin(values, distinct[is_code & is_heap])


def _extremes(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's least and greatest value, gaps aside."""
    rows, columns = numbers.shape
    stacked = max(1_024 // columns, 1)
    if not numbers.flags.c_contiguous or rows < 4 * stacked:
        return np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    # NumPy is several times slower down short rows than down long ones.
    even = rows - rows % stacked
    long_rows = numbers[:even].reshape(-1, stacked * columns)
    lows = np.vstack([np.fmin.reduce(long_rows).reshape(stacked, columns), numbers[even:]])
    highs = np.vstack([np.fmax.reduce(long_rows).reshape(stacked, columns), numbers[even:]])
    return np.fmin.reduce(lows), np.fmax.reduce(highs)


def _unit_ratios(sample: np.ndarray, seen: Summary) -> np.ndarray:
    """New sizes over training sizes, for each column that looks like its training self scaled; NaN for the others.

    A subgroup, such as the oldest patients, is shifted too. But it stays in the range, and it has another shape.
    """
    if sample.shape[1] < _FEWEST_ROWS_FOR_UNITS:
        return np.full(len(sample), np.nan)
    _, typical, large = sizes(sample)
    ratio = typical / seen.typical
    factor = np.maximum(ratio, 1 / ratio)

    counted = np.count_nonzero(np.abs(sample) > 0, axis=1)
    size = np.abs(sample)
    unusual = np.where((ratio > 1)[:, None], size > seen.large[:, None], (size > 0) & (size < seen.small[:, None]))
    unseen = (size > 0) & ((sample < seen.lowest[:, None]) | (sample > seen.highest[:, None]))
    moved_out = (unusual.sum(1) >= 0.75 * counted) & (unseen.sum(1) >= 0.25 * counted)

    tail = np.log(large / typical)
    training_tail = np.log(seen.large / seen.typical)
    same_shape = (tail > 0.6 * training_tail) & (0.6 * tail < training_tail)
    # Dividing whole numbers leaves fractions.
    could_be_scaled = (ratio > 1) | (seen.whole == 0) | ~are_whole(sample)
    plain = (factor > _PLAIN_UNIT_RATIO) & (counted >= _FEWEST_ROWS_FOR_A_PLAIN_RATIO) & same_shape & could_be_scaled

    varied = (tail > 0.2 * training_tail) & (training_tail > 0) & (counted >= _FEWEST_ROWS_FOR_UNITS)
    scaled = plain | ((factor > _LEAST_UNIT_RATIO) & moved_out & varied)
    return np.where(scaled, ratio, np.nan)


def _is_other_side_of_a_cut(values: np.ndarray, seen: Summary) -> bool:
    """Whether one column's new values start where its training values stopped, as when a sorted file is split."""
    known = np.sort(values[~np.isnan(values)])
    if len(known) < _FEWEST_ROWS_FOR_A_CUT:
        return False
    # A slip at either end must not hide the cut.
    first = known[len(known) // 50]
    last = known[-1 - len(known) // 50]
    # A short scale that has moved by one is coded another way.
    if seen.whole[0] and max(last, seen.highest[0]) - min(first, seen.lowest[0]) < _LONGEST_SCALE:
        return False
    slack = min(seen.highest[0] - seen.lowest[0], last - first) / 4 + seen.whole[0]
    above = seen.q95[0] <= first <= seen.highest[0] + slack
    below = seen.lowest[0] - slack <= last <= seen.q05[0]

    small, typical, large = sizes(known[None])
    # Each is one side's upper tail times the other's lower tail, so that a tail of 0 divides nothing.
    new_leans_up = (np.log(large / typical) * np.log(seen.typical / seen.small))[0]
    old_leans_up = (np.log(seen.large / seen.typical) * np.log(typical / small))[0]
    # No change of unit makes zeros appear or vanish.
    if above:
        return bool(new_leans_up > _SKEW_ACROSS_A_CUT * old_leans_up or seen.q05[0] == 0 < first)
    return bool(below and (old_leans_up > _SKEW_ACROSS_A_CUT * new_leans_up or first == 0 < seen.q05[0]))


def _extrapolation_note(name: str, known: np.ndarray, usual: tuple[float, float]) -> Problem:
    what = (
        f"Column {name!r} runs from {range_in_words(known)} here, and ran from {between(usual)} in training, so the "
        "model has seen nobody like these rows."
    )
    return Problem(what, ("If one sorted table was split in two, shuffle it first.",), name, blocks=False)
