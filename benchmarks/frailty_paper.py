"""The frailty paper's table: NFM-PF and NFM-FN on four data sets, with one set of settings for all."""

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

import kerassurv as ks
from benchmarks import cohorts
from benchmarks.scoring import paper_scores, paper_times

PUBLISHED = {"PF": (16.33, 17.60, 9.96, 19.14), "FN": (16.11, 17.66, 10.05, 18.97)}


def on_the_grid(scheme, X, y, new):
    return ks.SurvivalNet(family="gamma", proportional=scheme == "PF", verbose=0).fit(X, y).predict(new)


def exact(scheme, X, y, new):
    """One zoo model on the exact likelihood through stock `fit`, stopped on a fifth of the rows."""
    keras.utils.set_random_seed(0)
    x, new = (each.astype(np.float32) for each in cohorts.as_matrices(X, new))
    build = ks.models.nfm_pf if scheme == "PF" else ks.models.nfm_fn
    model = build(ks.models.mlp(x.shape[1], (64, 64), 0.2, batch_norm=False), ks.time_grid(y, 12), nodes=2)
    held_out, times, event = (
        np.random.default_rng(0).permutation(len(x)) % 5 == 0,
        ks.models.observed_times(y),
        y["event"].to_numpy(),
    )
    train, check = (
        tf.data.Dataset.from_tensor_slices(((x[rows], times[rows]), event[rows])) for rows in (~held_out, held_out)
    )
    steps = len(train) // 128
    model.compile(keras.optimizers.AdamW(5e-3, 0.05), ks.losses.FrailtyLoss(), steps_per_execution=steps)
    stop = keras.callbacks.EarlyStopping(patience=10, restore_best_weights=True)
    batches = train.shuffle(len(train), seed=0).repeat().batch(128)
    model.fit(
        batches,
        steps_per_epoch=steps,
        epochs=200,
        validation_data=check.batch(len(check)).cache(),
        callbacks=[stop],
        shuffle=False,
        verbose=0,
    )
    return ks.models.predict(model, new)


def run(options):
    rows = []
    for number, name in enumerate(cohorts.PAPER_SETS[: 1 if options.quick else None]):
        X, y = cohorts.paper_set(name, options.data)
        for scheme, published in PUBLISHED.items():
            row = {"Data": name, "Scheme": scheme, "Published IBS": published[number]}
            for label, fit, repeats in (("SurvivalNet", on_the_grid, 10), ("One exact model", exact, 1)):
                scores = []
                for repeat in range(1 if options.quick else repeats):
                    for train, test in cohorts.splits(len(X), repeat):
                        times, curves = paper_times(y[test]), fit(scheme, X[train], y[train], X[test])
                        scores.append(paper_scores(y[test], curves.survival(times, extrapolate=True), times))
                row |= dict(zip((f"{label}, IBS", f"{label}, INBLL"), np.mean(scores, 0), strict=True))
            rows.append(row)
    yield "The frailty paper's table, x 100", pd.DataFrame(rows)
