import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv.cli import main

X, Y = ks.datasets.load("pbcseq")
X = X[["age", "bili"]]
ORIGIN = pd.Timestamp("2001-01-01")


def run(line, status=0):
    assert main(line.split()) == status


def dates(days):
    return ORIGIN + pd.to_timedelta(days, "D")


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "source",
    [
        "rows.csv --entry entry --time days --event event",
        "visits.csv --when day --time days --event event",
        "cohort.csv --measurements labs.csv --when taken --start first --end last --event event",
    ],
)
def test_each_form_of_table_gives_the_librarys_landmarks(source):
    final = Y.groupby("subject").transform("last")
    X.join(Y).rename(columns={"time": "days"}).to_csv("rows.csv", index=False)
    X.assign(subject=Y["subject"], day=Y["entry"], days=final["time"], event=final["event"]).to_csv(
        "visits.csv", index=False
    )
    cohort = X[["age"]].assign(subject=Y["subject"], first=ORIGIN, last=dates(final["time"]), event=final["event"])
    cohort.drop_duplicates().to_csv("cohort.csv", index=False)
    X[["bili"]].assign(subject=Y["subject"], taken=dates(Y["entry"])).to_csv("labs.csv", index=False)

    run(f"landmarks {source} --id subject --at 0 365 1000 --horizon 730 --history bili --out marks.csv")
    wanted = pd.concat(ks.landmarks(X, Y, [0, 365, 1000], 730, history=["bili"]), axis=1)
    found = pd.read_csv("marks.csv").rename(columns={"days": "time"})
    pd.testing.assert_frame_equal(found, wanted, check_like=True, check_dtype=False)


def test_a_model_of_start_stop_rows_points_to_the_command(capsys):
    X.join(Y).to_csv("rows.csv", index=False)
    run("fit rows.csv --id subject --entry entry --time time --event event --hidden --folds 1 --out m.keras")
    run("predict m.keras rows.csv --times 365", status=1)
    assert "`kerassurv landmarks`" in capsys.readouterr().err


def test_a_model_fitted_with_an_entry_answers_given_it(rng, capsys):
    entry = rng.uniform(0, 20, 3_000)
    table = pd.DataFrame({"x": rng.normal(size=3_000), "tenure": entry, "time": entry + rng.exponential(20, 3_000)})
    table.assign(event=1).to_csv("a.csv", index=False)
    pd.DataFrame({"x": 0, "tenure": [20, 10]}).to_csv("b.csv", index=False)
    run("fit a.csv --time time --event event --entry tenure --hidden --folds 1 --out m.keras")
    for flag, waits in (("", [4, 14]), ("--from-entry", [24, 24]), ("--from-zero", [24, 24])):
        run(f"predict m.keras b.csv --times 24 --confidence 0.999 --out risks.csv {flag}")
        risk, low, high = pd.read_csv("risks.csv").to_numpy().T
        truth = -np.expm1(-np.divide(waits, 20))
        assert_allclose(risk, truth, atol=0.05)
        assert ((low < truth) & (truth < high)).all()
    table[["x"]].to_csv("c.csv", index=False)
    run("predict m.keras c.csv --times 24", status=1)
    assert "--from-zero" in capsys.readouterr().err


def test_the_last_visit_without_the_event_can_be_a_date(rng):
    x = rng.normal(size=300)
    visit = np.ceil(rng.exponential(2 * np.exp(-x)))
    time, event = 30 * np.minimum(visit, 4), visit <= 4
    before = pd.Series(dates(time - 30)).where(event)
    table = pd.DataFrame({"x": x, "first": ORIGIN, "seen": dates(time), "before": before, "event": event.astype(int)})
    table.to_csv("a.csv", index=False)
    run("fit a.csv --start first --end seen --last-free before --event event --hidden --folds 1 --out m.keras")
    wanted = ks.SurvivalNet(hidden=(), folds=1).fit(table[["x"]], ks.outcomes(time, event, last_free=time - 30))
    assert_allclose(ks.load("m.keras").coefficients_["coefficient"], wanted.coefficients_["coefficient"], rtol=1e-4)


def test_a_model_of_late_entries_and_windows_is_scored_on_a_plain_cohort(gbsg, capsys):
    features, y = gbsg
    table = features[["nodes"]].assign(days=y["time"], status=y["event"])
    table[::2].assign(entry=y["time"] // 10, before=y["time"] // 2).to_csv("seen.csv", index=False)
    table[1::2].to_csv("plain.csv", index=False)
    run("fit seen.csv --time days --event status --entry entry --last-free before --hidden --folds 1 --out m.keras")
    run("evaluate m.keras plain.csv", status=1)
    assert "name the follow-up with --time" in capsys.readouterr().err
    run("evaluate m.keras plain.csv --time days --times 1000 --out scores.csv")
    brier = ks.metrics.brier_score(y[1::2], ks.load("m.keras").predict(table[1::2]), 1000)
    assert_allclose(pd.read_csv("scores.csv").set_index("metric").loc["brier_score", "estimate"], brier, atol=1e-4)


ROWS = "rows.csv --id subject --entry entry --time time --event event --at 0 --out marks.csv"


def test_landmarks_keep_the_event_codes_and_name_the_weight(capsys):
    codes = np.array([0, 2, 3])
    X.join(Y).assign(event=codes[Y["event"]], w=1).to_csv("rows.csv", index=False)
    run(f"landmarks {ROWS} --weight w")
    assert "--weight w" in capsys.readouterr().err
    assert pd.read_csv("marks.csv")["event"].tolist() == codes[Y.groupby("subject")["event"].last()].tolist()


def test_a_later_row_of_the_cohort_is_not_taken_for_the_start(capsys):
    X.join(Y)[::-1].to_csv("rows.csv", index=False)
    Y[["subject"]].assign(day=Y["entry"], lab=1).to_csv("labs.csv", index=False)
    run(f"landmarks {ROWS} --measurements labs.csv --when day", status=1)
    assert "--drop bili" in capsys.readouterr().err
    run(f"landmarks {ROWS} --measurements labs.csv --when day --drop bili")
