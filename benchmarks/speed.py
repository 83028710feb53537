"""Seconds beside pycox, on the same network, batch size, epochs and rows. Imports are left out on both sides."""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise

import numpy as np
import pandas as pd

import kerassurv as ks

# pycox's MLPVanilla as it comes has batch normalisation; the paper adds dropout. "plain" has neither.
SAME_NETWORK = {
    "family": "logit",
    "activation": "relu",
    "bins": 0,
    "time_basis": None,
    "averaging": 0,
    "optimizer": "adam",
    "learning_rate": 0.01,
    "patience": None,
    "repeats": 1,
    "verbose": 0,
}
INTERVALS = 20
COLUMNS = 24
REST = 5


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cohort(rows, columns):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns)).astype(np.float32)
    rate = np.exp(0.6 * x[:, 0] - 0.4 * x[:, 1] * x[:, 2])
    event_time, censoring = rng.exponential(1 / rate), rng.uniform(0, 4, rows)
    return x, ks.outcomes(np.minimum(event_time, censoring), event_time < censoring), rate


def network(width, plain, **options):
    regularised = {"batch_norm": not plain, "dropout": 0 if plain else 0.1}
    return ks.SurvivalNet(hidden=(width, width), intervals=INTERVALS, **SAME_NETWORK, **regularised, **options)


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def for_pycox(x, y):
    return x, y["time"].to_numpy(), y["event"].to_numpy(), ks.time_grid(y, INTERVALS)


def matrix_rate():
    """The most float32 operations a second that this machine's BLAS reaches on all its cores."""
    square = np.ones((2048, 2048), np.float32)
    return 2 * len(square) ** 3 / min(timed(lambda: square @ square) for _ in range(10))


def operations(columns, width, training):
    """Those of one row's matrix products. Training adds each kernel's gradient, and each hidden layer's."""
    first, *later = (2 * inputs * units for inputs, units in pairwise([columns, width, width, INTERVALS]))
    return 2 * first + 3 * sum(later) if training else first + sum(later)


def procedure(plain):
    """A first and a later run of the paper's procedure."""
    x, y, rate = cohort(440, 14)
    prior = ks.Curves.from_hazards([0, 4], 4 * rate[:, None, None])
    net = network(32, plain, eta=list(range(11)), batch_size=32, epochs=50)
    return [timed(lambda: net.fit(x, y, prior)) for _ in range(2)]


def large_network(rows, plain, path):
    """A first fit, and a first and a later prediction."""
    x, y, _ = cohort(rows, COLUMNS)
    net = network(64, plain, folds=1, batch_size=1024, epochs=5)
    fit = timed(lambda: net.fit(x, y))
    # A virtual machine hands freed memory back within seconds, and getting it again can take longer than predicting.
    # Each side rests first, so that neither inherits memory from its fit.
    time.sleep(REST)
    predictions = [timed(lambda: net.predict(x).survival(net.edges_[[5, 10, 15]])) for _ in range(2)]
    net.save(path)
    return fit, *predictions


def one_row(folder, inputs):
    from tests.serving.cpp_loader import Loaded

    run = Loaded(folder).request("serving_default", inputs)
    run()
    return timed(lambda: [run() for _ in range(2000)]) / 2000


def small_works(peers, plain):
    """Each work's name, our seconds, pycox's, and the operations of its matrix products."""
    x, y, _ = cohort(440, 14)
    # A first call loads what PyTorch imports lazily.
    peers.call("time_procedure", *for_pycox(x, y), 1, plain)
    theirs = peers.call("time_procedure", *for_pycox(x, y), 55, plain)
    first, later = in_new_process(procedure, plain)
    products = 55 * 50 * (352 * operations(14, 32, training=True) + 88 * operations(14, 32, training=False))
    yield "The paper's procedure, first fit in a process", first, theirs, products
    yield "The paper's procedure, a later fit", later, theirs, products

    x, y, _ = cohort(1_500, 14)
    net = network(32, plain, folds=1, batch_size=256, epochs=50).fit(x, y)
    ours = timed(lambda: net.fit(x, y))
    theirs = peers.call("time_fit", *for_pycox(x, y), 32, 256, 50, plain)
    yield "One network, 1,500 rows, a later fit", ours, theirs, 50 * 1_500 * operations(14, 32, training=True)


def large_works(peers, plain, rows, folder):
    fit, *predictions = in_new_process(large_network, rows, plain, f"{folder}/model.keras")
    x, y, _ = cohort(rows, COLUMNS)
    theirs = peers.call("time_fit", *for_pycox(x, y), 64, 1024, 5, plain)
    yield f"One network, {rows:,} x {COLUMNS}", fit, theirs, 5 * rows * operations(COLUMNS, 64, training=True)
    theirs = peers.call("time_first_predictions", x, REST)
    products = rows * operations(COLUMNS, 64, training=False)
    for call, *seconds in zip(("first", "later"), predictions, theirs, strict=True):
        yield f"Survival at 3 times, {rows:,} rows, {call} call", *seconds, products

    net = ks.load(f"{folder}/model.keras")
    version = net.export(f"{folder}/served", net.edges_[[5, 10, 15]])
    ours = in_new_process(one_row, version, {f"x{i}": [float(x[0, i])] for i in range(COLUMNS)})
    yield "One row through the export, C++ loader", ours, peers.call("time_predict", x[:1], 2000), np.nan

    if plain:
        some = slice(rows // 15)
        curves = net.predict(x[some])
        _, duration, event, _ = for_pycox(x, y[some])
        theirs = peers.call("time_concordance", curves.survival(net.edges_), net.edges_, duration, event)
        ours = timed(lambda: ks.metrics.concordance(y[some], curves))
        yield f"Exact concordance, {len(curves):,} rows", ours, theirs, np.nan


def one_round(peers, plain, rows):
    with tempfile.TemporaryDirectory() as folder:
        return [*small_works(peers, plain), *large_works(peers, plain, rows, folder)]


def run(options):
    rows = 120_000 if options.quick else 1_200_000
    for plain, rounds in {True: 1}.items() if options.quick else {True: 3, False: 1}.items():
        found = [work for _ in range(rounds) for work in one_round(options.peers, plain, rows)]
        # By now the peers' process has finished starting, and both cores are free.
        rate = matrix_rate()
        table = pd.DataFrame(found, columns=["Work", "kerassurv, s", "pycox, s", "Machine's limit, s"])
        table["Machine's limit, s"] /= rate
        table["Ratio"] = table["pycox, s"] / table["kerassurv, s"]
        by_work = table.groupby("Work", sort=False)
        summary = by_work.median().assign(Lowest=by_work["Ratio"].min(), Highest=by_work["Ratio"].max())
        network = f"{'without' if plain else 'with'} batch normalisation and dropout"
        yield f"Speed {network}, at {rate / 1e9:.0f} GFLOP/s", summary.reset_index()
