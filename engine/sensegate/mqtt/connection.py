"""One persistent MQTT session, driven from the daemon's own loop.

paho's thread is not used: an exception would kill it unseen, and acknowledgements must wait for
the store. After a failure, the daemon makes a new `Connection`.
"""

import select
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple, Self

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from sensegate.mqtt.broker import CONNECT_TIMEOUT_S, Broker
from sensegate.mqtt.packets import Delivery, WiredClient

SESSION_EXPIRY_S = 30 * 86400
RECEIVE_MAXIMUM = 1000
MAX_IN_FLIGHT = 20  # of ours, unless the broker asks for fewer
PUBLISH_HEADER_BYTES = 10  # at most, beside the topic and the payload


class Limits(NamedTuple):
    """What an MQTT 5 broker says that it will take. It disconnects a client that goes past them."""

    in_flight: int = MAX_IN_FLIGHT
    packet_bytes: int = 1 << 28
    qos: int = 1
    retain: bool = True

    @classmethod
    def of(cls, connack: Properties) -> Self:
        """paho itself obeys Server Keep Alive."""
        usual = cls()
        return cls(
            min(getattr(connack, "ReceiveMaximum", usual.in_flight), usual.in_flight),
            getattr(connack, "MaximumPacketSize", usual.packet_bytes),
            getattr(connack, "MaximumQoS", usual.qos),
            bool(getattr(connack, "RetainAvailable", usual.retain)),
        )

    def fits(self, topic: str, payload: bytes) -> bool:
        return len(topic.encode()) + len(payload) + PUBLISH_HEADER_BYTES <= self.packet_bytes

    def drawbacks(self) -> list[str]:
        """What a user of this broker should know."""
        qos = "the broker takes only QoS 0, so a message may be lost when a connection breaks"
        retain = "the broker retains nothing, so a new subscriber must wait for the states"
        return [text for text, able in ((qos, self.qos), (retain, self.retain)) if not able]


class _Outgoing(NamedTuple):
    number: int
    topic: str
    payload: bytes
    retain: bool


class DisconnectedError(Exception):
    """The connection is gone or never came. `try_other_protocol` if the version may be why."""

    def __init__(self, message: str, try_other_protocol: bool = False) -> None:
        super().__init__(message)
        self.try_other_protocol = try_other_protocol


