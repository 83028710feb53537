"""Telling, inside a graph, whether a label is a level, a gap, a level in another spelling, or new."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from kerassurv._core.labels import clean
from kerassurv._core.spelling import DISTINGUISHING_WORDS, OPPOSITES, ROMAN
from kerassurv._intake.encoding import Description, Encoding, NominalColumn
from kerassurv._intake.level_rules import FORMAT_2_RULE, INFREQUENT, LevelRule, get_text_rule
from kerassurv._intake.misspellings import misspellings, stems
from kerassurv.layers.features import TableEncoder


def _accented(letter: str) -> str:
    latin = map(chr, range(0xC0, 0x180))
    return "".join(each for each in latin if each.islower() and unicodedata.normalize("NFD", each)[0] == letter)


# Replacements after which two texts are equal if they have the same `plain_form`. Capitals stand for what must
# outlive the last step, which drops spaces and punctuation.
_TO_PLAIN_FORM = (
    (r"^[\s\pZ]+|[\s\pZ]+$|\pM", ""),
    *((f"[{_accented(letter)}]", letter) for letter in "acdeghijklnorstuwyz"),
    ("[\\p{Pd}\N{MINUS SIGN}]", "-"),
    ("≤|<=", "<Q"),
    ("≥|>=", ">Q"),
    ("^-|-$", " M "),
    (r"(^|\P{Ll})to(\P{Ll}|$)", r"\1 \2"),
    (r"0*(\d+)(?:[.,](\d+))?", r"N\1P\2E"),
    ("0*E", "E"),
    (r"[^\pL\pN<>+]", ""),
)
_DISTINGUISHING = "|".join([*sorted(DISTINGUISHING_WORDS), *(f"{numeral}[abc]?" for numeral in ROMAN)])
_WITH_A_DISTINGUISHING_WORD = rf".*\PL(?:{_DISTINGUISHING})(?:\PL.*)?"
# TensorFlow refuses a pattern of more than some hundred thousand characters.
_MOST_SETS_OF_STEMS = 500


class Spellings:
    """Lookups for the columns of labels. Each takes texts `(batch, nominal)`, and answers for each cell.

    Args:
        levels: Each column's levels.
        rules: How each column's texts are matched to them.
        gaps: Each column's own codes for a gap, cleaned.
        checked: Whether each column's misspellings are refused.
    """

    def __init__(
        self,
        levels: Sequence[Sequence[str]],
        rules: Sequence[LevelRule],
        gaps: Sequence[set[str]],
        checked: Sequence[bool],
    ) -> None:
        known = [
            tuple(clean(level) for level in (*own, *rule["aliases"]) if level != INFREQUENT)
            for own, rule in zip(levels, rules, strict=True)
        ]
        checked = [check and rule["folding"] == "case" for check, rule in zip(checked, rules, strict=True)]
        wrong = [misspellings(own) if check else [] for own, check in zip(known, checked, strict=True)]
        patterns = [[*own, *_synonyms(own)] if check else [] for own, check in zip(known, checked, strict=True)]
        self._levels = _Lists(levels, rules)
        missing = [get_text_rule(rule).missing_texts | own for rule, own in zip(rules, gaps, strict=True)]
        self._gaps = _Lists([sorted(own) for own in missing])
        self._misspellings = _Lists(wrong)
        self._plain_forms = _Lists(_plain_forms(patterns))
        self._lengthened = _Lengthened([stems(own) if check else [] for own, check in zip(known, checked, strict=True)])

    @property
    def layers(self) -> list[TableEncoder]:
        """They hold the lookup tables, which an export must track."""
        return [each.layer for each in (self._levels, self._gaps, self._misspellings, self._plain_forms)]

    def are_levels(self, texts: tf.Tensor) -> tf.Tensor:
        return self._levels.hold(texts)

    def faults(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Which texts are gaps, which are a level in another spelling, and which are neither a gap nor a level."""
        gaps = self._gaps.hold(texts)
        alike = (
            self._misspellings.hold(texts) | self._plain_forms.hold(_plain_form(texts)) | self._lengthened.hold(texts)
        )
        unknown = ~gaps & ~self.are_levels(texts)
        return gaps, alike & unknown, unknown


class _Lists:
    """A list of texts for each column. It is a model's own lookup, so that it cleans a text in the same way."""

    def __init__(self, lists: Sequence[Sequence[str]], rules: Sequence[LevelRule] | None = None) -> None:
        columns = [
            NominalColumn(
                name="", levels=list(own), shares=[], gaps=False, embedded=True, rule=rule | {"other_code": 0}
            )
            for own, rule in zip(lists, rules or [FORMAT_2_RULE] * len(lists), strict=True)
        ]
        description = Description(numeric=[], nominal=columns, compression=None, clip=None, fill=None)
        self.layer = TableEncoder(Encoding(description).to_json())

    def hold(self, texts: tf.Tensor) -> tf.Tensor:
        return self.layer.level_codes(texts) > 0


class _Lengthened:
    """For each column, the texts that are one of its stems followed by more letters or words."""

    def __init__(self, stems: Sequence[Sequence[str]]) -> None:
        choices = ["|".join(map(_literal, own)) for own in stems]
        # Columns with the same levels share a number, and so their part of the pattern.
        numbers = {each: number for number, each in enumerate(dict.fromkeys(choices))}
        self._prefixes = [f"{numbers[each]}: " for each in choices]
        parts = [f"{number}: +(?:{each})" for each, number in numbers.items() if each]
        self._starts = "|".join(parts[:_MOST_SETS_OF_STEMS])

    def hold(self, texts: tf.Tensor) -> tf.Tensor:
        if not self._starts:
            return tf.zeros_like(texts, tf.bool)
        texts = tf.constant(self._prefixes) + tf.strings.lower(texts, "utf-8")
        longer = tf.strings.regex_full_match(texts, rf"(?:{self._starts})(?:\pL{{2,}}|(?:[ _-]+\pL+)+) *")
        return longer & ~tf.strings.regex_full_match(texts, _WITH_A_DISTINGUISHING_WORD)


def _literal(text: str) -> str:
    """`re.escape` writes some things that TensorFlow's patterns refuse."""
    return re.sub(r"[\W_]", lambda found: f"\\x{{{ord(found[0]):x}}}", text)


def _synonyms(levels: Sequence[str]) -> list[str]:
    """Such as "male" for "m"."""
    groups = [words for pair in OPPOSITES for words in pair if not words.isdisjoint(levels)]
    return sorted(word for words in groups for word in words if word.isalnum())


def _plain_form(texts: tf.Tensor) -> tf.Tensor:
    texts = tf.strings.lower(texts, "utf-8")
    for pattern, replacement in _TO_PLAIN_FORM:
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    return tf.strings.lower(texts)


def _plain_forms(lists: Sequence[Sequence[str]]) -> list[list[str]]:
    """By the graph's own steps, all in one go. A text of nothing but punctuation has none."""
    texts = sorted({text for own in lists for text in own})
    forms = dict(zip(texts, _plain_form(tf.constant(np.array(texts, object), tf.string)).numpy(), strict=True))
    return [[forms[text].decode() for text in own if forms[text]] for own in lists]
