"""A model's files hold no number or text that is one or two people's, in any precision or unit of their own."""

import io
import json
import re
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest

import kerassurv as ks

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def numbers_in(path):
    """Every number in the archive's text, at any depth of quoting, and in its weights."""
    with zipfile.ZipFile(path) as archive:
        text = archive.read("config.json").decode()
        weights = h5py.File(io.BytesIO(archive.read("model.weights.h5")))
    found = [np.array(re.findall(r"-?\d+\.?\d*(?:e[+-]?\d{1,2})?", text), float)]
    weights.visititems(lambda _, item: found.append(np.ravel(item)) if isinstance(item, h5py.Dataset) else None)
    return np.concatenate(found)


def stored_among(values, numbers):
    """The values that the file gives to five digits. They are so large that no weight is near one by chance."""
    return [value for value in values if np.isclose(numbers, value, rtol=1e-5, atol=0).any()]


@pytest.mark.parametrize(("rows", "model"), [(12, {"hidden": (4,)}), (90, {"hidden": (4,)}), (90, {"hidden": ()})])
def test_no_subjects_number_is_stored(rows, model, rng, tmp_path):
    X = pd.DataFrame(rng.uniform(1_000, 9_000, (rows, 3)), columns=["a", "b", "c"])
    X["in two subjects"] = pd.Series({3: 7_312.5, 8: 4_127.5})
    X["in one subject"] = np.where(X.index == 5, 6_543.21, 0.0)
    y = ks.outcomes(rng.uniform(20_000, 90_000, rows), X.index % 3 > 0, entry=rng.uniform(10_000, 19_000, rows))
    score = ks.priors.RiskScore({"a": 1e-4})
    ks.SurvivalNet(epochs=2, repeats=1, folds=3, bins=4, **model).fit(X, y, score).save(tmp_path / "m.keras")

    numbers = numbers_in(tmp_path / "m.keras")
    assert stored_among([X["a"].mean()], numbers), "the search must be able to find a number"
    private = [*X[["a", "b", "c"]].to_numpy().ravel(), *y["time"], *y["entry"], 7_312.5, 4_127.5, 6_543.21]
    # A mean over two subjects, or over one and many zeros, gives them away too.
    assert not stored_among([*private, (7_312.5 + 4_127.5) / 2, 6_543.21 / rows], numbers)


def test_one_subjects_many_rows_do_not_make_a_value_public(rng, tmp_path):
    subject = np.repeat(np.arange(30), 6)
    own = rng.uniform(1_000, 9_000, (2, 30))
    X = pd.DataFrame({"income": own[0][subject], "pulse": rng.normal(70, 9, 180)})
    y = ks.outcomes(10 * own[1][subject], subject % 3 > 0, subject=subject)
    ks.SurvivalNet(epochs=2, repeats=1, folds=3, bins=4, hidden=(4,)).fit(X, y).save(tmp_path / "m.keras")
    assert not stored_among([*own[0], *10 * own[1]], numbers_in(tmp_path / "m.keras"))


def test_text_that_two_subjects_share_is_in_no_file_of_an_export(gbsg, tmp_path):
    X, y = gbsg
    notes = [f"private note {row // 4}" if row < 16 else "routine" if row < 22 else None for row in X.index]
    with pytest.warns(UserWarning, match="'private note 0'.*fewer than 3 subjects"):
        net = ks.SurvivalNet(epochs=1, repeats=1, hidden=(4,)).fit(X.assign(note=notes), y, groups=X.index // 2)
    folder = net.export(tmp_path)
    written = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert b"routine" in written and b"private note" not in written
    assert "routine" in json.dumps(json.loads((folder / "assets.extra" / "description.json").read_text()))
