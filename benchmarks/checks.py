"""What the checks cost on a large table, beside the fit and the prediction that they guard."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import kerassurv as ks
from benchmarks.speed import cohort, timed

ROUNDS = 3


def median_seconds(work):
    return float(np.median([timed(work) for _ in range(ROUNDS)]))


def command(*arguments):
    subprocess.run([sys.executable, "-m", "kerassurv", *map(str, arguments)], check=True, capture_output=True)


def run(options):
    rows = 100_000 if options.quick else 1_000_000
    x, y, _ = cohort(rows, 20)
    X = pd.DataFrame(x).add_prefix("x")
    net = ks.SurvivalNet(verbose=0)
    fit = timed(lambda: net.fit(X, y))
    predict = median_seconds(lambda: net.predict(X))
    found = [
        ("ks.check, beside the default fit", median_seconds(lambda: ks.check(X, y)), fit),
        ("net.check, beside predict", median_seconds(lambda: net.check(X)), predict),
    ]

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        X.join(y).to_csv(path, index=False)
        check = median_seconds(lambda: command("check", path, "--time", "time", "--event", "event"))
        found.append(("kerassurv check, beside pandas.read_csv", check, median_seconds(lambda: pd.read_csv(path))))
    table = pd.DataFrame(found, columns=["Work", "Check, s", "Beside, s"])
    yield f"The checks on {rows:,} x 20", table.assign(Share=table["Check, s"] / table["Beside, s"])
