"""Shipped cohorts, an example prior file, and simulators with their true curves."""

from kerassurv.datasets.shipped import NAMES, load, prior_file
from kerassurv.datasets.simulators import (
    Simulation,
    competing_risks,
    digit_times,
    frailty,
    nonlinear,
    scheme,
)

__all__ = [
    "NAMES",
    "Simulation",
    "competing_risks",
    "digit_times",
    "frailty",
    "load",
    "nonlinear",
    "prior_file",
    "scheme",
]
