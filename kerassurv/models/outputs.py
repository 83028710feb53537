"""Which of a Keras model's outputs is about survival, and which head gave it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import keras

from kerassurv._core.types import Tensor
from kerassurv._intake.parts import UNNAMED
from kerassurv.layers.heads import Head, MarginalSoftmax

# What a Keras model takes or gives: an array or a tensor, or a list or a dict of them. It may also take a dataset.
type ModelInputs = Any
# A key of a dict of outputs; or, in a list of them, a position or the name of the layer that gives it.
type OutputName = str | int

NAMES_FROM_KERAS = ("input_layer", "keras_tensor")


def survival_output(model: keras.Model, output: OutputName | None = None) -> keras.Model:
    """The part of a multi-task model that predicts survival, as a model of its own.

    Args:
        model: Any Keras model. Its outputs may be a list or a dict.
        output: Which output is wanted: its key in a dict; or, in a list, its position or its layer's name.
            It is needed only if several outputs come from heads.

    Returns:
        An uncompiled model with the same inputs and the same weights, which are shared and not copied, and that
        one output. A model that gives a single tensor is returned as it is.

    Example:
        >>> import keras
        >>> inputs = keras.Input((3,))
        >>> outputs = {"death": ks.layers.HazardHead([0, 1, 2])(inputs), "grade": keras.layers.Dense(4)(inputs)}
        >>> ks.models.survival_output(keras.Model(inputs, outputs)).output_shape
        (None, 2, 2)
    """
    if not has_graph(model):
        return model if output is None else _Picked(model, output)
    outputs = output_structure(model)
    if not keras.tree.is_nested(outputs) and output is None:
        return model
    chosen = _choose(model, _listed(outputs), output)
    if chosen is outputs:
        return model
    return keras.Model(input_structure(model), chosen, name=model.name)


def find_head(model: keras.Model, output: OutputName | None = None) -> Head:
    """The head that gives a model's survival output, however deeply it is nested.

    Args:
        model, output: As in `survival_output`.

    Example:
        >>> model = ks.models.proportional(ks.models.mlp(3, hidden=()), [0, 1, 2, 5])
        >>> ks.models.find_head(model).edges
        array([0., 1., 2., 5.])
    """
    if has_graph(model):
        ends = nearest_ends(_choose(model, _listed(output_structure(model)), output))
    elif isinstance(model, _Picked):
        return find_head(model.whole, model.wanted)
    else:
        ends = list(_ends_within(model))
        # Without a graph, only a name can tie one of several heads to an output.
        ends = [end for end in ends if end.name == output] or ends

    heads = [end for end in ends if isinstance(end, Head)]
    if len(heads) != 1:
        names = "".join(f" {head.name!r}," for head in heads)
        raise ValueError(
            f"Model {model.name!r} has {len(heads)} kerassurv heads,{names} so its edges are not known. Pass `edges`"
            + (", or name each head as its output and pass `output`." if heads and not has_graph(model) else ".")
        )
    return heads[0]


def input_structure(model: keras.Model) -> ModelInputs:
    """A built model's symbolic inputs, nested as it takes them.

    Example:
        >>> ks.models.input_structure(ks.models.cnn()).shape
        (None, 28, 28, 1)
    """
    if isinstance(model, keras.Sequential):
        return model.inputs[0]
    return model.input


def input_names(model: keras.Model) -> list[str]:
    """In the order of `keras.tree.flatten`, which sorts a dict by its keys."""
    structure = input_structure(model)
    if isinstance(structure, dict) and not any(map(keras.tree.is_nested, structure.values())):
        return sorted(structure)
    names = [each.name for each in keras.tree.flatten(structure)]
    return [UNNAMED] if len(names) == 1 and names[0].startswith(NAMES_FROM_KERAS) else names


def output_structure(model: keras.Model) -> ModelInputs:
    """A built model's symbolic outputs, nested as it gives them."""
    if not isinstance(model, keras.Sequential):
        return model.output
    # Its last layer may itself be a model with several outputs.
    operation, _ = made_by(model.outputs[0])
    if isinstance(operation, keras.Model) and has_graph(operation):
        return keras.tree.pack_sequence_as(output_structure(operation), model.outputs)
    return model.outputs[0] if len(model.outputs) == 1 else model.outputs


def has_graph(model: keras.Model) -> bool:
    """Whether the model is functional, or sequential and built. A subclass's `call` cannot be looked into."""
    return bool(getattr(model, "outputs", None))


def made_by(tensor: keras.KerasTensor) -> tuple[keras.Operation, list[keras.KerasTensor]]:
    """The operation that gave a symbolic tensor, and what it was given. Keras has no public way to ask."""
    operation, node_index, _ = tensor._keras_history
    return operation, operation._inbound_nodes[node_index].input_tensors


def source_of(tensor: keras.KerasTensor) -> keras.KerasTensor:
    """The same values where they were worked out: inside any nested model, and before an `Identity` named them."""
    operation, given = made_by(tensor)
    if isinstance(operation, keras.layers.Identity) and len(given) == 1:
        return source_of(given[0])
    if isinstance(operation, keras.Model) and has_graph(operation):
        return source_of(_inside(tensor))
    return tensor


