"""How a column's texts map to levels, and its levels to codes."""

import unicodedata
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple, TypedDict

import pandas as pd

from kerassurv._core.labels import MISSING, clean
from kerassurv._core.spelling import OPPOSITES
from kerassurv._core.subjects import FEWEST_TO_STORE

# The level that rare levels are pooled into.
INFREQUENT = "(infrequent)"
# The code of a level that has no effect of its own, in a column with no infrequent level.
UNSEEN_CODE = -1

# What a comparison ignores: letter case and outer spaces, only outer spaces, or nothing.
type Folding = Literal["case", "spaces", "none"]

_BY_STRICTNESS = ("case", "spaces", "none")
_MIN_DISTINCT_LETTERS_IN_WORD = 3
_SHORT_WORDS = frozenset(word for pair in OPPOSITES for words in pair for word in words)


class TextRule(NamedTuple):
    """With `markers_are_missing`, a text in `MISSING` such as "NA" is a missing value. A blank always is."""

    folding: Folding = "case"
    markers_are_missing: bool = True

    @property
    def missing_texts(self) -> frozenset[str]:
        return MISSING if self.markers_are_missing else frozenset({""})

    def normalize(self, value: object) -> str:
        """Return the text by which `value` is compared with a level."""
        if self.folding == "case" or pd.api.types.is_float(value):
            return clean(value)
        text = unicodedata.normalize("NFC", str(value))
        return text.strip() if self.folding == "spaces" else text

    def combine(self, other: TextRule) -> TextRule:
        """Return the rule that keeps apart whatever either does."""
        folding = max(self.folding, other.folding, key=_BY_STRICTNESS.index)
        return TextRule(folding, self.markers_are_missing and other.markers_are_missing)

    def get_level(self, value: object) -> str | None:
        """Return the normalized `value`, or None if it is missing."""
        return None if clean(value) in self.missing_texts else self.normalize(value)


class LevelRule(TypedDict):
    """What a model file holds, beside a column's levels, to turn a text into a code.

    Attributes:
        folding, markers_are_missing: As in `TextRule`.
        aliases: For each rare level of an ordered categorical, the code of the neighbour that it joined.
        other_code: The code of any other text: that of `INFREQUENT`, else `UNSEEN_CODE`. It is 0, the code of a
            missing value, in a model of format 1 or 2.
    """

    folding: Folding
    markers_are_missing: bool
    aliases: dict[str, int]
    other_code: int


FORMAT_2_RULE = LevelRule(folding="case", markers_are_missing=True, aliases={}, other_code=0)


def get_text_rule(rule: LevelRule) -> TextRule:
    return TextRule(rule["folding"], rule["markers_are_missing"])


def build_code_map(levels: Iterable[str], rule: LevelRule) -> dict[str, int]:
    """Return the code of each normalized text that the column knows."""
    normalize = get_text_rule(rule).normalize
    return {normalize(level): code for code, level in enumerate(levels, 1)} | rule["aliases"]


def infer_column_rule(column: pd.Series) -> TextRule:
    """Return the rule under which no two different levels of `column` are merged."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return infer_declared_rule(column.cat.categories)
    if column.dtype.kind in "biufmM":
        return TextRule()
    stripped = TextRule("spaces")
    counts = column.value_counts(sort=False)
    counts = counts.groupby([stripped.get_level(value) for value in counts.index], sort=False).sum()
    spellings = find_case_variants(counts.index[counts >= FEWEST_TO_STORE])
    return stripped if spellings and not _are_capitalized_words(spellings) else TextRule()


def infer_declared_rule(levels: Iterable[object]) -> TextRule:
    """Return the most lenient rule under which the declared `levels` are distinct, and none is missing."""
    texts = {text for text in map(TextRule("none").normalize, levels) if text.strip()}
    cleaned = set(map(clean, texts))
    folding: Folding = "case"
    if len(cleaned) < len(texts):
        folding = "spaces" if len({text.strip() for text in texts}) == len(texts) else "none"
    return TextRule(folding, markers_are_missing=cleaned.isdisjoint(MISSING))


def normalize_declared(levels: Iterable[object]) -> list[str]:
    """Return each of an equation's `levels` as it is compared: in lower case, unless that would merge two."""
    levels = list(levels)
    return list(map(infer_declared_rule(levels).normalize, levels))


def find_case_variants(texts: Collection[str]) -> list[str]:
    """Return, sorted, those of the distinct `texts` that equal another but for letter case."""
    spellings = pd.Series(sorted(texts), dtype=object)
    return spellings[spellings.map(clean).duplicated(keep=False)].tolist()


def _are_capitalized_words(spellings: list[str]) -> bool:
    """Whether case varies as it does in typed words (Male, male), and not as in symbols (AA, Aa, aa)."""
    if any(text not in (text.lower(), text.upper(), text.title(), text.capitalize()) for text in spellings):
        return False
    return any(
        word in _SHORT_WORDS or len(set(filter(str.isalpha, word))) >= _MIN_DISTINCT_LETTERS_IN_WORD
        for word in map(clean, spellings)
    )
