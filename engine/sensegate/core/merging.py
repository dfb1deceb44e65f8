"""Whole rows for a waveform model whose sensors report apart, each with its own stamps and rate.

One sensor leads: the accelerometer if the model has one. Each of its samples becomes a row, with
the other sensors interpolated to its stamp, as soon as they all have a sample on both sides of it.
A row depends only on those neighbours, so how the samples were cut into messages can't show.
"""

import math
import re
from functools import lru_cache

import numpy as np
from msgspec import Struct, field

from sensegate.core.channels import AXES
from sensegate.core.filtering import HOLE_S, Flags
from sensegate.core.resampling import empty
from sensegate.core.samples import Array, Samples, rounded
from sensegate.model.manifest import Manifest

WAIT_S = 60.0  # the longest that a sample is held for the other sensors
MAX_HELD = 50_000  # samples of one sensor
MAX_SPACING_S = 10.0  # between the samples of a slow sensor, such as a barometer
ARRIVAL_JITTER_S = 0.5
REMEMBERED = 512  # of the leading sensor's samples that have become rows

Sensor = tuple[str, ...]  # channels that are measured together


@lru_cache(maxsize=64)
def sensors(channels: tuple[str, ...]) -> list[Sensor]:
    """The leading one first. Names that differ only in a last x, y or z are one sensor's."""
    groups: dict[str, list[str]] = {}
    for name in sorted(channels, key=lambda name: name not in AXES):
        groups.setdefault(re.sub(r"[xyz]$", "?", name), []).append(name)
    return [tuple(group) for group in groups.values()]


def has_several_sensors(manifest: Manifest) -> bool:
    return manifest.resampling == "filter" and len(sensors(manifest.channels)) > 1


class Held(Struct):
    """One sensor's samples, in order of time."""

    t: Array = field(default_factory=empty)
    values: Array = field(default_factory=empty)  # [samples, channels]
    arrived: Array = field(default_factory=empty)
    used: Array = field(default_factory=empty)  # 1 once the rows on both sides have been made
    newest_t: float = -math.inf  # of the latest message

    def add(self, t: Array, values: Array, now: float, *, used: bool = False) -> None:
        """Of two samples with one stamp, the newer stays."""
        self.t, order = np.unique(np.concatenate((t, self.t)), return_index=True)
        self.values = np.concatenate((values, self.values.reshape(-1, values.shape[1])))[order]
        self.arrived = np.concatenate((np.full(len(t), now), self.arrived))[order]
        self.used = np.concatenate((np.full(len(t), float(used)), self.used))[order]
        self.newest_t = t.item(-1)

    def keep(self, rows: Flags) -> None:
        self.t, self.values = self.t[rows], self.values[rows]
        self.arrived, self.used = self.arrived[rows], self.used[rows]

    def covers(self, t: Array) -> Flags:
        """Whether each time is a sample's, or lies between two with no hole between them."""
        if not len(self.t):
            return np.zeros(len(t), bool)
        spacing = np.diff(self.t, prepend=-np.inf, append=np.inf)
        before = np.concatenate(([np.inf], spacing[:-1]))
        close = spacing <= (3 * before).clip(HOLE_S, MAX_SPACING_S)
        after = self.t.searchsorted(t)
        covered: Flags = close[after] | (self.t.take(after, mode="clip") == t)
        return covered

    def drop_used(self, made_t: Array, hole_s: float) -> None:
        """Forget the samples that no row can still need, given the rows that were just made."""
        after = made_t.searchsorted(self.t)
        between_rows = np.diff(made_t, prepend=-np.inf, append=np.inf)[after] <= hole_s
        self.used = np.maximum(self.used, between_rows)
        used = np.pad(self.used > 0, (1, 2))
        self.keep(~(used[:-3] & used[1:-2] & used[2:-1] & used[3:]))

    def drop_old(self, now: float) -> None:
        fresh = np.abs(now - self.arrived) <= WAIT_S
        fresh[np.argsort(self.arrived, kind="stable")[:-MAX_HELD]] = False
        self.keep(fresh)


