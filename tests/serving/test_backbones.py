"""From `SurvivalNet(backbone=...).fit` with a prior to the C++ loader."""

import sys

import keras
import numpy as np
import pytest
from keras import layers
from numpy.testing import assert_allclose

import kerassurv as ks
from tests.backbones import QUICK, cohort, fitted_cnn, fitted_frozen, fitted_gru
from tests.serving.asking import served

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="The C++ loader is driven through a Linux library."),
    pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask"),
]
NEW = cohort(300, seed=1)
TIMES = [0.5, 1.5]


def notes_and_codes():
    inputs = {"note": keras.Input((), dtype="string"), "codes": keras.Input((None,), dtype="int32")}
    words = layers.TextVectorization(vocabulary=["frail", "well"], output_sequence_length=3)(inputs["note"])
    embedded = [layers.Embedding(4, 2)(words), layers.Embedding(9, 2, mask_zero=True)(inputs["codes"])]
    return keras.Model(inputs, layers.Concatenate()([layers.GlobalAveragePooling1D()(each) for each in embedded]))


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """Each model with its rows, of which the last two are unsound, and what the loader said."""
    data = cohort()
    codes = np.random.default_rng(0).integers(1, 9, (120, 4))
    of_text = ks.SurvivalNet(backbone=notes_and_codes, **QUICK | {"epochs": 10}, learning_rate=0.05)
    of_text.fit({"note": np.where(data.z > 0, "frail", "well"), "codes": codes}, data.y)

    images = NEW.images[:5].astype(float)
    images[3] /= 255
    with_images = {"image": images, "age": [55, np.nan, 70, 60, 999], "sex": ["f", "", "m", "m", "f"]}
    visits = np.pad(NEW.visits[:5], ((0, 0), (0, 2), (0, 0)))
    visits[3, 0, 0] = np.nan
    visits[4] *= 1_000
    texts = {"note": ["frail", "well", "", "well", "well"], "codes": [[1, 0], [8, 2], [3, 3], [9, 1], [-1, 1]]}
    cases = {
        "cnn": (fitted_cnn(), with_images),
        "frozen": (fitted_frozen(), with_images),
        "gru": (fitted_gru(), {"visits": visits}),
        "text": (of_text, texts),
    }

    folder = tmp_path_factory.mktemp("served")
    requests = []
    for name, (net, X) in cases.items():
        example = {key: values[:2] for key, values in X.items()} if name == "frozen" else None
        inputs = {key: np.asarray(values).tolist() for key, values in X.items()}
        requests.append((net.export(folder / name, TIMES, example), "serving_default", inputs))
    found = served(*requests)
    return {name: (*cases[name], answer, folder / name) for name, answer in zip(cases, found, strict=True)}


@pytest.mark.parametrize("name", ["cnn", "frozen", "gru", "text"])
def test_sound_rows_equal_predict_and_the_others_are_those_that_check_lists(answers, name):
    net, X, answer, _ = answers[name]
    risk = np.array(answer["risk"])[..., 0]
    expected = net.predict({key: values[:3] for key, values in X.items()}).risk(TIMES)
    assert np.ptp(expected[:, 0]) > 0.02
    assert_allclose(risk[:3], expected, atol=1e-5)

    assert answer["valid"] == [True, True, True, False, False] and np.isnan(risk[3:]).all()
    for row in (3, 4):
        column = net.check({key: values[row : row + 1] for key, values in X.items()})["column"].item()
        assert repr(column) in answer["problem"][row]


def test_an_export_opens_as_the_estimator(answers):
    net, _, _, folder = answers["gru"]
    assert_allclose(ks.load(folder).predict(NEW.visits).risk(1), net.predict(NEW.visits).risk(1), atol=1e-6)
