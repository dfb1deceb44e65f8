"""A Polar, a Movesense and a Bangle.js on the virtual link, by their makers' descriptions."""

import asyncio
import struct
import time

import numpy as np
from bumble import gatt
from bumble.core import UUID

from sensegate.core.channels import GRAVITY
from tests.ble.radio import Peripheral


class Wearable(Peripheral):
    """`feel(t, xyz)` takes one frame's samples: seconds on its own clock, and m/s²."""

    def __init__(self, device):
        super().__init__(device)
        self.streaming, self.outbox = False, asyncio.Queue()
        self.task = asyncio.create_task(self._notify())

    async def _notify(self):
        while True:
            await self.device.notify_subscribers(*await self.outbox.get())

    async def sleep(self):
        self.streaming = False
        await super().sleep()

    async def wear(self, t, xyz):
        """A recording, sampled at this device's rate, and felt as its time passes."""
        grid = np.arange(0, t[-1] - t[0], 1 / self.rate_hz)
        values = np.column_stack([np.interp(grid, t - t[0], axis) for axis in xyz.T])
        started = time.monotonic()
        for end in range(self.frame, len(grid), self.frame):
            await asyncio.sleep(started + grid[end] - time.monotonic())
            rows = slice(end - self.frame, end)
            self.feel(grid[rows], values[rows].clip(-8 * GRAVITY, 7.99 * GRAVITY))


def packed(counts, block=8):
    """Polar's delta frames: a whole sample, then blocks of differences, lowest bit first."""
    data, deltas = counts[0].astype("<i2").tobytes(), np.diff(counts, axis=0)
    for start in range(0, len(deltas), block):
        values = deltas[start : start + block].ravel().tolist()
        width = max(max(abs(value).bit_length() for value in values) + 1, 2)
        bits = sum(value % (1 << width) << width * place for place, value in enumerate(values))
        data += bytes([width, len(values) // 3])
        data += bits.to_bytes(-(-width * len(values) // 8), "little")
    return data


class Polar(Wearable):
    # By model: the settings that it lists, its frames' type, and its scale if it gives one.
    MODELS = {  # noqa: RUF012
        "H10": ({0: [25, 50, 100, 200], 1: [16], 2: [2, 4, 8]}, 0x01, None),
        "Sense": ({0: [52], 1: [16], 2: [8], 4: [3]}, 0x80, 0.000244),
        "360": ({0: [50], 1: [16], 2: [8], 4: [3]}, 0x81, 1.0),
    }
    BOOT_S = 599_616_000  # 2019 in seconds since 2000, where an unset clock starts
    frame = 20

    def __init__(self, device, model):
        super().__init__(device)
        self.settings, self.frame_type, self.factor = self.MODELS[model]
        self.rate_hz, self.asked, self.on_charger = 52 if model == "Sense" else 50, {}, False
        pmd = "FB005C8{}-02E7-F387-1CAD-8ACD2D8DF0C8".format
        self.control = self.characteristic(pmd(1), "READ,WRITE,INDICATE", write=self._command)
        self.data = self.characteristic(pmd(2), "NOTIFY")
        self.serve(pmd(0), self.control, self.data)
        level = self.characteristic(UUID.from_16_bits(0x2A19), "READ", bytes([81]))
        device.add_service(gatt.Service(UUID.from_16_bits(0x180F), [level]))

    def _command(self, request):
        operation, status, body = request[0], 0, b""
        if operation == 1:
            for kind, values in self.settings.items():
                layout = f"<BB{len(values)}{'B' if kind == 4 else 'H'}"
                body += struct.pack(layout, kind, len(values), *values)
        elif operation == 2:
            status = self._start(request[2:])
            body = struct.pack("<BBf", 5, 1, self.factor) if self.factor else b""
        else:
            self.streaming = False
        response = bytes([0xF0, operation, request[1], status])
        response += b"" if status else b"\0" + body
        task = asyncio.ensure_future(self.device.indicate_subscribers(self.control, response))
        self.indicating = task

    def _start(self, settings):
        if self.on_charger or self.streaming:
            return 13 if self.on_charger else 6
        while settings:
            size = 1 if settings[0] == 4 else 2
            self.asked[settings[0]] = int.from_bytes(settings[2 : 2 + size], "little")
            settings = settings[2 + size :]
        self.streaming = all(self.asked.get(kind) in each for kind, each in self.settings.items())
        return 0 if self.streaming else 5

    def feel(self, t, xyz):
        if not self.streaming:
            return
        per_g = 1 / self.factor if self.frame_type == 0x80 else 1000
        counts = np.round(xyz / GRAVITY * per_g).clip(-32768, 32767).astype(int)
        body = packed(counts) if self.frame_type & 0x80 else counts.astype("<i2").tobytes()
        stamp_ns = self.BOOT_S * 10**9 + round(t[-1] * 1e9)
        frame = struct.pack("<BQB", 2, stamp_ns, self.frame_type) + body
        self.outbox.put_nowait((self.data, frame))


class Movesense(Wearable):
    rate_hz, frame = 53.7, 4  # its "52 Hz" is its sensor chip's own oscillator

    def __init__(self, device, range_g=8):
        super().__init__(device)
        self.resources = {b"/System/Energy/Level": 72, b"/Meas/Acc/Config": range_g}
        gsp = "3480{}-7185-4d5d-b431-630e7050e8f0".format
        commands = self.characteristic(gsp("0001"), "WRITE", write=self._command)
        self.responses = self.characteristic(gsp("0002"), "NOTIFY")
        self.serve(gsp("2252"), commands, self.responses)

    def _command(self, request):
        command, reference, path = request[0], request[1], request[2:].rstrip(b"\0")
        status, body = 404, b""
        if (command, path) == (1, b"/Meas/Acc/52"):
            status, self.reference, self.streaming = 200, reference, True
        elif command == 4 and path in self.resources:
            status, body = 200, bytes([self.resources[path]])
        self.outbox.put_nowait((self.responses, struct.pack("<BBH", 1, reference, status) + body))

    def feel(self, t, xyz):
        if self.streaming:
            head = struct.pack("<BBI", 2, self.reference, 5000 + round(t[0] * 1000))
            self.outbox.put_nowait((self.responses, head + xyz.astype("<f4").tobytes()))


class Bangle(Wearable):
    rate_hz, frame = 25, 5

    def __init__(self, device, watch):
        super().__init__(device)
        self.watch = watch
        uart = "6e40000{}-b5a3-f393-e0a9-e50e24dcca9e".format
        received = self.characteristic(uart(2), "WRITE", write=self._received)
        self.sent = self.characteristic(uart(3), "NOTIFY")
        self.serve(uart(1), received, self.sent)
        device.on("connection", self._connected)

    def _connected(self, connection):
        connection.on("disconnection", lambda _: self.do(["link", False]))
        self.do(["link", True])

    def _received(self, data):
        self.streaming = True
        self.do(["data", data.decode()])

    def do(self, *actions):
        self._send(self.watch.do(*actions))

    def feel(self, t, xyz):
        self._send(self.watch.feel(t, xyz))

    def _send(self, text):
        for start in range(0, len(text), 20):
            self.outbox.put_nowait((self.sent, text[start : start + 20].encode()))
