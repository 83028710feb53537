import numpy as np
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.utils import get_tags

import kerassurv as ks


def test_scikit_learn_is_told_that_gaps_and_text_are_taken():
    net = ks.SurvivalNet(hidden=())
    allowed = get_tags(net).input_tags
    assert allowed.allow_nan and allowed.string and allowed.categorical

    # This selector refuses NaN unless its estimator's tags allow it.
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    y = ks.outcomes(rng.exponential(np.exp(-X[:, 1])), np.ones(200))
    X[::10] = np.nan
    selector = SequentialFeatureSelector(net, n_features_to_select=1, cv=2).fit(X, y)
    assert selector.get_support().tolist() == [False, True]
