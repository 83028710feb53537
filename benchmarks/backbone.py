"""A CNN on 500 MNIST digits, with a good, a shifted and a wrong prior. Regret is as in `borrowing`.

`backbone_speed` is the timing alone, which takes a few minutes.
"""

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

import kerassurv as ks
from benchmarks import backbone_speed, cohorts
from benchmarks.borrowing import draws

# The first rows are the pool of local and test rows. The prior has seen only the others.
POOL = 4_000
LOCAL = 500
EDGES = np.linspace(0, 365, 21)


def digits(folder):
    images, labels = cohorts.digits(folder)
    order = np.random.default_rng(0).permutation(len(labels))
    return images[order], labels[order], ks.datasets.digit_times(labels[order]).y


def external_model(images, y, epochs):
    """The KL paper's CNN in stock Keras, stopped on a fifth of the rows."""
    keras.utils.set_random_seed(0)
    model = ks.models.non_proportional(ks.models.cnn(), EDGES)
    model.compile(keras.optimizers.Adam(0.005), ks.losses.KLHazardLoss())
    targets, fifth = ks.make_targets(y, EDGES), len(y) // 5
    batches = tf.data.Dataset.from_tensor_slices((images[fifth:], targets[fifth:])).shuffle(len(y) - fifth, seed=0)
    stop = keras.callbacks.EarlyStopping(patience=10, restore_best_weights=True)
    held_out = (images[:fifth], targets[:fifth])
    model.fit(batches.batch(128), epochs=epochs, validation_data=held_out, callbacks=[stop], shuffle=False, verbose=0)
    return model


def priors(model, images, labels):
    """Each one's curves for these rows."""
    good = ks.models.predict(model, images)
    odds = np.exp(good.log_probs[..., 1:] - good.log_probs[..., :1] + 1.0)
    # It is as sure of itself as the truth, but of digits that stand for others, in an order that says nothing.
    mistaken = np.array([4, 9, 0, 6, 2, 7, 3, 8, 1, 5])[labels]
    wrong = ks.datasets.digit_times(mistaken).truth
    return {"Good": good, "Shifted": ks.Curves.from_hazards(good.edges, np.log1p(odds)), "Wrong": wrong}


def scores(images, y, by_name, count, epochs=200):
    """A row for each draw and prior."""
    for local, times, score in draws(images, y, LOCAL, count, seed=0):
        net = ks.SurvivalNet(backbone=ks.models.cnn, epochs=epochs, verbose=0)
        alone = net.fit(images[local], y[local]).predict(images[~local]).survival(times, extrapolate=True)
        for name, prior in by_name.items():
            given = prior[~local].survival(times, extrapolate=True)
            net.fit(images[local], y[local], prior[local])
            ours = net.predict(images[~local]).survival(times, extrapolate=True)
            curves = {
                "Local alone": alone,
                "Prior alone": given,
                "Mean of both": (alone + given) / 2,
                "kerassurv": ours,
            }
            yield {"Prior": name} | {label: score(survival) for label, survival in curves.items()}


def regrets(rows):
    for name, found in pd.DataFrame(rows).set_index("Prior").groupby(level=0, sort=False):
        regret = found["kerassurv"] - found[found.iloc[:, :3].mean().idxmin()]
        yield {"Prior": name, **found.mean(), "Regret": regret.mean(), "SE": regret.sem(), "Worst": regret.max()}


def run(options):
    images, labels, y = digits(options.data)
    model = external_model(images[POOL:], y[POOL:], 2 if options.quick else 100)
    by_name = priors(model, images[:POOL], labels[:POOL])
    rows = scores(images[:POOL], y[:POOL], by_name, *((1, 2) if options.quick else (3,)))
    yield "A CNN on 5% of MNIST: IBS x 100", pd.DataFrame(regrets(rows))
    yield from backbone_speed.run(options)
