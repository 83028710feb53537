"""Members of a packed network are independent of each other, and of their held-out rows' outcomes."""

from dataclasses import replace

import keras
import numpy as np
import pytest
import statsmodels.api as sm
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import kerassurv as ks
from kerassurv._borrowing import procedure
from kerassurv._borrowing.folds import draw_folds
from kerassurv._core import buffers
from kerassurv._core.outcome import read_outcome
from kerassurv._learners.packed import feed, learner, loop
from kerassurv._learners.packed.compiled import CompiledEpoch
from kerassurv._learners.packed.session import Session


@pytest.fixture
def jobs(monkeypatch):
    """Every job that `fit` trains, with its result."""
    seen = []

    def train(job, *arguments):
        seen.append((job, loop.train(job, *arguments)))
        return seen[-1][1]

    monkeypatch.setattr(learner, "train", train)
    return seen


def test_a_packed_member_equals_a_stock_keras_model_trained_alone(jobs):
    X, y, truth = ks.datasets.nonlinear(60)
    # On discrete times the loss is `KLHazardLoss`.
    y = y.assign(time=5 * np.ceil(y["time"] / 5))
    options = {"dropout": 0, "averaging": 0, "optimizer": "adam", "learning_rate": 0.01, "activation": "tanh"}
    ks.SurvivalNet(
        hidden=(8,),
        eta=[0, 3],
        folds=3,
        repeats=1,
        epochs=10,
        patience=None,
        batch_size=40,
        intervals=6,
        time_basis=None,
        **options,
    ).fit(X, y, truth)
    ((job, trained),) = jobs
    epoch = CompiledEpoch(job, feed.make_feed(job, group_size=1))
    member, rows, edges = 4, job.folds.train[1], job.design["edges"]

    alone = keras.Sequential(
        [keras.Input((job.table.features.shape[1],)), keras.layers.Dense(8, "tanh"), ks.layers.HazardHead(edges)]
    )
    alone.set_weights([each[1] for each in epoch.initial_weights(job.baselines, np.random.default_rng(job.seed))])
    alone.compile(keras.optimizers.Adam(0.01), ks.losses.KLHazardLoss(3.0))
    alone.fit(job.table.features[rows], ks.make_targets(y, edges, truth)[rows], batch_size=40, epochs=10, verbose=0)
    for packed, own in zip(trained.weights, alone.get_weights(), strict=True):
        assert_allclose(packed[member], own, atol=2e-4)


def test_other_etas_do_not_change_a_member(jobs):
    X, y, truth = ks.datasets.nonlinear(150)
    for eta in ([0, 2, 100], 2):
        ks.SurvivalNet(eta=eta, batch_norm=True, repeats=1).fit(X, y, truth)
    for among_others, alone in zip(jobs[0][1].weights, jobs[1][1].weights, strict=True):
        assert_allclose(among_others[5:10], alone, atol=2e-3)


@pytest.mark.parametrize("size", [1, 3])
def test_a_group_of_etas_trains_exactly_as_it_would_alone(jobs, monkeypatch, size):
    X, y, truth = ks.datasets.nonlinear(150)
    monkeypatch.setattr(loop, "group_size", lambda *_: size)
    options = {"hidden": (8,), "intervals": 7, "batch_norm": True, "patience": 2, "distil_over": "horizon"}
    ks.SurvivalNet(eta=[0, 1, 2, 8, 100], **options).fit(X, y, truth)
    job, grouped = jobs[0]
    assert grouped.history.groupby("eta").size().nunique() > 1
    for first in range(0, 5, size):
        etas, members = slice(first, first + size), slice(10 * first, 10 * (first + size))
        own = {"etas": job.etas[etas], "dropout": job.dropout[etas], "input_scales": job.input_scales[members]}
        alone = loop.train(replace(job, **own))
        assert_array_equal(alone.history, grouped.history[grouped.history["eta"].isin(job.etas[etas])])
        for own, among_others in zip(alone.weights, grouped.weights, strict=True):
            assert_array_equal(own, among_others[members])
        for own, among_others in zip(alone.held_out, grouped.held_out, strict=True):
            assert_array_equal(own, among_others[:, etas])


def test_a_large_table_is_read_in_place():
    values = buffers.aligned_empty(1000, 7)
    session = Session([tf.TensorSpec((None, 7), tf.float32)])
    with session.graph.as_default():
        changed = tf.numpy_function(lambda: values.fill(2), [], [])
        with tf.control_dependencies([changed]):
            total = tf.reduce_sum(session.inputs[0])
    values[:] = 1
    assert session.run([total], [values]) == [14_000]


