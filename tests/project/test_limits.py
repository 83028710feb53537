"""Input past a stated limit is refused before the work that would exhaust the machine."""

import sys

import pytest

import kerassurv as ks
from tests.checks import run_python

CASES = """
import resource, sys
from pathlib import Path
import numpy as np, pandas as pd, kerassurv as ks

ks.SurvivalNet(epochs=1).fit(*ks.datasets.load("gbsg"))
# From here on: 2 GB more address space, and a minute more of processor time.
pages = int(Path("/proc/self/statm").read_text().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + 2 * 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(sum(resource.getrusage(resource.RUSAGE_SELF)[:2])) + 60,) * 2)

rows = 200_000
X, y = np.zeros((rows, 1)), ks.outcomes(np.arange(rows) + 1.0, np.arange(rows) % 2)
levels = pd.DataFrame({"code": [f"c{i}" for i in np.arange(rows) % 60_000]})
head = 'time_unit = "days"\\ncentre = 0\\nbaseline_survival = {1 = 0.5}\\n[coefficients]\\n'

def prior(text):
    path = Path(sys.argv[1], "prior.toml")
    path.write_text(text)
    ks.priors.load(path)

for case in (
    lambda: ks.SurvivalNet(intervals=10**9).fit(X, y),
    lambda: ks.SurvivalNet(intervals=np.arange(10**6)).fit(X, y),
    lambda: ks.outcomes(y["time"], np.arange(rows)),
    lambda: ks.outcomes(np.arange(100), np.arange(100)),
    lambda: ks.SurvivalNet().fit(levels, y),
    lambda: ks.SurvivalNet(repeats=10**9).fit(X, y),
    lambda: ks.SurvivalNet(hidden=(10**6, 10**6)).fit(X, y),
    lambda: prior("#" * 10**7),
    lambda: prior(head + '"' + "x+" * 5000 + 'x" = 1'),
    lambda: prior(head + "".join(f"x{i} = 1\\n" for i in range(20_000))),
):
    try:
        case()
        print("accepted")
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="The caps are set through /proc and setrlimit.")
def test_every_limit_is_refused_under_a_cap_on_memory_and_time(tmp_path):
    messages = run_python("-c", CASES, tmp_path).stdout.splitlines()
    expected = [
        "intervals",
        "intervals",
        "codes",
        "causes",
        "levels",
        "members",
        "weights",
        "bytes",
        "characters",
        "terms",
    ]
    for message, what in zip(messages, expected, strict=True):
        assert f"Too many {what}" in message and "the limit is" in message


def test_the_weights_of_every_eta_are_counted_before_anything_is_fitted(gbsg, monkeypatch):
    monkeypatch.setattr("kerassurv._borrowing.procedure.fit", lambda *_: pytest.fail("The fit began."))
    X, y = gbsg
    net = ks.SurvivalNet(hidden=(3_000, 3_000), bins=0)
    # Six etas, five folds and two repeats. One eta's members alone would be within the limit.
    weights = 60 * (2 * 3_000 + 3_000 * 3_000)
    with pytest.raises(ValueError, match=f"Too many weights in all members together: {weights:,}"):
        net.fit(X[["age", "nodes"]], y, prior=ks.priors.RiskScore("nodes"))
