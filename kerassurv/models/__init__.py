"""Plain Keras models for every design in the two papers, and their way back to `Curves`."""

from kerassurv.models.backbones import cnn, mlp
from kerassurv.models.outputs import find_head, input_structure, survival_output
from kerassurv.models.prediction import on_grid, predict
from kerassurv.models.zoo import (
    assemble,
    competing_risks,
    nfm_fn,
    nfm_pf,
    non_proportional,
    observed_times,
    proportional,
)

__all__ = [
    "assemble",
    "cnn",
    "competing_risks",
    "find_head",
    "input_structure",
    "mlp",
    "nfm_fn",
    "nfm_pf",
    "non_proportional",
    "observed_times",
    "on_grid",
    "predict",
    "proportional",
    "survival_output",
]
