"""Telling codes that are written in digits, such as ICD-9's, from measurements that are held as text."""

import re
from typing import Literal

import numpy as np

from kerassurv._core.labels import clean, is_placeholder
from kerassurv._core.subjects import FEWEST_TO_STORE

_CODE = re.compile(r"[0-9]+(\.[0-9]+)?")
_ZERO_PADDED = re.compile(r"0[0-9]")
# Up to here, a level for each value costs little even if the values are a quantity.
_MAX_VALUES_ALWAYS_CODES = 10


def is_code(text: str) -> bool:
    return _CODE.fullmatch(text) is not None


def classify_numerals(distinct: np.ndarray, counts: np.ndarray) -> Literal["codes", "numbers", "ambiguous"]:
    """Classify a column with no words from its `distinct` values and their row `counts`.

    It is ambiguous if its values repeat and are evenly spaced, as both ages and the numbers of centres are.
    """
    known = np.array([not is_placeholder(clean(value)) for value in distinct], bool)
    if not all(isinstance(value, str) and is_code(value.strip()) for value in distinct[known]):
        return "numbers"
    if any(_ZERO_PADDED.match(text.strip()) for text in distinct[known]):
        return "codes"

    values = distinct[known].astype(np.float64)
    counts = counts[known]
    is_repeated = counts >= FEWEST_TO_STORE
    if np.isin(values, (0, 1)).all() or counts[is_repeated].sum() <= counts.sum() / 2:
        return "numbers"
    if len(values) <= _MAX_VALUES_ALWAYS_CODES:
        return "codes"
    steps = np.diff(np.unique(values[is_repeated]))
    if len(steps) < 2:
        # A measurement with a point mass, such as a dose that is mostly 0.
        return "numbers"
    # A rounded measurement takes neighbouring values of its grid. Codes are scattered over theirs.
    return "ambiguous" if np.median(steps) < 2.5 * steps.min() else "codes"
