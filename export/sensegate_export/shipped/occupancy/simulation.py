"""Simulated rooms, for the kinds of building, habit and weather that six real rooms lack.

People follow a loose timetable. CO2 and moisture obey a mass balance, heat a first-order lag, and
light is daylight plus lamps. The ranges are wide guesses, and none is fitted to a recording.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

from sensegate.core.samples import Array
from sensegate_export.shipped.occupancy.rooms import Stretch

DAY = 1440  # steps

_CO2_PPM_M3_H = 18_000  # a seated adult breathes out about 18 litres an hour
_WATER_G_H = 50

Range = tuple[float, float]


class Use(NamedTuple):
    """A kind of room. Each simulated room draws its own values from the ranges."""

    share: float
    opens_h: Range
    open_for_h: Range
    stay_min: Range
    away_min: Range
    people: Range
    volume_m3: Range
    air_changes_h: Range
    asleep: bool = False


_USES = (
    Use(0.32, (7, 10), (7, 11), (60, 300), (10, 60), (1, 5), (30, 200), (0.4, 5)),  # office
    Use(0.18, (8, 11), (7, 13), (45, 240), (30, 240), (2, 25), (60, 600), (0.8, 6)),  # meetings
    Use(0.12, (8, 11), (8, 14), (90, 400), (15, 120), (1, 6), (150, 700), (0.5, 4)),  # quiet hall
    Use(0.14, (6, 9), (10, 16), (400, 900), (10, 30), (2, 30), (200, 1500), (1, 5)),  # open plan
    Use(0.12, (6, 17), (6, 15), (40, 240), (20, 180), (1, 4), (30, 120), (0.3, 2)),  # living room
    Use(0.03, (14, 19), (18, 23), (900, 2000), (20, 90), (1, 2), (40, 90), (0.3, 2), True),  # flat
    Use(0.09, (21, 24), (7, 10), (600, 900), (5, 15), (1, 2.5), (20, 60), (0.3, 2), True),  # bed
)


def simulate(rng: Generator, steps: int) -> Stretch:
    """One room from a random time of day, after a day's run-in."""
    start = DAY + int(rng.integers(DAY))
    hour = np.arange(start + steps) / 60 % 24
    use = _USES[rng.choice(len(_USES), p=[use.share for use in _USES])]
    people = _people(rng, use, len(hour))
    plant = _plant(rng, use, hour, people)
    sun = sunshine(rng, hour)
    volume_m3 = spread(rng, *use.volume_m3)
    air_changes_h = _air_changes(rng, use, people, plant)
    breath = people * (0.65 if use.asleep else 1.0) * np.exp(0.15 * wander(rng, len(hour), 20))

    def exhaled(each_h: float) -> Array:
        return _balance(breath * each_h / volume_m3, air_changes_h, rng)

    heat = people + np.sign(people) * rng.uniform(0, 2)  # lamps and screens add theirs
    warmth = _lag(heat, spread(rng, 20, 200)) * spread(rng, 8, 80) / volume_m3
    climate = _climate(rng, plant)
    temperature = rng.uniform(16, 28) + warmth.clip(max=4) + _weather(rng, sun)
    temperature += climate * rng.choice([-1, 1]) * spread(rng, 0.2, 3)
    columns = (
        temperature,
        _humidity(rng, temperature, exhaled(_WATER_G_H), climate),
        _light(rng, use, people, plant, sun),
        _background_co2(rng, hour, plant) + exhaled(_CO2_PPM_M3_H),
    )
    noise = [spread(rng, *span) for span in ((0.003, 0.05), (0.02, 0.3), (1e-3, 0.02), (0.7, 15))]
    x = np.column_stack(columns)
    x += rng.normal(size=x.shape) * np.array(noise) * np.where([0, 0, 1, 0], x, 1)
    x = np.column_stack((x, motion(rng, people, use.asleep)))
    return x[start:], np.sign(people[start:])


def motion(rng: Generator, people: Array, asleep: bool = False) -> Array:
    """A motion sensor. It misses people who sit still, and is set off by pets and passers-by."""
    steps = len(people)
    restless = spread(rng, 0.004, 0.05) if asleep else spread(rng, 0.03, 3)  # triggers a minute
    moods = np.exp(rng.uniform(0.5, 2) * wander(rng, steps, spread(rng, 10, 90)))
    strays = spread(rng, 1e-4, 4e-3) * np.exp(wander(rng, steps, 120)) * (rng.random() < 0.5)
    at_the_door = np.abs(np.diff(people, prepend=people[0])) * spread(rng, 1, 5)
    chance = 1 - np.exp(-(people * restless * moods + strays + at_the_door))
    return _linger(rng.random(steps) < chance, int(rng.choice([1, 1, 1, 2, 2, 3, 5, 10])))


