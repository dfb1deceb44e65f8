"""The dashboard's copy of what the broker has said, and how far to trust it. No I/O and no clock.

A retained message may be long out of date. So a device counts as healthy only while the gateway
is answering, and has named it in a recent roster (the list of its devices).
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import msgspec

from sensegate.core.events import Event
from sensegate.formats.device_ids import check_device
from sensegate.mqtt.topics import Topics
from sensegate.pipelines import live_traces
from sensegate.pipelines.live_traces import Key, LastHeard, LoadedModel, Request, Roster, Update
from sensegate.pipelines.notified import Notified
from sensegate.web.following import Following
from sensegate.web.incidents import KnownIncidents, incidents_in
from sensegate.web.messages import Report, State, decode_event

ROSTER_TIMEOUT_S = 6.0  # with no roster for this long, the gateway is not answering
VIEWER_TIMEOUT_S = 15.0  # with no refresh for this long, nobody has a page open
MAX_DEVICES = 200_000
MAX_REFETCH = 200

_NOT_LOADED = "nobody will be rung, since notify has not read this wearer yet: reload the gateway"
_UNREADABLE = State(health="fault", cause="its retained state is not the gateway's JSON")


class Link(NamedTuple):
    """The state of the dashboard's path to the gateway."""

    level: Literal["online", "checking", "lost"]
    title: str
    cause: str = ""


@dataclass(slots=True)
class MirroredDevice:
    pipeline: str
    id: str
    state: State | None = None  # None until the broker sends it
    listed: float = -math.inf  # when a roster last named it
    arrived: float | None = None  # when its latest usable message did
    rate_hz: float | None = None

    @property
    def key(self) -> Key:
        return self.pipeline, self.id


