"""Choosing the regression's terms. There are never more than a few hundred, however wide the table is."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from kerassurv._core.backend import NUMPY
from kerassurv._intake.cohort import TrainingCohort
from kerassurv._intake.encoding import Encoding
from kerassurv._intake.numeric import PERCENTILES
from kerassurv.layers import terms
from kerassurv.layers.terms import Matrices, Recipe

_MOST_LEVELS = 128
_MOST_LINEAR = 256
_MOST_COMPONENTS = 96
# With fewer subjects than this for each, the components together would come close to spelling out the rows.
_SUBJECTS_PER_COMPONENT = 4
_CELLS_FOR_COMPONENTS = 5_000_000
_COSINES = 4
_MOST_COSINES = 128
_PIECES = 8
# Tied quantiles are moved this far apart, in standard deviations.
_LEAST_PIECE = 0.01
_WAVES = 96
# About the standard deviation of a wave's angle over the rows.
_BANDWIDTH = 1.0
_MOST_LINEAR_FOR_WAVES = 64
_MOST_TRENDS = 48


@dataclass(frozen=True)
class Terms:
    """`left_out` is the mean square length of what the components miss of a row, on the scale of the terms."""

    recipe: Recipe
    matrices: Matrices
    left_out: float

    def of(self, inputs: np.ndarray) -> np.ndarray:
        return terms.expand(NUMPY, self.recipe, self.matrices, inputs)


def choose_terms(cohort: TrainingCohort, encoding: Encoding, inputs: np.ndarray, rows: np.ndarray) -> Terms:
    """`inputs` are the cohort's encoded rows, of which `rows` may be looked at. No outcome is."""
    level_inputs, level_codes = _commonest_levels(encoding)
    recipe: Recipe = {
        "plain": _plain_inputs(encoding, cohort.scales.rare),
        "level_inputs": level_inputs,
        "level_codes": level_codes,
        "components": 0,
        "curved": [],
        "knots": [],
        "cosines": 0,
        "waves": 0,
        "trends": 0,
    }
    width = terms.column_count(recipe)
    loadings = np.zeros((width, 0), np.float32)
    left_out = 0.0
    if width > _MOST_LINEAR:
        sample = terms.columns(NUMPY, recipe, inputs[rows[:: 1 + len(rows) * width // _CELLS_FOR_COMPONENTS]])
        loadings, left_out = _components(sample, min(cohort.people_count, len(sample)))
        recipe["components"] = loadings.shape[1]
    else:
        _add_curves(recipe, cohort, encoding)

    linear = terms.linear_count(recipe)
    # A first cosine falls steadily with its column's rank, so it is a straight effect for a skewed column.
    recipe["trends"] = max(count for count in (0, linear, linear + len(recipe["curved"])) if count <= _MOST_TRENDS)
    recipe["waves"] = _WAVES if 1 < linear <= _MOST_LINEAR_FOR_WAVES and not recipe["components"] else 0
    # Always the same draw: the regression has no seed.
    rng = np.random.default_rng(0)
    spread = _BANDWIDTH / np.sqrt(max(len(cohort.profile.columns), 1))
    frequencies = rng.normal(0, spread, (linear, recipe["waves"])).astype(np.float32)
    phases = rng.uniform(0, 2 * np.pi, recipe["waves"]).astype(np.float32)
    return Terms(recipe, Matrices(loadings, frequencies, phases), left_out)


def _plain_inputs(encoding: Encoding, rare: np.ndarray) -> list[int]:
    """Those that a linear model would report on, but for numbers in which one or two subjects differ from the rest."""
    unbinned = {place for term in encoding.terms() for place in term.inputs.tolist()}
    return sorted(unbinned - set(np.flatnonzero(rare).tolist()))


def _commonest_levels(encoding: Encoding) -> tuple[list[int], list[int]]:
    """Of the embedded columns: each one's input, and its code."""
    levels = [
        (-share, place, code)
        for place, source in enumerate(encoding.embedded, encoding.width)
        for code, share in enumerate(encoding.nominal[source]["shares"], 1)
    ]
    kept = sorted(levels)[:_MOST_LEVELS]
    return [place for _, place, _ in kept], [code for _, _, code in kept]


def _components(sample: np.ndarray, subjects: int) -> tuple[np.ndarray, float]:
    """Loadings whose components have a mean variance of 1, and `Terms.left_out`."""
    count = int(np.clip(subjects // _SUBJECTS_PER_COMPONENT, 1, _MOST_COMPONENTS))
    centred = sample - sample.mean(0)
    _, lengths, directions = randomized_svd(centred, count, n_iter=2, random_state=0)
    kept = max(float(lengths @ lengths), 1e-12)
    scale = np.sqrt(count * len(sample) / kept)
    left_out = count * max(float(np.vdot(centred, centred)) / kept - 1, 0)
    return (directions.T * scale).astype(np.float32), left_out


def _add_curves(recipe: Recipe, cohort: TrainingCohort, encoding: Encoding) -> None:
    scales = cohort.scales
    numeric = [place for place in recipe["plain"] if place < len(encoding.numeric)]
    curved = [place for place in numeric if encoding.numeric[place]["gain"] and not scales.two_valued[place]]
    recipe["cosines"] = min(_COSINES, _MOST_COSINES // max(len(curved), 1))
    if recipe["cosines"] < 2:
        return
    shares = np.linspace(PERCENTILES[0], PERCENTILES[-1], _PIECES + 1)
    for place in curved:
        column = encoding.numeric[place]
        quantiles = np.interp(shares, PERCENTILES, scales.percentiles[place])
        knots = (quantiles - column["centre"]) * column["gain"] + _LEAST_PIECE * (np.arange(_PIECES + 1) - _PIECES / 2)
        recipe["curved"].append(numeric.index(place))
        recipe["knots"].append(knots.round(4).tolist())
