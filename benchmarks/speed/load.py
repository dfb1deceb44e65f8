"""A load generator that costs little: ready-made packets on one raw MQTT 3.1.1 connection."""

import select
import socket
import struct
import time

from sensegate.formats import native
from sensegate.mqtt.packets import Wire


def _packet(kind, body):
    length, size = b"", len(body)
    while size > 0x7F:
        length, size = length + bytes([size & 0x7F | 0x80]), size >> 7
    return bytes([kind]) + length + bytes([size]) + body


def _text(text):
    return struct.pack("!H", len(text)) + text.encode()


class Generator:
    """It also hears every event, and notes when."""

    def __init__(self, port):
        self.heard = []  # (time, payload)
        self._mid = 0
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setblocking(False)
        self._wire = Wire(self._socket, v5=False)
        self.send(_packet(0x10, _text("MQTT") + b"\x04\x02\x00\x00" + _text("")))
        self.send(_packet(0x82, b"\x00\x01" + _text("sensegate/event/#") + b"\x00"))

    def packet(self, device, samples):
        """A QoS 1 PUBLISH."""
        self._mid = self._mid % 65535 + 1
        header = _text(f"sensegate/in/fall/{device}") + struct.pack("!H", self._mid)
        return _packet(0x32, header + native.encode(samples))

    def send(self, data):
        for start in range(0, len(data), 1 << 18):
            self._wire.send(data[start : start + (1 << 18)])
            self._wire.flush()
            while self._wire.congested:
                self.listen(0.001)
                self._wire.flush()

    def listen(self, seconds):
        end = time.perf_counter() + seconds
        while select.select([self._socket], [], [], max(end - time.perf_counter(), 0))[0]:
            messages = self._wire.read(1 << 20)
            self.heard += [(time.perf_counter(), message.payload) for message in messages]
            self._wire.for_paho.clear()
            assert not self._wire.broken, "the broker hung up"

    def listen_out(self):
        """Until a second passes with no event."""
        count = None
        while count != len(self.heard):
            count = len(self.heard)
            self.listen(1)

    def close(self):
        self._socket.close()


def play(timetable):
    """Send each (seconds from now, generator, packet, name) on time. Gives when the named went."""
    began, sent = time.perf_counter(), {}
    for at_s, generator, packet, name in sorted(timetable, key=lambda entry: entry[0]):
        if (early_s := began + at_s - time.perf_counter()) > 0.0002:
            generator.listen(early_s)
        if name:
            sent[name] = time.perf_counter()
        generator.send(packet)
    return sent
