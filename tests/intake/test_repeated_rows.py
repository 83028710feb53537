import numpy as np
import pandas as pd
import pytest

import kerassurv as ks
from kerassurv._core.fingerprint import HashedRows
from kerassurv._intake.cohort import read_cohort

X, Y = ks.datasets.load("pbcseq")


def churn(customers=400):
    """Few distinct rows, and features that grow with time."""
    rng = np.random.default_rng(0)
    rows = []
    for customer in range(customers):
        plan = rng.choice(["basic", "plus"])
        for month in range(24):
            angry = rng.random() < 0.1
            leaves = rng.random() < (0.25 if angry else 0.01)
            rows.append((customer, month, leaves, plan, int(angry), month, month * (10 + 5 * (plan == "plus"))))
            if leaves:
                break
    table = pd.DataFrame(rows, columns=["id", "start", "left", "plan", "angry", "tenure", "paid"])
    return table.iloc[:, 3:], ks.outcomes(table["start"] + 1, table["left"], table["start"], subject=table["id"])


@pytest.mark.parametrize(("data", "at", "horizon"), [((X, Y), range(0, 4000, 200), 365), (churn(), range(22), 2)])
def test_sound_start_stop_rows_and_their_landmarks_pass_in_any_order(data, at, horizon):
    for features, y in (data, ks.landmarks(*data, at, horizon), ks.landmarks(*data, "visits", horizon, history=True)):
        order = np.random.default_rng(0).permutation(len(y))
        assert ks.check(features.iloc[order], y.iloc[order])["problem"].tolist() == []
        assert read_cohort(features, y).outcome.subject_count == y["subject"].nunique()


def test_only_columns_that_change_within_a_subject_are_recorded():
    assert read_cohort(X[["age", "bili", "sex"]], Y).profile.changing == ["bili"]
    assert read_cohort(*ks.landmarks(X, Y, [0, 365], 365)).profile.changing == []


def test_overlaps_and_rows_after_an_event_are_errors():
    with pytest.raises(ValueError, match=r"overlap in 1 row \(1\)"):
        ks.outcomes([2, 4], [0, 1], [0, 1], subject=["a", "a"])
    with pytest.raises(ValueError, match="overlap in 1,633 rows"):
        ks.outcomes(Y["time"] + 1, Y["event"], Y["entry"], subject=Y["subject"])
    doubled = [*range(len(Y)), 5]
    with pytest.raises(ValueError, match="overlap in 1 row"):
        read_cohort(X.iloc[doubled], Y.iloc[doubled].drop(columns="subject"), groups=Y["subject"].iloc[doubled])

    early = Y.assign(event=Y["event"].mask(Y.index == 8, 2))
    (problem,) = ks.check(X, early).itertuples()
    assert "after the subject's event in 2 rows (9, 10)" in problem.problem and "ks.landmarks" in problem.remedy


@pytest.mark.parametrize("spread", [0, 30], ids=["two eyes", "a family"])
def test_rows_that_run_side_by_side_are_no_start_stop_rows(rng, spread):
    person = np.arange(400) // 2
    entry = rng.uniform(50, 70, 200)[person] + spread * rng.random(400)
    y = ks.outcomes(entry + rng.exponential(5, 400), rng.random(400) < 0.6, entry, subject=person)
    assert read_cohort(rng.normal(size=(400, 2)), y).profile.changing == []


def test_start_stop_rows_without_ids_are_recognised():
    with pytest.warns(UserWarning, match="taken as one subject"):
        cohort = read_cohort(X[["age", "bili"]], Y.drop(columns="subject"))
    assert cohort.outcome.subject_count == 312 and cohort.profile.changing == ["bili"]


def test_leaks_are_still_found():
    final = Y.groupby("subject").transform("last")
    leaky = X.assign(years=final["time"] / 365, status=final["event"], now=Y["event"], stop=Y["time"])
    assert set(ks.check(leaky, Y)["column"]) == {"years", "status", "now", "stop"}
    X_marks, y_marks = ks.landmarks(X, Y, [0, 365, 730], 1825)
    assert ks.check(X_marks.assign(left=y_marks["time"] / 7), y_marks)["column"].tolist() == ["left"]


def test_visits_that_carry_the_final_outcome_are_refused_unless_each_subject_counts_once():
    final = Y.groupby("subject").transform("last")
    y = ks.outcomes(final["time"], final["event"], subject=Y["subject"])
    assert "ks.landmarks" in ks.check(X, y)["remedy"].item()
    assert ks.check(X, y, sample_weight=1 / Y.groupby("subject")["time"].transform("size")).empty


def test_the_fingerprint_knows_the_cohort_again_and_not_one_subject_with_many_rows(rng):
    features = rng.normal(size=(60_000, 2))
    y = ks.outcomes(rng.exponential(size=60_000), rng.random(60_000) < 0.5, subject=np.arange(60_000) // 200)
    cohort = read_cohort(features, y)

    def share_seen(rows):
        hashed = HashedRows.of(cohort.profile.fingerprint, *(block[rows] for block in cohort.blocks))
        return hashed.share_seen(cohort.outcome[rows])

    assert share_seen(slice(40_000)) > 0.7
    assert not any(share_seen(slice(start, start + 200)) for start in range(0, 4_000, 200))
