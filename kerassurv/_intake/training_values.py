"""Odd numbers in a training column, found by holding each suspect to the bounds that the other values set."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from kerassurv._core.messages import listing, rows_where
from kerassurv._core.problems import Option, Problem
from kerassurv._intake.bounds import Bounds, are_codes, leniency
from kerassurv._intake.odd_values import NamedValues, as_typed, beyond, code_problem, impossible_problem, range_in_words
from kerassurv._intake.summary import Summary

_FEWEST_IN_A_SPIKE = 3
_FEWEST_IN_AN_INNER_SPIKE = 5
_SPIKE_OVER_NEIGHBOURS = 10
# More values than this far from the rest are no slip. They are a second group, which may be real.
_MOST_SLIPS = 0.02
_MOST_IF_FEW_ROWS = 2
_FEWEST_IN_ANOTHER_UNIT = 5
_MOST_RUNGS = 12
_FEWEST_VALUES_BESIDE_A_HEAP = 6
_MOST_HEAPS = 3
_LEAP_OF_A_SLIP_IN_TIME = 5
_FEWEST_OTHER_TIMES = 21
_SURVEY_CODES = (7, 8, 9, 66, 77, 88, 96, 97, 98, 99)

_ID_IN_NAME = re.compile(
    r"(\b|_)(id|ids|pid|uid|mrn|ssn|no|nr|num|number|key|index|unnamed)(\b|_)|(pat|subj|case)\w*id\b"
    r"|^(patient|subject|participant|person|customer|record|case|accession|eid|seqn)$"
)
# By its values alone, a weight of 0 for "not measured" cannot be told from a dose of 0 for "not given".
_NEVER_ZERO = re.compile(
    r"(?<![a-z])(age|bmi|weight|height|[sd]?bp|pressure|chol\w*|glucose|creat\w*|albumin|ha?emoglobin|year)(?![a-z])"
)
# Measured whole numbers would repeat at least this often, so that none repeating is no chance.
_REPEATS_EXPECTED = 10


def suspects(ordered: np.ndarray, seen: Summary, columns: int) -> np.ndarray:
    """The columns that are worth a closer look, among `(columns, rows)` that are each sorted."""
    widest_gap = np.fmax.reduce(np.diff(ordered, axis=1), axis=1, initial=0)
    leaps = widest_gap > (seen.q95 - seen.q05) * leniency(columns) / 4
    stray_sign = (seen.lowest < 0) & (seen.q05 >= 0) & (leniency(columns) == 1)
    code_on_an_end = are_codes(seen.lowest, seen.median >= 0) | are_codes(seen.highest, unsigned=False)
    negative_heap = (seen.lowest < 0) & (seen.firm_low == 1) & (leniency(columns) == 1)
    odd = leaps | stray_sign | negative_heap | code_on_an_end | _hold_repeated_codes(ordered)
    return odd & ~np.isnan(seen.count) & ~_is_short_scale(seen)


def check_training_values(column: NamedValues, ordered: np.ndarray, columns: int) -> Iterator[Problem]:
    """`ordered` is the column's sorted values, without gaps and without repeats within a subject."""
    codes = _find_codes(ordered, columns)
    codes = np.append(codes, _far_heaps(column.name, ordered[~np.isin(ordered, codes)], columns))
    rest = ordered[~np.isin(ordered, codes)]
    kept = _without_outliers(rest, columns)
    others = range_in_words(kept)
    if len(codes):
        yield code_problem(column, np.isin(column.values, codes), f"The other values run from {others}.")
    if len(kept) < len(rest):
        far = ((column.values < kept[0]) | (column.values > kept[-1])) & ~np.isin(column.values, codes)
        yield impossible_problem(column, far, f"the other values, which run from {others}")
    elif (boundary := _boundary_between_units(kept)) is not None:
        yield _mixed_units_problem(column, kept, boundary)


