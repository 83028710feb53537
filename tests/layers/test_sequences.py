import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks
from tests.checks import random_outcomes

EDGES = [0, 1, 2.5, 3, 6]
SUBJECT = np.repeat([5, 2, 9], [3, 1, 2])
HEADS = {
    "free": lambda: ks.layers.HazardHead(EDGES),
    "proportional": lambda: ks.layers.ProportionalHazardHead(EDGES),
    "frailty": lambda: ks.layers.FrailtyHead(EDGES),
    "softmax": lambda: ks.layers.MarginalSoftmax(1),
}


@pytest.mark.parametrize("head", HEADS)
def test_each_real_step_counts_as_a_row_and_the_padding_as_nothing(rng, head):
    X, y = rng.normal(size=(6, 4)).astype("float32"), random_outcomes(rng, 6).assign(subject=SUBJECT)
    y["last_free"] = y["time"] / 2
    features, mask = ks.sequences(X, y)
    head = HEADS[head]()
    model = keras.Sequential([keras.Input((None, 4)), keras.layers.Masking(), head])
    model.compile(loss=ks.losses.KLHazardLoss(), run_eagerly=True)

    by_row = head(X)
    assert_allclose(ks.models.predict(model, features, edges=EDGES, mask=mask).log_probs, by_row, rtol=1e-5)
    wanted = float(ks.losses.KLHazardLoss()(ks.make_targets(y, EDGES), by_row))
    assert model.test_on_batch(features, ks.make_targets(y, EDGES, mask=mask)) == pytest.approx(wanted, rel=1e-5)


def test_a_stock_gru_learns_what_only_an_earlier_visit_tells(rng, tmp_path):
    subject = np.repeat(np.arange(400), rng.integers(2, 5, 400))
    frail = rng.choice([-1.0, 1.0], 400)[subject]
    is_first = np.diff(subject, prepend=-1) > 0
    wait = rng.exponential(4 * np.exp(-frail))
    y = ks.outcomes(np.minimum(wait, 6), wait < 6, subject=subject)
    features, mask = ks.sequences(np.column_stack([frail * is_first, np.ones(len(y))]), y)

    keras.utils.set_random_seed(0)
    layers = [keras.layers.GRU(8, return_sequences=True)]
    model = ks.models.proportional(keras.Sequential([keras.Input((None, 2)), *layers]), EDGES)
    model.compile(keras.optimizers.Adam(0.03), ks.losses.KLHazardLoss())
    model.fit(features, ks.make_targets(y, EDGES, mask=mask), batch_size=100, epochs=12, verbose=0)
    model.save(tmp_path / "gru.keras")

    risk = ks.models.predict(keras.saving.load_model(tmp_path / "gru.keras"), features, mask=mask).risk(3)
    assert np.abs(risk + np.expm1(-0.75 * np.exp(frail)))[~is_first].mean() < 0.06
    with pytest.raises(ValueError, match="`mask`"):
        ks.models.predict(model, features)


def test_rows_that_make_no_sequences_are_refused(rng):
    y = random_outcomes(rng, 6).assign(subject=SUBJECT)
    for X, outcomes, words in (
        (np.ones((6, 1)), y.assign(subject=[1, 2, 1, 2, 1, 2]), "together"),
        (np.full((6, 1), np.nan), y, "gaps"),
        (y[[]].assign(landmark=[0, 2, 1, 0, 0, 1]), y, "back in time"),
        (np.ones((2, 1)), ks.outcomes([1, 2], [0, 1], [0, 1], subject=[1, 1]), "ks.landmarks"),
    ):
        with pytest.raises(ValueError, match=words):
            ks.sequences(X, outcomes)
