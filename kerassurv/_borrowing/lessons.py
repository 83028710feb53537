"""From priors to the counts that each fold's members are taught, using only that fold's outcomes."""

from dataclasses import dataclass, replace

import numpy as np

from kerassurv._borrowing.counts import Gridded, LocalCounts
from kerassurv._borrowing.extension import MOST_FEATURES, extend
from kerassurv._borrowing.folds import MOST_HELD_OUT, Folds
from kerassurv._borrowing.plan import BorrowingRules
from kerassurv._borrowing.recalibration import combine
from kerassurv._borrowing.teacher import Teacher
from kerassurv._core.baseline import baseline_increments
from kerassurv._core.buffers import aligned_empty
from kerassurv._core.curves import Curves
from kerassurv._core.outcome import Outcome
from kerassurv._core.targets import expected_counts, filled_counts, spans

_CHUNK_ROWS = 20_000
_RECALIBRATED = "prior recalibrated"


@dataclass(frozen=True)
class Lessons:
    """What the priors teach.

    Attributes:
        expected: The counts that they expect, `(folds or 1, rows, K, q + 1)`.
        held_out: Each stage of the prior, by name, as curves for each fold's held-out rows.
        weights: Each prior's weight for each cause, averaged over the folds.
    """

    expected: np.ndarray
    held_out: dict[str, list[Curves]]
    weights: np.ndarray


@dataclass(frozen=True)
class _Revision:
    """The priors after one set of rows has revised them: what is `taught`, and each stage on the way, by name."""

    taught: Gridded
    stages: dict[str, Gridded]
    weights: np.ndarray


def teach(
    teacher: Teacher,
    edges: np.ndarray,
    continuous: np.ndarray,
    folds: Folds,
    baselines: np.ndarray,
    rules: BorrowingRules,
    features: np.ndarray,
) -> Lessons:
    outcome = teacher.outcome
    # A large cohort has rows that no fold holds out. One revision, fitted to those, serves every fold.
    shared = len(folds.never_held_out) >= MOST_HELD_OUT or not folds.held_out
    row_sets = [folds.never_held_out] if shared else folds.train

    expected = aligned_empty(len(row_sets), len(outcome), len(edges) - 1, outcome.causes + 1)
    held_out: dict[str, list[Curves]] = {}
    weights = []
    for number, rows in enumerate(row_sets):
        revision = _revise(teacher, _only(outcome, rows), edges, rules, features)
        weights.append(revision.weights)
        _fill_expected(
            expected[number], revision.taught, outcome, edges, continuous, baselines[number], rules.distil_over
        )
        for fold in range(len(folds.held_out)) if shared else [number]:
            for name, stage in revision.stages.items():
                curves = _as_curves(stage[folds.held_out[fold]], baselines[fold], edges)
                held_out.setdefault(name, []).append(curves)
    return Lessons(expected, held_out, np.mean(weights, 0))


def prior_curves(teacher: Teacher, edges: np.ndarray, rows: np.ndarray, marks: np.ndarray) -> dict[str, Curves]:
    """For rows without weight: the priors recalibrated on the others, and each as given, exactly so at `marks`."""
    outcome = teacher.outcome
    baseline = baseline_increments(outcome[outcome.weight > 0], edges)
    priors = [source.on_grid(outcome, edges) for source in teacher.sources]
    recalibrated, _ = combine(priors, LocalCounts.of(outcome, edges))
    found = {_RECALIBRATED: _as_curves(_for_all_causes(recalibrated)[rows], baseline, edges)}

    finer = np.union1d(edges, marks)
    finer_baseline = Curves.from_hazards(edges, baseline[None]).increments(finer, extrapolate=True)[0]
    for name, source in zip(_names_as_given(teacher), teacher.sources, strict=True):
        found[name] = _as_curves(Gridded.of(source.whole[rows], finer, source.merged), finer_baseline, finer)
    return found


def _names_as_given(teacher: Teacher) -> list[str]:
    names = ["prior"] if len(teacher.sources) == 1 else [source.name for source in teacher.sources]
    return [f"{name} as given" for name in names]


def _only(outcome: Outcome, rows: np.ndarray) -> Outcome:
    weight = np.zeros(len(outcome))
    weight[rows] = outcome.weight[rows]
    return replace(outcome, weight=weight)


def _revise(
    teacher: Teacher, outcome: Outcome, edges: np.ndarray, rules: BorrowingRules, features: np.ndarray
) -> _Revision:
    priors = [source.on_grid(outcome, edges) for source in teacher.sources]
    stages = dict(zip(_names_as_given(teacher), priors, strict=True))

    local = LocalCounts.of(outcome, edges)
    taught, weights = combine(priors, local if rules.recalibrate else None)
    if rules.recalibrate:
        stages[_RECALIBRATED] = _for_all_causes(taught)
    if rules.extend and 0 < features.shape[1] <= MOST_FEATURES:
        taught = extend(taught, features, local)
        stages["prior extended"] = _for_all_causes(taught)
    return _Revision(_for_all_causes(taught), stages, weights)


def _for_all_causes(prior: Gridded) -> Gridded:
    """Where it speaks of one cause it gives them all, since the others were filled in from the local outcomes."""
    return Gridded(prior.increments, prior.covered.max(-1, keepdims=True))


def _fill_expected(
    out: np.ndarray,
    taught: Gridded,
    outcome: Outcome,
    edges: np.ndarray,
    continuous: np.ndarray,
    baseline: np.ndarray,
    over: str,
) -> None:
    for start in range(0, len(outcome), _CHUNK_ROWS):
        part = slice(start, start + _CHUNK_ROWS)
        spread_by = taught[part].completed(baseline) if outcome.interval_censored else None
        observed = filled_counts(outcome[part], edges, continuous, spread_by)
        # From time 0, the prior's weight would lie before any row's entry, where no outcome has recalibrated it.
        entry = spans(outcome[part], edges, continuous)[:, 0] if outcome.delayed else None
        out[part] = expected_counts(
            observed, taught[part].increments, taught[part].covered[..., 0], over, continuous, entry
        )


def _as_curves(prior: Gridded, baseline: np.ndarray, edges: np.ndarray) -> Curves:
    """Where a prior says nothing, it is scored with the cohort's own mean hazard."""
    return Curves.from_hazards(edges, prior.completed(baseline))
