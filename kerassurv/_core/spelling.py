"""Whether two levels of a text column are two spellings of one thing, or two things.

'T1' and 'T2' differ by one character, and so do 'male' and 'mael'. Levels are therefore compared by their parts:
numbers must agree, as must the side of a threshold, and only words may be shortened or mistyped.
"""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

# In each pair, the spellings of one level and those of its opposite.
OPPOSITES = (
    ({"m", "male", "man", "men"}, {"f", "female", "woman", "women"}),
    ({"y", "yes", "true", "1"}, {"n", "no", "false", "0"}),
    ({"pos", "positive", "+"}, {"neg", "negative", "-"}),
)
ROMAN = {"i": 1, "ii": 2, "iii": 3, "iv": 4, "v": 5, "vi": 6, "vii": 7, "viii": 8, "ix": 9, "x": 10}
_SIDES = {">": 1, "+": 1, "over": 1, "above": 1, "<": -1, "-": -1, "under": -1, "below": -1}
# After another word, these make a different level of it, as in 'high-intermediate' or 'surgery and chemo'.
_DEGREES = frozenset({"low", "intermediate", "medium", "high", "mild", "moderate", "severe", "other"})
_JOINERS = frozenset({"and", "or", "plus", "with", "without"})
_CATCH_ALLS = frozenset({"missing", "unknown", "other"})
# With one of these, a text that begins as a level does may well be another level.
DISTINGUISHING_WORDS = _DEGREES | _JOINERS | _CATCH_ALLS | set(filter(str.isalpha, _SIDES))
# Beginnings that are one letter apart and mean different things.
_CONTRASTS = ({"micro", "macro"}, {"hfref", "hfpef"})

_SIGNS = str.maketrans({"\N{MINUS SIGN}": "-", "≤": "<=", "≥": ">="})
_TOKEN = re.compile(r"\d+(?:[.,]\d+)?|[^\W\d_]+|[<>]=?|\+|^-|-$")
_ROMAN_AND_LETTER = re.compile(rf"({'|'.join(ROMAN)})([abc]?)")


class _Parts(NamedTuple):
    """'Stage IIIa' has the number 3 and the words 'stage' and 'a'; '>50' has the number 50 and the one side 1."""

    numbers: tuple[float, ...]
    sides: tuple[int, ...]
    words: tuple[str, ...]


def plain_form(level: str) -> str:
    """What is left of a level without its spaces, accents and punctuation, or a common word in its stead."""
    form = _bare(level)
    for spellings in (spellings for pair in OPPOSITES for spellings in pair):
        if form in map(_bare, spellings):
            return min(spellings)
    return form or level


def resembles(one: str, other: str) -> bool:
    """Whether two cleaned levels probably mean the same."""
    if plain_form(one) == plain_form(other):
        return True
    if _are_opposites(one, other) or _CATCH_ALLS & {one, other}:
        return _is_typo(one, other)
    first, second = _parts(one), _parts(other)
    # With several signs, as in 'ER+/HER2-', it matters which word has which.
    if first.sides != second.sides or len(first.sides) > 1:
        return False
    if not first.numbers or not second.numbers:
        return _words_resemble(_tokens(one), _tokens(other))
    if not _numbers_agree(first.numbers, second.numbers):
        return False
    return not first.words or not second.words or _words_resemble(first.words, second.words)


def is_mistyped(one: str, other: str) -> bool:
    """Whether two levels of plain words are one slip of the finger apart."""
    return (one + other).replace(" ", "").isalpha() and _is_typo(one, other)


def are_siblings(one: str, other: str) -> bool:
    """Whether two levels belong to one way of coding a column, as 'T1' and 'T2' do."""
    if _are_opposites(one, other):
        return True
    first, second = _parts(one), _parts(other)
    if first.numbers and second.numbers:
        return first.words[:1] == second.words[:1] and _style(one) == _style(other)
    single_letters = len(one) == len(other) == 1 and (one + other).isalpha()
    return single_letters or bool(set(first.words) & set(second.words))


