import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv.cli import main
from tests.checks import run_python

FIT = ["--time", "days", "--event", "status"]


def run(*arguments):
    assert main(list(map(str, arguments))) == 0


@pytest.fixture(scope="module")
def folder(gbsg, tmp_path_factory):
    """A cohort as a German spreadsheet saves it, and a model fitted to its first 300 rows with a prior."""
    folder, (X, y) = tmp_path_factory.mktemp("cli"), gbsg
    table = X.assign(
        age=X["age"] + 0.5,
        days=y["time"],
        status=y["event"].map({0: "Alive", 1: "Relapse"}),
        patient=[f"{i:04}" for i in X.index],
    )
    table = table.rename(columns={"er": "<b>er</b> $a_$"})
    for name, rows in {"train": table[:300], "test": table[300:][::-1]}.items():
        (folder / f"{name}.csv").write_text(
            "\ufeffGBSG\n\n" + rows.to_csv(sep=";", decimal=",", index=False), newline="\r\n"
        )
    run(
        "fit",
        folder / "train.csv",
        *FIT,
        "--censored",
        "alive",
        "--id",
        "patient",
        "--drop",
        "grade",
        "--prior",
        ks.datasets.prior_file(),
        "--out",
        folder / "model.keras",
    )
    return folder, table


def test_fit_and_predict_equal_the_library(folder, gbsg):
    folder, table = folder
    run(
        "predict",
        folder / "model.keras",
        folder / "test.csv",
        "--times",
        1825,
        365,
        "--out",
        folder / "risks.csv",
    )
    written = pd.read_csv(folder / "risks.csv", dtype={"patient": str})
    assert (
        list(written) == ["patient", "risk_1825", "risk_365"]
        and written["patient"].tolist() == table["patient"][:299:-1].tolist()
    )
    X, y = table.drop(columns=["days", "status", "patient", "grade"]), gbsg[1]
    prior = ks.priors.adapters.OnTable(ks.priors.load(ks.datasets.prior_file(), "days"), table[:300])
    expected = ks.SurvivalNet().fit(X[:300], y[:300], prior).predict(X[:299:-1]).risk([1825, 365])
    assert_allclose(written.iloc[:, 1:], expected, atol=1e-5)


def test_evaluate_equals_the_library_and_the_report_keeps_text_as_text(folder, gbsg):
    folder, table = folder
    hostile = folder / "<script>x.csv"
    hostile.write_bytes((folder / "test.csv").read_bytes())
    run(
        "evaluate",
        folder / "model.keras",
        hostile,
        "--times",
        1000,
        "--report",
        folder / "report.html",
        "--out",
        folder / "metrics.parquet",
    )
    expected = ks.evaluate(gbsg[1][300:], ks.load(folder / "model.keras").predict(table[300:]), [1000])
    assert_allclose(pd.read_parquet(folder / "metrics.parquet")["estimate"], expected["estimate"], atol=1e-5)
    page = (folder / "report.html").read_text()
    assert f"<td>{expected['estimate'][0]:.3f}</td>" in page and "Rotterdam equation" in page
    assert "<script" not in page and "&lt;script&gt;x.csv" in page
    assert set(re.findall(r'(?:src|href)="(.{9})', page)) == {"data:imag", "#section-"}


def test_export(folder, capsys):
    run("export", folder[0] / "model.keras", "--out", folder[0] / "served")
    assert capsys.readouterr().out.strip() == str(folder[0] / "served" / "1")
    assert ks.load(folder[0] / "served").eta_ == ks.load(folder[0] / "model.keras").eta_


