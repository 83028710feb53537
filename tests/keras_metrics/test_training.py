"""The Keras metrics in stock `fit`, with the callbacks and tools that read them."""

import json

import keras
import keras_tuner
import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import kerassurv as ks
from tests.checks import run_python

X, Y, TRUTH = ks.datasets.nonlinear(384)
x = X.to_numpy("float32")
EDGES = ks.time_grid(Y, 20)
TIME = EDGES[8]
TARGETS = ks.make_targets(Y, EDGES, TRUTH)
pytestmark = pytest.mark.filterwarnings("ignore:`shuffle=True` was passed")


def both():
    return [ks.metrics.Concordance(EDGES), ks.metrics.BrierScore(EDGES, TIME)]


def compiled(head=None, learning_rate=0.02, **options):
    keras.utils.set_random_seed(0)
    head = head or ks.layers.HazardHead(EDGES)
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(8, "tanh"), head])
    model.compile(keras.optimizers.Adam(learning_rate), ks.losses.KLHazardLoss(1.0), **{"metrics": both()} | options)
    return model


def assert_exact(logs, model, prefix="", weight=None):
    curves = ks.models.predict(model, x)
    assert logs[f"{prefix}concordance"] == pytest.approx(ks.metrics.concordance(Y, curves, None, weight), abs=0.004)
    exact = ks.metrics.brier_score(Y, curves, TIME, sample_weight=weight)
    assert logs[f"{prefix}brier_score"] == pytest.approx(exact, abs=3e-4)


def last(history):
    return {name: values[-1] for name, values in history.history.items()}


@pytest.mark.parametrize("jit_compile", [False, True])
def test_fit_logs_the_scores_of_the_last_epoch_alone(jit_compile):
    model = compiled(jit_compile=jit_compile, weighted_metrics=both())
    weight = np.where(x[:, 0] > 0, 5.0, 1.0)
    logs = last(model.fit(x, TARGETS, epochs=3, validation_data=(x, TARGETS, weight), verbose=0))
    assert model.jit_compile == jit_compile
    assert_exact(logs, model, "val_")
    assert_exact(logs, model, "val_weighted_", weight)


def test_callbacks_know_which_way_is_better_and_a_checkpoint_keeps_the_metrics(tmp_path):
    model = compiled()
    watchers = [keras.callbacks.EarlyStopping(name, patience=1) for name in ("val_concordance", "val_brier_score")]
    checkpoint = keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", "val_concordance", save_best_only=True)
    board = keras.callbacks.TensorBoard(tmp_path / "logs", write_graph=False)
    # The third epoch undoes the training, and so must be the last.
    ruin = keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate if epoch < 2 else -0.1)
    callbacks = [*watchers, checkpoint, board, ruin]
    log = model.fit(x, TARGETS, epochs=6, validation_data=(x, TARGETS), callbacks=callbacks, verbose=0).history
    assert len(log["loss"]) == 3
    assert [each.best for each in watchers] == [max(log["val_concordance"]), min(log["val_brier_score"])]

    written = EventAccumulator(str(tmp_path / "logs" / "validation")).Reload().Tensors("epoch_concordance")
    assert [float(tf.make_ndarray(each.tensor_proto)) for each in written] == pytest.approx(log["val_concordance"])

    loaded = keras.saving.load_model(tmp_path / "best.keras")
    scores = loaded.evaluate(x, TARGETS, verbose=0, return_dict=True)
    assert scores["concordance"] == pytest.approx(log["val_concordance"][1])
    assert scores["brier_score"] == pytest.approx(log["val_brier_score"][1])
    # The sums say where single rows lie, so they must stay out of the file.
    assert (tmp_path / "best.keras").stat().st_size < 4 * max(np.prod(each.shape) for each in both()[0].variables) / 3


