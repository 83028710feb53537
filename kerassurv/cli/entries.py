"""The time that each new row is known to have reached, for a model that was fitted with `--entry`."""

from argparse import Namespace

import numpy as np
import pandas as pd

from kerassurv import tables
from kerassurv._core.outcome import read_amounts
from kerassurv.cli.cohort_file import column, convert_durations, has_column
from kerassurv.cli.roles import Roles
from kerassurv.cli.wording import say
from kerassurv.priors.units import DAYS_IN


def read_entries(table: pd.DataFrame, roles: Roles, options: Namespace) -> np.ndarray | None:
    """In the model's unit; or None, if the risks are to count from time 0."""
    if roles.entry is None:
        if options.from_entry:
            raise ValueError("--from-entry needs --entry COLUMN, since the model was fitted without one.")
        return None
    if options.from_zero:
        return None
    if not has_column(table, roles.entry):
        raise ValueError(
            f"The risks are given each row's entry, but the table has no column {roles.entry!r}. Name the column "
            "with --entry; or, if these subjects are all at time 0, add --from-zero."
        )
    entry = column(table, roles.entry, "--entry")
    if roles.start:
        start = column(table, roles.start, "The entry is a date, so the model")
        (days,) = tables.days_between(start, entry, date_format=options.date_format)
        entry = days / DAYS_IN[roles.unit or "days"]
    clock = "count from there" if options.from_entry else "count from 0; to count from each entry, add --from-entry"
    say(f"Each risk is given no event by the row's entry, {roles.entry!r}. The times {clock}.")
    return read_amounts(convert_durations(entry, roles))
