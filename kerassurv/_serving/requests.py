"""Requests to an export, as a server receives them."""

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from kerassurv._serving.inputs import Rows
from kerassurv._serving.signatures import SIGNATURES, Endpoint

CONFIDENCE_LEVEL = 0.95


def asked(horizon: float, rows: Rows) -> Rows:
    """The signatures' own inputs, different in each row."""
    count = len(next(iter(rows.values())))
    share = 1 / np.arange(1, count + 1)
    return {
        "times": horizon * np.stack([share / 2, 0.5 + share / 2], axis=1),
        "since": horizon * share / 4,
        "confidence_level": np.full(count, CONFIDENCE_LEVEL),
    }


def requests_for(endpoint: Endpoint, rows: Rows) -> list[PredictRequest]:
    """One for each signature."""
    features = PredictRequest()
    for name, key in endpoint.servable.keys.items():
        _fill(features.inputs[key], rows[name])
    extra = asked(endpoint.edges[-1], rows)
    requests = []
    for signature in endpoint.signatures:
        request = PredictRequest()
        request.CopyFrom(features)
        request.model_spec.signature_name = signature
        for name in SIGNATURES[signature]:
            _fill(request.inputs[name], extra[name])
        requests.append(request)
    return requests


def _fill(tensor: TensorProto, values: np.ndarray) -> None:
    if values.dtype != np.float64:
        tensor.CopyFrom(tf.make_tensor_proto(values))
        return
    # Several times faster, which tells among thousands of columns.
    tensor.dtype = tf.float64.as_datatype_enum
    tensor.double_val.extend(values.ravel().tolist())
    for size in values.shape:
        tensor.tensor_shape.dim.add(size=size)
