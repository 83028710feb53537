"""What the command line prints. Remedies are worded here with flags, where Python has arguments."""

import shlex
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from functools import partial

import pandas as pd

from kerassurv._core.alignment import numbered
from kerassurv._core.problems import Blank, Note, Option, Problem, Refusal

_FLAGS = {
    "drop": "--drop",
    "nominal": "--nominal",
    "missing": "--missing",
    "trusted": "--trust",
    "trust_all": "--trust all",
    "subject": "--id COLUMN",
    "weight": "--weight COLUMN",
    "weight_type": "--weight-type",
    "censored": "--censored",
    "skip_incomplete": "--skip-incomplete",
    "extrapolate": "--extrapolate",
    "time_unit": "--time-unit",
    "decimal": "--decimal",
    "sheet": "--sheet",
    "encoding": "--encoding",
    "date_format": "--date-format",
}
# Vouching for a value makes no problem go away, so it is never offered as a line to paste.
_NEVER_PASTED = ("trusted", "trust_all")
# The attribute that a command has if it takes the option's flag.
_ATTRIBUTES = {"trust_all": "trusted", "subject": "id"}
_MOST_LISTED = 25


def say(message: str) -> None:
    """Progress and problems go to standard error, so that results can be piped."""
    print(message, file=sys.stderr)


def show_warning(shown: set[str], message: Warning | str, *_: object, **__: object) -> None:
    """Once each: a command may apply a model to the same rows several times."""
    text = in_flags(message.args[0]) if isinstance(message, Note) else str(message)
    if text not in shown:
        shown.add(text)
        say(f"kerassurv: warning: {text}")


def show_error(error: Exception, options: Namespace) -> None:
    if isinstance(error, Refusal):
        say(f"kerassurv: error: {describe(error.problems, options, _MOST_LISTED)}")
    elif isinstance(error, OSError) and error.filename:
        say(f"kerassurv: error: {error.filename}: {error.strerror}")
    else:
        say(f"kerassurv: error: {str(error) or 'out of memory'}")


def in_flags(problem: Problem) -> str:
    return problem.in_words(partial(_as_order, problem))


def describe(problems: Iterable[Problem], options: Namespace, most: int | None = None) -> str:
    """The problems that block a command, and then the flags that would settle them."""
    problems = list(problems)
    if len(problems) == 1:
        lines = [in_flags(problems[0])]
    else:
        lines = [f"There are {len(problems):,} problems:", *(f"- {in_flags(each)}" for each in problems[:most])]
    if most is not None and len(problems) > most:
        lines.append(f"- ... and {len(problems) - most:,} more. `kerassurv check` lists them all.")

    cures = [_cures(problem, options) for problem in problems]
    if any(cures):
        left = cures.count([])
        others = (
            f"{left} of the problems must be mended in the file, or vouched for. For the others, if" if left else "If"
        )
        lines.append(f"\n{others} that advice fits, run it again with:")
        lines.append(_as_flags([cure for each in cures for cure in each]))
    return "\n".join(lines)


def print_table(table: pd.DataFrame) -> None:
    print(table.to_string(index=False, na_rep="", float_format=_number), end="\n\n")


def print_causes(labels: Sequence[object]) -> None:
    """The tables number the causes from 1. Where the event column calls them something else, this is the key."""
    if len(labels) > 1 and tuple(labels) != numbered(len(labels)):
        key = ", ".join(f"cause {number} is coded {label!r}" for number, label in enumerate(labels, 1))
        print(f"In these tables, {key}.", end="\n\n")


def _number(value: float) -> str:
    if float(value).is_integer():
        return f"{value:.10g}"
    return f"{value:.4f}" if abs(value) < 100 else f"{value:.2f}"


def _as_order(problem: Problem, option: Option) -> str:
    if option.name == "landmarks":
        return "make the rows with `kerassurv landmarks`"
    return f"add {_as_flags([_for_its_column(option, problem)])}"


def _for_its_column(option: Option, problem: Problem) -> Option:
    """A code that is a gap in one column may be a real value in another."""
    if option.name != "missing" or problem.column is None:
        return option
    return Option("missing", tuple(f"{problem.column}={value}" for value in option.values))


def _cures(problem: Problem, options: Namespace) -> list[Option]:
    """The likeliest cure that this command takes, and with it the skipping of rows if the remedy asks for both."""
    usable = [each for each in problem.options if hasattr(options, _ATTRIBUTES.get(each.name, each.name))]
    first = [each for each in usable if each.name not in _NEVER_PASTED][:1]
    also = [each for each in usable if each.name == "skip_incomplete" and each not in first]
    return [_for_its_column(each, problem) for each in first + also]


def _as_flags(cures: list[Option]) -> str:
    values: dict[str, dict[str, None]] = {}
    for cure in cures:
        typed = (str(value) if isinstance(value, Blank) else shlex.quote(str(value)) for value in cure.values)
        values.setdefault(cure.name, {}).update(dict.fromkeys(typed))
    return " ".join(" ".join([_FLAGS[name], *typed]) for name, typed in values.items())
