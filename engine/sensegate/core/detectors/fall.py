"""A fall probability to one event a fall, and then to what became of the wearer."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from msgspec import Meta, Struct, field

from sensegate.core.channels import AXES
from sensegate.core.detectors.base import Detector, DetectorSettings, Role, Trace
from sensegate.core.detectors.fall_aftermath import Aftermath
from sensegate.core.detectors.fall_lessons import Lessons, signature
from sensegate.core.events import Event, Finding
from sensegate.core.samples import Array
from sensegate.errors import SensegateError
from sensegate.model.bundle import Tensor
from sensegate.model.manifest import Manifest

Threshold = Annotated[float, Meta(gt=0, lt=1)]

# From the first score over the threshold: how far back the impact may lie, and how long the peak
# is awaited. Their sum, the lookahead and a hop bound the delay.
_BEFORE_S, _WAIT_S = 0.6, 0.44
ONE_FALL_S = 3.0  # blows this soon after an impact belong to it
_MOMENT_S, _MOMENTS = 0.2, 3


class Thresholds(Struct, frozen=True, forbid_unknown_fields=True):
    """The threshold of each sensitivity. A bundle brings its own."""

    low: Threshold = 0.8
    normal: Threshold = 0.5
    high: Threshold = 0.25


class FallSettings(DetectorSettings, frozen=True):
    help_reason: ClassVar[str] = "down"

    sensitivity: Literal["low", "normal", "high"] = "normal"
    threshold: Threshold | None = None  # overrides `sensitivity`
    thresholds: Thresholds = Thresholds()
    unresponsive_after_s: Annotated[float, Meta(ge=5, le=600)] = 30.0

    @property
    def alarm_above(self) -> float:
        return self.threshold or float(getattr(self.thresholds, self.sensitivity))

    def event_types(self) -> tuple[str, ...]:
        return tuple(self.roles())

    def roles(self) -> Mapping[str, Role]:
        return {"fall": "alarm", "unresponsive": "escalation", "got_up": "all_clear"}

    def check(self, manifest: Manifest) -> None:
        if manifest.task != "binary" or manifest.channels[:3] != AXES or manifest.rate_hz < 10:
            raise SensegateError(
                "the fall detector needs a binary model of 10 Hz or more "
                "whose first features are x, y and z"
            )


class Candidate(Struct):
    """The score has passed the threshold, and its peak is awaited."""

    t: float
    attention_t: list[float]
    attention: list[float]
    score: float = 0.0


class FallDetector(Detector):
    settings_type = FallSettings

    candidate: Candidate | None = None
    fall_t: float = -math.inf  # the latest impact
    spent_below: float = 0.0  # until the score dips, scores up to this were already judged
    aftermath: Aftermath | None = None
    lessons: Lessons = field(default_factory=Lessons)

    def update(self, trace: Trace, settings: FallSettings) -> list[Finding]:
        threshold, scores = settings.alarm_above, trace.y[:, -1]
        findings = []
        if self.candidate or self.spent_below or scores.max() > threshold:
            for step, score in enumerate(scores.tolist(), trace.first):
                if self._ripens(trace, step, score, threshold):
                    findings += self._watch(trace, step, settings)
                    findings += self._decide(trace, step, settings)
        return findings + self._watch(trace, trace.first + len(scores) - 1, settings)

    def conclude(self, trace: Trace, settings: FallSettings) -> list[Finding]:
        return self._decide(trace, len(trace.t) - 1, settings) if len(trace.t) else []

    def adopt(self, finding: Finding, settings: FallSettings) -> None:
        if finding.event_type == "fall" and finding.muted:
            # A clearer fall may yet follow at once, and the watch on an earlier one goes on.
            if self.aftermath is None or self.aftermath.dismissed:
                self.aftermath = Aftermath.of(finding.t, dismissed=True)
        elif finding.event_type == "fall":
            self.candidate, self.fall_t, self.spent_below = None, finding.t, 1.0
            self.aftermath = Aftermath.of(finding.t)
        elif finding.event_type == "got_up":
            self.aftermath = None
        elif self.aftermath:
            self.aftermath.unresponsive = True

    def restart(self) -> None:
        self.candidate, self.fall_t, self.spent_below = None, -math.inf, 0.0
        if self.aftermath:  # a gap in the stream doesn't mean that the wearer is up
            self.aftermath.due_t = None

    def dismiss(self, dismissed: bool) -> None:
        if self.aftermath:
            self.aftermath.dismissed = dismissed

    def feedback(
        self, alarm: Event, t: Array, x: Tensor, confirmed: bool, manifest: Manifest
    ) -> None:
        impact = int(np.abs(t - alarm.t).argmin())
        movement = signature(x, impact, manifest)
        self.lessons.add(alarm.t, movement, alarm.details["score"], confirmed)

    def forget(self) -> None:
        self.lessons = Lessons()

    def has_learned(self) -> bool:
        return bool(self.lessons.kept)

    def status(self, settings: FallSettings) -> Mapping[str, Any]:
        return {
            "down": self.aftermath is not None and not self.aftermath.dismissed,
            "threshold": settings.alarm_above,
            "learned": self.lessons.summary(settings.alarm_above),
        }

    def _ripens(self, trace: Trace, step: int, score: float, threshold: float) -> bool:
        """Take one answer, and say whether a candidate has now waited long enough."""
        t, half_step_s = float(trace.t[step]), 0.5 / trace.manifest.rate_hz
        if self.candidate is None:
            if score <= threshold:
                self.spent_below = 0.0
                return False
            if score <= self.spent_below or t < self.fall_t + ONE_FALL_S - half_step_s / 2:
                return False
            times, weights = trace.attended(step - trace.first)
            self.candidate = Candidate(t, times.tolist(), weights.tolist())
        self.candidate.score = max(self.candidate.score, score)
        return t > self.candidate.t + _WAIT_S - half_step_s

    def _decide(self, trace: Trace, step: int, settings: FallSettings) -> list[Finding]:
        candidate, self.candidate = self.candidate, None
        if candidate is None:
            return []
        manifest = trace.manifest
        earliest = int(trace.t.searchsorted(candidate.t - _BEFORE_S - 0.5 / manifest.rate_hz))
        impact = _hardest(trace.x, min(earliest, step), step)
        muted = False
        if self.lessons.kept:
            movement = signature(trace.x, impact, manifest)
            self.spent_below = self.lessons.threshold(movement, settings.alarm_above)
            muted = candidate.score <= self.spent_below
        score, moments = round(candidate.score, 5), _moments(candidate, manifest.rate_hz)
        details = {"score": score, "threshold": settings.alarm_above, **moments}
        t, decided_t = float(trace.t[impact]), float(trace.t[step])
        attention = candidate.attention_t, candidate.attention
        finding = Finding("fall", t, details, *attention, decided_t, muted)
        self.adopt(finding, settings)
        return [finding]

    def _watch(self, trace: Trace, step: int, settings: FallSettings) -> list[Finding]:
        if self.aftermath is None:
            return []
        findings = self.aftermath.follow(trace, step, settings.unresponsive_after_s)
        if self.aftermath.over:
            self.aftermath = None
        return findings


def _hardest(x: Tensor, first: int, last: int) -> int:
    """The first step that is nearly the hardest, so that rounding can't choose between equals."""
    magnitude = np.nan_to_num(np.linalg.norm(x[first : last + 1, :3], axis=1))
    return first + int((magnitude >= 0.97 * magnitude.max()).argmax())


def _moments(candidate: Candidate, rate_hz: float) -> dict[str, list[float]]:
    """The fifths of a second that attention weighed most: their middles, and their shares."""
    t = np.array(candidate.attention_t)
    if not len(t):
        return {}
    starts = np.arange(0, len(t), round(_MOMENT_S * rate_hz))
    shares = np.add.reduceat(candidate.attention, starts)
    middles = t[(starts + np.append(starts[1:], len(t))) // 2]
    heaviest = np.argsort(-shares.round(3), kind="stable")[:_MOMENTS]
    return {
        "attention_t": middles[heaviest].round(3).tolist(),
        "attention_weight": shares[heaviest].round(5).tolist(),
    }
