"""Opening a saved `SurvivalNet`, and exporting one."""

from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import keras
from numpy.typing import ArrayLike

from kerassurv import _serving as serving
from kerassurv._core.types import Features, PathLike, Times
from kerassurv._estimator import exporting
from kerassurv._estimator.survival_net import SurvivalNet
from kerassurv._format.archive import Archive, open_archive, open_table_model, reading
from kerassurv._format.record import FitRecord
from kerassurv._learners.stored_optimizer import restore_optimizer
from kerassurv._storage import model_files


def load(path: PathLike) -> SurvivalNet | keras.Model:
    """Open a saved `SurvivalNet`, or an export. No code in the file is run.

    Loading a model of a table calls nothing that the file names: its optimiser is chosen from Keras's own, and given
    plain values. A backbone, or a bare Keras model, is rebuilt in Keras's safe mode, from Keras's own layers and
    those that your program has registered. The file chooses their arguments, so open one only from a source that you
    trust.

    Args:
        path: A `.keras` file; or an export's version folder, or the folder above it for the newest version.

    Returns:
        The fitted estimator. The export of a bare Keras model opens as that model.

    Example:
        >>> ks.SurvivalNet(epochs=1).fit(*ks.datasets.load("gbsg")).save("model.keras")
        >>> ks.load("model.keras").n_features_in_
        8
    """
    archive = open_archive(path)
    return _estimator(archive) if archive.is_table_model or archive.is_backbone_model else model_files.build(archive)


def load_net(path: PathLike) -> SurvivalNet:
    """As `load`, where nothing but a `SurvivalNet` will do."""
    archive = open_archive(path)
    if not (archive.is_table_model or archive.is_backbone_model):
        raise ValueError(
            f"{path} is the export of a bare Keras model, which does not take a table. As a prior for arrays, open "
            "it with ks.load."
        )
    return _estimator(archive)


def load_table_model(path: PathLike) -> SurvivalNet:
    """As `load`, where nothing but a `SurvivalNet` of a table will do."""
    return _estimator(open_table_model(path))


def export(
    model: SurvivalNet | keras.Model,
    path: PathLike,
    times: Times | None = None,
    interpolation: str | None = None,
    edges: ArrayLike | None = None,
    example: Features | None = None,
    output: str | int | None = None,
) -> Path:
    """Write the next version folder of a SavedModel for TF-Serving under `path`, and return it.

    The version is first loaded as a server loads it, and each signature is compared with `predict`. If that fails,
    nothing is left behind. Each row of an answer has `valid` and `problem`, and an invalid row's risks are NaN.

    Args:
        model: A fitted `SurvivalNet`, or a Keras model that ends in one of our heads.
        path: The model's base folder, on a local disk. Existing versions are never touched.
        times: The times at which `serving_default` answers; by default every edge but 0.
        interpolation: Between the edges; by default the estimator's own, or constant hazard.
        edges: Needed only if the model ends in a bare `MarginalSoftmax`.
        example: A few rows, as `predict` takes them, for a model that made-up rows do not suit. The first 16 are
            used in the comparison, and none is stored.
        output: Which output to serve, if several are about survival, as in `ks.models.survival_output`.

    Example:
        >>> model = ks.models.proportional(ks.models.mlp(3), edges=[0, 1, 2])
        >>> ks.export(model, "models/mine", times=[1.5]).as_posix()
        'models/mine/1'
    """
    keras_model = model._recorded() if isinstance(model, SurvivalNet) else model
    servable = exporting.servable(keras_model, interpolation, edges, output, example)
    return serving.export(servable, path, times, example)


def not_saved() -> NoReturn:
    """The `backbone` of an estimator that was opened from a file."""
    raise ValueError(
        "A file holds the trained backbone, but not the function that made it. To fit this model again, first pass "
        "that function to set_params(backbone=...)."
    )


def _estimator(archive: Archive) -> SurvivalNet:
    model = model_files.build(archive)
    with reading(archive.file):
        record = FitRecord.from_json(model.record)
        net = SurvivalNet(**record.parameters, backbone=not_saved if archive.is_backbone_model else None)
        if isinstance(net.optimizer, dict):
            # Loading constructs no class of the user's, and predicting needs no optimiser. `fit` tries again.
            with suppress(ValueError):
                net.optimizer = restore_optimizer(net.optimizer)
    net._adopt(model, record)
    return net
