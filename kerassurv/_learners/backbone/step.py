"""One working network and its traced steps. Every member trains in it in turn, so nothing is traced twice."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from kerassurv._core.event_windows import cover_of
from kerassurv._core.targets import observed_counts
from kerassurv._intake.arrays import ArrayInput
from kerassurv._learners.backbone.inference import specs_of, traced
from kerassurv._learners.updates import build_optimizer, update_averages
from kerassurv.layers import PackedNetwork
from kerassurv.layers.backbone_model import features_of
from kerassurv.layers.base import Start
from kerassurv.layers.network import Design
from kerassurv.losses import count_loss

# The values of `CompiledStep`'s variables that belong to one member.
type State = list[tf.Tensor]


class Batch(NamedTuple):
    """Some rows.

    Attributes:
        arrays: The backbone's inputs.
        columns: The encoded table beside them, `(rows, inputs)`.
        spans, windows: Their outcomes, `(rows, 3)` each.
        expected: The counts that the prior expects, `(rows, K, q + 1)`.
        weight: `(rows,)`.
    """

    arrays: list[tf.Tensor]
    columns: tf.Tensor
    spans: tf.Tensor
    windows: tf.Tensor
    expected: tf.Tensor
    weight: tf.Tensor


class Rates(NamedTuple):
    """A member's eta and dropout rate, and how far a step moves the running mean of its weights."""

    eta: tf.Tensor
    dropout: tf.Tensor
    averaging: tf.Tensor


class Recipe(NamedTuple):
    """All that a step depends on besides the backbone.

    Attributes:
        design: Of the hidden layers and the head.
        optimizer: A serialised Keras optimiser.
        merged: As in `KLHazardLoss`.
        continuous: As in `Task`.
        has_windows: Whether any event is interval-censored.
        batch_size: The most rows in a step.
        with_xla: Whether to compile the top and the optimiser, whose many small operations take as long as a small
            backbone does. The backbone never is: many layers forbid it, and a CPU's convolutions can be slower.
    """

    design: Design
    optimizer: dict
    merged: tuple[int, ...]
    continuous: np.ndarray
    has_windows: bool
    batch_size: int
    with_xla: bool


class Member(keras.Model):
    """The backbone, and one member's hidden layers and head: its `top`. Callbacks get it as their `model`."""

    def __init__(self, backbone: keras.Model, design: Design) -> None:
        super().__init__(dtype="float32", autocast=False)
        self.backbone = backbone
        self.top = PackedNetwork(design, 1)
        self.built = True


