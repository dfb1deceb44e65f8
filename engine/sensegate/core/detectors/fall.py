"""A fall probability to one event a fall, and then to what became of the wearer."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from msgspec import Meta, Struct, field

from sensegate.core.channels import AXES
from sensegate.core.detectors.base import Detector, DetectorSettings, Role, Trace
from sensegate.core.detectors.fall_aftermath import Aftermath
from sensegate.core.detectors.fall_blows import ONE_FALL_S, WAIT_S, Blows, moments, size_g
from sensegate.core.detectors.fall_lessons import Lessons, signature
from sensegate.core.events import Event, Finding
from sensegate.core.samples import Array
from sensegate.errors import SensegateError
from sensegate.model.bundle import Tensor
from sensegate.model.manifest import Manifest

Threshold = Annotated[float, Meta(gt=0, lt=1)]
Placement = Literal["wrist", "neck", "chest", "waist", "thigh"]

# While the score may still be about the last fall, another needs this share of attention on a
# blow this hard.
_ATTENDED, _BLOW_G = 0.5, 1.6
_ENDING_S = 2.0  # a stream that ends this soon after a blow shows nothing of what followed
_MAX_PEAKS = 8  # as many as there are answered incidents that can still be labelled


class Thresholds(Struct, frozen=True, forbid_unknown_fields=True):
    """The threshold of each sensitivity. A bundle brings its own."""

    low: Threshold = 0.8
    normal: Threshold = 0.5
    high: Threshold = 0.25


class FallSettings(DetectorSettings, frozen=True, dict=True):
    help_reason: ClassVar[str] = "down"

    sensitivity: Literal["low", "normal", "high"] = "normal"
    threshold: Threshold | None = None  # overrides `sensitivity`
    placement: Placement = "wrist"
    thresholds: Thresholds = Thresholds()
    body_thresholds: Thresholds | None = None  # for any placement but the wrist
    unresponsive_after_s: Annotated[float, Meta(ge=5, le=600)] = 30.0
    # After a wrist's alarm whose score stays under this, carrying on counts as getting up.
    doubtful_below: Annotated[float, Meta(ge=0, le=1)] = 0.8
    # The share of the threshold's odds that a blow needs when the stream ends right after it.
    ending_odds: Annotated[float, Meta(gt=0, le=1)] = 1.0
    # For a model that waits when it is unsure: how long after a blow its score can still be about
    # that blow. Its attention then says which blow is meant.
    look_back_s: Annotated[float, Meta(ge=0, le=30)] = 0.0

    @property
    def levels(self) -> Thresholds:
        """The thresholds for this placement."""
        return (self.placement != "wrist" and self.body_thresholds) or self.thresholds

    @cached_property
    def alarm_above(self) -> float:
        return self.threshold or float(getattr(self.levels, self.sensitivity))

    @property
    def ending_above(self) -> float:
        odds = self.ending_odds * self.alarm_above / (1 - self.alarm_above)
        return odds / (1 + odds)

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
        attended_s = (manifest.window - manifest.lookahead) / manifest.rate_hz
        if self.look_back_s > (max(attended_s, 0) if manifest.attention else 0):
            raise SensegateError(
                f"look_back_s is {self.look_back_s:g}, which is further back than this model's "
                "attention reaches; leave it at the bundle's value"
            )


class Candidate(Struct):
    """The score has passed the threshold, and its peak is awaited."""

    t: float
    attention_t: list[float]
    attention: list[float]
    score: float = 0.0
    blow_t: float | None = None  # the moment that the score is about; by default `t`


class Peak(Struct):
    """The highest score that an impact has had, which may come seconds after its alarm."""

    t: float
    score: float


class FallDetector(Detector):
    settings_type = FallSettings

    candidate: Candidate | None = None
    fall_t: float = -math.inf  # the latest impact
    spent_below: float = 0.0  # until the score dips, scores up to this were already judged
    aftermath: Aftermath | None = None
    lessons: Lessons = field(default_factory=Lessons)
    peaks: list[Peak] = field(default_factory=list)  # of the latest impacts, muted ones too

    def update(self, trace: Trace, settings: FallSettings) -> list[Finding]:
        threshold, scores, blows = settings.alarm_above, trace.y[:, -1].tolist(), Blows(trace)
        findings = []
        if self.candidate or self.spent_below or max(scores) > threshold:
            for step, score in enumerate(scores, trace.first):
                if score <= threshold and self.candidate is None:
                    self.spent_below = 0.0
                elif self._ripens(blows, step, score, settings):
                    findings += self._watch(trace, step, settings)
                    findings += self._decide(blows, step, settings)
        return findings + self._watch(trace, trace.first + len(scores) - 1, settings)

    def wakes_above(self, settings: FallSettings) -> float:
        busy = self.candidate or self.spent_below or self.aftermath
        return -math.inf if busy else settings.alarm_above

    def may_alarm(self, x: Tensor) -> bool:
        return self.candidate is not None or bool(size_g(x).max(initial=0) >= _BLOW_G)

    def conclude(self, trace: Trace, settings: FallSettings) -> list[Finding]:
        if len(trace.y) and self.candidate is None:
            self.candidate = self._last_candidate(trace, settings)
        return self._decide(Blows(trace), len(trace.t) - 1, settings) if len(trace.t) else []

    def adopt(self, finding: Finding, settings: FallSettings) -> None:
        if finding.event_type == "fall":
            earlier = [peak for peak in self.peaks if peak.t != finding.t]
            self.peaks = [*earlier, Peak(finding.t, finding.details["score"])][-_MAX_PEAKS:]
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

    def take_over(self, other: Self) -> None:
        if other.fall_t > self.fall_t:
            self.fall_t, self.aftermath, self.peaks = other.fall_t, other.aftermath, other.peaks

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
        score = self._peak(alarm.t) or alarm.details["score"]
        self.lessons.add(alarm.t, movement, score, confirmed)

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

    def _ripens(self, blows: Blows, step: int, score: float, settings: FallSettings) -> bool:
        """Take one answer, and say whether a candidate has now waited long enough."""
        t = blows.trace.t.item(step)
        if self.peaks and 0 < t - self.peaks[-1].t < settings.look_back_s:
            self.peaks[-1].score = max(self.peaks[-1].score, score)
        if self.candidate is None:
            self.candidate = self._new_candidate(blows, step, score, settings.look_back_s)
            if self.candidate is None:
                return False
        self.candidate.score = max(self.candidate.score, score)
        return bool(t > self.candidate.t + WAIT_S - 0.5 / blows.trace.manifest.rate_hz)

    def _new_candidate(
        self, blows: Blows, step: int, score: float, look_back_s: float
    ) -> Candidate | None:
        """None if this high score is about an impact that has already been judged."""
        trace, t = blows.trace, blows.trace.t.item(step)
        may_be_judged = score <= self.spent_below or t < self.fall_t + look_back_s
        new_from_t = (self.peaks[-1].t if self.peaks else self.fall_t) + ONE_FALL_S
        if may_be_judged and blows.most_share_from(step, new_from_t) < _ATTENDED:
            return None
        blow_t, share = blows.attended(step, look_back_s)
        if blow_t < self.fall_t + ONE_FALL_S - 0.25 / trace.manifest.rate_hz:
            return None
        if may_be_judged and (
            share < _ATTENDED or blow_t < new_from_t or blows.hardest(blow_t, step)[1] < _BLOW_G
        ):
            return None
        times, weights = trace.attended(step - trace.first)
        return Candidate(t, times.tolist(), weights.tolist(), blow_t=blow_t)

    def _last_candidate(self, trace: Trace, settings: FallSettings) -> Candidate | None:
        """A blow just before the stream ends needs a lower score: it may have broken the sensor."""
        scores = trace.y[-round(_ENDING_S * trace.manifest.rate_hz) :, -1]
        score, stop = float(scores.max()), trace.first + len(trace.y)
        sizes = size_g(trace.x[stop - len(scores) : stop])
        if not settings.ending_above < score <= settings.alarm_above or sizes.max() < _BLOW_G:
            return None
        step = stop - len(scores) + int(sizes.argmax())
        if candidate := self._new_candidate(Blows(trace), step, score, settings.look_back_s):
            candidate.score = score
        return candidate

    def _decide(self, blows: Blows, step: int, settings: FallSettings) -> list[Finding]:
        candidate, self.candidate = self.candidate, None
        if candidate is None:
            return []
        trace, manifest = blows.trace, blows.trace.manifest
        blow_t = candidate.t if candidate.blow_t is None else candidate.blow_t
        impact, _ = blows.hardest(blow_t, step)
        muted, usual = False, settings.alarm_above
        base = usual if candidate.score > usual else round(settings.ending_above, 5)
        if self.lessons.kept:
            movement = signature(trace.x, impact, manifest)
            self.spent_below = self.lessons.threshold(movement, base)
            muted = candidate.score <= self.spent_below
        attention = candidate.attention_t, candidate.attention
        details: dict[str, Any] = {"score": round(candidate.score, 5), "threshold": base}
        details |= moments(*attention, manifest.rate_hz)
        t, decided_t = float(trace.t[impact]), float(trace.t[step])
        finding = Finding("fall", t, details, *attention, decided_t, muted)
        self.adopt(finding, settings)
        return [finding]

    def _watch(self, trace: Trace, step: int, settings: FallSettings) -> list[Finding]:
        if self.aftermath is None:
            return []
        fall_t = self.aftermath.fall_t
        # On the body, posture shows who is up, so there is no need to guess from the score.
        peak = self._peak(fall_t) or 1.0
        doubtful = settings.placement == "wrist" and peak < settings.doubtful_below
        doubtful_from_t = fall_t + settings.look_back_s if doubtful else math.inf
        after_s = settings.unresponsive_after_s
        findings = self.aftermath.follow(trace, step, after_s, doubtful_from_t)
        if self.aftermath.over:
            self.aftermath = None
        return findings

    def _peak(self, fall_t: float) -> float | None:
        for peak in self.peaks:
            if abs(peak.t - fall_t) < 0.01:
                return peak.score
        return None
