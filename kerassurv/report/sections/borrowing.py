"""What the prior added, by the cross-validation that a model recorded when it was fitted."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from kerassurv import plots
from kerassurv._core.types import FittedNet
from kerassurv.report import phrases
from kerassurv.report.evidence import Evidence
from kerassurv.report.parts import Cell, Figure, Part, Table, Text
from kerassurv.report.pictures import as_svg


def borrowing(evidence: Evidence) -> Iterator[Part]:
    for source in evidence.sources:
        net = source.model
        who = evidence.who(source.name)
        about = evidence.of_model(source.name)
        if net is None or not hasattr(net, "prior_calibration_"):
            continue
        if net.prior_calibration_ is None:
            yield Text(f"{who} was fitted without a prior.")
            continue
        if net.borrowing_ is None:
            yield Text(f"{who} was fitted at eta = {net.eta_:g} with no held-out rows, so that was not measured.")
        else:
            yield _verdict(net.borrowing_.iloc[-1], who)
            yield _scores(net.borrowing_, about)
            yield _path(net, about)
        yield _priors(net.prior_calibration_, about)


def _verdict(blend: pd.Series, who: str) -> Text:
    if np.isnan(blend["gain"]):
        return Text(f"{who} did not try eta = 0, so there is no comparison with the local data alone.")
    lead = "No gain was measured."
    if blend["gain"] > 0:
        lead = "Yes." if blend["gain"] > 2 * blend["gain_se"] else "Probably, but the gain is within noise."
    return Text(
        f"{who} scored {blend['score']:.4f} in cross-validation on its training cohort, against "
        f"{blend['score'] + blend['gain']:.4f} for the local data alone. Lower is better.",
        lead,
    )


def _scores(table: pd.DataFrame, about: str) -> Table:
    metric = table["metric"].iloc[0].replace("_", " ").capitalize().replace("brier", "Brier")
    rows = [
        [
            row.model,
            _with_error(row.score, row.se, 4),
            _with_error(row.gain, row.gain_se, 4) if row.gain_se > 0 else "",
            phrases.figure(row.share, 2),
            "yes" if row.used_in_choice else "no",
        ]
        for row in table.itertuples()
    ]
    return Table(
        f"borrowing{about}",
        f"Cross-validated scores on the training cohort{about}",
        "Eta is the weight given to the prior. A score that took part in the choice is a little optimistic. Where the "
        "prior was extended, the gain includes the effects that the local data added to it.",
        ["Model", metric, "Gain on local alone", "Share of the model", "Part of the choice"],
        rows,
        table,
    )


def _path(net: FittedNet, about: str) -> Figure:
    reading = "Lower is better. The bars are one standard error of the difference from the local data alone."
    return Figure(
        f"eta path{about}", f"The score at each weight of the prior{about}", reading, as_svg(plots.eta_path(net))
    )


def _priors(table: pd.DataFrame, about: str) -> Table:
    rows: list[list[str | Cell]] = [
        [
            str(row.prior),
            str(row.cause),
            phrases.figure(row.observed_to_expected, 2),
            _with_error(row.calibration_slope, row.calibration_slope_se, 2),
            phrases.figure(row.weight, 2),
        ]
        for row in table.itertuples()
    ]
    return Table(
        f"priors{about}",
        f"The priors on the training cohort{about}",
        "A prior that suits the cohort as it stands has a ratio and a slope near 1.",
        ["Prior", "Cause", "Observed to expected", "Calibration slope", "Weight after recalibration"],
        rows,
        table,
        labels=2,
    )


def _with_error(value: float, error: float, digits: int) -> Cell:
    return Cell(phrases.figure(value, digits), f"SE {phrases.figure(error, digits)}" if np.isfinite(error) else "")
