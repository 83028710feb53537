"""A set of pairs of an event and another row, held in memory linear in the rows."""

import numpy as np

from kerassurv.metrics.dominance import running_sum


class Pairs:
    """Event `i` is paired with `rows[start[i]:]`. A pair's weight is its event's weight times its row's.

    Args:
        rows: Row numbers, in an order that makes each event's partners a tail of them.
        start: Where each event's partners start, `(events,)`.
        event_weight: `(weightings, events)`.
        row_weight: `(weightings, rows)`, or `(1, rows)` if it is the same in every weighting.
        by_row: Whether to keep totals for the rows as well as for the events.

    Attributes:
        by_event: The weight of the rows in each event's concordant pairs, once they have been counted.
        by_row: The weight of the events in each row's concordant pairs. It has no weightings unless `by_row`.
    """

    def __init__(
        self, rows: np.ndarray, start: np.ndarray, event_weight: np.ndarray, row_weight: np.ndarray, by_row: bool
    ) -> None:
        self.rows = rows
        self.start = start
        self.event_weight = event_weight
        self.row_weight = row_weight
        self.by_event = np.zeros((len(row_weight), len(start)))
        self.by_row = np.zeros((len(event_weight) if by_row else 0, len(rows)))

    def all_by_event(self) -> np.ndarray:
        """What `by_event` would be if every pair were concordant."""
        partners = len(self.rows) - self.start
        return running_sum(self.row_weight[:, ::-1])[:, partners]

    def all_by_row(self) -> np.ndarray:
        """What `by_row` would be if every pair were concordant."""
        return np.cumsum(tally(self.start, self.event_weight, len(self.rows)), 1)


def tally(places: np.ndarray, weight: np.ndarray, size: int) -> np.ndarray:
    """Each weighting's sum at each place below `size`: `(weightings, items)` to `(weightings, size)`."""
    sums = [np.bincount(places, each, size)[:size] for each in weight]
    return np.reshape(sums, (len(weight), size))
