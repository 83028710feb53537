"""Which weights of a network are frozen. Keras loses that when it builds, copies or loads some layers.

Keras has no public list of a layer's sublayers, nor of the variables that it created as non-trainable.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import keras


@contextmanager
def freeze_new_sublayers(network: keras.Layer) -> Iterator[None]:
    """Wrap a call that may build `network`, so that the sublayers that a frozen layer creates are frozen too."""
    existing_ids = {id(layer) for layer in list_layers(network)}
    yield
    # A Sequential's new inner model holds existing layers, whose flags must stay.
    new_layers = [layer for layer in list_layers(network) if existing_ids.isdisjoint(map(id, list_layers(layer)))]
    propagate_freezing(network, {id(layer) for layer in new_layers})


def propagate_freezing(network: keras.Layer, new_layer_ids: Collection[int] = ()) -> None:
    """Freeze the sublayers that a frozen layer's flag never reached: Keras passes it only to those that exist.

    They are those in `new_layer_ids`, and all of a frozen layer that has no frozen sublayer. If it has some, the
    others were unfrozen on purpose, as for LoRA.
    """
    for layer in list_layers(network):
        if layer.trainable:
            continue
        is_unpropagated = all(sublayer.trainable for sublayer in layer._layers)
        for sublayer in layer._layers:
            if is_unpropagated or id(sublayer) in new_layer_ids:
                sublayer.trainable = False


def get_trained_indices(network: keras.Layer) -> list[int]:
    """Return the indices in `network.weights` of the trainable weights, and of the statistics of unfrozen layers.

    A network with no trainable weight is never called in training mode, so its list is empty.
    """
    if not network.trainable_weights:
        return []
    layers = [layer for layer in list_layers(network) if layer.trainable]
    statistic_ids = {id(variable) for layer in layers for variable in layer._non_trainable_variables}
    return [index for index, weight in enumerate(network.weights) if weight.trainable or id(weight) in statistic_ids]


def restore_trainable_flags(network: keras.Layer, trained_indices: Sequence[int]) -> None:
    """Set the flags of a copied or loaded `network` from `get_trained_indices` of the original."""
    weights = network.weights
    trained_ids = {id(weights[index]) for index in trained_indices}

    def restore_layer(layer: keras.Layer) -> None:
        # The flag of a layer with statistics, such as batch normalisation, says whether they are updated.
        if deciding_weights := layer._non_trainable_variables or layer.weights:
            layer.trainable = any(id(weight) in trained_ids for weight in deciding_weights)
        for sublayer in layer._layers:
            restore_layer(sublayer)
        for variable in layer._trainable_variables:
            variable.trainable = id(variable) in trained_ids

    restore_layer(network)


def list_layers(network: keras.Layer) -> list[keras.Layer]:
    """Return `network` and all its nested layers, parents first."""
    return network._flatten_layers()
