"""The default fit of 500 rows with a prior, beside the same in 0.2.0, which is taken from this repository's history."""

import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd

RELEASE = "10ccc88"
FIT = """
import time, kerassurv as ks
X, y = (each.sample(500, random_state=0) for each in ks.datasets.load("gbsg"))
net = ks.SurvivalNet(verbose=0)
prior = ks.priors.load(ks.datasets.prior_file(), "days")
for _ in range(2):
    start = time.perf_counter()
    net.fit(X, y, prior)
    print(time.perf_counter() - start)
"""


def seconds(folder):
    """Python finds the package in the working folder before the one that is installed."""
    done = subprocess.run([sys.executable, "-c", FIT], cwd=folder, check=True, capture_output=True, text=True)
    return [float(line) for line in done.stdout.split()]


def run(options):
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", RELEASE, "kerassurv"], check=True, capture_output=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        then, now = np.median([(seconds(folder), seconds(".")) for _ in range(1 if options.quick else 3)], axis=0)
    table = pd.DataFrame({"Fit": ["First in a process", "Later"], "0.2.0, s": then, "Now, s": now, "Ratio": now / then})
    yield "The default fit of 500 rows with a prior", table
