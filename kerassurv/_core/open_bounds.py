"""Censoring intervals with no upper bound, which is how interval-censored data record right-censoring."""

import numpy as np
import pandas as pd

from kerassurv._core.numbers import parse_numbers


def is_open_bound(upper: pd.Series) -> np.ndarray:
    """Return which upper bounds are blank or infinite. Text that is not a number is neither."""
    values, words, unclear = parse_numbers(upper)
    return (np.isnan(values) & ~words & ~unclear) | (values == np.inf)


def close_open_bounds(upper: pd.Series, lower: pd.Series, event: np.ndarray) -> tuple[pd.Series, np.ndarray]:
    """Return each row's time and event, with a row that has no upper bound censored at its lower bound.

    A blank upper bound beside an event is left as it is, since it may be a missing value.
    """
    is_censored = is_open_bound(upper) & ((event == 0) | (parse_numbers(upper).values == np.inf))
    if not is_censored.any():
        return upper, event
    time = upper.astype(object).mask(is_censored, parse_numbers(lower).values)
    return time, np.where(is_censored, 0, event)
