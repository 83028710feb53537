"""Metrics for `compile(metrics=...)`. They are public as `ks.metrics.Concordance` and `ks.metrics.BrierScore`."""

# Importing Keras imports these modules. It must not find one of them half done.
import keras as _keras  # noqa: F401

from kerassurv._keras_metrics.brier import BrierScore
from kerassurv._keras_metrics.concordance import Concordance

__all__ = ["BrierScore", "Concordance"]