def stray_co2(rng: Generator, steps: int) -> Array:
    """What the neighbours' air, or a drifting sensor, adds whoever is in."""
    slow = _lag(wander(rng, steps, spread(rng, 200, 2500)), spread(rng, 10, 120))
    ripple = np.exp(spread(rng, 0.01, 0.15) * wander(rng, steps, 15))
    return np.asarray(spread(rng, 60, 700) * np.logaddexp(0, 2 * slow) / 2 * ripple)


def spread(rng: Generator, low: float, high: float) -> float:
    """A value as likely to lie in any octave of the range as in another."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _people(rng: Generator, use: Use, steps: int) -> Array:
    people = np.zeros(steps)
    opens_h, open_for_h = rng.uniform(*use.opens_h), rng.uniform(*use.open_for_h)
    stay, away, most = (spread(rng, *span) for span in (use.stay_min, use.away_min, use.people))
    used = rng.uniform(0.7, 1) if use.asleep else rng.uniform(0.45, 0.95)
    used *= rng.random() > 0.08  # some rooms stand empty for days
    for midnight in range(0, steps, DAY):
        if rng.random() > used:
            continue
        now = midnight + int(60 * (opens_h + rng.normal(0, 0.8)) + rng.exponential(away) / 2)
        closes = midnight + int(60 * (opens_h + open_for_h + rng.normal(0, 1)))
        while now < closes:
            leaves = min(now + 3 + int(rng.gamma(2, stay / 2)), closes)
            people[now:leaves] = 1
            for _ in range(rng.integers(round(most))):  # the others come later and leave sooner
                late, early = (rng.beta(0.4, 2.5, 2) * (leaves - now)).astype(int)
                people[now + late : leaves - early] += 1
            now = leaves + 3 + int(rng.exponential(away))
    return people


def _plant(rng: Generator, use: Use, hour: Array, people: Array) -> Array:
    """When heating, cooling and fans run: by a clock, while people are in, or never."""
    control = rng.random()
    if control < 0.5:
        working_day = (rng.random(len(hour) // DAY + 1) < 0.8).repeat(DAY)[: len(hour)]
        on = (hour > rng.uniform(5, 9)) & (hour < rng.uniform(17, 22)) & working_day
        return np.asarray(on, np.float64)
    return _linger(people > 0, int(rng.integers(1, 60))) * (control < 0.65 and not use.asleep)


def _air_changes(rng: Generator, use: Use, people: Array, plant: Array) -> Array:
    steps = len(people)
    rate = spread(rng, *use.air_changes_h) * np.exp(0.25 * wander(rng, steps, 200))
    if plant.any() and rng.random() < 0.6:
        rate *= np.where(plant, 1.0, rng.uniform(0.15, 0.7))
    if rng.random() < 0.25:  # fans that follow demand
        rate *= 1 + rng.uniform(0.5, 2) * _lag(people, 30) / max(people.max(), 1)
    airing = (wander(rng, steps, 60) > rng.uniform(0.8, 3)) * _linger(people > 0, 20)
    return rate + airing * spread(rng, 1, 8)


def _balance(source_h: Array, air_changes_h: Array, rng: Generator) -> Array:
    """The excess over outdoor air, as a sensor across the room reads it."""
    terms = zip(np.exp(-air_changes_h / 60).tolist(), (source_h / 60).tolist(), strict=True)
    excess = accumulate(terms, lambda level, term: level * term[0] + term[1], initial=0.0)
    mixing = spread(rng, 1, 12)
    mixed = _lag(_lag(np.fromiter(excess, np.float64)[1:], mixing), mixing / 2)
    return mixed * np.exp(spread(rng, 0.005, 0.08) * wander(rng, len(mixed), 6))


def _background_co2(rng: Generator, hour: Array, plant: Array) -> Array:
    """Outdoor air is richer by night, and the corridor's by day."""
    outdoors = rng.uniform(0, 20) * np.cos((hour - 5) * np.pi / 12)
    corridor = _lag(plant, 150) * spread(rng, 2, 80) * (rng.random() < 0.5)
    drift = spread(rng, 3, 25) * _lag(wander(rng, len(hour), 900), 60)
    miscalibrated = rng.uniform(0, 350) * (rng.random() < 0.05)
    return np.asarray(360 + rng.gamma(2, 40) + miscalibrated + outdoors + corridor + drift)


def sunshine(rng: Generator, hour: Array) -> Array:
    """Daylight indoors, about 1 at its brightest."""
    height = np.cos((hour - rng.uniform(12, 13.5)) * np.pi / 12) - rng.uniform(-0.45, 0.45)
    facing = np.exp(rng.uniform(0, 1) * np.cos((hour - rng.uniform(7, 19)) * np.pi / 6))
    clouds = 0.5 * wander(rng, len(hour), 600)
    clouds += spread(rng, 0.02, 0.4) * _lag(wander(rng, len(hour), 20), spread(rng, 1, 6))
    if rng.random() < 0.5:  # on some days the sun comes and goes
        broken = (wander(rng, len(hour), 1000) > 0.3).astype(np.float64)
        clouds += rng.uniform(0.2, 1) * _lag(broken * (wander(rng, len(hour), 40) > 0.7), 2)
    return np.asarray(height.clip(min=0) ** rng.uniform(0.5, 1.5) * facing * np.exp(clouds) / 2)


