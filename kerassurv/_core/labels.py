"""The one spelling in which levels, event codes, ids and column names are compared."""

import re
import unicodedata

import numpy as np

# Cleaned texts that mean a gap in any column.
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "<na>"})

_NOT_OBTAINED = (
    "applicable|assessed|available|collected|determined|documented|done|evaluable|evaluated|given|known|measured"
    "|performed|provided|recorded|reported|specified|stated|tested"
)
_PHRASES = (
    f"not[ _-]?({_NOT_OBTAINED})",
    "unknown|unavailable|unspecified|unrecorded|undetermined|missing|blank|no[ _]data|do(n.t| not) know",
    r"n[./]? ?[adk]|unk|nan|nat|null|#n/a",
    r"unbekannt|fehlt|k\. ?a|inconnue?|manquante?|desconocid[oa]|onbekend",
    # The gaps of MySQL's and PostgreSQL's dumps, of the Genomic Data Commons, and of TCGA.
    r"\\n|'--|discrepancy",
    # What a spreadsheet shows for a formula that failed, such as #DIV/0!.
    r"#[a-z/0_]+!|#name|#nv",
)
_MARKS = " .?_\N{EN DASH}\N{EM DASH}-"
_PHRASE_IN_BRACKETS = rf"[\[(<{_MARKS}]*({'|'.join(_PHRASES)})[\])>{_MARKS}]*"
# Both `re` and Arrow read this pattern. `.a` to `.z` are the extended missing values of SAS and Stata.
PLACEHOLDER = rf"^({_PHRASE_IN_BRACKETS}|[{_MARKS}]*|\.[a-z])$"
_PLACEHOLDER = re.compile(PLACEHOLDER)


def clean(value: object) -> str:
    """No outer spaces, lower case, accents composed (NFC), and 3 rather than 3.0."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return unicodedata.normalize("NFC", str(value).strip().lower())


def is_placeholder(cleaned_text: str) -> bool:
    """Whether a text says only that the value is not known, as "unknown", "[not available]" and "?" do.

    Among numbers or dates it is a gap. Among labels it is a level like any other, unless it is in `MISSING`.
    "none" is no placeholder: it is often an answer, as in "no event".
    """
    return _PLACEHOLDER.match(cleaned_text) is not None
