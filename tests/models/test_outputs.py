"""A survival head beside other outputs. The reference is always the whole model's own stock prediction."""

import gc
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras.layers import Dense
from numpy.testing import assert_allclose, assert_array_equal

import kerassurv as ks
from kerassurv.layers import FrailtyHead, HazardHead, MarginalSoftmax, PoolMembers, ProportionalHazardHead

EDGES = [0, 0.5, 1, 2]
OTHER_EDGES = [0, 1, 3]
X, Y, _ = ks.datasets.nonlinear(60)
x = X.to_numpy("float32")


def multi_task(arrange, second_head=False):
    inputs = keras.Input((3,), name="features")
    hidden = Dense(4, "tanh")(inputs)
    outputs = {"grade": Dense(3, name="grade")(hidden), "death": HazardHead(EDGES, name="death")(hidden)}
    if second_head:
        outputs["relapse"] = ProportionalHazardHead(OTHER_EDGES, name="relapse")(hidden)
    return keras.Model(inputs, arrange(outputs))


def as_list(outputs):
    return list(outputs.values())


def assert_predicts(curves, log_probs, edges):
    assert_array_equal(curves.edges, edges)
    assert_allclose(curves.log_probs, log_probs, atol=1e-6)


@pytest.mark.parametrize(("arrange", "key"), [(dict, "death"), (as_list, 1)])
def test_the_one_survival_output_is_found(arrange, key):
    model = multi_task(arrange)
    assert ks.models.find_head(model) is model.get_layer("death")
    assert_predicts(ks.models.predict(model, x), model(x)[key], EDGES)
    assert_predicts(ks.models.predict(model, tf.data.Dataset.from_tensor_slices(x).batch(32)), model(x)[key], EDGES)

    # A later prediction sees later weights.
    model.set_weights([weight + 0.3 for weight in model.get_weights()])
    assert_predicts(ks.models.predict(model, x), model(x)[key], EDGES)


@pytest.mark.parametrize(("arrange", "key"), [(dict, "relapse"), (as_list, 2)])
def test_one_of_two_heads_is_chosen_by_name_or_refused(arrange, key):
    model = multi_task(arrange, second_head=True)
    for output in {key, "relapse"}:
        assert_predicts(ks.models.predict(model, x, output=output), model(x)[key], OTHER_EDGES)
    assert ks.models.find_head(ks.models.survival_output(model, "death")) is model.get_layer("death")
    with pytest.raises(ValueError, match="2 survival outputs, \\['death', 'relapse'\\]"):
        ks.models.predict(model, x)
    for wrong in ("grade", "dead"):
        with pytest.raises(ValueError, match=f"no survival output '{wrong}'.*'death', 'relapse'"):
            ks.models.predict(model, x, output=wrong)


def test_a_position_means_nothing_in_a_dict():
    with pytest.raises(ValueError, match="no survival output 0"):
        ks.models.survival_output(multi_task(dict, second_head=True), 0)


def test_a_model_with_no_head_is_refused():
    inputs = keras.Input((3,))
    model = keras.Model(inputs, [Dense(1, name="a")(inputs), Dense(1, name="b")(inputs)])
    with pytest.raises(ValueError, match="No output.*\\['a', 'b'\\]"):
        ks.models.predict(model, x, edges=EDGES)


def test_heads_are_followed_into_nested_models():
    inner = multi_task(dict, second_head=True)
    inputs = keras.Input((3,))
    given = inner(inputs)
    outer = keras.Model(inputs, [given["grade"], given["relapse"]])
    assert_predicts(ks.models.predict(outer, x), inner(x)["relapse"], OTHER_EDGES)
    stacked = keras.Sequential([keras.Input((3,)), inner])
    assert_predicts(ks.models.predict(stacked, x, output="death"), inner(x)["death"], EDGES)


def test_a_summary_of_a_head_is_not_a_survival_output_but_its_pooled_members_are():
    inputs = keras.Input((3,))
    pooled = PoolMembers([0.5, 0.5])(HazardHead(EDGES, members=2)(inputs))
    model = keras.Model(inputs, [keras.ops.sum(pooled[..., 0], axis=1), pooled])
    assert_predicts(ks.models.predict(model, x), model(x)[1], EDGES)


def test_an_old_head_that_feeds_a_new_one_is_passed_over():
    old = ks.models.proportional(ks.models.mlp(3), EDGES)
    model = keras.Sequential([keras.Input((3,)), old, keras.layers.Flatten(), HazardHead(OTHER_EDGES)])
    assert_predicts(ks.models.predict(model, x), model(x), OTHER_EDGES)


def test_a_bare_softmax_needs_its_edges():
    inputs = keras.Input((3,))
    model = keras.Model(inputs, {"a": Dense(1)(inputs), "b": MarginalSoftmax(2)(Dense(6)(inputs))})
    assert_predicts(ks.models.predict(model, x, edges=EDGES), model(x)["b"], EDGES)
    with pytest.raises(ValueError, match="Pass `edges`"):
        ks.models.predict(model, x)


