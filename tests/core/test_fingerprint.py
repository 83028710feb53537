"""A model knows its training rows in bulk, and no single one of them."""

import numpy as np
import pytest

import kerassurv as ks
from kerassurv._core.fingerprint import Fingerprint, hash_rows
from kerassurv._core.outcome import read_outcome


def draw(rows, seed, few_values=False):
    rng = np.random.default_rng(seed)
    features = rng.integers(0, 3, (rows, 2)) if few_values else rng.normal(size=(rows, 4))
    time = rng.geometric(0.2, rows) if few_values else rng.exponential(size=rows)
    return hash_rows(features), read_outcome(ks.outcomes(time, rng.random(rows) < 0.6))


def shares(trained, asked, **options):
    found = []
    for seed in range(40):
        hashes, outcome = draw(1_200, seed, **options)
        found.append(Fingerprint.of(hashes[trained], outcome[trained]).share_seen(hashes[asked], outcome[asked]))
    return np.array(found)


@pytest.mark.parametrize(("asked", "share"), [(slice(330), 300 / 330), (slice(600), 0.5), (slice(100, 300), 1)])
def test_the_share_of_training_rows_is_estimated(asked, share):
    found = shares(slice(300), asked)
    assert found.min() > 0 and np.median(found) == pytest.approx(share, abs=0.07)


@pytest.mark.parametrize("few_values", [False, True])
def test_other_subjects_are_not_taken_for_training_rows(few_values):
    assert not shares(slice(600), slice(600, None), few_values=few_values).any()


def test_the_very_same_rows_are_known_however_few():
    assert (shares(slice(9), slice(8, None, -1)) == 1).all()


def test_one_subjects_presence_cannot_be_told():
    hashes, outcome = draw(4_000, 0)
    buckets = Fingerprint.of(hashes[:2_000], outcome[:2_000]).buckets
    signs = 2 * (hashes & np.uint64(1)).astype(int) - 1
    best_guess = signs * buckets[(hashes >> np.uint64(1)) % np.uint64(len(buckets))] > 0
    assert (best_guess == (np.arange(4_000) < 2_000)).mean() < 0.65