class Mirror:
    """`now` is monotonic, so that neither machine's clock has to be right."""

    def __init__(self, prefix: str) -> None:
        self.devices: dict[Key, MirroredDevice] = {}
        self.incidents = KnownIncidents()
        self.wearers: dict[Key, str] = {}  # names, from the config
        self.notified: dict[Key, Notified] = {}
        self.notify_online = False
        self.models: dict[str, LoadedModel] = {}
        self.report = Report()
        self.broker_trouble: str | None = None
        self._topics = Topics(prefix)
        self._status: str | None = None
        self._following: dict[Key, Following] = {}
        self._viewed = self._asking_since = self._roster_at = -math.inf

    def topics(self) -> list[str]:
        topics = self._topics
        statuses = [topics.status, topics.report, topics.notify_status, topics.notified()]
        return [*statuses, topics.trace(), topics.event(), topics.state()]

    def connected(self, now: float) -> None:
        """The broker is about to send its retained messages again."""
        self.broker_trouble, self.devices, self.notify_online = None, {}, False
        self.incidents.forget_states()
        self._set_status(None, now)

    def disconnected(self, why: str) -> None:
        self.broker_trouble = why

    def hear(self, topic: str, payload: bytes, retained: bool, now: float) -> None:
        """Raises `ValueError` for a message that the gateway can't have sent."""
        topics = self._topics
        if topic == topics.status:
            self._set_status(payload.decode() or None, now)
        elif topic == topics.report:
            self.report = msgspec.json.decode(payload or b"{}", type=Report)
        elif topic == topics.notify_status:
            self.notify_online = payload == b"online"
        elif key := topics.address("status/notify", topic):
            self.notified[key] = msgspec.json.decode(payload or b"{}", type=Notified)
        elif key := topics.address("state", topic):
            self._hear_state(key, payload, now)
        elif (key := topics.address("event", topic)) and key in self._following:
            self._following[key].add_events([decode_event(payload)])
        elif topic.startswith(topics.trace("")) and not retained:
            self._hear_trace(topic.removeprefix(topics.trace("")).split("/"), payload, now)

    def name(self, key: Key) -> str:
        """The wearer's name, or else the device's id."""
        return self.wearers.get(key, key[1])

    def problems(self, key: Key) -> list[str]:
        """Why messages about this device's wearer are not getting through."""
        if key in self.notified:
            return self.notified[key].problems
        # The names come from the config file, which may have changed since notify read it.
        return [_NOT_LOADED] if self.notify_online and key in self.wearers else []

    def device(self, key: Key) -> MirroredDevice:
        return self.devices.get(key) or MirroredDevice(*key)

    def device_keys(self) -> set[Key]:
        """A wearer or an open alarm is listed even if the broker knows no such device."""
        alarmed = {incident.key for incident in self.incidents.open()}
        return {*self.devices, *self.wearers, *alarmed}

    def note_viewer(self, now: float) -> bool:
        """Someone has a page open. True if nobody had until now."""
        first = now - self._viewed > VIEWER_TIMEOUT_S
        self._viewed = now
        if first:
            self._asking_since = now
        return first

    def follow(self, key: Key, now: float) -> Following:
        self._drop_closed_pages(now)
        following = self._following.pop(key, None) or Following(now)
        following.last_shown = now
        self._following[key] = following
        if len(self._following) > live_traces.MAX_STREAMS:
            del self._following[next(iter(self._following))]
        return following

    def followed_event(self, event_id: str) -> Event | None:
        return next(filter(None, (each.event(event_id) for each in self._following.values())), None)

    def request(self, now: float) -> Request | None:
        """What to ask the gateway for, if anyone has a page open."""
        self._drop_closed_pages(now)
        if now - self._viewed > VIEWER_TIMEOUT_S or self._status != "online":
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

    def link(self, now: float) -> Link:
        if self.broker_trouble:
            return Link("lost", "The broker can't be reached", self.broker_trouble)
        if self._status == "stopped":
            return Link("lost", "The gateway is stopped", "it was shut down")
        if self._status not in (None, "online"):
            return Link("lost", "The gateway is offline", "it crashed, or lost the broker")
        if self._status and now - self._roster_at <= ROSTER_TIMEOUT_S:
            return Link("online", "Gateway online")
        if now - self._asking_since <= ROSTER_TIMEOUT_S:
            return Link("checking", "Checking the gateway")
        if self._status is None:
            cause = f"it has never run, or this MQTT login may not read {self._topics.status}"
            return Link("lost", "No gateway was found", cause)
        cause = f"it may be stuck, or the broker may refuse {self._topics.trace_requests}"
        return Link("lost", "The gateway is not answering", cause)

    def trusted_since(self, now: float) -> float:
        """A device's state is trusted if a roster has named the device since this time."""
        return now - self._roster_round_s() if self.link(now).level == "online" else math.inf

    def _roster_round_s(self) -> float:
        """Ample time for rosters to name every device, since a large fleet takes turns."""
        return ROSTER_TIMEOUT_S + 2 * len(self.devices) / live_traces.ROSTER_PAGE

    def _set_status(self, status: str | None, now: float) -> None:
        if status != self._status or status is None:
            self._status, self._asking_since, self._roster_at = status, now, -math.inf

    def _add_device(self, key: Key) -> MirroredDevice:
        if key not in self.devices and len(self.devices) >= MAX_DEVICES:
            raise ValueError(f"there are over {MAX_DEVICES} devices")
        return self.devices.setdefault(key, MirroredDevice(*key))

    def _hear_state(self, key: Key, payload: bytes, now: float) -> None:
        if not payload:
            self.devices.pop(key, None)
            self.incidents.hear_state(key, [], now)
            return
        device = self._add_device(key)
        device.state = _UNREADABLE  # if decoding raises, this stays, and so do its incidents
        state = msgspec.json.decode(payload, type=State)
        self.incidents.hear_state(key, incidents_in(state, key), now)
        device.state = state

    def _hear_trace(self, subject: list[str], payload: bytes, now: float) -> None:
        match subject:
            case ["roster"]:
                self._hear_roster(msgspec.json.decode(payload, type=Roster).devices, now)
            case ["models"]:
                self.models = msgspec.json.decode(payload, type=dict[str, LoadedModel])
            case ["stream", pipeline, device] if (pipeline, device) in self._following:
                self._following[pipeline, device].update(msgspec.json.decode(payload, type=Update))

    def _hear_roster(self, roster: list[LastHeard], now: float) -> None:
        for heard in roster:
            device = self._add_device((check_device(heard.pipeline), check_device(heard.device)))
            device.listed, device.rate_hz = now, heard.rate_hz
            device.arrived = None if heard.age_s is None else now - heard.age_s
        self._roster_at = now
        if now - self._asking_since > self._roster_round_s():
            for key in list(self.incidents.disputed):
                if key not in self.devices or self.devices[key].state not in (None, _UNREADABLE):
                    self.incidents.trust_state(key, now)

    def _drop_closed_pages(self, now: float) -> None:
        self._following = {
            key: each
            for key, each in self._following.items()
            if now - each.last_shown <= VIEWER_TIMEOUT_S
        }
