import numpy as np
import pandas as pd
import pytest

import kerassurv as ks
from kerassurv._core.alignment import check_same_causes
from kerassurv._core.causes import align_causes
from kerassurv._core.outcome import read_outcome


@pytest.mark.parametrize(
    ("event", "censored"),
    [
        ([True, False, True], None),
        ([1.0, 0.0, 1.0], None),
        (["1", " 0", "1"], None),
        ([2, 1, 2], 1),
        (["Dead", "alive ", "dead"], "Alive"),
        (["dead", "lost", "dead"], ["lost", "alive"]),
        (pd.Categorical(["yes", "no", "yes"]), "no"),
    ],
)
def test_every_coding_gives_zero_and_one(event, censored):
    assert ks.outcomes([1, 2, 3], event, censored=censored)["event"].tolist() == [1, 0, 1]


@pytest.mark.parametrize("event", [[1, 2, 2], ["alive", "dead", "dead"]])
def test_unclear_censoring_is_explained(event):
    with pytest.raises(ValueError, match="(?s)'status'.*censored="):
        ks.outcomes([1, 2, 3], pd.Series(event, name="status"))
    with pytest.raises(ValueError, match="censored="):
        read_outcome(pd.DataFrame({"time": [1, 2, 3], "event": event}))


def test_a_checked_table_may_lack_censoring_but_a_recoded_one_is_checked_again():
    assert read_outcome(ks.outcomes([1, 2], [1, 2], censored=0)).causes == 2
    assert read_outcome(ks.outcomes([1, 2, 3], [0, 1, 2]).iloc[:2]).causes == 2
    y = ks.outcomes([1, 2], [0, 1])
    with pytest.raises(ValueError, match="censored="):
        read_outcome(y.assign(event=y["event"] + 1))


