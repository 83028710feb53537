"""The KL paper's experiments, with its networks and its procedure, and with the prior alone as one more column."""

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

import kerassurv as ks
from benchmarks import cohorts

ETAS = list(range(11))
# Section 4.3.1: two layers of 32 with batch normalisation, a free logit hazard per interval, eta by 5-fold IBS.
PAPER = {
    "family": "logit",
    "hidden": (32, 32),
    "activation": "relu",
    "batch_norm": True,
    "dropout": 0.1,
    "optimizer": "adam",
    "learning_rate": 0.01,
    "batch_size": 20,
    "patience": 5,
    "intervals": 20,
    "time_basis": None,
    "bins": 0,
    "averaging": 0,
    "repeats": 1,
    "verbose": 0,
}


def scores(y, curves):
    curves = {name: ks.Curves(each.log_probs, each.edges, extrapolate=True) for name, each in curves.items()}
    ibs = {f"IBS, {name}": 100 * ks.metrics.integrated_brier_score(y, each) for name, each in curves.items()}
    return ibs | {
        f"C, {name}": ks.metrics.concordance(y, each, method="ipcw", until=y["time"].quantile(0.95))
        for name, each in curves.items()
    }


def on_table(prior, X, y, size, draws):
    """Draw local rows from the pool `X`; the rest of it is the test set."""
    for draw in range(draws):
        local = np.random.default_rng(draw).permutation(len(X)) < size
        alone, net = (ks.SurvivalNet(eta=ETAS, **PAPER).fit(X[local], y[local], each) for each in (None, prior))
        models = {"local": alone, "prior": prior, "KL": net}
        yield scores(y[~local], {name: model.predict(X[~local]) for name, model in models.items()}) | {"eta": net.eta_}


def on_digits(folder, shares, draws, epochs):
    images, labels = cohorts.digits(folder)
    order = np.random.default_rng(0).permutation(len(labels))
    images, y, edges = images[order], ks.datasets.digit_times(labels[order]).y, np.linspace(0, 365, 21)
    models = {}

    def fit(rows, eta, prior=None):
        """The CNN of table 1, stopped on a fifth of the rows. Returns its curves for the pool."""
        if eta not in models:
            keras.utils.set_random_seed(0)
            model = ks.models.non_proportional(ks.models.cnn(), edges)
            model.compile(keras.optimizers.Adam(0.005), ks.losses.KLHazardLoss(eta))
            model.optimizer.build(model.trainable_variables)
            models[eta] = (
                model,
                [(each, each.numpy()) for each in model.variables + model.optimizer.variables],
            )
        model, fresh = models[eta]
        for variable, value in fresh:
            variable.assign(value)
        held_out, train = np.split(rows, [len(rows) // 5])
        data, check = (
            tf.data.Dataset.from_tensor_slices(
                (images[part], ks.make_targets(y.iloc[part], edges, prior and prior[part]))
            )
            for part in (train, held_out)
        )
        stop = keras.callbacks.EarlyStopping(patience=10, restore_best_weights=True)
        batches = data.shuffle(len(train), seed=0).batch(32 if len(rows) < 2_000 else 128)
        model.fit(
            batches,
            epochs=epochs,
            validation_data=check.batch(1024),
            callbacks=[stop],
            shuffle=False,
            verbose=0,
        )
        return ks.models.predict(model, images[:4_000])

    prior = fit(np.arange(4_000, 10_000), 0)
    for share in shares:
        results = []
        for draw in range(draws):
            local, test = np.split(np.random.default_rng(draw).permutation(4_000), [int(share * 10_000)])
            fits, held_out = {eta: fit(local, eta, prior) for eta in (0, 1, 10)}, local[: len(local) // 5]
            eta = min(fits, key=lambda eta: ks.metrics.integrated_brier_score(y.iloc[held_out], fits[eta][held_out]))
            results.append(
                scores(y.iloc[test], {"local": fits[0][test], "prior": prior[test], "KL": fits[eta][test]})
                | {"eta": eta}
            )
        yield f"MNIST, {share:.0%}", results


def experiments(options):
    draws = 1 if options.quick else 10
    X, y, _ = ks.datasets.scheme(1, 3_300, seed=1)
    pooled_logistic = {"hidden": (), "penalty": 0, "folds": 1, "verbose": 0}
    for number in (1, 5) if options.quick else range(1, 6):
        prior = ks.SurvivalNet(**pooled_logistic).fit(*ks.datasets.scheme(number, 10_000, external=True)[:2])
        yield f"Scheme {number}", on_table(prior, X, y, 300, draws)

    large = PAPER | {"batch_size": 256}
    prior = ks.SurvivalNet(**large).fit(*ks.datasets.nonlinear(9_500)[:2])
    yield "Eq. 20-21, 5%", on_table(prior, *ks.datasets.nonlinear(3_500, seed=1)[:2], 500, draws)
    yield from (
        on_digits(options.data, [0.02], 1, 3) if options.quick else on_digits(options.data, [0.02, 0.05, 0.1], 3, 100)
    )

    for name, shares in {"SUPPORT": (0.05, 0.1, 0.2), "METABRIC": (0.1, 0.2, 0.3)}.items():
        X, y = cohorts.paper_set(name, options.data)
        # Race and cancer status.
        X = X.astype({"x2": "category", "x6": "category"}) if name == "SUPPORT" else X
        external = np.random.default_rng(0).permutation(len(X)) < len(X) / 2
        prior = ks.SurvivalNet(**large).fit(X[external], y[external])
        for share in shares[: 1 if options.quick else None]:
            yield (
                f"{name}, {share:.0%}",
                on_table(prior, X[~external], y[~external], int(share * len(X)), draws),
            )


def run(options):
    rows = []
    for name, results in experiments(options):
        found = pd.DataFrame(results)
        gain = found["IBS, local"] - found["IBS, KL"]
        rows.append(
            {
                "Experiment": name,
                "Median eta": found.pop("eta").median(),
                **found.mean(),
                "IBS gain": gain.mean(),
                "SE": gain.sem(),
            }
        )
    yield "The KL paper's experiments (IBS x 100)", pd.DataFrame(rows)