class Connection:
    def __init__(
        self, broker: Broker, client_id: str, v5: bool, will: tuple[str, str] | None = None
    ) -> None:
        self.accepted, self.limits = False, Limits()
        # Called with the number that `publish` gave, and the reason if it was refused.
        self.on_delivered: Callable[[int, str | None], None] = lambda _number, _refusal: None
        self._broker, self._client_id, self.v5, self._will = broker, client_id, v5, will
        self._wrong_protocol = False
        self._unacknowledged: list[int] = []
        self._requests: dict[int | None, str | None] = {}  # by packet id: the filter subscribed to
        self._numbers = count(1)
        self._waiting: deque[_Outgoing] = deque()  # for the CONNACK, or for room in flight
        self._in_flight: dict[int, int] = {}  # numbers, by packet id
        self._delivered: list[tuple[int, str | None]] = []  # settled without a PUBACK
        self._dial()

    @property
    def settled(self) -> bool:
        """Whether the broker has granted the session and every subscription."""
        return self.accepted and not self._requests

    @property
    def has_work(self) -> bool:
        """Whether `read` or `maintain` has something to do that the socket doesn't show."""
        wire = self.wire
        return wire.buffered or wire.broken or bool(self._delivered and not wire.congested)

    def subscribe(self, filters: Collection[str], stale: Collection[str] = ()) -> None:
        """One filter a packet, since brokers limit their number: AWS IoT takes eight."""
        for each in filters:
            self._requests[self._client.subscribe(each, 1)[1]] = each
        for each in stale:
            self._requests[self._client.unsubscribe(each)[1]] = None

    def publish(self, topic: str, payload: bytes | str, *, retain: bool = False) -> int:
        """At QoS 1, and retained if asked, as far as the broker allows. Gives a serial number."""
        number = next(self._numbers)
        data = payload.encode() if isinstance(payload, str) else payload
        self._waiting.append(_Outgoing(number, topic, data, retain))
        self._send_waiting()
        return number

    def offer(self, topic: str, payload: bytes) -> None:
        """Publish at QoS 0, unless the broker is slow: it is only worth having now."""
        if self.accepted and not self.wire.congested and self.limits.fits(topic, payload):
            self._client.publish(topic, payload)

    def read(self, most_bytes: int) -> list[Delivery]:
        """The messages that are waiting. They stay the broker's until `acknowledge`."""
        messages = self.wire.read(most_bytes)
        while (self.wire.for_paho or self.wire.broken) and self._client.socket():
            self._client.loop_read()
        self._unacknowledged += [message.mid for message in messages if message.mid]
        return messages

    def acknowledge(self) -> None:
        self.wire.acknowledge(self._unacknowledged)
        self._unacknowledged.clear()

    def maintain(self) -> None:
        """Write what is queued and keep the connection alive. Raises once it has failed."""
        self._client.loop_misc()
        self._send_waiting()
        if self._client.want_write():
            self._client.loop_write()
        self.wire.flush()
        if self.wire.broken:
            self.read(0)  # so that paho learns of it, and says why
        elif not self.wire.congested:
            delivered, self._delivered = self._delivered, []
            for number, refusal in delivered:
                self.on_delivered(number, refusal)
        if self._redial:
            self.close(orderly=False)
            self._dial()
        if not self.accepted and time.monotonic() - self._opened > CONNECT_TIMEOUT_S:
            self._fail(self._broker.explain(None))
        if self._failure:
            raise DisconnectedError(self._failure, self._wrong_protocol)

    def close(self, *, orderly: bool) -> None:
        """Unless it is orderly, the broker publishes the will."""
        if orderly:
            self.wire.linger_s = 1.0
            self._client.disconnect()
        with suppress(OSError):
            self.wire.close()

    def _dial(self) -> None:
        broker, self._opened = self._broker, time.monotonic()
        self._failure, self._redial = "", False
        self._client = client = broker.client(WiredClient, self._client_id, v5=self.v5)
        client.max_inflight_messages = 0  # `_send_waiting` counts them
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_subscribe = client.on_unsubscribe = self._on_answer
        client.on_publish = self._on_publish
        if self._will:
            client.will_set(*self._will, qos=self.limits.qos, retain=self.limits.retain)
        try:
            client.connect(broker.host, broker.tcp_port, broker.keepalive_s, **_session(self.v5))
        except (OSError, UnicodeError) as error:
            raise DisconnectedError(broker.explain(error)) from error
        self.wire = client.wire

    def _send_waiting(self) -> None:
        limits = self.limits
        while self.accepted and self._waiting and len(self._in_flight) < limits.in_flight:
            number, topic, payload, retain = self._waiting.popleft()
            if not limits.fits(topic, payload):
                refusal = f"{len(payload)} bytes are over its limit of {limits.packet_bytes}"
                self._delivered.append((number, refusal))
                continue
            sent = self._client.publish(topic, payload, limits.qos, retain and limits.retain)
            if limits.qos:
                self._in_flight[sent.mid] = number
            else:
                self._delivered.append((number, None))

    def _fail(self, why: str) -> None:
        self._failure = self._failure or why

    def _on_connect(
        self, _client: Any, _data: Any, _flags: Any, code: ReasonCode, connack: Any
    ) -> None:
        if not code.is_failure:
            self.accepted, self.limits = True, Limits.of(connack)
            return
        # The will is sent before the limits are known, so it may need another try.
        lesser = self.limits._replace(
            qos=0 if code == "QoS not supported" else self.limits.qos,
            retain=self.limits.retain and code != "Retain not supported",
        )
        self._redial, self.limits = lesser != self.limits, lesser
        self._wrong_protocol = code == "Unsupported protocol version"
        self._fail(self._broker.explain(code))

    def _on_publish(self, _client: Any, _data: Any, mid: int, code: ReasonCode, _: Any) -> None:
        if number := self._in_flight.pop(mid, None):
            self.on_delivered(number, str(code) if code.is_failure else None)

    def _on_disconnect(self, _client: Any, _data: Any, _flags: Any, code: Any, _: Any) -> None:
        if self.accepted:
            self._fail(f"lost the broker at {self._broker!r} ({code})")
        elif not self._failure:
            self._wrong_protocol = True  # some brokers hang up on a version that they don't know
            self._fail(self._broker.explain(None))

    def _on_answer(self, _client: Any, _data: Any, mid: int, codes: Any, _: Any) -> None:
        if (topic_filter := self._requests.pop(mid, None)) and codes[0].is_failure:
            self._fail(f"the broker refused a subscription to {topic_filter} ({codes[0]})")


def wait(links: Sequence[Connection], timeout_s: float, wake_fd: int | None = None) -> bool:
    """Until a link can be read or written, or `wake_fd` is readable. False on a timeout."""
    poller = select.poll()
    for link in links:
        link.wire.flush()
        if link.has_work:
            return True
        writing = select.POLLOUT if link.wire.congested else 0
        poller.register(link.wire.fileno(), select.POLLIN | writing)
    if wake_fd is not None:
        poller.register(wake_fd, select.POLLIN)
    return bool(poller.poll(timeout_s * 1000))


def _session(v5: bool) -> dict[str, Any]:
    """MQTT 5 would otherwise drop the broker's queue at each start, and stall at 20 messages."""
    if not v5:
        return {}
    properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    properties.SessionExpiryInterval = SESSION_EXPIRY_S
    properties.ReceiveMaximum = RECEIVE_MAXIMUM
    return {"clean_start": False, "properties": properties}
