"""A row's verdict in an export is that of `net.check` on the row alone."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv._intake.bounds import CODES
from kerassurv.cli import main
from tests.serving.asking import assert_equals_curves, assert_refused, columns, in_python, rows_of

pytestmark = pytest.mark.filterwarnings("ignore:Column")
SITES = ["São Paulo", "St. John's", "Ward 3", "Ward 12.5", "ER+", "ER-"]
# In each column's list: its levels, gaps, other spellings of its levels, and new levels.
TEXTS = {
    "size": "<=20|20-50|>50||NA|> 50|≤20|20 to 50|21-50|20–50|>50.0|020-50|50|<20|huge|?".split("|"),  # noqa: RUF001, SIM905
    "sex": "F| m ||null|Male|woman|M.|fem|x|missing|unknown|other|nonbinary|1".split("|"),  # noqa: SIM905
    "smoker": "never|former|Current|n/a|form|fromer|neverr|currently|former smoker|never or former|ex".split("|"),  # noqa: SIM905
    "ward": "0|1|2|day|1.0|01|2.0|0.0|1.5|yes".split("|"),  # noqa: SIM905
    "site": [*SITES, "", "sao paulo", "ST JOHNS", "ward3", "Ward 03", "ward 12,50", "ward 30", "er +", "er", "Leeds"],
}


@pytest.fixture(scope="module")
def cohort(gbsg):
    rng = np.random.default_rng(0)
    X, y = gbsg
    labels = {"sex": ["F", "M"], "smoker": ["never", "former", "current"], "site": SITES}
    labels["ward"] = ["0", "1", "2", "day", "night", "home", "other"]
    return X.assign(
        **{name: rng.choice(levels, len(X)) for name, levels in labels.items()}, ratio=np.log1p(X["er"]) - 3
    ), y


@pytest.fixture(scope="module")
def net(cohort):
    return ks.SurvivalNet(hidden=(), trusted=["pgr"]).fit(*cohort)


@pytest.fixture(scope="module")
def ask(net, tmp_path_factory):
    return in_python(net.export(tmp_path_factory.mktemp("rows"), times=[365, 1825]))


def refusal(net, row):
    """Why `predict` refuses this row, or ""."""
    try:
        net.predict(row)
    except ValueError as error:
        assert len(net.check(row))
        return str(error)
    return ""


def assert_judged_as_in_python(net, ask, rows):
    answer = ask("serving_default", columns(rows))
    for number, problem in enumerate(answer["problem"]):
        row = rows[number : number + 1]
        reason = refusal(net, row)
        assert answer["valid"][number] != bool(reason), (problem, reason, row.to_dict("records"))
        if reason:
            # The same column is named, or else both say that the row is empty.
            assert_refused(rows_of(answer, [number]), "")
            assert " ".join(problem.split()[:2]) in reason
        else:
            notes = net.check(row)["problem"]
            assert bool(problem) == bool(len(notes)), (problem, row.to_dict("records"))
            assert not problem or any(note.split()[:2] == problem.split()[:2] for note in notes)
            assert_equals_curves(rows_of(answer, [number]) | {"problem": []}, net.predict(row), [365, 1825])


def changes(bounds):
    ends = np.concatenate([bounds.low, bounds.high, bounds.code_low, bounds.code_high])
    at_the_ends = [*ends, *np.nextafter(ends, np.inf), *np.nextafter(ends, -np.inf)]
    special = [*CODES, *CODES.astype(np.float32).tolist(), -1.0, -2.0, np.inf, -np.inf, np.nan]
    numbers = st.sampled_from(at_the_ends) | st.sampled_from(special) | st.floats(-50, 400) | st.floats()
    # TensorFlow takes a subnormal number for 0.
    numbers = numbers.filter(lambda value: not 0 < abs(value) < np.finfo(float).tiny)
    numeric = st.tuples(st.sampled_from(["age", "meno", "grade", "nodes", "pgr", "er", "hormon", "ratio"]), numbers)
    nominal = st.sampled_from([(name, text) for name, texts in TEXTS.items() for text in texts])
    return st.lists(st.lists(numeric | nominal, min_size=1, max_size=2), min_size=1, max_size=6)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_valid_is_what_check_says_of_the_row_alone(cohort, net, ask, data):
    by_row = data.draw(changes(net.model_.profile.bounds))
    records = cohort[0][: len(by_row)].to_dict("records")
    assert_judged_as_in_python(
        net, ask, pd.DataFrame([row | dict(own) for row, own in zip(records, by_row, strict=True)])
    )


def test_every_listed_spelling_is_judged_as_in_python(cohort, net, ask):
    (row,) = cohort[0][:1].to_dict("records")
    assert_judged_as_in_python(net, ask, pd.DataFrame([row | {name: text} for name in TEXTS for text in TEXTS[name]]))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"age": 999}, "Column 'age' holds what looks like a code for a missing value"),
        ({"age": 560}, "Column 'age' is far from the training values, which ran from 20 to 85"),
        ({"hormon": 2}, "Column 'hormon' is far from"),
        ({"pgr": np.inf}, "Column 'pgr' is infinite"),
        ({"sex": "female"}, "Column 'sex' holds another spelling of a level. Training had 'f', 'm'"),
    ],
)
def test_the_problem_names_the_column_and_the_cause(cohort, net, ask, change, words):
    rows = cohort[0][:3]
    spoilt = pd.concat([rows[:1], rows[1:2].assign(**change), rows[2:].assign(pgr=1e9)])
    for signature, extra in (
        ("at_times", {}),
        ("given_survival", {"since": [0.0] * 3}),
        ("with_interval", {"confidence_level": [0.9] * 3}),
    ):
        answer = ask(signature, columns(spoilt) | {"times": [[365.0]] * 3} | extra)
        assert_refused(rows_of(answer, [1]), words)
        assert_equals_curves(rows_of(answer, [0, 2]), net.predict(spoilt.iloc[[0, 2]]), [365])


def test_a_row_of_gaps_is_invalid_but_not_one_with_a_new_level(cohort, net, ask):
    empty = {name: "n/a" if name in TEXTS else np.nan for name in cohort[0]}
    rows = pd.DataFrame([empty, empty | {"site": "Leeds"}, empty | {"age": 50}])
    assert ask("serving_default", columns(rows))["valid"].tolist() == [False, True, True]
    assert_judged_as_in_python(net, ask, rows)


def test_what_is_asked_spoils_only_its_own_row(cohort, net, ask):
    rows = cohort[0][:5]
    times = np.array([[1, 365], [365, 1e9], [np.nan, 365], [-1, 365], [0, 1825]])
    sound = [0, 4]
    answer = ask("at_times", columns(rows) | {"times": times})
    assert_refused(rows_of(answer, [1, 2, 3]), "`times` must be from 0")
    assert_equals_curves(rows_of(answer, sound), net.predict(rows.iloc[sound]), times[sound])

    inputs = columns(rows) | {"times": [[1825.0]] * 5}
    answer = ask("given_survival", inputs | {"since": [100, np.inf, np.nan, -1, 100]})
    assert_refused(rows_of(answer, [1, 2, 3]), "`since` must be from 0")
    assert_equals_curves(rows_of(answer, sound), net.predict(rows.iloc[sound]).given(100), [1825])

    answer = ask("with_interval", inputs | {"confidence_level": [0.9, 0, np.nan, 1, 0.9]})
    assert_refused(rows_of(answer, [1, 2, 3]), "`confidence_level`")
    bounds = [answer[name][sound, :, 0] for name in ("risk_low", "risk_high")]
    assert_allclose(bounds, net.predict_interval(rows.iloc[sound], [1825], 0.9), atol=1e-5)


def test_a_text_that_is_no_utf_8_is_a_new_level(cohort, ask):
    inputs = columns(cohort[0][:1])
    broken, new = (ask("serving_default", inputs | {"site": [text]}) for text in (b"\xff\xfe", "Leeds"))
    assert broken["valid"].all() and (broken["risk"] == new["risk"]).all()
    assert "Column 'site' holds '\N{REPLACEMENT CHARACTER}" in broken["problem"][0]


def test_the_codes_that_the_command_line_was_told_are_gaps(cohort, tmp_path):
    X, y = cohort
    # With a capital, the names sort in another order.
    X = X[["age", "nodes", "sex"]].rename(columns={"nodes": "Nodes"})
    X.assign(age=X["age"].mask(X.index < 9, 999)).join(y).to_csv(tmp_path / "cohort.csv", index=False)
    flags = "--time time --event event --hidden --missing age=999 99.9 refused --trust sex".split()  # noqa: SIM905
    assert main(["fit", str(tmp_path / "cohort.csv"), *flags, "--out", str(tmp_path / "m.keras")]) == 0
    assert main(["export", str(tmp_path / "m.keras"), "--out", str(tmp_path / "m"), "--trust", "Nodes"]) == 0

    sent = {
        "age": [999, float(np.float32(99.9)), 50, 999, 9999],
        "Nodes": [3, 3, 999, 99.9, 3],
        "sex": ["f", "f", "female", "Refused", "f"],
    }
    meant = pd.DataFrame({"age": [np.nan, np.nan, 50], "Nodes": [3, 3, 999], "sex": ["f", "f", None]})
    answer = in_python(tmp_path / "m" / "1")("at_times", sent | {"times": [[365.0]] * 5})
    assert_equals_curves(rows_of(answer, [0, 1, 2]), ks.load(tmp_path / "m").predict(meant), [365])
    assert_refused(rows_of(answer, [3]), "Every feature is missing")
    assert_refused(rows_of(answer, [4]), "Column 'age' holds what looks like a code")
    assert "age=999" in json.loads((tmp_path / "m/1/assets.extra/description.json").read_text())["missing"]


def test_a_wide_table_keeps_its_columns_apart_and_adds_no_operation_for_each(tmp_path, rng):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    X = pd.DataFrame(rng.normal(size=(200, 230))).add_prefix("gene ")
    net = ks.SurvivalNet(hidden=()).fit(X, ks.outcomes(rng.exponential(np.exp(-X["gene 229"])), np.ones(200)))
    folder = net.export(tmp_path, times=[1])
    answer = in_python(folder)("serving_default", columns(X[:3].assign(**{"gene 217": [0, 999, 0]})))
    assert_refused(rows_of(answer, [1]), "Column 'gene 217'")
    assert_equals_curves(rows_of(answer, [0, 2]), net.predict(X.iloc[[0, 2]].assign(**{"gene 217": 0})), [1])

    graph = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    for nodes in (graph.node, *(function.node_def for function in graph.library.function)):
        assert (
            pd.Series([node.op for node in nodes if node.op not in ("Placeholder", "Const")]).value_counts().max() < 100
        )
