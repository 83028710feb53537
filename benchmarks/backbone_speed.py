"""The search over etas and folds with a CNN on 500 MNIST digits, beside the same search written with pycox.

Both train 15 networks of one design for the same epochs, and score each on its held-out rows after every epoch.
Each side runs in a new process. Tracing and compiling count, and imports do not.
"""

import os
import pickle
import subprocess
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import kerassurv as ks
from benchmarks import cohorts
from benchmarks.speed import in_new_process, timed

ROWS = 500
EDGES = np.linspace(0, 365, 21)
ETAS = (0, 2, 32)


def ours(images, y, prior, epochs):
    net = ks.SurvivalNet(backbone=ks.models.cnn, intervals=EDGES, epochs=epochs, patience=None, verbose=0)
    seconds = timed(lambda: net.fit(images, y, prior))
    assert tuple(net.history_["eta"].unique()) == ETAS
    return seconds


def theirs(python, images, y, prior, epochs):
    if not Path(python).exists():
        raise SystemExit(f"No peers' environment at {python}. Run `make peers`, or pass --peers.")
    hazards = -np.expm1(-prior.increments(EDGES)[..., 0])
    arguments = (images, y["time"].to_numpy(), y["event"].to_numpy(), hazards, EDGES, ETAS, epochs)
    worker = Path(__file__).with_name("backbone_peer.py")
    done = subprocess.run([python, worker], input=pickle.dumps(arguments), stdout=subprocess.PIPE, check=True)
    return float(done.stdout.split()[-1])


def run(options):
    images, labels = cohorts.digits(options.data)
    _, y, truth = ks.datasets.digit_times(labels[:ROWS])
    epochs = 1 if options.quick else 40
    data = (images[:ROWS], y, truth, epochs)
    peer = theirs(options.peers_python, *data)
    rows = []
    # PyTorch has oneDNN's convolutions on every x86 processor. TensorFlow turns them on for only some.
    for name, variables in {"As installed": {}, "TF_ENABLE_ONEDNN_OPTS=1": {"TF_ENABLE_ONEDNN_OPTS": "1"}}.items():
        with mock.patch.dict(os.environ, variables):
            seconds = in_new_process(ours, *data)
        rows.append((name, seconds, peer, peer / seconds))
    columns = ["TensorFlow", "kerassurv, s", "pycox, s", "Ratio"]
    yield f"A CNN for 3 etas and 5 folds, {epochs} epochs, first fit in a process", pd.DataFrame(rows, columns=columns)
