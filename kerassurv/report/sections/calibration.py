"""Calibration at each horizon: the smooth curve, and its distance from the diagonal."""

from collections.abc import Iterator

import pandas as pd

from kerassurv import metrics, plots
from kerassurv._core.curves import Curves
from kerassurv.metrics.smooth_calibration import fit_curves
from kerassurv.report import phrases
from kerassurv.report.evidence import Evidence
from kerassurv.report.parts import Figure, Part, Table, Text
from kerassurv.report.pictures import as_svg

_ERRORS = {"ici": "ICI", "e50": "E50", "e90": "E90", "emax": "Emax", "ici_by_chance": "ICI by chance"}


def calibration(evidence: Evidence) -> Iterator[Part]:
    if not evidence.cohort.outcome.delayed:
        for cause in evidence.causes:
            yield from _errors(evidence, cause)
            yield from _figures(evidence, cause)
    for name, curves in evidence.models.items():
        if not curves.origin.only_own_times and curves.origin.is_own(None, None):
            p = metrics.d_calibration(evidence.cohort.outcome, curves).p_value
            result = "p < 0.001" if p < 0.001 else f"p = {phrases.figure(p)}"
            lead = f"D-calibration over the whole follow-up{evidence.of_model(name)}:"
            yield Text(f"{result}. A small value means that the curves are miscalibrated.", lead)


def _judged(evidence: Evidence, time: float, cause: int | None) -> dict[str, Curves]:
    """The models whose risks by this time owe nothing to these outcomes."""
    return {name: curves for name, curves in evidence.models.items() if curves.origin.is_own(time, cause)}


def _errors(evidence: Evidence, cause: int | None) -> Iterator[Table]:
    found = [
        {"time": time, "model": name, **curve.errors(), "ici_by_chance": curve.ici_by_chance()}
        for time in evidence.horizons
        for name, curve in fit_curves(evidence.cohort, _judged(evidence, time, cause), time, cause).items()
    ]
    if not found:
        return
    words = [evidence.time_label, *(["Model"] if len(evidence.models) > 1 else [])]
    rows = [
        [*[f"{row['time']:g}", row["model"]][: len(words)], *(phrases.figure(row[error]) for error in _ERRORS)]
        for row in found
    ]
    yield Table(
        f"calibration{evidence.of_cause(cause)}",
        f"Distance of the predicted risks from the smooth calibration curve{evidence.of_cause(cause)}",
        "The integrated calibration index (ICI) is the mean distance, so 0.03 is three percentage points. E50, E90 and "
        "Emax are its median, 90th percentile and maximum. In a cohort like this, a perfectly calibrated model's ICI "
        "stays below the last column about 95 times in 100.",
        [*words, *_ERRORS.values()],
        rows,
        pd.DataFrame(found),
        len(words),
    )


def _figures(evidence: Evidence, cause: int | None) -> Iterator[Figure]:
    for time in evidence.drawn_horizons:
        if models := _judged(evidence, time, cause):
            ax = plots.calibration(evidence.cohort.outcome, models, time, cause)
            yield Figure(
                f"calibration {time:g}{evidence.of_cause(cause)}",
                f"Calibration at {evidence.when(time)}{evidence.of_cause(cause)}",
                "The smooth curve should follow the diagonal, within its 95% band. Where it is above, the predicted "
                "risks are too low. The dots are groups of rising risk.",
                as_svg(ax, f"Predicted risk by {evidence.when(time)}"),
            )
