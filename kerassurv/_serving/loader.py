"""A program that loads a SavedModel as TF-Serving does, and answers requests. It imports nothing of kerassurv.

`tf.saved_model.load` accepts graphs that a server rejects. TensorFlow's Linux wheel holds the server's own C++ loader,
which starts in a fraction of the time that `import tensorflow` takes. Elsewhere, its steps are taken in a session.

Its argument is that library's path, or "". It reads a pickled `(folder, config, requests)`. The config is a serialised
`ConfigProto`. A request is its feeds, as serialised tensors by their names in the graph, and the names to fetch. It
writes a pickled list with each request's outputs or the text of its error; or just the text of the error in loading.
"""

import ctypes
import os
import pickle
import sys
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import Any

# Its shape, and its bytes or a list of texts.
type Output = tuple[list[int], bytes | list[bytes]]

_FLOAT = 1
_STRING = 7
_BYTES_OF_A_STRING = 24


class _Port(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


class CppSession:
    def __init__(self, library: str) -> None:
        self._library = ctypes.CDLL(library)
        # tensorflow::DisableXlaCompilation(), which the server calls too.
        self._library._ZN10tensorflow21DisableXlaCompilationEv()
        self._status = self._call("NewStatus")
        self._graph = self._call("NewGraph")

    def load(self, folder: str, config: bytes = b"") -> None:
        options = self._call("NewSessionOptions")
        self._checked("SetConfig", options, config, c_size_t(len(config)))
        tags = (c_char_p * 1)(b"serve")
        arguments = (options, None, os.fsencode(folder), tags, 1, self._graph, None)
        self._session = self._checked("LoadSessionFromSavedModel", *arguments)

    def run(self, feeds: dict[str, bytes], fetches: list[str]) -> list[Output]:
        tensors = (c_void_p * len(feeds))(*map(self._tensor, feeds.values()))
        results = (c_void_p * len(fetches))()
        inputs = (self._ports(list(feeds)), tensors, len(feeds))
        outputs = (self._ports(fetches), results, len(fetches))
        self._checked("SessionRun", self._session, None, *inputs, *outputs, None, 0, None)
        return [self._output(c_void_p(result)) for result in results]

    def _tensor(self, proto: bytes) -> c_void_p:
        tensor = self._call("AllocateTensor", _FLOAT, None, 0, c_size_t(4))
        self._checked("TensorFromProto", self._call("NewBufferFromString", proto, c_size_t(len(proto))), tensor)
        return tensor

    def _ports(self, names: list[str]) -> ctypes.Array[_Port]:
        ports = (_Port * len(names))()
        for port, name in zip(ports, names, strict=True):
            operation, _, index = name.rpartition(":")
            port.operation = self._call("GraphOperationByName", self._graph, operation.encode())
            port.index = int(index)
        return ports

    def _output(self, tensor: c_void_p) -> Output:
        axes = range(self._call("NumDims", tensor, returns=c_int))
        shape = [self._call("Dim", tensor, axis, returns=c_int64) for axis in axes]
        start = self._call("TensorData", tensor).value
        if self._call("TensorType", tensor, returns=c_int) != _STRING:
            return shape, ctypes.string_at(start, self._call("TensorByteSize", tensor, returns=c_size_t))
        return shape, [self._text(c_void_p(start + row * _BYTES_OF_A_STRING)) for row in range(shape[0])]

    def _text(self, string: c_void_p) -> bytes:
        size = self._call("StringGetSize", string, returns=c_size_t)
        return ctypes.string_at(self._call("StringGetDataPointer", string), size)

    def _call(self, name: str, *arguments: object, returns: type = c_void_p) -> Any:
        function = getattr(self._library, f"TF_{name}")
        function.restype = returns
        result = function(*arguments)
        return c_void_p(result) if returns is c_void_p else result

    def _checked(self, name: str, *arguments: object) -> Any:
        result = self._call(name, *arguments, self._status)
        if self._call("GetCode", self._status, returns=c_int):
            raise RuntimeError(self._call("Message", self._status, returns=c_char_p).decode(errors="replace"))
        return result


class GraphSession:
    """The C++ loader's steps: make a session of the graph, restore the weights, and fill the lookup tables."""

    def load(self, folder: str, config: bytes = b"") -> None:
        import tensorflow as tf

        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=tf.compat.v1.ConfigProto.FromString(config))
        with self._session.graph.as_default():
            tf.compat.v1.saved_model.load(self._session, ["serve"], folder)

    def run(self, feeds: dict[str, bytes], fetches: list[str]) -> list[Output]:
        import tensorflow as tf
        from tensorflow.core.framework.tensor_pb2 import TensorProto

        arrays = {name: tf.make_ndarray(TensorProto.FromString(proto)) for name, proto in feeds.items()}
        results = self._session.run(fetches, arrays)
        return [(list(each.shape), each.tolist() if each.dtype == object else each.tobytes()) for each in results]


def _answer(session: CppSession | GraphSession, feeds: dict[str, bytes], fetches: list[str]) -> list[Output] | str:
    try:
        return session.run(feeds, fetches)
    except Exception as error:
        return _words(error)


def _words(error: Exception) -> str:
    return str(getattr(error, "message", error))


def main(library: str) -> None:
    # Nothing that a graph prints may get among the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    session = CppSession(library) if library else GraphSession()
    folder, config, requests = pickle.load(sys.stdin.buffer)
    with answers:
        try:
            # TensorFlow would take brackets in a path for a pattern. The server's path may have none.
            os.chdir(folder)
            session.load(os.curdir, config)
            pickle.dump([_answer(session, *request) for request in requests], answers)
        except Exception as error:
            pickle.dump(_words(error), answers)
    # Taking TensorFlow down takes longer than the requests did.
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
