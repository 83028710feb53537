"""Which rows each member trains on and is scored on."""

from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd

from kerassurv._core.outcome import Outcome

# More held-out rows than this would cost time and tell nothing more; the rest always train.
MOST_HELD_OUT = 10_000
# In a larger cohort the luck of the folds is too small to be worth a sort.
_MOST_ROWS_SORTED = 50_000
_NEVER_HELD_OUT = -1


@dataclass(frozen=True)
class Folds:
    """Row numbers for each fold of each repeat. Every repeat holds out the same sorted `scored` rows, once each."""

    train: list[np.ndarray]
    held_out: list[np.ndarray]
    scored: np.ndarray
    never_held_out: np.ndarray
    repeats: int

    def __len__(self) -> int:
        return len(self.train)

    @property
    def rows(self) -> np.ndarray:
        """Every row with weight, in an order that does not depend on the table's."""
        return np.concatenate([self.train[0], *self.held_out[:1]])


def draw_folds(outcome: Outcome, inputs: np.ndarray, folds: int, repeats: int, rng: np.random.Generator) -> Folds:
    """Folds that keep subjects whole and are balanced in cause and follow-up. Rows of weight 0 are in none."""
    rows = _in_standard_order(outcome, inputs)
    if folds == 1:
        return Folds([rows] * repeats, [], rows[:0], rows, repeats)
    subject = pd.factorize(outcome.subject_numbers[rows])[0]
    subjects = subject.max() + 1
    if subjects < 2:
        raise ValueError("Cross-validation needs at least two subjects. With one, pass folds=1.")
    folds = min(folds, subjects)

    most_subjects = max(folds * MOST_HELD_OUT * subjects // len(rows), folds)
    chosen = _by_outcome(rng.permutation(subjects)[:most_subjects], subject, outcome[rows])
    train = []
    held_out = []
    for _ in range(repeats):
        row_fold = _deal(chosen, subjects, folds, rng)[subject]
        train += [rows[row_fold != fold] for fold in range(folds)]
        held_out += [rows[row_fold == fold] for fold in range(folds)]
    scored = row_fold != _NEVER_HELD_OUT
    return Folds(train, held_out, np.sort(rows[scored]), rows[~scored], repeats)


def _in_standard_order(outcome: Outcome, inputs: np.ndarray) -> np.ndarray:
    """The rows with weight, sorted by what they hold, so that the order in which they came changes nothing."""
    rows = np.flatnonzero(outcome.weight).astype(np.int32)
    if len(rows) > _MOST_ROWS_SORTED:
        return rows
    direction = np.sin(np.arange(1.0, inputs.shape[1] + 1))
    used = outcome[rows]
    return rows[np.lexsort((used.weight, inputs[rows] @ direction, used.known_free, used.entry, used.event, used.time))]


def _by_outcome(chosen: np.ndarray, subject: np.ndarray, outcome: Outcome) -> np.ndarray:
    """The chosen subjects in order of cause, and then of follow-up."""
    time = np.zeros(subject.max() + 1)
    event = np.zeros(len(time), np.int64)
    np.maximum.at(time, subject, outcome.time)
    np.maximum.at(event, subject, outcome.event)
    return chosen[np.lexsort((time[chosen], event[chosen]))]


def _deal(ordered: np.ndarray, subjects: int, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each subject's fold. Each run of similar subjects is dealt out at random, one to a fold."""
    hands = np.tile(np.arange(folds), (ceil(len(ordered) / folds), 1))
    fold_of = np.full(subjects, _NEVER_HELD_OUT, np.int16)
    fold_of[ordered] = rng.permuted(hands, axis=1).ravel()[: len(ordered)]
    return fold_of
