"""The exact linear model, against R, statsmodels and the network's own loss."""

import pickle
from functools import partial
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import kerassurv as ks
from kerassurv._learners.linear import counts
from tests.checks import assert_valid_curves
from tests.cohorts import clinic

REFERENCE = Path(__file__).parents[1] / "reference"
COHORT = pd.read_csv(REFERENCE / "linear_cohort.csv")
VALUES = pd.read_csv(REFERENCE / "linear_values.csv").set_index(["design", "model"]).sort_index(kind="stable")
EDGES = [0, 0.5, 1, 1.5, 2, 3, 4, 5, 6, 8, 10]
FEATURES = COHORT[["age", "treated", "stage"]]
OUTCOMES = ks.outcomes(COHORT["time"], COHORT["event"])
DESIGNS = {
    "plain": {"y": OUTCOMES},
    "entry": {"y": OUTCOMES.assign(entry=COHORT["entry"])},
    "weights": {"y": OUTCOMES, "sample_weight": COHORT["weight"]},
    "subjects": {"y": OUTCOMES.assign(subject=COHORT["family"])},
}


def exact(**options):
    return ks.SurvivalNet(
        **{"hidden": (), "family": "cloglog", "penalty": 0, "folds": 1, "weight_type": "sampling"} | options
    )


def round_events_up(y, edges):
    on_edges = np.asarray(edges)[np.searchsorted(edges, y["time"])]
    return y.assign(time=y["time"].where(y["event"] == 0, on_edges))


def estimates(net):
    return ks.explain.coefficients(net)[["coefficient", "se"]].to_numpy(copy=True)


@pytest.mark.parametrize("link", ks.layers.LINKS)
@pytest.mark.parametrize("design", DESIGNS)
def test_fit_discrete_times_equals_glm(design, link):
    arguments = DESIGNS[design] | {"y": round_events_up(DESIGNS[design]["y"], EDGES)}
    net = exact(family=link, intervals=EDGES).fit(FEATURES, **arguments)
    assert_allclose(estimates(net), VALUES.loc[design, link][["coefficient", "se"]], rtol=2e-5, atol=2e-6)


@pytest.mark.parametrize("design", DESIGNS)
def test_fit_cloglog_equals_coxph_whatever_the_epochs(design):
    table = ks.explain.coefficients(exact(epochs=1, folds=5).fit(FEATURES, **DESIGNS[design]), level=0.9)
    coefficient, se = VALUES.loc[design, "coxph"][["coefficient", "se"]].to_numpy().T
    assert (np.abs(table["coefficient"] - coefficient) < se / 1_000).all()
    assert_allclose(table["se"], se, rtol=1e-4)
    assert_allclose(np.log(table["upper"] / table["ratio"]), 1.644854 * table["se"], rtol=1e-5)
    assert_allclose(table["lower"] * table["upper"], table["ratio"] ** 2)


def test_competing_causes_are_a_multinomial_regression():
    X, y, _ = ks.datasets.competing_risks(400)
    X, y = X.iloc[:, :2], ks.outcomes(np.ceil(y["time"] / 2.5), y["event"])
    row = np.repeat(np.arange(400), y["time"].astype(int))
    period = np.concatenate([np.arange(int(time)) for time in y["time"]])
    ended = (period + 1 == y["time"].to_numpy()[row]) * y["event"].to_numpy()[row]
    theirs = sm.MNLogit(ended, np.column_stack([X.to_numpy()[row], np.eye(4)[period]])).fit(disp=0)
    net = exact(family="logit").fit(X, y)
    assert_allclose(estimates(net).T, [theirs.params[:2].T.ravel(), theirs.bse[:2].T.ravel()], atol=1e-5)
    assert_allclose(np.exp(net.predict(X).log_probs[row, period]), theirs.predict(), atol=1e-5)


def compute_largest_gradient(net, X, compute_loss):
    """Of a loss of the model's log-probabilities, by the weights that the exact model has."""
    network = net.model_.network
    inputs = net.model_.encoding.encode(net.model_.profile.read(X)[0])
    with tf.GradientTape() as tape:
        total = compute_loss(network(inputs))
    used = [each for each in network.trainable_weights if each.name in ("output_kernel", "baseline", "bias")]
    return max(np.abs(each).max() for each in tape.gradient(total, used))


