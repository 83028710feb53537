"""Columns that give the outcome away, and strong or odd ones that do not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr

import kerassurv as ks
from tests.cohorts import clinic

X, Y = clinic(500, seed=2)
DAYS = Y["time"]
DIED = Y["event"] == 1
RNG = np.random.default_rng(2)


def sometimes(share):
    return RNG.random(len(X)) < share


LEAKS = {
    "the time with gaps": (DAYS / 7).mask(sometimes(0.4)),
    "whole years": np.floor(DAYS / 365),
    "its log, reversed": -np.log(DAYS),
    "bands of it, as text": pd.cut(DAYS, [0, 180, 365, 730, 1460, np.inf]).astype(str),
    "the time of the dead only": DAYS.where(DIED),
    "the time of the living only": DAYS.where(~DIED),
    "a count of visits": RNG.poisson(DAYS / 90),
    "a running cost": DAYS * RNG.lognormal(3, 0.4, len(X)),
    "the time to relapse": DAYS * np.where(sometimes(0.4), RNG.random(len(X)), 1),
    "the age at last contact": X["age"] + DAYS / 365.25,
    "the event as 1 and 2": 1 + DIED,
    "the event with slips": DIED ^ sometimes(0.01),
    "the event with gaps": (1.0 * DIED).mask(sometimes(0.3)),
    "the event in several codes": np.where(DIED, RNG.choice([1, 3, 5], len(X)), RNG.choice([2, 4], len(X))),
    "a cause of death": pd.Series(RNG.choice(["heart", "cancer"], len(X))).where(DIED),
    "death from one disease": DIED & (X.index % 10 < 7),
    "whether there was a necropsy": np.where(DIED & (X.index % 2 == 0), "yes", "no"),
    "a necropsy's result": pd.Series(RNG.normal(size=len(X))).where(DIED & sometimes(0.5)),
}


@pytest.mark.parametrize("leak", LEAKS)
def test_a_leak_is_named(leak):
    found = ks.check(X.assign(added=LEAKS[leak]), Y)
    assert found["column"].tolist() == ["added"]
    assert "must be known when follow-up starts" in found["remedy"][0]


def test_one_of_two_causes_is_a_leak_too():
    features, y, _ = ks.datasets.competing_risks(400)
    assert ks.check(features.assign(relapsed=y["event"] == 2), y)["column"].tolist() == ["relapsed"]


def test_a_leak_is_found_among_thousands_of_columns_and_nothing_else_is():
    genes = pd.DataFrame(RNG.normal(size=(80, 3_000))).add_prefix("gene")
    assert ks.check(genes, Y[:80]).empty
    assert ks.check(genes.assign(months=(DAYS / 30).round()), Y[:80])["column"].tolist() == ["months"]


def test_the_date_of_enrolment_in_a_study_that_closed_on_one_day_passes():
    enrolled = RNG.uniform(0, 2_000, len(X))
    time = RNG.exponential(1_500, len(X))
    y = ks.outcomes(np.minimum(time, 2_100 - enrolled), time < 2_100 - enrolled)
    assert ks.check(X.assign(enrolled=enrolled), y).empty


def test_the_date_of_enrolment_passes_where_the_close_cuts_off_most_events(rng):
    days_to_close = rng.lognormal(5, 0.8, 4_000)
    enrolled = 18_000 - days_to_close
    time = rng.weibull(1.5, 4_000) * 1_500
    y = ks.outcomes(np.minimum(time, days_to_close), time < days_to_close)
    died = y["event"].to_numpy() == 1
    assert spearmanr(enrolled[died], y["time"][died]).statistic < -0.65
    assert ks.check(pd.DataFrame({"enrolled": enrolled}), y).empty


def test_a_column_that_follows_the_time_in_opposite_ways_passes(rng):
    # Those enrolled late are censored early, and a better treatment puts off their events.
    enrolled = rng.uniform(0, 1, len(X))
    censored_at = 3_000 * (1.2 - enrolled) * rng.lognormal(0, 0.3, len(X))
    event_at = 300 * np.exp(2 * enrolled) * rng.lognormal(0, 0.4, len(X))
    y = ks.outcomes(np.where(DIED, event_at, censored_at), DIED)
    assert ks.check(X.assign(enrolled=enrolled), y).empty


def test_a_few_subjects_many_rows_are_no_evidence_of_a_leak(rng):
    subject = np.repeat(np.arange(8), 40)
    # Among eight subjects, one of many columns tells the event by chance.
    columns = rng.normal(size=(8, 200))[subject] + rng.normal(0, 0.01, (320, 200))
    y = ks.outcomes(rng.uniform(1, 9, 8)[subject], subject % 2, subject=subject)
    assert not ks.check(columns, y)["remedy"].str.contains("follow-up starts").any()


def test_the_age_at_entry_passes_on_the_scale_of_age_but_the_age_at_exit_does_not():
    y = ks.outcomes(X["age"] + DAYS / 365.25, DIED, entry=X["age"])
    assert ks.check(X, y).empty
    assert ks.check(X.assign(last=y["time"].round(1)), y)["column"].tolist() == ["last"]


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10_000), st.floats(0.5, 2), st.sampled_from([60, 300, 2_000]), st.floats(0.3, 5))
def test_a_strong_honest_predictor_passes(seed, effect, rows, study_length):
    rng = np.random.default_rng(seed)
    marker = rng.normal(size=rows)
    time = rng.exponential(np.exp(-effect * marker))
    closed = rng.uniform(0, study_length, rows)
    y = ks.outcomes(np.minimum(time, closed), time < closed)
    assert ks.check(pd.DataFrame({"marker": marker, "high": marker > 0}), y).empty


def test_two_columns_give_the_time_away_through_gaps_and_as_dates_in_digits(rng):
    last = (X["age"] + DAYS / 365.25).mask(rng.random(len(X)) < 0.25)
    assert ks.check(X.assign(last=last), Y)["column"].tolist() == ["last"]
    first = pd.Timestamp("2000") + pd.to_timedelta(pd.Series(rng.integers(0, 9_000, len(X))), "D")
    dates = {"first": first, "last": first + pd.to_timedelta(DAYS, "D")}
    digits = {name: each.dt.strftime("%Y%m%d").astype(int) for name, each in dates.items()}
    assert ks.check(X.assign(**digits), Y)["column"].tolist() == ["last"]


@pytest.mark.parametrize(("hazard_ratio", "longer_by"), [(60, 0), (1, 50)], ids=["a grave stage", "an early era"])
def test_a_sound_group_in_which_nobody_is_censored_passes(hazard_ratio, longer_by, rng):
    group = np.arange(600) < 200
    time = rng.exponential(np.where(group, 1 / hazard_ratio, 1))
    closed = rng.uniform(0.2, 1.5, 600) + longer_by * group
    assert (time < closed)[group].all()
    assert ks.check(pd.DataFrame({"group": group}), ks.outcomes(np.minimum(time, closed), time < closed)).empty
