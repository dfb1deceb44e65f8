"""The bridge's side of the Bangle.js 2 app beside this file: JSON lines over the Nordic UART.

The watch sends `[number, now_ms, [kind, ...]]`, and repeats it until the number is acknowledged.
"""

import msgspec
import numpy as np
from bleak import BleakClient

from sensegate.ble.clock import SensorClock
from sensegate.ble.reader import Device, Prompt, Reader, acceleration
from sensegate.core.channels import GRAVITY
from sensegate.core.samples import Samples
from sensegate.errors import RefusedError

TO_WATCH = "6e400002-b5a3-f393-e0a9-e50e24dcca9e"
FROM_WATCH = "6e400003-b5a3-f393-e0a9-e50e24dcca9e"

_MAX_LINE_BYTES = 1000
_MAX_WATCHED_S = 300  # coverage looks no further back
_WRITE_BYTES = 20  # what any link carries in one write


class _Message(msgspec.Struct, array_like=True):
    pass


class _Acceleration(_Message, tag="xyz"):
    first_ms: int
    last_ms: int
    milli_g: bytes  # x, y and z as int16, sample by sample


class _Heartbeat(_Message, tag="watched"):
    from_ms: int
    to_ms: int


class _Battery(_Message, tag="battery"):
    percent: int
    charging: bool


class _Ok(_Message, tag="ok"):
    event_id: str


class _Sos(_Message, tag="sos"):
    pass


_Any = _Acceleration | _Heartbeat | _Battery | _Ok | _Sos
_lines = msgspec.json.Decoder(tuple[int, int, _Any])


class Bangle(Reader):
    gives = "acceleration and its button"
    notifying = (FROM_WATCH,)
    if_quiet = "gone quiet: check that the sensegate app is open on it"

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self._clock = SensorClock()
        self._partial = b""
        self._taken: tuple[int, _Any] | None = None
        self._shown: Prompt | None = None
        # With the app closed, what is written would go to the watch's JavaScript console.
        self._app_heard = False

    async def start(self, client: BleakClient) -> None:
        self._partial, self._shown, self._app_heard = b"", None, False

    async def read(self, client: BleakClient, uuid: str, data: bytes, arrived: float) -> None:
        *lines, partial = (self._partial + data).split(b"\n")
        self._partial = partial[:_MAX_LINE_BYTES]
        for line in lines:
            try:
                number, now_ms, message = _lines.decode(line)
                self._clock.observe(now_ms / 1000, arrived)
                if (number, message) != self._taken:
                    self._take(message, arrived)
            except (ValueError, OverflowError, RefusedError):
                continue  # another app's line, or half of one from before the subscription
            if self._taken and number < self._taken[0]:
                self._shown = None  # the app has restarted
            self._taken, self._app_heard = (number, message), True
            await _write(client, {"ack": number})

    async def tick(self, client: BleakClient) -> None:
        if self._app_heard and (prompt := self.device.prompt()) != self._shown:
            self._shown = prompt
            await _write(client, {"prompt": prompt._asdict()})

    def _take(self, message: _Any, arrived: float) -> None:
        match message:
            case _Acceleration(first_ms, last_ms, milli_g):
                xyz = np.frombuffer(milli_g, "<i2").reshape(-1, 3) * (GRAVITY / 1000)
                t = np.linspace(self._unix(first_ms), self._unix(last_ms), len(xyz))
                self.device.publish(acceleration(t, xyz))
            case _Heartbeat(from_ms, to_ms):
                watched_s = min((to_ms - from_ms) / 1000, _MAX_WATCHED_S)
                self.device.publish(Samples({"watched_s": watched_s}, t=self._unix(to_ms)))
            case _Battery(percent, charging):
                self.device.publish(Samples({"battery": percent, "charging": charging}, t=arrived))
            case _Ok(event_id):
                self.device.command("ok", event_id)
            case _Sos():
                self.device.command("sos", None)

    def _unix(self, stamp_ms: int) -> float:
        return round(self._clock.unix(stamp_ms / 1000), 4)


async def _write(client: BleakClient, message: object) -> None:
    line = msgspec.json.encode(message) + b"\n"
    for start in range(0, len(line), _WRITE_BYTES):
        await client.write_gatt_char(TO_WATCH, line[start : start + _WRITE_BYTES], response=True)
