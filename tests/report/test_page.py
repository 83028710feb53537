import base64
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks
from tests.metrics.origins import remembering, warnings_of

X, Y, _ = ks.datasets.frailty(400)
GBSG_FILE = ks.datasets.prior_file()
CAVEAT = "fair only if the model was not fitted on these rows"
NO_OVERLAP = "No overlap was found"


class Model:
    """What the report needs of a `SurvivalNet`. It remembers its training rows, if it is given any."""

    causes_ = (1,)
    feature_names_in_ = tuple(X.columns)
    n_features_in_ = 3
    eta_ = 0.0
    borrowing_ = None
    prior_calibration_ = None

    def __init__(self, *training):
        self.training = training

    def predict(self, rows):
        curves = ks.Curves.from_hazards([0, 5], 2 * np.exp(rows["x0"].to_numpy() / 2)[:, None, None])
        return remembering(curves, rows, *self.training) if self.training else curves


@pytest.fixture
def report(tmp_path):
    def write(model, X, y, **options):
        options = {"folder": tmp_path / "files"} | options
        table, caught = warnings_of(lambda: ks.report.write(tmp_path / "page.html", model, X, y, **options))
        return " ".join((tmp_path / "page.html").read_text("utf-8").split()), table, caught

    return write


def test_scores_on_the_training_rows_are_labelled_apparent(report):
    page, table, (warning,) = report(Model(X, Y), X, Y)
    assert "<b>Apparent scores.</b> The model was fitted on all of these rows" in page
    assert "<h2>Apparent performance</h2>" in page
    assert CAVEAT not in page and NO_OVERLAP not in page
    assert warning.category is ks.metrics.ApparentScoreWarning
    assert table.attrs["apparent"] == {"model": 1}


def test_other_rows_are_said_to_show_no_overlap(report):
    page, table, caught = report(Model(X[:200], Y[:200]), X[200:], Y[200:])
    assert NO_OVERLAP in page and "<h2>Performance</h2>" in page
    assert CAVEAT not in page and "Apparent" not in page and not caught
    assert f"200 rows, {Y['event'][200:].sum()} events" in page
    performance = page[page.index("<h2>Performance") : page.index("<h2>Calibration")]
    assert re.findall(r"<td>(-?\d\.\d{3})</td>", performance) == [f"{value:.3f}" for value in table["estimate"]]


def test_a_model_with_no_memory_keeps_the_caveat_and_subjects_are_counted(report):
    rows = np.repeat(np.arange(400), 3)
    page, table, _ = report(Model(), X.iloc[rows], Y.assign(subject=Y.index).iloc[rows])
    assert CAVEAT in page and NO_OVERLAP not in page and "Apparent" not in page
    assert f"1,200 rows of 400 subjects, {Y['event'].sum()} of whom had an event" in page
    pd.testing.assert_frame_equal(table, ks.evaluate(Y, Model().predict(X)))


def test_an_equation_gets_the_whole_supplement(report, gbsg, tmp_path):
    X, y = gbsg
    X = X.assign(name=[f"patient {row}" for row in X.index], nodes=X["nodes"].mask(X.index < 20))
    equation = ks.priors.load(GBSG_FILE)
    options = {"time_unit": "days", "by": ["meno"], "thresholds": [0.3, 0.5], "left_out": {"No follow-up": 12}}
    page, table, _ = report(equation, X, y, times=[1825], sample_weight=X.index < 680, **options)
    curves = warnings_of(lambda: ks.priors.as_curves(ks.priors.load(GBSG_FILE, "days"), X))[0][:680]
    X, y = X[:680], y[:680]

    def file(name):
        return pd.read_csv(tmp_path / "files" / f"{name}.csv")

    pd.testing.assert_frame_equal(table, ks.evaluate(y, curves, [1825]))
    assert file("rows")["rows"].tolist() == [698, 12, 6, 680]
    assert_allclose(file("performance")["estimate"], table["estimate"])
    assert_allclose(
        file("calibration").loc[0, "ici":"emax"].astype(float), ks.metrics.calibration_error(y, curves, 1825)
    )
    assert_allclose(file("net-benefit")["model"], ks.metrics.net_benefit(y, curves, 1825, [0.3, 0.5])["model"])
    assert_allclose(file("subgroups-meno")["estimate"], ks.evaluate(y, curves, [1825], by=X["meno"])["estimate"])
    assert_allclose(file("outcomes")["risk"], ks.marginal_curves(y).risk(1825))
    assert file("sample-size")["subjects"][:3].tolist() == ks.metrics.sample_size(y, 4, 1825)["subjects"].tolist()
    cohort = file("cohort").set_index("column")
    assert set(cohort.index) == {"size", "grade", "nodes"} and "patient" not in page
    assert cohort.loc["nodes", ["median", "missing"]].tolist() == [X["nodes"].median(), 20]
    assert cohort.loc["size"].set_index("level")["subjects"].to_dict() == X["size"].value_counts().to_dict()
    assert "scored as published" in page and "Rotterdam equation" in page and "TensorFlow" not in page

    embedded = {base64.b64decode(each) for each in re.findall(r'base64,([^"]*)', page)}
    assert embedded == {path.read_bytes() for path in (tmp_path / "files").glob("*.svg")}
    assert len(embedded) == len(re.findall(r"<b>Figure \d+\.[^<]*</b> \w", page)) == 6


