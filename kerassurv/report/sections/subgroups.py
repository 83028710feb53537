"""Each subgroup's scores at the last horizon."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from kerassurv import plots
from kerassurv._core.subjects import FEWEST_TO_STORE
from kerassurv.metrics.cohort import count_subjects, normal_quantile
from kerassurv.metrics.score_table import METRIC_NAMES
from kerassurv.metrics.subgroups import subgroup_table
from kerassurv.report import phrases
from kerassurv.report.evidence import Evidence
from kerassurv.report.parts import Cell, Figure, Part, Table, Text
from kerassurv.report.pictures import as_svg

_SHOWN = ["auc", "observed_to_expected", "cox_calibration_slope"]
_MOST_GROUPS_DRAWN = 30
_READINGS = {
    "concordance": "Further right is better, and the dotted line is chance.",
    "auc": "Further right is better, and the dotted line is chance.",
    "observed_to_expected": "To the right of the dotted line, a group's predicted risks are too low.",
}


def subgroups(evidence: Evidence) -> Iterator[Part]:
    outcome = evidence.cohort.outcome
    for column, groups in evidence.groupings.items():
        named = {name: rows for name, rows in groups.items() if count_subjects(outcome[rows]) >= FEWEST_TO_STORE}
        if len(named) < len(groups):
            few = phrases.counted(len(groups) - len(named), "group")
            yield Text(f"Not shown: {few} of {column} with fewer than {FEWEST_TO_STORE} subjects.", style="note")
        if not named:
            continue
        for cause in evidence.causes:
            z = normal_quantile(0.95)
            scores = subgroup_table(evidence.cohort, named, evidence.models, [cause], evidence.plan, z)
            scores["events"] = scores["events"].map(phrases.storable)
            yield from _parts(evidence, evidence.for_the_page(scores), f"{column}{evidence.of_cause(cause)}")


def _parts(evidence: Evidence, scores: pd.DataFrame, about: str) -> Iterator[Part]:
    metrics = ["concordance"] if evidence.cohort.outcome.delayed else _SHOWN
    shown = scores[scores["metric"].isin(metrics) & scores["model"].isin(list(evidence.models))]
    time = shown["time"].max()
    shown = shown[shown["time"] == time].drop_duplicates(["group", "model", "metric"])

    several = len(evidence.models) > 1
    rows = []
    for (group, model), own in shown.groupby(["group", "model"], sort=False):
        first = own.iloc[0]
        counts = f"{first['subjects']:,} subjects, {phrases.people(first['events'])} of whom ever had the event."
        cells = [phrases.with_interval(row.estimate, row.lower, row.upper, 2) for row in own.itertuples()]
        rows.append([Cell(str(group), f"{counts} {first['note']}".strip()), *([model] if several else []), *cells])
    words = ["Group", *(["Model"] if several else [])]
    yield Table(
        f"subgroups {about}",
        f"Performance at {evidence.when(time)} by {about}",
        "Each estimate has its 95% interval below it. Among many groups some will differ by chance, and a group "
        "whose subjects are more alike has a lower AUC under the same model.",
        [*words, *map(METRIC_NAMES.__getitem__, metrics)],
        rows,
        scores,
        len(words),
    )

    for metric in metrics:
        estimates = shown.loc[shown["metric"] == metric, "estimate"]
        if metric in _READINGS and np.isfinite(estimates).any() and shown["group"].nunique() <= _MOST_GROUPS_DRAWN:
            name = METRIC_NAMES[metric]
            svg = as_svg(plots.subgroups(shown, metric), f"{name} at {evidence.when(time)}")
            reading = f"{_READINGS[metric]} The bars are 95% intervals."
            yield Figure(f"subgroups {about} {metric}", f"{name} by {about}", reading, svg)
