"""The half of a stream after the model: answers in, findings and the device's state out."""

import copy
import math
from typing import Any, Generic, TypeVar

import numpy as np
from msgspec import Struct, field

from sensegate.core.detectors.base import Detector, Trace
from sensegate.core.events import Command, Event, Finding
from sensegate.core.intake import Steps
from sensegate.core.resampling import empty
from sensegate.core.samples import Array, energy
from sensegate.core.settings import TRAIL_S, StreamSettings
from sensegate.errors import RefusedError
from sensegate.model.bundle import Tensor

ALARMS = ("fall", "unresponsive")
MAX_EXAMPLES = 8  # falls a device that can still be answered
_HEALTH = {"silent": "silent", "fault": "fault", "recovered": "ok"}

D = TypeVar("D", bound=Detector)


class Example(Struct):
    """The steps around a fall, and what the wearer said of it."""

    event: Event
    channels: tuple[str, ...]
    t: Array  # [steps]
    x: Tensor  # [steps, channels]
    attention_t: list[float]
    attention: list[float]
    aliases: list[str] = []  # ids of the alarms that it led to
    confirmed: bool | None = None


class Outcome(Struct, Generic[D]):
    detector: D
    t: Array = field(default_factory=empty)  # the trail: the latest steps that the model has seen
    x: Tensor = field(default_factory=lambda: np.empty(0, np.float32))
    warm_until: float = -math.inf  # answers up to here were already acted on
    health: str = "ok"
    cause: str | None = None
    broken: bool = False  # the model or the detector failed on the latest steps
    alarm: Event | None = None
    examples: list[Example] = []

    def trace(
        self, steps: Steps, y: Tensor, attention: Tensor | None, settings: StreamSettings
    ) -> Trace:
        """Line the answers up with the steps that they are about."""
        start, t, x = len(self.t), steps.t, steps.x
        if start:
            t, x = np.concatenate((self.t, t)), np.concatenate((self.x, x))
        if not steps.last:
            self.t, self.x = t[-settings.trail_steps :], x[-settings.trail_steps :]
        answered = start - settings.manifest.lookahead
        first = max(answered, 0)
        if self.warm_until > -math.inf:
            first = max(first, int(t.searchsorted(self.warm_until, "right")))
        y = y[first - answered : len(t) - answered]
        return Trace(settings.manifest, t, x, y, first, attention, start)

    def detect(self, trace: Trace, last: bool, settings: StreamSettings) -> list[Finding]:
        if not math.isfinite(energy(trace.y)) and not np.isfinite(trace.y).all():
            raise ArithmeticError("it is not a finite number")
        if not last:
            return self.detector.update(trace, settings.detector) if len(trace.y) else []
        # On a copy, so that a stream that resumes goes on as if it had never stalled.
        detector = copy.deepcopy(self.detector)
        findings = detector.update(trace, settings.detector) if len(trace.y) else []
        findings += detector.conclude(trace, settings.detector)
        for finding in findings:
            self.detector.adopt(finding, settings.detector)
        return findings

    def restart(self) -> None:
        self.t, self.x, self.warm_until = self.t[:0], self.x[:0], -math.inf
        self.detector.restart()

    def note(self, event: Event, finding: Finding, trace: Trace | None) -> None:
        """Bring the device's state up to date with one of its events."""
        if event.event_type in _HEALTH and trace is None:
            self.health, self.cause = _HEALTH[event.event_type], event.details.get("cause")
        elif event.event_type in ALARMS and trace is not None:
            self.alarm = event
            if event.event_type == "fall":
                kept = self.examples[1 - MAX_EXAMPLES :]
                self.examples = [*kept, _example(event, finding, trace)]
            elif self.examples:
                self.examples[-1].aliases.append(event.id)

    def answer(self, command: Command, settings: StreamSettings) -> Example | None:
        """Clear the alarm that a command names, and learn from it if the command says how."""
        if command.command == "acknowledge":
            if self.alarm and command.id not in (None, self.alarm.id):
                self._clear(self._find(command.id))
            else:
                self.alarm = None
            return None
        example, confirmed = self._find(command.id), command.command == "confirmed"
        self._clear(example)
        if example.confirmed == confirmed:
            return None  # a repeat must not teach twice
        example.confirmed = confirmed
        if example.channels == settings.manifest.channels:
            self.detector.feedback(
                example.event, example.t, example.x, confirmed, settings.manifest
            )
        return example

    def status(self, settings: StreamSettings) -> dict[str, Any]:
        return {
            "health": self.health,
            "cause": self.cause,
            "alarm": self.alarm.to_dict() if self.alarm else None,
            **self.detector.status(settings.detector),
        }

    def _find(self, event_id: str | None) -> Example:
        for example in reversed(self.examples):
            if event_id in (None, example.event.id, *example.aliases):
                return example
        raise RefusedError("command", f"no such fall among the device's last {MAX_EXAMPLES}")

    def _clear(self, example: Example) -> None:
        # An answer to an older fall must leave a newer alarm standing.
        if self.alarm and self.alarm.id in (example.event.id, *example.aliases):
            self.alarm = None


def _example(event: Event, finding: Finding, trace: Trace) -> Example:
    """The same steps however many came at once: from the trail's reach to the lookahead's."""
    manifest = trace.manifest
    impact = int(trace.t.searchsorted(event.t - 0.5 / manifest.rate_hz))
    before = round(TRAIL_S / 2 * manifest.rate_hz)
    steps = slice(max(impact - before, 0), impact + manifest.lookahead + 1)
    t, x = trace.t[steps].copy(), trace.x[steps].copy()
    return Example(event, manifest.channels, t, x, finding.attention_t, finding.attention)