def make_poisson_loss(y, edges, prior=None, eta=0, borrowed=None):
    """The piecewise-exponential loss. `borrowed` is the causes whose total hazard the `prior` increments give."""
    edges = np.asarray(edges)
    time, entry = y["time"].to_numpy()[:, None], y.get("entry", 0 * y["time"]).to_numpy()[:, None]
    exposure = np.diff(np.clip(edges, entry, time)) / np.diff(edges)
    is_last = (edges[:-1] < time) & (time <= edges[1:])
    events = is_last[..., None] * (y["event"].to_numpy()[:, None, None] == np.arange(1, y["event"].max() + 1))

    def compute_loss(log_probs):
        log_probs = tf.cast(log_probs[:, 0], tf.float64)
        rates = -log_probs[..., :1] * tf.nn.softmax(log_probs[..., 1:])
        loss = tf.reduce_sum(exposure[..., None] * rates - events * tf.math.log(rates))
        for causes in borrowed or ():
            surplus = exposure * prior[..., causes].sum(-1) - events[..., causes].sum(-1)
            total = tf.reduce_sum(tf.gather(rates, causes, axis=-1), -1)
            loss -= eta / (1 + eta) * tf.reduce_sum(surplus * tf.math.log(total))
        return loss

    return compute_loss


@pytest.mark.parametrize("family", ["logit", "log", *ks.layers.FRAILTIES])
@pytest.mark.parametrize("is_discrete", [True, False])
def test_fit_any_family_minimises_its_likelihood(family, is_discrete, rng):
    X, y, _ = ks.datasets.frailty(500)
    edges = np.append(np.quantile(y["time"][y["event"] > 0], np.arange(8) / 8) * (np.arange(8) > 0), y["time"].max())
    edges[1:-1] += 1e-4
    entry = y["time"] * rng.random(500) * (rng.random(500) < 0.2)
    if is_discrete:
        y = round_events_up(y.assign(entry=edges[np.searchsorted(edges, entry, "right") - 1]), edges)
        compute_loss = partial(ks.losses.KLHazardLoss(reduction="sum"), ks.make_targets(y, edges))
    else:
        y = y.assign(entry=entry)
        compute_loss = make_poisson_loss(y, edges)
    assert compute_largest_gradient(exact(family=family, intervals=edges).fit(X, y), X, compute_loss) < 0.01


@pytest.mark.parametrize("merged", [(), (1, 2)])
def test_fit_discrete_times_with_prior_minimises_papers_loss(merged):
    X, y, truth = ks.datasets.competing_risks(300)
    edges = np.linspace(0, y["time"].max(), 7)
    y = round_events_up(y, edges)
    prior = ks.priors.OverallSurvival(truth) if merged else truth
    net = exact(family="logit", eta=3, intervals=edges).fit(X, y, prior)
    targets = ks.make_targets(y, edges, ks.priors.as_curves(prior, X, y))
    with_prior, without = (ks.losses.KLHazardLoss(eta, merged, reduction="sum") for eta in (3, 0))
    assert compute_largest_gradient(net, X, partial(with_prior, targets)) < 0.01
    assert compute_largest_gradient(net, X, partial(without, targets)) > 1


@pytest.mark.parametrize("borrowed", [[[0], [1]], [[0, 1]], [[0]]], ids=["each cause", "overall", "first cause"])
def test_fit_continuous_times_with_prior_minimises_poisson_loss(borrowed):
    X, y, truth = ks.datasets.competing_risks(300)
    edges = np.linspace(0, y["time"].max(), 7)
    first_cause = ks.Curves.from_hazards(truth.edges, truth.increments(truth.edges)[..., :1])
    priors = {4: truth, 2: ks.priors.OverallSurvival(truth), 1: ks.priors.ForCauses(first_cause, [1])}
    prior = priors[len(borrowed) * sum(map(len, borrowed))]
    net = exact(family="logit", eta=3, intervals=edges).fit(X, y, prior)
    increments = ks.priors.as_curves(prior, X, y).increments(edges)
    assert compute_largest_gradient(net, X, make_poisson_loss(y, edges, increments, 3, borrowed)) < 0.01
    assert compute_largest_gradient(net, X, make_poisson_loss(y, edges)) > 1


