"""A file's bytes, out of gzip, a zip or a folder, within limits that stop a decompression bomb."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, cast

from sensegate.errors import SensegateError

Progress = Callable[[str, float], object]  # is given what is being read, and its fraction done

MAX_BYTES = 64 * 2**30  # ten days of acceleration at 50 Hz are about 2 GiB
MAX_RATIO = 200  # real recordings shrink 3 to 30 times
MAX_MEMBERS = 10_000
CHUNK_BYTES = 256 * 1024

_ANY_RATIO_BYTES = 16 * 2**20


def no_progress(what: str, fraction: float) -> None:
    pass


class Content:
    """One file's bytes, out of gzip if they are in it. They can be gone through once.

    `size` is that of `file`, or 0 if it is unknown, as a pipe's is.
    """

    def __init__(
        self,
        file: IO[bytes],
        source: str,
        size: int,
        progress: Progress = no_progress,
        limit: int = MAX_BYTES,
    ) -> None:
        self.file, self.source, self.size, self.progress = file, source, size, progress
        self.bytes_read, self._limit = 0, min(limit, _unpacked_limit(size) if size else MAX_BYTES)
        if size > limit:
            raise _too_large(source)
        with _unpacking(source):
            self.is_gzip = cast(io.BufferedReader, file).peek(2).startswith(b"\x1f\x8b")
        self._unpacked = gzip.GzipFile(fileobj=file) if self.is_gzip else file
        self.head = self._read()  # the first chunk

    @staticmethod
    def of(content: bytes, source: str) -> "Content":
        return Content(io.BufferedReader(io.BytesIO(content)), source, len(content))

    @property
    def is_zip(self) -> bool:
        return self.head.startswith((b"PK\x03\x04", b"PK\x05\x06")) and not self.is_gzip

    def chunks(self) -> Iterator[bytes]:
        chunk = self.head
        while chunk:
            yield chunk
            if self.size:
                self.progress(self.source, self.file.tell() / self.size)
            chunk = self._read()

    def _read(self) -> bytes:
        with _unpacking(self.source):
            chunk = self._unpacked.read(CHUNK_BYTES)
        self.bytes_read += len(chunk)
        if self.bytes_read > self._limit:
            raise _too_large(self.source)
        return chunk


@contextmanager
def open_file(path: Path, progress: Progress) -> Iterator[Content]:
    with path.open("rb") as file:
        yield Content(file, str(path), path.stat().st_size * file.seekable(), progress)


class Zip:
    """No member is written under its name, so its path can lead nowhere."""

    def __init__(self, content: Content) -> None:
        self.source, self._progress = content.source, content.progress
        self._bytes_left = _unpacked_limit(content.size)
        with _unpacking(self.source):
            self._file = zipfile.ZipFile(content.file)
        if len(self._file.infolist()) > MAX_MEMBERS:
            raise SensegateError(f"{self.source} is over the limit of {MAX_MEMBERS} files in a zip")
        self.names = [n for n in self._file.namelist() if not n.endswith("/") and _is_visible(n)]
        if "xl/workbook.xml" in self.names or "mimetype" in self.names:
            raise SensegateError(f"{self.source} is a spreadsheet; save it as CSV UTF-8")

    @contextmanager
    def open(self, name: str) -> Iterator[Content]:
        member = self._file.getinfo(name)
        # zipfile unpacks the other methods a whole block at a time, so no limit could stop a bomb.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise SensegateError(f"{self.source} is packed in an unusual way; unzip it first")
        with _unpacking(self.source):
            file = self._file.open(member)
        with file:
            source = f"{self.source}/{name}"
            content = Content(file, source, member.file_size, self._progress, self._bytes_left)
            yield content
        self._bytes_left -= content.bytes_read


class Folder:
    """A folder's files at any depth, read as a zip's are."""

    def __init__(self, path: Path, progress: Progress = no_progress) -> None:
        self.source, self._path, self._progress = str(path), path, progress
        found = list(islice(path.rglob("*"), MAX_MEMBERS + 1))
        if len(found) > MAX_MEMBERS:
            raise SensegateError(f"{path} is over the limit of {MAX_MEMBERS} files in a folder")
        names = (file.relative_to(path).as_posix() for file in found if file.is_file())
        self.names = sorted(filter(_is_visible, names))

    def open(self, name: str) -> AbstractContextManager[Content]:
        return open_file(self._path / name, self._progress)


def _is_visible(name: str) -> bool:
    """macOS adds a hidden twin of each file."""
    return not any(part.startswith(".") and part != ".." for part in PurePosixPath(name).parts)


def _unpacked_limit(packed_bytes: int) -> int:
    return min(max(packed_bytes * MAX_RATIO, _ANY_RATIO_BYTES), MAX_BYTES)


def _too_large(source: str) -> SensegateError:
    return SensegateError(
        f"{source} is over the limit of {MAX_BYTES >> 30} GiB, "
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
