"""What is wrong with an input and what to do about it, as data that each interface words in its own way."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from kerassurv._core.messages import warn

# A message lists no more than this many problems. `ks.check` returns them all.
_MOST_LISTED = 25

_IN_PYTHON = {
    "drop": "drop it from the features",
    "nominal": 'make it nominal with astype("category")',
    "missing": "make {each} a gap",
    "trusted": "pass trusted=[{each}]",
    "trust_all": 'pass trusted="all"',
    "subject": "pass subject= to ks.outcomes",
    "weight": "pass sample_weight=",
    "weight_type": "pass weight_type={each}",
    "landmarks": "make the rows with ks.landmarks",
    "censored": "pass censored={each} to ks.outcomes",
    "skip_incomplete": "leave those rows out",
    "extrapolate": "pass extrapolate=True",
    "time_unit": "pass cohort_unit={each} to ks.priors.load",
    "decimal": "pass decimal={each}",
    "sheet": "pass sheet={each}",
    "encoding": "pass encoding={each}",
    "date_format": "pass date_format={each}",
}


class Blank(str):
    """A value that only the user can supply, such as `LABEL`. It is shown without quotes."""

    __repr__ = str.__str__


@dataclass(frozen=True)
class Option:
    """A choice that settles a problem. It reads as an order: "pass trusted=['age']", or "add --trust age"."""

    name: str
    values: tuple[object, ...] = ()

    def in_python(self) -> str:
        return _IN_PYTHON[self.name].format(each=", ".join(map(repr, self.values)))


Spelling = Callable[[Option], str]
# Sentences in pieces: plain text, with options where the interfaces differ. The first option is the likeliest cure.
Remedy = tuple[str | Option, ...]


@dataclass(frozen=True, eq=False)
class Problem:
    """One thing that is wrong.

    Attributes:
        what: A sentence that names the place and the cause.
        remedy: What to do about it.
        column: The column at fault, if there is one.
        rows: The positions of the rows at fault. It is empty if the fault is the whole column's or table's.
        blocks: False for a note, which `check` lists but `fit` and `predict` let pass.
    """

    what: str
    remedy: Remedy = ()
    column: str | None = None
    rows: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    blocks: bool = True

    @property
    def options(self) -> list[Option]:
        return [piece for piece in self.remedy if isinstance(piece, Option)]

    def advice(self, spell: Spelling = Option.in_python) -> str:
        text = ""
        for piece in self.remedy:
            words = spell(piece) if isinstance(piece, Option) else piece
            starts_sentence = not text or text.endswith(". ")
            text += words[:1].upper() + words[1:] if starts_sentence else words
        return text

    def in_words(self, spell: Spelling = Option.in_python) -> str:
        return f"{self.what} {self.advice(spell)}".rstrip()


class Refusal(ValueError):
    """`Refusal(*problems)`: an input that is refused, with every reason."""

    @property
    def problems(self) -> tuple[Problem, ...]:
        return self.args

    def in_words(self, spell: Spelling = Option.in_python) -> str:
        if len(self.problems) == 1:
            return self.problems[0].in_words(spell)
        lines = [f"There are {len(self.problems):,} problems:"]
        lines += [f"- {problem.in_words(spell)}" for problem in self.problems[:_MOST_LISTED]]
        if len(self.problems) > _MOST_LISTED:
            lines.append(f"- ... and {len(self.problems) - _MOST_LISTED:,} more.")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.in_words()


class Note(UserWarning):
    """`Note(problem)`: something about an input that is worth knowing, and stops nothing."""

    def in_words(self, spell: Spelling = Option.in_python) -> str:
        return self.args[0].in_words(spell)

    def __str__(self) -> str:
        return self.in_words()


def refuse(problems: Iterable[Problem]) -> None:
    """Raise those of the problems that block, all together."""
    blocking = [problem for problem in problems if problem.blocks]
    if blocking:
        raise Refusal(*blocking)


def warn_of(problems: Iterable[Problem]) -> None:
    """Warn of those of the problems that do not block. Each warning carries its `Problem`."""
    for problem in problems:
        if not problem.blocks:
            warn(Note(problem))


def problems_of(error: ValueError) -> tuple[Problem, ...]:
    return error.problems if isinstance(error, Refusal) else (Problem(str(error)),)


@contextmanager
def collecting(problems: list[Problem], column: str | None = None) -> Iterator[None]:
    """Add what the block refuses to `problems` and carry on, so that one run finds everything."""
    try:
        yield
    except ValueError as error:
        problems += [replace(problem, column=problem.column or column) for problem in problems_of(error)]


@contextmanager
def prefixed(place: str) -> Iterator[None]:
    """Say where the block's errors arose, and keep their remedies."""
    try:
        yield
    except ValueError as error:
        raise Refusal(*(replace(problem, what=place + problem.what) for problem in problems_of(error))) from None


def as_frame(problems: Iterable[Problem], total_rows: int) -> pd.DataFrame:
    """The table that `check` returns."""
    records = [(each.column, len(each.rows) or total_rows, each.what, each.advice()) for each in problems]
    return pd.DataFrame(records, columns=["column", "rows", "problem", "remedy"])
