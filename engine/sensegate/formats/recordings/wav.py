"""WAV audio as the channel `audio`. Python's `wave` reads neither float nor extensible files."""

import struct

import numpy as np

from sensegate.core.samples import MAX_RATE_HZ, Array
from sensegate.errors import SensegateError
from sensegate.formats.recordings.archives import Content
from sensegate.formats.recordings.spool import LongArray, Piece, Spool, SpooledSamples

MAX_MICROPHONES = 64

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_BITS = {_PCM: (8, 16, 24, 32), _FLOAT: (32, 64)}
_CHUNK = struct.Struct("<4sI")
_FORMAT = struct.Struct("<HHIIHH")  # encoding, channels, rate, bytes a second, and a frame, bits
_MAX_CHUNKS = 1000


def is_wav(content: bytes) -> bool:
    return content[:4] == b"RIFF" and content[8:12] == b"WAVE"


def read_wav(content: Content, spool: Spool) -> SpooledSamples:
    """From -1 to 1, stamped from 0. Several microphones are averaged."""
    source = content.source
    chunks = _chunks(spool.keep(np.frombuffer(chunk, np.uint8) for chunk in content.chunks()))
    header = chunks[b"fmt "][:64].load().tobytes() if b"fmt " in chunks else b""
    if len(header) < _FORMAT.size or b"data" not in chunks:
        raise SensegateError(f"{source} is a WAV file that is damaged or cut short")
    encoding, microphones, rate_hz, _, _, bits = _FORMAT.unpack_from(header)
    if encoding == _EXTENSIBLE:
        encoding = int.from_bytes(header[24:26], "little")
    if bits not in _BITS.get(encoding, ()) or not microphones:
        raise SensegateError(f"{source} is compressed audio; save it as 16-bit PCM WAV")
    if microphones > MAX_MICROPHONES:
        raise SensegateError(f"{source} is over the limit of {MAX_MICROPHONES} microphones")
    if not 0 < rate_hz <= MAX_RATE_HZ:
        raise SensegateError(f"{source} is sampled at {rate_hz} Hz, not 1 to {MAX_RATE_HZ:g}")
    data, frame_bytes = chunks[b"data"], microphones * bits // 8
    if not (count := len(data) // frame_bytes):
        raise SensegateError(f"{source} has 0 samples")

    @np.errstate(all="ignore")
    def audio(start: int, stop: int) -> Piece:
        values = _values(data.read(start * frame_bytes, stop * frame_bytes), encoding, bits // 8)
        return np.asarray(values.reshape(-1, microphones).mean(axis=1).clip(-1, 1))

    t = LongArray(count, np.arange) / rate_hz
    return SpooledSamples(t, {"audio": LongArray(count, audio)}, float(rate_hz))


def _chunks(content: LongArray) -> dict[bytes, LongArray]:
    chunks: dict[bytes, LongArray] = {}
    at = 12
    for _ in range(_MAX_CHUNKS):
        if at + _CHUNK.size > len(content):
            break
        name, size = _CHUNK.unpack(content.read(at, at + _CHUNK.size).tobytes())
        at += _CHUNK.size
        # A recorder that was killed never wrote the size, and one over 4 GiB doesn't fit.
        if name == b"data" and (size in (0, 0xFFFFFFFF) or len(content) >= 2**32):
            size = len(content)
        chunks.setdefault(name, content[at : at + size])
        at += size + size % 2
    return chunks


def _values(data: Piece, encoding: int, width: int) -> Array:
    if encoding == _FLOAT:
        return data.view(f"<f{width}").astype(np.float64)
    if width == 1:  # the only unsigned one
        return (data - 128.0) / 128
    widened = np.zeros((len(data) // width, 4), np.uint8)
    widened[:, 4 - width :] = data.reshape(-1, width)
    return np.asarray(widened.view("<i4")[:, 0] / 2.0**31)
