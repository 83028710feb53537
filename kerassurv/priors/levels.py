"""Refusing a text column whose coding would silently put rows in an equation's reference level."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product

import numpy as np

from kerassurv._core.labels import clean
from kerassurv._core.messages import listing, rows_where
from kerassurv._core.problems import Problem, Refusal, refuse, warn_of
from kerassurv._core.spelling import are_siblings, is_number, plain_form, resembles
from kerassurv._intake.level_rules import INFREQUENT
from kerassurv.priors.inputs import Columns, Inputs

# Among a column's declared levels, this lets any other level count as a gap.
ANY_OTHER = "*"
# With fewer rows than this, it is no surprise that all of an equation's levels are absent.
_ROWS_TO_EXPECT_A_LEVEL = 20
# Past this many pairs of levels, only differences of spacing and punctuation are looked for.
_MOST_PAIRS = 100_000
_RECODE_OR_DECLARE = ("Recode it; or, if that is right, list its `levels` in the prior.",)


def declare_levels(columns: Columns, mentioned: Mapping[str, Sequence[str]]) -> None:
    """Keep the levels that an equation mentions distinct in each column. An absent column is reported later."""
    for name, levels in mentioned.items():
        with suppress(Refusal):
            columns.declare_levels(columns.find(name), levels)


def check_levels(inputs: Inputs, compared: Mapping[str, set[str]], declared: Mapping[str, Sequence[str]]) -> None:
    """Check each text column against the levels that the equation looks for, or those it declares."""
    allowed = {inputs.columns.find(name): levels for name, levels in declared.items()}
    problems: list[Problem] = []
    for name in sorted({*allowed, *compared}):
        column = inputs.levels(name)
        found = column.present()
        wanted = sorted(column.normalize(compared.get(name, ())))
        if name in allowed:
            problems += _undeclared(name, {*found, *wanted}, column.normalize(allowed[name]))
        else:
            problems += _check_coding(inputs, name, found, wanted)
    refuse(problems)


def replace_other_levels(inputs: Inputs, declared: Mapping[str, Sequence[str]]) -> None:
    """Pool undeclared levels, or turn them into gaps, where the equation says so, unless they show another coding."""
    for given, levels in declared.items():
        is_pooled = INFREQUENT in levels
        if not is_pooled and ANY_OTHER not in levels:
            continue
        name = inputs.columns.find(given)
        whole = Inputs(inputs.columns, np.arange(len(inputs.columns.table)))
        column = whole.levels(name)
        wanted = column.normalize(level for level in levels if level not in (ANY_OTHER, INFREQUENT))
        found = [level for level in column.present() if level != INFREQUENT]
        refuse(_check_coding(whole, name, found, wanted))
        others = sorted(set(found) - set(wanted))
        if others:
            where = rows_where(column.among(set(others)), whole.index)
            treatment = repr(INFREQUENT) if is_pooled else "missing"
            what = f"Column {name!r} holds {listing(others)} in {where}, which the prior counts as {treatment}."
            warn_of([Problem(what, (), name, blocks=False)])
        if is_pooled:
            inputs.columns.pool_other_levels(name, set(wanted))
        else:
            inputs.columns.keep_only(name, set(wanted))


def _check_coding(inputs: Inputs, name: str, found: Sequence[str], wanted: Sequence[str]) -> list[Problem]:
    if inputs.columns.get_declared_rule(name).folding != "case":
        # The equation itself tells levels apart by case, so a similar spelling is another level.
        found = [level for level in found if level in wanted or clean(level) not in map(clean, wanted)]
    return list(_near_misses(name, found, wanted)) or list(_other_coding(name, found, wanted, len(inputs)))


def _undeclared(name: str, used: set[str], allowed: Sequence[str]) -> Iterator[Problem]:
    unknown = sorted(used - set(allowed))
    if unknown:
        what = f"The prior's levels of column {name!r} are {listing(allowed, 20)}, which do not include "
        yield Problem(f"{what}{listing(unknown)}.", ("Recode the column to match.",), name)


def _near_misses(name: str, found: Sequence[str], wanted: Sequence[str]) -> Iterator[Problem]:
    unmentioned = sorted(set(found) - set(wanted))
    absent = sorted(set(wanted) - set(found))
    # A column can hold both '>50' and '> 50', so these are looked for even where the level itself is present.
    by_form = {plain_form(level): level for level in wanted}
    pairs = {(by_form[plain_form(level)], level) for level in unmentioned if plain_form(level) in by_form}
    if len(absent) * len(unmentioned) <= _MOST_PAIRS:
        pairs |= {pair for pair in product(absent, unmentioned) if resembles(*map(clean, pair))}
    for theirs, ours in sorted(pairs):
        what = f"The prior looks for {theirs!r} in column {name!r}, which has {ours!r}: that would not count as it."
        yield Problem(what, _RECODE_OR_DECLARE, name)


def _other_coding(name: str, found: Sequence[str], wanted: Sequence[str], rows: int) -> Iterator[Problem]:
    """A column that has none of the equation's levels, and whose own are not of their kind."""
    if not found or set(found) & set(wanted):
        return
    if any(are_siblings(*pair) for pair in product(wanted[:100], found[:100])):
        return
    numbers_for_words = all(map(is_number, found)) and not any(map(is_number, wanted))
    if numbers_for_words or (rows >= _ROWS_TO_EXPECT_A_LEVEL and len(found) > 1):
        what = f"The prior looks for {listing(wanted)} in column {name!r}, which holds only {listing(found)}."
        yield Problem(what, _RECODE_OR_DECLARE, name)
