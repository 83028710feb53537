"""Who was scored: the page's opening lines, the rows left out, what happened, and the columns."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from kerassurv.metrics.calibration import observed_with_interval
from kerassurv.metrics.caveats import in_words
from kerassurv.metrics.cohort import Cohort, count_rows, count_subjects
from kerassurv.report import phrases
from kerassurv.report.evidence import Evidence
from kerassurv.report.parts import Cell, Part, Table, Text
from kerassurv.report.sections.characteristics import characteristics

_HELD_OUT = "The figures for {} come from rows that were held out of its fits."
_UNCHECKED = "The figures are fair only if {} was not fitted on these rows."
_NO_OVERLAP = "No overlap was found with the rows that {} was fitted on, though a small one can go unnoticed."


def opening(evidence: Evidence) -> list[Text]:
    outcome = evidence.cohort.outcome
    events = count_subjects(outcome[outcome.event > 0])
    counts = f"{count_rows(outcome):,} rows, {events:,} events."
    if outcome.subject is not None:
        counts = (
            f"{count_rows(outcome):,} rows of {count_subjects(outcome):,} subjects, {events:,} of whom had an event. "
            "Intervals and tests count subjects."
        )
    if evidence.has_sampling_weights:
        counts += " Counts are those of the sample, and estimates use its sampling weights."
    texts = [Text(" ".join([counts, *_on_overlap(evidence)]), style="note")]
    for name, share in evidence.apparent.items():
        warning = (
            f"{evidence.who(name)} was fitted on {in_words(share)} of these rows, so its performance, calibration and "
            "net benefit below are too optimistic. Score other rows, or use cross-validation."
        )
        texts.append(Text(warning, "Apparent scores.", "warning"))
    return texts


def cohort(evidence: Evidence) -> Iterator[Part]:
    if evidence.left_out:
        yield _flow(evidence)
    if not evidence.cohort.outcome.delayed:
        yield Text(_follow_up(evidence))
        yield _outcomes(evidence)
    yield from characteristics(evidence)


def _on_overlap(evidence: Evidence) -> Iterator[str]:
    """One sentence for all the models of which the same is known."""
    names: dict[str, list[str]] = {}
    for source in evidence.sources:
        if source.name not in evidence.apparent:
            sentence = _UNCHECKED if source.curves.origin.memory is None else _NO_OVERLAP
            names.setdefault(_HELD_OUT if source.held_out else sentence, []).append(source.name)
    for sentence, own in names.items():
        which = "the model" if len(own) == 1 else "each model"
        yield sentence.format(which if len(own) == len(evidence.sources) else f"{which} ({', '.join(own)})")


def _flow(evidence: Evidence) -> Table:
    scored = count_rows(evidence.cohort.outcome)
    steps = [
        ("At the start", scored + sum(evidence.left_out.values())),
        *((f"Left out: {reason}", rows) for reason, rows in evidence.left_out.items()),
        ("Scored", scored),
    ]
    return Table(
        "rows",
        "Rows left out, and why",
        "The results hold for those who were left out only if they are like those who were scored.",
        ["", "Rows"],
        [[step, f"{rows:,}"] for step, rows in steps],
        pd.DataFrame(steps, columns=["step", "rows"]),
    )


def _follow_up(evidence: Evidence) -> str:
    table = evidence.cohort.table
    half_censored = np.flatnonzero(table.uncensored(np.arange(len(table.times)) + 1) <= 0.5)
    if not len(half_censored):
        return "Too few subjects were censored to give a median follow-up."
    # Rounded, since it is one subject's time.
    median = float(f"{table.times[half_censored[0]]:.2g}")
    unit = evidence.request.time_unit or "units of time"
    return f"The median follow-up was about {median:g} {unit}, by the reverse Kaplan-Meier method."


def _outcomes(evidence: Evidence) -> Table:
    cohort = evidence.cohort
    labels = cohort.outcome.labels
    causes = {"any": None} if len(labels) == 1 else {str(label): number for number, label in enumerate(labels, 1)}
    found = [
        (time, label, *_counts(cohort, time, cause), *observed_with_interval(cohort, time, cause))
        for time in evidence.horizons
        for label, cause in causes.items()
    ]
    data = pd.DataFrame(found, columns=["time", "cause", "events", "event_free", "risk", "lower", "upper"])
    rows = [
        [
            f"{row.time:g}",
            *([row.cause] if len(causes) > 1 else []),
            phrases.people(row.events),
            phrases.people(row.event_free),
            Cell(phrases.percent(row.risk), f"{phrases.percent(row.lower)} to {phrases.percent(row.upper)}"),
        ]
        for row in data.itertuples()
    ]
    words = [evidence.time_label, *(["Cause"] if len(causes) > 1 else [])]
    method = "Kaplan-Meier" if len(causes) == 1 else "Aalen-Johansen"
    reading = f"The risk is the {method} estimate, with its 95% interval. It allows for those who were censored."
    header = [*words, "Had the event", "Followed, with no event", "Observed risk"]
    return Table("outcomes", "What had happened by each horizon", reading, header, rows, data, len(words))


def _counts(cohort: Cohort, time: float, cause: int | None) -> tuple[float, float]:
    any_event = cohort.status_at(time, None)
    groups = (cohort.status_at(time, cause).case, ~any_event.case & (any_event.inverse > 0))
    events, event_free = (phrases.storable(count_subjects(cohort.outcome[rows])) for rows in groups)
    return events, event_free
