import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from kerassurv.layers import FRAILTIES, transforms

THETA, ALPHA = 0.7, 0.3


def tilted_stable(index, scale, rng):
    """Draws with G(x) = ((1 + scale x)^index - 1) / (index scale): a stable law, thinned by exp(-w / scale)."""
    draws = stable(index, rng) * scale * (1 / (index * scale)) ** (1 / index)
    return draws[rng.random(len(draws)) < np.exp(-draws / scale)]


def stable(index, rng):
    return stats.levy_stable.rvs(
        index, 1, scale=np.cos(np.pi * index / 2) ** (1 / index), size=1_500_000, random_state=rng
    )


@pytest.mark.parametrize("family", FRAILTIES)
def test_each_transform_is_the_laplace_transform_of_its_frailty(family, rng):
    frailties = {
        "gamma": lambda: rng.gamma(1 / THETA, THETA, 200_000),
        "inverse_gaussian": lambda: rng.wald(1, 1 / THETA, 200_000),
        "box_cox": lambda: tilted_stable(THETA, 1, rng),
        "igg": lambda: tilted_stable(ALPHA, THETA / (1 - ALPHA), rng),
        "positive_stable": lambda: stable(THETA, rng),
    }[family]()
    x = np.array([0.1, 1, 4])
    found = transforms.growth(np, family, THETA, ALPHA, np.zeros(3), x)
    assert_allclose(np.exp(-found), np.exp(-np.outer(x, frailties)).mean(1), atol=0.005)


def test_a_small_step_after_a_large_total_keeps_its_digits():
    found = transforms.growth(np, "gamma", np.float32(1), 0.5, np.float32(1e4), np.float32(1e-3))
    assert found == pytest.approx(1e-3 / 10_001, rel=1e-5)
