"""Curves whose clocks have been restarted, each at its own time."""

import copy
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kerassurv._core.curves import Cause, Curves
from kerassurv._core.problems import Option, Problem, Refusal
from kerassurv._core.roundoff import FLOAT32_SLACK
from kerassurv._core.types import Times

_EVEN_INTERVALS = 40
_MOST_OWN_EDGES = 200


class Restarted(Curves):
    """What `Curves.after` returns. Each value is read exactly at `start` plus the time, from `whole`:
    the `source` curves given survival to `start`.

    Rows that restart at different times share no edges. So `edges` and `log_probs` are a fine grid that is exact on
    its edges, and that continues the last hazard of a row whose curve ends sooner than the others.
    """

    def __init__(self, source: Curves, start: np.ndarray) -> None:
        self.source = source
        self.whole = whole = source.given(start)
        self.start = start
        self.edges = _edges_after(whole.edges, start)
        self.interpolation = whole.interpolation
        self.extrapolate = whole.extrapolate
        self.index = whole.index
        self.cause_labels = whole.cause_labels
        self.since = None
        self._is_continued = False
        self.origin = whole.origin.restarted(start, whole.horizon)

    @property
    def causes(self) -> int:
        return self.whole.causes

    def __len__(self) -> int:
        return len(self.whole)

    def __getitem__(self, rows: Any) -> Restarted:
        picked = self._read_rows(rows)
        part = self._with(self.whole[picked], self.start[picked])
        part.source = self.source[picked]
        part.origin = self.origin[picked]
        return part

    def survival(self, times: Times, extrapolate: bool = False) -> np.ndarray:
        return self._shifted(self.whole.survival, times, extrapolate)

    def cumulative_hazard(self, times: Times, extrapolate: bool = False) -> np.ndarray:
        return self._shifted(self.whole.cumulative_hazard, times, extrapolate)

    def risk(self, times: Times, cause: Cause | None = None, extrapolate: bool = False) -> np.ndarray:
        return self._shifted(partial(self.whole.risk, cause=cause), times, extrapolate)

    def hazard(self, times: Times, cause: Cause | None = None, extrapolate: bool = False) -> np.ndarray:
        return self._shifted(partial(self.whole.hazard, cause=cause), times, extrapolate)

    def quantile(self, p: ArrayLike, extrapolate: bool = False) -> np.ndarray:
        return self._less_start(self.whole.quantile(p, extrapolate))

    def rmst(self, t: Times, extrapolate: bool = False) -> np.ndarray:
        return self._less_start(self._shifted(self.whole.rmst, t, extrapolate))

    def given(self, t: Times) -> Restarted:
        since = self._one_per_row(t)
        conditional = self._with(self.whole.given(self.start + since), self.start)
        conditional.since = since if self.since is None else np.maximum(since, self.since)
        return conditional

    def after(self, t: Times) -> Restarted:
        return self.whole.after(self.start + self._one_per_row(t))

    def scaled(self, factor: float) -> Restarted:
        converted = Restarted(self.source.scaled(factor), self.start * factor)
        return converted if self.since is None else converted.given(self.since * factor)

    def check_times(self, times: Times, extrapolate: bool = False) -> None:
        latest = self._read_times(times, extrapolate=True).max(initial=0)
        if latest > self.horizon * (1 + FLOAT32_SLACK) and not (extrapolate or self.extrapolate):
            raise ValueError(
                f"Time {latest:g} counts from each row's entry, and is then past the horizon of these curves. They "
                f"end at {self.whole.horizon:g}, which is {self.horizon:g} after the first entry. Ask for less."
            )

    def continued(self) -> Restarted:
        """With the last hazard of each row continued as far as the longest curve goes."""
        other = copy.copy(self)
        other._is_continued = True
        return other

    @cached_property
    def _channels(self) -> np.ndarray:  # type: ignore[override]
        return Curves.from_hazards(self.edges, self.increments(self.edges, extrapolate=True))._channels

    def _with(self, whole: Curves, start: np.ndarray) -> Restarted:
        """Other rows or another condition, on the same edges."""
        other = copy.copy(self)
        vars(other).pop("_channels", None)
        other.whole = whole
        other.start = start
        other.index = whole.index
        other.since = None if self.since is None or whole.since is None else whole.since - start
        return other

    def _less_start(self, times: np.ndarray) -> np.ndarray:
        return (times.T - self.start).T

    def _shifted(self, read: Callable[..., np.ndarray], times: Times, extrapolate: bool) -> np.ndarray:
        points, is_flat = self._as_points(times, self._read_times(times, extrapolate=True))
        shifted = self.start[:, None] + points
        ends = self.horizon + self.start if self._is_continued else self.whole.horizon
        beyond = shifted.max(1, initial=0) > ends * (1 + FLOAT32_SLACK)
        if beyond.any() and not (extrapolate or self.extrapolate):
            what = (
                f"In {np.count_nonzero(beyond):,} row(s) that time is past the horizon of these curves: it runs to "
                f"{shifted.max():g} on their own clock, and they end at {self.whole.horizon:g}."
            )
            raise Refusal(Problem(what, ("Ask for less, or ", Option("extrapolate"), " to continue the last hazard.")))
        values = read(shifted, extrapolate=True)
        return values[:, 0] if is_flat else values


def _edges_after(edges: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The edges that are left for the earliest row, and even ones too if the rows differ."""
    earliest = start.min(initial=edges[-1])
    own = edges[edges > earliest] - earliest
    if not len(own):
        return np.array([0.0, edges[-1] - edges[-2]])
    if start.max() == earliest:
        return np.append(0.0, own)
    even = np.linspace(0, own[-1], _EVEN_INTERVALS + 1)
    return np.union1d(even, own[:: 1 + len(own) // _MOST_OWN_EDGES])
