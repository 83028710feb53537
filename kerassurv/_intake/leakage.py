"""Features that give the outcome away. A model that is shown one scores well and is useless.

Every column is turned into numbers and ranked, so that a unit, rounding, a gap or a recoding cannot hide a leak.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from kerassurv._core.messages import listing
from kerassurv._core.outcome import Outcome
from kerassurv._core.problems import Option, Problem

_ROWS_OF_EACH_KIND = 1_000
_MOST_CELLS = 1_000_000
# With fewer rows on either side of a comparison, one of thousands of columns could match by chance.
_FEWEST_ON_A_SIDE = 15
_FEWEST_FOR_AN_EXACT_COPY = 10
# Levels with fewer rows are pooled, or their means would follow the outcome by chance.
_FEWEST_IN_A_LEVEL = 10
_MOST_VALUES_OF_A_CODE = 12
_MOST_COLUMNS_TRIED_AS_CODES = 200

# A baseline feature may track the time among the events, and an enrolment date among the censored. Only a leak
# does both. The largest such correlation of a sound column in SurvSet's cohorts is about 0.5.
_TRACKS_BOTH = 0.65
# Levels are put in the order that suits the time best, and a product's model or a centre goes with its start date.
_LEVELS_TRACK_BOTH = 0.85
_TRACKS_EVENTS_ALONE = 0.97
_IS_A_FUNCTION = 0.99
_IS_A_COPY = 0.999
_AUC_OF_A_RECODING = 0.97
_AUC_OF_A_THRESHOLD = 0.995
_CENSORINGS_EXPECTED = 15


class Candidates(NamedTuple):
    """Numbers `(rows, candidates)` that stand for the columns, with the name of each one's column."""

    names: list[str]
    values: np.ndarray


class Correlation(NamedTuple):
    """Spearman's coefficient for each candidate, the rows behind it, and the largest that its ties allow."""

    value: np.ndarray
    rows: np.ndarray
    largest: np.ndarray


