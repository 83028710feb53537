import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

import kerassurv as ks
from kerassurv import layers
from kerassurv.layers.links import link_log_probs

EDGES = np.array([0, 1, 2.5, 3, 6])


LINK = {"logit": lambda p: np.log(p / (1 - p)), "cloglog": lambda p: np.log(-np.log1p(-p)), "log": np.log}


@pytest.mark.parametrize("link", LINK)
def test_the_six_designs_follow_their_formulas(link, rng):
    x, baseline = rng.normal(size=(7, 3)).astype("float32"), rng.uniform(-4, -2, (4, 1))
    for head, width in ((layers.ProportionalHazardHead(EDGES, link), 1), (layers.HazardHead(EDGES, link), 4)):
        head.build(x.shape)
        kernel = 0.2 * rng.normal(size=(3, width))
        head.set_weights([kernel, baseline])
        chances = np.exp(head(x).numpy().astype(float))
        start = LINK[link](expit(baseline)) if width == 1 else baseline
        assert_allclose(LINK[link](chances[..., 1]), start.T + x @ kernel, atol=1e-5)
        assert_allclose(chances.sum(-1), 1, atol=1e-6)


@pytest.mark.parametrize("head_class", [layers.ProportionalHazardHead, layers.HazardHead])
@pytest.mark.parametrize("link", LINK)
def test_a_head_can_start_at_any_hazard(head_class, link, rng):
    increments, head = rng.uniform(0.01, 0.3, (4, 2)), head_class(EDGES, link, 2)
    head.build((None, 1))
    head.baseline.assign(head.baseline_for(increments))
    assert_allclose(head(np.zeros((1, 1))), ks.Curves.from_hazards(EDGES, increments[None]).log_probs, atol=1e-5)


def test_marginal_softmax_has_a_zero_logit_for_no_event(rng):
    logits = rng.normal(size=(5, 12)).astype("float32")
    padded = np.pad(logits.reshape(5, 4, 3), ((0, 0), (0, 0), (1, 0)))
    assert_allclose(np.exp(layers.MarginalSoftmax(3)(logits)), softmax(padded, -1), atol=1e-6)


def test_the_log_link_is_capped_smoothly():
    hazard = np.exp(link_log_probs(tf.constant(np.linspace(-0.2, 0.3, 501)[:, None]), "log").numpy()[:, 1])
    assert (np.diff(hazard) > 0).all() and hazard.max() < 1 and np.abs(np.diff(hazard, 2)).max() < 3e-5


def test_mistakes_are_explained():
    with pytest.raises(ValueError, match="'probit'"):
        layers.HazardHead(EDGES, "probit")
    with pytest.raises(ValueError, match="start at 0"):
        layers.HazardHead([1, 2])
    with pytest.raises(ValueError, match="Flatten"):
        layers.HazardHead(EDGES)(np.zeros((2, 5, 5, 1)))


def test_a_time_basis_is_a_constant_plus_straight_lines_between_equally_spaced_knots(rng):
    head = layers.HazardHead(np.arange(8), causes=2, time_basis=3)
    head.build((None, 1))
    coefficients = rng.normal(size=(4, 2))
    head.set_weights([coefficients.reshape(1, -1), np.zeros((7, 2))])
    log_probs = head(np.ones((1, 1))).numpy()[0]
    for cause, (constant, *at_knots) in enumerate(coefficients.T, start=1):
        log_odds = log_probs[:, cause] - log_probs[:, 0]
        assert_allclose(log_odds, constant + np.interp(np.arange(7), [0, 3, 6], at_knots), atol=1e-5)
