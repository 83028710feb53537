"""Priors on part of a competing-risks outcome."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kerassurv as ks
from kerassurv import priors
from kerassurv._borrowing.teacher import Teacher
from kerassurv._core.causes import find_cause
from kerassurv._core.origin import Origin
from kerassurv._core.outcome import read_outcome
from tests.checks import assert_valid_curves
from tests.priors.shared import cox

X, Y, TRUTH = ks.datasets.competing_risks(1000)
TIMES = np.linspace(0.5, 10, 20)
CRUDE = ks.Curves.from_incidence(TIMES, 0.2 * TRUTH.risk(TIMES, 1))
LABELLED = ks.outcomes(Y["time"], np.array(["alive", "death", "relapse"])[Y["event"]], censored="alive")
EQUATION = cox({"x0": 0.2}, survival=0.9)


def test_what_the_prior_says_is_kept():
    overall = priors.as_curves(priors.OverallSurvival(TRUTH), X, Y)
    assert_allclose(overall.survival(TIMES), TRUTH.survival(TIMES))
    hazards = ks.Curves.from_hazards([0, 10], TRUTH.increments([0, 10])[..., 1:])
    second = priors.as_curves(priors.ForCauses(hazards, 2), X, Y)
    assert_allclose(second.hazard(TIMES, 2), TRUTH.hazard(TIMES, 2))
    first = priors.as_curves(priors.ForCauses(CRUDE, 1, incidence=True), X, Y)
    assert_allclose(first.risk(TIMES, 1), CRUDE.risk(TIMES), atol=1e-6)
    for curves in (overall, second, first):
        assert_valid_curves(curves)


@pytest.mark.parametrize(
    ("prior", "own"),
    [
        (priors.OverallSurvival(EQUATION), {(5, None)}),
        (priors.OverallSurvival(CRUDE), {(2, None), (5, None)}),
        (priors.OverallSurvival(priors.RiskScore("x0")), set()),
        (priors.ForCauses(EQUATION, 2, incidence=True), {(5, 2)}),
        (priors.ForCauses(CRUDE, 1, incidence=True), {(2, 1), (5, 1)}),
        (priors.ForCauses(EQUATION, 2), set()),
        (priors.ForCauses(TRUTH, [2, 1]), {(time, cause) for time in (2, 5) for cause in (None, 1, 2)}),
    ],
)
def test_the_risks_called_the_priors_own_are_those_that_the_outcomes_do_not_move(prior, own):
    curves = priors.as_curves(prior, X, Y)
    on_others = priors.as_curves(prior, X, Y, np.arange(1000) < 200)
    for time in (2, 5):
        for cause in (None, 1, 2):
            unmoved = np.allclose(curves.risk(time, cause), on_others.risk(time, cause), atol=1e-6)
            assert curves.origin.is_own(time, cause) == unmoved == ((time, cause) in own)


@dataclass
class SawTheseEvents:
    """A memory that knows its rows only by their exact times and events."""

    time: np.ndarray
    ended: np.ndarray

    def __getitem__(self, rows):
        return SawTheseEvents(self.time[rows], self.ended[rows])

    def share_seen(self, outcome):
        return float(np.allclose(outcome.time, self.time) and np.array_equal(outcome.event > 0, self.ended))


@pytest.mark.parametrize(
    ("adapt", "ended"), [(priors.OverallSurvival, Y["event"] > 0), (lambda p: priors.ForCauses(p, 2), Y["event"] == 2)]
)
def test_the_memory_and_each_rows_end_come_through(adapt, ended):
    ends = np.linspace(3, 10, 1000)
    inner = CRUDE.with_origin(Origin(SawTheseEvents(Y["time"].to_numpy(), ended.to_numpy()), known_until=ends))
    months = Y.assign(time=Y["time"] * 12)
    origin = priors.as_curves(adapt(priors.Converted(inner, "years", "months")), X, months)[:50].origin
    assert origin.share_seen(read_outcome(months[:50])) == 1
    assert origin.share_seen(read_outcome(Y[:50])) == 0
    assert_allclose(origin.known_until, 12 * ends[:50])


LABELLED = ks.outcomes(Y["time"], Y["event"].map({0: "well", 1: "Death", 2: "Relapse"}), censored="well")


def test_a_label_picks_its_cause_however_the_cohort_numbers_them():
    by_number = priors.as_curves(priors.ForCauses(EQUATION, 2), X, Y)
    by_label = priors.ForCauses(EQUATION, " relapse")
    assert_allclose(priors.as_curves(by_label, X, LABELLED).risk(5, 2), by_number.risk(5, 2))
    reordered = ks.outcomes(Y["time"], Y["event"].map({0: 0, 1: "z", 2: "relapse"}), censored=0)
    assert_allclose(priors.as_curves(by_label, X, reordered).risk(5, 1), by_number.risk(5, 2))
    assert priors.Converted(by_label, "days", "years").with_causes(["death", "relapse"]).merged(2) == (0, 1)


@pytest.mark.parametrize(
    ("causes", "message"),
    [("stroke", "no cause 'stroke'.*'death', 'relapse'"), (3, "no cause 3"), (["death", 1], "repeat")],
)
def test_a_cause_that_the_cohort_lacks_is_refused(causes, message):
    with pytest.raises(ValueError, match=message):
        priors.as_curves(priors.ForCauses(EQUATION, causes), X, LABELLED)


@pytest.mark.parametrize(("cause", "number"), [(2, 2), ("2", 1), (3, 2), ("3.0", 2)])
def test_among_codes_a_number_is_a_position_and_text_is_a_code(cause, number):
    assert find_cause(cause, [2, 3]) == number


def test_a_fit_numbers_the_labels_before_it_asks_which_causes_the_prior_tells_apart():
    assert Teacher(priors.ForCauses(EQUATION, "relapse"), X, read_outcome(LABELLED)).merged == (0, 1)


def test_curves_that_come_from_outcomes_keep_their_labels():
    for curves in (
        ks.marginal_curves(LABELLED),
        priors.as_curves(priors.ForCauses(CRUDE, "relapse"), X, LABELLED),
        priors.as_curves(priors.OverallSurvival(CRUDE), X, LABELLED),
    ):
        assert_allclose(curves.risk(5, "relapse"), curves.risk(5, 2))


@pytest.mark.filterwarnings("ignore:Some figures")
def test_a_cause_that_no_model_predicts_is_not_scored_by_default():
    curves = priors.as_curves(priors.ForCauses(CRUDE, "relapse", incidence=True), X, LABELLED)
    assert set(ks.evaluate(LABELLED, curves, [5])["cause"]) == {2}
    assert set(ks.evaluate(LABELLED, {"prior": curves, "truth": TRUTH}, [5])["cause"]) == {1, 2}
    with pytest.raises(ValueError, match="nothing of cause 'death'"):
        ks.evaluate(LABELLED, curves, [5], cause="death")
