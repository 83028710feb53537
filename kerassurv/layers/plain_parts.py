"""What a stored network may be made of. Keras's safe mode alone would still call Keras's own functions."""

import importlib
import inspect
from collections.abc import Iterator

import keras

from kerassurv._core.messages import listing
from kerassurv._format.config import Config, UnopenableError

TO_BE_SAVED = (
    "Use Keras's own layers and keras.ops. Give a layer of your own a get_config method, and decorate it with "
    "@keras.saving.register_keras_serializable()."
)
# Where the classes may come from, besides those that the program has registered with Keras.
_MODEL_PARTS = (
    "keras.layers",
    "keras.initializers",
    "keras.regularizers",
    "keras.constraints",
    "keras.dtype_policies",
    "keras.src.applications.",
    "keras.src.models.",
    "keras.src.ops.",
)
_IN_KERAS_ITSELF = ("Sequential", "Model", "DTypePolicy", "FloatDTypePolicy")
# These layers open another file, or hold code.
_NOT_PLAIN = ("TFSMLayer", "TorchModuleWrapper", "JaxLayer", "FlaxLayer", "Lambda", "__lambda__")
# Keras's markers for plain data.
_MARKERS = ("__keras_tensor__", "__tensor__", "__numpy__", "__bytes__", "__ellipsis__", "__slice__", "__tuple__")


def foreign_parts(config: Config) -> list[str]:
    """The names in a Keras config that are neither a part of a network nor registered by this program."""
    return list(dict.fromkeys(_name(entry) for entry in _named_objects(config) if not _is_model_part(entry)))


def require_plain_parts(config: Config) -> None:
    """Before a stored network is rebuilt."""
    if foreign := foreign_parts(config):
        raise UnopenableError(
            f"The network names {listing(foreign)}, which is no part of a network that Keras provides without code. "
            "If it is a layer that you trust, first import the module that registers it."
        )


def why_it_cannot_be_saved(backbone: keras.Model) -> str | None:
    """With the remedy; None if nothing in its config stands in the way."""
    try:
        foreign = foreign_parts(without_training(keras.saving.serialize_keras_object(backbone)))
    except NotImplementedError, TypeError, ValueError:
        return f"Keras cannot describe one of the backbone's layers. {TO_BE_SAVED}"
    return f"The backbone has {listing(foreign)}, which no file may name. {TO_BE_SAVED}" if foreign else None


def without_training(config: Config) -> Config:
    """The config less the optimiser and the loss of any model in it that was once compiled."""
    for entry in _named_objects(config):
        entry.pop("compile_config", None)
    return config


def _named_objects(value: object) -> Iterator[Config]:
    """Every entry that names a class or a function."""
    if isinstance(value, dict):
        if "class_name" in value:
            yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _named_objects(item)


def _name(entry: Config) -> str:
    name = entry.get("config") if entry["class_name"] == "function" else entry["class_name"]
    return f"{entry['module']}.{name}" if entry.get("module") else str(name)


def _is_model_part(entry: Config) -> bool:
    name = entry["class_name"]
    if name == "function":
        function = str(entry.get("config"))
        is_activation = entry.get("module") in ("builtins", "keras.activations") and hasattr(
            keras.activations, function
        )
        return is_activation or keras.saving.get_registered_object(function) is not None
    if name in _NOT_PLAIN:
        return False
    if name in _MARKERS or keras.saving.get_registered_object(str(entry.get("registered_name"))) is not None:
        return True
    module = str(entry.get("module"))
    in_keras = module.startswith(_MODEL_PARTS) or (module == "keras" and name in _IN_KERAS_ITSELF)
    return in_keras and _is_a_class(module, str(name))


def _is_a_class(module: str, name: str) -> bool:
    """Keras would hand back a function that is named as a class, and a layer could then call it."""
    try:
        return inspect.isclass(getattr(importlib.import_module(module), name, None))
    except ImportError:
        return False
