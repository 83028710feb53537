"""Rows that a join or a resampling has repeated. Each counts, but they share a fold and a cluster.

Equal rows are normal in a table of few categories and whole-number times, so they are counted against the number
that would be equal if features and outcomes were paired at random.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from kerassurv._core.fingerprint import count_keys, hash_rows, hash_with_outcome
from kerassurv._core.messages import rows_where
from kerassurv._core.outcome import Outcome
from kerassurv._core.problems import Option, Problem
from kerassurv._core.subjects import join

# A real effect of the features makes equal rows a few times as common as chance would.
_SUSPICIOUS = 10
_CERTAIN = 50
_FEWEST_PAIRS = 5
_LEAST_SHARE = 0.15
_PAIRS_COMPARED = 2_000
_COLUMNS_COMPARED = 200
# One or two columns may agree wherever the times do because they leak or predict well.
_FEWEST_COLUMNS_ALIKE = 3
# The correlation of a column between two measurements of one subject.
_ALIKE = 0.5
_MOST_ROWS_OF_A_SUBJECT = 30


class EqualPairs(NamedTuple):
    """How many pairs of rows are equal in everything, in features, and in outcomes; and how many there are."""

    whole: float
    features: float
    outcomes: float
    total: float

    @classmethod
    def among(cls, whole: np.ndarray, features: np.ndarray, outcomes: np.ndarray) -> EqualPairs:
        return cls(_pairs(whole), _pairs(features), _pairs(outcomes), len(whole) * (len(whole) - 1) / 2)

    @property
    def over_chance(self) -> float:
        return self.whole * self.total / (self.features * self.outcomes) if self.whole else 0.0


def cluster_duplicates(blocks: list[np.ndarray], outcome: Outcome, index: pd.Index, problems: list[Problem]) -> Outcome:
    """Return `outcome` with each set of duplicate rows as one subject, and add a note of that to `problems`.

    `blocks` hold the features as numbers, `(rows, columns)` each.
    """
    clustered = find_duplicates(blocks, outcome)
    is_duplicate = np.zeros(len(outcome), bool)
    if clustered.subject is not None:
        used = outcome.weight > 0
        is_duplicate[used] = pd.Series(clustered.subject[used]).duplicated().to_numpy()
    if is_duplicate.any():
        message = (
            f"An earlier row's outcome and features recur in {rows_where(is_duplicate, index)}. Every row counts, but "
            "duplicates share a fold and form one cluster in the standard errors."
        )
        remedy = (
            "If a join repeated them by mistake, remove them. If they are different subjects, ",
            Option("subject"),
            ".",
        )
        problems.append(Problem(message, remedy, None, np.flatnonzero(is_duplicate), blocks=False))
    return clustered


def find_duplicates(blocks: list[np.ndarray], outcome: Outcome) -> Outcome:
    """As `cluster_duplicates`, without the note."""
    used = np.flatnonzero(outcome.weight)
    windows = [] if outcome.last_free is None else [outcome.last_free]
    outcome_hashes = hash_rows(np.column_stack([outcome.time, outcome.entry, outcome.event, *windows]))
    if not _pairs(outcome_hashes[used]):
        return outcome

    feature_hashes = hash_rows(*blocks)
    keys = hash_with_outcome(feature_hashes + outcome_hashes, outcome)
    certain, likely = _verdict(keys[used], feature_hashes[used], outcome_hashes[used], outcome.event[used] > 0)
    repeats = np.zeros(len(outcome), bool)
    if certain:
        repeats[used] = pd.Series(keys[used]).duplicated().to_numpy()
    if certain or likely:
        outcome = _as_subjects(outcome, keys)

    ended = np.flatnonzero((outcome.weight > 0) & (outcome.event > 0) & ~repeats)
    near_keys = _keys_of_near_copies(blocks, outcome_hashes, ended)
    if (
        near_keys is None
        and outcome.subject is None
        and _tied_rows_are_alike(blocks, feature_hashes, outcome_hashes, ended)
    ):
        near_keys = _keys_of_small_ties(outcome_hashes, ended)
    return outcome if near_keys is None else _as_subjects(outcome, near_keys)


def _verdict(keys: np.ndarray, features: np.ndarray, outcomes: np.ndarray, ended: np.ndarray) -> tuple[bool, bool]:
    """Whether equal rows are certainly copies, and whether they are likely to be.

    Only events can make it certain: a date of enrolment among the features can fix a censored row's time.
    """
    if not _pairs(keys):
        return False, False
    everyone = EqualPairs.among(keys, features, outcomes)
    events = EqualPairs.among(keys[ended], features[ended], outcomes[ended])
    censored = EqualPairs.among(keys[~ended], features[~ended], outcomes[~ended])

    features_identify = everyone.whole >= 0.95 * everyone.features
    censored_agree = censored.whole == 0 or censored.over_chance > _CERTAIN
    certain = (features_identify and events.over_chance > _SUSPICIOUS) or (
        censored_agree and events.over_chance > _CERTAIN
    )
    # With few features, copies show as times that are tied only among equal rows.
    times_identify = events.whole >= 0.9 * events.outcomes and events.outcomes < 0.1 * events.total
    suspicious = events.over_chance > (1.5 if times_identify else _SUSPICIOUS) and _are_many(keys[ended])
    return certain, suspicious or (features_identify and everyone.features < 0.05 * everyone.total)


def _keys_of_near_copies(blocks: list[np.ndarray], outcome_hashes: np.ndarray, ended: np.ndarray) -> np.ndarray | None:
    """A join with a table of visits repeats a subject's outcome and baseline columns, beside columns that differ."""
    # Only events that are tied can be copies, and among many rows they are often few.
    candidates = ended[pd.Series(outcome_hashes[ended]).duplicated(keep=False).to_numpy()]
    by_outcome = candidates[np.argsort(outcome_hashes[candidates], kind="stable")]
    tied = np.flatnonzero(outcome_hashes[by_outcome[1:]] == outcome_hashes[by_outcome[:-1]])
    if len(tied) < 2 * _FEWEST_PAIRS:
        return None
    tied = tied[:: 1 + len(tied) // _PAIRS_COMPARED]
    first = by_outcome[tied]
    agreement = _agreement(blocks, first, by_outcome[tied + 1])
    chance = _agreement(blocks, first, np.roll(first, len(first) // 2))
    excess = (agreement - chance) / np.maximum(1 - chance, 0.05)
    if excess.max() < 0.3:
        return None

    repeated = np.split(excess >= 0.6 * excess.max(), np.cumsum([block.shape[1] for block in blocks])[:-1])
    features = hash_rows(*(block[:, columns] for block, columns in zip(blocks, repeated, strict=True)))
    keys = features + outcome_hashes
    found = EqualPairs.among(keys[ended], features[ended], outcome_hashes[ended])
    # One column alone that agrees wherever the times do is a leak, and no sign of copies.
    is_join = sum(map(np.count_nonzero, repeated)) > 1 and found.over_chance > _SUSPICIOUS and _are_many(keys[ended])
    return keys if is_join else None


def _tied_rows_are_alike(
    blocks: list[np.ndarray], features: np.ndarray, outcomes: np.ndarray, ended: np.ndarray
) -> bool:
    """Two eyes, several biopsies or noisy copies share their outcome, and come close in most columns."""
    _, sizes = count_keys(outcomes[ended])
    in_small_ties = sizes[(sizes > 1) & (sizes <= _MOST_ROWS_OF_A_SUBJECT)].sum()
    if in_small_ties <= _LEAST_SHARE * len(ended):
        return False
    # Sorting by the features' hashes undoes the order of the file, which may itself put alike rows together.
    by_outcome = ended[np.lexsort((features[ended], outcomes[ended]))]
    tied = np.flatnonzero(outcomes[by_outcome[1:]] == outcomes[by_outcome[:-1]])
    if len(tied) < max(4 * _FEWEST_PAIRS, _LEAST_SHARE * len(ended)):
        return False
    tied = tied[:: 1 + len(tied) // _PAIRS_COMPARED]
    columns = slice(_COLUMNS_COMPARED)
    pairs = (by_outcome[tied], by_outcome[tied + 1])
    one, other = (pd.DataFrame(np.hstack([block[rows, columns] for block in blocks])) for rows in pairs)
    one, other = (ranks - ranks.mean() for ranks in (one.rank(), other.rank()))
    correlations = ((one * other).sum() / np.sqrt((one**2).sum() * (other**2).sum())).dropna()
    return bool((correlations > _ALIKE).sum() >= max(_FEWEST_COLUMNS_ALIKE, len(correlations) / 2))


def _keys_of_small_ties(outcomes: np.ndarray, ended: np.ndarray) -> np.ndarray:
    """One key for the rows of each outcome, but for those that many subjects share, such as the study's end."""
    ties = pd.factorize(outcomes)[0]
    sizes = np.bincount(ties)[ties]
    return np.where(sizes <= 5 * np.median(sizes[ended]), ties, -1 - np.arange(len(ties)))


def _are_many(keys: np.ndarray) -> bool:
    """Whether enough rows repeat another to move a held-out score."""
    return len(keys) - len(count_keys(keys)[0]) >= max(_FEWEST_PAIRS, _LEAST_SHARE * len(keys))


def _agreement(blocks: list[np.ndarray], first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The share of pairs of rows that agree, in each column."""
    one, other = (np.hstack([block[rows] for block in blocks]) for rows in (first, second))
    return ((one == other) | (np.isnan(one) & np.isnan(other))).mean(0)


def _as_subjects(outcome: Outcome, keys: np.ndarray) -> Outcome:
    return replace(outcome, subject=join(outcome.subject, pd.factorize(keys)[0]))


def _pairs(keys: np.ndarray) -> float:
    """How many pairs of the keys are equal."""
    _, counts = count_keys(keys)
    return float(counts @ (counts - 1) / 2)
