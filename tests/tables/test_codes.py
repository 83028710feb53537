import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import kerassurv as ks
from kerassurv.tables.codes import blank_codes

TABLE = pd.DataFrame(
    {
        "id": ["-9", "007", "8"],
        "age": [61, -9, 99],
        "lab": np.array([99.9, -9, 2], np.float32),
        "site": ["lung", " Refused", "-9.0"],
        "ward": pd.Categorical([1, 99, 2]),
        "seen": pd.to_datetime(["2020-01-01", "1900-01-01", "2020-01-02"]),
        "a>=5": [[1], [2], "<=0"],
    }
)


def gaps(missing, **options):
    table = blank_codes(TABLE, missing, **options)
    return {name: list(np.flatnonzero(column.isna())) for name, column in table.items() if column.hasnans}


@pytest.mark.parametrize("code", [-9, -9.0, "-9", " -9.00"])
def test_numbers_are_compared_by_value(code):
    assert gaps([code], keep=["ID"]) == {"age": [1], "lab": [1], "site": [2]}
    assert not TABLE.isna().any().any()


@pytest.mark.parametrize(
    ("missing", "expected"),
    [
        ("REFUSED", {"site": [1]}),
        ([99], {"age": [2], "ward": [1]}),
        (["Age = 99", "id=-9"], {"id": [0], "age": [2]}),
        ([99.9], {"lab": [0]}),
        (["1900-01-01"], {"seen": [1]}),
        (["<=0"], {"a>=5": [2]}),
        (["a>=5=<=0"], {"a>=5": [2]}),
    ],
)
def test_each_kind_of_code(missing, expected):
    assert gaps(missing, keep=["id"]) == expected


def test_a_code_for_an_absent_column():
    with pytest.raises(ValueError, match="column 'agee', which the table lacks"):
        gaps(["agee=99"])
    assert gaps(["agee=99"], allow_absent=True) == {}


def test_a_file_with_codes_is_read_as_numbers(tmp_path):
    (tmp_path / "a.csv").write_text("lab;days\nrefused;-9,0\nRefused;12\n1,5;-9\n")
    table = ks.tables.read(tmp_path / "a.csv", missing=["lab=refused", -9])
    assert_array_equal(table.to_numpy(), [[np.nan, np.nan], [np.nan, 12], [1.5, np.nan]])
