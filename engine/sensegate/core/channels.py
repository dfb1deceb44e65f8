"""The standard channels: their units, and the values that a working sensor can give."""

from collections.abc import Sequence
from typing import NamedTuple

from sensegate.model.manifest import Feature

GRAVITY = 9.80665
AXES = ("x", "y", "z")
GYRO_AXES = ("gx", "gy", "gz")
DEVICE_CHANNELS = ("battery", "charging", "worn")  # about the device itself, for any pipeline


class Channel(NamedTuple):
    unit: str
    low: float
    high: float


CHANNELS = {
    **dict.fromkeys(AXES, Channel("m/s²", -400.0, 400.0)),
    # Wide enough for a model that was trained on degrees a second, or on a chip's raw counts.
    **dict.fromkeys(GYRO_AXES, Channel("rad/s", -40_000.0, 40_000.0)),
    "audio": Channel("", -1.0, 1.0),
    "temperature": Channel("°C", -40.0, 60.0),
    "humidity": Channel("%", 0.0, 100.0),
    "light": Channel("lux", 0.0, 200_000.0),
    "co2": Channel("ppm", 100.0, 40_000.0),
    "motion": Channel("", 0.0, 1.0),  # 1 while a motion sensor is triggered
    "cadence": Channel("steps/min", 0.0, 320.0),
    "stride": Channel("m", 0.0, 4.0),
    "speed": Channel("m/s", 0.0, 15.0),
    "heart_rate": Channel("bpm", 0.0, 260.0),
    "altitude": Channel("m", -500.0, 9_000.0),
}

_UNKNOWN = Channel("", -1e12, 1e12)  # its square still fits a float32


def pulse_columns(channels: Sequence[str]) -> tuple[int, ...]:
    """Those that may rise and fall again between two steps, and must still be seen."""
    return tuple(index for index, name in enumerate(channels) if name == "motion")


def limits(feature: Feature) -> tuple[float, float]:
    """The lowest and highest value that may reach a model."""
    channel = CHANNELS.get(feature.name, _UNKNOWN)
    return feature.limits or (channel.low, channel.high)
