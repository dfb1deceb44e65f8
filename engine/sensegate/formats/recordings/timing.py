"""The time of each of a table's rows, and their order."""

import logging
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensegate.core.channels import AXES, CHANNELS, GYRO_AXES
from sensegate.core.samples import Array
from sensegate.errors import SensegateError
from sensegate.formats.meanings import Match, plain
from sensegate.formats.recordings.cells import Cells, Column, Table, is_number
from sensegate.formats.recordings.clock_column import Clock, find_clocks, read_clock
from sensegate.formats.recordings.columns import Candidates, Choice, titles
from sensegate.formats.recordings.dates import has_zone, is_date
from sensegate.formats.recordings.options import Options
from sensegate.formats.recordings.stamps import UnclearUnitError, read_stamps
from sensegate.formats.vocabulary import DEVICE_KEYS

log = logging.getLogger(__name__)

_SMARTFALL_HZ = 31.25


class Timing(NamedTuple):
    t: Array  # [rows]
    order: NDArray[np.intp]  # the rows in order of time


class Clocks:
    """Works out each table's times once, when they are first needed."""

    def __init__(self, candidates: Candidates, options: Options, label: str | None) -> None:
        self._options, self._label = options, label
        self._choices: dict[Table, list[Choice]] = {}
        for choices in ([*filter(None, candidates.told.values())], *candidates.found.values()):
            for choice in choices:
                self._choices.setdefault(choice.column.table, []).append(choice)
        self._timings: dict[Table, Timing] = {}
        self._headers: dict[Table, set[str]] = {}

    def of(self, table: Table) -> Timing:
        if table not in self._timings:
            self._timings[table] = self._time_rows(table)
        return self._timings[table]

    def is_clock(self, column: Column) -> bool:
        """Whether a column holds times, and so is no channel."""
        self.of(column.table)
        return column.header in self._headers[column.table]

    def _time_rows(self, table: Table) -> Timing:
        choices, rate_hz = self._choices.get(table, []), self._options.rate_hz
        taken = {c.column for c in choices} | {c for c in table.columns if c.header == self._label}
        told = {name.lower(): text for name, text in (self._options.columns or {}).items()}
        clocks = find_clocks(table, told.get("t"), taken)
        channels = {choice.meaning.channel.split()[-1] for choice in choices}
        motion = not channels.isdisjoint(AXES + GYRO_AXES)
        slow = not motion and not channels.isdisjoint(CHANNELS.keys() - {"audio"})
        _check_devices_take_no_turns(table)
        try:
            found = read_clock(clocks, partial(read_stamps, motion=motion, slow=slow))
        except SensegateError as error:
            if not rate_hz or not (isinstance(error, UnclearUnitError) or _all_guesses(clocks)):
                raise
            found = None
        headers = {clock.column.header for clock in clocks if clock.meaning.match is Match.EXACT}
        self._headers[table] = headers | ({found[0].header} if found else set())
        if found is None:
            return _at_rate(table, rate_hz)
        others = (c for c in table.columns if c.header not in self._headers[table])
        numbers = (c for c in others if c.header != self._label and is_number(c.first()[1]))
        reading = choices[0].column if choices else next(numbers, found[0])
        return _ordered(*found, reading, rate_hz)


def _all_guesses(clocks: list[Clock]) -> bool:
    return all(clock.meaning.match is not Match.EXACT for clock in clocks)


def _at_rate(table: Table, rate_hz: float | None) -> Timing:
    rate_hz = rate_hz or (_SMARTFALL_HZ if table.find("ms_accelerometer_x") else None)
    if not rate_hz:
        raise SensegateError(
            f"{table.source} has no column of times among {titles(table.columns)}; "
            "give its rate with --rate, or name the column with --column t=HEADER"
        )
    rows = np.arange(len(table.lines))
    return Timing(rows / rate_hz, rows)


def _ordered(column: Column, t: Array, reading: Column, rate_hz: float | None) -> Timing:
    """`reading` is any channel: it tells a repeated row from another sample with the same stamp."""
    order = np.argsort(t, kind="stable")
    shared = np.diff(t[order]) == 0
    differs = _differs(reading.cells[order]) if shared.any() else shared
    _check_no_overlap(column, t, reading)
    if (shared & differs).sum() > max(len(t) / 3, 5):
        if not rate_hz:
            raise column.error(
                int(order[1:][shared & differs][0]),
                "as in other rows with other values; if the stamps were rounded, give --rate, "
                "and if several devices share the file, split it",
            )
        rows = np.arange(len(t))
        return Timing(t.min() + rows / rate_hz, rows)
    steps = np.diff(t[order])[~shared]
    if rate_hz and steps.size and not 0.8 < np.median(steps) * rate_hz < 1.25:
        log.warning(
            "%s: its stamps disagree with --rate, and are used; --column t= leaves them out",
            column.table.source,
        )
    return Timing(t, order)


def _differs(cells: Cells) -> NDArray[np.bool_]:
    return np.asarray((cells[1:] != cells[:-1]) & (cells[1:] != "") & (cells[:-1] != ""))


def _check_devices_take_no_turns(table: Table) -> None:
    for column in table.columns:
        if plain(column.name) in DEVICE_KEYS:
            named = np.flatnonzero(column.cells != "")
            names = column.cells[named]
            changes = np.flatnonzero(names[1:] != names[:-1])
            if len(changes) > 2 * len(set(names.tolist())):
                problem = "so several devices take turns; give each a file of its own"
                raise column.error(int(named[changes[0] + 1]), problem)


def _check_no_overlap(column: Column, t: Array, reading: Column) -> None:
    """Where a clock starts again, sorting would shuffle two stretches into each other.

    Only the rows of one channel count: another sensor's rows may well cover the same time.
    """
    rows = np.flatnonzero(reading.cells != "")
    back = np.diff(t[rows]) < 0
    if not back.any():
        return
    order = np.argsort(t[rows], kind="stable")
    repeats = (np.diff(t[rows][order]) == 0) & ~_differs(reading.cells[rows][order])
    stretch = np.append(0, back.cumsum())[order[np.append(True, ~repeats)]]
    if np.count_nonzero(np.diff(stretch)) <= 8 * (back.sum() + 1):
        return
    row = int(rows[np.diff(t[rows]).argmin() + 1])
    problem = "so time goes back over rows above; "
    for other in column.table.columns:
        above, here = other.cells[row - 1], other.cells[row]
        if above != here and (other.cells[:row] == above).all() and not is_date(here):
            change = f"{other.header[:60]!r} changes from {above[:40]!r} to {here[:40]!r}"
            raise column.error(row, f"{problem}{change} here, so give each a file of its own")
    cell = column.cells[row]
    winter = is_date(cell) and not has_zone(cell) and t[row - 1] - t[row] <= 3600
    advice = ", or if the clocks changed for winter, give the stamps their zone" if winter else ""
    raise column.error(row, f"{problem}split the file here{advice}")
