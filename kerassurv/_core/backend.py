"""The few operations that NumPy and `keras.ops` spell differently, so that one function can serve both."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kerassurv._core.types import ArrayModule, Tensor


class Backend(NamedTuple):
    """An array module `xp`, with `cast`, `cond` and `fori_loop` as in `keras.ops`."""

    xp: ArrayModule
    cast: Callable[[Tensor, str], Tensor]
    cond: Callable[..., Tensor]
    fori_loop: Callable[..., Tensor]


def _cond(condition: bool, if_true: Callable[[], Tensor], if_false: Callable[[], Tensor]) -> Tensor:
    return if_true() if condition else if_false()


def _fori_loop[State](start: int, stop: int, step: Callable[[int, State], State], state: State) -> State:
    for number in range(start, stop):
        state = step(number, state)
    return state


NUMPY = Backend(np, np.asarray, _cond, _fori_loop)
