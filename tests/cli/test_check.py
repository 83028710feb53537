"""`kerassurv check`, and the flags that settle what it finds."""

import os
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv.cli import main
from tests.checks import run_python
from tests.cohorts import clinic, with_cells

X, Y = clinic(300, seed=9)
CLEAN = X.assign(days=Y["time"], status=Y["event"].map({0: "alive", 1: "dead"}))
OUTCOME = "--time days --event status"
SMALL = "--epochs 3 --repeats 1 --hidden 4 --intervals 8"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """An untidy file, and the model that the flags which `check` offers fit to it."""
    folder = tmp_path_factory.mktemp("check")
    untidy = with_cells(with_cells(CLEAN, "age", 999, range(12)), "sbp", -9, range(20, 26))
    untidy = with_cells(with_cells(untidy, "days", np.nan, [40, 41]), "status", "Unknown", [50])
    untidy.assign(record=np.arange(300) + 5_000, months=CLEAN["days"] / 30).to_csv(folder / "untidy.csv", index=False)
    flags = "--censored alive --skip-incomplete --missing 999 sbp=-9 --drop record months"
    assert main(shlex.split(f"fit {folder}/untidy.csv {OUTCOME} {flags} {SMALL} --out {folder}/model.keras")) == 0
    return folder


@pytest.fixture(autouse=True)
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def test_one_run_lists_the_columns_and_every_problem_and_its_last_line_settles_them(command):
    printed = command(f"check untidy.csv {OUTCOME} --censored alive", status=1)
    assert re.search(r"\nweight +feature +number +0 +[\d.]+ to [\d.]+\n", printed)
    assert re.search(r"\nstage +feature +label +0 +3 values", printed)
    assert re.search(r"\ndays +time +number +2 ", printed)
    problems = [line for line in printed.splitlines() if line.startswith("- ")]
    for name in ("age", "sbp", "record", "months", "days", "status"):
        assert sum(f"'{name}'" in problem for problem in problems) == 1, name
    assert "trusted=" not in printed

    refused = command(f"fit untidy.csv {OUTCOME} --censored alive --out new.keras", status=1)
    assert all(problem in refused for problem in problems)
    settled = command(f"check untidy.csv {OUTCOME} --censored alive {printed.splitlines()[-1]}")
    assert "297 of the 300 rows" in settled and "No problem" in settled


def test_the_flags_give_the_model_that_the_clean_rows_give():
    gaps = with_cells(with_cells(X, "age", np.nan, range(12)), "sbp", np.nan, range(20, 26))
    kept = ~X.index.isin([40, 41, 50])
    expected = ks.SurvivalNet(epochs=3, repeats=1, hidden=(4,), intervals=8).fit(gaps[kept], Y[kept])
    assert_allclose(ks.load("model.keras").predict(gaps).risk(700), expected.predict(gaps).risk(700), atol=1e-5)


def test_the_model_remembers_the_codes(command):
    command("predict model.keras untidy.csv --times 700 --out risks.csv")
    expected = ks.load("model.keras").predict(X[:12].assign(age=np.nan)).risk(700)
    assert_allclose(pd.read_csv("risks.csv")["risk_700"][:12], expected, atol=1e-6)


def test_a_row_that_cannot_be_scored_keeps_its_place(command):
    with_cells(X[:6], "weight", 8_000, [2]).to_csv("new.csv", index=False)
    assert "--skip-incomplete" in command("check new.csv model.keras", status=1).splitlines()[-1]
    assert "'weight' holds 8000 in 1 row (3)" in command("predict model.keras new.csv --times 700", status=1)

    command("predict model.keras new.csv --times 700 --skip-incomplete --out risks.csv")
    risks = pd.read_csv("risks.csv")
    expected = ks.load("model.keras").predict(X[:6]).risk(700)
    expected[2] = np.nan
    assert_allclose(risks["risk_700"], expected, atol=1e-6)
    assert risks["problem"].notna().tolist() == [row == 2 for row in range(6)]

    command("predict model.keras new.csv --times 700 --trust weight --out risks.csv")
    assert pd.read_csv("risks.csv")["risk_700"].notna().all()


