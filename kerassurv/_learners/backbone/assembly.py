"""From what a fit with a backbone leaves to the one Keras model that predicts, is saved and is exported."""

import json
from dataclasses import dataclass, replace

import numpy as np

from kerassurv._core.curves import Curves
from kerassurv._intake.blocks import Blocks
from kerassurv._intake.cohort import TrainingCohort
from kerassurv._intake.encoding import Encoding
from kerassurv._learners import unassembled
from kerassurv._learners.assembly import Blueprint
from kerassurv._learners.backbone import inference
from kerassurv._learners.backbone.binding import Backbone
from kerassurv._learners.backbone.learner import Tuned
from kerassurv._learners.backbone.making import seeded
from kerassurv.layers import BackboneModel, TableModel


@dataclass(frozen=True)
class FrozenBlueprint:
    """`table` is the fit of a `cohort` whose last numeric columns are the backbone's features."""

    backbone: Backbone
    cohort: TrainingCohort
    table: Blueprint

    def build(self) -> BackboneModel:
        return _model(self.backbone, self.table.build())

    def predict(self, some: np.ndarray) -> Curves:
        """For some of the cohort's own rows, whose features are known."""
        return unassembled.predict(self.table, Blocks(*(block[some] for block in self.cohort.blocks)))


@dataclass(frozen=True)
class TunedBlueprint:
    """As `Blueprint`, for a backbone that was trained. `cohort` is the one that the `encoding` is of."""

    backbone: Backbone
    cohort: TrainingCohort
    encoding: Encoding
    interpolation: str
    members: Tuned

    def build(self) -> BackboneModel:
        top = self.members.top
        profile = json.dumps(self.cohort.profile.to_plain())
        with seeded(0):
            table = TableModel(self.encoding.to_json(), top.design, top.shares, self.interpolation, profile)
        top.copy_to(table.network)
        model = _model(self.backbone, table)

        weights = self.backbone.network.weights
        for place, stacked, values in zip(
            self.backbone.trained, model.member_weights, self.members.backbone_weights, strict=True
        ):
            stacked.assign(values)
            # The backbone itself is left as the first member has it.
            weights[place].assign(values[0])
        return model

    def predict(self, some: np.ndarray) -> Curves:
        """For some of the cohort's own rows."""
        model = self.build()
        rows = replace(self.backbone.rows, blocks=self.cohort.blocks)
        return Curves(inference.log_probs(model, rows, some), model.edges, self.interpolation)


def _model(backbone: Backbone, table: TableModel) -> BackboneModel:
    return BackboneModel(backbone.network, backbone.trained, table, json.dumps(backbone.profile.to_plain()))
