import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

import kerassurv as ks
from tests.checks import assert_valid_curves, random_curves

START = np.array([0, 0.4, 2.5, 3.3])


@pytest.mark.parametrize("interpolation", ["constant_hazard", "constant_density", "step"])
def test_after_is_the_conditional_distribution_on_a_new_clock(rng, interpolation):
    curves = random_curves(rng, 4, causes=2, interpolation=interpolation)
    after = curves.after(START)
    later = START[:, None] + [0, 0.7, 2.6]
    alive = curves.survival(START[:, None])
    assert_allclose(after.survival([0, 0.7, 2.6]), curves.survival(later) / alive)
    gained = curves.risk(later, 2) - curves.risk(START[:, None], 2)
    assert_allclose(after.risk([0, 0.7, 2.6], 2), gained / alive, atol=1e-12)
    assert_allclose(after.hazard(0.7), curves.hazard(later)[:, 1])
    area = quad(lambda time: after[3].survival(time).item(), 0, 2.7)[0]
    assert after.rmst(2.7)[3] == pytest.approx(area)
    assert_allclose(after.after(1).risk(1), curves.after(START + 1).risk(1))
    assert_allclose(after.given(1)[1:].risk(2), curves.after(START + 1)[1:].risk(1))
    assert_allclose(after.scaled(12).risk(12), after.risk(1))
    assert_valid_curves(curves.after(2.5))


def test_a_constant_hazard_has_no_memory_and_no_row_passes_its_horizon_unasked():
    after = ks.Curves.from_hazards([0, 10], np.full((4, 1, 1), 2.0)).after(START)
    assert_allclose(after.median(), np.log(2) / 0.2)
    assert_allclose(ks.Curves(after.log_probs, after.edges).risk(7), -np.expm1(-1.4))
    assert_allclose(after.risk(7, extrapolate=True), -np.expm1(-1.4))
    with pytest.raises(ValueError, match="In 1 row.* past the horizon"):
        after.risk(7)


def test_a_series_that_lines_up_is_each_rows_own_time(rng):
    curves = random_curves(rng, 4, index=list("abcd"))
    own = pd.Series(START + 1, list("abcd"))
    assert_allclose(curves.risk(own), np.diag(curves.risk(own.tolist())))
    assert_allclose(curves.after(START).rmst(own / 2), np.diag(curves.after(START).rmst((own / 2).tolist())))
    assert curves.risk(own[:3]).shape == (4, 3)
    assert curves.risk(own.quantile([0.2, 0.4, 0.6, 0.8])).shape == (4, 4)
    for method in (curves.risk, curves.after):
        with pytest.raises(ValueError, match="another order"):
            method(own[::-1])


def test_a_polars_series_of_times_is_each_rows_own(rng):
    curves = random_curves(rng, 4)
    assert_allclose(curves.risk(pl.Series(START)), curves.risk(START[:, None])[:, 0])
