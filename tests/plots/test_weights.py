"""The plots whose bands or counts depend on `weight_type`."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import kerassurv as ks

_, Y, TRUTH = ks.datasets.frailty(150)


def get_drawn_values(plot, y, curves, **weights):
    ax = plot(y, curves, 1, ax=Figure().subplots(), **weights)
    bands = [path.vertices for collection in ax.collections for path in collection.get_paths()]
    counts = [float(text.get_text()) for text in ax.texts if text.get_text().isdigit()]
    assert bands or counts
    return np.concatenate([*(each.ravel() for each in [*bands, *(line.get_xydata() for line in ax.lines)]), counts])


@pytest.mark.parametrize("plot", [ks.plots.calibration, ks.plots.decision_curve, ks.plots.risk_groups])
def test_plot_weights_follow_their_type(rng, plot):
    weight = rng.integers(1, 5, 150)
    rows = np.repeat(np.arange(150), weight)
    actual = get_drawn_values(plot, Y, TRUTH, sample_weight=weight, weight_type="frequency")
    assert_allclose(actual, get_drawn_values(plot, Y.iloc[rows], TRUTH[rows]), atol=1e-7)
    actual = get_drawn_values(plot, Y, TRUTH, sample_weight=weight, weight_type="sampling")
    assert_allclose(actual, get_drawn_values(plot, Y, TRUTH, sample_weight=weight / 700), atol=1e-7)
    with pytest.raises(ValueError, match="weight_type"):
        plot(Y, TRUTH, 1, sample_weight=weight)
