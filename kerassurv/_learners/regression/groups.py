"""What the regression believes before it sees the outcomes: a variance for each group of its coefficients."""

from typing import NamedTuple

import numpy as np

from kerassurv._learners.regression.posterior import Group
from kerassurv.layers import terms
from kerassurv.layers.terms import Recipe

# The variance of a row's log-hazard that each group starts by explaining.
_START = {"linear": 0.3, "cosines": 0.02, "waves": 0.18, "changes": 0.1}
# Of the corrections to the cohort's own hazard: its level, its trend, and each period's.
_LEVEL = 9.0
_TREND = 1.0
_PERIOD = 0.1


class Belief(NamedTuple):
    """What a prior is worth.

    Attributes:
        left, periods: The multiple of its usual variance that the prior leaves to each term, and to each period.
        slope, slope_variance: Of the prior's log-hazard. Several priors divide the slope among them.
    """

    left: float
    periods: float
    slope: float
    slope_variance: float


NOTHING = Belief(1.0, 1.0, 0.0, 1e-4)
# At even odds, a prior is of no use, or it lacks much, or it lacks little.
WITH_A_PRIOR = [NOTHING, Belief(2.0, 1.0, 1.0, 0.1), Belief(0.06, 0.05, 1.0, 0.03)]


def groups_of(recipe: Recipe, functions: int, priors: int, belief: Belief) -> dict[str, Group]:
    """In the order of the coefficients, with `functions` for the baseline and two slopes for each of `priors`."""
    linear = terms.linear_count(recipe)
    curved = len(recipe["curved"])
    groups: dict[str, Group] = {}

    def add(name: str, count: int, variance: float, **options: object) -> None:
        first = sum(len(group.places) for group in groups.values())
        groups[name] = Group(np.arange(first, first + count), variance, **options)  # type: ignore[arg-type]

    def start(name: str, shared_by: float) -> float:
        return _START[name] * belief.left / max(shared_by, 1)

    add(
        "baseline",
        functions,
        1.0,
        learned=False,
        shape=np.array([_LEVEL, _TREND, *[_PERIOD * belief.periods] * (functions - 2)]),
    )
    add("linear", linear, start("linear", linear), sets=np.arange(linear))
    # A wiggle is less likely than a bend.
    orders = np.repeat(np.arange(1.0, recipe["cosines"] + 1), curved)
    columns = np.tile(np.arange(curved), recipe["cosines"])
    add("cosines", len(orders), start("cosines", curved), sets=columns, shape=np.maximum(orders - 1, 1) ** -2)
    add("waves", recipe["waves"], start("waves", recipe["waves"] / 2))
    add("priors", priors, belief.slope_variance, sets=np.arange(priors), mean=belief.slope / max(priors, 1))
    add("changes", recipe["trends"], start("changes", recipe["trends"]), sets=np.arange(recipe["trends"]))
    add("priors' changes", priors, belief.slope_variance, sets=np.arange(priors), mean=belief.slope / max(priors, 1))
    return groups


def term_variances(recipe: Recipe) -> np.ndarray:
    """The first variance of each term's coefficient."""
    groups = groups_of(recipe, functions=2, priors=0, belief=NOTHING)
    of_terms = (groups[name] for name in ("linear", "cosines", "waves"))
    return np.concatenate([np.full(len(group.places), group.variance) * group.shape for group in of_terms])
