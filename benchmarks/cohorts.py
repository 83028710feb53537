"""The benchmark cohorts: downloaded from their public homes, or read from a folder that holds them."""

from pathlib import Path

import h5py
import keras
import numpy as np
import pandas as pd
from SurvSet.data import SurvLoader

import kerassurv as ks

_DEEPSURV = "https://raw.githubusercontent.com/jaredleekatzman/DeepSurv/master/experiments/data"
# As prepared by Katzman et al. 2018, from Curtis et al. 2012; Foekens et al. 2000 and Schumacher et al.
# 1994; and Knaus et al. 1995.
_FILES = {
    "METABRIC": "metabric/metabric_IHC4_clinical_train_test.h5",
    "RotGBSG": "gbsg/gbsg_cancer_train_test.h5",
    "SUPPORT": "support/support_train_test.h5",
}
PAPER_SETS = ("METABRIC", "RotGBSG", "FLCHAIN", "SUPPORT")
SMALL_SETS = ("whas500", "veteran", "pbc", "colon", "actg", "prostate", "nki70", "DBCD")


def paper_set(name, folder):
    """One of the frailty paper's four cohorts, with its train and test parts pooled."""
    if name == "FLCHAIN":
        X, y = ks.datasets.load("flchain")
        complete = X["creatinine"].notna()
        return X[complete].reset_index(drop=True), y[complete].reset_index(drop=True)
    file = Path(_FILES[name]).name
    path = Path(folder, file) if folder else keras.utils.get_file(file, f"{_DEEPSURV}/{_FILES[name]}")
    with h5py.File(path) as parts:
        x, time, event = (np.concatenate([parts[part][key] for part in ("train", "test")]) for key in "xte")
    return pd.DataFrame(x).add_prefix("x"), ks.outcomes(time, event)


def survset_names():
    return sorted(SurvLoader().df_ds["ds"], key=str.lower)


def survset(name):
    """A cohort from the SurvSet package (Drysdale 2022). Of several rows for a subject, the first has the features."""
    table = SurvLoader().load_dataset(ds_name=name)["df"]
    if "time2" in table:
        last = table.groupby("pid", observed=True).transform("last")
        table = table.assign(time=last["time2"] - table["time"], event=last["event"]).drop_duplicates("pid")
    table = table.reset_index(drop=True)
    numbers = table.filter(regex="^num_").astype(float)
    labels = table.filter(regex="^fac_").astype(object).astype("category")
    X = numbers.join(labels)[table.filter(regex="^(num|fac)_").columns]
    return X, ks.outcomes(table["time"].astype(float), table["event"])


def mayo_pbc():
    """Days to death in the Mayo Clinic's trial in primary biliary cirrhosis, from the first visit's results."""
    visits, follow_up = ks.datasets.load("pbcseq")
    X = visits[follow_up["entry"] == 0].reset_index(drop=True)
    last = follow_up.groupby("subject", sort=False).last().reset_index()
    return X[["age", "sex", "bili", "albumin", "ast", "stage"]], ks.outcomes(last["time"], last["event"] == 2)


def pbc3():
    """Days to death in PBC3, a later trial at six European centres. What `mayo_pbc` has too is in its units."""
    X, y = survset("Pbc3")
    common = {
        "age": X.pop("num_age"),
        "sex": X.pop("fac_sex").map({0: "f", 1: "m"}),
        # From micromoles per litre to mg/dl, and from g/l to g/dl.
        "bili": X.pop("num_bili") / 17.1,
        "albumin": X.pop("num_alb") / 10,
        "ast": X.pop("num_asptr"),
        "stage": pd.to_numeric(X.pop("fac_stage").astype(str), errors="coerce"),
    }
    return pd.DataFrame(common).join(X), y


def wilms_trial(number):
    """Days to relapse in the National Wilms Tumor Study's trial 3 or 4."""
    X, y = survset("nwtco")
    rows = X["fac_study"] == number
    return X.loc[rows, ["num_age", "num_stage", "fac_instit", "fac_histol"]], y[rows]


def digits(folder):
    """10,000 MNIST digits (LeCun, Cortes and Burges), scaled to 0-1, and their labels."""
    if folder:
        with np.load(Path(folder, "mnist_10k.npz")) as file:
            images, labels = (np.concatenate([file[f"{key}_{part}"] for part in ("train", "test")]) for key in "xy")
    else:
        images, labels = keras.datasets.mnist.load_data()[0]
    return (images[:10_000, ..., None] / 255).astype(np.float32), labels[:10_000]


def splits(rows, repeat):
    """The frailty paper's five folds: row `permutation[i]` goes to fold `i % 5`."""
    fold = np.empty(rows, int)
    fold[np.random.default_rng(repeat).permutation(rows)] = np.arange(rows) % 5
    return [(fold != each, fold == each) for each in range(5)]


def as_matrices(train, test):
    """What the peers need: indicators for levels, gaps filled and flagged, all standardised on `train`."""
    both = pd.concat([train, test])
    gaps = both.select_dtypes("number").loc[:, lambda table: table.isna().any()].isna().add_suffix(" missing")
    values = pd.concat([pd.get_dummies(both, drop_first=True), gaps], axis=1).to_numpy(float)
    centre, spread = np.nanmean(values[: len(train)], 0), np.nanstd(values[: len(train)], 0)
    values = np.nan_to_num((values - centre) / np.where(spread > 0, spread, np.inf))
    return values[: len(train)], values[len(train) :]
