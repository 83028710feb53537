"""A fitted scikit-survival model, or a pipeline that ends in one, as `Curves`."""

import numpy as np
import pandas as pd

from kerassurv._core.curves import Curves
from kerassurv._core.messages import listing
from kerassurv._core.origin import Origin
from kerassurv._core.types import Features
from kerassurv._intake.frames import as_table, find_columns
from kerassurv.priors.fitted_models import FittedModel, check_not_scaled, explained, thinned
from kerassurv.priors.scaling import Moments
from kerassurv.priors.stored_times import StoredTimes


def scikit_survival_curves(model: FittedModel, X: Features) -> Curves:
    features = _as_in_training(model, X)
    table = as_table(features)
    check_not_scaled(table, _training_moments(model, table))
    with explained(model, table):
        steps = model.predict_survival_function(features)
        training_times = steps[0].x
        times = thinned(training_times, len(steps))
        curves = Curves.from_survival(times, [step(times) for step in steps], interpolation="step")
    return curves.with_origin(Origin(memory=StoredTimes.of_distinct(training_times)))


def _as_in_training(model: FittedModel, X: Features) -> Features:
    """The model's own columns, in its order. An array is taken by position, since it can be taken in no other way."""
    if not isinstance(X, dict) and not hasattr(X, "columns"):
        return X
    table = as_table(X)
    if hasattr(model, "feature_names_in_"):
        names = list(model.feature_names_in_)
        found = find_columns(table, names, f"The prior, a {type(model).__name__},")
        return table[found].set_axis(names, axis=1)
    if not hasattr(model, "n_features_in_"):
        return X
    if not _is_only_numbered(table.columns):
        raise ValueError(
            f"The prior, a {type(model).__name__}, was fitted on an array, so it cannot tell which of the columns "
            f"{listing(table.columns)} is which. Refit it on a DataFrame with names, or pass a function that picks "
            "its columns in order: lambda X: ks.priors.as_curves(model, X[names].to_numpy())."
        )
    return table.to_numpy()


def _is_only_numbered(names: pd.Index) -> bool:
    return all(name in (f"{position}", f"x{position}") for position, name in enumerate(names))


def _training_moments(model: FittedModel, table: pd.DataFrame) -> dict[str, Moments]:
    """What a scaler at the head of a pipeline learned of each column."""
    scaler: FittedModel = model.steps[0][1] if hasattr(model, "steps") else None
    if getattr(scaler, "n_features_in_", None) != table.shape[1]:
        return {}
    middles = _learned(scaler, "mean_", "center_")
    # A min-max scaler knows only the ends, which are about six SDs apart.
    spreads = scaler.data_range_ / 6 if hasattr(scaler, "data_range_") else _learned(scaler, "scale_")
    return dict(zip(table.columns, map(Moments, middles, spreads, strict=True), strict=True))


def _learned(scaler: FittedModel, *names: str) -> np.ndarray:
    """The first of these attributes that has a number for each column; NaN if none has."""
    shape = (scaler.n_features_in_,)
    found = (np.asarray(getattr(scaler, name, None)) for name in names)
    return next((values for values in found if values.shape == shape), np.full(shape, np.nan))