def is_number(level: str) -> bool:
    return bool(re.fullmatch(r"[+-]?\d+([.,]\d+)?", level))


@lru_cache(maxsize=4096)
def _bare(level: str) -> str:
    return "".join(f"({_number(token):.15g})" if token[0].isdecimal() else token for token in _tokens(level))


@lru_cache(maxsize=4096)
def _tokens(level: str) -> tuple[str, ...]:
    letters = unicodedata.normalize("NFKD", level.translate(_SIGNS))
    kept = ["-" if unicodedata.category(each) == "Pd" else each for each in letters if not unicodedata.combining(each)]
    return tuple(token for token in _TOKEN.findall("".join(kept)) if token != "to")


@lru_cache(maxsize=4096)
def _parts(level: str) -> _Parts:
    numbers: list[float] = []
    words: list[str] = []
    sides: list[int] = []
    for token in _tokens(level):
        if token[0].isdecimal():
            numbers.append(_number(token))
        elif token.rstrip("=") in _SIDES:
            sides.append(_SIDES[token.rstrip("=")])
        elif roman := _ROMAN_AND_LETTER.fullmatch(token):
            numbers.append(ROMAN[roman[1]])
            words.extend(roman[2])
        else:
            words.append(token)
    return _Parts(tuple(numbers), tuple(sides), tuple(words))


def _number(token: str) -> float:
    return float(token.replace(",", "."))


def _style(level: str) -> tuple[bool, bool]:
    """Tells '3' from 'III' and from '>3'."""
    return is_number(level), any(map(str.isdecimal, level))


def _are_opposites(one: str, other: str) -> bool:
    return any({one, other} & these and {one, other} & those for these, those in OPPOSITES)


def _numbers_agree(first: tuple[float, ...], second: tuple[float, ...]) -> bool:
    """They are equal, or are a range with one end off by one, as '20-50' and '21-50' are."""
    if len(first) == len(second) == 2 and min(first[1] - first[0], second[1] - second[0]) > 1:
        return abs(first[0] - second[0]) + abs(first[1] - second[1]) <= 1
    return first == second


def _words_resemble(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    if len(first) == len(second):
        return bool(first) and all(map(_word_resembles, first, second, strict=False))
    fewer, more = sorted((first, second), key=len)
    if not fewer:
        return False
    is_start = more[: len(fewer)] == fewer and not (_DEGREES | _JOINERS) & set(more[len(fewer) :])
    is_last_letter = fewer == more[-1:] and len(fewer[0]) == 1
    is_initials = fewer == ("".join(word[0] for word in more),)
    return is_start or is_last_letter or is_initials


def _word_resembles(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    if short == long:
        return True
    if not (short + long).isalpha():
        return False
    is_abbreviation = long.startswith(short) and len(long) >= len(short) + 2
    return is_abbreviation or _is_typo(short, long)


def _is_typo(one: str, other: str) -> bool:
    """Whether one letter was added, changed, or swapped with the next, in a way that makes no other word."""
    short, long = sorted((one, other), key=len)
    same = next((place for place, letter in enumerate(short) if letter != long[place]), len(short))
    rest_of_short = short[same:]
    rest_of_long = long[same:]
    if len(long) >= 3 and len(rest_of_long) >= 2 and rest_of_short == rest_of_long[1::-1] + rest_of_long[2:]:
        return True
    if len(long) < 4 or {short[:5], long[:5]} in _CONTRASTS:
        return False
    if rest_of_short == rest_of_long[1:]:
        # 'atypical' and 'nstemi' deny the word that follows their first letter.
        return same > 0 or long[0] not in "an"
    if len(short) != len(long) or rest_of_short[1:] != rest_of_long[1:]:
        return False
    # 'luma' and 'lumb' are a series, and 'dcis' and 'lcis' are initials.
    is_series = {rest_of_short, rest_of_long} <= set("abcd")
    return not is_series and (same > 0 or len(long) > 5)
