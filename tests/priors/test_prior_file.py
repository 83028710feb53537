"""Prior files, sound and faulty."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kerassurv as ks
from kerassurv import priors
from tests.checks import assert_valid_curves, random_outcomes
from tests.priors.shared import TABLE, quick

ROTTERDAM = ks.datasets.prior_file().read_text()


def test_the_rotterdam_worked_example():
    patient = {"size": ["20-50"], "nodes": [3], "grade": [2]}
    assert priors.load(ks.datasets.prior_file()).risk(patient).round(4) == 0.4719


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("centre = 0", "", "needs 'centre'"),
        ("centre = 0", "center = 0", "'center' is not an entry"),
        ("0.304", "0.340", "should give a risk of 0.4719"),
        ("0.304", '"0.304"', "must be a finite number"),
        ("5 = 0.804", "5 = 80.4", "at most 1"),
        ("5 = 0.804", "5 = 0.804\n05 = 0.7", "given twice"),
        ("nodes = 3, ", "", "worked example 1: .*needs column 'nodes'"),
        ('time_unit = "years"', "", "time_unit"),
        ("format = 1", "format = 2", "format 2"),
        pytest.param("format = 1", "format = " + "[" * 5000, "nested too deeply", id="deep"),
        ("[define]", "[define", "line 15"),
        pytest.param("min(nodes, 19)", "(0 < " * 50 + "nodes" + " < 2)" * 50, "inside another", id="doubling"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, old, new, message):
    (tmp_path / "prior.toml").write_text(ROTTERDAM.replace(old, new))
    with pytest.raises(ValueError, match=f"prior.toml.*{message}"):
        priors.load(tmp_path / "prior.toml")


def test_a_file_as_windows_saves_it_with_a_decimal_time(tmp_path):
    text = ROTTERDAM.replace("5 = 0.804", "0.5 = 0.98\n5 = 0.804").replace("\n", "\r\n")
    (tmp_path / "prior.toml").write_bytes(text.encode("utf-8-sig"))
    assert priors.load(tmp_path / "prior.toml").times.tolist() == [0.5, 5]


def test_a_prior_file_may_be_typed_loosely(gbsg, tmp_path):
    text = ROTTERDAM.replace('"years"', '"Years"').replace("format = 1", 'format = "1"')
    (tmp_path / "typed.toml").write_text(text, "utf-8-sig", newline="\r\n")
    assert priors.as_curves(priors.load(tmp_path / "typed.toml", "days"), *gbsg).horizon == 5 * 365.25


COX = {"centre": "0", "baseline_survival": "{ 5 = 0.8 }", "coefficients": "{ x = 0.1 }"}
AFT = {"kind": '"aft"', "distribution": '"weibull"', "intercept": "1", "horizon": "6", "coefficients": "{ x = 0.1 }"}
SPLINE = {"kind": '"royston_parmar"', "baseline": "[-2, 1, 0.01]", "horizon": "6", "coefficients": "{ x = 0.1 }"}
FINGERPRINT = "{{ numeric = {}, levels = {}, buckets = '1 -2', with_time = false, twins = 0.0 }}"
SOUND_FILES = [
    AFT | {"shape": "1.5", "examples": "[{ row = { x = -10 }, time = 1, risk = 0.632 }]"},
    AFT | {"distribution": '"gengamma"', "scale": '"sqrt(x)"', "q": "-0.5", "ranges": "{ x = [0, 10] }"},
    SPLINE | {"knots": "[0.1, 1, 6]", "time_varying": "{ x = [0.01, 0] }", "scale": '"odds"'},
    SPLINE | {"log_knots": "[-2, 0, 2]", "causes": '["1"]'},
    COX | {"group_by": '["Stage", "p"]', "groups": '{ I."0.3" = {}, II = { centre = 1, "0.3" = {} }, III."0.3" = {} }'},
    COX | {"distance": "{ mean = 0, p95 = 0, largest = 0 }", "fingerprint": FINGERPRINT.format('["x"]', "{}")},
    COX | {"examples": "[{ row = { x = 0 }, time = 5, risk = 0.2 }]"},
    COX | {"group_by": '"Stage"', "groups": "{ I = {}, II = { centre = 1 }, III = {} }"},
    {"kind": '"discrete"', "link": '"log"', "baselines": "{ 1 = -3 }", "coefficients": "{ x = 0.1 }"},
    {"kind": '"score"', "score": '"x"'},
    {"kind": '"risks"', "risk": '{ 2 = "p" }'},
]
KEYS = sorted({key for file in SOUND_FILES for key in file})
KEYS += ["define", "levels", "hazard_ratios", "survival", "causes", "incidence", "name", "time_unit", "format"]
KEYS += ["time_ratios", "source"]
SINGLE = [
    "0",
    "1",
    "-1",
    "0.5",
    "1e299",
    "1e-320",
    "9" * 400,
    "nan",
    "inf",
    "true",
    "2020-01-01",
    '""',
    '"x"',
    '"t"',
    '"*"',
    "[]",
    "{}",
]
SHAPES = ["[{}, {}]", "{{ x = {} }}", "{{ 5 = {} }}", "{{ 1 = {}, 2 = {} }}", "{{ Stage = {} }}", "{{ I = {} }}"]
SHAPES += ["[{{ row = {{ x = {} }}, time = 5, risk = {} }}]", "[{{ row = {}, time = {}, risk = 0.2 }}]"]
SHAPES += ["[{}, {}, 2]", "{{ x = [{}, {}] }}", "{{ mean = {}, p95 = {}, largest = 0 }}", FINGERPRINT]
VALUES = st.recursive(
    st.sampled_from(SINGLE), lambda parts: st.builds(str.format, st.sampled_from(SHAPES), parts, parts), max_leaves=3
)


@pytest.mark.filterwarnings("ignore::UserWarning")
@quick(1000)
@given(st.sampled_from(SOUND_FILES), st.data())
def test_any_file_gives_valid_curves_or_a_value_error(tmp_path_factory, sound, data):
    keys = st.sampled_from(list(sound)) | st.sampled_from(KEYS)
    changes = data.draw(st.dictionaries(keys, VALUES, max_size=1))
    path = tmp_path_factory.getbasetemp() / "fuzzed.toml"
    entries = {"time_unit": '"weeks"'} | sound | changes
    path.write_text("\n".join(f"{key} = {value}" for key, value in entries.items()))
    y = random_outcomes(np.random.default_rng(0), 3).assign(event=1)
    try:
        curves = priors.as_curves(priors.load(path, "days"), TABLE.assign(p=0.3), y)
    except ValueError as error:
        assert changes
        assert "prior" in str(error).lower() or "score" in str(error)
    else:
        assert_valid_curves(curves)