def pick(model: keras.Model, outputs: ModelInputs, output: OutputName | None = None) -> Tensor:
    """The survival output among the values that a model without a graph has returned."""
    if not keras.tree.is_nested(outputs):
        return outputs
    named = {path[-1]: value for path, value in keras.tree.flatten_with_path(outputs)}
    if output is not None:
        if output not in named:
            raise ValueError(f"Model {model.name!r} has no output {output!r}. Its outputs are {list(named)}.")
        return named[output]

    # Only its shape can tell that an output is a head's.
    intervals = {end.intervals for end in _ends_within(model) if isinstance(end, Head)}
    likely = [name for name, value in named.items() if _could_be_log_probs(value.shape, intervals)]
    if len(likely) != 1:
        raise ValueError(
            f"Which output of model {model.name!r} is about survival? Pass `output`: one of {list(named)}."
        )
    return named[likely[0]]


def _could_be_log_probs(shape: tuple, intervals: set[int]) -> bool:
    return len(shape) >= 3 and shape[-1] >= 2 and (not intervals or shape[-2] in intervals)


class _Picked(keras.Model):
    """One output of a model that has no graph to cut it from."""

    def __init__(self, whole: keras.Model, wanted: OutputName) -> None:
        super().__init__(name=whole.name, autocast=False)
        self.whole = whole
        self.wanted = wanted
        self.built = True

    def call(self, inputs: ModelInputs, training: bool | None = None) -> Tensor:
        return pick(self.whole, self.whole(inputs, training=training), self.wanted)


class _Output(NamedTuple):
    tensor: keras.KerasTensor
    name: OutputName
    position: int | None


def _listed(outputs: ModelInputs) -> list[_Output]:
    """Each output under its key; or else its layer's name; or its position, if one layer gives several."""
    with_paths = keras.tree.flatten_with_path(outputs)
    names = [path[-1] if path and isinstance(path[-1], str) else made_by(each)[0].name for path, each in with_paths]
    return [
        _Output(tensor, name if names.count(name) == 1 else position, None if isinstance(outputs, dict) else position)
        for position, ((_, tensor), name) in enumerate(zip(with_paths, names, strict=True))
    ]


def _choose(model: keras.Model, outputs: list[_Output], wanted: OutputName | None) -> keras.KerasTensor:
    if wanted is None and len(outputs) == 1:
        return outputs[0].tensor
    survival = [each for each in outputs if _is_survival(each.tensor)]
    names = [each.name for each in survival]
    if wanted is None:
        if len(survival) == 1:
            return survival[0].tensor
        if survival:
            raise ValueError(
                f"Model {model.name!r} has {len(survival)} survival outputs, {names}. Choose one with `output`, "
                f"or pass ks.models.survival_output(model, {names[0]!r}) in place of the model."
            )
        raise ValueError(
            f"No output of model {model.name!r} comes from a kerassurv head or a MarginalSoftmax. "
            f"Its outputs are {[each.name for each in outputs]}."
        )

    for each in survival:
        if wanted in (each.name, each.position):
            return each.tensor
    raise ValueError(f"Model {model.name!r} has no survival output {wanted!r}. Its survival outputs are {names}.")


def _is_survival(tensor: keras.KerasTensor) -> bool:
    """Whether it comes from a head, and is not just some summary of what the head gave, such as a risk score."""
    operation, _ = made_by(source_of(tensor))
    if isinstance(operation, Head | MarginalSoftmax):
        return True
    ends = nearest_ends(tensor)
    intervals = {end.intervals for end in ends if isinstance(end, Head)}
    return bool(ends) and _could_be_log_probs(tensor.shape, intervals)


def _inside(tensor: keras.KerasTensor) -> keras.KerasTensor:
    """A nested model's output, as it is in that model's own graph."""
    model, _, position = tensor._keras_history
    return model.outputs[position]


def nearest_ends(tensor: keras.KerasTensor) -> list[Head | MarginalSoftmax]:
    """The last head, or softmax, on each path that leads to this tensor."""
    found: dict[int, Head | MarginalSoftmax] = {}
    seen = set()
    waiting = [tensor]
    while waiting:
        tensor = waiting.pop()
        if id(tensor) in seen:
            continue
        seen.add(id(tensor))
        operation, inputs = made_by(tensor)
        is_nested = isinstance(operation, keras.Model) and has_graph(operation)
        ends = nearest_ends(_inside(tensor)) if is_nested else list(_ends_within(operation))
        found |= {id(end): end for end in ends}
        if not ends:
            waiting += inputs
    return list(found.values())


def _ends_within(layer: keras.Operation) -> Iterator[Head | MarginalSoftmax]:
    if isinstance(layer, Head | MarginalSoftmax):
        yield layer
    for inner in getattr(layer, "layers", ()):
        yield from _ends_within(inner)
