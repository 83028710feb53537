import pickle

import keras
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lifelines import CoxPHFitter
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score

import kerassurv as ks
from kerassurv._learners.packed import inference
from tests.checks import assert_valid_curves, random_outcomes


def quick(**options):
    return ks.SurvivalNet(**{"epochs": 3, "repeats": 1, "intervals": 8} | options)


def test_it_learns_a_non_linear_non_proportional_hazard():
    X, y, truth = ks.datasets.nonlinear(4000)
    times, true = [5, 10, 20], truth[3000:].survival([5, 10, 20])
    ours = ks.SurvivalNet().fit(X[:3000], y[:3000]).predict(X[3000:]).survival(times)
    cox = CoxPHFitter().fit(X.join(y)[:3000], "time", "event").predict_survival_function(X[3000:], times).to_numpy().T
    assert np.abs(ours - true).mean() < np.abs(cox - true).mean() / 3


def test_competing_risks_against_the_truth_and_aalen_johansen():
    X, y, truth = ks.datasets.competing_risks(5000)
    curves = ks.SurvivalNet().fit(X[:4000], y[:4000]).predict(X[4000:])
    for cause in (1, 2):
        assert np.abs(curves.risk([2, 5, 9], cause) - truth[4000:].risk([2, 5, 9], cause)).mean() < 0.025
    X, y = ks.datasets.load("mgus2")
    curves, times = ks.SurvivalNet().fit(X, y).predict(X), [24, 60, 120, 180]
    for cause in (1, 2):
        assert_allclose(curves.risk(times, cause).mean(0), ks.marginal_curves(y).risk(times, cause)[0], atol=0.02)


def test_noise_features_give_kaplan_meier(rng):
    y = ks.outcomes(rng.integers(1, 11, 500), rng.random(500) < 0.7)
    X, times = rng.normal(size=(500, 5)), range(1, 11)
    assert_allclose(
        ks.SurvivalNet().fit(X, y).predict(X).survival(times).mean(0),
        ks.marginal_curves(y).survival(times)[0],
        atol=0.02,
    )


def test_heavy_censoring_inside_intervals_leaves_no_bias(rng):
    event_time, censoring, x = rng.exponential(size=(3, 20_000))
    y = ks.outcomes(np.minimum(event_time, censoring), event_time < censoring)
    net = ks.SurvivalNet(intervals=np.arange(11) * 0.2).fit(x[:, None], y)
    assert net.predict(x[:, None]).survival(1).mean() == pytest.approx(0.368, abs=0.01)


def test_delayed_entry():
    y, X = ks.outcomes([1, 2, 2, 2], [1, 0, 1, 0], [0, 0, 1, 1]), np.zeros((4, 1))
    assert_allclose(np.exp(ks.SurvivalNet(folds=1).fit(X, y).predict(X).log_probs[0, :, 1]), [1 / 2, 1 / 3], atol=0.01)


def test_age_as_the_time_scale(rng):
    entry, x = rng.uniform(50, 70, 3000), rng.normal(size=(3000, 1))
    wait = rng.exponential(10 * np.exp(-0.5 * x[:, 0]))
    net = ks.SurvivalNet().fit(x, ks.outcomes(entry + np.minimum(wait, 10), wait < 10, entry))
    assert net.predict([[0.0]]).given(60).survival(70)[0] == pytest.approx(np.exp(-1), abs=0.04)


@pytest.mark.parametrize(
    "case",
    ["two events", "65 rows", "12 rows", "time zero", "only text", "more columns than rows", "odd columns"],
)
def test_awkward_cohorts_train(case, rng):
    rows = {"two events": 200, "65 rows": 65, "12 rows": 12, "time zero": 4}.get(case, 30)
    X, y = rng.normal(size=(rows, 300 if case == "more columns than rows" else 2)), random_outcomes(rng, rows)
    if case == "two events":
        y["event"] = (np.arange(200) < 2).astype(int)
    elif case == "time zero":
        y = ks.outcomes([0, 0, 1, 2], [1, 0, 1, 0])
    elif case == "only text":
        X = pd.DataFrame({"a": rng.choice(["x", "y"], rows), "b": rng.choice(["p", "q", None], rows)})
    elif case == "odd columns":
        X = pd.DataFrame(
            {
                "flag": pd.array([True, False, None] * 10, "boolean"),
                "count": pd.array([1, None, 3] * 10, "Int64"),
                "class": pd.Categorical([3, 1, 2] * 10),
                "constant": 7,
                "empty": np.nan,
                "no text": pd.Categorical([None] * 30),
            }
        )
    assert_valid_curves(ks.SurvivalNet(batch_size=32, repeats=1).fit(X, y).predict(X))


