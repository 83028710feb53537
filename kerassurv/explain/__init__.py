"""What a model's predictions rest on. A model is a prior, or gives `Curves` when it or its `predict` is called."""

from kerassurv.explain.dependence import partial_dependence
from kerassurv.explain.importance import permutation_importance
from kerassurv.explain.linear_effects import coefficients
from kerassurv.explain.one_subject import contributions
from kerassurv.explain.shift import population_shift

__all__ = ["coefficients", "contributions", "partial_dependence", "permutation_importance", "population_shift"]
