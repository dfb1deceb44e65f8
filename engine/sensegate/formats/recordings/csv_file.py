"""A recording's tables to samples: the best column for each channel, each at its own times."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from sensegate.core.channels import DEVICE_CHANNELS
from sensegate.errors import SensegateError
from sensegate.formats.meanings import Match, is_position
from sensegate.formats.recordings.cells import UNNAMED, Column, Table
from sensegate.formats.recordings.columns import STANDARD, Choice, find_candidates, titles
from sensegate.formats.recordings.merging import Stamped, merged
from sensegate.formats.recordings.motion import MotionReader, is_motion
from sensegate.formats.recordings.options import Options
from sensegate.formats.recordings.route import position_columns, with_route
from sensegate.formats.recordings.series import split_series
from sensegate.formats.recordings.spool import LongArray, SpooledSamples
from sensegate.formats.recordings.stamps import UNIX_S
from sensegate.formats.recordings.timing import Clocks
from sensegate.formats.recordings.values import numbers_or_none, read_values, settle_units
from sensegate.formats.status_channels import STATUS_CHANNELS

log = logging.getLogger(__name__)


def to_samples(
    tables: Sequence[Table], source: str, options: Options, label: str | None = None
) -> tuple[SpooledSamples, LongArray]:
    """The samples and, given the header of a `label` column, the line that each came from."""
    parts = [part for table in tables for part in split_series(table, options, label)]
    reading = _Reading(parts, options, label)
    reading.read_motion()
    reading.read_other_standard_channels()
    reading.read_own_channels()
    samples, lines = _merged(reading.channels, reading.clocks, source)
    # A sample between two rows would have no label.
    if label is None and options.names("speed") and "speed" not in (options.columns or ()):
        route = next(filter(position_columns, parts), None)
        samples = with_route(samples, route, reading.clocks) if route else samples
    return reading.reported(samples, source), lines


class _Reading:
    def __init__(self, tables: list[Table], options: Options, label: str | None) -> None:
        self._tables, self._options, self._label = tables, options, label
        self._candidates = find_candidates(tables, options, label)
        self._used: dict[Column, Choice] = {}
        self._problems: dict[Column, str] = {}
        self.clocks = Clocks(self._candidates, options, label)
        self.channels: defaultdict[Table, dict[str, LongArray]] = defaultdict(dict)

    def read_motion(self) -> None:
        reader = MotionReader(self._candidates, self.clocks, self._options.unit)
        for motion in reader.read():
            self.channels[motion.table] |= motion.channels
            self._used |= {choice.column: choice for choice in motion.sources}
        self._problems |= reader.problems

    def read_other_standard_channels(self) -> None:
        chosen: defaultdict[Table, dict[str, Choice]] = defaultdict(dict)
        for channel in [*self._candidates.found, *self._candidates.told]:
            if not is_motion(channel) and (choice := self._candidates.best(channel)):
                chosen[choice.column.table][channel] = choice
        for table, choices in chosen.items():
            for channel, choice in choices.items():
                self._read(channel, choice)
            settle_units(choices, self.channels[table])

    def _read(self, channel: str, choice: Choice) -> None:
        try:
            self.channels[choice.column.table][channel] = read_values(choice)
            self._used[choice.column] = choice
        except SensegateError as error:
            if channel not in STATUS_CHANNELS or choice.told:
                raise
            log.warning("%s; the column is left out", error)

    def read_own_channels(self) -> None:
        """Any other column of numbers is a channel under its own name."""
        reserved = {"t", "rate", "unit", *STANDARD, *self._candidates.told, *self._names()}
        for column in (column for table in self._tables for column in table.columns):
            name = column.name.lower()
            if name in reserved and name not in STANDARD:
                name = column.header.lower()
            if name in reserved or column in self._used or not self._may_be_own(column, name):
                continue
            if not self.clocks.is_clock(column) and (values := numbers_or_none(column)) is not None:
                self.channels[column.table][name] = values
                reserved.add(name)

    def _may_be_own(self, column: Column, name: str) -> bool:
        if column.header == self._label or is_position(name) or name.startswith(UNNAMED):
            return False
        if self._options.wanted:
            return self._options.names(name)
        return column.is_series or not column.table.part

    def _names(self) -> set[str]:
        return {name for channels in self.channels.values() for name in channels}

    def reported(self, samples: SpooledSamples | None, source: str) -> SpooledSamples:
        """Name what looks like a channel and wasn't used. Refuse a recording with nothing else."""
        unused = self._unused()
        if samples is None or set(samples.channels) <= set(DEVICE_CHANNELS):
            wanted = [name for name in self._options.wanted or () if name not in DEVICE_CHANNELS]
            lacking = f"for {', '.join(wanted)}" if wanted else "of readings"
            columns = titles([column for table in self._tables for column in table.columns])
            raise SensegateError(
                f"{source} has no column {lacking}"
                + (f" that can be used: {unused}" if unused else f" among {columns}")
                + "; --column CHANNEL=HEADER names one"
            )
        loose = [
            f"{choice.meaning.channel} from {column.title!r}"
            for column, choice in self._used.items()
            if choice.meaning.match is Match.LOOSE and choice.meaning.channel not in DEVICE_CHANNELS
        ]
        if loose:
            log.warning("%s: reading %s", source, ", ".join(loose))
        if unused:
            log.warning("%s: not used: %s; --column CHANNEL=HEADER reads one", source, unused)
        return samples

    def _unused(self) -> str:
        found = (choice for choices in self._candidates.found.values() for choice in choices)
        by_problem: defaultdict[str, list[Column]] = defaultdict(list)
        for column, meaning, _ in (*found, *self._candidates.doubtful):
            channel = meaning.channel
            told = channel in self._candidates.told
            matters = self._options.seeks(channel) and channel not in DEVICE_CHANNELS
            if matters and not told and column not in self._used:
                problem = "no gravity" if channel.startswith("linear") else ""
                problem = "another device's" if meaning.second_device else problem
                by_problem[self._problems.get(column, problem)].append(column)
        groups = by_problem.items()
        return "; ".join(titles(columns) + f" ({why})" * bool(why) for why, columns in groups)


def _merged(
    tables: dict[Table, dict[str, LongArray]], clocks: Clocks, source: str
) -> tuple[SpooledSamples | None, LongArray]:
    tables = {table: channels for table, channels in tables.items() if channels}
    if not tables:
        return None, LongArray(0, np.arange)
    _check_one_clock(list(tables), clocks, source)
    parts = []
    for table, channels in tables.items():
        t, lines, *columns = clocks.in_order(table, table.lines, *channels.values())
        # Home Assistant saves a state only when it changes, so it stands until the next one.
        parts.append(Stamped(t, lines, columns, holds=table.find("last_changed") is not None))
    t, lines, columns, _ = merged(parts, table.spool, source)
    names = (name for channels in tables.values() for name in channels)
    return SpooledSamples(t, dict(zip(names, columns, strict=True))), lines


def _check_one_clock(tables: list[Table], clocks: Clocks, source: str) -> None:
    by_kind = {(clocks.of(table) >= UNIX_S[0]).any(): table.part for table in tables}
    if len(by_kind) > 1:
        raise SensegateError(
            f"{source}: the times in {by_kind[True]!r} are dates, and those in {by_kind[False]!r} "
            "count from some start, so they can't be lined up; give each file alone"
        )
