"""The packed network that `SurvivalNet` trains."""

import json
from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypedDict

import keras
import numpy as np
from keras import ops

from kerassurv._core import limits
from kerassurv._core.types import Tensor
from kerassurv.layers.base import NetworkPart, Start, StartingValues, register
from kerassurv.layers.frailty import FrailtyHead
from kerassurv.layers.heads import HazardHead, Head, ProportionalHazardHead
from kerassurv.layers.links import LINKS
from kerassurv.layers.packed import PackedBatchNorm, PackedDense, PackedDropout, PackedEmbedding

_EMBEDDING_WIDTH = 8
# A full random start finds interactions sooner, but a small cohort stops before it has unlearned the noise in it.
# So every second member's first layer starts this much smaller.
_QUIET_START = 0.1


class Design(TypedDict):
    """The description of one member. Model files store it as JSON, so a change to it needs a new format version.

    Attributes:
        width: The number of encoded inputs that are used as they are. They come first in a row.
        levels: The number of levels of each embedded column. Their codes follow those inputs.
        hidden: The widths of the hidden layers.
        activation: The name of their Keras activation.
        dropout: The rate of the dropout after each, or 0 for none.
        batch_norm: Whether each is followed by batch normalisation.
        edges: The head's edges.
        causes: The number of competing causes.
        family: One of `LINKS` or `FRAILTIES`.
        proportional: Whether one score serves all intervals.
        time_basis: As in `HazardHead`.
        alpha: As in `FrailtyHead`.
    """

    width: int
    levels: list[int]
    hidden: list[int]
    activation: str
    dropout: float
    batch_norm: bool
    edges: list[float]
    causes: int
    family: str
    proportional: bool
    time_basis: int | None
    alpha: float


@register
class PackedNetwork(keras.Model):
    """Independent networks of one design, run as one: an embedding, the hidden layers, and a head.

    Args:
        design: The `Design` of each member.
        members: The size of the member axis.

    Input shape:
        Encoded rows `(batch, [members,] inputs)`. A call may give each member its own `dropout` rate, and a
        function to apply `after_each_layer` of the body.

    Output shape:
        Log-probabilities `(batch, members, K, q + 1)`.
    """

    def __init__(self, design: Design, members: int, **kwargs: Any) -> None:
        kwargs.setdefault("dtype", "float32")
        super().__init__(**kwargs)
        if not isinstance(design["activation"], str):
            raise ValueError(f"`activation` must be a Keras activation's name. Received: {design['activation']!r}")
        check_size(design, members)
        # As text, because Keras would wrap a dict and its lists in order to track them.
        self._design = json.dumps(design)
        self.members = members
        self.width = design["width"]

        # The order of these three is the order of the weights, and their names are the paths in a model file.
        self.embedding = _build_embedding(design, members)
        self.body = _build_body(design, members)
        self.head = _choose_head(design, members)
        self.head.build((None, members, _widths(design)[-1]))
        self.built = True

    @property
    def design(self) -> Design:
        return json.loads(self._design)

    def get_config(self) -> dict:
        return {"design": self.design, "members": self.members, "name": self.name}

    def starting_values(self, start: Start) -> StartingValues:
        """The weights that each fit sets anew, drawn layer by layer from the inputs to the head."""
        chosen: StartingValues = []
        for part in self._parts():
            values = part.starting_values(start)
            if self.body and part is self.body[0]:
                [(_, first_kernel)] = values
                first_kernel[1::2] *= _QUIET_START
            chosen += values
        return chosen

    def decayed_weights(self) -> list[keras.Variable]:
        """The weights that weight decay pulls towards zero."""
        return [weight for part in self._parts() for weight in part.decayed_weights()]

    def absorbing(self, scales: np.ndarray, weights: list[np.ndarray]) -> list[np.ndarray]:
        """From the weights of members that took their inputs times `scales`, those that take them as they are."""
        place = next(place for place, weight in enumerate(self.weights) if weight is self.body[0].kernel)
        kernel = weights[place].copy()
        kernel[:, : self.width] *= scales[:, : self.width, None]
        return [*weights[:place], kernel, *weights[place + 1 :]]

    def reseed_dropout(self, seed: int) -> None:
        """Start the noise again, with a different seed in each layer."""
        for depth, layer in enumerate(self.body):
            if isinstance(layer, PackedDropout):
                layer.reseed(seed + depth)

    def call(
        self,
        inputs: Tensor,
        training: bool = False,
        dropout: Tensor | None = None,
        after_each_layer: Callable[[Tensor], Tensor] | None = None,
    ) -> Tensor:
        hidden = self._embed(inputs)
        for layer in self.body:
            if isinstance(layer, PackedDropout):
                hidden = layer(hidden, training=training, rates=dropout)
            elif isinstance(layer, PackedBatchNorm):
                hidden = layer(hidden, training=training)
            else:
                hidden = layer(hidden)
            if after_each_layer is not None:
                hidden = after_each_layer(hidden)
        return self.head(hidden)

    def _embed(self, inputs: Tensor) -> Tensor:
        """The inputs, with each member's own vectors in place of the level codes."""
        if self.embedding is None:
            return inputs
        if len(inputs.shape) == 2:
            inputs = ops.repeat(inputs[:, None], self.members, axis=1)
        numbers = inputs[..., : self.width]
        codes = inputs[..., self.width :]
        return ops.concatenate([numbers, self.embedding(codes)], axis=-1)

    def _parts(self) -> list[NetworkPart]:
        embedding = [] if self.embedding is None else [self.embedding]
        return [*embedding, *self.body, self.head]


