"""An event on each change of class.

Each rival class keeps a running sum of its lead over the current one, floored at zero (Page's
CUSUM). A clear change is taken quickly, a doubtful one slowly, and a flicker never.
"""

from typing import Annotated, Any, ClassVar

from msgspec import Meta, Struct, field

from sensegate.core.detectors.base import Detector, DetectorSettings, Trace
from sensegate.core.events import Finding
from sensegate.errors import SensegateError
from sensegate.model.manifest import Manifest


class ActivitySettings(DetectorSettings, frozen=True, kw_only=True):
    # How long a class that the model is sure of takes to be reported.
    confirm_s: Annotated[float, Meta(ge=0, le=1e7)] = 2.0

    def event_types(self) -> tuple[str, ...]:
        return ("activity",)

    def check(self, manifest: Manifest) -> None:
        if manifest.task != "multiclass":
            raise SensegateError("the activity detector needs a multiclass model")


class Rival(Struct):
    """A class that has been ahead of the current one, on balance, since `since`."""

    since: float
    lead_s: float = 0.0
    steps: int = 0
    probability_sum: float = 0.0


class ActivityDetector(Detector):
    settings_type: ClassVar[type[DetectorSettings]] = ActivitySettings

    activity: str | None = None
    since: float | None = None
    rivals: dict[str, Rival] = field(default_factory=dict)

    def update(self, trace: Trace, settings: ActivitySettings) -> list[Finding]:
        names, step_s = trace.manifest.outputs, 1 / trace.manifest.rate_hz
        findings = []
        for t, row in zip(trace.t[trace.first :].tolist(), trace.y.tolist(), strict=False):
            if not self.rivals and names[row.index(max(row))] == self.activity:
                continue
            if self.since is not None and t <= self.since:  # a stalled copy has decided this
                continue
            self._weigh(t, dict(zip(names, row, strict=True)), step_s)
            if any(rival.lead_s >= settings.confirm_s for rival in self.rivals.values()):
                findings.append(self._change(settings))
        return findings

    def conclude(self, trace: Trace, settings: ActivitySettings) -> list[Finding]:
        """A stream too short to confirm a class still gets its likeliest."""
        return [self._change(settings)] if self.activity is None and self.rivals else []

    def adopt(self, finding: Finding, settings: ActivitySettings) -> None:
        self.activity, self.since, self.rivals = finding.details["activity"], finding.t, {}

    def restart(self) -> None:
        self.since, self.rivals = None, {}

    def status(self, settings: ActivitySettings) -> dict[str, Any]:
        return {"activity": self.activity}

    def _weigh(self, t: float, probabilities: dict[str, float], step_s: float) -> None:
        current = probabilities.get(self.activity or "", 0.0)
        for name, probability in probabilities.items():
            rival = self.rivals.pop(name, None) or Rival(t)
            rival.lead_s += (probability - current) * step_s
            rival.steps += 1
            rival.probability_sum += probability
            if rival.lead_s > 0:
                self.rivals[name] = rival

    def _change(self, settings: ActivitySettings) -> Finding:
        name, rival = max(self.rivals.items(), key=lambda item: item[1].lead_s)
        score = round(rival.probability_sum / rival.steps, 5)
        finding = Finding("activity", rival.since, {"activity": name, "score": score})
        self.adopt(finding, settings)
        return finding
