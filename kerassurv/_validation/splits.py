"""The outer folds: which rows each fit is trained on, and which it predicts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kerassurv._borrowing.folds import draw_folds
from kerassurv._core import limits
from kerassurv._core.fingerprint import hash_rows
from kerassurv._core.messages import check_count
from kerassurv._core.outcome import Outcome
from kerassurv._core.weights import count_repetitions
from kerassurv.metrics.cohort import Cohort
from kerassurv.metrics.subgroups import read_groups

# Each is a whole fit.
_MOST_FOLDS = 200
_FOLDS_ALWAYS_ALLOWED = 10
_FEWEST_EVENTS_IN_A_FOLD = 5


@dataclass(frozen=True)
class Split:
    """One outer fold.

    Attributes:
        held_out: The indices of the rows that it predicts.
        held_out_weight: The weight with which each of those is scored.
        training: The whole cohort's outcomes, with the weight that is trained on.
    """

    name: object
    held_out: np.ndarray
    held_out_weight: np.ndarray
    training: Outcome


def at_random(outcome: Outcome, blocks: Sequence[np.ndarray], folds: int, rng: np.random.Generator) -> list[Split]:
    """Folds that are balanced in cause and follow-up, and numbered from 1. `blocks` hold the features as numbers."""
    check_count("folds", folds, least=2)
    limits.check(folds, _MOST_FOLDS, "folds")
    rows, weight = _expand_aggregated_rows(outcome, blocks)
    units = replace(outcome[rows], weight=weight)
    # Whatever it weighs, each of these rows or subjects goes to one fold.
    unweighted = replace(units, weight=np.sign(weight))
    if folds > unweighted.subject_count:
        raise ValueError(f"`folds` is {folds}, but there are only {unweighted.subject_count:,} subjects.")
    _check_events_per_fold(unweighted, folds)
    inputs = np.nan_to_num(np.hstack(blocks))[rows]
    drawn = draw_folds(replace(units, weight_type="sampling"), inputs, folds, 1, rng)

    # This deals out the subjects that no fold has: those without weight, and the rest of a very large cohort.
    subject = units.subject_numbers
    fold_of = rng.permutation(subject.max() + 1) % folds
    for fold, members in enumerate(drawn.held_out):
        fold_of[subject[members]] = fold
    splits = []
    for fold in range(folds):
        is_held_out = fold_of[subject] == fold
        held_out = np.unique(rows[is_held_out])
        scored, training = (np.bincount(rows, weight * mask) for mask in (is_held_out, ~is_held_out))
        splits.append(_build_split(fold + 1, held_out, scored[held_out], replace(outcome, weight=training)))
    return splits


def _expand_aggregated_rows(outcome: Outcome, blocks: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the row index and the weight of each unit that is assigned to a fold.

    Holding out all the subjects that share features and an outcome would remove that outcome from the fit that
    predicts them, so such a row is divided into its subjects. A row with unique features or a subject ID may be one
    resampled subject, which must not train its own fit, so it is one unit.
    """
    repetitions = np.ones(len(outcome), np.int64)
    if outcome.weight_type == "frequency" and outcome.subject is None:
        used = np.flatnonzero(outcome.weight)
        aggregated = used[pd.Series(hash_rows(*blocks)[used]).duplicated(keep=False).to_numpy()]
        repetitions[aggregated] = count_repetitions(outcome.weight[aggregated])
    rows = np.repeat(np.arange(len(outcome)), repetitions)
    position = np.arange(len(rows)) - (np.cumsum(repetitions) - repetitions)[rows]
    total, unit_count = outcome.weight[rows], repetitions[rows]
    # Integer counts are divided into integers.
    start = np.floor(total * position / unit_count)
    stop = np.where(position + 1 == unit_count, total, np.floor(total * (position + 1) / unit_count))
    return rows, stop - start


def _check_events_per_fold(outcome: Outcome, folds: int) -> None:
    """Holding out an event lowers the risks that its fold gets. Only folds with like shares of events cancel that."""
    events = outcome[outcome.event > 0].subject_count
    most = max(_FOLDS_ALWAYS_ALLOWED, events // _FEWEST_EVENTS_IN_A_FOLD)
    if folds > most:
        raise ValueError(
            f"{folds} folds are too many for {events:,} subjects with an event. A fold that holds an event would be "
            f"predicted by a fit that has one fewer, so the pooled AUC would come out too low. Use at most {most}."
        )


def by_group(by: pd.Series, outcome: Outcome) -> list[Split]:
    """One fold for each group. Rows without weight make no group of their own."""
    everyone = Cohort(replace(outcome, weight=np.ones(len(outcome))))
    groups = read_groups(by, everyone)
    weightless = [groups.pop(name) for name, rows in list(groups.items()) if not outcome.weight[rows].any()]
    if len(groups) < 2:
        raise ValueError(f"Column {by.name!r} has only one value, so holding it out would leave nothing to fit on.")
    advice = "Hold out centres or periods. For a subject's id, pass subject= to ks.outcomes, or --id."
    limits.check(len(groups), _MOST_FOLDS, f"groups in {by.name!r} to hold out", advice)

    members = list(groups.values())
    members[0] = np.concatenate([members[0], *weightless])
    return [_hold_out_group(name, rows, outcome) for name, rows in zip(groups, members, strict=True)]


def _hold_out_group(name: object, held_out: np.ndarray, outcome: Outcome) -> Split:
    """A subject who has a held-out row lends none of their other rows to training."""
    subject = outcome.subject_numbers
    scored = held_out[outcome.weight[held_out] > 0]
    weight = np.where(np.isin(subject, subject[scored]), 0.0, outcome.weight)
    return _build_split(name, held_out, outcome.weight[held_out], replace(outcome, weight=weight))


def _build_split(name: object, held_out: np.ndarray, held_out_weight: np.ndarray, training: Outcome) -> Split:
    if not training.event[training.weight > 0].any():
        raise ValueError(f"Without the subjects of fold {name}, no event is left to fit a model on.")
    return Split(name, held_out, held_out_weight, training)
