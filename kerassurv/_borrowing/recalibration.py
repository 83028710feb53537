"""Holding priors up against a cohort: how far off they are, and correcting that.

The correction acts on the logarithms of the hazard increments, which is the cloglog scale.
"""

from typing import NamedTuple

import numpy as np

from kerassurv._borrowing.counts import INCREMENT_RANGE, Gridded, LocalCounts, trend
from kerassurv._core.exposure import compute_exposure
from kerassurv._core.regression import Solution, fit_poisson

# The correction is shrunk toward "unchanged" by a Student t penalty: a small cohort cannot move a good
# prior far, yet clear evidence can undo a bad one.
_PENALTY_SCALE = 0.15
_PENALTY_DEGREES = 2.0
_NO_PENALTY = 1e-6
_ROUNDS = 3
_ROUNDS_WITH_WINDOWS = 6


class Calibration(NamedTuple):
    """Events observed and expected while a prior speaks, its unshrunk slope, and `LocalCounts.overcounting`."""

    observed: float
    expected: float
    slope: float
    slope_se: float
    overcounting: float

    @property
    def ranks_clearly(self) -> bool:
        return bool(self.slope > 2 * self.slope_se)


def combine(priors: list[Gridded], local: LocalCounts | None) -> tuple[Gridded, np.ndarray]:
    """One prior from several, and each one's weight in it, `(priors, q)`.

    Starting from their geometric mean, this fits for each cause an intercept, a time trend, and a slope per
    prior. With no local counts, that mean is returned as it is.
    """
    covered = np.stack(np.broadcast_arrays(*(prior.covered for prior in priors)))
    shares = (covered + 1e-9) / (covered + 1e-9).sum(0)
    logs = [np.log(np.clip(prior.increments, *INCREMENT_RANGE), dtype=np.float32) for prior in priors]
    combined = np.sum([share.astype(np.float32) * log for share, log in zip(shares, logs, strict=True)], 0)
    weights = np.full((len(priors), combined.shape[-1]), 1 / len(priors))
    if local is None:
        return Gridded(np.exp(combined), covered.max(0)), weights

    start = Gridded(combined, covered.max(0) > 0)[local.rows]
    start = Gridded(np.exp(start.increments), start.covered)
    for cause in range(combined.shape[-1]):
        drift = trend(start.covered[..., cause])
        deviations = [
            share[..., cause] * len(priors) * (log[..., cause] - log[local.rows, :, cause].mean(0))
            for share, log in zip(shares, logs, strict=True)
        ]
        terms = [np.ones_like(drift), drift, *(deviation[local.rows] for deviation in deviations)]
        level, over_time, *slopes = _fit(start, local, cause, terms, shrink=True).coefficients

        combined[..., cause] += level + over_time * drift
        for slope, deviation in zip(slopes, deviations, strict=True):
            combined[..., cause] += slope * deviation
        weights[:, cause] += slopes
    return Gridded(np.exp(np.clip(combined, *np.log(INCREMENT_RANGE))), covered.max(0)), weights


def calibration(prior: Gridded, local: LocalCounts, cause: int) -> Calibration:
    """Of one cause (from 0). `prior` is for the rows of `local` alone."""
    logs = np.log(np.clip(prior.increments[..., cause], *INCREMENT_RANGE))
    drift = trend(prior.covered[..., cause])
    fitted = _fit(prior, local, cause, [np.ones_like(drift), drift, logs - logs.mean(0)], shrink=False)
    variance = fitted.covariance[2, 2]
    # A prior that gives every row the same curve has no slope.
    identified = variance < 1e4
    events, expected = local.events_and_expected(prior, cause)
    return Calibration(
        observed=events.sum(),
        expected=expected.sum(),
        slope=1 + fitted.coefficients[2] if identified else np.nan,
        slope_se=np.sqrt(variance) if identified else np.nan,
        overcounting=local.overcounting(prior, cause),
    )


def _fit(prior: Gridded, local: LocalCounts, cause: int, terms: list[np.ndarray], shrink: bool) -> Solution:
    """Poisson regression, repeated so that the exposure of events and the t penalty can follow the fit."""
    overcounting = local.overcounting(prior, cause)
    counts = local.under(prior) * prior.covered[..., cause, None] / overcounting
    cells = counts.sum(-1) > 0
    counts = counts[cells]
    continuous = np.broadcast_to(local.continuous, cells.shape)[cells]
    design = np.stack([np.broadcast_to(term, cells.shape)[cells] for term in terms], 1, dtype=np.float64)
    increments = np.clip(prior.increments[cells], *INCREMENT_RANGE)
    own = increments[:, cause]
    others = increments.sum(1) - own

    coefficients = np.zeros(len(terms))
    precision = np.full(len(terms), 1.0 if shrink else _NO_PENALTY)
    for _ in range(_ROUNDS if local.windows is None else _ROUNDS_WITH_WINDOWS):
        corrected = own * np.exp(np.minimum(design @ coefficients, 50))
        if local.windows is not None:
            # Where in its window an event fell depends on the correction too.
            revised = prior.increments.copy()
            revised[cells, cause] = np.clip(corrected, *INCREMENT_RANGE)
            spread = local.under(Gridded(revised, prior.covered))
            counts = (spread * prior.covered[..., cause, None] / overcounting)[cells]
        expected = compute_exposure(counts, others + corrected, continuous) * own
        solution = fit_poisson(design, counts[:, cause + 1], expected, precision, coefficients)
        coefficients = solution.coefficients
        if shrink:
            # The normal penalty that has the t penalty's gradient at these coefficients.
            precision = (_PENALTY_DEGREES + 1) / (_PENALTY_DEGREES * _PENALTY_SCALE**2 + coefficients**2)
    return solution
