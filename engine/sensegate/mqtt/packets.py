"""The bytes under paho: read in bursts, and written in one piece.

paho reads a packet with three system calls and builds several objects for it, at a cost that
docs/speed.md gives. So incoming PUBLISH packets (MQTT 5, section 3.3) are taken out here, and paho
gets all the others as if from its socket.
"""

import ssl
import struct
import time
from collections.abc import Iterable
from typing import Any

import paho.mqtt.client as mqtt
from msgspec import Struct

from sensegate.formats.limits import MAX_PAYLOAD_BYTES

READ_BYTES = 1 << 18
# Enough for any topic and for a payload that is seen to be too large. The rest is not kept.
MAX_PACKET_BYTES = MAX_PAYLOAD_BYTES + (1 << 17)

_PUBLISH = 3
_PUBACK = struct.Struct("!BBH")
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Delivery(Struct, gc=False):
    topic: str
    payload: bytes
    mid: int = 0  # 0 at QoS 0
    dup: bool = False
    retain: bool = False


class Wire:
    """Stands in for the socket, whether plain, TLS or WebSocket."""

    def __init__(self, connection: Any, v5: bool) -> None:
        self.broken = False
        self.has_more = False  # the latest read stopped at its limit
        self.linger_s = 0.0  # how long `close` waits for the broker to hang up
        self.for_paho = bytearray()
        self.unsent = bytearray()
        self._connection, self._v5 = connection, v5
        self._unread = b""
        self._skip = 0  # bytes still to come of an oversized packet
        self._sending = b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)

    @property
    def buffered(self) -> bool:
        """TLS and WebSockets may hold bytes that the kernel no longer shows."""
        return hasattr(self._connection, "pending") and bool(self._connection.pending())

    @property
    def congested(self) -> bool:
        return bool(self._sending)

    def recv(self, size: int) -> bytes:
        if not (self.for_paho or self.broken):
            raise BlockingIOError
        data = bytes(self.for_paho[:size])
        del self.for_paho[:size]
        return data

    def send(self, data: bytes) -> int:
        self.unsent += data
        return len(data)

    def close(self) -> None:
        self.flush()
        # Closing on unread bytes resets the connection, and the broker might miss our DISCONNECT.
        deadline = time.monotonic() + self.linger_s
        while not self.broken and time.monotonic() < deadline:
            if not self._receive(READ_BYTES):
                time.sleep(0.005)
        self.broken = True
        self._connection.close()

    def acknowledge(self, mids: Iterable[int]) -> None:
        self.unsent += b"".join([_PUBACK.pack(0x40, 2, mid) for mid in mids])

    def flush(self) -> None:
        while (self._sending or self.unsent) and not self.broken:
            # TLS and WebSockets want a write that blocked to be tried again with the same bytes.
            if not self._sending:
                self._sending, self.unsent = bytes(self.unsent), bytearray()
            try:
                sent = self._connection.send(self._sending)
            except _WOULD_BLOCK:
                return
            except OSError:
                self.broken = True
            else:
                if not sent:
                    return
                self._sending = self._sending[sent:]

    def read(self, most_bytes: int) -> list[Delivery]:
        """The messages in about that many of the bytes that are waiting."""
        parts, size = [self._unread], 0
        while size < most_bytes and (data := self._receive(most_bytes - size)):
            skipped = min(self._skip, len(data))
            self._skip -= skipped
            parts.append(data[skipped:])
            size += len(data)
        self.has_more = size >= most_bytes > 0
        if not size:
            return []
        messages: list[Delivery] = []
        try:
            self._unread = self._split(b"".join(parts), messages)
        except (IndexError, ValueError):
            self.broken = True  # it is not MQTT
        return messages

    def _receive(self, size: int) -> bytes:
        try:
            data: bytes = self._connection.recv(min(size, READ_BYTES))
        except _WOULD_BLOCK:
            return b""
        except OSError:
            data = b""
        self.broken |= not data
        return data

    def _split(self, data: bytes, messages: list[Delivery]) -> bytes:
        """Deal out the whole packets, and give back the rest."""
        start = 0
        while True:
            try:
                length, body = _variable_integer(data, start + 1)
            except IndexError:
                return data[start:]
            end = body + min(length, MAX_PACKET_BYTES)
            if end > len(data):
                return data[start:]
            if data[start] >> 4 == _PUBLISH:
                messages.append(self._message(data, data[start], body, end))
            else:
                self.for_paho += data[start:end]
            start = body + length
            if start > len(data):
                self._skip = start - len(data)

    def _message(self, data: bytes, flags: int, start: int, end: int) -> Delivery:
        at = start + 2 + (data[start] << 8 | data[start + 1])
        topic, mid = data[start + 2 : at].decode(errors="replace"), 0
        if flags & 0x06:
            mid, at = data[at] << 8 | data[at + 1], at + 2
        if self._v5:  # none of its properties matters: we allow no topic aliases
            length, at = _variable_integer(data, at)
            at += length
        return Delivery(topic, data[at:end], mid, bool(flags & 0x08), bool(flags & 0x01))


class WiredClient(mqtt.Client):
    wire: Wire

    def _create_socket(self) -> Any:
        self.wire = Wire(super()._create_socket(), self.protocol == mqtt.MQTTv5)
        return self.wire


def _variable_integer(data: bytes, at: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = 0
    for shift in (0, 7, 14, 21):
        byte = data[at]
        value, at = value | (byte & 0x7F) << shift, at + 1
        if byte < 0x80:
            return value, at
    raise ValueError("a length of over four bytes")
