"""Safe borrowing from start to finish, for any learner."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kerassurv._borrowing.folds import Folds, draw_folds
from kerassurv._borrowing.learner import Learner, Members, SecondLearner, Task
from kerassurv._borrowing.lessons import Lessons, teach
from kerassurv._borrowing.plan import Plan
from kerassurv._borrowing.scoring import Scorer
from kerassurv._borrowing.selection import choose_etas, choose_second_share, evidence
from kerassurv._borrowing.teacher import Teacher
from kerassurv._core import limits
from kerassurv._core.baseline import baseline_increments
from kerassurv._core.event_windows import require_windows_on_grid
from kerassurv._core.exposure import find_continuous_intervals
from kerassurv._core.grid import read_edges
from kerassurv._core.gridding import storable_grid
from kerassurv._core.instants import are_instants
from kerassurv._core.outcome import Outcome
from kerassurv._core.threads import meanwhile

_MOST_ROWS_FOR_A_BASELINE = 200_000
# A smaller share means that the second learner scored worse. On new rows it then does as much harm as good.
_LEAST_SECOND_SHARE = 0.2


@dataclass(frozen=True)
class HeldOut:
    """The ensemble's held-out loss for each scored row. It is never saved with a model."""

    losses: np.ndarray
    outcome: Outcome

    @property
    def mean(self) -> float:
        return float(np.average(self.losses, weights=self.outcome.weight))


@dataclass(frozen=True)
class SecondOpinion[Model]:
    """Another kind of learner, which gets the same task.

    Only if it `may_share` does it advise the first, and get a share of the prediction.
    """

    learner: SecondLearner[Model]
    may_share: bool


@dataclass(frozen=True)
class Fit[Model, Second]:
    """What a fit leaves. See `SurvivalNet` for the tables. Nothing is `held_out` with one fold.

    The prediction is the mean of the curves of `model` and `second`, with `second_share` for the latter.
    `local` is the fit of the members at eta 0 alone, if it was asked for and there are any.
    """

    model: Model
    second: Second | None
    second_share: float
    eta: float
    history: pd.DataFrame
    borrowing: pd.DataFrame | None
    prior_calibration: pd.DataFrame | None
    held_out: HeldOut | None
    local: Fit[Model, Second] | None = None


@dataclass(frozen=True)
class _Choice:
    shares: np.ndarray
    second_share: float = 0.0
    borrowing: pd.DataFrame | None = None
    held_out: HeldOut | None = None


def fit[Model, Second](
    learner: Learner[Model],
    outcome: Outcome,
    teacher: Teacher | None,
    edges: np.ndarray,
    plan: Plan,
    second: SecondOpinion[Second] | None = None,
    with_local: bool = False,
) -> Fit[Model, Second]:
    rng = plan.generator()
    etas = plan.etas(has_prior=teacher is not None)
    repeats = plan.repeats_for(outcome.subject_count, int(np.count_nonzero(outcome.weight)), len(etas))
    folds = draw_folds(outcome, learner.inputs, plan.folds, repeats, rng)
    baselines = _baselines(outcome, folds, edges)

    assessments = [] if teacher is None else teacher.assess(edges)
    continuous = find_continuous_intervals(outcome, edges)
    lessons = None
    if teacher is not None:
        lessons = teach(teacher, edges, continuous, folds, baselines, plan.rules, learner.features)
    task = Task(
        edges=edges,
        continuous=continuous,
        folds=folds,
        baselines=baselines,
        etas=etas,
        expected=None if lessons is None else lessons.expected,
        priors=[] if teacher is None else [source.on_grid(outcome, edges) for source in teacher.sources],
        merged=() if teacher is None else teacher.merged,
        # The paper's KL term stops where a row's follow-up does, so it carries the outcomes' noise too.
        noise=1 / (1 + etas) if plan.rules.distil_over == "horizon" else np.ones(len(etas)),
        seed=int(rng.integers(2**63)),
    )
    second_members = None if second is None else second.learner.train(task)
    sharing = second_members if second and second.may_share else None
    if sharing is not None:
        task = replace(task, input_scales=sharing.input_scales)
    with nullcontext() if second_members is None else meanwhile(partial(second_members.prepare, sharing is not None)):
        members = learner.train(task)

    prior_ranks = any(assessment.calibration.ranks_clearly for assessment in assessments)

    def keep(lessons: Lessons | None) -> Fit[Model, Second]:
        choice = _choose(members, sharing, task, outcome, lessons, plan, prior_ranks)
        return Fit(
            model=members.ensemble(choice.shares),
            second=None if second_members is None else second_members.ensemble(choice.shares),
            second_share=choice.second_share,
            eta=float(etas[choice.shares.argmax()]),
            history=members.history,
            borrowing=choice.borrowing,
            prior_calibration=teacher.calibration_table(assessments, lessons.weights) if teacher and lessons else None,
            held_out=choice.held_out,
        )

    return replace(keep(lessons), local=keep(None) if with_local and etas[0] == 0 else None)


