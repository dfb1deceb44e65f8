"""The points of a run, from any kind of file, to cadence, speed and distance."""

import logging
import math
from array import array
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensegate.core.samples import MAX_STAMP_S, Array, Samples
from sensegate.errors import SensegateError

log = logging.getLogger(__name__)

MAX_POINTS = 1_000_000

_KEPT = ("cadence", "speed", "stride", "heart_rate", "altitude", "distance")
_FIELDS = ("t", *_KEPT, "latitude", "longitude", "resumed")
_EARTH_RADIUS_M = 6_371_009
GAP_S = 10.0  # smart recording leaves up to this between points, and the engine bridges as much
_STANDING_SPEED = 0.5
_FASTEST_SPEED = 7.0  # that anyone keeps up on foot
_SMOOTHING_S = 5.0  # on each side, where speed comes from distance


class _Legs(NamedTuple):
    """The ways from each point that has a distance or a position to the next, [legs]."""

    points: NDArray[np.intp]  # [legs + 1]
    metres: Array
    seconds: Array
    paused: NDArray[np.bool_]  # the runner stood, or had stopped the recording
    counted: NDArray[np.bool_]  # toward the distance


@dataclass
class Track:
    """Points in SI units and degrees; cadence as written. `resumed` marks the end of a pause."""

    source: str
    numbers: "array[float]" = field(default_factory=lambda: array("d"))

    def __len__(self) -> int:
        return len(self.numbers) // len(_FIELDS)

    def add(self, point: Mapping[str, float]) -> None:
        if len(self) >= MAX_POINTS:
            raise SensegateError(f"{self.source} is over the limit of {MAX_POINTS} points")
        self.numbers.extend([point.get(name, math.nan) for name in _FIELDS])

    def stamps(self) -> Array:
        return np.array(self.numbers[:: len(_FIELDS)])

    def samples(self, sports: list[str]) -> Samples:
        """The part on foot, without its positions. `sports` has each point's, or ""."""
        table = np.array(self.numbers).reshape(-1, len(_FIELDS))
        if not len(table):
            raise SensegateError(f"{self.source} has no recorded points")
        table = table[_on_foot(sports, self.source)]
        table[~(np.abs(table) < MAX_STAMP_S)] = np.nan
        table = _merged(table[~np.isnan(table[:, 0])])
        if not len(table):
            raise SensegateError(f"{self.source} has no times: it is a route, not a recorded run")
        points = dict(zip(_FIELDS, table.T, strict=True))
        points = with_speed_and_distance(points)
        says_run = any("run" in sport.lower() for sport in sports)
        if typical(points["speed"]) > _FASTEST_SPEED and not says_run:
            raise SensegateError(f"{self.source} names no sport on foot, and is too fast for one")
        points["cadence"] = _steps_per_minute(points["cadence"], points["speed"])
        # A watch writes zeros for a sensor that it doesn't have.
        channels = {name: points[name] for name in _KEPT if np.nan_to_num(points[name]).any()}
        if "cadence" not in channels and "speed" not in channels:
            raise SensegateError(f"{self.source} has no cadence, speed, distance or positions")
        for name in {"cadence", "speed"} - channels.keys():
            log.warning("%s has no %s", self.source, name)
        return Samples(channels, t=points["t"])


def with_speed_and_distance(points: dict[str, Array]) -> dict[str, Array]:
    """From `t` in order and any of _FIELDS. Points are added where far-apart ones show movement."""
    t = points["t"]
    points = {name: np.full(len(t), np.nan) for name in _FIELDS} | points
    legs = _legs(points)
    if legs is None:
        return points | {"distance": t * np.nan}
    points["distance"], derived = _progress(legs, len(t))
    points["speed"] = _speed(points["speed"], derived)
    return _bridged(points, legs)


def typical(values: Array) -> float:
    """The median of the values that show movement, or NaN if none does."""
    moving = values[(values > 0) & (values < 1e30)]
    return float(np.median(moving)) if moving.size else math.nan


def counts_both_feet(typical_cadence: float, typical_speed: float) -> bool:
    """Most run files count one leg's steps, which never reach 120 a minute. A few count both."""
    return typical_cadence >= (100 if typical_speed < 1.9 else 120)


def _steps_per_minute(cadence: Array, speed: Array) -> Array:
    with np.errstate(over="ignore"):
        return cadence if counts_both_feet(typical(cadence), typical(speed)) else cadence * 2


def _on_foot(sports: list[str], source: str) -> list[bool]:
    """Of several sports the run; failing that a walk; failing that whatever has no clear name."""
    names = {sport: sport.lower() for sport in sports}
    unclear = ("", "other", "generic", "training", "workout")
    for chosen in (
        {sport for sport, name in names.items() if "run" in name},
        {sport for sport, name in names.items() if "walk" in name or "hik" in name},
        {sport for sport, name in names.items() if name in unclear or name.isdigit()},
    ):
        if chosen:
            return [sport in chosen for sport in sports]
    raise SensegateError(f"{source} has no run or walk, only {', '.join(map(repr, names))[:200]}")


