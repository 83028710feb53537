"""`Curves`: a prediction, a prior, and the input to every metric and plot."""

import copy
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kerassurv._core import interpolation as between
from kerassurv._core.alignment import check_same_rows, is_one_per_row, numbered
from kerassurv._core.causes import Cause, CauseNumber, cause_number
from kerassurv._core.curve_input import OneCause, log_of_survival, read_incidence, read_log_probs, read_survival
from kerassurv._core.grid import elapsed, locate, read_edges
from kerassurv._core.interpolation import INTERPOLATIONS, LOG_ZERO
from kerassurv._core.messages import check_choice, listing
from kerassurv._core.origin import Origin
from kerassurv._core.problems import Option, Problem, Refusal
from kerassurv._core.roundoff import FLOAT32_SLACK, snap
from kerassurv._core.threads import in_threads
from kerassurv._core.types import Times

if TYPE_CHECKING:
    from kerassurv._core.restarted import Restarted

# From a block of rows and some points to the values there, `(rows, T)`.
type Evaluate = Callable[[Curves, np.ndarray], np.ndarray]

# Rows are evaluated in float64 a block at a time, so that the work stays in cache and memory stays flat.
_BLOCK_CELLS = 1 << 17
_BLOCKS_WORTH_THREADS = 16
_THREADS = 2

# Below this, differences of risks near 1 have too few digits left to divide an interval's events among the causes.
_MIN_LOG_SURVIVAL_FOR_RISKS = -18.0


