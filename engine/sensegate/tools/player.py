"""Recordings into a broker, as their devices would have sent them."""

import heapq
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping

import paho.mqtt.client as mqtt

from sensegate.core.playback import Recording, chunks
from sensegate.core.samples import Samples
from sensegate.errors import SensegateError
from sensegate.formats import native
from sensegate.formats.recordings.stamps import UNIX_S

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
    timetables = (timetable(topic, each, speed, time.time()) for topic, each in recordings.items())
    for due_s, topic, message in heapq.merge(*timetables, key=lambda entry: entry[0]):
        if speed:
            time.sleep(max(began + due_s / speed - time.monotonic(), 0.0))
        unconfirmed.append(client.publish(topic, native.encode(message), qos=1))
        if len(unconfirmed) > MAX_UNCONFIRMED:
            _confirm(unconfirmed.popleft())
        progress(len(message))
    for sent in unconfirmed:
        _confirm(sent)


def timetable(
    topic: str, recording: Recording, speed: float, now: float
) -> Iterator[tuple[float, str, Samples]]:
    """Each message, after its seconds into the recording and its topic.

    A gateway would date a count from zero as starting now, and so into the future if it is sent
    fast. Such a recording is given the dates of a backlog that has just caught up when it ends.
    """
    start, end = (recording[rows].stamps().item() for rows in (slice(1), slice(-1, None)))
    shift_s = 0.0
    if end < UNIX_S[0] and not 0 < speed <= 1:
        shift_s = math.floor(now - end + ((end - start) / speed if speed else 0.0))
    for message in chunks(recording, MESSAGE_S, MESSAGE_SAMPLES):
        t = message.stamps()
        message.t = t + shift_s
        yield t.item(-1) - start, topic, message


def _confirm(sent: mqtt.MQTTMessageInfo) -> None:
    if sent.rc == mqtt.MQTT_ERR_SUCCESS:
        sent.wait_for_publish(PATIENCE_S)
    if sent.rc != mqtt.MQTT_ERR_SUCCESS or not sent.is_published():
        raise SensegateError("the broker went away before it had taken every message")
