"""Priors that wrap another, to give it other columns, another unit of time, or the user's word for a column."""

import copy
from collections.abc import Sequence

from kerassurv._core.curves import Curves
from kerassurv._core.messages import check_choice
from kerassurv._core.outcome import Outcome
from kerassurv._core.types import Features, PriorLike
from kerassurv._intake.trust import Trust
from kerassurv.priors.base import Bound, Prior
from kerassurv.priors.conversion import as_prior
from kerassurv.priors.scaling import vouching
from kerassurv.priors.units import DAYS_IN, check_same_unit

__all__ = ["DAYS_IN", "Adapter", "Converted", "OnTable", "Vouched"]


class Adapter(Prior):
    """A prior around another, which it answers for unless it says otherwise."""

    def __init__(self, prior: PriorLike) -> None:
        self.prior = as_prior(prior)
        self.name = self.prior.name

    def merged(self, causes: int) -> tuple[int, ...]:
        return self.prior.merged(causes)

    def with_causes(self, labels: Sequence[object]) -> Prior:
        numbered = copy.copy(self)
        numbered.prior = self.prior.with_causes(labels)
        return numbered

    def in_unit(self, unit: str) -> Prior:
        stated = copy.copy(self)
        stated.prior = self.prior.in_unit(unit)
        return stated


class OnTable(Adapter):
    """A prior that reads its columns from `table`, which has the cohort's rows and maybe more columns than `X`."""

    def __init__(self, prior: PriorLike, table: Features) -> None:
        super().__init__(prior)
        self.table = table

    def bind(self, X: Features) -> Bound:
        return self.prior.bind(self.table)


class Vouched(Adapter):
    """A prior that is told which columns the user vouches for."""

    def __init__(self, prior: PriorLike, trust: Trust) -> None:
        super().__init__(prior)
        self.trust = trust

    def bind(self, X: Features) -> Bound:
        with vouching(self.trust):
            return self.prior.bind(X)


class Converted(Adapter):
    """A prior that counts time in another unit than the cohort does.

    Args:
        prior: Anything that `as_curves` takes.
        time_unit: The prior's unit: hours, days, weeks, months or years. If the prior came from a file, it must
            be the file's.
        cohort_unit: The cohort's unit.

    Example:
        >>> in_years = ks.priors.Risks(risk={2: "risk"})
        >>> in_months = ks.priors.Converted(in_years, "years", "months")
        >>> ks.priors.as_curves(in_months, {"risk": [0.1, 0.3]}).risk(24).round(2)
        array([0.1, 0.3])
    """

    def __init__(self, prior: PriorLike, time_unit: str, cohort_unit: str) -> None:
        check_choice("time_unit", time_unit, DAYS_IN)
        check_choice("cohort_unit", cohort_unit, DAYS_IN)
        super().__init__(as_prior(prior).in_unit(time_unit))
        self.time_unit = time_unit
        self.cohort_unit = cohort_unit
        self.factor = DAYS_IN[time_unit] / DAYS_IN[cohort_unit]

    def in_unit(self, unit: str) -> Prior:
        check_same_unit(f"{self.name}, already converted", self.cohort_unit, unit)
        return self

    def bind(self, X: Features) -> Bound:
        bound = self.prior.bind(X)

        def convert(outcome: Outcome | None) -> Curves:
            in_priors_unit = None if outcome is None else outcome.scaled(1 / self.factor)
            return bound(in_priors_unit).scaled(self.factor)

        return convert
