"""The embedded broker's process on a machine without Mosquitto: amqtt, with its faults mended.

amqtt routes the messages and keeps the sessions. The sockets are ours, because amqtt enforces no
keep-alive or size limit, drops what a client sent just before it left, and hands over a session
before it checks the password. `_Broker` overrides private methods, so amqtt's version is pinned.
"""

import asyncio
import hmac
import io
import json
import logging
import os
from contextlib import suppress
from typing import Any

from amqtt.adapters import BufferReader, ReaderAdapter, StreamWriterAdapter
from amqtt.broker import Broker
from amqtt.errors import AMQTTError, CodecError, MQTTError, NoDataError
from amqtt.mqtt import packet_class
from amqtt.mqtt.connack import NOT_AUTHORIZED, UNACCEPTABLE_PROTOCOL_VERSION, ConnackPacket
from amqtt.mqtt.connect import ConnectPacket
from amqtt.mqtt.packet import CONNECT, DISCONNECT, MQTTFixedHeader
from amqtt.session import Session

from sensegate.gateway.embedded import SETTINGS_VARIABLE

CONNECT_TIMEOUT_S = 30.0
MAX_PACKET_BYTES = 1_100_000
MAX_BACKLOG_BYTES = 32_000_000  # for one client that is away, or has stopped reading
SESSION_EXPIRY_S = 86400
MQTT_3_1_1 = 4

_BAD_PACKET = (AMQTTError, CodecError, MQTTError, NoDataError, OSError, EOFError, ValueError)


class _Reader(ReaderAdapter):  # type: ignore[misc]
    """Hands amqtt whole packets, and the end of the stream only after its last message."""

    def __init__(self, stream: asyncio.StreamReader) -> None:
        self.timeout_s: float | None = CONNECT_TIMEOUT_S
        self.session: asyncio.Future[Session] = asyncio.Future()  # once amqtt routes for it
        self._stream, self._packet = stream, io.BytesIO()
        self._next: asyncio.Task[bytes] | None = None

    async def first_packet(self) -> bytes:
        """It is read again by amqtt."""
        self._packet = io.BytesIO(await self._receive())
        return self._packet.getvalue()

    async def read(self, n: int = -1) -> bytes:
        if (data := self._packet.read(n)) or n == 0:
            return data
        # Shielded, because amqtt cancels a slow read and then carries on reading.
        self._next = self._next or asyncio.create_task(self._next_packet())
        self._packet, self._next = io.BytesIO(await asyncio.shield(self._next)), None
        return self._packet.read(n)

    def feed_eof(self) -> None:
        if self._next:
            self._next.cancel()

    async def _next_packet(self) -> bytes:
        session, packet = await self.session, await self._receive()
        if not packet or packet[0] >> 4 == DISCONNECT:
            while not session.delivered_message_queue.empty():
                await asyncio.sleep(0.001)
        return packet

    async def _receive(self) -> bytes:
        """Empty if the client has left, gone silent, or sent too much or nonsense."""
        with suppress(*_BAD_PACKET):
            async with asyncio.timeout(self.timeout_s):
                header = await MQTTFixedHeader.from_stream(self._stream)
                if header and header.remaining_length <= MAX_PACKET_BYTES:
                    body = await self._stream.readexactly(header.remaining_length)
                    if (
                        header.packet_type != CONNECT
                    ):  # amqtt would skip a bad one, and lose its place
                        await packet_class(header).from_stream(BufferReader(body), header)
                    return bytes(header.to_bytes()) + body
        return b""


class _Writer(StreamWriterAdapter):  # type: ignore[misc]
    """Never waits for a client or fails, so only the reader ends a connection."""

    def write(self, data: bytes) -> None:
        transport = self._writer.transport
        if transport.get_write_buffer_size() > MAX_BACKLOG_BYTES:
            transport.abort()
        if not transport.is_closing():
            transport.write(data)

    async def drain(self) -> None:
        pass

    async def close(self) -> None:
        self._writer.transport.abort()


