"""How much each input seems to matter, from a first regression and from the interactions that it misses.

A network's first layer and the regression's waves both mix all their inputs, so every column that does not matter
adds noise to them. Scaling the inputs by their relevance leaves less of it.
"""

from dataclasses import dataclass, replace

import numpy as np

from kerassurv._intake.encoding import Encoding
from kerassurv._learners.regression.groups import NOTHING, groups_of
from kerassurv._learners.regression.periods import Exposure
from kerassurv._learners.regression.posterior import Likelihood, find_posterior
from kerassurv._learners.regression.recipe import Terms
from kerassurv.layers.terms import Recipe, linear_count

# An input keeps this much of its variance, since it may matter in a way that these rows do not show.
_LEAST_KEPT = 0.2
# Keeps a constant input from dividing by zero.
_LEAST_VARIANCE = 1e-3


@dataclass(frozen=True)
class Relevance:
    """For each linear term: its own `variance` over the rows, and that of its part in the log-hazard, `explained`."""

    recipe: Recipe
    explained: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, terms: Terms, inputs: np.ndarray, exposures: list[Exposure]) -> Relevance:
        """From some rows' encoded `inputs`, and their exposure to each cause."""
        additive = replace(terms, recipe=terms.recipe | {"waves": 0, "trends": 0})
        recipe = additive.recipe
        values = additive.of(inputs)
        centred = values - values.mean(0)
        linear = centred[:, : linear_count(recipe)]
        variance = linear.var(0) + _LEAST_VARIANCE
        explained = np.zeros(len(variance))
        for exposure in exposures:
            functions = exposure.periods.basis.shape[1]
            likelihood = Likelihood(exposure, values, values[:, :0])
            posterior = find_posterior(likelihood, groups_of(recipe, functions, 0, NOTHING))
            relative_risk = likelihood.relative_risk(posterior.mean)
            events = exposure.events(relative_risk).sum(1)
            residuals = events - exposure.expected(relative_risk).sum(1)

            # An effect of variance v adds about v to a chi-squared statistic for each event.
            per_event = 1 / max(events.sum(), 1)
            alone = _variances_of_effects(recipe, centred * posterior.mean[functions:])
            clear = np.maximum(alone - np.log(len(alone)) * per_event, 0)
            # What chance could have given, or hidden, is anyone's.
            slopes = slice(functions, functions + len(variance))
            unclear = (alone - clear).sum() + variance @ posterior.covariance.diagonal()[slopes]
            explained += clear + unclear * variance / variance.sum()
            explained += _clear_in_pairs(linear, residuals) * per_event
        return cls(recipe, explained, variance)

    def applied_to(self, terms: Terms) -> Terms:
        """The same terms, with waves that swing faster along the inputs that matter."""
        frequencies = terms.matrices.frequencies * self._scales(len(self.variance))[:, None]
        return replace(terms, matrices=terms.matrices._replace(frequencies=frequencies))

    def input_scales(self, encoding: Encoding) -> np.ndarray:
        """One for each of a network's inputs. A column's bins go with it, and level codes stay as they are."""
        plain = self.recipe["plain"]
        scales = np.ones(encoding.inputs, np.float32)
        if plain:
            scales[plain] = self._scales(len(plain))
        return scales[encoding.unbinned]

    def _scales(self, count: int) -> np.ndarray:
        """Multiples of the first `count` terms that leave their total variance as it is."""
        variance = self.variance[:count]
        explained = self.explained[:count]
        relative = (explained / explained.sum()) / (variance / variance.sum())
        return np.sqrt(_LEAST_KEPT + (1 - _LEAST_KEPT) * relative).astype(np.float32)


def _variances_of_effects(recipe: Recipe, parts: np.ndarray) -> np.ndarray:
    """From each term's part in each row's log-hazard, the variance of each linear term's, with its cosines."""
    linear = linear_count(recipe)
    curved = recipe["curved"]
    effects = parts[:, :linear].copy()
    effects[:, curved] += parts[:, linear:].reshape(len(parts), recipe["cosines"], len(curved)).sum(1)
    return effects.var(0)


def _clear_in_pairs(linear: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """For each term, how far the score tests of its products with the others pass the best that chance gives."""
    weighted = linear * residuals[:, None]
    scores = weighted.T @ linear
    variances = np.square(weighted).T @ np.square(linear)
    chi_squared = scores**2 / (variances + 1e-12)
    np.fill_diagonal(chi_squared, 0)
    by_chance = 2 * np.log(chi_squared.size)
    return np.maximum(chi_squared - by_chance, 0).sum(1)
