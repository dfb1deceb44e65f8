"""Samples as a device sent them: named channels, and whatever it said about their times."""

import struct
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import starmap
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sensegate.core.channels import AXES, GRAVITY
from sensegate.errors import RefusedError

Array = NDArray[np.float64]
SINGLE = np.dtype(np.float32)

MIN_RATE_HZ = 1e-5
MAX_RATE_HZ = 192_000.0
MAX_STAMP_S = 1e11  # the year 5138; today in milliseconds is past it

_MAX_CACHED = 1000
_UNIT_SCALES = {"m/s2": 1.0, "m/s²": 1.0, "m/s^2": 1.0, "g": GRAVITY}


class Samples:
    """One message or one recording. NaN or None is an absent value.

    `t` is in seconds: a stamp for each sample, or the first sample's together with `rate_hz`, or
    None to go by arrival. `unit` is that of `x`, `y` and `z`: "m/s2" or "g".
    """

    __slots__ = ("channels", "rate_hz", "steady", "t", "values")

    channels: tuple[str, ...]
    values: Array  # [samples, channels]
    t: Array | None  # [samples]
    rate_hz: float | None
    steady: bool  # `t` is its first value and `rate_hz`, and so is known to be in order

    def __init__(
        self,
        channels: Mapping[str, ArrayLike],
        *,
        t: ArrayLike | None = None,
        rate_hz: float | None = None,
        unit: str = "m/s2",
    ) -> None:
        if rate_hz is not None and not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
            raise RefusedError("rate", f"rate must be from {MIN_RATE_HZ} to {MAX_RATE_HZ:g} Hz")
        scale = _UNIT_SCALES.get(unit.lower())
        if scale is None:
            raise RefusedError("unit", f"unit must be 'm/s2' or 'g', not {unit[:20]!r}")
        self.channels = tuple(channels)
        self.values = _table(channels)
        self.rate_hz = rate_hz
        self.steady = isinstance(t, (float, int))
        self.t = _stamps(t, rate_hz, len(self.values))
        if scale != 1.0:
            with np.errstate(over="ignore"):
                self.values *= [scale if name in AXES else 1.0 for name in self.channels]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | NDArray[np.bool_] | NDArray[np.intp]) -> Self:
        part = object.__new__(type(self))
        part.channels, part.rate_hz, part.steady = self.channels, self.rate_hz, False
        part.values = self.values[rows]
        part.t = None if self.t is None else self.t[rows]
        return part

    def __repr__(self) -> str:
        return f"<{len(self)} samples of {', '.join(self.channels)}>"

    def column(self, name: str) -> Array:
        """One channel, [samples]; all absent if the device didn't send it."""
        if name not in self.channels:
            return np.full(len(self), np.nan)
        return self.values[:, self.channels.index(name)]

    def select(self, names: Sequence[str]) -> Array:
        """The named channels in that order, [samples, names]."""
        if names == self.channels:
            return self.values
        return np.column_stack([self.column(name) for name in names])

    def stamps(self) -> Array:
        """Each sample's time, [samples]. With only a rate, they count from zero."""
        if self.t is not None:
            return self.t
        return np.arange(len(self)) / (self.rate_hz or 1.0)


def _table(channels: Mapping[str, ArrayLike]) -> Array:
    try:
        if (table := _plain_table([*channels.values()])).size and table.ndim <= 2:
            return table.T if table.ndim == 2 else table[None]
    except (TypeError, ValueError, OverflowError, IndexError, struct.error):
        pass  # below, each is named
    columns = [_numbers(name, values) for name, values in channels.items()]
    if not columns or not columns[0].size:
        raise RefusedError("empty", "there are no samples")
    if any(column.size != columns[0].size for column in columns):
        sizes = (f"{name[:32]!r} has {c.size}" for name, c in zip(channels, columns, strict=True))
        raise RefusedError("shape", f"channels differ in length: {', '.join(sizes)[:200]}")
    return np.array([column.ravel() for column in columns]).T


def _plain_table(columns: list[Any]) -> Array:
    """[channels, samples] or [channels]. `struct` reads a list twice as fast as NumPy does."""
    if type(columns[0]) is not list:
        return np.array(columns, np.float64)
    count = len(columns[0])
    packed = bytearray().join(starmap(_packer(count), columns))
    return np.ndarray((len(columns), count), np.float64, packed)


@lru_cache(maxsize=64)
def _packer(count: int) -> Callable[..., bytes]:
    return struct.Struct(f"{count}d").pack


def _numbers(name: str, values: ArrayLike) -> Array:
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise RefusedError("type", f"{name[:32]!r} must hold numbers") from error
    if array.ndim > 1:
        raise RefusedError("shape", f"{name[:32]!r} must be a number or a flat array")
    return array


def _stamps(t: ArrayLike | None, rate_hz: float | None, count: int) -> Array | None:
    if count > 1 and rate_hz is None and (t is None or np.ndim(t) == 0):
        raise RefusedError("rate", f"{count} samples need a rate, or a stamp for each")
    if t is None:
        return None
    if isinstance(t, float) and abs(t) < MAX_STAMP_S and count <= _MAX_CACHED:
        return _offsets(count, rate_hz or 1.0) + t
    stamps = _numbers("t", t)
    if not np.abs(stamps).max(initial=0.0) < MAX_STAMP_S:
        raise RefusedError("stamp", "t must be a finite number of seconds, not ms or ns")
    if stamps.ndim == 0:
        return stamps + np.arange(count) / (rate_hz or 1.0)
    if len(stamps) != count:
        raise RefusedError("shape", f"t has {len(stamps)} stamps for {count} samples")
    return stamps


@lru_cache(maxsize=64)
def _offsets(count: int, rate_hz: float) -> Array:
    return np.arange(count) / rate_hz


def energy(values: NDArray[np.floating]) -> float:
    """The sum of squares: the quickest way to learn that all values are finite, or small."""
    flat = values.ravel("K")  # as it lies in memory, or `vdot` would copy it twice
    return float(np.vdot(flat, flat))


def column_sums(values: NDArray[np.floating]) -> list[float]:
    """As a product with ones, which takes a quarter of the time that `sum` does on a few rows."""
    sums: list[float] = _ones(len(values), values.dtype).dot(values).tolist()
    return sums


@lru_cache(maxsize=64)
def _ones(count: int, dtype: np.dtype[np.floating]) -> NDArray[np.floating]:
    return np.ones(count, dtype)


def rounded(values: Array) -> Array:
    """To the model's single precision, which halves what has to be kept and stored."""
    if energy(values) < 1e70:
        return values.astype(np.float32)
    with np.errstate(over="ignore"):
        return values.astype(np.float32)
