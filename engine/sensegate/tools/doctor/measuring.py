"""What one device's samples show about its rate, units and clock."""

from typing import NamedTuple

import numpy as np

from sensegate.core.channels import AXES, CHANNELS, GRAVITY
from sensegate.core.faults import gravity_fault
from sensegate.core.samples import Array, Samples
from sensegate.formats.meanings import battery_unit

_SINCE_BOOT_S = 1e9  # no device has been up for 30 years


class Arrival(NamedTuple):
    samples: Samples
    at: float | None  # None for a retained message, whose age is unknown


def channels(arrivals: list[Arrival]) -> list[str]:
    return list(dict.fromkeys(name for each in arrivals for name in each.samples.channels))


def rate_hz(arrivals: list[Arrival]) -> float | None:
    """Of acceleration, or else of the first channel: by its stamps if any, or else by arrival."""
    name = "x" if "x" in channels(arrivals) else channels(arrivals)[0]
    arrivals = [each for each in arrivals if name in each.samples.channels]
    parts = [samples[~np.isnan(samples.column(name))] for samples, _ in arrivals]
    stamps = np.unique(np.concatenate([[], *(part.t for part in parts if part.t is not None)]))
    if len(stamps) > 1:
        return 1 / max(float(np.median(np.diff(stamps))), 1e-9)
    return arriving_hz(arrivals) or parts[0].rate_hz


def arriving_hz(arrivals: list[Arrival]) -> float | None:
    live = [(len(samples), at) for samples, at in arrivals if at is not None]
    elapsed_s = live[-1][1] - live[0][1] if live else 0.0
    return sum(count for count, _ in live[1:]) / elapsed_s if elapsed_s > 0.5 else None


def clock(arrivals: list[Arrival]) -> str:
    stamped = [(float(s.t.max()), at) for s, at in arrivals if s.t is not None and at is not None]
    if not stamped:
        return "no stamps; arrival time is used"
    if stamped[-1][0] < _SINCE_BOOT_S:
        return "counts from boot; arrival time gives the date"
    lag_s = float(np.median([at - t for t, at in stamped]))
    return f"{abs(lag_s):,.1f} s {'behind' if lag_s >= 0 else 'ahead of'} this computer's"


def apparent_units(arrivals: list[Arrival]) -> dict[str, str]:
    """The channels that seem to be in another unit than the standard one, and that unit."""
    units: dict[str, str] = {}
    xyz = _values(arrivals, AXES)
    if len(xyz) and (fault := gravity_fault(xyz)) and fault.reason == "units":
        felt = float(np.median(np.linalg.norm(xyz, axis=1)))
        if felt < GRAVITY or 900 < felt < 1100:
            units |= dict.fromkeys(AXES, "g" if felt < GRAVITY else "mg")
    for channel, low, high, unit in (
        ("temperature", 50, 110, "F"),
        ("temperature", 250, 330, "K"),
        ("humidity", 0.01, 1, "fraction"),
    ):
        values = _values(arrivals, (channel,))
        if len(values) and low < np.median(values) <= high:
            units[channel] = unit
    return units


def apparent_scales(arrivals: list[Arrival]) -> dict[str, float]:
    """Some makers send whole tenths or hundredths: 215 and 452 for 21.5 °C and 45.2%."""
    scales: dict[str, float] = {}
    for channel, most in (("humidity", 100), ("temperature", 110)):
        values = _values(arrivals, (channel,))
        if len(values) and not (values % 1).any() and most < (middle := np.median(values)) < 10_000:
            may_be_kelvin = channel == "temperature" and 250 < middle <= 330 and not scales
            scales |= {} if may_be_kelvin else {channel: 0.1 if middle <= 1000 else 0.01}
    return scales


def battery_doubt(arrivals: list[Arrival]) -> str | None:
    values = _values(arrivals, ("battery",))
    if not len(values) or battery_unit(values) == "%":
        return None
    return f"battery is {values.max():g}, and is taken as percent; is it a voltage?"


def gravity(arrivals: list[Arrival]) -> str | None:
    """None for a device that sends no acceleration."""
    xyz = _values(arrivals, AXES)
    if not len(xyz):
        return None
    fault = gravity_fault(xyz)
    return f"PROBLEM: {fault.cause}" if fault else "present"


def impossible(arrivals: list[Arrival]) -> list[str]:
    """The standard channels that are mostly outside what a working sensor gives."""
    found = []
    for name in CHANNELS.keys() & channels(arrivals):
        values, (unit, low, high) = _values(arrivals, (name,)), CHANNELS[name]
        if len(values) and not low <= (middle := np.median(values)) <= high:
            found.append(f"{name} is about {middle:g}, outside {low:g} to {high:g} {unit}")
    return sorted(found) + list(filter(None, [battery_doubt(arrivals)]))


def _values(arrivals: list[Arrival], names: tuple[str, ...]) -> Array:
    """The complete rows, [samples, names]."""
    values = np.vstack([samples.select(names) for samples, _ in arrivals])
    return values[(np.abs(values) < 1e30).all(axis=1)]
