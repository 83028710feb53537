"""A model's `Encoding` as a Keras layer, with the lookup that turns raw texts into level codes."""

import unicodedata
from typing import Any

import keras
import numpy as np

from kerassurv._core.types import Tensor
from kerassurv._intake.encoding import Encoding, NominalColumn
from kerassurv._intake.level_rules import build_code_map, get_text_rule
from kerassurv.layers.base import KERAS, register

# What Python's str.strip removes.
_OUTER_SPACE = r"^[\s\pZ\x0b\x1c-\x1f\x{85}]+|[\s\pZ\x0b\x1c-\x1f\x{85}]+$"
# A key of the lookup is a column's number, one of these, and a text.
_CLEANED = ":"
_EXACT = "="


@register
class TableEncoder(keras.Layer):
    """Numbers `(batch, numeric)` and level codes `(batch, nominal)` to a network's float32 inputs.

    Args:
        columns: An `Encoding`'s description, as JSON text. Keras would walk every item of a list of thousands.
    """

    def __init__(self, columns: str, **kwargs: Any) -> None:
        kwargs.setdefault("dtype", "float32")
        kwargs.setdefault("autocast", False)
        super().__init__(**kwargs)
        self.columns = columns
        self.encoding = Encoding.from_json(columns)

        spellings = _spellings(self.encoding.nominal)
        # The lookup answers 0 for a text that it does not know, and counts the others from 1.
        self._codes = np.array([np.nan, *spellings.values()], np.float32)
        self.lookup = keras.layers.StringLookup(vocabulary=list(spellings), name="levels") if spellings else None
        self.built = True

    def get_config(self) -> dict:
        return super().get_config() | {"columns": self.columns}

    def level_codes(self, texts: Tensor) -> Tensor:
        """Texts `(batch, nominal)` to codes, as `Labels.codes` gives them."""
        import tensorflow as tf

        if self.lookup is None:
            return tf.zeros(tf.shape(texts), tf.float32)
        rules = [column["rule"] for column in self.encoding.nominal]

        def look_up(keys: Tensor, separator: str, default: Tensor) -> Tensor:
            prefixes = tf.constant([f"{source}{separator}" for source in range(len(rules))])
            codes = tf.gather(self._codes, self.lookup(prefixes + keys))
            return tf.where(tf.math.is_nan(codes), default, codes)

        stripped = tf.strings.regex_replace(texts, _OUTER_SPACE, "")
        other_codes = np.array([rule["other_code"] for rule in rules], np.float32)
        codes = look_up(tf.strings.lower(stripped, "utf-8"), _CLEANED, other_codes)
        if all(rule["folding"] == "case" for rule in rules):
            return codes
        return look_up(tf.where([rule["folding"] == "none" for rule in rules], texts, stripped), _EXACT, codes)

    def call(self, numbers: Tensor, codes: Tensor, complete: bool = False) -> Tensor:
        """Rows that are known to be `complete` need no graph for filling gaps, which is slow to trace and compile."""
        return self.encoding.apply(KERAS, numbers, codes, complete)


def _spellings(nominal: list[NominalColumn]) -> dict[str, int]:
    """The code of each level, behind its column's number. TensorFlow cannot compose accents, so both forms are in."""
    codes = {}
    for source, column in enumerate(nominal):
        rule = column["rule"]
        if rule["other_code"]:
            codes |= {f"{source}{_CLEANED}{text}": 0 for text in sorted(get_text_rule(rule).missing_texts)}
        separator = _CLEANED if rule["folding"] == "case" else _EXACT
        stored = {level: code for code, level in enumerate(column["levels"], 1)}
        for level, code in (stored | build_code_map(column["levels"], rule)).items():
            for spelling in (level, unicodedata.normalize("NFD", level)):
                codes[f"{source}{separator}{spelling}"] = code
    return codes
