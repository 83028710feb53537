"""Codes and slips in the columns that a prior reads. It remembers no rows, so they are judged as in training."""

import warnings
from contextlib import suppress

import pandas as pd

from kerassurv._core.problems import Problem
from kerassurv._core.types import Features, PriorLike
from kerassurv._intake.columns import holds_words
from kerassurv._intake.parts import table_in
from kerassurv._intake.raw_numbers import check_numbers
from kerassurv._intake.trust import Trust
from kerassurv.priors.base import Prior
from kerassurv.priors.equations import Equation
from kerassurv.priors.from_lifelines import is_from_lifelines, training_moments
from kerassurv.priors.inputs import Inputs
from kerassurv.priors.predictor import LinearPredictor
from kerassurv.priors.scaling import is_vouched
from kerassurv.priors.scores import RiskScore


def check_inputs(prior: PriorLike, X: Features) -> list[Problem]:
    """A `SurvivalNet` checks its own rows, and what a function reads cannot be told."""
    while isinstance(prior, Prior) and hasattr(prior, "prior"):
        prior = prior.prior
    is_fitted_elsewhere = is_from_lifelines(prior) or hasattr(prior, "predict_survival_function")
    if not is_fitted_elsewhere and not isinstance(prior, Equation | RiskScore):
        return []

    table = table_in(X)
    table = table.loc[:, ~table.columns.duplicated(keep=False)]
    read = _columns_fitted_on(prior) if is_fitted_elsewhere else _columns_evaluated(prior, table)
    names = [name for name in table.columns if name in read and not is_vouched(name)]
    names = [name for name in names if table[name].dtype != "category" and not holds_words(table[name])]
    return check_numbers(table, names, Trust.of((), names))


def _columns_fitted_on(model: object) -> set[str]:
    return set(training_moments(model) if is_from_lifelines(model) else getattr(model, "feature_names_in_", ()))


def _columns_evaluated(prior: object, table: pd.DataFrame) -> set[str]:
    formula = prior.score if isinstance(prior, RiskScore) else prior
    # Without rows, no value can stop it before it has asked for every column. Its errors come when it is applied.
    inputs = Inputs.of(table.iloc[:0])
    if isinstance(formula, Equation | LinearPredictor):
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            formula.evaluate(inputs)
    return set(inputs.columns.as_numbers)
