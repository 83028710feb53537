"""What a stored covariance must leave out.

Its inverse holds, for each parameter, the mean features of the subjects who bear on that parameter. Where those
are one or two, it would hold their rows.
"""

from dataclasses import replace

import numpy as np

from kerassurv._core.outcome import Outcome
from kerassurv._core.subjects import FEWEST_TO_STORE
from kerassurv._core.targets import spans


def thin_intervals(outcome: Outcome, edges: np.ndarray) -> np.ndarray:
    """Which intervals have too few subjects at risk, in all or at one of their events, `(K,)`.

    A subject counts from entry to last exit.
    """
    # A subject whose event is in a window bears on every interval up to its end.
    outcome = replace(outcome[outcome.weight > 0], last_free=None)
    start, stop, cause = spans(outcome, edges, continuous=np.zeros(len(edges) - 1)).T.astype(np.float64)
    subject = outcome.subject_numbers
    first = np.full(subject.max() + 1, np.inf)
    after_last = -first
    np.minimum.at(first, subject, np.floor(start))
    np.maximum.at(after_last, subject, np.ceil(stop) + (cause > 0))

    present = np.isfinite(first)
    entered, left = (np.bincount(each[present].astype(int), minlength=len(edges)) for each in (first, after_last))
    at_risk = (entered - left).cumsum()[:-1]
    is_thin = (at_risk > 0) & (at_risk < FEWEST_TO_STORE)

    entry, exit_time = np.full(len(first), np.inf), np.full(len(first), -np.inf)
    np.minimum.at(entry, subject, np.where(outcome.entry > 0, outcome.entry, -1))
    np.maximum.at(exit_time, subject, outcome.time)
    event_time = np.sort(outcome.time[cause > 0])
    entered, left = (np.searchsorted(np.sort(times[present]), event_time) for times in (entry, exit_time))
    is_thin[np.sort(stop[cause > 0])[entered - left < FEWEST_TO_STORE].astype(np.int64)] = True
    return is_thin


def unlinked(covariance: np.ndarray, private: np.ndarray) -> np.ndarray:
    """The covariance in which the `private` parameters keep their variances, and go with no other."""
    return np.where(private | private[:, None], np.diag(covariance.diagonal()), covariance)
