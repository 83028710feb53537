"""From `X` and `y` to a cohort that is fit to train on, or to everything that is wrong with them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from kerassurv._core.alignment import check_same_rows, numbered
from kerassurv._core.fingerprint import Fingerprint, hash_rows
from kerassurv._core.outcome import Outcome, as_series, read_outcome
from kerassurv._core.problems import Option, Problem, collecting, refuse, warn_of
from kerassurv._core.subjects import join, read_subjects
from kerassurv._core.types import Column, Features, Outcomes
from kerassurv._intake.blocks import Blocks, check_empty_rows, read_number_block, stack_codes
from kerassurv._intake.columns import is_nominal, note_ambiguous_numerals
from kerassurv._intake.copies import cluster_duplicates
from kerassurv._intake.frames import as_table, refuse_repeated_names
from kerassurv._intake.incomplete_rows import find_rows_to_drop
from kerassurv._intake.leakage import Candidates, find_leaks, find_leaks_in_last_rows, sample_for_leaks
from kerassurv._intake.levels import (
    Labels,
    Nominal,
    check_size,
    check_training_levels,
    learn_levels,
    note_rare_levels,
    note_spellings,
)
from kerassurv._intake.notes import note_sheet_errors
from kerassurv._intake.numeric import NumericColumns, Scales
from kerassurv._intake.options import DEFAULT_OPTIONS, DataOptions
from kerassurv._intake.people import are_groups_people, identify_people, select_people
from kerassurv._intake.population import Population
from kerassurv._intake.profile import Profile, has_names
from kerassurv._intake.repeated_rows import (
    changing_columns,
    check_carried_outcomes,
    check_start_stop,
    first_and_last_rows,
    with_evident_subjects,
)
from kerassurv._intake.training_values import check_times
from kerassurv._intake.trust import Trust, Trusted

_FEWEST_EVENTS_OF_A_CAUSE = 3


@dataclass(frozen=True)
class TrainingCohort:
    """A checked table and its outcomes. Duplicate rows are one subject.

    Sampling weights that are not 0 have a mean of 1. Frequency weights are as given. `outcome.subject` holds the
    clusters of the folds and standard errors. `people` numbers each row's person, or is None if each row is one.
    """

    blocks: Blocks
    outcome: Outcome
    profile: Profile
    scales: Scales
    nominal: list[Nominal]
    options: DataOptions
    people: np.ndarray | None = None

    @property
    def people_count(self) -> int:
        return replace(self.outcome, subject=self.people).subject_count


class Beside(NamedTuple):
    """The arrays beside a table, as `numbers` that tell their rows apart, with the name of each column's array."""

    names: list[str]
    numbers: np.ndarray


def read_cohort(
    X: Features,
    y: Outcomes,
    sample_weight: Column | None = None,
    groups: Column | None = None,
    trusted: Trusted = (),
    options: DataOptions = DEFAULT_OPTIONS,
) -> TrainingCohort:
    """Raises every problem at once, and warns of what is only worth knowing."""
    cohort, problems = inspect_cohort(X, y, sample_weight, groups, trusted, options=options)
    refuse(problems)
    warn_of(problems)
    assert cohort is not None
    return cohort


def read_together(
    X: Features, y: Outcomes, sample_weight: Column | None, weight_type: str | None = None
) -> tuple[pd.DataFrame, Outcome]:
    """Features and outcomes, checked only to be for the same rows."""
    table = as_table(X)
    outcome = read_outcome(y, sample_weight, weight_type)
    if len(table) != len(outcome):
        raise ValueError(f"`X` has {len(table):,} rows, but `y` has {len(outcome):,}.")
    check_same_rows(X, y, "`X` and `y`")
    return table, outcome


