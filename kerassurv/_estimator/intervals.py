"""`SurvivalNet.predict_interval`, from checked rows to the bounds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kerassurv._core.alignment import is_one_per_row
from kerassurv._core.causes import Cause
from kerassurv._core.confidence import normal_deviations, risk_bounds
from kerassurv._core.curves import Curves
from kerassurv._core.first_entry import require_observed
from kerassurv._core.grid import locate
from kerassurv._core.types import Times
from kerassurv._intake.blocks import Blocks
from kerassurv._intake.level_rules import UNSEEN_CODE
from kerassurv._learners.packed import inference
from kerassurv.layers import TableModel
from kerassurv.layers.uncertainty import Stretch
from kerassurv.layers.unseen_levels import UnseenEffects, estimate_scale, widen_bounds


@dataclass(frozen=True)
class Request:
    """The arguments of `predict_interval`, the rows' labels, and any interpolation but the model's own."""

    times: Times
    level: float
    cause: Cause
    extrapolate: bool
    given: Times | None = None
    index: pd.Index | None = None
    interpolation: str | None = None


def predict(
    model: TableModel, blocks: Blocks, labels: Sequence[Cause], request: Request
) -> tuple[np.ndarray, np.ndarray]:
    if model.uncertainty is None:
        raise ValueError(
            "This model was saved in format 1, by kerassurv 0.2 or earlier, which kept nothing about how sure it is. "
            "It must be refitted to give intervals."
        )
    deviations = normal_deviations(request.level)
    # Curves without content can check the request before any work is done.
    stand_in = Curves.from_hazards(model.edges, np.ones((1, len(model.edges) - 1, len(labels))), cause_labels=labels)
    cause = stand_in.cause_number(request.cause)
    stand_in.check_times(request.times, request.extrapolate)

    stretch = _stretch(request, model.edges, len(blocks.numbers))
    log_probs, errors = inference.with_errors(model, blocks, stretch, cause if len(labels) > 1 else None)
    curves = Curves(log_probs, model.edges, request.interpolation or model.interpolation, index=request.index)
    if request.given is None and not model.uncertainty.is_observed_from_zero:
        require_observed(curves, request.times)
    curves = curves if request.given is None else curves.given(request.given)
    risk = curves.risk(request.times, cause, request.extrapolate)
    is_early = (stretch.end < model.uncertainty.get_first_events_position(cause)).reshape(risk.shape)
    low, high = risk_bounds(np, risk, deviations * errors.reshape(risk.shape).astype(np.float64), is_early)
    has_unseen = (blocks.codes == UNSEEN_CODE).any(0)
    if not has_unseen.any():
        return low, high
    effects = estimate_unseen_effects(model, has_unseen)
    half_width = effects.compute_half_width(np, blocks.codes, np.full((1, 1), deviations), cause)
    return widen_bounds(np, risk, low, high, half_width if risk.ndim > 1 else half_width[:, 0])


def estimate_unseen_effects(model: TableModel, is_needed: np.ndarray) -> UnseenEffects:
    """Measure how the levels of the nominal columns that are needed differ, in an otherwise average row."""
    encoding = model.encoding
    causes = [None, *range(1, model.network.head.causes + 1)]
    level_counts = np.array([len(column["levels"]) for column in encoding.nominal])
    scales = np.zeros((len(level_counts), len(causes)))
    centres = np.array([column["centre"] for column in encoding.numeric], np.float64)
    for source in np.flatnonzero(is_needed & (level_counts > 1)):
        count = level_counts[source]
        codes = np.full((count, len(level_counts)), UNSEEN_CODE, np.float32)
        codes[:, source] = np.arange(1, count + 1)
        curves = Curves(inference.log_probs(model, Blocks(np.tile(centres, (count, 1)), codes)), model.edges)
        shares = np.array(encoding.nominal[source]["shares"])
        scales[source] = [estimate_scale(curves.risk(model.edges[1:], cause), shares) for cause in causes]
    return UnseenEffects(level_counts - 1, scales)


def _stretch(request: Request, edges: np.ndarray, rows: int) -> Stretch:
    times = np.asarray(request.times, np.float64)
    end = _positions(times[:, None] if is_one_per_row(request.times, request, rows) else times, edges, rows)
    if request.given is None:
        return Stretch(end)
    given = np.asarray(request.given, np.float64)
    if given.shape not in ((), (rows,)):
        raise ValueError(f"`given` must be one time, or one per row ({rows:,}). Its shape: {given.shape}")
    return Stretch(end, _positions(np.broadcast_to(given, rows)[:, None], edges, rows))


def _positions(times: np.ndarray, edges: np.ndarray, rows: int) -> np.ndarray:
    """Each row's times in units of intervals, `(rows, T)`."""
    if times.ndim > 2 or (times.ndim == 2 and len(times) != rows):
        raise ValueError(f"Expected one time, a list, or an array ({rows}, T). Its shape: {times.shape}")
    interval, fraction = locate(np, edges, np.atleast_2d(times))
    return np.broadcast_to((interval + fraction).astype(np.float32), (rows, interval.shape[1]))
