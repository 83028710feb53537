import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv.cli import main
from tests.checks import run_python

OUTCOME = "--time days --event status"


def run(line, status=0):
    assert main(line.split()) == status


@pytest.fixture(autouse=True)
def table(gbsg, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = gbsg
    table = X.assign(days=y["time"], status=y["event"]).rename_axis("patient")
    table.to_csv("cohort.csv")
    shutil.copy(ks.datasets.prior_file(), "p.toml")
    (tmp_path / "score.toml").write_text('kind = "score"\nscore = "nodes"\n')
    return table


def test_no_command_loads_tensorflow_and_the_figures_are_the_published_ones():
    lines = [
        "check cohort.csv p.toml",
        "predict p.toml cohort.csv --id patient --out risks.csv",
        f"evaluate p.toml cohort.csv {OUTCOME} --id patient --by meno --thresholds 0.23 --folder out --out scores.csv",
    ]
    run_python(
        "-c",
        "import sys; from kerassurv.cli import main\n"
        f"assert not any(main(line.split()) for line in {lines!r})\n"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)",
    )
    # The three figures below are the STRATOS group's.
    X = pd.read_csv("cohort.csv")
    assert_allclose(pd.read_csv("risks.csv")["risk_5"], ks.priors.load("p.toml").risk(X)[:, 0], atol=1e-6)
    scores = pd.read_csv("scores.csv")
    overall = scores[scores["group"].isna()].set_index("metric")["estimate"]
    assert_allclose(overall[["observed_to_expected", "cox_calibration_slope"]], [1.017, 1.056], atol=0.01)
    assert scores.groupby("group")["subjects"].first().tolist() == X["meno"].value_counts().sort_index().tolist()
    assert pd.read_csv("out/calibration.csv")["ici"].item() == pytest.approx(0.0302, abs=0.002)


def test_predict_converts_the_times(table):
    run("predict p.toml cohort.csv --times 1825 --time-unit days --out risks.csv")
    assert_allclose(pd.read_csv("risks.csv")["risk_1825"], ks.priors.load("p.toml").risk(table)[:, 0], atol=1e-6)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict p.toml cohort.csv --times 1825", "add --time-unit"),
        ("predict p.toml cohort.csv --confidence 0.95", "no --confidence"),
        ("predict score.toml cohort.csv --times 5", "is a score"),
        ("evaluate p.toml cohort.csv", "Name the outcome"),
        ("evaluate p.toml cohort.csv --time pgr --event status", "--time-unit UNIT"),
        (f"evaluate p.toml ./p.toml cohort.csv {OUTCOME}", "given twice"),
        (f"evaluate p.toml cohort.csv {OUTCOME} --folder .", "could replace"),
        (f"evaluate p.toml cohort.csv {OUTCOME} --by stage", "stage"),
        (f"evaluate p.toml cohort.csv {OUTCOME} --thresholds 20", "thresholds"),
        (f"validate cohort.csv {OUTCOME} --id patient --subgroups stage", "stage"),
        ("publish p.toml cohort.csv --times 5 --out ours", "prior file already"),
    ],
)
def test_mistakes_are_named(line, message, capsys):
    run(line, status=1)
    assert message in capsys.readouterr().err


def test_a_code_in_an_equations_column_is_refused_and_rows_left_out_are_counted(table, capsys):
    dirty = table.astype({"nodes": object})
    dirty.loc[:3, "days"] = np.nan
    dirty.loc[10:15, "nodes"] = 999
    dirty.loc[20, "nodes"] = "many"
    pd.concat([dirty, table[100:400]]).to_csv("dirty.csv", index=False)
    run("check dirty.csv p.toml", status=1)
    assert "nodes=999" in capsys.readouterr().out.splitlines()[-1]
    run(f"evaluate p.toml dirty.csv {OUTCOME} --missing nodes=999 --skip-incomplete --folder out")
    assert pd.read_csv("out/rows.csv")["rows"].tolist() == [986, 4, 1, 981]
    assert "many" not in pd.read_csv("out/rows.csv").to_string()


