"""`predict_interval`, and the regression's share of the prediction. Coverage in full is in benchmarks/intervals.py."""

import copy
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import kerassurv as ks
from kerassurv._learners.packed import inference
from kerassurv.cli import main

FROZEN = Path(__file__).parents[1] / "frozen"
TIMES = [2, 5, 9]


def on_the_scale(risk):
    return np.log(-np.log1p(-risk))


def standard_error(low, high):
    return 2 * np.sinh((on_the_scale(high) - on_the_scale(low)) / 4) / norm.ppf(0.975)


@pytest.mark.parametrize("cause", [None, 1, 2])
def test_a_linear_models_interval_is_the_delta_methods(cause):
    X, y, _ = ks.datasets.competing_risks(400)
    x, y = X.to_numpy()[:, :2], ks.outcomes(np.ceil(y["time"] / 2.5), y["event"])
    row = np.repeat(np.arange(400), y["time"].astype(int))
    period = np.concatenate([np.arange(int(time)) for time in y["time"]])
    ended = (period + 1 == y["time"].to_numpy()[row]) * y["event"].to_numpy()[row]
    theirs = sm.MNLogit(ended, np.column_stack([x[row], np.eye(4)[period]])).fit(disp=0)

    def scaled_risks(flat):
        parameters = flat.reshape(2, 6).T
        odds = np.exp((x[:5] @ parameters[:2])[:, None] + parameters[2:])
        hazards = odds / (1 + odds.sum(-1, keepdims=True))
        alive = np.cumprod(1 - hazards.sum(-1), 1) / (1 - hazards.sum(-1))
        risks = np.cumsum(alive[..., None] * hazards, 1)
        return on_the_scale(risks.sum(-1) if cause is None else risks[..., cause - 1]).ravel()

    gradient = sm.tools.numdiff.approx_fprime(theirs.params.T.ravel(), scaled_risks, centered=True)
    expected = np.sqrt((gradient @ theirs.cov_params() * gradient).sum(1))
    net = ks.SurvivalNet(hidden=(), penalty=0).fit(x, y)
    assert_allclose(
        standard_error(*net.predict_interval(x[:5], [1, 2, 3, 4], cause=cause)).ravel(), expected, rtol=2e-3
    )


@pytest.mark.parametrize("link", ks.layers.LINKS)
def test_without_features_it_is_greenwoods_interval(link, rng):
    y = ks.outcomes(rng.integers(1, 5, 300), rng.random(300) < 0.7)
    at_risk, ended = np.array([[(y["time"] >= t).sum(), y["event"][y["time"] == t].sum()] for t in (1, 2, 3)]).T
    greenwood = np.sqrt(np.cumsum(ended / at_risk / (at_risk - ended))) / -np.cumsum(np.log1p(-ended / at_risk))
    net = ks.SurvivalNet(hidden=(), family=link, penalty=0).fit(np.ones((300, 1)), y)
    assert_allclose(standard_error(*net.predict_interval([[1.0]], [1, 2, 3]))[0], greenwood, rtol=1e-3)


def test_intervals_in_which_nobody_or_everybody_had_an_event():
    y = ks.outcomes(np.repeat([2, 3], [90, 10]), np.ones(100))
    net = ks.SurvivalNet(hidden=(), family="cloglog", penalty=0, intervals=[0, 1, 2, 3]).fit(np.ones((100, 1)), y)
    (low,), (high,) = net.predict_interval([[1.0]], [1, 2, 3])
    # Wilson's bound for none of 100 is 0.037.
    assert low[0] < 1e-6 and high[0] == pytest.approx(0.037, abs=0.005)
    assert low[2] > low[1] > 0.8


@pytest.fixture(scope="module")
def site():
    X, y, truth = ks.datasets.nonlinear(1300, seed=5)
    return X, y, truth, ks.SurvivalNet().fit(X[:300], y[:300])


def test_it_covers_the_truth_and_a_right_prior_narrows_it(site):
    X, y, truth, alone = site
    borrowing = ks.SurvivalNet().fit(X[:300], y[:300], truth[:300])
    true = truth[300:].risk(TIMES)
    widths = []
    for net in (alone, borrowing):
        low, high = net.predict_interval(X[300:], TIMES)
        widths.append((high - low).mean())
        assert ((low <= true) & (true <= high)).mean() > 0.9
        assert widths[-1] < 8 * np.sqrt(np.mean((net.predict(X[300:]).risk(TIMES) - true) ** 2))
    assert widths[1] < 0.8 * widths[0] and borrowing.regression_share_ <= alone.regression_share_


