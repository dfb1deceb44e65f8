"""The bridge's MQTT side: samples and commands out, and each device's incidents back."""

import asyncio
import logging
from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Any

import msgspec
import paho.mqtt.client as mqtt
from paho.mqtt.reasoncodes import ReasonCode

from sensegate.ble.backlog import Backlog
from sensegate.ble.reader import Prompt
from sensegate.core.incidents import IncidentState
from sensegate.core.samples import Samples
from sensegate.formats.native import encode
from sensegate.mqtt.broker import Broker
from sensegate.mqtt.topics import Topics

log = logging.getLogger(__name__)

Key = tuple[str, str]  # a pipeline and a device

_PUMP_S = 0.05
_IN_FLIGHT = 10  # paho keeps these until they are acknowledged; with `_PUMP_S`, 200 a second
_MAX_COMMANDS = 1000


class Uplink:
    """Prints what would be published. `MqttUplink` publishes it."""

    def __init__(self, topics: Topics) -> None:
        self.topics = topics

    async def run(self) -> None:
        """Work until cancelled."""

    def publish(self, key: Key, samples: Samples) -> None:
        print(self.topics.samples(*key), encode(samples).decode(), flush=True)

    def command(self, key: Key, command: str, event_id: str | None) -> None:
        print(self.topics.command(*key), _command(command, event_id).decode(), flush=True)

    def prompt(self, key: Key) -> Prompt:
        return Prompt(stream=True)


class MqttUplink(Uplink):
    def __init__(self, topics: Topics, broker: Broker, keys: Iterable[Key]) -> None:
        super().__init__(topics)
        self._broker = broker
        self._backlogs: dict[Key, Backlog] = defaultdict(Backlog)
        self._commands: deque[tuple[str, bytes]] = deque(maxlen=_MAX_COMMANDS)
        self._prompts = {topics.state(*key): Prompt() for key in keys}
        self._gateway_online = False
        self._trouble = ""
        self._sent = self._acknowledged = 0  # each is written by one thread
        self._client = broker.client(mqtt.Client)
        self._client.on_connect = self._on_connect
        self._client.on_connect_fail = lambda *_: self._report(f"can't reach the broker {broker!r}")
        self._client.on_message = self._on_message
        self._client.on_publish = self._on_publish
        self._client.reconnect_delay_set(1, 4)

    async def run(self) -> None:
        self._client.connect_async(
            self._broker.host, self._broker.tcp_port, self._broker.keepalive_s
        )
        self._client.loop_start()
        try:
            while True:
                self._pump()
                await asyncio.sleep(_PUMP_S)
        finally:
            self._pump()
            self._client.disconnect()
            self._client.loop_stop()

    def publish(self, key: Key, samples: Samples) -> None:
        backlog = self._backlogs[key]
        dropping = backlog.dropped
        backlog.add(samples)
        if backlog.dropped and not dropping:
            log.warning("%s/%s: the broker has been away so long that old samples are lost", *key)

    def command(self, key: Key, command: str, event_id: str | None) -> None:
        self._commands.append((self.topics.command(*key), _command(command, event_id)))

    def prompt(self, key: Key) -> Prompt:
        watched = self._gateway_online and self._client.is_connected()
        return self._prompts[self.topics.state(*key)]._replace(watched=watched)

    def _pump(self) -> None:
        """Hand paho a few messages: commands first, then each device's in turn."""
        room = _IN_FLIGHT - (self._sent - self._acknowledged) if self._client.is_connected() else 0
        for _ in range(room):
            if self._commands:
                topic, payload = self._commands.popleft()
            elif key := next((key for key, each in self._backlogs.items() if each), None):
                backlog = self._backlogs[key] = self._backlogs.pop(key)  # to the back of the line
                topic, payload = self.topics.samples(*key), encode(backlog.take())
                backlog.dropped *= bool(backlog)
            else:
                return
            self._sent += 1
            self._client.publish(topic, payload, qos=1)

    def _on_connect(
        self, client: mqtt.Client, _data: Any, _flags: Any, code: ReasonCode, _properties: Any
    ) -> None:
        if code.is_failure:
            self._report(self._broker.explain(code))
            return
        self._trouble = ""
        for topic in (self.topics.status, *self._prompts):
            client.subscribe(topic, qos=1)

    def _on_publish(self, *_: object) -> None:
        self._acknowledged += 1

    def _on_message(self, _client: mqtt.Client, _data: Any, message: mqtt.MQTTMessage) -> None:
        if message.topic == self.topics.status:
            self._gateway_online = message.payload == b"online"
        elif message.topic in self._prompts:
            self._prompts[message.topic] = read_prompt(bytes(message.payload))

    def _report(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            log.warning("%s; keeping samples, and trying again", trouble)


class _State(msgspec.Struct):
    incidents: list[IncidentState] = []
    down: bool = False
    wants_samples: bool = False


def read_prompt(state: bytes) -> Prompt:
    """From a device's retained state, which is empty once the device is forgotten."""
    try:
        decoded = msgspec.json.decode(state, type=_State)
    except ValueError:
        return Prompt()
    newest = {incident.stage: incident.answer_to for incident in decoded.incidents}
    return Prompt(
        stream=decoded.down or decoded.wants_samples,
        asking=newest.get("asking") or newest.get("waiting"),
        calling=newest.get("needs_help"),
    )


def _command(command: str, event_id: str | None) -> bytes:
    fields = {"command": command, "id": event_id, "by": "the watch"}
    return msgspec.json.encode({name: value for name, value in fields.items() if value})
