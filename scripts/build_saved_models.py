"""Rebuilds saved_models/: each export, its model card, and the list of models.

Run it from the repository root, with the names of some models or with none for all.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import kerassurv as ks

# Smaller than the default ensemble, so that each export stays under 1 MB.
SMALL = {"hidden": (32, 32), "repeats": 1, "verbose": 0}
# The intervals of two causes take twice the room.
SMALLER = SMALL | {"hidden": (8, 8), "intervals": 14, "bins": 0}
MODELS = {
    "rotterdam": {
        "title": "Recurrence or death after surgery for breast cancer",
        "net": ks.SurvivalNet(**SMALL),
        "unit": "days",
        "times": [365, 1095, 1825, 3650],
        "credit": "the Rotterdam tumour bank (Foekens et al. 2000; Royston and Altman 2013)",
        "inputs": {
            "age": "years",
            "meno": "1 if postmenopausal",
            "size": "mm: `<=20`, `20-50` or `>50`",
            "grade": "2 (for 1 or 2) or 3",
            "nodes": "positive lymph nodes",
            "pgr": "progesterone receptors, fmol/l",
            "er": "oestrogen receptors, fmol/l",
            "hormon": "1 if given hormonal therapy",
        },
    },
    "flchain": {
        "title": "Death after a serum free light chain assay, with a gamma frailty",
        "net": ks.SurvivalNet(family="gamma", **SMALL),
        "unit": "days",
        "times": [365, 1095, 1825, 3650],
        "credit": "residents of Olmsted County aged 50 or over (Dispenzieri et al. 2012; Kyle et al. 2006)",
        "inputs": {
            "age": "years",
            "sex": "`F` or `M`",
            "sample_year": "the year of the blood sample",
            "kappa": "serum free light chain, kappa portion",
            "lambda": "serum free light chain, lambda portion",
            "flc_group": "the study's free light chain group, 1 to 10",
            "creatinine": "serum creatinine",
            "mgus": "1 if diagnosed with monoclonal gammopathy",
        },
    },
    "mgus2": {
        "title": "Plasma cell malignancy (cause 1) or death before it (cause 2) in monoclonal gammopathy",
        "net": ks.SurvivalNet(**SMALLER),
        "unit": "months",
        "times": [12, 60, 120, 240],
        "credit": "Mayo Clinic patients, courtesy of Robert Kyle (Kyle et al. 2002)",
        "inputs": {
            "age": "years at diagnosis",
            "sex": "`F` or `M`",
            "hgb": "haemoglobin",
            "creat": "creatinine",
            "mspike": "size of the monoclonal serum spike",
        },
    },
    "pbcseq": {
        "title": "Transplant (cause 1) or death (cause 2) within two years of a visit, in primary biliary cirrhosis",
        "net": ks.SurvivalNet(hidden=(), intervals=12),
        "unit": "days",
        "times": [182, 365, 730],
        "credit": "the Mayo Clinic (Murtaugh et al. 1994; Therneau and Grambsch 2000)",
        "landmarks": {"at": [0, 365, 730, 1095, 1460, 1825], "horizon": 730, "history": ["bili"]},
        "inputs": {
            "age": "years at the first visit",
            "edema": "0 if none, 0.5 if untreated or successfully treated, 1 if despite diuretics",
            "bili": "the latest serum bilirubin, mg/dl",
            "albumin": "the latest serum albumin, g/dl",
            "protime": "the latest prothrombin time",
            "bili_age": "days since that bilirubin was measured",
            "bili_change": "its change from the measurement before; 0 after the first",
            "landmark": "days since the first visit",
        },
    },
}
METRICS = {
    "concordance": "Concordance",
    "auc": "AUC",
    "integrated_brier_score": "Integrated Brier score",
    "observed_to_expected": "Observed over expected",
    "calibration_slope": "Calibration slope",
}
LANDMARKS = """
This is a [landmark model](../../docs/repeated-visits.md). It has a row for each patient and landmark, from
`ks.landmarks(X, y, {arguments})`.
Every time counts from the landmark.
"""
BY_LANDMARK = """
The AUC for death at each landmark:

