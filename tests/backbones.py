"""Small backbones, and cohorts in which one number `z` for each row sets the hazard and shows in every input."""

from functools import cache
from types import SimpleNamespace

import keras
import numpy as np
import pandas as pd
from keras import layers

import kerassurv as ks

QUICK = {"epochs": 2, "folds": 2, "intervals": 4, "hidden": (8,)}


@cache
def cohort(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=rows)
    time = rng.exponential(np.exp(-z))
    lengths = rng.integers(2, 6, rows)
    return SimpleNamespace(
        z=z,
        y=ks.outcomes(np.minimum(time, 2), time < 2),
        truth=ks.Curves.from_hazards([0, 2], 2 * np.exp(z)[:, None, None]),
        images=np.clip(rng.normal(128 + 35 * z[:, None, None, None], 15, (rows, 6, 6, 1)), 0, 255).astype("uint8"),
        visits=rng.normal(z[:, None, None], 0.5, (rows, 5, 2)) * (np.arange(5) < lengths[:, None])[..., None],
        table=pd.DataFrame({"age": rng.normal(60, 10, rows).round(1), "sex": rng.choice(["f", "m"], rows)}),
    )


def cnn():
    body = [layers.Conv2D(4, 3, activation="tanh"), layers.BatchNormalization(momentum=0.5), layers.Dropout(0.1)]
    scaled = [keras.Input((6, 6, 1), name="image"), layers.Rescaling(1 / 64, -2)]
    return keras.Sequential([*scaled, *body, layers.GlobalAveragePooling2D()])


def gru():
    return keras.Sequential([keras.Input((None, 2), name="visits"), layers.Masking(), layers.GRU(4)])


def brightness():
    """It has no weights, so it is frozen, and its one feature is known."""
    return keras.Sequential([keras.Input((6, 6, 1), name="image"), layers.GlobalAveragePooling2D()])


def with_table(data):
    return {"image": data.images, "table": data.table}


@cache
def fitted_cnn():
    """With a table beside the image, a prior, and members of several etas. Do not change it."""
    data = cohort()
    net = ks.SurvivalNet(backbone=cnn, **QUICK | {"epochs": 12, "learning_rate": 0.02})
    return net.fit(with_table(data), data.y, prior=data.truth)


@cache
def fitted_gru():
    data = cohort()
    net = ks.SurvivalNet(backbone=gru, **QUICK | {"epochs": 6, "learning_rate": 0.03})
    return net.fit(data.visits, data.y, prior=data.truth)


@cache
def fitted_frozen():
    data = cohort()
    return ks.SurvivalNet(backbone=brightness, hidden=(), family="cloglog", penalty=0).fit(with_table(data), data.y)
