"""Users' own networks: those that can be made to serve do, and the others get one message and leave nothing."""

import json
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, ops
from numpy.testing import assert_allclose

import kerassurv as ks
from tests.serving.asking import assert_equals_curves, assert_refused, in_python, rows_of, served

EDGES = [0, 1, 2.5, 6]
pytestmark = pytest.mark.filterwarnings("ignore:Layer .gru.* mask")


@pytest.fixture(autouse=True)
def seeded():
    keras.utils.set_random_seed(0)


def headed(shape, *body, dtype="float32"):
    return keras.Sequential([keras.Input(shape, dtype=dtype), *body, ks.layers.HazardHead(EDGES)])


def fit_with_a_prior(model, x, rng, mask=None):
    rows = len(x) if mask is None else mask.sum()
    y = ks.outcomes(rng.uniform(0.1, 6, rows), rng.random(rows) < 0.7)
    prior = ks.Curves.from_hazards(EDGES, rng.gamma(2, 0.15, (rows, 3, 1)))
    model.compile(keras.optimizers.Adam(0.05), ks.losses.KLHazardLoss(1.0))
    model.fit(x, ks.make_targets(y, EDGES, prior, mask=mask), epochs=2, verbose=0)
    return model


@pytest.mark.skipif(sys.platform != "linux", reason="The C++ loader is driven through a Linux library.")
def test_a_cnn_and_a_gru_go_from_fit_with_a_prior_to_the_cpp_loader(tmp_path, rng, monkeypatch):
    half = {"dtype": "mixed_float16"}
    # Mixed precision, a grouped convolution and free axes each need care for a server to run them.
    body = [layers.Conv2D(4, 3, activation="relu", **half), layers.Conv2D(4, 3, groups=2, activation="relu", **half)]
    images = rng.random((4, 9, 12, 1), "float32")
    cnn = fit_with_a_prior(headed((None, None, 1), *body, layers.GlobalAveragePooling2D(**half)), images, rng)

    mask = np.arange(3) < np.array([[3], [1], [2]])
    visits = (rng.normal(size=(3, 3, 2)) * mask[..., None]).astype("float32")
    gru = headed((None, 2), layers.Masking(), layers.GRU(4, return_sequences=True))
    fit_with_a_prior(gru, visits, rng, mask)
    times = rng.uniform(1, 6, (3, 2))

    # Where there is a GPU, Keras would trace an operation that only a GPU can run.
    with monkeypatch.context() as patched:
        patched.setattr("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True)
        of_gru = ks.export(gru, tmp_path / "gru")
    of_images, of_visits = served(
        (ks.export(cnn, tmp_path / "cnn"), "serving_default", {"features": images.tolist()}),
        (
            of_gru,
            "given_survival",
            {"features": visits.tolist(), "times": times.tolist(), "since": [1] * 3},
        ),
    )
    assert_equals_curves(of_images, ks.models.predict(cnn, images), EDGES[1:], tolerance=2e-3)
    assert body[0].compute_dtype == "float16" and gru.layers[1].use_cudnn == "auto"
    steps = {name: np.array(of_visits[name])[mask] for name in ("survival", "risk")}
    curves = ks.models.predict(gru, visits, mask=mask).given(1)
    assert_equals_curves(of_visits | steps, curves, np.repeat(times, mask.sum(1), axis=0))
    # The server's padding would change an image or a sequence.
    assert not list(tmp_path.rglob("batching_params.pbtxt"))


def test_each_input_of_a_multi_task_model_spoils_only_its_own_row(tmp_path, rng):
    inputs = {
        "tokens": keras.Input((None,), dtype="int32", name="tokens"),
        "labs": keras.Input((2,), name="labs"),
        "dose": keras.Input((1,), name="dose"),
    }
    words = layers.GRU(3)(layers.Embedding(10, 3, mask_zero=True)(inputs["tokens"]))
    labs = ops.where(ops.isnan(inputs["labs"]), 0.0, inputs["labs"])
    shared = layers.Concatenate()([words, labs, ops.log(inputs["dose"])])
    heads = {"death": ks.layers.HazardHead(EDGES)(shared), "relapse": ks.layers.HazardHead([0, 9])(shared)}
    model = keras.Model(inputs, heads | {"grade": layers.Dense(3)(shared)})
    with pytest.raises(ValueError, match="2 survival outputs"):
        ks.export(model, tmp_path)

    x = {"tokens": rng.integers(0, 10, (7, 4)), "labs": rng.normal(size=(7, 2)), "dose": 1 + rng.random((7, 1))}
    x["labs"][0, 0] = np.nan
    curves = ks.models.predict(model, {name: values[:2] for name, values in x.items()}, output="death")
    x["tokens"][2, 1] = 10
    x["tokens"][3, 1] = -11
    x["labs"][4, 1] = np.inf
    x["dose"][5:, 0] = np.nan, -1
    answer = in_python(ks.export(model, tmp_path, output="death"))("serving_default", x)
    assert_equals_curves(rows_of(answer, [0, 1]), curves, EDGES[1:])
    assert_refused(rows_of(answer, [2, 3]), "Input 'tokens' holds an id that is not from 0 to 9")
    assert_refused(rows_of(answer, [4]), "Input 'labs' is infinite")
    assert_refused(rows_of(answer, [5]), "Input 'dose' is NaN")
    assert_refused(rows_of(answer, [6]), "prediction for this row is not finite")


def test_ids_are_checked_just_where_a_lookup_would_fail_and_causes_are_no_rule_for_gaps(tmp_path):
    row = keras.Input((3,))
    # The second column has a rule for ids out of range, and the third holds plain numbers.
    parts = [layers.Embedding(4, 2)(row[:, 0]), layers.Embedding(3, 2)(ops.clip(row[:, 1], 0, 2)), row[:, 2:]]
    model = ks.models.competing_risks(keras.Model(row, layers.Dense(4, "relu")(ops.hstack(parts))), EDGES, 2)
    x = np.array([[3, 50, -7.5], [0, -9, 4], [4, 0, 0], [0.5, 0, 0], [0, 0, np.nan]])
    answer = in_python(ks.export(model, tmp_path))("serving_default", {"features": x})
    assert_equals_curves(rows_of(answer, [0, 1]), ks.models.predict(model, x[:2]), EDGES[1:])
    assert_refused(rows_of(answer, [2, 3]), "holds an id that is not from 0 to 3 in column 0")
    assert_refused(rows_of(answer, [4]), "is NaN, and the model has no rule for gaps")


def test_a_model_that_one_row_can_stop_is_not_batched_and_one_with_code_is_not_called_damaged(tmp_path):
    lookup = layers.StringLookup(vocabulary=["f", "m"], num_oov_indices=0, output_mode="one_hot")
    model = headed((), lookup, layers.Lambda(lambda x: x * 2), dtype="string")
    with pytest.warns(UserWarning, match="A bad row can fail its whole request.*num_oov_indices"):
        folder = ks.export(model, tmp_path, example=["f", "m"])
    assert not (folder / "batching_params.pbtxt").exists()
    with pytest.raises(ValueError, match="model.keras: The network names 'keras.layers.Lambda'"):
        ks.load(folder)


class Spread(keras.Model):
    """A subclass, which knows no inputs, and takes no row whose two values are equal."""

    def __init__(self):
        super().__init__()
        self.head = ks.layers.HazardHead(EDGES)

    def call(self, x):
        return self.head(ops.sqrt(x[:, :1] - x[:, 1:] - 1))


def test_an_example_proves_what_made_up_rows_cannot_and_is_not_stored(tmp_path):
    example = np.array([[77.123, 61.789], [80.456, 70.321]], "float32")
    model = Spread()
    model(example)
    with pytest.raises(ValueError, match="does not know its inputs.*`example`"):
        ks.export(model, tmp_path / "new")
    inputs = keras.Input((2,))
    with pytest.raises(ValueError, match="took none that was made up.*`example`"):
        ks.export(keras.Model(inputs, model(inputs)), tmp_path / "new")
    with pytest.raises(ValueError, match=r"`example` must be \(None, 2\)"):
        ks.export(keras.Model(inputs, model(inputs)), tmp_path / "new", example=np.ones((2, 3)))
    with pytest.raises(ValueError, match="no prediction for `example`"):
        ks.export(model, tmp_path / "new", example=example[:, ::-1])
    assert not list(tmp_path.iterdir())

    folder = ks.export(model, tmp_path, example=example)
    answer = in_python(folder)("serving_default", {"features": example})
    assert_equals_curves(answer, ks.models.predict(model, example), EDGES[1:])
    written = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert example[0, 0].tobytes() not in written and b"77.12" not in written


def test_the_sample_request_of_a_model_of_text_is_made_up(tmp_path):
    notes = np.array([["mrs smith has a cough"], ["no cough"]], object)
    vectoriser = layers.TextVectorization(vocabulary=["cough", "no"], output_mode="multi_hot")
    model = headed((1,), vectoriser, dtype="string")
    folder = ks.export(model, tmp_path, example=notes)
    (instance,) = json.loads((folder / "assets.extra" / "sample_request.json").read_text())["instances"]
    answer = in_python(folder)("serving_default", {"features": [instance["features"], *notes.tolist()]})
    assert_allclose(answer["survival"][1:], ks.models.predict(model, tf.constant(notes)).survival(EDGES[1:]), atol=1e-5)
    assert answer["valid"].all()
    assert not any(b"smith" in path.read_bytes() for path in folder.rglob("*") if path.is_file())


class InPython(keras.Layer):
    def call(self, x):
        return tf.ensure_shape(tf.numpy_function(np.tanh, [x], x.dtype), x.shape)


class AlwaysNoisy(keras.Layer):
    def call(self, x):
        return x + tf.random.normal(tf.shape(x))


class Centred(keras.Layer):
    def call(self, x):
        return x - ops.mean(x, axis=0)


def unmasked_words():
    return layers.TextVectorization(vocabulary=["frail"]), layers.Embedding(3, 4), layers.GlobalAveragePooling1D()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: headed((2,), InPython()), "calls Python"),
        (lambda: headed((2,), AlwaysNoisy()), "on random numbers"),
        (lambda: headed((2,), Centred()), "depends on the other rows"),
        (lambda: headed((), *unmasked_words(), dtype="string"), "padded to the longest"),
        (
            lambda: headed((2, 5, 5), layers.Conv2D(2, 3, data_format="channels_first"), layers.Flatten()),
            "could not run this model on a CPU.*NHWC",
        ),
        (lambda: keras.Sequential([keras.Input((2,)), ks.layers.HazardHead(EDGES, members=3)]), "axis of members"),
    ],
)
def test_a_model_that_cannot_serve_gets_one_message_and_leaves_nothing(tmp_path, make, message):
    with pytest.raises(ValueError, match=message) as raised:
        ks.export(make(), tmp_path / "models" / "new")
    assert len(str(raised.value)) < 500 and not list(tmp_path.iterdir())


def test_another_backend_is_named(tmp_path, monkeypatch):
    model = headed((2,))
    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    with pytest.raises(ValueError, match="running on jax.*KERAS_BACKEND=tensorflow"):
        ks.export(model, tmp_path)