| Landmark | Estimate | 95% interval |
|---|---|---|
{rows}
"""
CARD = """# {title}

**Not for clinical use.** This model shows what an export looks like, and can serve as a prior. It has had no
clinical validation, and it reflects the patients and treatments of one place and period.

## Data

{rows} from {credit},
as R's `survival` package ships them (LGPL, version 2 or later).
The model is `ks.{net}`, fitted on all rows.
{about_landmarks}
## Inputs

Time is in **{unit}**, up to {horizon:g}. `serving_default` answers at {times}, and the
[other signatures](../../docs/serving.md#signatures) at any times, with or without intervals.

| Name | Meaning | Median or commonest |
|---|---|---|
{inputs}

## Validation

By `ks.validate` over five folds, each predicted by a whole fit that never saw its patients, at {until} {unit}.
These are patients of the same cohort, so expect less elsewhere.

| Cause | Metric | Estimate | 95% interval |
|---|---|---|---|
{scores}
{by_landmark}
`python scripts/build_saved_models.py` rebuilds the model and this card.
"""


def cohort(name, model):
    X, y = ks.datasets.load(name)
    if "landmarks" in model:
        return ks.landmarks(X[X.columns.intersection(model["inputs"])], y, **model["landmarks"])
    return X, y


def with_interval(score):
    return f"{score.estimate:.3f} | {score.lower:.3f} to {score.upper:.3f}"


def validation_figures(model, X, y):
    until = model["times"][2]
    study = ks.validate(model["net"], X, y, times=[until])
    shown = study.scores[study.scores["metric"].isin(METRICS)]
    lines = [f"| {score.cause} | {METRICS[score.metric]} | {with_interval(score)} |" for score in shown.itertuples()]
    figures = {"until": until, "scores": "\n".join(lines), "by_landmark": ""}
    if "landmarks" in model:
        aucs = ks.evaluate(y, study.curves, [until], cause=2, by=X["landmark"]).query("metric == 'auc'")
        lines = [f"| {score.group:g} | {with_interval(score)} |" for score in aucs.itertuples()]
        figures["by_landmark"] = BY_LANDMARK.format(rows="\n".join(lines))
    return figures


def description(model, X, y):
    typical = {
        name: column.mode()[0] if column.dtype.kind == "O" else f"{column.median():g}" for name, column in X.items()
    }
    facts = {
        "rows": f"{len(X):,} rows",
        "net": " ".join(repr(model["net"]).split()),
        "horizon": model["net"].edges_[-1],
        "inputs": "\n".join(f"| `{name}` | {model['inputs'][name]} | {typical[name]} |" for name in X),
        "about_landmarks": "",
    }
    if "landmarks" in model:
        arguments = ", ".join(f"{name}={value}" for name, value in model["landmarks"].items())
        facts["about_landmarks"] = LANDMARKS.format(arguments=arguments)
        facts["rows"] += f" of {y['subject'].nunique()} patients"
    return facts


def build(name, model):
    X, y = cohort(name, model)
    model["net"].fit(X, y)
    card = CARD.format(**model | description(model, X, y) | validation_figures(model, X, y))
    folder = Path("saved_models", name)
    with tempfile.TemporaryDirectory() as draft:
        version = model["net"].export(draft, model["times"])
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(version, folder / "1")
    (folder / "README.md").write_text(card, "utf-8")


for name in sys.argv[1:] or MODELS:
    build(name, MODELS[name])
entries = (
    f'  config {{ name: "{name}" base_path: "/models/{name}" model_platform: "tensorflow" }}\n' for name in MODELS
)
Path("saved_models", "models.config").write_text(f"model_config_list {{\n{''.join(entries)}}}\n")
