"""Columns of labels: which levels a model may keep, and what is wrong with the ones that it meets."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from kerassurv._core import limits
from kerassurv._core.messages import listing, rows_where
from kerassurv._core.problems import Option, Problem
from kerassurv._core.spelling import plain_form, resembles
from kerassurv._core.subjects import FEWEST_TO_STORE, count_by
from kerassurv._intake.columns import read_levels, read_text_rule
from kerassurv._intake.level_rules import (
    INFREQUENT,
    UNSEEN_CODE,
    LevelRule,
    TextRule,
    build_code_map,
    find_case_variants,
    get_text_rule,
)
from kerassurv._intake.text_codes import is_code

_NUMBER_IN_DISGUISE = re.compile(r"\(?[<>$€£]?\s*[+-]?[\d.,'\s]+\s*(%|[^\W\d_]{1,6}(/\w+)?|[$€£])?[)-]?")
_DATE = re.compile(r"\d{1,4}[-/.](\d{1,2}|[a-z]{3})[-/.]\d{2,4}([ t].*)?|\d{1,2}[a-z]{3}\d{4}(\W.*)?")
_MOST_LEVELS_OF_A_CODING = 16
MOST_LEVELS_TO_GUESS_AMONG = 3
# Fewer rows may all hold levels that were pooled in training.
_MIN_ROWS_TO_EXPECT_FREQUENT_LEVEL = 20


class Labels(NamedTuple):
    """A nominal column as read by `text_rule`: each row's position among the normalized `levels`, or -1 for a gap."""

    column: pd.Series
    positions: np.ndarray
    levels: list[str]
    text_rule: TextRule

    @classmethod
    def of(cls, column: pd.Series, rule: LevelRule | None = None) -> Labels:
        """`rule` is a fitted model's. A training column is read by its own."""
        text_rule = read_text_rule(column) if rule is None else get_text_rule(rule)
        if rule is not None and rule["other_code"] and isinstance(column.dtype, pd.CategoricalDtype):
            text_rule = text_rule._replace(markers_are_missing=False)
        return cls(column, *read_levels(column, text_rule), text_rule)

    @property
    def name(self) -> str:
        return str(self.column.name)

    def codes(self, levels: list[str], rule: LevelRule) -> np.ndarray:
        """Each row's code among a model's `levels`, from 1; 0 for a gap; or the rule's `other_code`."""
        known = build_code_map(levels, rule)
        codes = [known.get(level, rule["other_code"]) for level in self.levels]
        return np.array([*codes, 0], np.float32)[self.positions]


class Nominal(NamedTuple):
    """What a model keeps of a nominal column: its sorted levels, their shares, and how many subjects had none.

    If it has an infrequent level, that is the last of `levels`.
    """

    name: str
    levels: list[str]
    shares: list[float]
    gaps: int
    rule: LevelRule


def learn_levels(labels: Labels, rows: np.ndarray, subjects: np.ndarray | None, min_frequency: int) -> Nominal:
    """Keep the levels of at least `min_frequency` subjects. The others join a neighbour, or are pooled."""
    counts = count_by(labels.positions[rows] + 1, subjects, len(labels.levels) + 1)[1:]
    count_of = dict(zip(labels.levels, counts.tolist(), strict=True))
    kept = sorted(level for level, count in count_of.items() if count >= min_frequency and level != INFREQUENT)
    neighbours = _find_neighbours(labels, count_of, kept)
    rule = LevelRule(
        folding=labels.text_rule.folding,
        markers_are_missing=labels.text_rule.markers_are_missing,
        aliases={level: kept.index(neighbour) + 1 for level, neighbour in neighbours.items()},
        other_code=len(kept) + 1,
    )
    gaps, *by_code = count_by(labels.codes(kept, rule)[rows].astype(np.int64), subjects, len(kept) + 2).tolist()
    if by_code[-1] >= FEWEST_TO_STORE:
        kept.append(INFREQUENT)
    elif kept:
        # An effect for one or two subjects would store their outcomes, and is often infinite.
        rule["other_code"] = UNSEEN_CODE
        by_code.pop()
    else:
        # The column is a constant. A missing indicator would single out the one or two subjects with a value.
        return Nominal(labels.name, [INFREQUENT], [1.0], 0, rule)
    return Nominal(labels.name, kept, (np.array(by_code) / sum(by_code)).round(6).tolist(), gaps, rule)


