"""A functional model that trains under `MultiWorkerMirroredStrategy`."""

from collections.abc import Iterable
from typing import Any

import keras

from kerassurv._core.types import Tensor


@keras.saving.register_keras_serializable("kerassurv")
class ReplicatedModel(keras.Model):
    """`ReplicatedModel(inputs, outputs)`, with two faults of stock `fit` across workers worked round.

    Keras 3.16 averages the first batch over replicas to build the model, and reduces scalar logs over
    axis 0 (its bug reports 20585 and 20329).
    """

    # Keras rebuilds a saved functional model only if its class has a constructor of this form.
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)

    def _maybe_symbolic_build(self, iterator: Iterable | None = None, data_batch: tuple | None = None) -> None:
        """Build from the first replica's part of the first batch."""
        if iterator is not None and self._distribute_strategy is not None:
            _, _, batches = next(iter(iterator))
            by_replica = self.distribute_strategy.experimental_local_results(next(batches))
            data_batch = by_replica[0]
        super()._maybe_symbolic_build(data_batch=data_batch)

    def train_step(self, data: tuple) -> dict[str, Tensor]:
        return _with_axis(super().train_step(data))

    def test_step(self, data: tuple) -> dict[str, Tensor]:
        return _with_axis(super().test_step(data))


def _with_axis(logs: dict[str, Tensor]) -> dict[str, Tensor]:
    """Give each scalar the axis 0 that Keras reduces it over."""
    return {name: keras.ops.reshape(value, (1,)) for name, value in logs.items()}
