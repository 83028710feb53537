"""The heads, losses and metrics in stock `fit`, on whichever backend and device Keras is set to use.

    python -m benchmarks.backend reference.npz                      # writes the file
    KERAS_BACKEND=jax python -m benchmarks.backend reference.npz    # compares with it

A second argument runs only the cases that have it in their names.

Each model starts from the same weights everywhere. The steps are plain gradient descent, so that equal weights after
them mean equal gradients. The metrics' differences are given apart, since a rounding can swap two risks.
"""

import sys
from pathlib import Path

import keras
import numpy as np

import kerassurv as ks
from kerassurv.layers import FrailtyHead, HazardHead, MarginalSoftmax, ProportionalHazardHead

ROWS = 512
STEPS = 20
FRAILTIES = ("gamma", "inverse_gaussian", "box_cox", "igg", "positive_stable")


def cases():
    """Each case's name, its model, inputs and targets, its loss and its metrics."""
    X, y, truth = ks.datasets.nonlinear(ROWS)
    x = X.to_numpy("float32")
    y = ks.outcomes(y["time"], y["event"], entry=y["time"] * (X.index % 4 == 0) / 3)
    edges = ks.time_grid(y, 10)
    targets = ks.make_targets(y, edges, prior=truth)

    def on_grid(head):
        # BrierScore refuses delayed entry, so it is left to the last two cases.
        return assembled(head), x, targets, ks.losses.KLHazardLoss(2.0), [ks.metrics.Concordance(edges)]

    for link in ("logit", "cloglog", "log"):
        for kind in (HazardHead, ProportionalHazardHead):
            yield f"{kind.__name__}, {link}", *on_grid(kind(edges, link))

    exact = [x, np.stack([y["time"], y["entry"]], 1, dtype="float32")], y["event"].to_numpy("float32")
    for frailty in FRAILTIES:
        for scheme, proportional in (("PF", True), ("FN", False)):
            gridded, continuous = (FrailtyHead(edges, frailty, proportional) for _ in range(2))
            yield f"{frailty} {scheme}, on the grid", *on_grid(gridded)
            yield f"{frailty} {scheme}, exact", assembled(continuous, exact=True), *exact, ks.losses.FrailtyLoss(), []
    yield from competing_cases()


def competing_cases():
    X, y, truth = ks.datasets.competing_risks(ROWS)
    x = X.to_numpy("float32")[:, :3]
    edges = ks.time_grid(y, 8)
    targets = ks.make_targets(y, edges, prior=truth)
    for head, cause in [(MarginalSoftmax(2), None), (HazardHead(edges, causes=2), 2)]:
        metrics = [ks.metrics.Concordance(edges, cause), ks.metrics.BrierScore(edges, edges[3:5].mean(), cause)]
        yield f"{type(head).__name__}, two causes", assembled(head), x, targets, ks.losses.KLHazardLoss(2.0), metrics


def assembled(head, exact=False):
    inputs = keras.Input((3,))
    hidden = keras.layers.Dense(16, "tanh")(inputs)
    if not exact:
        return keras.Model(inputs, head(hidden))
    times = keras.Input((2,))
    return keras.Model([inputs, times], head([hidden, times]))


def trained(model, x, targets, loss, metrics):
    """The loss at each step, then every weight; and each metric at each step."""
    rng = np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign(rng.normal(0, 0.2, weight.shape))
    model.compile(keras.optimizers.SGD(0.01), loss, metrics=metrics, jit_compile=keras.backend.backend() == "jax")
    log = model.fit(x, targets, batch_size=ROWS, epochs=STEPS, shuffle=False, verbose=0).history
    return log | {"loss": np.concatenate([log["loss"], *map(np.ravel, model.get_weights())])}


def main(path, only=""):
    print(f"Keras {keras.__version__} on {keras.backend.backend()}")
    found = {
        f"{name}: {measure}": np.array(values)
        for name, *case in cases()
        if only in name
        for measure, values in trained(*case).items()
    }
    if not path.exists():
        np.savez(path, **found)
        return
    with np.load(path) as reference:
        for name, values in found.items():
            distance = np.abs(values - reference[name]) / np.maximum(np.abs(reference[name]), 1)
            print(f"{name} {values[0]:.3f} to {values[STEPS - 1]:.3f}, largest difference {distance.max():.1e}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
