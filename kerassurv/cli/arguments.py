"""The command line's flags. This module imports nothing heavy, so that `--help` is instant."""

import argparse
from pathlib import Path
from typing import Any

from kerassurv import __version__

_TABLE = "a text, workbook, Parquet, SPSS, Stata or SAS file"
_UNITS = ["hours", "days", "weeks", "months", "years"]
_MODEL = "a saved model (.keras) or an export's folder"
_ANY_MODEL = "a saved model (.keras), an export's folder or a prior file (.toml)"
_COLUMNS: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}


def make_parser() -> argparse.ArgumentParser:
    about = "Survival models that borrow safely from someone else's model."
    parser = argparse.ArgumentParser(prog="kerassurv", description=about)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add_flags in (
        ("check", "list a table's columns, and everything that fit or predict would refuse in it", _add_check),
        ("landmarks", "turn a table of repeated visits into rows for forecasting", _add_landmarks),
        ("fit", "train a model on a cohort, with or without a prior", _add_fit),
        ("predict", "write each row's risk at some times", _add_predict),
        ("evaluate", "score models or prior files on rows that they were not fitted on", _add_evaluate),
        ("validate", "cross-validate the whole fit, and show whether a prior helps", _add_validate),
        ("tune", "search for better settings than the defaults, and save the winner", _add_tune),
        ("publish", "turn a model into an equation: a prior file, a calculator and a paper's table", _add_publish),
        ("export", "write the next version of a SavedModel for TF-Serving", _add_export),
        ("demo", "borrow a Rotterdam model for 150 German patients", _add_demo),
    ):
        add_flags(commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."))
    return parser


def _add_check(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE", help=f"{_TABLE}; a model may come with it")
    parser.add_argument("--model", type=Path, help=f"check the table as new rows for {_ANY_MODEL}")
    # So that a line for `fit` can be checked by changing one word.
    parser.add_argument("--out", help=argparse.SUPPRESS)
    _add_training(parser)


def _add_landmarks(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", type=Path, help=f"start/stop rows, visits, or one outcome a subject: {_TABLE}")
    parser.add_argument("--id", required=True, metavar="COLUMN", help="names the subject")
    parser.add_argument("--at", nargs="+", required=True, metavar="TIME", help="the landmarks, or the word visits")
    parser.add_argument("--horizon", type=float, help="how far ahead to look (default: to the end of follow-up)")
    parser.add_argument("--out", type=Path, required=True, help="a .csv, .tsv or .parquet file")
    parser.add_argument("--when", metavar="COLUMN", help="each measurement's time, or its date with --start")
    parser.add_argument("--measurements", type=Path, metavar="FILE", help="if they are in a table of their own")
    parser.add_argument("--history", help="add these measurements' age and last change", **_COLUMNS)
    parser.add_argument("--drop", help="leave these out", **_COLUMNS)
    _add_outcome(parser, "outcome (leave it out, with --when, for rows to predict for)")
    _add_reading(parser, skipping="leave out rows that have no usable outcome, and count them")


def _add_fit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", type=Path, help=_TABLE)
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL.keras", help="where to save the model")
    _add_training(parser)


def _add_predict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help=_ANY_MODEL)
    parser.add_argument("table", type=Path, help=_TABLE)
    parser.add_argument("--times", type=float, nargs="+", help="in the model's unit (default: a prior's own times)")
    parser.add_argument("--time-unit", choices=_UNITS, dest="table_unit", help="the unit of --times, if it is another")
    parser.add_argument("--out", type=Path, help="a .csv, .tsv or .parquet file (default: standard output)")
    parser.add_argument("--id", metavar="COLUMN", help="copied to the output (default: as in fit)")
    parser.add_argument("--confidence", type=float, metavar="LEVEL", help="add each risk's interval, such as 0.95")
    parser.add_argument("--extrapolate", action="store_true", help="past the horizon, continue the last hazard")
    entry = parser.add_argument_group("risk from today")
    entry.add_argument("--entry", metavar="COLUMN", help="the time that each row has reached (default: as in fit)")
    entry.add_argument("--date-format", metavar="FORMAT", help="if that is a date, and the dates leave it unclear")
    clock = entry.add_mutually_exclusive_group()
    clock.add_argument("--from-entry", action="store_true", help="count --times from each row's entry")
    clock.add_argument("--from-zero", action="store_true", help="ignore the entry: every row is at time 0")
    _add_reading(parser, skipping="give a row that cannot be scored blank risks and the reason")


def _add_evaluate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", type=Path, nargs="+", metavar="model", help=f"{_ANY_MODEL}; several are compared")
    parser.add_argument("table", type=Path, help=_TABLE)
    times = "in a saved model's unit, or else the table's (default: a prior's own times, or the events' quartiles)"
    _add_results(parser, times, subgroups="--by")
    parser.add_argument("--id", metavar="COLUMN", help="names the subject (default: as in fit)")
    _add_outcome(parser, "outcome (default: as in fit)")
    parser.add_argument(
        "--time-unit",
        choices=_UNITS,
        dest="table_unit",
        help="the time column's unit, to convert to the model's (default: from the column's name)",
    )
    _add_reading(parser, skipping="leave out rows that have no usable outcome or cannot be scored, and count them")


def _add_validate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", type=Path, help=_TABLE)
    folds = parser.add_mutually_exclusive_group()
    folds.add_argument("--folds", type=int, default=5, dest="outer_folds", metavar="N", help="default: %(default)s")
    folds.add_argument("--by", metavar="COLUMN", help="hold out one centre or period at a time")
    _add_results(parser, "in the cohort's unit (default: the events' quartiles)", subgroups="--subgroups")
    _add_training(parser, folds="--inner-folds")


def _add_results(parser: argparse.ArgumentParser, times: str, subgroups: str) -> None:
    group = parser.add_argument_group("results")
    group.add_argument("--times", type=float, nargs="+", help=times)
    group.add_argument("--cause", metavar="LABEL", help="with competing risks, its code or label (default: each)")
    group.add_argument(subgroups, help="also score the subgroups of each of these columns", **_COLUMNS)
    group.add_argument("--thresholds", type=float, nargs="+", metavar="RISK", help="for net benefit, such as 0.1 0.2")
    group.add_argument("--out", type=Path, help="write the metrics as .csv, .tsv or .parquet")
    group.add_argument("--report", type=Path, metavar="FILE", help="write a self-contained HTML report")
    group.add_argument("--folder", type=Path, help="write the report's tables as CSV and its figures as SVG here")


def _add_tune(parser: argparse.ArgumentParser) -> None:
    _add_fit(parser)
    searching = parser.add_argument_group("search")
    searching.add_argument("--trials", type=int, help="how many models to fit")
    searching.add_argument("--directory", type=Path, help="keep the trials here, so that a stopped search resumes")


def _add_publish(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help=_MODEL)
    parser.add_argument("table", type=Path, help=f"the cohort's rows: {_TABLE}")
    parser.add_argument("--times", type=float, nargs="+", required=True, help="in the unit of the training times")
    parser.add_argument("--out", type=Path, required=True, metavar="NAME", help="writes NAME.toml and NAME.html")
    parser.add_argument("--time-unit", choices=_UNITS, help="that unit, if the model does not know it")
    parser.add_argument("--cause", metavar="LABEL", help="with competing risks, its code or label (default: any event)")
    parser.add_argument("--name", help="what the file and the page call the equation (default: NAME)")
    parser.add_argument("--source", metavar="TEXT", help="where it is published")
    parser.add_argument(
        "--tolerance",
        type=float,
        metavar="RISK",
        help="how far from the model's 95%% of an approximation's risks may be (default: 0.1, less for a rare event)",
    )
    parser.add_argument(
        "--fingerprint",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="let a borrower tell that many of their rows were training rows (default: yes)",
    )
    _add_reading(parser, skipping="leave out rows that cannot be scored")


def _add_export(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help=_MODEL)
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="the model's base folder")
    parser.add_argument("--times", type=float, nargs="+", help="for serving_default (default: the model's edges)")
    parser.add_argument("--trust", dest="trusted", help="vouch for these columns' values, or for all", **_COLUMNS)


def _add_demo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default="kerassurv-demo", metavar="FOLDER", help="default: %(default)s")


