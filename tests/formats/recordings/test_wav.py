import io
import struct
import wave

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sensegate.errors import SensegateError

TONE = 0.5 * np.sin(np.arange(160) / 3)


def pcm(width, microphones=1, rate_hz=16_000):
    """By Python's own writer. A second microphone is silent."""
    frames = np.zeros((len(TONE), microphones), np.int64)
    frames[:, 0] = np.round(TONE * 2 ** (8 * width - 1))
    frames += 128 * (width == 1)
    with wave.open(content := io.BytesIO(), "wb") as file:
        file.setparams((microphones, width, rate_hz, 0, "NONE", ""))
        for value in frames.ravel().tolist():
            file.writeframes(value.to_bytes(width, "little", signed=width > 1))
    return content.getvalue()


def riff(encoding, bits, data, extension=b"", size=None):
    header = struct.pack("<HHIIHH", encoding, 1, 16_000, 2000 * bits, bits // 8, bits) + extension
    chunks = b"LIST\3\0\0\0abc\0" + b"fmt " + struct.pack("<I", len(header)) + header
    chunks += b"data" + struct.pack("<I", len(data) if size is None else size) + data
    return b"RIFF" + struct.pack("<I", len(chunks) + 4) + b"WAVE" + chunks


SINGLES = TONE.astype("<f4").tobytes()
FILES = {
    **{f"{8 * width} bits": pcm(width) for width in (1, 2, 3, 4)},
    "float": riff(3, 32, SINGLES),
    "double": riff(3, 64, TONE.tobytes()),
    "extensible": riff(0xFFFE, 32, SINGLES, struct.pack("<HHIH14x", 22, 32, 4, 3)),
    "written to a pipe": riff(3, 32, SINGLES, size=0xFFFFFFFF),
    "never closed": riff(3, 32, SINGLES + b"\0", size=0),
}


@pytest.mark.parametrize("kind", FILES)
def test_any_encoding_is_audio_from_minus_one_to_one(read, kind):
    samples = read(FILES[kind])
    assert (samples.channels, samples.rate_hz) == (("audio",), 16_000)
    assert_allclose(samples.t, np.arange(160) / 16_000)
    assert_allclose(samples.column("audio"), TONE, atol=4e-3 if kind == "8 bits" else 2e-5)


def test_microphones_are_averaged(read):
    samples = read(pcm(2, microphones=2, rate_hz=44_100))
    assert samples.rate_hz == 44_100
    assert_allclose(samples.column("audio"), TONE / 2, atol=2e-5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (riff(7, 8, b"mu-law"), "compressed audio"),
        (pcm(2)[:30], "cut short"),
        (pcm(2)[:44], "has 0 samples"),
        (pcm(2, rate_hz=384_000), "sampled at 384000 Hz"),
        (b"fLaC\0\0", "convert it to WAV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause(read, content, message):
    with pytest.raises(SensegateError, match=message):
        read(content)
