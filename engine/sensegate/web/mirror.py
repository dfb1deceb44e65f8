"""All that the broker has said of the gateway, and how far to believe it. No I/O and no clock.

Retained messages outlive their truth, so nothing counts as healthy on their word alone: the
gateway must be answering, and must have named the device in a recent roster.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import msgspec

from sensegate.core.events import Event
from sensegate.formats.device_ids import check_device
from sensegate.mqtt.topics import Topics
from sensegate.pipelines import live_traces
from sensegate.pipelines.live_traces import Key, LastHeard, Model, Request, Roster, Update
from sensegate.web.following import Following
from sensegate.web.messages import Report, State, decode_event, read_event

PATIENCE_S = 6.0  # without a roster, after which the gateway is not answering
ATTENTION_S = 15.0  # without a refresh, after which nobody is looking; a slow phone takes seconds
MAX_DEVICES = 200_000
MAX_REFETCH = 200

_UNREADABLE = State(health="fault", cause="its retained state is not the gateway's JSON")


class Contact(NamedTuple):
    level: Literal["online", "checking", "lost"]
    title: str
    cause: str = ""


@dataclass(slots=True)
class Device:
    pipeline: str
    name: str
    state: State | None = None  # None while only a roster has named it
    alarm: Event | None = None
    listed: float = -math.inf  # when a roster last did
    arrived: float | None = None  # its latest usable message
    rate_hz: float | None = None


class Mirror:
    """`now` is monotonic, so that neither machine's clock has to be right."""

    def __init__(self, prefix: str) -> None:
        self.devices: dict[Key, Device] = {}
        self.models: dict[str, Model] = {}
        self.report = Report()
        self._topics = Topics(prefix)
        self._broker_trouble: str | None = None
        self._status: str | None = None
        self._following: dict[Key, Following] = {}
        self._looked = self._looking_since = self._answered = -math.inf

    def topics(self) -> list[str]:
        topics = self._topics
        return [topics.status, topics.report, topics.trace(), topics.event(), topics.state()]

    def connected(self, now: float) -> None:
        """Retained states come again. Alarms stay meanwhile, in case the broker has lost them."""
        self._broker_trouble = None
        self.devices = {key: each for key, each in self.devices.items() if each.alarm}
        self._set_status(None, now)

    def disconnected(self, why: str) -> None:
        self._broker_trouble = why

    def hear(self, topic: str, payload: bytes, retained: bool, now: float) -> None:
        """Raises `ValueError` for a message that the gateway can't have sent."""
        topics = self._topics
        if topic == topics.status:
            self._set_status(payload.decode() or None, now)
        elif topic == topics.report:
            self.report = msgspec.json.decode(payload or b"{}", type=Report)
        elif key := topics.address("state", topic):
            self._hear_state(key, payload)
        elif (key := topics.address("event", topic)) and key in self._following:
            self._following[key].note([decode_event(payload)])
        elif topic.startswith(topics.trace("")) and not retained:
            self._hear_trace(topic.removeprefix(topics.trace("")).split("/"), payload, now)

    def look(self, now: float) -> bool:
        """Someone has a page open. True if nobody had until now."""
        first = now - self._looked > ATTENTION_S
        self._looked = now
        if first:
            self._looking_since = now
        return first

    def follow(self, key: Key, now: float) -> Following:
        self._forget_unwanted(now)
        following = self._following.pop(key, None) or Following(now)
        following.wanted = now
        self._following[key] = following
        if len(self._following) > live_traces.MAX_STREAMS:
            del self._following[next(iter(self._following))]
        return following

    def request(self, now: float) -> Request | None:
        """What to ask the gateway for, if anyone is looking."""
        self._forget_unwanted(now)
        if now - self._looked > ATTENTION_S or self._status != "online":
            return None
        loaded = {name: each.model for name, each in self.report.pipelines.items()}
        known = {name: model.id for name, model in self.models.items()}
        # A reload can change a threshold and keep the model, so a device's page keeps asking.
        models = known != loaded or bool(self._following)
        trails = tuple(key for key, each in self._following.items() if not each.has_trail)
        return Request(tuple(self._following), trails, models)

    def missing_states(self) -> list[str]:
        """Topics to subscribe to again: a broker may drop some of a burst of retained states."""
        keys = [key for key, each in self.devices.items() if each.state is None][:MAX_REFETCH]
        return [self._topics.state(*key) for key in keys]

    def contact(self, now: float) -> Contact:
        if self._broker_trouble:
            return Contact("lost", "The broker can't be reached", self._broker_trouble)
        if self._status == "stopped":
            return Contact("lost", "The gateway is stopped", "it was shut down")
        if self._status not in (None, "online"):
            return Contact("lost", "The gateway is offline", "it crashed, or lost the broker")
        if self._status and now - self._answered <= PATIENCE_S:
            return Contact("online", "Gateway online")
        if now - self._looking_since <= PATIENCE_S:
            return Contact("checking", "Checking the gateway")
        if self._status is None:
            cause = f"it has never run, or this MQTT login may not read {self._topics.status}"
            return Contact("lost", "No gateway was found", cause)
        cause = f"it may be stuck, or the broker may refuse {self._topics.trace_requests}"
        return Contact("lost", "The gateway is not answering", cause)

    def listed_since(self, now: float) -> float:
        """A device is vouched for if a roster has named it since this time."""
        if self.contact(now).level != "online":
            return math.inf
        return now - PATIENCE_S - 2 * len(self.devices) / live_traces.ROSTER_PAGE

    def alarms(self) -> list[Event]:
        """The active ones, newest first."""
        active = (each.alarm for each in self.devices.values() if each.alarm)
        return sorted(active, key=lambda alarm: (-alarm.t, alarm.pipeline, alarm.device))

    def known_events(self) -> Iterator[Event]:
        yield from self.alarms()
        for following in self._following.values():
            yield from following.events

    def _set_status(self, status: str | None, now: float) -> None:
        if status != self._status or status is None:
            self._status, self._looking_since, self._answered = status, now, -math.inf

    def _device(self, key: Key) -> Device:
        if key not in self.devices and len(self.devices) >= MAX_DEVICES:
            raise ValueError(f"there are over {MAX_DEVICES} devices")
        return self.devices.setdefault(key, Device(*key))

    def _hear_state(self, key: Key, payload: bytes) -> None:
        if not payload:
            self.devices.pop(key, None)
            return
        device = self._device(key)
        device.state = _UNREADABLE  # and any alarm stands, if what follows raises
        state = msgspec.json.decode(payload, type=State)
        alarm = read_event(state.alarm) if state.alarm else None
        if alarm and (alarm.pipeline, alarm.device) != key:
            raise ValueError("its alarm is another device's")
        device.state, device.alarm = state, alarm

    def _hear_trace(self, subject: list[str], payload: bytes, now: float) -> None:
        match subject:
            case ["roster"]:
                for heard in msgspec.json.decode(payload, type=Roster).devices:
                    self._list(heard, now)
                self._answered = now
            case ["models"]:
                self.models = msgspec.json.decode(payload, type=dict[str, Model])
            case ["stream", pipeline, device] if (pipeline, device) in self._following:
                self._following[pipeline, device].update(msgspec.json.decode(payload, type=Update))

    def _list(self, heard: LastHeard, now: float) -> None:
        device = self._device((check_device(heard.pipeline), check_device(heard.device)))
        device.listed, device.rate_hz = now, heard.rate_hz
        device.arrived = None if heard.age_s is None else now - heard.age_s

    def _forget_unwanted(self, now: float) -> None:
        following = self._following.items()
        self._following = {key: each for key, each in following if now - each.wanted <= ATTENTION_S}
