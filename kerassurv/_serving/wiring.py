"""Giving a saved graph one input for each column, under its real name.

TensorFlow takes a millisecond to trace each input of each signature, and allows only identifiers as their names.
So the signatures are traced on stacked columns, and the inputs are added to the protocol buffer afterwards.
"""

import keyword
import re
from collections.abc import Sequence
from itertools import batched

import tensorflow as tf
from tensorflow.core.framework.node_def_pb2 import NodeDef
from tensorflow.core.framework.tensor_shape_pb2 import TensorShapeProto
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef, TensorInfo
from tensorflow.core.protobuf.saved_object_graph_pb2 import SavedBareConcreteFunction

from kerassurv._serving.inputs import RESERVED
from kerassurv._serving.servable import Servable
from kerassurv._serving.signatures import Argument, Endpoint

_COLUMNS_IN_A_GROUP = 100


def python_names(servable: Servable) -> dict[str, str]:
    """Each input's name for `tf.saved_model.load`, which unlike a server needs Python identifiers."""
    keys = servable.keys
    # Some releases of TensorFlow lower the case of argument names.
    if len({key.lower() for key in keys.values()}) == len(keys) and all(map(_is_identifier, keys.values())):
        return keys
    return {name: f"input_{number}" for number, name in enumerate(keys)}


def wire_inputs(graph: MetaGraphDef, endpoint: Endpoint) -> None:
    _wire_for_a_server(graph, endpoint)
    names = python_names(endpoint.servable)
    objects = graph.object_graph_def.nodes
    (signatures,) = (objects[child.node_id] for child in objects[0].children if child.local_name == "signatures")
    for child in signatures.children:
        _wire_for_python(graph, objects[child.node_id].bare_concrete_function, endpoint.arguments, names)


def _wire_for_a_server(graph: MetaGraphDef, endpoint: Endpoint) -> None:
    """The signatures share a placeholder for each input, and the stacks that take the traced arguments' places."""
    nodes = {node.name: node for node in graph.graph_def.node}
    keys = endpoint.servable.keys
    tensors = {}
    for argument in endpoint.arguments:
        dtype = argument.spec.dtype.as_datatype_enum
        shape = _shape_of_each(argument)
        placeholder = NodeDef(op="Placeholder", attr={"dtype": {"type": dtype}, "shape": {"shape": shape}})
        for each, source in zip(argument.inputs, _source_names(argument), strict=True):
            graph.graph_def.node.add(name=source).MergeFrom(placeholder)
            tensors[keys[each.name]] = TensorInfo(name=f"{source}:0", dtype=dtype, tensor_shape=shape)
        graph.graph_def.node.extend(_joining_in_groups(argument))

    for signature in endpoint.signatures:
        inputs = graph.signature_def[signature].inputs
        for spec, _, _ in endpoint.arguments:
            traced = nodes[inputs[spec.name].name.removesuffix(":0")]
            traced.CopyFrom(_node("Identity", traced.name, [spec.name], spec.dtype))
            del inputs[spec.name]
        for key, tensor in tensors.items():
            inputs[key].CopyFrom(tensor)


def _wire_for_python(
    graph: MetaGraphDef, saved: SavedBareConcreteFunction, arguments: list[Argument], names: dict[str, str]
) -> None:
    """`tf.saved_model.load` calls a function in place of the graph. It gets a copy that takes the columns."""
    library = graph.graph_def.library.function
    traced_name = saved.concrete_function_name
    function = library.add()
    function.CopyFrom(next(each for each in library if each.signature.name == traced_name))
    function.signature.name = saved.concrete_function_name = traced_name.replace("_wrapper_", "_by_name_", 1)
    function.arg_attr.clear()
    function.attr.pop("_input_shapes", None)

    described = graph.object_graph_def.concrete_functions[function.signature.name]
    described.CopyFrom(graph.object_graph_def.concrete_functions[traced_name])
    del graph.object_graph_def.concrete_functions[traced_name]
    specs = described.canonicalized_input_signature.tuple_value.values[1].dict_value.fields

    # The function's inputs are its keywords in order, and then the weights.
    traced_inputs = [(each.name, each.type) for each in function.signature.input_arg]
    weights = list(function.signature.input_arg[len(saved.argument_keywords) :])
    traced = dict(zip(saved.argument_keywords, traced_inputs, strict=False))
    keywords = {name: traced[name] for name in RESERVED if name in traced}
    for argument in arguments:
        del specs[argument.spec.name]
    for argument in arguments:
        own_name, dtype = traced[argument.spec.name]
        for node in function.node_def:
            node.input[:] = [f"{own_name}:output:0" if each == own_name else each for each in node.input]
        function.node_def.append(_joining(own_name, argument, _source_names(argument)))
        shape = _shape_of_each(argument)
        for each, source in zip(argument.inputs, _source_names(argument), strict=True):
            keywords[names[each.name]] = (source, dtype)
            spec = specs[names[each.name]].tensor_spec_value
            spec.name = names[each.name]
            spec.dtype = dtype
            spec.shape.CopyFrom(shape)

    saved.argument_keywords[:] = sorted(keywords)
    saved.allowed_positional_arguments = int(len(keywords) == 1)
    saved.ClearField("function_spec")
    function.signature.ClearField("input_arg")
    for _, (name, dtype) in sorted(keywords.items()):
        function.signature.input_arg.add(name=name, type=dtype)
    function.signature.input_arg.extend(weights)


def _joining(name: str, argument: Argument, sources: Sequence[str]) -> NodeDef:
    """The node that makes a traced argument, or part of one, of its inputs."""
    if argument.stacked:
        return _node("Pack", name, sources, argument.spec.dtype, N=len(sources), axis=1)
    return _node("Identity", name, sources, argument.spec.dtype)


def _joining_in_groups(argument: Argument) -> list[NodeDef]:
    """The same under the argument's name. A session prepares a node in the square of the number of its inputs."""
    name = argument.spec.name
    groups = list(batched(_source_names(argument), _COLUMNS_IN_A_GROUP, strict=False))
    if len(groups) == 1:
        return [_joining(name, argument, groups[0])]
    stacks = [_joining(f"{name}_group_{number}", argument, group) for number, group in enumerate(groups)]
    value = {"dtype": {"type": tf.int32.as_datatype_enum}, "value": {"tensor": tf.make_tensor_proto(1, tf.int32)}}
    axis = NodeDef(op="Const", name=f"{name}_axis", attr=value)
    parts = [*stacks, axis]
    return [*parts, _node("ConcatV2", name, [part.name for part in parts], argument.spec.dtype, N=len(stacks))]


def _node(operation: str, name: str, sources: Sequence[str], dtype: tf.DType, **numbers: int) -> NodeDef:
    attributes = {"T": {"type": dtype.as_datatype_enum}} | {key: {"i": number} for key, number in numbers.items()}
    return NodeDef(op=operation, name=name, input=sources, attr=attributes)


def _source_names(argument: Argument) -> list[str]:
    return [f"{argument.spec.name}_{number}" for number in range(len(argument.inputs))]


def _shape_of_each(argument: Argument) -> TensorShapeProto:
    return tf.TensorShape((None, *argument.inputs[0].shape)).as_proto()


def _is_identifier(name: str) -> bool:
    is_taken = keyword.iskeyword(name.lower()) or name.lower() in (*RESERVED, "self")
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)) and not is_taken
