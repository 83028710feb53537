"""Which rows `--skip-incomplete` may remove."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from kerassurv._core.problems import Option, Problem
from kerassurv.cli.wording import say

SKIP = Option("skip_incomplete")


def is_cured_by_skipping(problem: Problem) -> bool:
    return problem.options[:1] == [SKIP]


def not_skipped(problems: list[Problem], options: Namespace) -> list[Problem]:
    """The problems that `--skip-incomplete` does not settle, if it was given. It says what it leaves out."""
    skipped = [problem for problem in problems if options.skip_incomplete and is_cured_by_skipping(problem)]
    for problem in skipped:
        say(f"Left out: {problem.what}")
    return [problem for problem in problems if problem not in skipped]


def protect_outcomes(
    problems: list[Problem], kinds: pd.Series | None, is_skippable: Callable[[Problem], bool] = is_cured_by_skipping
) -> list[Problem]:
    """Return `problems`, of which those that would remove one kind of outcome entirely are no longer skippable.

    Args:
        problems: The problems of one table.
        kinds: Each row's cause, "" if it is censored, and NaN if its outcome is unknown.
        is_skippable: Whether the command would skip a problem's rows.
    """
    skippable = [problem for problem in problems if is_skippable(problem)]
    if kinds is None or not skippable:
        return problems
    is_kept = np.ones(len(kinds), bool)
    is_kept[np.concatenate([problem.rows for problem in skippable])] = False
    kept = set(kinds[is_kept].dropna())
    if not is_kept.any():
        return problems

    def protect(problem: Problem) -> Problem:
        removed = kinds.iloc[problem.rows]
        if lost := [kind for kind in removed.dropna().unique() if kind not in kept]:
            names = " and ".join("censored row" if kind == "" else f"event coded {kind!r}" for kind in lost)
            reason = f"Those rows cannot be skipped: that would remove every {names}, and bias the estimates."
            return replace(problem, remedy=(f"{reason} Correct them in the file.",))
        if removed.isna().all() and "" not in kept:
            reason = "Those rows cannot be skipped: no other row is censored, so they may be the censored ones."
            advice = "If they are, give them the code for censored; if not, remove them from the file."
            return replace(problem, remedy=(f"{reason} {advice}",))
        return problem

    return [protect(problem) if problem in skippable else problem for problem in problems]
