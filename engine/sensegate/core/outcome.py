"""The half of a stream after the model: answers in, findings and the device's state out."""

import copy
import math
from typing import Any, Generic, TypeVar

import numpy as np
from msgspec import Struct, field

from sensegate.core.buffer import SampleBuffer
from sensegate.core.care import Care, Context
from sensegate.core.detectors.base import Detector, Trace
from sensegate.core.events import Command, Event, Finding
from sensegate.core.examples import Example
from sensegate.core.samples import Array, energy
from sensegate.core.settings import StreamSettings
from sensegate.core.wear import WearReport
from sensegate.core.work import Steps
from sensegate.errors import RefusedError
from sensegate.model.bundle import Tensor

_HEALTH = {"silent": "silent", "fault": "fault", "recovered": "ok"}

D = TypeVar("D", bound=Detector)


class Outcome(Struct, Generic[D]):
    detector: D
    trail: SampleBuffer = field(default_factory=SampleBuffer)  # the latest steps that were run
    warm_until: float = -math.inf  # answers up to here were already acted on
    health: str = "ok"
    cause: str | None = None
    broken: bool = False  # the model or the detector failed on the latest steps
    care: Care = field(default_factory=Care)
    shelved: dict[str, bytes] = {}  # by kind: packed detectors with lessons, from earlier models

    def trace(
        self, steps: Steps, y: Tensor, attention: Tensor | None, settings: StreamSettings
    ) -> Trace:
        """Line the answers up with the steps that they are about."""
        start = len(self.trail)
        seen = SampleBuffer(self.trail.t[:], self.trail.values[:]) if steps.last else self.trail
        seen.add(steps.t, steps.x)
        t, x = seen.arrays(len(settings.manifest.features))
        self.trail.drop(len(self.trail) - settings.trail_steps)
        answered = start - settings.manifest.lookahead
        first = max(answered, settings.first_answer)
        if self.warm_until > -math.inf:
            first = max(first, int(t.searchsorted(self.warm_until, "right")))
        y = y[first - answered : len(t) - answered]
        return Trace(settings.manifest, t, x, y, first, attention, start)

    def can_skip(self, peak: float, settings: StreamSettings) -> bool:
        """Whether new answers, whose last output stays within `peak`, can change nothing."""
        sleeps = peak <= self.detector.wakes_above(settings.detector)
        return sleeps and not (self.broken or self.care.incidents.has_deadline)

    def skip(self, t: Array, x: Tensor, settings: StreamSettings) -> None:
        """Take steps whose answers need no look."""
        self.trail.add(t, x)
        self.trail.drop(len(self.trail) - settings.trail_steps)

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
        self.trail, self.warm_until = SampleBuffer(), -math.inf
        self.detector.restart()

    def note_health(self, finding: Finding, context: Context) -> Event:
        self.health, self.cause = _HEALTH[finding.event_type], finding.details.get("cause")
        if context.settings.has_alarms:  # the samples' clock may be far behind the gateway's
            self.care.note_watching(self.health, max(finding.t, context.heard - 60))
        return context.sender.event(finding.event_type, finding.t, **finding.details)

    def report(self, report: WearReport, now: float, context: Context) -> list[Event]:
        events = self.care.report(report, now, context.sender)
        if context.settings.has_alarms:
            self.care.note_watching(self.health, now)
        return events

    def command(
        self, command: Command, now: float, context: Context
    ) -> tuple[list[Event], Example | None]:
        """A command's events, and the example that it has newly labelled."""
        settings, labels = context.settings, command.command in ("false_alarm", "confirmed")
        if not settings.has_alarms and command.command in ("sos", "test", "pause"):
            raise RefusedError("command", f"{command.command} needs a pipeline that has alarms")
        incident = self.care.incidents.find(command.id) if labels else None
        if labels and incident is None:
            raise RefusedError("command", "the device has raised no alarm to answer")
        events = self.care.command(command, now, context)
        example, confirmed = incident and incident.example, command.command == "confirmed"
        if not (incident and example) or incident.answers[-1].stale:
            return events, None
        if example.confirmed == confirmed:
            return events, None  # a repeat must not teach twice
        example.confirmed = confirmed
        if example.channels == settings.manifest.channels:
            manifest = settings.manifest
            self.detector.feedback(example.event, example.t, example.x, confirmed, manifest)
        return events, example

    def align_detector(self) -> None:
        """Tell the detector whether the alarms that it is following up still stand."""
        stages = {incident.stage for incident in self.care.incidents.watched()}
        self.detector.dismiss(stages <= {"muted", "cancelled"})

    def examples(self) -> list[Example]:
        kept = self.care.incidents.kept
        return [each.example for each in kept if each.example and each.stage != "muted"]

    def status(self, settings: StreamSettings) -> dict[str, Any]:
        return {
            "health": self.health,
            "cause": self.cause,
            **self.care.status(),
            **self.detector.status(settings.detector),
        }