def _merged(table: Array) -> Array:
    """In order, a row for each stamp: some watches write each sensor's point apart."""
    stamps, index = np.unique(table[:, 0], return_inverse=True)
    merged = np.full((len(stamps), table.shape[1]), np.nan)
    for column, values in zip(merged.T, table.T, strict=True):
        known = ~np.isnan(values)
        column[index[known]] = values[known]
    return merged


def _legs(points: dict[str, Array]) -> _Legs | None:
    """By the watch's own distance, or else by its positions. None if neither ever changes."""
    known = points["distance"] > 0
    known[0] |= points["distance"][0] == 0
    metres = np.diff(points["distance"][known]).clip(min=0)  # some start again with each lap
    by_position = not metres.any()
    if by_position:
        latitude, longitude = points["latitude"], points["longitude"]
        known = ~np.isnan(latitude + longitude) & ((latitude != 0) | (longitude != 0))
        metres = _great_circles(np.radians(latitude[known]), np.radians(longitude[known]))
    if not metres.any():
        return None
    seconds = np.diff(points["t"][known])
    with np.errstate(all="ignore"):
        speed = metres / seconds
    usual, is_gap = typical(speed[speed >= _STANDING_SPEED]), seconds > GAP_S
    # A new segment follows a pause, or a lost signal: only then does the runner keep their pace.
    resumed = np.diff(np.nancumsum(points["resumed"])[known]) > 0
    carried = is_gap & (speed > max(_FASTEST_SPEED, 2 * usual))
    off_record = carried | (resumed & ~((0.7 * usual < speed) & (speed < 1.4 * usual)))
    paused = off_record | (is_gap & (speed < min(_STANDING_SPEED, usual / 2)))
    return _Legs(np.flatnonzero(known), metres, seconds, paused, ~(off_record & by_position))


def _progress(legs: _Legs, count: int) -> tuple[Array, Array]:
    """Metres so far and speed, each [count]."""
    distance, speed = np.full((2, count), np.nan)
    moving_m = np.append(0, np.where(legs.paused, 0, legs.metres).cumsum())
    moving_s = np.append(0, np.where(legs.paused, 0, legs.seconds).cumsum())
    start, end = (np.clip(moving_s + side * _SMOOTHING_S, 0, moving_s[-1]) for side in (-1, 1))
    covered = np.interp(end, moving_s, moving_m) - np.interp(start, moving_s, moving_m)
    with np.errstate(all="ignore"):
        speed[legs.points] = covered / (end - start)
    distance[legs.points] = np.append(0, (legs.metres * legs.counted).cumsum())
    return distance, speed


def _bridged(points: dict[str, Array], legs: _Legs) -> dict[str, Array]:
    """A point a second along each long leg, at its mean speed. Otherwise it would be a stop."""
    t, long = points["t"], (legs.seconds > GAP_S) & ~legs.paused
    if not long.any() or legs.seconds[long].sum() > MAX_POINTS:
        return points
    starts = t[legs.points[:-1]]
    spans = zip(starts[long], legs.seconds[long], strict=True)
    every = np.union1d(t, np.concatenate([at + np.arange(1, s - 0.5) for at, s in spans]))
    bridged = {name: np.full(len(every), np.nan) for name in points}
    for name, values in points.items():
        bridged[name][every.searchsorted(t)] = values
    leg = (starts.searchsorted(every, side="right") - 1).clip(0)
    inside = long[leg] & (every > starts[leg]) & (every < t[legs.points[leg + 1]])
    absent = inside & np.isnan(bridged["speed"])
    bridged["speed"][absent] = legs.metres[leg[absent]] / legs.seconds[leg[absent]]
    distance = points["distance"][legs.points]
    bridged["distance"][inside] = np.interp(every[inside], t[legs.points], distance)
    return bridged | {"t": every}


def _great_circles(latitude: Array, longitude: Array) -> Array:
    across = np.cos(latitude[1:]) * np.cos(latitude[:-1]) * np.sin(np.diff(longitude) / 2) ** 2
    haversine = np.sin(np.diff(latitude) / 2) ** 2 + across
    return np.asarray(2 * _EARTH_RADIUS_M * np.arcsin(np.sqrt(haversine.clip(0, 1))))


def _speed(written: Array, derived: Array) -> Array:
    """The watch's own speed in m/s, if it agrees with the speed derived from distance."""
    if np.isnan(typical(written)):
        return derived
    with np.errstate(all="ignore"):
        ratio = typical(written / derived)
    if 3.0 < ratio < 4.2:  # Coros writes km/h in TCX
        return written / 3.6
    return derived if ratio > 1.5 or ratio < 0.5 else written