def test_the_regression_earns_a_share_only_where_the_model_is_left_open(rng):
    x = rng.normal(size=(1300, 30))
    time = rng.exponential(np.exp(-x[:, 0]))
    y = ks.outcomes(np.minimum(time, 2), time < 2)[:300]
    nets = [ks.SurvivalNet(repeats=1, family=family).fit(x[:300], y) for family in ("auto", "logit")]
    blended, named = (np.abs(net.predict(x[300:]).survival(1) - np.exp(-np.exp(x[300:, 0]))).mean() for net in nets)
    assert nets[0].regression_share_ > 0.5 and blended < 0.8 * named and nets[0].cv_score_ > nets[1].cv_score_
    assert nets[1].regression_share_ == 0
    assert ks.SurvivalNet(proportional=True, epochs=1, folds=2, repeats=1).fit(x[:300], y).regression_share_ == 0


def test_predict_interval_order_and_units_change_nothing(site):
    X, y, _, net = site
    rows = np.random.default_rng(0).permutation(300)
    X_again = X.assign(x1=X["x1"] * 1000 + 5)
    y_again = y.assign(time=y["time"] * 30.4)
    again = ks.SurvivalNet().fit(X_again.iloc[rows], y_again.iloc[rows])
    found = again.predict_interval(X_again[300:400], np.multiply(TIMES, 30.4))
    assert_allclose(found, net.predict_interval(X[300:400], TIMES), atol=2e-3)


def test_heaped_events_stay_where_they_happened(rng, monkeypatch):
    monkeypatch.setattr("kerassurv._borrowing.procedure.choose_second_share", lambda *_: 0.9)
    x = rng.normal(size=(300, 3))
    kind = rng.choice(3, 300, p=[0.2, 0.3, 0.5])
    time = np.choose(kind, [0, 30, rng.uniform(1, 100, 300)])
    net = ks.SurvivalNet(repeats=1, epochs=5).fit(x, ks.outcomes(time, np.ones(300)))
    times = [0.5, 29.9, 30]
    observed = [(time <= each).mean() for each in times]
    assert net.regression_share_ == 0.9
    assert_allclose(net.predict(x).risk(times).mean(0), observed, atol=0.025)
    low, high = net.predict_interval(x, times)
    assert (low.mean(0) < observed).all() and (observed < high.mean(0)).all() and (high - low).mean() < 0.35


def test_it_holds_the_risk_in_every_shape(messy, messy_net, rng):
    X = messy[0][:40]
    curves = messy_net.predict(X)
    for cause in (None, 2):
        for times in (3, [9, 0, 1], rng.uniform(0, 10, (40, 2)), []):
            risk = curves.risk(times, cause)
            (low, high), (lower, higher) = (messy_net.predict_interval(X, times, each, cause) for each in (0.5, 0.99))
            assert low.shape == high.shape == risk.shape
            assert (np.diff([0 * risk, lower, low, risk, high, higher, 0 * risk + 1], axis=0) >= 0).all()
            assert ((lower < low) == (risk > 0)).all()
    assert_allclose(messy_net.predict_interval(X, [9, 0, 1])[0][:, 2], messy_net.predict_interval(X, 1)[0], atol=1e-6)
    low, high = messy_net.predict_interval(X, 15, cause=1, extrapolate=True)
    assert ((low < curves.risk(15, 1, True)) & (curves.risk(15, 1, True) < high)).all()


def test_bad_requests_are_refused(messy, messy_net):
    X = messy[0][:4]
    cases = {
        "between 0 and 1.*95": {"times": 1, "level": 95},
        "past the horizon": {"times": 99},
        "one of None, 1, 2": {"times": 1, "cause": "death"},
        r"array \(4, T\)": {"times": np.ones((3, 2))},
    }
    for message, arguments in cases.items():
        with pytest.raises(ValueError, match=message):
            messy_net.predict_interval(X, **arguments)
    with pytest.raises(ValueError, match="'site'"):
        messy_net.predict_interval(X.drop(columns="site"), 1)


