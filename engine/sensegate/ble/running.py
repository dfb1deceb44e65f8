"""Foot pods and straps: the standard Running Speed and Cadence and Heart Rate services."""

import math
import struct
from dataclasses import dataclass

from bleak import BleakClient
from bleak.uuids import normalize_uuid_16

from sensegate.ble.reader import Device, Reader
from sensegate.core.samples import Samples
from sensegate.errors import RefusedError
from sensegate.pipelines.bluetooth import Counts

_HAS_LENGTH, _RUNNING = 0b001, 0b100
_WIDE, _CONTACT_BITS, _NO_CONTACT = 0b001, 0b110, 0b100

_MOVING_SPEED = 0.5
_LONGEST_WALKING_STEP_M = 1.05
_LONGEST_STEP_M = 2.6
_RUNNING_CADENCE = 120
_SURE_VOTES, _MOST_VOTES = 3, 60


class StrapReader(Reader):
    gives = "heart rate"
    notifying = (normalize_uuid_16(0x2A37),)

    async def read(self, client: BleakClient, uuid: str, data: bytes, arrived: float) -> None:
        if channels := heart_rate(data):
            self.device.publish(Samples(channels, t=arrived))


class FootPodReader(Reader):
    gives = "speed and cadence"
    notifying = (normalize_uuid_16(0x2A53),)

    def __init__(self, device: Device, counts: Counts) -> None:
        super().__init__(device)
        self._pod = FootPod(counts)

    async def read(self, client: BleakClient, uuid: str, data: bytes, arrived: float) -> None:
        channels = self._pod.read(data)
        if "cadence" in channels and self._pod.steps_a_count == 2:
            self.device.note("counts one foot, so its cadence is doubled")
        self.device.publish(Samples(channels, t=arrived))


def heart_rate(data: bytes) -> dict[str, float]:
    """Nothing while the strap is off the skin."""
    (flags,) = _unpack("<B", data)
    (bpm,) = _unpack("<xH" if flags & _WIDE else "<xB", data)
    return {"heart_rate": bpm} if bpm and flags & _CONTACT_BITS != _NO_CONTACT else {}


@dataclass
class FootPod:
    """One pod. Some count both feet's steps and some one foot's strides, and none says which.

    With `auto`, cadence is held back until a few readings agree.
    """

    counts: Counts = "auto"
    votes: int = 0  # for steps, less those for strides
    steps_a_count: int | None = None

    def read(self, data: bytes) -> dict[str, float]:
        flags, speed, count = _unpack("<BHB", data)
        length_m = _unpack("<4xH", data)[0] / 100 if flags & _HAS_LENGTH else 0.0
        channels = {"speed": speed / 256}
        self._learn(channels["speed"], count, running=bool(flags & _RUNNING))
        if not count:
            return channels | {"cadence": 0.0}
        if self.steps_a_count:
            channels["cadence"] = count * self.steps_a_count
            if length_m:
                # The length may be of one step or of two, whatever the cadence counts.
                step_m = channels["speed"] * 60 / channels["cadence"]
                two = length_m > 1.5 * step_m if speed else self.steps_a_count == 2
                channels["stride"] = length_m / 2 if two else length_m
        return channels

    def _learn(self, speed: float, count: int, *, running: bool) -> None:
        if self.counts != "auto":
            self.steps_a_count = 1 if self.counts == "steps" else 2
            return
        self.votes += _vote(speed, count, running=running)
        self.votes = max(-_MOST_VOTES, min(self.votes, _MOST_VOTES))
        if abs(self.votes) >= _SURE_VOTES:
            self.steps_a_count = 1 if self.votes > 0 else 2


def _vote(speed: float, count: int, *, running: bool) -> int:
    """1 if the count looks like steps, -1 if like strides, and 0 if it can't be told."""
    length_m = speed * 60 / count if count and speed >= _MOVING_SPEED else math.nan
    if count >= _RUNNING_CADENCE:
        return -1 if length_m > _LONGEST_STEP_M else 1
    if math.isnan(length_m):
        return -1 if running and count else 0
    return -1 if length_m > _LONGEST_WALKING_STEP_M else 1


def _unpack(layout: str, data: bytes) -> tuple[int, ...]:
    if len(data) < struct.calcsize(layout):
        raise RefusedError("size", f"a measurement of {len(data)} bytes is cut short")
    return struct.unpack_from(layout, data)
