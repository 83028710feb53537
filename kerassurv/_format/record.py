"""What is saved of a fit beside the model itself, so that `ks.load` can rebuild the estimator."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kerassurv._core.event_codes import Label
from kerassurv._format.parameters import describe_optimizer, get_type_names, restore_types

_TABLES = ("history", "borrowing", "prior_calibration", "coefficients")


@dataclass(frozen=True)
class FitRecord:
    """`parameters` are the estimator's arguments. Each other attribute is the estimator's, less its underscore."""

    parameters: dict[str, Any]
    eta: float
    cv_score: float | None
    causes: list[Label]
    metadata: dict[str, Any]
    history: pd.DataFrame
    borrowing: pd.DataFrame | None
    prior_calibration: pd.DataFrame | None
    penalty: float | None = None
    coefficients: pd.DataFrame | None = None

    @classmethod
    def from_json(cls, text: str) -> FitRecord:
        entries = json.loads(text)
        tables = {name: None if entries.get(name) is None else pd.DataFrame(entries[name]) for name in _TABLES}
        parameters = restore_types(entries["parameters"], entries.pop("parameter_types", None))
        return cls(**entries | tables | {"parameters": parameters})

    def to_json(self) -> str:
        # A backbone's function is code, which no file holds.
        parameters = {name: value for name, value in self.parameters.items() if name != "backbone"}
        entries = vars(self) | {"parameters": parameters, "parameter_types": get_type_names(parameters)}
        return json.dumps(entries, default=plain)


def plain(value: object) -> object:
    """What `json` cannot write, as something that it can."""
    if isinstance(value, pd.DataFrame):
        return value.to_dict("list")
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, np.random.RandomState):
        return value.get_state(legacy=False)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, np.ndarray | np.generic | pd.Series | pd.Index | range):
        return np.asarray(value).tolist()
    # A Keras optimiser is known by this method, since Keras is not imported here.
    if hasattr(value, "apply_gradients"):
        return describe_optimizer(value)
    raise TypeError(f"A {type(value).__name__} cannot be saved with the model; use plain JSON values.")
