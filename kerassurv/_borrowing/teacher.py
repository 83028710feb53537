"""One or more priors, applied to a cohort and checked against it."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import gammainc, gammaincc

from kerassurv._borrowing.counts import Gridded, LocalCounts
from kerassurv._borrowing.recalibration import Calibration, calibration
from kerassurv._core.curves import Curves
from kerassurv._core.fingerprint import HashedRows
from kerassurv._core.outcome import Outcome
from kerassurv._core.problems import Blank, Option, Problem, Refusal, refuse
from kerassurv._core.targets import check_prior_causes
from kerassurv._core.types import Features, PriorLike
from kerassurv.metrics.caveats import in_words
from kerassurv.priors.conversion import as_prior

# A wrong time unit puts both the horizon and the number of events off by at least this factor.
_UNIT_FACTOR = 4.0
_BEYOND_CHANCE = 1e-3


class Source:
    """One prior, bound to the cohort's rows. `whole` is its curves when all the local outcomes may be used."""

    def __init__(self, prior: PriorLike, X: Features, outcome: Outcome) -> None:
        prior = as_prior(prior).with_causes(outcome.labels)
        self.name = prior.name
        self.merged = prior.merged(outcome.causes)
        self._bound = prior.bind(X)
        self.whole = self._bound(outcome)
        check_prior_causes(self.whole, outcome.causes, outcome)
        self._last: tuple[Curves, Gridded] | None = None

    @property
    def horizon_is_public(self) -> bool:
        """False if the prior ends where one subject's follow-up did, in this cohort or in another library's model."""
        origin = self.whole.origin
        from_another_library = origin.memory is not None and not isinstance(origin.memory, HashedRows)
        return not from_another_library and (origin.lent is None or bool(origin.own_times))

    def for_part(self, outcome: Outcome) -> Source:
        part = copy.copy(self)
        part.whole = self._bound(outcome)
        part._last = None
        return part

    def repeat_rows(self, rows: np.ndarray, original: Outcome) -> Source:
        """Return this prior for a cohort whose rows are those of `original` at the indices `rows`."""
        last: list[Curves] = []

        def bind_repeated(outcome: Outcome) -> Curves:
            curves = self._bound(replace(original, weight=np.bincount(rows, outcome.weight, len(original))))
            # `on_grid` knows unchanged curves by their identity.
            if not last or last[0] is not curves:
                last[:] = curves, curves[rows]
            return last[1]

        repeated = copy.copy(self)
        repeated._bound = bind_repeated
        repeated.whole = self.whole[rows]
        repeated._last = None
        return repeated

    def on_grid(self, outcome: Outcome, edges: np.ndarray) -> Gridded:
        """Using only the outcomes of rows with weight. Most priors need none, and are put on the grid once."""
        curves = self._bound(outcome)
        if self._last is None or self._last[0] is not curves:
            self._last = curves, Gridded.of(curves, edges, self.merged)
        return self._last[1]


@dataclass(frozen=True)
class Assessment:
    """How one prior, as given, fits one cause (from 0) in the whole cohort."""

    prior: int
    cause: int
    calibration: Calibration


