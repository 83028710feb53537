"""What `evaluate` and `validate` both print and write: the scores, subgroups, net benefit, and the report."""

import warnings
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import kerassurv as ks
from kerassurv._core.causes import CauseNumber
from kerassurv._core.curves import Curves
from kerassurv._core.outcome import Outcome
from kerassurv._core.types import Times
from kerassurv.cli.cohort_file import check_outputs
from kerassurv.cli.wording import print_causes, print_table, say
from kerassurv.metrics.decisions import read_thresholds
from kerassurv.metrics.score_table import difference_name
from kerassurv.tables.writing import check_ending


@dataclass(frozen=True)
class Scored:
    """Each model's `curves` for the rows of `outcome`, and the `times` that gave the `scores`."""

    outcome: Outcome
    curves: Mapping[str, Curves]
    times: Times | None
    scores: pd.DataFrame


def check_flags(options: Namespace, inputs: list[Path]) -> None:
    """Before any work is done. A folder without a page gets one."""
    if options.out:
        check_ending(options.out)
    if options.thresholds:
        read_thresholds(options.thresholds)
    if options.folder:
        _check_folder(options.folder, inputs)
        options.report = options.report or options.folder / "report.html"
    check_outputs([options.out, options.report], inputs)


def write_report(options: Namespace, *arguments: Any, **keywords: Any) -> None:
    """`ks.report.write`, with what the flags say of it."""
    say("Writing the report ...")
    keywords |= {name: getattr(options, name) for name in ("cause", "thresholds", "folder")}
    # Scoring has given every warning.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        ks.report.write(options.report, *arguments, **keywords)
    say(f"Wrote {options.report}" + (f", and its tables and figures to {options.folder}" if options.folder else ""))


def show(scored: Scored, subgroups: pd.DataFrame, options: Namespace) -> None:
    """Print every table, and write the scores to `--out`. `subgroups` has a column for each way of grouping."""
    # The scores have given the same warnings.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        by_group = [_subgroup_scores(scored, column, options) for _, column in subgroups.items()]
        benefits = _net_benefits(scored, options) if options.thresholds else []
    tables = [_labelled(table, scored) for table in (scored.scores, *by_group)]
    if options.out:
        ks.tables.write(pd.concat(tables, ignore_index=True), options.out)
    print_causes(scored.outcome.labels)
    for table in tables:
        print_table(table)
    for title, table in benefits:
        print(title)
        print_table(table)


def _check_folder(folder: Path, inputs: list[Path]) -> None:
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"--folder must be a folder, and {folder} is a file.")
    # One of the report's tables is cohort.csv.
    for path in inputs:
        if path.resolve().parent == folder.resolve() and path.suffix.lower() == ".csv":
            raise ValueError(f"--folder holds {path}, which the report's tables could replace. Name another folder.")


def _subgroup_scores(scored: Scored, column: pd.Series, options: Namespace) -> pd.DataFrame:
    table = ks.evaluate(scored.outcome, scored.curves, scored.times, options.cause, by=column)
    table["group"] = table["group"].astype(str)
    table.insert(0, "by", column.name)
    return table


def _net_benefits(scored: Scored, options: Namespace) -> list[tuple[str, pd.DataFrame]]:
    """At the last horizon, for each cause that was scored."""
    found = []
    for cause, scores in scored.scores[scored.scores["metric"] == "auc"].groupby("cause", sort=False):
        time = scores["time"].max()
        number = None if cause == "any" else CauseNumber(cause)
        table = ks.metrics.net_benefit(scored.outcome, scored.curves, time, options.thresholds, number)
        found.append((f"Net benefit at time {time:g}{f', cause {number}' if number else ''}:", table))
    return found


def _labelled(table: pd.DataFrame, scored: Scored) -> pd.DataFrame:
    """With a note on each apparent score, a difference from one included. A lone model needs no name."""
    apparent = scored.scores.attrs["apparent"]
    if apparent:
        fair = [name for name in scored.curves if name not in apparent]
        names = [*fair, *(difference_name(first, second) for first in fair for second in fair)]
        notes = table.get("note", pd.Series("", table.index))
        table = table.assign(note=notes.where(table["model"].isin(names), ("apparent " + notes).str.strip()))
    return table.drop(columns="model") if len(scored.curves) == 1 else table
