"""Calling the user's function: for a network that is new, that its seed decides, and whose inputs are known."""

import copy
import random
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import keras
import numpy as np

from kerassurv._core.types import Features
from kerassurv._intake.parts import Slot, slots_in
from kerassurv.layers.freezing import freeze_new_sublayers, get_trained_indices, list_layers, restore_trainable_flags
from kerassurv.models.outputs import NAMES_FROM_KERAS, input_names, input_structure

type Maker = Callable[[], keras.Model]

_global_seeds = threading.RLock()


def check_maker(make: object) -> None:
    if isinstance(make, keras.Layer) or not callable(make):
        raise ValueError(
            "`backbone` must be a function that returns a new Keras model, such as lambda: ks.models.cnn(), because "
            f"each fold trains its own. Received: {type(make).__name__}"
        )
    if keras.backend.backend() != "tensorflow":
        raise ValueError("SurvivalNet trains on Keras's TensorFlow backend. Set KERAS_BACKEND=tensorflow.")


def made(make: Maker, seed: int) -> keras.Model:
    with seeded(seed):
        network = make()
    if not isinstance(network, keras.Model):
        raise ValueError(f"`backbone` must return a Keras model. It returned: {type(network).__name__}")
    return network


def slots_of(network: keras.Model, X: Features) -> list[Slot]:
    """Its inputs, in the order of `keras.tree.flatten`. If it has not been told them, they are the arrays in `X`."""
    if not _knows_its_inputs(network):
        return slots_in(X)
    tensors = keras.tree.flatten(input_structure(network))
    names = input_names(network)
    if any(name.startswith(NAMES_FROM_KERAS) and name not in _keys(X) for name in names):
        raise ValueError(
            f"The network has {len(names)} inputs, and `X` must be a dict with their names as its keys. Give each a "
            'name, as in keras.Input(shape, name="image").'
        )
    return [Slot(name, tuple(each.shape[1:]), str(each.dtype)) for name, each in zip(names, tensors, strict=True)]


def nested_as(network: keras.Model, slots: Sequence[Slot], values: Sequence[object]) -> object:
    """One value for each slot, in the structure that the network takes."""
    if _knows_its_inputs(network):
        return keras.tree.pack_sequence_as(input_structure(network), values)
    return values[0] if len(slots) == 1 else {slot.name: value for slot, value in zip(slots, values, strict=True)}


def wrapped(network: keras.Model, slots: Sequence[Slot], seed: int) -> keras.Model:
    """The network, built, behind inputs in the slots' order. `features_of` calls it."""
    inputs = [keras.Input(slot.shape, dtype=slot.dtype) for slot in slots]
    with seeded(seed), freeze_new_sublayers(network):
        output = network(nested_as(network, slots, inputs))
    shapes = [tuple(each.shape) for each in keras.tree.flatten(output)]
    if len(shapes) != 1 or len(shapes[0]) < 2 or not shapes[0][-1] or set(shapes[0][1:-1]) - {1}:
        raise ValueError(
            f"The backbone must give one vector of features for each row, (batch, width), but it gives "
            f"{', '.join(map(str, shapes))}. End it with a pooling or a Flatten layer, and leave out the head."
        )
    (features,) = keras.tree.flatten(output)
    if len(features.shape) > 2:
        # Pooling may keep axes of one, and Keras describes the counts of a text `(1,)` as having one.
        features = keras.ops.reshape(features, (-1, features.shape[-1]))
    return keras.Model(inputs[0] if len(inputs) == 1 else inputs, features, name="backbone")


def another(make: Maker, slots: Sequence[Slot], seed: int) -> keras.Model:
    """A wrapped network from a later call. The first has given any warning."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return wrapped(made(make, seed), slots, seed)


def unshared(network: keras.Model, second: keras.Model) -> keras.Model:
    """The network, with no weight that the user's program can still reach. `second` is from another call."""
    theirs = {id(weight) for weight in second.weights}
    shared = [weight for weight in network.weights if id(weight) in theirs]
    if trainable := [weight.path for weight in network.trainable_weights if id(weight) in theirs]:
        raise ValueError(
            f"`backbone` returns the same trainable weights each time ({trainable[0]!r} is one), so what they had "
            "learned would pass from fold to fold. Build or load the whole network inside the function; or, to keep "
            "a pretrained part as it is, set its `trainable` to False."
        )
    if not shared:
        return network
    # Keras copies through a file, and would not find a class that is not registered.
    classes = {type(layer) for layer in list_layers(network) if not type(layer).__module__.startswith("keras.")}
    try:
        with keras.saving.custom_object_scope({each.__name__: each for each in classes}):
            copied = copy.deepcopy(network)
    except Exception as error:
        raise ValueError(
            "`backbone` returns the same frozen layers each time, and Keras cannot copy them, so a later change to "
            "them would change this model. Build or load the whole network inside the function."
        ) from error
    restore_trainable_flags(copied, get_trained_indices(network))
    return copied


def _keys(X: Features) -> list[object]:
    return list(X.keys()) if hasattr(X, "keys") else []


def _knows_its_inputs(network: keras.Model) -> bool:
    return bool(getattr(network, "inputs", None))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Keras seeds each initialiser and dropout from Python's generator. The user's own streams go on undisturbed."""
    with _global_seeds:
        python_state = random.getstate()
        numpy_state = np.random.get_state()  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