def sample_for_leaks(outcome: Outcome, columns: int) -> np.ndarray:
    """The rows to look at: one for each subject, and no more of each cause, or of the censored, than it takes."""
    rows = np.flatnonzero(outcome.weight)
    if outcome.subject is not None:
        # Any rule that looked at the outcomes would tie the landmark of the chosen row to them.
        rows = np.random.default_rng(0).permutation(rows)
        rows = rows[~pd.Series(outcome.subject[rows]).duplicated().to_numpy()]
    most = int(np.clip(_MOST_CELLS // (columns * (outcome.causes + 1)), 100, _ROWS_OF_EACH_KIND))
    events = outcome.event[rows]
    kinds = [rows[events == code] for code in range(outcome.causes + 1)]
    return np.concatenate([kind[:: 1 + len(kind) // most] for kind in kinds])


def find_leaks(numbers: Candidates, labels: Candidates, outcome: Outcome) -> list[Problem]:
    """At most one problem for each column. `labels` holds level numbers, with -1 for a gap."""
    groupings = _groupings(numbers, labels)
    found: dict[str, str] = {}
    for name, what in (
        *_copies_of_the_time(numbers, outcome),
        *_leaks_of_the_event(numbers, groupings, outcome),
        *_leaks_through_gaps(numbers, labels, outcome),
        *_levels_of_events_alone(groupings, outcome),
        *_leaks_of_the_time(numbers, groupings, outcome),
        *_second_endpoints(numbers, outcome),
    ):
        found.setdefault(name, what)
    # Columns with many gaps leave few whole rows, so they get a try of their own.
    for most_gaps in (0.1, 0.5):
        found = found or dict(_sums_to_the_time(_with_dates_as_days(numbers), outcome, most_gaps))
    return [_problem(name, what) for name, what in found.items()]


def find_leaks_in_last_rows(numbers: Candidates, labels: Candidates, outcome: Outcome) -> list[Problem]:
    """Of each subject's last start/stop row. A value that was known at its entry may well have grown with time."""
    is_the_time = np.flatnonzero((numbers.values == outcome.time[:, None]).all(0))
    found = {numbers.names[number]: "is the time at which the row ends" for number in is_the_time}
    found |= dict(_leaks_of_the_event(numbers, _groupings(numbers, labels), outcome))
    return [_problem(name, what) for name, what in found.items()]


def _problem(name: str, what: str) -> Problem:
    remedy = (
        "A feature must be known when follow-up starts, so ",
        Option("drop", (name,)),
        ". If it was known then, ",
        Option("trusted", (name,)),
        ".",
    )
    return Problem(f"Column {name!r} of `X` {what}.", remedy, name)


def _copies_of_the_time(numbers: Candidates, outcome: Outcome) -> Iterator[tuple[str, str]]:
    duration = outcome.time - outcome.entry
    if len(np.unique(duration)) < _FEWEST_FOR_AN_EXACT_COPY:
        return
    found = _correlate(numbers.values, duration)
    same = (found.value > _IS_A_COPY) & (found.rows >= _FEWEST_FOR_AN_EXACT_COPY)
    same |= (numbers.values == outcome.time[:, None]).all(0)
    for number in np.flatnonzero(same):
        yield numbers.names[number], "is the follow-up time itself, in some unit"


def _leaks_of_the_event(numbers: Candidates, groupings: Candidates, outcome: Outcome) -> Iterator[tuple[str, str]]:
    targets = [outcome.event > 0]
    if outcome.causes > 1:
        targets += [outcome.event == cause for cause in range(1, outcome.causes + 1)]
    for target in targets:
        recoded = _auc(_level_means(groupings.values, target), target) > _AUC_OF_A_RECODING
        for number in np.flatnonzero(recoded):
            yield groupings.names[number], "is the event itself, or tells it almost without fail"
        for number in np.flatnonzero(np.abs(_auc(numbers.values, target) - 0.5) > _AUC_OF_A_THRESHOLD - 0.5):
            yield numbers.names[number], "is the event itself, or tells it almost without fail"


def _leaks_through_gaps(numbers: Candidates, labels: Candidates, outcome: Outcome) -> Iterator[tuple[str, str]]:
    """A column that is filled in only after an event, though not after every one; or only where there was none."""
    names = numbers.names + labels.names
    filled = np.hstack([~np.isnan(numbers.values), labels.values >= 0])
    for kind, rows in {"had the event": outcome.event > 0, "were censored": outcome.event == 0}.items():
        if min(rows.sum(), (~rows).sum()) < _FEWEST_ON_A_SIDE:
            continue
        share_here = filled[rows].mean(0)
        expected_elsewhere = share_here * (~rows).sum()
        only_here = filled[~rows].sum(0) <= 0.02 * expected_elsewhere
        # Rows from a later, shorter study can have a new test and no events yet, but seldom most of the censored do.
        enough = share_here >= (0.25 if kind == "had the event" else 0.9)
        beyond_chance = (expected_elsewhere >= _FEWEST_ON_A_SIDE) & (filled[rows].sum(0) >= _FEWEST_ON_A_SIDE)
        for number in np.flatnonzero(only_here & enough & beyond_chance):
            yield names[number], f"is filled in only for subjects who {kind}, so its gaps tell the outcome"


def _levels_of_events_alone(groupings: Candidates, outcome: Outcome) -> Iterator[tuple[str, str]]:
    """A flag such as "died of cancer", which marks some of the events and nobody who was censored.

    Nobody in a grave stage may be censored either, but then their events come too early for it. Nor may anybody who
    was enrolled long ago, but then the others' events come as fast as theirs.
    """
    ended = outcome.event > 0
    for name, codes in zip(groupings.names, groupings.values.T + 1, strict=True):
        events = np.bincount(codes, ended)
        only_events = (events == np.bincount(codes)) & (events >= max(_FEWEST_ON_A_SIDE, ended.sum() / 4))
        for code in np.flatnonzero(only_events):
            inside = codes == code
            censorings = _expected(inside, ~ended, outcome)
            if censorings >= _CENSORINGS_EXPECTED and _expected(inside, ended, outcome) < 0.6 * inside.sum():
                yield name, "has a value that only subjects with the event have, however long they were followed"


def _expected(inside: np.ndarray, exits: np.ndarray, outcome: Outcome) -> float:
    """How many of these exits the rows `inside` would have had in their follow-up, at the rate of the other rows."""

    def at_risk(rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        entered = np.searchsorted(np.sort(outcome.entry[rows]), times, side="right")
        return entered - np.searchsorted(np.sort(outcome.time[rows]), times)

    times = outcome.time[exits & ~inside]
    return float((at_risk(inside, times) / at_risk(~inside, times)).sum())


def _leaks_of_the_time(numbers: Candidates, groupings: Candidates, outcome: Outcome) -> Iterator[tuple[str, str]]:
    duration = outcome.time - outcome.entry
    ended = outcome.event > 0
    ranks = pd.Series(duration).rank().to_numpy()
    names = numbers.names + groupings.names
    values = np.hstack([numbers.values, _level_means(groupings.values, ranks)])
    least = np.repeat([_TRACKS_BOTH, _LEVELS_TRACK_BOTH], [len(numbers.names), len(groupings.names)])
    if outcome.delayed:
        # On the scale of age, the age at entry is a fair feature. What a column holds beyond it may not be.
        names = names + numbers.names
        least = np.append(least, np.full(len(numbers.names), _TRACKS_BOTH))
        values = np.hstack([values, _beyond_entry(numbers.values, outcome.entry)])

    events = _correlate(values[ended], duration[ended])
    censored = _correlate(values[~ended], duration[~ended])
    for number in np.flatnonzero(_track_both(events, censored, least)):
        both = f"{events.value[number]:.2f} among the events and {censored.value[number]:.2f} among the censored"
        yield names[number], f"moves with the follow-up time (a rank correlation of {both}), as a running total does"

    strength = np.abs(events.value)
    off_the_mode = events.rows * events.largest**2 / 3
    determined = (strength > _TRACKS_EVENTS_ALONE) | (strength > _IS_A_FUNCTION * events.largest)
    for number in np.flatnonzero(determined & (events.rows >= _FEWEST_ON_A_SIDE) & (off_the_mode >= 5)):
        yield names[number], "tells when the events happened almost without fail"


def _second_endpoints(numbers: Candidates, outcome: Outcome) -> Iterator[tuple[str, str]]:
    """A time in the unit of the follow-up, which never passes it. It shows even where nearly nobody is censored."""
    duration = outcome.time - outcome.entry
    rows = np.count_nonzero(~np.isnan(numbers.values), axis=0)
    later = np.count_nonzero(numbers.values > duration[:, None] * 1.001, axis=0)
    comparable = np.count_nonzero(numbers.values > duration[:, None] / 3, axis=0)
    within = np.flatnonzero((rows >= 2 * _FEWEST_ON_A_SIDE) & (later <= 0.02 * rows) & (comparable >= rows / 2))
    for number in within[_correlate(numbers.values[:, within], duration).value > _TRACKS_BOTH]:
        yield (
            numbers.names[number],
            "rises with the follow-up time and never passes it, as another endpoint's time does",
        )


def _track_both(events: Correlation, censored: Correlation, least: np.ndarray) -> np.ndarray:
    weaker = np.minimum(np.abs(events.value), np.abs(censored.value))
    same_sign = events.value * censored.value > 0
    # A study that closes on one date ties the censored times to the date of enrolment, and cuts off late events too.
    is_enrolment = (np.abs(censored.value) > 0.9) & (weaker < 0.85) & (censored.value < 0)

    # Fisher's z, against the largest that so many candidates would show by chance.
    needed = np.sqrt(2 * np.log(100 * len(weaker)))
    evidence = [
        np.arctanh(np.minimum(np.abs(r), 0.999)) * np.sqrt(np.maximum(n - 3, 0)) for r, n, _ in (events, censored)
    ]
    beyond_chance = (np.minimum(*evidence) > 2.5) & (np.hypot(*evidence) > needed + 2)
    return same_sign & (weaker > least) & ~is_enrolment & beyond_chance


def _with_dates_as_days(numbers: Candidates) -> Candidates:
    """A date that is kept as the number 20240131 leaps at the end of each month."""
    values = numbers.values.copy()
    are_dates = (np.fmin.reduce(values) > 1900_00_00) & (np.fmax.reduce(values) < 2100_00_00)
    dates = values[:, are_dates]
    values[:, are_dates] = dates // 10_000 * 365.25 + dates // 100 % 100 * 30.44 + dates % 100
    return Candidates(numbers.names, values)


def _sums_to_the_time(numbers: Candidates, outcome: Outcome, most_gaps: float) -> Iterator[tuple[str, str]]:
    """Two harmless-looking columns, such as the ages at entry and at last contact, whose difference is the time."""
    usable = np.flatnonzero(np.isnan(numbers.values).mean(0) < most_gaps)
    rows = ~np.isnan(numbers.values[:, usable]).any(1)
    duration = (outcome.time - outcome.entry)[rows]
    if not 2 <= len(usable) <= rows.sum() / 5 or len(np.unique(duration)) < _FEWEST_ON_A_SIDE:
        return
    centred = numbers.values[rows][:, usable] - numbers.values[rows][:, usable].mean(0)
    centred /= np.maximum(centred.std(0), 1e-300)
    target = (duration - duration.mean()) / duration.std()
    effects = np.linalg.lstsq(centred, target)[0]
    residuals = target - centred @ effects
    ended = outcome.event[rows] > 0
    if ended.sum() < _FEWEST_ON_A_SIDE or max(residuals.var(), residuals[ended].var()) > 0.03:
        return
    # The later of the two adds to the time.
    culprit = numbers.names[usable[effects.argmax()]]
    others = [numbers.names[number] for number in usable[np.abs(effects) > 0.1] if numbers.names[number] != culprit]
    if len(others) in (1, 2):
        yield culprit, f"gives the follow-up time when taken together with {listing(others)}"


def _groupings(numbers: Candidates, labels: Candidates) -> Candidates:
    """Level numbers for the labels, for numbers with so few values that they may be codes, and for patterns of gaps."""
    names = list(labels.names)
    columns = list(labels.values.T)
    gaps = np.isnan(numbers.values)
    for number in np.flatnonzero(gaps.any(0))[:_MOST_COLUMNS_TRIED_AS_CODES]:
        names.append(numbers.names[number])
        columns.append(gaps[:, number])
    if len(numbers.names) <= _MOST_COLUMNS_TRIED_AS_CODES:
        for name, values in zip(numbers.names, numbers.values.T, strict=True):
            codes, distinct = pd.factorize(values)
            if len(distinct) <= _MOST_VALUES_OF_A_CODE:
                names.append(name)
                columns.append(codes)
    return Candidates(names, np.array(columns, np.int64).reshape(len(names), len(gaps)).T)


def _level_means(codes: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each level replaced by its rows' mean target, which is the order of levels that follows the target best."""
    means = np.empty(codes.shape)
    for number, column in enumerate(codes.T + 2):
        level = np.where(np.bincount(column)[column] >= _FEWEST_IN_A_LEVEL, column, 0)
        means[:, number] = np.bincount(level, target)[level] / np.bincount(level)[level]
    return means


def _beyond_entry(values: np.ndarray, entry: np.ndarray) -> np.ndarray:
    """What is left of each column after a straight line in the time of entry; NaN if that is only round-off."""
    known = ~np.isnan(values)
    across = _centred(np.broadcast_to(entry[:, None], values.shape), known)
    centred = _centred(values, known)
    slopes = (across * centred).sum(0) / np.maximum((across**2).sum(0), 1e-300)
    left = centred - slopes * across
    is_something = (left**2).sum(0) > 1e-10 * (centred**2).sum(0)
    return np.where(known & is_something, left, np.nan)


def _centred(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Less the mean of its known rows, and 0 in the others."""
    values = np.where(known, values, 0.0)
    return np.where(known, values - values.sum(0) / np.maximum(known.sum(0), 1), 0.0)


def _correlate(values: np.ndarray, target: np.ndarray) -> Correlation:
    """Over the rows in which each candidate has a value; 0 where either side is constant."""
    known = ~np.isnan(values)
    rows = known.sum(0)
    ranks = _centred(pd.DataFrame(values).rank().to_numpy(), known)
    target_ranks = np.repeat(pd.Series(target).rank().to_numpy()[:, None], values.shape[1], axis=1)
    gappy = ~known.all(0)
    target_ranks[:, gappy] = pd.DataFrame(np.where(known[:, gappy], target[:, None], np.nan)).rank().to_numpy()
    target_ranks = _centred(target_ranks, known)

    spread = np.linalg.norm(ranks, axis=0)
    target_spread = np.maximum(np.linalg.norm(target_ranks, axis=0), 1e-150)
    value = (ranks * target_ranks).sum(0) / (np.maximum(spread, 1e-150) * target_spread)
    return Correlation(value, rows, np.minimum(spread / target_spread, 1))


def _auc(values: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The chance that a row with the target has the higher value; a half if either side has too few rows."""
    known = ~np.isnan(values)
    cases = known[target].sum(0)
    controls = known[~target].sum(0)
    rank_sum = np.nansum(pd.DataFrame(values).rank().to_numpy()[target], axis=0)
    auc = (rank_sum - cases * (cases + 1) / 2) / np.maximum(cases * controls, 1)
    return np.where(np.minimum(cases, controls) >= _FEWEST_ON_A_SIDE, auc, 0.5)