class CompiledStep:
    """A working network, its optimiser, and the traced functions that train and score it.

    Attributes:
        member: The working network.
        recipe: What it was made by.
        weights: Those that a member keeps: the backbone's that training changes, and then all of its top's.
        train: `(rows, steps, rates)`: trains on the rows in so many batches, and returns their summed loss.
        score: `(values, batch, rates)`: the summed loss and the log-probabilities, with these values of `weights`.
    """

    def __init__(self, backbone: keras.Model, trained: list[int], inputs: Sequence[ArrayInput], recipe: Recipe) -> None:
        self.member = Member(backbone, recipe.design)
        self.recipe = recipe
        self._trained = trained
        self.weights = [*_at(backbone.weights, trained), *self.member.top.weights]
        kernels = [weight for weight in backbone.trainable_weights if len(weight.shape) > 1]
        decayed = [*kernels, *self.member.top.decayed_weights()]
        self._optimizer = self.member.optimizer = build_optimizer(recipe.optimizer, self.member, decayed)
        self._built_top = self.member.top.get_weights()
        self._built_optimizer = [each.numpy() for each in self._optimizer.variables]

        self._averages = [tf.Variable(weight.value) for weight in self.weights]
        # The learning rate is common to all members, so that a callback can change it.
        of_optimizer = [each for each in self._optimizer.variables if each is not self._optimizer.learning_rate]
        own = [each.value for each in (*self.weights, *_seeds(self.member), *of_optimizer)]
        self._state = [*self._averages, *own]

        batch = _batch_spec(inputs, recipe.design, backbone.output.shape[-1])
        rates = Rates(*[tf.TensorSpec((), tf.float32)] * len(Rates._fields))
        self.train = traced(self._train, batch, tf.TensorSpec((), tf.int32), rates)
        self.score = traced(self._score, [tf.TensorSpec(each.shape, each.dtype) for each in self.weights], batch, rates)

    def first_state(self, fresh: keras.Model, baseline: np.ndarray, rng: np.random.Generator) -> State:
        """A member that has a `fresh` backbone's weights and starts at this hazard. Nothing of another is left."""
        backbone, top = self.member.backbone, self.member.top
        own = [*_at(backbone.weights, self._trained), *_seeds(backbone)]
        for variable, value in zip(own, [*_at(fresh.weights, self._trained), *_seeds(fresh)], strict=True):
            variable.assign(value)
        top.set_weights(self._built_top)
        for weight, value in top.starting_values(Start(baseline[None], rng)):
            weight.assign(value.astype(np.float32))
        top.reseed_dropout(int(rng.integers(2**30)))

        for variable, built in zip(self._optimizer.variables, self._built_optimizer, strict=True):
            variable.value.assign(built)
        for average, weight in zip(self._averages, self.weights, strict=True):
            average.assign(weight.value)
        self.member.stop_training = False
        return self.state()

    def state(self) -> State:
        """That of the member which is in the working network."""
        return [tf.raw_ops.ReadVariableOp(resource=each.handle, dtype=each.dtype) for each in self._state]

    def take_up(self, state: State) -> None:
        # The raw operations cost a fraction of the methods' time.
        for variable, value in zip(self._state, state, strict=True):
            tf.raw_ops.AssignVariableOp(resource=variable.handle, value=value)

    def kept(self, state: State) -> list[tf.Tensor]:
        """A member's values of `weights`, as it would be kept now."""
        return state[: len(self.weights)]

    def _train(self, rows: Batch, steps: tf.Tensor, rates: Rates) -> tf.Tensor:
        count = tf.shape(rows.weight)[0]

        def take_step(step: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            # Batches of nearly one size leave batch normalisation no tiny last one.
            start, stop = step * count // steps, (step + 1) * count // steps
            return step + 1, total + self._train_on(tf.nest.map_structure(lambda each: each[start:stop], rows), rates)

        return tf.while_loop(lambda step, _: step < steps, take_step, (0, 0.0), parallel_iterations=1)[1]

    def _train_on(self, batch: Batch, rates: Rates) -> tf.Tensor:
        backbone = self.member.backbone
        with tf.GradientTape() as tape:
            features = features_of(backbone, batch.arrays, training=True)
            # The backbone's own regularisers.
            penalty = sum((ops.cast(each, "float32") for each in backbone.losses), tf.zeros(()))
            filled_features, filled = _filled_up(features, batch, self.recipe.batch_size)

        rows = tf.cast(tf.shape(features)[0], tf.float32)
        total, of_features, of_top = self._fused(self._through_the_top)(filled_features, filled, rates, rows)
        of_backbone = tape.gradient(
            [filled_features, penalty],
            [weight.value for weight in backbone.trainable_weights],
            output_gradients=[of_features, tf.ones(())],
            unconnected_gradients="zero",
        )
        self._fused(self._apply)([tf.convert_to_tensor(each) for each in (*of_backbone, *of_top)], rates.averaging)
        return total

    def _fused(self, function: Callable) -> Callable:
        return tf.function(function, jit_compile=True, autograph=False) if self.recipe.with_xla else function

    def _through_the_top(
        self, features: tf.Tensor, batch: Batch, rates: Rates, rows: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, list[tf.Tensor]]:
        """The summed loss, and the gradients of its mean over `rows`: for the features, and for the top's weights."""
        weights = [weight.value for weight in self.member.top.trainable_weights]
        with tf.GradientTape() as tape:
            tape.watch(features)
            total = self._loss(self._log_probs(features, batch, rates, training=True), batch, rates.eta)
            mean = total / rows
        of_features, of_weights = tape.gradient(mean, (features, weights))
        return total, of_features, [tf.convert_to_tensor(each) for each in of_weights]

    def _apply(self, gradients: list[tf.Tensor], averaging: tf.Tensor) -> None:
        self._optimizer.apply(gradients, self.member.trainable_weights)
        update_averages(zip(self.weights, self._averages, strict=True), self._optimizer, averaging)

    def _score(self, values: list[tf.Tensor], batch: Batch, rates: Rates) -> tuple[tf.Tensor, tf.Tensor]:
        with keras.StatelessScope(list(zip(self.weights, values, strict=True))):
            log_probs = self._log_probs(features_of(self.member.backbone, batch.arrays), batch, rates, training=False)
        return self._loss(log_probs, batch, rates.eta), log_probs

    def _log_probs(self, features: tf.Tensor, batch: Batch, rates: Rates, training: bool) -> tf.Tensor:
        inputs = tf.concat([features, batch.columns], axis=1)
        return self.member.top(inputs, training=training, dropout=rates.dropout[None])[:, 0]

    def _loss(self, log_probs: tf.Tensor, batch: Batch, eta: tf.Tensor) -> tf.Tensor:
        head = self.member.top.head
        observed = observed_counts(ops, batch.spans, head.intervals, head.causes)
        cover = []
        if self.recipe.has_windows:
            cover = tf.unstack(cover_of(ops, batch.windows, head.intervals, head.causes), axis=-1)
        seen, expected, predicted = (tf.unstack(each, axis=-1) for each in (observed, batch.expected, log_probs))
        recipe = self.recipe
        losses = count_loss(seen, expected, predicted, eta, recipe.merged, cover, continuous=recipe.continuous)
        return tf.reduce_sum(batch.weight * losses)


def _filled_up(features: tf.Tensor, batch: Batch, size: int) -> tuple[tf.Tensor, Batch]:
    """XLA compiles again for each size, so some rows are repeated, with no weight. The arrays are left out."""
    rows = tf.shape(features)[0]
    places = tf.range(size)
    features, filled = tf.nest.map_structure(
        lambda each: tf.gather(each, places % rows), (features, batch._replace(arrays=[]))
    )
    return features, filled._replace(weight=tf.where(places < rows, filled.weight, 0.0))


def _at(weights: list[keras.Variable], places: list[int]) -> list[keras.Variable]:
    return [weights[place] for place in places]


def _seeds(model: keras.Model) -> list[keras.Variable]:
    """The state of each layer that draws random numbers."""
    weights = {id(weight) for weight in model.weights}
    return [variable for variable in model.variables if id(variable) not in weights]


def _batch_spec(inputs: Sequence[ArrayInput], design: Design, features: int) -> Batch:
    def rows_of(*shape: int) -> tf.TensorSpec:
        return tf.TensorSpec((None, *shape), tf.float32)

    return Batch(
        arrays=specs_of(inputs),
        columns=rows_of(design["width"] + len(design["levels"]) - features),
        spans=rows_of(3),
        windows=rows_of(3),
        expected=rows_of(len(design["edges"]) - 1, design["causes"] + 1),
        weight=rows_of(),
    )
