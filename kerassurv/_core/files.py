"""Writing a file or a folder so that a kill or a full disk leaves the old one whole, and no litter for long."""

import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# `Path` makes one slash of two. A single letter is a drive on Windows.
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:[/\\]")
_DRAFT = ".draft-"
# A writer holds a lock on this file in its draft's folder. The system releases it however the writer ends.
_LOCK = ".kerassurv-lock"


def local_path(path: str | os.PathLike[str]) -> Path:
    """`Path` would take gs://bucket/model for a local folder named "gs:"."""
    if _URL.match(os.fspath(path)):
        raise ValueError(
            f"{os.fspath(path)} is a URL, and kerassurv reads and writes only local paths. "
            "Use a local one, and copy to or from there with your storage's own tool."
        )
    return Path(path)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path with the same name, and move the draft into place if the block succeeds."""
    path = local_path(path).resolve()
    with drafting(path.parent, path.name) as draft:
        yield draft
        flush(draft)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


@contextmanager
def drafting(parent: Path, name: str) -> Iterator[Path]:
    """Yield a path of this name in a hidden folder of `parent`, which is removed afterwards.

    The folders of writers that were killed are removed first. If the block fails, so are the folders made for it.
    """
    made = [folder for folder in (parent, *parent.parents) if not folder.exists()]
    try:
        parent.mkdir(parents=True, exist_ok=True)
        _clear_abandoned(parent, name)
        with _own_folder(parent) as folder:
            yield folder / name
    except BaseException:
        with suppress(OSError):
            for folder in made:
                folder.rmdir()
        raise


def flush(path: Path) -> None:
    """Put a file, or every file of a folder, on the disk. Some systems report a full disk only now."""
    for file in filter(Path.is_file, (path, *path.rglob("*"))):
        with file.open("rb+") as written:
            os.fsync(written.fileno())


@contextmanager
def _own_folder(parent: Path) -> Iterator[Path]:
    # On Windows what is made in a private folder stays private when it is moved out, so a server could not read it.
    mode = 0o777 if sys.platform == "win32" else 0o700
    while True:
        folder = parent / f"{_DRAFT}{secrets.token_hex(6)}"
        folder.mkdir(mode, parents=True)
        try:
            # Until it is locked, another writer may take the folder for abandoned.
            try:
                lock = (folder / _LOCK).open("ab")
            except FileNotFoundError:
                continue
            with lock:
                if _try_to_lock(lock) is not False and (folder / _LOCK).exists():
                    yield folder
                    return
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _clear_abandoned(parent: Path, name: str) -> None:
    for folder in parent.glob(f"{_DRAFT}*"):
        # It may be another user's, or be gone already.
        with suppress(OSError):
            held = {entry.name for entry in folder.iterdir()}
            if folder.is_symlink() or not (_LOCK in held or held <= {name}):
                continue
            with (folder / _LOCK).open("ab") as lock:
                if not _try_to_lock(lock):
                    continue
                shutil.rmtree(folder, ignore_errors=True)
            # Windows cannot remove an open file.
            shutil.rmtree(folder, ignore_errors=True)


def _try_to_lock(file: BinaryIO) -> bool | None:
    """Whether the lock was taken; None if the file system has no locks, so that nothing can be told."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError, PermissionError:
        return False
    except OSError:
        return None
    return True
