"""`kerassurv publish`."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv.cli import main
from tests.cohorts import clinic

X, Y = clinic(300)
X = X[["age", "smoker", "stage"]]
PUBLISH = ["publish", "model.keras", "cohort.csv", "--times", "365", "1000"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("publish")
    X.assign(follow_up=Y["time"], status=Y["event"]).to_csv(folder / "cohort.csv", index=False)
    ks.SurvivalNet(hidden=(), family="cloglog", folds=1, epochs=10).fit(X, Y).save(folder / "model.keras")
    return folder


@pytest.fixture(autouse=True)
def in_the_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def test_a_reader_gets_the_models_risk_from_the_printed_table(folder, capsys):
    assert main([*PUBLISH, "--time-unit", "days", "--out", "v1.2", "--name", "Clinic score"]) == 0
    printed = capsys.readouterr().out

    def beside(label):
        return float(re.search(rf"(?m)(?:^|where ){label} +(\S+)", printed)[1])

    expected = ks.load("model.keras").predict({"age": [70], "smoker": [1], "stage": [X["stage"].mode()[0]]}).risk(1000)
    score = 70 * beside("age") + beside("smoker")
    assert_allclose(1 - beside("1000") ** np.exp(score - beside("centre =")), expected, atol=2e-6)
    ratio = re.search(r"(?m)^smoker +\S+ +(\S+)", printed)[1]
    assert float(ratio) == pytest.approx(np.exp(beside("smoker")), abs=0.005)
    smoking = ks.explain.coefficients(ks.load("model.keras")).set_index("column").loc["smoker"]
    ends = re.search(r"(?m)^smoker +\S+ +\S+ +(\S+) to (\S+)", printed).groups()
    assert list(map(float, ends)) == pytest.approx([smoking["lower"], smoking["upper"]], abs=0.005)
    assert "the model's own risks" in printed
    assert ks.priors.load("v1.2.toml").name == "Clinic score"
    assert "<h1>Clinic score</h1>" in (folder / "v1.2.html").read_text("utf-8")


def test_the_publishers_own_cohort_cannot_borrow_from_the_file(capsys):
    check = ["check", "cohort.csv", "--time", "follow_up", "--event", "status", "--time-unit", "days"]
    assert main([*PUBLISH, "--time-unit", "days", "--out", "own.toml"]) == 0
    assert main(["fit", *check[1:], "--prior", "own.toml", "--out", "again.keras"]) == 1
    assert "of these same rows" in capsys.readouterr().err
    assert main([*check, "--prior", "own.toml"]) == 1


def test_rows_that_cannot_be_scored_may_be_left_out(folder, capsys):
    X.assign(age=X["age"].mask(X.index == 4, 999)).to_csv("coded.csv", index=False)
    command = ["publish", "model.keras", "coded.csv", "--times", "365", "--time-unit", "days", "--out", "coded"]
    assert main(command) == 1
    assert not (folder / "coded.toml").exists()
    assert main([*command, "--skip-incomplete", "--no-fingerprint"]) == 0
    assert "Left out" in capsys.readouterr().err
    assert "fingerprint" not in (folder / "coded.toml").read_text()


@pytest.mark.parametrize(
    ("flags", "message"), [([], "--time-unit UNIT"), (["--time-unit", "days", "--cause", "2"], "no cause '2'")]
)
def test_a_slip_is_refused_and_nothing_is_written(folder, capsys, flags, message):
    assert main([*PUBLISH, "--out", "slip", *flags]) == 1
    assert message in capsys.readouterr().err
    assert not list(folder.glob("slip*"))
