"""Telling whether a model was fitted on some rows, from a record that does not tell who was in it.

Each training row is hashed to one of m buckets and to a sign, and the model keeps each bucket's sum (a count
sketch: Charikar, Chen and Farach-Colton 2002). A row that was among them finds its own sign in its bucket,
beside about four others. One row's presence is thus half a standard error, but a hundred rows' is five. So
of a subject with many visits or landmarks, only two rows go in: those with the lowest hashes.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kerassurv._core.outcome import Outcome
from kerassurv._core.subjects import first_rows
from kerassurv._core.threads import in_threads
from kerassurv._core.types import Rows

_ROWS_PER_BUCKET = 4
_MOST_BUCKETS = 16_384
_MOST_ROWS_LOOKED_UP = 50_000
_ROWS_HASHED_AT_ONCE = 8_192
# Features alone know a subject again after follow-up is updated, but only if different subjects seldom share them.
_MOST_TWINS_BY_FEATURES = 0.02
_STANDARD_ERRORS = 3.5
_LEAST_SHARE = 0.1
# A share of 1 is kept for rows that are known to be the training rows.
_LARGEST_ESTIMATE = 0.99
_NOT_HASHED = 0
_MOST_ROWS_OF_A_SUBJECT = 2


@dataclass(frozen=True)
class Fingerprint:
    """What a model keeps of its training rows.

    Attributes:
        buckets: The sum of the signs in each bucket.
        digest: The sum of all the hashes, which knows the very same rows again however few they are.
        with_time: Whether the follow-up time is hashed along with the features.
        twins: The share of rows that another subject's row equals: the chance that a new row matches one.
    """

    buckets: np.ndarray
    digest: int
    with_time: bool
    twins: float

    @classmethod
    def of(cls, hashes: np.ndarray, outcome: Outcome, people: np.ndarray | None = None) -> Fingerprint:
        """`people` is each row's subject, if one can have several rows."""
        whole_rows = hash_with_outcome(hashes, outcome)
        keys = hashes
        twins = _twin_share(hashes, outcome)
        with_time = twins > _MOST_TWINS_BY_FEATURES
        if with_time:
            keys = whole_rows
            twins = _twin_share(whole_rows, outcome)
        distinct, _ = count_keys(_few_of_each(keys, people))
        size = int(np.clip(len(distinct) // _ROWS_PER_BUCKET, 1, _MOST_BUCKETS))
        bucket, sign = _placed(distinct, size)
        buckets = np.bincount(bucket, sign, size).astype(np.int64)
        return cls(buckets, _digest(whole_rows), with_time, twins)

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Fingerprint:
        buckets = np.array(plain["buckets"], np.int64)
        return cls(buckets, int(plain["digest"], 16), bool(plain["with_time"]), float(plain["twins"]))

    def to_plain(self) -> dict[str, Any]:
        digest = f"{self.digest:x}"
        return {"buckets": self.buckets.tolist(), "digest": digest, "with_time": self.with_time, "twins": self.twins}

    def share_seen(self, hashes: np.ndarray, outcome: Outcome) -> float:
        """The share of these rows that were training rows; 0 unless it is plainly a tenth or more."""
        whole_rows = hash_with_outcome(hashes, outcome)
        if _digest(whole_rows) == self.digest:
            return 1.0
        keys = whole_rows if self.with_time else hashes
        # These subjects need not be the training rows' own: they may be centres here, or there.
        return max(map(self._share_found, (keys, _few_of_each(keys, outcome.subject))))

    def _share_found(self, hashes: np.ndarray) -> float:
        keys, _ = count_keys(hashes)
        bucket, sign = _placed(keys, len(self.buckets))
        found = self.buckets[bucket]
        # Rows that repeat within one cohort also match between cohorts, and count for more once repeats are removed.
        by_chance = 2 * self.twins * len(hashes)
        excess = sign @ found - by_chance
        # Given the buckets, a stranger's sign is a fair coin.
        error = np.sqrt(found @ found + by_chance)
        if excess < max(_STANDARD_ERRORS * error, _LEAST_SHARE * len(keys)):
            return 0.0
        return float(min(sign @ found / len(keys), _LARGEST_ESTIMATE))


@dataclass(frozen=True)
class HashedRows:
    """The rows that a model was asked about, ready to be looked up once their outcomes are known."""

    fingerprint: Fingerprint
    hashes: np.ndarray

    @classmethod
    def of(cls, fingerprint: Fingerprint, *blocks: np.ndarray) -> HashedRows:
        """Of very many rows, an even sample is hashed."""
        rows = len(blocks[0])
        sample = slice(None, None, 1 + rows // _MOST_ROWS_LOOKED_UP)
        hashes = np.full(rows, _NOT_HASHED, np.uint64)
        hashes[sample] = hash_rows(*(block[sample] for block in blocks))
        return cls(fingerprint, hashes)

    def __getitem__(self, rows: Rows) -> HashedRows:
        return replace(self, hashes=self.hashes[rows])

    def share_seen(self, outcome: Outcome) -> float:
        rows = (self.hashes != _NOT_HASHED) & (outcome.weight > 0)
        return self.fingerprint.share_seen(self.hashes[rows], outcome[rows]) if rows.any() else 0.0


def hash_rows(*blocks: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row of blocks `(rows, columns)`. Numbers count to float32's precision, and gaps agree.

    Saved models depend on this function: a change to it needs a new format.
    """
    rows = len(blocks[0])
    columns = sum(block.shape[1] for block in blocks)
    multipliers = _scramble(np.arange(1, columns + 1, dtype=np.uint64)) | np.uint64(1)
    sums = np.empty(rows, np.uint64)

    def fill(start: int) -> None:
        part = slice(start, start + _ROWS_HASHED_AT_ONCE)
        sums[part] = _scramble(_bits(np.hstack([block[part] for block in blocks])) @ multipliers)

    in_threads(fill, range(0, rows, _ROWS_HASHED_AT_ONCE))
    return sums


def hash_with_outcome(hashes: np.ndarray, outcome: Outcome) -> np.ndarray:
    """Hashes of whole rows, from those of their features."""
    return _scramble(hashes + hash_rows(np.column_stack([outcome.time, outcome.entry, outcome.event > 0])))


def count_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct hashes, and how often each comes. Asked for counts, NumPy sorts, which beats a hash table here."""
    return np.unique(keys, return_counts=True)


def _bits(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        # Adding 0 turns -0.0 into 0.0.
        narrow = values.astype(np.float32) + np.float32(0)
    narrow[np.isnan(narrow)] = np.inf
    return narrow.view(np.uint32).astype(np.uint64)


def _scramble(values: np.ndarray) -> np.ndarray:
    """SplitMix64's output function (Steele, Lea and Flood 2014)."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def _few_of_each(keys: np.ndarray, subjects: np.ndarray | None) -> np.ndarray:
    if subjects is None:
        return keys
    distinct = pd.DataFrame({"key": keys, "subject": subjects}).drop_duplicates()
    return distinct.sort_values("key").groupby("subject").head(_MOST_ROWS_OF_A_SUBJECT)["key"].to_numpy()


def _placed(keys: np.ndarray, buckets: int) -> tuple[np.ndarray, np.ndarray]:
    bucket = (keys >> np.uint64(1)) % np.uint64(buckets)
    sign = 2 * (keys & np.uint64(1)).astype(np.int64) - 1
    return bucket.astype(np.int64), sign


def _digest(keys: np.ndarray) -> int:
    return int(count_keys(keys)[0].sum(dtype=np.uint64))


def _twin_share(keys: np.ndarray, outcome: Outcome) -> float:
    """Good and Turing's estimate of the chance that a new subject's key is among these. It is rounded for storing."""
    once_each = keys[first_rows(keys, outcome.subject)]
    _, counts = count_keys(once_each)
    return round(float(counts[counts > 1].sum() / len(once_each)), 2)