def _add_training(parser: argparse.ArgumentParser, folds: str = "--folds") -> None:
    _add_outcome(parser, "outcome")

    columns = parser.add_argument_group("features (default: every column that has no other role)")
    columns.add_argument("--columns", help="use only these", **_COLUMNS)
    columns.add_argument("--drop", help="leave these out", **_COLUMNS)
    columns.add_argument("--nominal", help="treat these as labels, even if they are numbers", **_COLUMNS)
    columns.add_argument("--id", metavar="COLUMN", help="names the subject; rows that share an id count as one")
    columns.add_argument(
        "--missing-strategy",
        choices=["auto", "indicator", "impute", "drop"],
        help="for missing feature values (default: impute for a linear model with --penalty 0, else indicator)",
    )
    columns.add_argument("--min-frequency", type=int, metavar="N", help="pool levels with fewer subjects (default: 3)")

    borrowing = parser.add_argument_group("borrowing")
    borrowing.add_argument(
        "--prior",
        type=Path,
        action="append",
        help="a prior file (.toml), saved model or export; may be repeated",
    )
    borrowing.add_argument(
        "--time-unit",
        choices=_UNITS,
        help="the cohort's unit (default: from the time column's name)",
    )
    borrowing.add_argument("--eta", type=float, nargs="+", help="the prior's weight, or several to choose from")

    model = parser.add_argument_group("model (defaults: those of ks.SurvivalNet)")
    model.add_argument("--family", help="a link or a frailty, such as logit, cloglog or gamma")
    model.add_argument("--hidden", type=int, nargs="*", metavar="UNITS", help="layer widths; none for a linear model")
    model.add_argument("--penalty", type=float, help="of a linear model; 0 is maximum likelihood")
    model.add_argument("--proportional", action=argparse.BooleanOptionalAction, help="keep effects constant in time")
    model.add_argument(folds, type=int, dest="folds", metavar="N", help="the folds within one fit")
    for flag in ("--intervals", "--repeats", "--epochs"):
        model.add_argument(flag, type=int, metavar="N")
    model.add_argument("--seed", type=int, dest="random_state", metavar="N")
    _add_reading(parser, skipping="leave out rows that have no usable outcome or no feature, and count them")


