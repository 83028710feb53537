"""An equation from a fitted model."""

import copy
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

import kerassurv as ks
from kerassurv import priors
from kerassurv._borrowing.teacher import Teacher
from kerassurv._core.outcome import read_outcome
from kerassurv.priors.from_model import to_equation
from tests.cohorts import clinic
from tests.priors.shared import AWKWARD, MICRO

pytestmark = pytest.mark.filterwarnings("ignore::kerassurv._core.problems.Note")
TIMES = [365, 1000]


def awkward_clinic(rows, seed):
    """Every kind of column, with gaps, names that are no identifiers, and one level that one person has."""
    X, y = clinic(rows, seed)
    rng = np.random.default_rng(seed)
    X["stage"] = X["stage"].mask(rng.random(rows) < 0.1).mask(X.index == 3, f"only person {seed}")
    X["crp"] = (X["crp"] + rng.random(rows) / 100).mask(rng.random(rows) < 0.1)
    X["class"] = rng.random(rows) < 0.4
    X["seconds"] = 1.7e9 + rng.normal(0, 1e6, rows)
    X["grade"] = pd.Categorical(rng.integers(1, 4, rows))
    X["ward"] = rng.choice([AWKWARD, "Ä\nb"], rows)
    X["constant"] = 7.0
    return X.rename(columns={"weight": AWKWARD, "sbp": MICRO, "ecog": "Age"}), y


X, Y = awkward_clinic(400, seed=1)


@pytest.fixture(scope="module")
def linear():
    return ks.SurvivalNet(hidden=(), family="cloglog", folds=1, epochs=20).fit(X, Y)


@pytest.fixture(scope="module")
def exact(linear):
    return to_equation(linear, X, TIMES, "days")


def with_risks(net, risk_of):
    """The fitted network, but predicting these risks by `TIMES`."""
    known = copy.copy(net)
    known.predict = lambda table: ks.Curves.from_incidence(TIMES, risk_of(table))
    return known


def proportional(score, hazards=(0.2, 0.5)):
    return lambda table: 1 - np.exp(-np.outer(np.exp(score(table)), hazards))


def test_a_linear_cloglog_model_is_exact_on_other_rows_and_through_its_file(linear, exact, tmp_path):
    others = awkward_clinic(200, seed=2)[0]
    priors.save(exact, tmp_path / "ours.toml")
    loaded = priors.load(tmp_path / "ours.toml")
    assert type(exact) is priors.CoxEquation and exact.distance.exact and loaded.distance == exact.distance
    assert_allclose(loaded.risk(others), linear.predict(others).risk(TIMES), atol=3e-6)
    # The level of one person has no coefficient in the model, and the mean of its column's in the equation.
    terms = zip(exact.score.terms, exact.score.coefficients, strict=True)
    coefficients = [coefficient for term, coefficient in terms if "(infrequent)" not in term.text]
    assert_allclose(sorted(coefficients), sorted(_coefficients(linear)), atol=1e-3)


def _coefficients(net):
    return ks.explain.coefficients(net).query("column != 'constant'")["coefficient"]


def test_the_exact_equation_needs_only_one_row(linear):
    assert_allclose(to_equation(linear, X[:1], 500, "days").risk(X[4:]), linear.predict(X[4:]).risk([500]), atol=3e-6)


def test_the_ranges_hold_the_training_values_and_know_a_flag(exact):
    ranges = exact.score.ranges
    assert all(low <= X[name].min() and X[name].max() <= high for name, (low, high, _) in ranges.items())
    assert ranges["class"] == ranges["smoker"] == (0, 1, 1)
    assert ranges["age"].high - X["age"].max() <= 5


def test_the_file_holds_nothing_that_is_one_or_two_peoples(linear, tmp_path):
    curved = with_risks(linear, proportional(lambda t: np.sin(t["age"] / 8) + np.log(t["crp"].fillna(5) + 1) / 2))
    for net in (linear, curved):
        equation = to_equation(net, X, TIMES, "days")
        priors.save(equation, tmp_path / "ours.toml")
        assert "only person" not in (tmp_path / "ours.toml").read_text("utf-8")
        for name in ("age", "crp", "seconds", "base_excess"):
            expressions = [each.text for each in (*equation.score.terms, *equation.score.define.values())]
            texts = " ".join(text for text in expressions if re.search(rf"\b{name}", text) and "*" not in text)
            numbers = [float(each) for each in re.findall(r"-?\d[\d.]*", re.sub(r"term=\d", "", texts))]
            numbers += [*equation.score.ranges[name][:2], *(each["row"][name] for each in equation.examples)]
            assert not {1, 2} & {(X[name] == number).sum() for number in numbers}, name


def test_no_example_is_a_combination_that_one_person_has():
    rows = pd.DataFrame({"a": [0] * 60 + [1] * 61, "b": [1] * 60 + [0] * 60 + [1]})
    y = ks.outcomes(np.arange(121) * 37 % 121 + 1.0, np.arange(121) % 3 > 0)
    net = ks.SurvivalNet(hidden=(), family="cloglog", folds=1, epochs=2).fit(rows.to_numpy(), y)
    equation = to_equation(net, rows.to_numpy(), [60], "days")
    assert equation.examples and {"x0": 1, "x1": 1} not in [each["row"] for each in equation.examples]
    assert_allclose(equation.risk(rows.to_numpy()), net.predict(rows.to_numpy()).risk([60]), atol=3e-6)


