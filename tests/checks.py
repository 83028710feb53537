"""Assertions and inputs that several test files share."""

import subprocess
import sys

import numpy as np

import kerassurv as ks


def assert_valid_curves(curves):
    times = np.linspace(0, curves.horizon, 37)
    survival = curves.survival(times)
    risks = np.stack([curves.risk(times, cause + 1) for cause in range(curves.causes)])
    assert np.isfinite(curves.log_probs).all()
    assert (survival[:, 0] == 1).all() and (survival >= 0).all()
    assert (np.diff(survival) <= 1e-12).all() and (np.diff(risks) >= -1e-12).all()
    np.testing.assert_allclose(survival + risks.sum(0), 1, atol=1e-9)


def random_curves(rng, rows, causes=1, edges=(0, 1, 2.5, 3, 6), **options):
    increments = rng.gamma(2, 0.15 / causes, (rows, len(edges) - 1, causes))
    return ks.Curves.from_hazards(edges, increments, **options)


def random_outcomes(rng, rows, causes=1, tied=False, delayed=False):
    time = rng.integers(1, 7, rows).astype(float) if tied else rng.uniform(0.1, 6, rows)
    entry = np.floor(2 * time * rng.random(rows)) / 2 if delayed else None
    return ks.outcomes(time, rng.integers(0, causes + 1, rows), entry, censored=0, causes=range(1, causes + 1))


def run_python(*arguments, **options):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done
