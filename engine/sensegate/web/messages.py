"""The gateway's messages as the dashboard reads them. Keys that it doesn't know are ignored."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from sensegate.core.events import Event
from sensegate.core.incidents import IncidentState
from sensegate.core.wear import is_off_body

UnixTime = Annotated[float, Meta(ge=-62e9, le=253e9)]  # the years that can be printed

_ADDRESS = ("id", "event_type", "pipeline", "device", "t", "time", "model")


class Decision(Struct, frozen=True, kw_only=True):
    """The keys that events and states share."""

    cause: str | None = None
    activity: str | None = None
    pace_s_per_km: float | None = None
    source: str | None = None
    value: float | None = None
    threshold: float | None = None
    battery: float | None = None


class State(Decision, frozen=True, kw_only=True):
    health: str
    coverage: float | None = None
    alarm: dict[str, Any] | None = None
    incidents: list[IncidentState] = []
    paused_until: UnixTime | None = None
    charging: bool | None = None
    worn: bool | None = None
    occupied: bool | None = None
    active: bool | None = None
    down: bool | None = None  # None from a detector that doesn't follow a wearer's posture
    learned: dict[str, float] = {}

    @property
    def off_body(self) -> bool:
        return is_off_body(self.charging, self.worn)


class _Published(Decision, frozen=True, kw_only=True):
    """The keys of an event that pages rely on, so that their types are checked on arrival."""

    event_type: str
    pipeline: str
    device: str
    t: UnixTime
    model: str
    score: float | None = None
    incident: str | None = None
    reason: str | None = None
    command: str | None = None
    by: str | None = None
    speed: float | None = None


class PipelineReport(Struct, frozen=True):
    model: str
    devices: int
    messages: int = 0
    lag_s: float | None = None
    dropped_samples: dict[str, int] = {}
    hears_nothing: str | None = None  # the likely cause


class Refusals(Struct, frozen=True):
    count: int
    latest: str = ""


class Report(Struct, frozen=True):
    problems: list[str] = []
    damaged_store: str | None = None
    load: float | None = None
    pipelines: dict[str, PipelineReport] = {}
    refused: dict[str, Refusals] = {}
    shed_events: int = 0


def read_event(flat: dict[str, Any], alarm: bool = False) -> Event:
    """The inverse of `Event.to_dict`. Raises `ValueError` if a known key has the wrong type."""
    head = msgspec.convert(flat, _Published)
    details = {key: value for key, value in flat.items() if key not in _ADDRESS}
    opens_incident = head.incident is not None and head.incident == flat.get("id")
    alarm = alarm or opens_incident or head.event_type == "needs_help"
    return Event(head.event_type, head.pipeline, head.device, head.t, head.model, details, alarm)


def decode_event(payload: bytes | str, alarm: bool = False) -> Event:
    return read_event(msgspec.json.decode(payload, type=dict[str, Any]), alarm)
