"""The calculator in a real browser."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from selenium import webdriver
from selenium.webdriver.common.keys import Keys

import kerassurv as ks
from kerassurv._core.labels import clean
from tests.priors.shared import AWKWARD, cox, every_form, people

# Enters each row as a person would, and gives the risks that the page then shows.
ENTER_ROWS = """
return arguments[0].map((row) => {
  for (const { control, textContent } of document.querySelectorAll("label")) {
    control.value = row[textContent];
    if (control.selectedIndex < 0) control.value = "Any other";
    control.dispatchEvent(new Event("input", { bubbles: true }));
  }
  return [...document.querySelectorAll("td")].map((cell) => Number(cell.dataset.risk));
});
"""
EQUATION = cox({"age": 0.02, "smoker": 0.7, "sex == 'M'": 0.3}, 1, ranges={"age": (30, 80), "smoker": (0, 1, 1)})


@pytest.fixture
def show(browser, tmp_path):
    """Opens an equation's page. Afterwards nothing may have been requested but it, and nothing logged."""
    path = tmp_path / "page.html"

    def show(equation, **options):
        ks.report.calculator(path, equation, **options)
        browser.get(path.as_uri())

    browser.get("about:blank")
    browser.get_log("performance")
    yield show
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    requests = {each["params"]["request"]["url"] for each in events if each["method"] == "Network.requestWillBeSent"}
    assert requests == {path.as_uri()}
    assert browser.get_log("browser") == []


def risks_shown(browser, rows):
    texts = rows.astype(object).map(lambda value: "" if pd.isna(value) else clean(value))
    return browser.execute_script(ENTER_ROWS, texts.to_dict("records"))


def text_of(browser, selector):
    return [element.text for element in browser.find_elements("css selector", selector)]


def press(browser, *keys):
    webdriver.ActionChains(browser).send_keys(*keys).perform()


@pytest.mark.parametrize("name", every_form())
def test_the_risks_are_pythons(browser, show, name):
    equation = every_form()[name]
    times = [0.01, 1.7, 5] if len(equation.times) > 3 else equation.times
    show(equation, times=times)
    rows = people(15, seed=4)
    assert_allclose(risks_shown(browser, rows), equation.risk(rows, times), rtol=0, atol=1e-8)


def test_a_file_gives_its_papers_example(browser, show):
    show(ks.datasets.prior_file())
    assert text_of(browser, "#status") == ["Fill in size, grade, nodes."]
    browser.find_element("id", "example").click()
    assert text_of(browser, "tr") == ["By 5 years 47.2%"]
    browser.find_element("id", "clear").click()
    assert text_of(browser, "tr") == []


def test_it_works_by_keyboard_alone(browser, show):
    show(EQUATION, time_unit="years")
    press(browser, Keys.TAB, "62,5", Keys.ENTER, Keys.TAB, "1", Keys.TAB, Keys.ARROW_DOWN)
    assert text_of(browser, "td") == [f"{1 - 0.8 ** np.exp(1.25 + 0.7 + 0.3 - 1):.1%}"]
    assert browser.find_element("id", "chart").is_displayed()
    press(browser, Keys.TAB, Keys.TAB, Keys.ENTER)
    assert text_of(browser, "#status") == ["Fill in age, smoker, sex."]


@pytest.mark.parametrize(
    ("age", "message"),
    [("80.5", "age must be from 30 to 80."), ("-40", "age must be from 30 to 80.")]
    + [(text, "age must be a plain number, such as 12.5.") for text in ("sixty", "0x40", "60,000", "1e999")],
)
def test_a_wrong_value_is_refused_by_name_and_takes_the_risk_away(browser, show, age, message):
    show(EQUATION)
    good, bad = risks_shown(browser, pd.DataFrame({"age": ["80", age], "smoker": 0, "sex": "F"}))
    assert len(good) == 1 and bad == []
    assert text_of(browser, "#status") == text_of(browser, "[aria-invalid=true] ~ .error") == [message]
    assert not browser.find_element("id", "chart").is_displayed()


def test_what_the_equation_cannot_answer_is_refused_by_name(browser, show):
    young = cox({"log(x) * smoker": 0.1, "age": 0.01}, ranges={"age": (20, 50)})
    old = cox({"age": 0.01}, ranges={"age": (40, 90)})
    show(ks.priors.ByGroup(["sex", "band"], {("f", "young"): young, ("m", "old"): old}))
    row = {"sex": "f", "band": "young", "age": 45, "x": 2, "smoker": 1}
    for change, message in [
        ({"age": 60}, "age must be from 20 to 50."),
        ({"x": -1}, "x with smoker cannot take that value in this equation."),
        ({"x": None}, "Fill in x."),
        ({"band": "old"}, "sex with band is not a group that has an equation."),
    ]:
        assert risks_shown(browser, pd.DataFrame([row | change])) == [[]]
        assert text_of(browser, "#status") == [message]
    needs_no_x = pd.DataFrame([row | {"x": None, "smoker": 0}])
    assert_allclose(risks_shown(browser, needs_no_x), young.risk(needs_no_x))


def test_names_stay_text_and_fit_a_phone(browser, show):
    equation = every_form()["weibull"]
    equation.source = AWKWARD
    phone = {"width": 320, "height": 640, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    show(ks.priors.ForCauses(equation, AWKWARD), title=AWKWARD + "x" * 80)
    browser.find_element("id", "example").click()
    assert browser.title == AWKWARD + "x" * 80
    assert AWKWARD in text_of(browser, "label") and AWKWARD.lower() in text_of(browser, "option")
    assert len(browser.find_elements("css selector", "script, img")) == 2
    assert len(text_of(browser, "td")) == 5
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 320
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@pytest.mark.parametrize(
    ("equation", "options", "message"),
    [
        (ks.priors.RiskScore({"age": 1}), {}, "needs an equation.*not a RiskScore"),
        (EQUATION, {"times": [3]}, "no risk at 3"),
        (EQUATION, {"ranges": {"weight": (0, 1)}}, "'weight', which is not one of"),
        (cox({"rcs(x, 3, 2, 1)": 1}), {}, "rising knots"),
        (cox({f"x{n}": 0 for n in range(501)}), {}, "Too many inputs"),
    ],
)
def test_what_cannot_be_a_calculator_is_refused(tmp_path, equation, options, message):
    with pytest.raises(ValueError, match=message):
        ks.report.calculator(tmp_path / "page.html", equation, **options)
