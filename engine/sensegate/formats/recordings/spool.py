"""Columns too long for memory: kept in a temporary file, and worked on a piece at a time."""

import os
import tempfile
import weakref
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from sensegate.core.samples import Samples
from sensegate.errors import SensegateError

Piece = NDArray[Any]

SAMPLE_SIZE = 2**17

_IN_MEMORY_BYTES = 16 * 2**20
_TEXT_BLOCK_ROWS = 512  # any one of them costs as much to read as all


class LongArray(NDArrayOperatorsMixin):
    """A read-only array whose rows are read when they are needed.

    Operators, ufuncs, slices and `map` give another, and compute nothing until it is read.
    """

    piece_rows = 2**15

    def __init__(self, length: int, read: Callable[[int, int], Piece]) -> None:
        self._length, self._read = length, read

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, rows: slice) -> "LongArray":
        first, last, _ = rows.indices(len(self))
        return LongArray(max(last - first, 0), lambda a, b: self.read(first + a, first + b))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method != "__call__" or kwargs:
            return NotImplemented
        return self._combined(ufunc, inputs)

    def map(self, function: Callable[..., Piece], *others: "LongArray") -> "LongArray":
        """`function` is given the same rows of each array, and gives a row for each."""
        return self._combined(function, (self, *others))

    def _combined(self, function: Callable[..., Piece], inputs: Sequence[Any]) -> "LongArray":
        @np.errstate(all="ignore")  # impossible values are passed on, for the engine to judge
        def read(start: int, stop: int) -> Piece:
            return function(
                *(a.read(start, stop) if isinstance(a, LongArray) else a for a in inputs)
            )

        return LongArray(len(self), read)

    def spans(self) -> Iterator[tuple[int, int]]:
        """The start and stop of each piece. An empty array has one piece."""
        starts = range(0, len(self) or 1, self.piece_rows)
        return ((start, min(start + self.piece_rows, len(self))) for start in starts)

    def pieces(self) -> Iterator[Piece]:
        return (self.read(*span) for span in self.spans())

    def read(self, start: int, stop: int) -> Piece:
        return self._read(start, stop)

    def joined(self, start: int, stop: int) -> str:
        """Some rows of text, with NUL between them."""
        return "\0".join(self.read(start, stop))

    def load(self) -> Piece:
        return self.read(0, len(self))

    def item(self, row: int) -> Any:
        return self.read(row, row + 1).item()

    def count(self) -> int:
        """How many rows are true."""
        return sum(map(np.count_nonzero, self.pieces()))

    def find(self) -> int | None:
        """The first row that is true."""
        for start, stop in self.spans():
            if (piece := self.read(start, stop)).any():
                return start + int(piece.argmax())
        return None

    def any(self) -> bool:
        return self.find() is not None

    def min(self) -> float:
        """NaN is passed over."""
        return float(min(np.fmin.reduce(piece, initial=np.inf) for piece in self.pieces()))

    def search(self, value: float) -> int:
        """In a sorted array, the first row that is not below the value."""
        return bisect_left(range(len(self)), value, key=self.item)

    def reversed(self) -> "LongArray":
        return LongArray(len(self), lambda a, b: self.read(len(self) - b, len(self) - a)[::-1])

    def diff(self) -> "LongArray":
        return self[1:].map(np.subtract, self[:-1])

    def where(self, wanted: "LongArray") -> "LongArray":
        """Only the rows where `wanted` is true."""
        if not (~wanted).any():
            return self
        return Spool().keep(self.read(*span)[wanted.read(*span)] for span in self.spans())

    def sample(self, pick: Callable[[Piece], Piece]) -> Piece:
        """What `pick` gives for each piece; of over SAMPLE_SIZE values, a fair share."""
        random, kept, share = np.random.default_rng(0), np.empty(0), 1.0
        for values in map(pick, self.pieces()):
            kept = np.append(kept, values[random.random(len(values)) < share])
            while len(kept) > SAMPLE_SIZE:
                kept, share = kept[random.random(len(kept)) < 0.5], share / 2
        return kept


