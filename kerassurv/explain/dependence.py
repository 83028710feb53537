"""Partial dependence (Friedman 2001): the mean risk when one column is set to each of several values."""

import numpy as np
import pandas as pd

from kerassurv._core.causes import Cause
from kerassurv._core.first_entry import require_observed
from kerassurv._core.messages import check_count
from kerassurv._core.problems import prefixed
from kerassurv._core.types import Column, Features
from kerassurv._intake.columns import is_nominal, read_levels, read_numbers
from kerassurv._intake.frames import as_table, find_columns
from kerassurv.explain.inspection import profile_of, require_a_table
from kerassurv.explain.made_up_rows import Model, Predict, predictor, stacked_with, unchecked_predictor, without_checks
from kerassurv.metrics.times import onto_curves, read_times
from kerassurv.priors.causes import on_its_own

_MOST_VALUES = 20


def partial_dependence(
    model: Model,
    X: Features,
    column: str,
    time: float,
    values: Column | None = None,
    cause: Cause = None,
    max_rows: int = 1_000,
) -> pd.DataFrame:
    """The mean risk by `time` if every row had each of `values` in `column`.

    The model's checks of values apply to the real rows and to each of your own `values`. They do not apply to the
    made-up tables, in which the whole column holds one value.

    Args:
        model: A fitted `SurvivalNet`, or anything whose `predict`, or which itself, turns rows into `Curves`.
        X: The rows to average over, `(rows, columns)`.
        column: The column to set.
        time: The horizon.
        values: What to set it to. By default they are its 20 commonest levels, or 20 quantiles from the 2.5th to
            the 97.5th percentile.
        cause: The cause whose risk is wanted, by number or label. If it is left out, any event counts.
        max_rows: The most rows to use. They are drawn at random, the same ones every time.

    Returns:
        A DataFrame with columns `value` and `risk`.

    Example:
        >>> X = pd.DataFrame({"age": [50, 60, 70], "smoker": [0, 1, 0]})
        >>> def model(rows):
        ...     return ks.Curves.from_incidence([10], rows["age"] / 500 + 0.1 * rows["smoker"])
        >>> ks.explain.partial_dependence(model, X, "smoker", time=10).round(2)
        smoker  value  risk
        0         0.0  0.12
        1         1.0  0.22
    """
    model, cause = on_its_own(model, cause)
    require_a_table(model, "partial_dependence")
    check_count("max_rows", max_rows)
    table = as_table(X)
    (name,) = find_columns(table, [column], "partial_dependence")
    sample = table.sample(min(max_rows, len(table)), random_state=0)
    checking = predictor(model, X)
    real = checking(sample)
    (read_at,) = onto_curves(read_times(time), real)
    if profile_of(model) is not None:
        require_observed(real, read_at)
    cause = real.cause_number(cause)

    tried = pd.Series(_default_values(table[name]) if values is None else values).reset_index(drop=True)
    if tried.empty:
        raise ValueError(f"There is no value to set column {name!r} to.")
    if values is not None and without_checks(model) is not model:
        _check_values(checking, sample, name, tried)

    curves = unchecked_predictor(model, X)(stacked_with(sample, name, tried.repeat(len(sample)).array))
    risk = curves.risk(read_at, cause).reshape(len(tried), len(sample))
    return pd.DataFrame({"value": tried, "risk": risk.mean(1)}).rename_axis(columns=name)


def _default_values(column: pd.Series) -> pd.Series | np.ndarray:
    if not is_nominal(column):
        levels = np.linspace(0.025, 0.975, _MOST_VALUES)
        return np.unique(np.nanquantile(read_numbers(column), levels, method="inverted_cdf"))
    codes = read_levels(column)[0]
    present = codes >= 0
    _, first_rows, counts = np.unique(codes[present], return_index=True, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_VALUES]
    return column[present].iloc[first_rows[commonest]]


def _check_values(checking: Predict, sample: pd.DataFrame, name: str, values: pd.Series) -> None:
    """Let the model see each value once among real rows, where it is judged alone and not as a whole column."""
    made_up = stacked_with(sample.iloc[:1], name, values.array)
    made_up.index = pd.Index([f"values[{number}]" for number in range(len(values))])
    with prefixed("Among the `values` for partial_dependence: "):
        checking(pd.concat([sample, made_up]))
