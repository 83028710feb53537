"""The fitted Bayesian regression, as part of the model that ships."""

from typing import Any, TypedDict

import keras
import numpy as np
from keras import ops

from kerassurv._core.types import Tensor
from kerassurv.layers import terms
from kerassurv.layers.base import KERAS, add_fixed
from kerassurv.layers.links import link_log_probs
from kerassurv.layers.terms import LARGEST_EFFECT, Matrices, Recipe


class RegressionDesign(TypedDict):
    """`share` is the regression's weight beside the networks'. `trend` is each interval's place in time."""

    recipe: Recipe
    trend: list[float]
    share: float


class Regression(keras.Layer):
    """From `terms` to log-probabilities `(batch, K, q + 1)`. A cause's log hazard increment in interval k is

    log_baseline[k] + terms @ effects + trend[k] * first terms @ changes
    """

    def __init__(self, design: RegressionDesign, causes: int, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        recipe = design["recipe"]
        # Inside a function, where Keras does not wrap the dict and its lists in order to track them.
        self._expand = lambda matrices, inputs: terms.expand(KERAS, recipe, matrices, inputs)
        self._trend = np.array(design["trend"], np.float32)[:, None]
        self.share = float(design["share"])

        self.loadings = add_fixed(self, "loadings", (terms.column_count(recipe), recipe["components"]))
        self.frequencies = add_fixed(self, "frequencies", (terms.linear_count(recipe), recipe["waves"]))
        self.phases = add_fixed(self, "phases", (recipe["waves"],))
        self.log_baseline = add_fixed(self, "log_baseline", (len(self._trend), causes))
        self.effects = add_fixed(self, "effects", (terms.term_count(recipe), causes))
        self.changes = add_fixed(self, "changes", (recipe["trends"], causes))
        self.built = True

    def terms(self, inputs: Tensor) -> Tensor:
        """Of encoded rows."""
        return self._expand(Matrices(self.loadings, self.frequencies, self.phases), inputs)

    def call(self, row_terms: Tensor) -> Tensor:
        effects = ops.matmul(row_terms, self.effects)[:, None]
        if self.changes is not None:
            effects += self._trend * ops.matmul(row_terms[:, : self.changes.shape[0]], self.changes)[:, None]
        return link_log_probs(ops.clip(effects, -LARGEST_EFFECT, LARGEST_EFFECT) + self.log_baseline, "cloglog")
