import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from kerassurv._core.alignment import row_labels
from kerassurv._core.foreign import to_pandas
from kerassurv._core.problems import Refusal
from kerassurv._intake.frames import as_table, find_columns, refuse_repeated_names

POLARS = pl.DataFrame({"age": [61.5, 70], "site": pl.Series(["b", "a"], dtype=pl.Categorical)})
ARROW = pa.table({"age": [61.5, 70], "site": pa.array(["b", "a"]).dictionary_encode()})


@pytest.mark.parametrize("frame", [POLARS, POLARS.lazy(), ARROW], ids=["eager", "lazy", "arrow"])
def test_frames_of_other_libraries(frame):
    table = as_table(frame)
    assert table.to_dict("list") == {"age": [61.5, 70], "site": ["b", "a"]}
    assert table["site"].dtype == "category"
    assert row_labels(table) is None


@pytest.mark.parametrize("frame", [POLARS, ARROW], ids=["polars", "arrow"])
def test_columns_of_other_libraries_go_by_position(frame):
    assert to_pandas(frame["age"]).tolist() == [61.5, 70]
    assert row_labels(to_pandas(frame["age"])) is None
    table = as_table({"days": pd.Series([3, 4], index=[1, 0]), "site": frame["site"]})
    assert table.to_dict("list") == {"days": [3, 4], "site": ["b", "a"]}


@pytest.mark.parametrize("value", [pd.DataFrame(), pd.Series([1]), np.zeros(2), [1], {"a": 1}, None, object()])
def test_anything_else_is_left_as_it_is(value):
    assert to_pandas(value) is value


def test_one_row_as_a_dict():
    table = as_table({"age": 61.5, "site": "lung", "lab": None})
    assert table.to_dict("records") == [{"age": 61.5, "site": "lung", "lab": None}]
    assert table["age"].dtype == float


def test_a_repeated_name_is_refused_only_where_it_is_used():
    table = as_table(pd.DataFrame([[1, 2, 3]], columns=["note", "Age ", "note"]))
    assert find_columns(table, ["age"], "The model") == ["Age "]
    for use in (lambda: find_columns(table, ["NOTE"], "The model"), lambda: refuse_repeated_names(table)):
        with pytest.raises(Refusal, match="More than one column is named 'note'"):
            use()


def test_names_are_found_in_either_unicode_form_or_refused():
    table = pd.DataFrame(columns=["dure\u0301e", "age", "AGE"])
    assert find_columns(table, ["dur\u00e9e", "age"], "The model") == ["dure\u0301e", "age"]
    with pytest.raises(ValueError, match="The model needs column 'Age', 'sex'"):
        find_columns(table, ["Age", "sex"], "The model")
