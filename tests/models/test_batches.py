"""`ks.models.predict` gives one curve for each row, from batches and under a distribution strategy."""

import tempfile

import keras
import keras_tuner
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from numpy.testing import assert_allclose

import kerassurv as ks
from tests.checks import run_python

EDGES = [0, 1, 2, 4]
ROW_COUNT = 11
X = np.random.default_rng(0).normal(size=(ROW_COUNT, 2)).astype("float32")
OUTCOME = {"time": np.linspace(0.3, 3.5, ROW_COUNT), "event": np.arange(ROW_COUNT) % 2}
Y = ks.outcomes(**OUTCOME)


def build_model():
    return ks.models.non_proportional(ks.models.mlp(2, hidden=(8,)), EDGES)


def make_batches(features=X, outcome=OUTCOME, batch_size=4, edges=EDGES):
    return ks.streaming.batches(tf.data.Dataset.from_tensor_slices((features, outcome)), edges, batch_size)


@pytest.fixture(scope="module")
def model():
    return build_model()


@pytest.mark.parametrize(
    "make_input",
    [
        make_batches,
        lambda: make_batches(batch_size=32),
        lambda: make_batches(batch_size=ROW_COUNT),
        lambda: make_batches().cache().map(lambda x, y, weight: (x, y, 2 * weight)).prefetch(1),
        lambda: make_batches().unbatch().batch(1),
        lambda: make_batches().as_numpy_iterator(),
        lambda: (batch for batch in make_batches()),
        lambda: tf.data.Dataset.from_tensor_slices(X).batch(4),
        lambda: tf.data.Dataset.from_tensor_slices((X, np.zeros(ROW_COUNT), np.zeros(ROW_COUNT))).batch(4),
    ],
)
def test_predict_batches_equals_arrays(model, make_input):
    assert_allclose(ks.models.predict(model, make_input()).log_probs, model(X), atol=1e-6)


def test_predict_py_dataset_equals_arrays(model):
    class Batches(keras.utils.PyDataset):
        def __len__(self):
            return 3

        def __getitem__(self, index):
            return (X[4 * index : 4 * index + 4],)

    assert_allclose(ks.models.predict(model, Batches()).log_probs, model(X), atol=1e-6)


def test_predict_real_rows_without_weight_or_counts_get_curves(model):
    # Every row enters after the last edge, so only the sign of its weight differs from a padding row's.
    outcome = {"time": np.full(3, 9.0), "event": np.zeros(3, int), "entry": np.full(3, 5.0), "weight": np.zeros(3)}
    assert len(ks.models.predict(model, make_batches(np.ones((3, 2)), outcome))) == 3


def test_predict_multi_task_batches_omits_padding():
    inputs = {"labs": keras.Input((2,), name="labs")}
    outputs = {"death": ks.layers.HazardHead(EDGES)(inputs["labs"]), "marker": layers.Dense(1)(inputs["labs"])}
    model = keras.Model(inputs, outputs)
    batches = make_batches({"labs": X}, {"death": OUTCOME, "marker": X[:, :1]}, edges={"death": EDGES})
    assert_allclose(ks.models.predict(model, batches).log_probs, model({"labs": X})["death"], atol=1e-6)


@pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
def test_predict_sequence_batches_of_different_lengths_equals_arrays():
    mask = np.arange(4) < np.array([[1], [2], [4], [3]])
    visits = np.random.default_rng(0).normal(size=(4, 4, 2)).astype("float32") * mask[..., None]
    model = keras.Sequential([keras.Input((None, 2)), layers.Dense(3), ks.layers.HazardHead(EDGES)])
    actual = ks.models.predict(model, iter([visits[:2, :2], visits[2:]]), mask=mask)
    assert_allclose(actual.log_probs, model(visits).numpy()[mask], atol=1e-6)


def test_predict_batches_with_nan_names_row(model):
    features = np.where(np.arange(ROW_COUNT)[:, None] == 9, np.nan, X)
    with pytest.raises(ValueError, match=r"`x` is NaN in 1 row \(9\)"):
        ks.models.predict(model, make_batches(features))


def test_predict_exhausted_iterator_raises(model):
    with pytest.raises(ValueError, match="yields no batch"):
        ks.models.predict(model, iter([]))


def assert_validation_metrics_are_exact(model, features):
    log = model.fit(make_batches(), callbacks=[ks.callbacks.ValidationMetrics(features, Y)], shuffle=False, verbose=0)
    expected = ks.metrics.integrated_brier_score(Y, ks.Curves(model(X), EDGES))
    assert log.history["val_ibs"] == [pytest.approx(expected, abs=1e-6)]


def test_validation_metrics_padded_batches_scores_real_rows():
    model = build_model()
    model.compile("adam", ks.losses.KLHazardLoss())
    assert_validation_metrics_are_exact(model, make_batches())


def assert_two_replicas_equal_one():
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    with strategy.scope():
        mirrored = build_model()
        mirrored.compile("adam", ks.losses.KLHazardLoss())
        exact = ks.models.nfm_pf(ks.models.mlp(2), EDGES)
    assert_validation_metrics_are_exact(mirrored, X)

    single = build_model()
    single.set_weights(mirrored.get_weights())
    expected = single(X).numpy()
    distributed = strategy.experimental_distribute_dataset(make_batches())
    for features in (X, X.astype("float64").tolist(), make_batches(), distributed):
        assert_allclose(ks.models.predict(mirrored, features).log_probs, expected, atol=1e-6)
    assert_allclose(ks.models.predict(mirrored, X[:1]).log_probs, expected[:1], atol=1e-6)
    assert len(ks.models.predict(exact, X)) == ROW_COUNT
    with strategy.scope():
        for model in (mirrored, single):
            assert_allclose(ks.models.predict(model, X).log_probs, expected, atol=1e-6)

    hypermodel = ks.tuning.SurvivalHyperModel(EDGES, (2,), etas=[0])
    with tempfile.TemporaryDirectory() as directory:
        assert_allclose(ks.load(ks.export(mirrored, f"{directory}/export"))(X), expected, atol=1e-6)
        tuner = keras_tuner.RandomSearch(
            hypermodel, ks.tuning.OBJECTIVE, max_trials=1, distribution_strategy=strategy, directory=directory
        )
        # Batches of 5, 5 and 1 rows, none of which two replicas share evenly.
        tuner.search(X, Y, validation_data=(X, Y), batch_size=5, verbose=0)
        (trial,), (best,) = tuner.oracle.get_best_trials(), tuner.get_best_models()
    curves = ks.Curves(best(X), EDGES, trial.hyperparameters["interpolation"])
    assert trial.score == pytest.approx(ks.metrics.integrated_brier_score(Y, curves), abs=1e-6)


def test_predict_mirrored_strategy_equals_one_device():
    process = run_python(
        "-c",
        "import tensorflow as tf; (cpu,) = tf.config.list_physical_devices('CPU');"
        "tf.config.set_visible_devices([], 'GPU');"
        "tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2);"
        f"import {__name__} as tests; tests.assert_two_replicas_equal_one(); print('completed')",
    )
    assert process.stdout.split()[-1] == "completed"