def test_saving_and_compiling_keep_it(messy, messy_net, tmp_path, monkeypatch):
    X = messy[0][:99]
    expected = messy_net.predict_interval(X, TIMES, cause=1)
    messy_net.save(tmp_path / "model.keras")
    loaded = ks.load(tmp_path / "model.keras")
    assert_array_equal(loaded.predict_interval(X, TIMES, cause=1), expected)
    assert loaded.regression_share_ == messy_net.regression_share_ > 0
    stock = keras.saving.load_model(tmp_path / "model.keras")
    assert_allclose(stock.from_blocks(*stock.profile.read(X)[0]), messy_net.predict(X).log_probs, atol=1e-5)

    monkeypatch.setattr(inference, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(inference, "_CHUNKS_WORTH_COMPILING", 0)
    assert_allclose(copy.copy(loaded).predict_interval(X, TIMES, cause=1), expected, atol=1e-5)


@pytest.mark.parametrize("options", [{"hidden": ()}, {"hidden": (2,), "epochs": 1}])
def test_the_stored_covariance_spells_out_nobodys_row(options, rng):
    """Subject 0 alone has the flag, and subject 1 alone is followed to the end."""
    x = np.column_stack([rng.normal(size=(200, 8)), np.arange(200) == 0])
    time = np.append([0.9, 9.5], rng.uniform(0, 1, 198))
    net = ks.SurvivalNet(intervals=[0, 0.5, 1, 10], folds=1, trusted="all", **options)
    model = net.fit(x, ks.outcomes(time, np.ones(200))).model_
    root = model.uncertainty.root.numpy()[0].astype(float)
    first = 3 if model.regression is None else root.shape[0] - model.regression.effects.shape[0]
    first -= 0 if model.regression is None else model.regression.changes.shape[0]
    with_the_columns = np.linalg.inv(root @ root.T)[:, first : first + 8]
    directions = with_the_columns / (np.linalg.norm(with_the_columns, axis=1, keepdims=True) + 1e-9)
    rows = ((x - x.mean(0)) / (x.std(0)))[:2, :8]
    assert np.abs(directions @ (rows / np.linalg.norm(rows, axis=1, keepdims=True)).T).max() < 0.99


def test_a_format_1_model_must_be_refitted():
    net = ks.load(FROZEN / "linear.keras")
    rows = pd.DataFrame(pd.read_json(FROZEN / "linear.json", typ="series")["rows"])
    with pytest.raises(ValueError, match="must be refitted"):
        net.predict_interval(rows, 1)
    with pytest.warns(UserWarning, match="no standard errors"):
        assert ks.explain.coefficients(net)["se"].isna().all()


@pytest.fixture(scope="module")
def labelled():
    X, y, _ = ks.datasets.competing_risks(300)
    status = y["event"].map({0: "well", 1: "relapse", 2: "death"})
    net = ks.SurvivalNet(hidden=(), penalty=2.0).fit(X, ks.outcomes(y["time"], status, censored="well"))
    return X.assign(time=y["time"], status=status), net


def test_a_cause_may_be_given_by_its_label(labelled):
    table, net = labelled
    curves = net.predict(table)
    assert_array_equal(net.predict_interval(table, 3, cause=" Relapse"), net.predict_interval(table, 3, cause=2))
    assert_array_equal(curves.hazard(3, "death"), curves.hazard(3, 1))
    coded = ks.Curves(curves.log_probs, curves.edges, cause_labels=[2, 7])
    assert [coded.cause_number(each) for each in (2, "2", 7, 7.0, np.int64(1))] == [2, 1, 2, 2, 1]
    with pytest.raises(ValueError, match="no cause 'dead'.*'death', 'relapse'"):
        curves.risk(3, "dead")


def test_the_command_line_gives_the_same(labelled, tmp_path, monkeypatch, capsys):
    table, net = labelled
    monkeypatch.chdir(tmp_path)
    table.to_csv("cohort.csv", index=False)
    fit = "fit cohort.csv --time time --event status --censored well --hidden --penalty 2 --out m.keras"
    assert main(fit.split()) == 0 and "upper" in capsys.readouterr().out
    predict = "predict m.keras cohort.csv --times 3 5 --out risks.csv --confidence"
    assert main([*predict.split(), "0.8"]) == 0
    found = pd.read_csv("risks.csv")
    assert list(found)[:3] == ["risk_3_cause_death", "risk_3_cause_death_low", "risk_3_cause_death_high"]
    ends = found[["risk_5_cause_relapse_low", "risk_5_cause_relapse_high"]]
    assert_allclose(ends.T, net.predict_interval(table, 5, 0.8, "relapse"), atol=2e-6)
    assert main([*predict.split(), "95"]) != 0 and "such as 0.95" in capsys.readouterr().err


def test_the_plots_draw_it(labelled):
    table, net = labelled
    rows, horizon = table[:2], net.edges_[-1]

    def ends_of_the_second_band(ax):
        corners = ax.collections[1].get_paths()[0].vertices
        return np.unique(corners[corners[:, 0] == horizon, 1])

    risks = np.array(net.predict_interval(rows, horizon, 0.8))[:, 1]
    assert_allclose(ends_of_the_second_band(ks.plots.survival(net, X=rows, level=0.8)), 1 - risks[::-1], atol=1e-6)
    risks = np.array(net.predict_interval(rows, horizon, cause=2))[:, 1]
    assert_allclose(ends_of_the_second_band(ks.plots.incidence(net, "relapse", X=rows)), risks, atol=1e-6)
    for message, arguments in {
        "7 rows at most": {"X": table},
        "X=rows": {},
        "one cause at a time": {"X": rows},
    }.items():
        with pytest.raises(ValueError, match=message):
            ks.plots.incidence(net, **arguments)