def _weather(rng: Generator, sun: Array) -> Array:
    drift = spread(rng, 0.2, 1.2) * _lag(wander(rng, len(sun), 2000), 200)
    return drift + spread(rng, 0.1, 4) * _lag(sun, spread(rng, 40, 400))


def _climate(rng: Generator, plant: Array) -> Array:
    """The plant's effect, with a thermostat's ripple in some rooms."""
    phase = np.cumsum(np.exp(0.3 * wander(rng, len(plant), 30))) / spread(rng, 15, 90)
    ripple = np.sin(2 * np.pi * phase) * (rng.random() < 0.35) * rng.uniform(0, 0.3)
    return np.asarray(_lag(plant, spread(rng, 10, 150)) + _lag(plant, 3) * ripple)


def _humidity(rng: Generator, temperature: Array, exhaled_g_m3: Array, climate: Array) -> Array:
    saturated_g_m3 = 17.3 * np.exp(0.058 * (temperature - 20))
    weather = spread(rng, 0.03, 0.15) * _lag(wander(rng, len(climate), 1500), spread(rng, 20, 200))
    dried = climate * spread(rng, 0.02, 0.25) * (rng.random() < 0.4)
    water_g_m3 = rng.uniform(0.2, 0.7) * saturated_g_m3.mean() * np.exp(weather - dried)
    water_g_m3 += exhaled_g_m3 * rng.uniform(0.15, 0.8)  # walls and cloth take up the rest
    return np.asarray(100 * water_g_m3 / saturated_g_m3).clip(5, 98)


def _light(rng: Generator, use: Use, people: Array, plant: Array, sun: Array) -> Array:
    daylight = sun * spread(rng, 12, 1200) * (rng.random() < 0.8)
    lamps = _lamps(rng, use, people > 0, daylight)
    if rng.random() < 0.1:  # a timer switches them, or they are never off
        lamps = np.maximum(lamps, plant if rng.random() < 0.5 else 1.0)
    night = spread(rng, 0.3, 15) * (rng.random() < 0.3)
    if rng.random() < 0.25:  # people move the blinds, which then stay so
        moves = np.cumsum((people > 0) & (rng.random(len(sun)) < 1 / 300))
        daylight = daylight * rng.uniform(0.2, 1, moves[-1] + 1)[moves]
    return np.asarray(daylight + lamps * spread(rng, 20, 800) + night)


def _lamps(rng: Generator, use: Use, occupied: NDArray[np.bool_], daylight: Array) -> Array:
    """How far the lamps are on. People do without them by day, and forget them when they go."""
    lamps = np.zeros(len(occupied))
    enough_lux = spread(rng, 30, 400) if rng.random() < 0.3 else np.inf
    forgets = rng.uniform(0, 0.4) ** 2 * 2
    timer = int(rng.integers(3, 25)) * (rng.random() < 0.25)
    edges = np.flatnonzero(np.diff(occupied, prepend=False, append=False))
    for comes, goes in edges.reshape(-1, 2):
        level = 1.0 if rng.random() < 0.7 else rng.uniform(0.3, 1.3)
        if use.asleep:
            lamps[comes : comes + rng.integers(3, 60)] = level
            lamps[max(goes - rng.integers(30), comes) : goes] = level
        elif (dim := daylight[comes:goes] < enough_lux).any() and rng.random() < 0.96:
            left_on = int(spread(rng, 10, 900)) * (rng.random() < forgets)
            lamps[comes + dim.argmax() : goes + (timer or left_on)] = level
            if rng.random() < 0.2:  # some of them go off, as for a talk
                dimmed = rng.integers(comes, goes)
                lamps[dimmed : min(dimmed + rng.integers(10, 120), goes)] *= rng.uniform(0.05, 0.7)
    return lamps


def _linger(on: NDArray[np.bool_], steps: int) -> Array:
    return (np.convolve(on, np.ones(steps))[: len(on)] > 0).astype(np.float64)


def _lag(signal: Array, steps: float) -> Array:
    keep = np.exp(-1 / steps)
    return np.asarray(lfilter([1 - keep], [1, -keep], signal - signal[0]) + signal[0])


def wander(rng: Generator, count: int, steps: float) -> Array:
    """Noise of unit spread that forgets itself in about `steps`."""
    keep = np.exp(-1 / steps)
    kicks = rng.normal(size=count)
    kicks[1:] *= np.sqrt(1 - keep**2)
    return np.asarray(lfilter([1], [1, -keep], kicks))