# R writes a gap as a signalling NaN, of which NumPy would warn.
@np.errstate(invalid="ignore")
def inspect_cohort(
    X: Features,
    y: Outcomes | None,
    sample_weight: Column | None = None,
    groups: Column | None = None,
    trusted: Trusted = (),
    beside: Beside | None = None,
    features_only: bool = False,
    options: DataOptions = DEFAULT_OPTIONS,
) -> tuple[TrainingCohort | None, list[Problem]]:
    """The cohort, if nothing blocks it, and every problem. Without usable outcomes the features are still checked."""
    table = as_table(X)
    beside = beside or Beside([], np.zeros((len(table), 0), np.float32))
    if not (table.shape[1] or beside.names) or not len(table):
        raise ValueError(f"`X` has no {'rows' if table.shape[1] else 'columns'}.")
    trust = Trust.of(trusted, list(table.columns))
    problems: list[Problem] = []
    given = stretches = subject = None
    if not features_only:
        with collecting(problems):
            given, stretches, subject = _read_outcome(X, y, sample_weight, options.weight_type, groups, problems)

    with collecting(problems):
        refuse_repeated_names(table)
    names, numbers, labels = _read_columns(table, trust, problems)
    problems += note_sheet_errors(table)
    if given is not None and options.missing_strategy == "drop":
        is_dropped, found = find_rows_to_drop(names, numbers, labels, given, table.index)
        problems += found
        given = replace(given, weight=np.where(is_dropped, 0.0, given.weight))
        stretches = None if stretches is None else replace(stretches, weight=given.weight)
    if given is None:
        time, event, entry = np.zeros((3, len(table)))
        outcome = Outcome(time, event, entry, np.ones(len(table)), numbered(1))
    elif stretches is not None:
        # Equal rows of different subjects are the rule here, and a subject's own copy is an overlap.
        outcome = given
        problems += check_start_stop(stretches, table.index)
    elif groups is not None or "subject" in getattr(y, "columns", ()) or isinstance(y, Outcome):
        # The caller has said which rows belong together.
        outcome = given
    else:
        positions = stack_codes([each.positions for each in labels], len(table))
        outcome = cluster_duplicates([beside.numbers, numbers, positions], given, table.index, problems)
        subject = outcome.subject
    rows = outcome.expanded_rows
    person = identify_people(outcome, subject)
    people = select_people(person, rows)

    unread = {problem.column for problem in problems if problem.blocks} & set(names)
    numeric = NumericColumns(names, numbers, table.index, rows, people, options.min_frequency)
    summary, scales = numeric.survey(trust.checked(names), problems)
    nominal = [learn_levels(each, rows, people, options.min_frequency) for each in labels]
    for each, learned in zip(labels, nominal, strict=True):
        found = _check_labels(each, rows, people, trust)
        if each.name not in trust and not any(problem.blocks for problem in found):
            found += note_rare_levels(each, learned, rows, options.min_frequency)
        problems += found
    if not trust.everything and not unread and not beside.names:
        problems += check_empty_rows(numbers, labels, table.index, outcome.weight > 0)
    if given is not None:
        problems += _check_leaks(names, numbers, labels, outcome, stretches, trust, problems)
        problems += [] if trust.everything else check_carried_outcomes(outcome[rows])
        problems += [] if trust.everything else check_times(outcome.time * (outcome.weight > 0), table.index)
        problems += _note_rare_causes(outcome[rows])
    if any(problem.blocks for problem in problems):
        return None, problems

    codes = [each.codes(learned.levels, learned.rule) for each, learned in zip(labels, nominal, strict=True)]
    blocks = Blocks(numbers, stack_codes(codes, len(table)))
    used = np.flatnonzero(outcome.weight)
    fingerprint = Fingerprint.of(hash_rows(beside.numbers, *blocks)[used], outcome[used], select_people(person, used))
    levels = {each.name: each.levels for each in nominal}
    population = Population.of(blocks, rows, people, summary, scales, levels)
    changing = []
    if stretches is not None:
        in_use = [block[rows] for block in (beside.numbers, *blocks)]
        changing = list(dict.fromkeys(changing_columns([*beside.names, *names, *levels], in_use, stretches[rows])))
    rules = {each.name: each.rule for each in nominal}
    columns = list(table.columns)
    profile = Profile(columns, has_names(X), names, summary, levels, rules, fingerprint, population, changing)
    if outcome.weight_type == "sampling":
        # With a mean weight of 1, the scale of the weights cannot pass for more evidence.
        outcome = replace(outcome, weight=outcome.weight / outcome.weight[rows].mean())
    return TrainingCohort(blocks, outcome, profile, scales, nominal, options, person), problems


def with_numbers(cohort: TrainingCohort, names: list[str], numbers: np.ndarray) -> TrainingCohort:
    """The cohort with more numeric columns after its own. They were worked out, so they are not checked."""
    rows = cohort.outcome.expanded_rows
    names = [*cohort.profile.numeric, *names]
    own = cohort.blocks.numbers
    blocks = Blocks(np.hstack([own, numbers]) if own.size else numbers, cohort.blocks.codes)
    people = select_people(cohort.people, rows)
    columns = NumericColumns(
        names, blocks.numbers, pd.RangeIndex(len(numbers)), rows, people, cohort.options.min_frequency
    )
    summary, scales = columns.survey(np.zeros(len(names), bool), [])
    levels, rules = cohort.profile.levels, cohort.profile.level_rules
    profile = Profile([*names, *levels], True, names, summary, levels, rules, None, changing=cohort.profile.changing)
    return replace(cohort, blocks=blocks, profile=profile, scales=scales)


