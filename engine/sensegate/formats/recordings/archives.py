"""A file's bytes, out of gzip, a zip or a folder, within limits that stop a decompression bomb."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO

from sensegate.errors import SensegateError

MAX_BYTES = 512 * 2**20  # about two days of acceleration at 50 Hz
MAX_RATIO = 200  # real recordings shrink 3 to 30 times
MAX_MEMBERS = 10_000

_ANY_RATIO_BYTES = 16 * 2**20
_CHUNK_BYTES = 2**20


def read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(str(path))
    with path.open("rb") as file:
        return _read(file, MAX_BYTES, str(path))


def is_zip(content: bytes) -> bool:
    return content.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def gunzipped(content: bytes, source: str, packed_bytes: int) -> bytes:
    """The content itself, unless it is gzip. `packed_bytes` is the size of the outermost file."""
    if not content.startswith(b"\x1f\x8b"):
        return content
    with _unpacking(source), gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
        return _read(file, _unpacked_limit(packed_bytes), source)


class Zip:
    """A zip in memory. Nothing is written to disk, so a member's path can lead nowhere."""

    def __init__(self, content: bytes, source: str) -> None:
        self.source = source
        self._packed_bytes = len(content)
        self._bytes_left = _unpacked_limit(len(content))
        if content.count(b"PK\x01\x02") > MAX_MEMBERS:
            raise SensegateError(f"{source} is over the limit of {MAX_MEMBERS} files in a zip")
        with _unpacking(source):
            self._file = zipfile.ZipFile(io.BytesIO(content))
        self.names = [n for n in self._file.namelist() if not n.endswith("/") and _is_visible(n)]
        if "xl/workbook.xml" in self.names or "mimetype" in self.names:
            raise SensegateError(f"{source} is a spreadsheet; save it as CSV UTF-8")

    def read(self, name: str) -> bytes:
        member = self._file.getinfo(name)
        if member.file_size > self._bytes_left:
            raise _too_large(self.source)
        # zipfile unpacks the other methods a whole block at a time, so no limit could stop a bomb.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise SensegateError(f"{self.source} is packed in an unusual way; unzip it first")
        with _unpacking(self.source), self._file.open(member) as file:
            content = _read(file, self._bytes_left, self.source)
        content = gunzipped(content, self.source, self._packed_bytes)
        self._bytes_left -= len(content)
        return content


class Folder:
    """A folder's files at any depth, read as a zip's are."""

    def __init__(self, path: Path) -> None:
        self.source, self._path, self._bytes_left = str(path), path, MAX_BYTES
        found = list(islice(path.rglob("*"), MAX_MEMBERS + 1))
        if len(found) > MAX_MEMBERS:
            raise SensegateError(f"{path} is over the limit of {MAX_MEMBERS} files in a folder")
        names = (file.relative_to(path).as_posix() for file in found if file.is_file())
        self.names = sorted(filter(_is_visible, names))

    def read(self, name: str) -> bytes:
        content = read_bytes(self._path / name)
        content = gunzipped(content, f"{self.source}/{name}", len(content))
        self._bytes_left -= len(content)
        if self._bytes_left < 0:
            raise _too_large(self.source)
        return content


def _is_visible(name: str) -> bool:
    """macOS adds a hidden twin of each file."""
    return not any(part.startswith(".") and part != ".." for part in PurePosixPath(name).parts)


def _unpacked_limit(packed_bytes: int) -> int:
    return min(max(packed_bytes * MAX_RATIO, _ANY_RATIO_BYTES), MAX_BYTES)


def _read(file: IO[bytes] | gzip.GzipFile, limit: int, source: str) -> bytes:
    content = io.BytesIO()
    while chunk := file.read(_CHUNK_BYTES):
        if content.tell() + len(chunk) > limit:
            raise _too_large(source)
        content.write(chunk)
    return content.getvalue()


def _too_large(source: str) -> SensegateError:
    return SensegateError(
        f"{source} is over the limit of {MAX_BYTES >> 20} MiB, "
        f"or of {MAX_RATIO} times its packed size; unpack it, or split it"
    )


@contextmanager
def _unpacking(source: str) -> Iterator[None]:
    try:
        yield
    except SensegateError:
        raise
    # RuntimeError: a password, or a feature that zipfile lacks.
    except (
        zipfile.BadZipFile,
        zlib.error,
        OSError,
        EOFError,
        RuntimeError,
        ValueError,
        OverflowError,
    ) as error:
        raise SensegateError(f"{source} can't be unpacked: {str(error)[:200]!r}") from error
