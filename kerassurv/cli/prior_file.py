"""A prior file where a command takes a model. It answers the questions that `SavedModel` does."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from kerassurv import priors
from kerassurv._core.problems import Note, Problem, collecting
from kerassurv._intake.columns import is_nominal
from kerassurv._intake.raw_numbers import check_numbers
from kerassurv._intake.trust import Trust, Trusted
from kerassurv.explain.inspection import columns_read
from kerassurv.priors.published import Anchored


@dataclass(frozen=True)
class PriorFile:
    """`prior` is in the file's own unit of time."""

    path: Path
    prior: priors.Prior

    @classmethod
    def open(cls, path: Path) -> PriorFile:
        return cls(path, priors.load(path))

    @property
    def time_unit(self) -> str | None:
        """A score has none."""
        return self.prior.time_unit if isinstance(self.prior, Anchored) else None

    def columns(self, table: pd.DataFrame) -> list[str]:
        """Those that it reads, if that can be told."""
        # Without rows, no value can stop the equation before it has asked for every column.
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            return columns_read(self.prior, table.iloc[:0]) or []
        return []

    def check(self, table: pd.DataFrame, vouched: Trusted) -> list[Problem]:
        return self._check_numbers(table, vouched) or self._check_by_applying(table)

    def _check_numbers(self, table: pd.DataFrame, vouched: Trusted) -> list[Problem]:
        """An equation remembers no training rows, so codes such as 999 are looked for as in a training table."""
        problems: list[Problem] = []
        names: list[str] = []
        with collecting(problems):
            once = table.loc[:, ~table.columns.duplicated(keep=False)]
            names = [name for name in self.columns(once) if not is_nominal(once[name])]
        return problems + check_numbers(table, names, Trust.of(vouched, list(table.columns.unique())))

    def _check_by_applying(self, table: pd.DataFrame) -> list[Problem]:
        problems: list[Problem] = []
        with warnings.catch_warnings(record=True, action="always") as caught, collecting(problems):
            self.prior.bind(table)
        for message in (each.message for each in caught if issubclass(each.category, UserWarning)):
            problems.append(message.args[0] if isinstance(message, Note) else Problem(str(message), blocks=False))
        return problems


def is_prior_file(path: Path) -> bool:
    return path.suffix.lower() == ".toml"
