"""Seconds for every feature, through every interface, on small, large and wide tables. Compiling counts."""

import subprocess
import sys
import tempfile
from pathlib import Path

import keras
import pandas as pd

import kerassurv as ks
from benchmarks.speed import cohort, in_new_process, timed

# A fixed amount of training, so that times can be compared across sizes.
EPOCHS = 2


def features(rows, columns, folder):
    x, y, rate = cohort(rows, columns)
    X, prior, times = (
        pd.DataFrame(x).add_prefix("x"),
        ks.Curves.from_hazards([0, 4], 4 * rate[:, None, None]),
        [0.5, 1, 2],
    )

    def fit(y=y, prior=None, **options):
        return ks.SurvivalNet(epochs=EPOCHS, verbose=0, **options).fit(X, y, prior)

    def stock_fit():
        edges = ks.time_grid(y)
        model = ks.models.non_proportional(ks.models.mlp(columns), edges)
        model.compile(keras.optimizers.Adam(), ks.losses.KLHazardLoss(1.0))
        model.fit(
            x,
            ks.make_targets(y, edges, prior),
            batch_size=32 if rows < 1000 else 1024,
            epochs=EPOCHS,
            verbose=0,
        )

    def command(line):
        subprocess.run([sys.executable, "-m", "kerassurv", *line.split()], cwd=folder, check=True, capture_output=True)

    nets = []
    yield "check", lambda: ks.check(X, y)
    yield "fit, logit (first in the process)", lambda: nets.append(fit())
    yield "fit, logit (again)", fit
    yield "fit, cloglog", lambda: fit(family="cloglog")
    yield "fit, log", lambda: fit(family="log")
    yield "fit, gamma PF", lambda: fit(family="gamma")
    yield "fit, gamma FN", lambda: fit(family="gamma", proportional=False)
    yield "fit, two causes", lambda: fit(ks.outcomes(y["time"], y["event"] * (1 + (x[:, 3] > 0))))
    yield "fit, with a prior", lambda: fit(prior=prior)
    yield "stock model.fit, with a prior", stock_fit
    net, found = nets[0], []
    yield "predict", lambda: found.append(net.predict(X))
    curves = found[0]
    yield "net.check", lambda: net.check(X)
    yield "predict_interval", lambda: net.predict_interval(X, times)
    for method in ("survival", "risk", "hazard", "cumulative_hazard"):
        yield f"Curves.{method}", lambda method=method: getattr(curves, method)(times)
    yield "Curves.median", curves.median
    yield "Curves.rmst", lambda: curves.rmst(2)
    yield "Curves.given", lambda: curves.given(0.3).survival(times)
    for metric in ("concordance", "integrated_brier_score", "integrated_nbll", "d_calibration"):
        yield metric, lambda metric=metric: getattr(ks.metrics, metric)(y, curves)
    for metric in ("brier_score", "auc", "calibration_slope"):
        yield metric, lambda metric=metric: getattr(ks.metrics, metric)(y, curves, times)
    yield "calibration_error", lambda: ks.metrics.calibration_error(y, curves, 1)
    yield "net_benefit", lambda: ks.metrics.net_benefit(y, curves, 1, [0.2, 0.4, 0.6])
    yield "evaluate", lambda: ks.evaluate(y, curves)
    yield "validate", lambda: ks.validate(ks.SurvivalNet(epochs=EPOCHS, verbose=0), X, y, times=[1])
    yield "contributions of 5 rows", lambda: ks.explain.contributions(net, X[:5], 1)
    yield "to_equation", lambda: net.to_equation(X, times, "years", tolerance=1)
    yield "landmarks", lambda: ks.landmarks(X, ks.outcomes(y["time"], y["event"], subject=X.index), [0, 1], 1)
    yield "importance of 20 columns", lambda: ks.explain.permutation_importance(net, X, y, X.columns[:20])
    yield "save", lambda: net.save(folder / "model.keras")
    yield "load", lambda: ks.load(folder / "model.keras")
    yield "export", lambda: net.export(folder / "served")
    X.join(y).to_csv(folder / "table.csv", index=False)
    yield "kerassurv check", lambda: command("check table.csv --time time --event event")
    yield (
        "kerassurv fit",
        lambda: command(f"fit table.csv --time time --event event --epochs {EPOCHS} --out m.keras"),
    )
    yield "kerassurv predict", lambda: command("predict m.keras table.csv --times 1 2 --out risks.csv")
    yield "kerassurv evaluate --report", lambda: command("evaluate m.keras table.csv --report report.html")
    yield (
        "kerassurv validate",
        lambda: command(f"validate table.csv --time time --event event --epochs {EPOCHS} --times 1"),
    )
    yield (
        "kerassurv publish",
        lambda: command("publish m.keras table.csv --times 1 2 --time-unit years --tolerance 1 --out ours"),
    )
    yield "kerassurv export", lambda: command("export m.keras --out served")


def measure(rows, columns):
    with tempfile.TemporaryDirectory() as folder:
        return {name: float(f"{timed(work):.2g}") for name, work in features(rows, columns, Path(folder))}


def run(options):
    sizes = [(200, 20)] if options.quick else [(200, 20), (10_000, 20), (1_000_000, 20), (200, 5_000)]
    found = {f"{rows:,} x {columns:,}": in_new_process(measure, rows, columns) for rows, columns in sizes}
    yield (
        f"Seconds by rows x columns; fits run {EPOCHS} epochs",
        pd.DataFrame(found).reset_index(names="Work"),
    )
