"""A queue of samples in flat bytes.

Every message of every device is added to a few queues and cut off them again. On so few samples,
each such step costs NumPy about ten times what it costs a `bytearray`.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec import Struct

from sensegate.core.samples import SINGLE, Array
from sensegate.model.bundle import Tensor

TIME_BYTES = 8


class SampleBuffer(Struct, array_like=True, gc=False):
    """In order of time. Whatever it gives out is a copy."""

    t: bytearray = bytearray()  # doubles
    values: bytearray = bytearray()  # singles, a sample at a time

    def __len__(self) -> int:
        return len(self.t) // TIME_BYTES

    @property
    def columns(self) -> int:
        """It must hold a sample."""
        return len(self.values) * TIME_BYTES // len(self.t) // SINGLE.itemsize

    def add(self, t: Array, values: Array | Tensor) -> None:
        """`t [samples]`, `values [samples, columns]`"""
        self.t += t.tobytes()
        self.values += values.astype(SINGLE, copy=False).tobytes()

    def time(self, index: int) -> float:
        return memoryview(self.t).cast("d")[index]

    def count_before(self, t: float) -> int:
        return bisect_left(memoryview(self.t).cast("d"), t)

    def oldest(self, count: int) -> Self:
        size = count * TIME_BYTES
        return type(self)(self.t[:size], self.values[: size * len(self.values) // len(self.t)])

    def drop(self, count: int) -> None:
        """Forget that many of the oldest samples. Fewer than none is none."""
        if count > 0:
            size = count * TIME_BYTES
            del self.values[: size * len(self.values) // len(self.t)]
            del self.t[:size]

    def pop(self, count: int, columns: int) -> tuple[Array, Array]:
        """Take out the oldest samples: [count], [count, columns]."""
        t, values = self.t[: count * TIME_BYTES], self.values[: count * columns * SINGLE.itemsize]
        del self.t[: len(t)], self.values[: len(values)]
        return np.frombuffer(t), np.ndarray((count, columns), SINGLE, values)

    def arrays(self, columns: int) -> tuple[Array, Tensor]:
        """[samples], [samples, columns]"""
        shape = len(self.t) // TIME_BYTES, columns
        return np.frombuffer(self.t[:]), np.ndarray(shape, SINGLE, self.values[:])


def side_by_side(buffers: Sequence[SampleBuffer], length: int) -> tuple[Array, Tensor]:
    """[buffers, length], [buffers, length, columns]. A shorter one repeats its last sample."""
    columns = buffers[0].columns
    row_bytes = columns * SINGLE.itemsize
    times: list[bytearray] = []
    values: list[bytearray] = []
    for buffer in buffers:
        lacking = length - len(buffer.t) // TIME_BYTES
        times += buffer.t, buffer.t[-TIME_BYTES:] * lacking
        values += buffer.values, buffer.values[-row_bytes:] * lacking
    shape = len(buffers), length
    return (
        np.ndarray(shape, np.float64, b"".join(times)),
        np.ndarray((*shape, columns), SINGLE, b"".join(values)),
    )
