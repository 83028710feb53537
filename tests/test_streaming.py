import json
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import kerassurv as ks
from tests.checks import random_curves, random_outcomes, run_python

SCRIPT = Path(__file__).parents[1] / "examples" / "stream_on_workers.py"


def test_streamed_targets_equal_make_targets(rng):
    y, prior, weight = random_outcomes(rng, 10, 2, delayed=True), random_curves(rng, 10, 2), rng.random(10)
    times = prior.edges[1:]
    outcome = y.to_dict("series") | {
        "weight": weight,
        "prior": np.stack([prior.risk(times, 1), prior.risk(times, 2)], -1),
    }
    batches = ks.streaming.batches(tf.data.Dataset.from_tensor_slices((np.arange(10), outcome)), [0, 2, 5], 4, 2, times)
    rows, targets, weights = map(np.concatenate, zip(*batches.as_numpy_iterator(), strict=True))
    assert rows.tolist() == [*range(10), 8, 9]
    assert_allclose(targets[:10], ks.make_targets(y, [0, 2, 5], prior), atol=1e-6)
    assert_allclose(weights, [*weight, 0, 0], rtol=1e-6)


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    run_python(SCRIPT, folder, "--write")
    risks = json.loads(run_python(SCRIPT, folder).stdout)
    assert risks[0] > 0.5 > 0.2 > risks[1]
    return folder, risks


def test_two_devices_match_one(alone):
    two_devices = (
        "import runpy, sys, tensorflow as tf; (cpu,) = tf.config.list_physical_devices('CPU');"
        "tf.config.set_visible_devices([], 'GPU');"
        "tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2);"
        "mirror = tf.distribute.MirroredStrategy; tf.distribute.MirroredStrategy = lambda: mirror(['CPU:0', 'CPU:1']);"
        "sys.argv.pop(0); assert runpy.run_path(sys.argv[0])['strategy'].num_replicas_in_sync == 2"
    )
    assert_allclose(
        json.loads(run_python("-c", two_devices, SCRIPT, alone[0], "--mirrored").stdout), alone[1], atol=1e-4
    )


def test_two_workers_match_one_process(alone):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        workers = [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]
    command = [sys.executable, SCRIPT, alone[0], "--workers", *workers, "--index"]
    processes = [subprocess.Popen([*command, index], stdout=subprocess.PIPE, text=True) for index in "01"]
    try:
        outputs = [process.communicate(timeout=180)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0]
    assert_allclose(json.loads(outputs[0]), alone[1], atol=1e-4)