def test_models_in_different_units_and_prior_files_are_compared(table, gbsg):
    table[:300].to_csv("train.csv")
    table[:300].assign(years=table["days"] / 365.25).drop(columns="days").to_csv("train_years.csv")
    table[300:].to_csv("new.csv")
    run(f"fit train.csv {OUTCOME} --id patient --hidden --out days.keras")
    run("fit train_years.csv --time years --event status --id patient --hidden --out years.keras")
    run("evaluate days.keras years.keras p.toml score.toml new.csv --times 1825 --out scores.csv")

    X, y = (each[300:] for each in gbsg)
    auc = pd.read_csv("scores.csv").query("metric == 'auc'").set_index("model")["estimate"]
    curves = {"days": ks.load("days.keras").predict(X), "p": ks.priors.as_curves(ks.priors.load("p.toml", "days"), X)}
    expected = ks.evaluate(y, curves, [1825]).query("metric == 'auc'")
    assert_allclose(auc[expected["model"]], expected["estimate"])
    assert auc["days - years"] == pytest.approx(0, abs=0.005) and 0.55 < auc["score"] < 0.8

    run("predict years.keras new.csv --times 1825 --time-unit days --out risks.csv")
    assert_allclose(pd.read_csv("risks.csv")["risk_1825"], curves["days"].risk(1825), atol=0.02)
    run("evaluate days.keras p.toml train.csv --out seen.csv")
    notes = pd.read_csv("seen.csv").groupby("model")["note"].first().dropna()
    assert notes.to_dict() == {"days": "apparent", "days - p": "apparent"}


def test_a_cause_is_named_by_its_label(capsys):
    X, y, _ = ks.datasets.competing_risks(300)
    X.assign(years=y["time"], status=y["event"].map({0: "well", 1: "relapse", 2: "death"})).to_csv(
        "two.csv", index=False
    )
    flags = "--time years --event status --censored well --hidden --folds 2 --inner-folds 2 --times 3"
    run(f"validate two.csv {flags} --cause relapse --thresholds 0.2 --out scores.csv")
    y = ks.outcomes(y["time"], y["event"].map({0: "well", 1: "relapse", 2: "death"}), censored="well")
    expected = ks.validate(ks.SurvivalNet(hidden=(), folds=2), X, y, times=[3], folds=2, cause="relapse").scores
    assert_allclose(pd.read_csv("scores.csv")["estimate"], expected["estimate"], atol=1e-5)
    printed = capsys.readouterr()
    assert "Net benefit at time 3, cause 2" in printed.out and "2/2" in printed.err
    assert "cause 2 is coded 'relapse'" in printed.out


def test_trust_reaches_a_prior_that_takes_a_column_to_be_scaled(table, capsys):
    table.assign(z=(table["age"] - table["age"].mean()) / table["age"].std()).to_csv("cohort.csv")
    equation = ks.priors.CoxEquation({"z": 0.1}, centre=0.5, baseline_survival={1825: 0.4})
    ks.priors.save(equation, "z.toml", time_unit="days", example={"z": 1})
    for line in ("predict z.toml cohort.csv", f"check cohort.csv {OUTCOME} --id patient --drop z --prior z.toml"):
        run(line, status=1)
        assert "--trust z" in "".join(capsys.readouterr())
        run(f"{line} --trust z")


def test_an_equation_for_one_cause_is_scored_on_rows_that_enter_late(table, capsys):
    competing = table["status"] * (1 + np.arange(len(table)) % 2)
    table.assign(status=competing, days=table["days"] + 30, entry=30).to_csv("cohort.csv")
    equation = ks.priors.CoxEquation(
        {"nodes": 0.05}, centre=0, baseline_survival={1825: 0.8}, ranges={"nodes": (0, 30)}
    )
    ks.priors.save(ks.priors.ForCauses(equation, 2, incidence=True), "f.toml", time_unit="days")
    run(f"evaluate f.toml cohort.csv {OUTCOME} --entry entry")
    assert capsys.readouterr().err.count("risks are extrapolated") == 1
    run(f"evaluate f.toml cohort.csv {OUTCOME} --entry entry --times 1825", status=1)
    assert "1795 after the first entry" in capsys.readouterr().err


def test_outcomes_that_cannot_be_read_are_one_problem(capsys):
    run(f"validate cohort.csv {OUTCOME} --id patient --censored alive", status=1)
    assert "`y`" not in capsys.readouterr().err
