"""The cohort's own hazard, from which a prior takes what it leaves unsaid."""

from dataclasses import dataclass, replace

import numpy as np

from kerassurv._core.gridding import time_grid
from kerassurv._core.instants import are_instants
from kerassurv._core.outcome import Outcome
from kerassurv._core.roundoff import snap

_LOCAL_INTERVALS = 20
# The width of the instant at time 0 depends on the unit. Narrowed by this, it lies inside that of any other grid.
_NARROWING = 0.01
_NO_HAZARD = 1e-300


@dataclass(frozen=True)
class LocalHazard:
    """Each cause's cumulative hazard `(K + 1, q)` at some `edges`. Past the last edge, its mean rate continues."""

    edges: np.ndarray
    cumulative: np.ndarray

    @classmethod
    def of(cls, edges: np.ndarray, increments: np.ndarray) -> LocalHazard:
        edges = edges.copy()
        if are_instants(edges)[0]:
            edges[1] *= _NARROWING
        return cls(edges, np.cumsum(np.pad(increments, [(1, 0), (0, 0)]), 0))

    def edges_among(self, others: np.ndarray) -> np.ndarray:
        """Both sets of edges, up to the last of the `others`. Two that differ by round-off are one."""
        own = snap(self.edges, others)
        return np.union1d(own[own < others[-1]], others)

    def increments(self, edges: np.ndarray) -> np.ndarray:
        """The growth between other edges, `(len(edges) - 1, q)`; always above 0."""
        within = np.column_stack([np.interp(edges, self.edges, cause) for cause in self.cumulative.T])
        beyond = np.outer(np.maximum(edges / self.edges[-1] - 1, 0), self.cumulative[-1])
        return np.maximum(np.diff(within + beyond, axis=0), _NO_HAZARD)


def select_training_rows(outcome: Outcome) -> tuple[np.ndarray, Outcome]:
    """Return the indices and outcomes of the rows that may be used. The others must not even place an edge.

    Sampling weights get a mean of 1, because the baseline is smoothed according to the number of events.
    """
    outcome.require_events()
    rows = np.flatnonzero(outcome.weight > 0)
    training = outcome[rows]
    if training.weight_type == "sampling":
        return rows, replace(training, weight=training.relative_weight)
    return rows, replace(training, weight_type="frequency")


def choose_local_grid(outcome: Outcome) -> np.ndarray:
    """Return the edges of the local hazard. Under frequency weights they are the expanded table's."""
    expanded = outcome[outcome.expanded_rows]
    return time_grid(replace(expanded, weight=np.ones(len(expanded))), _LOCAL_INTERVALS)