def _add_outcome(parser: argparse.ArgumentParser, title: str) -> None:
    group = parser.add_argument_group(title)
    group.add_argument("--time", metavar="COLUMN", help="the length of follow-up: numbers or durations")
    group.add_argument("--start", metavar="COLUMN", help="or the date on which follow-up starts ...")
    group.add_argument("--end", metavar="COLUMN", help="... and the date on which it ends; time is then in days")
    group.add_argument("--event", metavar="COLUMN", help="0 if censored, else the cause: 1, 2, ...")
    group.add_argument("--censored", nargs="+", metavar="CODE", help="the codes or labels that mean censored, if not 0")
    group.add_argument("--entry", metavar="COLUMN", help="delayed entry: a time, or a date with --start")
    group.add_argument(
        "--last-free",
        metavar="COLUMN",
        help="for events seen only at visits, the visit before; without --event, a blank --time means censored",
    )
    group.add_argument("--weight", metavar="COLUMN", help="each row's weight")
    group.add_argument(
        "--weight-type",
        choices=["frequency", "sampling"],
        help="whether a weight counts identical subjects or is a sampling weight; unequal integers need it",
    )
    group.add_argument("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y, if the dates leave it unclear")


def _add_reading(parser: argparse.ArgumentParser, skipping: str) -> None:
    group = parser.add_argument_group("reading the table")
    group.add_argument(
        "--missing",
        nargs="+",
        action="extend",
        metavar="CODE",
        help="codes that mean a gap, or COLUMN=CODE for one column; a model remembers them",
    )
    group.add_argument("--skip-incomplete", action="store_true", help=skipping)
    group.add_argument("--trust", dest="trusted", help="vouch for these columns' values, or for all", **_COLUMNS)
    group.add_argument(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help="a point or a comma, if the file leaves it unclear",
    )
    group.add_argument("--sheet", help="the workbook's sheet, if several are filled")
    group.add_argument("--encoding", help="default: UTF-8")
