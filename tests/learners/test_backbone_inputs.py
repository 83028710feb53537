"""Backbones that look up ids, labels or words; and those whose features are not a row's own."""

import json

import keras
import numpy as np
import pandas as pd
import pytest
from keras import layers, ops
from numpy.testing import assert_allclose

import kerassurv as ks
from tests.backbones import QUICK, cohort
from tests.serving.asking import in_python

pytestmark = pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask", "ignore:.*are collinear")
DATA = cohort()
NOTES = [f"{'frail' if z > 0 else 'well'} at {number}" for number, z in enumerate(DATA.z)]
EXACT = {"hidden": (), "folds": 2, "intervals": 4}


def of_text(*last, mask_zero=True):
    words = [layers.TextVectorization(vocabulary=["frail", "well"]), layers.Embedding(4, 2, mask_zero=mask_zero)]
    return keras.Sequential([keras.Input((), dtype="string"), *words, *last])


def frozen(network):
    network.trainable = False
    return network


def test_only_the_columns_that_are_looked_up_must_hold_ids(rng, tmp_path):
    def backbone():
        row = keras.Input((3,), name="row")
        parts = [layers.Embedding(4, 2)(row[:, 0]), row[:, 1:2], layers.Embedding(7, 2)(row[:, 2])]
        return frozen(keras.Model(row, layers.Concatenate()(parts)))

    X = np.column_stack([rng.integers(0, 4, 120), 10 * DATA.z, rng.integers(0, 7, 120)])
    X = pd.DataFrame(X, columns=["stage", "marker", "site"])
    net = ks.SurvivalNet(backbone=backbone, **EXACT).fit(X, DATA.y)
    new = np.array([[3, -12.5, 6], [0, 20.5, 0], [4, 0, 0], [0, 0, 7], [1.5, 0, 0], [0, 0, -1]])
    with pytest.raises(ValueError, match="from 0 to 3 in column 0, from 0 to 6 in column 2.* 4 rows .2, 3, 4, 5"):
        net.predict(new)

    folder = net.export(tmp_path, [1])
    (described,) = json.loads((folder / "assets.extra" / "description.json").read_text())["inputs"]
    assert described["columns"] == ["stage", "marker", "site"]
    answer = in_python(folder)("serving_default", {"row": new})
    assert answer["valid"].tolist() == [True, True, False, False, False, False]
    assert_allclose(answer["risk"][:2, 0, 0], net.predict(new[:2]).risk(1), atol=1e-5)


def test_a_blank_text_is_predicted_alone_as_it_is_among_others():
    net = ks.SurvivalNet(backbone=lambda: frozen(of_text(layers.GRU(2))), **EXACT).fit(NOTES, DATA.y)
    assert_allclose(net.predict([""]).risk(1), net.predict(["", "frail"]).risk(1)[:1], atol=1e-6)


def test_rows_with_no_features_are_named_when_training_diverges():
    net = ks.SurvivalNet(backbone=lambda: of_text(layers.GlobalAveragePooling1D()), **QUICK)
    with pytest.raises(ValueError, match=r"NaN or infinite in 1 row \(20\).*empty text"):
        net.fit([*NOTES[:20], "", *NOTES[21:]], DATA.y)


class AlwaysDropping(layers.Dropout):
    def call(self, inputs, training=None):
        return super().call(inputs, training=True)


class Centred(keras.Layer):
    def call(self, inputs):
        return inputs - ops.mean(inputs, axis=0)


@pytest.mark.parametrize(
    ("backbone", "X"),
    [
        (lambda: of_text(layers.GlobalAveragePooling1D(), mask_zero=False), NOTES),
        (lambda: keras.Sequential([keras.Input((1,)), layers.Dense(8), AlwaysDropping(0.5)]), DATA.z),
        (lambda: keras.Sequential([keras.Input((1,)), Centred()]), DATA.z),
    ],
    ids=["padding", "noise", "mixing"],
)
def test_a_backbone_whose_rows_sway_each_other_is_refused(backbone, X):
    with pytest.raises(ValueError, match="depend on the other rows.*output_sequence_length"):
        ks.SurvivalNet(backbone=backbone).fit(X, DATA.y)


class FirstSteps(keras.Layer):
    """Where it does not know the number of steps, it takes the number of rows for it, as TimeDistributed has done."""

    def call(self, inputs):
        return ops.sum(inputs[:, : inputs.shape[1] or ops.shape(inputs)[0]], axis=1)


def test_a_backbone_that_loses_steps_in_a_graph_is_refused():
    with pytest.raises(ValueError, match="other features in a graph.*fixed length"):
        ks.SurvivalNet(backbone=lambda: keras.Sequential([keras.Input((None, 2)), FirstSteps()])).fit(
            DATA.visits, DATA.y
        )


def test_a_strict_lookup_is_saved_and_names_the_label_that_it_lacks(tmp_path):
    def backbone():
        lookup = layers.StringLookup(vocabulary=["f", "m"], num_oov_indices=0, output_mode="one_hot")
        return keras.Sequential([keras.Input((), dtype="string", name="sex"), lookup])

    ks.SurvivalNet(backbone=backbone, **EXACT).fit(DATA.table, DATA.y).save(tmp_path / "strict.keras")
    with pytest.raises(ValueError, match="The backbone fails on some of these rows.*other"):
        ks.load(tmp_path / "strict.keras").predict(DATA.table[:1].assign(sex="other"))


def test_several_inputs_need_names():
    def backbone():
        inputs = [keras.Input((1,)), keras.Input((1,))]
        return keras.Model(inputs, layers.Concatenate()(inputs))

    with pytest.raises(ValueError, match="has 2 inputs.*Give each a name"):
        ks.SurvivalNet(backbone=backbone).fit([DATA.z, DATA.z], DATA.y)
