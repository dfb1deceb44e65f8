"""Of a recording's sets of three axes, the acceleration that includes gravity, and its gyroscope.

An app may save acceleration with gravity, without it, or as both parts, and from two devices.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, zip_longest
from typing import NamedTuple

import numpy as np

from sensegate.core.channels import AXES, GRAVITY
from sensegate.core.samples import Array
from sensegate.formats.recordings.cells import Column, Table
from sensegate.formats.recordings.columns import Candidates, Choice, check_no_tie
from sensegate.formats.recordings.merging import interpolated
from sensegate.formats.recordings.spool import LongArray
from sensegate.formats.recordings.timing import Clocks
from sensegate.formats.recordings.track import typical
from sensegate.formats.recordings.values import read_values, typical_of

_BLOCK_ROWS = 50  # a second or two: steps average out over it, and a slow turn doesn't

AxisSet = dict[str, Choice]  # by channel


class Motion(NamedTuple):
    table: Table
    channels: dict[str, LongArray]  # each has the table's rows
    sources: list[Choice]


def is_motion(channel: str) -> bool:
    return channel.split()[-1].removeprefix("g") in AXES


class MotionReader:
    def __init__(self, candidates: Candidates, clocks: Clocks, unit: str | None) -> None:
        self.problems: dict[Column, str] = {}  # why a column was passed over
        self._candidates, self._clocks, self._unit = candidates, clocks, unit

    def read(self) -> list[Motion]:
        acceleration = self._acceleration()
        gyroscopes = self._sets("g")
        if acceleration:  # a watch's gyroscope doesn't go with the phone's accelerometer
            source = acceleration.sources[0]
            gyroscopes = [it for it in gyroscopes if _is_one_device(_first(it), source)]
        rotation = _alone([self._as_given(it) for it in gyroscopes[:2]])
        return [motion for motion in (acceleration, rotation) if motion]

    def _acceleration(self) -> Motion | None:
        given, linear = self._sets(""), self._sets("linear ")
        if any(_first(axes).told for axes in given):
            linear = []
        if len(given) == 1 and not linear and not self._sets("gravity "):
            return self._despite_no_gravity(given)  # nothing to choose: the engine judges it
        for _, equals in groupby(sorted(given + linear, key=_rank), key=_rank):
            found = [motion for axes in equals for motion in self._with_gravity(axes)]
            if found:
                fewest = min(len(motion.sources) for motion in found)  # a sum is second best
                return _alone([motion for motion in found if len(motion.sources) == fewest])
        return self._despite_no_gravity(given)

    def _despite_no_gravity(self, given: list[AxisSet]) -> Motion | None:
        table = _first(given[0]).column.table if given else None
        # Sensor Logger's `Accelerometer.csv` never has gravity, and the app has a switch for it.
        if not (table and table.context == "Accelerometer" and table.find("seconds_elapsed")):
            return _alone([self._as_given(axes) for axes in given[:2]])
        advice = "no gravity: switch on Gravity in Sensor Logger and record again"
        self.problems |= {choice.column: advice for choice in given[0].values()}
        return None

    def _with_gravity(self, axes: AxisSet) -> Iterator[Motion]:
        """The set itself if it feels gravity, or else its sum with the gravity saved beside it."""
        if len(axes) < len(AXES):
            return
        first = _first(axes)
        table, sources = first.column.table, [*axes.values()]
        xyz, is_linear = self._values(axes, table), first.meaning.channel.startswith("linear")
        if partner := self._gravity_beside(first):
            gravity = self._values(partner, table)
            scale = GRAVITY if typical_of(_size(gravity)) < 2 else 1.0  # its size gives the unit
            pairs = list(zip(xyz, gravity, strict=True))
            less = _size([own - pull for own, pull in pairs])
            if is_linear or not typical_of(less + 1) < typical_of(_size(xyz) + 1):
                total = [own + pull for own, pull in pairs]
                yield _motion(table, total, scale, [*sources, *partner.values()])
                return
        one_g = None if is_linear else _one_g(xyz, has_unit=bool(first.unit or self._unit))
        if one_g or partner:
            # In a lone file, a missing unit is left for the engine to report.
            yield _motion(table, xyz, GRAVITY / one_g if one_g and table.part else 1.0, sources)
        else:
            self.problems |= {choice.column: "no gravity" for choice in sources}

    def _gravity_beside(self, motion: Choice) -> AxisSet | None:
        whole = [axes for axes in self._sets("gravity ") if len(axes) == len(AXES)]
        whole.sort(key=lambda axes: _first(axes).column.table is not motion.column.table)
        return next((axes for axes in whole if _is_one_device(_first(axes), motion)), None)

    def _sets(self, prefix: str) -> list[AxisSet]:
        """The best first. If the user names a column, only the set that it belongs to."""
        channels = [prefix + axis for axis in AXES]
        groups: defaultdict[tuple[str, str], list[list[Choice]]] = defaultdict(lambda: [[], [], []])
        for index, channel in enumerate(channels):
            for choice in self._candidates.found.get(channel, []):
                table = choice.column.table
                groups[table.source, table.context][index].append(choice)
        sets = [
            {choice.meaning.channel: choice for choice in row if choice}
            for group in groups.values()
            for row in zip_longest(*group)
        ]
        sets.sort(key=lambda axes: (_rank(axes), -len(axes), _first(axes).meaning.order))
        told = {name: choice for name, choice in self._candidates.told.items() if name in channels}
        if not told:
            return sets
        named = {choice.column for choice in told.values() if choice}
        sets.sort(key=lambda axes: named.isdisjoint(choice.column for choice in axes.values()))
        merged = (sets[0] if sets else {}) | told
        axes = {name: it._replace(told=True) for name in channels if (it := merged.get(name))}
        return [axes] if axes else []

    def _as_given(self, axes: AxisSet) -> Motion:
        table = _first(axes).column.table
        channels = dict(zip(axes, self._values(axes, table), strict=True))
        return Motion(table, channels, [*axes.values()])

    def _values(self, axes: AxisSet, table: Table) -> list[LongArray]:
        """Each axis, at the times of `table`."""
        columns = []
        for choice in axes.values():
            values = read_values(choice, self._unit)
            if choice.column.table is not table:
                t, values = self._clocks.in_order(choice.column.table, values)
                values = table.spool.keep(interpolated(self._clocks.of(table), t, values))
            columns.append(values)
        return columns


def _first(axes: AxisSet) -> Choice:
    return next(iter(axes.values()))


def _rank(axes: AxisSet) -> tuple[int, ...]:
    return _first(axes).rank


def _is_one_device(one: Choice, other: Choice) -> bool:
    return one.told or one.meaning.second_device == other.meaning.second_device


def _motion(table: Table, xyz: list[LongArray], scale: float, sources: list[Choice]) -> Motion:
    return Motion(table, {axis: it * scale for axis, it in zip(AXES, xyz, strict=True)}, sources)


def _alone(ranked: list[Motion]) -> Motion | None:
    """The first, unless the second is as good."""
    if len(ranked) > 1 and len(ranked[0].channels) == len(ranked[1].channels):
        check_no_tie(next(iter(ranked[0].channels)), ranked[0].sources[0], ranked[1].sources[0])
    return ranked[0] if ranked else None


def _size(xyz: list[LongArray]) -> LongArray:
    return xyz[0].map(lambda x, y, z: np.sqrt(x * x + y * y + z * z), *xyz[1:])


def _pulls(xyz: Array) -> Array:
    """The size of each block's mean, from [rows, axes]."""
    xyz = xyz[(np.abs(xyz) < 1e30).all(axis=1)]
    rows = min(len(xyz), _BLOCK_ROWS) or 1
    means = xyz[: len(xyz) // rows * rows].reshape(-1, rows, 3).mean(axis=1)
    return np.asarray(np.linalg.norm(means, axis=1))


def _one_g(xyz: list[LongArray], *, has_unit: bool) -> float | None:
    """The value of 1 g, if the axes show a steady pull of that size in m/s², g or mg."""
    pull = typical(xyz[0].map(lambda *axes: np.column_stack(axes), *xyz[1:]).sample(_pulls))
    sizes = (GRAVITY,) if has_unit else (GRAVITY, 1.0, 1000.0)
    steady = pull > 0.4 * typical_of(_size(xyz))
    return next((size for size in sizes if steady and 0.6 < pull / size < 1.8), None)
