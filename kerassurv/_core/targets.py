"""Outcomes and priors as soft counts of "no event" and of each cause in each interval."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from kerassurv._core.alignment import check_same_causes, check_same_rows, numbered
from kerassurv._core.causes import align_causes
from kerassurv._core.curves import Curves
from kerassurv._core.event_windows import cover_of, require_windows_on_grid, window_counts, windows
from kerassurv._core.exposure import compute_exit_times, compute_exposure
from kerassurv._core.grid import elapsed, locate, read_edges
from kerassurv._core.instants import are_instants
from kerassurv._core.interpolation import sum_before
from kerassurv._core.messages import check_choice
from kerassurv._core.nonparametric import sum_from
from kerassurv._core.outcome import Outcome, read_outcome
from kerassurv._core.roundoff import snap
from kerassurv._core.sequences import by_step
from kerassurv._core.types import ArrayModule, Outcomes, Tensor

DISTIL_OVER = ("at_risk", "horizon")
# A time that is on an edge stays on it, though either may have been through float32.
_ON_AN_EDGE = 1.2e-7
# A smooth prior has next to no hazard in an instant. That is silence, and no claim that nothing happens then.
_LEAST_HAZARD_IN_AN_INSTANT = 1e-3
# The cohort's own hazard is only a start and a stand-in, so a few rounds on some of the windows will do for it.
_SPREADING_ROUNDS = 8
_MOST_WINDOWS_SPREAD = 1_000
# Keeps a prior's hazard increment of 0 out of a denominator.
_MIN_INCREMENT = 1e-20


def make_targets(
    y: Outcomes,
    edges: ArrayLike,
    prior: Curves | None = None,
    over: str = "at_risk",
    causes: int | None = None,
    mask: ArrayLike | None = None,
) -> np.ndarray:
    """Targets for `KLHazardLoss`: the observed counts, and the counts expected under the prior.

    Where the prior says nothing, the second slab repeats the first, so eta has no effect there.

    Args:
        y: The outcomes. Follow-up past the last edge counts as censored there.
        edges: The head's `K + 1` edges.
        prior: The prior's curves for these rows, on any grid. See `ks.priors.as_curves`.
        over: Take the KL term over the intervals in which a row was `"at_risk"` (the paper), or over the
            whole `"horizon"`, weighted by the prior's survival.
        causes: The head's number of causes, if these rows may lack the last one.
        mask: For a sequence model, where the rows go among `(subjects, steps)`, as `ks.sequences` returns it.

    Returns:
        float32 `(rows, 2, K, q + 1)`. With interval censoring a third slab holds the events' windows. With a `mask`
        the first axis becomes `(subjects, steps)`, and the padding has no counts.

    Example:
        A row that survives the first interval, and has its event in the second:

        >>> ks.make_targets(ks.outcomes([1.5], [1]), edges=[0, 1, 2])[0, 0]
        array([[1., 0.],
               [0., 1.]], dtype=float32)
    """
    check_choice("over", over, DISTIL_OVER)
    outcome = read_outcome(y)
    edges = read_edges(edges)
    if prior is not None and not isinstance(prior, Curves):
        raise ValueError(f"`prior` must be Curves, as ks.priors.as_curves gives. Received: {type(prior).__name__}")
    causes = causes or max(outcome.causes, 1 if prior is None else prior.causes)
    if causes < outcome.causes:
        raise ValueError(f"causes={causes}, but `y` has {outcome.causes} causes.")
    outcome = align_causes(outcome, (None if prior is None else prior.cause_labels) or numbered(causes))

    require_windows_on_grid(outcome, edges)
    if prior is not None:
        check_prior_rows(prior, len(outcome), y)
        check_prior_causes(prior, causes, outcome)

    # `KLHazardLoss` is the paper's discrete-time loss.
    continuous = np.zeros(len(edges) - 1, np.float32)
    observed = observed_counts(np, spans(outcome, edges, continuous), len(edges) - 1, causes)
    slabs = [observed, observed]
    if outcome.interval_censored:
        outcome = replace(outcome, labels=numbered(causes))
        cover = cover_of(np, windows(outcome, edges), len(edges) - 1, causes)
        slabs = [observed, filled_counts(outcome, edges, continuous), cover]
    if prior is not None:
        slabs[1] = expected_counts(slabs[1], *on_grid(prior, edges), over, continuous)
    targets = np.stack(slabs, 1, dtype=np.float32)
    return targets if mask is None else by_step(targets, mask)


def check_prior_rows(prior: Curves, rows: int, cohort: object) -> None:
    if len(prior) != rows:
        raise ValueError(
            f"The prior has curves for {len(prior):,} rows, but the cohort has {rows:,}. "
            "It must be the prior's prediction for these same rows."
        )
    check_same_rows(prior, cohort, "The prior and the cohort")


def check_prior_causes(prior: Curves, causes: int, outcome: Outcome) -> None:
    check_same_causes(prior.cause_labels, outcome.labels, "The prior's")
    if prior.causes != causes:
        raise ValueError(
            f"The prior has {prior.causes} cause(s) and the outcomes have {causes}. "
            "Say what it predicts with ks.priors.ForCauses or ks.priors.OverallSurvival."
        )


def spans(outcome: Outcome, edges: np.ndarray, continuous: np.ndarray) -> np.ndarray:
    """Each row as `(start, stop, cause)`, in units of intervals.

    An event stops at its exit time in a `continuous` interval, and at the start of any other.

    A row whose event is in a window is censored at the window's start here. `event_windows` has the rest of it.
    """
    time = outcome.time
    event = outcome.event
    if are_instants(edges)[0]:
        # A row that is censored at time 0 was at risk then, and came through.
        time = np.maximum(time, edges[1])
    if outcome.interval_censored:
        time = np.where(outcome.in_a_window, outcome.known_free, time)
        event = np.where(outcome.in_a_window, 0, event)
    interval, fraction = locate(np, edges, time * (1 - _ON_AN_EDGE * (event > 0)))
    cause = np.where(fraction <= 1, event, 0)
    stop = interval + np.where(cause > 0, 0.0, np.minimum(fraction, 1))

    start = outcome.entry
    if outcome.delayed:
        entry_interval, entry_fraction = locate(np, edges, snap(outcome.entry, edges))
        start = np.minimum(entry_interval + entry_fraction, len(edges) - 1)
    exact = np.flatnonzero((cause > 0) & (continuous[interval] > 0))
    if len(exact):
        own = interval[exact]
        position = own + (compute_exit_times(outcome)[exact] - edges[own]) / np.diff(edges)[own]
        # The integer part names the event's interval, so rounding to float32 must not reach the next.
        last_inside = np.nextafter((own + 1).astype(np.float32), np.float32(0))
        stop[exact] = np.minimum(np.maximum(position, np.maximum(own, start[exact])), last_inside)
    return np.stack([start, stop, cause], 1, dtype=np.float32)


def observed_counts(xp: ArrayModule, spans: Tensor, intervals: int, causes: int) -> Tensor:
    """Expand `(..., 3)` spans to `(..., K, q + 1)` counts.

    A row that enters and has its event in one discrete interval gets a negative count of "no event" there, for the
    part that it is known to have survived. That makes a subject's counts the same however it is split.
    """
    start = spans[..., 0]
    stop = spans[..., 1]
    cause = spans[..., 2]
    survived = elapsed(xp, stop, intervals) - elapsed(xp, start, intervals)
    last = elapsed(xp, xp.floor(stop) + 1, intervals) - elapsed(xp, xp.floor(stop), intervals)
    events = [xp.where(cause[..., None] == code, last, xp.zeros_like(last)) for code in range(1, causes + 1)]
    return xp.stack([survived, *events], axis=-1)


def total_counts(spans: np.ndarray, weight: np.ndarray, intervals: int, causes: int) -> np.ndarray:
    """The weighted sum of `observed_counts` over rows, `(K, q + 1)`, without expanding them."""
    start, stop, cause = spans.T
    channels = causes + 1
    cells = stop.astype(np.int64) * channels + cause.astype(np.int64)
    counts = np.bincount(cells, weight, (intervals + 1) * channels).reshape(-1, channels)[:-1]
    counts[:, 0] = _total_elapsed(stop, weight, intervals) - _total_elapsed(start, weight, intervals)
    return counts


def filled_counts(
    outcome: Outcome, edges: np.ndarray, continuous: np.ndarray, increments: np.ndarray | None = None
) -> np.ndarray:
    """Each row's counts `(rows, K, q + 1)`, with an event in a window spread as some hazard `increments` say.

    Those are `(rows or 1, K, q)`. By default they are the cohort's own.
    """
    counts = observed_counts(np, spans(outcome, edges, continuous), len(edges) - 1, outcome.causes)
    if not outcome.interval_censored:
        return counts
    if increments is None:
        increments = _own_increments(cohort_counts(outcome, edges, outcome.weight, continuous), continuous)
    return counts + window_counts(windows(outcome, edges), log_probs_of(increments), continuous)[0].astype(np.float32)


def cohort_counts(outcome: Outcome, edges: np.ndarray, weight: np.ndarray, continuous: np.ndarray) -> np.ndarray:
    """`total_counts`, with the events in windows spread roughly as the cohort's own hazard says."""
    known = total_counts(spans(outcome, edges, continuous), weight, len(edges) - 1, outcome.causes)
    rows = np.flatnonzero(outcome.in_a_window & (weight > 0))
    if not len(rows):
        return known
    in_order = rows[np.lexsort((outcome.time[rows], outcome.known_free[rows], outcome.event[rows]))]
    some = in_order[:: 1 + len(rows) // _MOST_WINDOWS_SPREAD]
    their_windows = windows(outcome[some], edges)
    their_weight = weight[some] * weight[rows].sum() / weight[some].sum()

    counts = total_counts(spans(outcome.at_midpoints(), edges, continuous), weight, len(edges) - 1, outcome.causes)
    widths = np.diff(edges)[:, None]
    increments = _own_increments(counts, continuous).mean(1, keepdims=True) * widths / widths.mean()
    for _ in range(_SPREADING_ROUNDS):
        spread, _ = window_counts(their_windows, log_probs_of(increments), continuous)
        counts = known + np.tensordot(their_weight, spread, 1)
        increments = _own_increments(counts, continuous)
    return counts


def log_probs_of(increments: np.ndarray) -> np.ndarray:
    """From hazard increments `(rows, K, q)` to `(rows, K, q + 1)`."""
    return Curves.from_hazards(np.arange(increments.shape[1] + 1), increments).log_probs


def _own_increments(counts: np.ndarray, continuous: np.ndarray) -> np.ndarray:
    """The hazard increments `(1, K, q)` that total counts show."""
    exposure = compute_exposure(counts, np.zeros(len(counts)), continuous)
    return ((counts[:, 1:] + 1e-6) / (exposure[:, None] + 1e-6))[None]


def on_grid(prior: Curves, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The prior's hazard increments on `edges`, `(rows, K, q)`, and how much of each interval it speaks for.

    The second is `(1, K)`, or `(rows, K)` if the prior ends sooner for some rows than for others.
    """
    inside = np.minimum(edges, prior.horizon)
    increments = prior.increments(inside)
    known_until = prior.origin.known_until
    reached = inside[None] if known_until is None else np.minimum(inside, known_until[:, None])
    covered = np.diff(reached) / np.diff(edges)
    if known_until is not None:
        increments = prior.increments(reached)

    instants = np.flatnonzero(are_instants(edges))
    silent = instants[increments[:, instants].sum(-1).mean(0) < _LEAST_HAZARD_IN_AN_INSTANT]
    increments /= np.maximum(covered, 1e-300)[..., None]
    covered[:, silent] = 0
    return increments, covered


def expected_counts(
    observed: np.ndarray,
    increments: np.ndarray,
    covered: np.ndarray,
    over: str,
    continuous: np.ndarray,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """The counts that a prior on this grid expects, and the observed ones where it says nothing.

    Over the horizon, each row counts from its `start` on the grid, if that is given.
    """
    after_start = 1.0 if start is None or over == "at_risk" else 1 - elapsed(np, start, increments.shape[1])
    log_probs = log_probs_of(increments)
    expected = np.exp(log_probs)
    at_risk = observed.sum(-1) if over == "at_risk" else np.exp(sum_before(np, log_probs[..., 0] * after_start))
    expected *= (at_risk * after_start)[..., None]
    if continuous.any():
        total = np.maximum(increments.sum(-1), _MIN_INCREMENT)
        exposure = observed[..., 0] if over == "at_risk" else -at_risk * np.expm1(-total * after_start) / total
        per_exposure = np.concatenate([np.ones_like(total)[..., None], increments], -1)
        expected = np.where(continuous[:, None] > 0, exposure[..., None] * per_exposure, expected)
    expected *= covered[..., None]
    return (expected + (1 - covered)[..., None] * observed).astype(np.float32)


def _total_elapsed(position: np.ndarray, weight: np.ndarray, intervals: int) -> np.ndarray:
    """The weighted sum of `elapsed` over rows, `(K,)`."""
    interval = position.astype(np.int64)
    passed_whole = sum_from(np.bincount(interval, weight, intervals + 1))[1:]
    passed_part = np.bincount(interval, weight * (position - interval), intervals + 1)[:-1]
    return passed_whole + passed_part
