"""Telling `_serving` what a model is, with the estimator's own ways of predicting as what its export must equal."""

import json
from collections.abc import Sequence

import keras
import numpy as np
from numpy.typing import ArrayLike

from kerassurv import _serving as serving
from kerassurv._core.curves import Curves
from kerassurv._core.grid import read_edges
from kerassurv._core.interpolation import INTERPOLATIONS
from kerassurv._core.problems import refuse
from kerassurv._core.types import Tensor
from kerassurv._estimator import backbone_export, intervals
from kerassurv._intake.blocks import Blocks
from kerassurv._intake.encoding import Encoding
from kerassurv._intake.level_rules import UNSEEN_CODE
from kerassurv._intake.profile import Profile
from kerassurv._learners.packed import inference
from kerassurv.layers import BackboneModel, TableModel
from kerassurv.layers.uncertainty import Stretch
from kerassurv.models.outputs import OutputName


def servable(
    model: keras.Model,
    interpolation: str | None,
    edges: ArrayLike | None,
    output: OutputName | None,
    example: object | None,
) -> serving.Servable:
    serving.check_backend()
    if not isinstance(model, keras.Model):
        raise ValueError(
            f"Only a fitted SurvivalNet or a Keras model can be exported. Received: {type(model).__name__}"
        )
    if not isinstance(model, TableModel | BackboneModel):
        return serving.servable_keras_model(model, interpolation or INTERPOLATIONS[0], edges, output, example)
    if output is not None or (edges is not None and not np.array_equal(read_edges(edges), model.edges)):
        raise ValueError("A SurvivalNet has one output and knows its own edges, so leave `output` and `edges` out.")
    if isinstance(model, BackboneModel):
        return backbone_export.servable(model, interpolation or model.interpolation)
    return _of_a_table(model, interpolation or model.interpolation)


def recorded_columns(profile: Profile, encoding: Encoding, record: str) -> serving.Columns:
    """With what a `FitRecord` says is trusted, and the codes that the command line was told mean a gap."""
    entries = json.loads(record)
    trusted = entries.get("parameters", {}).get("trusted")
    missing = entries.get("metadata", {}).get("command_line", {}).get("missing", ())
    return serving.Columns(profile, encoding, trusted, missing)


def _of_a_table(model: TableModel, interpolation: str) -> serving.Servable:
    refuse(model.profile.forecast_problems())
    columns = recorded_columns(model.profile, model.encoding, model.record)
    causes = model.network.head.causes
    allows_unseen = np.array([column["rule"]["other_code"] == UNSEEN_CODE for column in model.encoding.nominal], bool)
    unseen = intervals.estimate_unseen_effects(model, allows_unseen) if allows_unseen.any() else None

    def in_graph(batch: serving.Batch) -> tuple[Tensor, Tensor]:
        return batch.numbers, None if batch.texts is None else model.encoder.level_codes(batch.texts)

    def log_probs(batch: serving.Batch) -> Tensor:
        return model.from_blocks(*in_graph(batch))

    def with_errors(batch: serving.Batch, stretch: Stretch, causes: Sequence[int | None]) -> tuple[Tensor, Tensor]:
        return model.with_errors(*in_graph(batch), stretch, causes)

    def compute_half_widths(batch: serving.Batch, z: Tensor, causes: Sequence[int | None]) -> Tensor:
        assert unseen is not None
        codes = in_graph(batch)[1]
        return keras.ops.stack([unseen.compute_half_width(keras.ops, codes, z, cause) for cause in causes], axis=-1)

    def in_python(rows: serving.Rows) -> Blocks:
        blocks, _ = model.profile.read(columns.as_table(rows), "all")
        assert blocks is not None
        return blocks

    def predict(rows: serving.Rows) -> Curves:
        return Curves(inference.log_probs(model, in_python(rows)), model.edges, interpolation)

    def predict_interval(
        rows: serving.Rows, times: np.ndarray, level: float, cause: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        request = intervals.Request(times, level, cause, extrapolate=False, interpolation=interpolation)
        return intervals.predict(model, in_python(rows), range(1, causes + 1), request)

    bounds = None
    if model.uncertainty is not None:
        first_events = model.uncertainty.get_first_events_position
        half_widths = None if unseen is None else compute_half_widths
        bounds = serving.Intervals(causes, with_errors, predict_interval, first_events, half_widths)
    return serving.Servable(
        model,
        model.edges,
        interpolation,
        log_probs,
        predict,
        columns.read,
        columns=columns,
        intervals=bounds,
        causes=json.loads(model.record).get("causes"),
    )
