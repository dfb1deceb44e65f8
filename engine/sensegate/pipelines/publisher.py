"""What goes out: events from the outbox, alarms first, and then each device's retained state."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Iterable

import msgspec

from sensegate.core.events import Event
from sensegate.mqtt.connection import MAX_IN_FLIGHT, Connection
from sensegate.pipelines.config import Config
from sensegate.pipelines.home_assistant import discovery
from sensegate.pipelines.owner import Key, Pipelines

RETRY_S = 10.0  # for an event that the broker refused
STATE_EVERY_S = 2.0  # how often the states of devices that sent something are checked for a change
STATES_A_TURN = 128  # so that checking them holds up no alarm
ALARM_PLACES = 8  # of the messages in flight, kept free so that an alarm never waits for one

log = logging.getLogger(__name__)


class Publisher:
    """Lives as long as its connection, and starts by sending all that the broker may have lost."""

    def __init__(self, connection: Connection, config: Config, pipelines: Pipelines) -> None:
        self.refusal: str | None = None  # why the broker turned the latest message down
        self._connection, self._config, self._pipelines = connection, config, pipelines
        self._topics = config.topics
        self._alarms: deque[Event] = deque()
        self._others: defaultdict[Key, deque[Event]] = defaultdict(deque)
        self._refused: list[Event] = []
        self._retry_at = self._check_at = 0.0
        self._unchecked: list[Key] = []  # devices whose state may have changed
        self._stale: dict[Key, None] = {}  # those next to be checked, as an ordered set
        self._published: dict[Key, int] = {}  # a hash of each retained state
        self._in_flight: dict[int, Event | None] = {}  # by packet id
        connection.on_delivered = self._on_delivered
        pipelines.outbox.take_new()
        self._queue(pipelines.outbox)
        self.start_over(config)

    @property
    def idle(self) -> bool:
        queued = self._alarms or self._others or self._stale or self._pipelines.outbox.has_new
        return not (queued or self._unchecked or self._in_flight)

    @property
    def checking(self) -> bool:
        """Whether `pump` has more states to check without waiting for the broker."""
        return bool(self._unchecked)

    def start_over(self, config: Config) -> None:
        """Send every device's discovery and state again."""
        gone = [key for key in self._published if key[0] not in self._pipelines.engines]
        self._config, self._published = config, dict.fromkeys(gone, 0)
        self._refresh([*gone, *self._pipelines.streams()])

    def check_states(self) -> None:
        """Publish every state that has changed, without waiting for the next round."""
        self._unchecked += self._pipelines.take_touched()
        self._check_at = time.monotonic() + STATE_EVERY_S

    def retain(self, topic: str, payload: bytes | str) -> None:
        self._in_flight[self._connection.publish(topic, payload, retain=True)] = None

    def pump(self) -> None:
        """Send as much as the broker will take now."""
        now = time.monotonic()
        if self._refused and now >= self._retry_at:
            self._queue(self._refused)
            self._refused = []
        self._queue(self._pipelines.outbox.take_new())
        self._refresh(self._pipelines.take_commanded())
        if not self._unchecked and now >= self._check_at:
            self.check_states()
        self._refresh(self._unchecked[-STATES_A_TURN:])
        del self._unchecked[-STATES_A_TURN:]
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

    def _refresh(self, keys: Iterable[Key]) -> None:
        self._stale.update(dict.fromkeys(keys))

    def _queue(self, events: Iterable[Event]) -> None:
        for event in events:
            key = event.pipeline, event.device
            self._others[key].append(event)
            if event.alarm:
                # Its device's earlier events go too: an old all-clear must not follow a new alarm.
                self._alarms += self._others.pop(key)

    def _send_event(self, event: Event) -> None:
        if event in self._pipelines.outbox:
            key = event.pipeline, event.device
            mid = self._connection.publish(self._topics.event(*key), event.to_json())
            self._in_flight[mid] = event
            if event.alarm:
                self._send_state(key)  # at once, for whoever missed the event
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
                event_types=engine.settings.event_types(),
                has_alarms=engine.settings.has_alarms,
            )
            self.retain(topic, payload)
        state = msgspec.json.encode(engine.status(key[1]))
        if self._published.get(key) != hash(state):
            self._published[key] = hash(state)
            self.retain(self._topics.state(*key), state)

    def _on_delivered(self, mid: int, refusal: str | None) -> None:
        event = self._in_flight.pop(mid, None)
        if event is None:
            return
        if refusal is None:
            self._pipelines.outbox.confirm(event.id)
        else:
            if refusal != self.refusal:
                log.error("the broker refuses events (%s); they are kept and tried again", refusal)
            self._refused.append(event)
            self._retry_at = time.monotonic() + RETRY_S
        self.refusal = refusal