def test_an_equation_needs_no_tensorflow(tmp_path):
    code = (
        "import sys, kerassurv as ks; equation = ks.priors.load(ks.datasets.prior_file(), 'days');"
        "ks.report.write(sys.argv[1], equation, *ks.datasets.load('gbsg')); sys.exit('tensorflow' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "page.html"], check=True)
    assert "Calibration at time 1826.25" in (tmp_path / "page.html").read_text("utf-8")


def test_a_borrowed_baseline_is_said_and_gets_no_calibration(report, gbsg):
    models = {"equation": ks.priors.load(GBSG_FILE, "days"), "points": ks.priors.RiskScore({"nodes > 3": 1})}
    page, table, _ = report(models, *gbsg, times=[365, 1825])
    assert page.count("A borrowed baseline.") == 2 and "equation minus points" in page
    assert "Calibration at time 1825" in page and "Calibration at time 365" not in page
    assert set(table["model"]) == {"equation", "points", "equation - points"}


def test_a_net_is_set_beside_its_training_cohort_cause_by_cause(report, messy, messy_net):
    table, y = messy
    older = table.assign(**{"Age (years)": table["Age (years)"] + 9})
    page, scores, _ = report(messy_net, older, y, times=[5])
    assert "fitted on 400 subjects. These rows differ from theirs in 1 of 6 columns, most in Age (years)" in page
    assert "Calibration at time 5, cause 1" in page and "Decision curve at time 5, cause 2" in page
    assert "Fine-Gray" in page and "epochs=30" in page and "fitted without a prior" in page
    assert set(scores["cause"]) == {1, 2}


def test_a_net_takes_an_array_by_position(report, messy, messy_net):
    page, _, _ = report(messy_net, messy[0].to_numpy(), messy[1], times=[5], cause=1)
    assert "<b>No.</b> The model was fitted on 400 subjects" in page and "Importance, cause 1" in page


def test_text_stays_text_and_nobody_is_singled_out(report, tmp_path):
    hostile = "=<script>/../$a_\x07"
    rows = X.assign(**{hostile: np.select([X.index < 2, X.index < 9], ["Jane Doe", "rare"], hostile)})
    models = {hostile: Model().predict(X), "_b": Model().predict(X[::-1].reset_index(drop=True))}
    page, _, _ = report(models, rows, Y, by=hostile, title=hostile, time_unit=hostile, left_out={hostile: 5}, times=[1])
    files = list((tmp_path / "files").iterdir())
    assert "<script" not in page and len(list(tmp_path.rglob("*.*"))) == len(files) + 1
    assert "Fewer than 10 subjects had the event" in page and "Not shown: 1 group" in page
    for path in files:
        assert "Jane" not in page + path.read_text("utf-8")
        if path.suffix == ".svg":
            assert not ElementTree.parse(path).findall(".//{*}script")
        else:
            assert not re.search(r'(^|,)"?=', path.read_text("utf-8"), re.MULTILINE)


# Scrolls each table to its end, and gives how far it went and where its first heading then stands.
SCROLL_TABLES = """
return [...document.querySelectorAll(".scrolls")].map((box) => {
  box.scrollLeft = box.scrollWidth;
  return [box.scrollLeft, box.querySelector("th").getBoundingClientRect().left - box.getBoundingClientRect().left];
});
"""


def test_on_a_phone_wide_tables_scroll_under_their_labels(report, browser, tmp_path):
    names = ["borrowing", "local alone", "prior recalibrated", "prior as given"]
    report(dict.fromkeys(names, Model().predict(X)), X, Y, times=[1], folder=None)
    phone = {"width": 360, "height": 640, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    browser.get((tmp_path / "page.html").as_uri())
    scrolled, label_at = np.transpose(browser.execute_script(SCROLL_TABLES))
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    assert scrolled.max() > 100
    assert_allclose(label_at, 0, atol=1)


def test_with_delayed_entry_every_time_counts_from_the_entry(report):
    late = ks.outcomes(Y["time"], Y["event"], Y["time"] / 4)
    page, table, _ = report(Model(), X, late, by=X["x1"] > 0)
    brier = table.query("metric == 'brier_score'")
    restarted = Model().predict(X).after(late["entry"])
    by_hand = ks.metrics.brier_score(ks.outcomes(late["time"] - late["entry"], Y["event"]), restarted, brier["time"])
    assert brier["estimate"].to_numpy() == pytest.approx(by_hand)
    assert "delayed entry" in page and "Time since entry" in page and "AUC by x1" in page and "Net benefit" in page


@pytest.mark.parametrize("rows", [4, 15])
def test_a_tiny_cohort_gets_a_page(report, rows):
    page, _, _ = report(Model(), X[:rows], Y[:rows], times=[0.5])
    assert "too few" in page and not re.search(r"\b(nan|inf)\b", re.sub(r'base64,[^"]*', "", page))


@pytest.mark.parametrize(
    ("options", "words"),
    [({"by": "sex"}, "needs column 'sex'"), ({"left_out": {"a": -1}}, "left_out"), ({"thresholds": [20]}, "for 20%")],
)
def test_bad_arguments_are_refused_and_nothing_is_written(report, tmp_path, options, words):
    with pytest.raises(ValueError, match=words):
        report(Model(), X, Y, **options)
    assert not list(tmp_path.iterdir())


def assert_same_tables(actual_directory, expected_directory):
    names = sorted(path.name for path in expected_directory.glob("*.csv"))
    assert {"cohort.csv", "outcomes.csv", "performance.csv", "sample-size.csv"} <= set(names)
    for name in names:
        actual, expected = (pd.read_csv(directory / name) for directory in (actual_directory, expected_directory))
        pd.testing.assert_frame_equal(actual, expected, obj=name)


def test_write_frequency_weights_equal_expanded_table(report, rng, tmp_path):
    table = X.assign(x1=X["x1"].mask(X.index < 30), x2=X["x2"].round().clip(-1, 1))
    weight = rng.integers(1, 5, 400)
    rows = np.repeat(np.arange(400), weight)
    curves = Model().predict(X)
    options = {"by": "x2", "left_out": {"No follow-up": 12}}
    page, _, _ = report(curves, table, Y, sample_weight=weight, weight_type="frequency", **options)
    report(curves[rows], table.iloc[rows], Y.iloc[rows], folder=tmp_path / "expanded", **options)
    assert_same_tables(tmp_path / "files", tmp_path / "expanded")
    assert f"{len(rows):,} rows, {Y['event'] @ weight:,} events" in page and f"There are {len(rows):,}, " in page


def test_write_sampling_weights_are_scale_free(report, tmp_path):
    weight = np.where(Y["event"] == 1, 1, 20)
    page, _, _ = report(Model(), X, Y, sample_weight=weight, weight_type="sampling")
    report(Model(), X, Y, sample_weight=weight / 700, folder=tmp_path / "scaled")
    assert_same_tables(tmp_path / "files", tmp_path / "scaled")
    assert f"There are 400, with an effective sample size of {weight.sum() ** 2 / (weight @ weight):.0f}," in page
    with pytest.raises(ValueError, match="weight_type"):
        report(Model(), X, Y, sample_weight=weight)
