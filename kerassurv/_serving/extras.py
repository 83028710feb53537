"""The files beside a SavedModel: its warm-up requests, its description, a sample request and how to batch it."""

import json
from pathlib import Path

import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from kerassurv._core.failures import gist
from kerassurv._core.messages import warn
from kerassurv._format.archive import IN_EXPORT
from kerassurv._serving.inputs import Rows
from kerassurv._serving.servable import Servable
from kerassurv._serving.signatures import SIGNATURES, Endpoint
from kerassurv._serving.wiring import python_names

_BATCHING = """\
# Read by a server that has --enable_batching --enable_per_model_batching_parameters.
# A request with more rows than this is refused.
max_batch_size { value: 4096 }
batch_timeout_micros { value: 1000 }
max_enqueued_batches { value: 100 }
# Requests that share a batch must have the same number of `times`, or they all fail.
# Keep padding off: with it, one request of the wrong rank can corrupt the server's memory.
pad_variable_length_inputs: false
"""


def write_extras(version: Path, endpoint: Endpoint, graph: MetaGraphDef) -> None:
    servable = endpoint.servable
    folder = (version / IN_EXPORT).parent
    folder.mkdir()
    _write_json(folder / "description.json", _description(endpoint, graph))
    _save_model(servable, version / IN_EXPORT)


def write_batching(version: Path, servable: Servable) -> None:
    # Sequences or images of different sizes would fail each other's requests, and 4,096 of them may not fit in memory.
    if not any(each.shape for each in servable.inputs):
        (version / "batching_params.pbtxt").write_text(_BATCHING, "utf-8")


def write_requests(version: Path, servable: Servable, sample: Rows, warm_up: list[PredictRequest]) -> None:
    folder = (version / IN_EXPORT).parent
    with tf.io.TFRecordWriter(str(folder / "tf_serving_warmup_requests")) as writer:
        for request in warm_up:
            writer.write(PredictionLog(predict_log={"request": request}).SerializeToString())
    row = {key: sample[name].tolist()[0] for name, key in servable.keys.items()}
    # An image would have a line for each pixel.
    indent = None if any(each.shape for each in servable.inputs) else 1
    _write_json(folder / "sample_request.json", {"signature_name": "serving_default", "instances": [row]}, indent)


def _save_model(servable: Servable, path: Path) -> None:
    try:
        servable.model.save(path)
    # What Keras raises for a layer that has no config. A server needs none.
    except (NotImplementedError, TypeError) as error:
        path.unlink(missing_ok=True)
        warn(f"The export can be served, but ks.load will not open it: Keras cannot save the model ({gist(error)}).")


def _description(endpoint: Endpoint, graph: MetaGraphDef) -> dict[str, object]:
    servable = endpoint.servable
    description: dict[str, object] = {
        "times": endpoint.default_times.tolist(),
        "horizon": endpoint.edges[-1],
        "interpolation": servable.interpolation,
    }
    if servable.causes is not None:
        description["causes"] = list(servable.causes)
    if servable.columns is not None and servable.columns.missing:
        description["missing"] = servable.columns.missing
    description["inputs"] = _inputs(servable)
    description["extra_inputs"] = {signature: list(SIGNATURES[signature]) for signature in endpoint.signatures}
    has_steps = len(graph.signature_def["serving_default"].outputs["survival"].tensor_shape.dim) == 3
    axes = ["batch", "steps", "times"] if has_steps else ["batch", "times"]
    description["outputs"] = {"survival": axes, "risk": [*axes, "causes"], "valid": ["batch"], "problem": ["batch"]}
    if servable.intervals is not None:
        description["outputs_with_interval"] = ["survival_low", "survival_high", "risk_low", "risk_high"]
    return description


def _inputs(servable: Servable) -> list[dict[str, object]]:
    in_python = python_names(servable)
    described: list[dict[str, object]] = []
    for each in servable.inputs:
        names = {"name": servable.keys[each.name], "column": each.name, "python_name": in_python[each.name]}
        lists = {key: value for key, value in (("levels", each.levels), ("columns", each.columns)) if value is not None}
        described.append({**names, "dtype": each.dtype, "shape": [None, *each.shape], **lists})
    return described


def _write_json(path: Path, content: dict[str, object], indent: int | None = 1) -> None:
    path.write_text(json.dumps(content, indent=indent, ensure_ascii=False), "utf-8")
