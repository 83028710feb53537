import keras
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv import plots
from tests.metrics.origins import only_at, remembering, warnings_of, with_local_baseline

X, Y, TRUTH = ks.datasets.competing_risks(600)
X = X.assign(arm=np.where(np.arange(600) % 3, "a $1", "b $2$"))


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_curve_plots_draw_the_curves():
    ax = plt.subplots()[1]
    assert plots.survival(TRUTH[:2], ["$a_$", "b"], ax=ax) is ax
    times, values = ax.lines[1].get_data()
    assert_allclose(values, TRUTH[1].survival(times)[0])
    ax.figure.canvas.draw()
    times, values = plots.incidence(TRUTH, cause=2).lines[-1].get_data()
    assert_allclose(values, TRUTH.risk(times, 2).mean(0))
    assert plots.incidence(TRUTH).collections[1].get_paths()[0].vertices[:, 1].max() == pytest.approx(
        TRUTH.risk(10).mean()
    )


def test_risk_groups_draw_aalen_johansen_and_count_those_at_risk():
    ax, low = (
        plots.risk_groups(Y, TRUTH, 5, groups=2, cause=1),
        TRUTH.risk(5, 1) <= np.median(TRUTH.risk(5, 1)),
    )
    times, values = ax.lines[0].get_data()
    assert_allclose(values, ks.marginal_curves(Y[low]).risk(times, 1)[0], atol=1e-12)
    counts = [str((Y["time"][low] >= tick).sum()) for tick in ax.get_xticks()]
    assert [text.get_text() for text in ax.texts][: 2 + len(counts)] == ["At risk", "Low", *counts]


def test_metric_plots_draw_the_metrics():
    points = ks.metrics.calibration_curve(Y, TRUTH, 4, cause=2)
    assert_allclose(plots.calibration(Y, TRUTH, 4, cause=2).lines[0].get_xydata(), points[["predicted", "observed"]])
    model, null = plots.brier_score(Y, {"truth": TRUTH}, [1, 5], cause=1).lines
    assert_allclose(1 - model.get_ydata() / null.get_ydata(), ks.metrics.ipa(Y, TRUTH, [1, 5], cause=1))


def test_training_plots_draw_the_fit():
    net = ks.SurvivalNet(epochs=4).fit(X[:100], Y[:100], TRUTH[:100])
    assert_allclose(plots.eta_path(net).lines[0].get_ydata().astype(float), net.borrowing_["score"][:6])
    assert_allclose(plots.history(net).lines[1].get_ydata(), net.history_.query("eta == @net.eta_")["val_loss"])
    log = keras.callbacks.History()
    log.epoch, log.history = [0, 1], {"loss": [3.0, 2.0]}
    assert plots.history(log).lines[0].get_xydata().tolist() == [[1, 3], [2, 2]]


def test_every_plot_takes_time_zero():
    y, curves = (
        ks.outcomes([0, 0, 1, 2], [1, 0, 1, 0]),
        ks.Curves.from_survival([2], [[0.2], [0.6], [0.5], [0.7]]),
    )
    for ax in (plots.risk_groups(y, curves), plots.calibration(y, curves, 1), plots.brier_score(y, curves)):
        ax.figure.canvas.draw()
        assert np.isfinite(ax.lines[0].get_xydata()).all()


def written(ax):
    return [text.get_text() for text in ax.texts]


def test_the_table_counts_subjects_at_risk():
    rows = np.repeat(np.arange(600), 3)
    copied = plots.risk_groups(Y.assign(subject=Y.index).iloc[rows], TRUTH[rows])
    assert written(copied) == ["Subjects at risk", *written(plots.risk_groups(Y, TRUTH))[1:]]


def test_round_off_in_a_tick_loses_nobody_at_risk():
    y = ks.outcomes(np.arange(1, 7) / 10, np.ones(6))
    ax = plots.risk_groups(y, ks.Curves.from_incidence([1], np.full(6, 0.5)))
    assert written(ax)[2:8] == ["6", "6", "5", "4", "3", "2"]


