"""A table's columns as an export's inputs, with the rules that `net.check` applies to a row on its own.

The rules work on the columns stacked, so that their cost does not grow by an operation for each column.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from kerassurv._core.messages import listing
from kerassurv._core.numbers import parse_numbers
from kerassurv._core.problems import refuse
from kerassurv._core.types import Features
from kerassurv._intake.encoding import Encoding
from kerassurv._intake.frames import as_table
from kerassurv._intake.level_rules import INFREQUENT
from kerassurv._intake.levels import describe_new_level
from kerassurv._intake.odd_values import between
from kerassurv._intake.profile import Profile, has_names
from kerassurv._intake.trust import Trust, Trusted
from kerassurv._serving.inputs import Input, Rows, flag
from kerassurv._serving.spellings import Spellings
from kerassurv.tables.codes import blank_codes, read_codes

_LARGEST = np.finfo(np.float64).max
_MISSPELLED = "Column {!r} holds another spelling of a level. Training had {}."
_MAX_CHARACTERS_QUOTED = 60
_EMPTY_ROW = "Every feature is missing, so nothing is known of the subject."


class Columns:
    """The columns of a `Profile`.

    Args:
        profile: What the model knows of them.
        encoding: Gives typical values for the made-up rows.
        trusted: As `SurvivalNet`'s.
        missing: The codes that mean a gap, each `CODE` or `COLUMN=CODE`.
        beside_arrays: Whether the model has other inputs, so that a row with no value here is not empty.
    """

    def __init__(
        self,
        profile: Profile,
        encoding: Encoding,
        trusted: Trusted = (),
        missing: Iterable[str] = (),
        beside_arrays: bool = False,
    ) -> None:
        self.profile = profile
        self.encoding = encoding
        self.trusted = trusted
        self._beside_arrays = beside_arrays
        self.missing = list(missing)
        self.numeric = [Input(name, "float64", takes_gaps=True) for name in profile.numeric]
        self.nominal = [
            Input(name, "string", levels=[*levels, *profile.level_rules[name]["aliases"]])
            for name, levels in profile.levels.items()
        ]
        self.inputs = [*self.numeric, *self.nominal]

        trust = Trust.of(trusted, profile.columns)
        self._refuses_empty_rows = len(self.inputs) > 1 and not trust.everything and not beside_arrays
        checked = trust.checked(profile.numeric)
        limits = {name: np.where(checked, ends, np.nan) for name, ends in vars(profile.bounds).items()}
        self._bounds = replace(profile.bounds, **limits | {"unsigned": profile.bounds.unsigned})

        codes = read_codes(self.missing, profile.columns, allow_absent=True)
        self._gap_codes = _as_matrix([_numbers_among(frozenset(codes.texts(name))) for name in profile.numeric])
        levels = profile.levels
        gaps = [codes.texts(name) for name in levels]
        rules = [profile.level_rules[name] for name in levels]
        self._spellings = (
            Spellings([*levels.values()], rules, gaps, [name not in trust for name in levels]) if levels else None
        )

    @property
    def layers(self) -> list[keras.Layer]:
        return [] if self._spellings is None else self._spellings.layers

    def read(self, X: Features) -> Rows:
        """A user's rows as a request would hold them."""
        blocks, problems = self.profile.read(
            self.blanked(as_table(X)) if has_names(X) else X, self.trusted, self._beside_arrays
        )
        refuse(problems)
        assert blocks is not None
        rows = dict(zip(self.profile.numeric, blocks.numbers.T.astype(np.float64), strict=True))
        for (name, levels), codes in zip(self.profile.levels.items(), blocks.codes.T, strict=True):
            # The last entry serves UNSEEN_CODE.
            rows[name] = np.array(["", *levels, INFREQUENT], object)[codes.astype(np.int64)]
        return rows

    def as_table(self, rows: Rows) -> pd.DataFrame:
        """A request's rows as `predict` takes them."""
        return self.blanked(pd.DataFrame({name: rows[name] for name in self.profile.columns}))

    def blanked(self, table: pd.DataFrame) -> pd.DataFrame:
        return blank_codes(table, self.missing, allow_absent=True)

    def check(
        self, numbers: tf.Tensor | None, texts: tf.Tensor | None, problem: tf.Tensor
    ) -> tuple[tf.Tensor | None, tf.Tensor | None, tf.Tensor | None, tf.Tensor]:
        """Return `numbers` and `texts` without codes for a gap, each row's note, and `problem` with any column's."""
        usual = []
        if numbers is not None:
            if self._gap_codes.size:
                is_code = tf.reduce_any(numbers[:, None] == self._gap_codes, axis=1)
                numbers = tf.where(is_code, np.float64("nan"), numbers)
            low = np.fmax(self._bounds.code_low, np.fmax(self._bounds.low, -_LARGEST))
            high = np.fmin(self._bounds.code_high, np.fmin(self._bounds.high, _LARGEST))
            usual.append((numbers >= low) & (numbers <= high))
        if self._spellings is not None:
            usual.append(self._spellings.are_levels(texts))

        # As one operation, the closer look costs nothing in a request that does not need it.
        look_closer = tf.function(self._problems, autograph=False, experimental_attributes={"_noinline": True})
        all_usual = tf.reduce_all(tf.concat(usual, axis=1))
        note = None if texts is None else tf.zeros_like(problem)
        return numbers, *tf.cond(
            all_usual, lambda: (texts, note, problem), lambda: look_closer(numbers, texts, problem)
        )

    def _problems(
        self, numbers: tf.Tensor | None, texts: tf.Tensor | None, problem: tf.Tensor
    ) -> tuple[tf.Tensor | None, tf.Tensor | None, tf.Tensor]:
        gaps = []
        note = None
        if self._spellings is not None:
            blank, misspelled, unknown = self._spellings.faults(texts)
            note = self._note_new_level(texts, unknown)
            texts = tf.where(blank, "", texts)
            gaps.append(blank)
            words = [_MISSPELLED.format(name, listing(levels, 10)) for name, levels in self.profile.levels.items()]
            problem = flag(problem, misspelled, _of_first(misspelled, words))
        if numbers is not None:
            gaps.append(tf.math.is_nan(numbers))
            problem = self._problems_of_numbers(numbers, problem)
        if self._refuses_empty_rows:
            problem = flag(problem, tf.reduce_all(tf.concat(gaps, axis=1), axis=1), _EMPTY_ROW)
        return texts, note, problem

    def _note_new_level(self, texts: tf.Tensor, unknown: tf.Tensor) -> tf.Tensor:
        """Return, for each row, a message that names its first `unknown` text, or ""."""
        # Invalid UTF-8 would fail the whole response.
        text = tf.strings.unicode_transcode(tf.gather(texts, _first(unknown), batch_dims=1), "UTF-8", "UTF-8")
        text = tf.strings.substr(text, 0, _MAX_CHARACTERS_QUOTED, unit="UTF8_CHAR")
        names = list(self.profile.levels)
        starts = _of_first(unknown, [f"Column {name!r} holds '" for name in names])
        ends = _of_first(unknown, [f"', {describe_new_level(self.profile.level_rules[name])}" for name in names])
        return tf.where(tf.reduce_any(unknown, axis=1), starts + text + ends, "")

    def _problems_of_numbers(self, numbers: tf.Tensor, problem: tf.Tensor) -> tf.Tensor:
        codes, impossible = self._bounds.faults(keras.ops, numbers)
        infinite = tf.math.is_inf(numbers)
        at_fault = codes | impossible | infinite

        def in_first(cells: tf.Tensor) -> tf.Tensor:
            return tf.gather(cells, _first(at_fault), batch_dims=1)

        seen = self.profile.summary
        ranges = ["" if np.isnan(ends[0]) else between(ends) for ends in zip(seen.lowest, seen.highest, strict=True)]
        cause = "is far from the training values, which ran from " + _of_first(at_fault, ranges) + "."
        cause = tf.where(
            in_first(codes), "holds what looks like a code for a missing value. Send NaN for a gap.", cause
        )
        cause = tf.where(in_first(infinite), "is infinite. Send NaN for a gap.", cause)
        return flag(
            problem, at_fault, "Column " + _of_first(at_fault, [f"{each.name!r} " for each in self.numeric]) + cause
        )


def _first(cells: tf.Tensor) -> tf.Tensor:
    """Each row's first column that is true, or 0."""
    columns = cells.shape[1]
    return tf.reduce_min(tf.where(cells, tf.range(columns), columns), axis=1) % columns


def _of_first(cells: tf.Tensor, by_column: list[str]) -> tf.Tensor:
    return tf.gather(tf.constant(by_column), _first(cells))


@cache
def _numbers_among(codes: frozenset[str]) -> np.ndarray:
    """The numbers that these codes blank in a numeric column."""
    if not codes:
        return np.zeros(0)
    values = parse_numbers(sorted(codes)).values
    with np.errstate(over="ignore"):
        proposed = np.unique([*values, *values.astype(np.float32), -np.inf, np.inf])
    blanked = blank_codes(pd.DataFrame({"": proposed}), codes, allow_absent=True)[""].isna().to_numpy()
    return proposed[blanked & ~np.isnan(proposed)]


def _as_matrix(by_column: list[np.ndarray]) -> np.ndarray:
    """`(most values, columns)`, filled up with NaN, which equals nothing."""
    matrix = np.full((max(map(len, by_column), default=0), len(by_column)), np.nan)
    for column, values in enumerate(by_column):
        matrix[: len(values), column] = values
    return matrix
