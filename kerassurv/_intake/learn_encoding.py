"""Choosing the encoding for a training cohort."""

import numpy as np

from kerassurv._core.backend import NUMPY
from kerassurv._intake.cohort import TrainingCohort
from kerassurv._intake.encoding import Compression, Description, Encoding, NominalColumn, NumericColumn
from kerassurv._intake.gap_filling import Factors, learn_factors
from kerassurv._intake.levels import Nominal
from kerassurv._intake.numeric import PERCENTILES

# Up to here each level gets an indicator, whose row of the first layer is its embedding.
_MOST_INDICATORS = 16
_MOST_INDICATORS_IF_LINEAR = 200
# In standard deviations.
_COMPRESSION = Compression(start=5.0, scale=20.0)
_MOST_COLUMNS_IF_NARROW = 200
_COMPRESSION_IF_WIDE = Compression(start=0.45, scale=0.01)
# From fewer subjects than this, a model cannot learn what a gap means, so their gaps are filled as a new row's are.
_FEWEST_GAPS_TO_LEARN = 5
_ROWS_FOR_FILLING = 5_000
_CELLS_FOR_FILLING = 2_000_000


def learn_encoding(cohort: TrainingCohort, bins: int, linear: bool) -> Encoding:
    """A linear model's inputs are neither binned nor compressed."""
    rows = int(np.count_nonzero(cohort.outcome.weight))
    columns = len(cohort.profile.numeric)
    scale = 1.0
    compression = None if linear else _COMPRESSION
    if not linear and columns > max(2 * rows, _MOST_COLUMNS_IF_NARROW):
        # Each optimiser step moves every weight alike, so thousands of full-sized inputs overfit within an epoch.
        scale = rows / columns / 2
        compression = Compression(
            start=scale * _COMPRESSION_IF_WIDE["start"], scale=scale * _COMPRESSION_IF_WIDE["scale"]
        )

    most_indicators = _MOST_INDICATORS_IF_LINEAR if linear else _MOST_INDICATORS
    description: Description = {
        "numeric": [_numeric(cohort, number, 0 if linear else bins, scale) for number in range(columns)],
        "nominal": [_nominal(cohort, column, most_indicators) for column in cohort.nominal],
        "compression": compression,
        "clip": None,
        "fill": None,
    }
    description["fill"] = _learn_fill(Encoding(description), cohort)
    return Encoding(description)


def _numeric(cohort: TrainingCohort, number: int, bins: int, scale: float) -> NumericColumn:
    scales = cohort.scales
    centre = float(scales.mean[number])
    gain = 1 / float(scales.deviation[number]) if scales.deviation[number] else 0.0
    knots = np.zeros(0)
    if gain and bins and not scales.two_valued[number]:
        shares = np.linspace(PERCENTILES[0], PERCENTILES[-1], bins + 1)
        quantiles = np.interp(shares, PERCENTILES, scales.percentiles[number])
        knots = np.unique(((quantiles - centre) * gain).round(2))
    return {
        "name": cohort.profile.numeric[number],
        "centre": centre,
        "gain": gain * scale,
        "gaps": _needs_indicator(cohort, scales.gaps[number]),
        "knots": (knots * scale).tolist() if len(knots) > 2 else [],
    }


def _nominal(cohort: TrainingCohort, column: Nominal, most_indicators: int) -> NominalColumn:
    embedded = len(column.levels) > most_indicators
    return {
        "name": column.name,
        "levels": column.levels,
        "shares": column.shares,
        "gaps": column.gaps > 0 if embedded else _needs_indicator(cohort, column.gaps),
        "embedded": embedded,
        "rule": column.rule,
    }


def _needs_indicator(cohort: TrainingCohort, missing_count: int) -> bool:
    return cohort.options.missing_strategy == "indicator" and bool(missing_count >= _FEWEST_GAPS_TO_LEARN)


def _learn_fill(encoding: Encoding, cohort: TrainingCohort) -> Factors | None:
    if not encoding.width:
        return None
    rows = np.flatnonzero(cohort.outcome.weight)
    most_rows = np.clip(_CELLS_FOR_FILLING // encoding.width, 200, _ROWS_FOR_FILLING)
    rows = rows[:: 1 + len(rows) // most_rows]
    with np.errstate(invalid="ignore"):
        values, unknown = encoding.plain_values(NUMPY, cohort.blocks.numbers[rows], cohort.blocks.codes[rows])
    known = (encoding.compress_tails(NUMPY, values) * (1 - unknown)).astype(np.float64)
    # How a column goes with a flag that one or two subjects have is those subjects' values.
    known[:, np.flatnonzero(cohort.scales.rare)] = 0
    return learn_factors(known, min(cohort.people_count, len(rows)))
