"""Several rows a subject: whether they are sound, and which columns change along start/stop rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from kerassurv._core.outcome import Outcome
from kerassurv._core.problems import Option, Problem

_FEWEST_THAT_CARRY_ON = 20
_LEAST_SHARE_CARRYING_ON = 0.25
_OVER_CHANCE = 3
_LEAST_SHARE_ALIKE = 0.9
_LEAST_CORRELATION = 0.25
_STANDARD_ERRORS = 4


def with_evident_subjects(outcome: Outcome, problems: list[Problem]) -> Outcome:
    """Where row after row starts just as the one above it ends, those are start/stop rows that lack their ids."""
    if outcome.subject is not None or not outcome.delayed:
        return outcome
    carries_on = (outcome.entry[1:] == outcome.time[:-1]) & (outcome.event[:-1] == 0)
    at_random = np.random.default_rng(0).permutation(outcome.entry)
    by_chance = np.count_nonzero((at_random == outcome.time) & (outcome.event == 0))
    if carries_on.sum() < max(_FEWEST_THAT_CARRY_ON, _LEAST_SHARE_CARRYING_ON * len(outcome), _OVER_CHANCE * by_chance):
        return outcome
    what = f"{carries_on.sum():,} rows start just as the row above ends, so each run is taken as one subject's rows."
    problems.append(Problem(what, ("To say who is who, ", Option("subject"), "."), blocks=False))
    return replace(outcome, subject=np.append(0, np.cumsum(~carries_on)))


def check_start_stop(outcome: Outcome, index: pd.Index) -> list[Problem]:
    used = np.flatnonzero(outcome.weight)
    kept = outcome if len(used) == len(outcome) else outcome[used]
    found = [*kept.succession.overlaps(index[used]), *kept.succession.after_an_event(kept.event, index[used])]
    return [replace(problem, rows=used[problem.rows]) for problem in found]


def changing_columns(names: list[str], blocks: list[np.ndarray], outcome: Outcome) -> list[str]:
    """Those that differ between two of a subject's start/stop rows. `names` has one for each column of `blocks`."""
    succession = outcome.succession
    changes = []
    for column in (column for block in blocks for column in block.T):
        earlier = column[succession.earlier]
        later = column[succession.later]
        changes.append(((earlier != later) & ~(np.isnan(earlier) & np.isnan(later))).any())
    return [name for name, changed in zip(names, changes, strict=True) if changed]


def first_and_last_rows(outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    """Of each subject's start/stop rows that have weight."""
    order = outcome.succession.order
    order = order[outcome.weight[order] > 0]
    starts = np.flatnonzero(np.diff(outcome.subject_numbers[order], prepend=-1))
    return order[starts], order[np.append(starts[1:], len(order)) - 1]


def check_carried_outcomes(outcome: Outcome) -> Iterator[Problem]:
    """Visits that each carry the final outcome give those who lasted longest the most say, and see the future."""
    if outcome.subject is None:
        return
    rows = pd.DataFrame({"time": outcome.time, "stay": outcome.time - outcome.entry, "weight": outcome.weight})
    subjects = rows.groupby(outcome.subject)
    ends = subjects["time"].agg(["min", "max", "size"])
    with_event = np.bincount(outcome.subject, outcome.event)[ends.index] > 0
    telling = ends[with_event & (ends["size"] > 1)]
    if not len(telling) or (telling["min"] == telling["max"]).mean() < _LEAST_SHARE_ALIKE:
        return

    # Rounded, so that weights which add up to one for each subject do so exactly.
    say = (subjects["weight"].sum() / outcome.weight.mean()).round(6)
    stay = subjects["stay"].max()
    if say.nunique() < 2 or stay.nunique() < 2:
        return
    correlation = say.rank().corr(stay.rank())
    if correlation > max(_LEAST_CORRELATION, _STANDARD_ERRORS / np.sqrt(len(say))):
        what = (
            "Each subject's rows all carry its final outcome, and those who were followed longer have more rows "
            f"(a rank correlation of {correlation:.2f}), as in a table of visits. The risks would come out too low."
        )
        remedy = ("Keep each subject's first row; or, with each visit's time, ", Option("landmarks"), ".")
        yield Problem(what, remedy)
