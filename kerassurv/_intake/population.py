"""What a cohort's subjects are like, column by column, in figures that are no one or two people's."""

from dataclasses import dataclass
from math import isnan
from typing import Any

import numpy as np
import pandas as pd

from kerassurv._core.subjects import FEWEST_TO_STORE, count_by
from kerassurv._intake.blocks import Blocks
from kerassurv._intake.encoding import Description
from kerassurv._intake.numeric import PERCENTILES, Scales
from kerassurv._intake.summary import Summary

# The middles of 20 equal parts of a column.
QUANTILES = (np.arange(20) + 0.5) / 20


@dataclass(frozen=True)
class Population:
    """NaN stands for what is not known, and for what rests on too few subjects to keep.

    Attributes:
        subjects: How many there were.
        mean, deviation: Of each numeric column, as in `Scales`.
        gaps: The share of the subjects that lack each numeric column.
        quantiles: Each numeric column at `QUANTILES`, in deviations from its mean, `(columns, 20)`.
        shares: For each nominal column, the share of each code. Code 0 is a gap, or a level that the model lacks.
    """

    subjects: float
    mean: np.ndarray
    deviation: np.ndarray
    gaps: np.ndarray
    quantiles: np.ndarray
    shares: list[np.ndarray]

    @classmethod
    def of(
        cls,
        blocks: Blocks,
        rows: np.ndarray,
        people: np.ndarray | None,
        summary: Summary,
        scales: Scales,
        levels: dict[str, list[str]],
    ) -> Population:
        """From the `rows` in use, their subjects, and what `NumericColumns.survey` found in them."""
        subjects = len(rows) if people is None else len(pd.unique(people))
        mean = scales.mean.copy()
        gaps = scales.gaps.copy()
        # `Scales` says nothing of a column that is constant, or nearly so.
        for column in np.flatnonzero(scales.deviation == 0):
            values = blocks.numbers[rows, column]
            mean[column] = _commonest(values, people)
            gaps[column] = count_by(np.isnan(values).astype(int), people, 2)[1]

        shares = []
        for codes, known in zip(blocks.codes.T, levels.values(), strict=True):
            counts = count_by(np.maximum(codes[rows], 0).astype(int), people, len(known) + 1)
            shares.append(storable_share(counts, counts.sum()))
        quantiles = _quantiles(summary, scales)
        return cls(subjects, mean, scales.deviation, storable_share(gaps, subjects), quantiles, shares)

    @classmethod
    def from_encoding(cls, description: Description) -> Population:
        """As much as the encoder of a format 1 file tells."""
        gain = np.array([column["gain"] or np.nan for column in description["numeric"]])
        centre = np.array([column["centre"] for column in description["numeric"]])
        # The inputs of a very wide table are shrunk, and clipped within 1, so that their gains are not 1 / SD.
        shrunk = (description["clip"] or 1) < 1
        unknown = np.full(len(gain), np.nan)
        return cls(
            subjects=np.nan,
            mean=np.where(np.isnan(gain), np.nan, centre),
            deviation=unknown if shrunk else 1 / gain,
            gaps=unknown,
            quantiles=np.full((len(gain), len(QUANTILES)), np.nan),
            shares=[np.append(np.nan, column["shares"]) for column in description["nominal"]],
        )

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Population:
        by_column = {name: np.array(plain[name], np.float64) for name in ("mean", "deviation", "gaps")}
        quantiles = np.array(plain["quantiles"], np.float64).reshape(-1, len(QUANTILES))
        shares = [np.array(each, np.float64) for each in plain["shares"]]
        return cls(float(plain["subjects"]), **by_column, quantiles=quantiles, shares=shares)

    def to_plain(self) -> dict[str, Any]:
        arrays = {name: _with_nulls(getattr(self, name)) for name in ("mean", "deviation", "gaps", "quantiles")}
        return {"subjects": int(self.subjects), **arrays, "shares": list(map(_with_nulls, self.shares))}


def storable_share(counts: np.ndarray, total: float) -> np.ndarray:
    return np.where((counts > 0) & (counts < FEWEST_TO_STORE), np.nan, (counts / total).round(6))


def _commonest(values: np.ndarray, people: np.ndarray | None) -> float:
    """The value that the most subjects have, if enough of them do."""
    positions, distinct = pd.factorize(values)
    counts = count_by(positions + 1, people, len(distinct) + 1)[1:]
    return float(distinct[counts.argmax()]) if counts.max(initial=0) >= FEWEST_TO_STORE else np.nan


def _quantiles(summary: Summary, scales: Scales) -> np.ndarray:
    nearest = np.abs(PERCENTILES - QUANTILES[:, None]).argmin(1)
    # Each quantile is a mean of a few values. In a short column those would overlap, and could be solved for.
    enough = (summary.count >= FEWEST_TO_STORE * len(QUANTILES)) & (scales.deviation > 0)
    deviation = np.where(enough, scales.deviation, np.nan)
    return ((scales.percentiles[:, nearest] - scales.mean[:, None]) / deviation[:, None]).round(2)


def _with_nulls(values: np.ndarray) -> list[float | None]:
    """JSON has no NaN."""
    return [None if isnan(each) else each for each in values.ravel().tolist()]
