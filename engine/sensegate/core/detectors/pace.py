"""A runner's pace at a steady period, splits, stops, and leaving or regaining a target pace."""

import math
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct, field

from sensegate.core.detectors.base import Detector, DetectorSettings, Trace
from sensegate.core.events import Finding
from sensegate.errors import SensegateError
from sensegate.model.manifest import Manifest

# Nobody steps this fast and this short: such a speed is GPS on a treadmill or in a tunnel.
BRISK_CADENCE = 100.0
SHORTEST_STEP_M = 0.3
STANDING_CADENCE = 40.0

_STANDING_SPEED = 0.5
_DOUBT_S = 3.0  # cadence lags a stop, so a speed too low for it is believed this long
_COAST_S = 8.0  # a watch's smart recording leaves about 10 s between records
_LEARNED_S = 30.0  # of measured speed, after which the model outranks a configured step length
_STOPPED_S = 5.0
_RUN_OVER_S = 600.0
_SMOOTHING_S = 10.0

Source = Literal["measured", "estimated"]
Zone = Literal["on", "slow", "fast"]


class PaceSettings(DetectorSettings, frozen=True, kw_only=True):
    every_s: Annotated[float, Meta(ge=0, le=3600)] = 4.0
    split_m: Annotated[float, Meta(ge=50, le=1e6)] | None = 1000.0
    step_length_m: Annotated[float, Meta(ge=SHORTEST_STEP_M, le=3)] | None = None
    target_s_per_km: Annotated[float, Meta(ge=100, le=2000)] | None = None
    tolerance_s_per_km: Annotated[float, Meta(gt=0, le=1000)] = 15.0
    confirm_s: Annotated[float, Meta(ge=0, le=3600)] = 15.0  # off or on target, before it is said

    def event_types(self) -> tuple[str, ...]:
        return "pace", "split", "stopped", "off_target", "on_target"

    def check(self, manifest: Manifest) -> None:
        if manifest.task != "regression":
            raise SensegateError("the pace detector needs a regression model that gives m/s")


class Reading(Struct, frozen=True):
    speed: float
    source: Source

    def details(self) -> dict[str, Any]:
        pace = round(1000 / self.speed, 1)
        return {"speed": round(self.speed, 4), "pace_s_per_km": pace, "source": self.source}


class Speedometer(Struct):
    """Chooses each step's speed: the device's, the model's, or that of a configured step."""

    latest: Reading | None = None  # None while standing
    measured_s: float = 0.0
    doubted_s: float = 0.0
    unreported_s: float = 0.0

    def read(
        self, x: dict[str, float], estimate: float, step_s: float, step_length_m: float | None
    ) -> Reading | None:
        speed, cadence = x.get("speed", math.nan), x.get("cadence", math.nan)
        if "cadence" in x and math.isnan(speed) and math.isnan(cadence):
            self.unreported_s += step_s
            if self.unreported_s > _COAST_S:
                self.latest = None
            return self.latest
        self.unreported_s = 0.0
        too_low = cadence >= BRISK_CADENCE and speed < cadence / 60 * SHORTEST_STEP_M
        self.doubted_s = self.doubted_s + step_s if too_low else 0.0

        if not math.isnan(speed) and self.doubted_s <= _DOUBT_S:
            reading = Reading(speed, "measured")
            if cadence >= STANDING_CADENCE and speed >= _STANDING_SPEED and not too_low:
                self.measured_s += step_s
        elif cadence < STANDING_CADENCE:
            reading = Reading(0.0, "estimated")
        elif step_length_m and self.measured_s < _LEARNED_S and not x.get("stride", 0.0) > 0:
            reading = Reading(cadence / 60 * step_length_m, "estimated")
        else:
            reading = Reading(estimate, "estimated")
        self.latest = reading if _STANDING_SPEED <= reading.speed < math.inf else None
        return self.latest


class Splits(Struct):
    """Distance and moving time since the last split."""

    count: int = 0
    distance_m: float = 0.0
    moving_s: float = 0.0
    estimated_s: float = 0.0

    def advance(self, t: float, reading: Reading, step_s: float, split_m: float) -> list[Finding]:
        self.distance_m += reading.speed * step_s
        self.moving_s += step_s
        self.estimated_s += step_s * (reading.source == "estimated")
        if self.distance_m < split_m:
            return []
        beyond_s = min((self.distance_m - split_m) / reading.speed, step_s)
        duration_s = self.moving_s - beyond_s
        covered_m = self.distance_m - beyond_s * reading.speed
        source: Source = "estimated" if self.estimated_s > duration_s / 2 else "measured"
        self.count += 1
        details = {
            "split": self.count,
            "distance_m": round(self.count * split_m, 1),
            "duration_s": round(duration_s, 1),
            **Reading(covered_m / duration_s, source).details(),
            "estimated_s": round(min(self.estimated_s, duration_s), 1),
        }
        self.distance_m, self.moving_s, self.estimated_s = beyond_s * reading.speed, beyond_s, 0.0
        return [Finding("split", t, details)]


