"""Recordings into a broker, as their devices would have sent them."""

import heapq
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping

import paho.mqtt.client as mqtt

from sensegate.core.playback import Recording, chunks
from sensegate.core.samples import Samples
from sensegate.errors import SensegateError
from sensegate.formats import native

MESSAGE_S = 1.0
MESSAGE_SAMPLES = 16_000  # at most, so that sound at any rate fits the limit on a payload
MAX_UNCONFIRMED = 100
PATIENCE_S = 30.0


def publish_recordings(
    client: mqtt.Client,
    recordings: Mapping[str, Recording],
    speed: float,
    progress: Callable[[int], None],
) -> None:
    """`recordings` are by topic, and all start together. A speed of 0 means no waiting."""
    began = time.monotonic()
    unconfirmed: deque[mqtt.MQTTMessageInfo] = deque()
    timetables = (_timetable(topic, samples) for topic, samples in recordings.items())
    for due_s, topic, message in heapq.merge(*timetables, key=lambda entry: entry[0]):
        if speed:
            time.sleep(max(began + due_s / speed - time.monotonic(), 0.0))
        unconfirmed.append(client.publish(topic, native.encode(message), qos=1))
        if len(unconfirmed) > MAX_UNCONFIRMED:
            _confirm(unconfirmed.popleft())
        progress(len(message))
    for sent in unconfirmed:
        _confirm(sent)


def _timetable(topic: str, samples: Recording) -> Iterator[tuple[float, str, Samples]]:
    start = samples[:1].stamps()[0]
    for message in chunks(samples, MESSAGE_S, MESSAGE_SAMPLES):
        yield float(message.stamps()[-1] - start), topic, message


def _confirm(sent: mqtt.MQTTMessageInfo) -> None:
    if sent.rc == mqtt.MQTT_ERR_SUCCESS:
        sent.wait_for_publish(PATIENCE_S)
    if sent.rc != mqtt.MQTT_ERR_SUCCESS or not sent.is_published():
        raise SensegateError("the broker went away before it had taken every message")
