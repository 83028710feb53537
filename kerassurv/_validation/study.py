"""What `validate` returns."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from kerassurv._core.causes import Cause
from kerassurv._core.curves import Curves
from kerassurv._core.outcome import Outcome
from kerassurv._core.types import Times
from kerassurv._validation.variation import variation_table
from kerassurv.metrics import evaluate

BORROWING = "borrowing"
LOCAL_ALONE = "local alone"


@dataclass(frozen=True)
class Protocol:
    """How a validation was run.

    Attributes:
        settings: The model's arguments.
        columns: Its features.
        priors: The name of each prior.
        by: What the folds are, if they were not drawn at random.
        times, cause, level: As in `ks.evaluate`.
    """

    settings: dict[str, Any]
    columns: list[str]
    priors: list[str]
    by: str | None
    times: Times | None
    cause: Cause
    level: float


@dataclass(frozen=True, eq=False, repr=False)
class OutOfFold:
    """The predictions that are scored: one for each row of `X` and each fold that held out some of its weight.

    Only a frequency-weighted row of an aggregated table is in several folds. Otherwise these are the rows of `X`.

    Attributes:
        rows: The position in `X` of each prediction's row, in increasing order.
        fold: Each prediction's fold.
        outcome: Their outcomes, with the weight that was held out.
        compared: Each model's curves by name.
    """

    rows: np.ndarray
    fold: pd.Series
    outcome: Outcome
    compared: dict[str, Curves]


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """The result of `ks.validate`. `ks.report.write` takes it in place of a model.

    Attributes:
        compared: Each model's out-of-fold curves by name, in the order of `X`. The first is the whole procedure's.
            A row whose frequency was divided among folds has the weighted mean of their curves.
        scores: Their table from `ks.evaluate`, with paired differences.
        fold: The number or the group of the fold that held out each row, or most of its weight, `(rows,)`.
        fits: One row for each fold: the subjects and events that it trained on and held out, and the eta chosen.
        outcome: The outcomes as they were scored: duplicate rows are one subject, and dropped rows have weight 0.
        incomplete: The same outcomes, with only the weight that `missing_strategy="drop"` excluded.
        out_of_fold: The predictions behind `scores`.
        protocol: The settings.
    """

    compared: dict[str, Curves]
    scores: pd.DataFrame
    fold: pd.Series
    fits: pd.DataFrame
    outcome: Outcome
    incomplete: Outcome
    out_of_fold: OutOfFold
    protocol: Protocol

    @property
    def curves(self) -> Curves:
        """Each row's curve from the fit that held it out, in the order of `X`."""
        return next(iter(self.compared.values()))

    @cached_property
    def by_fold(self) -> pd.DataFrame:
        """Each fold's own scores, as from `ks.evaluate(by=)`."""
        protocol, scored = self.protocol, self.out_of_fold
        # `scores` has given the same warnings.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return evaluate(
                scored.outcome, scored.compared, protocol.times, protocol.cause, level=protocol.level, by=scored.fold
            )

    @cached_property
    def variation(self) -> pd.DataFrame | None:
        """With `by`, how much the main metrics differ between the groups; otherwise None.

        Each row has the number of `groups` with a figure, the `lowest` and `highest` of them, their random-effects
        `mean` from `lower` to `upper`, the share of their variance that is beyond chance (`i_squared`), and the
        range to expect in a new group (`new_lower` to `new_upper`), which needs three groups.
        """
        if self.protocol.by is None:
            return None
        return variation_table(self.by_fold, self.compared, self.protocol.level)

    def __repr__(self) -> str:
        return f"Validation(rows={len(self.fold)}, folds={len(self.fits)}, compared={list(self.compared)})"
