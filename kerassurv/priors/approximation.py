"""The proportional-hazards equation that is nearest to a model's risks, with few terms.

On the scale of the log cumulative hazard, such an equation is a level for each time plus a score for each row. That
is fitted by least squares, with each risk weighted by its binomial information, which makes the loss the
Kullback-Leibler divergence between the two risks to second order.
"""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np
import pandas as pd

from kerassurv.priors.evaluation import Evaluator
from kerassurv.priors.inputs import Inputs
from kerassurv.priors.model_inputs import ModelInput
from kerassurv.priors.syntax import find_level_tests, parse

_MOST_MAIN_TERMS = 300
_MOST_CURVED_COLUMNS = 20
_MOST_INTERACTING_COLUMNS = 20
_MOST_EXTRA_TERMS = 20
# A spline term or an interaction must explain this share of the model's variation between rows.
_LEAST_GAIN = 0.001
# A term of which the others leave less than this share unexplained is one of their combinations.
_COLLINEAR = 1e-7
_TERMS_AT_ONCE = 500


def term_values(texts: Sequence[str], table: pd.DataFrame) -> np.ndarray:
    """`(rows, terms)`."""
    inputs = Inputs.of(table)
    expressions = [parse(text) for text in texts]
    # The table holds a model's own levels, and its reference level is in no term.
    mentioned: dict[str, set[str]] = {}
    for test in (test for expression in expressions for test in find_level_tests(expression)):
        mentioned.setdefault(test.column, set()).update(test.levels)
    for name, levels in mentioned.items():
        inputs.columns.declare_levels(name, levels.union(table[name].dropna().unique()))
    evaluator = Evaluator(inputs)
    values = np.empty((len(table), len(texts)), order="F")
    for place, expression in enumerate(expressions):
        values[:, place] = evaluator.evaluate(expression).numbers
    return values


class Target:
    """A model's log cumulative hazards `(rows, times)` for a `table` of rows, and the fit of terms to them."""

    def __init__(self, table: pd.DataFrame, log_hazards: np.ndarray) -> None:
        self.table = table
        self.log_hazards = log_hazards
        hazards = np.exp(log_hazards)
        self.weights = hazards**2 / np.expm1(hazards)
        self._time_weights = self.weights.sum(0)
        departures = log_hazards - self.levels(np.zeros(len(table)))
        self._pull = (self.weights * departures).sum(1)
        self.variation = float((self.weights * departures**2).sum())

    def levels(self, scores: np.ndarray) -> np.ndarray:
        """The best log cumulative hazard at each time, for a score of 0."""
        return (self.weights * (self.log_hazards - scores[:, None])).sum(0) / self._time_weights

    def normal_equations(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """For the terms' coefficients, with the level at each time eliminated."""
        values = self._centred(texts)
        by_time = values.T @ self.weights
        gram = values.T @ (values * self.weights.sum(1, keepdims=True)) - (by_time / self._time_weights) @ by_time.T
        return gram, self._pull @ values

    def gains_alone(self, texts: Sequence[str]) -> np.ndarray:
        """About how much of the variation each term would explain by itself."""
        gains = []
        for start in range(0, len(texts), _TERMS_AT_ONCE):
            values = self._centred(texts[start : start + _TERMS_AT_ONCE])
            gains.append((self._pull @ values) ** 2 / np.maximum(self.weights.sum(1) @ values**2, 1e-300))
        return np.concatenate([[], *gains])

    def _centred(self, texts: Sequence[str]) -> np.ndarray:
        values = term_values(texts, self.table)
        # The first step leaves a constant term exactly 0.
        values -= values[0].copy()
        return values - np.average(values, 0, self.weights.sum(1))


class _Sweep:
    """Forward selection on normal equations: taking a term projects it out of all the others."""

    def __init__(self, gram: np.ndarray, pull: np.ndarray) -> None:
        self.scale = np.sqrt(np.maximum(np.diag(gram), 1e-300))
        self._gram = gram / np.outer(self.scale, self.scale)
        self._pull = pull / self.scale
        self._gram_left = self._gram.copy()
        self._pull_left = self._pull.copy()
        self.taken: list[int] = []

    def gains(self) -> np.ndarray:
        left = np.diag(self._gram_left)
        return np.where(left > _COLLINEAR, self._pull_left**2 / np.maximum(left, _COLLINEAR), 0.0)

    def take(self, term: int) -> None:
        own = self._gram_left[term].copy()
        if own[term] > _COLLINEAR:
            self._pull_left -= own * self._pull_left[term] / own[term]
            self._gram_left -= np.outer(own, own / own[term])
            self.taken.append(term)

    def take_best(self, least: float = 0.0) -> float:
        """Take the term that explains the most, if that is above `least`. Returns what was gained."""
        gains = self.gains()
        if gains.max() <= least:
            return 0.0
        self.take(int(gains.argmax()))
        return float(gains.max())

    def coefficients(self) -> dict[int, float]:
        taken = sorted(self.taken)
        solved = np.linalg.solve(self._gram[np.ix_(taken, taken)], self._pull[taken]) / self.scale[taken]
        return dict(zip(taken, solved.tolist(), strict=True))


def nearest_terms(inputs: Sequence[ModelInput], target: Target) -> dict[str, float]:
    """A coefficient for each main term, and for the spline terms and interactions that earn their place."""
    main = _strongest_main_terms(inputs, target)
    texts = [*main, *_candidates(inputs, main, target)]
    sweep = _Sweep(*target.normal_equations(texts))
    for term in range(len(main)):
        sweep.take(term)
    for _ in range(_MOST_EXTRA_TERMS):
        sweep.take_best(_LEAST_GAIN * target.variation)
    return {texts[term]: coefficient for term, coefficient in sweep.coefficients().items()}


def _strongest_main_terms(inputs: Sequence[ModelInput], target: Target) -> list[str]:
    texts = [term.text for each in inputs for term in each.main_terms()]
    if len(texts) <= _MOST_MAIN_TERMS:
        return texts
    return [texts[place] for place in np.sort(np.argsort(-target.gains_alone(texts))[:_MOST_MAIN_TERMS])]


def _candidates(inputs: Sequence[ModelInput], main: Sequence[str], target: Target) -> list[str]:
    """The spline terms and products of the columns that matter most, whether their effect is straight or U-shaped."""
    strengths = {}
    for each in inputs:
        if own := [term.text for term in each.main_terms() if term.text in main]:
            sweep = _Sweep(*target.normal_equations([*own, *each.curved_terms()]))
            strengths[each] = sum(sweep.take_best() for _ in range(3))
    ranked = sorted(strengths, key=strengths.__getitem__, reverse=True)

    curved = [text for each in inputs if each in ranked[:_MOST_CURVED_COLUMNS] for text in each.curved_terms()]
    interacting = [each.factors() for each in inputs if each in ranked[:_MOST_INTERACTING_COLUMNS]]
    return curved + [" * ".join(pair) for factors in combinations(interacting, 2) for pair in product(*factors)]
