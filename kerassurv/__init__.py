"""Deep survival models on Keras 3 that borrow safely from someone else's model."""

import importlib

import lazy_loader
import wrapt

__version__ = "0.3.0"

# Public names are listed in __init__.pyi and load on first use, so NumPy-only work never loads TensorFlow.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


@wrapt.when_imported("keras")
def _register_with_keras(_: object) -> None:
    """Let `keras.saving.load_model` find our classes, whichever of the two packages was imported first."""
    for module in ("layers", "losses", "_keras_metrics", "models.replicated"):
        importlib.import_module(f"{__name__}.{module}")
