"""What a device says of itself: its battery, and whether it is on a charger or being worn."""

import math
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from sensegate.core.events import Finding
from sensegate.core.samples import Samples

LOW_BATTERY = (20.0, 5.0)  # percent: a warning on the way down past each
RECHARGED = 10.0  # points above a warning's level, after which it can be given again
# A lost "worn again" must not spare a real fall its call for help, so "off" is believed this long.
OFF_BODY_TRUSTED_S = 600.0


def is_off_body(charging: bool | None, worn: bool | None) -> bool:
    """A device that says it is worn may be charging from a power bank."""
    return bool(charging) if worn is None else not worn


class WearReport(NamedTuple):
    """None for what a message didn't say."""

    battery: float | None
    charging: bool | None
    worn: bool | None

    @classmethod
    def of(cls, samples: Samples) -> Self:
        battery = _newest(samples, "battery", 100.0)
        charging, worn = _newest(samples, "charging", 1.0), _newest(samples, "worn", 1.0)
        return cls(
            None if battery is None else float(round(battery)),
            None if charging is None else bool(charging),
            None if worn is None else bool(worn),
        )


class Wear(Struct):
    battery: float | None = None
    charging: bool | None = None
    worn: bool | None = None
    off_body_at: float = -math.inf  # when it last said that it was charging or not worn
    warned_at_battery: float = math.inf

    @property
    def off_body(self) -> bool:
        return is_off_body(self.charging, self.worn)

    def differs(self, report: WearReport) -> bool:
        known = self.battery, self.charging, self.worn
        return any(new not in (None, old) for new, old in zip(report, known, strict=True))

    def update(self, report: WearReport, now: float) -> list[Finding]:
        if report.charging is not None and report.charging != self.charging:
            self.charging, self.worn = report.charging, None  # that was said of another situation
        if report.worn is not None:
            self.worn = report.worn
        if self.off_body and (report.charging or report.worn is False):
            self.off_body_at = now
        if report.battery is None:
            return []
        self.battery = report.battery
        if self.battery > self.warned_at_battery + RECHARGED:
            self.warned_at_battery = math.inf
        level = min((each for each in LOW_BATTERY if self.battery <= each), default=math.inf)
        if self.charging or level >= self.warned_at_battery:
            return []
        self.warned_at_battery = level
        return [Finding("battery_low", now, {"battery": self.battery})]

    def is_put_down(self, now: float) -> bool:
        """Whether a blow to the device now can't be a blow to its wearer."""
        return self.off_body and now - self.off_body_at < OFF_BODY_TRUSTED_S


def _newest(samples: Samples, channel: str, highest: float) -> float | None:
    values = samples.column(channel)
    possible = np.flatnonzero((values >= 0) & (values <= highest))
    return values.item(possible[-1]) if len(possible) else None
