"""Other spellings of a column's levels, listed in advance for an export, which cannot compare texts as Python does.

This only proposes them. The rule that `predict` applies decides which are refused.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import batched, product

from kerassurv._core.labels import MISSING
from kerassurv._core.spelling import OPPOSITES, ROMAN
from kerassurv._intake.levels import MOST_LEVELS_TO_GUESS_AMONG, respellings

_COMMON_WORDS = sorted(word for pair in OPPOSITES for words in pair for word in words)
_AS_NUMERAL = {str(number): numeral for numeral, number in ROMAN.items()}
_WORDS_BEFORE_A_NUMBER = ("", "stage ", "grade ", "class ", "type ", "group ", "level ", "g", "t", "n")
# Longer levels are sentences, which nobody shortens letter by letter.
_LONGEST_WORD = 40
# The rule guesses at no more than this many in one go.
_AT_ONCE = 100


@lru_cache(maxsize=256)
def misspellings(levels: tuple[str, ...]) -> list[str]:
    """Cleaned texts that `predict` refuses in a column of these cleaned levels."""
    known = dict.fromkeys(levels, 1)
    proposed = set(_COMMON_WORDS)
    if len(levels) <= MOST_LEVELS_TO_GUESS_AMONG:
        proposed.update(variant.strip() for level in levels for variant in _variants(level[:_LONGEST_WORD]))
    unseen = sorted(proposed - MISSING - known.keys())
    return [text for some in batched(unseen, _AT_ONCE, strict=False) for text in respellings(list(some), [], known)]


@lru_cache(maxsize=256)
def stems(levels: tuple[str, ...]) -> list[str]:
    """The levels that `predict` still recognises with more letters or words after them, as in "former smoker"."""
    if len(levels) > MOST_LEVELS_TO_GUESS_AMONG:
        return []
    known = dict.fromkeys(levels, 1)
    short = [level for level in levels if len(level) <= _LONGEST_WORD]
    return [level for level in short if len(respellings([f"{level}qq", f"{level} qq"], [], known)) == 2]


def _variants(level: str) -> Iterator[str]:
    words = re.findall(r"\w+", level)
    yield from words
    yield "".join(word[0] for word in words)
    for place in range(len(level)):
        before, letter, after = level[:place], level[place], level[place + 1 :]
        yield before
        yield before + after
        yield before + letter * 2 + after
        yield before + after[:1] + letter + after[1:]
    yield from _renumbered(level)


def _renumbered(level: str) -> Iterator[str]:
    """With a number in the other numerals, off by one, or behind a usual word."""
    for found in re.finditer(rf"\d+|\b(?:{'|'.join(ROMAN)})(?=[abc]?\b)", level):
        number = ROMAN.get(found[0]) or int(found[0])
        before, after = level[: found.start()], level[found.end() :]
        numbers = [str(number), _AS_NUMERAL.get(str(number), found[0]), str(number - 1), str(number + 1)]
        for start, spelled in product((before, *_WORDS_BEFORE_A_NUMBER), numbers):
            yield start + spelled + after