def _read_outcome(
    X: Features,
    y: Outcomes,
    sample_weight: Column | None,
    weight_type: str | None,
    groups: Column | None,
    problems: list[Problem],
) -> tuple[Outcome, Outcome | None, np.ndarray | None]:
    """The outcomes; and again if they are start/stop rows, with the subjects whose stretches they are.

    The third result numbers each row's subject, without those `groups` that are clusters of several subjects.
    """
    own = read_together(X, y, sample_weight, weight_type)[1]
    own.require_events()
    own.require_weight_type()
    joined = own if groups is None else _with_groups(own, X, groups)
    if own.is_start_stop:
        return joined, own, own.subject
    # A cluster's members can follow each other by chance, but most of them do not meet end to end.
    if joined.is_start_stop and joined.succession.meet.mean() > 0.5:
        joined = replace(joined, has_row_frequencies=False)
        return joined, joined, joined.subject
    evident = own if "subject" in getattr(y, "columns", ()) else with_evident_subjects(own, problems)
    if evident is own:
        return joined, None, joined.subject if joined is not own and are_groups_people(joined) else own.subject
    subject = join(joined.subject, evident.subject_numbers)
    return replace(evident, subject=subject, has_inferred_subjects=groups is None), evident, evident.subject


def _with_groups(outcome: Outcome, X: Features, groups: Column) -> Outcome:
    if np.shape(groups) != (len(outcome),):
        raise ValueError(f"`groups` needs one label for each of {len(outcome):,} rows. Its shape: {np.shape(groups)}")
    check_same_rows(X, groups, "`X` and `groups`")
    grouped = replace(outcome, subject=join(outcome.subject, read_subjects(as_series(groups, "groups"))))
    # A frequency adds subjects to a cluster, and does not repeat the cluster.
    return replace(grouped, has_row_frequencies=grouped.subject_count < outcome.subject_count)


def _read_columns(
    table: pd.DataFrame, trust: Trust, problems: list[Problem]
) -> tuple[list[str], np.ndarray, list[Labels]]:
    """The numeric columns' names and numbers, and the nominal columns."""
    if table.columns.has_duplicates:
        table = table.loc[:, ~table.columns.duplicated(keep=False)]
    names = []
    labels = []
    for name, dtype in table.dtypes.items():
        if dtype.kind in "biuf":
            names.append(name)
            continue
        with collecting(problems, name):
            if is_nominal(table[name]):
                labels.append(Labels.of(table[name]))
            else:
                names.append(name)
                problems += [] if name in trust else note_ambiguous_numerals(table[name])
    return names, read_number_block(table, names, problems), labels


def _check_labels(labels: Labels, rows: np.ndarray, people: np.ndarray | None, trust: Trust) -> list[Problem]:
    problems = [] if labels.name in trust else list(check_training_levels(labels, rows, people))
    if any(problem.blocks for problem in problems):
        return problems
    with collecting(problems, labels.name):
        check_size(labels)
        problems += note_spellings(labels)
    return problems


def _check_leaks(
    names: list[str],
    numbers: np.ndarray,
    labels: list[Labels],
    outcome: Outcome,
    stretches: Outcome | None,
    trust: Trust,
    found: list[Problem],
) -> list[Problem]:
    # A column that is to be dropped anyway needs no second reason.
    condemned = {problem.column for problem in found if problem.options[:1] == [Option("drop", (problem.column,))]}
    checked = [number for number, name in enumerate(names) if name not in trust and name not in condemned]
    labels = [each for each in labels if each.name not in trust and each.name not in condemned]
    if not checked and not labels:
        return []

    def candidates(rows: np.ndarray) -> tuple[Candidates, Candidates]:
        as_numbers = Candidates([names[number] for number in checked], numbers[rows][:, checked].astype(np.float64))
        positions = stack_codes([each.positions[rows] for each in labels], len(rows))
        return as_numbers, Candidates([each.name for each in labels], positions)

    if stretches is None:
        rows = sample_for_leaks(outcome, len(checked) + len(labels))
        return find_leaks(*candidates(rows), outcome[rows])

    # A subject's first row and its whole follow-up make an ordinary cohort. Its last row may track the time.
    first, last = first_and_last_rows(stretches)
    whole = replace(stretches[last], entry=stretches.entry[first], subject=None)
    some = sample_for_leaks(whole, len(checked) + len(labels))
    at_the_start = find_leaks(*candidates(first[some]), whole[some])
    named = {problem.column for problem in at_the_start}
    at_the_end = find_leaks_in_last_rows(*candidates(last[some]), stretches[last[some]])
    return at_the_start + [problem for problem in at_the_end if problem.column not in named]


def _note_rare_causes(outcome: Outcome) -> Iterator[Problem]:
    counts = np.bincount(outcome.event, minlength=outcome.causes + 1)[1:]
    for label, count in zip(outcome.labels, counts, strict=True):
        if outcome.causes > 1 and 0 < count < _FEWEST_EVENTS_OF_A_CAUSE:
            yield Problem(f"Cause {label!r} has only {count} event(s).", ("Is that code a slip?",), blocks=False)
