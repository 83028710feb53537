"""The file of a model with a backbone: what comes back, and what is never opened."""

import json
import zipfile

import keras
import numpy as np
import pytest
from keras import layers
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import kerassurv as ks
from kerassurv import cli
from tests.backbones import cohort, fitted_cnn, with_table
from tests.storage.test_model_files import rewrite

DATA = cohort()
EXACT = {"hidden": (), "folds": 1, "eta": 0}


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    path = tmp_path_factory.mktemp("backbone") / "model.keras"
    fitted_cnn().save(path)
    return path.read_bytes()


@pytest.fixture
def saved(content, tmp_path):
    (tmp_path / "model.keras").write_bytes(content)
    return tmp_path / "model.keras"


def test_it_comes_back_whole_in_either_loader(saved):
    net, loaded = fitted_cnn(), ks.load(saved)
    expected = net.predict(with_table(DATA))
    assert_array_equal(loaded.predict(with_table(DATA)).log_probs, expected.log_probs)
    assert_frame_equal(loaded.borrowing_, net.borrowing_)
    assert loaded.check({"image": DATA.images / 255, "table": DATA.table})["column"].tolist() == ["image"]
    with pytest.raises(ValueError, match=r"set_params\(backbone="):
        loaded.fit(with_table(DATA), DATA.y)

    columns = {name: keras.ops.convert_to_tensor(values.tolist()) for name, values in DATA.table.items()}
    log_probs = keras.saving.load_model(saved)({"image": DATA.images, **columns})
    assert_allclose(log_probs, expected.log_probs, atol=1e-4)


def test_the_command_line_says_that_it_takes_no_table(saved, capsys):
    DATA.table.to_csv(saved.with_name("rows.csv"), index=False)
    assert cli.main(["predict", str(saved), str(saved.with_name("rows.csv")), "--times", "1"]) != 0
    assert "has a backbone" in capsys.readouterr().err


@pytest.mark.parametrize(
    "entry",
    [
        {"module": "keras.utils", "class_name": "function", "config": "normalize"},
        {"module": "keras.src.models.cloning", "class_name": "clone_model", "config": {}},
        {"module": "keras.layers", "class_name": "Lambda", "config": {}},
        {"module": None, "class_name": "Theirs", "config": {}, "registered_name": "Custom>Theirs"},
    ],
)
def test_its_backbone_may_name_only_parts_of_a_network(saved, entry):
    rewrite(saved, lambda config: config["config"]["backbone"]["config"].update(dtype=entry))
    for load in (ks.load, keras.saving.load_model):
        with pytest.raises(ValueError, match="no part of a network"):
            load(saved)


@pytest.mark.parametrize("place", [lambda config: config, lambda config: config["table"]])
def test_the_rest_of_its_config_is_as_strict_as_a_tables(saved, place):
    policy = {"module": "keras", "class_name": "DTypePolicy", "config": {"name": "float32"}}
    rewrite(saved, lambda config: place(config["config"]).update(dtype=policy))
    with pytest.raises(ValueError, match="'dtype'.*kerassurv writes"):
        ks.load(saved)


def test_a_tables_file_cannot_bring_a_backbone_in(saved, tmp_path):
    backbone = json.loads(zipfile.ZipFile(saved).read("config.json"))["config"]["backbone"]
    ks.SurvivalNet(hidden=()).fit(DATA.table, DATA.y).save(saved)
    rewrite(saved, lambda config: config["config"].update(backbone=backbone))
    with pytest.raises(ValueError, match="'backbone'.*kerassurv writes"):
        ks.load(saved)


class Unregistered(keras.Layer):
    def __init__(self, power=1, **kwargs):
        super().__init__(**kwargs)
        self.power = power

    def call(self, x):
        return x**self.power


@keras.saving.register_keras_serializable("tests")
class Registered(Unregistered):
    pass


@keras.saving.register_keras_serializable("tests")
class Forgetful(Unregistered):
    def get_config(self):
        return {}


@pytest.mark.filterwarnings("ignore:This model will predict")
@pytest.mark.parametrize(
    ("layer", "message"),
    [(Unregistered, "Unregistered.*register"), (Forgetful, "predicts otherwise"), (Registered, "")],
)
def test_a_layer_of_ones_own_is_saved_only_if_it_comes_back(layer, message, tmp_path):
    net = ks.SurvivalNet(backbone=lambda: keras.Sequential([keras.Input((1,)), layer(power=3)]), **EXACT)
    net.fit(DATA.z, DATA.y)
    if message:
        with pytest.raises(ValueError, match=message):
            net.save(tmp_path / "model.keras")
        assert not list(tmp_path.iterdir())
    else:
        net.save(tmp_path / "model.keras")
        assert_array_equal(ks.load(tmp_path / "model.keras").predict(DATA.z).risk(1), net.predict(DATA.z).risk(1))


def test_a_vocabulary_comes_back_and_may_not_be_a_path(tmp_path):
    notes = np.where(DATA.z > 0, "very frail", "well")

    def counts():
        words = layers.TextVectorization(output_mode="multi_hot")
        words.adapt(["frail well"])
        model = keras.Sequential([keras.Input((1,), dtype="string"), words])
        model.compile("adam", "mse")
        return model

    path = tmp_path / "model.keras"
    ks.SurvivalNet(backbone=counts, **EXACT).fit(notes, DATA.y).save(path)
    frail, well = ks.load(path).predict(["very frail", "well"]).risk(1)
    assert frail == pytest.approx(DATA.truth.risk(1)[DATA.z > 0].mean(), abs=0.1) and well < frail - 0.2

    def name_a_file(config):
        sequential = config["config"]["backbone"]["config"]["layers"][1]
        sequential["config"]["layers"][1]["config"]["vocabulary"] = str(tmp_path / "words.txt")

    (tmp_path / "words.txt").write_text("frail\nwell\n")
    rewrite(path, name_a_file)
    with pytest.raises(ValueError, match="vocabulary"):
        ks.load(path)