def check_times(time: np.ndarray, index: pd.Index) -> Iterator[Problem]:
    """A follow-up of 9999, where nobody else's is half as long, is a code. A few that are far longer are slips."""
    is_code = time >= 99
    is_code[is_code] = are_codes(time[is_code], unsigned=False)
    others = time[~is_code]
    if len(others) < _FEWEST_OTHER_TIMES or not others.any():
        return
    is_code &= time > 2 * others.max()
    is_slip = (time > _longest_sound_time(time[~is_code])) & ~is_code
    for rows, verdict in ((is_code, "a code for a missing value"), (is_slip, "a slip or another unit")):
        if rows.any():
            times = listing(as_typed(np.unique(time[rows])))
            what = (
                f"The follow-up time is {times} in {rows_where(rows, index)}, which looks like {verdict}. "
                f"The other times run from {range_in_words(time[~is_code & ~is_slip])}."
            )
            remedy = ("If it is, ", Option("skip_incomplete"), ". If it is right, ", Option("trust_all"), ".")
            yield Problem(what, remedy, None, np.flatnonzero(rows))


def _longest_sound_time(time: np.ndarray) -> float:
    """The time before a leap near the end that the tail up to there cannot explain; or else the longest."""
    ordered = np.sort(time[time > 0])
    most = _most_slips(len(ordered))
    tail = ordered[len(ordered) - most - 1 :]
    for cut in most - np.flatnonzero(tail[1:] > _LEAP_OF_A_SLIP_IN_TIME * tail[:-1]):
        if _is_a_slip(ordered[-cut], ordered[:-cut], columns=1):
            return float(ordered[-cut - 1])
    return float(ordered[-1])


def look_like_ids(names: list[str], ordered: np.ndarray, seen: Summary) -> Iterator[int]:
    """The columns of whole numbers that tell the subjects apart too well to be measurements."""
    for number in np.flatnonzero(seen.whole == 1):
        count = int(seen.count[number])
        repeats = np.count_nonzero(np.diff(ordered[number, :count]) == 0)
        # The birthday problem, on the span of the middle 90%.
        span = max((seen.q95[number] - seen.q05[number]) / 0.9, 1)
        expected = min(count**2 / (2 * span), count / 3)
        too_distinct = expected >= _REPEATS_EXPECTED and repeats <= expected / 20
        if too_distinct or (repeats <= count / 50 and _is_named_as_an_id(names[number])):
            yield int(number)


def id_problem(name: str, ordered: np.ndarray) -> Problem:
    known = ordered[~np.isnan(ordered)]
    what = f"Column {name!r} gives each subject another whole number ({range_in_words(known)}), so it looks like an id."
    remedy = (Option("drop", (name,)), ". If it is a measurement, ", Option("trusted", (name,)), ".")
    return Problem(what, remedy, name)


def _as_words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _is_named_as_an_id(name: str) -> bool:
    words = _as_words(name)
    # "number_of_visits" and "num_cells" are counts.
    is_count = re.match(r"(no|nr|num|number)[\W_]+\w", words)
    return bool(_ID_IN_NAME.search(words[is_count.end() - 1 :] if is_count else words))


def _is_short_scale(seen: Summary) -> np.ndarray:
    return (seen.whole == 1) & (seen.highest - seen.lowest <= 2)


def _hold_repeated_codes(ordered: np.ndarray) -> np.ndarray:
    step = _FEWEST_IN_AN_INNER_SPIKE - 1
    column, place = np.nonzero(ordered[:, :-step:step] == ordered[:, step::step])
    return np.isin(np.arange(len(ordered)), column[are_codes(ordered[column, place * step], unsigned=False)])


def _bounds_of(values: np.ndarray, columns: int) -> Bounds:
    return Bounds.of(Summary.of(values[None]), columns)


