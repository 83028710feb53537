"""SavedModels for TF-Serving. `export` writes, proves and publishes whatever a `Servable` describes."""

from kerassurv._serving.bare import servable_keras_model
from kerassurv._serving.columns import Columns
from kerassurv._serving.exporting import check_backend, export
from kerassurv._serving.inputs import Input, Rows
from kerassurv._serving.servable import Batch, Intervals, Servable

__all__ = [
    "Batch",
    "Columns",
    "Input",
    "Intervals",
    "Rows",
    "Servable",
    "check_backend",
    "export",
    "servable_keras_model",
]