def test_a_callback_reaches_every_eta():
    X, y, truth = ks.datasets.nonlinear(150)
    frozen = keras.callbacks.LearningRateScheduler(lambda *_: 0.0)
    losses = ks.SurvivalNet(epochs=3).fit(X, y, truth, callbacks=[frozen]).history_.groupby("eta")["val_loss"]
    assert frozen.model.members == 60 and losses.ngroups == 6 and (losses.max() - losses.min() < 1e-6).all()


def test_a_held_out_outcome_never_reaches_its_member(jobs, monkeypatch, gbsg):
    X, y = gbsg[0][:120], gbsg[1][:120]
    folds = draw_folds(read_outcome(y), np.zeros((len(y), 1)), 3, 1, np.random.default_rng(0))
    monkeypatch.setattr(procedure, "draw_folds", lambda *_: folds)
    changed = y.copy()
    changed.loc[folds.held_out[0], "event"] = 1 - y["event"][folds.held_out[0]]
    prior = ks.priors.load(ks.datasets.prior_file(), "days")
    for outcomes in (y, changed):
        ks.SurvivalNet(intervals=ks.time_grid(y, 10), folds=3, epochs=3, patience=None, batch_norm=True).fit(
            X, outcomes, prior
        )
    for before, after in zip(jobs[0][1].weights, jobs[1][1].weights, strict=True):
        assert_array_equal(before[::3], after[::3])
        assert not np.array_equal(before[1::3], after[1::3])


def test_a_reused_compilation_carries_nothing_over(jobs, gbsg):
    ks.SurvivalNet(epochs=5).fit(*gbsg)
    job, first = jobs[0]
    loop.train(replace(job, seed=1, table=replace(job.table, values=job.table.values[::-1])))
    for again in (loop.train(job), loop.train(job, [keras.callbacks.Callback()])):
        for a, b in zip(first.weights, again.weights, strict=True):
            assert_array_equal(a, b)


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_a_linear_proportional_model_is_a_regression_on_person_periods(link, rng, monkeypatch):
    x, arm = rng.normal(50, 10, 600), rng.choice(["a", "b", "c"], 600, p=[0.5, 0.25, 0.25])
    time = np.ceil(rng.exponential(4 * np.exp(-0.05 * (x - 50) - 0.7 * (arm == "b"))))
    censoring = rng.integers(1, 6, 600)
    y = ks.outcomes(np.minimum(time, censoring), time <= censoring)
    subject = np.repeat(np.arange(600), y["time"].astype(int))
    period = np.concatenate([np.arange(int(each)) for each in y["time"]])
    ended = (period + 1 == y["time"].to_numpy()[subject]) * y["event"].to_numpy()[subject]
    design = np.column_stack([x[subject], arm[subject] == "b", arm[subject] == "c", np.eye(5)[period]])
    family = sm.families.Binomial({"logit": sm.families.links.Logit, "cloglog": sm.families.links.CLogLog}[link]())
    regression = sm.GLM(ended, design, family).fit()

    X = {"x": x, "arm": arm}
    # Such a model is usually solved exactly. This is a test of the training loop.
    monkeypatch.setattr("kerassurv._learners.linear.learner._MOST_COEFFICIENTS", 0)
    with pytest.warns(UserWarning, match="trained in epochs"):
        net = ks.SurvivalNet(family=link, hidden=(), folds=1, epochs=600, batch_size=600, learning_rate=0.02).fit(X, y)
        assert_allclose(ks.explain.coefficients(net)["coefficient"], regression.params[:3], atol=1e-3)
    assert_allclose(np.exp(net.predict(X).log_probs[subject, period, 1]), regression.fittedvalues, atol=1e-3)


def test_callbacks_see_epochs_and_can_stop_training(gbsg):
    history = keras.callbacks.History()
    stop = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, _: setattr(history.model, "stop_training", epoch == 2)
    )
    frozen = keras.callbacks.LearningRateScheduler(lambda *_: 0.0)
    net = ks.SurvivalNet().fit(*gbsg, callbacks=[history, stop, frozen])
    assert history.history["val_loss"] == pytest.approx([net.history_["val_loss"][0]] * 3)


def test_the_progress_bar(gbsg, capsys):
    ks.SurvivalNet(epochs=5, verbose=1).fit(*gbsg)
    assert "5/5" in capsys.readouterr().err
    ks.SurvivalNet(epochs=5, verbose=0).fit(*gbsg)
    assert capsys.readouterr() == ("", "")
