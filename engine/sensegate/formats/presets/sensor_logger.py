"""Sensor Logger: batches of readings from a phone's sensors, and from its watch."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from sensegate.core.channels import AXES, GRAVITY, GYRO_AXES
from sensegate.core.samples import MAX_STAMP_S, Array
from sensegate.errors import RefusedError
from sensegate.formats.limits import check_counts, parse_json
from sensegate.formats.message import Message, Part, Reading, Rows, from_rows
from sensegate.formats.status_channels import status_value

_WRIST = [f"{part}{axis}" for part in ("acceleration", "gravity") for axis in "XYZ"]
_WRIST_ROTATION = [f"rotationRate{axis}" for axis in "XYZ"]


class _Entry(Struct):
    name: str
    time: float = np.nan  # Unix nanoseconds
    values: Any = None


class _Batch(Struct, rename="camel"):
    device_id: str
    payload: list[Any]


_Sensors = defaultdict[str, list[_Entry]]
_Table = tuple[Array, Array]  # seconds in order, [entries], and values, [entries, channels]
_Reader = Callable[[_Sensors], _Table]


def decode(message: Message) -> list[Part]:
    """Each sensor is read by itself, so that a bad one costs no other its readings."""
    try:
        batch = msgspec.convert(parse_json(message.payload), _Batch)
    except msgspec.ValidationError as error:
        raise RefusedError("type", f"not a Sensor Logger batch: {error}") from error
    check_counts(len(batch.payload))
    sensors, refusals = _by_sensor(batch.payload)
    readings = []
    for suffix, readers in _READINGS:
        rows: Rows = {}
        for channels, read in readers.items():
            try:
                _add(rows, channels, *read(sensors))
            except RefusedError as refusal:
                refusals.append(refusal)
        if rows:
            readings.append(Reading(from_rows(rows), batch.device_id, suffix))
    return [*readings, *refusals]


def _by_sensor(payload: list[Any]) -> tuple[_Sensors, list[RefusedError]]:
    sensors: _Sensors = defaultdict(list)
    refusals = []
    for fields in payload:
        try:
            entry = msgspec.convert(fields, _Entry)
            sensors[entry.name.lower().replace(" ", "")].append(entry)
        except msgspec.ValidationError as error:
            refusals = [RefusedError("type", f"not a Sensor Logger reading: {error}")]
    return sensors, refusals


def _total_acceleration(sensors: _Sensors) -> _Table:
    """The app's `accelerometer` leaves gravity out. Only Android also sends the sum."""
    if sensors["totalacceleration"] or not sensors["accelerometer"]:
        return _table(sensors["totalacceleration"], AXES)
    if not sensors["gravity"]:
        raise RefusedError(
            "gravity", "the phone's accelerometer lacks gravity: switch on Gravity in Sensor Logger"
        )
    t, linear = _table(sensors["accelerometer"], AXES)
    gravity_t, gravity = _table(sensors["gravity"], AXES)
    return t, linear + np.column_stack([np.interp(t, gravity_t, axis) for axis in gravity.T])


def _wrist_acceleration(sensors: _Sensors) -> _Table:
    t, motion = _table(sensors["wristmotion"], _WRIST)
    linear, gravity = motion[:, :3], motion[:, 3:]
    in_g = np.abs(gravity).max(axis=1, keepdims=True) < 2  # gravity's own size gives the unit
    return t, (linear + gravity) * np.where(in_g, GRAVITY, 1.0)


def _wrist_rotation(sensors: _Sensors) -> _Table:
    t, rotation = _table(sensors["wristmotion"], _WRIST_ROTATION)
    sent = ~np.isnan(rotation).all(axis=1)
    return t[sent], rotation[sent]


def _location(sensor: str) -> _Reader:
    def read(sensors: _Sensors) -> _Table:
        t, values = _table(sensors[sensor], ["speed", "altitude"])
        values[values[:, 0] < 0, 0] = np.nan  # the app's mark for an invalid speed
        return t, values

    return read


def _battery(sensors: _Sensors) -> _Table:
    """The level is a fraction, or -1 if unknown. The state `full` means still plugged in."""
    t, level = _table(sensors["battery"], ["batteryLevel"])
    percent = np.where((level >= 0) & (level <= 1), level * 100, np.nan)
    states = [status_value(entry.values.get("batteryState")) for entry in sensors["battery"]]
    return t, np.column_stack([percent, np.array(states, float)])


def _as_sent(sensor: str, keys: Sequence[str]) -> _Reader:
    return lambda sensors: _table(sensors[sensor], keys)


def _table(entries: list[_Entry], keys: Sequence[str]) -> _Table:
    entries.sort(key=lambda entry: entry.time)
    try:
        values = np.array([[entry.values.get(key) for key in keys] for entry in entries], float)
        values = values.reshape(len(entries), len(keys))
    except (AttributeError, TypeError, ValueError, OverflowError) as error:
        raise RefusedError("type", f"the values {', '.join(keys)} must be numbers") from error
    values[~(np.abs(values) < 1e30)] = np.nan  # so that no sum overflows
    t = np.array([entry.time for entry in entries]) / 1e9
    if not (np.abs(t) < MAX_STAMP_S).all():
        raise RefusedError("stamp", f"each reading of {', '.join(keys)} needs its time in ns")
    return t, values


def _add(rows: Rows, channels: Sequence[str], t: Array, values: Array) -> None:
    for stamp, row in zip(t.tolist(), values.tolist(), strict=True):
        rows.setdefault(stamp, {}).update(zip(channels, row, strict=True))


# Each entry makes one reading, for the device with that suffix: the watch moves apart from the
# phone. A gyroscope has its own, so that a pipeline which doesn't use it never handles it.
_READINGS: list[tuple[str, dict[tuple[str, ...], _Reader]]] = [
    (
        "",
        {
            AXES: _total_acceleration,
            ("speed", "altitude"): _location("location"),
            ("light",): _as_sent("light", ["lux"]),
        },
    ),
    ("", {GYRO_AXES: _as_sent("gyroscope", AXES)}),
    ("", {("battery", "charging"): _battery}),
    (
        "-watch",
        {
            AXES: _wrist_acceleration,
            ("speed", "altitude"): _location("watchlocation"),
            ("heart_rate",): _as_sent("heartrate", ["bpm"]),
        },
    ),
    ("-watch", {GYRO_AXES: _wrist_rotation}),
]
