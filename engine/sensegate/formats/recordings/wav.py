"""WAV audio as the channel `audio`. Python's `wave` reads neither float nor extensible files."""

import struct

import numpy as np

from sensegate.core.samples import Array, Samples
from sensegate.errors import RefusedError, SensegateError

MAX_SAMPLES = 60_000_000  # an hour at 16 kHz

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_BITS = {_PCM: (8, 16, 24, 32), _FLOAT: (32, 64)}
_CHUNK = struct.Struct("<4sI")
_FORMAT = struct.Struct("<HHIIHH")  # encoding, channels, rate, bytes a second, and a frame, bits
_MAX_CHUNKS = 1000


def is_wav(content: bytes) -> bool:
    return content[:4] == b"RIFF" and content[8:12] == b"WAVE"


def read_wav(content: bytes, source: str) -> Samples:
    """From -1 to 1, stamped from 0. Several microphones are averaged."""
    chunks = _chunks(memoryview(content))
    if len(header := chunks.get(b"fmt ", b"")) < _FORMAT.size or b"data" not in chunks:
        raise SensegateError(f"{source} is a WAV file that is damaged or cut short")
    encoding, microphones, rate_hz, _, _, bits = _FORMAT.unpack_from(header)
    if encoding == _EXTENSIBLE:
        encoding = int.from_bytes(header[24:26], "little")
    if bits not in _BITS.get(encoding, ()) or not microphones:
        raise SensegateError(f"{source} is compressed audio; save it as 16-bit PCM WAV")
    frame_bytes = microphones * bits // 8
    count = len(chunks[b"data"]) // frame_bytes
    if not 0 < count * microphones <= MAX_SAMPLES:
        raise SensegateError(f"{source} has {count * microphones} samples, not 1 to {MAX_SAMPLES}")
    with np.errstate(all="ignore"):
        values = _values(chunks[b"data"][: count * frame_bytes], encoding, bits // 8)
        audio = values.reshape(count, microphones).mean(axis=1).clip(-1, 1)
    try:
        return Samples({"audio": audio}, t=0.0, rate_hz=float(rate_hz))
    except RefusedError as error:
        raise SensegateError(f"{source} is sampled at {rate_hz} Hz, but the {error}") from error


def _chunks(content: memoryview) -> dict[bytes, memoryview]:
    chunks: dict[bytes, memoryview] = {}
    at = 12
    for _ in range(_MAX_CHUNKS):
        if at + _CHUNK.size > len(content):
            break
        name, size = _CHUNK.unpack_from(content, at)
        at += _CHUNK.size
        if name == b"data" and not size:  # a recorder that was killed never wrote the size
            size = len(content)
        chunks.setdefault(name, content[at : at + size])
        at += size + size % 2
    return chunks


def _values(data: memoryview, encoding: int, width: int) -> Array:
    if encoding == _FLOAT:
        return np.frombuffer(data, f"<f{width}").astype(np.float64)
    if width == 1:  # the only unsigned one
        return (np.frombuffer(data, np.uint8) - 128.0) / 128
    widened = np.zeros((len(data) // width, 4), np.uint8)
    widened[:, 4 - width :] = np.frombuffer(data, np.uint8).reshape(-1, width)
    return np.asarray(widened.view("<i4")[:, 0] / 2.0**31)
