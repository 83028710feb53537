"""A prior file's own risks, with no outcomes to complete it."""

from argparse import Namespace
from contextlib import suppress

import numpy as np
import pandas as pd

from kerassurv._core.origin import Origin
from kerassurv.cli.prior_file import PriorFile
from kerassurv.cli.wording import say
from kerassurv.metrics.caveats import published_times
from kerassurv.priors.published import Anchored
from kerassurv.priors.units import DAYS_IN

_MOST_TIMES_BY_DEFAULT = 20


def prior_risks(file: PriorFile, table: pd.DataFrame, options: Namespace) -> dict[float, np.ndarray]:
    """The risks `(rows,)` at each of `--times`, which are by default the published times."""
    prior = file.prior
    if not isinstance(prior, Anchored) or file.time_unit is None:
        raise ValueError(
            f"{file.path} is a score, which ranks rows but gives no risk. `evaluate` and `fit --prior` take it."
        )
    if options.confidence is not None:
        raise ValueError(f"{file.path} does not say how sure its coefficients are, so it gives no --confidence.")
    if options.times is None and len(prior.times) > _MOST_TIMES_BY_DEFAULT:
        raise ValueError(f"Give --times, up to {prior.times[-1]:g} {file.time_unit}.")

    unit = options.table_unit or file.time_unit
    factor = DAYS_IN[unit] / DAYS_IN[file.time_unit]
    times = list(dict.fromkeys(options.times or prior.times / factor))
    own_times = Origin(own_times=tuple(prior.times)).as_published(factor * np.array(times))
    # A parametric equation is exact at any time. Any other is read between its published times, if they are close.
    with suppress(ValueError):
        prior = prior.answering_at(own_times)
    curves = prior.bind(table)(None)
    if curves.origin.only_own_times and not np.isin(own_times, [0, *prior.times]).all():
        raise ValueError(
            f"{file.path} gives risks only at {published_times(curves)} "
            f"{file.time_unit}, and --times was read in {unit}. For another unit, add --time-unit. For other times, "
            "fit a model to your own cohort with --prior."
        )
    risks = curves.risk(own_times, extrapolate=options.extrapolate)
    of_what = f" of {prior.scope.in_words()}" if prior.scope else ""
    say(f"These are the prior's own risks{of_what}. Times are in {unit}.")
    return dict(zip(times, risks.T, strict=True))
