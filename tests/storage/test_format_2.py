"""The files that 0.3.0 wrote answer as they did then."""

import json

import keras
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kerassurv as ks
from tests.storage.freezing import FROZEN, SHOWN, TIMES, answers, compute_path_risks, compute_prior_risks, rows_of

FOLDER = FROZEN / "format_2"
THEN = json.loads((FOLDER / "answers.json").read_text("utf-8"))
EXPECTED_RISKS = json.loads((FOLDER / "priors_and_paths.json").read_text("utf-8"))


@pytest.mark.parametrize("name", [name for name in THEN if name != "equation"])
def test_a_model_opens_whole(name):
    net = ks.load(FOLDER / f"{name}.keras")
    now, then = answers(net, *rows_of(FOLDER, name)), THEN[name]
    assert now.keys() == then.keys()
    for key in ("risk", "values", "intervals"):
        assert_allclose(now.get(key, 0), then.get(key, 0), atol=1e-5)
    for key in ("parameters", "knows_its_rows", "refuses"):
        assert now.get(key) == then.get(key)
    assert now["tables"].keys() == then["tables"].keys()
    for key, table in then["tables"].items():
        pd.testing.assert_frame_equal(pd.DataFrame(now["tables"][key]), pd.DataFrame(table))

    in_stock_keras = keras.saving.load_model(FOLDER / f"{name}.keras")
    for found, expected in zip(in_stock_keras.get_weights(), net.model_.get_weights(), strict=True):
        assert_array_equal(found, expected)


def test_an_export_opens():
    X, _ = rows_of(FOLDER, "linear")
    risk = ks.load(FOLDER / "export").predict(X[:SHOWN]).risk(TIMES)
    assert_allclose(risk, THEN["linear"]["risk"][0], atol=1e-5)


def test_a_published_equation_opens_and_knows_its_rows():
    X, y = rows_of(FOLDER, "equation")
    equation = ks.priors.load(FOLDER / "equation.toml", cohort_unit="years")
    assert_allclose(equation.risk(X[:SHOWN]), THEN["equation"], atol=1e-5)
    assert_allclose(THEN["equation"], THEN["linear"]["risk"][0], atol=1e-4)
    with pytest.raises(ValueError, match="fitted on"):
        ks.SurvivalNet(hidden=()).fit(X, y, prior=equation)


@pytest.mark.parametrize("name", ["aft", "royston_parmar", "grouped"])
def test_load_prior_file_gives_stored_risks(name):
    prior = ks.priors.load(FOLDER / f"{name}.toml", cohort_unit="years")
    assert_allclose(compute_prior_risks(prior, FOLDER), EXPECTED_RISKS[name], atol=1e-9)


def test_load_start_stop_model_gives_stored_paths_and_no_forecast():
    net = ks.load(FOLDER / "start_stop.keras")
    assert_allclose(compute_path_risks(net), EXPECTED_RISKS["start_stop"], atol=1e-5)
    with pytest.raises(ValueError, match="ks.landmarks"):
        net.predict({"marker": [2.0]})
