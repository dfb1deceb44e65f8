"""The same room, as other sensors in another building might report it."""

import numpy as np
from numpy.random import Generator

from sensegate.core.samples import Array
from sensegate_export.shipped.occupancy.rooms import (
    CO2,
    HUMIDITY,
    LIGHT,
    MOTION,
    TEMPERATURE,
    Stretch,
)
from sensegate_export.shipped.occupancy.simulation import spread, stray_co2

# Each subset of temperature, humidity, light and CO2, and how often it is drawn.
_SUBSETS = {
    "1111": 30, "1101": 20, "1110": 10, "0001": 6, "0011": 4, "1100": 10, "0010": 5, "1011": 4,
    "1001": 4, "1010": 3, "0101": 1, "0110": 1, "0111": 1, "1000": 2, "0100": 1,
}  # fmt: skip
_PERIODS = (1, 1, 1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 5, 5, 10, 10, 10, 15, 30)  # steps between reports
_DARK_LUX = 8
_RESOLUTIONS = (
    (0.01, 0.01, 0.1, 0.1, 0.5),
    (0.01, 0.1, 0.1, 1.0),
    (0.1, 1.0),
    (1.0, 1.0, 5.0),
    (1,),
)
_WITH_MOTION, _MOTION_ALONE = 0.33, 0.04
_HELD_STEPS = 75  # for which the engine holds a report


def crop(rng: Generator, stretch: Stretch, steps: int) -> Stretch:
    """At most `steps` from a random start, run a little faster or slower."""
    x, labels = stretch
    rows = np.arange(0, len(x), spread(rng, 0.8, 1.25)).astype(int)
    start = rng.integers(max(len(rows) - steps, len(rows) // 3) + 1)
    rows = rows[start : start + steps]
    return x[rows], labels[rows]


def rescale(rng: Generator, x: Array) -> Array:
    """Other lamps, another size of room, another climate."""
    x = x.copy()
    x[:, LIGHT] *= spread(rng, 0.2, 5)
    x[:, LIGHT] += spread(rng, 0.3, 10) * (rng.random() < 0.2)
    for channel, low, high in ((TEMPERATURE, 0.5, 1.8), (HUMIDITY, 0.5, 1.8), (CO2, 0.5, 2.5)):
        usual = np.fmin.reduce(x[:, channel])
        x[:, channel] = usual + (x[:, channel] - usual) * spread(rng, low, high)
    x[:, CO2] += rng.uniform(-50, 100) + spread(rng, 0.5, 10) * rng.normal(size=len(x))
    return x


def some_sensors(rng: Generator, x: Array) -> Array:
    shares = np.array(list(_SUBSETS.values()))
    subset = rng.choice(list(_SUBSETS), p=shares / shares.sum())
    draw = rng.random()
    kept = [flag == "1" and draw > _MOTION_ALONE for flag in subset]
    some = np.where([*kept, draw < _WITH_MOTION], x, np.nan)
    return x if np.isnan(some).all() else some


def mislead(rng: Generator, x: Array, labels: Array) -> Array:
    """Teach that CO2 can drift up in an empty room, so that light, where it tells, comes first.

    A few rooms are used in the dark, or have a covered light sensor. There the air must decide.
    """
    x = x.copy()
    has_light = not np.isnan(x[:, LIGHT]).all()
    if rng.random() < 0.04:
        x[:, LIGHT] *= 0
    in_the_dark = (x[labels == 1, LIGHT] < _DARK_LUX).sum() > (labels == 1).sum() / 2
    if rng.random() < (0.45 if has_light and not in_the_dark else 0.05):
        x[:, CO2] += stray_co2(rng, len(x))
    return x


def upset_co2(rng: Generator, ppm: Array) -> Array:
    """With a CO2 sensor's usual troubles: spikes, recalibrations and restarts."""
    ppm = ppm.copy()
    if rng.random() < 0.3:  # a breath on the sensor, or a glitch
        for start in rng.integers(len(ppm), size=rng.integers(1, 8)):
            ppm[start : start + rng.choice([1, 1, 2, 3])] += spread(rng, 50, 5000)
    if rng.random() < 0.25:
        for start in rng.integers(len(ppm), size=rng.integers(1, 3)):
            room_below = np.fmin.reduce(ppm[start:]) - 320
            ppm[start:] += np.fmax(rng.choice([-1, 1]) * spread(rng, 25, 400), -room_below)
    if rng.random() < 0.3:
        for start in rng.integers(len(ppm), size=rng.integers(1, 4)):
            ppm[start:] = warming_up(rng, ppm[start:])
    return ppm


def warming_up(rng: Generator, ppm: Array) -> Array:
    """From a start: zeros or a fixed value for some minutes, and then on to the true level."""
    ppm, steps = ppm.copy(), int(spread(rng, 1, 20))
    fixed = rng.choice([0, 0, 0, 400, 410, 500, 2000, 5000])
    settling = np.exp(-np.arange(1, len(ppm[steps:]) + 1) / spread(rng, 0.1, 3))
    ppm[:steps] = np.where(np.isnan(ppm[:steps]), np.nan, fixed)
    ppm[steps:] += (fixed - ppm[steps:]) * settling
    return ppm


def report(rng: Generator, x: Array) -> Array:
    """What the engine would hold, from coarse, seldom heard and at times faulty sensors."""
    resolution = [rng.choice(choices) for choices in _RESOLUTIONS]
    if rng.random() < 0.15:  # a logger's means over five minutes, which blur a switch
        x = np.column_stack((_trailing_mean(x[:, :MOTION], 5), x[:, MOTION]))
    x = np.round(x / resolution) * resolution
    if rng.random() < 0.15:  # a light sensor that reads dim light as none
        x[:, LIGHT] *= x[:, LIGHT] > spread(rng, 1, 8)
    x[:, CO2] = upset_co2(rng, x[:, CO2])
    if rng.random() < 0.2:  # many CO2 sensors never read under 400 ppm
        x[:, CO2] = x[:, CO2].clip(min=400)
    steps = np.arange(len(x))[:, None]
    apart = rng.random() < 0.2
    period = rng.choice(_PERIODS, size=x.shape[1] if apart else 1)
    phase = rng.integers(period) * apart
    rows = np.broadcast_to((steps - (steps + phase) % period).clip(min=0), x.shape).copy()
    rows[:, MOTION] = steps[:, 0]  # a motion sensor reports each change at once
    x = np.take_along_axis(x, rows, axis=0)
    if rng.random() < 0.4:  # and some say nothing in between
        changed = np.diff(x[:, MOTION], prepend=-1) != 0
        quiet = steps[:, 0] - np.maximum.accumulate(steps[:, 0] * changed)
        x[quiet > _HELD_STEPS, MOTION] = np.nan
    for _ in range(rng.poisson(0.4)):  # one sensor joins late, or drops out for a while
        start = rng.integers(len(x)) * (rng.random() < 0.75)
        x[start : start + int(spread(rng, 5, 1500)), rng.integers(x.shape[1])] = np.nan
    return x


def _trailing_mean(x: Array, steps: int) -> Array:
    padded = np.pad(x, ((steps - 1, 0), (0, 0)), mode="edge")
    return np.asarray(np.mean([padded[lag : lag + len(x)] for lag in range(steps)], axis=0))
