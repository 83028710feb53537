"""The model that ships: raw columns in, the ensemble's log-probabilities out."""

import json
from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from kerassurv._core.types import Tensor
from kerassurv._format.config import FORMAT_VERSION, Config, current
from kerassurv._intake.encoding import Encoding
from kerassurv._intake.profile import Profile
from kerassurv.layers.base import register
from kerassurv.layers.features import TableEncoder
from kerassurv.layers.network import Design, PackedNetwork
from kerassurv.layers.packed import PoolMembers
from kerassurv.layers.regression import Regression
from kerassurv.layers.uncertainty import Stretch, Uncertainty, on_the_scale

# A risk's variance is the regression's, plus multiples of its squared distance from the networks and of the
# variance between the members. `benchmarks/intervals.py` measures the coverage that they give.
_LEAST_FROM_DISAGREEMENT = 0.25
_FROM_MEMBERS = 2.0


@register
class TableModel(keras.Model):
    """A dict of raw columns, each `(batch,)`, to the ensemble's log-probabilities `(batch, K, q + 1)`.

    Numeric columns are floats with NaN for a gap; nominal columns are strings with "" for a gap.

    Args:
        columns: `TableEncoder`'s description.
        design: `PackedNetwork`'s.
        shares: Each member's weight among the networks.
        interpolation: How its curves are read between the edges.
        profile: The training table's `Profile`, as JSON text.
        record: A `FitRecord` as JSON text, which `ks.load` turns back into an estimator.
        regression: A `RegressionDesign` as JSON text, or "null" if there is no regression.
        uncertainty: An `UncertaintyDesign` likewise. It is about the regression, or else about a linear network.
        name: The model's name in Keras.
    """

    def __init__(
        self,
        columns: str,
        design: Design,
        shares: list[float],
        interpolation: str,
        profile: str,
        record: str = "{}",
        regression: str = "null",
        uncertainty: str = "null",
        name: str | None = None,
    ) -> None:
        super().__init__(name=name, dtype="float32", autocast=False)
        self.encoder = TableEncoder(columns)
        self.network = PackedNetwork(design, len(shares))
        self.pool = PoolMembers(shares)
        self._regression_design = regression
        self._uncertainty_design = uncertainty
        self.regression = _regression(regression, design)
        self.uncertainty = _uncertainty(uncertainty, design)
        self.regression_share = 0.0 if self.regression is None else self.regression.share
        self.blend = PoolMembers([1 - self.regression_share, self.regression_share]) if self.regression_share else None
        self.interpolation = interpolation
        self.profile = Profile.from_plain(json.loads(profile))
        self.record = record
        self.supports_jit = self.encoder.lookup is None
        self.built = True

    @property
    def edges(self) -> np.ndarray:
        return self.network.head.edges

    @property
    def encoding(self) -> Encoding:
        return self.encoder.encoding

    def get_config(self) -> Config:
        return {
            "columns": self.encoder.columns,
            "design": self.network.design,
            "shares": list(self.pool.shares),
            "interpolation": self.interpolation,
            "profile": json.dumps(self.profile.to_plain()),
            "record": self.record,
            "regression": self._regression_design,
            "uncertainty": self._uncertainty_design,
            "format_version": FORMAT_VERSION,
            "name": self.name,
        }

    @classmethod
    def from_config(cls, config: Config) -> TableModel:
        """Stock `keras.saving.load_model` comes through here too, and so migrates and checks a file."""
        config = current(config)
        return cls(
            columns=config["columns"],
            design=config["design"],
            shares=config["shares"],
            interpolation=config["interpolation"],
            profile=config["profile"],
            record=config["record"],
            regression=config["regression"],
            uncertainty=config["uncertainty"],
            name=config["name"],
        )

    def call(self, columns: dict[str, Tensor]) -> Tensor:
        return self.from_blocks(*self.blocks(columns))

    def blocks(self, columns: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The numbers stacked, and the texts looked up. Either is None if there is no such column."""
        numeric = [ops.cast(columns[column["name"]], "float64") for column in self.encoding.numeric]
        texts = [columns[column["name"]] for column in self.encoding.nominal]
        numbers = ops.stack(numeric, axis=1) if numeric else None
        codes = self.encoder.level_codes(ops.stack(texts, axis=1)) if texts else None
        return numbers, codes

    def from_blocks(self, numbers: Tensor, codes: Tensor, complete: bool = False) -> Tensor:
        """As `call`, from `blocks`, which are `complete` if they have no gap. XLA can compile this part."""
        inputs = self.encoder(numbers, codes, complete=complete)
        networks = self.pool(self.network(inputs))
        if self.regression is None or self.blend is None:
            return networks
        return self._blended(networks, self.regression(self.regression.terms(inputs)))

    def with_errors(
        self, numbers: Tensor, codes: Tensor, stretch: Stretch, causes: Sequence[int | None]
    ) -> tuple[Tensor, Tensor]:
        """`from_blocks`, and the standard errors of log(-log(1 - risk)), `(batch, T, len(causes))`.

        A cause of None is any cause.
        """
        assert self.uncertainty is not None
        inputs = self.encoder(numbers, codes)
        members = self.network(inputs)
        networks = self.pool(members)
        if self.regression is None:
            variances = [self.uncertainty.variance(inputs, networks, stretch, cause) for cause in causes]
            return networks, ops.sqrt(ops.stack(variances, axis=-1))

        terms = self.regression.terms(inputs)
        regression = self.regression(terms)
        log_probs = self._blended(networks, regression)
        variances = [
            self.uncertainty.variance(terms, log_probs, stretch, cause)
            + self._disagreement(members, ops.stack([networks, regression], axis=1), stretch, cause)
            for cause in causes
        ]
        return log_probs, ops.sqrt(ops.stack(variances, axis=-1))

    def _blended(self, networks: Tensor, regression: Tensor) -> Tensor:
        return networks if self.blend is None else self.blend(ops.stack([networks, regression], axis=1))

    def _disagreement(self, members: Tensor, learners: Tensor, stretch: Stretch, cause: int | None) -> Tensor:
        """The variance that comes of the learners' differing, and of the members' differing."""
        networks, regression = ops.unstack(on_the_scale(learners, stretch, cause), axis=1)
        apart = ops.square(on_the_scale(members, stretch, cause) - networks[:, None])
        between_members = ops.sum(apart * np.array(self.pool.shares, np.float32)[:, None], axis=1)
        # The less of the regression there is in the prediction, the more of that distance is left between them.
        left = (1 - self.regression_share) ** 2
        from_disagreement = left + (1 - left) * _LEAST_FROM_DISAGREEMENT
        return from_disagreement * ops.square(networks - regression) + _FROM_MEMBERS * between_members


def _regression(text: str, network: Design) -> Regression | None:
    design = json.loads(text)
    return None if design is None else Regression(design, network["causes"])


def _uncertainty(text: str, network: Design) -> Uncertainty | None:
    design = json.loads(text)
    return None if design is None else Uncertainty(design, len(network["edges"]) - 1, network["causes"])