class Teacher:
    """The priors of a fit: one, a list, or a dict by name."""

    def __init__(self, priors: PriorLike, X: Features, outcome: Outcome) -> None:
        if not isinstance(priors, Mapping | list | tuple):
            priors = [priors]
        if not priors:
            raise ValueError("The list of priors is empty. For no prior, pass prior=None.")
        self.outcome = outcome
        self._checks_unit = True
        given = priors.values() if isinstance(priors, Mapping) else priors
        self.sources = [Source(prior, X, outcome) for prior in given]

        names = list(map(str, priors)) if isinstance(priors, Mapping) else [source.name for source in self.sources]
        for number, (source, name) in enumerate(zip(self.sources, names, strict=True), 1):
            source.name = name if names.count(name) == 1 else f"{name} {number}"

    @property
    def merged(self) -> tuple[int, ...]:
        """The channels that no prior tells apart."""
        common = sorted(set.intersection(*(set(source.merged) for source in self.sources)))
        return tuple(common) if len(common) > 1 else ()

    def for_part(self, outcome: Outcome) -> Teacher:
        """For the same rows, of which fewer have weight. The unit of time is the whole cohort's to check."""
        part = copy.copy(self)
        part.outcome = outcome
        part.sources = [source.for_part(outcome) for source in self.sources]
        part._checks_unit = False
        return part

    def repeat_rows(self, rows: np.ndarray, outcome: Outcome) -> Teacher:
        """Return these priors for the cohort `outcome`, whose rows are the present ones at the indices `rows`."""
        repeated = copy.copy(self)
        repeated.outcome = outcome
        repeated.sources = [source.repeat_rows(rows, self.outcome) for source in self.sources]
        return repeated

    def refuse_overlap(self) -> None:
        """A prior that has seen the held-out rows wins every comparison, and its gain is not real."""
        shares = {source.name: source.whole.origin.share_seen(self.outcome) for source in self.sources}
        refuse(overlap_problem(name, share) for name, share in shares.items() if share)

    def assess(self, edges: np.ndarray) -> list[Assessment]:
        """Each prior's calibration. Refuses one that is plainly in another time unit."""
        found = []
        for number, source in enumerate(self.sources):
            if self._checks_unit:
                self._check_clock(source)
            # On the cohort's grid up to the prior's horizon, however short that is.
            own_edges = np.unique(np.minimum(edges, source.whole.horizon))
            if self.outcome.interval_censored:
                # An event's window may run past that horizon.
                own_edges = np.union1d(own_edges, edges)
            local = LocalCounts.of(self.outcome, own_edges)
            prior = Gridded.of(source.whole[local.rows], own_edges, source.merged)
            for cause in np.flatnonzero(prior.covered.any((0, 1))).tolist():
                found.append(Assessment(number, cause, calibration(prior, local, cause)))
                if self._checks_unit:
                    self._check_unit(source, found[-1].calibration)
        return found

    def calibration_table(self, assessments: list[Assessment], weights: np.ndarray) -> pd.DataFrame:
        """`prior_calibration_`. `weights` is each prior's after recalibration, `(priors, q)`."""
        rows = []
        for assessment in assessments:
            source = self.sources[assessment.prior]
            found = assessment.calibration
            horizon = source.whole.horizon
            rows.append(
                {
                    "prior": source.name,
                    "cause": assessment.cause + 1,
                    # This table is saved with the model.
                    "horizon": horizon if source.horizon_is_public else float(f"{horizon:.2g}"),
                    "observed_to_expected": found.observed / max(found.expected, 1e-300),
                    "observed": found.observed,
                    "expected": found.expected,
                    "calibration_slope": found.slope,
                    "calibration_slope_se": found.slope_se,
                    "weight": weights[assessment.prior, assessment.cause],
                }
            )
        return pd.DataFrame(rows)

    def _check_clock(self, source: Source) -> None:
        first_entry = self.outcome.entry[self.outcome.weight > 0].min()
        if source.whole.horizon <= first_entry:
            raise ValueError(
                f"The prior ({source.name}) ends at time {source.whole.horizon:g}, before any row's entry, so it has "
                "nothing to lend. Check that both are in one unit. If the prior counts from entry, give the follow-up "
                "since entry as the time, and leave the entry out."
            )

    def _check_unit(self, source: Source, found: Calibration) -> None:
        horizon = source.whole.horizon
        follow_up = self.outcome.time.max()
        observed = found.observed / found.overcounting
        expected = found.expected / found.overcounting
        too_short = horizon * _UNIT_FACTOR < follow_up and observed * _UNIT_FACTOR < expected
        too_long = horizon > follow_up * _UNIT_FACTOR and observed > expected * _UNIT_FACTOR
        # The Poisson probability of so few events, or of so many.
        chance = gammaincc(observed + 1, expected) if too_short else gammainc(observed, expected)
        if (too_short or too_long) and chance < _BEYOND_CHANCE:
            what = (
                f"The prior ({source.name}) and the cohort seem to count time in different units: the prior runs to "
                f"{horizon:g} and the follow-up to {follow_up:g}, and where they overlap it expects "
                f"{found.expected:.1f} events against {found.observed:.0f} observed."
            )
            unit = Option("time_unit", (Blank("UNIT"),))
            remedy = ("For a prior file, ", unit, ". A model that does not know its unit needs ks.priors.Converted.")
            raise Refusal(Problem(what, remedy))


def overlap_problem(name: str, share: float) -> Problem:
    what = (
        f"The prior ({name}) was fitted on {in_words(share)} of these same rows. Held-out rows would not be new to "
        "it, so the overlap would pass for a gain."
    )
    remedy = (
        "Fit on all the rows without that prior, or borrow from it for the new rows only. If they are other subjects, ",
        Option("trust_all"),
        ".",
    )
    return Problem(what, remedy)
