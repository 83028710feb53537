"""Calls into `peer_worker.py`, which runs in the peers' own environment."""

import pickle
import subprocess
from pathlib import Path


class Peers:
    """A child process that answers one call at a time, so that only one side is ever working."""

    def __init__(self, python):
        if not Path(python).exists():
            raise SystemExit(f"No peers' environment at {python}. Run `make peers`, or pass --peers.")
        worker = Path(__file__).with_name("peer_worker.py")
        self.process = subprocess.Popen([python, worker], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def call(self, name, *arguments):
        pickle.dump((name, arguments), self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)

    def close(self):
        self.process.stdin.close()
        self.process.wait()
