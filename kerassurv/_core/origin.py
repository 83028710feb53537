"""What a set of curves was made from, as far as that bears on scoring them or borrowing from them."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from kerassurv._core.outcome import Outcome
from kerassurv._core.roundoff import snap
from kerassurv._core.types import Rows

# A time this close to a published one counts as it: 1,825 days are five years.
PUBLISHED_TIME_TOLERANCE = 0.005


class Memory(Protocol):
    """What a model remembers of its training rows, beside the rows that it was asked about."""

    def __getitem__(self, rows: Rows) -> Memory: ...

    def share_seen(self, outcome: Outcome) -> float:
        """The share of the rows that it was fitted on; 0 unless that is plain."""
        ...


@dataclass(frozen=True)
class Origin:
    """The default says nothing: the curves are someone's predictions, good at every time.

    Attributes:
        memory: Of the model that made the curves, if it has one.
        time_factor: The curves' times over the same times in that model's unit.
        lent: Which rows' outcomes went into the curves, as a local baseline does, `(rows,)`.
        own_times: The published times, at which the risks owe nothing to those outcomes.
        own_causes: The causes of which that is true. None stands for any event.
        unpredicted: The causes of which the model says nothing, so that every row has the outcomes' own hazard.
        only_own_times: Whether the curves answer at no other time, because nothing gave them a shape.
        known_until: Each row's last time, if it is before the horizon for some, `(rows,)`.
        out_of_fold: Whether each curve comes from a fit to the other rows' outcomes, as in cross-validation.
        restarted_at: Where each row's time 0 is on the model's own clock, if that has been restarted, `(rows,)`.
        is_observed_from_zero: Whether the model is known to have had training rows at risk in its first interval.
    """

    memory: Memory | None = None
    time_factor: float = 1.0
    lent: np.ndarray | None = None
    own_times: tuple[float, ...] = ()
    own_causes: tuple[int | None, ...] = (None, 1)
    unpredicted: tuple[int, ...] = ()
    only_own_times: bool = False
    known_until: np.ndarray | None = None
    out_of_fold: bool = False
    restarted_at: np.ndarray | None = None
    is_observed_from_zero: bool = False

    def __getitem__(self, rows: Rows) -> Origin:
        return replace(
            self,
            memory=None if self.memory is None else self.memory[rows],
            lent=None if self.lent is None else self.lent[rows],
            known_until=None if self.known_until is None else self.known_until[rows],
            restarted_at=None if self.restarted_at is None else self.restarted_at[rows],
        )

    def scaled(self, factor: float) -> Origin:
        """For curves whose times are multiplied by `factor`."""
        return replace(
            self,
            time_factor=self.time_factor * factor,
            own_times=tuple(time * factor for time in self.own_times),
            known_until=None if self.known_until is None else self.known_until * factor,
            restarted_at=None if self.restarted_at is None else self.restarted_at * factor,
        )

    def restarted(self, start: np.ndarray, horizon: float) -> Origin:
        """For curves that ended at `horizon`, and now count from each row's `start`. No published time is left."""
        end = horizon if self.known_until is None else self.known_until
        return replace(self, own_times=(), known_until=np.maximum(end - start, 0), restarted_at=start)

    def share_seen(self, outcome: Outcome) -> float:
        """The share of these rows that the model was fitted on; 0 unless that is plain."""
        if self.memory is None:
            return 0.0
        if self.restarted_at is not None and not outcome.delayed:
            outcome = replace(outcome, time=outcome.time + self.restarted_at, entry=self.restarted_at)
        return self.memory.share_seen(outcome.scaled(1 / self.time_factor))

    def as_published(self, times: np.ndarray) -> np.ndarray:
        """The times, with each that counts as a published one replaced by it."""
        return snap(times, np.array(self.own_times), PUBLISHED_TIME_TOLERANCE) if self.own_times else times

    def is_own(self, time: float | None, cause: int | None) -> bool:
        """Whether the risk by `time` (or, if None, the whole curve) owes nothing to these rows' outcomes."""
        if self.lent is None or not self.lent.any():
            return True
        if time is None or cause not in self.own_causes:
            return False
        return float(self.as_published(np.array(time))) in self.own_times
