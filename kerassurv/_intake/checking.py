"""`ks.check`: all that a fit would refuse or warn of, before there is a model."""

from collections.abc import Iterator

import pandas as pd

from kerassurv._core.alignment import row_labels
from kerassurv._core.messages import listing
from kerassurv._core.problems import Problem, as_frame
from kerassurv._core.types import Column, Features, Outcomes
from kerassurv._intake.array_profile import inspect_array_cohort, read_inputs
from kerassurv._intake.cohort import inspect_cohort
from kerassurv._intake.frames import as_table
from kerassurv._intake.options import DataOptions
from kerassurv._intake.parts import holds_arrays, slots_in
from kerassurv._intake.trust import Trusted


def check(
    X: Features, y: Outcomes, trusted: Trusted = (), sample_weight: Column | None = None, weight_type: str | None = None
) -> pd.DataFrame:
    """Everything that `SurvivalNet.fit` would refuse or warn of in these features and outcomes.

    It trains nothing, and does not load TensorFlow.

    Args:
        X: The features, as `fit` takes them. They may be a backbone's arrays, though only `fit` can tell whether
            those suit the backbone.
        y: The outcomes, from `ks.outcomes`.
        trusted: Columns that you vouch for, or `"all"`. The checks of values and of leaks pass them.
        sample_weight: One weight per row. Rows of weight 0 are not checked.
        weight_type: `"frequency"` or `"sampling"`, as in `SurvivalNet`.

    Returns:
        One row per problem, and none if all is well: its `column`, how many `rows` it touches, the `problem`
        in words, and its `remedy`.

    Example:
        >>> X, y = ks.datasets.load("gbsg")
        >>> len(ks.check(X, y))
        0
        >>> X.loc[:9, "age"] = 999
        >>> ks.check(X.assign(years=y["time"] / 365), y)[["column", "rows"]]
          column  rows
        0    age    10
        1  years   686
    """
    options = DataOptions(weight_type)
    if holds_arrays(X):
        given = read_inputs(X, slots_in(X))
        X = given.parts.table
        problems = inspect_array_cohort(given, y, sample_weight, None, trusted, options)[1]
    else:
        problems = inspect_cohort(X, y, sample_weight, trusted=trusted, options=options)[1]
    return as_frame([*problems, *_note_order(X, y)], len(as_table(X)))


def _note_order(X: Features, y: Outcomes) -> Iterator[Problem]:
    """Outcomes made from bare arrays pair up by position, which is wrong if the table was shuffled in between."""
    index = row_labels(X)
    if index is None or row_labels(y) is not None or index.dtype.kind not in "iu" or index.is_monotonic_increasing:
        return
    what = f"The index of `X` is out of order ({listing(index)}), and `y` has none, so their rows pair up by position."
    remedy = (
        "Check that `y` was taken from the table in this same order. Made from its columns, `y` keeps the index.",
    )
    yield Problem(what, remedy, blocks=False)
