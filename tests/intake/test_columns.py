from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from kerassurv._core.problems import Option, Refusal
from kerassurv._intake.columns import is_nominal, read_levels, read_numbers

NAN = np.nan


def column(values, dtype=object):
    return pd.Series(values, index=np.arange(len(values)) + 10, name="lab", dtype=dtype)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([" 1.5", "2e3", "\u22124", None], [1.5, 2000, -4, NAN]),
        (["1,5", 2.25, 3, Decimal("4")], [1.5, 2.25, 3, 4]),
        (["1.838", "403"], [1.838, 403]),
        (["1.838,5", "2.000", "1 200"], [1838.5, 2000, 1200]),
        (["TRUE", "false", True], [1, 0, 1]),
        (["[Not Applicable]"] * 4 + ["None", "n.d.", "7"], [NAN] * 6 + [7]),
        (["unknown"], [NAN]),
    ],
)
def test_numbers(values, expected):
    assert not is_nominal(column(values))
    assert_array_equal(read_numbers(column(values)), expected)


@pytest.mark.parametrize("dtype", ["string", "string[pyarrow]", "category"])
def test_every_type_of_text(dtype):
    assert_array_equal(read_numbers(column(["1,5", None, "?"], dtype)), [1.5, NAN, NAN])
    assert is_nominal(column(["a", None, "b"], dtype))


@pytest.mark.parametrize(
    "values",
    [
        ["yes", "no", "unknown"],
        ["none", "unknown"],
        ["inf", "inf", "sup"],
        ["1", "1", "2", "2", "3a", "3b"],
        ["0", "1", "2+", "2+", "2+"],
        ["0", "I", "II", "III"],
        [*map(str, range(12)), *(f"C{code}" for code in range(60))],
    ],
)
def test_labels(values):
    assert is_nominal(column(values))


@pytest.mark.parametrize(
    ("numbers", "words"),
    [
        (range(3), ["pending"] * 20),
        (range(40), ["10\u00b2"]),
        (range(4), ["3a"]),
        ([0, 1] * 10, ["pending", "see note"]),
        (range(30), ["3a", "3b"] * 30),
        (range(30), [f"see note {number}" for number in range(40)]),
    ],
)
def test_words_among_numbers_are_named_however_many(numbers, words):
    values = column([*words, *map(str, numbers)])
    assert not is_nominal(values)
    with pytest.raises(Refusal, match=f"'lab' should hold numbers, but has '{words[0]}'"):
        read_numbers(values)


def test_every_fault_comes_with_its_rows_and_remedy():
    with pytest.raises(Refusal) as refusal:
        read_numbers(column(["1", "Pending ", "1,500", "inf", "Pending", "?"]))
    words, commas, infinite = refusal.value.problems
    assert [each.rows.tolist() for each in (words, commas, infinite)] == [[1, 4], [2], [3]]
    assert words.options == [Option("missing", ("Pending",)), Option("nominal", ("lab",))]
    assert "2 rows (11, 14)" in words.what


@pytest.mark.parametrize("values", [column(["2020-01-01"], "datetime64[ns]"), column([[1, 2], None])])
def test_dates_and_lists_can_be_dropped(values):
    with pytest.raises(Refusal) as refusal:
        read_numbers(values)
    assert refusal.value.problems[0].options == [Option("drop", ("lab",))]


def test_levels_have_one_spelling_and_unknown_is_one():
    positions, levels = read_levels(column(["N\u00eemes", "NI\u0302MES ", "Unknown", "N/A", None]))
    assert positions.tolist() == [0, 0, 1, -1, -1]
    assert levels == ["n\u00eemes", "unknown"]
