"""Other people's models in the forms they come in. Each becomes `Curves` through `as_curves`."""

from kerassurv.priors.adapters import Converted
from kerassurv.priors.base import Prior
from kerassurv.priors.causes import ForCauses, OverallSurvival
from kerassurv.priors.conversion import as_curves
from kerassurv.priors.equations import CoxEquation, DiscreteModel
from kerassurv.priors.groups import ByGroup
from kerassurv.priors.parametric import AFTEquation, RoystonParmar
from kerassurv.priors.prior_file import load
from kerassurv.priors.risks import Risks
from kerassurv.priors.saving import save
from kerassurv.priors.scores import RiskScore

__all__ = [
    "AFTEquation",
    "ByGroup",
    "Converted",
    "CoxEquation",
    "DiscreteModel",
    "ForCauses",
    "OverallSurvival",
    "Prior",
    "RiskScore",
    "Risks",
    "RoystonParmar",
    "as_curves",
    "load",
    "save",
]