def _find_codes(ordered: np.ndarray, columns: int) -> np.ndarray:
    distinct, counts = np.unique(ordered, return_counts=True)
    candidate = are_codes(distinct, unsigned=are_codes(distinct[distinct < 0], unsigned=True).all())
    real = distinct[~candidate]
    if not len(real) or _is_signed_scale(distinct) or _are_prices(distinct, real):
        return real[:0]
    # A candidate in the other values' range, or just beside it, belongs to them unless it is a spike.
    inside = (distinct >= real[0] - (real[0] < 0)) & (distinct <= real[-1] + _next_step(real))
    rest = ordered[(ordered >= distinct[inside][0]) & (ordered <= distinct[inside][-1])]

    codes = beyond(distinct, _bounds_of(rest, columns), 0)[0]
    for place in np.flatnonzero(candidate & ~codes).tolist():
        if inside[place]:
            codes[place] = _is_inner_spike(distinct, counts, place)
        else:
            codes[place] = counts[place] >= _FEWEST_IN_A_SPIKE and _is_outer_spike(distinct[place], counts[place], rest)
    return distinct[codes | _follow_a_scale(distinct, counts)]


def _is_signed_scale(distinct: np.ndarray) -> bool:
    """Every step from -2 to 2, as of a copy number or an opinion."""
    return np.array_equal(distinct, np.arange(-2, 3))


def _are_prices(distinct: np.ndarray, real: np.ndarray) -> bool:
    """Where every value ends in 9, as in 199, 499 and 999, one more 9 says nothing."""
    return len(real) > 1 and bool(((distinct > 0) & (distinct % 10 == 9)).all()) and distinct[-1] < 10 * real[-1]


def _far_heaps(name: str, ordered: np.ndarray, columns: int) -> list[float]:
    """A study's own codes, such as 666 or -3: values that many rows share, and that the rest make impossible."""
    distinct, counts = np.unique(ordered, return_counts=True)
    is_heap = counts >= _FEWEST_IN_A_SPIKE
    # A heap on a fraction below the rest is the 0 of an amount that was scaled or logged.
    is_heap &= (distinct == np.floor(distinct)) | (distinct > np.median(distinct))
    is_heap &= (distinct != 0) | bool(_NEVER_ZERO.search(_as_words(name)))
    # A percentage ends on 100.
    is_heap &= distinct != 100

    # Several codes may lie together, and would each make the others look possible.
    heaps: list[float] = []
    for inward in (slice(None, None, -1), slice(None)):
        outermost = distinct[inward][:_MOST_HEAPS]
        heaped = int(np.cumprod(is_heap[inward][:_MOST_HEAPS]).sum())
        for taken in range(min(heaped, len(distinct) - len(heaps) - _FEWEST_VALUES_BESIDE_A_HEAP), 0, -1):
            rest = ordered[~np.isin(ordered, [*heaps, *outermost[:taken]])]
            value = outermost[taken - 1]
            if _stands_apart(value, rest) and _is_a_slip(value, rest, columns):
                heaps += outermost[:taken].tolist()
                break
    return heaps


def _stands_apart(value: float, rest: np.ndarray) -> bool:
    """Whether it is more than the next step of the sorted values."""
    return bool(max(rest[0] - value, value - rest[-1]) > 2 * np.median(np.diff(np.unique(rest))))


def _next_step(distinct: np.ndarray) -> float:
    """How far past the last value the next may lie. A few prices or doses are far apart."""
    is_ladder = 3 <= len(distinct) <= _MOST_RUNGS and np.median(np.diff(distinct)) > 2
    return 2 * float(np.diff(distinct).max()) if is_ladder else 2.0


