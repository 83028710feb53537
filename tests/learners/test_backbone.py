"""What a backbone's members learn, and that they learn it apart."""

import random

import keras
import numpy as np
import pytest
from keras import layers
from lifelines import AalenJohansenFitter
from numpy.testing import assert_allclose, assert_array_equal

import kerassurv as ks
from kerassurv._learners.backbone import learner, step
from tests.backbones import QUICK, brightness, cnn, cohort, fitted_cnn, fitted_frozen, fitted_gru, with_table
from tests.checks import assert_valid_curves

pytestmark = pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")


def dense(**options):
    return keras.Sequential([keras.Input((1,)), layers.Dense(3, "tanh", **options)])


def test_a_cnn_and_a_gru_come_near_the_truth_on_new_rows():
    new = cohort(300, seed=1)
    truth = new.truth.risk(1)
    for net, X in ((fitted_cnn(), with_table(new)), (fitted_gru(), new.visits)):
        curves = net.predict(X)
        assert_valid_curves(curves)
        assert np.abs(curves.risk(1) - truth).mean() < 0.5 * np.abs(truth - truth.mean()).mean()
        assert net.borrowing_["model"].tolist()[:3] == ["local alone", "eta = 2", "eta = 32"]
        assert "prior recalibrated" in net.borrowing_["model"].tolist()


def test_padding_changes_no_prediction():
    visits = cohort().visits[:9]
    longer = np.pad(visits, ((0, 0), (0, 4), (0, 0)))
    assert_allclose(fitted_gru().predict(longer).risk(1), fitted_gru().predict(visits).risk(1), atol=1e-6)


def test_the_ensemble_is_the_mean_of_its_members_built_one_by_one():
    model = fitted_cnn().model_
    data = cohort()
    blocks = model.profile.table.read(data.table)[0]
    columns = model.table.encoding.encode(blocks)
    risks = []
    for member in range(model.table.network.members):
        backbone = cnn()
        backbone.set_weights([each.numpy()[member] for each in model.member_weights])
        log_probs = model.table.network(np.hstack([backbone(data.images), columns]))
        risks.append(ks.Curves(log_probs[:, member], model.edges).risk(model.edges[1:]))
    found = fitted_cnn().predict(with_table(data)).risk(model.edges[1:])
    assert_allclose(found, np.average(risks, 0, model.table.pool.shares), atol=1e-5)


def test_a_frozen_backbone_is_the_table_of_its_features():
    data = cohort()
    table = data.table.assign(brightness=data.images.mean((1, 2, 3)))
    plain = ks.SurvivalNet(hidden=(), family="cloglog", penalty=0).fit(table, data.y)
    assert_allclose(fitted_frozen().predict(with_table(data)).risk(1), plain.predict(table).risk(1), atol=1e-4)
    found = ks.explain.coefficients(fitted_frozen())
    assert found["column"].tolist() == ["age", "backbone[0]", "sex"]
    assert_allclose(found[["coefficient", "se"]], plain.coefficients_[["coefficient", "se"]], rtol=1e-3)


@pytest.fixture(scope="module")
def watched():
    """Fits of one backbone, which has dropout, and for each the arguments and the result of its training."""
    data = cohort()

    def fit(y=data.y, **options):
        seen = []
        train = learner.BackboneLearner.train
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(learner.BackboneLearner, "train", lambda *it: seen.append(train(*it)) or seen[0])
            net = ks.SurvivalNet(backbone=cnn, **QUICK | {"patience": None} | options)
            net.fit(data.images, y, prior=data.truth)
        return net, seen[0]

    return fit


def test_a_member_is_the_same_whichever_others_train_beside_it_and_the_users_seeds_are_left_alone(watched):
    random.seed(1)
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    _, among_others = watched(eta=[0, 1, 5])
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002

    _, alone = watched(eta=5)
    for found, expected in zip(among_others.held_out[2], alone.held_out[0], strict=True):
        assert_array_equal(found.log_probs, expected.log_probs)
    first_kernels = alone.everyone.backbone_weights[0]
    assert np.abs(first_kernels[0] - first_kernels[1]).max() > 0.1


def test_xla_takes_the_same_steps(monkeypatch):
    data = cohort()

    def risks():
        net = ks.SurvivalNet(backbone=dense, **QUICK, dropout=0, learning_rate=0.03, batch_size=25)
        return net.fit(data.z, data.y).predict(data.z).risk(1)

    plain = risks()
    monkeypatch.setattr(learner, "_STEPS_WORTH_COMPILING", 0)
    assert plain.std() > 0.02
    assert_allclose(risks(), plain, atol=1e-4)


def test_held_out_scores_show_no_skill_where_a_backbone_only_memorises(rng):
    noise = rng.normal(size=(120, 40))
    y = cohort().y

    def wide():
        return keras.Sequential([keras.Input((40,)), layers.Dense(64, "relu")])

    net = ks.SurvivalNet(backbone=wide, **QUICK | {"epochs": 25}, patience=None, learning_rate=0.02).fit(noise, y)
    knowing_nothing = ks.metrics.integrated_brier_score(y, ks.marginal_curves(y)[np.zeros(120, int)])
    with pytest.warns(UserWarning, match="fitted on"):
        assert -net.score(noise, y) < 0.7 * knowing_nothing
    assert -net.cv_score_ > knowing_nothing


