"""Limits on one message's size and shape. Each is far above real use."""

import re
from typing import Any

import msgspec
import numpy as np

from sensegate.errors import RefusedError

MAX_PAYLOAD_BYTES = 1_000_000
MAX_SAMPLES = 50_000
MAX_CHANNELS = 128
MAX_VALUES = 1_000_000  # samples times channels, absent ones included
MAX_NESTING = 16
MAX_DEVICES = 64

# An unterminated string matches to the end, so that no byte is scanned twice.
_STRING = rb'"(?:[^"\\]++|\\.)*+"?'
_STRINGS = re.compile(_STRING, re.DOTALL)
_NON_FINITE = re.compile(
    rb"(%b)|-?\b(?:nan|inf|infinity|none)\b" % _STRING, re.DOTALL | re.IGNORECASE
)
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], dtype=np.int8)


def check_counts(samples: int, channels: int = 1) -> None:
    if samples > MAX_SAMPLES:
        raise RefusedError("size", f"{samples} samples are over the limit of {MAX_SAMPLES}")
    if channels > MAX_CHANNELS:
        raise RefusedError("size", f"{channels} channels are over the limit of {MAX_CHANNELS}")
    if samples * channels > MAX_VALUES:
        raise RefusedError("size", f"samples times channels are over the limit of {MAX_VALUES}")


def parse_json(payload: bytes) -> Any:
    """Any JSON within the nesting limit. A bare NaN, Infinity or None is read as null."""
    _check_nesting(payload)
    try:
        try:
            return msgspec.json.decode(payload)
        except msgspec.DecodeError:
            return msgspec.json.decode(_NON_FINITE.sub(lambda found: found[1] or b"null", payload))
    except ValueError as error:
        raise RefusedError("json", f"not valid JSON: {error}") from error


def _check_nesting(payload: bytes) -> None:
    if payload.count(b"[") + payload.count(b"{") <= MAX_NESTING:
        return
    structure = np.frombuffer(_STRINGS.sub(b"", payload), dtype=np.uint8)
    if _STEPS[structure].cumsum(dtype=np.int32).max(initial=0) > MAX_NESTING:
        raise RefusedError("nesting", f"JSON is nested over the limit of {MAX_NESTING} levels")
