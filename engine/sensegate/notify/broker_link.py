"""notify's MQTT connection. It needs no session, since all that it reads is retained."""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import cycle
from typing import Any, NamedTuple

import paho.mqtt.client as mqtt

from sensegate.errors import SensegateError
from sensegate.mqtt.broker import CONNECT_TIMEOUT_S, Broker

FIRST_RETRY_S, LAST_RETRY_S = 0.25, 2.0


class Connected(NamedTuple):
    broker: Broker


class Lost(NamedTuple):
    why: str


class BrokerMessage(NamedTuple):
    topic: str
    payload: bytes


class BrokerLink:
    """Stays connected to one of `brokers`, and calls `post` from threads of its own."""

    def __init__(
        self,
        brokers: Sequence[Broker],
        filters: Sequence[str],
        status_topic: str,
        post: Callable[[Connected | Lost | BrokerMessage], None],
    ) -> None:
        self._brokers, self._filters, self._status_topic = brokers, filters, status_topic
        self._post = post
        self._client: mqtt.Client | None = None
        self._closing = False
        threading.Thread(target=self._stay_connected, daemon=True).start()

    def publish(self, topic: str, payload: bytes | str, *, retain: bool = False) -> None:
        """Lost if the connection is: the caller publishes again after `Connected`."""
        if client := self._client:
            client.publish(topic, payload, qos=1, retain=retain)

    def close(self) -> None:
        self._closing = True
        if client := self._client:
            with suppress(RuntimeError, ValueError):  # the broker has gone too
                client.publish(self._status_topic, "stopped", 1, True).wait_for_publish(2.0)
            client.disconnect()
            client.loop_stop()

    def _stay_connected(self) -> None:
        delay_s = FIRST_RETRY_S
        for broker in cycle(self._brokers):
            try:
                why = self._listen(broker)
            except SensegateError as error:
                why = str(error)
            except (OSError, UnicodeError) as error:
                why = broker.explain(error)
            if self._closing:
                return
            self._post(Lost(why))
            time.sleep(delay_s)
            delay_s = min(2 * delay_s, LAST_RETRY_S)

    def _listen(self, broker: Broker) -> str:
        """One connection. Gives the reason for its end."""
        answers: queue.SimpleQueue[Any] = queue.SimpleQueue()

        def on_subscribe(_client: Any, _data: Any, _mid: int, codes: Any, _: Any) -> None:
            if any(code.is_failure for code in codes):
                answers.put(f"the broker at {broker!r} refused notify's subscriptions")

        client = broker.client(mqtt.Client)
        client.will_set(self._status_topic, "offline", qos=1, retain=True)
        client.on_connect = lambda _client, _data, _flags, code, _properties: answers.put(code)
        client.on_disconnect = lambda *_: answers.put(None)
        client.on_subscribe, client.on_message = on_subscribe, self._on_message
        client.connect(broker.host, broker.tcp_port, broker.keepalive_s)
        client.loop_start()
        try:
            code = answers.get(timeout=CONNECT_TIMEOUT_S)
            if code is None or code.is_failure:
                return broker.explain(code)
            self._client = client
            self._post(Connected(broker))
            for topic_filter in self._filters:  # one at a time, as some brokers take few at once
                client.subscribe(topic_filter, 1)
            return str(answers.get() or f"lost the broker at {broker!r}")
        except queue.Empty:
            return broker.explain(None)
        finally:
            self._client = None
            client.disconnect()
            client.loop_stop()

    def _on_message(self, _client: Any, _data: Any, message: mqtt.MQTTMessage) -> None:
        self._post(BrokerMessage(message.topic, bytes(message.payload)))
