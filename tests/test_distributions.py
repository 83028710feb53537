import numpy as np
import pytest
import tensorflow_probability as tfp
from numpy.testing import assert_allclose
from scipy import stats

import kerassurv as ks
from tests.checks import random_curves

EDGES = np.array([0, 0.5, 2, 3.0])


def test_the_distribution_of_an_exponential_time():
    rates, x = np.array([0.2, 5.0]), np.array([[0.0], [0.7], [2], [300]])
    found = ks.distribution(ks.Curves.from_hazards(EDGES, np.outer(rates, np.diff(EDGES))[..., None]))
    assert isinstance(found, tfp.distributions.Distribution) and found.batch_shape == (2,)
    expected = stats.expon(scale=1 / rates)
    for ours, theirs in {
        "log_prob": "logpdf",
        "cdf": "cdf",
        "survival_function": "sf",
        "log_survival_function": "logsf",
    }.items():
        assert_allclose(getattr(found, ours)(x), getattr(expected, theirs)(x), rtol=1e-12)
    assert_allclose(found.quantile(0.9), expected.ppf(0.9))
    assert found.cdf(-1.0).numpy().tolist() == [0, 0] and found.prob(-1.0).numpy().tolist() == [0, 0]


@pytest.mark.parametrize("interpolation", ["constant_hazard", "constant_density"])
def test_samples_follow_the_curves(interpolation, rng):
    curves = random_curves(rng, 3, 2, interpolation=interpolation).given([0, 1.5, 0.2])
    found, times = ks.distribution(curves), np.array([0.5, 2, 4, 8])
    samples = found.sample(40_000, seed=1).numpy()
    assert_allclose((samples[..., None] > times).mean(0), curves.survival(times, extrapolate=True), atol=0.01)
    assert_allclose(
        found.prob(times[:, None]).numpy().T,
        curves.hazard(times, extrapolate=True) * curves.survival(times, extrapolate=True),
    )


def test_the_posterior_frailty_follows_bayes_rule():
    X, y, _ = ks.datasets.frailty(2_000)
    net = ks.SurvivalNet(family="gamma", hidden=(), repeats=1).fit(X, y)
    posterior, prior = ks.distributions.posterior_frailty(net, X[:6], y[:6]), ks.distributions.frailty(net)
    w, theta = np.linspace(1e-6, 40, 400_001)[:, None], net.theta_
    total = (net.predict(X[:6]).survival(y[["time"]][:6])[:, 0] ** -theta - 1) / theta
    density = prior.prob(w).numpy() * w ** y["event"][:6].to_numpy() * np.exp(-w * total)
    assert_allclose(posterior.mean(), (w * density).sum(0) / density.sum(0), rtol=2e-3)


def test_a_frailty_that_is_not_identified_or_has_no_distribution_is_refused():
    with pytest.raises(ValueError, match="Only a proportional frailty model"):
        ks.distributions.frailty(ks.models.nfm_fn(ks.models.mlp(2), EDGES))
    with pytest.raises(ValueError, match="not this 'box_cox'"):
        ks.distributions.frailty(ks.models.nfm_pf(ks.models.mlp(2), EDGES, "box_cox"))
