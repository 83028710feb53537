"""A table of rows for saved models and prior files, and all that is wrong with it. Nothing here loads TensorFlow."""

from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from kerassurv._core.problems import Problem
from kerassurv._intake.trust import Trusted
from kerassurv.cli.cohort_file import read_table
from kerassurv.cli.prior_file import PriorFile, is_prior_file
from kerassurv.cli.roles import Roles
from kerassurv.cli.saved_model import SavedModel
from kerassurv.cli.skipping import SKIP
from kerassurv.cli.study import trusted_among

type ModelFile = SavedModel | PriorFile


@dataclass(frozen=True)
class NewRows:
    """`vouched` is what `--trust` says, and `problems` are those of the flags. `check` gives those of the rows."""

    models: list[ModelFile]
    roles: Roles
    table: pd.DataFrame
    vouched: Trusted
    problems: list[Problem]

    @classmethod
    def read(cls, options: Namespace, paths: list[Path]) -> NewRows:
        # A table that is not there is named before any model is opened.
        options.table.stat()
        models = [PriorFile.open(path) if is_prior_file(path) else SavedModel.open(path) for path in paths]
        saved = [model for model in models if isinstance(model, SavedModel)]
        roles = _remembered(saved).with_flags(options)
        table = read_table(options, roles, [name for model in saved for name in model.profile.levels])
        problems: list[Problem] = []
        vouched = trusted_among(list(table.columns.unique()), table, options, problems)
        return cls(models, roles, table, vouched, problems)

    @property
    def saved(self) -> list[SavedModel]:
        return [model for model in self.models if isinstance(model, SavedModel)]

    def check(self, table: pd.DataFrame) -> list[Problem]:
        """Of these rows of the table. Any that cannot be scored may be skipped, unless that is all of them."""
        # Models that read the same column find the same fault.
        by_words: dict[str, Problem] = {}
        for model in self.models:
            whose = f"For {model.path}: " if len(self.models) > 1 else ""
            for problem in model.check(table, self.vouched):
                by_words.setdefault(problem.what, replace(problem, what=whose + problem.what))
        return [_skippable(each) if 0 < len(each.rows) < len(table) else each for each in by_words.values()]


def skipped_by_flag(problems: list[Problem], options: Namespace) -> list[Problem]:
    return [problem for problem in problems if options.skip_incomplete and is_unscorable(problem)]


def is_unscorable(problem: Problem) -> bool:
    """Whether the problem keeps only its own rows from being scored."""
    return problem.blocks and SKIP in problem.options


def _remembered(models: list[SavedModel]) -> Roles:
    """The roles of the first model that has any, with every model's codes for a gap."""
    roles = next((model.roles for model in models if model.roles.columns), Roles())
    return replace(roles, missing=list(dict.fromkeys(code for model in models for code in model.roles.missing)))


def _skippable(problem: Problem) -> Problem:
    if not problem.blocks or SKIP in problem.options:
        return problem
    return replace(problem, remedy=(*problem.remedy, " To score the other rows, ", SKIP, "."))
