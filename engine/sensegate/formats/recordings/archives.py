"""A file's bytes, out of gzip or zip, within limits that stop a bomb."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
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
        return _read(file, _rate_limit(packed_bytes), source)


class Zip:
    """A zip in memory. Nothing is written to disk, so a member's path can lead nowhere."""

    def __init__(self, content: bytes, source: str) -> None:
        self.source = source
        self.rate_limit = _rate_limit(len(content))
        if content.count(b"PK\x01\x02") > MAX_MEMBERS:
            raise SensegateError(f"{source} is over the limit of {MAX_MEMBERS} files in a zip")
        with _unpacking(source):
            self.file = zipfile.ZipFile(io.BytesIO(content))
        # macOS adds a hidden twin of each file.
        self.names = [
            name
            for name in self.file.namelist()
            if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")
        ]
        if "xl/workbook.xml" in self.names or "mimetype" in self.names:
            raise SensegateError(f"{source} is a spreadsheet; save it as CSV UTF-8")

    def read(self, name: str) -> bytes:
        member = self.file.getinfo(name)
        if member.file_size > self.rate_limit:
            raise _too_large(self.source)
        # The other methods unpack a whole block at once, whatever its size.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise SensegateError(f"{self.source} is packed in an unusual way; unzip it first")
        with _unpacking(self.source), self.file.open(member) as file:
            content = _read(file, self.rate_limit, self.source)
        self.rate_limit -= len(content)
        return content


def _rate_limit(packed_bytes: int) -> int:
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
