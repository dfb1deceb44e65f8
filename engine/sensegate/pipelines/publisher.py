"""What goes out: events from the outbox, alarms first, and then each device's retained state."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Iterable

import msgspec

from sensegate.core.events import Event
from sensegate.core.outcome import ALARMS
from sensegate.mqtt.connection import MAX_IN_FLIGHT, Connection
from sensegate.pipelines.config import Config
from sensegate.pipelines.home_assistant import discovery
from sensegate.pipelines.owner import Key, Pipelines

RETRY_S = 10.0
STATE_EVERY_S = 2.0
ALARM_PLACES = 8  # of those in flight, so that an alarm needn't wait for the broker to free one

log = logging.getLogger(__name__)


class Publisher:
    """Lives as long as its link, and starts by sending all that the broker may have lost."""

    def __init__(self, link: Connection, config: Config, pipelines: Pipelines) -> None:
        self.refusal: str | None = None  # why the broker turned the latest message down
        self._link, self._config, self._pipelines = link, config, pipelines
        self._topics = config.topics
        self._alarms: deque[str] = deque()
        self._others: defaultdict[Key, deque[str]] = defaultdict(deque)
        self._refused: list[str] = []
        self._retry_at = 0.0
        self._stale: dict[Key, None] = {}  # an ordered set
        self._published: dict[Key, int] = {}  # a hash of each retained state
        self._in_flight: dict[int, str | None] = {}
        link.on_delivered = self._on_delivered
        pipelines.outbox.fresh = list(pipelines.outbox.waiting)
        self.start_over(config)

    @property
    def idle(self) -> bool:
        queued = self._alarms or self._others or self._stale or self._pipelines.outbox.fresh
        return not (queued or self._in_flight)

    def start_over(self, config: Config) -> None:
        """Send every device's discovery and state again."""
        engines = self._pipelines.engines
        gone = [key for key in self._published if key[0] not in engines]
        self._config, self._published = config, dict.fromkeys(gone, 0)
        self.refresh([*gone, *((name, d) for name in engines for d in engines[name].devices())])

    def refresh(self, keys: Iterable[Key]) -> None:
        """Publish these devices' states, if they have changed."""
        self._stale.update(dict.fromkeys(keys))

    def retain(self, topic: str, payload: bytes | str) -> None:
        self._in_flight[self._link.publish(topic, payload, retain=True)] = None

    def pump(self) -> None:
        outbox = self._pipelines.outbox
        if self._refused and time.monotonic() >= self._retry_at:
            outbox.fresh, self._refused = self._refused + outbox.fresh, []
        for event_id in outbox.fresh:
            if event := outbox.waiting.get(event_id):
                self._queue(event_id, event)
        outbox.fresh = []
        while len(self._in_flight) < MAX_IN_FLIGHT:
            if self._alarms:
                self._send_event(self._alarms.popleft())
            elif len(self._in_flight) >= MAX_IN_FLIGHT - ALARM_PLACES:
                break
            elif self._others:
                key, queue = next(iter(self._others.items()))
                self._send_event(queue.popleft())
                if not queue:
                    del self._others[key]
            elif self._stale:
                key = next(iter(self._stale))
                del self._stale[key]
                self._send_state(key)
            else:
                break

    def _queue(self, event_id: str, event: Event) -> None:
        key = event.pipeline, event.device
        self._others[key].append(event_id)
        if event.event_type in ALARMS:
            # Its device's earlier events go too: an old `got_up` must not follow a new fall.
            self._alarms += self._others.pop(key)

    def _send_event(self, event_id: str) -> None:
        if event := self._pipelines.outbox.waiting.get(event_id):
            key = event.pipeline, event.device
            mid = self._link.publish(self._topics.event(*key), event.to_json())
            self._in_flight[mid] = event_id
            if event.event_type in ALARMS:
                self._send_state(key)  # the latch is for whoever missed the event: no waiting
            else:
                self._stale[key] = None

    def _send_state(self, key: Key) -> None:
        engine = self._pipelines.engines.get(key[0])
        if engine is None or key[1] not in engine:
            if self._published.pop(key, None) is not None:
                self.retain(self._topics.state(*key), b"")
            return
        if key not in self._published and (prefix := self._config.discovery_prefix):
            topic, payload = discovery(
                prefix=self._config.prefix,
                discovery_prefix=prefix,
                pipeline=key[0],
                device=key[1],
                kind=engine.settings.detector_kind,
                event_types=engine.settings.detector.event_types(),
            )
            self.retain(topic, payload)
        state = msgspec.json.encode(engine.status(key[1]))
        if self._published.get(key) != hash(state):
            self._published[key] = hash(state)
            self.retain(self._topics.state(*key), state)

    def _on_delivered(self, mid: int, refusal: str | None) -> None:
        event_id = self._in_flight.pop(mid, None)
        if event_id is None:
            return
        if refusal is None:
            self._pipelines.outbox.confirm(event_id)
        else:
            if refusal != self.refusal:
                log.error("the broker refuses events (%s); they are kept and tried again", refusal)
            self._refused.append(event_id)
            self._retry_at = time.monotonic() + RETRY_S
        self.refusal = refusal