class _Broker(Broker):  # type: ignore[misc]
    def __init__(self, login: list[str | None]) -> None:
        listeners = {"default": {"type": "external"}}
        super().__init__(
            {"listeners": listeners, "plugins": {}, "session_expiry_interval": SESSION_EXPIRY_S}
        )
        self._login = login
        self._connections: dict[str, tuple[asyncio.Task[Any], _Writer]] = {}

    async def accept(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        reader, writer = _Reader(source), _Writer(sink)
        try:
            with suppress(*_BAD_PACKET):
                if connect := await self._admit(await reader.first_packet(), writer):
                    reader.timeout_s = 1.5 * connect.keep_alive or None  # MQTT 3.1.1, 3.1.2.10
                    await self._serve(connect.client_id, reader, writer)
        finally:
            reader.feed_eof()
            await writer.close()

    async def _admit(self, packet: bytes, writer: _Writer) -> ConnectPacket | None:
        if not packet:
            return None
        refusal = UNACCEPTABLE_PROTOCOL_VERSION
        if b"\0\4MQTT%c" % MQTT_3_1_1 in packet[:12]:
            connect = await ConnectPacket.from_stream(BufferReader(packet))
            given = json.dumps([connect.username, connect.password])
            if not self._login[0] or hmac.compare_digest(given, json.dumps(self._login)):
                return connect
            refusal = NOT_AUTHORIZED
        await ConnackPacket.build(0, refusal).to_stream(writer)
        return None

    async def _serve(self, client_id: str, reader: _Reader, writer: _Writer) -> None:
        """An earlier connection with this id is ended first, and its will is published."""
        while earlier := self._connections.get(client_id):
            await earlier[1].close()
            await asyncio.wait([earlier[0]])
        task = asyncio.current_task()
        assert task
        self._connections[client_id] = (task, writer)
        try:
            await self.external_connected(reader, writer, "default")
        finally:
            del self._connections[client_id]

    async def _authenticate(self, session: Session, _listener: Any) -> bool:
        return True  # `_admit` has

    async def _client_message_loop(self, session: Session, handler: Any) -> None:
        handler.reader.session.set_result(session)
        await super()._client_message_loop(session, handler)
        if session.transitions.is_connected():  # amqtt leaves it so after a forbidden topic
            await handler.stop()
            session.transitions.disconnect()

    async def _publish_retained_messages_for_subscription(
        self, subscription: tuple[str, int], session: Session
    ) -> None:
        """At each connection, amqtt also calls this for every other client's filters."""
        if self._get_handler(session).reader.session.done():
            await super()._publish_retained_messages_for_subscription(subscription, session)

    async def _retain_broadcast_message(
        self, broadcast: dict[str, Any], qos: int, session: Session
    ) -> None:
        """Queue a message for a client that is away. amqtt sets no limit."""
        size = session.attributes.get("backlog", 0) + len(broadcast["data"]) + 1000  # its objects
        if size <= MAX_BACKLOG_BYTES:
            session.attributes["backlog"] = size
            await super()._retain_broadcast_message(broadcast, qos, session)

    async def _publish_session_retained_messages(self, session: Session) -> None:
        """Send a returning client its queue. amqtt would mark each message as retained."""
        handler, session.attributes["backlog"] = self._get_handler(session), 0
        while not session.retained_messages.empty():
            queued = session.retained_messages.get_nowait()
            sending = handler.mqtt_publish(queued.topic, queued.data, queued.qos, retain=False)
            self._tasks_queue.append(asyncio.create_task(sending))


async def serve(host: str, port: int, *login: str | None) -> None:
    broker = _Broker([*login])
    await broker.start()
    await (await asyncio.start_server(broker.accept, host, port)).serve_forever()


if __name__ == "__main__":
    logging.disable()  # amqtt logs a traceback for each client that drops
    asyncio.run(serve(*json.loads(os.environ[SETTINGS_VARIABLE])))
