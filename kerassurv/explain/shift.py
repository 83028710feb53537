"""Whether new rows are like the subjects that a model was fitted on, column by column.

Means are compared by their standardised difference, and shares by Cohen's h: the difference of `2 asin(sqrt(share))`.
Both are in standard deviations, and have a variance of about `1 / n1 + 1 / n2`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from kerassurv._core.alignment import check_same_rows
from kerassurv._core.outcome import as_series
from kerassurv._core.problems import refuse
from kerassurv._core.subjects import count_by, read_subjects
from kerassurv._core.types import Column, Features, FittedNet
from kerassurv._intake.blocks import Blocks
from kerassurv._intake.frames import as_table
from kerassurv._intake.numeric import NumericColumns
from kerassurv._intake.population import Population, storable_share
from kerassurv._intake.profile import Profile
from kerassurv.explain.inspection import population_of, profile_of, require_a_table
from kerassurv.metrics.cohort import normal_quantile

FEWEST_SUBJECTS = 10
SMALLEST_SHIFT = 0.2
MEAN = "mean"
MISSING = "missing"
MISSING_OR_OTHER = "missing or another level"
OUTSIDE = "outside the training range"
_FALSE_ALARMS = 0.05


class _Comparison(NamedTuple):
    """`z` is the shift in standard errors."""

    column: str
    term: str
    training: float
    new: float
    shift: float
    se: float
    z: float


def population_shift(net: FittedNet, X: Features, subject: Column | None = None) -> pd.DataFrame:
    """New rows beside the model's training cohort, the largest shift first.

    A shift need not make the predictions wrong, but scores from the training cohort say less about these rows. No
    outcome is used, so it cannot see a change in what a value means for the risk.

    Args:
        net: A fitted `SurvivalNet`.
        X: The new rows, `(rows, columns)`, of at least 10 subjects.
        subject: Each row's subject, if some have several rows.

    Returns:
        One row for each `term` of each `column`: a number's mean, and the shares of each level, of gaps, and of values
        outside the training range. It has the `training` and the `new` figure, the `shift` in standard deviations,
        and its `se`. `moved` marks a shift of 0.2 or more that chance is unlikely to give anywhere in the table.
        A figure that is one or two subjects', or that the model's file lacks, is NaN.

    Example:
        >>> net = ks.SurvivalNet(epochs=1, repeats=1).fit(*ks.datasets.load("rotterdam"))
        >>> X, _ = ks.datasets.load("gbsg")
        >>> ks.explain.population_shift(net, X).head(1)[["column", "term", "training", "new", "moved"]].round(2)
          column  term  training   new  moved
        0  grade  mean      2.73  2.23   True
    """
    require_a_table(net, "population_shift")
    profile = profile_of(net)
    if profile is None:
        raise ValueError(f"Only a fitted SurvivalNet knows its training cohort. Received: {type(net).__name__}")
    blocks, problems = profile.read(X, "all")
    refuse(problems)
    assert blocks is not None
    people = _read_people(X, subject)
    training = population_of(net)
    new = _describe(profile, blocks, people)

    numbers = _compare_numbers(profile, training, new, _shares_outside(profile, blocks, people, new.subjects))
    table = pd.DataFrame([*numbers, *_compare_levels(profile, training, new)], columns=_Comparison._fields)
    beyond_chance = table.pop("z").abs() > normal_quantile(1 - _FALSE_ALARMS / max(len(table), 1))
    table["moved"] = beyond_chance & (table["shift"].abs() >= SMALLEST_SHIFT)
    return table.sort_values("shift", key=np.abs, ascending=False, kind="stable", ignore_index=True)


def _read_people(X: Features, subject: Column | None) -> np.ndarray | None:
    rows = len(as_table(X))
    people = None if subject is None else read_subjects(as_series(subject, "subject"))
    if people is not None and len(people) != rows:
        raise ValueError(f"`subject` has {len(people):,} values, but there are {rows:,} rows.")
    check_same_rows(X, subject, "`X` and `subject`")
    count = rows if people is None else len(pd.unique(people))
    if count < FEWEST_SUBJECTS:
        raise ValueError(f"A population takes at least {FEWEST_SUBJECTS} subjects, but `X` has {count}.")
    return people


def _describe(profile: Profile, blocks: Blocks, people: np.ndarray | None) -> Population:
    """As the training rows were described, so that those very rows show no shift."""
    index = pd.RangeIndex(len(blocks.numbers))
    rows = index.to_numpy()
    columns = NumericColumns(profile.numeric, blocks.numbers, index, rows, people)
    with np.errstate(invalid="ignore"):
        summary, scales = columns.survey(np.zeros(len(profile.numeric), bool), [])
    return Population.of(blocks, rows, people, summary, scales, profile.levels)


def _shares_outside(profile: Profile, blocks: Blocks, people: np.ndarray | None, subjects: float) -> np.ndarray:
    outside = (blocks.numbers < profile.summary.lowest) | (blocks.numbers > profile.summary.highest)
    counts = np.array([count_by(column.astype(int), people, 2)[1] for column in outside.T])
    return storable_share(counts, subjects)


def _compare_numbers(
    profile: Profile, training: Population, new: Population, outside: np.ndarray
) -> Iterator[_Comparison]:
    for number, name in enumerate(profile.numeric):
        yield _compare_means(name, number, training, new)
        if training.gaps[number] > 0 or new.gaps[number] > 0:
            yield _compare_shares(name, MISSING, training.gaps[number], new.gaps[number], training, new)
        if outside[number] > 0:
            yield _compare_shares(name, OUTSIDE, 0.0, outside[number], training, new)


def _compare_levels(profile: Profile, training: Population, new: Population) -> Iterator[_Comparison]:
    for (name, levels), before, now in zip(profile.levels.items(), training.shares, new.shares, strict=True):
        terms = [MISSING_OR_OTHER, *(f"is {level}" for level in levels)]
        for term, share_before, share_now in zip(terms, before, now, strict=True):
            if share_before > 0 or share_now > 0:
                yield _compare_shares(name, term, share_before, share_now, training, new)


@np.errstate(divide="ignore", invalid="ignore")
def _compare_means(name: str, number: int, training: Population, new: Population) -> _Comparison:
    both = (training, new)
    means = [each.mean[number] for each in both]
    variances = np.array([each.deviation[number] ** 2 for each in both])
    sizes = np.array([_size(each, new) * (1 - np.nan_to_num(each.gaps[number])) for each in both])
    shift = 0.0 if means[0] == means[1] else (means[1] - means[0]) / np.sqrt(variances.mean())
    # Each side counts as varying at least as much as both do: a rare value may be absent by chance.
    se = np.sqrt(np.sum(np.fmax(variances / variances.mean(), 1) / sizes))
    return _Comparison(name, MEAN, means[0], means[1], shift, se, shift / se)


def _compare_shares(
    name: str, term: str, before: float, now: float, training: Population, new: Population
) -> _Comparison:
    sizes = np.array([_size(training, new), new.subjects])
    se = np.sqrt(np.sum(1 / sizes))
    if np.isnan(before) and np.isnan(training.subjects):
        return _Comparison(name, term, before, now, np.nan, np.nan, np.nan)
    # A share that is withheld is one or two subjects'.
    counts = np.nan_to_num(sizes * [before, now], nan=1.5)
    (shift,) = np.diff(_arcsine(counts / sizes))
    # Anscombe's correction keeps the variance right for small counts.
    (steadied,) = np.diff(_arcsine((counts + 3 / 8) / (sizes + 3 / 4)))
    return _Comparison(name, term, before, now, shift, se, steadied / se)


def _size(population: Population, new: Population) -> float:
    """A cohort of unknown size is taken to be as large as the new one."""
    return new.subjects if np.isnan(population.subjects) else population.subjects


def _arcsine(share: np.ndarray) -> np.ndarray:
    return 2 * np.arcsin(np.sqrt(np.minimum(share, 1)))
