"""Training every eta and fold, an epoch of each in turn, so that they can be stopped and reported on together."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from kerassurv._borrowing.learner import Task
from kerassurv._learners.backbone.feed import Feed
from kerassurv._learners.backbone.step import CompiledStep, Rates, State
from kerassurv._learners.packed.progress import bar_over
from kerassurv._learners.packed.settings import NetworkSettings
from kerassurv._learners.packed.stopping import EarlyStopping


@dataclass(frozen=True)
class Trained:
    """Member `m` has eta `m // folds` and fold `m % folds`.

    Attributes:
        weights: The members' values of each of `CompiledStep.weights`, `(members, ...)`.
        held_out: Each member's log-probabilities for its held-out rows.
        history: As `history_`.
    """

    weights: list[np.ndarray]
    held_out: list[np.ndarray]
    history: pd.DataFrame


class Training:
    """One fit's members. All etas start from the same `first_states`, which has one for each fold."""

    def __init__(
        self, step: CompiledStep, feed: Feed, task: Task, settings: NetworkSettings, first_states: list[State]
    ) -> None:
        self._step = step
        self._feed = feed
        self._task = task
        self._settings = settings
        self._states = first_states * len(task.etas)

        self._batch_size = step.recipe.batch_size
        averaged_steps = max(settings.averaging * ceil(len(task.folds.train[0]) / self._batch_size), 1)
        self._rates = [
            Rates(*tf.unstack(tf.constant([eta, settings.dropout * noise, 1 / averaged_steps], tf.float32)))
            for eta, noise in zip(task.etas, task.noise, strict=True)
        ]
        # The summed losses of each eta and fold in its latest epoch.
        self._losses = np.zeros((len(task.etas), len(task.folds)))
        self._held_out_losses = np.zeros_like(self._losses)
        self._stopping = None
        if settings.patience is not None and task.folds.held_out:
            self._stopping = EarlyStopping(self._weights(), task.folds, settings.patience)

    def run(self, callbacks: Sequence[keras.callbacks.Callback], rng: np.random.Generator) -> Trained:
        history = self._run_epochs(callbacks, rng)
        stopping = self._stopping
        kept = self._weights() if stopping is None else stopping.kept.weights
        scored = kept if stopping is None else stopping.scored.weights
        weights_are_finite = all(np.isfinite(each).all() for each in kept + scored)
        if not weights_are_finite or not (stopping is None or stopping.all_found_an_epoch()):
            raise FloatingPointError(
                "Training diverged: the loss is not finite. Lower `learning_rate`, or scale the backbone's inputs."
            )
        members = range(len(self._states) if self._task.folds.held_out else 0)
        held_out = [self._score(member, [tf.constant(each[member]) for each in scored])[1] for member in members]
        return Trained(kept, held_out, history)

    def _run_epochs(self, callbacks: Sequence[keras.callbacks.Callback], rng: np.random.Generator) -> pd.DataFrame:
        """Until the epochs run out, every eta has stopped or a callback says so. Returns the history."""
        settings = self._settings
        model = self._step.member
        listeners = keras.callbacks.CallbackList(list(callbacks), model=model, epochs=settings.epochs, verbose=0)
        running = np.ones(len(self._task.etas), bool)
        history = []
        with bar_over(settings.epochs, f"Training {len(self._states)} backbones", "epoch", settings.verbose) as bar:
            listeners.on_train_begin()
            for epoch in range(settings.epochs):
                listeners.on_epoch_begin(epoch)
                self._run_epoch(np.flatnonzero(running), rng)
                means = self._mean_losses()
                history.append(pd.DataFrame({"epoch": epoch + 1, "eta": self._task.etas, **means})[running])
                if self._stopping is not None:
                    self._stopping.update(self._held_out_losses, self._weights())
                    running = self._stopping.running_etas()

                logs = {name: float(by_eta.mean()) for name, by_eta in means.items()}
                bar.set_postfix(logs, refresh=False)
                bar.update()
                listeners.on_epoch_end(epoch, logs)
                if model.stop_training or not running.any():
                    break
            # A fit that stopped early is complete, and its bar should say so.
            bar.total = bar.n
            listeners.on_train_end(logs)
        return pd.concat(history, ignore_index=True)

    def _run_epoch(self, etas: np.ndarray, rng: np.random.Generator) -> None:
        step = self._step
        folds = self._task.folds
        for fold, rows in enumerate(folds.train):
            shuffled = rng.permutation(rows)
            for eta in etas:
                member = eta * len(folds) + fold
                step.take_up(self._states[member])
                runs = self._feed.runs(shuffled, fold, self._batch_size)
                losses = [step.train(run, steps, self._rates[eta]) for run, steps in runs]
                self._losses[eta, fold] = tf.add_n(losses)
                self._states[member] = step.state()
                if folds.held_out:
                    self._held_out_losses[eta, fold] = self._score(member, step.kept(self._states[member]))[0]

    def _score(self, member: int, weights: list[tf.Tensor]) -> tuple[float, np.ndarray]:
        """The summed loss and the log-probabilities of a member's held-out rows, with these weights."""
        eta, fold = divmod(member, len(self._task.folds))
        chunks = self._feed.chunks(self._task.folds.held_out[fold], fold)
        losses, log_probs = zip(*(self._step.score(weights, each, self._rates[eta]) for each in chunks), strict=True)
        return float(np.sum(losses)), np.concatenate(log_probs)

    def _mean_losses(self) -> dict[str, np.ndarray]:
        """Each eta's, per unit of weight, over all its folds."""
        folds = self._task.folds
        means = {"loss": self._losses.sum(1) / self._feed.total_weight(folds.train)}
        if folds.held_out:
            means["val_loss"] = self._held_out_losses.sum(1) / self._feed.total_weight(folds.held_out)
        return means

    def _weights(self) -> list[np.ndarray]:
        by_member = [self._step.kept(state) for state in self._states]
        return [np.stack(values) for values in zip(*by_member, strict=True)]
