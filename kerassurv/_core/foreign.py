"""Tables and columns of other libraries, such as polars and pyarrow, as those of pandas."""

from typing import Any

import numpy as np
import pandas as pd

# Marks, in `attrs`, a table whose index is only a count.
FROM_ARRAYS = "from_arrays"
_FAMILIAR = (pd.DataFrame, pd.Series, pd.Index, np.ndarray, list, tuple, dict)


def to_pandas(value: Any) -> Any:
    """A DataFrame or Series for any frame or series that narwhals knows, lazy ones too. Anything else is unchanged.

    Such rows have no labels, so the result's index is marked as only a count.
    """
    if isinstance(value, _FAMILIAR) or pd.api.types.is_scalar(value):
        return value
    import narwhals

    wrapped = narwhals.from_native(value, pass_through=True, allow_series=True)
    if isinstance(wrapped, narwhals.LazyFrame):
        wrapped = wrapped.collect()
    if not isinstance(wrapped, narwhals.DataFrame | narwhals.Series):
        return value
    converted = wrapped.to_pandas()
    converted.index = pd.RangeIndex(len(converted))
    if isinstance(converted, pd.Series) and not converted.name:
        converted.name = None
    converted.attrs = {FROM_ARRAYS: True}
    return converted
