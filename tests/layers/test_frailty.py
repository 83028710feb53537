import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

import kerassurv as ks
from kerassurv.layers import FRAILTIES, FrailtyHead, FrailtyIntegral

EDGES = np.array([0, 0.5, 2, 3.0])


THETA, ALPHA = 0.7, 0.3


G = {
    "gamma": lambda x: np.log(1 + THETA * x) / THETA,
    "inverse_gaussian": lambda x: (np.sqrt(1 + 2 * THETA * x) - 1) / THETA,
    "box_cox": lambda x: ((1 + x) ** THETA - 1) / THETA,
    "igg": lambda x: (1 - ALPHA) / (ALPHA * THETA) * ((1 + THETA * x / (1 - ALPHA)) ** ALPHA - 1),
    "positive_stable": lambda x: x**THETA,
}


@pytest.mark.parametrize("family", FRAILTIES)
def test_the_integral_of_a_gompertz_hazard(family):
    edges = np.linspace(0, 3, 5)
    layer = FrailtyIntegral(edges, family, theta=THETA, alpha=ALPHA)
    curves = ks.Curves(layer(1.5 * layer.positions() + 0.2), edges)
    assert_allclose(
        curves.cumulative_hazard(edges)[0],
        G[family](np.exp(0.2) * np.expm1(1.5 * edges / 3) / 1.5),
        rtol=1e-5,
    )


@pytest.mark.parametrize("family", FRAILTIES)
@pytest.mark.parametrize(("proportional", "members"), [(True, None), (False, None), (False, 2)])
def test_the_exact_loss_equals_an_independent_quadrature(family, proportional, members, rng):
    head = FrailtyHead(
        EDGES,
        family,
        proportional,
        units=4,
        activation="tanh",
        nodes=6,
        theta=THETA,
        alpha=ALPHA,
        members=members,
    )
    x = rng.normal(size=(4, 2)).astype("float32")
    y = ks.outcomes([0.3, 2.0, 2.7, 3.4], [1, 0, 1, 1], [0, 0.4, 2.1, 0])
    head.build(x.shape)
    head.readout.assign(0.5 * rng.normal(size=head.readout.shape))
    expected = np.zeros(4)
    for member in range(members or 1):
        kernel, slope, bias, readout = (
            np.asarray(each)[member if members else ...]
            for each in (head.kernel, head.time_slope, head.time_bias, head.readout)
        )
        for row, (time, event, entry) in enumerate(y.to_numpy()):

            def hazard(t, score=x[row] @ kernel, slope=slope, bias=bias, readout=readout):
                hidden = np.interp(t, [*EDGES, 4], np.arange(5) / 3) * slope + bias
                nu = (
                    (np.tanh(hidden) * readout).sum() + score[0]
                    if proportional
                    else (np.tanh(hidden + score) * readout).sum()
                )
                return np.exp(nu) / 3

            total, before = (quad(hazard, 0, end, points=EDGES[end > EDGES])[0] if end else 0 for end in (time, entry))
            slope_of_g = (G[family](total * (1 + 1e-6)) - G[family](total * (1 - 1e-6))) / (2e-6 * total)
            expected[row] += G[family](total) - G[family](before) - event * np.log(slope_of_g * hazard(time))
    found = ks.losses.FrailtyLoss(reduction=None)(y["event"].to_numpy(), head([x, ks.models.observed_times(y)]))
    assert_allclose(found, expected, rtol=1e-4)


@pytest.fixture(scope="module")
def simulated():
    X, y, _ = data = ks.datasets.frailty(20_000)
    return data, ks.SurvivalNet(family="gamma", hidden=()).fit(X, y)


def test_theta_and_the_coefficients_are_recovered(simulated):
    net = simulated[1]
    assert net.theta_ == pytest.approx(1, abs=0.15)
    assert_allclose(ks.explain.coefficients(net)["coefficient"], [1, -0.5, 0.5], atol=0.05)


def test_the_exact_route_agrees_with_the_grid_and_the_truth(simulated, tmp_path):
    (X, y, truth), net = simulated
    keras.utils.set_random_seed(0)
    model = ks.models.nfm_pf(ks.models.mlp(3, ()), ks.time_grid(y, 12))
    rate = keras.optimizers.schedules.CosineDecay(0.03, 30 * 40)
    model.compile(keras.optimizers.Adam(rate), ks.losses.FrailtyLoss(), jit_compile=True)
    model.fit([X.to_numpy(), ks.models.observed_times(y)], y["event"], batch_size=500, epochs=30, verbose=0)
    model.save(tmp_path / "exact.keras")
    loaded = keras.saving.load_model(tmp_path / "exact.keras")
    times = ks.time_grid(y, 12)[[2, 5, 9]]
    exact = ks.models.predict(loaded, X).survival(times)
    assert np.abs(exact - net.predict(X).survival(times)).mean() < 0.01
    assert np.abs(exact - truth.survival(times)).mean() < 0.01
    assert float(ks.distributions.frailty(loaded).variance()) == pytest.approx(1, abs=0.15)
    assert_allclose(ks.models.find_head(loaded).kernel[:, 0], [1, -0.5, 0.5], atol=0.05)


def test_what_makes_no_sense_is_refused(gbsg, rotterdam_net):
    assert not hasattr(rotterdam_net, "theta_")
    with pytest.raises(ValueError, match="at most 1"):
        FrailtyHead(EDGES, "positive_stable", theta=2)
    with pytest.raises(ValueError, match="use KLHazardLoss"):
        ks.losses.FrailtyLoss()(ks.make_targets(gbsg[1], EDGES), np.zeros((686, 3, 2)))
    with pytest.raises(ValueError, match="one cause"):
        ks.models.observed_times(ks.datasets.load("mgus2")[1])


def test_a_frailty_model_borrows(gbsg, rotterdam_net):
    X, y = gbsg
    gaps = []
    for eta in (0, 1000):
        net = ks.SurvivalNet(family="inverse_gaussian", proportional=False, eta=eta, repeats=1).fit(
            X[:300], y[:300], rotterdam_net
        )
        gaps.append(np.abs(net.predict(X[300:]).risk(1000) - rotterdam_net.predict(X[300:]).risk(1000)).mean())
    assert gaps[1] < gaps[0] / 2