def test_a_frailty_models_errors_are_its_spread_and_agree_with_the_sandwich():
    fits = [exact(family="gamma", intervals=8).fit(*ks.datasets.frailty(800, seed=seed)[:2]) for seed in range(30)]
    coefficients, errors = np.transpose([estimates(net) for net in fits], (2, 0, 1))
    assert np.std((coefficients - [1, -0.5, 0.5]) / errors) == pytest.approx(1, abs=0.2)
    X, y, _ = ks.datasets.frailty(4000)
    plain, robust = (estimates(exact(family="gamma").fit(X, y, groups=each)) for each in (None, X.index // 2))
    assert_allclose(robust, plain, rtol=0.08)
    assert not np.allclose(robust, plain, rtol=1e-4)


def test_the_penalty_is_a_ridge_on_standardised_columns():
    X = FEATURES[["age"]]
    (free, se), (shrunk, _) = (estimates(exact(penalty=each).fit(X, OUTCOMES))[0] for each in (0, 100))
    information = 1 / (se * X["age"].std(ddof=0)) ** 2
    assert shrunk / free == pytest.approx(information / (information + 100), rel=0.02)


def test_the_automatic_penalty_spares_ample_data_and_tames_noise(rng):
    ample = exact(penalty="auto").fit(FEATURES, OUTCOMES)
    free = estimates(exact().fit(FEATURES, OUTCOMES))
    assert ample.penalty_ == 1 and (np.abs(estimates(ample) - free)[:, 0] < free[:, 1] / 4).all()
    noise = rng.normal(size=(300, 60))
    tamed, wild = (exact(penalty=each, folds=5).fit(noise, OUTCOMES) for each in ("auto", 0))
    assert tamed.penalty_ > 100 and tamed.cv_score_ > wild.cv_score_ + 0.02


def test_the_held_out_score_is_that_of_refitting(monkeypatch):
    quick = exact(folds=5).fit(FEATURES, OUTCOMES).cv_score_
    monkeypatch.setattr("kerassurv._learners.linear.learner._FOLD_TOLERANCE", 1e-6)
    net = exact(folds=5).fit(FEATURES, OUTCOMES)
    with pytest.warns(UserWarning):
        apparent = net.score(FEATURES, OUTCOMES)
    assert quick == pytest.approx(net.cv_score_, abs=2e-4) and net.cv_score_ < apparent - 2e-3


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (COHORT["age"] * 12 + COHORT["treated"], "'age', 'treated', 'extra' are collinear"),
        (COHORT["stage"] == "c", r"'extra', 'stage' \(c vs a\) are collinear"),
        (
            np.where((COHORT["event"] == 0) & (COHORT.index < 40), "rare", "usual"),
            r"of 'extra' \(rare vs usual\) is inf",
        ),
    ],
)
def test_what_has_no_estimate_is_refused_by_name_and_warned_of_under_a_penalty(column, message):
    X = FEATURES.assign(extra=column)
    with pytest.raises(ValueError, match=message):
        exact().fit(X, OUTCOMES)
    with pytest.warns(UserWarning, match=message):
        assert np.isfinite(estimates(exact(penalty="auto").fit(X, OUTCOMES))).all()


@pytest.mark.parametrize("link", ks.layers.LINKS)
def test_a_perfect_order_is_separation(link):
    y = ks.outcomes(np.repeat([1, 2, 3], 20), np.arange(60) < 40)
    with pytest.raises(ValueError, match="'x'.* separation"):
        exact(family=link, intervals=[0, 1, 2, 3], trusted="all").fit({"x": np.arange(60.0)}, y)


def test_what_cannot_be_solved_says_so(rng):
    for options in ({"hidden": (4,)}, {"proportional": False}):
        with pytest.raises(ValueError, match="`penalty` needs a model that is solved exactly"):
            exact(**options).fit(FEATURES, OUTCOMES)
    with pytest.raises(ValueError, match="`penalty` must be"):
        exact(penalty=-1).fit(FEATURES, OUTCOMES)
    with pytest.raises(ValueError, match="1,001 coefficients, and the most is 1,000"):
        exact().fit(rng.normal(size=(40, 1001)), OUTCOMES[:40])
    with pytest.raises(ValueError, match="50 coefficients for 40 rows"):
        exact().fit(rng.normal(size=(40, 50)), OUTCOMES[:40])
    with pytest.warns(UserWarning, match="callbacks are not called"):
        exact().fit(FEATURES, OUTCOMES, callbacks=[keras.callbacks.History()])


