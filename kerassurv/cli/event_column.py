"""The event column as the flags and the file's value labels describe it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kerassurv._core.event_codes import Label, as_labels
from kerassurv._core.labels import clean, is_placeholder
from kerassurv._core.value_labels import (
    Labels,
    check_censoring_confirmed,
    check_unknown_outcomes_censored,
    value_labels,
)
from kerassurv.cli.roles import Roles


@dataclass(frozen=True)
class EventColumn:
    """An event column, read by its codes or by its value labels.

    Attributes:
        values: Each row's code or label, as `ks.outcomes` takes it.
        censored: The values that mean censored, or None for the default of 0.
        labels: The value label of each code that occurs. It is empty unless `values` are codes.
        is_stated: Whether the user has said which of these values mean censored.
    """

    values: pd.Series
    censored: list[Label] | None
    labels: Labels
    is_stated: bool

    @classmethod
    def read(cls, column: pd.Series, roles: Roles, is_stated: bool) -> EventColumn:
        """A column with value labels is read by its codes, unless `--censored` gives only labels or no code is 0."""
        censored = None if roles.censored is None else as_labels(roles.censored)
        file_labels = value_labels(column, column.name)
        if not file_labels:
            return cls(column, censored, {}, is_stated)

        labels = dict(zip(as_labels(file_labels), file_labels.values(), strict=True))
        code_of = dict(zip(as_labels(labels.values()), labels, strict=True))
        texts = normalize_values(column)
        # `tables.read` gives labels if every value has one, and codes otherwise.
        shows_labels = isinstance(column.dtype, pd.CategoricalDtype)
        codes = _translate(texts, code_of) if shows_labels else texts
        unknown = [code for code, label in labels.items() if _is_unknown(clean(label)) and code not in (censored or ())]
        codes = codes.mask(codes.isin(unknown))
        if shows_labels and (
            not (codes == 0).any() if censored is None else set(censored) <= set(code_of) - set(labels)
        ):
            return cls(column, censored, {}, is_stated)

        fitted_code_of = {clean(label): code for code, label in roles.event_labels}
        fitted_codes = {code: fitted_code_of.get(clean(labels.get(code, ""))) for code in codes.dropna().unique()}
        if not is_stated and None not in fitted_codes.values():
            # The training file had these labels too, perhaps under other codes.
            fitted_labels: Labels = {fitted_codes[code]: labels[code] for code in fitted_codes}
            return cls(_translate(codes, fitted_codes), censored, fitted_labels, is_stated=True)
        if censored is not None:
            censored = [value if value in labels else code_of.get(value, value) for value in censored]
        return cls(codes, censored, {code: label for code, label in labels.items() if code in fitted_codes}, is_stated)

    def check_labels(self, causes: list[Label] | None) -> None:
        """Raise if the value labels contradict the codes' meaning. `causes` are those of a saved model."""
        censored = self.censored or [0]
        if not self.is_stated:
            check_censoring_confirmed(self.values.name, self.labels, censored)
        if causes is None:
            labels = {code: self.labels.get(code, code) for code in self.values.dropna().unique()}
            check_unknown_outcomes_censored(self.values.name, labels if self.labels else {}, censored)

    def get_labelled_causes(self) -> list[Label] | None:
        """Return the causes if each has a value label, which shows that a code such as 9 is no missing value."""
        codes = set(self.values.dropna()) if self.labels else set()
        causes = codes - set(self.censored or [0])
        return sorted(causes, key=_sort_key) if causes and causes < codes and causes <= set(self.labels) else None

    def classify_rows(self) -> pd.Series:
        """Return each row's cause, "" if it is censored, and NaN if its outcome is unknown."""
        values = normalize_values(self.values)
        is_unknown = values.isin([value for value in values.dropna().unique() if _is_unknown(value)])
        return values.mask(is_unknown).mask(values.isin(self.censored or [0]), "")


def normalize_values(column: pd.Series) -> pd.Series:
    """Return each row's value as `as_labels` spells it."""
    indices, distinct = pd.factorize(column)
    return pd.Series(np.array([*as_labels(distinct), np.nan], object)[indices], column.index, object, column.name)


def _translate(values: pd.Series, mapping: Mapping[Any, object]) -> pd.Series:
    return pd.Series([mapping.get(value, value) for value in values], values.index, object, values.name)


def _is_unknown(value: Label) -> bool:
    return isinstance(value, str) and is_placeholder(value)


def _sort_key(label: Label) -> tuple[bool, Label]:
    return isinstance(label, str), label
