import pytest

from kerassurv._core.labels import MISSING, clean, is_placeholder


def test_one_spelling():
    assert clean(" MALMO\u0308\u00a0") == clean("Malm\u00f6") == "malm\u00f6"
    assert [clean(value) for value in (3.0, 3, 3.5, True)] == ["3", "3", "3.5", "true"]


@pytest.mark.parametrize(
    "text",
    [
        *sorted(MISSING),
        "Unknown",
        "[Not Available]",
        "(missing)",
        "not_done",
        "N.D.",
        "?",
        "--",
        "\u2014",
        "#VALUE!",
        ".a",
    ],
)
def test_placeholders(text):
    assert is_placeholder(clean(text))


@pytest.mark.parametrize(
    "text", ["none", "no", "0", "+", "n", "a", "#1", "<5", "not detected", "unknown primary", "-1"]
)
def test_answers_are_no_placeholders(text):
    assert not is_placeholder(text)
