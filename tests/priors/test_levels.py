"""A level that is spelled another way is refused, and one that is simply absent is not."""

import re

import numpy as np
import pytest

import kerassurv as ks
from tests.priors.shared import score

# What the equation looks for, and what the cohort has in its place.
NEAR_MISSES = [
    (">50", "> 50"),
    (">50", "≥50"),
    (">50", "50+"),
    (">50", ">50 mm"),
    (">50", "over 50"),
    ("<=20", "≤ 20"),
    ("20-50", "20 - 50"),
    ("20-50", "20\N{EN DASH}50"),
    ("20-50", "20 to 50"),
    ("20-50", "21-50"),
    ("m", "male"),
    ("female", "f"),
    ("female", "woman"),
    ("female", "femle"),
    ("male", "mael"),
    ("current", "curent"),
    ("current", "current smoker"),
    ("squamous", "sqamous"),
    ("squamous", "squamus"),
    ("former", "formar"),
    ("non-smoker", "nonsmoker"),
    ("small_cell", "small cell"),
    ("post", "postmenopausal"),
    ("iii", "3"),
    ("iii", "stage iii"),
    ("t1", "t 1"),
    ("g3", "3"),
    ("yes", "true"),
    ("yes", "y"),
    ("positive", "+"),
    ("élevé", "eleve"),
    ("african american", "aa"),
    ("b", "arm b"),
    ("unknown", "unkown"),
]
# What the equation looks for, and a different level that the cohort has.
DIFFERENT = [
    ("iii", "ii"),
    ("ii", "i"),
    ("iv", "vi"),
    ("iiia", "iiib"),
    ("stage iii", "stage ii"),
    ("t1", "t2"),
    ("t1a", "t1b"),
    ("t1", "tis"),
    ("10", "1"),
    ("female", "male"),
    ("male", "female"),
    ("m", "f"),
    ("m", "missing"),
    ("woman", "man"),
    (">50", "<=50"),
    (">50", "20-50"),
    ("20-50", "50-80"),
    ("1-2", "2-3"),
    ("her2+", "her2-"),
    ("hr+/her2-", "hr-/her2-"),
    ("er-/pr+/her2-", "er+/pr-/her2-"),
    ("surgery", "surgery and chemo"),
    ("never", "ever"),
    ("smoker", "non-smoker"),
    ("smoker", "nonsmoker"),
    ("yes", "no"),
    ("no", "not known"),
    ("high", "very high"),
    ("high", "high-intermediate"),
    ("a", "ab"),
    ("luma", "lumb"),
    ("arm a", "arm b"),
    ("typical", "atypical"),
    ("stemi", "nstemi"),
    ("dcis", "lcis"),
    ("aml", "all"),
    ("microscopic", "macroscopic"),
]


@pytest.mark.parametrize(("theirs", "ours"), NEAR_MISSES)
def test_a_near_miss_names_both_spellings(theirs, ours):
    terms = {f"kind == {theirs!r}": 1, "kind == 'zzz'": 2}
    for column in ([ours], [ours, "zzz"] * 30):
        with pytest.raises(ValueError, match=re.escape(f"{theirs!r} in column 'kind', which has {ours!r}")):
            score(terms, {"kind": column})
    assert score(terms, {"kind": [ours]}, levels={"kind": [theirs, ours, "zzz"]}) == 0


@pytest.mark.parametrize(("theirs", "ours"), DIFFERENT)
def test_a_cohort_may_lack_a_level(theirs, ours):
    terms = {f"kind == {theirs!r}": 1, "kind == 'zzz'": 2}
    assert score(terms, {"kind": [ours]}) == 0
    assert score(terms, {"kind": [ours] * 60}).sum() == 0
    assert score(terms, {"kind": [ours, "zzz"] * 30}).sum() == 60


@pytest.mark.parametrize(("theirs", "ours"), [("III", ["I", "II"]), ("T3", ["T1", "T2"]), (">50", ["<=20", "20-50"])])
def test_a_cohort_may_lack_the_only_level(theirs, ours):
    assert not score({f"kind == {theirs!r}": 1}, {"kind": ours * 50}).any()


def test_two_spellings_in_one_column():
    with pytest.raises(ValueError, match="'>50' in column 'size', which has '> 50'"):
        score({"size == '>50'": 1}, {"size": [">50", "> 50"]})


def test_levels_that_the_equation_tells_apart_are_different():
    assert score({"t == 'T1'": 1, "t == 'T1a'": 2}, {"t": ["T1a"]}) == 2


def test_a_cohort_coded_otherwise_is_refused(gbsg):
    X = gbsg[0]
    with pytest.raises(ValueError, match="do not include 'large'"):
        ks.priors.load(ks.datasets.prior_file()).risk(X.replace(">50", "large"))
    for rows in (X, X[:1]):
        with pytest.raises(ValueError, match="looks for 'post' in column 'meno'"):
            score({"meno == 'post'": 1}, rows)
    with pytest.raises(ValueError, match="holds only 'big', 'small'"):
        score({"size == '>50'": 1}, {"size": np.tile(["big", "small"], 10)})
