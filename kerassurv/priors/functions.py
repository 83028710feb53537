"""The functions that an expression may call. Each takes whole columns of floats."""

from collections.abc import Callable
from functools import reduce

import numpy as np

ColumnFunction = Callable[..., np.ndarray]


def _of_one_argument(function: np.ufunc) -> ColumnFunction:
    """A NumPy function would write its result into a second argument."""
    return lambda x: function(x)


def _smallest(first: np.ndarray, second: np.ndarray, *more: np.ndarray) -> np.ndarray:
    return reduce(np.minimum, (first, second, *more))


def _largest(first: np.ndarray, second: np.ndarray, *more: np.ndarray) -> np.ndarray:
    return reduce(np.maximum, (first, second, *more))


def _clip(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.clip(x, low, high)


def _spline(x: np.ndarray, *knots: float, term: float = 1) -> np.ndarray:
    """A non-linear term of a restricted cubic spline, scaled as Harrell's `rcs` scales it."""
    if any(np.ndim(each) for each in (*knots, term)):
        raise ValueError("the knots and the term of rcs(x, knots..., term=1) must be numbers, not columns")
    if len(knots) < 3 or np.any(np.diff(knots) <= 0) or term not in range(1, len(knots) - 1):
        raise ValueError("rcs(x, knots..., term=1) needs three or more rising knots, and has two terms fewer")

    def cube_above(knot: float) -> np.ndarray:
        return np.maximum(x - knot, 0) ** 3

    own = knots[int(term) - 1]
    before_last, last = knots[-2:]
    # This makes the term a straight line past the last knot.
    tail = cube_above(before_last) * (last - own) - cube_above(last) * (before_last - own)
    return (cube_above(own) - tail / (last - before_last)) / (last - knots[0]) ** 2


FUNCTIONS: dict[str, ColumnFunction] = {
    "log": _of_one_argument(np.log),
    "ln": _of_one_argument(np.log),
    "log2": _of_one_argument(np.log2),
    "log10": _of_one_argument(np.log10),
    "log1p": _of_one_argument(np.log1p),
    "exp": _of_one_argument(np.exp),
    "sqrt": _of_one_argument(np.sqrt),
    "abs": _of_one_argument(np.abs),
    "min": _smallest,
    "max": _largest,
    "clip": _clip,
    "rcs": _spline,
}
