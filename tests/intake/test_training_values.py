"""Numbers that training refuses, and sound ones that it must not."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kerassurv as ks
from kerassurv._intake.cohort import read_cohort
from tests.cohorts import clinic, with_cells

X, Y = clinic()
RNG = np.random.default_rng(1)


def only_problem(features, y=Y, **options):
    found = ks.check(features, y, **options)
    assert len(found) == 1, found.to_dict("records")
    return found.iloc[0]


@pytest.mark.parametrize("rows", [1, 4, 60])
@pytest.mark.parametrize(
    ("column", "code"),
    [
        ("age", 999),
        ("age", -1),
        ("weight", 999.9),
        ("weight", -99),
        ("sbp", 888),
        ("crp", -9),
        ("crp", 99999),
        ("admissions", 99),
        ("admissions", -1),
        ("smoker", 9),
        ("smoker", -7),
        ("ecog", 9),
        ("base_excess", -99),
        ("base_excess", 99),
    ],
)
def test_a_code_for_a_gap_is_named_with_its_rows(column, code, rows):
    found = only_problem(with_cells(X, column, code, range(rows)))
    assert (found["column"], found["rows"]) == (column, rows)
    assert "code for a missing value" in found["problem"] and f"{code} a gap" in found["remedy"]


@pytest.mark.parametrize("codes", [(7, 9), (8, 9), (7,), (77, 99), (-8, -9), (97, 98, 99)])
@pytest.mark.parametrize("column", ["smoker", "ecog"])
def test_a_surveys_codes_are_named(column, codes):
    found = ks.check(with_cells(X, column, np.resize(codes, 30), range(30)), Y)
    assert set(found["column"]) == {column} and found["rows"].sum() == 30


def test_two_codes_in_one_column_are_both_named():
    found = only_problem(with_cells(with_cells(X, "sbp", 998, range(5)), "sbp", 999, range(5, 12)))
    assert found["rows"] == 12 and "998, 999" in found["problem"]


@pytest.mark.parametrize(
    ("column", "value"),
    [("age", 640), ("age", -54), ("weight", 7450), ("sbp", 0), ("sbp", 1400), ("admissions", -3), ("crp", 4e7)],
)
def test_a_slip_is_named(column, value):
    found = only_problem(with_cells(X, column, value))
    assert (found["column"], found["rows"]) == (column, 1) and "far from" in found["problem"]


@pytest.mark.parametrize(
    ("column", "value"),
    [("age", 99), ("age", 104), ("weight", 185), ("sbp", 230), ("crp", 420), ("admissions", 14), ("base_excess", -19)],
)
def test_a_value_that_is_merely_extreme_passes(column, value):
    assert ks.check(with_cells(X, column, value), Y).empty


def test_a_long_tail_may_reach_99_once_but_not_in_a_heap():
    leukocytes = X.assign(leukocytes=np.random.default_rng(3).lognormal(2.3, 0.6, len(X)).clip(max=60).round(1))
    assert ks.check(with_cells(leukocytes, "leukocytes", 99), Y).empty
    assert only_problem(with_cells(leukocytes, "leukocytes", 99, range(8)))["rows"] == 8


def test_a_trusted_outlier_cannot_flatten_its_column():
    cohort = read_cohort(with_cells(X, "sbp", 1e9), Y, trusted=["sbp"])
    assert cohort.scales.deviation[2] == pytest.approx(X["sbp"].std(), rel=0.35)


def test_a_column_in_two_units_is_named():
    metres = (1.7 + 0.09 * RNG.normal(size=len(X))).round(2)
    found = only_problem(X.assign(height=np.where(X.index < 90, 100 * metres, metres)))
    assert (found["column"], found["rows"]) == ("height", 90) and "two units" in found["problem"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", np.arange(400)),
        ("record", RNG.permutation(400) + 20_240_001),
        ("chart", RNG.choice(1_500, 400, replace=False)),
        ("PatientID", RNG.choice(10**8, 400, replace=False)),
        ("Unnamed: 0", np.arange(400) * 7),
        ("code", [f"P{number}" for number in range(400)]),
    ],
)
def test_an_id_is_no_feature(name, values):
    found = only_problem(X.assign(**{name: values}))
    assert found["column"] == name and "an id" in found["problem"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("platelets", RNG.normal(250_000, 60_000, 400).round()),
        ("income", RNG.lognormal(10.5, 0.6, 400).round()),
        ("number_of_cells", RNG.lognormal(12, 1, 400).round()),
        ("birth_year", RNG.integers(1925, 2000, 400)),
        ("price", RNG.choice([9.99, 19.99, 49.0, 99.0], 400)),
        ("dose", RNG.choice([0, 5, 50, 500], 400)),
        ("pack_years", RNG.gamma(2, 12, 400).round() * (RNG.random(400) < 0.1)),
        ("saturation", np.minimum(100 - RNG.poisson(3, 400), 100)),
        ("direction", RNG.choice([-1, 0, 1], 400)),
        ("digit", RNG.integers(0, 10, 400)),
    ],
)
def test_columns_that_only_resemble_a_fault_pass(name, values):
    assert ks.check(X.assign(**{name: values}), Y).empty


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10_000), st.sampled_from([30, 80, 250, 1_500]))
def test_a_sound_cohort_of_any_size_passes(seed, rows):
    read_cohort(*clinic(rows, seed))


def test_a_row_of_nothing_but_gaps_is_named():
    found = only_problem(X.mask(np.broadcast_to(X.index.isin([3, 8])[:, None], X.shape)))
    assert found["rows"] == 2 and "3, 8" in found["problem"]


def test_a_follow_up_time_can_be_a_code():
    found = only_problem(X, ks.outcomes(Y["time"].mask(Y.index < 6, 9999), Y["event"]))
    assert found["rows"] == 6 and "follow-up time is 9999" in found["problem"]


def test_every_problem_comes_at_once_and_only_trust_gets_past_one():
    untidy = with_cells(X, "age", 999).assign(record=np.arange(400), years=Y["time"] / 365)
    assert set(ks.check(untidy, Y)["column"]) == {"age", "record", "years"}
    with pytest.raises(ValueError, match="(?s)3 problems.*'age'.*'years'"):
        read_cohort(untidy, Y)
    assert ks.check(untidy, Y, trusted=["age", "years"])["column"].tolist() == ["record"]
    assert ks.check(untidy, Y, trusted="all").empty
    with pytest.raises(ValueError, match="'agee'"):
        ks.check(untidy, Y, trusted=["agee"])


def test_a_row_without_weight_is_not_checked():
    assert ks.check(with_cells(X, "age", 999), Y, sample_weight=1.0 * (X.index != 7)).empty


def test_outcomes_without_labels_beside_a_shuffled_table_are_noted():
    assert "pair up by position" in only_problem(X.sample(frac=1, random_state=0))["problem"]


@pytest.mark.parametrize("rows", [20, 50])
@pytest.mark.parametrize(
    ("column", "codes"),
    [("age", [666]), ("sbp", [0]), ("weight", [0]), ("weight", [-3, -4]), ("admissions", [95, 96]), ("crp", [-5])],
)
def test_a_studys_own_codes_are_named_however_many_rows_have_them(column, codes, rows):
    found = only_problem(with_cells(X, column, np.resize(codes, rows), range(rows)))
    assert (found["column"], found["rows"]) == (column, rows)
    assert "code for a missing value" in found["problem"]


SOUND_HEAPS = {
    "a dose that some did not get": lambda rng, n: rng.normal(60, 5, n).round() * (rng.random(n) > 0.1),
    "a percentage": lambda rng, n: np.where(rng.random(n) < 0.1, 100, rng.integers(21, 40, n)),
    "a limit of detection": lambda rng, n: np.where(rng.random(n) < 0.1, 50, rng.lognormal(10, 1.5, n).round(-1)),
    "the log of a count and a half": lambda rng, n: np.log(rng.poisson(3, n) + 0.5),
    "a copy number": lambda rng, n: rng.choice([-2, -1, 0, 1, 2], n, p=[0.02, 0.2, 0.55, 0.2, 0.03]),
    "prices": lambda rng, n: rng.choice([199, 499, 999], n),
    "low prices": lambda rng, n: rng.choice([9, 19, 29, 99], n),
}


@pytest.mark.parametrize("kind", SOUND_HEAPS)
def test_a_heap_that_is_no_code_passes(kind, rng):
    assert ks.check(X.assign(added=SOUND_HEAPS[kind](rng, len(X))), Y).empty


@pytest.mark.parametrize("name", ["subject", "Record", "eid", "SEQN"])
def test_scattered_ids_are_known_by_their_names(name, rng):
    ids = rng.choice(10**7, len(X), replace=False)
    assert "looks like an id" in only_problem(X.assign(**{name: ids}))["problem"]


@pytest.mark.parametrize(("times", "words"), [([43_831], "a slip"), ([99_999, 99_999, 99_998], "a code")])
def test_a_date_or_several_codes_among_the_times_are_named(times, words):
    found = only_problem(X, with_cells(Y, "time", times, range(len(times))))
    assert found["rows"] == len(times) and words in found["problem"]


def test_a_long_tail_of_times_passes():
    rng = np.random.default_rng(5)
    for _ in range(20):
        assert ks.check(X[["age"]], ks.outcomes(rng.lognormal(0, 2, len(X)), Y["event"])).empty
