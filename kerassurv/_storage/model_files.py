"""Model files: `.keras` archives, written atomically, and opened without running any code from them."""

import tempfile
from pathlib import Path

import keras
import numpy as np

from kerassurv._core.files import replacing
from kerassurv._core.types import PathLike
from kerassurv._format.archive import Archive, open_archive, reading
from kerassurv._learners.backbone import inference
from kerassurv.layers import BackboneModel, TableModel
from kerassurv.layers.freezing import propagate_freezing
from kerassurv.layers.plain_parts import TO_BE_SAVED, require_plain_parts, why_it_cannot_be_saved


def save(model: keras.Model, path: PathLike) -> None:
    if Path(path).suffix != ".keras":
        raise ValueError(f"A model's file name must end in .keras. Received: {path}")
    with replacing(path) as draft:
        if isinstance(model, BackboneModel):
            _save_and_reopen(model, draft)
        else:
            model.save(draft)


def check_reopens(model: BackboneModel) -> None:
    """Refuse a model that `save` would refuse."""
    with tempfile.TemporaryDirectory() as folder:
        _save_and_reopen(model, Path(folder, "model.keras"))


def build(archive: Archive) -> keras.Model:
    """A `TableModel` or a `BackboneModel`; or, from the export of a bare Keras model, that model."""
    with reading(archive.file):
        if archive.is_table_model:
            model = TableModel.from_config(archive.config)
            model.load_weights(archive.file)
            return model
        # A `BackboneModel` checks its own backbone, and restores its frozen weights.
        if not archive.is_backbone_model:
            require_plain_parts(archive.config | {"compile_config": None})
        model = keras.saving.load_model(archive.file, compile=False, safe_mode=True)
        if not archive.is_backbone_model:
            propagate_freezing(model)
        return model


def _save_and_reopen(model: BackboneModel, draft: Path) -> None:
    """Keras writes many a network that it cannot open, or opens as another one."""
    if reason := why_it_cannot_be_saved(model.backbone):
        raise ValueError(f"This model cannot be saved or exported, since it could not be opened again. {reason}")
    model.save(draft)
    try:
        again = build(open_archive(draft))
    except ValueError as error:
        raise ValueError(f"The backbone's file could not be opened again. {TO_BE_SAVED}") from error
    if not np.allclose(_on_a_made_up_row(again), _on_a_made_up_row(model), atol=1e-4, equal_nan=True):
        raise ValueError(f"The backbone predicts otherwise once its file is opened again. {TO_BE_SAVED}")


def _on_a_made_up_row(model: BackboneModel) -> np.ndarray:
    """NaN if the backbone takes no such row, as when it looks up labels strictly."""
    try:
        return inference.on_a_made_up_row(model)
    except ValueError:
        return np.array(np.nan)
