"""Simulated cases that users meet on their first day, but that are too rare in whole days of
training to be learned. Each gives the sensors that it has, from a cold start."""

import numpy as np
from numpy.random import Generator

from sensegate_export.shipped.occupancy.rooms import CO2, LIGHT, MOTION, Stretch
from sensegate_export.shipped.occupancy.simulation import (
    DAY,
    simulate,
    spread,
    stray_co2,
    sunshine,
    wander,
)

_STEPS = 480
_MOTION_LASTS_STEPS = 25
_CLEAR_CHANGE_PPM = 80  # in the half hour after someone comes or goes


def first_light(rng: Generator) -> Stretch:
    """The first light after a start, which may be a lamp's or the dawn's."""
    while True:
        x, labels = simulate(rng, DAY + _STEPS)
        lit = np.flatnonzero(np.diff(x[:DAY, LIGHT] > 3, prepend=True) & (x[:DAY, LIGHT] > 3))
        if len(lit):
            kept = [*(rng.random(2) < 0.4), True, rng.random() < 0.8, False]
            start = max(lit[0] - rng.integers(10, _STEPS - 100), 0)
            rows = slice(start, start + _STEPS)
            return np.where(kept, x, np.nan)[rows], labels[rows]


def air_alone(rng: Generator) -> Stretch:
    """A stay that only the air shows, since the room is dark or has no light sensor."""
    while True:
        x, labels = simulate(rng, 2 * DAY)
        stays = np.flatnonzero(np.diff(labels[:-60], prepend=0, append=0)).reshape(-1, 2)
        for comes, goes in stays:
            rise, fall = (x[step + 30, CO2] - x[step, CO2] for step in (comes, goes))
            if min(rise, -fall) > _CLEAR_CHANGE_PPM and goes - comes < 700:
                x[:, LIGHT] = 0
                kept = [*(rng.random(2) < 0.3), rng.random() < 0.6, True, False]
                rows = slice(max(comes - rng.integers(10, 200), 0), goes + 180)
                return np.where(kept, x, np.nan)[rows], labels[rows]


def lamps_over_sunshine(rng: Generator) -> Stretch:
    """Days of a room whose own lamps mark its use, better than its air or its broken sunshine."""
    x, labels = simulate(rng, 3 * DAY)
    sun = sunshine(rng, (np.arange(len(x)) / 60 + rng.uniform(0, 24)) % 24)
    sun *= np.exp(spread(rng, 0.05, 0.7) * wander(rng, len(x), spread(rng, 3, 30)))
    lamps = labels * np.exp(spread(rng, 0.01, 0.15) * wander(rng, len(x), 300))
    daylight = sun / np.quantile(sun, 0.98) * rng.uniform(0.05, 0.9)
    x[:, LIGHT] = (lamps + daylight) * spread(rng, 25, 800)
    x[:, CO2] = x[:, CO2].min() + (x[:, CO2] - x[:, CO2].min()) * spread(rng, 0.2, 1)
    x[:, CO2] += stray_co2(rng, len(x)) * (rng.random() < 0.5)
    kept = [*(rng.random(2) < 0.8), True, rng.random() < 0.85, False]
    return np.where(kept, x, np.nan), labels


def motion_alone(rng: Generator) -> Stretch:
    """With nothing better to go on, motion is someone, and a long stillness is nobody."""
    x, labels = simulate(rng, 2 * _STEPS)
    moved = np.convolve(x[:, MOTION], np.ones(_MOTION_LASTS_STEPS))[: len(x)] > 0
    kept = [*(rng.random(2) < 0.2), False, False, True]
    return np.where(kept, x, np.nan), np.maximum(labels * moved, x[:, MOTION])


def warm_up(rng: Generator) -> Stretch:
    """A CO2 sensor starts in a room that has long been empty, and climbs to the true level."""
    while True:
        x, labels = simulate(rng, _STEPS)
        if not labels.any():
            break
    x, start = x[_STEPS // 2 :], int(rng.integers(100) * (rng.random() < 0.3))
    ramp = (np.arange(len(x) - start) - spread(rng, 1, 10)) / spread(rng, 1, 12)
    share = 1 - np.exp(-3 * ramp.clip(min=0)) if rng.random() < 0.6 else ramp.clip(0, 1)
    first_ppm = rng.choice([0, 0, 0, 400])
    x[start:, CO2] = first_ppm + (x[start:, CO2] - first_ppm) * share
    kept = [*(rng.random(2) < 0.5), rng.random() < 0.25, True, False]
    return np.where(kept, x, np.nan), labels[_STEPS // 2 :]


# Each drill, and how often it is drawn.
DRILLS = {first_light: 10, air_alone: 8, lamps_over_sunshine: 3, motion_alone: 6, warm_up: 10}