def choose_edges(intervals: int | ArrayLike, outcome: Outcome, teacher: Teacher | None) -> np.ndarray:
    """The user's own edges, or a grid of at most so many intervals."""
    outcome = outcome[outcome.weight > 0]
    if np.ndim(intervals):
        return _own_edges(intervals, outcome)
    edges = storable_grid(outcome, intervals)  # type: ignore[arg-type]
    time_is_discrete = np.isin(outcome.time[:1000], edges).all()
    if teacher is None or time_is_discrete:
        return edges

    # Move the nearest inner edge onto each prior's last time, so that borrowing ends exactly there.
    instants = are_instants(edges)
    movable = np.concatenate([[False], ~instants[:-1] & ~instants[1:], [False]])
    for horizon in (source.whole.horizon for source in teacher.sources if source.horizon_is_public):
        nearest = np.abs(edges - horizon).argmin()
        if horizon < edges[-1] and movable[nearest]:
            edges[nearest] = horizon
    return edges


def _own_edges(given: ArrayLike, outcome: Outcome) -> np.ndarray:
    edges = read_edges(given)
    limits.check(len(edges) - 1, limits.INTERVALS, "intervals")
    require_windows_on_grid(outcome, edges)
    if not (outcome.time[outcome.event > 0] <= edges[-1]).any():
        raise ValueError(f"No event falls before the last edge, {edges[-1]:g}. Are the edges in the unit of 'time'?")
    return edges


def _baselines(outcome: Outcome, folds: Folds, edges: np.ndarray) -> np.ndarray:
    samples = (rows[:: 1 + len(rows) // _MOST_ROWS_FOR_A_BASELINE] for rows in folds.train)
    return np.stack([baseline_increments(outcome[rows], edges) for rows in samples])


def _choose[Model, Second](
    members: Members[Model],
    second: Members[Second] | None,
    task: Task,
    outcome: Outcome,
    lessons: Lessons | None,
    plan: Plan,
    prior_ranks: bool,
) -> _Choice:
    if not task.folds.held_out:
        return _Choice(np.ones(1))
    scorer = Scorer(outcome, task.folds, task.edges[-1])
    by_eta = np.stack([scorer.pooled(by_fold) for by_fold in members.held_out])
    shares = np.eye(len(by_eta))[0]
    if lessons is not None:
        shares = choose_etas(scorer, list(by_eta), plan.rules.selection, prior_ranks)
    blend = np.tensordot(shares, by_eta, 1)

    kept = _kept_by_second(task.etas, plan, prior_ranks)
    second_share = 0.0
    if second is not None and shares @ kept > 0:
        others = np.stack([scorer.pooled(by_fold) for by_fold in second.held_out])
        earned = kept * choose_second_share(scorer, by_eta[0], others[0])
        second_share = float(_worth_keeping(shares @ earned))
        blend += second_share * (np.tensordot(shares, others, 1) - blend)
        by_eta += _worth_keeping(earned)[:, None, None, None] * (others - by_eta)

    borrowing = None
    if lessons is not None:
        stages = {name: scorer.pooled(by_fold) for name, by_fold in lessons.held_out.items()}
        borrowing = evidence(scorer, task.etas, list(by_eta), shares, stages, blend)
    return _Choice(shares, second_share, borrowing, HeldOut(scorer.losses(blend), scorer.cohort.outcome))


def _kept_by_second(etas: np.ndarray, plan: Plan, prior_ranks: bool) -> np.ndarray:
    """How much each eta keeps of the share that the second learner earns on the local rows alone."""
    # Any eta above 0 that the user chose is the paper's method, and stays so.
    if not plan.auto_eta:
        return 1.0 * (etas == 0)
    # It must not pull the estimate away from a good prior, and must not lose its place to a useless one.
    return 1 / (1 + etas) if prior_ranks else np.ones(len(etas))


def _worth_keeping(share: np.ndarray) -> np.ndarray:
    # The networks keep a trace, since the pool takes the log of each share.
    return np.where(share < _LEAST_SECOND_SHARE, 0.0, np.minimum(share, 1 - 1e-6))
