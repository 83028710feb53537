"""Asking a model about rows that nobody has: real ones with some columns shuffled or set."""

import copy
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kerassurv._core.curves import Curves
from kerassurv._core.types import Features
from kerassurv._intake.trust import Trust
from kerassurv.priors import Prior, as_curves
from kerassurv.priors.scaling import vouching

# A prior, a lifelines or scikit-survival model, or anything whose `predict`, or which itself, turns rows into `Curves`.
type Model = Any
Predict = Callable[[pd.DataFrame], Curves]


def predictor(model: Model, X: Features) -> Predict:
    """The model's predictions for a table. It gets a DataFrame or an array, as it would have got `X`."""
    if isinstance(model, Prior) or hasattr(model, "predict_survival_function"):
        return partial(as_curves, model)
    predict = model.predict if hasattr(model, "predict") else model
    if isinstance(X, np.ndarray):
        return lambda table: predict(table.to_numpy())
    return predict


def unchecked_predictor(model: Model, X: Features) -> Predict:
    """As `predictor`, for made-up rows, which can look like mistakes."""
    predict = predictor(without_checks(model), X)

    def vouched_for(table: pd.DataFrame) -> Curves:
        with vouching(Trust(frozenset(), everything=True)):
            return predict(table)

    return vouched_for


def without_checks(model: Model) -> Model:
    """A copy of the model that takes any values, or the model itself."""
    if inspect.ismethod(model) and hasattr(model.__self__, "trusted"):
        return getattr(without_checks(model.__self__), model.__name__)
    if hasattr(model, "trusted"):
        trusting = copy.copy(model)
        trusting.trusted = "all"
        return trusting
    if _ends_in_checks(model):
        *first_steps, (name, last_step) = model.steps
        pipeline = copy.copy(model)
        pipeline.steps = [*first_steps, (name, without_checks(last_step))]
        return pipeline
    return model


def stacked_with(table: pd.DataFrame, name: str, values: ArrayLike) -> pd.DataFrame:
    """As many copies of the table as `values` fill, one under another, with those values in one column."""
    copies = np.size(values) // len(table)
    stacked = pd.concat([table] * copies, ignore_index=True)
    stacked[name] = values
    return stacked


def _ends_in_checks(model: Model) -> bool:
    """Whether this is a scikit-learn pipeline whose last step checks its values."""
    steps = getattr(model, "steps", None)
    return isinstance(steps, list) and hasattr(steps[-1][1], "trusted")
