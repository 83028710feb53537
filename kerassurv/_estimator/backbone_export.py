"""Telling `_serving` what a model with a backbone is."""

import json
from functools import partial

import numpy as np
import pandas as pd
from keras import ops

from kerassurv import _serving as serving
from kerassurv._core.curves import Curves
from kerassurv._core.problems import refuse
from kerassurv._core.types import Features, Tensor
from kerassurv._intake.array_profile import ArrayRows
from kerassurv._intake.arrays import ArrayInput, scale_faults
from kerassurv._intake.encoding import Encoding
from kerassurv._intake.trust import Trust
from kerassurv._learners.backbone import inference
from kerassurv._storage import model_files
from kerassurv.layers import BackboneModel


def servable(model: BackboneModel, interpolation: str) -> serving.Servable:
    """It has no intervals, as `predict_interval` gives none."""
    profile = model.profile
    refuse(profile.forecast_problems())
    model_files.check_reopens(model)
    record = json.loads(model.record)
    trusted = record.get("parameters", {}).get("trusted")
    trust = Trust.of(trusted, profile.columns)
    columns = _columns(model, trust)

    def log_probs(batch: serving.Batch) -> Tensor:
        codes = None if batch.texts is None else model.table.encoder.level_codes(batch.texts)
        return model.from_blocks([batch.arrays[each.name] for each in profile.inputs], batch.numbers, codes)

    def read(X: Features) -> ArrayRows:
        rows, problems = profile.read(X, trusted)
        refuse(problems)
        assert rows is not None
        return rows

    def predict(rows: serving.Rows) -> Curves:
        arrays = {each.name: rows[each.name] for each in profile.inputs}
        table = pd.DataFrame() if columns is None else columns.as_table(rows)
        return Curves(inference.log_probs(model, read(arrays | dict(table.items()))), model.edges, interpolation)

    def read_example(example: Features) -> serving.Rows:
        rows = read(example)
        arrays = {each.name: each.batch(values) for each, values in zip(profile.inputs, rows.arrays, strict=True)}
        return arrays | ({} if columns is None else columns.read(rows.table))

    arrays = [_input(each, each.name in trust) for each in profile.inputs]
    parts = {"arrays": arrays, "columns": columns, "causes": record.get("causes")}
    return serving.Servable(model, model.edges, interpolation, log_probs, predict, read_example, **parts)


def _columns(model: BackboneModel, trust: Trust) -> serving.Columns | None:
    table = model.profile.table
    if not table.columns:
        return None
    # A frozen backbone's features follow the table's own numbers.
    description = model.table.encoding.description
    own = Encoding(description | {"numeric": description["numeric"][: len(table.numeric)], "fill": None})
    return serving.Columns(table, own, trust.joined(trust, table.columns), beside_arrays=True)


def _input(described: ArrayInput, is_trusted: bool) -> serving.Input:
    return serving.Input(
        described.name,
        described.dtype,
        described.shape,
        ids=described.all_ids,
        columns=described.columns,
        rules=None if is_trusted or described.most_peak is None else partial(_scale_rules, described),
        typical=None if described.most_peak is None else described.typical,
    )


def _scale_rules(described: ArrayInput, values: Tensor) -> list[tuple[Tensor, str]]:
    """Those of `net.check`: the rows at fault, and what is wrong with them."""
    values = ops.cast(values, "float32")
    within_a_row = tuple(range(1, len(values.shape)))
    lowest = ops.min(values, within_a_row, initial=np.inf) if within_a_row else values
    peak = ops.max(ops.abs(values), within_a_row, initial=0) if within_a_row else ops.abs(values)
    return scale_faults(described, lowest, peak)