def test_a_curve_and_an_interaction_are_found(linear):
    def score(table):
        return ((table["age"] - 60) / 20) ** 2 + 0.8 * table["smoker"] * (table["stage"] == "ii") + table["Age"] / 5

    equation = to_equation(with_risks(linear, proportional(score)), X, TIMES, "days")
    others = awkward_clinic(300, seed=3)[0]
    others["stage"] = others["stage"].str.lower()
    assert np.abs(equation.risk(others) - proportional(score)(others)).mean() < 0.01
    assert not equation.distance.exact and equation.distance.mean < 0.01


def test_a_networks_distance_is_what_a_user_measures(rotterdam_net, gbsg):
    rows = ks.datasets.load("rotterdam")[0]
    equation = to_equation(rotterdam_net, rows, [1825, 365], "days")
    apart = np.abs(equation.risk(rows) - rotterdam_net.predict(rows).risk([365, 1825]))
    measured = (apart.mean(0).max(), np.quantile(apart, 0.95, axis=0).max(), apart.max())
    assert_allclose(equation.distance, measured, rtol=0.05)
    assert equation.distance.mean < 0.035
    at_the_top = rows[:1].assign(pgr=equation.score.ranges["pgr"].high)
    assert np.abs(equation.risk(at_the_top) - rotterdam_net.predict(at_the_top).risk([365, 1825])).max() < apart.max()


@pytest.mark.parametrize("level", [1, 0.01], ids=["common", "rare"])
def test_a_poor_approximation_is_refused_unless_it_is_asked_for(linear, level):
    checkerboard = proportional(lambda t: 2 * np.sin(t["age"] / 3) * np.sin(t[MICRO] / 4), (0.2 * level, 0.5 * level))
    with pytest.raises(ValueError, match="No short equation is near enough"):
        to_equation(with_risks(linear, checkerboard), X, TIMES, "days")
    assert to_equation(with_risks(linear, checkerboard), X, TIMES, "days", tolerance=1).distance.p95 > 0.1 * level


def test_one_cause_is_published_as_its_incidence_under_its_label(tmp_path):
    rows, y = ks.datasets.load("mgus2")
    status = y["event"].map({0: "alive", 1: "progression", 2: "death"})
    ours = ks.outcomes(y["time"], status, censored="alive")
    net = ks.SurvivalNet(hidden=(), folds=1, epochs=10).fit(rows[:900], ours[:900])
    equation = to_equation(net, rows[:900], [60, 120], "months", cause="Death")
    assert np.abs(equation.risk(rows[900:]) - net.predict(rows[900:]).risk([60, 120], 1)).mean() < 0.01

    priors.save(equation, tmp_path / "death.toml")
    theirs = ks.outcomes(y["time"] / 12, status, censored="alive", causes=["progression", "death"])[900:]
    borrowed = priors.as_curves(priors.load(tmp_path / "death.toml", "years"), rows[900:], theirs)
    published = equation.risk(rows[900:])
    # A risk near 1 leaves no room for the cohort's competing events, so it cannot be kept.
    room = published < 0.9
    assert room.mean() > 0.9
    assert_allclose(borrowed.risk([5, 10], 2)[room], published[room], atol=1e-4)
    renumbered = priors.as_curves(priors.ForCauses(equation, 2), rows[900:], y[900:])
    assert_allclose(renumbered.risk([60, 120], 2)[room], published[room], atol=1e-4)

    any_event = to_equation(net, rows[:900], [60], "months")
    assert_allclose(priors.as_curves(any_event, rows, ours).risk([60]), any_event.risk(rows))


def test_a_borrower_can_tell_from_the_file_that_it_saw_their_rows(exact, tmp_path):
    def refuse_overlap(rows, y):
        in_years = read_outcome(y.assign(time=y["time"] / 365.25))
        Teacher(priors.load(tmp_path / "ours.toml", "years"), rows, in_years).refuse_overlap()

    priors.save(exact, tmp_path / "ours.toml")
    assert "digest" not in (tmp_path / "ours.toml").read_text("utf-8")
    with pytest.raises(ValueError, match="fitted on most or all"):
        refuse_overlap(X.iloc[:300, ::-1], Y[:300])
    refuse_overlap(*awkward_clinic(300, seed=5))
    refuse_overlap(X.drop(columns="constant"), Y)
    priors.save(exact, tmp_path / "ours.toml", fingerprint=False)
    refuse_overlap(X, Y)


def test_a_model_of_format_1_has_an_equation_too():
    net = ks.load(Path(__file__).parents[2] / "tests" / "serving" / "format_1" / "rotterdam")
    rows = ks.datasets.load("rotterdam")[0]
    equation = to_equation(net, rows, [1825], "days")
    assert equation.training_rows is None and equation.score.ranges["age"].high >= rows["age"].max()
    assert np.abs(equation.risk(rows) - net.predict(rows).risk([1825])).mean() < 0.035


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"times": [0, 5]}, "above 0"),
        ({"times": []}, "one or more"),
        ({"times": [99999]}, "past the model's horizon"),
        ({"time_unit": "fortnights"}, "`time_unit` must be one of"),
        ({"cause": "death"}, "no cause 'death'"),
        ({"tolerance": -1}, "`tolerance` must be above 0"),
        ({"X": X.drop(columns="age")}, "needs column 'age'"),
        ({"X": X[:0]}, "no rows"),
    ],
)
def test_a_slip_is_refused_by_name(linear, change, message):
    with pytest.raises(ValueError, match=message):
        to_equation(linear, **{"X": X, "times": TIMES, "time_unit": "days"} | change)


def test_an_approximation_needs_a_fitted_model_and_enough_rows(linear):
    with pytest.raises(ValueError, match="at least 30 rows"):
        to_equation(with_risks(linear, proportional(lambda t: np.sin(t["age"] / 8))), X[:10], TIMES, "days")
    with pytest.raises(NotFittedError):
        to_equation(ks.SurvivalNet(), X, TIMES, "days")
