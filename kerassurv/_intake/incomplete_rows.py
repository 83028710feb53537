"""`missing_strategy="drop"`: a complete-case analysis."""

import numpy as np
import pandas as pd

from kerassurv._core.messages import listing, rows_where
from kerassurv._core.outcome import Outcome
from kerassurv._core.problems import Problem
from kerassurv._intake.levels import Labels


def find_rows_to_drop(
    names: list[str], numbers: np.ndarray, labels: list[Labels], outcome: Outcome, index: pd.Index
) -> tuple[np.ndarray, list[Problem]]:
    """Return the mask of the rows with a missing value and a note of them; or, if no event is left, an error."""
    in_use = outcome.weight > 0
    is_missing = np.column_stack([np.isnan(numbers), *(each.positions < 0 for each in labels)]) & in_use[:, None]
    is_incomplete = is_missing.any(1)
    if not is_incomplete.any():
        return is_incomplete, []

    counts = pd.Series(is_missing.sum(0), [*names, *(each.name for each in labels)])
    columns = listing(counts[counts > 0].sort_values(ascending=False, kind="stable").index, 10)
    message = f'missing_strategy="drop" leaves out {rows_where(is_incomplete, index)} with a missing value in {columns}'
    if outcome.event[in_use & ~is_incomplete].any():
        return is_incomplete, [Problem(f"{message}.", (), None, np.flatnonzero(is_incomplete), blocks=False)]
    remedy = ('Use missing_strategy="impute" or "indicator", or remove the columns that are mostly missing.',)
    return np.zeros(len(outcome), bool), [Problem(f"{message}, and no event is left.", remedy)]
