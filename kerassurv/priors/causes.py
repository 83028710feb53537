"""Priors that speak of only part of a competing-risks outcome. The rest comes from the local outcomes."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kerassurv._core.baseline import baseline_increments
from kerassurv._core.causes import Cause, CauseNumber, find_cause
from kerassurv._core.curves import Curves
from kerassurv._core.event_codes import as_labels
from kerassurv._core.messages import check_count
from kerassurv._core.origin import Memory, Origin
from kerassurv._core.outcome import Outcome
from kerassurv._core.problems import prefixed
from kerassurv._core.types import Features, PriorLike, Rows
from kerassurv.priors.adapters import Adapter, Converted
from kerassurv.priors.base import Bound, Prior, require_outcome
from kerassurv.priors.conversion import as_prior
from kerassurv.priors.local_hazard import LocalHazard, choose_local_grid, select_training_rows

# No interval may take more than this share of those who are left.
_HIGHEST_RISK = 0.99
_FIXED_POINT_STEPS = 20


@dataclass(frozen=True)
class Scope:
    """What a prior says that it predicts, so that it can be passed to `fit` as it is and still has its own methods.

    Attributes:
        causes: As in `ForCauses`, or None for the first event of any cause.
        incidence: As in `ForCauses`.
    """

    causes: tuple[int | str, ...] | None
    incidence: bool = False

    def around(self, prior: Prior) -> Prior:
        return OverallSurvival(prior) if self.causes is None else ForCauses(prior, self.causes, self.incidence)

    def in_words(self) -> str:
        if self.causes is None:
            return "an event of any cause"
        named = " or ".join(
            f"cause {cause}" if str(cause).isdigit() else f"the event {cause!r}" for cause in self.causes
        )
        return f"{named}, {'allowing for competing events' if self.incidence else 'if no other event could happen'}"


class OverallSurvival(Adapter):
    """A prior on the first event of any cause. Which cause it is, is learned from the local data alone.

    Args:
        prior: Anything that `as_curves` takes.

    Example:
        The two causes share the 40% that the prior gives:

        >>> X, y = ks.datasets.load("mgus2")
        >>> prior = ks.priors.OverallSurvival(ks.priors.Risks(risk={60: np.full(len(X), 0.4)}))
        >>> curves = ks.priors.as_curves(prior, X, y)[0]
        >>> (curves.risk(60, cause=1) + curves.risk(60, cause=2)).round(2)
        array([0.4])
    """

    def __init__(self, prior: PriorLike) -> None:
        super().__init__(_without_scope(prior))

    def merged(self, causes: int) -> tuple[int, ...]:
        return tuple(range(1, causes + 1)) if causes > 1 else ()

    def bind(self, X: Features) -> Bound:
        bound = self.prior.bind(X)

        def complete(outcome: Outcome | None) -> Curves:
            outcome = require_outcome(outcome, "The prior does not say which cause an event has")
            given = bound(outcome.any_cause())
            edges, local = _local_increments(outcome, given)
            total = given.increments(edges).sum(-1, keepdims=True)
            curves = Curves.from_hazards(
                edges, total * local / local.sum(-1, keepdims=True), cause_labels=outcome.labels
            )
            if outcome.causes == 1:
                return curves.with_origin(given.origin)
            return curves.with_origin(_completed_origin(given, outcome, {None: None}))

        return complete


class ForCauses(Adapter):
    """A prior on some of the cohort's causes. The others are learned from the local data alone.

    Args:
        prior: Anything that `as_curves` takes.
        causes: The cohort's label or number for each of the prior's causes. Text is a label.
        incidence: False if the prior models cause-specific hazards, as a Cox model that censors the other
            causes does. True if its risks already allow for them, as a Fine-Gray model's do. An equation
            that is known to be of that kind stays so.

    Example:
        A risk of 10% that ignores the competing deaths is lower once they are allowed for:

        >>> X, y = ks.datasets.load("mgus2")
        >>> progression = ks.priors.Risks(risk={120: np.full(len(X), 0.1)})
        >>> ks.priors.as_curves(ks.priors.ForCauses(progression, 1), X, y)[0].risk(120, cause=1).round(2)
        array([0.07])
        >>> ks.priors.as_curves(ks.priors.ForCauses(progression, 1, incidence=True), X, y)[0].risk(120, 1).round(2)
        array([0.1])
    """

    def __init__(self, prior: PriorLike, causes: int | str | Sequence[int | str], incidence: bool = False) -> None:
        super().__init__(_without_scope(prior))
        own = prior.scope if isinstance(prior, Prior) else None
        self.causes = np.array(causes, object).ravel().tolist()
        self.incidence = incidence or (own is not None and own.incidence)
        if not self.causes:
            raise ValueError("`causes` must name at least one cause.")
        for cause in self.causes:
            if not isinstance(cause, str):
                check_count("causes", cause)
        if len(set(self.causes)) < len(self.causes):
            raise ValueError(f"`causes` must not repeat a cause. Received: {causes!r}")

    def with_causes(self, labels: Sequence[object]) -> ForCauses:
        numbered = copy.copy(self)
        with prefixed(f"The prior ({self.name}) does not fit the cohort's causes. "):
            numbered.causes = [find_cause(cause, labels) for cause in self.causes]
        if len(set(numbered.causes)) < len(self.causes):
            raise ValueError(f"The prior's `causes` must not repeat a cause. Received: {self.causes!r}")
        return numbered

    def merged(self, causes: int) -> tuple[int, ...]:
        if any(isinstance(cause, str) for cause in self.causes):
            raise TypeError("The causes have labels, so `with_causes` must number them first.")
        others = [cause for cause in range(1, causes + 1) if cause not in self.causes]
        return (0, *others) if others else ()

    def bind(self, X: Features) -> Bound:
        bound = self.prior.bind(X)

        def complete(outcome: Outcome | None) -> Curves:
            outcome = require_outcome(outcome, "The prior covers only some causes")
            numbered = self.with_causes(outcome.labels)
            given = bound(outcome.only(numbered.causes))
            if given.causes != len(self.causes):
                raise ValueError(f"The prior predicts {given.causes} cause(s), but causes={self.causes}.")
            return numbered._beside_the_others(given, outcome).with_origin(numbered._origin(given, outcome))

        return complete

    def _beside_the_others(self, given: Curves, outcome: Outcome) -> Curves:
        edges, local = _local_increments(outcome, given)
        own = np.array(self.causes) - 1
        increments = np.tile(local, (len(given), 1, 1))
        if self.incidence:
            incidence = np.stack([given.risk(edges, CauseNumber(cause + 1)) for cause in range(given.causes)], -1)
            competing = np.delete(local, own, axis=1).sum(1)
            increments[..., own] = _hazards_behind(np.diff(incidence, axis=1), competing)
        else:
            increments[..., own] = given.increments(edges)
        return Curves.from_hazards(edges, increments, cause_labels=outcome.labels)

    def _origin(self, given: Curves, outcome: Outcome) -> Origin:
        renumbered: dict[int | None, int | None] = dict(enumerate(self.causes, 1))
        if len(self.causes) == outcome.causes:
            own_causes = _own_causes(given.origin, {None: None} | renumbered)
            return replace(given.origin, own_causes=own_causes)
        # A cause-specific hazard becomes a risk only by way of the local competing hazard.
        origin = _completed_origin(given, outcome, renumbered if self.incidence else {})
        origin = replace(origin, unpredicted=self.merged(outcome.causes)[1:])
        return origin if origin.memory is None else replace(origin, memory=_OfCauses(origin.memory, self.causes))


@dataclass(frozen=True)
class _OfCauses:
    """The memory of a model that saw every other cause as censoring."""

    memory: Memory
    causes: Sequence[int]

    def __getitem__(self, rows: Rows) -> _OfCauses:
        return replace(self, memory=self.memory[rows])

    def share_seen(self, outcome: Outcome) -> float:
        # A Fine-Gray model saw the other causes as they are.
        return max(self.memory.share_seen(outcome.only(self.causes)), self.memory.share_seen(outcome))


def on_its_own(model: PriorLike, cause: Cause) -> tuple[PriorLike, Cause]:
    """A prior on some causes as one that gives its own risks with no outcomes, and what it then calls `cause`."""
    if not isinstance(model, Prior):
        return model, cause
    prior = as_prior(model)
    if isinstance(prior, Converted):
        converted = copy.copy(prior)
        converted.prior, cause = on_its_own(prior.prior, cause)
        return converted, cause
    if not isinstance(prior, ForCauses | OverallSurvival):
        return prior, cause
    if cause is None:
        return prior.prior, None
    scope = Scope(tuple(prior.causes), prior.incidence) if isinstance(prior, ForCauses) else Scope(None)
    own = as_labels(scope.causes or ())
    (label,) = as_labels([cause])
    if label not in own:
        raise ValueError(f"The prior gives the risk of {scope.in_words()}, not of cause {cause!r}. Leave `cause` out.")
    return prior.prior, own.index(label) + 1


def _without_scope(prior: PriorLike) -> PriorLike:
    """What the user says of a prior's causes takes the place of what its file said."""
    return prior.without_scope() if isinstance(prior, Prior) and prior.scope is not None else prior


