"""The decision curve at each horizon, and the net benefit at a few thresholds."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pandas as pd

from kerassurv.metrics.decisions import benefit_table, read_thresholds
from kerassurv.plots.usefulness import draw_benefits, usual_thresholds
from kerassurv.report import phrases
from kerassurv.report.evidence import Evidence
from kerassurv.report.parts import Cell, Figure, Part, Table, Text
from kerassurv.report.pictures import as_svg

_MOST_ROWS_SHOWN = 10
_MOST_RANGES_NAMED = 3
# A gain of less than one true positive in 1,000 subjects is not called one.
_LEAST_GAIN = 0.001


def decisions(evidence: Evidence) -> Iterator[Part]:
    if evidence.cohort.outcome.delayed:
        return
    asked = evidence.request.thresholds
    last = evidence.horizons[-1]
    for cause in evidence.causes:
        tables = {time: _benefits(evidence, time, cause) for time in evidence.drawn_horizons}
        for name in evidence.models:
            yield _verdict(evidence, tables[last], name, last, cause)
        for time, table in tables.items():
            yield Figure(
                f"decision curve {time:g}{evidence.of_cause(cause)}",
                f"Decision curve at {evidence.when(time)}{evidence.of_cause(cause)}",
                "Find the risk above which you would treat. A model helps there if its line is above those of "
                "treating all and treating none. A band is a 95% interval.",
                as_svg(draw_benefits(table, list(evidence.models), None)),
            )
        yield _table(evidence, tables[last], last, cause, thinned=asked is None)


def _benefits(evidence: Evidence, time: float, cause: int | None) -> pd.DataFrame:
    thresholds = evidence.request.thresholds
    if thresholds is None:
        thresholds = usual_thresholds(evidence.cohort, evidence.models.values(), time, cause)
    return benefit_table(evidence.cohort, evidence.models, time, np.unique(read_thresholds(thresholds)), cause, 0.95)


def _verdict(evidence: Evidence, table: pd.DataFrame, name: str, time: float, cause: int | None) -> Text:
    helps = table[name] >= table["treat_all"].clip(lower=0) + _LEAST_GAIN
    pairs = zip(helps, table["threshold"], strict=True)
    runs = [[threshold for _, threshold in run] for good, run in groupby(pairs, lambda pair: pair[0]) if good]
    longest = sorted(sorted(runs, key=len)[-_MOST_RANGES_NAMED:])
    ranges = [" to ".join(dict.fromkeys(map(phrases.round_percent, (run[0], run[-1])))) for run in longest]
    rivals = "both treating all and treating none in these rows"
    if ranges:
        others = ", among others" if len(runs) > len(longest) else ""
        verdict = f"beat {rivals} at thresholds of {phrases.in_a_sentence(ranges)}{others}"
    else:
        verdict = f"did not beat {rivals} at any of these thresholds"
    return Text(f"{evidence.who(name)} {verdict}.", f"Risk by {evidence.when(time)}{evidence.of_cause(cause)}.")


def _table(evidence: Evidence, table: pd.DataFrame, time: float, cause: int | None, thinned: bool) -> Table:
    # The usual thresholds are multiples of a round step, so every tenth is round too.
    step = 1 if len(table) <= _MOST_ROWS_SHOWN else 10 if thinned else -(-len(table) // _MOST_ROWS_SHOWN)
    rows: list[list[str | Cell]] = [
        [
            phrases.round_percent(row["threshold"]),
            *(phrases.with_interval(row[name], row[f"{name}_lower"], row[f"{name}_upper"]) for name in evidence.models),
            phrases.figure(row["treat_all"]),
        ]
        for row in table.iloc[step - 1 :: step].to_dict("records")
    ]
    return Table(
        f"net benefit{evidence.of_cause(cause)}",
        f"Net benefit at {evidence.when(time)}{evidence.of_cause(cause)}",
        "A net benefit of 0.05 is as good as treating 5 in 100 subjects who would have the event, and nobody who "
        "would not. Treating none has 0. Each estimate has its 95% interval below it.",
        ["Threshold", *evidence.models, "Treat all"],
        rows,
        table,
    )
