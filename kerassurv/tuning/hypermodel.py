"""The KL paper's search space over the zoo's plain Keras models."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
import keras_tuner
import numpy as np
import pandas as pd
import tensorflow as tf
from numpy.typing import ArrayLike

from kerassurv import models
from kerassurv._borrowing.plan import AUTO_ETAS
from kerassurv._core.curves import Curves
from kerassurv._core.grid import read_edges
from kerassurv._core.interpolation import INTERPOLATIONS
from kerassurv._core.outcome import Outcome, read_outcome
from kerassurv._core.targets import make_targets
from kerassurv._core.types import Column, Outcomes
from kerassurv._intake.copies import find_duplicates
from kerassurv.callbacks import ValidationMetrics
from kerassurv.layers import LINKS, FrailtyHead, HazardHead, ProportionalHazardHead
from kerassurv.layers.heads import Head
from kerassurv.losses import KLHazardLoss
from kerassurv.models.batches import get_strategy

# The loss changes its meaning with eta and with the grid; the integrated Brier score does not.
OBJECTIVE = keras_tuner.Objective("val_ibs", "min")
OPTIMIZERS = ["adam", "adamw", "rmsprop"]
_HELD_OUT_ONE_IN = 5
# Batch normalisation needs a few rows, whatever share of a small cohort that is.
_SMALLEST_BATCH = 8


class SurvivalHyperModel(keras_tuner.HyperModel):
    """For stock tuners: `RandomSearch(SurvivalHyperModel(...), OBJECTIVE).search(x, y, prior=curves, ...)`.

    Searches eta, the family, proportionality, the optimiser, the learning rate (1e-4 to 0.05), dropout (0 to
    0.25), the batch size (0.1 to 5% of the rows), the interpolation, and the MLP's width and depth.

    Args:
        edges: From `ks.time_grid`.
        input_shape: The shape of one row of `x`.
        causes: The number of competing causes.
        families: The links and frailties to try.
        etas: The etas to try; `[0]` if there is no prior.
        backbone: A function from `hp` to a backbone, in place of the papers' MLP.

    Example:
        >>> import keras_tuner
        >>> hypermodel = ks.tuning.SurvivalHyperModel(edges=[0, 1, 2], input_shape=(3,))
        >>> hypermodel.build(keras_tuner.HyperParameters()).output_shape
        (None, 2, 2)
    """

    def __init__(
        self,
        edges: ArrayLike,
        input_shape: Sequence[int],
        causes: int = 1,
        families: Sequence[str] = LINKS,
        etas: Sequence[float] = AUTO_ETAS,
        backbone: Callable[[keras_tuner.HyperParameters], keras.Layer] | None = None,
    ) -> None:
        super().__init__()
        self.edges = read_edges(edges)
        self.input_shape = tuple(input_shape)
        self.causes = causes
        self.families = list(families)
        self.etas = [float(eta) for eta in etas]
        self.backbone = backbone
        if backbone is None and len(self.input_shape) != 1:
            raise ValueError(f"The MLP takes flat rows. For rows of shape {self.input_shape}, pass `backbone`.")
        if causes > 1 and not set(families) <= set(LINKS):
            raise ValueError(f"A frailty model has one cause, so with {causes} only links can be tried: {families}")

    def build(self, hp: keras_tuner.HyperParameters) -> keras.Model:
        backbone = self._mlp(hp) if self.backbone is None else self.backbone(hp)
        model = models.assemble(backbone, self._head(hp), self.input_shape)
        learning_rate = hp.Float("learning_rate", 1e-4, 0.05, sampling="log", default=0.01)
        optimizer = {"class_name": hp.Choice("optimizer", OPTIMIZERS), "config": {"learning_rate": learning_rate}}
        model.compile(keras.optimizers.get(optimizer), KLHazardLoss(hp.Choice("eta", self.etas)))
        # Declared here, so that the oracle knows them before the first trial; `fit` uses them.
        hp.Float("batch_share", 0.001, 0.05, sampling="log", default=0.05)
        hp.Choice("interpolation", INTERPOLATIONS[:2])
        return model

    def fit(
        self,
        hp: keras_tuner.HyperParameters,
        model: keras.Model,
        x: ArrayLike,
        y: Outcomes,
        prior: Curves | None = None,
        sample_weight: Column | None = None,
        validation_data: tuple | None = None,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        **options: Any,
    ) -> keras.callbacks.History:
        """Takes outcomes, not targets. Without `validation_data=(x, y)`, each trial holds out the same subjects."""
        x = np.asarray(x, np.float32)
        outcome = read_outcome(y, sample_weight)
        if outcome.is_start_stop or outcome.interval_censored:
            raise ValueError(
                "The objective, val_ibs, is not valid with start/stop rows or `last_free`. Use ks.tuning.search."
            )
        targets = make_targets(y, self.edges, prior, causes=self.causes)

        train = np.ones(len(x), bool)
        if validation_data is None:
            train = ~_held_out(x, outcome)
            validation_data = (x[~train], outcome[~train])
        held_x, held_y, held_weight = (*validation_data, None)[:3]
        scores = ValidationMetrics(held_x, held_y, sample_weight=held_weight, interpolation=hp.get("interpolation"))

        rows = int(train.sum())
        batch_size = options.pop("batch_size", None) or max(round(hp.get("batch_share") * rows), _SMALLEST_BATCH)
        data = tf.data.Dataset.from_tensor_slices((x[train], targets[train], outcome.weight[train].astype(np.float32)))
        batches = data.shuffle(rows, seed=0).batch(batch_size)
        if (strategy := get_strategy(model)) is not None:
            batches = batches.map(partial(_pad_batch, multiple=strategy.num_replicas_in_sync))
        return model.fit(batches, callbacks=[scores, *callbacks], **options | {"shuffle": False})

    def _mlp(self, hp: keras_tuner.HyperParameters) -> keras.Model:
        hidden = [hp.Choice("width", [32, 16, 64, 128])] * hp.Choice("depth", [2, 1, 3])
        return models.mlp(self.input_shape[0], hidden, hp.Float("dropout", 0, 0.25, default=0.1))

    def _head(self, hp: keras_tuner.HyperParameters) -> Head:
        family = hp.Choice("family", self.families)
        proportional = hp.Boolean("proportional")
        if family not in LINKS:
            return FrailtyHead(self.edges, family, proportional)
        head_class = ProportionalHazardHead if proportional else HazardHead
        return head_class(self.edges, family, self.causes)


def _pad_batch(
    features: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor, multiple: int
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Keras fails on, or misweights, a batch that replicas cannot share evenly, so rows recur with weight 0."""
    row_count = tf.shape(weights)[0]
    padding_count = -row_count % multiple
    indices = tf.range(row_count + padding_count) % row_count
    return tf.gather(features, indices), tf.gather(targets, indices), tf.pad(weights, [[0, padding_count]])


def _held_out(x: np.ndarray, outcome: Outcome) -> np.ndarray:
    """The rows of a fifth of the subjects, with copied rows as one subject."""
    outcome = find_duplicates([x.reshape(len(x), -1)], outcome)
    subject = pd.factorize(outcome.subject_numbers)[0]
    order = np.random.default_rng(0).permutation(subject.max() + 1)
    return order[subject] % _HELD_OUT_ONE_IN == 0
