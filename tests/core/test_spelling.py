import pytest

from kerassurv._core.spelling import plain_form


@pytest.mark.parametrize("number", "0127")
def test_a_number_has_one_plain_form_however_it_is_written(number):
    assert {plain_form(text.format(number)) for text in ("{}", "{}.0", "0{}", "{},00")} == {plain_form(number)}
    assert plain_form(number) not in {plain_form(text.format(number)) for text in ("{}.5", "-{}", ">{}", "1{}")}
