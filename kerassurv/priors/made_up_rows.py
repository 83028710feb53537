"""Rows that nobody has, for asking a model about and for publishing."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from kerassurv._core.subjects import FEWEST_TO_STORE
from kerassurv.priors.model_inputs import ModelInput

_MADE_UP_ROWS = 6_000
# In a made-up row, this share of the values come from other rows, and this share of rows get one unusual value.
_SWAPPED = 0.15
_UNUSUAL = 0.1
_EXAMPLE_SHARES = (0.5, 0.75, 0.25, 0.9, 0.1, 0.6, 0.4)


def probes_of(inputs: list[ModelInput]) -> pd.DataFrame:
    """The reference person, and then that person with one column changed, once for each main term."""
    rows = 1 + sum(len(each.probes()) for each in inputs)
    columns = {}
    start = 1
    for each in inputs:
        changed = each.probes()
        columns[each.name] = np.repeat(as_column(each, [each.usual]), rows)
        columns[each.name][start : start + len(changed)] = changed
        start += len(changed)
    return table_of_columns(columns)


def rows_around(inputs: list[ModelInput], rows: int) -> pd.DataFrame:
    """Real rows with some values from others, and a few with a value from anywhere that the equation allows."""
    rng = np.random.default_rng(0)
    own = rng.integers(rows, size=_MADE_UP_ROWS)
    surely_swapped = rng.integers(len(inputs), size=_MADE_UP_ROWS)
    gets_unusual = rng.random(_MADE_UP_ROWS) < _UNUSUAL
    columns = {}
    for place, each in enumerate(inputs):
        swapped = (surely_swapped == place) | (rng.random(_MADE_UP_ROWS) < _SWAPPED)
        values = each.values[np.where(swapped, rng.integers(rows, size=_MADE_UP_ROWS), own)]
        unusual = (surely_swapped == place) & gets_unusual
        values[unusual] = each.drawn(rng, int(unusual.sum()))
        columns[each.name] = values
    return table_of_columns(columns)


def example_rows(inputs: list[ModelInput], table: pd.DataFrame) -> Iterator[dict[str, object]]:
    """Rows of round values for worked examples, but none that one or two people match in every column."""
    used = [each for each in inputs if each.main_terms()]
    given: list[dict[str, object]] = []
    for share in _EXAMPLE_SHARES:
        row: dict[str, object] = {each.name: each.made_up(share) for each in used}
        matches = np.all([table[name].to_numpy() == value for name, value in row.items()], axis=0).sum()
        if row not in given and not 0 < matches < FEWEST_TO_STORE:
            given.append(row)
            yield row


def as_column(model_input: ModelInput, values: Sequence[object]) -> np.ndarray:
    return np.array(values, model_input.values.dtype)


def table_of_columns(columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    return pd.DataFrame(columns, copy=False)
