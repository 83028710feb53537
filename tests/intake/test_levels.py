"""Which level and code each text gets, in training and in new rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import kerassurv as ks
from kerassurv._intake.cohort import inspect_cohort
from kerassurv._intake.columns import is_nominal, read_levels, to_categorical
from kerassurv._intake.level_rules import INFREQUENT, UNSEEN_CODE
from kerassurv._intake.options import DataOptions


def inspect_column(values, min_frequency=3, **arguments):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"label": values, "x": rng.normal(size=len(values))})
    y = ks.outcomes(rng.exponential(size=len(X)), rng.random(len(X)) < 0.7)
    return inspect_cohort(X, y, options=DataOptions("frequency", min_frequency=min_frequency), **arguments)


def repeat_levels(counts):
    return np.repeat(np.array(list(counts), object), list(counts.values()))


def read_codes(cohort, values):
    blocks, _ = cohort.profile.read(pd.DataFrame({"label": values, "x": 0.0}), "all")
    return blocks.codes[:, 0].tolist()


def test_learn_levels_rare_levels_are_pooled_apart_from_missing():
    cohort, (note,) = inspect_column(repeat_levels({"a": 30, "b": 20, "r1": 2, "r2": 2, None: 6}))
    (column,) = cohort.nominal
    assert (column.levels, column.gaps) == (["a", "b", INFREQUENT], 6)
    assert column.shares == pytest.approx(np.array([30, 20, 4]) / 54, abs=1e-6)
    assert read_codes(cohort, ["r1", "never seen", None, "NA", "A "]) == [3, 3, 0, 0, 1]
    assert not note.blocks and note.rows.tolist() == [50, 51, 52, 53]


def test_learn_levels_pool_of_two_subjects_is_unseen():
    cohort, _ = inspect_column(repeat_levels({"a": 30, "b": 20, "r1": 1, "r2": 1}))
    assert (cohort.nominal[0].levels, cohort.nominal[0].gaps) == (["a", "b"], 0)
    assert read_codes(cohort, ["r1", "never seen", None]) == [UNSEEN_CODE, UNSEEN_CODE, 0]


@pytest.mark.parametrize(("min_frequency", "expected"), [(1, ["a", "b", "c"]), (10, ["a", INFREQUENT])])
def test_learn_levels_min_frequency_is_the_threshold(min_frequency, expected):
    cohort, _ = inspect_column(repeat_levels({"a": 30, "b": 9, "c": 1}), min_frequency)
    assert cohort.nominal[0].levels == expected


def test_learn_levels_frequency_weights_count_as_subjects():
    cohort, _ = inspect_column(repeat_levels({"a": 30, "b": 1}), sample_weight=np.append(np.ones(30), 3))
    assert cohort.nominal[0].levels == ["a", "b"]


def test_learn_levels_rare_ordered_level_joins_nearest_neighbour():
    counts = {"none": 1, "mild": 30, "moderate": 2, "severe": 20, "critical": 2, "fatal": 0}
    cohort, _ = inspect_column(pd.Categorical(repeat_levels(counts), list(counts), ordered=True))
    assert cohort.nominal[0].levels == ["mild", "severe"]
    assert read_codes(cohort, list(counts)) == [1, 1, 2, 2, 2, UNSEEN_CODE]


@pytest.mark.parametrize(
    "levels", [["AA", "Aa", "aa"], ["Male", "male"], ["a", "a ", " a"], ["EU", "NA", "None", "null", "nan", "N/A"]]
)
def test_inspect_cohort_categories_are_distinct_and_not_missing(levels):
    cohort, problems = inspect_column(pd.Categorical([*levels * 10, None]), trusted="all")
    assert not problems
    assert sorted(read_codes(cohort, levels)) == list(range(1, len(levels) + 1))
    assert read_codes(cohort, [None, "", " "]) == [0, 0, 0]
    assert_array_equal(cohort.blocks.codes[: len(levels), 0], read_codes(cohort, levels))


def test_inspect_cohort_rare_category_is_not_merged_by_case():
    cohort, _ = inspect_column(pd.Categorical(repeat_levels({"AA": 40, "Aa": 2, "B": 20})))
    assert read_codes(cohort, ["AA", "Aa"]) == [1, UNSEEN_CODE]


def test_profile_read_new_na_category_is_unseen():
    cohort, _ = inspect_column(["EU", "US"] * 20)
    assert read_codes(cohort, pd.Categorical(["NA", "EU", None])) == [UNSEEN_CODE, 1, 0]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"AA": 20, " Aa": 20, "aa": 5, "NA": 5}, ["AA", "Aa", "aa"]),
        ({"DCe": 20, "dce": 20}, ["DCe", "dce"]),
        ({"Male": 20, "MALE": 20, "female": 20}, ["female", "male"]),
        ({"M": 20, "m": 20, "F": 20}, ["f", "m"]),
        ({"T1": 20, "t1": 1, "T2": 20}, ["t1", "t2"]),
    ],
)
def test_inspect_cohort_case_counts_in_symbols_but_not_in_words(counts, expected):
    cohort, (note,) = inspect_column(repeat_levels(counts))
    assert cohort.nominal[0].levels == expected
    assert "differ only by case" in note.what and not note.blocks


def test_check_new_levels_pooled_training_rows_are_accepted():
    cohort, _ = inspect_column(repeat_levels({"lung": 30, "colon": 20, "skin": 2, "bone": 2}))
    _, (note,) = cohort.profile.read(pd.DataFrame({"label": ["skin", "bone"], "x": 0.0}))
    assert not note.blocks and INFREQUENT in note.what


def test_to_categorical_text_keeps_its_levels_and_gaps():
    categorical = to_categorical(pd.Series(["Male", "", "NA", "male", "Female", "MALE"]))
    positions, levels = read_levels(categorical)
    assert (positions.tolist(), levels) == ([0, -1, -1, 0, 1, 0], ["male", "female"])


def draw_codes(code_count, pattern):
    rng = np.random.default_rng(0)
    codes = [pattern(number) for number in rng.choice(np.arange(1_000, 9_999), code_count, replace=False)]
    shares = 1 / np.arange(1, code_count + 1)
    return rng.choice(codes, 2_000, p=shares / shares.sum())


@pytest.mark.parametrize(
    "values",
    [
        ["1", "2", "3"] * 20,
        ["250.0", "250.00", "?"] * 20,
        [f"{number:03}" for number in range(1, 40)] * 5,
        draw_codes(40, lambda number: f"{number / 10:.1f}"),
        draw_codes(400, lambda number: f"{number / 10:.1f}"),
        draw_codes(25, lambda number: f"9{number}"),
    ],
)
def test_inspect_cohort_codes_in_digits_are_levels(values):
    cohort, _ = inspect_column(values)
    assert list(cohort.profile.levels) == ["label"]


@pytest.mark.parametrize("name", ["age", "nodes", "pgr", "hormon"])
def test_is_nominal_measurement_as_text_is_false(gbsg, name):
    assert not is_nominal(gbsg[0][name].astype(str))


@pytest.mark.parametrize(
    "values", [["1,5", "2,5"] * 20, ["-1", "0", "1"] * 20, ["0"] * 80 + [*map(str, range(1, 99, 5))]]
)
def test_is_nominal_signs_commas_and_point_masses_are_false(values):
    assert not is_nominal(pd.Series(values))


def test_inspect_cohort_evenly_spaced_digits_get_a_note():
    cohort, (note,) = inspect_column([str(number) for number in range(20, 50)] * 5)
    assert cohort.profile.numeric == ["label", "x"]
    assert note.column == "label" and "read as numbers" in note.what and not note.blocks
