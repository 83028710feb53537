"""A model that is known only by its predictions at a few times."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from kerassurv._core.curves import Curves
from kerassurv._core.types import Column
from kerassurv.priors.entries import Entries, by_time, keyed_by_time
from kerassurv.priors.per_row import read_per_row
from kerassurv.priors.published import Anchored

# Published predictions are rounded, and a certainty would be infinitely far from any other risk.
_LEAST_SURVIVAL = 1e-4


class Risks(Anchored):
    """A model's predictions at a few times.

    `.times` are those times, and `.risk(X)` gives the risks at them, `(rows, times)`.

    Args:
        risk: For each time, the probability of the event by then, as a column's name or as values `(rows,)`.
        survival: Or the probability of no event.

    Example:
        >>> prior = ks.priors.Risks(survival={60: "surv2m", 180: "surv6m"})
        >>> prior.risk({"surv2m": [0.9], "surv6m": [0.7]}).round(2)
        array([[0.1, 0.3]])
    """

    def __init__(
        self, risk: Mapping[float, str | Column] | None = None, survival: Mapping[float, str | Column] | None = None
    ) -> None:
        given = risk if survival is None else survival
        if (risk is None) == (survival is None) or not isinstance(given, Mapping):
            raise ValueError("Give either `risk` or `survival`, as a table of times and columns.")
        self.is_risk = survival is None
        self.times, self.sources = by_time(given, "risk" if self.is_risk else "survival")

    def entries(self) -> Entries:
        if not all(isinstance(source, str) for source in self.sources):
            raise ValueError("A file cannot hold the risks of your own rows. Give Risks the names of columns.")
        return {"risk" if self.is_risk else "survival": keyed_by_time(self.times, self.sources)}

    def cumulative_hazards(self, table: pd.DataFrame) -> np.ndarray:
        to_curves = Curves.from_incidence if self.is_risk else Curves.from_survival
        curves = to_curves(self.times, read_per_row(self.sources, table))
        # The ceiling rises, so that some hazard is left for each later time.
        ceiling = -np.log(_LEAST_SURVIVAL) + np.arange(len(self.times))
        return np.minimum(curves.cumulative_hazard(self.times), ceiling)
