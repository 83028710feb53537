"""The arguments of `SurvivalNet` that say how to borrow, whatever the learner: checked, and with "auto" resolved."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kerassurv._core import limits
from kerassurv._core.messages import check_choice, check_count
from kerassurv._core.targets import DISTIL_OVER

AUTO_ETAS = (0.0, 0.5, 2.0, 8.0, 32.0, 1000.0)


class BorrowingRules(NamedTuple):
    """Which of the safeguards a fit uses."""

    recalibrate: bool
    extend: bool
    distil_over: str
    selection: str


@dataclass(frozen=True)
class Plan:
    """See `SurvivalNet` for what each means and for its default."""

    intervals: int | ArrayLike
    eta: str | ArrayLike
    folds: int
    repeats: int | str
    recalibrate: bool | None
    extend: bool | None
    distil_over: str | None
    selection: str | None
    random_state: int | np.random.Generator | np.random.RandomState | None

    def __post_init__(self) -> None:
        check_choice("recalibrate", self.recalibrate, (None, True, False))
        check_choice("extend", self.extend, (None, True, False))
        check_choice("distil_over", self.distil_over, (None, *DISTIL_OVER))
        check_choice("selection", self.selection, (None, "robust", "lowest"))
        check_count("folds", self.folds)
        if self.repeats != "auto":
            check_count("repeats", self.repeats)
        self.etas(has_prior=False)

    @property
    def auto_eta(self) -> bool:
        return isinstance(self.eta, str) and self.eta == "auto"

    @property
    def rules(self) -> BorrowingRules:
        """What is left open goes the safe way if eta is "auto", and otherwise the paper's."""
        safe = self.auto_eta
        recalibrate = safe if self.recalibrate is None else self.recalibrate
        return BorrowingRules(
            recalibrate=recalibrate,
            extend=(safe and recalibrate) if self.extend is None else self.extend,
            distil_over=self.distil_over or ("horizon" if safe else "at_risk"),
            selection=self.selection or ("robust" if safe else "lowest"),
        )

    def etas(self, has_prior: bool) -> np.ndarray:
        given = np.atleast_1d(AUTO_ETAS if self.auto_eta else self.eta)
        is_list_of_numbers = given.dtype.kind in "iuf" and given.ndim == 1 and len(given) > 0
        if not is_list_of_numbers or not ((given >= 0) & (given < np.inf)).all():
            raise ValueError(
                f'`eta` must be "auto", a finite number of at least 0, or a list of them. Received: {self.eta!r}'
            )
        etas = np.unique(given.astype(np.float64)) if has_prior else np.zeros(1)
        if len(etas) > 1 and self.folds == 1:
            raise ValueError("With folds=1 nothing is held out to choose eta on. Give one eta, or two or more folds.")
        return etas

    def repeats_for(self, subjects: int, rows: int, etas: int) -> int:
        """A small cohort's members vary more, so it gets more of them, unless several etas already supply them."""
        if self.repeats != "auto":
            repeats = int(self.repeats)
        elif self.folds == 1 or rows >= 50_000:
            repeats = 1
        else:
            repeats = 4 if subjects < 1_000 and rows < 5_000 and etas == 1 else 2
        limits.check(etas * self.folds * repeats, limits.MEMBERS, "members (etas x folds x repeats)")
        return repeats

    def generator(self) -> np.random.Generator:
        if isinstance(self.random_state, np.random.RandomState):
            return np.random.default_rng(self.random_state.randint(2**31))
        return np.random.default_rng(self.random_state)
