"""Runs the benchmarks and prints their tables as Markdown. Run it from the repository root, on an idle machine."""

import argparse
import importlib
import os
import time
import warnings
from contextlib import closing, nullcontext

from benchmarks.peers import Peers

BESIDE_PEERS = ["accuracy", "borrowing", "speed"]
NEED_PEERS = {"accuracy", "speed", "survivalpfn"}
OTHERS = [
    "survivalpfn",
    "scaling",
    "memory",
    "last_release",
    "classical",
    "checks",
    "refusals",
    "coverage",
    "intervals",
    "designs",
    "linear_speed",
    "publishing",
    "usefulness",
    "validation",
    "landmarks",
    "keras_metrics",
    "backbone",
    "backbone_speed",
    "kl_paper",
    "frailty_paper",
]


def markdown(table):
    def cell(value):
        if not isinstance(value, float):
            return str(value)
        return "" if value != value else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"

    lines = [table.columns, ["---"] * table.shape[1], *table.astype(object).to_numpy()]
    return "\n".join("| " + " | ".join(map(cell, line)) + " |" for line in lines)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {BESIDE_PEERS + OTHERS}; by default the first three")
    parser.add_argument("--quick", action="store_true", help="fewer repeats and rows: a check, not a result")
    parser.add_argument("--data", metavar="DIR", help="a folder that already holds the data files")
    parser.add_argument("--scenario", action="append", help="of borrowing, such as nwts; can be repeated")
    parser.add_argument("--peers", default=".venv-peers/bin/python", metavar="PYTHON", help="default: %(default)s")
    options = parser.parse_args()
    suites = options.suites or BESIDE_PEERS
    if unknown := set(suites) - {*BESIDE_PEERS, *OTHERS}:
        parser.error(f"no such suite: {', '.join(unknown)}")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    warnings.simplefilter("ignore", UserWarning)
    options.peers_python = options.peers
    with closing(Peers(options.peers)) if NEED_PEERS & set(suites) else nullcontext() as options.peers:
        for suite in suites:
            start = time.perf_counter()
            for title, table in importlib.import_module(f"benchmarks.{suite}").run(options):
                print(f"### {title}\n\n{markdown(table)}\n", flush=True)
            print(f"({suite} took {time.perf_counter() - start:.0f} s)\n", flush=True)


if __name__ == "__main__":
    main()
