"""Metrics for anyone's `Curves`. They need NumPy, SciPy and pandas, and never load TensorFlow.

`Concordance` and `BrierScore` are for Keras's `compile`. They load Keras when they are first used.
"""

from typing import TYPE_CHECKING

from kerassurv.metrics.calibration import (
    calibration_curve,
    calibration_slope,
    cox_calibration_slope,
    observed_to_expected,
)
from kerassurv.metrics.caveats import ApparentScoreWarning
from kerassurv.metrics.decisions import net_benefit
from kerassurv.metrics.discrimination import auc, concordance
from kerassurv.metrics.planning import sample_size
from kerassurv.metrics.scores import brier_score, integrated_brier_score, integrated_nbll, ipa
from kerassurv.metrics.smooth_calibration import calibration_error, smooth_calibration_curve
from kerassurv.metrics.summary import evaluate
from kerassurv.metrics.uniformity import d_calibration

if TYPE_CHECKING:
    from kerassurv._keras_metrics import BrierScore as BrierScore
    from kerassurv._keras_metrics import Concordance as Concordance

# These are left out of `__all__`, so that `import *` does not load Keras either.
_KERAS_METRICS = ("BrierScore", "Concordance")

__all__ = [
    "ApparentScoreWarning",
    "auc",
    "brier_score",
    "calibration_curve",
    "calibration_error",
    "calibration_slope",
    "concordance",
    "cox_calibration_slope",
    "d_calibration",
    "evaluate",
    "integrated_brier_score",
    "integrated_nbll",
    "ipa",
    "net_benefit",
    "observed_to_expected",
    "sample_size",
    "smooth_calibration_curve",
]


def __getattr__(name: str) -> type:
    if name not in _KERAS_METRICS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from kerassurv import _keras_metrics

    return getattr(_keras_metrics, name)


def __dir__() -> list[str]:
    return sorted([*__all__, *_KERAS_METRICS])
