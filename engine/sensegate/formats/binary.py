"""The native payload's binary form, for microcontrollers. docs/devices.md gives the layout."""

import struct

import numpy as np

from sensegate.core.samples import Samples
from sensegate.errors import RefusedError
from sensegate.formats.limits import check_counts

MAGIC = b"SG"
VERSION = 1

_HEADER = struct.Struct("<2sBcfqf")  # magic, version, type, rate in Hz, t in µs, scale
_TYPES: dict[bytes, np.dtype[np.generic]] = {b"h": np.dtype("<i2"), b"f": np.dtype("<f4")}


def decode(payload: bytes) -> Samples:
    if len(payload) < _HEADER.size:
        raise RefusedError("shape", f"a binary payload's header has {_HEADER.size} bytes")
    _, version, code, rate_hz, t_us, scale = _HEADER.unpack_from(payload)
    if version != VERSION:
        raise RefusedError("version", f"binary format {version} is unknown; this is {VERSION}")
    if code not in _TYPES:
        raise RefusedError("type", "a binary payload's type is 'h' (int16) or 'f' (float32)")
    if not 0 < abs(scale) < np.inf:
        raise RefusedError("unit", "a binary payload's scale must be finite, and not zero")
    text, _, body = payload[_HEADER.size :].partition(b"\0")
    names = _names(text)
    count, rest = divmod(len(body), _TYPES[code].itemsize * len(names))
    if rest:
        raise RefusedError(
            "shape", f"{len(body)} bytes are not a whole number of samples of {names}"[:200]
        )
    check_counts(count)
    with np.errstate(invalid="ignore"):  # a signalling NaN is absent like any other
        values = np.frombuffer(body, _TYPES[code]).astype(np.float64) * scale
    return Samples(
        dict(zip(names, values.reshape(count, len(names)).T, strict=True)),
        t=t_us / 1e6 if t_us else None,
        rate_hz=rate_hz or None,
    )


def _names(text: bytes) -> list[str]:
    check_counts(1, text.count(b",") + 1)
    names = [name.strip() for name in text.decode("latin-1").split(",")]
    if len(set(names)) < len(names) or not all(n.isascii() and n.isidentifier() for n in names):
        raise RefusedError("shape", "channel names must be like 'x,y,z', ending in a zero byte")
    return names
