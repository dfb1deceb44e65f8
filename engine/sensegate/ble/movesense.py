"""Acceleration from a Movesense, over its GATT SensorData Protocol."""

import time

import numpy as np
from bleak import BleakClient

from sensegate.ble.clock import SamplePeriod, SensorClock
from sensegate.ble.reader import BATTERY_EVERY_S, Device, Reader, acceleration
from sensegate.core.samples import Samples
from sensegate.errors import RefusedError, SensegateError

COMMANDS = "34800001-7185-4d5d-b431-630e7050e8f0"
RESPONSES = "34800002-7185-4d5d-b431-630e7050e8f0"
RATE_HZ = 52

_SUBSCRIBE, _GET = 1, 4  # a command's first byte
_RESULT, _DATA = 1, 2  # a notification's
_STREAM, _RANGE, _BATTERY = 101, 102, 103  # the second byte of both: references of our choice
_OK = 200
_SAMPLE_BYTES = 12


class Movesense(Reader):
    gives = "acceleration"
    notifying = (RESPONSES,)
    quiet_s = 10.0

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self._clock, self._period = SensorClock(), SamplePeriod(RATE_HZ)
        self._battery_due = 0.0

    async def start(self, client: BleakClient) -> None:
        await _request(client, _SUBSCRIBE, _STREAM, f"/Meas/Acc/{RATE_HZ}")
        await _request(client, _GET, _RANGE, "/Meas/Acc/Config")  # the protocol can't set it
        self._battery_due = 0.0

    async def tick(self, client: BleakClient) -> None:
        if time.monotonic() >= self._battery_due:
            self._battery_due = time.monotonic() + BATTERY_EVERY_S
            await _request(client, _GET, _BATTERY, "/System/Energy/Level")

    async def read(self, client: BleakClient, uuid: str, data: bytes, arrived: float) -> None:
        if data[:2] == bytes([_DATA, _STREAM]):
            self._frame(data[2:], arrived)
        elif len(data) >= 4 and data[0] == _RESULT:
            self._result(data[1], int.from_bytes(data[2:4], "little"), data[4:], arrived)

    def _result(self, reference: int, status: int, body: bytes, arrived: float) -> None:
        if reference == _STREAM and status >= 400:
            raise SensegateError(f"it refused to send acceleration (status {status})")
        if status != _OK or not body:
            return
        if reference == _BATTERY:
            self.device.publish(Samples({"battery": body[0]}, t=arrived))
        elif reference == _RANGE and body[0] < 8:
            self.device.note(f"its range is {body[0]} g, which clips falls: set it to 8 g")

    def _frame(self, body: bytes, arrived: float) -> None:
        """The first sample's time in ms since boot, then x, y and z in m/s²."""
        count, rest = divmod(len(body) - 4, _SAMPLE_BYTES)
        if rest or count < 1:
            raise RefusedError("size", f"a frame of {len(body)} bytes holds no whole samples")
        first_s = int.from_bytes(body[:4], "little") / 1000
        offsets_s = np.arange(count) * self._period.measure(first_s, count)
        self._clock.observe(first_s + offsets_s[-1], arrived)
        with np.errstate(invalid="ignore"):  # a signalling NaN is absent like any other
            xyz = np.frombuffer(body, "<f4", offset=4).reshape(count, 3).astype(np.float64)
        self.device.publish(acceleration(self._clock.unix(first_s) + offsets_s, xyz))


async def _request(client: BleakClient, command: int, reference: int, path: str) -> None:
    request = bytes([command, reference]) + path.encode() + b"\0"
    await client.write_gatt_char(COMMANDS, request, response=True)