@pytest.mark.parametrize("plot", [plots.risk_groups, plots.calibration, plots.brier_score])
def test_a_plot_of_the_training_rows_warns_once(plot):
    numbers = X.drop(columns="arm")
    seen = remembering(TRUTH, numbers, numbers, Y)
    curves = seen if plot is plots.risk_groups else {"a": seen, "b": seen}
    _, (warning,) = warnings_of(lambda: plot(Y, curves, 5))
    assert warning.category is ks.metrics.ApparentScoreWarning
    assert not warnings_of(lambda: plot(Y, TRUTH, 5))[1]


def test_a_local_baseline_is_never_drawn_against_its_own_outcomes():
    local = with_local_baseline(TRUTH, [5])
    with pytest.raises(ValueError, match="baseline"):
        plots.calibration(Y, local, 4)
    assert not plt.get_fignums()
    assert_allclose(*(plots.calibration(Y, curves, 5).lines[0].get_xydata() for curves in (local, TRUTH)))
    with pytest.warns(UserWarning, match="baseline"):
        assert_allclose(plots.risk_groups(Y, local, groups=1).lines[1].get_xydata(), [[5, TRUTH.survival(5).mean()]])
    with pytest.warns(UserWarning, match="baseline"):
        plots.risk_groups(Y, with_local_baseline(TRUTH)).figure.canvas.draw()


def test_published_risks_are_drawn_as_points():
    times = [2, 5]
    published = only_at(times, np.stack([TRUTH.risk(times, cause) for cause in (1, 2)], -1))
    expected = {
        plots.survival(published[:1]).lines[0]: TRUTH.survival(times)[0],
        plots.incidence(published, cause=1).lines[-1]: TRUTH.risk(times, 1).mean(0),
        plots.incidence(published).lines[1]: TRUTH.risk(times, 2).mean(0),
        plots.risk_groups(Y, published, groups=1).lines[1]: TRUTH.survival(times).mean(0),
        plots.brier_score(Y, {"a": published, "b": TRUTH}).lines[0]: ks.metrics.brier_score(Y, TRUTH, times),
    }
    for line, values in expected.items():
        assert_allclose(line.get_xydata(), np.stack([times, values], 1))
        assert line.get_linestyle() == "None"
    with pytest.raises(ValueError, match="risks only at"):
        plots.calibration(Y, published, 3)


def test_heaps_are_drawn_as_jumps():
    y = ks.outcomes([0, 0, 3, 3, 3, 10, 10, 10, 10, 10], [1] * 5 + [0] * 5)
    curves = ks.Curves.from_survival([1e-5, 3 - 6e-5, 3, 10], np.tile([0.8, 0.8, 0.5, 0.5], (10, 1)))
    for line in (plots.survival(curves[:1]).lines[0], plots.risk_groups(y, curves).lines[1]):
        assert_allclose(np.interp([0.001, 2.999, 3], *line.get_data()), [0.8, 0.8, 0.5])
    model, null = plots.brier_score(y, curves).lines
    assert_allclose(model.get_ydata(), null.get_ydata())


def test_steps_are_drawn_as_steps():
    line = plots.survival(ks.Curves.from_survival([1, 3], [[0.8, 0.4]], interpolation="step")).lines[0]
    assert_allclose(np.interp([0.9999, 1, 2.9999], *line.get_data()), [1, 0.8, 0.8])


def test_a_subject_is_at_risk_once_and_only_after_entering():
    y = ks.outcomes([2, 6, 6, 6], [0, 1, 1, 0], entry=[0, 2, 0, 3.5], subject=["a", "a", "b", "c"])
    ax = plots.risk_groups(y, ks.Curves.from_incidence([6], np.full(4, 0.5)))
    assert ax.get_xticks().tolist() == [0, 1, 2, 3, 4, 5, 6]
    assert written(ax)[2:] == ["2", "2", "2", "2", "3", "3", "3"]
