import copy
import json
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from tensorflow_serving.apis import prediction_log_pb2

import kerassurv as ks
from tests.serving.asking import assert_equals_curves, assert_refused, columns, served

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The C++ loader is driven through a Linux library.")
EDGES = [0, 1, 2.5, 3, 6]


def test_every_family_equals_predict_in_the_cpp_loader(gbsg, tmp_path, rng):
    rows, requests, expected = gbsg[0].sample(1000, replace=True, random_state=0), [], []
    intervals = []
    for number, family in enumerate(ks.layers.LINKS + ks.layers.FRAILTIES):
        interpolation = ["constant_hazard", "constant_density"][number % 2]
        net = ks.SurvivalNet(
            family=family,
            proportional=number % 3 == 0,
            interpolation=interpolation,
            epochs=3,
            folds=2,
            repeats=1,
            hidden=(8,),
            batch_norm=number == 1,
        ).fit(*gbsg)
        folder = net.export(tmp_path / family)
        for part in (rows[:1], rows):
            times = rng.uniform(0, 2600, (len(part), 3))
            requests += [
                (folder, "serving_default", columns(part)),
                (folder, "at_times", columns(part) | {"times": times.tolist()}),
            ]
            expected += [(net.predict(part), net.edges_[1:]), (net.predict(part), times)]
        asked = {"times": times.tolist(), "confidence_level": [0.9] * len(rows)}
        requests.append((folder, "with_interval", columns(rows) | asked))
        expected.append((net.predict(rows), times))
        intervals.append(net.predict_interval(rows, times, 0.9))
    answers = served(*requests)
    for answer, (curves, times) in zip(answers, expected, strict=True):
        assert_equals_curves(answer, curves, times)
    for answer, (low, high) in zip(answers[4::5], intervals, strict=True):
        assert_allclose(np.squeeze([answer["risk_low"], answer["risk_high"]]), [low, high], atol=1e-5)
        assert (low < 1 - np.array(answer["survival"])).all()


def test_intervals_for_each_cause_in_the_cpp_loader(messy, messy_net, exported, tmp_path):
    linear = ks.SurvivalNet(hidden=(), trusted="all").fit(messy[0].drop(columns="site"), messy[1])
    rows = messy[0][:30]
    inputs = columns(rows) | {"times": [[0, 1, 8]] * 30, "confidence_level": [0.8] * 30}
    *answers, refusal = served(
        (exported, "with_interval", inputs),
        (linear.export(tmp_path), "with_interval", {name: each for name, each in inputs.items() if name != "site"}),
        (exported, "with_interval", inputs | {"confidence_level": [95] * 30}),
    )
    for net, answer in zip((messy_net, linear), answers, strict=True):
        by_cause = np.stack([net.predict_interval(rows, [0, 1, 8], 0.8, cause) for cause in (1, 2)], -1)
        assert_allclose([answer["risk_low"], answer["risk_high"]], by_cause, atol=1e-5)
        survival = np.array([answer["survival_high"], answer["survival_low"]])
        assert_allclose(1 - survival, net.predict_interval(rows, [0, 1, 8], 0.8), atol=1e-5)
    assert_refused(refusal, "`confidence_level` must be between 0 and 1")


def test_a_format_1_model_is_exported_without_intervals(tmp_path):
    folder = ks.load(Path(__file__).parents[1] / "frozen" / "linear.keras").export(tmp_path)
    assert set(tf.saved_model.load(folder).signatures) == {"serving_default", "at_times", "given_survival"}


def test_an_export_of_format_1_still_opens(gbsg):
    net = ks.load(Path(__file__).with_name("format_1") / "rotterdam")
    # The old graph is the independent source: it was written when the file was.
    signature = tf.saved_model.load(Path(__file__).with_name("format_1") / "rotterdam" / "1").signatures
    rows = gbsg[0][:20]
    inputs = {
        key: tf.constant(values, tf.string if key == "size" else tf.float64) for key, values in columns(rows).items()
    }
    served_then = signature["serving_default"](**inputs)["survival"]
    assert_allclose(net.predict(rows).survival([365, 1095, 1825, 3650]), served_then, atol=1e-5)


