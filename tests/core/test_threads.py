import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kerassurv as ks
from kerassurv._core.fingerprint import hash_rows
from kerassurv._core.threads import allowing, in_threads, meanwhile
from kerassurv._intake.cohort import inspect_cohort, read_cohort
from kerassurv._intake.learn_encoding import learn_encoding


def thread_of(_=None):
    return threading.current_thread()


def test_no_thread_starts_unless_it_is_allowed():
    with allowing(2), allowing(None), meanwhile(thread_of) as result:
        assert {result(), *in_threads(thread_of, range(9))} == {thread_of()}
        assert set(in_threads(thread_of, range(9), unless_told=2)) == {thread_of()}
    assert set(in_threads(thread_of, range(9))) == {thread_of()}


def test_work_in_a_thread_keeps_numpys_settings_and_starts_no_more():
    def work(number):
        return number, np.geterr()["divide"], set(in_threads(thread_of, range(4))) == {thread_of()}

    with allowing(3), np.errstate(divide="raise"):
        assert in_threads(work, range(20)) == [(number, "raise", True) for number in range(20)]
        assert thread_of() not in in_threads(thread_of, range(4))


def test_an_error_in_a_thread_reaches_the_caller():
    with allowing(2), pytest.raises(ZeroDivisionError):
        in_threads(lambda number: 1 / number, [2, 1, 0])
    with allowing(2), meanwhile(lambda: 1 / 0) as result, pytest.raises(ZeroDivisionError):
        result()


def test_a_large_table_is_read_alike_on_any_number_of_threads(rng):
    x = rng.normal(size=(120_000, 20)).astype("float32")
    y = ks.outcomes(rng.exponential(size=len(x)), rng.random(len(x)) < 0.6)
    coded = x.copy()
    coded[:900, [1, 19]] = -999

    def read(threads):
        with allowing(threads):
            cohort = read_cohort(x, y)
            faults = [problem.column for problem in inspect_cohort(coded, y)[1] if problem.blocks]
            return faults, hash_rows(x), learn_encoding(cohort, 0, linear=True).encode(cohort.blocks)

    alone, together = read(1), read(3)
    assert alone[0] == together[0] == ["x1", "x19"]
    assert_array_equal(alone[1], together[1])
    assert_array_equal(alone[2], together[2])
    assert_allclose(together[2], (x - x.mean(0, float)) / x.std(0, float), atol=1e-4)


def test_many_curves_are_read_in_their_own_order(rng):
    rates = rng.exponential(size=60_000)
    curves = ks.Curves.from_hazards(np.arange(51), np.tile(rates[:, None, None], (1, 50, 1)) / 50)
    assert_allclose(curves.survival([12.5, 50]), np.exp(-rates[:, None] * [0.25, 1]))
