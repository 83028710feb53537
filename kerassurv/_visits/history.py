"""What was known of a subject at a time: each column's last measurement, its age, and its last change."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from kerassurv._core.problems import Problem
from kerassurv._intake.columns import is_nominal, read_levels, read_numbers
from kerassurv._intake.raw_numbers import check_numbers
from kerassurv._intake.trust import Trust

_NO_ROW = -1


class History:
    """Measurements in order of subject and time. Of two rows with the same time, the later in the table is newer."""

    def __init__(self, table: pd.DataFrame, subject: np.ndarray, time: np.ndarray) -> None:
        self._table = table
        self._order = np.lexsort((time, subject))
        self.subject = subject[self._order]
        self.time = time[self._order]
        self._first_of_subject = np.searchsorted(self.subject, self.subject)

    def latest(self, subject: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The place of each subject's last row at or before each time; negative if there is none."""
        # NumPy orders complex numbers by their real parts first.
        place = np.searchsorted(self.subject + 1j * self.time, subject + 1j * time, side="right") - 1
        return np.where(self.subject[place] == subject, place, _NO_ROW)

    def check(self, summarised: list[str], trust: Trust) -> list[Problem]:
        """A code such as 999 would go into the next change, where no later check could find it."""
        names = [name for name, column in self._table.items() if name in summarised and _holds_numbers(column)]
        if not check_numbers(self._table, names, trust):
            return []
        # One subject's value, repeated at each visit, is no heap. Allowing for that is slow, so it comes second.
        subject = np.empty_like(self.subject)
        subject[self._order] = self.subject
        return check_numbers(self._table, names, trust, subject)

    def columns(self, place: np.ndarray, now: np.ndarray, summarised: list[str]) -> Iterator[tuple[str, pd.Series]]:
        """Each column as it stood at these places, from `latest`, and after it any summaries of its past."""
        for name, column in self._table.items():
            has_changes = name in summarised and _holds_numbers(column)
            if has_changes and column.dtype.kind not in "biuf":
                column = pd.Series(read_numbers(column))
            last_measured = self._last_measured(column)
            current = last_measured[place]
            yield name, self._values(column, current)
            if name not in summarised:
                continue
            yield f"{name}_age", pd.Series(np.where(current >= 0, now - self.time[current], np.nan))
            if has_changes:
                yield f"{name}_change", self._change(column, current, last_measured)

    def _last_measured(self, column: pd.Series) -> np.ndarray:
        """For each place, the last one of its subject so far that has a value."""
        measured = _is_measured(column)[self._order]
        last = np.maximum.accumulate(np.where(measured, np.arange(len(measured)), _NO_ROW))
        return np.where(last >= self._first_of_subject, last, _NO_ROW)

    def _values(self, column: pd.Series, place: np.ndarray) -> pd.Series:
        rows = np.where(place >= 0, self._order[place], _NO_ROW)
        return pd.Series(column.array.take(rows, allow_fill=True))

    def _change(self, column: pd.Series, current: np.ndarray, last_measured: np.ndarray) -> pd.Series:
        """From the measurement before. It is 0 after the first, since no change has been seen."""
        values = column.to_numpy(np.float64, na_value=np.nan)[self._order]
        previous = np.where(current > self._first_of_subject[current], last_measured[current - 1], _NO_ROW)
        change = np.where(previous >= 0, values[current] - values[previous], 0.0)
        return pd.Series(np.where(current >= 0, change, np.nan))


def _holds_numbers(column: pd.Series) -> bool:
    """As a fit would take it: numbers stay numbers with a text such as "n/a" among them."""
    return column.dtype.kind not in "mM" and not is_nominal(column)


def _is_measured(column: pd.Series) -> np.ndarray:
    """A blank, or a text such as "n/a", is no measurement."""
    if column.dtype.kind in "biufmM":
        return column.notna().to_numpy()
    return read_levels(column)[0] >= 0
