"""The memory of a process that fits many shapes, and the peak of one large fit. It reads Linux's /proc."""

import resource
from pathlib import Path

import pandas as pd

import kerassurv as ks
from benchmarks.speed import cohort, in_new_process, timed


def megabytes():
    resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
    return resident_pages * resource.getpagesize() / 2**20


def many_shapes(count):
    """Each fit has its own number of rows, of columns and of units, so none can reuse another's compiled code."""
    found = []
    for number in range(1, count + 1):
        x, y, _ = cohort(200 + number, 3 + number % 20)
        ks.SurvivalNet(hidden=(8 + number,), epochs=2, repeats=1, verbose=0).fit(x, y).predict(x)
        if number == 1 or number % (count // 5) == 0:
            found.append({"Fits": number, "MB": megabytes()})
    return found


def peak(rows):
    x, y, _ = cohort(rows, 20)
    net = ks.SurvivalNet(verbose=0)
    return {
        "Rows": rows,
        "Fit, s": timed(lambda: net.fit(x, y)),
        "Predict, s": timed(lambda: net.predict(x).survival([1, 2, 3])),
        "Peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }


def run(options):
    count, rows = (15, 100_000) if options.quick else (100, 1_000_000)
    yield "Fits of different shapes in one process", pd.DataFrame(in_new_process(many_shapes, count))
    yield "The default model on 20 columns", pd.DataFrame([in_new_process(peak, rows)])
