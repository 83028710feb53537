"""Tuning with KerasTuner: a `HyperModel` for the zoo, and a one-call search for `SurvivalNet`."""

from kerassurv.tuning.hypermodel import OBJECTIVE, SurvivalHyperModel
from kerassurv.tuning.searching import search

__all__ = ["OBJECTIVE", "SurvivalHyperModel", "search"]
