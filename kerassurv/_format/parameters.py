"""The estimator's arguments as JSON values, with the types that JSON does not have."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

_BIT_GENERATORS = {
    "MT19937": np.random.MT19937,
    "PCG64": np.random.PCG64,
    "PCG64DXSM": np.random.PCG64DXSM,
    "Philox": np.random.Philox,
    "SFC64": np.random.SFC64,
}


def _restore_generator(state: dict[str, Any]) -> np.random.Generator:
    bit_generator = _BIT_GENERATORS[state["bit_generator"]]()
    bit_generator.state = state
    return np.random.Generator(bit_generator)


def _restore_random_state(state: dict[str, Any]) -> np.random.RandomState:
    random_state = np.random.RandomState(_BIT_GENERATORS[state["bit_generator"]]())
    random_state.set_state(state)
    return random_state


# By stored name: the type, and the function that restores it from its JSON value.
_TYPES: dict[str, tuple[type, Callable[[Any], object]]] = {
    "tuple": (tuple, tuple),
    "set": (set, set),
    "frozenset": (frozenset, frozenset),
    "array": (np.ndarray, np.array),
    "series": (pd.Series, pd.Series),
    "index": (pd.Index, pd.Index),
    "generator": (np.random.Generator, _restore_generator),
    "random_state": (np.random.RandomState, _restore_random_state),
}


def get_type_names(parameters: dict[str, Any]) -> dict[str, str]:
    """Return the stored name of each parameter's type, for those that JSON would change."""
    return {
        name: type_name
        for name, value in parameters.items()
        for type_name, (value_type, _) in _TYPES.items()
        if isinstance(value, value_type)
    }


def restore_types(parameters: dict[str, Any], type_names: dict[str, str] | None) -> dict[str, Any]:
    """Invert the conversion to JSON. Formats 1 and 2 have no `type_names`, so they get the types of the defaults."""
    if type_names is None:
        type_names = {name: "tuple" for name in ("hidden", "trusted") if isinstance(parameters.get(name), list)}
    return parameters | {name: _TYPES[type_name][1](parameters[name]) for name, type_name in type_names.items()}


def describe_optimizer(optimizer: Any) -> dict[str, Any]:
    """Return a Keras optimiser's class and settings, in the form that Keras gives a schedule inside them."""
    optimizer_class = type(optimizer)
    config = _remove_code(optimizer.get_config())
    return {"module": optimizer_class.__module__, "class_name": optimizer_class.__name__, "config": config}


def _remove_code(value: Any) -> Any:
    """Keras serialises a lambda, which may be a learning rate, as its bytecode."""
    if not isinstance(value, dict):
        return value
    if value.get("class_name") == "__lambda__":
        return {"module": None, "class_name": "lambda", "config": {}}
    return {name: _remove_code(item) for name, item in value.items()}
