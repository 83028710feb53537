"""Risks that were published for a few times, and the local hazard that gives them a shape in between."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kerassurv._core.baseline import baseline_increments
from kerassurv._core.curves import Curves
from kerassurv._core.messages import listing
from kerassurv._core.origin import Origin
from kerassurv._core.outcome import Outcome
from kerassurv._core.types import Features, Times
from kerassurv._intake.parts import table_in
from kerassurv.priors.base import Bound, Prior
from kerassurv.priors.distance import Distance
from kerassurv.priors.entries import Entries
from kerassurv.priors.inputs import Inputs
from kerassurv.priors.local_hazard import LocalHazard, choose_local_grid, select_training_rows
from kerassurv.priors.overlap import TrainingRows
from kerassurv.priors.units import check_same_unit, unit_not_stated
from kerassurv.priors.values import Values

# Published times this close together, as a share of the last, already give the baseline's shape.
_DENSE = 0.1 * (1 + 1e-9)
# Survival underflows past this cumulative hazard.
HIGHEST_HAZARD = 700.0


class Anchored(Prior):
    """A prior that gives each row's risk at certain times. Between them, the local hazard gives the shape.

    Attributes:
        times: The published times, rising.
        needs_shape: False if the model itself says how the risk grows between them.
        time_unit: The unit of `times`, if a prior file gave it.
        awaits_unit: Whether local outcomes are refused, because nobody has said that they are in that unit.
        examples: Its worked examples, each with a `row`, a `time` and a `risk`.
        distance: How far it is from the model that it was made from, if there was one.
        training_rows: Tells whether that model was fitted on some rows.
    """

    times: np.ndarray
    needs_shape = True
    time_unit: str | None = None
    awaits_unit = False
    examples: Sequence[Entries] = ()
    distance: Distance | None = None
    training_rows: TrainingRows | None = None

    @abstractmethod
    def cumulative_hazards(self, table: pd.DataFrame) -> np.ndarray:
        """Minus log survival, `(rows, times)`."""

    def evaluate(self, inputs: Inputs) -> Values:
        """The cumulative hazards of some of a table's rows, as `ByGroup` asks for them."""
        return Values(self.cumulative_hazards(inputs.columns.table.iloc[inputs.rows]))

    def risk(self, X: Features, times: Times | None = None) -> np.ndarray:
        """The model's own risks at its published `times`, or at some times for which it answers, `(rows, times)`."""
        wanted = self.times if times is None else np.ravel(np.asarray(times, np.float64))
        model = self.answering_at(wanted)
        return -np.expm1(-model.cumulative_hazards(table_in(X))[:, np.searchsorted(model.times, wanted)])

    def answering_at(self, times: np.ndarray) -> Anchored:
        """This model, with these among its `times`."""
        others = times[~np.isin(times, self.times)]
        if others.size:
            raise ValueError(f"The prior has no risk at {others[0]:g}: its baseline times are {listing(self.times)}.")
        return self

    def in_unit(self, unit: str) -> Anchored:
        check_same_unit(self.name, self.time_unit, unit)
        stated = copy.copy(self)
        stated.awaits_unit = False
        return stated

    def bind(self, X: Features) -> Bound:
        anchors = np.append(0.0, self.times)
        table = table_in(X)
        hazards = np.minimum(self.cumulative_hazards(table), HIGHEST_HAZARD)
        growth = np.diff(hazards, prepend=0)
        lacks_shape = bool(self.needs_shape and np.diff(anchors).max() > _DENSE * anchors[-1])
        memory = None if self.training_rows is None else self.training_rows.beside(table)
        origin = Origin(memory, own_times=tuple(self.times.tolist()))
        as_published = Curves.from_hazards(anchors, growth[..., None])
        as_published.origin = replace(origin, only_own_times=lacks_shape)

        def complete(outcome: Outcome | None) -> Curves:
            if outcome is not None and self.awaits_unit:
                raise unit_not_stated(self.name, str(self.time_unit))
            if outcome is None or not lacks_shape:
                return as_published
            shaped = _with_local_shape(anchors, growth, outcome.any_cause())
            return shaped.with_origin(replace(origin, lent=outcome.weight > 0))

        return complete


def _with_local_shape(anchors: np.ndarray, growth: np.ndarray, outcome: Outcome) -> Curves:
    """Share out each row's `growth` of hazard between two anchors as the cohort's own hazard is shared out."""
    rows, lenders = select_training_rows(outcome)
    risk = growth[rows].sum(1) + 1e-12
    grid = choose_local_grid(lenders)
    local = LocalHazard.of(grid, baseline_increments(lenders, grid, risk / np.average(risk, weights=lenders.weight)))

    edges = local.edges_among(anchors)
    steps = local.increments(edges)[:, 0]
    stretch = np.searchsorted(anchors, edges[1:]) - 1
    shares = steps / np.bincount(stretch, steps)[stretch]
    return Curves.from_hazards(edges, (growth[:, stretch] * shares)[..., None])
