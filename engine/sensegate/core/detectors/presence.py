"""One probability to a steady yes or no: occupancy, and any other binary model."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta

from sensegate.core.detectors.base import Detector, DetectorSettings, Role, Trace
from sensegate.core.events import CARE_EVENTS, HEALTH_EVENTS, Finding
from sensegate.model.manifest import Manifest

Probability = Annotated[float, Meta(ge=0, le=1)]
Dwell = Annotated[float, Meta(ge=0, le=86_400)]
EventType = Annotated[str, Meta(pattern=r"\A[a-z][a-z0-9_]{0,31}\Z")]

_SLACK_S = 1e-4  # absorbs the rounding of Unix stamps


class PresenceSettings(DetectorSettings, frozen=True):
    """The state changes once the probability has stayed past a threshold for its dwell."""

    on_above: Probability = 0.6
    off_below: Probability = 0.4
    on_dwell_s: Dwell = 0.0
    off_dwell_s: Dwell = 0.0
    on_event: EventType = "occupied"
    off_event: EventType = "vacant"
    alarm: bool = False  # `on_event` opens an incident
    state_field: Literal["occupied", "active"] = "occupied"  # the decision's key in the state

    @classmethod
    def defaults(cls, manifest: Manifest, options: Mapping[str, Any]) -> dict[str, Any]:
        """Events are named after the output, as in `knock` and `knock_ended`, except for a room."""
        output = re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]+", "_", manifest.outputs[-1].lower()))
        name = str(options.get("on_event", output))[:26].rstrip("_") or "active"
        if "occupied" in (output, name):
            return {}
        on_event = f"{name}_detected" if name in HEALTH_EVENTS + CARE_EVENTS else name
        return {"on_event": on_event, "off_event": f"{name}_ended", "state_field": "active"}

    def __post_init__(self) -> None:
        if self.off_below > self.on_above:
            raise ValueError(f"off_below ({self.off_below}) is above on_above ({self.on_above})")
        taken = HEALTH_EVENTS + CARE_EVENTS if self.alarm else HEALTH_EVENTS
        if len({self.on_event, self.off_event}.difference(taken)) < 2:
            raise ValueError(f"on_event and off_event must differ, and can't be {', '.join(taken)}")

    def event_types(self) -> tuple[str, ...]:
        return self.on_event, self.off_event

    def roles(self) -> Mapping[str, Role]:
        return {self.on_event: "alarm", self.off_event: "all_clear"} if self.alarm else {}


class PresenceDetector(Detector):
    """Reports the first decision and each change, dated from the start of its dwell."""

    settings_type = PresenceSettings

    on: bool | None = None
    crossed_t: float | None = None  # since when the answers have disagreed with `on`
    adopted_t: float | None = None  # answers up to here were decided while the stream stalled

    def update(self, trace: Trace, settings: PresenceSettings) -> list[Finding]:
        scores = trace.y[:, -1]
        disagree = scores < settings.off_below if self.on else scores > settings.on_above
        if self.on is not None and len(scores) and not disagree.any():
            self.crossed_t = None  # as the loop would find, which is slow at audio rates
            return []
        times = trace.t[trace.first : trace.first + len(trace.y)].tolist()
        findings = []
        for t, score in zip(times, scores.tolist(), strict=True):
            if self.adopted_t is not None and t <= self.adopted_t:
                continue
            changed_t = self._step(t, score, settings)
            if changed_t is not None:
                event_type = settings.on_event if self.on else settings.off_event
                details = {"score": round(score, 5)}
                if settings.alarm and self.on:
                    details["threshold"] = settings.on_above
                findings.append(Finding(event_type, changed_t, details, decided_t=t))
        return findings

    def adopt(self, finding: Finding, settings: PresenceSettings) -> None:
        self.on = finding.event_type == settings.on_event
        self.crossed_t, self.adopted_t = None, finding.t

    def restart(self) -> None:
        self.crossed_t = self.adopted_t = None

    def status(self, settings: PresenceSettings) -> Mapping[str, Any]:
        return {settings.state_field: self.on}

    def _step(self, t: float, score: float, settings: PresenceSettings) -> float | None:
        """Take one answer. If that settles a change, give the time at which it began."""
        if self.on is None and not score > settings.on_above:  # "on" must always be earned
            self.on, self.crossed_t = False, None
            return t
        if not (score < settings.off_below if self.on else score > settings.on_above):
            self.crossed_t = None
            return None
        began_t = t if self.crossed_t is None else self.crossed_t
        if t - began_t + _SLACK_S < (settings.off_dwell_s if self.on else settings.on_dwell_s):
            self.crossed_t = began_t
            return None
        self.on, self.crossed_t = not self.on, None
        return began_t
