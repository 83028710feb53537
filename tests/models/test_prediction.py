"""What `ks.models.predict` takes, and what it refuses. The reference is the model's own stock prediction."""

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from keras import layers, ops
from numpy.testing import assert_allclose

import kerassurv as ks

EDGES = [0, 1, 2]
x = np.array([[0.5, -1.0], [2.0, 0.25]], "float32")
WITH_A_GAP = np.where([[False, False], [True, False]], np.nan, x)


@pytest.fixture(scope="module")
def model():
    return ks.models.competing_risks(ks.models.mlp(2, hidden=(4,)), EDGES, 2)


@pytest.fixture(scope="module")
def of_two():
    """Only its first input has a rule for gaps."""
    labs, doses = keras.Input((2,)), keras.Input((2,))
    both = layers.Concatenate()([ops.where(ops.isnan(labs), 0.0, labs), doses])
    return keras.Model([labs, doses], ks.layers.HazardHead(EDGES)(layers.Dense(4, "relu")(both)))


@pytest.mark.parametrize("form", [x.tolist(), x.astype(object), pd.DataFrame(x).astype("Float64")])
def test_lists_and_tables_are_read_as_arrays(model, form):
    assert_allclose(ks.models.predict(model, form).log_probs, model(x), atol=1e-6)


@pytest.mark.parametrize("form", [WITH_A_GAP, tf.constant(WITH_A_GAP), pd.DataFrame(WITH_A_GAP).astype("Float64")])
def test_a_head_of_several_causes_is_no_rule_for_gaps(model, form):
    with pytest.raises(ValueError, match=r"`x` is NaN in 1 row \(1\), and this model has no rule"):
        ks.models.predict(model, form)


def test_a_rule_for_gaps_counts_for_its_own_input_alone(of_two):
    filled = of_two([np.nan_to_num(WITH_A_GAP), x])
    assert_allclose(ks.models.predict(of_two, [WITH_A_GAP, x]).log_probs, filled, atol=1e-6)
    with pytest.raises(ValueError, match="no rule for gaps"):
        ks.models.predict(of_two, [x, WITH_A_GAP])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [([x, x[:1]], r"same rows.*\[2, 1\]"), ([x[:0], x[:0]], "at least one"), ([x, x[:, :1]], r"fails on.*\(2, 1\)")],
)
def test_rows_that_do_not_suit_get_a_short_message(of_two, inputs, message):
    with pytest.raises(ValueError, match=message) as raised:
        ks.models.predict(of_two, inputs)
    assert len(str(raised.value)) < 400
