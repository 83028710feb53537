import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv import metrics

RNG = np.random.default_rng(0)
ROWS = 1_500
X = pd.DataFrame({"x": RNG.normal(size=ROWS), "noise": RNG.normal(size=ROWS)})
ENTRY = RNG.uniform(0, 10, ROWS)
EDGES = np.linspace(0, 16, 321)


def rate(rows):
    return 0.01 * np.exp(rows["x"].to_numpy())


def model(rows):
    """The cumulative hazard is rate * t^2, so the clock matters. A third of the events are of cause 2."""
    return ks.Curves.from_hazards(EDGES, np.outer(rate(rows), np.diff(EDGES**2))[..., None] * [2 / 3, 1 / 3])


WAIT = np.sqrt(ENTRY**2 + RNG.exponential(size=ROWS) / rate(X)) - ENTRY
STAY = np.minimum(WAIT, RNG.uniform(0, 6, ROWS))
EVENT = (STAY == WAIT) * RNG.choice([1, 1, 2], ROWS)
Y = ks.outcomes(ENTRY + STAY, EVENT, ENTRY)
FROM_ENTRY = ks.outcomes(STAY, EVENT)
SINCE = np.linspace(0, 6, 121)
IN_CLOSED_FORM = ks.Curves.from_hazards(
    SINCE, (rate(X)[:, None] * np.diff((ENTRY[:, None] + SINCE) ** 2))[..., None] * [2 / 3, 1 / 3]
)


def test_every_score_is_that_of_the_risk_from_each_rows_entry():
    group = X["noise"] > 0
    found, wanted = (ks.evaluate(*pair, [2, 4], by=group) for pair in ((Y, model(X)), (FROM_ENTRY, IN_CLOSED_FORM)))
    assert found["metric"].equals(wanted["metric"]) and found["estimate"].notna().all()
    assert_allclose(found[["estimate", "se"]], wanted[["estimate", "se"]], atol=1e-3)
    assert metrics.observed_to_expected(Y, model(X), 4) == pytest.approx(1, abs=0.06)
    for metric in (metrics.net_benefit, metrics.calibration_error, metrics.calibration_curve):
        assert_allclose(metric(Y, model(X), 4), metric(FROM_ENTRY, IN_CLOSED_FORM, 4), atol=5e-3)


def test_curves_that_are_already_conditional_are_not_moved_twice():
    wanted = metrics.brier_score(Y, model(X), 3)
    for curves in (model(X).given(ENTRY), model(X).after(ENTRY)):
        assert metrics.brier_score(Y, curves, 3) == pytest.approx(wanted)
    with pytest.raises(ValueError, match="other times"):
        metrics.brier_score(Y, model(X).after(1), 3)
    with pytest.raises(ValueError, match="one value for each row"):
        ks.evaluate(Y, model(X), Y["entry"] + 3)
    with pytest.raises(ValueError, match="clock"):
        metrics.brier_score(Y, IN_CLOSED_FORM, 3)


def test_plots_and_importance_count_from_the_entry():
    pairs = ((Y, model(X)), (FROM_ENTRY, IN_CLOSED_FORM))
    for plot in (ks.plots.calibration, ks.plots.decision_curve, ks.plots.risk_groups, ks.plots.brier_score):
        found, wanted = (plot(*pair, [1, 4] if plot is ks.plots.brier_score else 4) for pair in pairs)
        assert_allclose(found.lines[0].get_xydata(), wanted.lines[0].get_xydata(), atol=5e-3)
    plt.close("all")
    importance = ks.explain.permutation_importance(model, X, Y, times=[4], repeats=1).set_index("column")["importance"]
    assert importance["x"] > 0.02 and importance["noise"] == 0
