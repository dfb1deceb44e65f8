"""Listening in on a broker for a while, without touching the gateway's session."""

import math
import queue
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage

from sensegate.errors import SensegateError
from sensegate.formats.topic_filters import widest
from sensegate.mqtt.broker import Broker, connected
from sensegate.mqtt.topics import PROBE

BATCH_S = 0.25


class Heard(NamedTuple):
    topic: str
    payload: bytes
    at: float
    retained: bool


def listen(
    broker: Broker, filters: set[str], seconds: float = math.inf, qos: int = 1
) -> Iterator[list[Heard]]:
    """Batches of messages until the time is up or Ctrl-C. The first comes once subscribed."""
    inbox: queue.SimpleQueue[Heard] = queue.SimpleQueue()
    answers: queue.SimpleQueue[bool] = queue.SimpleQueue()

    def subscribe(client: Client, *_: Any) -> None:
        client.subscribe([(each, qos) for each in widest(filters)])

    def hear(_client: Any, _data: Any, message: MQTTMessage) -> None:
        with suppress(UnicodeError):  # paho decodes the topic here, and a raise ends its thread
            if not message.topic.endswith(PROBE):
                inbox.put(Heard(message.topic, bytes(message.payload), time.time(), message.retain))

    with connected(broker) as client:
        client.on_message = hear
        client.on_subscribe = lambda *got: answers.put(not any(c.is_failure for c in got[3]))
        client.on_connect = subscribe  # after a reconnection, paho would not
        subscribe(client)
        _await_subscription(answers, filters)
        ends = time.monotonic() + seconds
        with _interruptions() as interrupted:
            while not interrupted and (left_s := ends - time.monotonic()) > 0:
                yield [inbox.get() for _ in range(inbox.qsize())]
                time.sleep(min(left_s, BATCH_S))
        yield [inbox.get() for _ in range(inbox.qsize())]


@contextmanager
def _interruptions() -> Iterator[list[int]]:
    """Note Ctrl-C instead of raising it, so that the caller's batch is never cut short."""
    noted: list[int] = []
    before = signal.signal(signal.SIGINT, lambda number, _: noted.append(number))
    try:
        yield noted
    finally:
        signal.signal(signal.SIGINT, before)


def _await_subscription(answers: queue.SimpleQueue[bool], filters: set[str]) -> None:
    with suppress(queue.Empty):
        if answers.get(timeout=10):
            return
    raise SensegateError(
        f"the broker doesn't let this user subscribe to {', '.join(sorted(filters))}: "
        "check its access rules, or give a narrower --topic"
    )
