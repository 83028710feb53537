"""`kerassurv export`."""

from argparse import Namespace

import pandas as pd

import kerassurv as ks
from kerassurv._core.files import local_path
from kerassurv._core.types import FittedNet
from kerassurv._intake.frames import find_columns
from kerassurv.cli.saved_model import SavedModel


def export(options: Namespace) -> None:
    # A slip in a flag is named before TensorFlow loads.
    out = local_path(options.out)
    model = _trusting(SavedModel.open(options.model), options.trusted) if options.trusted else ks.load(options.model)
    print(ks.export(model, out, options.times))


def _trusting(saved: SavedModel, vouched: list[str]) -> FittedNet:
    columns = pd.DataFrame(columns=saved.profile.columns)
    return saved.load(saved.trusting("all" if vouched == ["all"] else find_columns(columns, vouched, "--trust")))
