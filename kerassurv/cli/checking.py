"""`kerassurv check`: every column and every problem of a table, in one run and without TensorFlow."""

from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd

from kerassurv._core.labels import clean
from kerassurv._core.messages import listing
from kerassurv._core.numbers import parse_numbers
from kerassurv._core.problems import Problem, Refusal
from kerassurv._intake.columns import is_nominal, read_levels
from kerassurv.cli.new_rows import NewRows, skipped_by_flag
from kerassurv.cli.prior_file import is_prior_file
from kerassurv.cli.roles import Roles
from kerassurv.cli.saved_model import is_model
from kerassurv.cli.study import read_study
from kerassurv.cli.wording import describe, in_flags
from kerassurv.tables.dates import read_dates
from kerassurv.tables.durations import format_duration, parse_durations

_LEVELS_SHOWN = 4


def check(options: Namespace) -> int:
    """Returns 1 if `fit`, or with a model `predict`, would refuse the table."""
    options.table, options.model = _table_and_model(options.files, options.model)
    try:
        problems = _check_for_training(options) if options.model is None else _check_for_a_model(options)
    except Refusal as refusal:
        problems = list(refusal.problems)

    for note in (problem for problem in problems if not problem.blocks):
        print(f"Note: {in_flags(note)}")
    blocking = [problem for problem in problems if problem.blocks]
    print(describe(blocking, options) if blocking else "No problem stands in the way.")
    return int(bool(blocking))


def _table_and_model(files: list[Path], model: Path | None) -> tuple[Path, Path | None]:
    models = [path for path in files if is_model(path) or is_prior_file(path)]
    tables = [path for path in files if path not in models]
    models += [model] if model else []
    if len(tables) != 1 or len(models) > 1:
        raise ValueError("Give one table, and at most one model: a .keras file, an export's folder or a prior file.")
    return tables[0], models[0] if models else None


def _check_for_training(options: Namespace) -> list[Problem]:
    study = read_study(options)
    labels = [name for name, dtype in study.X.dtypes.items() if isinstance(dtype, pd.CategoricalDtype)]
    _print_columns(study.whole, study.roles, list(study.X.columns), labels, options.date_format)
    used_count = len(study.rows.table) if study.cohort is None else np.count_nonzero(study.cohort.outcome.weight)
    if used_count < len(study.whole) and (options.skip_incomplete or study.cohort is not None):
        print(f"{used_count:,} of the {len(study.whole):,} rows would be used.")
    return study.problems


def _check_for_a_model(options: Namespace) -> list[Problem]:
    # These say how to train, and a model has been trained already.
    del options.drop, options.nominal
    new = NewRows.read(options, [options.model])
    labels = [name for model in new.saved for name in model.profile.levels]
    _print_columns(new.table, new.roles, new.models[0].columns(new.table), labels, options.date_format)
    problems = new.check(new.table)
    skipped = skipped_by_flag(problems, options)
    for problem in skipped:
        print(f"Would not be scored: {problem.what}")
    return [*new.problems, *(problem for problem in problems if problem not in skipped)]


def _print_columns(
    table: pd.DataFrame, roles: Roles, features: list[str], labels: list[str], date_format: str | None
) -> None:
    role_of = dict.fromkeys(map(clean, features), "feature")
    role_of |= {clean(name): role for role, name in roles.columns.items()}
    as_labels = set(map(clean, labels))
    lines = [("column", "role", "type", "gaps", "range")]
    for name, values in table.items():
        is_date = role_of.get(clean(name)) in ("start", "end", "entry", "last_free") and roles.start is not None
        if is_date:
            values = _as_dates(values, date_format)
        elif role_of.get(clean(name)) in ("time", "entry", "last_free"):
            values = parse_durations(values)
        kind, gaps, held = _contents(values, clean(name) in as_labels)
        lines.append((" ".join(name.split()), role_of.get(clean(name), "not used"), kind, f"{gaps:,}", held))

    print(f"{len(table):,} rows and {table.shape[1]:,} columns:\n")
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
    print()


def _as_dates(column: pd.Series, date_format: str | None) -> pd.Series:
    """The dates that a column's text stands for. If that is unclear, a problem says so, and it stays as it is."""
    try:
        return read_dates(column, date_format)
    except ValueError:
        return column


def _contents(column: pd.Series, as_labels: bool) -> tuple[str, int, str]:
    """A column's type, how many gaps it has, and its range or its first levels."""
    if column.dtype.kind == "m" and column.notna().any():
        return "duration", column.isna().sum(), f"{format_duration(column.min())} to {format_duration(column.max())}"
    if column.dtype.kind in "mM":
        return "date", column.isna().sum(), f"{column.min()!s:.10} to {column.max()!s:.10}"
    try:
        nominal = as_labels or is_nominal(column)
    except Refusal:
        return "other", column.isna().sum(), ""
    if nominal:
        positions, levels = read_levels(column)
        return "label", int((positions < 0).sum()), f"{len(levels):,} values: {listing(sorted(levels), _LEVELS_SHOWN)}"

    values, words, unclear = parse_numbers(column)
    known = values[~np.isnan(values)]
    unread = int(np.count_nonzero(words | unclear))
    held = f"{known.min():.7g} to {known.max():.7g}" if len(known) else "nothing"
    return "number", len(values) - len(known) - unread, held + (f", and text in {unread:,} row(s)" if unread else "")