def test_columns_are_found_by_name_and_levels_however_spelled(messy, messy_net):
    X = messy[0]
    expected = messy_net.predict(X).log_probs
    assert_array_equal(messy_net.predict(X[X.columns[::-1]].assign(extra="x")).log_probs, expected)
    respelled = X.assign(größe=" " + X["größe"].str.lower(), times=X["times"].map(repr)).rename(
        columns={"site": "SITE "}
    )
    assert_allclose(messy_net.predict(respelled).log_probs, expected, atol=1e-5)
    with pytest.raises(ValueError, match="'site'"):
        messy_net.predict(X.drop(columns="site"))
    with pytest.raises(ValueError, match="'times' is infinite"):
        messy_net.predict(X.assign(times=np.inf))


@pytest.mark.parametrize("column", ["größe", "site"])
def test_predict_unseen_level_differs_from_missing_and_known_levels(messy, messy_net, column):
    rows = messy[0][:5]
    with pytest.warns(UserWarning, match="'iv'"):
        unseen = messy_net.predict(rows.assign(**{column: "IV"})).log_probs
    assert not np.array_equal(unseen, messy_net.predict(rows.assign(**{column: None})).log_probs)
    for level in messy[0][column].dropna().unique():
        assert not np.allclose(unseen, messy_net.predict(rows.assign(**{column: level})).log_probs, atol=1e-6, rtol=0)


def test_a_gap_can_carry_signal_and_a_large_offset_loses_none(rng):
    gap, small = rng.random(2000) < 0.3, rng.normal(size=2000)
    X = pd.DataFrame({"lab": np.where(gap, np.nan, rng.normal(size=2000)), "stamp": 1.7e9 + small})
    y = ks.outcomes(rng.exponential(np.exp(-gap.astype(float) - 0.5 * small)), np.ones(2000))
    table = ks.explain.coefficients(ks.SurvivalNet(family="cloglog", hidden=()).fit(X, y))
    assert_allclose(table["coefficient"], [0, 0.5, 1], atol=0.1)


def test_an_embedding_learns_many_levels(rng):
    site, effect = rng.integers(0, 30, 4000), rng.normal(size=30)
    X, y = (
        pd.DataFrame({"site": pd.Categorical(site)}),
        ks.outcomes(rng.exponential(np.exp(-effect[site])), np.ones(4000)),
    )
    risk = ks.SurvivalNet().fit(X, y).predict({"site": np.arange(30.0)}).cumulative_hazard(0.5)
    assert np.corrcoef(np.log(risk), effect)[0, 1] > 0.98


