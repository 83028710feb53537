import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kerassurv as ks

PROPERTY = settings(derandomize=True, deadline=None, database=None, max_examples=12)
AT = [0, 2, 3.5, 7]


def start_stop(seed, subjects=12):
    """With repeated events, two causes, breaks in follow-up, late entries and gaps, in shuffled order."""
    rng = np.random.default_rng(seed)
    rows = []
    for subject in range(subjects):
        now = 0 if subject < 2 else rng.choice([0, 0, 1, 3])
        for _ in range(rng.integers(2, 7)):
            stop = now + rng.integers(1, 4)
            lab = rng.normal() if rng.random() < 0.7 else np.nan
            rows.append((f"s{subject}", now, stop, rng.choice([0, 0, 0, 1, 2]), lab, rng.choice(["a", "b", None])))
            now = stop + (rng.random() < 0.15)
    return pd.DataFrame(rows, columns=["id", "start", "stop", "event", "lab", "kind"]).sample(frac=1, random_state=seed)


def marks_of(table, at=AT, horizon=4):
    y = ks.outcomes(table["stop"], table["event"], table["start"], 0, [1, 2], table["id"])
    X_marks, y_marks = ks.landmarks(table[["lab", "kind"]], y, at, horizon, history=["lab"], trusted=["lab"])
    return X_marks.join(y_marks).sort_values(["subject", "landmark"], ignore_index=True)


def by_hand(table, horizon=4):
    for subject, own in table.sort_values("start").groupby("id"):
        for now in AT:
            if not ((own["start"] <= now) & (now < own["stop"])).any():
                continue
            end = event = None
            for row in own[own["stop"] > now].itertuples():
                if end is not None and (event or row.start > end):
                    break
                end, event = row.stop, row.event
            known = own[own["start"] <= now]
            labs = known.dropna(subset="lab")
            lab = (np.nan,) * 3
            if len(labs):
                lab = labs["lab"].iloc[-1], now - labs["start"].iloc[-1], labs["lab"].diff().fillna(0).iloc[-1]
            kind = ["none", *known["kind"].dropna()][-1]
            yield *lab, kind, now, min(end - now, horizon), event * (end - now <= horizon), subject


@PROPERTY
@given(st.integers(0, 10_000))
def test_landmarks_equal_a_loop_over_the_subjects(seed):
    table = start_stop(seed)
    found = marks_of(table).fillna({"kind": "none"})
    pd.testing.assert_frame_equal(found, pd.DataFrame(by_hand(table), columns=found.columns), check_dtype=False)


@PROPERTY
@given(st.integers(0, 10_000), st.sampled_from(AT))
def test_a_later_measurement_changes_nothing_earlier(seed, now):
    table = start_stop(seed)
    altered = table.copy()
    altered.loc[altered["start"] > now, ["lab", "kind"]] = [99.0, "z"]
    before, after = (marks_of(each).query(f"landmark <= {now}") for each in (table, altered))
    pd.testing.assert_frame_equal(before, after)


def test_dated_measurements_give_the_same_rows_as_start_stop_rows():
    X, y = ks.datasets.load("pbcseq")
    labs = X.assign(patient=y["subject"].astype(str), day=y["entry"]).sample(frac=1, random_state=0)
    ends = y.groupby("subject").last()
    arguments = {"at": [0, 400, 2000], "horizon": 730, "history": ["chol"]}
    dated = ks.landmarks(labs, ks.outcomes(ends["time"], ends["event"]), subject="patient", when="day", **arguments)
    for one, other in zip(dated, ks.landmarks(X, y, **arguments), strict=True):
        pd.testing.assert_frame_equal(one, other)


def test_rows_to_predict_for_come_from_measurements_alone():
    labs = pd.DataFrame({"id": [1, 1, 2, 2], "day": [-5, 10, 0, 30], "lab": [1.0, 4.0, 7.0, 8.0]})
    X, who = ks.landmarks(labs, None, {2: 20, 1: 12}, subject="id", when="day", history=True)
    assert X.to_numpy().tolist() == [[4, 2, 3, 12], [7, 20, 0, 20]] and who["subject"].tolist() == [1, 2]
    assert ks.landmarks(labs, None, "visits", subject="id", when="day")[0]["landmark"].tolist() == [10, 0, 30]


def test_round_off_moves_nothing_across_a_landmark_or_the_horizon_and_causes_keep_their_labels():
    y = ks.outcomes([0.1 * 3, 0.1 * 7], ["well", "death"], [0, 0.1 * 3], "well", ["relapse", "death"], [1, 1])
    X_marks, y_marks = ks.landmarks({"lab": [1, 2]}, y, [0.3], 0.4)
    assert X_marks["lab"].item() == 2 and y_marks["event"].item() == 2
    assert y_marks.attrs["causes"] == ["relapse", "death"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"at": [-1]}, "none negative"),
        ({"at": "weekly"}, "visits"),
        ({"at": [500]}, "unit"),
        ({"at": {"z": 1}}, "lacks"),
        ({"horizon": 0}, "above 0"),
        ({"history": ["dose"]}, "dose"),
        ({"when": "lab"}, "both `subject` and `when`"),
        ({"X": {"landmark": [1, 2]}}, "already has"),
        ({"y": ks.outcomes([2, 5], [0, 1], [0, 2])}, "subject="),
        ({"y": ks.outcomes([5, 5], [1, 1], subject=[1, 1])}, "no `entry`"),
        ({"y": ks.outcomes([2, 5], [0, 1], last_free=[2, 3])}, "last_free"),
    ],
)
def test_bad_input_is_refused_by_name(change, words):
    sound = {"X": {"lab": [1, 2]}, "y": ks.outcomes([2, 5], [0, 1], [0, 2], subject=[1, 1]), "at": [0], "horizon": 3}
    with pytest.raises(ValueError, match=words):
        ks.landmarks(**sound | change)


@pytest.mark.parametrize("ids", [[0, 0, 1], ["a", "a", "b"]])
def test_a_series_by_subject_gives_each_its_own_time(ids):
    labs = pd.DataFrame({"id": ids, "day": [0, 9, 4], "lab": [1, 2, 3]})
    today, _ = ks.landmarks(labs, None, labs.groupby("id")["day"].max(), subject="id", when="day")
    assert today.to_dict("list") == {"lab": [2, 3], "landmark": [9, 4]}
    for_everyone, _ = ks.landmarks(labs, None, pd.Series([9, 4]), subject="id", when="day")
    assert len(for_everyone) == 4


def test_a_code_that_only_a_change_would_show_is_refused(rng):
    labs = pd.DataFrame({"id": np.repeat(np.arange(50), 2), "day": [0, 1] * 50, "lab": rng.normal(40, 5, 100)})
    labs.loc[[0, 2, 4], "lab"] = 999
    settings = {"subject": "id", "when": "day", "history": True}
    with pytest.raises(ValueError, match="'lab'.*999"):
        ks.landmarks(labs, None, [1], **settings)
    assert ks.landmarks(labs, None, [1], trusted=["lab"], **settings)[0]["lab_change"].min() < -900


def test_numbers_with_a_placeholder_among_them_still_have_a_change():
    labs = pd.DataFrame({"id": 1, "day": [0, 1, 2], "lab": ["3.5", "n/a", "5"]})
    today, _ = ks.landmarks(labs, None, [1, 2], subject="id", when="day", history=True)
    assert today[["lab", "lab_age", "lab_change"]].to_numpy().tolist() == [[3.5, 1, 0], [5, 0, 1.5]]
