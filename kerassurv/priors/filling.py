"""Filling the gaps in an equation's inputs.

A row with a gap is evaluated once for each of its donors, with the donor's values in the gaps, and the results are
averaged. Every term then sees the same value of an input, so terms that cancel still do.
"""

import warnings
from collections.abc import Callable

import numpy as np

from kerassurv._core.messages import listing, rows_where
from kerassurv._core.problems import Option, Problem, Refusal
from kerassurv.priors.donors import FEWEST_DONORS, Pairs, find_donors
from kerassurv.priors.inputs import Columns, Inputs
from kerassurv.priors.values import Gaps, Values

Evaluate = Callable[[Inputs], np.ndarray]
_CELLS_AT_ONCE = 2_000_000


def fill_unknown(values: Values, columns: Columns, evaluate: Evaluate) -> np.ndarray:
    """The mean of `evaluate` over the donors of each row in which `values` is unknown, `(unknown rows, outputs)`.

    Args:
        values: The equation on the whole table as it was given, `(rows, outputs)`.
        columns: That table.
        evaluate: What to average, `(len(inputs), outputs)`. It is NaN where a donor's values do not suit the row.
    """
    gaps = {name: gap for name, gap in sorted(values.gaps.items()) if gap.any()}
    takers = np.flatnonzero(values.unknown)
    outputs = values.numbers.shape[1]
    blocks = [_average(pairs, columns, evaluate, outputs) for pairs in find_donors(columns, gaps, takers)]
    means = np.concatenate(blocks)

    unfilled = np.isnan(means).any(1)
    if unfilled.any():
        raise _too_few_donors(columns, gaps, takers[unfilled])
    warnings.warn(
        f"The prior's inputs {listing(gaps, 10)} have gaps in {rows_where(values.unknown, columns.table.index)}. "
        "Those were filled from the rows that are most alike in its other inputs.",
        stacklevel=2,
    )
    return means


def _average(pairs: Pairs, columns: Columns, evaluate: Evaluate, outputs: int) -> np.ndarray:
    """`(takers, outputs)`; NaN for a row with too few donors."""
    takers = len(pairs.takers)
    totals = np.zeros((takers, outputs))
    counts = np.zeros(takers)
    step = max(_CELLS_AT_ONCE // outputs, 1)
    for start in range(0, len(pairs.slot), step):
        part = slice(start, start + step)
        slot = pairs.slot[part]
        results = evaluate(Inputs(columns, pairs.takers[slot], pairs.donors[part]))
        usable = ~np.isnan(results).any(1)
        np.add.at(totals, slot[usable], results[usable])
        counts += np.bincount(slot[usable], minlength=takers)

    enough = (np.bincount(pairs.slot, minlength=takers) >= FEWEST_DONORS) & (counts > 0)
    return totals / np.where(enough, counts, np.nan)[:, None]


def _too_few_donors(columns: Columns, gaps: Gaps, rows: np.ndarray) -> Refusal:
    names = [name for name, gap in gaps.items() if gap[rows].any()]
    where = rows_where(np.isin(np.arange(len(columns.table)), rows), columns.table.index)
    what = (
        f"The prior needs column {listing(names, 10)}, which is missing in {where}. A gap is filled from at least "
        f"{FEWEST_DONORS} other rows whose values suit the equation, and there are too few."
    )
    remedy = ("Fill it in, pass these rows along with more of the cohort, or ", Option("skip_incomplete"), ".")
    return Refusal(Problem(what, remedy, names[0], rows))
