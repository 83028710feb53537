"""Curves with each kind of origin, made by hand."""

import warnings

import numpy as np

import kerassurv as ks
from kerassurv._core.fingerprint import Fingerprint, HashedRows, hash_rows
from kerassurv._core.origin import Origin
from kerassurv._core.outcome import read_outcome


def remembering(curves, X, X_fitted, y_fitted):
    """Curves for `X`, as from a model that was fitted on the given rows."""
    fingerprint = Fingerprint.of(hash_rows(X_fitted.to_numpy(float)), read_outcome(y_fitted))
    return curves.with_origin(Origin(memory=HashedRows.of(fingerprint, X.to_numpy(float))))


def with_local_baseline(curves, published=(), lent=None, **more):
    lent = np.ones(len(curves), bool) if lent is None else lent
    return curves.with_origin(Origin(lent=lent, own_times=tuple(published), **more))


def only_at(times, risks):
    """Curves that give these risks, `(rows, times)` or `(rows, times, causes)`, and nothing between them."""
    curves = ks.Curves.from_incidence(times, risks)
    return curves.with_origin(Origin(own_times=tuple(map(float, times)), only_own_times=True))


def warnings_of(call):
    """What the call returns, and every UserWarning that it gives."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = call()
    return result, [each for each in caught if issubclass(each.category, UserWarning)]
