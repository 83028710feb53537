"""A stand-in for TF-Serving: its loader, in a process that has none of this one's state and whose crash is an error."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef, TensorInfo
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from kerassurv._core.failures import gist
from kerassurv._serving import loader

# Each signature's outputs, by their names.
type Answers = dict[str, dict[str, np.ndarray]]

_CPP_LIBRARY = Path(tf.__file__).with_name("libtensorflow_cc.so.2")
# The least that a server has: no GPU, and none of oneDNN's kernels.
_AS_A_STOCK_SERVER = {"CUDA_VISIBLE_DEVICES": "-1", "TF_ENABLE_ONEDNN_OPTS": "0", "TF_CPP_MIN_LOG_LEVEL": "2"}
_MANY_INPUTS = 500


class Server:
    def __init__(self, process: subprocess.Popen[bytes], waiter: ThreadPoolExecutor) -> None:
        self._process = process
        self._waiter = waiter

    def ask(self, folder: Path, graph: MetaGraphDef, rounds: list[list[PredictRequest]]) -> Future[list[Answers | str]]:
        """Load the folder and answer, while the caller goes on. It can be asked once.

        A round is a request to each signature about the same rows. They are run in one call, since the session
        spends longer preparing a call to a wide graph than all the rest of an export takes. A round that
        fails is answered with the text of its error.
        """
        signatures = [request.model_spec.signature_name for request in rounds[0]]
        wanted = [(name, *output) for name in signatures for output in graph.signature_def[name].outputs.items()]
        fetches = [tensor.name for _, _, tensor in wanted]
        calls = [(_feeds(graph, requests), fetches) for requests in rounds]
        message = pickle.dumps((str(folder), _config(inputs=len(rounds[0][0].inputs)), calls))
        return self._waiter.submit(lambda: [_as_arrays(outputs, wanted) for outputs in self._exchange(message)])

    def _exchange(self, message: bytes) -> list[list[loader.Output] | str]:
        written, log = self._process.communicate(message)
        if status := self._process.returncode:
            outputs = f"the loader ended with status {status}: {log.decode(errors='replace')[-250:]}"
        else:
            outputs = pickle.loads(written)
        if isinstance(outputs, str):
            raise cannot_run(outputs)
        return outputs


def cannot_run(error: str) -> ValueError:
    return ValueError(f"TF-Serving could not run this model on a CPU, so it was not exported ({gist(error)}).")


@contextmanager
def starting_a_server() -> Iterator[Server]:
    """It gets ready while the block writes the draft."""
    command = [sys.executable, "-P", loader.__file__, str(_CPP_LIBRARY) if _CPP_LIBRARY.exists() else ""]
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=os.environ | _AS_A_STOCK_SERVER)
    with process, ThreadPoolExecutor(1) as waiter:
        try:
            yield Server(process, waiter)
        finally:
            process.kill()


def _config(inputs: int) -> bytes:
    """A server's own. But its optimiser walks every input in every pass, so with many it makes each rewrite once."""
    config = tf.compat.v1.ConfigProto()
    if inputs > _MANY_INPUTS:
        passes = config.graph_options.rewrite_options
        passes.meta_optimizer_iterations = passes.ONE
        # These two are for a GPU.
        passes.layout_optimizer = passes.OFF
        passes.memory_optimization = passes.NO_MEM_OPT
    return config.SerializeToString()


def _feeds(graph: MetaGraphDef, requests: list[PredictRequest]) -> dict[str, bytes]:
    feeds: dict[str, bytes] = {}
    for request in requests:
        inputs = graph.signature_def[request.model_spec.signature_name].inputs
        feeds |= {inputs[key].name: tensor.SerializeToString() for key, tensor in request.inputs.items()}
    return feeds


def _as_arrays(outputs: list[loader.Output] | str, wanted: list[tuple[str, str, TensorInfo]]) -> Answers | str:
    if isinstance(outputs, str):
        return outputs
    answers: Answers = {}
    for (signature, key, tensor), (shape, content) in zip(wanted, outputs, strict=True):
        dtype = tf.as_dtype(tensor.dtype).as_numpy_dtype
        flat = np.array(content, object) if isinstance(content, list) else np.frombuffer(content, dtype)
        answers.setdefault(signature, {})[key] = flat.reshape(shape)
    return answers
