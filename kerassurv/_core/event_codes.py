"""From the codes or labels of an event column to 0 for censored and 1 to q for the causes."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from kerassurv._core import limits
from kerassurv._core.labels import clean, is_placeholder
from kerassurv._core.messages import listing, rows_where
from kerassurv._core.numbers import parse_numbers
from kerassurv._core.problems import Blank, Option, Problem, Refusal
from kerassurv._core.spelling import is_mistyped, plain_form
from kerassurv._core.value_labels import check_censoring_confirmed, check_unknown_outcomes_censored, value_labels

type Label = int | float | str

_CODES_FOR_UNKNOWN = (-1, -9, -99, -999, 9, 77, 88, 98, 99, 999, 9999)
_MOST_MISTYPED = 0.2
# Two hospitals' files, once joined, often have a word each for one outcome.
_SYNONYMS = (
    {"dead", "death", "died", "deceased", "expired"},
    {"alive", "living", "survived"},
    {"relapse", "relapsed", "recurrence", "recurred"},
    {"transplant", "transplanted", "transplantation"},
)


def read_events(column: pd.Series, censored: object, causes: Sequence[object] | None) -> tuple[np.ndarray, list[Label]]:
    """Each row's code, and the labels of causes 1 to q. See `ks.outcomes` for the arguments."""
    positions, distinct = pd.factorize(column)
    limits.check(len(distinct), 4 * limits.CAUSES, f"codes in column {column.name!r}", "Is it the right column?")
    labels = as_labels(distinct)
    no_event = as_labels(np.atleast_1d(np.array(0 if censored is None else censored, object)))
    named_causes = as_labels(() if causes is None else causes)
    _refuse_gaps(column, positions, labels, meant=[*no_event, *named_causes])

    found = sorted(set(labels), key=lambda label: (isinstance(label, str), label))
    # A categorical of the labels, or a comparison such as `status == 1`, keeps the `attrs` but not the codes.
    file_labels = value_labels(column, column.name) if column.dtype.kind in "iuf" else {}
    file_labels = {code: label for code, label in file_labels.items() if code in found}
    if causes is None:
        _refuse_codes_for_unknown(column, positions, labels, [*no_event, *file_labels])
        _refuse_second_spellings(column, positions, labels, no_event)
    if censored is None:
        _require_zero_to_mean_censored(column.name, found, causes)
        check_censoring_confirmed(column.name, file_labels, no_event)
    if causes is None:
        texts = {label: file_labels.get(label, label) for label in found}
        check_unknown_outcomes_censored(column.name, texts, no_event)
    order = _infer_causes(column.name, found, no_event) if causes is None else named_causes
    limits.check(len(order), limits.CAUSES, f"causes in column {column.name!r}")

    codes = {label: code for code, label in enumerate(order, 1)} | dict.fromkeys(no_event, 0)
    if unknown := [label for label in found if label not in codes]:
        raise ValueError(
            f"Column {column.name!r} holds {listing(unknown)}, which is neither censored "
            f"({listing(no_event)}) nor one of the causes ({listing(order)})."
        )
    return np.array([codes[label] for label in labels], np.int64)[positions], order


def as_labels(values: Iterable[object]) -> list[Label]:
    """One spelling for each code: 1, 1.0, " 1" and True agree, and so do "Dead" and "dead "."""
    values = list(values)
    if all(type(value) is int for value in values):
        return values  # type: ignore[return-value]
    texts = [clean(value) for value in values]
    numbers = parse_numbers(texts).values.tolist()
    return [_label(text, number) for text, number in zip(texts, numbers, strict=True)]


def _label(text: str, number: float) -> Label:
    if not np.isfinite(number):
        return text
    return int(number) if number.is_integer() else number


def _are_codes(found: list[Label]) -> bool:
    return all(isinstance(label, int) and label >= 0 for label in found)


def _rows_with(wanted: list[Label], labels: list[Label], positions: np.ndarray, gaps: bool) -> np.ndarray:
    # `factorize` gives a gap the position -1.
    return np.array([label in wanted for label in labels] + [gaps])[positions]