def _local_increments(outcome: Outcome, given: Curves) -> tuple[np.ndarray, np.ndarray]:
    """A grid up to the prior's horizon, and the cohort's own hazard increments on it, `(K, q)`."""
    _, lenders = select_training_rows(outcome)
    grid = choose_local_grid(lenders)
    local = LocalHazard.of(grid, baseline_increments(lenders, grid))
    edges = local.edges_among(given.edges)
    return edges, local.increments(edges)


def _completed_origin(given: Curves, outcome: Outcome, kept: Mapping[int | None, int | None]) -> Origin:
    """The origin of `given` once the local outcomes have completed it.

    `kept` has the causes whose risks the completion leaves alone, each with its number in the cohort.
    """
    inner = given.origin
    lent = outcome.weight > 0
    own_causes = _own_causes(inner, kept)
    if inner.lent is None:
        return replace(inner, lent=lent, own_times=tuple(given.edges[1:].tolist()), own_causes=own_causes)
    return replace(inner, lent=lent | inner.lent, own_causes=own_causes)


def _own_causes(inner: Origin, kept: Mapping[int | None, int | None]) -> tuple[int | None, ...]:
    return tuple(ours for theirs, ours in kept.items() if inner.lent is None or theirs in inner.own_causes)


def _hazards_behind(events: np.ndarray, competing: np.ndarray) -> np.ndarray:
    """The hazard increments that give these unconditional event probabilities beside a competing hazard.

    In an interval, a cause takes `own / total * (1 - exp(-total))` of the survivors. That is solved for `own`.
    """
    increments = np.empty_like(events)
    survival = np.ones((len(events), 1))
    for interval, other in enumerate(competing):
        wanted = events[:, interval] / survival
        wanted *= _HIGHEST_RISK / np.maximum(wanted.sum(1, keepdims=True), _HIGHEST_RISK)
        own = wanted
        for _ in range(_FIXED_POINT_STEPS):
            total = own.sum(1, keepdims=True) + other + 1e-300
            own = wanted * total / -np.expm1(-total)
        increments[:, interval] = own
        survival = np.maximum(survival * np.exp(-own.sum(1, keepdims=True) - other), 1e-100)
    return increments
