"""One persistent MQTT session, driven from the daemon's own loop.

paho's thread is not used: an exception would kill it unseen, and acknowledgements must wait for
the store. A link is one connection. After a failure, the daemon makes a new one.
"""

import select
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from sensegate.mqtt.broker import CONNECT_TIMEOUT_S, Broker
from sensegate.mqtt.packets import Delivery, WiredClient

SESSION_EXPIRY_S = 30 * 86400
RECEIVE_MAXIMUM = 1000
MAX_IN_FLIGHT = 20  # of ours; no common broker allows fewer


class DisconnectedError(Exception):
    """The connection is gone or never came. `try_other_protocol` if the version may be why."""

    def __init__(self, message: str, try_other_protocol: bool = False) -> None:
        super().__init__(message)
        self.try_other_protocol = try_other_protocol


class Connection:
    def __init__(
        self, broker: Broker, client_id: str, v5: bool, will: tuple[str, str] | None = None
    ) -> None:
        self.accepted = False
        self.on_delivered: Callable[[int, str | None], None] = lambda _mid, _refusal: None
        self._broker, self._failure = broker, ""
        self._wrong_protocol = False
        self._opened = time.monotonic()
        self._unacknowledged: list[int] = []
        self._requests: dict[int | None, Sequence[str]] = {}

        self._client = client = broker.client(WiredClient, client_id, v5=v5)
        client.max_inflight_messages = MAX_IN_FLIGHT
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_subscribe = client.on_unsubscribe = self._on_answer
        client.on_publish = lambda _client, _data, mid, code, _properties: self.on_delivered(
            mid, str(code) if code.is_failure else None
        )
        if will:
            client.will_set(*will, qos=1, retain=True)
        try:
            client.connect(broker.host, broker.tcp_port, broker.keepalive_s, **_session(v5))
        except (OSError, UnicodeError) as error:
            raise DisconnectedError(broker.explain(error)) from error
        self.wire = client.wire

    @property
    def settled(self) -> bool:
        """Whether the broker has granted the session and every subscription."""
        return self.accepted and not self._requests

    @property
    def unacknowledged(self) -> int:
        return len(self._unacknowledged)

    def subscribe(self, filters: Collection[str], stale: Collection[str] = ()) -> None:
        if filters:
            self._requests[self._client.subscribe([(each, 1) for each in filters])[1]] = [*filters]
        if stale:
            self._requests[self._client.unsubscribe([*stale])[1]] = []

    def publish(self, topic: str, payload: bytes | str, *, retain: bool = False) -> int:
        return self._client.publish(topic, payload, qos=1, retain=retain).mid

    def offer(self, topic: str, payload: bytes) -> None:
        """Publish at QoS 0, unless the broker is slow: it is only worth having now."""
        if not self.wire.congested:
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
        if self._client.want_write():
            self._client.loop_write()
        self.wire.flush()
        if self.wire.broken:
            self.read(0)  # so that paho learns of it, and says why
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

    def _fail(self, why: str) -> None:
        self._failure = self._failure or why

    def _on_connect(self, _client: Any, _data: Any, _flags: Any, code: ReasonCode, _: Any) -> None:
        self.accepted = not code.is_failure
        if code.is_failure:
            self._wrong_protocol = code == "Unsupported protocol version"
            self._fail(self._broker.explain(code))

    def _on_disconnect(self, _client: Any, _data: Any, _flags: Any, code: Any, _: Any) -> None:
        if self.accepted:
            self._fail(f"lost the broker at {self._broker!r} ({code})")
        elif not self._failure:
            self._wrong_protocol = True  # some brokers hang up on a version that they don't know
            self._fail(self._broker.explain(None))

    def _on_answer(self, _client: Any, _data: Any, mid: int, codes: Any, _: Any) -> None:
        for topic_filter, code in zip(self._requests.pop(mid, ()), codes, strict=False):
            if code.is_failure:
                self._fail(f"the broker refused a subscription to {topic_filter} ({code})")


def wait(links: Sequence[Connection], timeout_s: float, wake_fd: int | None = None) -> bool:
    """Until a link can be read or written, or `wake_fd` is readable. False on a timeout."""
    poller = select.poll()
    for link in links:
        link.wire.flush()
        if link.wire.buffered or link.wire.broken:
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
