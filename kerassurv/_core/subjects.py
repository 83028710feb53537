"""Rows that belong to one subject. A subject's rows are one piece of evidence, however many there are."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csgraph

from kerassurv._core.messages import rows_where
from kerassurv._core.problems import Option, Problem, Refusal

# No number or text that a model stores may rest on fewer subjects than this.
FEWEST_TO_STORE = 3


def read_subjects(column: pd.Series) -> np.ndarray:
    """A number from 0 for each row's subject."""
    codes, labels = pd.factorize(column)
    if labels.dtype.kind not in "biufmM":
        trimmed = labels.astype(str).str.strip()
        codes = np.append(pd.factorize(trimmed.where(trimmed != ""))[0], -1)[codes]
    missing = codes < 0
    if missing.any():
        what = f"Column {column.name!r} names no subject in {rows_where(missing, column.index)}."
        remedy = ("Fill it in, or ", Option("skip_incomplete"), ".")
        raise Refusal(Problem(what, remedy, str(column.name), np.flatnonzero(missing)))
    return codes


def join(first: np.ndarray | None, second: np.ndarray) -> np.ndarray:
    """Subjects such that two rows share one if either numbering says so. None gives each row its own."""
    if first is None:
        return second
    offset = first.max() + 1
    size = offset + second.max() + 1
    links = coo_array((np.ones(len(first), bool), (first, second + offset)), shape=(size, size))
    return csgraph.connected_components(links, directed=False)[1][first].astype(np.int64)


def count_by(groups: np.ndarray, subjects: np.ndarray | None, size: int) -> np.ndarray:
    """How many different subjects each of `size` groups holds. `groups` numbers each row's group from 0."""
    return np.bincount(groups[first_rows(groups, subjects)], minlength=size)


def first_rows(values: np.ndarray, subjects: np.ndarray | None) -> np.ndarray:
    """A mask that leaves out each row whose value an earlier row of its subject has."""
    if subjects is None:
        return np.ones(len(values), bool)
    return ~pd.DataFrame({"value": values, "subject": subjects}).duplicated().to_numpy()


def has_varying_weights(weight: np.ndarray, subjects: np.ndarray) -> bool:
    """Return whether two rows of one subject have different weights above 0."""
    largest = np.zeros(subjects.max(initial=0) + 1)
    np.maximum.at(largest, subjects, weight)
    return bool(((weight > 0) & (weight < largest[subjects])).any())


def compute_sandwich_variance(
    parts: np.ndarray, weight: np.ndarray, subjects: np.ndarray | None, copies: np.ndarray
) -> float:
    """Return the sandwich variance of `weight @ parts`, for centred `parts` and independent subjects.

    It sums within each subject and then squares. `copies` is `Outcome.subject_copies`.
    """
    influence = weight * parts / np.sqrt(copies)
    return float(np.sum((influence if subjects is None else np.bincount(subjects, influence)) ** 2))
