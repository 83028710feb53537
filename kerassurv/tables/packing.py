"""Opening a file, compressed or not, within the limits on its size."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from kerassurv._core import limits
from kerassurv._core.messages import listing

_OPENERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.input_stream, compression="zstd"),
}
# Up to here it does not matter how tightly a file is packed.
_ALWAYS_UNPACKED_BYTES = 100_000_000
_BLOCK_BYTES = 1 << 20


@contextmanager
def opened(path: Path) -> Iterator[tuple[IO[bytes], str]]:
    """The file's content, unpacked, and the ending that tells its format: ".csv" for "cohort.csv.gz"."""
    ending = path.suffix.lower()
    with path.open("rb") as file:
        size = path.stat().st_size
        limits.check(size, limits.TABLE_FILE_BYTES, "bytes in the file", "Keep only the columns that you need.")
        if ending == ".zip":
            yield _unzip(file, size)
        elif ending in _OPENERS:
            yield _decompress(file.read(), _OPENERS[ending]), Path(path.stem).suffix.lower()
        else:
            yield file, ending


def check_unpacked(unpacked: int, packed: int) -> None:
    """Refuse content that is too large, or too large for the file that it came in."""
    limits.check(unpacked, limits.UNPACKED_BYTES, "bytes once unpacked", "Keep only the columns that you need.")
    if unpacked > _ALWAYS_UNPACKED_BYTES:
        what = "unpacked bytes for each byte of the file"
        limits.check(unpacked // packed, limits.UNPACKED_BYTES_PER_BYTE, what, "If it is sound, unpack it first.")


def _decompress(packed: bytes, opener: Callable[[IO[bytes]], Any]) -> IO[bytes]:
    # These formats do not state their size reliably, so a first pass counts the bytes and keeps none.
    unpacked = 0
    with opener(BytesIO(packed)) as stream:
        while block := stream.read(_BLOCK_BYTES):
            unpacked += len(block)
            check_unpacked(unpacked, len(packed))
    with opener(BytesIO(packed)) as stream:
        return BytesIO(stream.read())


def _unzip(file: IO[bytes], size: int) -> tuple[IO[bytes], str]:
    with zipfile.ZipFile(file) as archive:
        # macOS adds hidden files to the archives that it makes.
        members = [each for each in archive.infolist() if not each.is_dir() and not _is_hidden(each.filename)]
        if len(members) != 1:
            names = listing(each.filename for each in members)
            raise ValueError(f"it holds {len(members)} files ({names}), not one. Unpack it and name the table's file.")
        (member,) = members
        if member.flag_bits & 1:
            raise ValueError("it is protected by a password. Unpack it first.")
        check_unpacked(member.file_size, size)
        with archive.open(member) as stream:
            return BytesIO(stream.read(member.file_size)), Path(member.filename).suffix.lower()


def _is_hidden(name: str) -> bool:
    return Path(name).name.startswith(".")
