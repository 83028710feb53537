"""The table of `ks.evaluate`, the paired differences, and the plots over the whole follow-up."""

from collections.abc import Iterator

import pandas as pd

from kerassurv import plots
from kerassurv.metrics.score_table import CONCORDANCES, INTEGRALS, METRIC_NAMES, difference_name
from kerassurv.metrics.summary import only_concordance
from kerassurv.report import phrases
from kerassurv.report.evidence import Evidence
from kerassurv.report.parts import Cell, Figure, Part, Table, Text
from kerassurv.report.pictures import as_svg

_READINGS = {
    "concordance": "0.5 is chance, 1 is perfect",
    "concordance_ipcw": "the same, weighted for censoring",
    "integrated_brier_score": "lower is better",
    "integrated_nbll": "lower is better",
    "auc": "0.5 is chance, 1 is perfect",
    "brier_score": "lower is better",
    "ipa": "above 0 beats one risk for all",
    "observed_to_expected": "above 1, risks are too low",
    "calibration_slope": "below 1, risks are too extreme",
    "cox_calibration_slope": "the same, over the follow-up, as in most papers",
}
# The observed curves are drawn in this many steps, so that they show nobody's own time.
_STEPS = 40


def performance(evidence: Evidence) -> Iterator[Part]:
    yield from _caveats(evidence)
    for cause in evidence.causes:
        scores = evidence.for_the_page(evidence.scores[evidence.scores["cause"] == (cause or "any")])
        yield _scores(evidence, scores, evidence.of_cause(cause))
        if len(evidence.models) > 1:
            yield _differences(evidence, scores, evidence.of_cause(cause))
        yield from _figures(evidence, cause)


def _caveats(evidence: Evidence) -> Iterator[Text]:
    if evidence.cohort.outcome.delayed:
        yield Text(only_concordance(evidence.cohort))
    if evidence.cohort.restarted:
        yield Text("These rows have delayed entry, so every time counts from each row's own entry.")
    for name, curves in evidence.models.items():
        published = [evidence.when(time) for time in curves.origin.own_times[:10]]
        who = evidence.who(name)
        if curves.origin.only_own_times:
            yield Text(f"{who} is scored as published. It gives risks only at {phrases.in_a_sentence(published)}.")
        elif curves.origin.lent is not None and curves.origin.lent.any():
            exception = f", except for what it published for {phrases.in_a_sentence(published)}" if published else ""
            text = (
                f"{who} took its baseline from these outcomes{exception}. Where it did, its calibration is not given, "
                "and its Brier scores, log loss and net benefit gain from that."
            )
            yield Text(text, "A borrowed baseline.", "warning")


def _scores(evidence: Evidence, scores: pd.DataFrame, of_cause: str) -> Table:
    names = list(evidence.models)
    data = scores[scores["model"].isin(names)]
    if len(names) == 1:
        header = ["Estimate", "95% interval"]
        given = data.dropna(subset="estimate").itertuples()
        rows = [[*_labels(row), phrases.figure(row.estimate), phrases.interval(row.lower, row.upper)] for row in given]
        reading = (
            "A metric that is not defined for these curves and rows is not listed." if len(rows) < len(data) else ""
        )
    else:
        header = [f"{name} (apparent)" if name in evidence.apparent else name for name in names]
        rows = _side_by_side(data, names)
        reading = "Each estimate has its 95% interval below it. A dash is a metric that is not defined for that model."
    header = ["Metric", evidence.time_label, *header]
    return Table(
        f"performance{of_cause}", f"Discrimination, accuracy and calibration{of_cause}", reading, header, rows, data
    )


def _differences(evidence: Evidence, scores: pd.DataFrame, of_cause: str) -> Table:
    first, *others = evidence.models
    names = [difference_name(first, other) for other in others]
    reading = (
        "The models are compared on the same subjects, which is sharper than comparing their own intervals. An "
        "interval that holds 0 shows no difference. In calibration, the better model is the one nearer to 1."
    )
    if evidence.request.study is not None:
        reading += " A difference in calibration has no interval, because it is mostly the luck of fitting."
    return Table(
        f"differences{of_cause}",
        f"Paired differences{of_cause}",
        reading,
        ["Metric", evidence.time_label, *(f"{first} minus {other}" for other in others)],
        _side_by_side(scores, names),
        scores[~scores["model"].isin(list(evidence.models))],
    )


def _side_by_side(scores: pd.DataFrame, names: list[str]) -> list[list[str | Cell]]:
    of_each = [scores[scores["model"] == name].itertuples() for name in names]
    return [
        [*_labels(rows[0]), *(phrases.with_interval(row.estimate, row.lower, row.upper) for row in rows)]
        for rows in zip(*of_each, strict=True)
        if any(pd.notna(row.estimate) for row in rows)
    ]


def _labels(row: pd.Series) -> list[str | Cell]:
    is_span = row.metric in INTEGRALS or row.metric in CONCORDANCES.values()
    return [Cell(METRIC_NAMES[row.metric], _READINGS[row.metric]), f"{'0 to ' if is_span else ''}{row.time:g}"]


def _figures(evidence: Evidence, cause: int | None) -> Iterator[Figure]:
    outcome = evidence.cohort.outcome
    for name, curves in evidence.models.items():
        about = evidence.of_model(name) + evidence.of_cause(cause)
        ax = plots.risk_groups(outcome, curves, evidence.horizons[-1], cause=cause, steps=_STEPS)
        reading = (
            "The rows are in thirds of predicted risk. The solid lines should lie apart, and the predictions on them."
        )
        yield Figure(f"risk groups{about}", f"Risk groups{about}", reading, as_svg(ax, evidence.time_label))
    if not outcome.delayed and not all(curves.origin.only_own_times for curves in evidence.models.values()):
        ax = plots.brier_score(outcome, evidence.models, cause=cause)
        reading = "Lower is better. A model should stay below the grey dashed line, which gives everyone the same risk."
        about = evidence.of_cause(cause)
        yield Figure(f"prediction error{about}", f"Prediction error{about}", reading, as_svg(ax, evidence.time_label))
