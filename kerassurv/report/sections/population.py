"""The scored rows beside each model's training cohort."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from kerassurv import plots
from kerassurv.explain import population_shift
from kerassurv.explain.inspection import population_of, profile_of
from kerassurv.explain.shift import FEWEST_SUBJECTS, MEAN, SMALLEST_SHIFT
from kerassurv.metrics.cohort import count_subjects
from kerassurv.report import phrases
from kerassurv.report.evidence import Evidence
from kerassurv.report.parts import Figure, Part, Table, Text
from kerassurv.report.pictures import as_svg
from kerassurv.report.sources import Source

_MOST_NAMED = 3
_MOST_SHOWN = 30


def population(evidence: Evidence) -> Iterator[Part]:
    for source in evidence.sources:
        who = evidence.who(source.name)
        if source.model is None:
            continue
        if profile_of(source.model) is None:
            yield Text(f"{who} holds no description of its own cohort. Compare the table above with its paper's.")
        elif count_subjects(evidence.cohort.outcome) < FEWEST_SUBJECTS:
            yield Text(f"{who} cannot be compared with fewer than {FEWEST_SUBJECTS} subjects.")
        else:
            yield from _compared(evidence, source)


def _compared(evidence: Evidence, source: Source) -> Iterator[Part]:
    outcome = evidence.cohort.outcome
    rows_used = outcome.expanded_rows
    shifts = population_shift(source.model, evidence.rows_for(source, rows_used), outcome[rows_used].subject)
    trained = population_of(source.model).subjects
    whose = f"{evidence.who(source.name)} was fitted on "
    whose += "an unrecorded number of subjects." if np.isnan(trained) else f"{trained:,.0f} subjects."
    yield _verdict(shifts, whose)

    shown = shifts.head(_MOST_SHOWN)
    reading = (
        "A shift is in standard deviations: 0.2 is small, 0.5 is moderate and 0.8 is large. Means have their most "
        "extreme values pulled in. A dash is a figure that the model's file lacks, or that is one or two subjects'."
    )
    if len(shifts) > len(shown):
        reading += f" These are the {len(shown)} largest of {len(shifts):,}."
    rows = [
        [row.column, row.term, *_both(row), phrases.figure(row.shift, 2), "yes" if row.moved else ""]
        for row in shown.itertuples()
    ]
    name = f"population shift{evidence.of_model(source.name)}"
    title = f"These rows beside the training cohort{evidence.of_model(source.name)}"
    yield Table(name, title, reading, ["Column", "Term", "Training", "Here", "Shift", "Moved"], rows, shifts, labels=2)
    if np.isfinite(shifts["shift"]).any():
        yield Figure(
            name,
            f"Each column's largest shift{evidence.of_model(source.name)}",
            f"To the right of the line, these rows have more than the training cohort had. A filled dot is a shift "
            f"of {SMALLEST_SHIFT} or more that is beyond chance. The bars are 95% intervals.",
            as_svg(plots.population_shift(shifts)),
        )


def _verdict(shifts: pd.DataFrame, whose: str) -> Text:
    moved = shifts[shifts["moved"]].drop_duplicates("column")
    if moved.empty:
        return Text(
            f"{whose} No column differs from theirs by {SMALLEST_SHIFT} standard deviations, beyond chance.", "No."
        )
    largest = [
        "{} ({}: {} in training, {} here)".format(row.column, row.term.removeprefix("is "), *_both(row))
        for row in moved.head(_MOST_NAMED).itertuples()
    ]
    columns = phrases.counted(shifts["column"].nunique(), "column")
    return Text(
        f"{whose} These rows differ from theirs in {len(moved):,} of {columns}, most in "
        f"{phrases.in_a_sentence(largest)}. That need not make the risks wrong: the calibration below is the test.",
        "Yes.",
    )


def _both(row: pd.Series) -> list[str]:
    written = phrases.measurement if row.term == MEAN else phrases.percent
    return [written(row.training), written(row.new)]
