"""Which rows are one person's. Rare levels and stored statistics count people, which clusters need not be."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kerassurv._core.outcome import Outcome

# So few subjects, of so many rows each, are centres and not people.
_MAX_CENTRES = 10
_MIN_CENTRE_ROWS = 20
_PAIR_SIZE = 2


def identify_people(outcome: Outcome, subject: np.ndarray | None) -> np.ndarray | None:
    """Return `subject`, or None if each row of `outcome` that has weight is a person of its own."""
    if subject is None:
        return None
    in_use = replace(outcome, subject=subject)[outcome.expanded_rows]
    count = in_use.subject_count
    are_centres = count <= _MAX_CENTRES and len(in_use) > _MIN_CENTRE_ROWS * count
    return None if count == len(in_use) or are_centres else subject


def are_groups_people(grouped: Outcome) -> bool:
    """Whether each group in `grouped.subject` can be one person, and not a cluster such as a centre.

    Unless they are start/stop rows, a person's rows repeat one outcome, or are a pair, as two eyes are.
    """
    in_use = grouped[grouped.weight > 0]
    groups = pd.DataFrame({"time": in_use.time, "event": in_use.event}).groupby(in_use.subject_numbers)
    return bool(groups.size().max() <= _PAIR_SIZE or groups.nunique().to_numpy().max() == 1)


def select_people(people: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if people is None else people[rows]
