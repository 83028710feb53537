"""The training loop against stock Keras, on jobs that are written out by hand."""

import gc
import sys
import threading
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tqdm import tqdm

import kerassurv as ks
from kerassurv._borrowing.folds import Folds
from kerassurv._core.outcome import read_outcome
from kerassurv._core.threads import allowing
from kerassurv._learners.packed import compiled, reuse
from kerassurv._learners.packed.job import Job
from kerassurv._learners.packed.loop import train
from kerassurv._learners.packed.table import TrainingTable
from kerassurv.layers.network import Design
from tests.checks import random_curves, random_outcomes

MAPS = Path("/proc/self/maps")
ROWS = 25
BATCH_SIZE = 16
EDGES = np.array([0, 1, 2.5, 6])
DESIGN = Design(
    width=3,
    levels=[],
    hidden=[4],
    activation="tanh",
    dropout=0.0,
    batch_norm=False,
    edges=EDGES.tolist(),
    causes=1,
    family="logit",
    proportional=False,
    time_basis=None,
    alpha=0.5,
)


def sgd(learning_rate, weight_decay=None):
    return {"class_name": "sgd", "config": {"learning_rate": learning_rate, "weight_decay": weight_decay}}


def draw_discrete_outcomes(rng, row_count):
    """Events lie on the edges, where the loop's loss is `KLHazardLoss`."""
    y = random_outcomes(rng, row_count)
    on_edges = EDGES[np.clip(np.searchsorted(EDGES, y["time"]), 1, 3)]
    return y.assign(time=y["time"].where(y["event"] == 0, on_edges))


@pytest.fixture
def cohort(rng):
    """Features, outcomes, row weights and targets."""
    y = draw_discrete_outcomes(rng, ROWS)
    features = rng.normal(size=(ROWS, 3)).astype("float32")
    weight = rng.uniform(0.2, 3, ROWS).astype("float32")
    weight /= weight.mean()
    return features, y, weight, ks.make_targets(y, EDGES, random_curves(rng, ROWS))


@pytest.fixture
def job(cohort):
    """Two folds, of 10 and 15 rows. Each trains on one batch an epoch, which padding has to fill."""
    features, y, weight, targets = cohort
    table = TrainingTable.allocate(read_outcome(y, weight), EDGES, inputs=3)
    table.features[:] = features
    rows = np.arange(ROWS, dtype=np.int32)
    return Job(
        design=DESIGN,
        table=table,
        expected=targets[None, :, 1],
        merged=(),
        folds=Folds([rows[:10], rows[10:]], [rows[10:], rows[:10]], rows, rows[:0], repeats=1),
        baselines=np.full((2, 3, 1), 0.2),
        etas=np.array([0.0, 3.0]),
        dropout=np.zeros(2),
        optimizer=sgd(0.2, weight_decay=0.3),
        epochs=5,
        patience=None,
        batch_size=BATCH_SIZE,
        averaging=0.0,
        seed=0,
    )


def stock_model(weights, member):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(4, "tanh"), ks.layers.HazardHead(EDGES)])
    model.set_weights([each[member] for each in weights])
    return model


def test_a_member_that_scales_its_inputs_equals_one_that_is_given_them_scaled(job):
    scales = np.ones((4, 3), "float32")
    scales[3] = [2, 0.5, 1]
    scaled = train(replace(job, input_scales=scales))
    plain = train(job)
    job.table.features[:] *= scales[3]
    given = train(job)
    # Member 3 is the second fold of the second eta.
    assert_allclose(scaled.held_out[1][:, 1], given.held_out[1][:, 1], atol=1e-6)
    assert_allclose(scaled.weights[0][3], given.weights[0][3] * scales[3, :, None], atol=1e-6)
    assert_allclose(scaled.weights[0][:3], plain.weights[0][:3], atol=1e-6)