def test_competing_risks_with_delayed_entry_and_weights_reach_aalen_johansen(rng):
    rows = 1_500
    group = rng.integers(0, 2, rows)
    times = rng.exponential(1 / np.column_stack([0.3 + 0.6 * group, np.full(rows, 0.4)]))
    time, entry = times.min(1), rng.uniform(0, 1, rows) * (rng.random(rows) < 0.7)
    event = np.where(time < 2, times.argmin(1) + 1, 0)
    time = np.minimum(time, 2)
    weight = np.where(event == 2, 3.0, 1.0)
    seen = time > entry

    net = ks.SurvivalNet(backbone=dense, hidden=(8,), folds=1, epochs=40, intervals=8, learning_rate=0.02, dropout=0)
    net.set_params(weight_type="sampling")
    net.fit(group[seen], ks.outcomes(time[seen], event[seen], entry[seen]), sample_weight=weight[seen])
    for value in (0, 1):
        own = seen & (group == value)
        for cause in (1, 2):
            fitter = AalenJohansenFitter(calculate_variance=False, jitter_level=1e-9)
            fitter.fit(time[own], event[own], cause, entry=entry[own], weights=weight[own])
            expected = fitter.cumulative_density_.loc[:1.5].iloc[-1, 0]
            assert net.predict([value]).risk(1.5, cause).item() == pytest.approx(expected, abs=0.04)


def test_callbacks_set_the_learning_rate_of_all_members_and_stop_them():
    data = cohort()
    rate = keras.callbacks.LearningRateScheduler(lambda epoch, rate: 0.05 if epoch == 0 else 0.0)
    stop = keras.callbacks.EarlyStopping("val_loss", patience=2)
    clipping = keras.optimizers.Adam(clipnorm=1.0)
    net = ks.SurvivalNet(backbone=dense, **QUICK | {"epochs": 20}, averaging=0, optimizer=clipping)
    losses = net.fit(data.z, data.y, callbacks=[rate, stop]).history_["val_loss"]
    assert len(losses) == 3 and losses.nunique() == 1


def test_a_backbones_regulariser_counts_and_its_frozen_part_stays_and_is_copied():
    data = cohort()
    base = dense()
    base.trainable = False
    before = base.get_weights()

    def on_the_base():
        return keras.Sequential([base, layers.Dense(3, kernel_regularizer=keras.regularizers.L2(100.0))])

    net = ks.SurvivalNet(backbone=on_the_base, **QUICK | {"epochs": 25}, learning_rate=0.05, patience=None)
    risks = net.fit(data.z, data.y).predict(data.z).risk(1)
    kernels, _ = net.model_.member_weights
    assert np.abs(kernels).max() < 0.1
    assert_array_equal(net.model_.backbone.get_weights()[0], before[0])
    base.set_weights([each + 1 for each in before])
    assert_array_equal(net.predict(data.z).risk(1), risks)


def test_validation_computes_frozen_features_once_and_compiles_one_step(monkeypatch):
    data = cohort()
    calls = []

    def counting(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *it: calls.append(name) or original(*it))

    counting(learner.Backbone.features, "func")
    counting(step.CompiledStep, "__init__")
    frozen = ks.SurvivalNet(backbone=brightness, hidden=())
    study = ks.validate(frozen, with_table(data), data.y, data.truth, times=[1], by="sex")
    assert calls == ["func"] and study.fold.tolist() == data.table["sex"].tolist()

    women = (data.table["sex"] == "f").to_numpy()
    on_women = frozen.fit({"image": data.images[women], "age": data.table["age"][women]}, data.y[women])
    of_men = on_women.predict({"image": data.images[~women], "age": data.table["age"][~women]})
    assert_allclose(study.compared["local alone"].risk(1)[~women], of_men.risk(1), atol=0.01)

    calls.clear()
    trainable = ks.SurvivalNet(backbone=dense, **QUICK | {"epochs": 5}, learning_rate=0.05)
    study = ks.validate(trainable, data.z, data.y, data.truth, times=[1], folds=2)
    assert calls == ["__init__"]
    assert list(study.compared) == ["borrowing", "local alone", "prior recalibrated", "prior as given"]
    assert np.corrcoef(study.curves.risk(1), data.truth.risk(1))[0, 1] > 0.9


ONE_MODEL = dense()


@pytest.mark.parametrize(
    ("backbone", "message"),
    [
        (ONE_MODEL, "must be a function"),
        (lambda: ONE_MODEL, "same trainable weights"),
        (lambda: keras.Sequential([ONE_MODEL, layers.Dense(2)]), "same trainable weights"),
        (lambda: layers.Dense(2), "must return a Keras model"),
        (lambda: ks.models.proportional(dense(), [0, 1, 2]), "leave out the head"),
        (lambda: keras.Sequential([keras.Input((1,)), layers.Activation(keras.ops.log)]), "features are NaN"),
    ],
)
@pytest.mark.filterwarnings("ignore:This model will predict")
def test_a_backbone_that_would_leak_or_gives_no_features_is_refused(backbone, message):
    with pytest.raises(ValueError, match=message):
        ks.SurvivalNet(backbone=backbone).fit(cohort().z, cohort().y)
