"""The exports in saved_models/ are of today's kind, and answer as the models inside them do."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from google.protobuf import text_format
from numpy.testing import assert_allclose
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

import kerassurv as ks
from tests.serving.asking import assert_equals_curves, assert_refused, columns, rows_of, served

SHIPPED = Path(__file__).parents[2] / "saved_models"
NAMES = ["rotterdam", "flchain", "mgus2", "pbcseq"]


def test_the_servers_configuration_lists_every_model():
    listed = text_format.Parse((SHIPPED / "models.config").read_text(), ModelServerConfig()).model_config_list.config
    assert [each.name for each in listed] == NAMES
    assert {folder.name for folder in SHIPPED.iterdir() if folder.is_dir()} == set(NAMES)
    assert all("95% interval" in (SHIPPED / name / "README.md").read_text("utf-8") for name in NAMES)


@pytest.mark.skipif(sys.platform != "linux", reason="The C++ loader is driven through a Linux library.")
def test_each_gives_intervals_and_refuses_an_age_of_999():
    tables = {}
    for name in NAMES:
        (row,) = json.loads((SHIPPED / name / "1/assets.extra/sample_request.json").read_text())["instances"]
        tables[name] = pd.DataFrame([row, row | {"age": 999}])
    asked = {"times": [[100]] * 2, "confidence_level": [0.9] * 2}
    answers = served(*((SHIPPED / name / "1", "with_interval", columns(tables[name]) | asked) for name in NAMES))
    for name, answer in zip(NAMES, answers, strict=True):
        net, row = ks.load(SHIPPED / name), tables[name][:1]
        assert_equals_curves(rows_of(answer, [0]), net.predict(row), [100])
        assert_allclose(1 - np.array(answer["survival_low"][:1]), net.predict_interval(row, [100], 0.9)[1], atol=1e-5)
        assert_refused(rows_of(answer, [1]), "Column 'age'")


def test_the_landmark_model_ranks_deaths_between_its_landmarks():
    X, y = ks.datasets.load("pbcseq")
    X, y = ks.landmarks(X, y, at=[500, 1200], horizon=730, history=["bili"])
    assert ks.metrics.concordance(y, ks.load(SHIPPED / "pbcseq").predict(X), cause=2) > 0.8
