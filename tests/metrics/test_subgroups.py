import numpy as np
import pandas as pd
import pytest

import kerassurv as ks

X, Y, TRUTH = ks.datasets.competing_risks(600)
MODELS = {"true": TRUTH, "blunt": ks.Curves.from_hazards([0, 10], np.sqrt(TRUTH.increments([0, 10])))}


def test_each_group_gets_the_table_of_its_own_rows(rng):
    group = pd.Series(rng.choice(["b", "a", None], 600))
    weight = rng.integers(0, 3, 600)
    y = Y.assign(subject=np.arange(600) // 2)
    table = ks.evaluate(y, MODELS, [3, 5], sample_weight=weight, by=group, weight_type="frequency")
    assert table["group"].unique().tolist() == ["a", "b", "(missing)"]
    for name, found in table.groupby("group"):
        rows = (group.fillna("(missing)") == name).to_numpy()
        own = {key: each[rows] for key, each in MODELS.items()}
        alone = ks.evaluate(y[rows], own, [3, 5], None, weight[rows], weight_type="frequency")
        pd.testing.assert_frame_equal(found[alone.columns].reset_index(drop=True), alone)
        assert set(found["subjects"]) == {y["subject"][rows & (weight > 0)].nunique()}
        assert set(found["note"]) == {""}


@pytest.mark.parametrize(("events", "scored"), [(0, False), (9, False), (10, True)])
def test_too_few_events_get_words(events, scored):
    case = (Y["event"] == 1) & (Y["time"] <= 5)
    small = (case & (case.cumsum() <= events)) | (~case & (Y.index < 100))
    rows = ks.evaluate(Y, TRUTH, [5], 1, by=small).query("group")
    assert (rows[["estimate", "se", "lower", "upper"]].notna() == scored).all(axis=None)
    assert set(rows["note"]) == {"" if scored else "Fewer than 10 subjects had the event by time 5."}


def test_one_subjects_many_rows_are_one_event():
    rows = np.append(np.arange(600), np.repeat(np.flatnonzero((Y["event"] == 1) & (Y["time"] < 5))[0], 30))
    table = ks.evaluate(Y.assign(subject=Y.index).iloc[rows], TRUTH[rows], [5], 1, by=np.arange(630) >= 600)
    assert table.query("group")["estimate"].isna().all()
    assert set(table.query("group")["note"]) == {"Fewer than 10 subjects had the event by time 5."}


def test_a_group_that_was_not_followed_so_long_says_so():
    table = ks.evaluate(Y, TRUTH, [2, 5], 1, by=Y["time"] < 4).query("group and metric == 'auc'")
    assert table["note"].tolist() == ["", "Nobody was followed to time 5."]
    assert table["estimate"].notna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("by", "words"),
    [
        ("x0", "not the name"),
        (X["x0"], "pd.cut"),
        ([1, 2], "2 values"),
        ((X["x0"] > 0).set_axis(X.index + 7)[::-1], "order"),
    ],
)
def test_what_is_no_grouping_is_refused(by, words):
    with pytest.raises(ValueError, match=words):
        ks.evaluate(Y.set_axis(X.index + 7), TRUTH, [5], by=by)
