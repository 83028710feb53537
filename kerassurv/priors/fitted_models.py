"""What the readers of other libraries' fitted models share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kerassurv._core.messages import listing
from kerassurv.priors.scaling import Moments, check_against_training

# A model of lifelines or scikit-survival. Neither library is a dependency, so their classes cannot be named.
type FittedModel = Any

# Other libraries predict at every training time; for a large cohort those are thinned to this many cells.
_MOST_CELLS = 20_000_000


def thinned(times: ArrayLike, rows: int) -> np.ndarray:
    """The distinct times, or evenly many of them. The last is always kept."""
    distinct = np.unique(np.asarray(times, np.float64))
    stride = 1 + len(distinct) * rows // _MOST_CELLS
    return distinct[(len(distinct) - 1) % stride :: stride]


def check_not_scaled(table: pd.DataFrame, trained_on: Mapping[str, Moments]) -> None:
    names = [name for name in trained_on if name in table.columns and table[name].dtype.kind in "iuf"]
    columns = {name: table[name].to_numpy(np.float64, na_value=np.nan) for name in names}
    check_against_training({name: values for name, values in columns.items() if not np.isinf(values).any()}, trained_on)


@contextmanager
def explained(model: FittedModel, table: pd.DataFrame) -> Iterator[None]:
    """Other libraries' errors seldom name the usual causes: an absent column, or gaps."""
    try:
        yield
    except Exception as error:
        with_gaps = table.columns[table.isna().any()]
        advice = f" If it uses {listing(with_gaps, 10)}, fill their gaps first." if len(with_gaps) else ""
        raise ValueError(
            f"The prior, a {type(model).__name__}, gave no survival curves for these rows. It must predict survival, "
            f"and needs its columns as they were in its own fit.{advice} ({type(error).__name__}: {error})"
        ) from error