def test_every_option_survives_saving():
    for metric in (ks.metrics.Concordance(EDGES, 2, True, "c"), ks.metrics.BrierScore(EDGES, TIME, 2, True, "b")):
        again = keras.metrics.deserialize(json.loads(json.dumps(keras.metrics.serialize(metric))))
        assert (type(again), again.cause, again.discrete, again.name) == (type(metric), 2, True, metric.name)
        assert again.edges.tolist() == EDGES.tolist()
    assert again.time == TIME


def test_a_tuner_picks_the_trial_with_the_highest_concordance(tmp_path):
    def build(hp):
        return compiled(learning_rate=hp.Choice("rate", [1e-6, 0.05]))

    objective = keras_tuner.Objective("val_concordance", "max")
    tuner = keras_tuner.GridSearch(build, objective, directory=tmp_path)
    tuner.search(x, TARGETS, epochs=2, validation_data=(x, TARGETS), verbose=0)
    best, other = tuner.oracle.get_best_trials(2)
    assert best.hyperparameters["rate"] == 0.05
    assert best.score > other.score + 0.05
    # KerasTuner knows the directions of Keras's own metrics alone. It must ask, and not guess.
    for name in ("val_concordance", "val_brier_score"):
        with pytest.raises(ValueError, match="Objective"):
            keras_tuner.GridSearch(build, name, directory=tmp_path, overwrite=True)


def test_a_frailty_head_on_the_grid_in_mixed_precision_from_a_stream():
    keras.config.set_dtype_policy("mixed_float16")
    try:
        model = compiled(ks.layers.FrailtyHead(EDGES))
    finally:
        keras.config.set_dtype_policy("float32")
    rows = tf.data.Dataset.from_tensor_slices((x, {"time": Y["time"], "event": Y["event"]}))
    # The second batch is mostly filling, which `metrics` gets no weights for.
    assert_exact(model.evaluate(ks.streaming.batches(rows, EDGES, 380), verbose=0, return_dict=True), model)


def test_beside_another_output():
    inputs = keras.Input((3,))
    head = ks.layers.ProportionalHazardHead(EDGES)
    model = keras.Model(inputs, {"death": head(inputs), "size": keras.layers.Dense(1)(inputs)})
    head.kernel.assign([[1.0], [0.0], [1.0]])
    model.compile("adam", {"death": ks.losses.KLHazardLoss(), "size": "mse"}, metrics={"death": both()})
    logs = model.evaluate(x, {"death": TARGETS, "size": x[:, :1]}, verbose=0, return_dict=True)
    assert_exact(logs, model, "death_")


def test_fit_refuses_by_name():
    late = ks.make_targets(ks.outcomes(Y["time"], Y["event"], entry=Y["time"] / 2), EDGES)
    with pytest.raises(ValueError, match="BrierScore cannot score rows with delayed entry"):
        compiled().fit(x, late, verbose=0)

    exact = ks.models.nfm_pf(ks.models.mlp(3, hidden=()), EDGES)
    exact.compile("adam", ks.losses.FrailtyLoss(), metrics=both())
    with pytest.raises(ValueError, match="exact frailty model.*ValidationMetrics"):
        exact.fit([x, ks.models.observed_times(Y)], Y["event"], verbose=0)


def on_two_replicas():
    with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
        model = compiled()
    logs = last(model.fit(x, TARGETS, batch_size=64, validation_data=(x, TARGETS), verbose=0))
    alone = compiled()
    alone.set_weights(model.get_weights())
    for name, value in alone.evaluate(x, TARGETS, verbose=0, return_dict=True).items():
        assert logs[f"val_{name}"] == pytest.approx(value, abs=1e-5), name


def test_two_replicas_give_the_score_of_one():
    run_python(
        "-c",
        "import tensorflow as tf; (cpu,) = tf.config.list_physical_devices('CPU');"
        "tf.config.set_visible_devices([], 'GPU');"
        "tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2);"
        f"import {__name__} as tests; tests.on_two_replicas()",
    )
