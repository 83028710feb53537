"""One outer fold: the whole fit without its rows, and what each thing that is compared predicts for them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kerassurv._borrowing.lessons import prior_curves
from kerassurv._core.curves import Curves
from kerassurv._core.problems import refuse
from kerassurv._estimator.fitting import AnyBlueprint, Checked, fit_cohort
from kerassurv._intake.blocks import Blocks
from kerassurv._intake.cohort import inspect_cohort
from kerassurv._learners.assembly import Blueprint
from kerassurv._learners.unassembled import predict
from kerassurv._validation.splits import Split
from kerassurv._validation.study import BORROWING, LOCAL_ALONE
from kerassurv.metrics.caveats import UNNAMED


@dataclass(frozen=True)
class FoldResult:
    """`curves` are for the held-out rows, by the name of what made them."""

    curves: dict[str, Curves]
    eta: float
    horizon: float


def run_fold(
    settings: dict[str, Any], table: pd.DataFrame, whole: Checked, split: Split, marks: np.ndarray
) -> FoldResult:
    """The held-out rows stay in the table without weight, so all folds have one shape and share compiled code."""
    # The values were checked on the whole cohort. This learns the levels and scales of the training rows alone.
    cohort, problems = inspect_cohort(
        table, split.training, trusted="all", beside=whole.beside, options=whole.cohort.options
    )
    refuse(problems)
    assert cohort is not None
    alone = replace(whole, cohort=cohort, teacher=None)

    def held_out_curves(blueprint: AnyBlueprint) -> Curves:
        if isinstance(blueprint, Blueprint):
            return predict(blueprint, Blocks(*(block[split.held_out] for block in cohort.blocks)))
        return blueprint.predict(split.held_out)

    if whole.teacher is None:
        fitted = fit_cohort(settings, alone)
        curves = held_out_curves(fitted.blueprint)
        return FoldResult({UNNAMED: curves}, fitted.record.eta, curves.horizon)

    teacher = whole.teacher.for_part(cohort.outcome)
    fitted = fit_cohort(settings, replace(alone, teacher=teacher), with_local=True)
    # If the user's etas leave out 0, no member learned from the local rows alone.
    local = fitted.local or fit_cohort(settings, alone).blueprint
    curves = held_out_curves(fitted.blueprint)
    compared = {BORROWING: curves, LOCAL_ALONE: held_out_curves(local)}
    compared |= prior_curves(teacher, curves.edges, split.held_out, marks)
    return FoldResult(compared, fitted.record.eta, curves.horizon)
