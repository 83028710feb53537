import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv import plots

X, Y, TRUTH = ks.datasets.competing_risks(600)
Y = ks.outcomes(Y["time"], np.array(["alive", "relapse", "death"])[Y["event"]], None, "alive", ["relapse", "death"])
TRUTH = ks.Curves.from_hazards([0, 10], TRUTH.increments([0, 10]))


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def lines_of(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines}


def test_calibration_draws_the_smooth_curve_and_its_band():
    curve = ks.metrics.smooth_calibration_curve(Y, TRUTH, 5, 2)
    ax = plots.calibration(Y, TRUTH, 5, "death")
    assert_allclose(lines_of(ax)["Model"], curve[["predicted", "observed"]])
    assert_allclose(np.unique(ax.collections[-1].get_paths()[0].vertices[:, 1]), np.unique(curve[["lower", "upper"]]))
    assert "Model" not in lines_of(plots.calibration(Y, TRUTH, 5, 2, smooth=False))


def test_the_decision_curve_draws_net_benefit():
    lines = lines_of(plots.decision_curve(Y, {"true": TRUTH}, 5, cause="death"))
    table = ks.metrics.net_benefit(Y, TRUTH, 5, lines["true"][:, 0], 2)
    assert_allclose(lines["true"][:, 1], table["model"])
    assert_allclose(lines["Treat all"][:, 1], table["treat_all"])
    assert table["threshold"].max() == pytest.approx(np.quantile(TRUTH.risk(5, 2), 0.95), abs=0.02)


def test_subgroups_draws_each_groups_figure_or_says_that_there_is_none():
    table = ks.evaluate(Y, {"a": TRUTH, "b": TRUTH}, [3, 5], by=np.digitize(np.arange(600), [5, 300]))
    ax = plots.subgroups(table, cause="death")
    assert list(lines_of(ax))[:2] == ["a", "b"] and "a - b" not in lines_of(ax)
    wanted = table.query("model == 'a' and metric == 'auc' and time == 5 and cause == 2")
    assert_allclose(lines_of(ax)["a"][:, 0], wanted["estimate"])
    assert [(text.get_text(), text.get_position()[1]) for text in ax.texts] == [("no figure", 0)]


def test_contributions_step_from_the_baseline_to_the_risk():
    table = pd.DataFrame({"a": [0.01, 0.3], "b": [-0.2, 0], "c": [0.05, 0], "d": [0.02, 0], "baseline": 0.4})
    ax = plots.contributions(table.loc[0], table * 100, se=table.abs() / 10, top=2)
    assert_allclose([(bar.get_x(), bar.get_width()) for bar in ax.patches], [(0.4, -0.2), (0.2, 0.05), (0.25, 0.03)])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["b = -20", "c = 5", "2 more"]
    assert_allclose(plots.contributions(table, table).collections[0].get_offsets()[:, 0], table["a"])
