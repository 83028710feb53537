"""Train a zoo model from CSV files that need not fit in memory, on one process or several.

    python examples/stream_on_workers.py shards/ --write       # makes simulated files to try it on
    python examples/stream_on_workers.py shards/               # one process
    python examples/stream_on_workers.py shards/ --mirrored    # all of one machine's devices

For several workers, start one process for each, with the same --workers and its own --index:

    python examples/stream_on_workers.py shards/ --workers localhost:2222 localhost:2223 --index 0 &
    python examples/stream_on_workers.py shards/ --workers localhost:2222 localhost:2223 --index 1

Workers listen on every interface with no authentication. Run them only on a network that you trust.
"""

import argparse
import json
import os
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import kerassurv as ks

parser = argparse.ArgumentParser()
parser.add_argument("folder", type=Path)
parser.add_argument("--write", action="store_true")
parser.add_argument("--mirrored", action="store_true")
parser.add_argument("--workers", nargs="+")
parser.add_argument("--index", type=int, default=0)
options = parser.parse_args()

if options.write:
    options.folder.mkdir(parents=True, exist_ok=True)
    for shard in range(3):
        X, y, _ = ks.datasets.nonlinear(1_001, seed=shard)
        X.join(y).to_csv(options.folder / f"{shard}.csv", index=False)
    raise SystemExit

strategy = tf.distribute.get_strategy()
if options.workers:
    task = {"type": "worker", "index": options.index}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": options.workers}, "task": task})
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
elif options.mirrored:
    strategy = tf.distribute.MirroredStrategy()

# Every worker needs the same edges: fix them, or take ks.time_grid of one sample.
edges = np.linspace(0, 30, 16)
files = sorted(map(str, options.folder.glob("*.csv")))
rows = tf.data.experimental.CsvDataset(files, [tf.float32] * 5, header=True)
rows = rows.map(lambda x0, x1, x2, time, event: (tf.stack([x0, x1, x2]), {"time": time, "event": event}))

keras.utils.set_random_seed(0)
with strategy.scope():
    model = ks.models.non_proportional(ks.models.mlp(3, dropout=0, batch_norm=False), edges)
    model.compile(keras.optimizers.Adam(0.01), ks.losses.KLHazardLoss())
for epoch in range(4):
    # Without a seed, workers would shuffle differently, and so repeat some rows and drop others.
    shuffled = rows.shuffle(10_000, seed=epoch, reshuffle_each_iteration=False)
    model.fit(ks.streaming.batches(shuffled, edges, batch_size=256), shuffle=False, verbose=0)

if options.index == 0:
    model.save(options.folder / "model.keras")
    trained = keras.saving.load_model(options.folder / "model.keras", compile=False)
    print(ks.models.predict(trained, np.array([[0.0, 0, 0.5], [0, 0, -0.5]])).risk(10).tolist())
