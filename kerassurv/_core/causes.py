"""A cause, as the user names it: by its number or by its label."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kerassurv._core.alignment import are_integers, numbered
from kerassurv._core.event_codes import Label, as_labels
from kerassurv._core.messages import listing, warn
from kerassurv._core.outcome import Outcome

# A cause's number, from 1, or its label. None stands for any event.
type Cause = Label | None


class CauseNumber(int):
    """A cause's number that has been looked up already, and so is never mistaken for another cause's code."""


def cause_labels(*known: Sequence[object] | None) -> tuple[object, ...]:
    """The first of these lists of labels that says more than 1, 2, ...; or the longest, if none does."""
    lists = [tuple(labels) for labels in known if labels is not None]
    named = [labels for labels in lists if labels != numbered(len(labels))]
    return named[0] if named else max(lists, key=len, default=())


def align_causes(outcome: Outcome, labels: Sequence[object]) -> Outcome:
    """Return `outcome` with a model's causes, `labels`, if its integer codes are some of those but not all.

    A test set with the codes 0, 1 and 3 has two causes, and its second is the third of a model with 1, 2 and 3.
    """
    known = as_labels(labels)
    # Codes 1, 2, ... are already the causes' numbers.
    is_numbered = outcome.labels == numbered(outcome.causes)
    if is_numbered or not are_integers(outcome.labels) or not set(outcome.labels) < set(known):
        return outcome
    numbers = np.array([0, *(known.index(label) + 1 for label in outcome.labels)])
    return replace(outcome, event=numbers[outcome.event], labels=tuple(known))


def cause_number(cause: Cause, labels: Sequence[object]) -> int | None:
    """`find_cause`, where None stands for any event."""
    return None if cause is None else find_cause(cause, labels)


def find_cause(cause: object, labels: Sequence[object]) -> int:
    """The number of a cause. Text is always a label. An integer is a label only if it is no cause's number."""
    if isinstance(cause, CauseNumber) and cause <= len(labels):
        return cause
    known = as_labels(labels)
    (label,) = as_labels([cause])
    by_label = known.index(label) + 1 if label in known else None
    if isinstance(cause, int | float | np.number) and cause in numbered(len(labels)):
        number = int(cause)
        if by_label not in (None, number):
            warn(
                f"cause={number} is taken as a number, so it is the cause coded {labels[number - 1]!r}. For the cause "
                f"coded {number}, pass cause={str(number)!r}. Text is always a label, and gives no warning."
            )
        return CauseNumber(number)
    if by_label is None and isinstance(cause, str) and cause.isdigit():
        raise ValueError(f"There is no cause {cause!r}: the causes are coded {listing(labels, 10)}.")
    if by_label is None:
        names = "" if tuple(labels) == numbered(len(labels)) else f", or a label: {listing(labels, 10)}"
        choices = listing([None, *numbered(len(labels))], 10)
        raise ValueError(f"There is no cause {cause!r}: `cause` must be one of {choices}{names}.")
    return CauseNumber(by_label)
