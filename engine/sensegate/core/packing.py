"""Structs that hold arrays, to MessagePack and back. Nothing in the bytes can run code."""

from array import array
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")


class Floats(array):  # type: ignore[type-arg]
    """Stored as a list of floats, and kept in a quarter of a list's memory."""


def _flatten(value: object) -> object:
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, (np.generic, Floats)):
        return value.tolist()
    raise TypeError(f"can't store a {type(value).__name__}")


def inflate(stored: Any) -> NDArray[Any]:
    """An array from its stored form."""
    dtype, shape, data = stored
    return np.frombuffer(data, dtype).reshape(shape).copy()


def _decode(kind: type, stored: Any) -> object:
    return Floats("d", stored) if kind is Floats else inflate(stored)


pack = msgspec.msgpack.Encoder(enc_hook=_flatten).encode


def unpack(data: bytes, schema: type[T]) -> T:
    return msgspec.msgpack.decode(data, type=schema, dec_hook=_decode)
