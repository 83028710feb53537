import numpy as np
import pytest
from lifelines import KaplanMeierFitter
from numpy.testing import assert_allclose
from scipy.integrate import quad

import kerassurv as ks
from tests.checks import assert_valid_curves, random_curves, random_outcomes

INTERPOLATIONS = ["constant_hazard", "constant_density", "step"]


def steady(*hazards, **options):
    return ks.Curves(np.log(np.tile([1 - sum(hazards), *hazards], (2, 5, 1))), range(6), **options)


def test_times_come_back_in_the_order_asked():
    assert_allclose(steady(0.1).survival([5, 0, 2.5]), [[0.9**5, 1, 0.9**2.5]] * 2)
    assert_allclose(steady(0.1, interpolation="constant_density").survival(2.5), [(0.81 + 0.729) / 2] * 2)
    assert_allclose(steady(0.1, interpolation="step").survival([2, 2.9]), [[0.81, 0.81]] * 2)
    assert_allclose(steady(0.1).survival([[1], [2]]), [[0.9], [0.81]])


@pytest.mark.parametrize("method", ["survival", "risk", "hazard", "cumulative_hazard", "rmst", "given"])
def test_past_the_horizon_is_an_error(method):
    with pytest.raises(ValueError, match="horizon of these curves, 5"):
        getattr(steady(0.1), method)(365)


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_extrapolation_continues_the_last_hazard(interpolation):
    curves = steady(0.1, interpolation=interpolation)
    assert_allclose(curves.survival(7.5, extrapolate=True), 0.9**7.5)
    assert_allclose(curves.median(extrapolate=True), np.log(0.5) / np.log(0.9))
    assert_allclose(curves.rmst(9, extrapolate=True) - curves.rmst(5), (0.9**9 - 0.9**5) / np.log(0.9))


def test_a_median_that_is_never_reached_is_infinite():
    curves = ks.Curves.from_survival([1, 2], [[0.8, 0.7]], interpolation="constant_density")
    assert curves.median()[0] == np.inf
    assert_allclose(curves.rmst(2), 0.9 + 0.75)
    assert_allclose(ks.Curves.from_survival([1, 2, 3], [[0.8, 0.5, 0.5]]).median(), 2)


def test_given():
    assert_allclose(steady(0.1).given(1).survival(3), 0.81)
    assert_allclose(steady(0.1).given([1, 2.5]).survival([0.5, 3]), [[1, 0.81], [1, 0.9**0.5]])
    assert_allclose(steady(0.1).given([1, 2.5])[1].survival(3), [0.9**0.5])


def test_competing_risks():
    curves = steady(0.2, 0.1)
    assert_allclose([curves.risk(2, 1)[0], curves.risk(2, 2)[0], curves.survival(2)[0]], [0.34, 0.17, 0.49])
    with pytest.raises(ValueError, match="cause"):
        curves.risk(2, 3)


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize("conditional", [False, True])
def test_the_methods_agree_with_calculus(rng, interpolation, conditional):
    whole = random_curves(rng, 3, causes=2, interpolation=interpolation)
    since = np.array([0.4, 2.5, 2.7]) * conditional
    curves, at = whole.given(since) if conditional else whole, since[:, None]
    assert_valid_curves(curves)
    assert_allclose(curves.risk(4, 2), ((whole.risk([4], 2) - whole.risk(at, 2)) / whole.survival(at))[:, 0])
    for row in range(3):
        one, cuts = curves[row], [1, 2.5, 3, since[row]]
        assert_allclose(one.rmst(4), quad(lambda t, c=one: c.survival(t)[0], 0, 4, points=cuts)[0])
        if interpolation != "step":
            assert_allclose(
                one.risk(4, 1),
                quad(lambda t, c=one: (c.hazard(t, 1) * c.survival(t))[0], 0, 4, points=cuts)[0],
            )
    times = curves.quantile([0.02, 0.1], extrapolate=True)
    assert (curves.risk(times, extrapolate=True) >= np.array([0.02, 0.1]) - 1e-9).all()
    assert (curves.risk(times - 1e-6, extrapolate=True) < np.array([0.02, 0.1])).all()


def test_other_peoples_predictions_come_back_unchanged(rng):
    survival = np.hstack([np.ones((5, 1)), np.sort(rng.random((5, 3)))[:, ::-1], np.zeros((5, 2))])
    curves = ks.Curves.from_survival([0, 1, 2, 3, 4, 5], survival)
    assert_allclose(curves.survival(range(6)), survival, atol=1e-12)
    assert_valid_curves(curves)
    incidence = np.sort(rng.random((5, 3, 2)), 1) / 2
    assert_allclose(ks.Curves.from_incidence([3, 2, 1], incidence[:, ::-1]).risk([1, 2, 3], 2), incidence[..., 1])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([[0.2, 0.4]], "rises"),
        ([[90, 80]], "percentages"),
        ([[0.9, np.nan]], "missing"),
        ([[0.9]], "one column for each"),
    ],
)
def test_impossible_survival_is_refused(values, message):
    with pytest.raises(ValueError, match=message):
        ks.Curves.from_survival([1, 2], values)


def test_probabilities_are_not_taken_for_logs():
    with pytest.raises(ValueError, match="log-probabilities"):
        ks.Curves(np.full((1, 2, 2), 0.5), [0, 1, 2])


def test_row_indexing(rng):
    curves = random_curves(rng, 70_000)
    everything = curves.survival([1, 4])
    for rows in (slice(3, 9), [69_999, 0], np.arange(70_000) % 3 == 0):
        assert_allclose(curves[rows].survival([1, 4]), everything[rows])
    assert len(curves[5]) == 1 and curves[[]].survival([1]).shape == (0, 1)


@pytest.mark.parametrize("delayed", [False, True])
def test_kaplan_meier_equals_lifelines(rng, delayed):
    y, weight = random_outcomes(rng, 200, tied=True, delayed=delayed), rng.integers(1, 4, 200)
    # lifelines counts a row as at risk at its very entry; here it is at risk just after.
    entry = y["entry"] + 1e-6 if delayed else None
    fitted = KaplanMeierFitter().fit(y["time"], y["event"], entry=entry, weights=weight)
    times = [1, 2.5, 3, 6]
    assert_allclose(ks.marginal_curves(y, weight).survival(times)[0], fitted.survival_function_at_times(times))
