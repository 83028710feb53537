"""How a cross-validation was run, whether borrowing helped in it, and how its results vary between centres."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from kerassurv._core.subjects import FEWEST_TO_STORE
from kerassurv._validation.study import BORROWING, LOCAL_ALONE, Validation
from kerassurv.metrics.score_table import METRIC_NAMES, difference_name
from kerassurv.report import phrases
from kerassurv.report.evidence import Evidence
from kerassurv.report.parts import Cell, Part, Table, Text

_COUNTS = ["training_subjects", "training_events", "subjects", "events"]
_SUMMARISED = ["auc", "brier_score", "observed_to_expected"]


def validation(evidence: Evidence) -> Iterator[Part]:
    study = evidence.request.study
    if study is None:
        return
    yield Text(design(study))
    for cause in evidence.causes:
        scores = _at_the_last_horizon(evidence, evidence.scores, cause)
        if study.protocol.priors:
            yield from _verdict(evidence, scores, cause)
        yield _summary(evidence, scores, cause)
    yield _folds(study)
    if study.variation is not None:
        for cause in evidence.causes:
            yield _variation(evidence, study, study.variation, cause)


def design(study: Validation) -> str:
    folds = len(study.fits)
    held_out = f"The subjects were dealt at random into {folds} folds, balanced in outcome, and each fold"
    if study.protocol.by is not None:
        held_out = f"Each of the {folds} groups of {study.protocol.by}"
    chosen = (
        "encoding, time grid, recalibration and weight of the prior" if study.protocol.priors else "encoding and grid"
    )
    return f"{held_out} was predicted by a fit to the other subjects alone, which chose its own {chosen}."


def _at_the_last_horizon(evidence: Evidence, scores: pd.DataFrame, cause: int | None) -> pd.DataFrame:
    """One row for each model and metric."""
    own = evidence.for_the_page(scores[scores["cause"] == (cause or "any")])
    return own.sort_values("time", kind="stable").drop_duplicates(["model", "metric"], keep="last").sort_index()


def _verdict(evidence: Evidence, scores: pd.DataFrame, cause: int | None) -> Iterator[Text]:
    delayed = evidence.cohort.outcome.delayed
    metric = "concordance" if delayed else "integrated_brier_score"
    row = scores.set_index(["model", "metric"]).loc[difference_name(BORROWING, LOCAL_ALONE), metric]
    if np.isnan(row["lower"]):
        return
    least_gain, most_gain = (row["lower"], row["upper"]) if delayed else (-row["upper"], -row["lower"])
    answer = "Yes." if least_gain > 0 else "No, it did harm." if most_gain < 0 else "The difference is within noise."
    yield Text(
        f"{answer} Against the local data alone, borrowing changed the "
        f"{'concordance' if delayed else 'integrated Brier score'} by {phrases.figure(row['estimate'], 4)} "
        f"({phrases.interval(row['lower'], row['upper'], 4)}). {'Higher' if delayed else 'Lower'} is better.",
        f"Did the prior help{evidence.of_cause(cause)}?",
    )


def _summary(evidence: Evidence, scores: pd.DataFrame, cause: int | None) -> Table:
    delayed = evidence.cohort.outcome.delayed
    metrics = ["concordance"] if delayed else _SUMMARISED
    data = scores[scores["metric"].isin(metrics) & scores["model"].isin(list(evidence.models))]
    rows: list[list[str | Cell]] = [
        [name, *(phrases.with_interval(row.estimate, row.lower, row.upper) for row in own.itertuples())]
        for name, own in data.groupby("model", sort=False)
    ]
    when = "" if delayed else f" at {evidence.when(evidence.horizons[-1])}"
    return Table(
        f"validation{evidence.of_cause(cause)}",
        f"Scores on held-out subjects{when}{evidence.of_cause(cause)}",
        "Each estimate has its 95% interval below it. The next section has every metric.",
        ["Model", *map(METRIC_NAMES.__getitem__, metrics)],
        rows,
        data,
    )


def _folds(study: Validation) -> Table:
    named = study.fits["subjects"] >= FEWEST_TO_STORE
    data = study.fits[named].astype(dict.fromkeys(_COUNTS, float))
    data[_COUNTS] = data[_COUNTS].map(phrases.storable)
    borrowed = bool(study.protocol.priors)
    rows: list[list[str | Cell]] = [
        [
            str(row.fold),
            _subjects(row.training_subjects, row.training_events),
            _subjects(row.subjects, row.events),
            *([f"{row.eta:g}"] if borrowed else []),
        ]
        for row in study.fits[named].itertuples()
    ]
    reading = "Each fit had fewer subjects than a model of the whole cohort has, which may do a little better."
    if borrowed:
        reading += " Eta is the weight of the prior that had the largest share in that fit."
    if not named.all():
        reading += f" Not shown: {phrases.counted((~named).sum(), 'fold')} of fewer than {FEWEST_TO_STORE} subjects."
    header = [study.protocol.by or "Fold", "Fitted on", "Held out", *(["Eta"] if borrowed else [])]
    return Table("folds", "The subjects in each fold", reading, header, rows, data)


def _subjects(subjects: int, events: int) -> Cell:
    return Cell(phrases.people(subjects), f"{phrases.people(events)} with an event")


def _variation(evidence: Evidence, study: Validation, variation: pd.DataFrame, cause: int | None) -> Part:
    about = f"{study.protocol.by}{evidence.of_cause(cause)}"
    data = evidence.for_the_page(variation[variation["cause"] == (cause or "any")])
    shown = _at_the_last_horizon(evidence, variation, cause).dropna(subset="mean")
    shown = shown[shown["model"] == next(iter(evidence.models))]
    if shown.empty:
        return Text(f"Fewer than two groups of {about} have enough events to say how much the results vary.")
    rows: list[list[str | Cell]] = [
        [
            Cell(METRIC_NAMES[row.metric], f"{row.groups} groups, {evidence.when(row.time)}"),
            phrases.interval(row.lowest, row.highest, 2),
            phrases.with_interval(row.mean, row.lower, row.upper, 2),
            f"{row.i_squared:.0%}",
            phrases.interval(row.new_lower, row.new_upper, 2) or phrases.NOT_GIVEN,
        ]
        for row in shown.itertuples()
    ]
    return Table(
        f"variation{evidence.of_cause(cause)}",
        f"How much the results vary by {about}{evidence.of_model(shown['model'].iloc[0])}",
        "The mean is from a random-effects meta-analysis, and I\N{SUPERSCRIPT TWO} is the share of the variation that "
        "is beyond chance. The last column is the 95% range to expect in a new group. It needs three groups, and is "
        "wide when there are few. Each group's own scores are under Subgroups.",
        ["Metric", "Range", "Mean", "I\N{SUPERSCRIPT TWO}", "In a new group"],
        rows,
        data,
    )
