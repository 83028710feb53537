"""Arrays that give the outcome away: by how long a sequence is, or by a column of a plain vector."""

from collections.abc import Iterator

import numpy as np

from kerassurv._core.outcome import Outcome
from kerassurv._core.problems import Option, Problem
from kerassurv._intake.arrays import ArrayInput
from kerassurv._intake.leakage import Candidates, find_leaks, sample_for_leaks
from kerassurv._intake.parts import TEXT

_LENGTH = "length"
# A longer vector is a signal or an embedding, whose columns nobody chose.
_MOST_COLUMNS = 500


def check_array_leaks(described: ArrayInput, values: np.ndarray, outcome: Outcome) -> Iterator[Problem]:
    """`outcome` has no start/stop rows, along which a history may well grow with time."""
    if described.dtype == TEXT or values.ndim > 3:
        return
    as_columns = values.reshape(len(values), -1) if values.ndim < 3 else values[:, :0, 0]
    if described.ids is not None or as_columns.shape[1] > _MOST_COLUMNS:
        as_columns = as_columns[:, :0]
    rows = sample_for_leaks(outcome, as_columns.shape[1] + 1)
    names = [f"column {name!r}" for name in described.columns or range(as_columns.shape[1])][: as_columns.shape[1]]
    candidates = as_columns[rows].astype(np.float64)
    if values.ndim == 3 or (values.ndim == 2 and (described.takes_whole_numbers or described.shape == (None,))):
        names.append(_LENGTH)
        candidates = np.column_stack([candidates, _lengths(values[rows])])
    if not names:
        return

    no_labels = Candidates([], np.zeros((len(rows), 0)))
    for leak in find_leaks(Candidates(names, candidates), no_labels, outcome[rows]):
        _, _, how = leak.what.partition(" of `X` ")
        cure = "keep only the steps from before then, or use ks.landmarks" if leak.column == _LENGTH else "drop it"
        trusting = Option("trusted", (described.name,))
        remedy = (f"An input must be known when follow-up starts, so {cure}. If it was known then, ", trusting, ".")
        yield Problem(f"The {leak.column} of the input {described.name!r} {how}", remedy, described.name)


def _lengths(sequences: np.ndarray) -> np.ndarray:
    """The number of steps that are not padding, which is the commonest value at their ends."""
    steps = sequences.reshape(*sequences.shape[:2], -1)
    ends, counts = np.unique(steps[:, [0, -1]], return_counts=True)
    return (steps != ends[counts.argmax()]).any(2).sum(1)
