"""Reading the user's table as the flags say, and finding its columns."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from kerassurv import tables
from kerassurv._core.labels import clean
from kerassurv._core.numbers import parse_numbers
from kerassurv._core.problems import Blank, Option, Problem, Refusal
from kerassurv._intake.frames import find_columns
from kerassurv.cli.roles import Roles
from kerassurv.cli.wording import say
from kerassurv.priors.units import DAYS_IN
from kerassurv.tables.codes import blank_codes, read_codes
from kerassurv.tables.durations import parse_durations
from kerassurv.tables.reading import ROW_LABELS

# A follow-up time that this many times as many rows have as the usual one is a code.
_SPIKE = 10


def read_table(options: Namespace, roles: Roles, labels: list[str]) -> pd.DataFrame:
    """The table, with its rows counted from 1 and its codes for a gap blanked. `labels` are kept as text."""
    given = {name: getattr(options, name) for name in ("decimal", "sheet", "encoding") if getattr(options, name)}
    table = tables.read(options.table, [*roles.text_columns, *labels], **given)
    if table.index.name != ROW_LABELS:
        table.index = table.index + 1
    if not roles.missing:
        return table
    # A flag that names no column is a slip, but a model may remember one that this table lacks.
    read_codes(options.missing or (), table.columns)
    # 999 may mean "unknown" for an age, and still be somebody's id or days of follow-up.
    spared = [name for name in (roles.id, roles.time, roles.entry, roles.last_free, roles.weight) if name]
    codes = [*roles.missing, *_codes_among_amounts(table, roles)]
    return blank_codes(table, codes, keep=spared, allow_absent=True)


def has_durations(table: pd.DataFrame, roles: Roles) -> bool:
    """Whether the time column holds durations, which have a unit of their own."""
    names = [name for name in table.columns if roles.time and clean(name) == clean(roles.time)]
    return len(names) == 1 and parse_durations(table[names[0]]).dtype.kind == "m"


def with_duration_unit(table: pd.DataFrame, roles: Roles) -> Roles:
    """Return `roles` with the unit to which a time column of durations is converted: days, unless one is known."""
    return replace(roles, time_unit=roles.unit or "days") if has_durations(table, roles) else roles


def convert_durations(times: pd.Series, roles: Roles) -> pd.Series:
    """Return durations as numbers in the cohort's unit, and any other column unchanged."""
    durations = parse_durations(times)
    if durations.dtype.kind != "m":
        return times
    if roles.unit is None:
        message = f"Column {times.name!r} holds durations, and the unit of the other times is not known."
        raise Refusal(Problem(message, (Option("time_unit", (Blank("UNIT"),)), " when fitting."), str(times.name)))
    return durations / pd.Timedelta(days=DAYS_IN[roles.unit])


def column(table: pd.DataFrame, name: str, flag: str) -> pd.Series:
    return table[find_columns(table, [name], flag)[0]]


def columns(table: pd.DataFrame, names: list[str], flag: str) -> pd.DataFrame:
    return table[list(dict.fromkeys(find_columns(table, names, flag)))] if names else table.iloc[:, :0]


def has_column(table: pd.DataFrame, name: str | None) -> bool:
    return name is not None and clean(name) in map(clean, table.columns)


def check_outputs(outputs: list[Path | None], inputs: list[Path]) -> None:
    taken = [path.resolve() for path in inputs]
    for path in filter(None, outputs):
        if path.resolve() in taken or path.is_dir():
            raise ValueError(f"{path} is a folder or another of this command's files, so it will not be written over.")
        taken.append(path.resolve())


def _codes_among_amounts(table: pd.DataFrame, roles: Roles) -> list[str]:
    """The codes for every column that cannot be real times or weights either, each as `COLUMN=CODE`."""
    found = []
    for name in (roles.time, roles.entry, roles.last_free, roles.weight):
        if name is None or not has_column(table, name):
            continue
        values = parse_numbers(column(table, name, "The outcome")).values
        for code in sorted(read_codes(roles.missing, table.columns, allow_absent=True).everywhere):
            number = parse_numbers([code]).values[0]
            if not number >= 0 or _stands_apart(number, values):
                found.append(f"{name}={code}")
            elif number in values:
                say(f"Column {name!r} keeps its {code}, which is in range. To blank it: --missing {name}={code}")
    return found


def _stands_apart(number: float, values: np.ndarray) -> bool:
    others = values[(values != number) & ~np.isnan(values)]
    if not len(others):
        return False
    usual_count = len(others) / len(np.unique(others))
    return bool(number > others.max() or np.count_nonzero(values == number) >= _SPIKE * usual_count)
