"""Uses each dependency through kerassurv, in the current folder, and prints their versions. See `check_install.py`."""

import re
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import joblib
import keras
import keras_tuner
import numpy as np
import pyarrow
import pyreadstat
import tensorflow as tf
from numpy.testing import assert_allclose

import kerassurv as ks


def write_workbook(column, path):
    """The least that makes a workbook. A library for it could hide a dependency that is not declared."""
    rows = f'<row r="1"><c r="A1" t="inlineStr"><is><t>{column.name}</t></is></c></row>'
    rows += "".join(f'<row r="{row}"><c r="A{row}"><v>{value}</v></c></row>' for row, value in enumerate(column, 2))
    office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    sheets = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'

    def link(kind, target):
        return (
            '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
            f'<Relationship Id="rId1" Type="{office}/{kind}" Target="{target}"/></Relationships>'
        )

    with zipfile.ZipFile(path, "w") as book:
        book.writestr("_rels/.rels", link("officeDocument", "xl/workbook.xml"))
        book.writestr("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/sheet1.xml"))
        listed = '<sheets><sheet name="Cohort" sheetId="1" r:id="rId1"/></sheets>'
        book.writestr("xl/workbook.xml", f'<workbook {sheets} xmlns:r="{office}">{listed}</workbook>')
        book.writestr("xl/worksheets/sheet1.xml", f"<worksheet {sheets}><sheetData>{rows}</sheetData></worksheet>")


def tables(X):
    """pyarrow, python-calamine and pyreadstat."""
    for name in ("cohort.csv", "cohort.parquet"):
        ks.tables.write(X, name)
    write_workbook(X["age"], "cohort.xlsx")
    pyreadstat.write_sav(X[["age"]], "cohort.sav")
    for path in Path().glob("cohort.*"):
        assert_allclose(ks.tables.read(path)["age"].to_numpy(float), X["age"])


def pages(net, X, y):
    """Matplotlib, TOML Kit and Jinja."""
    ks.plots.calibration(y, net.predict(X), 1825).figure.savefig("calibration.png")
    ks.priors.save(net.to_equation(X, [1825], "days", tolerance=1), "equation.toml")
    ks.report.calculator("calculator.html", "equation.toml")
    ks.report.write("report.html", ks.priors.load("equation.toml", "days"), X, y)
    assert all(Path(name).stat().st_size > 1_000 for name in ("calibration.png", "calculator.html", "report.html"))


def distribution(curves):
    """TensorFlow Probability, and through it setuptools."""
    event_time = ks.distribution(curves)
    assert_allclose(event_time.survival_function(1825.0), curves.survival(1825), atol=1e-5)
    assert event_time.sample(2, seed=0).shape == (2, len(curves))


def export(net, X):
    """TensorFlow, and TF-Serving's API for the warm-up requests."""
    version = net.export("exported")
    assert "serving_default" in tf.saved_model.load(str(version)).signatures
    assert_allclose(ks.load(version).predict(X).risk(1825), net.predict(X).risk(1825), atol=1e-6)


def stock_tuner():
    """KerasTuner and TensorBoard, with the Keras metrics."""
    X, y, _ = ks.datasets.nonlinear(64)
    edges = ks.time_grid(y, 4)
    data = (X.to_numpy("float32"), ks.make_targets(y, edges))

    def build(hp):
        model = ks.models.proportional(ks.models.mlp(3, hidden=()), edges)
        optimizer = keras.optimizers.SGD(hp.Choice("rate", [0.01, 0.1]))
        model.compile(optimizer, ks.losses.KLHazardLoss(), metrics=[ks.metrics.BrierScore(edges, edges[2])])
        return model

    tuner = keras_tuner.RandomSearch(build, keras_tuner.Objective("brier_score", "min"), 1, directory="tuner")
    tuner.search(*data, callbacks=[keras.callbacks.TensorBoard("logs", write_graph=False)], verbose=0)
    assert 0 < tuner.oracle.get_best_trials()[0].score < 1


def main():
    assert Path(ks.__file__).is_relative_to(sys.prefix), f"This is not the installed package: {ks.__file__}"
    for name in ks.datasets.NAMES:
        assert len(ks.datasets.load(name)[0])
    X, y = ks.datasets.load("gbsg")
    # The search uses KerasTuner's oracle, joblib and tqdm; its fits, scikit-learn, SciPy and threadpoolctl.
    net, trials = ks.tuning.search(
        X, y, net=ks.SurvivalNet(hidden=()), trials=2, space={"depth": [0]}, directory="search"
    )
    assert len(trials) == 2
    curves = net.predict(X)
    assert ks.metrics.concordance(y, curves) > 0.65
    # narwhals reads other libraries' tables.
    assert np.array_equal(net.predict(pyarrow.Table.from_pandas(X)).log_probs, curves.log_probs)

    # scikit-learn's tools start their workers in this way.
    assert joblib.Parallel(2)(joblib.delayed(abs)(each) for each in (-1, 2)) == [1, 2]

    tables(X)
    pages(net, X, y)
    distribution(curves)
    export(net, X)
    stock_tuner()
    names = [re.match(r"[\w.-]+", each)[0] for each in metadata.requires("kerassurv") if "extra ==" not in each]
    print(", ".join(f"{name} {metadata.version(name)}" for name in names))


if __name__ == "__main__":
    main()
