"""Frozen weights keep their values and their flags through copying, fitting, validation, saving and loading."""

import pickle
from functools import partial

import keras
import numpy as np
import pytest
from keras import layers
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import kerassurv as ks
from tests.backbones import QUICK, cohort

pytestmark = pytest.mark.filterwarnings("ignore:The effects of .* are collinear")

DATA = cohort()
X = DATA.z[:, None]
OPTIONS = QUICK | {"learning_rate": 0.05, "repeats": 1}


class UnregisteredBlock(keras.Layer):
    """Creates its sublayers in `build`, as Keras's attention layers do."""

    def build(self, input_shape):
        self.dense = layers.Dense(3, bias_initializer="random_normal")
        self.normalization = layers.BatchNormalization(momentum=0.5)
        self.dense.build(input_shape)
        self.normalization.build((None, 3))

    def call(self, inputs, training=None):
        return self.normalization(self.dense(inputs), training=training)


@keras.saving.register_keras_serializable("tests")
class Block(UnregisteredBlock):
    pass


class MixedModel(keras.Model):
    """Creates one sublayer in its constructor and one in `build`."""

    def __init__(self):
        super().__init__()
        self.first = layers.Dense(2)

    def build(self, input_shape):
        self.second = layers.Dense(2)

    def call(self, inputs):
        return self.second(self.first(inputs))


def build_block_model(block_class=Block):
    return keras.Sequential([keras.Input((1,)), block_class()])


def freeze(model):
    model.trainable = False
    return model


def get_member_values(net, index):
    """Return each member's value of `backbone.weights[index]`."""
    model = net.model_
    stacked = dict(zip(model.get_config()["trained"], model.member_weights, strict=True))
    return stacked[index].numpy() if index in stacked else model.backbone.weights[index].numpy()[None]


def list_flags(model):
    return [weight.trainable for weight in model.weights]


@pytest.mark.filterwarnings("ignore:This model will predict")
@pytest.mark.parametrize("block_class", [Block, UnregisteredBlock])
def test_fit_shared_frozen_backbone_equals_table_of_features(block_class):
    encoder = freeze(build_block_model(block_class))
    net = ks.SurvivalNet(backbone=lambda: encoder, hidden=(), folds=1).fit(X, DATA.y)
    assert not net.model_.member_weights and not net.model_.backbone.trainable_weights
    assert_array_equal(net.model_.backbone(X), encoder(X))


@pytest.mark.filterwarnings("ignore:This model will predict")
@pytest.mark.parametrize(
    "make_backbone",
    [
        lambda: keras.Sequential([keras.Input((1,)), Block(trainable=False)]),
        lambda: keras.Sequential([keras.Input((1,)), layers.Dense(2)], trainable=False),
        lambda: freeze(keras.Sequential([Block()])),
        lambda: freeze(MixedModel()),
    ],
    ids=["layer_argument", "model_argument", "unbuilt_sequential", "unbuilt_subclass"],
)
def test_fit_backbone_frozen_before_build_trains_nothing(make_backbone):
    net = ks.SurvivalNet(backbone=make_backbone, hidden=(), folds=1).fit(X, DATA.y)
    assert net.model_.backbone.weights and not net.model_.member_weights


def test_fit_partly_frozen_backbone_keeps_values_and_flags(tmp_path):
    base = freeze(build_block_model())
    # Its variables are frozen one by one, and the layer is not.
    projection = layers.Dense(3, bias_initializer="random_normal")
    projection.build((None, 3))
    projection.kernel.trainable = projection.bias.trainable = False
    frozen_values = [*base.get_weights(), *projection.get_weights()]

    def make_backbone():
        last = Block()
        model = keras.Sequential([keras.Input((1,)), base, projection, last])
        last.dense.kernel.assign(np.eye(3))
        last.dense.kernel.trainable = False
        return model

    net = ks.SurvivalNet(backbone=make_backbone, **OPTIONS).fit(X, DATA.y)
    net.save(tmp_path / "model.keras")
    loaded = ks.load(tmp_path / "model.keras")
    expected_flags = list_flags(make_backbone())
    for index, expected in enumerate([*frozen_values, np.eye(3)]):
        assert_array_equal(get_member_values(loaded, index), [expected])
    # The last block's bias, gamma, beta, moving mean and moving variance.
    assert len(net.model_.member_weights) == 5
    assert np.abs(net.model_.member_weights[3]).min() > 0

    stock = keras.saving.load_model(tmp_path / "model.keras")
    for model in (net.model_, loaded.model_, stock, pickle.loads(pickle.dumps(net.model_))):
        assert list_flags(model.backbone) == expected_flags
        model.backbone(X, training=True)
        for actual, expected in zip(model.backbone.get_weights(), frozen_values, strict=False):
            assert_array_equal(actual, expected)


def test_fit_sublayer_unfrozen_inside_frozen_model_is_trained():
    def make_backbone():
        model = freeze(keras.Sequential([keras.Input((1,)), Block(), layers.Dense(2)]))
        model.layers[1].trainable = True
        return model

    net = ks.SurvivalNet(backbone=make_backbone, **OPTIONS).fit(X, DATA.y)
    _, biases = net.model_.member_weights
    assert np.abs(biases).min() > 0


def test_validate_cloned_frozen_backbone_equals_weightless_features():
    encoder = freeze(build_block_model())
    # `clone` copies a partial's arguments, unlike a closure's.
    net = clone(ks.SurvivalNet(backbone=partial(lambda model: model, encoder), hidden=()))
    identity = ks.SurvivalNet(backbone=lambda: keras.Sequential([keras.Input((3,)), layers.Identity()]), hidden=())
    actual = ks.validate(net, X, DATA.y, times=[1], by=DATA.table["sex"])
    expected = ks.validate(identity, encoder(X).numpy(), DATA.y, times=[1], by=DATA.table["sex"])
    assert_allclose(actual.curves.risk(1), expected.curves.risk(1), atol=1e-4)


def test_fit_shared_layer_with_incomplete_config_raises():
    class Scale(keras.Layer):
        def __init__(self, factor=1.0, **kwargs):
            super().__init__(**kwargs)
            self.factor = factor

        def call(self, inputs):
            return inputs * self.factor

        def get_config(self):
            return {}

    encoder = freeze(keras.Sequential([keras.Input((1,)), layers.Dense(2), Scale(3.0)]))
    with pytest.raises(ValueError, match="copy of them gives other features"):
        ks.SurvivalNet(backbone=lambda: encoder).fit(X, DATA.y)


def test_assemble_frozen_unbuilt_backbone_trains_only_head(tmp_path):
    model = ks.models.non_proportional(Block(trainable=False), [0, 1, 2], input_shape=(1,))
    for each in (model, ks.load(ks.export(model, tmp_path))):
        head_weights = ks.models.find_head(each).trainable_weights
        assert list(map(id, each.trainable_weights)) == list(map(id, head_weights))