def test_scores_on_the_training_file_are_apparent_and_others_are_not(command):
    assert "Left out 3 rows" in (printed := command("evaluate model.keras untidy.csv --skip-incomplete"))
    assert "Apparent scores" in printed
    others, y = clinic(200, seed=10)
    others.assign(days=y["time"], status=y["event"].map({0: "alive", 1: "dead"})).to_csv("other.csv", index=False)
    assert "apparent" not in command("evaluate model.keras other.csv").lower()


def test_dates_are_listed_as_dates_and_numbers_with_a_unit_are_not_offered_as_labels(command):
    start = pd.Timestamp("2019-03-14") + pd.to_timedelta(X.index, "D")
    dates = {"from": start, "to": start + pd.to_timedelta(Y["time"].to_numpy(), "D")}
    with_a_unit = [f"{value} mmol" if value < 0 else value for value in X["base_excess"]]
    table = X.assign(**dates, status=Y["event"], base_excess=with_a_unit)
    table.to_csv("dated.csv", index=False, date_format="%d.%m.%Y")
    printed = command("check dated.csv --start from --end to --event status", status=1)
    assert re.search(r"\nfrom +start +date +0 +2019-03-14 to 2020-01-07\n", printed)
    assert printed.splitlines()[-1] == "--drop base_excess"


def test_a_code_for_every_column_spares_an_id_and_a_time_that_could_be_real(command):
    with_cells(CLEAN.assign(patient=X.index + 800), "days", 999).to_csv("spared.csv", index=False)
    printed = command(f"check spared.csv {OUTCOME} --censored alive --id patient --missing 999")
    assert re.search(r"\npatient +id +number +0 ", printed) and re.search(r"\ndays +time +number +0 ", printed)
    assert "--missing days=999" in printed


def test_a_terminal_without_accents_gets_the_whole_list():
    CLEAN.rename(columns={"weight": "größe"}).to_csv("accents.csv", index=False)
    line = f"-m kerassurv check accents.csv {OUTCOME} --censored alive"
    assert "No problem" in run_python(*line.split(), env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout


def test_hundreds_of_times(command):
    printed = command(f"predict model.keras untidy.csv --out many.csv --times {' '.join(map(str, range(1, 401)))}")
    assert "warning" not in printed and pd.read_csv("many.csv").shape == (300, 400)


@pytest.mark.parametrize("line", [f"check untidy.csv {OUTCOME} --prior model.keras", "check untidy.csv model.keras"])
def test_check_never_loads_tensorflow(line):
    code = f"import sys; from kerassurv.cli import main; main({line.split()}); print('keras' in sys.modules)"
    printed = run_python("-c", code).stdout
    assert "300 rows" in printed and printed.endswith("False\n")


def test_an_event_column_that_is_named_for_censoring_must_be_explained(command):
    X.assign(AVAL=Y["time"], CNSR=1 - Y["event"]).to_csv("adtte.csv", index=False)
    assert "--censored 1 if 1 means censored" in command("check adtte.csv --time AVAL --event CNSR", status=1)
    command("check adtte.csv --time AVAL --event CNSR --censored 1")


def test_an_absent_column_is_blamed_on_the_flag_that_named_it(command):
    CLEAN.to_csv("clean.csv", index=False)
    printed = command(f"validate clean.csv {OUTCOME} --censored alive --by nosuch", status=1)
    assert "--by" in printed and "--drop" not in printed


def test_fit_text_codes_stay_distinct_and_na_is_missing(command):
    codes = {"ward": np.resize(["007", "7", "70"], 300), "icd": np.resize(["428.0", "428", "410.1", "NA"], 300)}
    CLEAN.assign(**codes).to_csv("codes.csv", index=False)
    flags = "--censored alive --columns ward icd --nominal icd --hidden --folds 1 --out codes.keras"
    assert "With gaps: 'icd'" in command(f"fit codes.csv {OUTCOME} {flags}")
    terms = ks.explain.coefficients(ks.load("codes.keras"))
    assert terms["column"].value_counts().to_dict() == {"ward": 2, "icd": 3}
