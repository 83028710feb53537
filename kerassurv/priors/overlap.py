"""A model's fingerprint as a prior file carries it, so that a borrower can tell whether it saw their rows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kerassurv._core.fingerprint import Fingerprint, HashedRows
from kerassurv._core.problems import Refusal
from kerassurv._intake.blocks import read_number_block, stack_codes
from kerassurv._intake.frames import find_columns
from kerassurv._intake.level_rules import FORMAT_2_RULE, INFREQUENT, LevelRule, infer_declared_rule
from kerassurv._intake.levels import Labels
from kerassurv._intake.profile import Profile
from kerassurv.priors.entries import Entries

# The digests of two versions of a model differ by the hash of whoever was added, so none is published.
_NO_DIGEST = 0
_KINDS = {"numeric": list, "levels": dict, "buckets": str, "with_time": bool, "twins": float}


@dataclass(frozen=True)
class TrainingRows:
    """A fingerprint, with the columns and levels that were hashed, in their order."""

    fingerprint: Fingerprint
    numeric: list[str]
    levels: dict[str, list[str]]

    @classmethod
    def of(cls, profile: Profile) -> TrainingRows | None:
        if profile.fingerprint is None:
            return None
        return cls(replace(profile.fingerprint, digest=_NO_DIGEST), profile.numeric, profile.levels)

    @classmethod
    def from_entries(cls, entries: object) -> TrainingRows:
        damaged = ValueError("its [fingerprint] is damaged. Restore it; or delete it, and overlap goes unchecked.")
        if not isinstance(entries, dict) or {key: type(value) for key, value in entries.items()} != _KINDS:
            raise damaged
        lists = [entries["numeric"], *entries["levels"].values()]
        if not all(isinstance(texts, list) and all(isinstance(text, str) for text in texts) for texts in lists):
            raise damaged
        try:
            buckets = np.array(entries["buckets"].split(), np.int32).astype(np.int64)
        except ValueError, OverflowError:
            raise damaged from None
        if not buckets.size or not 0 <= entries["twins"] <= 1 or not (entries["numeric"] or entries["levels"]):
            raise damaged
        fingerprint = Fingerprint(buckets, _NO_DIGEST, entries["with_time"], entries["twins"])
        return cls(fingerprint, entries["numeric"], entries["levels"])

    def entries(self) -> Entries:
        return {
            "numeric": self.numeric,
            "with_time": self.fingerprint.with_time,
            "twins": self.fingerprint.twins,
            "buckets": " ".join(map(str, self.fingerprint.buckets.tolist())),
            "levels": self.levels,
        }

    def beside(self, table: pd.DataFrame) -> HashedRows | None:
        """These rows, ready to be looked up; or None if they lack a column that the model had."""
        try:
            numeric = find_columns(table, self.numeric, "The fingerprint")
            nominal = find_columns(table, self.levels, "The fingerprint")
            numbers = read_number_block(table, numeric, [])
            codes = []
            for name, levels in zip(nominal, self.levels.values(), strict=True):
                rule = _infer_level_rule(levels)
                codes.append(Labels.of(table[name], rule).codes(levels, rule))
        except Refusal:
            return None
        return HashedRows.of(self.fingerprint, numbers, stack_codes(codes, len(table)))


def _infer_level_rule(levels: list[str]) -> LevelRule:
    """Return the rule that the levels alone imply. It gives the model's code to all but a few rows of rare levels."""
    folding, markers_are_missing = infer_declared_rule(levels)
    other_code = len(levels) if INFREQUENT in levels else 0
    return FORMAT_2_RULE | {"folding": folding, "markers_are_missing": markers_are_missing, "other_code": other_code}
