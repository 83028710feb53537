"""The outline of training: start the members, run the epochs, and predict the held-out rows."""

from collections.abc import Sequence
from functools import partial
from math import ceil

import keras
import numpy as np
import pandas as pd

from kerassurv._core.threads import meanwhile
from kerassurv._learners.packed.feed import HELD_OUT_BATCH, Feed, make_feed
from kerassurv._learners.packed.groups import Groups, group_size
from kerassurv._learners.packed.job import Job, Trained
from kerassurv._learners.packed.progress import History, progress_bar
from kerassurv._learners.packed.reuse import compiled_epoch
from kerassurv._learners.packed.slots import fill_slots
from kerassurv._learners.packed.stopping import EarlyStopping


def train(job: Job, callbacks: Sequence[keras.callbacks.Callback] = (), verbose: int | str = 0) -> Trained:
    """Train all members of a job.

    Args:
        job: The members, their data and their settings.
        callbacks: Keras callbacks. They hear of the start and end of training, and of each epoch.
        verbose: Whether to show a progress bar, or `"auto"` to show one on a terminal.
    """
    # Callbacks are handed the working network, so theirs holds every member and is not shared with other fits.
    feed = make_feed(job, len(job.etas) if callbacks else group_size(job))
    with compiled_epoch(job, feed, reuse=not callbacks) as compiled:
        rng = np.random.default_rng(job.seed)
        groups = Groups(compiled, feed, job, watched=bool(callbacks))
        first_weights = groups.start(rng)

        stopping = None
        if job.patience is not None and job.folds.held_out:
            stopping = EarlyStopping(first_weights, job.folds, job.patience)
        listeners = keras.callbacks.CallbackList(list(callbacks), model=compiled.network, epochs=job.epochs, verbose=0)
        history = _run_epochs(job, feed, groups, stopping, listeners, rng, verbose)

        kept, scored = _final_weights(groups, stopping)
        if job.input_scales is not None:
            kept = compiled.network.absorbing(job.input_scales, kept)
            scored = compiled.network.absorbing(job.input_scales, scored)
        held_out = _predict_held_out(job, groups, scored)
    return Trained(kept, held_out, history)


def _run_epochs(
    job: Job,
    feed: Feed,
    groups: Groups,
    stopping: EarlyStopping | None,
    listeners: keras.callbacks.CallbackList,
    rng: np.random.Generator,
    verbose: int | str,
) -> pd.DataFrame:
    """Train until the epochs run out, every eta has stopped or a callback says so. Returns the history."""
    history = History(job)
    running = np.ones(len(job.etas), bool)
    with progress_bar(job, verbose) as bar:
        listeners.on_train_begin()
        batches = _shuffled_batches(job, feed, rng)
        for epoch in range(job.epochs):
            listeners.on_epoch_begin(epoch)
            with meanwhile(partial(_shuffled_batches, job, feed, rng)) as next_batches:
                losses = groups.run(batches, running)
                batches = next_batches()
            logs = history.record(epoch, losses, running)
            if stopping is not None and losses.held_out is not None:
                stopping.update(losses.held_out, groups.weights())
                running = stopping.running_etas()

            bar.set_postfix(logs, refresh=False)
            bar.update()
            listeners.on_epoch_end(epoch, logs)
            if listeners.model.stop_training or not running.any():
                break
        # A fit that stopped early is complete, and its bar should say so.
        bar.total = bar.n
        listeners.on_train_end(logs)
    return history.to_frame()


def _shuffled_batches(job: Job, feed: Feed, rng: np.random.Generator) -> np.ndarray:
    steps, batch_size, _ = feed.batches.shape
    shuffled = [rng.permutation(rows) for rows in job.folds.train]
    return fill_slots(shuffled, steps, batch_size)


def _final_weights(groups: Groups, stopping: EarlyStopping | None) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The weights to keep, and those with which to predict the held-out rows."""
    if stopping is None:
        kept = scored = groups.weights()
    else:
        kept = stopping.kept.weights
        scored = stopping.scored.weights

    weights_are_finite = all(np.isfinite(each).all() for each in kept + scored)
    losses_were_finite = stopping is None or stopping.all_found_an_epoch()
    if not (weights_are_finite and losses_were_finite):
        raise FloatingPointError("Training diverged: the loss is not finite. Lower `learning_rate`.")
    return kept, scored


def _predict_held_out(job: Job, groups: Groups, weights: list[np.ndarray]) -> list[np.ndarray]:
    """For each fold, the log-probabilities that its members give its held-out rows, `(rows, etas, K, q + 1)`."""
    held_out = job.folds.held_out
    if not held_out:
        return []

    # The folds run side by side, so a shorter one repeats its rows.
    longest = max(len(rows) for rows in held_out)
    side_by_side = np.stack([np.resize(rows, longest) for rows in held_out], axis=1)
    chunks = np.array_split(side_by_side, ceil(longest / HELD_OUT_BATCH))
    log_probs = groups.predict(weights, [job.table.features[chunk] for chunk in chunks])

    folds = len(held_out)
    return [log_probs[: len(rows), fold::folds] for fold, rows in enumerate(held_out)]
