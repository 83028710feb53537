from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import kerassurv as ks


@pytest.mark.parametrize("writer", ["pandas", "arrow"])
@pytest.mark.parametrize("levels", [[4, 11, 4], [0.5, 2.0, 0.5], ["x", "y", "x"]])
def test_categories_stay_categories(tmp_path, writer, levels):
    path = tmp_path / "a.parquet"
    if writer == "pandas":
        pd.DataFrame({"ward": pd.Categorical(levels), "age": [1, 2, 3]}).to_parquet(path)
    else:
        pyarrow.parquet.write_table(pa.table({"ward": pa.array(levels).dictionary_encode(), "age": [1, 2, 3]}), path)
    table = ks.tables.read(path)
    assert table["ward"].dtype == "category"
    assert table.to_dict("list") == {"ward": levels, "age": [1, 2, 3]}
    assert table["age"].dtype.kind == "i"


def test_a_named_index_is_a_column(tmp_path):
    pd.DataFrame({"id": ["b", "a"], "age": [1, 2]}).set_index("id").to_parquet(tmp_path / "a.parquet")
    assert ks.tables.read(tmp_path / "a.parquet")["id"].to_dict() == {0: "b", 1: "a"}


def test_read_decimals_are_numeric_and_strings_stay_text(tmp_path):
    columns = {"dose": [Decimal("1.50"), Decimal("2.25")], "icd": ["428.0", "428"]}
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "a.parquet")
    table = ks.tables.read(tmp_path / "a.parquet")
    assert table["dose"].dtype == "float64"
    assert table.to_dict("list") == {"dose": [1.5, 2.25], "icd": ["428.0", "428"]}