def test_bare_keras_models_equal_predict_in_the_cpp_loader(tmp_path, rng):
    flat, images = rng.normal(size=(1000, 3)).astype("float32"), rng.random((3, 28, 28, 1), "float32")
    named = {name: keras.Input((3,), name=f"{name}_input") for name in ("labs", "Blood pressure")}
    softmax = keras.Sequential([keras.Input((3,)), keras.layers.Dense(8), ks.layers.MarginalSoftmax(2)])
    cases = [
        (ks.models.proportional(ks.models.cnn(), EDGES, "cloglog"), images),
        (ks.models.non_proportional(ks.models.mlp(3), EDGES, "log"), flat),
        (ks.models.competing_risks(ks.models.mlp(3), EDGES, 3), flat[:1]),
        (ks.models.nfm_pf(ks.models.mlp(3), EDGES, "igg"), flat),
        (ks.models.nfm_fn(keras.layers.Dense(4), EDGES, "positive_stable", input_shape=(3,)), flat[:1]),
        (
            ks.models.proportional(keras.Model(named, named["labs"] - 2 * named["Blood pressure"]), EDGES),
            {"labs": flat[:5], "Blood pressure": flat[5:10]},
        ),
        (softmax, flat),
    ]
    requests, expected = [], []
    for number, (model, x) in enumerate(cases):
        edges = EDGES if model is softmax else None
        model.compile("adam", ks.losses.KLHazardLoss(), jit_compile=True)
        folder = ks.export(model, tmp_path / str(number), edges=edges)
        inputs = x if isinstance(x, dict) else {"image" if x is images else "features": x}
        requests.append((folder, "serving_default", {name: values.tolist() for name, values in inputs.items()}))
        expected.append(ks.models.predict(model, x, edges=edges))
        assert_allclose(ks.models.predict(ks.load(folder), x, edges=edges).log_probs, expected[-1].log_probs, atol=1e-5)
    *answers, refusal = served(*requests, (requests[1][0], "serving_default", {"features": [[np.nan, 0, 0]]}))
    for answer, curves in zip(answers, expected, strict=True):
        assert_equals_curves(answer, curves, EDGES[1:])
    assert_refused(refusal, "Input 'features' is NaN")


@pytest.mark.filterwarnings("ignore:Column")
def test_raw_columns_behave_as_in_python(messy, messy_net, exported, rng):
    rows = messy[0][:60].copy()
    rows.loc[:3, "größe"] = ["\N{NO-BREAK SPACE}iii ", "never seen", "ä\nI", "NA"]
    # Gaps that training never saw are filled in the export too.
    rows.loc[5:9, "age (years)"] = np.nan
    rows.loc[8:12, "times"] = np.nan
    rows.loc[13, "größe"] = "A\N{COMBINING DIAERESIS}\nI"
    inputs, curves = columns(rows), copy.copy(messy_net).set_params(trusted="all").predict(rows)
    times, since, horizon = rng.uniform(0, 10, (60, 4)), rng.uniform(0, 9, 60), messy_net.edges_[-1]
    answers = served(
        (exported, "serving_default", inputs),
        (exported, "given_survival", inputs | {"times": times.tolist(), "since": since.tolist()}),
        (exported, "at_times", inputs | {"times": [[0, horizon]] * 60}),
        *((exported, "at_times", inputs | {"times": [[bad]] * 60}) for bad in (365, -1, np.nan)),
        (exported, "given_survival", inputs | {"times": times.tolist(), "since": [11] * 60}),
        (exported, "at_times", inputs | {"times": [[1]]}),
        (exported, "at_times", inputs | {"times": [1] * 60}),
        (exported, "serving_default", inputs | {"Age (years)": [np.inf] * 60}),
    )
    for answer in answers[:3]:
        assert "holds 'never seen', not seen in training" in answer["problem"].pop(1)
    assert_equals_curves(answers[0], curves, [5, 1])
    assert_equals_curves(answers[1], curves.given(since), times)
    assert_equals_curves(answers[2], curves, [0, horizon])
    for answer in answers[3:6]:
        assert_refused(answer, "`times` must be from 0 to the model's horizon, 10")
    assert_refused(answers[6], "`since` must be from 0")
    assert "per row" in answers[7]["error"] and "expected shape" in answers[8]["error"]
    assert_refused(answers[9], "Column 'Age (years)' is infinite")


