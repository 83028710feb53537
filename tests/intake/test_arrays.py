"""Taking a backbone's `X` apart and checking it. None of this needs a network."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal

import kerassurv as ks
from kerassurv._intake.array_profile import inspect_array_cohort, read_inputs
from kerassurv._intake.arrays import identity, read_array
from kerassurv._intake.options import DEFAULT_OPTIONS
from kerassurv._intake.parts import Slot, slots_in, take_apart

ROWS = 100
RNG = np.random.default_rng(0)
IMAGES = RNG.random((ROWS, 5, 5, 1))
TIME = RNG.exponential(size=ROWS)
Y = ks.outcomes(TIME, RNG.random(ROWS) < 0.6)
TABLE = pd.DataFrame({"age": RNG.normal(60, 10, ROWS), "sex": RNG.choice(["f", "m"], ROWS)})
IMAGE = Slot("image", (5, 5, 1), "float32")


def checked(X, y=Y, slots=None):
    return inspect_array_cohort(read_inputs(X, slots or slots_in(X)), y, None, None, (), DEFAULT_OPTIONS)[0]


def problems(profile, X, trusted=()):
    return [(each.what, each.rows.tolist()) for each in profile.read(X, trusted)[1]]


@pytest.mark.parametrize(
    "X",
    [
        {"image": IMAGES, "table": TABLE},
        {"scan": IMAGES[..., 0], "age": TABLE["age"].to_numpy(), "sex": list(TABLE["sex"])},
        TABLE.assign(image=list(IMAGES)),
    ],
)
def test_each_way_of_giving_a_table_beside_an_image_reads_the_same(X):
    given = read_inputs(X, [IMAGE])
    assert_array_equal(given.values[0], IMAGES)
    assert given.parts.table.to_dict("list") == TABLE.to_dict("list")


def test_an_array_is_not_copied():
    assert np.shares_memory(read_array(IMAGES, IMAGE), IMAGES)


def test_a_table_that_is_the_backbones_input_is_read_by_name_later():
    numbers = TABLE[["age"]].assign(height=RNG.normal(170, 9, ROWS))
    profile = checked(numbers, slots=[Slot("features", (2,), "float32")]).profile
    assert_array_equal(profile.read(numbers[["height", "age"]])[0].arrays[0], numbers)
    assert "needs column 'height'" in problems(profile, numbers.rename(columns={"height": "weight"}))[0][0]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({"image": IMAGES, "table": TABLE[1:]}, "'image' has 100, 'age' has 99"),
        ({"image": IMAGES, "labs": IMAGES[:, 0]}, "'labs', which the backbone does not take"),
        ({"a": IMAGES, "b": IMAGES}, "needs the input 'image'"),
        ({"image": IMAGES, "age": TABLE["age"], "sex": TABLE["sex"][::-1]}, "another order"),
        ({"image": IMAGES, "age": TABLE["age"], "table": TABLE}, "named 'age'"),
        (IMAGES[:, :4], r"shape \(5, 5, 1\), but its rows have shape \(4, 5, 1\)"),
        (IMAGES[0], "The first axis counts the rows"),
        ([IMAGES[0], IMAGES[1, :4]], "differ in shape"),
        (np.full(IMAGES.shape, "a"), "takes numbers"),
    ],
)
def test_rows_that_do_not_suit_the_backbone_are_refused(X, message):
    with pytest.raises(ValueError, match=message):
        read_inputs(X, [IMAGE])


def test_a_gap_in_text_is_refused():
    with pytest.raises(ValueError, match=r"takes text, but has None in 1 row \(1\)"):
        read_array(["a", None], Slot("note", (), "string"))


def test_several_inputs_need_a_dict():
    with pytest.raises(ValueError, match="must be a dict"):
        take_apart([IMAGES, IMAGES], [IMAGE, IMAGE._replace(name="other")])


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(arrays(np.uint8, array_shapes(min_dims=1, max_dims=4, max_side=5), elements=st.integers(0, 1)))
def test_rows_have_one_identity_just_if_they_are_equal_whatever_their_type(values):
    found = identity(values)
    flat = values.reshape(len(values), -1)
    assert_array_equal((found[:, None] == found).all(-1), (flat[:, None] == flat).all(-1))
    assert_array_equal(identity(np.asfortranarray(values, np.float64)), found)


def test_inspect_array_cohort_duplicates_need_equal_images():
    twice = np.r_[:ROWS, :30]
    y = Y.iloc[twice].reset_index(drop=True)
    outcome = checked(IMAGES[twice], y).table.outcome
    assert outcome.weight.all() and outcome.subject_count == ROWS
    assert_array_equal(outcome.subject_numbers[ROWS:], outcome.subject_numbers[:30])

    others = {"image": RNG.random((130, 5, 5, 1)), "table": TABLE.iloc[twice].reset_index(drop=True)}
    assert checked(others, y).table.outcome.subject_count == 130


def test_check_lists_the_problems_of_the_arrays_and_of_the_table_together():
    assert ks.check({"image": IMAGES, "table": TABLE}, Y).empty
    images = IMAGES.copy()
    images[[3, 7], 0, 0] = [[np.nan], [-np.inf]]
    found = ks.check({"image": images, "table": TABLE.assign(days=TIME)}, Y).set_index("column")
    assert found["rows"].to_dict() == {"days": ROWS, "image": 2}
    assert "NaN or infinite in 2 rows (3, 7)" in found["problem"]["image"]


def test_training_images_on_two_scales_are_refused():
    images = np.concatenate([IMAGES[:90], 255 * IMAGES[90:]])
    assert ks.check(images, Y)["rows"].tolist() == [10]
    assert ks.check(images, Y, trusted=["features"]).empty


@pytest.mark.parametrize("padding", [0, -1])
def test_a_sequence_that_runs_until_the_end_of_follow_up_is_a_leak(padding):
    steps = RNG.normal(size=(ROWS, 30, 2))

    def padded(lengths):
        return np.where((np.arange(30) < lengths[:, None])[..., None], steps, padding)

    assert "The length of the input 'visits'" in ks.check({"visits": padded(6 * TIME)}, Y)["problem"].item()
    assert ks.check({"visits": padded(RNG.integers(1, 30, ROWS))}, Y).empty


def test_a_column_of_a_vector_can_be_a_leak():
    labs = np.column_stack([TABLE["age"], 365 * TIME])
    assert "column 1 of the input 'labs'" in ks.check({"labs": labs}, Y)["problem"].item()


@pytest.mark.parametrize(
    ("trained", "new", "words"),
    [(1, 255, "far larger scale"), (255, 1, "far smaller scale"), (1, 0, "blank"), (1, -1, "below 0")],
)
def test_a_new_row_on_another_scale_is_refused_unless_it_is_trusted(trained, new, words):
    profile = checked({"image": trained * IMAGES}).profile
    images = trained * RNG.random((4, 5, 5, 1))
    images[2] *= new / trained
    [(what, rows)] = problems(profile, images)
    assert words in what and rows == [2]
    assert problems(profile, images, trusted=["image"]) == []


@pytest.mark.parametrize("shape", [(1,), (3,), (8, 2), (5, 5, 3)])
@pytest.mark.parametrize("draw", ["normal", "random", "exponential", "lognormal"])
def test_new_rows_from_the_same_population_pass(shape, draw):
    sample = getattr(np.random.default_rng(1), draw)
    profile = checked({"x": sample(size=(ROWS, *shape))}).profile
    assert problems(profile, {"x": sample(size=(2_000, *shape))}) == []


def test_the_bounds_are_no_one_subjects():
    images = IMAGES.copy()
    images[:2] *= 37
    assert checked(images).profile.inputs == checked(IMAGES).profile.inputs


def test_a_new_row_needs_the_keys_of_training_but_no_value_in_its_table():
    profile = checked({"image": IMAGES, "table": TABLE}).profile
    assert "needs the input 'image'" in problems(profile, {"scan": IMAGES, "table": TABLE})[0][0]
    assert "needs column 'age'" in problems(profile, IMAGES)[0][0]
    assert problems(profile, {"image": IMAGES[:1], "age": [np.nan], "sex": [None]}) == []
