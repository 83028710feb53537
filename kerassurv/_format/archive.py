"""Finding a model's `.keras` archive, and reading its config without building anything."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from kerassurv._core import limits
from kerassurv._core.files import local_path
from kerassurv._core.types import PathLike
from kerassurv._format.config import Config, UnopenableError, current, current_with_backbone

# Where an export keeps the model that it was made from.
IN_EXPORT = Path("assets.extra", "model.keras")
_TABLE_MODEL = "kerassurv>TableModel"
_BACKBONE_MODEL = "kerassurv>BackboneModel"


class Archive(NamedTuple):
    """A model's file. `config` is one of our models', in today's format, or else the whole of a bare Keras model's."""

    file: Path
    config: Config
    is_table_model: bool
    is_backbone_model: bool = False


def open_archive(path: PathLike) -> Archive:
    """`path` is a `.keras` file, an export's version folder, or the folder above it."""
    path = local_path(path)
    exported = path.is_dir()
    file = _in_export(path) if exported else path
    with file.open("rb") as stream, reading(path), zipfile.ZipFile(stream) as archive:
        limits.check(sum(entry.file_size for entry in archive.infolist()), limits.MODEL_FILE_BYTES, "bytes unpacked")
        damaged = archive.testzip()
        if damaged is not None:
            raise ValueError(f"{damaged} fails its checksum")
        stored = json.loads(archive.read("config.json"))
        if stored["registered_name"] == _TABLE_MODEL:
            return Archive(file, current(stored["config"]), is_table_model=True)
        if stored["registered_name"] == _BACKBONE_MODEL:
            return Archive(file, current_with_backbone(stored["config"]), False, is_backbone_model=True)
    if not exported:
        raise ValueError(f"{path} is a Keras model, but not a SurvivalNet. Open it with keras.saving.load_model.")
    return Archive(file, stored, is_table_model=False)


def open_table_model(path: PathLike) -> Archive:
    archive = open_archive(path)
    if archive.is_backbone_model:
        raise ValueError(f"{path} has a backbone, so it takes arrays and not a table. Open it in Python, with ks.load.")
    if not archive.is_table_model:
        raise ValueError(f"{path} is the export of a bare Keras model, which does not take a table.")
    return archive


def versions(base: Path) -> list[int]:
    return sorted(int(entry.name) for entry in base.iterdir() if entry.name.isdecimal())


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Turn whatever a damaged file makes a parser raise into one clear error."""
    try:
        yield
    except UnopenableError as error:
        raise ValueError(f"{path}: {error}") from None
    except Exception as error:
        raise ValueError(
            f"{path} is not a whole kerassurv model: it is damaged, cut short or something else ({error})."
        ) from error


def _in_export(folder: Path) -> Path:
    if not (folder / "saved_model.pb").exists() and versions(folder):
        folder = folder / str(versions(folder)[-1])
    if not (folder / IN_EXPORT).exists():
        raise ValueError(f"{folder} is not a kerassurv export: it has no {IN_EXPORT}.")
    return folder / IN_EXPORT