def check_size(labels: Labels) -> None:
    limits.check(len(labels.levels), limits.LEVELS, f"levels in column {labels.name!r}", "Group the rare ones.")


def check_training_levels(labels: Labels, rows: np.ndarray, subjects: np.ndarray | None) -> Iterator[Problem]:
    """Text that is no set of labels: ids, free text, dates, and numbers with units."""
    name = labels.name
    counts = count_by(labels.positions[rows] + 1, subjects, len(labels.levels) + 1)[1:]
    levels = np.count_nonzero(counts)
    examples = listing(labels.levels, 3)
    kind = None if isinstance(labels.column.dtype, pd.CategoricalDtype) else _disguise(labels.levels)
    # A subject may be a centre, and the centre's name a feature.
    are_centres = subjects is not None and len(rows) > 20 * levels
    if kind is not None:
        remedy = ("Turn it into plain numbers, or ", Option("drop", (name,)), ". If the values are labels, ")
        yield Problem(
            f"Column {name!r} looks like {kind} ({examples}).", (*remedy, Option("nominal", (name,)), "."), name
        )
    elif levels >= 10 and levels > 0.9 * counts.sum() and not are_centres:
        what = (
            f"Column {name!r} has {levels:,} different values for {counts.sum():,} subjects ({examples}), "
            "so it looks like an id or free text."
        )
        yield Problem(what, (Option("drop", (name,)), "."), name)
    else:
        yield from _two_spellings(labels, counts)


def note_spellings(labels: Labels) -> Iterator[Problem]:
    if isinstance(labels.column.dtype, pd.CategoricalDtype):
        return
    texts = {str(value).strip() for value in labels.column.dropna().unique() if labels.text_rule.get_level(value)}
    if variants := find_case_variants(texts):
        what = f"Column {labels.name!r}: {listing(variants, 10)} differ only by case and count as "
        if labels.text_rule.folding == "case":
            what += "one level."
            remedy: tuple[str | Option, ...] = ("If they are distinct, rename them or use a categorical dtype.",)
        else:
            what += "different levels."
            remedy = ("If they are one level, spell it one way.",)
        yield Problem(what, remedy, labels.name, blocks=False)


def note_rare_levels(labels: Labels, learned: Nominal, rows: np.ndarray, min_frequency: int) -> Iterator[Problem]:
    in_use = np.unique(labels.positions[rows])
    kept = set(learned.levels)
    rare = [position for position in in_use[in_use >= 0] if labels.levels[position] not in kept]
    if not rare:
        return
    if learned.rule["aliases"]:
        treatment = "Each joins the nearest level in the column's order."
    elif learned.rule["other_code"] == UNSEEN_CODE:
        treatment = "They are too few for an effect of their own, and get the mean effect of the column's levels."
    else:
        treatment = f"They are pooled into one level, {INFREQUENT!r}."
    what = (
        f"Column {labels.name!r} holds {listing(labels.levels[position] for position in rare)}, each in fewer than "
        f"{min_frequency} subjects. {treatment}"
    )
    remedy = ("To keep them apart, lower `min_frequency`.",)
    yield Problem(what, remedy, labels.name, np.flatnonzero(np.isin(labels.positions, rare)), blocks=False)