def test_dates_causes_entry_and_weights(tmp_path, capsys, rng):
    X, y = ks.datasets.load("mgus2")
    start, days, weight = (
        pd.Timestamp("1980-01-01") + pd.to_timedelta(rng.integers(0, 999, len(X)), "D"),
        30 * y["time"],
        rng.random(len(X)),
    )
    entry = rng.integers(0, 29, len(X))
    dates = {
        "diagnosed": start,
        "seen": start + pd.to_timedelta(entry, "D"),
        "ended": start + pd.to_timedelta(days.to_numpy(), "D"),
    }
    X.assign(**dates, w=weight, outcome=y["event"].map({0: "none", 1: "cancer", 2: "death"})).to_excel(
        tmp_path / "mgus.xlsx", index=False
    )
    flags = [
        "--start",
        "diagnosed",
        "--end",
        "ended",
        "--entry",
        "seen",
        "--event",
        "outcome",
        "--censored",
        "none",
        "--weight",
        "w",
    ]
    run(
        "fit",
        tmp_path / "mgus.xlsx",
        *flags,
        "--columns",
        "age",
        "sex",
        "--hidden",
        "--epochs",
        5,
        "--out",
        tmp_path / "m.keras",
    )
    capsys.readouterr()
    run("predict", tmp_path / "m.keras", tmp_path / "mgus.xlsx", "--times", 3000)
    header, first, *_ = capsys.readouterr().out.splitlines()
    curves = (
        ks.SurvivalNet(hidden=(), epochs=5)
        .fit(X[["age", "sex"]], ks.outcomes(days, y["event"], entry), sample_weight=weight)
        .predict(X[:1])
        .given(entry[0])
    )
    assert header == "risk_3000_cause_cancer,risk_3000_cause_death"
    assert_allclose(np.array(first.split(","), float), [curves.risk(3000, 1)[0], curves.risk(3000, 2)[0]], atol=1e-5)
    run("evaluate", tmp_path / "m.keras", tmp_path / "mgus.xlsx", "--report", tmp_path / "report.html")
    assert "delayed entry" in (tmp_path / "report.html").read_text()


def test_tune(folder, capsys):
    run(
        "tune",
        folder[0] / "train.csv",
        *FIT,
        "--censored",
        "alive",
        "--id",
        "patient",
        "--trials",
        2,
        "--epochs",
        3,
        "--family",
        "log",
        "--out",
        folder[0] / "tuned.keras",
    )
    assert "default" in capsys.readouterr().out and ks.load(folder[0] / "tuned.keras").family == "log"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit train.csv --time days --event status --out new.keras", "--censored LABEL"),
        ("fit train.csv --time weeks --event status --out new.keras", "--time needs column 'weeks'"),
        ("fit train.csv --event status --out new.keras", "either --time or"),
        ("fit train.csv --time days --event status --out new.h5", "must end in .keras"),
        ("fit nothing.csv --time days --event status --out new.keras", "nothing.csv: No such file"),
        ("predict model.keras test.csv --times 9999", "past the horizon.*--extrapolate"),
        ("predict model.keras test.csv --times 1 --out test.csv", "not be written over"),
        ("predict train.csv test.csv --times 1", "not a whole kerassurv model"),
        ("evaluate model.keras test.csv --event meno", "neither censored"),
    ],
)
def test_a_mistake_gets_one_clear_message(folder, arguments, message, capsys, monkeypatch):
    monkeypatch.chdir(folder[0])
    assert main(arguments.split()) == 1
    assert re.search(f"(?s)kerassurv: error: .*{message}", capsys.readouterr().err)
    assert not (folder[0] / "new.keras").exists()


def test_help_loads_nothing_heavy():
    done = run_python("-X", "importtime", "-m", "kerassurv", "fit", "--help")
    assert "--prior" in done.stdout and not re.search("numpy|pandas|tensorflow", done.stderr)


def test_the_demo_is_quiet_and_borrowing_beats_the_local_model(tmp_path, monkeypatch):
    for name in ("TF_CPP_MIN_LOG_LEVEL", "TF_ENABLE_ONEDNN_OPTS"):
        monkeypatch.delenv(name, raising=False)
    done = subprocess.run(
        [sys.executable, "-m", "kerassurv", "demo"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert all(line.startswith("Training on") for line in done.stderr.splitlines()), done.stderr
    scores = {name: float(ibs) for name, ibs in re.findall(r"(\w+ alone|Borrowing) +\S+ +(\S+)", done.stdout)}
    assert scores["Borrowing"] < scores["Local alone"] and scores["Borrowing"] < scores["Prior alone"] + 0.005
    assert (tmp_path / "kerassurv-demo/borrowing.png").stat().st_size and (
        tmp_path / "kerassurv-demo/breast/1/saved_model.pb"
    ).exists()
