"""Expressions: what they come to, and that a bad one gives only a clear error."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.priors.shared import TABLE, quick, score


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("2 * x ^ 2 + -x ** 0.5", [1, 30, 159]),
        ("log(x) / ln(3) * (x > 5)", [0, 0, 2]),
        ("min(x, 5) + max(x, 2, 3) + clip(x, 2, 3)", [6, 11, 17]),
        ("1 < x <= 4", [0, 1, 0]),
        ("x * column('d.y')", [2, 0, -9]),
        ("stage == 'II'", [0, 1, 0]),
        ("'II' != stage", [1, 0, 1]),
        ("Stage not in ('I', 'ii') or x in [1, 2]", [1, 0, 1]),
        ("log(column('d.y')) if column('d.y') > 0 and not x > 3 else 7", [np.log(2), 7, 7]),
        ("rcs(x, 0, 1, 2, 8, term=2)", [0, (27 - 8 * 7 / 6) / 64, (512 - 343 * 7 / 6 + 1 / 6) / 64]),
        ("True + 2", [3, 3, 3]),
    ],
)
def test_expressions(expression, expected):
    assert_allclose(score({expression: 1}, TABLE), expected)


@pytest.mark.parametrize(
    ("expression", "in_the_gap"),
    [
        ("7 if missing(gap) else gap", 7),
        ("gap * (x != 4)", 0),
        ("gap > 2 or x == 4", 1),
        ("gap > 2 and x != 4", 0),
        ("gap > 2 or x != 4", np.nan),
        ("not gap", np.nan),
        ("1 if gap > 2 else 0", np.nan),
        ("min(gap, 0)", np.nan),
    ],
)
def test_a_gap_leaves_unknown_only_what_it_could_change(expression, in_the_gap):
    assert_allclose(score({expression: 1}, TABLE)[1], in_the_gap)


def test_missing_knows_every_way_to_write_a_gap():
    table = {"lab": ["1.5", ".", "2", None], "site": ["a", "n/a", "b", "c"]}
    assert score({"missing(lab)": 1, "missing(site)": 2}, table).tolist() == [0, 3, 0, 1]


def test_a_definition_may_take_a_columns_name():
    assert score({"x + y": 1}, TABLE, define={"x": "x - 1", "y": "2 * x"}).tolist() == [0, 9, 24]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("__import__('os')", "may call only"),
        ("open('file')", "may call only"),
        ("x.__class__", "Attribute"),
        ("(lambda: 1)()", "may call only"),
        ("[x for x in x]", "ListComp"),
        ("x[0]", "Subscript"),
        ("x; x", "Cannot read"),
        ("'a' * 9999999999", "expression"),
        ("9 ** 9 ** 9 ** 9", "not finite"),
        pytest.param("-" * 990 + "x", "expression", id="deeply nested"),
        ("log(x, x)", "argument"),
        ("log(column('d.y'))", r"not finite in 2 rows \(1, 2\)"),
        ("log(x - 1) * (x > 1)", r"not finite in 1 row \(0\)"),
        ("rcs(x, x, 2, 3)", "not columns"),
        ("Stage > 1", "'Stage' holds labels"),
        ("weight", "needs column 'weight'"),
    ],
)
def test_bad_expressions_are_refused(expression, message):
    with pytest.raises(ValueError, match=message):
        score({expression: 1}, TABLE)


def expressions(leaves, forms):
    def grow(parts):
        return st.builds(str.format, st.sampled_from(forms), parts, parts, parts)

    return st.recursive(st.sampled_from(leaves), grow, max_leaves=9)


SOUND_FORMS = ["({} + {})", "({} - {})", "({} * {})", "({} < {} <= {})", "({} == {})", "(not {})", "abs({})"]
SOUND_FORMS += ["({} if {} else {})", "max({}, {})", "(({} > 0) and ({} > 1))", "(({} > 0) or ({} > 1))"]
ANY_FORMS = [*SOUND_FORMS, "({} / {})", "({} ^ {})", "log({})", "rcs({}, {}, {})", "rcs({}, 0, 1, 2, term={})"]
ANY_FORMS += ["missing({})", "column({})", "({} in [{}, {}])", "({} in ())", "clip({}, high={}, low={})", "exp(**{})"]
ANY_FORMS += ["({}, {})", "{}.real", "{} {}", "sqrt()", "({} or {})", "min({}, x={})"]
ANY_LEAVES = ["x", "gap", "Stage", "z", "absent", "0", "-1.5", "1e308", "9" * 400, "'I'", "''", "None", "2j", "b'x'"]


@quick(150)
@given(expressions(["x", "0", "4", "2.5"], SOUND_FORMS))
def test_an_expression_means_what_it_means_in_python(text):
    expected = [eval(text, {"x": x}) for x in TABLE["x"]]
    assert_allclose(score({text: 1}, TABLE), np.array(expected, float))


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@quick(500)
@given(expressions(ANY_LEAVES, ANY_FORMS) | st.text(max_size=12))
def test_any_text_gives_numbers_or_an_error_that_names_it(text):
    try:
        values = score({text: 1}, TABLE.assign(z=[-0.5, 0, 0.5]))
    except ValueError as error:
        assert any(word in str(error) for word in ("expression", "term", "olumn"))
    else:
        assert np.isfinite(values[[0, 2]]).all()
