"""The stretch before the first entry, of which a model of delayed entry knows nothing."""

import numpy as np

from kerassurv._core.curves import Curves
from kerassurv._core.types import Times

# That stretch is the first interval, with a hazard of about 1e-9. One that held an event has far more.
_NO_RISK = 1e-6


def require_observed(curves: Curves, times: Times) -> None:
    """Refuse a question of a fitted model's curves that only times in that stretch would answer, with a risk of 0."""
    if curves.origin.is_observed_from_zero:
        return
    latest = np.asarray(times, np.float64).max(initial=0)
    first = curves.edges[1]
    if 0 < latest <= first and len(curves) and np.median(-curves.stay(0)) < _NO_RISK:
        raise ValueError(
            f"The model knows no risk by time {latest:g}: in training, nobody was at risk or had an event before "
            f"{first:.4g}. This time counts from 0, and not from a row's entry. For a model that counts from entry, "
            "fit on ks.outcomes(time - entry, event), with the entry as a feature."
        )
