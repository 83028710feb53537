"""Multiple imputation that is compatible with the fitted model (Bartlett et al. 2015), and Rubin's rules.

Each missing value is drawn in proportion to its probability given the row's other features, times the likelihood of
the row's outcome. Regressing on the event indicator and the cumulative hazard (White and Royston 2009) approximates
that, and attenuates strong effects. The Bayesian bootstrap carries the uncertainty of both models' parameters.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from kerassurv._core.outcome import Outcome
from kerassurv._learners.linear.outcome_models import OutcomeModel

# One imputation for each percent of incomplete rows (White, Royston and Wood 2011), within these bounds.
_MIN_IMPUTATIONS = 20
_MAX_IMPUTATIONS = 100
# The chain's autocorrelation is about the fraction of missing information to the power of the sweeps between draws.
_BURN_IN_SWEEPS = 10
_SWEEPS_PER_IMPUTATION = 3
# The candidates for a number: its present value and some new draws. Any count leaves the chain's target unchanged.
_CANDIDATE_COUNT = 10
# A ridge on standardised inputs, which keeps collinear or separating ones finite.
_PRECISION = 0.1
# A gamma draw of a small shape can underflow to 0, which would remove a level from its classifier.
_MIN_BOOTSTRAP_WEIGHT = 1e-12


class IncompleteColumn(NamedTuple):
    """The indices of a column's `inputs`, and the mask of the rows in which it `is_missing`."""

    inputs: np.ndarray
    is_missing: np.ndarray
    is_categorical: bool


def count_subjects_per_draw(columns: Sequence[IncompleteColumn], outcome: Outcome) -> float:
    """Return how many subjects share an imputed value. It is above 1 where frequencies could not be expanded."""
    if outcome.weight_type != "frequency":
        return 1.0
    frequency = outcome.weight[_find_incomplete_rows(columns)]
    return max(float(frequency @ frequency / frequency.sum()), 1.0)


def draw_imputations(
    inputs: np.ndarray,
    columns: Sequence[IncompleteColumn],
    outcome: Outcome,
    model: OutcomeModel,
    rng: np.random.Generator,
) -> Iterator[np.ndarray]:
    """Yield copies of `inputs` in which the missing values are imputed. Every row must have weight."""
    design = inputs.astype(np.float64)
    samplers = [_ColumnSampler(design, column, outcome, rng) for column in columns]
    subjects_per_draw = count_subjects_per_draw(columns, outcome)
    incomplete_percent = 100 * _find_incomplete_rows(columns).mean()
    imputation_count = int(np.clip(incomplete_percent, _MIN_IMPUTATIONS, _MAX_IMPUTATIONS))
    for sweep in range(1 - _BURN_IN_SWEEPS, (imputation_count - 1) * _SWEEPS_PER_IMPUTATION + 1):
        if outcome.weight_type == "frequency":
            # The chain is that of a table with one subject for each draw. `pool_estimates` scales its variance back.
            weight = subjects_per_draw * rng.gamma(outcome.weight / subjects_per_draw) + _MIN_BOOTSTRAP_WEIGHT
        else:
            weight = outcome.weight * rng.exponential(size=len(design))
        model.refit(design, weight)
        for sampler in samplers:
            sampler.update(design, weight, model, rng)
        if sweep >= 0 and sweep % _SWEEPS_PER_IMPUTATION == 0:
            yield design.astype(inputs.dtype)


def pool_estimates(
    estimates: np.ndarray, within_covariance: np.ndarray, subjects_per_draw: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Rubin's rules: the mean of the imputations' `estimates`, `(m, parameters)`, and its covariance."""
    between_covariance = np.cov(estimates, rowvar=False)
    return estimates.mean(0), within_covariance + (1 / subjects_per_draw + 1 / len(estimates)) * between_covariance


def _find_incomplete_rows(columns: Sequence[IncompleteColumn]) -> np.ndarray:
    return np.logical_or.reduce([column.is_missing for column in columns])


class _ColumnSampler:
    """Redraws one column's missing values.

    A *unit* gets one value. It is a subject if the column is constant along every subject's rows, and else a row.
    """

    def __init__(
        self, design: np.ndarray, column: IncompleteColumn, outcome: Outcome, rng: np.random.Generator
    ) -> None:
        self._inputs = column.inputs
        self._predictors = np.setdiff1d(np.arange(design.shape[1]), column.inputs)
        self._patterns, observed_pattern = np.unique(
            design[np.ix_(~column.is_missing, column.inputs)], axis=0, return_inverse=True
        )
        pattern = np.full(len(design), -1)
        pattern[~column.is_missing] = observed_pattern
        subject = pd.factorize(outcome.subject_numbers)[0]
        first_rows = np.unique(subject, return_index=True)[1]
        is_constant = np.array_equal(pattern, pattern[first_rows][subject])
        unit = subject if is_constant else np.arange(len(design))

        self._first_rows = first_rows if is_constant else unit
        self._rows = np.flatnonzero(column.is_missing)
        self._units, self._unit_of_row = np.unique(unit[self._rows], return_inverse=True)
        self._pattern = pattern[self._first_rows]
        self._pattern[self._units] = rng.choice(observed_pattern, len(self._units))
        design[np.ix_(self._rows, self._inputs)] = self._patterns[self._pattern[self._units]][self._unit_of_row]

        self._classifier = None
        if column.is_categorical or len(self._patterns) == 2:
            # Imported here because it takes longer than a fit of complete data does.
            from sklearn.linear_model import LogisticRegression

            self._classifier = LogisticRegression(C=1 / _PRECISION, warm_start=True, max_iter=1_000)

    def update(self, design: np.ndarray, weight: np.ndarray, model: OutcomeModel, rng: np.random.Generator) -> None:
        """Redraw the values in `design`. `weight` is each row's in this sweep."""
        by_unit = design[self._first_rows]
        weight = weight[self._first_rows]
        predictors = np.column_stack([np.ones(len(by_unit)), by_unit[:, self._predictors]])
        if self._classifier is None:
            candidates = self._propose_numbers(by_unit[:, self._inputs[0]], predictors, weight, rng)[..., None]
            log_posterior = np.zeros(candidates.shape[:2])
        else:
            self._classifier.fit(predictors, self._pattern, sample_weight=weight)
            candidates = np.broadcast_to(self._patterns, (len(self._units), *self._patterns.shape))
            log_posterior = np.log(self._classifier.predict_proba(predictors[self._units]) + 1e-300)

        trial = design[self._rows]
        for index in range(candidates.shape[1]):
            trial[:, self._inputs] = candidates[self._unit_of_row, index]
            log_posterior[:, index] += np.bincount(self._unit_of_row, model.compute_log_likelihood(self._rows, trial))
        chosen = (log_posterior + rng.gumbel(size=log_posterior.shape)).argmax(1)
        if self._classifier is not None:
            self._pattern[self._units] = chosen
        design[np.ix_(self._rows, self._inputs)] = candidates[self._unit_of_row, chosen[self._unit_of_row]]

    def _propose_numbers(
        self, values: np.ndarray, predictors: np.ndarray, weight: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return `(units, candidates)`: a regression's mean plus resampled residuals, which keep any skew."""
        weighted = predictors.T * weight
        gram = weighted @ predictors + _PRECISION * np.eye(predictors.shape[1])
        mean = predictors @ np.linalg.solve(gram, weighted @ values)
        shape = (len(self._units), _CANDIDATE_COUNT)
        candidates = mean[self._units, None] + rng.choice(values - mean, shape, p=weight / weight.sum())
        candidates[:, 0] = values[self._units]
        return candidates
