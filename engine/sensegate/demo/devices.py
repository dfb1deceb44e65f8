"""Simulated devices. They make samples only; the shipped models make every decision."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from sensegate.core.channels import GRAVITY
from sensegate.core.samples import Array, Samples

TICK_S = 0.5
STORY_S = 40.0  # then each story starts again
WRIST_HZ = 50
FALL_AT_S, UP_AT_S = 8.0, 24.0
ROOM_MINUTES_A_TICK = 5


class Tick(NamedTuple):
    samples: Samples
    doing: str  # what the simulation is acting out
    level: float  # from 0 to 1, for a chart
    answers_ok: bool = False  # the wearer presses "I'm OK", so that alarms don't pile up


def wrist(start: float, random: np.random.Generator) -> Iterator[Tick]:
    for tick in count():
        elapsed_s = tick * TICK_S
        t = elapsed_s % STORY_S + np.arange(round(TICK_S * WRIST_HZ)) / WRIST_HZ
        xyz = wrist_story(t, random)
        channels = dict(zip("xyz", xyz.T, strict=True))
        down = "falling" if t[0] < FALL_AT_S + 1 else "lying still"
        yield Tick(
            Samples(channels, t=start + elapsed_s, rate_hz=WRIST_HZ),
            down if FALL_AT_S - TICK_S <= t[0] < UP_AT_S else "walking",
            float(np.linalg.norm(xyz, axis=1).max()) / (4 * GRAVITY),
            answers_ok=t[0] == STORY_S - TICK_S,
        )


def wrist_story(t: Array, random: np.random.Generator) -> Array:
    """A walk, a drop, an impact with a bounce, lying turned over, and getting up: [samples, 3]."""
    since = t - FALL_AT_S
    upright = np.interp(t, [FALL_AT_S - 1.0, FALL_AT_S, UP_AT_S, UP_AT_S + 2], [1, 0, 0, 1])
    tilt = (1 - upright) * 1.6 + upright * 0.25 * np.sin(2 * np.pi * 0.9 * t)
    felt = 1 + upright * 0.3 * np.sin(2 * np.pi * 1.8 * t)
    felt += -0.75 * _bump(since, -0.25, 0.3) + 5 * _bump(since, 0, 0.06)
    felt += 2.5 * _bump(since, 0.22, 0.06)
    down = np.column_stack([0.2 * np.sin(tilt), -np.cos(tilt), 0.98 * np.sin(tilt)])
    shake = 0.03 + 0.3 * upright + 8 * _bump(since, 0.15, 0.6)
    xyz: Array = GRAVITY * felt[:, None] * down + shake[:, None] * random.normal(size=down.shape)
    return xyz.round(2)


def room(start: float, random: np.random.Generator) -> Iterator[Tick]:
    """An office, sped up, and so dated from a week ago. People raise CO2, warmth and moisture."""
    start -= 7 * 86400
    stuffiness = 0.0
    for tick in count():
        occupied = 5 <= tick * TICK_S % STORY_S < 15
        rows = []
        for _ in range(ROOM_MINUTES_A_TICK):
            stuffiness += (occupied - stuffiness) / 45
            rows.append(
                [
                    20.5 + 1.5 * stuffiness,
                    38 + 5 * stuffiness,
                    450 * occupied,
                    430 + 650 * stuffiness,
                ]
            )
        values = rows + random.normal(0, [0.02, 0.1, 5 * occupied, 3], (len(rows), 4))
        names = ("temperature", "humidity", "light", "co2")
        channels = dict(zip(names, values.round(2).T, strict=True))
        t = start + 60 * (tick * ROOM_MINUTES_A_TICK + np.arange(len(rows)))
        yield Tick(Samples(channels, t=t), "people in" if occupied else "nobody in", stuffiness)


def runner(start: float, random: np.random.Generator) -> Iterator[Tick | None]:
    """A sample a second. In the tunnel there is no speed, so the model estimates it."""
    for second in count():
        effort = 0.5 + 0.4 * np.sin(2 * np.pi * second / STORY_S)
        cadence = 162 + 10 * effort + random.normal(0, 0.5)
        channels = {"cadence": round(cadence)}
        tunnel = 16 <= second % STORY_S < 32
        speed = {} if tunnel else {"speed": round(cadence / 60 * (1.05 + 0.1 * effort), 2)}
        doing = "in a tunnel" if tunnel else "running with GPS"
        yield Tick(Samples(channels | speed, t=start + second), doing, effort)
        yield None


def _bump(t: Array, centre: float, width: float) -> Array:
    return np.exp(-0.5 * ((t - centre) / width) ** 2)
