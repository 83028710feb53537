"""What holds for every layer."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv import layers
from tests.checks import assert_valid_curves, random_curves, random_outcomes, run_python

EDGES = np.array([0, 1, 2.5, 3, 6])


LINK = {"logit": lambda p: np.log(p / (1 - p)), "cloglog": lambda p: np.log(-np.log1p(-p)), "log": np.log}


STACKS = {
    **{f"proportional {link}": lambda link=link: [layers.ProportionalHazardHead(EDGES, link)] for link in LINK},
    **{f"free {link}": lambda link=link: [layers.HazardHead(EDGES, link)] for link in LINK},
    "causes": lambda: [layers.HazardHead(EDGES, "cloglog", causes=2, time_basis=3)],
    "softmax": lambda: [keras.layers.Dense(8), layers.MarginalSoftmax(2)],
    "integral": lambda: [keras.layers.Dense(8), layers.FrailtyIntegral(EDGES, "igg", nodes=2, alpha=0.3)],
    "pf": lambda: [layers.FrailtyHead(EDGES, "gamma")],
    "fn": lambda: [layers.FrailtyHead(EDGES, "positive_stable", proportional=False)],
    "packed": lambda: [
        layers.PackedDense(4, 3, "relu"),
        layers.PackedBatchNorm(),
        layers.PackedDropout(0.1),
        layers.HazardHead(EDGES, members=3),
        layers.PoolMembers([0.2, 0.3, 0.5]),
    ],
}


@pytest.fixture
def policy(request):
    keras.mixed_precision.set_global_policy(request.param)
    yield
    keras.mixed_precision.set_global_policy("float32")


@pytest.mark.parametrize("name", STACKS)
@pytest.mark.parametrize(("policy", "jit"), [("float32", True), ("mixed_float16", False)], indirect=["policy"])
def test_every_layer_trains_and_survives_saving(name, policy, jit, rng, tmp_path):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(4), *STACKS[name]()])
    causes = model.output_shape[-1] - 1
    x, y = rng.normal(size=(64, 3)).astype("float32"), random_outcomes(rng, 64, causes)
    model.compile(keras.optimizers.Adam(0.02), ks.losses.KLHazardLoss(2.0), jit_compile=jit)
    targets = ks.make_targets(y, EDGES, random_curves(rng, 64, causes))
    losses = model.fit(x, targets, sample_weight=rng.random(64), batch_size=64, epochs=15, verbose=0).history["loss"]
    assert model.jit_compile == jit and losses[-1] < losses[0]
    log_probs = model(x).numpy()
    assert log_probs.dtype == np.float32
    assert_valid_curves(ks.Curves(log_probs, EDGES))

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras", safe_mode=True)
    assert loaded.loss.eta == 2.0
    rebuilt = keras.models.model_from_json(model.to_json())
    rebuilt.set_weights(model.get_weights())
    for copy in (loaded, rebuilt):
        assert_allclose(copy(x), log_probs, atol=1e-6)


@pytest.mark.parametrize("family", layers.LINKS + layers.FRAILTIES)
@pytest.mark.parametrize("proportional", [True, False])
def test_extreme_inputs_and_time_zero_leave_everything_finite(family, proportional):
    y, edges = ks.outcomes([0, 0, 1, 2] * 2, [1, 0, 1, 0] * 2), [0, 1, 2]
    x = tf.constant([[-1e4], [1e4], [0], [50], [1e4], [-1e4], [-50], [1e4]], tf.float32)
    if family in layers.LINKS:
        heads = [(layers.ProportionalHazardHead if proportional else layers.HazardHead)(edges, family)]
    else:
        heads = [layers.FrailtyHead(edges, family, proportional, theta=theta) for theta in (1e-9, 1.0)]
        heads += [layers.FrailtyHead(edges, family, proportional, theta=50)] if family != "positive_stable" else []
    for head in heads:
        head.build(x.shape)
        head.set_weights(
            [
                each + 0.3 * (variable.name == "readout")
                for each, variable in zip(head.get_weights(), head.weights, strict=True)
            ]
        )
        with tf.GradientTape() as tape:
            loss = ks.losses.KLHazardLoss()(ks.make_targets(y, edges), head(x))
            if family in layers.FRAILTIES:
                loss += ks.losses.FrailtyLoss()(
                    y["event"].to_numpy(), head([x, tf.constant(ks.models.observed_times(y))])
                )
        assert all(np.isfinite(each).all() for each in [loss, *tape.gradient(loss, head.trainable_weights)])


def test_the_layers_can_be_the_first_thing_that_is_imported():
    assert run_python("-c", "from kerassurv.layers import LINKS; print(LINKS[0])").stdout.strip() == "logit"
