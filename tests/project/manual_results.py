"""What each page's code must have worked out. Each function is named for a page, and gets that page's variables."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.utils import concordance_index
from numpy.testing import assert_allclose
from sksurv.metrics import brier_score
from sksurv.util import Surv

import kerassurv as ks


def observed_risk(y, time):
    return 1 - KaplanMeierFitter().fit(y["time"], y["event"] > 0).predict(time)


def ranking(y, risk):
    return concordance_index(y["time"], -np.asarray(risk), y["event"] > 0)


def brier(y, curves, time):
    outcomes = Surv.from_arrays(y["event"], y["time"])
    return brier_score(outcomes, outcomes, curves.survival(time), time)[1].item()


def assert_useful(y, risk, time, least=0.64):
    assert ranking(y, risk) > least
    assert np.mean(risk) == pytest.approx(observed_risk(y, time), abs=0.06)


def readme(page):
    X, y = page.X[~page.ours], page.y[~page.ours]
    assert_useful(y, page.curves.risk(1825), 1825)
    alone = ks.SurvivalNet().fit(page.X[page.ours], page.y[page.ours])
    assert brier(y, page.curves, 1825) < brier(y, alone.predict(X), 1825)
    assert_allclose(ks.load("served/breast").predict(X).risk(1825), page.curves.risk(1825), atol=1e-6)


def checks(page):
    assert page.problems[["column", "rows"]].to_numpy().tolist() == [["age", 10], ["months", 686]]
    assert page.net.check(page.in_days)["column"].tolist() == ["age"]
    assert_useful(page.y, page.net.predict(page.X).risk(1825), 1825)


def choosing_a_model(page):
    assert_allclose(page.net.predict(page.X[:3]).risk(1825), page.curves.risk(1825), atol=1e-6)
    assert_useful(page.y, page.net.predict(page.X).risk(1825), 1825)
    cox = CoxPHFitter().fit(pd.get_dummies(page.X, drop_first=True).join(page.y), "time", "event")
    ratios = ks.explain.coefficients(page.linear).set_index("column")["ratio"]
    assert ratios["nodes"] == pytest.approx(cox.hazard_ratios_["nodes"], abs=0.015)


def command_line(page):
    new = pd.read_csv("new.csv")
    risks = pd.read_csv("risks.csv")
    assert risks["patient"].equals(new["patient"])
    assert_allclose(risks["risk_1825"], ks.load("served/breast").predict(new).risk(1825), atol=1e-6)
    assert_useful(ks.outcomes(new["days"], new["status"]), risks["risk_1825"], 1825)


def evaluation(page):
    table = ks.evaluate(page.y, {"ours": page.curves, "other": page.other}, times=[1825])
    found = table[table["metric"] == "brier_score"].set_index("model")["estimate"]
    expected = [brier(page.y, curves, 1825) for curves in (page.curves, page.other)]
    assert_allclose(found[["ours", "other"]], expected, atol=1e-3)
    assert page.importance["column"].iloc[0] == "nodes"
    assert page.parts.sum(axis=1).item() == pytest.approx(page.curves.risk(1825)[0], abs=1e-5)


def files(page):
    assert page.table["id"].tolist() == ["007", "008", "009"]
    assert_allclose(page.table["age"], [61.5, np.nan, np.nan])
    assert_allclose(page.days, [41, 2, np.nan])


def from_pycox(page):
    assert_allclose(page.curves.survival(page.times), page.surv.T, atol=1e-6)
    assert_useful(page.y, page.net.predict(page.X).risk(1825), 1825)


def hazard_ratios(page):
    cox = CoxPHFitter().fit(pd.get_dummies(page.X, drop_first=True).join(page.y), "time", "event").summary
    ours = ks.explain.coefficients(page.net).set_index("column")
    for name in ("nodes", "hormon", "pgr"):
        assert ours["coefficient"][name] == pytest.approx(cox["coef"][name], abs=cox["se(coef)"][name] / 4)
        assert ours["se"][name] == pytest.approx(cox["se(coef)"][name], rel=0.05)


def intervals(page):
    assert ((page.low < page.risk) & (page.risk < page.high)).all()
    assert 0.05 < (page.high - page.low)[:, 1].mean() < 0.45


def keras(page):
    y = ks.datasets.nonlinear(1_000)[1][page.check]
    best = ranking(y, page.truth[page.check].risk(2.0))
    assert min(page.log.history["val_brier_score"]) == pytest.approx(brier(y, page.predicted, page.edges[10]), abs=1e-3)
    for risk in (page.predicted.risk(2.0), page.risk_by_two_years, page.deaths.risk(2.0)):
        assert ranking(y, risk) > best - 0.03
        assert np.mean(risk) == pytest.approx(observed_risk(y, 2.0), abs=0.08)
    assert ranking(page.y, page.curves.risk(2.0)) > 0.6
    assert_allclose(page.event_time.survival_function(2.0), page.curves.survival(2.0), atol=1e-5)


def priors(page):
    X, y = ks.datasets.load("gbsg")
    assert_allclose(
        ks.priors.as_curves(page.equation, X[:1].assign(size="20-50", nodes=3, grade=2)).risk(1825), 0.4719, atol=1e-3
    )
    scores = {name: brier(y[~page.local], curves, 1825) for name, curves in page.models.items()}
    assert scores["borrowing"] < scores["alone"]
    assert page.net.prior_calibration_["cause"].tolist() == [2]


def publishing(page):
    published = ks.priors.as_curves(ks.priors.load("ours.toml", "days"), page.X).risk(1825)
    assert_allclose(published, page.linear.predict(page.X).risk(1825), atol=1e-4)
    assert_useful(page.y, page.equation.risk(page.X)[:, 1], 1825)


def report(page):
    ratio = page.scores.query("metric == 'observed_to_expected'")["estimate"]
    expected = ks.priors.as_curves(ks.priors.load(ks.datasets.prior_file(), "days"), page.X).risk(1825).mean()
    assert ratio.iloc[-1] == pytest.approx(observed_risk(page.y, 1825) / expected, abs=0.01)
    assert "No date of last contact" in Path("report.html").read_text("utf-8")
    assert {path.suffix for path in Path("supplement").iterdir()} == {".csv", ".svg"}


def scale(page):
    curves = ks.models.predict(page.model, page.X.to_numpy("float32"))
    assert curves.edges.tolist() == pytest.approx(page.edges)
    assert int(page.model.optimizer.iterations) == 4


def serving(page):
    X, _ = ks.datasets.load("gbsg")
    assert_allclose(page.same.predict(X).log_probs, page.net.predict(X).log_probs)
    assert json.loads((page.version / "assets.extra" / "description.json").read_text())["times"] == [365, 1825]
    assert page.answer["valid"].numpy().tolist() == [True, False] and np.isnan(page.answer["risk"][1]).all()
    assert page.answer["problem"][1].numpy().startswith(b"Column 'age' holds what looks like a code")


def tuning(page):
    assert len(page.trials) >= 3 and page.net.family in ("auto", "logit", "gamma")
    assert len(page.curves) == 500 and ranking(page.y, page.curves.risk(8)) > 0.5


def study(page):
    assert len(page.X) == 297 and page.problems.empty
    assert_useful(page.y, page.study.curves.risk(1825), 1825, least=0.62)
    briers = page.study.scores.query("metric == 'brier_score'").set_index("model")["estimate"]
    assert briers["borrowing"] == pytest.approx(brier(page.y, page.study.curves, 1825), abs=1e-3)
    published = page.external.set_index("metric")["estimate"]
    assert briers["prior as given"] == pytest.approx(published["brier_score"], abs=1e-3)
    assert_allclose(pd.read_csv("equation.csv")["estimate"], published)
    assert page.across.fold.equals(page.table["hospital"].astype(page.across.fold.dtype))

    pd.testing.assert_frame_equal(page.scores, page.study.scores)
    from_python, from_flags = (pd.read_csv(f"{folder}/validation.csv") for folder in ("supplement", "tables"))
    pd.testing.assert_frame_equal(from_python, from_flags, atol=1e-5)
    assert pd.read_csv("tables/rows.csv")["rows"].tolist() == [300, 3, 297]
    assert "How much the results vary by hospital" in Path("hospitals.html").read_text("utf-8")
    assert_allclose(ks.load("final.keras").predict(page.X).risk(1825), page.model.predict(page.X).risk(1825), atol=1e-5)


def repeated_visits(page):
    assert page.by_landmark.query("metric == 'auc'")["estimate"].min() > 0.8
    assert page.today["bili"].tolist() == [1.9, 3.2] and page.today["bili_age"].tolist() == [232, 71]
    # A month has a risk of 0.002 if it is calm, 0.25 with a complaint, and 0.0268 if that is not known yet.
    assert page.calm.item() == pytest.approx(1 - 0.998**12, abs=0.012)
    assert page.one_complaint.item() == pytest.approx(1 - 0.75 * 0.998**11, abs=0.1)
    assert page.next_year.item() == pytest.approx(1 - 0.998 * 0.9732**11, abs=0.04)
    assert_allclose([page.next_quarter, page.the_same], [[1 - 0.8**0.25, 1 - 0.5**0.25]] * 2)
    assert_allclose(page.turnbull.risk([6, 9, 12]), [[0.25, 0.75, 0.75]], atol=1e-4)
    assert ks.metrics.auc(page.y_visits, page.at_each_visit, 730, cause=2) > 0.8
    assert len(pd.read_csv("marks.csv")) == page.X_churn["landmark"].isin([0, 6, 12]).sum()


def backbones(page):
    true_risk = page.truth[page.new].risk(180)
    assert np.abs(page.risk - true_risk).mean() < 0.7 * np.abs(true_risk - true_risk.mean()).mean()
    assert page.net.eta_ > 0
    assert_allclose(ks.load("digits.keras").predict(page.rows).risk(180), page.risk, atol=1e-6)
