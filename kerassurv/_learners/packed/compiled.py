"""An epoch of a group of members as one XLA call, and its held-out loss as another."""

from collections.abc import Callable
from functools import partial

import keras
import numpy as np
import tensorflow as tf
from keras import ops
from tensorflow.types.experimental import ConcreteFunction

from kerassurv._core.event_windows import cover_of
from kerassurv._core.targets import observed_counts
from kerassurv._core.threads import meanwhile
from kerassurv._learners.packed.feed import Feed
from kerassurv._learners.packed.job import Job
from kerassurv._learners.packed.kernels import in_one_loop, sum_by_product
from kerassurv._learners.packed.session import Session, Twins
from kerassurv._learners.packed.slots import rows_in, zero_padding
from kerassurv._learners.packed.state import State, Traced
from kerassurv._learners.packed.table import TrainingTable
from kerassurv._learners.updates import build_optimizer, update_averages
from kerassurv.layers import PackedNetwork
from kerassurv.layers.base import Start
from kerassurv.losses import count_loss

_FEWEST_ROWS_TO_HALVE = 512
# Halves take half a second longer to compile, and save a fifth of a millisecond a step.
_FEWEST_STEPS_TO_HALVE = 3_000


class CompiledEpoch:
    """A working network for one group of etas, its optimiser, and the traced functions that train and score it.

    It keeps none of the job's data, so it can serve any later job that has the same `epoch_key`.

    Attributes:
        etas: The number of etas in a group.
        folds: The number of folds.
        network: The working network, with `etas * folds` members.
    """

    def __init__(self, job: Job, feed: Feed) -> None:
        self.etas = feed.etas.shape[0]
        self.folds = feed.batches.shape[-1]
        self.network = PackedNetwork(job.design, self.etas * self.folds)
        self.optimizer = build_optimizer(job.optimizer, self.network, self.network.decayed_weights())
        # Callbacks, such as a learning rate schedule, look for it here.
        self.network.optimizer = self.optimizer
        self._merged = job.merged

        # Each trainable weight with its running mean.
        self._averages: list[tuple[keras.Variable, tf.Variable]] = []
        if job.averaging > 0:
            self._averages = [(weight, tf.Variable(weight.value)) for weight in self.network.trainable_weights]

        self._halves = in_halves(job, feed)
        self._session = Session([tf.TensorSpec(each.shape, each.dtype) for each in feed])
        self._variables = [each.value for each in self.network.variables + self.optimizer.variables]
        self._variables += [average for _, average in self._averages]
        self._traced, first = self._compile(feed)
        self._states = [first]
        self._built_weights = self.network.get_weights()
        self._built_optimizer = [each.numpy() for each in self.optimizer.variables]

    def states(self, count: int) -> list[State]:
        """A state for each of `count` groups."""
        while len(self._states) < count:
            self._states.append(State(Twins(self._session, self._variables), self._traced))
        return self._states[:count]

    def initial_weights(self, baselines: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """One eta's weights. Each fold starts at its own baseline hazard, with its own random kernels."""
        starting_values = self.network.starting_values(Start(baselines, rng))
        chosen = {id(weight): value for weight, value in starting_values}
        weights = []
        for weight, built in zip(self.network.weights, self._built_weights, strict=True):
            value = chosen.get(id(weight), built[: self.folds])
            weights.append(value.astype(np.float32))
        return weights

    def start(self, states: list[State], weights: list[np.ndarray], seed: int) -> None:
        """Start every eta from one eta's weights, and forget all that an earlier job left."""
        self.network.set_weights([np.concatenate([each] * self.etas) for each in weights])
        self.network.reseed_dropout(seed)
        self.network.stop_training = False
        for variable, built in zip(self.optimizer.variables, self._built_optimizer, strict=True):
            variable.value.assign(built)
        for weight, average in self._averages:
            average.assign(weight.value)

        for state in states:
            state.variables.copy_in()

    def close(self) -> None:
        """Free the compiled code."""
        self._session.close()

    def _compile(self, feed: Feed) -> tuple[Traced, State]:
        """The functions, and the first group's state. XLA compiles each at its first call, so each is called once."""
        # A fit keeps `network.weights`, with the running means in place of the latest values.
        average_of = {id(weight): average for weight, average in self._averages}
        kept = [average_of.get(id(weight), weight.value) for weight in self.network.weights]

        twins = Twins(self._session, self._variables)
        twins.copy_in()
        score = _trace(self._score_epoch, feed) if len(feed.held_out) else None
        scores = [] if score is None else twins.call(score)
        with meanwhile(partial(self._session.run, scores, feed)):
            traced = Traced(kept, _trace(self._train_epoch, feed), score)
            first = State(twins, traced)
            first.run(feed._replace(steps=np.int32(0)))
        return traced, first

    def _train_epoch(self, feed: Feed) -> tf.Tensor:
        weights = self.network.trainable_weights
        batch_size = feed.batches.shape[1]

        def losses_and_gradients(slots: tf.Tensor) -> list[tf.Tensor]:
            with tf.GradientTape() as tape:
                losses = self._batch_losses(feed, slots, training=True)
                # Members share no weights, so the gradient of their sum is each one's own.
                loss = tf.reduce_sum(losses) / batch_size
            return [losses, *tape.gradient(loss, [weight.value for weight in weights])]

        def by_halves(slots: tf.Tensor) -> list[tf.Tensor]:
            traced_once = tf.function(losses_and_gradients, autograph=False)
            halves = [traced_once(half) for half in tf.split(slots, 2)]
            return [tf.add_n(pair) for pair in zip(*halves, strict=True)]

        def train_step(step: tf.Tensor) -> tf.Tensor:
            of_batch = by_halves if self._halves else losses_and_gradients
            losses, *gradients = of_batch(feed.batches[step])
            self.optimizer.apply(gradients, weights)
            update_averages(self._averages, self.optimizer, feed.averaging_rate)
            return losses

        return self._sum_over_steps(train_step, feed.steps)

    def _score_epoch(self, feed: Feed) -> tf.Tensor:
        def score_chunk(chunk: tf.Tensor) -> tf.Tensor:
            return self._batch_losses(feed, feed.held_out[chunk], training=False)

        averaged_weights = [(weight, tf.identity(average)) for weight, average in self._averages]
        with keras.StatelessScope(averaged_weights):
            return self._sum_over_steps(score_chunk, feed.held_out.shape[0])

    def _sum_over_steps(self, losses_at: Callable[[tf.Tensor], tf.Tensor], steps: tf.Tensor | int) -> tf.Tensor:
        """`sum(losses_at(step) for step in range(steps))`, as a loop inside the graph."""
        _, total = tf.while_loop(
            cond=lambda step, _: step < steps,
            body=lambda step, total: (step + 1, total + losses_at(step)),
            loop_vars=(0, tf.zeros((self.etas, self.folds))),
        )
        return total

    def _batch_losses(self, feed: Feed, slots: tf.Tensor, training: bool) -> tf.Tensor:
        """Each member's weighted loss, `(etas, folds)`, summed over a batch of slots `(batch, folds)`."""
        head = self.network.head
        rows = rows_in(slots)
        features, spans, weight = TrainingTable.split(tf.gather(feed.table, rows))
        log_probs = self._log_probs(features, feed, training)

        observed = observed_counts(ops, spans, head.intervals, head.causes)
        has_prior = feed.expected.shape[0] > 0
        expected = self._gather_expected(feed.expected, rows) if has_prior else observed
        cover = []
        if feed.windows.shape[0]:
            cover = _channels_for_all_etas(cover_of(ops, tf.gather(feed.windows, rows), head.intervals, head.causes))

        losses = count_loss(
            observed=_channels_for_all_etas(observed),
            expected=_channels_for_all_etas(expected),
            log_probs=log_probs,
            eta=feed.etas[:, None, None],
            merged=self._merged,
            cover=cover,
            sum_intervals=sum_by_product,
            continuous=feed.continuous,
        )
        return tf.reduce_sum(losses * zero_padding(slots, weight)[:, None], axis=0)

    def _log_probs(self, features: tf.Tensor, feed: Feed, training: bool) -> list[tf.Tensor]:
        """Each fold's features `(batch, folds, inputs)` to one `(batch, etas, folds, K)` tensor per channel."""
        by_member = tf.tile(features, (1, self.etas, 1))
        if feed.input_scales.shape[0]:
            by_member *= feed.input_scales
        dropout = tf.repeat(feed.dropout, self.folds)
        design = self.network.design
        arrange = None if design["batch_norm"] or (training and design["dropout"]) else in_one_loop
        output = self.network(by_member, training=training, dropout=dropout, after_each_layer=arrange)
        shape = (-1, self.etas, self.folds, self.network.head.intervals)
        return [tf.reshape(channel, shape) for channel in tf.unstack(output, axis=-1)]

    def _gather_expected(self, expected: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        """The counts of `rows`, `(batch, folds)`, from each fold's own version or from the one that all share."""
        versions, rows_per_version = expected.shape[:2]
        end_to_end = tf.reshape(expected, (-1, *expected.shape[2:]))
        version_of_fold = tf.range(self.folds) % versions
        return tf.gather(end_to_end, rows + version_of_fold * rows_per_version)


def _channels_for_all_etas(counts: tf.Tensor) -> list[tf.Tensor]:
    """Counts `(batch, folds, K, q + 1)` to one `(batch, 1, folds, K)` tensor per channel."""
    return [channel[:, None] for channel in tf.unstack(counts, axis=-1)]


def in_halves(job: Job, feed: Feed) -> bool:
    """One network's step is a chain of small products, but XLA can run two halves of a large batch on two cores."""
    rows = feed.batches.shape[1]
    rows_are_independent = not job.design["batch_norm"]
    is_large = rows >= _FEWEST_ROWS_TO_HALVE and job.epochs * int(feed.steps) >= _FEWEST_STEPS_TO_HALVE
    return job.members == 1 and rows_are_independent and is_large and rows % 2 == 0


def _trace(function: Callable[[Feed], tf.Tensor], feed: Feed) -> ConcreteFunction:
    traced = tf.function(lambda *tensors: function(Feed(*tensors)), jit_compile=True, autograph=False)
    return traced.get_concrete_function(*(tf.TensorSpec(each.shape, each.dtype) for each in feed))
