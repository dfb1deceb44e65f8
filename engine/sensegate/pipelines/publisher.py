"""What goes out: events from the outbox, alarms first, and then each device's retained state."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from sensegate.core.engine import Engine
from sensegate.core.events import Event
from sensegate.core.incidents import OPEN
from sensegate.mqtt.connection import Connection, Limits
from sensegate.mqtt.topics import Topics
from sensegate.pipelines.config import Config
from sensegate.pipelines.home_assistant import discovery, discovery_topic
from sensegate.pipelines.owner import Key, Layout, Pipelines
from sensegate.pipelines.retired import awaits_answer, retired_state

RETRY_S = 10.0  # for an event that the broker refused
STATE_EVERY_S = 2.0  # how often the states that may have changed are checked
STATES_A_TURN = 128  # so that checking them holds up no alarm
ALARM_SHARE = 0.4  # of the messages in flight, kept free so that an alarm never waits for room
REPEAT_EVERY_S = 30.0  # all states, on a broker that retains nothing

log = logging.getLogger(__name__)


class Publisher:
    """Lives as long as its connection, and starts by sending all that the broker may have lost."""

    def __init__(self, connection: Connection, config: Config, pipelines: Pipelines) -> None:
        self._refusals: dict[str, str] = {}  # why the latest of `events` or `states` was refused
        self._connection, self._config, self._pipelines = connection, config, pipelines
        self._topics = config.topics
        self._alarms: deque[Event] = deque()
        self._others: defaultdict[Key, deque[Event]] = defaultdict(deque)
        self._logged: set[str] = set()
        self._refused: list[Event] = []
        self._refused_states: set[Key] = set()
        self._retry_at = self._check_at = self._repeat_at = 0.0
        self._unchecked: list[Key] = []  # devices whose state may have changed
        self._stale: dict[Key, None] = {}  # those next to be checked, as an ordered set
        self._published: dict[Key, int] = {}  # a hash of each retained state
        self._withdrawn: set[Key] = set()  # retired streams whose retained messages were cleared
        self._former: list[Layout] = []  # an earlier config's, still to be cleared
        self._in_flight: dict[int, Event | str] = {}  # an event or a retained topic, by number
        self._probes: dict[int, Callable[[str | None], None]] = {}
        connection.on_delivered = self._on_delivered
        pipelines.outbox.take_new()
        self._queue(pipelines.outbox)
        self.start_over(config)

    @property
    def idle(self) -> bool:
        queued = self.backlogged or self._pipelines.outbox.has_new
        return not (queued or self._unchecked or self._in_flight)

    @property
    def backlogged(self) -> bool:
        """Whether something waits for room in flight."""
        return bool(self._alarms or self._others or self._stale)

    @property
    def checking(self) -> bool:
        """Whether `pump` has more states to check without waiting for the broker."""
        return bool(self._unchecked)

    @property
    def problems(self) -> list[str]:
        return [f"the broker refuses {what}: {why}" for what, why in self._refusals.items()]

    @property
    def limits(self) -> Limits:
        return self._connection.limits

    @property
    def told_refusals(self) -> bool:
        """Before MQTT 5, a broker acknowledges even a message that its ACL forbids."""
        return self._connection.v5

    def start_over(self, config: Config) -> None:
        """Send every device's discovery and state again."""
        self._config, self._layout = config, (config.prefix, config.discovery_prefix)
        self._former = [each for each in self._pipelines.layouts if each != self._layout]
        if self._layout not in self._pipelines.layouts:
            self._pipelines.note_layouts([*self._former, self._layout])
        self._refresh([*self._published, *self._pipelines.streams()])
        self._published, self._withdrawn = {}, set()

    def check_states(self) -> None:
        """Publish every state that has changed, without waiting for the next round."""
        self._unchecked += self._pipelines.take_touched() | self._refused_states
        self._refused_states = set()
        self._check_at = time.monotonic() + STATE_EVERY_S

    def retain(self, topic: str, payload: bytes | str) -> None:
        self._in_flight[self._connection.publish(topic, payload, retain=True)] = topic

    def probe(self, topic: str, on_answer: Callable[[str | None], None]) -> None:
        """Send an empty message. `on_answer` gets the broker's reason if it is refused."""
        self._probes[self._connection.publish(topic, b"")] = on_answer

    def pump(self) -> None:
        """Send as much as the broker will take now."""
        if self._connection.accepted:
            self._queue_due(time.monotonic())
            self._send(self.limits)
            if self._former and self.idle:
                self._former = []
                self._pipelines.note_layouts([self._layout])

    def _queue_due(self, now: float) -> None:
        if not self.limits.retain and now >= self._repeat_at:
            self._repeat_at = now + REPEAT_EVERY_S
            self.start_over(self._config)
        if self._refused and now >= self._retry_at:
            self._queue(self._refused)
            self._refused = []
        self._queue(self._pipelines.outbox.take_new())
        self._refresh(self._pipelines.take_commanded())
        if not self._unchecked and now >= self._check_at:
            self.check_states()
        self._refresh(self._unchecked[-STATES_A_TURN:])
        del self._unchecked[-STATES_A_TURN:]

    def _send(self, limits: Limits) -> None:
        while len(self._in_flight) < limits.in_flight:
            if self._alarms:
                self._send_event(self._alarms.popleft())
            elif len(self._in_flight) >= limits.in_flight * (1 - ALARM_SHARE):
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
            number = self._connection.publish(self._topics.event(*key), event.to_json())
            self._in_flight[number] = event
            if event.alarm:
                self._send_state(key)  # at once, for whoever missed the event
            else:
                self._stale[key] = None

    def _send_state(self, key: Key) -> None:
        (pipeline, device), pipelines = key, self._pipelines
        if key not in self._published and key not in self._withdrawn:
            self._clear(key, self._former)
        if device in pipelines.engines.get(pipeline, ()):
            engine = pipelines.engines[pipeline]
            self._show(key, engine, engine.status(device))
        elif pipeline in pipelines.engines:  # forgotten: Home Assistant goes on showing a problem
            self._published.pop(key, None)
            self.retain(self._topics.state(*key), b"")
        else:
            self._send_retired_state(key)

    def _send_retired_state(self, key: Key) -> None:
        """It is shown only until its alarms are answered, so that nothing dead looks alive."""
        engine = self._pipelines.retired.get(key[0])
        if engine and key[1] in engine:
            state = retired_state(engine, key[1])
            if awaits_answer(state) or key in self._published:  # the last shows the answer
                self._withdrawn.discard(key)
                self._show(key, engine, state)
            if awaits_answer(state):
                return
        if key not in self._withdrawn:
            self._withdrawn.add(key)
            self._published.pop(key, None)
            self._clear(key, [self._layout], state=True)

    def _show(self, key: Key, engine: Engine, status: dict[str, Any]) -> None:
        # A stand-in without alarms would take the alarm's entities out of Home Assistant.
        described = key[0] in self._pipelines.engines or engine.settings.has_alarms
        if key not in self._published and described and (prefix := self._config.discovery_prefix):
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
        state = self._fitted(self._topics.state(*key), status)
        if self._published.get(key) != hash(state):
            self._published[key] = hash(state)
            self.retain(self._topics.state(*key), state)

    def _clear(self, key: Key, layouts: list[Layout], *, state: bool = False) -> None:
        """Remove a device's discovery, and its state unless that is the one in use."""
        for prefix, discovery_prefix in layouts:
            if state or prefix != self._config.prefix:
                self.retain(Topics(prefix).state(*key), b"")
            if discovery_prefix:
                self.retain(discovery_topic(prefix, discovery_prefix, *key), b"")

    def _fitted(self, topic: str, state: dict[str, Any]) -> bytes:
        """A state too large for the broker gives up incidents: answered ones, then the oldest."""
        payload = msgspec.json.encode(state)
        while state["incidents"] and not self._connection.limits.fits(topic, payload):
            state["incidents"].remove(min(state["incidents"], key=lambda i: i["stage"] in OPEN))
            payload = msgspec.json.encode(state)
        return payload

    def _on_delivered(self, number: int, refusal: str | None) -> None:
        sent = self._in_flight.pop(number, None)
        if number in self._probes:
            self._probes.pop(number)(refusal)
        elif isinstance(sent, Event):
            self._note_answer("events", refusal)
            if refusal is None:
                self._pipelines.outbox.confirm(sent.id)
            else:
                self._refused.append(sent)
                self._retry_at = time.monotonic() + RETRY_S
        elif sent and (key := self._topics.address("state", sent)):
            self._note_answer("states", refusal)
            if refusal and key in self._published:
                self._published[key] = 0  # so that the next check sends it again
                self._refused_states.add(key)
        elif sent and refusal and refusal not in self._logged:
            self._logged.add(refusal)
            log.error("the broker refuses a message to %s: %s", sent, refusal)

    def _note_answer(self, what: str, refusal: str | None) -> None:
        if refusal is None:
            self._refusals.pop(what, None)
            return
        if what not in self._refusals:
            log.error("the broker refuses %s (%s); they are kept and tried again", what, refusal)
        self._refusals[what] = refusal