def test_a_member_with_row_weights_padding_and_decay_equals_a_stock_model(job, cohort):
    features, _, weight, targets = cohort
    unmoved = train(replace(job, optimizer=sgd(0.0), epochs=1))
    trained = train(job)

    member = 2  # The first fold of eta 3.
    rows = job.folds.train[0]
    optimizer = keras.optimizers.SGD(0.2, weight_decay=0.3)
    optimizer.exclude_from_weight_decay(var_names=["bias", "baseline"])
    model = stock_model(unmoved.weights, member)
    model.compile(optimizer, ks.losses.KLHazardLoss(3.0, reduction="sum"), run_eagerly=True)
    for _ in range(job.epochs):
        model.train_on_batch(features[rows], targets[rows], weight[rows] / BATCH_SIZE)

    for packed, alone in zip(trained.weights, model.get_weights(), strict=True):
        assert_allclose(packed[member], alone, atol=1e-5)


def test_one_network_whose_batch_is_halved_equals_a_stock_model(job, rng, monkeypatch):
    monkeypatch.setattr(compiled, "_FEWEST_STEPS_TO_HALVE", 0)
    y = draw_discrete_outcomes(rng, 512)
    rows = np.arange(512, dtype=np.int32)
    table = TrainingTable.allocate(read_outcome(y), EDGES, inputs=3)
    table.features[:] = rng.normal(size=(512, 3))
    one = {"folds": Folds([rows], [], rows, rows[:0], repeats=1), "etas": np.zeros(1), "dropout": np.zeros(1)}
    job = replace(job, table=table, expected=None, baselines=job.baselines[:1], batch_size=512, **one)

    model = stock_model(train(replace(job, optimizer=sgd(0.0), epochs=1)).weights, 0)
    model.compile(keras.optimizers.SGD(0.2), ks.losses.KLHazardLoss(), run_eagerly=True)
    for _ in range(job.epochs):
        model.train_on_batch(table.features, ks.make_targets(y, EDGES))
    for packed, alone in zip(train(replace(job, optimizer=sgd(0.2))).weights, model.get_weights(), strict=True):
        assert_allclose(packed[0], alone, atol=1e-5)


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_compiled_code_is_freed_when_its_shape_is_dropped(job, monkeypatch):
    def pieces_of_code():
        return sum(line.split()[1] == "r-xp" and len(line.split()) == 5 for line in MAPS.read_text().splitlines())

    monkeypatch.setattr(reuse, "_idle", {})
    monkeypatch.setattr(reuse, "_MOST_IDLE", 1)
    gc.collect()
    counts = [pieces_of_code()]
    for units in (4, 5, 6):
        train(replace(job, design=DESIGN | {"hidden": [units]}))
        counts.append(pieces_of_code())
    of_one_shape = counts[1] - counts[0]
    assert of_one_shape > 0 and counts[3] - counts[0] < 1.5 * of_one_shape


def test_held_out_curves_and_losses_are_those_of_each_fold_s_own_member(job, cohort):
    features, _, weight, targets = cohort
    trained = train(job)
    last_losses = trained.history.groupby("eta")["val_loss"].last()

    for number, eta in enumerate(job.etas):
        loss = ks.losses.KLHazardLoss(eta, reduction="sum")
        total = 0
        for fold, rows in enumerate(job.folds.held_out):
            log_probs = stock_model(trained.weights, 2 * number + fold)(features[rows])
            assert_allclose(trained.held_out[fold][:, number], log_probs, atol=1e-5)
            total += float(loss(targets[rows], log_probs, weight[rows]))
        assert last_losses[eta] == pytest.approx(total / weight.sum(), rel=1e-5)


def test_one_thread_starts_none_and_changes_no_result(job, monkeypatch):
    job = replace(job, design=DESIGN | {"dropout": 0.2}, dropout=np.full(2, 0.2), patience=2, averaging=2.0)
    started = []
    start = threading.Thread.start

    def record_and_start(thread):
        started.append(thread)
        start(thread)

    def compile_and_train(threads):
        monkeypatch.setattr(reuse, "_idle", {})
        with allowing(threads):
            return train(job, verbose=1)

    monkeypatch.setattr(threading.Thread, "start", record_and_start)
    # Progress bars share one thread, which an earlier test may have started.
    monkeypatch.setattr(tqdm, "monitor", None)
    alone = compile_and_train(threads=1)
    assert not started
    together = compile_and_train(threads=4)
    assert started

    assert_array_equal(alone.history, together.history)
    for first, second in zip(alone.weights + alone.held_out, together.weights + together.held_out, strict=True):
        assert_array_equal(first, second)