def test_the_warm_up_and_sample_requests_run_and_hold_no_training_row(messy, exported):
    extra, requests = exported / "assets.extra", []
    for record in tf.data.TFRecordDataset(str(extra / "tf_serving_warmup_requests")):
        request = prediction_log_pb2.PredictionLog.FromString(record.numpy()).predict_log.request
        inputs = {key: tf.make_ndarray(tensor).tolist() for key, tensor in request.inputs.items()}
        inputs = {
            key: [each.decode() if isinstance(each, bytes) else each for each in values]
            for key, values in inputs.items()
        }
        requests.append((exported, request.model_spec.signature_name, inputs))
    (instance,) = json.loads((extra / "sample_request.json").read_text())["instances"]
    answers = served(*requests, (exported, "serving_default", {key: [value] for key, value in instance.items()}))
    assert [answer["valid"] for answer in answers] == [[True]] * 5 and answers[0] == answers[-1]
    assert instance["age (years)"] not in messy[0]["age (years)"].to_numpy()
    described = json.loads((extra / "description.json").read_text())
    assert {each["column"] for each in described["inputs"]} == set(messy[0]) and described["times"] == [5, 1]

    arguments = {
        each["python_name"]: tf.constant([instance[each["name"]]], each["dtype"]) for each in described["inputs"]
    }
    in_python = tf.saved_model.load(exported).signatures["serving_default"](**arguments)
    assert_allclose(in_python["risk"], answers[0]["risk"], atol=1e-6)


def test_versions_are_never_overwritten(gbsg, rotterdam_net, tmp_path):
    (tmp_path / "9").mkdir()
    assert rotterdam_net.export(tmp_path) == tmp_path / "10"
    assert_array_equal(ks.load(tmp_path).predict(gbsg[0]).log_probs, rotterdam_net.predict(gbsg[0]).log_probs)


@pytest.mark.skipif(not shutil.which("tensorflow_model_server"), reason="tensorflow_model_server is not on PATH.")
def test_a_real_server(messy, messy_net, exported):
    with socket.create_server(("127.0.0.1", 0)) as rest, socket.create_server(("127.0.0.1", 0)) as grpc:
        ports = rest.getsockname()[1], grpc.getsockname()[1]
    flags = [
        f"--rest_api_port={ports[0]}",
        f"--port={ports[1]}",
        "--enable_batching",
        "--enable_per_model_batching_parameters",
        "--model_name=messy",
        f"--model_base_path={exported.parent}",
    ]
    inputs = columns(messy[0][:20])
    rows = [{key: values[row] for key, values in inputs.items()} | {"times": [2, 4]} for row in range(20)]
    body = json.dumps({"signature_name": "at_times", "instances": rows}).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(["tensorflow_model_server", *flags]) as server:
        try:
            for attempt in range(60):
                try:
                    answers = json.load(opener.open(f"http://127.0.0.1:{ports[0]}/v1/models/messy:predict", body, 10))
                    break
                except OSError:
                    assert attempt < 59 and server.poll() is None
                    time.sleep(1)
        finally:
            server.terminate()
    answer = {key: [row[key] for row in answers["predictions"]] for key in ("survival", "risk", "valid", "problem")}
    assert_equals_curves(answer, messy_net.predict(messy[0][:20]), [2, 4])