@dataclass(frozen=True, eq=False)
class SpooledSamples:
    """A recording, in order of time. A slice of it is read into memory."""

    t: LongArray
    columns: dict[str, LongArray]  # by channel
    rate_hz: float | None = None

    @staticmethod
    def of(samples: Samples, spool: "Spool") -> "SpooledSamples":
        t, *columns = spool.keep_columns([[samples.stamps(), *samples.values.T]])
        return SpooledSamples(t, dict(zip(samples.channels, columns, strict=True)), samples.rate_hz)

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(self.columns)

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, rows: slice) -> Samples:
        columns = {name: values[rows].load() for name, values in self.columns.items()}
        return Samples(columns, t=self.t[rows].load(), rate_hz=self.rate_hz)


class Spool:
    """A temporary file with no name, which goes when nothing refers to it.

    It is in memory until it grows large.
    """

    def __init__(self) -> None:
        # On many systems /tmp is itself in memory.
        on_disk = "/var/tmp" if os.access("/var/tmp", os.W_OK) else None
        self._folder = os.environ.get("TMPDIR") or on_disk
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, buffering=0, dir=self._folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def keep(self, pieces: Iterable[Piece | list[str]]) -> LongArray:
        return self.keep_columns([piece] for piece in pieces)[0]

    def keep_columns(self, pieces: Iterable[Sequence[Piece | list[str]]]) -> list[LongArray]:
        """Each item has the next rows of every column. There must be one item at least."""
        columns: list[_KeptArray] = []
        for row in pieces:
            columns = columns or [_KeptArray(self) for _ in row]
            for column, piece in zip(columns, row, strict=True):
                column.append(piece)
        return [*columns]

    def write(self, data: bytes) -> int:
        """Gives where it starts."""
        try:
            offset = self._file.seek(0, os.SEEK_END)
            while data:  # a full disk takes a part, and then raises
                data = data[self._file.write(data) :]
        except OSError as error:
            raise SensegateError(
                f"a long recording needs a temporary file of 2 to 3 times its size, but "
                f"{self._folder or tempfile.gettempdir()} says {error.strerror!r}; "
                "set TMPDIR to a folder with more room"
            ) from error
        return offset

    def read(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(size)


class _KeptArray(LongArray):
    """Numbers, or text with no NUL in it, as blocks in a spool."""

    def __init__(self, spool: Spool) -> None:
        self._spool, self._length = spool, 0
        self._dtype = np.dtype(object)
        self._rows, self._offsets, self._sizes = array("q"), array("q"), array("q")  # by block

    def append(self, piece: Piece | list[str]) -> None:
        if isinstance(piece, list) or piece.dtype.hasobject:
            for start in range(0, len(piece), _TEXT_BLOCK_ROWS):
                cells = piece[start : start + _TEXT_BLOCK_ROWS]
                self._add("\0".join(cells).encode(), len(cells))
        else:
            self._dtype = piece.dtype
            self._add(piece.tobytes(), len(piece))

    def _add(self, data: bytes, rows: int) -> None:
        self._rows.append(self._length)
        self._offsets.append(self._spool.write(data))
        self._sizes.append(len(data))
        self._length += rows

    def read(self, start: int, stop: int) -> Piece:
        if start == stop:
            return np.empty(0, self._dtype)
        if self._dtype.hasobject:
            return np.array(self.joined(start, stop).split("\0"), object)
        width, parts = self._dtype.itemsize, []
        for block in self._blocks(start, stop):
            first = max(start - self._rows[block], 0) * width
            last = min((stop - self._rows[block]) * width, self._sizes[block])
            parts.append(self._spool.read(self._offsets[block] + first, last - first))
        return np.frombuffer(bytearray().join(parts), self._dtype)

    def joined(self, start: int, stop: int) -> str:
        blocks = self._blocks(start, stop)
        data = b"\0".join(self._spool.read(self._offsets[it], self._sizes[it]) for it in blocks)
        end = self._rows[blocks.stop] if blocks.stop < len(self._rows) else len(self)
        data = data.split(b"\0", start - self._rows[blocks.start])[-1]
        return data.rsplit(b"\0", end - stop)[0].decode()

    def _blocks(self, start: int, stop: int) -> range:
        return range(bisect_right(self._rows, start) - 1, bisect_left(self._rows, stop))