@pytest.mark.parametrize("spelling", ["{}", " {} ", "comma"])
def test_numbers_as_text_are_read_as_numbers(gbsg, spelling):
    X, y = gbsg[0].assign(age=(gbsg[0]["age"] + 0.5).mask(gbsg[0].index < 9)), gbsg[1]
    text = X["age"].map(
        lambda age: (
            "n/a" if np.isnan(age) else str(age).replace(".", ",") if spelling == "comma" else spelling.format(age)
        )
    )
    assert_array_equal(quick().fit(X.assign(age=text), y).predict(X).log_probs, quick().fit(X, y).predict(X).log_probs)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"P{i}" for i in range(40)], "looks like an id"),
        (["<0.5", *map(str, range(39))], r"has '<0.5' in 1 row \(0\)"),
        (["1,500", "2,250"] * 20, "decimals or thousands"),
        ([f"{i} kg" for i in range(20)] * 2, "numbers with units"),
        ([f"2020-01-{i + 10}" for i in range(20)] * 2, "dates"),
        (pd.date_range("2020-01-01", periods=40), "datetime"),
        ([np.inf] + [1] * 39, "infinite"),
    ],
)
def test_unusable_columns_are_refused(values, message, rng):
    with pytest.raises(ValueError, match=f"'bad'.*{message}"):
        quick().fit(pd.DataFrame({"bad": values}), random_outcomes(rng, 40))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "weibull"}, "family"),
        ({"hidden": 32}, "hidden"),
        ({"eta": -1}, "eta"),
        ({"dropout": 1}, "dropout"),
        ({"intervals": [0, 0.5]}, "unit"),
        ({"optimizer": keras.optimizers.Adam(global_clipnorm=1)}, "couple"),
        ({"optimizer": keras.optimizers.Lamb()}, "Lamb.*couple"),
        ({"optimizer": keras.optimizers.Adafactor()}, "Adafactor.*couple"),
        ({"optimizer": "lamb"}, "optimizer"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_arguments_are_refused(gbsg, options, message):
    with pytest.raises(ValueError, match=message):
        quick(**options).fit(*gbsg)


def test_bad_pairings_are_refused(gbsg):
    X, y = gbsg
    with pytest.raises(ValueError, match="follow-up time itself"):
        quick().fit(X.assign(days=y["time"]), y)
    with pytest.raises(ValueError, match="different indexes"):
        quick().fit(X[100:200], y[101:201])
    with pytest.raises(ValueError, match="frailty model, which has one cause"):
        quick(family="gamma").fit(*ks.datasets.load("mgus2"))
    with pytest.raises(NotFittedError):
        quick().predict(X)


def test_the_seed_decides_the_model(gbsg):
    X, y = gbsg
    first, again, other = (quick(random_state=seed).fit(X, y).predict(X).log_probs for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_the_number_of_threads_changes_no_result(gbsg, rotterdam_net):
    one, two = (quick(n_jobs=jobs).fit(*gbsg, rotterdam_net).predict(gbsg[0]).log_probs for jobs in (1, 2))
    assert_allclose(one, two, atol=1e-6)


def test_other_libraries_tables_and_one_row_as_a_dict(gbsg):
    X, y = gbsg
    expected = quick().fit(X, y).predict(X).log_probs
    net = quick().fit(pl.from_pandas(X), pl.from_pandas(y))
    assert_allclose(net.predict(pa.Table.from_pandas(X)).log_probs, expected, atol=1e-6)
    assert_allclose(net.predict(X.iloc[3].to_dict()).log_probs, expected[3:4], atol=1e-6)


def test_a_row_of_weight_zero_is_a_dropped_row(gbsg):
    (X, y), kept = gbsg, np.arange(686) % 7 > 0
    assert_allclose(
        quick().fit(X, y, sample_weight=3.0 * kept).predict(X).log_probs,
        quick().fit(X[kept], y[kept]).predict(X).log_probs,
        atol=1e-5,
    )


def test_scikit_learn_tools_work_and_split_the_prior(gbsg, rotterdam_net):
    X, y = gbsg
    net = quick(eta=[0, 5], folds=2)
    assert clone(net).get_params() == net.get_params()
    scores = cross_val_score(net, X, y, cv=2, params={"prior": rotterdam_net.predict(X)}, error_score="raise")
    by_hand = clone(net).fit(X[343:], y[343:], rotterdam_net).predict(X[:343])
    assert scores[0] == pytest.approx(-ks.metrics.integrated_brier_score(y[:343], by_hand), abs=1e-6)
    search = GridSearchCV(net, {"learning_rate": [0.0, 0.01]}, cv=2, error_score="raise").fit(X, y, prior=rotterdam_net)
    assert search.best_params_ == {"learning_rate": 0.01}
    assert pickle.loads(pickle.dumps(search.best_estimator_)).score(X, y) == search.score(X, y)


def test_traced_and_compiled_predictions_equal_eager(messy, messy_net, monkeypatch):
    model, X = messy_net.model_, messy[0][:397]
    eager = model.from_blocks(*model.profile.read(X)[0])
    assert_allclose(messy_net.predict(X).log_probs, eager, atol=1e-5)
    monkeypatch.setattr(inference, "_CHUNK_CELLS", 1)
    assert_allclose(messy_net.predict(X).log_probs, eager, atol=1e-5)
    monkeypatch.setattr(inference, "_CHUNKS_WORTH_COMPILING", 0)
    assert_allclose(messy_net.predict(X).log_probs, eager, atol=1e-5)
    assert {compiled for _, compiled in inference._traced[model]} == {False, True}


def test_predict_very_wide_table_compresses_outlier_monotonically(rng):
    X = rng.normal(size=(60, 300))
    y = ks.outcomes(rng.exponential(np.exp(-X[:, 0])), np.ones(60))
    net = ks.SurvivalNet(repeats=1, epochs=5).fit(X, y)
    rows = np.zeros((3, 300))
    rows[:, 0] = [-2, 2, 4]
    low, high, outlier = net.predict(rows).risk(1)
    assert 0 < outlier - high < (high - low) / 20
