"""A risk score, which gets its scale and its baseline from the local outcomes."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd

from kerassurv._core.baseline import baseline_increments
from kerassurv._core.curves import Curves
from kerassurv._core.exposure import compute_exposure, find_continuous_intervals
from kerassurv._core.origin import Origin
from kerassurv._core.outcome import Outcome
from kerassurv._core.partial_likelihood import RiskSets, maximize_partial_likelihood
from kerassurv._core.regression import fit_poisson, sample_rows
from kerassurv._core.targets import filled_counts
from kerassurv._core.types import Column, Features
from kerassurv._intake.parts import table_in
from kerassurv.priors.base import Bound, Prior, require_outcome
from kerassurv.priors.entries import Entries
from kerassurv.priors.filling import fill_unknown
from kerassurv.priors.inputs import Inputs
from kerassurv.priors.local_hazard import LocalHazard, choose_local_grid, select_training_rows
from kerassurv.priors.per_row import read_per_row
from kerassurv.priors.predictor import Coefficients, DeclaredLevels, Definitions, LinearPredictor
from kerassurv.priors.values import Values

# Just enough of a penalty to keep the slope finite when the score separates the events.
_PRECISION = 0.1
_LARGEST_LOG_RISK = 30


class RiskScore(Prior):
    """A score with no baseline and no known scale. Both are fitted to the local data, as in a Cox model.

    Args:
        score: A column's name, values `(rows,)`, a function from `X` to those, or a coefficient (or points)
            for each expression.
        define: Named expressions, each usable by later ones and by the terms.
        levels: The values that each text column may hold.

    Example:
        One point for many nodes and one for a high grade, as five-year risks in this cohort:

        >>> X, y = ks.datasets.load("gbsg")
        >>> points = ks.priors.RiskScore({"nodes > 3": 1, "grade == 3": 1})
        >>> np.unique(ks.priors.as_curves(points, X, y).risk(1825).round(1))
        array([0.4, 0.6, 0.8])
    """

    def __init__(
        self,
        score: str | Column | Callable[[Features], Column] | Coefficients,
        define: Definitions | None = None,
        levels: DeclaredLevels | None = None,
    ) -> None:
        self.score = LinearPredictor(score, define, levels) if isinstance(score, Mapping) else score

    def entries(self) -> Entries:
        if isinstance(self.score, LinearPredictor):
            return self.score.entries("score")
        if not isinstance(self.score, str):
            raise ValueError("A file cannot hold a function, or your own rows' scores. Give points or a column's name.")
        return {"score": self.score}

    def bind(self, X: Features) -> Bound:
        table = table_in(X)
        if isinstance(self.score, LinearPredictor):
            values = _points(self.score, table)
        else:
            source = self.score(X) if callable(self.score) else self.score
            values = read_per_row([source], table)[:, 0]
        if values.min() == values.max():
            raise ValueError("The risk score is the same in every row.")
        # Dividing first keeps the squares of a huge score finite.
        return partial(_with_local_scale, values / np.abs(values).max())


def _points(predictor: LinearPredictor, table: pd.DataFrame) -> np.ndarray:
    """Each row's points. They have no risks yet, so a row with gaps gets the mean points over its donors."""
    inputs = Inputs.of(table)
    score = predictor.evaluate(inputs)
    points = Values(score.numbers[:, None], score.gaps)
    if points.unknown.any():
        filled = fill_unknown(points, inputs.columns, lambda rows: predictor.evaluate(rows).numbers[:, None])
        points.numbers[points.unknown] = filled
    return points.numbers[:, 0]


def _with_local_scale(score: np.ndarray, outcome: Outcome | None) -> Curves:
    outcome = require_outcome(outcome, "A risk score has no baseline").any_cause()
    rows, lenders = select_training_rows(outcome)
    score = score - np.average(score[rows], weights=lenders.weight)
    # A score that is constant in the training rows has no slope to fit.
    score = score / np.sqrt(np.average(score[rows] ** 2, weights=lenders.weight)) if np.ptp(score[rows]) else 0 * score
    grid = choose_local_grid(lenders)
    slope = _fit_slope(score[rows], lenders, grid)
    risk = np.exp(np.clip(slope * score, -_LARGEST_LOG_RISK, _LARGEST_LOG_RISK))
    baseline = LocalHazard.of(grid, baseline_increments(lenders, grid, risk[rows]))

    # The curves cover the follow-up of every row, held out or not.
    edges = baseline.edges_among(np.array([0.0, outcome.time.max()]))
    curves = Curves.from_hazards(edges, risk[:, None, None] * baseline.increments(edges))
    return curves.with_origin(Origin(lent=outcome.weight > 0))


def _fit_slope(score: np.ndarray, outcome: Outcome, edges: np.ndarray) -> float:
    """Return the log hazard ratio per unit of `score`, by Cox's partial likelihood if the event times are known."""
    if outcome.interval_censored:
        return _fit_interval_censored_slope(score, outcome, edges)
    risk_sets = RiskSets(outcome, outcome.event > 0)
    return maximize_partial_likelihood(risk_sets, score[:, None], _PRECISION, np.zeros(1)).coefficients.item()


def _fit_interval_censored_slope(score: np.ndarray, outcome: Outcome, edges: np.ndarray) -> float:
    """By Poisson regression with a rate for each interval."""
    intervals = len(edges) - 1
    rows = sample_rows(outcome.weight)
    continuous = find_continuous_intervals(outcome, edges)
    counts = filled_counts(outcome[rows], edges, continuous) * outcome.weight[rows, None, None]
    expected = compute_exposure(counts, np.zeros(intervals), continuous) * baseline_increments(outcome, edges)[:, 0]

    row, interval = np.nonzero(expected)
    design = np.column_stack([score[rows][row], np.eye(intervals)[interval]])
    solution = fit_poisson(design, counts[row, interval, 1], expected[row, interval], _PRECISION)
    return float(solution.coefficients[0])
