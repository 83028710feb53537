import datetime
import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

import kerassurv as ks
from kerassurv._intake.columns import read_numbers
from kerassurv._intake.notes import as_codes

# pyreadstat cannot write sas7bdat files or catalogs. These two were made with ReadStat's C writer.
DATA = Path(__file__).parent / "data"
WRITERS = {
    "sav": pyreadstat.write_sav,
    "zsav": lambda table, path: pyreadstat.write_sav(table, path, compress=True),
    "por": pyreadstat.write_por,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("ending", WRITERS)
def test_numbers_text_ids_and_dates(tmp_path, ending):
    seen = [datetime.date(2020, 2, 28), None, datetime.date(1955, 3, 1)]
    table = pd.DataFrame({"ID": [7, 8, 9], "AGE": [61.5, None, 48], "SITE": ["lung", "", " skin"], "SEEN": seen})
    WRITERS[ending](table, tmp_path / f"a.{ending}")
    found = ks.tables.read(tmp_path / f"a.{ending}", text=["id"])
    assert found["ID"].to_dict() == {0: "7", 1: "8", 2: "9"}
    assert_array_equal(found["AGE"], [61.5, np.nan, 48])
    assert found["SITE"].fillna("gap").tolist() == ["lung", "gap", "skin"]
    assert_array_equal(found["SEEN"], np.array(seen, "datetime64[D]"))


@pytest.fixture
def labelled(tmp_path):
    columns = {
        "died": [0, 1, 1, 8],
        "age": [61, 999, 48, 70],
        "pain": [0, 4, 10, 97],
        "smoker": [1, 2, 9, 1],
        "ward": [1, 2, 3, 3],
        "sex": ["m", "f", "x", "f"],
        "id": [7, 8, 9, 10],
    }
    labels = {
        "died": {0: "alive", 1: "dead", 8: "lost"},
        "age": {999: "Unknown"},
        "pain": {0: "none", 10: "worst"},
        "smoker": {1: "yes", 2: "no", 9: "unknown"},
        "ward": {1: "other", 2: "Other", 3: "east"},
        "sex": {"m": "male", "f": "female"},
    }
    declared = {"died": [8], "pain": [{"lo": 90, "hi": 99}], "sex": ["x"]}
    path = tmp_path / "a.sav"
    pyreadstat.write_sav(
        pd.DataFrame(columns), path, variable_value_labels=labels, missing_ranges=declared, variable_format={"id": "N3"}
    )
    return path


def test_a_fully_labelled_column_is_a_category_that_keeps_its_codes(labelled):
    table = ks.tables.read(labelled)
    assert table["died"].cat.categories.tolist() == ["alive", "dead"]
    assert table.attrs["value_labels"]["died"] == {0: "alive", 1: "dead", 8: "lost"}
    assert_array_equal(as_codes(table["died"]), [0, 1, 1, np.nan])
    assert table["smoker"].tolist() == ["yes", "no", "unknown", "yes"]
    assert_array_equal(read_numbers(table["smoker"]), [1, 2, np.nan, 1])
    assert table["ward"].tolist() == ["other (1)", "Other (2)", "east", "east"]
    assert table["sex"].dropna().to_dict() == {0: "male", 1: "female", 3: "female"}


def test_a_partly_labelled_column_stays_a_number(labelled):
    table = ks.tables.read(labelled, text=["id"])
    assert_array_equal(table["age"], [61, np.nan, 48, 70])
    assert_array_equal(table["pain"], [0, 4, 10, np.nan])
    assert table["id"].tolist() == ["007", "008", "009", "010"]


def test_a_number_that_is_unknown_in_every_row_is_no_category(tmp_path):
    table = pd.DataFrame({"age": [999, 999], "days": [3, 4]})
    pyreadstat.write_sav(table, tmp_path / "a.sav", variable_value_labels={"age": {999: "unknown"}})
    assert ks.tables.read(tmp_path / "a.sav")["age"].isna().all()


def test_a_missing_code_is_found_behind_its_label(labelled):
    table = ks.tables.read(labelled, missing=["smoker=9", "pain=worst"])
    assert table["smoker"].cat.categories.tolist() == ["yes", "no"]
    assert_array_equal(table["pain"], [0, 4, np.nan, np.nan])


def test_the_labels_are_not_copied_with_each_column_and_can_be_written(labelled, tmp_path):
    table = ks.tables.read(labelled)
    assert table["age"].attrs["value_labels"] is table.attrs["value_labels"]
    ks.tables.write(table, tmp_path / "a.parquet")
    assert ks.tables.read(tmp_path / "a.parquet")["smoker"].tolist() == table["smoker"].tolist()


def test_stata_extended_missings_and_date_formats(tmp_path):
    table = pd.DataFrame({"arm": [1, "a", 2], "seen": [21915.0, 21916, 21917], "at": [0, 43_200_000.0, 0]})
    pyreadstat.write_dta(
        table,
        tmp_path / "a.dta",
        missing_user_values={"arm": ["a"]},
        variable_value_labels={"arm": {1: "placebo", 2: "active", "a": "refused"}},
        variable_format={"seen": "%tdDD/NN/CCYY", "at": "%tcDDmonCCYY_HH:MM"},
    )
    found = ks.tables.read(tmp_path / "a.dta")
    assert found["arm"].dropna().to_dict() == {0: "placebo", 2: "active"}
    assert found["seen"][0] == pd.Timestamp("2020-01-01")
    assert found["at"][1] == pd.Timestamp("1960-01-01 12:00")


@pytest.mark.parametrize(
    ("catalog", "arms"),
    [("trial", ["placebo", "active", "placebo"]), ("FORMATS", ["placebo", "active", "placebo"]), ("other", [1, 2, 1])],
)
def test_sas_with_a_catalog_beside_it(tmp_path, catalog, arms):
    (tmp_path / "trial.sas7bdat").write_bytes(gzip.decompress((DATA / "trial.sas7bdat.gz").read_bytes()))
    (tmp_path / f"{catalog}.sas7bcat").write_bytes(gzip.decompress((DATA / "formats.sas7bcat.gz").read_bytes()))
    table = ks.tables.read(tmp_path / "trial.sas7bdat")
    assert table["arm"].tolist() == arms
    assert_array_equal(table["age"], [50.5, np.nan, 52.5])
    assert table["seen"][2] == pd.Timestamp("2020-01-03")


@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_a_file_cut_short_is_refused(tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    WRITERS[ending](pd.DataFrame({"age": np.arange(500.0)}), path)
    path.write_bytes(path.read_bytes()[:-800])
    with pytest.raises(ValueError, match="damaged"):
        ks.tables.read(path)