def _refuse_gaps(column: pd.Series, positions: np.ndarray, labels: list[Label], meant: list[Label]) -> None:
    """A placeholder such as "unknown" is no cause, unless the user has named it as one or as censoring."""
    texts = [label for label in labels if isinstance(label, str) and label not in meant]
    placeholders: list[Label] = [text for text in texts if is_placeholder(text)]
    missing = _rows_with(placeholders, labels, positions, gaps=True)
    if missing.any():
        written = f", where it holds {listing(placeholders)}" if any(placeholders) else ""
        what = f"Column {column.name!r} is missing in {rows_where(missing, column.index)}{written}."
        remedy = ("Fill it in, or ", Option("skip_incomplete"), ".")
        raise Refusal(Problem(what, remedy, str(column.name), np.flatnonzero(missing)))


def _refuse_codes_for_unknown(
    column: pd.Series, positions: np.ndarray, labels: list[Label], explained: list[Label]
) -> None:
    """A 9 or a -1 beside other causes, where no run of numbers leads up to it. `explained` codes have a meaning."""
    causes = set(labels) - set(explained)
    codes: list[Label] = [code for code in _CODES_FOR_UNKNOWN if code in causes and code - 1 not in set(labels) - {0}]
    if not codes or len(set(labels)) - len(codes) < 2:
        return
    rows = _rows_with(codes, labels, positions, gaps=False)
    where = rows_where(rows, column.index)
    what = f"Column {column.name!r} holds {listing(codes)} in {where}, apart from its other codes."
    remedy = (
        f"If {listing(codes)} means unknown, ",
        Option("missing", tuple(codes)),
        " and ",
        Option("skip_incomplete"),
        "; if it is a cause, renumber it.",
    )
    raise Refusal(Problem(what, remedy, str(column.name), np.flatnonzero(rows)))


def _refuse_second_spellings(
    column: pd.Series, positions: np.ndarray, labels: list[Label], no_event: list[Label]
) -> None:
    """Left alone, "dead.", "daed" or "deceased" would compete with "dead", and "alive." would be an event."""
    counts = pd.Series(np.bincount(positions)).groupby(pd.Index(labels, dtype=object), sort=False).sum()
    texts = [label for label in counts.sort_values().index if isinstance(label, str)]
    for rarer, usual in combinations(texts, 2):
        is_slip = counts[rarer] < _MOST_MISTYPED * counts[usual] and is_mistyped(rarer, usual)
        forms = {plain_form(rarer), plain_form(usual)}
        is_same = len(forms) == 1 or any(forms <= words for words in _SYNONYMS)
        if (is_slip or is_same) and not {rarer, usual} <= set(no_event):
            rows = _rows_with([rarer], labels, positions, gaps=False)
            what = (
                f"Column {column.name!r} holds {rarer!r} in {rows_where(rows, column.index)}, which looks like "
                f"another spelling of {usual!r}."
            )
            remedy = ("Spell it one way; or, if it is another outcome, give it a plainly different name.",)
            raise Refusal(Problem(what, remedy, str(column.name), np.flatnonzero(rows)))


def _require_zero_to_mean_censored(name: object, found: list[Label], causes: Sequence[object] | None) -> None:
    if _are_codes(found) and (0 in found or found == [1] or causes is not None):
        return
    what = f"Column {name!r} holds only {listing(found)}, so it is unclear which rows are censored."
    if not _are_codes(found):
        unknown = Option("censored", (Blank("LABEL"),))
        raise Refusal(Problem(what, (unknown, ", with the label that means no event."), str(name)))
    remedy = (
        Option("censored", (found[0],)),
        f" if {found[0]} means censored (R's habit), or ",
        Option("censored", (0,)),
        " if all of them are competing causes.",
    )
    raise Refusal(Problem(what, remedy, str(name)))


def _infer_causes(name: object, found: list[Label], no_event: list[Label]) -> list[Label]:
    if set(no_event).isdisjoint(found) and not (_are_codes(found) and no_event == [0]):
        raise ValueError(f"Censored code {listing(no_event)} is not in column {name!r}, which holds {listing(found)}.")
    return [label for label in found if label not in no_event] or [1]