class Merger(Struct):
    held: dict[str, Held] = {}  # by the names of the sensor's channels
    made_t: float = -math.inf  # of the latest row
    made: Array = field(default_factory=empty)  # [samples, 1 + channels]: their stamps and values

    def push(self, samples: Samples, now: float, manifest: Manifest) -> list[Samples]:
        """Take a message, and give the whole rows that it completes."""
        groups = sensors(manifest.channels)
        self.held = {name: self.held.get(name) or Held() for name in map(", ".join, groups)}
        lead, *others = self.held.values()
        whole = not np.isnan(samples.select(manifest.channels)).any()
        if whole and samples.t is None:
            return [samples]
        for sensor, held in zip(groups, self.held.values(), strict=True):
            values = rounded(samples.select(sensor))
            said = ~np.isnan(values).any(axis=1)
            # A whole message needs no merging, but other rows may need its samples as neighbours.
            if said.any() and not (whole and held is lead):
                t = _dated(samples, held.newest_t, now)
                if held is lead:
                    said &= ~self._repeats(t, values)
                if said.any():
                    held.add(t[said], values[said], now, used=whole)
        made_t = empty()
        if (rows := _take_rows(groups, [lead, *others])) is not None:
            made_t = np.union1d(rows.stamps(), [self.made_t] if self.made_t > -math.inf else [])
            self.made_t = rows.stamps().item(-1)
            made = np.column_stack((rows.stamps(), rows.select(groups[0])))
            self.made = np.vstack((self.made.reshape(-1, made.shape[1]), made))[-REMEMBERED:]
        for held in others:
            held.drop_used(made_t, max(HOLE_S, 3 / manifest.rate_hz))
        for held in self.held.values():
            held.drop_old(now)
        return [each for each in (rows, samples if whole else None) if each is not None]

    def _repeats(self, t: Array, values: Array) -> Flags:
        """Made into rows again, from other neighbours, these would pass for new samples."""
        known = self.made.reshape(-1, 1 + values.shape[1])
        known = known[np.isin(known[:, 0], t)]
        same: Flags = (np.column_stack((t, values))[:, None] == known).all(axis=2).any(axis=1)
        return same

    def trouble(self) -> str | None:
        """Why the messages give no rows, if one sensor is to blame."""
        if absent := [name for name, held in self.held.items() if held.newest_t == -math.inf]:
            return f"its messages have no {' and no '.join(absent)}"
        newest = [held.newest_t for held in self.held.values()]
        if (apart_s := max(newest) - min(newest)) <= MAX_SPACING_S:
            return None
        behind = min(self.held, key=lambda name: self.held[name].newest_t)
        return f"{behind} stopped {apart_s:.0f} s before the other channels, or use another clock"


def merge_recording(samples: Samples, channels: tuple[str, ...]) -> Samples | None:
    """The rows that the engine makes of a whole recording. None if its sensors never overlap."""
    held = [Held() for _ in sensors(channels)]
    for sensor, own in zip(sensors(channels), held, strict=True):
        values = rounded(samples.select(sensor))
        if (said := ~np.isnan(values).any(axis=1)).any():
            own.add(samples.stamps()[said], values[said], 0.0)
    return _take_rows(sensors(channels), held)


def _take_rows(groups: list[Sensor], held: list[Held]) -> Samples | None:
    """Remove the leading sensor's samples that the others cover, and give them as whole rows."""
    lead, *others = held
    ready = np.ones(len(lead.t), bool)
    for other in others:
        ready &= other.covers(lead.t)
    if not ready.any():
        return None
    t, channels = lead.t[ready], dict(zip(groups[0], lead.values[ready].T, strict=True))
    lead.keep(~ready)
    for sensor, other in zip(groups[1:], others, strict=True):
        for name, column in zip(sensor, other.values.T, strict=True):
            channels[name] = np.interp(t, other.t, column)
    return Samples(channels, t=t)


def _dated(samples: Samples, previous_t: float, now: float) -> Array:
    """Samples with no stamp carry on from the sensor's last, unless that is far from `now`."""
    if samples.t is not None:
        return samples.t
    offsets = samples.stamps()
    start = now - offsets.item(-1)
    if samples.rate_hz and abs(previous_t + 1 / samples.rate_hz - start) <= ARRIVAL_JITTER_S:
        start = previous_t + 1 / samples.rate_hz
    return start + offsets
