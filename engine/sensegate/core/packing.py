"""Structs that hold arrays, to MessagePack and back. Nothing in the bytes can run code."""

from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")


def _flatten(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    raise TypeError(f"can't store a {type(value).__name__}")


def inflate(stored: Any) -> NDArray[Any]:
    """An array from its stored form."""
    dtype, shape, data = stored
    return np.frombuffer(data, dtype).reshape(shape).copy()


pack = msgspec.msgpack.Encoder(enc_hook=_flatten).encode


def unpack(data: bytes, schema: type[T]) -> T:
    return msgspec.msgpack.decode(data, type=schema, dec_hook=lambda _, each: inflate(each))
