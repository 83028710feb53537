"""The terms of the Bayesian regression, from a row's encoded inputs. One function serves NumPy and graphs."""

from typing import NamedTuple, TypedDict

import numpy as np

from kerassurv._core.backend import Backend
from kerassurv._core.types import Tensor


class Recipe(TypedDict):
    """What a model file holds of the terms, apart from their `Matrices`.

    Attributes:
        plain: The inputs that are used as they are.
        level_inputs, level_codes: Pairs of an embedded input and one of its codes. Each pair is an indicator.
        components: How many principal components stand in for all of those; 0 if they are few enough.
        curved: Which of the linear terms also get cosines.
        knots: For each of those, rising quantiles, through which it becomes a rank.
        cosines: How many each gets.
        waves: How many random Fourier features there are. They stand for interactions.
        trends: How many of the first terms may change with time.
    """

    plain: list[int]
    level_inputs: list[int]
    level_codes: list[int]
    components: int
    curved: list[int]
    knots: list[list[float]]
    cosines: int
    waves: int
    trends: int


class Matrices(NamedTuple):
    """`loadings` is `(columns, components)`. `frequencies` is `(linear terms, waves)`, with `phases` `(waves,)`."""

    loadings: Tensor
    frequencies: Tensor
    phases: Tensor


# No row's log-hazard is further than this from the baseline.
LARGEST_EFFECT = 12.0
# Far out, a wave would swing through values that no data have seen.
_REACH_OF_A_WAVE = 2.5


def column_count(recipe: Recipe) -> int:
    return max(len(recipe["plain"]) + len(recipe["level_inputs"]), 1)


def linear_count(recipe: Recipe) -> int:
    return recipe["components"] or column_count(recipe)


def term_count(recipe: Recipe) -> int:
    return linear_count(recipe) + len(recipe["curved"]) * recipe["cosines"] + recipe["waves"]


def columns(backend: Backend, recipe: Recipe, inputs: Tensor) -> Tensor:
    """The plain inputs beside the levels' indicators; or a column of zeros, if there are neither."""
    xp = backend.xp
    if not recipe["plain"] and not recipe["level_inputs"]:
        return xp.zeros_like(inputs[:, :1])
    plain = xp.take(inputs, np.array(recipe["plain"], np.int32), axis=1)
    if not recipe["level_inputs"]:
        return plain
    codes = xp.take(inputs, np.array(recipe["level_inputs"], np.int32), axis=1)
    indicators = backend.cast(xp.equal(codes, np.array(recipe["level_codes"], np.float32)), "float32")
    return xp.concatenate([plain, indicators], axis=1)


def expand(backend: Backend, recipe: Recipe, matrices: Matrices, inputs: Tensor) -> Tensor:
    """Encoded rows to float32 terms: the linear ones, every curved column's first cosine, its second..., the waves."""
    xp = backend.xp
    linear = columns(backend, recipe, inputs)
    if recipe["components"]:
        linear = xp.matmul(linear, matrices.loadings)
    parts = [linear]
    if recipe["curved"]:
        angles = np.float32(np.pi) * _ranks(backend, recipe, linear)
        parts += [xp.cos(np.float32(order) * angles) for order in range(1, recipe["cosines"] + 1)]
    if recipe["waves"]:
        bounded = xp.clip(linear, -_REACH_OF_A_WAVE, _REACH_OF_A_WAVE)
        parts.append(xp.cos(xp.matmul(bounded, matrices.frequencies) + matrices.phases))
    return xp.concatenate(parts, axis=1)


def _ranks(backend: Backend, recipe: Recipe, linear: Tensor) -> Tensor:
    """From 0 to 1, so that a skewed column's cosines bend where its rows are."""
    xp = backend.xp
    knots = np.array(recipe["knots"], np.float32)
    pieces = knots.shape[1] - 1
    # The knots of all columns share one axis, because a short last one is slow.
    values = xp.take(linear, np.repeat(recipe["curved"], pieces).astype(np.int32), axis=1)
    passed = xp.clip((values - knots[:, :-1].ravel()) / np.diff(knots).ravel(), 0, 1)
    mean_by_column = np.repeat(np.eye(len(knots), dtype=np.float32), pieces, axis=0) / pieces
    return xp.matmul(passed, mean_by_column)
