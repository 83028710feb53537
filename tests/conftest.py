import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("MPLBACKEND", "agg")
# Each worker has one core, and BLAS threads that wait for a second would spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
import pandas as pd
import pytest

import kerassurv as ks


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def gbsg():
    return ks.datasets.load("gbsg")


@pytest.fixture(scope="session")
def rotterdam_net():
    return ks.SurvivalNet().fit(*ks.datasets.load("rotterdam"))


@pytest.fixture(scope="session")
def messy():
    """Two causes, and a table with every kind of column, gaps, and awkward names."""
    rng = np.random.default_rng(1)
    X, y, _ = ks.datasets.competing_risks(400, seed=1)
    table = pd.DataFrame(
        {
            "Age (years)": (60 + 10 * X["x0"]).mask(rng.random(400) < 0.1),
            "age (years)": X["x1"],
            "größe": pd.Series(np.where(X["x2"] > 0.5, "III", np.where(X["x2"] > -0.5, "II", "Ä\nI"))).mask(
                rng.random(400) < 0.1
            ),
            "class": rng.random(400) < 0.5,
            "site": [f"Site {chr(65 + i)}" for i in rng.integers(0, 20, 400)],
            "times": 1.7e9 + rng.normal(size=400),
        }
    )
    return table, y


@pytest.fixture(scope="session")
def messy_net(messy):
    return ks.SurvivalNet(repeats=1, epochs=30, bins=3).fit(*messy)