def check_new_levels(labels: Labels, levels: list[str], rule: LevelRule, trusted: bool) -> Iterator[Problem]:
    """A new level gets a note, unless it shows that the column is coded another way."""
    known = build_code_map(levels, rule)
    unseen = [level for level in labels.levels if level not in known]
    if not unseen:
        return
    name = labels.name
    is_pooled = known.pop(INFREQUENT, None) is not None
    # Where case or spaces tell levels apart, a similar spelling is no sign of a slip.
    respelled = {} if trusted or rule["folding"] != "case" else respellings(unseen, labels.levels, known)
    recoded = not trusted and len(unseen) == len(labels.levels) > 1 and 1 < len(known) <= _MOST_LEVELS_OF_A_CODING
    recoded &= not is_pooled or len(labels.positions) >= _MIN_ROWS_TO_EXPECT_FREQUENT_LEVEL
    at_fault = unseen if recoded or not respelled else list(respelled)
    rows = np.append(np.isin(labels.levels, at_fault), False)[labels.positions]
    what = f"Column {name!r} holds {listing(at_fault)} in {rows_where(rows, labels.column.index)}"

    if not recoded and not respelled:
        yield Problem(f"{what}, {describe_new_level(rule)}", (), name, np.flatnonzero(rows), blocks=False)
        return
    what += f", where training had {listing(known if recoded else respelled.values(), 10)}."
    remedy = ("Recode it to match. If they are new levels, ", Option("trusted", (name,)), ".")
    yield Problem(what, remedy, name, np.flatnonzero(rows))


def describe_new_level(rule: LevelRule) -> str:
    """Return the end of the message about a level that the model lacks, for `predict` and exports alike."""
    if rule["other_code"] == UNSEEN_CODE:
        treatment = "given the mean effect of the column's levels, and a wider interval"
    else:
        treatment = f"treated as {INFREQUENT!r}" if rule["other_code"] else "treated as missing"
    return f"not seen in training, or in too few subjects to keep; {treatment}."


def _find_neighbours(labels: Labels, count_of: dict[str, int], kept: list[str]) -> dict[str, str]:
    """Return the nearest kept level for each rare level of an ordered categorical. Of two, it is the smaller."""
    if not kept or not getattr(labels.column.dtype, "ordered", False):
        return {}
    rank_of = {labels.text_rule.normalize(level): rank for rank, level in enumerate(labels.column.cat.categories)}
    candidates = sorted(kept, key=count_of.__getitem__)
    ranks = np.array([rank_of[level] for level in candidates])
    rare = sorted({level for level, count in count_of.items() if count}.difference(kept))
    return {level: candidates[np.abs(ranks - rank_of[level]).argmin()] for level in rare}


def _disguise(levels: list[str]) -> str | None:
    if np.mean([*map(is_code, levels), True]) > 0.9:
        return None
    if len(levels) <= 10:
        # A few codes such as 1.2.10 may look like dates, but not with a year among them.
        are_dates = all(_DATE.fullmatch(level) and re.search(r"(19|20)\d\d", level) for level in levels)
        return "dates" if levels and are_dates else None
    for pattern, kind in ((_DATE, "dates"), (_NUMBER_IN_DISGUISE, "numbers with units or separators")):
        if np.mean([bool(pattern.fullmatch(level)) for level in levels[:1_000]]) > 0.9:
            return kind
    return None


def respellings(unseen: list[str], present: list[str], known: dict[str, int]) -> dict[str, str]:
    """The known level that each unseen one plainly means, as "> 50" means ">50" and "male" means "m"."""
    by_form = {plain_form(level): level for level in known}
    found = {level: by_form[plain_form(level)] for level in unseen if plain_form(level) in by_form}
    if len(known) <= MOST_LEVELS_TO_GUESS_AMONG:
        absent = [level for level in known if level not in present]
        found |= {level: other for level in unseen[:100] for other in absent if resembles(level, other)}
    return found


def _two_spellings(labels: Labels, counts: np.ndarray) -> Iterator[Problem]:
    """It blocks if the rarer spelling would lose its effect."""
    if len(labels.levels) > 1_000:
        return
    forms = pd.Series([plain_form(level) for level in labels.levels], dtype=object)
    alike = np.flatnonzero(forms.duplicated(keep=False) & (forms != ""))
    if len(alike):
        what = f"Column {labels.name!r} holds {listing(labels.levels[i] for i in alike)}, which look like one level."
        remedy = ("Spell it one way. If they are distinct, ", Option("trusted", (labels.name,)), ".")
        yield Problem(
            what, remedy, labels.name, blocks=bool(counts[alike].min() < FEWEST_TO_STORE <= counts[alike].max())
        )
