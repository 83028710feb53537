"""From what the learners leave to the one Keras model that predicts, is saved and is exported."""

import json
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import keras
import numpy as np
import pandas as pd

from kerassurv._intake.encoding import Encoding
from kerassurv._intake.profile import Profile
from kerassurv._learners.regression.fitted import Fitted
from kerassurv.layers import PackedNetwork, TableModel
from kerassurv.layers.network import Design
from kerassurv.layers.regression import RegressionDesign
from kerassurv.layers.terms import term_count
from kerassurv.layers.uncertainty import UncertaintyDesign


class Exact(NamedTuple):
    """As `penalty_` and `coefficients_` in `SurvivalNet`."""

    penalty: float
    coefficients: pd.DataFrame


class Covariance(NamedTuple):
    """Of the coefficients in a `design`: one of the `matrices` for each cause, or one for all if they are joint."""

    design: UncertaintyDesign
    matrices: np.ndarray


@dataclass(frozen=True)
class Network:
    """The members that a fit keeps.

    Attributes:
        design: The network of each member.
        shares: Each member's weight among them.
        weights: All those of a `PackedNetwork`, in order; or some of them, by their paths in it.
        exact: Its coefficients, if it was solved exactly.
        covariance: Of its baseline and kernel, if that is known.
    """

    design: Design
    shares: list[float]
    weights: list[np.ndarray] | dict[str, np.ndarray]
    exact: Exact | None = None
    covariance: Covariance | None = None

    def build(self) -> PackedNetwork:
        network = PackedNetwork(self.design, len(self.shares))
        self.copy_to(network)
        return network

    def copy_to(self, network: PackedNetwork) -> None:
        if isinstance(self.weights, dict):
            _assign(network, self.weights)
        else:
            network.set_weights(self.weights)


@dataclass(frozen=True)
class Blueprint:
    """All that a `TableModel` holds, as plain data. Its intervals come from the regression, if it has one."""

    encoding: Encoding
    profile: Profile
    interpolation: str
    network: Network
    regression: Fitted | None
    regression_share: float

    def build(self) -> TableModel:
        network = self.network
        covariance = network.covariance if self.regression is None else _covariance(self.regression)
        assert covariance is not None
        model = TableModel(
            columns=self.encoding.to_json(),
            design=network.design,
            shares=network.shares,
            interpolation=self.interpolation,
            profile=json.dumps(self.profile.to_plain()),
            regression=json.dumps(self._regression_design()),
            uncertainty=json.dumps(covariance.design),
        )
        network.copy_to(model.network)
        if self.regression is not None:
            _assign(model.regression, _weights(self.regression))
        roots = np.stack([_square_root(matrix) for matrix in covariance.matrices])
        _assign(model.uncertainty, {"root": roots.reshape(network.design["causes"], -1, roots.shape[-1])})
        return model

    def _regression_design(self) -> RegressionDesign | None:
        fitted = self.regression
        if fitted is None:
            return None
        return {"recipe": fitted.terms.recipe, "trend": fitted.trend.tolist(), "share": self.regression_share}


def _weights(fitted: Fitted) -> dict[str, np.ndarray]:
    coefficients = {"log_baseline": fitted.log_baseline, "effects": fitted.effects, "changes": fitted.changes}
    return fitted.terms.matrices._asdict() | coefficients


def _covariance(fitted: Fitted) -> Covariance:
    recipe = fitted.terms.recipe
    design: UncertaintyDesign = {
        "link": "cloglog",
        "basis": fitted.periods.basis[fitted.periods.of].tolist(),
        "terms": term_count(recipe),
        "trends": recipe["trends"],
        "trend": fitted.trend.tolist(),
        "joint": False,
    }
    if fitted.baseline_error is not None:
        design["baseline_error"] = fitted.baseline_error
    return Covariance(design, fitted.covariance)


def _square_root(covariance: np.ndarray) -> np.ndarray:
    """By way of the correlations, since the variances can differ by many powers of ten, or be 0."""
    scale = np.sqrt(np.maximum(covariance.diagonal(), 1e-100))
    variances, directions = np.linalg.eigh(covariance / np.outer(scale, scale))
    return scale[:, None] * directions * np.sqrt(np.maximum(variances, 0))


def _assign(layer: keras.Layer, weights: dict[str, np.ndarray]) -> None:
    for path, values in weights.items():
        if values.size:
            attrgetter(path)(layer).assign(values.astype(np.float32))
