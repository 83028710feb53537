import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats
from statsmodels.stats.meta_analysis import combine_effects

import kerassurv as ks
from kerassurv._core.outcome import read_outcome
from kerassurv._validation import pooling
from kerassurv._validation.variation import variation_table


def summary(estimates, errors, metric="auc"):
    table = pd.DataFrame({"estimate": estimates, "se": errors}).assign(model="m", cause="any", metric=metric, time=1)
    return variation_table(table, ["m"], 0.95).iloc[0]


def test_the_meta_analysis_equals_statsmodels():
    auc = np.array([0.58, 0.81, 0.66, 0.74, 0.70])
    errors = np.array([0.03, 0.02, 0.04, 0.05, 0.02])
    found = summary([*auc, np.nan], [*errors, np.nan])
    theirs = combine_effects(special.logit(auc), (errors / (auc * (1 - auc))) ** 2, method_re="dl", use_t=True)
    assert found[["groups", "lowest", "highest"]].tolist() == [5, 0.58, 0.81]
    assert found["i_squared"] == pytest.approx(theirs.i2)
    assert found["mean"] == pytest.approx(special.expit(theirs.mean_effect_re))
    error = max(theirs.sd_eff_w_re_hksj, theirs.sd_eff_w_re)
    sides = np.array([-1, 1])
    ends = theirs.mean_effect_re + sides * stats.t.ppf(0.975, 4) * error
    assert_allclose(found[["lower", "upper"]].tolist(), special.expit(ends))
    new = theirs.mean_effect_re + sides * stats.t.ppf(0.975, 3) * np.sqrt(error**2 + theirs.tau2)
    assert_allclose(found[["new_lower", "new_upper"]].tolist(), special.expit(new))


def test_too_few_groups_give_no_figure():
    assert np.isnan(summary([0.7, np.nan], [0.1, np.nan])["mean"])
    two = summary([1.0, 1.0], [0.1, 0.1], "observed_to_expected")
    assert (two["mean"], two["i_squared"]) == (1, 0) and two["lower"] < 0.9 and np.isnan(two["new_lower"])


@settings(derandomize=True, deadline=None, database=None, max_examples=25)
@given(st.integers(0, 10**6), st.integers(1, 3), st.sampled_from([3, 400]))
def test_pooling_keeps_every_risk_at_the_marks(seed, causes, intervals):
    rng = np.random.default_rng(seed)
    outcome = read_outcome(ks.outcomes(rng.uniform(0.1, 5, 30), np.arange(30) % (causes + 1)))
    rows = np.split(rng.permutation(30), 3)
    grids = [np.append(0, rng.dirichlet(np.ones(intervals)).cumsum() * rng.uniform(3, 6)) for _ in rows]
    parts = [ks.Curves.from_hazards(grid, rng.uniform(0, 1 / intervals, (10, intervals, causes))) for grid in grids]
    marks = rng.uniform(0, 3, 2)
    pooled = pooling.pool(parts, rows, pooling.common_edges(parts, outcome, marks), outcome, None)
    assert len(pooled.edges) < 60
    for part, own in zip(parts, rows, strict=True):
        assert_allclose(pooled[own].risk(marks, causes), part.risk(marks, causes), atol=1e-9)
