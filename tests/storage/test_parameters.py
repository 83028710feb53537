"""A loaded estimator has the arguments of the saved one, so a refit gives the same model."""

import json
import zipfile

import keras
import numpy as np
import pytest
from keras import optimizers
from keras.optimizers import schedules
from numpy.testing import assert_array_equal
from sklearn.base import clone

import kerassurv as ks
from tests.storage.freezing import FROZEN
from tests.storage.test_model_files import rewrite

X, Y, _ = ks.datasets.nonlinear(120)
SMALL_NETWORK = {"family": "logit", "hidden": (4,), "epochs": 3, "folds": 2, "repeats": 1, "intervals": 4}


@keras.saving.register_keras_serializable("tests")
class CountingSGD(optimizers.SGD):
    instance_count = 0

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        CountingSGD.instance_count += 1


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.keras"


def save_linear_model(path, **parameters):
    """It is solved exactly, so it is quick and takes any `optimizer`."""
    net = ks.SurvivalNet(hidden=(), folds=1).fit(X, Y).set_params(**parameters)
    net.save(path)
    return net


@pytest.mark.parametrize(
    "make_optimizer",
    [
        lambda: optimizers.SGD(0.1, momentum=0.8, nesterov=True, clipvalue=0.5),
        lambda: optimizers.Nadam(schedules.PiecewiseConstantDecay([2], [0.05, 0.001]), beta_1=0.5),
        lambda: CountingSGD(0.1, momentum=0.8),
    ],
    ids=["settings", "schedule", "registered_class"],
)
def test_load_optimizer_refit_equals_first_fit(make_optimizer, path):
    net = ks.SurvivalNet(**SMALL_NETWORK, optimizer=make_optimizer()).fit(X, Y)
    net.save(path)
    ks.load(path).save(path)
    assert_array_equal(clone(ks.load(path)).fit(X, Y).predict(X).log_probs, net.predict(X).log_probs)


@pytest.mark.parametrize(
    "make_optimizer",
    [
        lambda: optimizers.AdamW(schedules.CosineDecay(0.0, 50, warmup_target=0.1, warmup_steps=5), amsgrad=True),
        lambda: optimizers.Lamb(0.02, global_clipnorm=2.0, gradient_accumulation_steps=2),
        lambda: optimizers.LossScaleOptimizer(optimizers.RMSprop(0.02, centered=True)),
    ],
)
def test_load_builtin_optimizer_has_same_config(make_optimizer, path):
    expected = save_linear_model(path, optimizer=make_optimizer()).optimizer
    actual = ks.load(path).optimizer
    assert type(actual) is type(expected) and actual.get_config() == expected.get_config()


def test_load_registered_optimizer_is_not_constructed(path):
    save_linear_model(path, optimizer=CountingSGD())
    instance_count = CountingSGD.instance_count
    assert ks.load(path).optimizer["class_name"] == "CountingSGD"
    assert CountingSGD.instance_count == instance_count


class SGD(optimizers.SGD):
    """Not registered, and named as one of Keras's."""


@pytest.mark.filterwarnings("ignore:The object being serialized includes a `lambda`")
@pytest.mark.parametrize("make_optimizer", [SGD, lambda: optimizers.SGD(lambda: 0.1)], ids=["class", "lambda"])
def test_load_optimizer_with_code_predicts_and_refit_raises(make_optimizer, path):
    net = save_linear_model(path, optimizer=make_optimizer())
    with zipfile.ZipFile(path) as archive:
        assert b"__lambda__" not in archive.read("config.json")
    loaded = ks.load(path)
    assert_array_equal(loaded.predict(X).log_probs, net.predict(X).log_probs)
    with pytest.raises(ValueError, match=r"set_params\(optimizer="):
        loaded.set_params(**SMALL_NETWORK).fit(X, Y)


@pytest.mark.parametrize("class_name", ["function", "get", "DTypePolicy"])
def test_load_optimizer_naming_other_object_calls_nothing(class_name, path, monkeypatch):
    def set_learning_rate(config):
        record = json.loads(config["config"]["record"])
        entry = {"module": "keras.optimizers", "class_name": class_name, "config": {"identifier": "sgd"}}
        record["parameters"]["optimizer"]["config"]["learning_rate"] = entry
        config["config"]["record"] = json.dumps(record)

    save_linear_model(path, optimizer=optimizers.SGD())
    rewrite(path, set_learning_rate)
    calls = []
    monkeypatch.setattr(optimizers, "get", lambda **arguments: calls.append(arguments))
    with pytest.raises(ValueError, match=f"'{class_name}' is neither"):
        ks.load(path).set_params(**SMALL_NETWORK).fit(X, Y)
    assert not calls


@pytest.mark.parametrize(
    "parameters",
    [
        {"hidden": [8, 4], "eta": (0, 2.5), "intervals": np.array([0, 1.5, 9]), "trusted": ("x0",)},
        {"hidden": (8,), "eta": [1], "trusted": {"x0", "x1"}, "weight_type": "frequency", "min_frequency": 7},
        {"trusted": [], "random_state": None},
    ],
)
def test_load_container_parameters_keep_type_and_value(parameters, path):
    expected = save_linear_model(path, **parameters).get_params()
    for name, actual in ks.load(path).get_params().items():
        assert type(actual) is type(expected[name]), name
        assert np.array_equal(actual, expected[name]), name


@pytest.mark.parametrize(
    "generator", [np.random.default_rng(3), np.random.Generator(np.random.Philox(3)), np.random.RandomState(3)]
)
def test_load_random_state_generator_continues_its_sequence(generator, path):
    generator.normal()
    save_linear_model(path, random_state=generator)
    assert_array_equal(ks.load(path).random_state.normal(size=3), generator.normal(size=3))


def test_load_formats_1_and_2_give_hidden_as_tuple():
    paths = [*FROZEN.glob("*.keras"), FROZEN / "format_2" / "export"]
    assert {(type(net.hidden), net.trusted) for net in map(ks.load, paths)} == {(tuple, ())}
