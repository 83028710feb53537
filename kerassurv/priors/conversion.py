"""The one conversion from any prior to `Curves`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kerassurv._core.alignment import check_same_rows
from kerassurv._core.curves import Curves
from kerassurv._core.outcome import read_outcome
from kerassurv._core.problems import refuse
from kerassurv._core.targets import check_prior_rows
from kerassurv._core.types import Column, Features, Outcomes, PriorLike
from kerassurv._intake.parts import holds_arrays, table_in
from kerassurv._intake.trust import Trust, Trusted
from kerassurv.priors.base import Bound, Prior
from kerassurv.priors.from_lifelines import is_from_lifelines, lifelines_curves
from kerassurv.priors.from_scikit_survival import scikit_survival_curves
from kerassurv.priors.raw_inputs import check_inputs
from kerassurv.priors.scaling import vouching


def as_curves(
    prior: PriorLike,
    X: Features,
    y: Outcomes | None = None,
    sample_weight: Column | None = None,
    trusted: Trusted = (),
    *,
    weight_type: str | None = None,
) -> Curves:
    """A prior's curves for the rows of `X`.

    Args:
        prior: Anything in `ks.priors`; a fitted `SurvivalNet`, lifelines or scikit-survival model;
            `Curves`; or a function from `X` to `Curves`.
        X: The rows, `(rows, columns)`. They may also be a backbone's arrays: a model of tables then reads the
            table beside them.
        y: Their outcomes, for a prior that leaves the shape of its baseline, or some causes, to local data.
            Without them, an equation answers only at its published times.
        sample_weight: `(rows,)`. Rows of weight 0 get curves, but their outcomes are not used.
        trusted: Columns that look scaled, or seem to hold codes or slips, but are right; or `"all"`.
        weight_type: `"frequency"` or `"sampling"`, as in `ks.evaluate`. It decides only how much the local baseline
            is smoothed, so unequal integers of no stated type are taken as frequencies.

    Returns:
        One curve for each row.

    Example:
        >>> X, y = ks.datasets.load("gbsg")
        >>> equation = ks.priors.load(ks.datasets.prior_file(), cohort_unit="days")
        >>> ks.priors.as_curves(equation, X)[:2].risk(1825).round(2)
        array([0.31, 0.73])
        >>> ks.priors.as_curves(equation, X, y)[:2].risk(365).round(2)
        array([0.04, 0.14])
    """
    outcome = None
    if y is not None:
        outcome = read_outcome(y, sample_weight, weight_type)
        if _count_rows(X) != len(outcome):
            raise ValueError(f"`X` has {_count_rows(X):,} rows, but `y` has {len(outcome):,}.")
        check_same_rows(_tabular(X), y, "`X` and `y`")
    # A prior of arrays has no table to name columns in.
    columns = list(table_in(X).columns) if trusted is not None and np.array(trusted, object).size else []
    with vouching(Trust.of(trusted, columns)):
        bound = as_prior(prior).bind(X)
        refuse(check_inputs(prior, X))
        return bound(outcome)


def as_prior(prior: PriorLike) -> Prior:
    """Any accepted form of prior as a `Prior`."""
    if isinstance(prior, Prior):
        return prior if prior.scope is None else prior.scope.around(prior)
    if isinstance(prior, Curves):
        return _Complete(lambda _: prior)
    if is_from_lifelines(prior):
        return _of_tables(partial(lifelines_curves, prior))
    if hasattr(prior, "predict_survival_function"):
        return _of_tables(partial(scikit_survival_curves, prior))
    if hasattr(prior, "predict"):
        # Only a `SurvivalNet` says that it has no backbone. Any other object is given the rows as they came.
        return _of_tables(prior.predict) if getattr(prior, "backbone", True) is None else _Complete(prior.predict)
    if callable(prior):
        return _Complete(prior)
    raise ValueError(
        f"A prior cannot be a bare {type(prior).__name__}. Say what its numbers are, with ks.priors.Risks, "
        "ks.priors.RiskScore or Curves.from_survival; or open a file with ks.priors.load or ks.load."
    )


class _Complete(Prior):
    """A model that gives whole curves without the local outcomes."""

    def __init__(self, predict: Callable[[Features], object]) -> None:
        self._predict = predict

    def bind(self, X: Features) -> Bound:
        curves = self._predict(X)
        if not isinstance(curves, Curves):
            raise ValueError(
                f"The prior must predict Curves, but gave {type(curves).__name__}. Wrap it in a function that "
                "calls Curves.from_survival or ks.models.predict; or, if it gives a score, in ks.priors.RiskScore."
            )
        check_prior_rows(curves, _count_rows(X), _tabular(X))
        return lambda _: curves


def _of_tables(predict: Callable[[Features], object]) -> Prior:
    return _Complete(lambda X: predict(_tabular(X)))


def _tabular(X: Features) -> Features:
    return table_in(X) if holds_arrays(X) else X


def _count_rows(X: Features) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(table_in(X))
