import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kerassurv as ks
from kerassurv import layers
from tests.checks import random_curves

EDGES = np.array([0, 1, 2.5, 3, 6])


def test_pooling_gives_the_mean_of_the_curves(rng):
    members, shares = [random_curves(rng, 6, 2) for _ in range(3)], [0.5, 0.2, 0.3]
    pooled = ks.Curves(layers.PoolMembers(shares)(np.stack([each.log_probs for each in members], 1)), EDGES)
    for cause in (None, 1, 2):
        assert_allclose(
            pooled.risk(EDGES, cause),
            np.average([each.risk(EDGES, cause) for each in members], 0, shares),
            atol=1e-6,
        )


def test_dropout_is_fair_and_nearly_independent():
    kept = layers.PackedDropout(0.25, seed=1)(np.ones((20_000, 2, 32), "float32"), training=True).numpy()
    assert (kept[:, 0] == kept[:, 1]).all()
    assert_allclose(kept[:, 0].mean(0), 1, atol=0.02)
    assert np.abs(np.corrcoef(kept[:, 0].T) - np.eye(32)).mean() < 0.01


def test_packed_batch_norm_equals_keras_for_each_member(rng):
    x, packed, stock = (
        rng.normal(2, 3, (16, 3, 4)).astype("float32"),
        layers.PackedBatchNorm(),
        keras.layers.BatchNormalization(momentum=0.9, epsilon=1e-5),
    )
    for training in (True, False):
        assert_allclose(packed(x, training=training)[:, 1], stock(x[:, 1], training=training), atol=1e-5)


def test_each_member_and_column_has_its_own_vectors():
    embedding = layers.PackedEmbedding(levels=[2, 3], width=4, members=2)
    codes = np.array([[[0, 3], [2, 0]], [[1, 1], [1, 2]]])
    found = embedding(codes).numpy()
    for member, table in enumerate(embedding.table.numpy()):
        first_column, second_column = np.split(table, [3])
        expected = np.hstack([first_column[codes[:, member, 0]], second_column[codes[:, member, 1]]])
        assert_array_equal(found[:, member], expected)


@pytest.mark.parametrize("members", [1, 3])
def test_each_member_of_a_dense_layer_has_its_own_kernel(members, rng):
    dense = layers.PackedDense(4, members)
    x = rng.normal(size=(5, members, 2)).astype("float32")
    assert_allclose(dense(x), np.einsum("bmi,miu->bmu", x, dense.kernel.numpy()), atol=1e-6)
    assert_allclose(dense(x[:, 0]), np.einsum("bi,miu->bmu", x[:, 0], dense.kernel.numpy()), atol=1e-6)
