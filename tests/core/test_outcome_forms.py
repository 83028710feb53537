"""Open interval bounds, durations, value labels, and event codes that lack one of a model's causes."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

import kerassurv as ks
from kerassurv.cli import main


@pytest.mark.parametrize(("upper", "event"), [(np.nan, 0), (np.inf, 0), (np.inf, 1), ("Inf", 0), (None, 0)])
def test_outcomes_open_upper_bound_is_right_censored(upper, event):
    y = ks.outcomes([4, upper, 7], [1, event, 0], last_free=[2, 5, None])
    assert y.to_dict("list") == {"time": [4, 5, 7], "event": [1, 0, 0], "last_free": [2, 5, 7]}


@pytest.mark.parametrize(("upper", "event"), [(np.nan, 1), ("soon", 0)])
def test_outcomes_unknown_upper_bound_raises(upper, event):
    with pytest.raises(ValueError, match=r"'time' is missing or not a number in 1 row \(1\)"):
        ks.outcomes([4, upper, 7], [1, event, 0], last_free=[2, 5, None])


def test_outcomes_durations_are_days():
    time, entry = pd.to_timedelta([6, 30], "h"), pd.to_timedelta([0, 12], "h")
    assert ks.outcomes(time, [1, 0], entry).to_dict("list") == {
        "time": [0.25, 1.25],
        "event": [1, 0],
        "entry": [0, 0.5],
    }
    with pytest.raises(ValueError, match="`time` holds durations, but `entry` holds numbers"):
        ks.outcomes(time, [1, 0], [0, 12])


def test_outcomes_value_label_contradicting_zero_raises(tmp_path):
    table = pd.DataFrame({"days": [3, 4, 5], "status": [0, 1, 0]})
    pyreadstat.write_sav(table, tmp_path / "a.sav", variable_value_labels={"status": {1: "Censored"}})
    table = ks.tables.read(tmp_path / "a.sav")
    with pytest.raises(ValueError, match="value labels 1 = 'Censored'"):
        ks.outcomes(table["days"], table["status"])
    assert ks.outcomes(table["days"], table["status"], censored=1)["event"].tolist() == [1, 0, 1]
    assert ks.outcomes(table["days"], table["status"] == 0)["event"].tolist() == [1, 0, 1]


@pytest.mark.parametrize("labels", [None, (1, 2, 3), (1, 3, 4)])
def test_scoring_codes_lacking_a_cause_equals_listing_the_causes(rng, labels):
    time, codes = rng.uniform(0, 2, 300), rng.choice([0, 3], 300)
    curves = ks.Curves.from_hazards([0, 1, 2], rng.uniform(0.1, 0.5, (300, 2, 3)), cause_labels=labels)
    inferred, listed = ks.outcomes(time, codes), ks.outcomes(time, codes, causes=labels or (1, 2, 3))
    for metric in (ks.metrics.brier_score, ks.metrics.auc, ks.metrics.observed_to_expected):
        assert metric(inferred, curves, 1, cause="3") == metric(listed, curves, 1, cause="3")
    pd.testing.assert_frame_equal(*(ks.evaluate(y, curves, [1], cause="3") for y in (inferred, listed)))
    assert_array_equal(*(ks.make_targets(y, [0, 1, 2], curves) for y in (inferred, listed)))


def test_evaluate_every_cause_of_noncontiguous_codes_gives_no_warning(rng, recwarn):
    y = ks.outcomes(rng.uniform(0, 2, 300), rng.choice([0, 2, 3], 300))
    curves = ks.Curves.from_hazards([0, 1, 2], rng.uniform(0.1, 0.5, (300, 2, 2)), cause_labels=(2, 3))
    assert set(ks.evaluate(y, curves, [1])["cause"]) == {1, 2}
    assert not recwarn.list


@pytest.mark.parametrize(
    "flags",
    [
        "--time right --last-free left --event event --columns x",
        "--time right --last-free left --columns x",
        "--start first --end seen --last-free before --columns x",
    ],
)
def test_fit_command_open_bounds_equal_censored_rows(rng, tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    x = rng.normal(size=200)
    visit = np.ceil(rng.exponential(3 * np.exp(-x)))
    event, left = visit <= 4, 30 * np.minimum(visit - 1, 4)
    table = pd.DataFrame(
        {"x": x, "left": left, "right": np.where(event, 30 * visit, np.nan), "event": event.astype(int)}
    )
    if "--event" not in flags:
        table["left"] = table["left"].replace(0, np.nan)
    first = pd.Timestamp("2020-01-13")
    dates = {
        name: first + pd.to_timedelta(table[bound], "D") for name, bound in (("seen", "right"), ("before", "left"))
    }
    table.assign(first=first, **dates).to_csv("a.csv", index=False)
    assert main(f"fit a.csv {flags} --hidden --folds 1 --out m.keras".split()) == 0
    y = ks.outcomes(np.where(event, 30 * visit, left), event, last_free=left)
    expected = ks.SurvivalNet(hidden=(), folds=1).fit(table[["x"]], y).coefficients_
    pd.testing.assert_frame_equal(ks.load("m.keras").coefficients_, expected, rtol=1e-4)
