"""Start/stop rows: one subject's follow-up, cut into stretches that come one after another.

A subject's rows can also run side by side, as two eyes, the members of a family, copies and landmarks do. Those
start together, or overlap as a rule. Start/stop rows meet end to end, and an overlap among them is a mistake.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kerassurv._core.messages import rows_where
from kerassurv._core.problems import Option, Problem

# Fewer overlaps than this are no pattern, so they are taken for mistakes.
_FEWEST_IN_A_PATTERN = 5
# As a share of a row's length. Days counted with both ends included miss each other by one.
_NEAR_THE_END = 0.05
_SIDE_BY_SIDE = " If they run side by side, as two eyes do, give each its own subject, and pass the person as groups=."


@dataclass(frozen=True)
class Succession:
    """Each row that has an earlier row of its subject, paired with the last such row.

    Attributes:
        order: Every row, by subject and then by entry.
        earlier, later: The row numbers of each pair.
        gap: From the earlier row's end to the later row's entry. It is negative where they overlap.
        start_together: Whether the two have the same entry.
        meet: Whether the later starts at the earlier's end, or about there.
    """

    order: np.ndarray
    earlier: np.ndarray
    later: np.ndarray
    gap: np.ndarray
    start_together: np.ndarray
    meet: np.ndarray

    @classmethod
    def of(cls, subject: np.ndarray, entry: np.ndarray, time: np.ndarray) -> Succession:
        order = np.lexsort((time, entry, subject))
        same_subject = subject[order[1:]] == subject[order[:-1]]
        earlier = order[:-1][same_subject]
        later = order[1:][same_subject]
        gap = entry[later] - time[earlier]
        meet = np.abs(gap) <= _NEAR_THE_END * (time[earlier] - entry[earlier])
        return cls(order, earlier, later, gap, entry[later] == entry[earlier], meet)

    @property
    def is_start_stop(self) -> bool:
        """Whether the rows are meant to come one after another, even if some of them fail to."""
        staggered = np.count_nonzero(~self.start_together)
        if self.meet.any() and 2 * np.count_nonzero(self.meet) >= staggered:
            return True
        overlapping = np.count_nonzero(self.gap < 0)
        return bool(2 * staggered > len(self.gap) and overlapping < _FEWEST_IN_A_PATTERN)

    def overlaps(self, index: pd.Index) -> list[Problem]:
        rows = np.sort(self.later[self.gap < 0])
        if not len(rows):
            return []
        what = f"A subject's start/stop rows overlap in {_named(rows, index)}: each starts before another has ended."
        remedy = "Each row must start at or after the end of the one before, so correct the times or drop the repeats."
        return [Problem(what, (remedy + _SIDE_BY_SIDE,), "entry", rows)]

    def after_an_event(self, event: np.ndarray, index: pd.Index) -> list[Problem]:
        starts_a_subject = np.ones(len(event), bool)
        starts_a_subject[self.later] = False
        ended = event[self.order] > 0
        events_before = np.cumsum(ended) - ended
        before_the_subject = np.maximum.accumulate(events_before * starts_a_subject[self.order])
        rows = np.sort(self.order[events_before > before_the_subject])
        if not len(rows):
            return []
        what = f"Follow-up goes on after the subject's event in {_named(rows, index)}."
        remedy = (
            "An event belongs on a subject's last row only. To model the first event, ",
            Option("skip_incomplete"),
            ". To forecast the next of repeated events, ",
            Option("landmarks"),
            ".",
        )
        return [Problem(what, remedy, "event", rows)]


def _named(rows: np.ndarray, index: pd.Index) -> str:
    return rows_where(np.bincount(rows, minlength=len(index)), index)
