"""Sending requests to an export, and judging its answers."""

import json
import os
from pathlib import Path

import numpy as np
import tensorflow as tf
from numpy.testing import assert_allclose

from tests.checks import run_python


def served(*requests):
    """The answers of the C++ loader, in a process that has neither kerassurv nor oneDNN's kernels."""
    requests = json.dumps([[str(folder), *rest] for folder, *rest in requests])
    environment = os.environ | {"TF_ENABLE_ONEDNN_OPTS": "0"}
    return json.loads(run_python(Path(__file__).with_name("cpp_loader.py"), input=requests, env=environment).stdout)


def in_python(folder):
    """A function of a signature and its inputs, which answers in this process, and so takes no time to start."""
    loaded = tf.saved_model.load(folder)
    described = json.loads(Path(folder, "assets.extra", "description.json").read_text("utf-8"))["inputs"]
    known = {each["name"]: (each["python_name"], each["dtype"]) for each in described}

    def ask(signature, inputs):
        arguments = {}
        for key, values in inputs.items():
            name, dtype = known.get(key, (key, "float64"))
            arguments[name] = tf.constant(values, dtype)
        answer = {name: values.numpy() for name, values in loaded.signatures[signature](**arguments).items()}
        return answer | {"problem": [text.decode() for text in answer["problem"]]}

    return ask


def columns(table):
    texts = {name: column.fillna("").tolist() for name, column in table.items() if column.dtype.kind == "O"}
    found = {name: texts.get(name) or column.astype(float).tolist() for name, column in table.items()}
    return {("times_" if name == "times" else name): values for name, values in found.items()}


def rows_of(answer, rows):
    return {name: np.asarray(values)[rows] for name, values in answer.items()}


def assert_equals_curves(answer, curves, times, tolerance=1e-5):
    assert "error" not in answer, answer["error"]
    assert all(answer["valid"]) and not any(answer["problem"]), answer["problem"]
    risk = np.stack([curves.risk(times, each + 1) for each in range(curves.causes)], -1)
    assert_allclose(answer["survival"], curves.survival(times), atol=tolerance, rtol=0)
    assert_allclose(answer["risk"], risk, atol=tolerance, rtol=0)


def assert_refused(answer, words):
    assert "error" not in answer, answer["error"]
    assert len(answer["valid"]) and not any(answer["valid"])
    assert all(words in problem for problem in answer["problem"]), answer["problem"]
    assert all(np.isnan(answer[name]).all() for name in answer.keys() - {"valid", "problem"})
