"""The optimisers that can train packed members. One that mixes them would let a held-out row reach its member."""

import keras
import numpy as np

from kerassurv._core.messages import check_choice
from kerassurv._learners.stored_optimizer import restore_optimizer

_BY_NAME = ("adamw", "adam", "rmsprop", "sgd")
# Two members' worth of each kind of weight.
_PROBE_SHAPES = ((2,), (2, 3), (2, 3, 4))
_PROBE_STEPS = 3


def optimizer_config(optimizer: str | dict | keras.Optimizer, learning_rate: float, weight_decay: float) -> dict:
    """The optimiser, serialised. The two rates are for one that is given by name."""
    if isinstance(optimizer, dict):
        # `ks.load` leaves an optimiser that needs one of the user's classes as its description.
        optimizer = restore_optimizer(optimizer, keras.saving.get_custom_objects().values())
    if isinstance(optimizer, keras.optimizers.Optimizer):
        config = keras.optimizers.serialize(optimizer)
        del config["config"]["name"]
        _refuse_coupling(optimizer, config)
        return config

    name = optimizer.lower() if isinstance(optimizer, str) else optimizer
    check_choice("optimizer", name, _BY_NAME)
    if name != "adamw":
        return {"class_name": name, "config": {"learning_rate": float(learning_rate), "weight_decay": None}}
    # AdamW is Adam with a weight decay.
    return {
        "class_name": "adam",
        "config": {"learning_rate": float(learning_rate), "weight_decay": weight_decay or None},
    }


def _refuse_coupling(optimizer: keras.optimizers.Optimizer, config: dict) -> None:
    """Tried rather than listed, so that it holds for a user's own optimiser too."""
    clips_by_norm = optimizer.clipnorm or optimizer.global_clipnorm
    if clips_by_norm or not np.allclose(
        _first_members_steps(config, 1.0), _first_members_steps(config, -30.0), 1e-4, 0
    ):
        raise ValueError(
            f"This {type(optimizer).__name__} takes norms or means over a whole weight, which would couple the packed "
            "members and flatter their held-out scores. Use Adam, AdamW, RMSprop or SGD; to clip, use `clipvalue`."
        )


def _first_members_steps(config: dict, scale_of_second: float) -> np.ndarray:
    """How the first member's weights move, when the second's weights and gradients are scaled."""
    rng = np.random.default_rng(0)

    def drawn(shape: tuple[int, ...]) -> np.ndarray:
        values = rng.normal(size=shape).astype(np.float32)
        values[1] *= scale_of_second
        return values

    starts = [drawn(shape) for shape in _PROBE_SHAPES]
    variables = [keras.Variable(start, name="kernel") for start in starts]
    optimizer = keras.optimizers.deserialize(config)
    for _ in range(_PROBE_STEPS):
        optimizer.apply([keras.ops.convert_to_tensor(drawn(shape)) for shape in _PROBE_SHAPES], variables)
    return np.concatenate([np.ravel((end.numpy() - start)[0]) for end, start in zip(variables, starts, strict=True)])
