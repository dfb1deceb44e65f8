"""Garmin's FIT format, which most sport watches write."""

import io
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from sensegate.core.samples import Samples
from sensegate.errors import SensegateError
from sensegate.formats.recordings.archives import Content
from sensegate.formats.recordings.track import Track

MAX_BYTES = 16 * 2**20  # about 100 hours

_EPOCH_S = 631_065_600  # the end of 1989
_FIRST_DATE = 0x10000000  # a smaller stamp counts from when the watch was switched on
_SEMICIRCLE = 180 / 2**31

# Where two fields give one channel, the later one is used.
_FIELDS = {
    "cadence": ("cadence", 1.0),
    "speed": ("speed", 1.0),
    "enhanced_speed": ("speed", 1.0),
    "step_length": ("stride", 0.001),
    "heart_rate": ("heart_rate", 1.0),
    "altitude": ("altitude", 1.0),
    "enhanced_altitude": ("altitude", 1.0),
    "distance": ("distance", 1.0),
    "position_lat": ("latitude", _SEMICIRCLE),
    "position_long": ("longitude", _SEMICIRCLE),
}


def is_fit(content: bytes) -> bool:
    return content[8:12] == b".FIT"


def read_fit(content: Content) -> Samples:
    source, file = content.source, io.BytesIO()
    for chunk in content.chunks():
        if content.bytes_read > MAX_BYTES:
            raise SensegateError(f"{source} is over the limit of {MAX_BYTES >> 20} MiB for FIT")
        file.write(chunk)
    file.seek(0)
    track = Track(source)
    sessions: list[tuple[float, str]] = []
    resumed = False
    for name, fields in _messages(file, source):
        if name == "record":
            track.add(_point(fields) | {"t": _stamp(fields.get("timestamp")), "resumed": resumed})
            resumed = False
            if not len(track) % 1000:
                content.progress(source, file.tell() / content.bytes_read)
        elif name == "event" and fields.get("event") == "timer":
            resumed |= fields.get("event_type") == "start"
        elif name == "session":
            sessions.append((_stamp(fields.get("start_time")), str(fields.get("sport", ""))))
    # Sessions may be written before or after their records.
    starts, sports = zip(*sorted(sessions) or [(0.0, "")], strict=True)
    session = np.searchsorted(starts[1:], track.stamps(), side="right")
    return track.samples([sports[index] for index in session])


def _messages(file: io.BytesIO, source: str) -> Iterator[tuple[str, dict[str, Any]]]:
    import fitdecode  # its profile is large, and the daemon never needs it

    try:
        for frame in fitdecode.FitReader(
            file,
            processor=None,
            check_crc=fitdecode.CrcCheck.RAISE,
            error_handling=fitdecode.ErrorHandling.IGNORE,  # Coros gives some fields odd sizes
        ):
            if frame.frame_type == fitdecode.FIT_FRAME_DATA:
                # An add-on's field may borrow a standard name, with another unit.
                own = (it for it in frame.fields if not (it.field_def and it.field_def.is_dev))
                yield frame.name, {it.name: it.value for it in own if it.value is not None}
    except Exception as error:  # on a damaged file, the library fails in many ways
        cause = "cut short" if isinstance(error, fitdecode.FitEOFError) else "damaged"
        raise SensegateError(f"{source} is {cause}; export it again ({error!r})") from error


def _point(fields: dict[str, Any]) -> dict[str, float]:
    point = {
        name: fields[key] * scale
        for key, (name, scale) in _FIELDS.items()
        if isinstance(fields.get(key), int | float)
    }
    if "cadence" in point and isinstance(fraction := fields.get("fractional_cadence"), float):
        point["cadence"] += fraction
    return point


def _stamp(value: object) -> float:
    if not isinstance(value, int):
        return math.nan
    return value + (_EPOCH_S if value >= _FIRST_DATE else 0)