@pytest.mark.parametrize("link", ["cloglog", "logit"])
def test_coefficients_few_clusters_use_jackknife_and_t(link):
    centre = COHORT.index.to_numpy() % 6
    settings = {"family": link, "intervals": EDGES}
    table = ks.explain.coefficients(exact(**settings).fit(FEATURES, OUTCOMES, groups=centre))
    refits = [estimates(exact(**settings).fit(FEATURES[centre != each], OUTCOMES[centre != each])) for each in range(6)]
    changes = np.array(refits)[..., 0] - table["coefficient"].to_numpy()
    expected = np.maximum(np.sqrt(5 / 6 * (changes**2).sum(0)), table["se"])
    assert_allclose(np.log(table["upper"] / table["ratio"]), 2.570582 * expected, rtol=0.01)


def test_a_constant_column_has_no_standard_error():
    found = estimates(exact().fit(FEATURES.assign(constant=3, one_level="x"), OUTCOMES))
    assert found[2, 0] == 0 and np.isnan(found[2, 1])
    assert_allclose(np.delete(found, 2, 0), estimates(exact().fit(FEATURES, OUTCOMES)), atol=1e-6)


@settings(derandomize=True, deadline=None, database=None, max_examples=6)
@given(st.integers(0, 100), st.sampled_from([0, "auto"]), st.sampled_from([1e-3, 30.4]))
def test_order_units_and_splitting_change_nothing(seed, penalty, factor):
    X, y = clinic(200, seed)
    X = X.drop(columns="base_excess")
    edges = np.linspace(0, 2500, 9)
    expected = estimates(exact(penalty=penalty, intervals=edges).fit(X, y))
    order = np.random.default_rng(seed).permutation(200)
    changed = X.assign(age=X["age"] * factor).iloc[order], y.assign(time=y["time"] * factor).iloc[order]
    found = estimates(exact(penalty=penalty, intervals=edges * factor).fit(*changed))
    found[0] *= factor
    assert_allclose(found, expected, rtol=1e-3, atol=1e-6)

    halves = pd.concat([y.assign(entry=0, time=y["time"] / 2, event=0), y.assign(entry=y["time"] / 2)])
    split = exact(intervals=edges).fit(pd.concat([X, X]), halves, groups=halves.index.to_numpy())
    assert_allclose(estimates(split)[:, 0], estimates(exact(intervals=edges).fit(X, y))[:, 0], atol=1e-3)


def test_blocks_of_any_size_give_the_same(monkeypatch):
    expected = estimates(exact().fit(FEATURES, **DESIGNS["subjects"]))
    for name, value in {"_BLOCK_CELLS": 1, "_FEWEST_BLOCK_ROWS": 7, "_MOST_CELLS_KEPT": 0}.items():
        monkeypatch.setattr(counts, name, value)
    assert_allclose(estimates(exact().fit(FEATURES, **DESIGNS["subjects"])), expected, atol=1e-6)


def test_a_fit_needs_no_keras_model_and_survives_saving(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(keras.Model, "__init__", lambda *_, **__: 1 / 0)
        net = exact(folds=5).fit(FEATURES, OUTCOMES)
        table = ks.explain.coefficients(net)
    pickle.loads(pickle.dumps(net)).save(tmp_path / "linear.keras")
    loaded = ks.load(tmp_path / "linear.keras")
    pd.testing.assert_frame_equal(ks.explain.coefficients(loaded), table)
    assert_array_equal(loaded.predict(FEATURES).log_probs, net.predict(FEATURES).log_probs)
    assert_valid_curves(loaded.predict(FEATURES))
    assert loaded.penalty_ == 0


def test_separation_names_the_cause_by_its_label(rng):
    flag = np.arange(200) % 2
    event = np.where(flag, "death", rng.choice(["alive", "death", "relapse"], 200))
    y = ks.outcomes(rng.exponential(size=200), event, censored="alive")
    with pytest.raises(ValueError, match="infinite for cause 'relapse'"):
        ks.SurvivalNet(hidden=(), penalty=0, folds=1, trusted="all").fit(pd.DataFrame({"flag": flag}), y)
