"""Value labels, event codes, durations, weights and skipped rows."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks

OUTCOME = "--time time --event status"
LINEAR = "--hidden --folds 1 --out m.keras"
RNG = np.random.default_rng(4)
# 60 censored rows, and 40 and 20 events of two causes.
COHORT = pd.DataFrame(
    {"x": RNG.normal(size=120), "time": RNG.integers(1, 200, 120) / 4, "status": np.resize([0, 1, 0, 2, 0, 1], 120)}
)
DIED = COHORT.assign(status=np.minimum(COHORT["status"], 1))


@pytest.fixture(autouse=True)
def in_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_labelled(table, labels, path="a.sav"):
    pyreadstat.write_sav(table, path, variable_value_labels={"status": labels})


def read_scores(command, line):
    command(f"evaluate {line} --times 20 --out scores.csv")
    return pd.read_csv("scores.csv")


@pytest.mark.parametrize(
    "labels",
    [
        {0: "Alive", 1: "Dead", 2: "Alive with relapse"},
        {0: "No", 1: "Yes", 2: "Lost graft"},
        {0: "0: right-censored", 1: "Not censored", 2: "Non-survivor"},
        {0: "Event-free", 1: "Relapse", 2: "Died disease-free"},
        {1: "Dead"},
    ],
)
def test_check_labels_confirming_zero_are_accepted(command, labels):
    write_labelled(COHORT, labels)
    assert "No problem" in command(f"check a.sav {OUTCOME}")


@pytest.mark.parametrize(
    ("labels", "flag"),
    [
        ({0: "Event", 1: "Censored", 2: "Other"}, "--censored 1"),
        ({0: "Non-survivor", 1: "Survivor", 2: "Transplant"}, "--censored 1"),
        ({0: "Alive", 1: "Dead", 2: "Lost to follow-up"}, "--censored 0 2"),
        ({0: "Alive", 1: "Dead", 2: "Emigrated"}, "--censored 0 2"),
        ({0: "Verstorben", 1: "Lebt", 2: "Rezidiv"}, "--censored CODE"),
        ({1: "Alive"}, "--censored CODE"),
        ({0: "Dead"}, "--censored CODE"),
    ],
)
def test_check_labels_not_confirming_zero_ask_for_censored(command, labels, flag):
    write_labelled(COHORT, labels)
    printed = command(f"check a.sav {OUTCOME}", status=1)
    assert "value labels" in printed and printed.splitlines()[-1] == flag


def test_check_lost_to_follow_up_label_is_no_cause(command):
    write_labelled(COHORT, {0: "Alive", 1: "Dead", 2: "Lost to follow-up"})
    assert command(f"check a.sav {OUTCOME} --censored 0", status=1).splitlines()[-1] == "--censored 0 2"
    assert "No problem" in command(f"check a.sav {OUTCOME} --censored alive 2")


def test_fit_labelled_code_nine_is_a_cause(command):
    write_labelled(COHORT.replace({"status": {2: 9}}), {0: "Alive", 1: "Cancer", 9: "Other death"})
    assert "Events: 40 coded 1 (Cancer), 20 coded 9 (Other death)." in command(f"fit a.sav {OUTCOME} {LINEAR}")


def test_evaluate_recoded_labels_are_matched_to_training_labels(command):
    write_labelled(COHORT, {0: "Tot", 1: "Lebt", 2: "Rezidiv"})
    assert "Events: 60 coded 0 (Tot), 20 coded 2" in command(f"fit a.sav {OUTCOME} --censored 1 {LINEAR}")
    write_labelled(COHORT.assign(status=(COHORT["status"] + 2) % 3), {2: "Tot", 0: "Lebt", 1: "Rezidiv"}, "b.sav")
    pd.testing.assert_frame_equal(read_scores(command, "m.keras b.sav"), read_scores(command, "m.keras a.sav"))
    write_labelled(COHORT, {0: "Alive", 1: "Dead", 2: "Relapse"}, "c.sav")
    assert command("evaluate m.keras c.sav", status=1).splitlines()[-1] == "--censored 0"


def test_commands_noncontiguous_codes_use_occurring_causes(command):
    COHORT.assign(status=COHORT["status"].map({0: 0, 1: 2, 2: 3})).to_csv("a.csv", index=False)
    printed = command(f"fit a.csv {OUTCOME} {LINEAR}")
    printed += command("predict m.keras a.csv --times 20 --confidence 0.9 --out risks.csv")
    printed += command("evaluate m.keras a.csv --times 20 --thresholds 0.2 --cause 3")
    assert "Events: 40 coded 2, 20 coded 3." in printed and "taken as a number" not in printed
    expected = ks.load("m.keras").predict(COHORT).risk(20, "3")
    assert_allclose(pd.read_csv("risks.csv")["risk_20_cause_3"], expected, atol=1e-6)


def test_fit_cohort_lacking_a_prior_cause_keeps_the_prior_causes(command):
    COHORT.to_csv("a.csv", index=False)
    command(f"fit a.csv {OUTCOME} --hidden --folds 1 --out prior.keras")
    DIED.assign(status=2 * DIED["status"], x=-DIED["x"]).to_csv("b.csv", index=False)
    assert "0 coded 1, 60 coded 2" in command(f"fit b.csv {OUTCOME} --prior prior.keras --hidden --eta 1 --out m.keras")


@pytest.mark.parametrize(
    ("column", "status", "message"),
    [
        ("time", 0, "remove every censored row"),
        ("time", 2, "remove every event coded 2"),
        ("status", 0, "they may be the censored ones"),
    ],
)
@pytest.mark.parametrize("flag", ["", "--skip-incomplete"])
def test_skip_incomplete_whole_outcome_is_refused(command, column, status, message, flag):
    COHORT.assign(**{column: COHORT[column].mask(COHORT["status"] == status)}).to_csv("a.csv", index=False)
    printed = command(f"check a.csv {OUTCOME} --censored 0 {flag}", status=1)
    assert message in printed and "--skip-incomplete" not in printed and "Left out" not in printed


def test_skip_incomplete_featureless_rows_of_whole_cause_are_refused(command):
    is_cause = COHORT["status"] == 2
    COHORT.assign(x=COHORT["x"].mask(is_cause), z=RNG.normal(size=120) + np.where(is_cause, np.nan, 0)).to_csv(
        "a.csv", index=False
    )
    assert "remove every event coded 2" in command(f"check a.csv {OUTCOME} --skip-incomplete", status=1)


def test_evaluate_skip_incomplete_unscorable_events_are_refused(command):
    DIED.to_csv("a.csv", index=False)
    command(f"fit a.csv {OUTCOME} {LINEAR}")
    DIED.assign(x=DIED["x"].astype(str).mask(DIED["status"] == 1, "high")).to_csv("b.csv", index=False)
    assert "remove every event coded 1" in command("evaluate m.keras b.csv --skip-incomplete", status=1)


def test_commands_duration_column_is_converted_to_the_unit(command):
    stay = pd.to_timedelta(DIED["time"], "h")
    book = openpyxl.Workbook()
    book.active.append(["x", "stay", "status"])
    for x, hours, status in DIED.itertuples(index=False):
        book.active.append([x, datetime.timedelta(hours=hours), status])
    book.save("a.xlsx")
    longest = DIED["time"].max()
    assert f"up to {longest / 24:g} days" in command(f"fit a.xlsx --time stay --event status {LINEAR}")
    assert f"up to {longest:g} hours" in command(f"fit a.xlsx --time stay --event status --time-unit hours {LINEAR}")

    DIED.to_csv("numbers.csv", index=False)
    expected = read_scores(command, "m.keras numbers.csv --time time")["estimate"]
    DIED.assign(stay=stay).to_parquet("a.parquet")
    DIED.assign(stay_days=stay).to_csv("a.csv", index=False)
    for source in ("a.xlsx", "a.parquet", "a.csv --time stay_days"):
        assert_allclose(read_scores(command, f"m.keras {source}")["estimate"], expected, atol=1e-6)


def test_commands_distinct_ids_keep_equal_rows_apart(command):
    table = pd.concat([DIED, DIED], ignore_index=True)
    table.assign(id=[f"{'aA'[row // 120]}{row % 120}" for row in range(240)]).to_csv("a.csv", index=False)
    assert "Read 240 rows, followed" in command(f"fit a.csv {OUTCOME} --id id {LINEAR}")
    table.to_csv("b.csv", index=False)
    with_ids, without_ids = (
        read_scores(command, f"m.keras {name}").query("metric == 'auc'") for name in ("a.csv", "b.csv")
    )
    assert_allclose(without_ids["se"], np.sqrt(2) * with_ids["se"], rtol=0.02)


def test_commands_frequency_weights_count_subjects(command):
    weight = 1 + 2 * DIED["status"]
    DIED.assign(n=weight.mask(DIED.index == 1, 0)).to_csv("a.csv", index=False)
    assert command(f"check a.csv {OUTCOME} --weight n", status=1).splitlines()[-1] == "--weight-type frequency"
    printed = command(f"fit a.csv {OUTCOME} --weight n --weight-type frequency --min-frequency 5 {LINEAR}")
    assert (
        "120 rows, left out 1 and kept 119, which represent 237 subjects" in printed
        and "Events: 177 coded 1." in printed
    )
    net = ks.load("m.keras")
    assert (net.weight_type, net.min_frequency) == ("frequency", 5)

    table = pd.read_csv("a.csv")
    y = ks.outcomes(table["time"], table["status"])
    for flag, weight_type in (("", "frequency"), ("--weight-type sampling", "sampling")):
        with pytest.warns(UserWarning, match="fitted on"):
            expected = ks.evaluate(y, net.predict(table), [20], sample_weight=table["n"], weight_type=weight_type)
        assert_allclose(read_scores(command, f"m.keras a.csv {flag}")["se"], expected["se"], atol=1e-6)


def test_commands_missing_strategy_drop_counts_complete_rows(command):
    # The first 12 rows have 6 events.
    DIED.assign(z=np.where(DIED.index < 12, np.nan, RNG.normal(size=120))).to_csv("a.csv", index=False)
    assert "108 of the 120 rows would be used" in command(f"check a.csv {OUTCOME} --missing-strategy drop")
    printed = command(f"fit a.csv {OUTCOME} --missing-strategy drop {LINEAR}")
    assert "120 rows, left out 12 and kept 108" in printed and "Events: 54 coded 1." in printed