@pytest.mark.parametrize("named", [False, True])
def test_exact_frailty_heads_need_no_times_whichever_output_is_wanted(named, tmp_path):
    inputs = {name: keras.Input((size,), name=name) for name, size in [("x", 3), ("t1", 2), ("t2", 2)]}
    heads = [FrailtyHead(EDGES, theta=0.25), FrailtyHead(OTHER_EDGES, theta=2.0), HazardHead(EDGES)]
    outputs = {
        "first": heads[0]([inputs["x"], inputs["t1"]]),
        "second": keras.layers.Identity()(heads[1]([inputs["x"], inputs["t2"]])),
        "plain": heads[2](inputs["x"]),
    }
    model = keras.Model(inputs if named else list(inputs.values()), outputs)
    features = {"x": x} if named else x
    for name, head in zip(outputs, heads, strict=True):
        assert_predicts(ks.models.predict(model, features, output=name), head(x), head.edges)
    assert float(ks.distributions.frailty(ks.models.survival_output(model, "second")).variance()) == pytest.approx(2)

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_predicts(ks.models.predict(loaded, features, output="first"), heads[0](x), EDGES)


def test_an_input_of_another_task_alone_is_still_taken(tmp_path):
    first, second = keras.Input((3,)), keras.Input((3,))
    model = keras.Model([first, second], [HazardHead(EDGES)(first), Dense(1)(second)])
    ks.models.on_grid(model).save(tmp_path / "cut.keras")
    for each in (model, keras.saving.load_model(tmp_path / "cut.keras")):
        assert_predicts(ks.models.predict(each, [x, -x]), model([x, -x])[0], EDGES)


class Subclassed(keras.Model):
    def __init__(self, grids):
        super().__init__()
        self.grade = Dense(3)
        self.heads = [HazardHead(edges, name=name) for name, edges in grids.items()]

    def call(self, inputs):
        return {"grade": self.grade(inputs)} | {head.name: head(inputs) for head in self.heads}


def test_a_subclassed_model_is_read_by_shape_or_by_name():
    model = Subclassed({"death": EDGES})
    expected = model(x)["death"]
    assert_predicts(ks.models.predict(model, x), expected, EDGES)

    model = Subclassed({"death": EDGES, "relapse": OTHER_EDGES})
    expected = model(x)["relapse"]
    assert_predicts(ks.models.predict(model, x, output="relapse"), expected, OTHER_EDGES)
    assert_predicts(ks.models.predict(ks.models.survival_output(model, "relapse"), x), expected, OTHER_EDGES)
    with pytest.raises(ValueError, match="'death', 'relapse'.*pass `output`"):
        ks.models.predict(model, x)


def test_a_cut_is_made_once_and_does_not_keep_its_model_alive():
    model = multi_task(dict)
    assert ks.models.on_grid(model) is ks.models.on_grid(model)
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


def test_each_head_is_trained_from_a_stream_and_scored_under_its_own_name():
    model = multi_task(dict, second_head=True)
    losses = {"grade": "mse", "death": ks.losses.KLHazardLoss(), "relapse": ks.losses.KLHazardLoss()}
    model.compile("adam", losses)
    other = ks.outcomes(2 * Y["time"], Y["event"])
    weight = np.linspace(0.5, 2, 60)
    labels = {
        "grade": x,
        "death": {"time": Y["time"], "event": Y["event"], "weight": weight},
        "relapse": {"time": other["time"], "event": other["event"]},
    }
    rows = tf.data.Dataset.from_tensor_slices((x, labels))
    stream = ks.streaming.batches(rows, {"death": EDGES, "relapse": OTHER_EDGES}, 64)

    ((_, targets, weights),) = stream
    assert_array_equal(targets["death"][:60], ks.make_targets(Y, EDGES))
    assert_array_equal(targets["relapse"][:60], ks.make_targets(other, OTHER_EDGES))
    assert_array_equal(targets["grade"][:60], x)
    assert_allclose(weights["death"], [*weight, 0, 0, 0, 0], rtol=1e-6)
    assert_array_equal(weights["grade"], [1] * 60 + [0] * 4)

    scores = [ks.callbacks.ValidationMetrics(x, y, output=name) for name, y in [("death", Y), ("relapse", other)]]
    log = model.fit(stream, callbacks=scores, verbose=0).history
    assert log["val_death_ibs"] == [
        pytest.approx(ks.metrics.integrated_brier_score(Y, ks.Curves(model(x)["death"], EDGES)))
    ]
    relapse = ks.Curves(model(x)["relapse"], OTHER_EDGES)
    assert log["val_relapse_concordance"] == [pytest.approx(ks.metrics.concordance(other, relapse))]

    with pytest.raises(ValueError, match="a label for each of \\['dead'\\]"):
        ks.streaming.batches(rows, {"dead": EDGES}, 64)
    with pytest.raises(ValueError, match="names \\['dead'\\]"):
        ks.streaming.batches(rows, {"death": EDGES}, 64, causes={"dead": 2})


def test_a_multi_task_model_is_a_prior_through_predict():
    model = multi_task(dict)
    curves = ks.priors.as_curves(lambda rows: ks.models.predict(model, rows.to_numpy("float32")), X)
    assert_predicts(curves, model(x)["death"], EDGES)
    with pytest.raises(ValueError, match="ks.models.predict"):
        ks.priors.as_curves(model, x)


def test_an_exact_head_inside_a_nested_model_is_refused():
    # With as many members as intervals, its output has the shape of log-probabilities.
    inner = ks.models.assemble(Dense(2), FrailtyHead(EDGES, members=3), (3,), exact=True)
    inputs = [keras.Input((3,)), keras.Input((2,))]
    with pytest.raises(ValueError, match="straight from one of the model's inputs"):
        ks.models.predict(keras.Model(inputs, inner(inputs)), x)
