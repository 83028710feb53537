"""Checking numbers that something is to be worked out from, after which a code among them could not be found."""

import numpy as np
import pandas as pd

from kerassurv._core.problems import Problem
from kerassurv._intake.blocks import read_number_block
from kerassurv._intake.numeric import NumericColumns
from kerassurv._intake.trust import Trust


# R writes a gap as a signalling NaN, of which NumPy would warn.
@np.errstate(invalid="ignore")
def check_numbers(
    table: pd.DataFrame, names: list[str], trust: Trust, subjects: np.ndarray | None = None
) -> list[Problem]:
    """What would block these numeric columns in a training table."""
    problems: list[Problem] = []
    if names:
        numbers = read_number_block(table, names, problems)
        columns = NumericColumns(names, numbers, table.index, np.arange(len(table)), subjects)
        columns.survey(trust.checked(names), problems)
    # The notes are about what a fit would do.
    return [problem for problem in problems if problem.blocks]
