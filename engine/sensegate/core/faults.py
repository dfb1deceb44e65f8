"""What can be wrong with a device's samples, in words that say what to do about it."""

import math

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from sensegate.core.channels import AXES, CHANNELS, GRAVITY
from sensegate.core.samples import Array
from sensegate.core.settings import StreamSettings

IN_KMH = "speed that is possible, but in km/h"  # a fault's subject

_ONES = np.ones(3, np.float32)
_SIMILAR = 1.3  # times; a value that changes less needs no new event

# A channel, the impossible values that a wrong unit gives, and what to say then.
_WRONG_UNITS = (
    ("temperature", 60, 140, "in °F"),
    ("temperature", 230, 340, "in kelvin"),
    ("humidity", 0, 1, "a fraction"),
    ("speed", 15, 60, "in km/h"),
    ("stride", 20, 400, "in cm"),
    *((axis, 400, 40_000, "in milli-g or raw counts") for axis in AXES),
)


class Fault(Struct, frozen=True):
    reason: str  # one fixed word
    cause: str  # for a person: the value seen, what was expected, and what to do
    may_hide_fall: bool = False  # a sensor that died in a fall would look like this
    subject: str = ""  # tells apart the faults that have one reason
    level: float = 0.0  # the value in `cause`, if a large change of it is news
    mutes: bool = False  # scores would be nonsense. A slow or patchy stream may still show a fall

    def is_like(self, other: "Fault | None") -> bool:
        if other is None or (self.reason, self.subject) != (other.reason, other.subject):
            return False
        return max(self.level, other.level) <= _SIMILAR * min(self.level, other.level)


def gravity_fault(xyz: Array) -> Fault | None:
    """Over two seconds, anything short of a parachutist feels about 1 g on average."""
    felt = float(np.add.reduce(np.sqrt((xyz * xyz).dot(_ONES)))) / len(xyz)
    if GRAVITY / 2 < felt < 2.6 * GRAVITY:
        return None
    seen = f"acceleration averages {felt:.1f} m/s², not about 9.8"
    if felt > 6 * GRAVITY:
        advice = 'so m/s² is probably marked as g. Take `"unit": "g"` out of the message'
        return Fault("units", f"{seen}, {advice}", subject="marked", mutes=True)
    if felt > GRAVITY:
        if pull(xyz) < 2.6 * GRAVITY:
            return None  # hard motion, which has no steady direction
        advice = "so it is probably in ft/s². Send m/s² or g"
        return Fault("units", f"{seen}, {advice}", subject="feet", mutes=True)
    if 0.7 < felt < 2 and pull(xyz) > 0.6 * felt:
        advice = 'so it is probably in g. Add `"unit": "g"` to the message'
        return Fault("units", f"{seen}, {advice}", True, "g", mutes=True)
    advice = "so gravity is missing. Send the raw accelerometer, not linear acceleration"
    return Fault("gravity", f"{seen}, {advice}", True, mutes=True)


def pull(xyz: Array) -> float:
    """The size of the mean vector, which is gravity alone if the device doesn't turn."""
    return float(np.linalg.norm(xyz.mean(axis=0)))


def rate_fault(t: Array, min_rate_hz: float) -> Fault | None:
    if len(t) - 1 >= (t.item(-1) - t.item(0)) * min_rate_hz:
        return None
    rate_hz = 1 / float(np.median(np.diff(t)))
    if rate_hz >= 0.98 * min_rate_hz:
        return None
    cause = f"the rate is {rate_hz:.2g} Hz, and the model needs {min_rate_hz:g} or more"
    return Fault("rate", f"{cause}. Raise the device's sampling rate", level=rate_hz)


def missing_fault(column: int, settings: StreamSettings) -> Fault:
    name = settings.columns[column]
    cause = f"{name} is missing, and the model needs it. Check the sensor and the field's name"
    return Fault("values", cause, subject=f"no {name}")


def value_fault(column: int, value: float, settings: StreamSettings) -> Fault:
    """`value` is outside the channel's limits."""
    name, low, high = settings.columns[column], settings.low[column], settings.high[column]
    if settings.derives_cadence and name == "cadence" and math.isinf(value):
        cause = "cadence can't be counted. Acceleration must be in m/s² and include gravity"
        return Fault("values", cause, subject="counted")
    unit = CHANNELS[name].unit if name in CHANNELS else ""
    cause = f"{name} reads {value:.4g}, outside {low:.3g} to {high:g} {unit}".rstrip()
    size = abs(value) if name in AXES else value
    for channel, least, most, wrong in _WRONG_UNITS:
        if channel == name and least < size <= most:
            cause += f", so it is probably {wrong}. Send it in {unit}"
            return Fault("values", cause, subject=name + wrong)
    return Fault("values", f"{cause}. Check the sensor and its unit", subject=name)


def speed_fault(speed: float) -> Fault:
    cause = f"speed reads {speed:.3g}, too fast for a runner in m/s, so it is probably in km/h"
    return Fault("units", f"{cause}. Send it in m/s", subject=IN_KMH)


def stuck_fault(what: str, subject: str) -> Fault:
    return Fault("stuck", f"{what}. Restart the device, or replace its sensor", subject=subject)


def without_warning(fault: Fault) -> Fault:
    """For a device that never worked, and so didn't just die in a fall."""
    return replace(fault, may_hide_fall=False)


def combined(found: list[Fault]) -> Fault | None:
    """One fault that names them all, so that mending one brings no surprise."""
    if len(found) < 2:
        return found[0] if found else None
    subject = ", ".join(f"{each.reason} {each.subject}" for each in found)
    return Fault(found[0].reason, ". Also, ".join(each.cause for each in found), subject=subject)
