"""New rows, held to what training saw."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kerassurv as ks
from kerassurv._intake.cohort import read_cohort
from tests.cohorts import clinic, with_cells

PROFILE = read_cohort(*clinic()).profile
NEW = clinic(200, seed=1)[0]


def refusals(rows, profile=PROFILE, **options):
    return [problem for problem in profile.read(rows, **options)[1] if problem.blocks]


@pytest.mark.parametrize("rows", [1, 200])
@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("age", 999),
        ("age", 430),
        ("age", -61),
        ("age", 21_900),
        ("weight", 0),
        ("weight", 72_000),
        ("sbp", 13.5),
        ("crp", -1),
        ("crp", 99_999),
        ("admissions", 99),
        ("admissions", -9),
        ("smoker", 2),
        ("ecog", 9),
        ("base_excess", -99),
        ("stage", "I I"),
    ],
)
def test_a_bad_cell_is_found_alone_or_among_others(column, value, rows):
    (found,) = refusals(with_cells(NEW[:rows], column, value, [0]))
    assert (found.column, found.rows.tolist()) == (column, [0])


@pytest.mark.parametrize(
    ("column", "value"),
    [("age", 99), ("age", 18), ("weight", 170), ("sbp", 70), ("crp", 300), ("admissions", 8), ("base_excess", -15)],
)
def test_an_extreme_cell_passes(column, value):
    assert not refusals(with_cells(NEW, column, value))


@pytest.mark.parametrize(("column", "code"), [("age", 99), ("base_excess", -9)])
def test_a_code_that_could_be_real_is_refused_once_it_is_heaped(column, code):
    X, y = clinic(100, seed=4)
    profile = read_cohort(X, y).profile
    assert not X[column].min() <= code <= X[column].max()
    assert not refusals(with_cells(NEW, column, code), profile)
    assert not refusals(NEW.assign(**{column: code}), profile)
    (found,) = refusals(with_cells(NEW, column, code, range(20)), profile)
    assert found.column == column and len(found.rows) >= 20


@pytest.mark.parametrize("rows", [8, 40, 200])
@pytest.mark.parametrize(
    ("column", "factor"), [("age", 12), ("age", 0.1), ("weight", 2.2046), ("weight", 1000), ("sbp", 0.1333)]
)
def test_a_column_in_another_unit_is_named(column, factor, rows):
    (found,) = refusals(NEW[:rows].assign(**{column: NEW[column] * factor}))
    assert found.column == column and "another unit" in found.what


@pytest.mark.parametrize("factor", [88.4, 1 / 88.4])
def test_a_skewed_column_in_another_unit_is_named(factor):
    (found,) = refusals(NEW.assign(crp=NEW["crp"] * factor))
    assert found.column == "crp" and "another unit" in found.what


def test_a_flag_coded_another_way_is_named():
    assert [found.column for found in refusals(NEW.assign(smoker=NEW["smoker"] + 1))] == ["smoker"]
    assert [found.column for found in refusals(NEW.assign(stage=NEW["stage"].str.len()))] == ["stage"]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10_000), st.sampled_from(list(NEW.columns[:-1])), st.booleans(), st.integers(1, 150))
def test_any_subgroup_of_the_same_population_passes(seed, column, lowest, rows):
    ordered = clinic(300, seed)[0].sort_values(column, ascending=lowest)
    assert not refusals(ordered[:rows])


@pytest.mark.parametrize("cut", [150, 300, 400, 600])
def test_either_side_of_a_sorted_file_passes_with_a_note(gbsg, cut):
    X, y = gbsg
    for train, new in ((slice(cut), slice(cut, None)), (slice(cut, None), slice(cut))):
        profile = read_cohort(X[train], y[train]).profile
        (note,) = profile.read(X[new])[1]
        assert not note.blocks and "nobody like these rows" in note.what
        coded = with_cells(X[new], "pgr", 99_999, X[new].index[:2])
        assert [found.column for found in refusals(coded, profile)] == ["pgr"]


def test_two_cohorts_of_one_disease_pass_for_each_other(gbsg):
    rotterdam = ks.datasets.load("rotterdam")
    assert not refusals(gbsg[0], read_cohort(*rotterdam).profile)
    assert not refusals(rotterdam[0], read_cohort(*gbsg).profile)


def test_a_row_of_gaps_is_refused_but_one_value_is_enough():
    rows = NEW[:3].reindex(range(4))
    assert [found.rows.tolist() for found in refusals(rows)] == [[3]]
    assert not refusals(with_cells(rows, "stage", "II", [3]))


def test_an_absent_column_does_not_hide_the_other_problems():
    found = refusals(with_cells(NEW, "age", 999).drop(columns="sbp"))
    assert len(found) == 2 and "'sbp'" in found[0].what and found[1].column == "age"


def test_trust_passes_that_column_alone():
    untidy = with_cells(NEW, "age", 999).assign(weight=lambda rows: rows["weight"] * 1000)
    assert [found.column for found in refusals(untidy, trusted=["weight"])] == ["age"]
    assert not refusals(untidy, trusted="all")


def test_a_large_array_is_searched_to_its_last_row():
    X = np.random.default_rng(0).normal(50, 5, (5_003, 3))
    profile = read_cohort(X[:400], clinic()[1]).profile
    X[[1, 5_002], [0, 2]] = 5_000
    assert [found.rows.tolist() for found in refusals(X, profile)] == [[1], [5_002]]