class Target(Struct):
    """Which side of the target the smoothed pace is on, once it has stayed there."""

    zone: Zone = "on"
    speed: float | None = None
    candidate: Zone = "on"
    candidate_s: float = 0.0

    def advance(
        self, t: float, reading: Reading, step_s: float, target: float, settings: PaceSettings
    ) -> list[Finding]:
        speed = self.speed or reading.speed
        self.speed = speed + (reading.speed - speed) * min(step_s / _SMOOTHING_S, 1.0)
        behind = 1000 / self.speed - target
        side: Zone = "slow" if behind > 0 else "fast"
        # Regaining takes more than leaving, so that a pace on the edge doesn't flap.
        tolerance = settings.tolerance_s_per_km * (2 / 3 if side == self.zone else 1)
        zone: Zone = side if abs(behind) > tolerance else "on"
        self.candidate_s = self.candidate_s + step_s if zone == self.candidate else step_s
        self.candidate = zone
        if zone == self.zone or self.candidate_s < settings.confirm_s:
            return []
        self.zone = zone
        details = {**Reading(self.speed, reading.source).details(), "target_s_per_km": target}
        if zone == "on":
            return [Finding("on_target", t, details)]
        return [Finding("off_target", t, {**details, "direction": zone})]


class PaceDetector(Detector):
    settings_type: ClassVar[type[DetectorSettings]] = PaceSettings

    speedometer: Speedometer = field(default_factory=Speedometer)
    splits: Splits = field(default_factory=Splits)
    target: Target = field(default_factory=Target)
    wait: int = 0  # steps until the next `pace` is due
    underway: bool = False
    standing_s: float = 0.0
    adopted_t: float | None = None

    def update(self, trace: Trace, settings: PaceSettings) -> list[Finding]:
        channels, rate_hz = trace.manifest.channels, trace.manifest.rate_hz
        steps = zip(
            trace.t[trace.first :].tolist(),
            trace.x[trace.first :].tolist(),
            trace.y[:, 0].tolist(),
            strict=False,
        )
        findings = []
        for t, row, estimate in steps:
            x = dict(zip(channels, row, strict=True))
            reading = self.speedometer.read(x, estimate, 1 / rate_hz, settings.step_length_m)
            self.wait = max(self.wait - 1, 0)
            if reading:
                findings += self._move(t, reading, 1 / rate_hz, settings)
            else:
                findings += self._stand(t, 1 / rate_hz)
        return [found for found in findings if self.adopted_t is None or found.t > self.adopted_t]

    def adopt(self, finding: Finding, settings: PaceSettings) -> None:
        self.adopted_t = finding.t

    def restart(self) -> None:
        self.speedometer, self.splits, self.target = Speedometer(), Splits(), Target()
        self.wait, self.standing_s, self.adopted_t = 0, 0.0, None

    def status(self, settings: PaceSettings) -> dict[str, Any]:
        reading = self.speedometer.latest
        return reading.details() if reading else dict.fromkeys(("speed", "pace_s_per_km", "source"))

    def _move(
        self, t: float, reading: Reading, step_s: float, settings: PaceSettings
    ) -> list[Finding]:
        self.underway, self.standing_s = True, 0.0
        findings = []
        if not self.wait:
            self.wait = round(settings.every_s / step_s)
            findings.append(Finding("pace", t, reading.details()))
        if settings.split_m:
            findings += self.splits.advance(t, reading, step_s, settings.split_m)
        if settings.target_s_per_km:
            findings += self.target.advance(t, reading, step_s, settings.target_s_per_km, settings)
        return findings

    def _stand(self, t: float, step_s: float) -> list[Finding]:
        self.standing_s += step_s
        if self.standing_s > _RUN_OVER_S:
            self.splits, self.target = Splits(), Target()
        if not self.underway or self.standing_s < _STOPPED_S:
            return []
        # Without this, the retained state would show the last pace for good.
        self.underway = False
        return [Finding("stopped", t - self.standing_s + step_s)]