def _widths(design: Design) -> list[int]:
    """The width of the inputs once they are embedded, then that of each hidden layer."""
    inputs = design["width"] + _EMBEDDING_WIDTH * len(design["levels"])
    return [inputs, *design["hidden"]]


def check_size(design: Design, members: int) -> None:
    """Refuse a design whose hidden layers and embedding are too large. It needs nothing to be built."""
    in_kernels = sum(inputs * units for inputs, units in pairwise(_widths(design)))
    in_embedding = _EMBEDDING_WIDTH * sum(design["levels"])
    weights = members * (in_kernels + in_embedding)
    limits.check(weights, limits.WEIGHTS, "weights in all members together", "Use fewer or smaller members.")


def _build_embedding(design: Design, members: int) -> PackedEmbedding | None:
    levels = design["levels"]
    if not levels:
        return None
    embedding = PackedEmbedding(levels, _EMBEDDING_WIDTH, members, dtype="float32")
    embedding.build((None, members, len(levels)))
    return embedding


def _build_body(design: Design, members: int) -> list[NetworkPart]:
    body: list[NetworkPart] = []

    def add(layer: NetworkPart, width: int) -> None:
        layer.build((None, members, width))
        body.append(layer)

    for inputs, units in pairwise(_widths(design)):
        add(PackedDense(units, members, design["activation"], dtype="float32"), inputs)
        if design["batch_norm"]:
            add(PackedBatchNorm(dtype="float32"), units)
        if design["dropout"]:
            add(PackedDropout(design["dropout"], seed=0, dtype="float32"), units)
    return body


def _choose_head(design: Design, members: int) -> Head:
    edges = design["edges"]
    family = design["family"]
    proportional = design["proportional"]
    if family not in LINKS:
        # FN evaluates a network per row and node; one node per interval is then cheap and still as flexible.
        nodes = 3 if proportional else 1
        return FrailtyHead(edges, family, proportional, nodes=nodes, alpha=design["alpha"], members=members)
    if proportional:
        return ProportionalHazardHead(edges, family, design["causes"], members)
    return HazardHead(edges, family, design["causes"], design["time_basis"], members)
