import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import kerassurv as ks
from kerassurv._borrowing.folds import draw_folds
from kerassurv._core.outcome import read_outcome


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10_000), st.integers(6, 200), st.integers(2, 6), st.integers(1, 3))
def test_each_repeat_holds_out_every_subject_once_and_whole(seed, subjects, count, repeats):
    rng = np.random.default_rng(seed)
    subject = rng.permutation(np.repeat(np.arange(subjects), rng.integers(1, 4, subjects)))
    weight = 1.0 * (subject > 0)
    y = ks.outcomes(rng.exponential(size=len(subject)), subject % 2, subject=subject)
    folds = draw_folds(read_outcome(y, weight), rng.normal(size=(len(y), 2)), count, repeats, rng)

    used = np.flatnonzero(weight).tolist()
    per_repeat = len(folds) // repeats
    for first in range(0, len(folds), per_repeat):
        assert sorted(np.concatenate(folds.held_out[first : first + per_repeat])) == used
    for train, held_out in zip(folds.train, folds.held_out, strict=True):
        assert sorted([*train, *held_out]) == used
        assert not set(subject[train]) & set(subject[held_out])


def test_rare_events_are_shared_out_evenly(rng):
    y = ks.outcomes(rng.exponential(size=500), np.arange(500) < 10)
    folds = draw_folds(read_outcome(y), np.zeros((500, 1)), 5, 3, rng)
    assert [(rows < 10).sum() for rows in folds.held_out] == [2] * 15
