import numpy as np
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv.layers import PackedNetwork
from kerassurv.layers.base import Start

EDGES = [0, 1, 2.5, 6]
MEMBERS = 4
HEADS = [("logit", False), ("cloglog", True), ("gamma", True), ("positive_stable", False)]


def make_network(family, proportional):
    design = {
        "width": 30,
        "levels": [5],
        "hidden": [40, 40],
        "activation": "relu",
        "dropout": 0.1,
        "batch_norm": True,
        "edges": EDGES,
        "causes": 1,
        "family": family,
        "proportional": proportional,
        "time_basis": 2,
        "alpha": 0.5,
    }
    return PackedNetwork(design, MEMBERS)


def started_network(family, proportional, increments):
    network = make_network(family, proportional)
    for weight, value in network.starting_values(Start(increments, np.random.default_rng(0))):
        weight.assign(value)
    return network


@pytest.mark.parametrize(("family", "proportional"), HEADS)
def test_each_member_starts_at_its_own_hazard_whatever_the_row(family, proportional, rng):
    increments = rng.uniform(0.05, 0.4, (MEMBERS, 3, 1))
    row = np.append(rng.normal(size=30), 2)
    log_probs = started_network(family, proportional, increments)(row[None])[0]
    assert_allclose(log_probs, ks.Curves.from_hazards(EDGES, increments).log_probs, atol=1e-3)


@pytest.mark.parametrize(("family", "proportional"), HEADS)
def test_the_start_leaves_no_weight_to_keras_s_own_seed(family, proportional):
    increments = np.full((MEMBERS, 3, 1), 0.1)
    first = started_network(family, proportional, increments)
    second = started_network(family, proportional, increments)
    for one, other in zip(first.get_weights(), second.get_weights(), strict=True):
        assert np.array_equal(one, other)


def test_only_the_first_layer_of_every_second_member_starts_small():
    network = started_network("logit", False, np.full((MEMBERS, 3, 1), 0.1))
    first, second = [np.abs(layer.kernel).max(axis=(1, 2)) for layer in network.body[::3]]
    assert_allclose(first, np.sqrt(6 / (38 + 40)) * np.array([1, 0.1, 1, 0.1]), rtol=0.01)
    assert_allclose(second, np.sqrt(6 / (40 + 40)), rtol=0.01)


@pytest.mark.parametrize(("family", "proportional"), HEADS)
def test_the_kernels_and_the_embedding_decay_and_nothing_else(family, proportional):
    network = make_network(family, proportional)
    expected = [network.embedding.table, network.body[0].kernel, network.body[3].kernel, network.head.kernel]
    assert list(map(id, network.decayed_weights())) == list(map(id, expected))
