"""The model that ships if there is a backbone: arrays and raw columns in, the ensemble's log-probabilities out."""

import json
from collections.abc import Callable, Sequence

import keras
import numpy as np
from keras import ops

from kerassurv._core.types import Tensor
from kerassurv._format.config import FORMAT_VERSION, Config, current_with_backbone
from kerassurv._intake.array_profile import ArrayProfile
from kerassurv.layers.base import register
from kerassurv.layers.blank_texts import allowing_blank_texts
from kerassurv.layers.freezing import restore_trainable_flags
from kerassurv.layers.plain_parts import require_plain_parts, without_training
from kerassurv.layers.table_model import TableModel


@register
class BackboneModel(keras.Model):
    """A dict of arrays `(batch, ...)` and raw columns `(batch,)` to log-probabilities `(batch, K, q + 1)`.

    The members share one `backbone`, and each has its own values of the weights that training changed. So whatever
    is frozen is stored once.

    Args:
        backbone: From a list of arrays, in the profile's order, to features `(batch, width)`.
        trained: The places in `backbone.weights` of the weights that each member has its own values of.
        table: What comes after the backbone. If nothing was `trained`, the features are its last numeric columns.
            Otherwise each member's features go into its network ahead of the encoded columns.
        profile: The training rows' `ArrayProfile`, as JSON text.
        record: As in `TableModel`.
        name: The model's name in Keras.
    """

    def __init__(
        self,
        backbone: keras.Model,
        trained: Sequence[int],
        table: TableModel,
        profile: str,
        record: str = "{}",
        name: str | None = None,
    ) -> None:
        super().__init__(name=name, dtype="float32", autocast=False)
        self.backbone = backbone
        self.table = table
        self._trained = np.array(trained, np.int64)
        members = table.network.members
        self.member_weights = [
            self.add_weight((members, *like.shape), "zeros", like.dtype, trainable=False, name=f"members_{place}")
            for place, like in enumerate(self._trained_weights())
        ]
        self.profile = ArrayProfile.from_plain(json.loads(profile))
        self.record = record
        self.built = True

    @property
    def edges(self) -> np.ndarray:
        return self.table.edges

    @property
    def interpolation(self) -> str:
        return self.table.interpolation

    def get_config(self) -> Config:
        return {
            "backbone": without_training(keras.saving.serialize_keras_object(self.backbone)),
            "trained": self._trained.tolist(),
            "table": self.table.get_config(),
            "profile": json.dumps(self.profile.to_plain()),
            "record": self.record,
            "format_version": FORMAT_VERSION,
            "name": self.name,
        }

    @classmethod
    def from_config(cls, config: Config) -> BackboneModel:
        """Stock `keras.saving.load_model` comes through here too, and so checks a file."""
        config = current_with_backbone(config)
        require_plain_parts(config["backbone"])
        backbone = keras.saving.deserialize_keras_object(config["backbone"], safe_mode=True)
        restore_trainable_flags(backbone, config["trained"])
        return cls(
            backbone=backbone,
            trained=config["trained"],
            table=TableModel.from_config(config["table"]),
            profile=config["profile"],
            record=config["record"],
            name=config["name"],
        )

    def __reduce__(self) -> tuple[Callable, tuple]:
        """A pickle may run any code anyway, so it need not be held to the layers that a file may name."""
        parts = (self.backbone, self._trained.tolist(), self.table, json.dumps(self.profile.to_plain()), self.record)
        return _unpickled, (parts, [each.numpy() for each in self.member_weights])

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        arrays = [inputs[each.name] for each in self.profile.inputs]
        return self.from_blocks(arrays, *self.blocks(inputs))

    def blocks(self, columns: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """As in `TableModel`, of the table beside the arrays."""
        numeric = [ops.cast(columns[name], "float64") for name in self.profile.table.numeric]
        texts = [columns[name] for name in self.profile.table.levels]
        numbers = ops.stack(numeric, axis=1) if numeric else None
        codes = self.table.encoder.level_codes(ops.stack(texts, axis=1)) if texts else None
        return numbers, codes

    def from_blocks(self, arrays: list[Tensor], numbers: Tensor, codes: Tensor) -> Tensor:
        """As `call`. A row is all NaN if the backbone's features for it are not finite."""
        if self.member_weights:
            features = self._features_by_member(arrays)
            log_probs = self.table.pool(self.table.network(self._beside_the_table(features, numbers, codes)))
        else:
            features = features_of(self.backbone, arrays)
            wide = ops.cast(features, "float64")
            log_probs = self.table.from_blocks(wide if numbers is None else ops.hstack([numbers, wide]), codes)
        # The encoder would take a NaN for a gap, and a ReLU can turn one into 0.
        finite = ops.all(ops.isfinite(features), axis=tuple(range(1, len(features.shape))))
        return ops.where(finite[:, None, None], log_probs, np.float32("nan"))

    def _trained_weights(self) -> list[keras.Variable]:
        weights = self.backbone.weights
        return [weights[place] for place in self._trained]

    def _features_by_member(self, arrays: list[Tensor]) -> Tensor:
        """`(batch, members, width)`. As a loop, the backbone is traced once, and one member's activations are held."""
        import tensorflow as tf

        def of_member(values: list[Tensor]) -> Tensor:
            with keras.StatelessScope(list(zip(self._trained_weights(), values, strict=True))):
                return features_of(self.backbone, arrays)

        stacked = [ops.convert_to_tensor(each) for each in self.member_weights]
        features = tf.map_fn(of_member, stacked, fn_output_signature=tf.float32, parallel_iterations=1)
        features = tf.ensure_shape(features, (self.table.network.members, None, self.backbone.output.shape[-1]))
        return ops.swapaxes(features, 0, 1)

    def _beside_the_table(self, features: Tensor, numbers: Tensor, codes: Tensor) -> Tensor:
        if not self.table.encoding.inputs:
            return features
        encoded = self.table.encoder(numbers, codes)
        return ops.concatenate([features, ops.repeat(encoded[:, None], self.table.network.members, axis=1)], axis=-1)


def _unpickled(parts: tuple, member_weights: list[np.ndarray]) -> BackboneModel:
    model = BackboneModel(*parts)
    restore_trainable_flags(model.backbone, model._trained.tolist())
    for weight, values in zip(model.member_weights, member_weights, strict=True):
        weight.assign(values)
    return model


def features_of(backbone: keras.Model, arrays: Sequence[Tensor], training: bool = False) -> Tensor:
    """In float32, under mixed precision too."""

    def call(tensors: list[Tensor]) -> Tensor:
        return backbone(tensors[0] if len(tensors) == 1 else tensors, training=training)

    return ops.cast(allowing_blank_texts(backbone, call, arrays), "float32")