def _follow_a_scale(distinct: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Which values are a survey's codes ("refused", "does not apply", "unknown") after its real answers."""
    late = np.isin(distinct, _SURVEY_CODES)
    scale = distinct[~late]
    if not late.any() or len(scale) < 2 or (np.diff(scale) != 1).any():
        return np.zeros_like(late)
    stands_apart = distinct[late][0] - scale[-1] >= 3 and len(scale) <= _MOST_RUNGS
    # A count thins out toward its end, and may then leap by chance.
    ends_sharply = counts[~late][-1] >= max(_FEWEST_IN_A_SPIKE, 0.03 * counts.sum())
    return late & bool(stands_apart and ends_sharply and counts[late].sum() >= _FEWEST_IN_A_SPIKE)


def _is_outer_spike(value: float, count: int, rest: np.ndarray) -> bool:
    """Many rows on one value, beyond a tail that had thinned out."""
    if len(np.unique(rest)) < 3:
        return False
    end = rest[0] if value < rest[0] else rest[-1]
    nearest = np.sort(np.abs(rest - end))
    # As many real values lie within this distance of the end as the spike holds.
    return bool(count <= len(rest) and nearest[count - 1] > 0 and _stands_apart(value, rest))


def _is_inner_spike(distinct: np.ndarray, counts: np.ndarray, place: int) -> bool:
    """Many rows on one long code, in a column where no other value near it is so common. Prices have several."""
    is_long = abs(distinct[place]) >= 99 or distinct[place] == -9
    if not is_long or counts[place] < _FEWEST_IN_AN_INNER_SPIKE or len(distinct) < 20:
        return False
    near = slice(max(place - 10, 0), place + 11)
    neighbours = counts[near][~are_codes(distinct[near], unsigned=False)]
    return bool(counts[place] >= max(_SPIKE_OVER_NEIGHBOURS * np.median(neighbours), 3 * neighbours.max()))


def _without_outliers(ordered: np.ndarray, columns: int) -> np.ndarray:
    """The values that are left once a few, which the rest make impossible, are cut from each end."""
    most = _most_slips(len(ordered))
    for upper in (True, False):
        outward = ordered if upper else -ordered[::-1]
        tail = outward[len(outward) - most - 1 :]
        reach = np.maximum(tail[:-1] - np.median(outward), 1e-300)
        # Only a leap as long as the tail before it can be beyond the bounds; or one across 0.
        leaps = np.flatnonzero((np.diff(tail) > reach / 2) | ((tail[:-1] <= 0) & (tail[1:] > 0)))
        for cut in most - leaps[:10]:
            rest = ordered[:-cut] if upper else ordered[cut:]
            suspect = ordered[-cut] if upper else ordered[cut - 1]
            if _is_a_slip(suspect, rest, columns):
                ordered = rest
                break
    return ordered


def _most_slips(count: int) -> int:
    return min(max(int(_MOST_SLIPS * count), _MOST_IF_FEW_ROWS), count // 10)


def _is_a_slip(value: float, rest: np.ndarray, columns: int) -> bool:
    bounds = _bounds_of(rest, columns)
    return bool(value < bounds.low[0] or value > bounds.high[0])


def _boundary_between_units(ordered: np.ndarray) -> float | None:
    """A value between two groups that are each tight, far apart, and alike but for their scale."""
    if ordered[0] <= 0 or len(ordered) < 4 * _FEWEST_IN_ANOTHER_UNIT:
        return None
    logs = np.log(ordered)
    cut = int(np.diff(logs).argmax()) + 1
    groups = (logs[:cut], logs[cut:])
    if min(len(np.unique(group)) for group in groups) < _FEWEST_IN_ANOTHER_UNIT:
        return None
    narrow, wide = sorted(group.std() for group in groups)
    alike = narrow > wide / 2.5
    far_apart = logs[cut] - logs[cut - 1] > max(3 * wide, np.log(2))
    return float(ordered[cut]) if alike and far_apart else None


def _mixed_units_problem(column: NamedValues, ordered: np.ndarray, boundary: float) -> Problem:
    low, high = np.split(ordered, [np.searchsorted(ordered, boundary)])
    fewer = low if len(low) < len(high) else high
    rows = (column.values >= fewer[0]) & (column.values <= fewer[-1])
    what = (
        f"Column {column.name!r} seems to mix two units: it has values from {range_in_words(low)} and from "
        f"{range_in_words(high)}, with nothing between. The smaller group is {rows_where(rows, column.index)}."
    )
    remedy = (
        "Convert one group, or ",
        Option("drop", (column.name,)),
        ". If the values are right, ",
        Option("trusted", (column.name,)),
        ".",
    )
    return Problem(what, remedy, column.name, np.flatnonzero(rows))
