import json
import zipfile
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kerassurv as ks
from kerassurv._format.config import FORMAT_VERSION
from tests.checks import run_python
from tests.storage.freezing import FROZEN

ROOT = Path(__file__).parents[2]


@pytest.fixture
def saved(messy_net, tmp_path):
    messy_net.save(tmp_path / "model.keras")
    return tmp_path / "model.keras"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    config = json.loads(files["config.json"])
    change(config)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (files | {"config.json": json.dumps(config)}).items():
            archive.writestr(name, content)


def test_a_saved_model_comes_back_whole(messy, messy_net, saved):
    loaded = ks.load(saved)
    assert_array_equal(loaded.predict(messy[0]).log_probs, messy_net.predict(messy[0]).log_probs)
    assert loaded.get_params() == messy_net.get_params() and loaded.cv_score_ == messy_net.cv_score_
    pd.testing.assert_frame_equal(loaded.history_, messy_net.history_)


def test_the_evidence_is_saved(tmp_path):
    X, y, truth = ks.datasets.nonlinear(200)
    net = ks.SurvivalNet(
        epochs=2, bins=4, hidden=(4,), intervals=np.array([0, 5, 30]), optimizer=keras.optimizers.RMSprop()
    ).fit(X, y, truth)
    net.save(tmp_path / "model.keras")
    pd.testing.assert_frame_equal(ks.load(tmp_path / "model.keras").borrowing_, net.borrowing_)


@pytest.mark.parametrize("imports", ["keras, kerassurv", "kerassurv, keras", "kerassurv.losses, keras"])
def test_stock_keras_opens_it_whatever_the_import_order(saved, imports, messy_net):
    code = f"import {imports}; print(keras.saving.load_model({str(saved)!r}).count_params())"
    assert int(run_python("-c", code).stdout) == messy_net.model_.count_params()


def test_a_failed_save_leaves_the_old_file(saved, messy_net, monkeypatch):
    def fill_the_disk(_, path):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(ks.layers.TableModel, "save", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        messy_net.save(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("damage", ["cut short", "one byte", "text", "empty"])
def test_a_damaged_file_is_refused(saved, damage):
    content = bytearray(saved.read_bytes())
    content[len(content) // 2] ^= 1
    saved.write_bytes({"cut short": content[:-900], "one byte": content, "text": b"a,b\n1,2", "empty": b""}[damage])
    with pytest.raises(ValueError, match="not a whole kerassurv model"):
        ks.load(saved)


def test_a_foreign_or_newer_file_is_refused(saved, tmp_path):
    keras.Sequential([keras.Input((1,)), keras.layers.Lambda(lambda x: x)]).save(tmp_path / "other.keras")
    with pytest.raises(ValueError, match="not a SurvivalNet"):
        ks.load(tmp_path / "other.keras")
    rewrite(saved, lambda config: config["config"].update(format_version=FORMAT_VERSION + 1, something_new=1))
    with pytest.raises(ValueError, match=f"format {FORMAT_VERSION + 1}.*Upgrade"):
        ks.load(saved)


def test_a_file_cannot_name_a_function_to_call(saved):
    function = {"module": "builtins", "class_name": "function", "config": "print", "registered_name": "print"}
    rewrite(saved, lambda config: config["config"]["design"].update(activation=function))
    with pytest.raises(ValueError, match="activation"):
        ks.load(saved)


@pytest.mark.parametrize("place", [(), ("design",)])
@pytest.mark.parametrize("key", ["dtype", "activity_regularizer", "name"])
def test_neither_loader_passes_on_an_entry_that_we_never_write(saved, place, key):
    def add(config):
        entries = config["config"][place[0]] if place else config["config"]
        entries[key] = {"module": "keras", "class_name": "DTypePolicy", "config": {"name": "float32"}}

    rewrite(saved, add)
    with pytest.raises(ValueError, match=f"model.keras.*'{key}'"):
        ks.load(saved)
    with pytest.raises((TypeError, ValueError), match=f"'{key}'.*kerassurv writes"):
        keras.saving.load_model(saved)


def test_a_bare_models_export_may_name_only_parts_of_a_network(tmp_path):
    folder = ks.export(ks.models.proportional(ks.models.mlp(2), [0, 1, 2]), tmp_path)
    assert ks.load(folder).output_shape == (None, 2, 2)
    harmless = {"module": "keras.utils", "class_name": "function", "config": "normalize"}
    rewrite(folder / "assets.extra" / "model.keras", lambda config: config["config"].update(dtype=harmless))
    with pytest.raises(ValueError, match="keras.utils.*no part of a network"):
        ks.load(folder)


@pytest.mark.parametrize("path", sorted(FROZEN.glob("*.keras")), ids=lambda path: path.stem)
def test_format_1_opens_in_stock_keras_and_is_saved_again_in_the_current_format(path, tmp_path):
    rows = pd.DataFrame(json.loads(path.with_suffix(".json").read_text())["rows"])
    net = ks.load(path)
    for found, expected in zip(keras.saving.load_model(path).get_weights(), net.model_.get_weights(), strict=True):
        assert_array_equal(found, expected)

    net.save(tmp_path / "again.keras")
    again = ks.load(tmp_path / "again.keras")
    assert_array_equal(again.predict(rows).log_probs, net.predict(rows).log_probs)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "again.keras") as new:
        before, after = (json.loads(archive.read("config.json"))["config"] for archive in (old, new))
    assert (before["format_version"], after["format_version"]) == (1, FORMAT_VERSION)
    record = json.loads(before["record"])
    assert again.history_.to_dict("list") == record["tables"]["history_"]
    assert (again.cv_score_, again.causes_) == (record["values"]["cv_score_"], record["values"]["causes_"])


@pytest.mark.parametrize("path", sorted(FROZEN.glob("*.keras")), ids=lambda path: path.stem)
def test_models_saved_in_format_1_still_open(path):
    frozen = json.loads(path.with_suffix(".json").read_text())
    net = ks.load(path)
    assert_allclose(net.predict(pd.DataFrame(frozen["rows"])).risk(frozen["times"], 1), frozen["risk"], atol=1e-5)
    assert net.eta_ == frozen["eta"]


def test_a_prior_file_in_format_1_still_opens():
    equation = ks.priors.load(FROZEN / "framingham.toml")
    woman = {
        "sex": "F",
        "age": 61,
        "chol": 180,
        "hdl": 47,
        "sbp": 124,
        "treated": 0,
        "smoker": 1,
        "diabetes": 0,
    }
    man = {
        "sex": "M",
        "age": 53,
        "chol": 161,
        "hdl": 55,
        "sbp": 125,
        "treated": 1,
        "smoker": 0,
        "diabetes": 1,
    }
    assert equation.risk(pd.DataFrame([man, woman])).round(4).tolist() == [[0.1562], [0.1048]]


@pytest.mark.filterwarnings("ignore:These scores are apparent")
@pytest.mark.parametrize("name", ["rotterdam", "flchain", "mgus2"])
def test_the_shipped_exports_are_small_and_fit_their_cohorts(name):
    folder, (X, y) = ROOT / "saved_models" / name, ks.datasets.load(name)
    assert sum(path.stat().st_size for path in folder.rglob("*")) < 1_000_000
    curves = ks.load(folder).predict(X)
    assert ks.metrics.concordance(y, curves) > 0.64
    assert ks.metrics.observed_to_expected(y, curves, y["time"].median()) == pytest.approx(1, abs=0.05)
