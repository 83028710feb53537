"""Writing the SavedModel itself, in a form that a stock server can run on any processor."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import keras
import tensorflow as tf
from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from kerassurv._serving.signatures import SIGNATURES, Endpoint, Outputs
from kerassurv._serving.wiring import wire_inputs

_COMPILE_WITH_XLA = "_XlaMustCompile"
_CALLS_TO_PYTHON = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}


def write_graph(endpoint: Endpoint, folder: Path) -> MetaGraphDef:
    servable = endpoint.servable
    archive = keras.export.ExportArchive()
    for layer in (servable.model, *(() if servable.columns is None else servable.columns.layers)):
        archive.track(layer)
    specs = [argument.spec for argument in endpoint.arguments]
    with _portable(servable.model):
        for signature, function in endpoint.signatures.items():
            extra = [tf.TensorSpec(shape, tf.float64, name) for name, shape in SIGNATURES[signature].items()]
            # Saving traces an endpoint twice, which costs nothing if all that it does is call a finished trace.
            traced = tf.function(function, autograph=False).get_concrete_function(*specs, *extra)
            archive.add_endpoint(signature, _calling(traced), specs + extra)
    archive.write_out(str(folder), tf.saved_model.SaveOptions(experimental_custom_gradients=False), verbose=False)

    path = folder / "saved_model.pb"
    saved = SavedModel.FromString(path.read_bytes())
    (graph,) = saved.meta_graphs
    _free_of_python_and_xla(graph)
    for each in graph.graph_def.library.function:
        _compact(each)
    wire_inputs(graph, endpoint)
    path.write_bytes(saved.SerializeToString())
    # It is a checksum of the file as it was; loaders do without it.
    (folder / "fingerprint.pb").unlink(missing_ok=True)
    return graph


def _calling(traced: Callable[..., Outputs]) -> Callable[..., Outputs]:
    def endpoint(*values: tf.Tensor) -> Outputs:
        return traced(*values)

    return endpoint


def has_half_precision(model: keras.Model) -> bool:
    return any(layer.compute_dtype in ("float16", "bfloat16") for layer in model._flatten_layers())


@contextmanager
def _portable(model: keras.Model) -> Iterator[None]:
    """For the time being, mixed precision is float32, as its weights are, and recurrent layers do without cuDNN."""
    with ExitStack() as changes:

        def change(layer: keras.Layer, attribute: str, value: object) -> None:
            changes.callback(setattr, layer, attribute, getattr(layer, attribute))
            setattr(layer, attribute, value)

        for layer in model._flatten_layers():
            if layer.dtype_policy.name.startswith("mixed_"):
                change(layer, "dtype_policy", "float32")
            if getattr(layer, "use_cudnn", False):
                change(layer, "use_cudnn", False)
        yield


def _free_of_python_and_xla(graph: MetaGraphDef) -> None:
    """A server has neither. Keras asks for XLA for a grouped convolution, which runs without it."""
    for function in graph.graph_def.library.function:
        for holder in (function, *function.node_def):
            if _COMPILE_WITH_XLA in holder.attr:
                del holder.attr[_COMPILE_WITH_XLA]
        if any(node.op in _CALLS_TO_PYTHON for node in function.node_def):
            raise ValueError(
                "The model calls Python, through tf.py_function or tf.numpy_function, and a server has no Python. "
                "Write that step with keras.ops."
            )


def _compact(function: FunctionDef) -> None:
    """Half of a traced function is copies of small constants, and shapes that any loader works out for itself."""
    first_copies: dict[bytes, str] = {}
    same_as = {}
    for node in function.node_def:
        calls_a_function = any(attribute.HasField("func") for attribute in node.attr.values())
        if not calls_a_function:
            node.attr.pop("_output_shapes", None)
        if node.op == "Const" and not node.input and not node.device:
            first = first_copies.setdefault(node.attr["value"].SerializeToString(), node.name)
            same_as[f"{node.name}:output:0"] = f"{first}:output:0"

    used = {name.partition(":")[0] for name in (*function.ret.values(), *function.control_ret.values())}
    for node in function.node_def:
        node.input[:] = [same_as.get(name, name) for name in node.input]
        used.update(name.partition(":")[0].removeprefix("^") for name in node.input)
    kept = [node for node in function.node_def if node.op != "Const" or node.name in used]
    function.ClearField("node_def")
    function.node_def.extend(kept)
