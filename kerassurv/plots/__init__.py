"""Plots. Each draws on `ax`, or on a new figure's axis, and returns it."""

from kerassurv.plots.accuracy import brier_score, calibration
from kerassurv.plots.explanations import contributions, importance, partial_dependence, population_shift
from kerassurv.plots.groups import risk_groups
from kerassurv.plots.predictions import incidence, survival
from kerassurv.plots.training import eta_path, history
from kerassurv.plots.usefulness import decision_curve, subgroups

__all__ = [
    "brier_score",
    "calibration",
    "contributions",
    "decision_curve",
    "eta_path",
    "history",
    "importance",
    "incidence",
    "partial_dependence",
    "population_shift",
    "risk_groups",
    "subgroups",
    "survival",
]
