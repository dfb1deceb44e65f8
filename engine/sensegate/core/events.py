"""What the engine tells the world, and what the world may tell it."""

import hashlib
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST_S, _LAST_S = -62e9, 253e9  # the years that `datetime` can spell

MAX_PAUSE_S = 4 * 3600

HEALTH_EVENTS = ("silent", "fault", "recovered")
# What the engine adds to the events of a detector that has alarms.
CARE_EVENTS = ("needs_help", "sos", "test", "answered", "lapsed", "paused", "resumed", "unwatched")

CommandName = Literal[
    "acknowledge", "false_alarm", "confirmed", "ok", "sos", "test", "pause", "resume", "reset"
]


class Finding(Struct, frozen=True):
    """An event before it is addressed: what happened, and when."""

    event_type: str
    t: float
    details: dict[str, Any] = {}
    attention_t: list[float] = []  # for an alarm's example; too long to publish
    attention: list[float] = []
    decided_t: float | None = None  # the step that settled it, if that is later than `t`
    muted: bool = False  # not worth a question: it is published only if it leads to a call for help

    @property
    def decided(self) -> float:
        return self.t if self.decided_t is None else self.decided_t


class Event(Struct, frozen=True):
    """Something that happened to a device at Unix time `t`. `details` depend on the type."""

    event_type: str
    pipeline: str
    device: str
    t: float
    model: str
    details: dict[str, Any] = {}
    alarm: bool = False  # it wants a person's answer

    @property
    def id(self) -> str:
        """The same for a repeat of this event, so that subscribers can drop the repeat."""
        return event_id(self.pipeline, self.device, self.event_type, self.t)

    def to_dict(self) -> dict[str, Any]:
        """The flat form that is published."""
        return {
            "id": self.id,
            "event_type": self.event_type,
            "pipeline": self.pipeline,
            "device": self.device,
            "t": self.t,
            "time": iso_time(self.t),
            **self.details,
            "model": self.model,
        }

    def to_json(self) -> str:
        return msgspec.json.encode(self.to_dict()).decode()


class Sender(NamedTuple):
    """Addresses one stream's events."""

    pipeline: str
    device: str
    model: str

    def event(self, event_type: str, t: float, /, **details: Any) -> Event:
        t = round(float(t), 3)
        return Event(event_type, self.pipeline, self.device, t, self.model, details)

    def alarm(self, event_type: str, t: float, /, **details: Any) -> Event:
        """An alarm that opens an incident, which takes its id."""
        event = self.event(event_type, t)
        return msgspec.structs.replace(event, details=details | {"incident": event.id}, alarm=True)


class Command(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What a wearer or a carer says. An answer's `id` names the newest event that they saw."""

    command: CommandName
    id: str | None = None
    by: Annotated[str, Meta(max_length=100)] | None = None  # who says it
    seconds: Annotated[float, Meta(gt=0, le=MAX_PAUSE_S)] | None = None  # of a pause


@lru_cache(maxsize=1 << 14)  # a state repeats its incidents' events
def event_id(pipeline: str, device: str, event_type: str, t: float) -> str:
    key = msgspec.json.encode([pipeline, device, event_type, f"{t:.3f}"])
    return hashlib.sha256(key).hexdigest()[:20]


@lru_cache(maxsize=1 << 14)
def iso_time(t: float) -> str:
    moment = _EPOCH + timedelta(milliseconds=round(min(max(t, _FIRST_S), _LAST_S) * 1000))
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
