"""The time of each of a table's rows, and the checks that they are of one device and one clock."""

import logging
from collections.abc import Iterator
from functools import partial

import numpy as np

from sensegate.core.channels import AXES, CHANNELS, GYRO_AXES
from sensegate.errors import SensegateError
from sensegate.formats.meanings import Match, plain
from sensegate.formats.recordings.cells import Column, Table, is_number
from sensegate.formats.recordings.clock_column import Clock, find_clocks, read_clock
from sensegate.formats.recordings.columns import Candidates, Choice, titles
from sensegate.formats.recordings.dates import has_zone, is_date
from sensegate.formats.recordings.options import Options
from sensegate.formats.recordings.sorting import sorted_by
from sensegate.formats.recordings.spool import LongArray, Piece, Spool
from sensegate.formats.recordings.stamps import UnclearUnitError, read_stamps
from sensegate.formats.vocabulary import DEVICE_KEYS

log = logging.getLogger(__name__)

_SMARTFALL_HZ = 31.25


class Clocks:
    """Works out each table's times once, when they are first needed."""

    def __init__(self, candidates: Candidates, options: Options, label: str | None) -> None:
        self._options, self._label = options, label
        self._choices: dict[Table, list[Choice]] = {}
        for choices in ([*filter(None, candidates.told.values())], *candidates.found.values()):
            for choice in choices:
                self._choices.setdefault(choice.column.table, []).append(choice)
        self._times: dict[Table, LongArray] = {}
        self._headers: dict[Table, set[str]] = {}

    def of(self, table: Table) -> LongArray:
        """Each row's time, in the file's order."""
        if table not in self._times:
            self._times[table] = self._time_rows(table)
        return self._times[table]

    def in_order(self, table: Table, *columns: LongArray) -> list[LongArray]:
        """The table's times, and then the columns, sorted by time."""
        t = self.of(table)
        return sorted_by(t, [t, *columns], table.spool)

    def is_clock(self, column: Column) -> bool:
        """Whether a column holds times, and so is no channel."""
        self.of(column.table)
        return column.header in self._headers[column.table]

    def _time_rows(self, table: Table) -> LongArray:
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
        return _checked(*found, reading, rate_hz)


def _all_guesses(clocks: list[Clock]) -> bool:
    return all(clock.meaning.match is not Match.EXACT for clock in clocks)


def _at_rate(table: Table, rate_hz: float | None) -> LongArray:
    rate_hz = rate_hz or (_SMARTFALL_HZ if table.find("ms_accelerometer_x") else None)
    if not rate_hz:
        raise SensegateError(
            f"{table.source} has no column of times among {titles(table.columns)}; "
            "give its rate with --rate, or name the column with --column t=HEADER"
        )
    return _row_numbers(table).map(lambda row: row / rate_hz)


def _row_numbers(table: Table) -> LongArray:
    return LongArray(len(table.lines), np.arange)


def _checked(column: Column, t: LongArray, reading: Column, rate_hz: float | None) -> LongArray:
    """`reading` is any channel: it tells a repeated row from another sample with the same stamp."""
    ordered, rows = t, _row_numbers(column.table)
    if (t.diff() <= 0).any() and (t.diff() >= 0).any():  # so neither oldest nor newest first
        values = reading.hashes()
        _check_no_overlap(column, t, values)
        ordered, values, ordered_rows = sorted_by(t, [t, values, rows], Spool())
        clashes = (ordered.diff() == 0) & _differs(values)
        if clashes.count() > max(len(t) / 3, 5):
            if rate_hz:
                start = t.min()
                return rows.map(lambda row: start + row / rate_hz)
            raise column.error(
                ordered_rows.item(clashes.find() + 1),
                "as in other rows with other values; if the stamps were rounded, give --rate, "
                "and if several devices share the file, split it",
            )
    steps = ordered.diff().sample(lambda step: np.abs(step[step != 0])) if rate_hz else ()
    if rate_hz and len(steps) and not 0.8 < np.median(steps) * rate_hz < 1.25:
        log.warning(
            "%s: its stamps disagree with --rate, and are used; --column t= leaves them out",
            column.table.source,
        )
    return t


def _differs(values: LongArray) -> LongArray:
    """For each pair of neighbours among `Column.hashes`. An empty cell differs from none."""
    return values[1:].map(lambda a, b: (a != b) & (a != 0) & (b != 0), values[:-1])


def _check_devices_take_no_turns(table: Table) -> None:
    for column in table.columns:
        if plain(column.name) in DEVICE_KEYS:
            names = column.hashes()
            changes = _differs(names.where(named := names != 0))
            devices = changes.count() > 2 and column.count_different() - (~named).any()
            if devices and changes.count() > 2 * devices:
                row = _row_numbers(table).where(named).item((changes.find() or 0) + 1)
                raise column.error(
                    row, "so several devices take turns; give each a file of its own"
                )


def _check_no_overlap(column: Column, t: LongArray, values: LongArray) -> None:
    """Where a clock starts again, sorting would shuffle two stretches into each other.

    Only the rows of one channel count: another sensor's rows may well cover the same time.
    """
    own_t, own_values = t.where(values != 0), values.where(values != 0)
    if not (went_back := (own_t.diff() < 0).count()):
        return
    stretch = Spool().keep(_stretch_numbers(own_t))
    ordered, own_values, stretch = sorted_by(own_t, [own_t, own_values, stretch], Spool())
    is_new = (ordered.diff() != 0) | _differs(own_values)
    if stretch[1:].where(is_new).diff().count() <= 8 * (went_back + 1):
        return
    furthest = (own_t.diff() == own_t.diff().min()).find()
    row = _row_numbers(column.table).where(values != 0).item(furthest + 1)
    problem = "so time goes back over rows above; "
    for other in column.table.columns:
        above, here = other.cells.item(row - 1), other.cells.item(row)
        if above != here and not is_date(here) and not (other.cells[:row] != above).any():
            change = f"{other.header[:60]!r} changes from {above[:40]!r} to {here[:40]!r}"
            raise column.error(row, f"{problem}{change} here, so give each a file of its own")
    cell = column.cells.item(row)
    winter = is_date(cell) and not has_zone(cell) and t.item(row - 1) - t.item(row) <= 3600
    advice = ", or if the clocks changed for winter, give the stamps their zone" if winter else ""
    raise column.error(row, f"{problem}split the file here{advice}")


def _stretch_numbers(t: LongArray) -> Iterator[Piece]:
    """For each row, how often the time has gone back so far."""
    before, count = -np.inf, 0
    for piece in t.pieces():
        counts = count + (np.diff(piece, prepend=before) < 0).cumsum()
        before, count = piece[-1], counts[-1]
        yield counts
