"""A regression model's outputs, at a steady period."""

from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta, field

from sensegate.core.detectors.base import Detector, DetectorSettings, Trace
from sensegate.core.events import Finding


class ValueSettings(DetectorSettings, frozen=True, kw_only=True):
    every_s: Annotated[float, Meta(ge=0, le=1e7)] = 5.0

    def event_types(self) -> tuple[str, ...]:
        return ("value",)


class ValueDetector(Detector):
    """`value` is the first output. With several, each is also given as `value_<name>`."""

    settings_type: ClassVar[type[DetectorSettings]] = ValueSettings

    wait: int = 0  # answers to pass over before the next event
    latest: dict[str, float] = field(default_factory=dict)
    latest_t: float | None = None

    def update(self, trace: Trace, settings: ValueSettings) -> list[Finding]:
        period = max(round(settings.every_s * trace.manifest.rate_hz), 1)
        findings = []
        for answer in range(self.wait, len(trace.y), period):
            t, y = float(trace.t[trace.first + answer]), trace.y[answer]
            if np.isfinite(y).all() and (self.latest_t is None or t > self.latest_t):
                details = _details(y.tolist(), trace.manifest.outputs)
                findings.append(Finding("value", t, details))
                self.adopt(findings[-1], settings)
        self.wait = (self.wait - len(trace.y)) % period
        return findings

    def adopt(self, finding: Finding, settings: ValueSettings) -> None:
        self.latest, self.latest_t = finding.details, finding.t

    def restart(self) -> None:
        self.wait, self.latest_t = 0, None

    def status(self, settings: ValueSettings) -> dict[str, Any]:
        return {"value": None, **self.latest}


def _details(y: list[float], names: tuple[str, ...]) -> dict[str, float]:
    values = [float(f"{value:.7g}") for value in y]  # the digits that a float32 has
    named = {f"value_{name}": value for name, value in zip(names, values, strict=True)}
    return {"value": values[0], **(named if len(names) > 1 else {})}
