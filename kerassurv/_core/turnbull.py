"""Turnbull's (1976) estimate of the risk, which is Kaplan-Meier's for events that are known only to lie in windows.

Every recorded time gets a hazard for each cause. A window's event is shared among the times in it in proportion to
their probabilities, the hazards are worked out from those shares, and the two steps are repeated until they agree.
With entries and causes handled through the hazards, each round takes time in proportion to the rows.
"""

import numpy as np

from kerassurv._core.messages import warn
from kerassurv._core.outcome import Outcome

_MOST_ROUNDS = 20_000
# It stops once a round adds less than this to the log-likelihood of each unit of weight.
_SETTLED = 1e-13
_TINY = 1e-300


def turnbull(outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    """The recorded times `(T,)`, and each cause's incidence by them, `(T, q)`.

    The data cannot tell when, between two recorded times, the risk arrived. It is put at the later one.
    """
    rounds = _Rounds(outcome[outcome.weight > 0])
    hazards = rounds.start()
    reached = -np.inf
    for _ in range(_MOST_ROUNDS):
        hazards, log_likelihood = _leap(rounds, hazards)
        if log_likelihood - reached < _SETTLED * outcome.weight.sum():
            break
        reached = log_likelihood
    else:
        warn("Turnbull's estimate has not quite settled, so its last digits are rough.")
    return rounds.times, np.cumsum(_survival(hazards)[:-1, None] * hazards, 0)


class _Rounds:
    """Rows that are alike are pooled. A row's event is at one of the times from `first` to before `stop`."""

    def __init__(self, outcome: Outcome) -> None:
        self.times = np.unique(np.concatenate([outcome.time, outcome.known_free, outcome.entry]))
        self.causes = outcome.causes
        size = len(self.times)
        stop = np.searchsorted(self.times, outcome.time) + 1
        first = np.where(outcome.in_a_window, np.searchsorted(self.times, outcome.known_free) + 1, stop - 1)
        entered = np.searchsorted(self.times, outcome.entry) + (outcome.entry > 0)

        ended = outcome.event > 0
        kinds, kind = np.unique(np.stack([first, stop, outcome.event - 1])[:, ended], axis=1, return_inverse=True)
        self.first, self.stop, self.cause = kinds
        self.weight = np.bincount(kind, outcome.weight[ended], kinds.shape[1])
        self.entries = np.bincount(entered, outcome.weight, size + 1)
        self.censorings = np.bincount(stop[~ended], outcome.weight[~ended], size + 1)

    def start(self) -> np.ndarray:
        """Hazards `(T, q)`. Only a time at which some event's window ends can have any in the end."""
        possible = np.zeros((len(self.times), self.causes))
        possible[self.stop - 1, self.cause] = 1
        return possible / (possible.sum() + self.causes)

    def next(self, hazards: np.ndarray) -> tuple[np.ndarray, float]:
        """Better hazards, and the log-likelihood of the given ones."""
        survival = _survival(hazards)
        masses = survival[:-1, None] * hazards
        # Summed from the end, so that the small masses there keep their digits.
        to_come = np.pad(np.cumsum(masses[::-1], 0)[::-1], ((0, 1), (0, 0)))
        chance = np.maximum(to_come[self.first, self.cause] - to_come[self.stop, self.cause], _TINY)
        log_survival = np.log(np.maximum(survival, _TINY))
        log_likelihood = self.weight @ np.log(chance) + (self.censorings - self.entries) @ log_survival

        claims = self.weight / chance
        events = masses * np.maximum(np.cumsum(self._tally(self.first, claims) - self._tally(self.stop, claims), 0), 0)
        ended_before = np.cumsum(events.sum(1)) - events.sum(1)
        at_risk = np.cumsum(self.entries - self.censorings)[:-1] - ended_before
        return events / np.maximum(at_risk, events.sum(1) + _TINY)[:, None], float(log_likelihood)

    def _tally(self, places: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        cells = (len(self.times) + 1) * self.causes
        return np.bincount(places * self.causes + self.cause, amounts, cells).reshape(-1, self.causes)[:-1]


def _survival(hazards: np.ndarray) -> np.ndarray:
    """Before each time, and after the last, `(T + 1,)`. It stays above 0, so that a later entrant has a chance."""
    return np.append(1.0, np.cumprod(np.maximum(1 - hazards.sum(1), 1e-12)))


def _leap(rounds: _Rounds, hazards: np.ndarray) -> tuple[np.ndarray, float]:
    """Two rounds, and a leap along their path if that is better still. Plain rounds would take many thousands."""
    once, _ = rounds.next(hazards)
    twice, plain = rounds.next(once)
    step = once - hazards
    bend = twice - once - step
    length = max(np.sqrt(np.sum(step**2) / (np.sum(bend**2) + _TINY)), 1.0)
    while length > 1.5:
        # No hazard may fall to 0, from where it could never rise again.
        leapt = np.maximum(hazards + 2 * length * step + length**2 * bend, twice / 10)
        leapt /= np.maximum(leapt.sum(1, keepdims=True), 1)
        settled, log_likelihood = rounds.next(leapt)
        if log_likelihood > plain:
            return settled, log_likelihood
        length = min(length, 1e6) / 4
    return twice, plain
