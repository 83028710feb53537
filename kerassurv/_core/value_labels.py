"""The value labels of an SPSS, Stata or SAS file, and what they say about an event column's codes."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from kerassurv._core.labels import clean
from kerassurv._core.problems import Blank, Option, Problem, Refusal

# The key in a table's `attrs` of column name -> {code: label}.
VALUE_LABELS = "value_labels"

# A code is a number, or a text in a column of text.
Labels = dict[Any, str]

# These say that nobody knows how the follow-up ended, and not that something ended it.
_UNKNOWN_OUTCOME = re.compile(
    r"(\d+\W+)?(lost([ _-]+to[ _-]+(follow[ _-]*up|f/?u))?|lt?fu|censored|withdr[ae]wn?([ _]consent)?|consent withdrawn"
    r"|pending|tbd|ongoing)"
)
_SURVIVAL = r"alive|living|surviv\w*|censor\w*"
# "Not censored" and "non-survivor" are events.
_NEGATED_SURVIVAL = re.compile(rf"\b(no|not|non|un|no longer)[ _-]?({_SURVIVAL})")
_CENSORING = re.compile(r"\b(censor|los[st][ -]to\b|lt?fu\b|withdr|drop(ped)?[ -]?out|emigrat|end of (study|follow))")
_NO_EVENT = re.compile(
    rf"(still )?({_SURVIVAL})(?! with\b| after\b).*|0|no|none|false|(no|without|did not|free (of|from)) (?!longer).+"
    r"|\w+[ -]free|not (dead|deceased|died|failed|relapsed|yet.*)|non-?(event|case)"
)


def value_labels(rows: pd.DataFrame | pd.Series, name: Hashable) -> Labels:
    """The label of each code of the named column. It is empty if the file gave none."""
    return rows.attrs.get(VALUE_LABELS, {}).get(name, {})


def check_censoring_confirmed(name: object, labels: Labels, censored: Sequence[object]) -> None:
    """Raise unless the value labels agree with `censored` codes that the user did not state for this file.

    A label that is not recognised, as in another language, confirms nothing.

    Args:
        name: The event column's name.
        labels: The label of each code that occurs in the column and has one.
        censored: The codes that would be read as censored.
    """
    labelled_censored = [code for code, label in labels.items() if _means_no_event(label)]
    if set(labelled_censored) == set(labels) & set(censored):
        return
    message = (
        f"Column {name!r} has the value labels {format_labels(labels)}, which do not confirm that only "
        f"{' and '.join(map(repr, censored))} means censored."
    )
    # A code with no label could be censored too.
    suggested = tuple(labelled_censored) if set(censored) <= set(labels) else ()
    remedy = ("To say which codes do, ", Option("censored", suggested or (Blank("CODE"),)), ".")
    raise Refusal(Problem(message, remedy, str(name)))


def check_unknown_outcomes_censored(name: object, labels: Mapping[Any, object], censored: Sequence[object]) -> None:
    """Raise for a competing cause such as "lost to follow-up": it would say that the event can never follow.

    `labels` has the text of each value that occurs: its value label, or the value itself.
    """
    causes = [code for code in labels if code not in censored]
    unknown = [code for code in causes if _UNKNOWN_OUTCOME.fullmatch(clean(labels[code]))]
    if 0 < len(unknown) < len(causes):
        listed = format_labels({code: labels[code] for code in unknown})
        message = f"Column {name!r} holds {listed}, which would count as a competing cause, but reads as censoring."
        remedy = (
            "If it is, ",
            Option("censored", (*censored, *unknown)),
            "; if it is an outcome of the study, give it another name.",
        )
        raise Refusal(Problem(message, remedy, str(name)))


def format_labels(labels: Mapping[Any, object]) -> str:
    return ", ".join(repr(code) if code == label else f"{code!r} = {label!r}" for code, label in labels.items())


def _means_no_event(label: str) -> bool:
    # A label often repeats its code, as in "0: alive".
    text = re.sub(r"^\d+\W+", "", clean(label)).replace("_", " ")
    if _NEGATED_SURVIVAL.search(text):
        return False
    return bool(_CENSORING.search(text) or _NO_EVENT.fullmatch(text) or _UNKNOWN_OUTCOME.fullmatch(text))
