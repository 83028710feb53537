"""Runs exports through TensorFlow's C++ SavedModel loader, as TF-Serving does, with XLA off as it is there.

`tf.saved_model.load` accepts graphs that the server rejects, so it proves nothing. This file imports nothing
of kerassurv. As a script it answers a JSON list of `[folder, signature, inputs]` from standard input.
"""

import ctypes
import json
import sys
from ctypes import byref, c_void_p
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

library = ctypes.CDLL(str(Path(tf.__file__).parent / "libtensorflow_cc.so.2"))
SIZE_OF_A_STRING = 24


class Endpoint(ctypes.Structure):
    """TF_Output in the C API."""

    _fields_ = (("operation", c_void_p), ("index", ctypes.c_int))


def call(name, *arguments, returns=c_void_p):
    function = getattr(library, f"TF_{name}")
    function.restype = returns
    result = function(*arguments)
    return c_void_p(result) if returns is c_void_p else result


class Loaded:
    def __init__(self, folder):
        library._ZN10tensorflow21DisableXlaCompilationEv()
        self.signatures = (
            SavedModel.FromString(Path(folder, "saved_model.pb").read_bytes()).meta_graphs[0].signature_def
        )
        self.graph, self.status, tag = call("NewGraph"), call("NewStatus"), ctypes.c_char_p(b"serve")
        self.session = self.checked(
            "LoadSessionFromSavedModel",
            call("NewSessionOptions"),
            None,
            bytes(Path(folder)),
            byref(tag),
            1,
            self.graph,
            None,
        )

    def checked(self, name, *arguments):
        result = call(name, *arguments, self.status)
        if call("GetCode", self.status, returns=ctypes.c_int):
            raise RuntimeError(call("Message", self.status, returns=ctypes.c_char_p).decode())
        return result

    def request(self, signature, inputs):
        """A function that runs this request and returns its outputs. An input is values or a TensorProto."""
        wanted, given = self.signatures[signature].inputs, self.signatures[signature].outputs
        if set(wanted) != set(inputs):
            raise RuntimeError(f"{signature} takes {sorted(wanted)}, not {sorted(inputs)}")
        feeds = (c_void_p * len(wanted))(*(self.tensor(inputs[key], wanted[key].dtype) for key in wanted))
        sources, sinks, names = self.endpoints(wanted), self.endpoints(given), list(given)

        def run():
            results = (c_void_p * len(names))()
            self.checked(
                "SessionRun",
                self.session,
                None,
                sources,
                feeds,
                len(feeds),
                sinks,
                results,
                len(results),
                None,
                0,
                None,
            )
            return {name: take(c_void_p(result)) for name, result in zip(names, results, strict=True)}

        return run

    def endpoints(self, tensors):
        found = (Endpoint * len(tensors))()
        for endpoint, key in zip(found, tensors, strict=True):
            operation, _, index = tensors[key].name.rpartition(":")
            endpoint.operation, endpoint.index = (
                call("GraphOperationByName", self.graph, operation.encode()),
                int(index),
            )
        return found

    def tensor(self, values, dtype):
        proto = tf.make_tensor_proto(values, dtype).SerializeToString()
        tensor = call("AllocateTensor", tf.float32.as_datatype_enum, None, 0, ctypes.c_size_t(4))
        self.checked("TensorFromProto", call("NewBufferFromString", proto, ctypes.c_size_t(len(proto))), tensor)
        return tensor


def take(tensor):
    shape = [
        call("Dim", tensor, axis, returns=ctypes.c_int64)
        for axis in range(call("NumDims", tensor, returns=ctypes.c_int))
    ]
    dtype, start = tf.as_dtype(call("TensorType", tensor, returns=ctypes.c_int)), call("TensorData", tensor).value
    if dtype == tf.string:
        values = np.array([text(c_void_p(start + SIZE_OF_A_STRING * row)) for row in range(shape[0])], object)
    else:
        data = ctypes.string_at(start, call("TensorByteSize", tensor, returns=ctypes.c_size_t)) if start else b""
        values = np.frombuffer(data, dtype.as_numpy_dtype).reshape(shape)
    call("DeleteTensor", tensor)
    return values


def text(string):
    size = call("StringGetSize", string, returns=ctypes.c_size_t)
    return ctypes.string_at(call("StringGetDataPointer", string), size).decode()


def answer(loaded, folder, signature, inputs):
    if folder not in loaded:
        loaded[folder] = Loaded(folder)
    try:
        return {name: values.tolist() for name, values in loaded[folder].request(signature, inputs)().items()}
    except RuntimeError as error:
        return {"error": str(error)}


if __name__ == "__main__":
    models = {}
    json.dump([answer(models, *request) for request in json.load(sys.stdin)], sys.stdout)
    assert "kerassurv" not in sys.modules