def test_a_code_for_unknown_is_not_taken_for_a_ninth_cause():
    with pytest.raises(ValueError, match="If 9 means unknown"):
        ks.outcomes([1, 2, 3], [0, 1, 9])
    assert ks.outcomes([1, 2, 3], [0, 1, 9], causes=[1, 9])["event"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("stray", ["Daed", "dead.", "\uff44ead", "alive!", "alvie"])
def test_a_second_spelling_is_not_taken_for_another_cause(stray):
    status = ["alive", "dead"] * 10 + [stray]
    with pytest.raises(ValueError, match=r"in 1 row \(20\), which looks like another spelling"):
        ks.outcomes(range(1, 22), status, censored="alive")


@pytest.mark.parametrize(
    "words", [("Dead", "Deceased"), ("died", "Death"), ("relapse", "recurred"), ("dead", "Living")]
)
def test_another_word_for_an_outcome_is_not_taken_for_another_cause(words):
    status = ["alive", *words] * 10
    with pytest.raises(ValueError, match="another spelling"):
        ks.outcomes(range(1, 31), status, censored="alive")
    assert ks.outcomes(range(1, 31), status, censored="alive", causes=words)["event"].tolist() == [0, 1, 2] * 10


def test_two_words_for_censoring_may_both_be_named():
    y = ks.outcomes([1, 2, 3], ["alive", "living", "dead"], censored=["alive", "living"])
    assert y["event"].tolist() == [0, 0, 1]


@pytest.mark.parametrize("causes", [("cause 1", "cause 2"), ("stemi", "nstemi"), ("death", "death from cancer")])
def test_causes_with_like_names_are_kept_apart(causes):
    y = ks.outcomes(range(1, 22), ["alive", causes[0]] * 10 + [causes[1]], censored="alive")
    assert y["event"].nunique() == 3


def test_labelled_causes_are_numbered_in_the_order_given():
    y = ks.outcomes([1, 2, 3], ["relapse", "none", "death"], censored="none", causes=["relapse", "death"])
    assert y["event"].tolist() == [1, 0, 2]
    with pytest.raises(ValueError, match="'death'.*neither"):
        ks.outcomes([1, 2], ["relapse", "death"], censored="none", causes=["relapse"])
    with pytest.raises(ValueError, match="'alvie' is not in"):
        ks.outcomes([1, 2], ["alive", "dead"], censored="alvie")


@pytest.mark.parametrize(
    ("value", "problem"),
    [(-1, "negative"), (np.nan, "missing"), (np.inf, "infinite"), ("soon", "not a number")],
)
def test_a_bad_time_names_the_column_and_row(value, problem):
    time = pd.Series([1, value, 3], index=["a", "b", "c"], name="days")
    with pytest.raises(ValueError, match=rf"'days' is .*{problem}.* 1 row \('b'\)"):
        ks.outcomes(time, [1, 0, 1])


def test_other_bad_outcomes():
    with pytest.raises(ValueError, match=r"'entry' must be before 'time'.*\(1\)"):
        ks.outcomes([1, 2], [1, 0], entry=[0, 2])
    with pytest.raises(ValueError, match=r"'event' is missing in 1 row \(1\)"):
        ks.outcomes([1, 2], [1, None])
    with pytest.raises(ValueError, match="'event' holds no events"):
        ks.time_grid(ks.outcomes([1, 2], [0, 0]))
    with pytest.raises(ValueError, match="time has 2, event has 1"):
        ks.outcomes([1, 2], [1])
    with pytest.raises(ValueError, match="different indexes"):
        ks.outcomes(pd.Series([1, 2], [5, 6]), pd.Series([0, 1], [6, 5]))


def test_scikit_survival_arrays():
    outcome = read_outcome(np.array([(True, 2.0), (False, 3.0)], [("Status", "?"), ("Days", "f8")]))
    assert (outcome.time.tolist(), outcome.event.tolist()) == ([2, 3], [1, 0])


@pytest.mark.parametrize("dtype", ["int64", "float32", "Int64", "Float64"])
def test_few_distinct_times_are_the_edges(dtype):
    y = ks.outcomes(pd.Series([0, 0, 1, 2, 7], dtype=dtype), [1, 0, 1, 0, 1])
    assert ks.time_grid(y, 20).tolist() == [0, 1, 2, 7]


@pytest.mark.parametrize("seed", range(20))
def test_a_grid_is_valid_whatever_the_ties(seed):
    rng = np.random.default_rng(seed)
    time = np.where(rng.random(300) < rng.choice([0, 0.9]), 5.0, rng.lognormal(1, 2, 300).round(rng.integers(4)))
    intervals = int(rng.integers(1, 60))
    edges = ks.time_grid(ks.outcomes(time, rng.random(300) < 0.5), intervals)
    assert edges[0] == 0 and edges[-1] == time.max() and (np.diff(edges) > 0).all() and len(edges) <= intervals + 1


def test_a_grid_resolves_both_a_steep_start_and_a_long_tail(rng):
    time = rng.lognormal(0, 2, 5000)
    edges = ks.time_grid(ks.outcomes(time, np.ones(5000)), 20)
    assert len(edges) == 21
    assert (
        np.diff(edges).max() <= 2 * time.max() / 20 + 1e-9 and np.histogram(time, edges)[0].max() <= 2 * 5000 / 20 + 1
    )


@pytest.mark.parametrize("lost", ["Lost to follow-up", "LTFU", "2:Withdrew consent", "pending"])
def test_a_word_for_censoring_is_no_competing_cause_unless_it_is_named_as_one(lost):
    time, status = [1, 2, 3], ["alive", "dead", lost]
    with pytest.raises(ValueError, match="reads as censoring"):
        ks.outcomes(time, status, censored="alive")
    assert ks.outcomes(time, status, censored=["alive", lost])["event"].tolist() == [0, 1, 0]
    assert ks.outcomes(time, status, censored="alive", causes=["dead", lost])["event"].tolist() == [0, 1, 2]
    assert ks.outcomes(time[:2], ["in care", lost], censored="in care")["event"].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("codes", "causes", "events"),
    [
        ([0, 4, 1, 2], [1, 2, 4], [0, 3, 1, 2]),
        ([0, 20, 10, 0], [10, 20], [0, 2, 1, 0]),
        ([0, 2, 2, 0], [2], [0, 1, 1, 0]),
    ],
)
def test_outcomes_noncontiguous_codes_give_occurring_causes(codes, causes, events):
    y = ks.outcomes([1, 2, 3, 4], codes)
    assert (y.attrs["causes"], y["event"].tolist()) == (causes, events)
    assert read_outcome(y[:2]).labels == tuple(causes)


def test_align_causes_subset_of_codes_takes_model_numbers():
    aligned = align_causes(read_outcome(ks.outcomes([1, 2, 3], [0, 4, 2])), [1, 2, 4])
    assert (aligned.labels, aligned.event.tolist()) == ((1, 2, 4), [0, 3, 2])


@pytest.mark.parametrize("codes", [(2,), (1, 3), (2, 3)])
def test_check_same_causes_other_integer_codes_raise(codes):
    with pytest.raises(ValueError, match=r"causes=\[1, 2\]"):
        check_same_causes((1, 2), codes, "The curves'")