class Curves:
    """One event-time distribution per row.

    Methods take one time (giving `(rows,)`), a list of times (giving `(rows, T)`, in the order asked), or
    an array `(rows, T)` of each row's own times. A Series that lines up with the rows is one time for each, and gives
    `(rows,)`. A time past the last edge is an error unless `extrapolate=True`, here or in the method, which
    continues the last interval's hazard.

    Args:
        log_probs: `(rows, K, q + 1)`, as every head emits: given survival to the start of each interval,
            the log-probability of no event (channel 0) and of each cause.
        edges: The `K + 1` edges, from 0.
        interpolation: `"constant_hazard"`, `"constant_density"` or `"step"` between the edges.
        extrapolate: Whether every method may go past the last edge.
        index: Row labels, so that `fit` and the metrics can refuse rows in another order.
        cause_labels: What causes 1 to q are called, so that they can refuse outcomes numbered another way.

    Example:
        >>> curves = ks.Curves(np.log([[[0.9, 0.1], [0.5, 0.5]]]), edges=[0, 1, 2])
        >>> curves.survival([1, 2]).round(2)
        array([[0.9 , 0.45]])
    """

    def __init__(
        self,
        log_probs: ArrayLike | OneCause,
        edges: ArrayLike,
        interpolation: str = "constant_hazard",
        extrapolate: bool = False,
        index: ArrayLike | None = None,
        cause_labels: Sequence[object] | None = None,
    ) -> None:
        check_choice("interpolation", interpolation, INTERPOLATIONS)
        self.edges = read_edges(edges)
        self._channels = read_log_probs(log_probs, len(self.edges) - 1)
        self.interpolation = interpolation
        self.extrapolate = extrapolate
        self.index = None if index is None else pd.Index(index)
        if self.index is not None and len(self.index) != len(self):
            raise ValueError(f"`index` has {len(self.index):,} labels for {len(self):,} rows.")
        self.cause_labels = None if cause_labels is None else tuple(cause_labels)
        self.since: np.ndarray | None = None
        self.origin = Origin()

    @classmethod
    def from_survival(cls, times: ArrayLike, values: ArrayLike, **options: Any) -> Curves:
        """Anyone's survival probabilities, `(rows, times)`. `options` are those of `Curves`.

        Example:
            >>> ks.Curves.from_survival([1, 5], [[0.9, 0.6], [0.8, 0.3]]).risk(5).round(2)
            array([0.4, 0.7])
        """
        edges, log_survival = read_survival(times, values)
        options.setdefault("index", _index_of(values))
        return cls.from_hazards(edges, -np.diff(log_survival)[..., None], **options)

    @classmethod
    def from_incidence(cls, times: ArrayLike, values: ArrayLike, **options: Any) -> Curves:
        """Anyone's cumulative incidences, `(rows, times, causes)`, or `(rows, times)` for one cause.

        Example:
            >>> ks.Curves.from_incidence([5], [[[0.2, 0.1]]]).survival(5).round(2)
            array([0.7])
        """
        edges, incidence = read_incidence(times, values)
        log_survival = log_of_survival(1 - incidence.sum(-1))
        options.setdefault("index", _index_of(values))
        return cls.from_hazards(edges, _split_by_cause(log_survival, incidence), **options)

    @classmethod
    def from_hazards(cls, edges: ArrayLike, increments: ArrayLike, **options: Any) -> Curves:
        """From the growth of each cause's cumulative hazard across each interval, `(rows, K, q)`.

        Example:
            >>> ks.Curves.from_hazards([0, 10], [[[2.0]]]).cumulative_hazard(5)
            array([1.])
        """
        increments = np.maximum(increments, np.exp(LOG_ZERO))
        if increments.shape[2:] == (1,):
            return cls(OneCause(np.negative(increments, out=increments)[..., 0]), edges, **options)
        total = increments.sum(-1, keepdims=True)
        events = np.log(increments) + np.log(-np.expm1(-total) / total)
        return cls(np.concatenate([-total, events], -1), edges, **options)

    @property
    def log_probs(self) -> np.ndarray:
        """`(rows, K, q + 1)`, as in the constructor."""
        if self._channels.shape[2] > 1:
            return self._channels
        event = np.log(np.maximum(-np.expm1(self.stay()), np.exp(LOG_ZERO)))
        derived = np.stack([self._channels[..., 0], event], -1, dtype=self._channels.dtype)
        # An edit to this copy would silently change nothing.
        derived.flags.writeable = False
        return derived

    @property
    def causes(self) -> int:
        """The number of competing causes, q."""
        return max(self._channels.shape[2] - 1, 1)

    @property
    def horizon(self) -> float:
        """The last edge."""
        return float(self.edges[-1])

    @property
    def shape(self) -> tuple[int]:
        """`(rows,)`. With it, scikit-learn splits a prior along with `X`."""
        return (len(self),)

    def __len__(self) -> int:
        return len(self._channels)

    def __getitem__(self, rows: Any) -> Curves:
        rows = self._read_rows(rows)
        part = self._block(rows)
        part.index = None if self.index is None else self.index[rows]
        part.origin = self.origin[rows]
        return part

    def __array__(self, *_: object, **__: object) -> np.ndarray:
        raise ValueError(
            "Curves are not an array: ask for curves.risk(times). For out-of-fold curves, use ks.validate in place of "
            "scikit-learn's cross_val_predict."
        )

    def __repr__(self) -> str:
        intervals = len(self.edges) - 1
        return f"Curves(rows={len(self)}, intervals={intervals}, causes={self.causes}, horizon={self.horizon:g})"

    def survival(self, times: Times, extrapolate: bool = False) -> np.ndarray:
        """The probability of no event of any cause by each time.

        Example:
            >>> ks.Curves.from_survival([2], [[0.25]]).survival([0, 1, 2])
            array([[1.  , 0.5 , 0.25]])
        """
        return self._at_times(lambda block, times: np.exp(block._log_survival(times)), times, extrapolate)

    def cumulative_hazard(self, times: Times, extrapolate: bool = False) -> np.ndarray:
        """Minus log survival at each time.

        Example:
            >>> ks.Curves.from_hazards([0, 2], [[[1.0]]]).cumulative_hazard(6, extrapolate=True)
            array([3.])
        """
        return 0.0 - self._at_times(Curves._log_survival, times, extrapolate)

    def risk(self, times: Times, cause: Cause = None, extrapolate: bool = False) -> np.ndarray:
        """The probability of `cause` (of any cause, if left out) by each time.

        A cause is its number from 1, or its label. A whole number from 1 to q is always taken as a number.

        Example:
            >>> ks.Curves.from_incidence([5], [[[0.2, 0.1]]]).risk(5, cause=2).round(2)
            array([0.1])
            >>> labelled = ks.Curves.from_incidence([5], [[[0.2, 0.1]]], cause_labels=["death", "relapse"])
            >>> labelled.risk(5, cause="Relapse").round(2)
            array([0.1])
        """
        number = self.cause_number(cause)
        if number is None or self.causes == 1:
            return -np.expm1(-self.cumulative_hazard(times, extrapolate))

        def evaluate(block: Curves, times: np.ndarray) -> np.ndarray:
            log_probs = block.log_probs.astype(np.float64)
            return between.incidence(np, log_probs, number, self.edges, times, self.interpolation, block._skipped())

        return self._at_times(evaluate, times, extrapolate)

    def hazard(self, times: Times, cause: Cause = None, extrapolate: bool = False) -> np.ndarray:
        """Events per unit of time among those still at risk. An edge belongs to the interval it ends.

        Example:
            >>> ks.Curves.from_hazards([0, 10], [[[2.0]]]).hazard(3)
            array([0.2])
        """
        number = self.cause_number(cause)
        self._require_shape("a hazard")

        def evaluate(block: Curves, times: np.ndarray) -> np.ndarray:
            rate = between.hazard(np, block.stay(), self.edges, times, self.interpolation)
            if number is not None and self.causes > 1:
                shares = between.cause_share(np, block.log_probs.astype(np.float64), number)
                rate = rate * between.pick(np, shares, locate(np, self.edges, times)[0])
            return rate if block.since is None else rate * (times >= block.since[:, None])

        return self._at_times(evaluate, times, extrapolate)

    def quantile(self, p: ArrayLike, extrapolate: bool = False) -> np.ndarray:
        """The time at which the risk of any event reaches `p`: infinite if that is past the horizon.

        Example:
            >>> ks.Curves.from_survival([2], [[0.25]]).quantile([0.5, 0.9])
            array([[ 1., inf]])
        """
        self._require_shape("a quantile")
        levels = np.asarray(p, np.float64)
        if not ((levels >= 0) & (levels < 1)).all():
            raise ValueError(f"`p` must be at least 0 and below 1. Received: {levels}")
        latest = 1e200 if extrapolate or self.extrapolate else self.horizon * (1 + 1e-12)

        def evaluate(block: Curves, p: np.ndarray) -> np.ndarray:
            stay = block.stay()
            since = np.zeros((len(block), 1)) if block.since is None else block.since[:, None]
            target = np.log1p(-p) + between.log_survival(np, stay, self.edges, since, self.interpolation)
            with np.errstate(over="ignore"):
                times = np.maximum(between.invert(np, stay, self.edges, target, self.interpolation), since)
            return np.where(times <= latest, times, np.inf)

        return self._by_block(evaluate, *self._as_points(p, levels))

    def median(self, extrapolate: bool = False) -> np.ndarray:
        """The time at which survival falls to a half, `(rows,)`: infinite if that is past the horizon.

        Example:
            >>> ks.Curves.from_survival([2], [[0.25], [0.8]]).median()
            array([ 1., inf])
        """
        return self.quantile(0.5, extrapolate)

    def rmst(self, t: Times, extrapolate: bool = False) -> np.ndarray:
        """Restricted mean survival time: the area under the survival curve from 0 to `t`.

        Example:
            >>> ks.Curves.from_survival([1, 2], [[0.5, 0.25]], interpolation="step").rmst(2)
            array([1.5])
        """
        self._require_shape("a mean")

        def evaluate(block: Curves, times: np.ndarray) -> np.ndarray:
            return np.stack([block._area(times[..., i]) for i in range(times.shape[-1])], 1)

        return self._at_times(evaluate, t, extrapolate)

    def given(self, t: Times) -> Curves:
        """These curves given no event by `t`, one time or one per row. Times still count from 0.

        Example:
            >>> ks.Curves.from_survival([1, 2], [[0.8, 0.4]]).given(1).survival(2)
            array([0.5])
        """
        since = self._one_per_row(t)
        conditional = self[:]
        conditional.since = since if self.since is None else np.maximum(since, self.since)
        return conditional

    def after(self, t: Times) -> Restarted:
        """These curves given no event by `t`, one time or one per row, with each row's clock restarted there.

        `after(tenure).risk(3)` is the risk in the next 3 units of time. A row's curve ends where it did before, so
        a time that takes any row past the old horizon needs `extrapolate=True`.

        Example:
            >>> curves = ks.Curves.from_survival([1, 2], [[0.8, 0.4], [0.8, 0.4]])
            >>> curves.after([0, 1]).risk(1).round(2)
            array([0.2, 0.5])
        """
        # That module builds on this one.
        from kerassurv._core.restarted import Restarted

        self._require_shape("the risk after another time")
        return Restarted(self, self._one_per_row(t))

    def increments(self, edges: ArrayLike, extrapolate: bool = False) -> np.ndarray:
        """The growth of each cause's cumulative hazard between other edges, `(rows, len(edges) - 1, q)`.

        Example:
            >>> ks.Curves.from_hazards([0, 10], [[[2.0]]]).increments([0, 1, 5])[0, :, 0]
            array([0.2, 0.8])
        """
        edges = np.asarray(edges)
        log_survival = -self.cumulative_hazard(edges, extrapolate)
        if self.causes == 1:
            return -np.diff(log_survival)[..., None]
        risks = [self.risk(edges, CauseNumber(cause), extrapolate) for cause in range(1, self.causes + 1)]
        increments = _split_by_cause(log_survival, np.stack(risks, -1))
        has_vanished = log_survival[:, :-1, None] < _MIN_LOG_SURVIVAL_FOR_RISKS
        if not has_vanished.any():
            return increments
        middles = (edges[..., 1:] + edges[..., :-1]) / 2
        hazards = [self.hazard(middles, CauseNumber(cause), extrapolate) for cause in range(1, self.causes + 1)]
        shares = np.stack(hazards, -1) + 1e-300
        return np.where(
            has_vanished, increments.sum(-1, keepdims=True) * shares / shares.sum(-1, keepdims=True), increments
        )

    # The methods below are for the rest of the library.

    def check_times(self, times: Times, extrapolate: bool = False) -> None:
        self._read_times(times, extrapolate)

    def cause_number(self, cause: Cause) -> int | None:
        """The number of a cause that is given by its number or by its label, however that is spelled."""
        return cause_number(cause, self.cause_labels or numbered(self.causes))

    def stay(self, intervals: int | slice = slice(None)) -> np.ndarray:
        """The log-probability of no event in these intervals, given survival to their start."""
        return self._channels[:, intervals, 0].astype(np.float64)

    def with_origin(self, origin: Origin) -> Curves:
        marked = copy.copy(self)
        marked.origin = origin
        return marked

    def scaled(self, factor: float) -> Curves:
        """The same curves in another unit, with every time multiplied by `factor`."""
        converted = self.with_origin(self.origin.scaled(factor))
        converted.edges = self.edges * factor
        converted.since = None if self.since is None else self.since * factor
        return converted

    def _read_rows(self, rows: Any) -> slice | np.ndarray:
        if isinstance(rows, tuple):
            if len(rows) != 2 or rows[1] is not Ellipsis:
                raise IndexError("Curves are indexed by row only. For times, call survival(times).")
            rows = rows[0]
        if isinstance(rows, slice):
            return rows
        return np.atleast_1d(rows) if np.size(rows) else np.zeros(0, int)

    def _one_per_row(self, t: Times) -> np.ndarray:
        times = self._read_times(t, extrapolate=False, may_extrapolate=False)
        if times.shape not in ((), (len(self),)):
            raise ValueError(f"`t` must be one time, or one per row ({len(self):,}). Its shape: {times.shape}")
        check_same_rows(self, t, "The curves and `t`")
        return times + np.zeros(len(self))

    def _block(self, rows: slice | np.ndarray) -> Curves:
        """Some rows' numbers, for evaluating them. The labels and the origin are not cut to match."""
        part = copy.copy(self)
        part._channels = self._channels[rows]
        part.since = None if self.since is None else self.since[rows]
        return part

    def _skipped(self) -> np.ndarray | None:
        """How much of each interval each row is known to have survived, `(rows, K)`."""
        if self.since is None:
            return None
        interval, fraction = locate(np, self.edges, self.since)
        return elapsed(np, interval + fraction, len(self.edges) - 1)

    def _log_survival(self, times: np.ndarray) -> np.ndarray:
        return between.log_survival(np, self.stay(), self.edges, times, self.interpolation, self._skipped())

    def _area(self, until: np.ndarray) -> np.ndarray:
        """Exact, from survival at the ends of the pieces that the edges cut (since, until] into."""
        until = np.reshape(until, (-1, 1))
        since = np.minimum(0.0 if self.since is None else self.since[:, None], until)
        ends = np.clip(np.append(self.edges, np.inf), since, until)
        log_survival = self._log_survival(ends[0] if len(ends) == 1 else ends)
        drop = np.minimum(np.diff(log_survival), -1e-300)
        # Each piece's mean survival over that at its start. The last is past the horizon, at a constant hazard.
        relative_mean = np.expm1(drop) / drop
        if self.interpolation == "step":
            relative_mean[:, :-1] = 1.0
        elif self.interpolation == "constant_density":
            relative_mean[:, :-1] = 1 + np.expm1(drop[:, :-1]) / 2
        areas = np.diff(ends) * np.exp(log_survival[:, :-1]) * relative_mean
        return since[:, 0] + areas.sum(1)

    def _read_times(self, times: Times, extrapolate: bool, may_extrapolate: bool = True) -> np.ndarray:
        times = np.asarray(times, np.float64)
        if not (np.isfinite(times) & (times >= 0)).all():
            raise ValueError(f"Times must be finite and not negative. Received: {times}")
        if self.origin.only_own_times:
            return self._published(times)
        if self.interpolation == "step":
            times = snap(times, self.edges)
        if extrapolate or (self.extrapolate and may_extrapolate):
            return times
        latest = self.origin.as_published(times.max(initial=0))
        if latest > self.horizon * (1 + FLOAT32_SLACK):
            what = f"Time {latest:g} is past the horizon of these curves, {self.horizon:g}."
            further = (" Or ", Option("extrapolate"), " to continue the last hazard.") if may_extrapolate else ()
            raise Refusal(Problem(what, ("Check that both are in the same unit.", *further)))
        return np.minimum(times, self.horizon)

    def _published(self, times: np.ndarray) -> np.ndarray:
        published = self.origin.as_published(times)
        others = published[~np.isin(published, (0.0, *self.origin.own_times))]
        if others.size:
            self._require_shape(f"the risk at {others[0]:g}")
        return published

    def _require_shape(self, wanted: str) -> None:
        if self.origin.only_own_times:
            published = listing(float(f"{time:.6g}") for time in self.origin.own_times)
            raise ValueError(
                f"The prior gives risks only at {published}, so {wanted} needs a baseline's shape from local "
                "outcomes: pass `y` to as_curves as well. Or check that the times are in the same unit."
            )

    def _at_times(self, evaluate: Evaluate, times: Times, extrapolate: bool) -> np.ndarray:
        return self._by_block(evaluate, *self._as_points(times, self._read_times(times, extrapolate)))

    def _as_points(self, given: ArrayLike, values: np.ndarray) -> tuple[np.ndarray, bool]:
        """The `values` of what was `given`, as `(T,)` or `(rows, T)`; and whether the answer is one for each row."""
        if values.ndim > 2 or (values.ndim == 2 and len(values) != len(self)):
            raise ValueError(f"Expected one value, a list, or an array ({len(self)}, T). Its shape: {values.shape}")
        if is_one_per_row(given, self, len(self)):
            return values[:, None], True
        return np.atleast_1d(values), values.ndim == 0

    def _by_block(self, evaluate: Evaluate, points: np.ndarray, is_flat: bool) -> np.ndarray:
        result = np.empty((len(self), points.shape[-1]))
        step = max(_BLOCK_CELLS // max(len(self.edges), points.shape[-1]), 16)

        def fill(start: int) -> None:
            rows = slice(start, start + step)
            result[rows] = evaluate(self._block(rows), points[rows] if points.ndim == 2 else points)

        starts = range(0, len(self), step)
        threads = _THREADS if len(starts) > _BLOCKS_WORTH_THREADS else 1
        in_threads(fill, starts, most=threads, unless_told=threads)
        return result[:, 0] if is_flat else result


def _split_by_cause(log_survival: np.ndarray, incidence: np.ndarray) -> np.ndarray:
    """Share each interval's cumulative hazard among the causes as its events are shared."""
    events = np.maximum(np.diff(incidence, axis=1), 1e-300)
    return -np.diff(log_survival)[..., None] * (events / events.sum(-1, keepdims=True))


def _index_of(values: object) -> pd.Index | None:
    return values.index if isinstance(values, pd.DataFrame | pd.Series) else None
