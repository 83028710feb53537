"""Whatever goes wrong, a server finds a version that works or none."""

import errno
import os
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import kerassurv as ks
from kerassurv._serving import exporting, server


@pytest.fixture(scope="module")
def model():
    keras.utils.set_random_seed(0)
    return ks.models.proportional(ks.models.mlp(3, hidden=()), [0, 1, 2])


@pytest.fixture(scope="module")
def net(gbsg):
    return ks.SurvivalNet(hidden=()).fit(gbsg[0][["age", "nodes", "grade"]], gbsg[1])


def after_writing(monkeypatch, damage):
    write_graph = exporting.write_graph

    def write_and_damage(endpoint, folder):
        graph = write_graph(endpoint, folder)
        damage(folder, graph)
        return graph

    monkeypatch.setattr(exporting, "write_graph", write_and_damage)


def test_a_draft_that_does_not_load_is_not_published(model, tmp_path, monkeypatch):
    after_writing(monkeypatch, lambda folder, _: next(folder.glob("variables/*.data*")).write_bytes(b""))
    with pytest.raises(ValueError, match="TF-Serving could not run"):
        ks.export(model, tmp_path)
    assert not list(tmp_path.iterdir())


def test_columns_that_are_mixed_up_are_not_published(net, tmp_path, monkeypatch):
    def swap(_, graph):
        for signature in graph.signature_def.values():
            if "nodes" in signature.inputs:
                first, second = signature.inputs["nodes"], signature.inputs["age"]
                first.name, second.name = second.name, first.name

    after_writing(monkeypatch, swap)
    monkeypatch.setattr(net, "trusted", "all")
    with pytest.raises(ValueError, match="differs from the model's own"):
        net.export(tmp_path)
    assert not list(tmp_path.iterdir())


def test_without_the_cpp_library_a_session_proves_it(model, tmp_path, monkeypatch):
    monkeypatch.setattr(server, "_CPP_LIBRARY", tmp_path / "absent")
    (tmp_path / ".draft-killed" / "version").mkdir(parents=True)
    version = ks.export(model, tmp_path)
    assert list(tmp_path.iterdir()) == [version]
    # As readable as anything else that is made here.
    (tmp_path / "plain").mkdir()
    assert version.stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.skipif(sys.platform != "linux", reason="The limit on a file's size stands in for a full disk.")
@pytest.mark.parametrize("room", [1_000, 400_000])
def test_a_full_disk_gets_one_message(tmp_path, room):
    import resource

    # With more room, TensorFlow's own files fit, and the sample request does not.
    model = ks.models.proportional(ks.models.cnn((300, 300, 1)), [0, 1])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match="no version was written") as raised:
            ks.export(model, tmp_path / "new")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (raised.value.errno, raised.value.filename) == (errno.EFBIG, str(tmp_path / "new"))
    assert not list(tmp_path.iterdir())


def test_tensorflows_word_for_a_full_disk_is_understood(model, tmp_path, monkeypatch):
    def full(*_):
        raise tf.errors.ResourceExhaustedError(None, None, f"variables.data; {os.strerror(errno.ENOSPC)}")

    monkeypatch.setattr(exporting, "write_graph", full)
    with pytest.raises(OSError, match="no version was written") as raised:
        ks.export(model, tmp_path)
    assert raised.value.errno == errno.ENOSPC


@pytest.mark.parametrize("path", ["gs://bucket/m.keras", Path("s3://bucket/m.keras")])
def test_a_url_is_refused_before_anything_is_opened(model, net, path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Were the refusal lost, nothing that can reach a bucket would see the path.
    monkeypatch.setattr(exporting, "_write_and_prove", lambda *_: pytest.fail("It was not refused."))
    for use in (lambda: ks.export(model, path), lambda: net.save(path), lambda: ks.load(path)):
        with pytest.raises(ValueError, match="is a URL"):
            use()
    assert not list(tmp_path.iterdir())


def test_a_tables_example_is_checked_and_not_stored(gbsg, net, tmp_path):
    with pytest.raises(ValueError, match="'age' holds 999"):
        net.export(tmp_path, example=gbsg[0][:1].assign(age=999))
    # TensorFlow takes brackets in a path for a pattern.
    folder = net.export(tmp_path / "ward [3]", example=gbsg[0][:1].assign(age=61.23456))
    written = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert np.float64(61.23456).tobytes() not in written and b"61.23" not in written
